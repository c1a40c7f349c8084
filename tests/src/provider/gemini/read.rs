//! What Gemini demands of a request.

use serde_json::{Value, json};

use crate::provider::fields::{
    choice, data_url, list, only, optional, output_cap, parse, require, temperature, text, web_url,
};
use crate::provider::{Request, SentCall, Turn};

/// Stands for the signature of a call that another model made. The second is the first in base64.
const PLACEHOLDERS: [&str; 2] =
    ["skip_thought_signature_validator", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="];
const KINDS_OF_PART: &str = "text inlineData fileData functionCall functionResponse";

pub(super) fn request(request: &mut Request) -> Result<(), String> {
    require(request.path.split(['?', '&']).any(|it| it == "alt=sse"), || "events need alt=sse".into())?;
    let known = "contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent";
    let body = message(&parse(&request.body)?, known)?;
    if let Some(config) = body.get("generationConfig") {
        options(request, config)?;
    }
    if let Some(system) = body.get("systemInstruction") {
        for part in parts(system)? {
            request.system += text(&part, "text")?;
        }
    }
    for tool in list(&body, "tools")? {
        let tool = message(tool, "functionDeclarations")?;
        let functions = list(&tool, "functionDeclarations")?;
        require(!functions.is_empty(), || "a tool declares no function".into())?;
        for function in functions {
            // `parameters` is left out: it takes only a subset of JSON Schema.
            let function = message(function, "name description parametersJsonSchema")?;
            request.tools.push(text(&function, "name")?.into());
        }
    }

    // The calls that the next content must answer, and a call of the current turn that lacks its signature.
    let (mut open, mut unsigned) = (Vec::new(), None);
    for content in list(&body, "contents")? {
        let parts = parts(content)?;
        match text(content, "role")? {
            "user" => {
                if open.is_empty() {
                    unsigned = None;
                }
                user(request, &parts, std::mem::take(&mut open))?;
            }
            "model" => {
                // Google's own SDK returns each chunk of a reply as a content of its own.
                let first = parts.iter().find(|part| part.get("functionCall").is_some());
                if let Some(first) = first.filter(|_| open.is_empty()) {
                    require(request.turns.iter().any(|turn| matches!(turn, Turn::User(_))), || {
                        "a function call turn must follow a user turn".into()
                    })?;
                    unsigned = unsigned.or(first["thoughtSignature"].is_null().then(|| first.clone()));
                }
                model(request, &parts, &mut open)?;
            }
            role => return Err(format!("unknown role: {role:?}")),
        }
    }
    unsigned.map_or(Ok(()), |part| {
        Err(format!("Function call is missing a thought_signature in functionCall parts: {part}"))
    })
}

fn options(request: &mut Request, config: &Value) -> Result<(), String> {
    let known = "temperature topP topK seed maxOutputTokens stopSequences candidateCount thinkingConfig \
        responseMimeType responseJsonSchema presencePenalty frequencyPenalty mediaResolution";
    let config = message(config, known)?;
    request.temperature = temperature(&config, 0.0..=2.0)?;
    request.max_output_tokens = output_cap(&config, "maxOutputTokens", 1)?;
    let Some(thinking) = config.get("thinkingConfig") else { return Ok(()) };
    let thinking = message(thinking, "includeThoughts thinkingLevel thinkingBudget")?;
    request.effort = choice(&thinking, "thinkingLevel", "minimal low medium high xhigh")?;
    let budget = optional(&thinking, "thinkingBudget", Value::as_i64)?;
    require(budget.is_none() || request.effort.is_none(), || {
        "set a thinking level or a budget, not both".into()
    })?;
    request.thinking_budget = budget.and_then(|budget| budget.try_into().ok());
    if budget == Some(0) {
        request.effort = Some("none".into());
    }
    Ok(())
}

/// Adds to `calls` those among `parts`, each with the id that it has in [`Turn`].
fn model(request: &mut Request, parts: &[Value], calls: &mut Vec<(String, Value)>) -> Result<(), String> {
    for part in parts {
        let signature =
            optional(part, "thoughtSignature", Value::as_str)?.filter(|it| !PLACEHOLDERS.contains(it));
        if let Some(call) = part.get("functionCall") {
            only(call, "id name args")?;
            let id = optional(call, "id", Value::as_str)?.map_or(format!("#{}", calls.len()), Into::into);
            let arguments = call.get("args").unwrap_or(&json!({})).to_string();
            request.call(SentCall::new(&id, text(call, "name")?, &arguments), signature);
            calls.push((id, call.clone()));
        } else if part["thought"] == true {
            request.think(Some(text(part, "text")?), signature);
        } else {
            request.say(text(part, "text")?, signature);
        }
    }
    Ok(())
}

fn user(request: &mut Request, parts: &[Value], calls: Vec<(String, Value)>) -> Result<(), String> {
    let (responses, rest): (Vec<_>, Vec<_>) =
        parts.iter().partition(|part| part.get("functionResponse").is_some());
    require(responses.len() == calls.len(), || {
        format!("{} function response parts answer {} function call parts", responses.len(), calls.len())
    })?;
    for (part, (id, call)) in responses.into_iter().zip(calls) {
        let response = message(&part["functionResponse"], "id name response parts")?;
        let paired = response["name"] == call["name"] && response["id"] == call["id"];
        require(paired, || format!("{response} is in the place of the response to {call}"))?;
        for part in list(&response, "parts")? {
            let part = message(part, "inlineData")?;
            request.media.push(media(&part)?);
        }
        let fields = response["response"].as_object().ok_or("a function's response must be an object")?;
        let content = match Vec::from_iter(fields.values()).as_slice() {
            [Value::String(content)] => content.clone(),
            _ => response["response"].to_string(),
        };
        request.turns.push(Turn::Result { id, content });
    }

    let mut texts = Vec::new();
    for part in &rest {
        match part["text"].as_str() {
            Some("") => return Err("a text part is empty".into()),
            Some(text) => texts.push(text.into()),
            None => request.media.push(media(part)?),
        }
    }
    if !rest.is_empty() {
        request.hear(texts);
    }
    Ok(())
}

fn media(part: &Value) -> Result<String, String> {
    if let Some(file) = part.get("fileData") {
        return web_url(text(&message(file, "mimeType fileUri displayName")?, "fileUri")?);
    }
    let blob = message(&part["inlineData"], "mimeType data displayName")?;
    data_url(text(&blob, "mimeType")?, text(&blob, "data")?)
}

fn parts(content: &Value) -> Result<Vec<Value>, String> {
    only(content, "role parts")?;
    let parts = list(content, "parts")?;
    require(!parts.is_empty(), || "contents.parts must not be empty".into())?;
    let checked = |part| {
        let part = message(part, &format!("{KINDS_OF_PART} thought thoughtSignature"))?;
        let kinds = KINDS_OF_PART.split(' ').filter(|kind| part.get(kind).is_some()).count();
        require(kinds == 1, || format!("{part} must have exactly one kind of data"))?;
        Ok(part)
    };
    parts.iter().map(checked).collect()
}

/// A protocol buffer message with no fields but the `known`, which may also be spelled in snake case.
fn message(object: &Value, known: &str) -> Result<Value, String> {
    let fields = object.as_object().ok_or_else(|| format!("{object} is not an object"))?;
    let spelled = |name: &str| {
        let in_snake_case = |it: &&str| name.contains('_') && name.replace('_', "") == it.to_lowercase();
        known.split_whitespace().find(in_snake_case).unwrap_or(name).to_owned()
    };
    let object: Value = fields.iter().map(|(name, value)| (spelled(name), value.clone())).collect();
    only(&object, known).map(|()| object)
}
