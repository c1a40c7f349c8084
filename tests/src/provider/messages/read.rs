//! What Anthropic demands of a request.

use std::collections::HashSet;

use serde_json::Value;

use crate::provider::fields::{
    IMAGE_TYPES, blocks, choice, data_url, list, one_of, only, optional, output_cap, parse, require,
    temperature, text, web_url,
};
use crate::provider::{Request, SentCall, Turn};

const FIELDS: &str = "model messages max_tokens system tools tool_choice stream thinking output_config \
    cache_control metadata service_tier speed stop_sequences container inference_geo diagnostics";
const OLD_VERSION: &str = "2023-06-01";
const VERSION: &str = "2026-10-21";
/// Only the old version has these.
const SAMPLING_FIELDS: &str = "temperature top_p top_k";
const MAX_CACHE_MARKS: usize = 4;
const MIN_THINKING_BUDGET: u64 = 1024;

pub(super) fn request(request: &mut Request) -> Result<(), String> {
    let body = parse(&request.body)?;
    match request.header("anthropic-version") {
        Some(VERSION) => only(&body, FIELDS)?,
        Some(OLD_VERSION) => only(&body, &format!("{FIELDS} {SAMPLING_FIELDS}"))?,
        other => return Err(format!("anthropic-version: {other:?} is not a valid version")),
    }
    require(body["stream"] == true, || "this server only streams".into())?;
    let marks = request.cache_marks();
    require(marks <= MAX_CACHE_MARKS, || format!("at most 4 blocks may have cache_control, not {marks}"))?;

    request.model = text(&body, "model")?.into();
    options(request, &body)?;
    for block in blocks(&body, "system", "text")? {
        request.system += text_block(&block)?;
    }
    for tool in list(&body, "tools")? {
        markable(tool, "type name description input_schema strict eager_input_streaming")?;
        require(tool["input_schema"]["type"] == "object", || "input_schema.type must be \"object\"".into())?;
        request.tools.push(text(tool, "name")?.into());
    }

    let mut ids = HashSet::new();
    for message in list(&body, "messages")? {
        only(message, "role content")?;
        let content = blocks(message, "content", "text")?;
        require(!content.is_empty(), || "all messages must have non-empty content".into())?;
        match text(message, "role")? {
            "user" => user(request, &content)?,
            "assistant" => content.iter().try_for_each(|block| assistant(request, block, &mut ids))?,
            role => return Err(format!("unknown role: {role:?}")),
        }
    }
    let prefilled = matches!(request.turns.last(), Some(Turn::Assistant { .. }));
    require(!prefilled, || "the conversation must end with a user message".into())
}

fn options(request: &mut Request, body: &Value) -> Result<(), String> {
    let cap = output_cap(body, "max_tokens", 1)?.ok_or("max_tokens is required")?;
    request.max_output_tokens = Some(cap);
    request.temperature = temperature(body, 0.0..=1.0)?;
    if let Some(config) = body.get("output_config") {
        only(config, "effort format")?;
        request.effort = choice(config, "effort", "low medium high xhigh max")?;
    }
    let Some(thinking) = body.get("thinking") else { return Ok(()) };
    match text(thinking, "type")? {
        "disabled" => {
            request.effort = Some("none".into());
            return only(thinking, "type");
        }
        "adaptive" => only(thinking, "type display")?,
        "enabled" => {
            only(thinking, "type display budget_tokens")?;
            let budget = output_cap(thinking, "budget_tokens", MIN_THINKING_BUDGET)?;
            require(budget.is_some_and(|it| it < cap), || {
                "budget_tokens must be less than max_tokens".into()
            })?;
            request.thinking_budget = budget;
        }
        other => return Err(format!("unknown kind of thinking: {other:?}")),
    }
    choice(thinking, "display", "summarized omitted")?;
    require(request.temperature.is_none_or(|it| it == 1.0), || "temperature must be 1 with thinking".into())
}

fn user(request: &mut Request, content: &[Value]) -> Result<(), String> {
    let results = content.iter().take_while(|block| block["type"] == "tool_result").count();
    let split = results > 0 && matches!(request.turns.last(), Some(Turn::Result { .. }));
    require(!split, || "all tool_result blocks must be in the message right after their tool_use".into())?;
    for block in &content[..results] {
        markable(block, "type tool_use_id content is_error")?;
        let parts = if block["content"] == "" { Vec::new() } else { blocks(block, "content", "text")? };
        let failed = optional(block, "is_error", Value::as_bool)? == Some(true);
        require(!failed || !parts.is_empty(), || "content cannot be empty if is_error is true".into())?;
        let content = match block["content"].as_str() {
            Some(content) => content.into(),
            None => texts(request, &parts)?.concat(),
        };
        request.turns.push(Turn::Result { id: text(block, "tool_use_id")?.into(), content });
    }
    if results < content.len() {
        let texts = texts(request, &content[results..])?;
        request.hear(texts);
    }
    Ok(())
}

/// The texts of `blocks`, whose images go to `request`.
fn texts(request: &mut Request, blocks: &[Value]) -> Result<Vec<String>, String> {
    let mut texts = Vec::new();
    for block in blocks {
        match text(block, "type")? {
            "image" => request.media.push(image(block)?),
            "tool_result" => return Err("tool_result blocks must come first".into()),
            _ => texts.push(text_block(block)?.into()),
        }
    }
    Ok(texts)
}

fn image(block: &Value) -> Result<String, String> {
    markable(block, "type source")?;
    let source = &block["source"];
    if text(source, "type")? == "url" {
        only(source, "type url")?;
        return web_url(text(source, "url")?);
    }
    one_of("source", text(source, "type")?, "base64")?;
    only(source, "type media_type data")?;
    one_of("media_type", text(source, "media_type")?, IMAGE_TYPES)?;
    data_url(text(source, "media_type")?, text(source, "data")?)
}

fn assistant(request: &mut Request, block: &Value, ids: &mut HashSet<String>) -> Result<(), String> {
    match text(block, "type")? {
        "thinking" => {
            only(block, "type thinking signature")?;
            request.think(Some(text(block, "thinking")?), Some(text(block, "signature")?));
        }
        "redacted_thinking" => {
            only(block, "type data")?;
            request.think(None, Some(text(block, "data")?));
        }
        "tool_use" => {
            markable(block, "type id name input caller")?;
            let id = text(block, "id")?;
            let legal = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
            require(legal, || format!("the id {id:?} does not match ^[a-zA-Z0-9_-]+$"))?;
            require(ids.insert(id.into()), || format!("tool_use ids must be unique, and {id:?} is not"))?;
            request.call(SentCall::new(id, text(block, "name")?, &block["input"].to_string()), None);
        }
        _ => request.say(text_block(block)?, None),
    }
    Ok(())
}

fn text_block(block: &Value) -> Result<&str, String> {
    one_of("block", text(block, "type")?, "text")?;
    markable(block, "type text citations")?;
    let text = text(block, "text")?;
    require(!text.trim().is_empty(), || "text blocks must contain non-whitespace text".into())?;
    Ok(text)
}

/// Like [`only`], for an object that may have a cache mark.
fn markable(object: &Value, known: &str) -> Result<(), String> {
    if let Some(mark) = object.get("cache_control") {
        only(mark, "type ttl")?;
        one_of("cache_control", text(mark, "type")?, "ephemeral")?;
        choice(mark, "ttl", "5m 1h")?;
    }
    only(object, &format!("{known} cache_control"))
}
