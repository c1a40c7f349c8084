//! The server's side of Anthropic Messages.

mod read;

use serde_json::{Value, json};

use super::Request;
use super::dialect::{Dialect, Fault, Frames, named_event};
use super::output::{Item, Output};

pub(super) struct Messages;

impl Dialect for Messages {
    fn serves(&self, path: &str) -> bool {
        path == "/v1/messages"
    }

    fn key<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.header("x-api-key").or(request.bearer())
    }

    fn read(&self, request: &mut Request) -> Result<(), String> {
        read::request(request)
    }

    fn describe(&self, fault: Fault) -> (u16, String) {
        match fault {
            Fault::Key(Some(_)) => (401, "invalid x-api-key".into()),
            Fault::Key(None) => (401, "x-api-key header is required".into()),
            Fault::Model(model) => (404, format!("model: {model}")),
            Fault::Overflow { window, tokens } => {
                (400, format!("prompt is too long: {tokens} tokens > {window} maximum"))
            }
            Fault::Signature => (400, "messages.1.content.0: Invalid `signature` in `thinking` block".into()),
        }
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            402 => "billing_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            503 | 529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn stream(&self, output: &Output) -> Vec<String> {
        let counts = output.usage.unwrap_or_default();
        let usage = json!({
            "input_tokens": counts.input - counts.cache_read - counts.cache_write,
            "cache_read_input_tokens": counts.cache_read,
            "cache_creation_input_tokens": counts.cache_write,
            "output_tokens": counts.output.min(1),
        });
        let message = json!({
            "id": format!("msg_{}", output.number), "type": "message", "role": "assistant", "model": output.model,
            "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage,
        });
        let mut frames = Frames::default();
        frames.add(&json!({"type": "message_start", "message": message}));
        frames.add(&json!({"type": "ping"}));
        for (index, item) in output.items.iter().enumerate() {
            block(&mut frames, output, index, item);
        }

        let reason = match output.finish {
            "stop" => "end_turn",
            "tool_calls" => "tool_use",
            "length" => "max_tokens",
            "content_filter" => "refusal",
            other => other,
        };
        frames.end_with(&json!({
            "type": "message_delta",
            "delta": {"stop_reason": reason, "stop_sequence": null},
            "usage": {"output_tokens": counts.output, "output_tokens_details": {"thinking_tokens": counts.reasoning}},
        }));
        frames.finish(&json!({"type": "message_stop"}))
    }

    fn failure(&self, status: u16, message: &str) -> Vec<String> {
        vec![named_event(&self.error(status, message))]
    }
}

fn block(frames: &mut Frames, output: &Output, index: usize, item: &Item) {
    let (start, kind, field, content) = match item {
        Item::Thought { text: None, signature } => {
            (json!({"type": "redacted_thinking", "data": signature}), "", "", "")
        }
        Item::Thought { text: Some(text), .. } => (
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            "thinking_delta",
            "thinking",
            *text,
        ),
        Item::Text(text) => (json!({"type": "text", "text": ""}), "text_delta", "text", *text),
        Item::Call(call) => {
            let start = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
            (start, "input_json_delta", "partial_json", call.arguments)
        }
    };
    let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    frames.add(&json!({"type": "content_block_start", "index": index, "content_block": start}));
    for piece in output.pieces(content) {
        frames.end_with(&delta(json!({"type": kind, field: piece})));
    }
    if let Item::Thought { text: Some(_), signature } = item {
        frames.add(&delta(json!({"type": "signature_delta", "signature": signature})));
    }
    frames.add(&json!({"type": "content_block_stop", "index": index}));
}
