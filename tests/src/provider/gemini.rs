//! The server's side of Gemini's `streamGenerateContent`.

mod read;

use serde_json::{Value, json};

use super::Request;
use super::dialect::{Dialect, Fault, event};
use super::output::{Item, Output};

const BAD_KEY: &str = "API key not valid. Please pass a valid API key.";

pub(super) struct Gemini;

impl Dialect for Gemini {
    fn serves(&self, path: &str) -> bool {
        model(path).is_some()
    }

    fn key<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.header("x-goog-api-key")
    }

    fn read(&self, request: &mut Request) -> Result<(), String> {
        request.model = model(request.route()).unwrap_or_default().into();
        read::request(request)
    }

    fn describe(&self, fault: Fault) -> (u16, String) {
        match fault {
            Fault::Key(Some(_)) => (400, BAD_KEY.into()),
            Fault::Key(None) => {
                (403, "Method doesn't allow unregistered callers. Please use API Key.".into())
            }
            Fault::Model(model) => (404, format!("models/{model} is not found for API version v1beta")),
            Fault::Overflow { window, tokens } => (
                400,
                format!(
                    "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
                ),
            ),
            Fault::Signature => (400, "Corrupted thought signature.".into()),
        }
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let name = match status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            429 => "RESOURCE_EXHAUSTED",
            503 => "UNAVAILABLE",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        let mut error = json!({"code": status, "message": message, "status": name});
        if message == BAD_KEY {
            error["details"] =
                json!([{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}]);
        }
        json!({"error": error})
    }

    fn stream(&self, output: &Output) -> Vec<String> {
        let chunk = |part: Value| {
            let mut chunk = json!({
                "candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0}],
                "modelVersion": output.model,
                "responseId": output.number.to_string(),
            });
            if let Some(counts) = output.usage {
                chunk["usageMetadata"] =
                    json!({"promptTokenCount": counts.input, "totalTokenCount": counts.input});
            }
            chunk
        };
        let mut last = chunk(signed(json!({"text": ""}), output.closing_signature.as_ref()));
        last["candidates"][0]["finishReason"] = json!(match output.finish {
            "stop" | "tool_calls" => "STOP",
            "length" => "MAX_TOKENS",
            "content_filter" => "SAFETY",
            other => other,
        });
        if let Some(counts) = output.usage {
            last["usageMetadata"] = json!({
                "promptTokenCount": counts.input,
                "cachedContentTokenCount": counts.cache_read,
                "candidatesTokenCount": counts.output - counts.reasoning,
                "thoughtsTokenCount": counts.reasoning,
                "totalTokenCount": counts.total(),
            });
        }
        let chunks = output.items.iter().flat_map(|item| parts(output, item)).map(chunk).chain([last]);
        chunks.map(|chunk| event(chunk).replace("\n\n", "\r\n\r\n")).collect()
    }

    fn failure(&self, status: u16, message: &str) -> Vec<String> {
        vec![event(self.error(status, message))]
    }
}

fn model(path: &str) -> Option<&str> {
    let rest = path.strip_prefix("/v1/models/").or(path.strip_prefix("/v1beta/models/"))?;
    rest.strip_suffix(":streamGenerateContent")
}

fn parts(output: &Output, item: &Item) -> Vec<Value> {
    match item {
        Item::Thought { text, .. } => {
            let pieces = output.pieces(text.unwrap_or_default());
            pieces.iter().map(|piece| json!({"text": piece, "thought": true})).collect()
        }
        Item::Text(text) => output.pieces(text).iter().map(|piece| json!({"text": piece})).collect(),
        Item::Call(call) => {
            let mut function = json!({"name": call.name});
            if let Some(id) = &call.id {
                function["id"] = json!(id);
            }
            if let Ok(arguments) = serde_json::from_str(call.arguments) {
                function["args"] = arguments;
            }
            vec![signed(json!({"functionCall": function}), call.signature.as_ref())]
        }
    }
}

fn signed(mut part: Value, signature: Option<&String>) -> Value {
    if let Some(signature) = signature {
        part["thoughtSignature"] = json!(signature);
    }
    part
}
