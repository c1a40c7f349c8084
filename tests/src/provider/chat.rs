//! The server's side of Chat Completions.

use serde::Deserialize;
use serde_json::{Value, json};

use super::dialect::{Dialect, Fault, event};
use super::fields::{data_url, media_url, one_of, only, text};
use super::output::{Item, Output, OutputCall};
use super::request::{Request, SentCall, Turn};

pub(super) const EFFORTS: &str = "none minimal low medium high xhigh max";

pub(super) struct Chat;

/// Compatible servers each have fields of their own, so unknown ones pass.
#[derive(Deserialize)]
struct Body {
    model: String,
    messages: Vec<Message>,
    tools: Option<Vec<Tool>>,
    reasoning_effort: Option<String>,
    temperature: Option<f64>,
    #[serde(alias = "max_completion_tokens")]
    max_tokens: Option<u64>,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case", deny_unknown_fields)]
enum Message {
    System {
        content: Value,
    },
    User {
        content: Value,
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
    Function {
        id: String,
        function: Invocation,
        #[serde(default)]
        extra_content: Value,
    },
}

#[derive(Deserialize)]
struct Invocation {
    name: String,
    arguments: String,
}

impl Dialect for Chat {
    fn serves(&self, path: &str) -> bool {
        path == "/v1/chat/completions"
    }

    fn read(&self, request: &mut Request) -> Result<(), String> {
        let body: Body =
            serde_json::from_str(&request.body).map_err(|error| format!("invalid body: {error}"))?;
        body.reasoning_effort.iter().try_for_each(|effort| one_of("reasoning_effort", effort, EFFORTS))?;
        request.model = body.model;
        request.effort = body.reasoning_effort;
        request.temperature = body.temperature;
        request.max_output_tokens = body.max_tokens;
        for Tool::Function { function } in not_empty("tools", body.tools)? {
            if !function.parameters.is_object() {
                return Err(format!("the parameters of {} are not a schema", function.name));
            }
            request.tools.push(function.name);
        }
        for (position, message) in body.messages.into_iter().enumerate() {
            match message {
                Message::System { content } if position == 0 => {
                    request.system = texts(request, content)?.concat()
                }
                Message::System { .. } => return Err("a system message must come first".into()),
                Message::User { content } => {
                    let texts = texts(request, content)?;
                    request.hear(texts);
                }
                Message::Tool { tool_call_id: id, content } => {
                    request.turns.push(Turn::Result { id, content })
                }
                Message::Assistant { content, reasoning_content, tool_calls } => {
                    request.open_assistant_turn();
                    request.think(Some(&reasoning_content), None);
                    request.say(&content.unwrap_or_default(), None);
                    for Call::Function { id, function, extra_content } in not_empty("tool_calls", tool_calls)?
                    {
                        let call = SentCall { id, name: function.name, arguments: function.arguments };
                        request.call(call, extra_content["google"]["thought_signature"].as_str());
                    }
                }
            }
        }
        Ok(())
    }

    fn describe(&self, fault: Fault) -> (u16, String) {
        match fault {
            // Real providers echo the key too.
            Fault::Key(given) => (401, format!("Incorrect API key provided: {}", given.unwrap_or("none"))),
            Fault::Model(model) => (404, format!("The model `{model}` does not exist")),
            Fault::Overflow { window, tokens } => {
                (400, format!("This model's maximum context length is {window} tokens, not {tokens}"))
            }
            Fault::Signature => (400, "Corrupted thought signature.".into()),
        }
    }

    fn error(&self, status: u16, message: &str) -> Value {
        json!({"error": {"message": message, "code": status}})
    }

    fn stream(&self, output: &Output) -> Vec<String> {
        let chunk = |delta, finish: Option<&str>| json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
        let deltas = output.items.iter().flat_map(|item| deltas(output, item));
        let mut frames: Vec<_> = deltas.map(|delta| event(chunk(delta, None))).collect();
        frames.push(event(chunk(json!({}), Some(output.finish))));
        frames.extend(usage(output).map(|usage| event(json!({"choices": [], "usage": usage}))));
        frames.push(event("[DONE]"));
        frames
    }

    fn failure(&self, status: u16, message: &str) -> Vec<String> {
        vec![event(self.error(status, message)), event("[DONE]")]
    }
}

/// The texts of `content`, whose media goes to `request`.
fn texts(request: &mut Request, content: Value) -> Result<Vec<String>, String> {
    let parts = match content {
        Value::String(text) => return Ok(vec![text]),
        Value::Array(parts) => parts,
        other => return Err(format!("{other} is not content")),
    };
    let mut texts = Vec::new();
    for part in not_empty("content", Some(parts))? {
        let kind = text(&part, "type")?;
        only(&part, &format!("type {kind} cache_control"))?;
        match kind {
            "text" => texts.push(text(&part, kind)?.into()),
            "image_url" | "audio_url" | "video_url" => {
                request.media.push(media_url(text(&part[kind], "url")?, kind.trim_end_matches("_url"))?);
            }
            "input_audio" => {
                let format = text(&part[kind], "format")?;
                one_of("audio format", format, "wav mp3")?;
                request.media.push(data_url(&format!("audio/{format}"), text(&part[kind], "data")?)?);
            }
            other => return Err(format!("unknown part: {other:?}")),
        }
    }
    Ok(texts)
}

fn not_empty<T>(field: &str, list: Option<Vec<T>>) -> Result<Vec<T>, String> {
    match list {
        Some(list) if list.is_empty() => Err(format!("{field} is an empty array")),
        list => Ok(list.unwrap_or_default()),
    }
}

fn deltas(output: &Output, item: &Item) -> Vec<Value> {
    let spelled = |field: &str, text| output.pieces(text).iter().map(|piece| json!({field: piece})).collect();
    match item {
        Item::Thought { text, .. } => spelled("reasoning_content", text.unwrap_or_default()),
        Item::Text(text) => spelled("content", text),
        Item::Call(call) => {
            let mut arguments = output.pieces(call.arguments).into_iter();
            let first = opening(call, &arguments.next().unwrap_or_default());
            let rest = arguments.map(|piece| json!({"function": {"arguments": piece}}));
            let indexed = |mut fragment: Value| {
                if let Some(index) = call.index {
                    fragment["index"] = index.into();
                }
                json!({"tool_calls": [fragment]})
            };
            [first].into_iter().chain(rest).map(indexed).collect()
        }
    }
}

/// A reply as one JSON document.
pub(super) fn document(output: &Output) -> Value {
    let text =
        output.items.iter().find_map(|item| if let Item::Text(text) = item { Some(*text) } else { None });
    let calls: Vec<_> = output.calls().map(|call| opening(call, call.arguments)).collect();
    let message = json!({"role": "assistant", "content": text.unwrap_or_default(), "reasoning_content": output.thinking(), "tool_calls": calls});
    let choice = json!({"index": 0, "message": message, "finish_reason": output.finish});
    json!({"object": "chat.completion", "choices": [choice], "usage": usage(output)})
}

fn opening(call: &OutputCall, arguments: &str) -> Value {
    let mut opening = json!({"type": "function", "function": {"name": call.name, "arguments": arguments}});
    if let Some(id) = &call.id {
        opening["id"] = json!(id);
    }
    if let Some(signature) = &call.signature {
        opening["extra_content"] = json!({"google": {"thought_signature": signature}});
    }
    opening
}

fn usage(output: &Output) -> Option<Value> {
    output.usage.map(|counts| {
        json!({
            "prompt_tokens": counts.input,
            "prompt_tokens_details": {"cached_tokens": counts.cache_read, "cache_write_tokens": counts.cache_write},
            "completion_tokens": counts.output,
            "completion_tokens_details": {"reasoning_tokens": counts.reasoning},
            "total_tokens": counts.total(),
        })
    })
}
