//! The server's side of OpenAI Responses.

mod read;

use serde_json::{Value, json};

use super::Request;
use super::chat::Chat;
use super::dialect::{Dialect, Fault, Frames, named_event};
use super::output::{Item, Output};

const OVERFLOW: &str =
    "Your input exceeds the context window of this model. Please adjust your input and try again.";
const BAD_REASONING: &str = "The encrypted content for item rs_0 could not be verified.";
/// Ends the id of an item that is valid only after its reasoning item.
const AFTER_REASONING: &str = "_reasoned";

pub(super) struct Responses;

impl Dialect for Responses {
    fn serves(&self, path: &str) -> bool {
        path == "/v1/responses"
    }

    fn read(&self, request: &mut Request) -> Result<(), String> {
        read::request(request)
    }

    fn describe(&self, fault: Fault) -> (u16, String) {
        match fault {
            Fault::Key(_) | Fault::Model(_) => Chat.describe(fault),
            Fault::Overflow { .. } => (400, OVERFLOW.into()),
            Fault::Signature => (400, BAD_REASONING.into()),
        }
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = if status >= 500 { "server_error" } else { "invalid_request_error" };
        json!({"error": {"message": message, "type": kind, "param": null, "code": code(status, message)}})
    }

    fn stream(&self, output: &Output) -> Vec<String> {
        let mut events = Events::default();
        let mut response = response(output.number, output.model, "in_progress");
        events.add("created", json!({"response": response}));
        events.add("in_progress", json!({"response": response}));
        response["output"] = (0..output.items.len()).map(|index| events.item(output, index)).collect();

        let cut_by = match output.finish {
            "stop" | "tool_calls" => None,
            "length" => Some("max_output_tokens"),
            other => Some(other),
        };
        let status = if cut_by.is_some() { "incomplete" } else { "completed" };
        response["status"] = status.into();
        response["incomplete_details"] = cut_by.map(|reason| json!({"reason": reason})).into();
        let usage = output.usage.map(|counts| {
            json!({
                "input_tokens": counts.input,
                "input_tokens_details": {"cached_tokens": counts.cache_read, "cache_write_tokens": counts.cache_write},
                "output_tokens": counts.output,
                "output_tokens_details": {"reasoning_tokens": counts.reasoning},
                "total_tokens": counts.total(),
            })
        });
        response["usage"] = usage.into();
        let last = events.numbered(status, json!({"response": response}));
        events.frames.finish(&last)
    }

    fn failure(&self, status: u16, message: &str) -> Vec<String> {
        let mut response = response(0, "", "failed");
        response["error"] =
            json!({"code": code(status, message).unwrap_or("invalid_prompt"), "message": message});
        vec![named_event(&Events::default().numbered("failed", json!({"response": response})))]
    }
}

fn code(status: u16, message: &str) -> Option<&'static str> {
    match status {
        401 => Some("invalid_api_key"),
        404 if message.contains("model") => Some("model_not_found"),
        429 => Some("rate_limit_exceeded"),
        500.. => Some("server_error"),
        _ if message == OVERFLOW => Some("context_length_exceeded"),
        _ => message.starts_with(BAD_REASONING).then_some("invalid_encrypted_content"),
    }
}

fn response(number: usize, model: &str, status: &str) -> Value {
    json!({
        "id": format!("resp_{number}"), "object": "response", "created_at": 1_800_000_000, "status": status,
        "model": model, "output": [], "error": null, "incomplete_details": null, "usage": null,
        "tools": [], "tool_choice": "auto", "parallel_tool_calls": true,
    })
}

/// The id of the reasoning item whose encrypted content is `signature`.
fn reasoning_id(signature: &str) -> String {
    format!("rs_{signature}")
}

#[derive(Default)]
struct Events {
    frames: Frames,
    count: usize,
    /// The fields that place an event in its item.
    place: serde_json::Map<String, Value>,
}

impl Events {
    fn numbered(&mut self, kind: &str, mut event: Value) -> Value {
        event["type"] = format!("response.{kind}").into();
        event["sequence_number"] = self.count.into();
        self.count += 1;
        self.place.iter().for_each(|(name, value)| event[name] = value.clone());
        event
    }

    fn add(&mut self, kind: &str, event: Value) {
        let event = self.numbered(kind, event);
        self.frames.add(&event);
    }

    /// The deltas of `text`, and then all of it as `field`.
    fn spell(&mut self, output: &Output, kind: &str, field: &str, text: &str) {
        for piece in output.pieces(text) {
            let event = self.numbered(&format!("{kind}.delta"), json!({"delta": piece}));
            self.frames.end_with(&event);
        }
        self.add(&format!("{kind}.done"), json!({field: text}));
    }

    fn open(&mut self, index: usize, item: &Value) {
        self.add("output_item.added", json!({"output_index": index, "item": item}));
        self.place.extend([("item_id".into(), item["id"].clone()), ("output_index".into(), index.into())]);
    }

    /// Streams an item, and returns it whole.
    fn item(&mut self, output: &Output, index: usize) -> Value {
        let reasoned = output.items[..index].iter().any(|item| matches!(item, Item::Thought { .. }));
        let id =
            |kind| format!("{kind}_{}_{index}{}", output.number, if reasoned { AFTER_REASONING } else { "" });
        let mut item;
        match &output.items[index] {
            Item::Thought { text, signature } => {
                // The encrypted content is whole only once the item is done.
                item = json!({"type": "reasoning", "id": reasoning_id(signature), "summary": [], "encrypted_content": "sig"});
                self.open(index, &item);
                if let Some(text) = text.filter(|text| !text.is_empty()) {
                    let part = |text| json!({"type": "summary_text", "text": text});
                    self.place.insert("summary_index".into(), 0.into());
                    self.add("reasoning_summary_part.added", json!({"part": part("")}));
                    self.spell(output, "reasoning_summary_text", "text", text);
                    self.add("reasoning_summary_part.done", json!({"part": part(text)}));
                    item["summary"] = json!([part(text)]);
                }
                item["encrypted_content"] = json!(signature);
            }
            Item::Text(text) => {
                let phase = if output.calls().next().is_some() { "commentary" } else { "final_answer" };
                item = json!({"type": "message", "id": id("msg"), "role": "assistant", "phase": phase, "content": [], "status": "in_progress"});
                self.open(index, &item);
                let part = |text| json!({"type": "output_text", "text": text, "annotations": []});
                self.place.extend([("content_index".into(), 0.into()), ("logprobs".into(), json!([]))]);
                self.add("content_part.added", json!({"part": part("")}));
                self.spell(output, "output_text", "text", text);
                self.add("content_part.done", json!({"part": part(text)}));
                item["content"] = json!([part(text)]);
            }
            Item::Call(call) => {
                item = json!({"type": "function_call", "id": id("fc"), "call_id": call.id, "name": call.name, "arguments": "", "status": "in_progress"});
                self.open(index, &item);
                self.spell(output, "function_call_arguments", "arguments", call.arguments);
                item["arguments"] = call.arguments.into();
            }
        }
        if let Some(status) = item.get_mut("status") {
            let cut = output.finish == "length" && index + 1 == output.items.len();
            *status = if cut { "incomplete" } else { "completed" }.into();
        }
        self.place.clear();
        self.add("output_item.done", json!({"output_index": index, "item": item}));
        item
    }
}
