//! What OpenAI demands of a request for a response.

use std::collections::HashSet;

use serde_json::Value;

use super::{AFTER_REASONING, BAD_REASONING, reasoning_id};
use crate::provider::chat::EFFORTS;
use crate::provider::fields::{
    blocks, choice, list, media_url, one_of, only, optional, output_cap, parse, require, temperature, text,
};
use crate::provider::{Request, SentCall, Turn};

const FIELDS: &str = "model input instructions tools tool_choice parallel_tool_calls stream stream_options store \
    include reasoning text temperature top_p max_output_tokens max_tool_calls metadata prompt_cache_key \
    prompt_cache_options prompt_cache_retention safety_identifier service_tier truncation user";
const MIN_OUTPUT_TOKENS: u64 = 16;
const MAX_ID_BYTES: usize = 64;

pub(super) fn request(request: &mut Request) -> Result<(), String> {
    let body = parse(&request.body)?;
    only(&body, FIELDS)?;
    require(body["stream"] == true, || "this server only streams".into())?;
    require(body["store"] == false, || "store must be false, or the provider keeps the conversation".into())?;
    short(optional(&body, "prompt_cache_key", Value::as_str)?.unwrap_or_default())?;

    request.model = text(&body, "model")?.into();
    request.system = optional(&body, "instructions", Value::as_str)?.unwrap_or_default().into();
    request.temperature = temperature(&body, 0.0..=2.0)?;
    request.max_output_tokens = output_cap(&body, "max_output_tokens", MIN_OUTPUT_TOKENS)?;
    if let Some(reasoning) = body.get("reasoning") {
        only(reasoning, "effort summary context mode")?;
        choice(reasoning, "summary", "auto concise detailed")?;
        request.effort = choice(reasoning, "effort", EFFORTS)?;
    }
    for tool in list(&body, "tools")? {
        only(tool, "type name description parameters strict")?;
        one_of("tool", text(tool, "type")?, "function")?;
        require(tool["parameters"].is_object(), || "a tool's parameters are not a schema".into())?;
        let closed = tool["parameters"]["additionalProperties"] == false;
        require(tool["strict"] == false || closed, || {
            "a strict tool needs additionalProperties: false".into()
        })?;
        request.tools.push(text(tool, "name")?.into());
    }

    let input = list(&body, "input")?;
    let mut ids = HashSet::new();
    for (position, item) in input.iter().enumerate() {
        if let Some(id) = optional(item, "id", Value::as_str)? {
            require(ids.insert(id), || format!("Duplicate item found with id {id}"))?;
            let orphan = id.ends_with(AFTER_REASONING) && !request.ends_in_signed_turn();
            require(!orphan, || format!("Item '{id}' was provided without its required 'reasoning' item"))?;
        }
        match optional(item, "type", Value::as_str)?.unwrap_or("message") {
            "message" => message(request, item)?,
            "reasoning" => reasoning(request, item, input.get(position + 1))?,
            "function_call" => {
                only(item, "type id call_id name arguments status")?;
                id_begins(item, "fc")?;
                let id = short(text(item, "call_id")?)?;
                request.call(SentCall::new(id, text(item, "name")?, text(item, "arguments")?), None);
            }
            "function_call_output" => {
                only(item, "type id call_id name output status")?;
                let content = texts(request, item, "output")?.concat();
                request.turns.push(Turn::Result { id: text(item, "call_id")?.into(), content });
            }
            other => return Err(format!("unknown item: {other:?}")),
        }
    }
    Ok(())
}

fn message(request: &mut Request, item: &Value) -> Result<(), String> {
    only(item, "type id role content status phase")?;
    id_begins(item, "msg")?;
    choice(item, "phase", "commentary final_answer")?;
    match text(item, "role")? {
        "system" | "developer" => {
            let texts = texts(request, item, "content")?;
            request.system.extend(texts);
        }
        "user" => {
            let texts = texts(request, item, "content")?;
            request.hear(texts);
        }
        "assistant" => {
            for part in blocks(item, "content", "output_text")? {
                one_of("part of an assistant message", text(&part, "type")?, "output_text")?;
                only(&part, "type text annotations logprobs")?;
                request.say(text(&part, "text")?, None);
            }
        }
        role => return Err(format!("unknown role: {role:?}")),
    }
    Ok(())
}

fn reasoning(request: &mut Request, item: &Value, next: Option<&Value>) -> Result<(), String> {
    only(item, "type id summary content encrypted_content status")?;
    let id = text(item, "id")?;
    let signature = text(item, "encrypted_content").map_err(|_| {
        format!("Item with id '{id}' not found. Items are not persisted when `store` is false")
    })?;
    require(id == reasoning_id(signature), || format!("{BAD_REASONING} (it is not that of {id})"))?;
    let followed = next.is_some_and(|next| {
        next["role"] == "assistant" || next["type"] == "function_call" || next["type"] == "reasoning"
    });
    require(followed, || {
        format!("Item '{id}' of type 'reasoning' was provided without its required following item")
    })?;
    let parts = item["summary"].as_array().ok_or("summary is required")?;
    let summary: String = parts.iter().map(|part| text(part, "text")).collect::<Result<_, _>>()?;
    request.think(Some(&summary), Some(signature));
    Ok(())
}

/// The texts of the input parts in the field `name`, whose images go to `request`.
fn texts(request: &mut Request, item: &Value, name: &str) -> Result<Vec<String>, String> {
    require(!item[name].is_null(), || format!("{name} is required"))?;
    let mut texts = Vec::new();
    for part in blocks(item, name, "input_text")? {
        match text(&part, "type")? {
            "input_text" => {
                only(&part, "type text prompt_cache_breakpoint")?;
                texts.push(text(&part, "text")?.into());
            }
            "input_image" => {
                only(&part, "type image_url detail prompt_cache_breakpoint")?;
                request.media.push(media_url(text(&part, "image_url")?, "image/")?);
            }
            other => return Err(format!("unknown input part: {other:?}")),
        }
    }
    Ok(texts)
}

fn id_begins(item: &Value, start: &str) -> Result<(), String> {
    let id = item["id"].as_str().unwrap_or(start);
    require(id.starts_with(start), || format!("Invalid id {id:?}: expected one that begins with '{start}'"))
}

fn short(id: &str) -> Result<&str, String> {
    require(id.len() <= MAX_ID_BYTES, || format!("{id:?} is longer than {MAX_ID_BYTES} characters"))
        .map(|()| id)
}
