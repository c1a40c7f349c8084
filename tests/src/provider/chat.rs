//! The server's side of Chat Completions.

use serde::Deserialize;
use serde_json::{Value, json};

use super::request::{Request, SentCall, Turn, tokens};
use super::step::{Reply, Usage, event, pieces, usual_id};

pub(super) const PATH: &str = "/v1/chat/completions";

#[derive(Deserialize)]
struct Body {
    model: String,
    messages: Vec<Message>,
    tools: Option<Vec<Tool>>,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case", deny_unknown_fields)]
enum Message {
    System {
        content: String,
    },
    User {
        content: String,
    },
    Assistant {
        content: Option<String>,
        #[serde(default, alias = "reasoning")]
        reasoning_content: String,
        tool_calls: Option<Vec<Call>>,
    },
    Tool {
        tool_call_id: String,
        content: String,
    },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool {
    Function { function: Declaration },
}

#[derive(Deserialize)]
struct Declaration {
    name: String,
    parameters: Value,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Call {
    Function { id: String, function: Invocation },
}

#[derive(Deserialize)]
struct Invocation {
    name: String,
    arguments: String,
}

pub(super) fn key(request: &Request) -> Option<&str> {
    request.headers.get("authorization")?.strip_prefix("Bearer ")
}

/// Fills in the parts of `request` that its body holds.
pub(super) fn read(request: &mut Request) -> Result<(), String> {
    let body: Body = serde_json::from_str(&request.body).map_err(|error| format!("invalid body: {error}"))?;
    request.model = body.model;
    for Tool::Function { function } in not_empty("tools", body.tools)? {
        if !function.parameters.is_object() {
            return Err(format!("the parameters of {} are not a schema", function.name));
        }
        request.tools.push(function.name);
    }
    for (position, message) in body.messages.into_iter().enumerate() {
        request.turns.push(match message {
            Message::System { content } if position == 0 => {
                request.system = content;
                continue;
            }
            Message::System { .. } => return Err("a system message must come first".into()),
            Message::User { content } => Turn::User(content),
            Message::Tool { tool_call_id: id, content } => Turn::Result { id, content },
            Message::Assistant { content, reasoning_content, tool_calls } => {
                let calls = not_empty("tool_calls", tool_calls)?.into_iter().map(
                    |Call::Function { id, function }| SentCall {
                        id,
                        name: function.name,
                        arguments: function.arguments,
                    },
                );
                Turn::Assistant {
                    text: content.unwrap_or_default(),
                    thinking: reasoning_content,
                    calls: calls.collect(),
                }
            }
        });
    }
    Ok(())
}

fn not_empty<T>(field: &str, list: Option<Vec<T>>) -> Result<Vec<T>, String> {
    match list {
        Some(list) if list.is_empty() => Err(format!("{field} is an empty array")),
        list => Ok(list.unwrap_or_default()),
    }
}

pub(super) fn error(status: u16, message: &str) -> String {
    json!({"error": {"message": message, "code": status}}).to_string()
}

/// The frames of `reply` to `request`, which is the server's request number `number`.
pub(super) fn stream(reply: &Reply, request: &Request, number: usize) -> Vec<Vec<u8>> {
    let split = |text| pieces(text, reply.chunks).into_iter();
    let mut deltas: Vec<_> =
        split(&reply.thinking).map(|piece| json!({"reasoning_content": piece})).collect();
    deltas.extend(split(&reply.text).map(|piece| json!({"content": piece})));
    for (position, call) in reply.calls.iter().enumerate() {
        let mut arguments = split(&call.arguments);
        let first = opening(reply, position, number, &arguments.next().unwrap_or_default());
        let rest = arguments.map(|piece| json!({"function": {"arguments": piece}}));
        deltas.extend([first].into_iter().chain(rest).map(|mut fragment| {
            if let Some(index) = call.index.or(position) {
                fragment["index"] = index.into();
            }
            json!({"tool_calls": [fragment]})
        }));
    }

    let chunk = |delta, finish: Option<&str>| json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    let mut events: Vec<_> = deltas.into_iter().map(|delta| chunk(delta, None).to_string()).collect();
    events.push(chunk(json!({}), Some(finish(reply))).to_string());
    events.extend(usage(reply, request).map(|usage| json!({"choices": [], "usage": usage}).to_string()));
    if let Some((frames, status, message)) = &reply.error_after {
        events.truncate(*frames);
        events.push(error(*status, message));
    }
    events.push("[DONE]".into());
    events.iter().map(|data| event(data)).collect()
}

/// Like [`stream`], as one JSON document.
pub(super) fn document(reply: &Reply, request: &Request, number: usize) -> String {
    let calls = reply.calls.iter().enumerate();
    let calls: Vec<_> =
        calls.map(|(position, call)| opening(reply, position, number, &call.arguments)).collect();
    let message = json!({"role": "assistant", "content": reply.text, "reasoning_content": reply.thinking, "tool_calls": calls});
    let choice = json!({"index": 0, "message": message, "finish_reason": finish(reply)});
    json!({"object": "chat.completion", "choices": [choice], "usage": usage(reply, request)}).to_string()
}

fn opening(reply: &Reply, position: usize, number: usize, arguments: &str) -> Value {
    let call = &reply.calls[position];
    let mut opening = json!({"type": "function", "function": {"name": call.name, "arguments": arguments}});
    if let Some(id) = call.id.or(usual_id(number, position)) {
        opening["id"] = id.into();
    }
    opening
}

fn finish(reply: &Reply) -> &str {
    reply.finish.as_deref().unwrap_or(if reply.calls.is_empty() { "stop" } else { "tool_calls" })
}

fn usage(reply: &Reply, request: &Request) -> Option<Value> {
    let (input, output) = match reply.usage {
        Usage::Absent => return None,
        Usage::Given(input, output) => (input, output),
        Usage::Counted => {
            let calls: usize = reply.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
            (request.input_tokens(), tokens(reply.text.len() + reply.thinking.len() + calls))
        }
    };
    Some(
        json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input.saturating_add(output)}),
    )
}
