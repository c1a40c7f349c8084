//! Writes a request.

use omni_config::OutputCapField;
use omni_core::{Effort, Json, Media, MediaKind, MediaSource};

use super::tags;
use crate::encode::{Body, Sink, is_blank, unquote};
use crate::gemini::PLACEHOLDER_SIGNATURE;
use crate::history::{self, Entry, Input, Said};
use crate::layout::{Form, Kind};
use crate::media;
use crate::messages::mark_for_cache;
use crate::plan::{Plan, effort_name};
use crate::profile::Profile;
use crate::quirks::Dial;

/// Goes between two messages that a chat template refuses to have side by side.
const BRIDGE: &str = r#"{"role":"assistant","content":"Noted."}"#;

pub(crate) fn encode(body: &mut Body<impl Sink>, plan: &Plan) {
    let Profile { host, model, cap_field, .. } = plan.profile;
    body.set("model", model.encoded());
    body.set("stream", "true");
    body.set("stream_options", host.stream_options.then_some(r#"{"include_usage":true}"#));
    if host.cache_key {
        body.set("prompt_cache_key", plan.cache_key().map(|key| format!("\"{key}\"")).as_deref());
    }
    tools(body, plan);
    if let Some(out) = body.field("messages") {
        messages(out, plan);
    }

    if let Some(effort) = plan.effort {
        dial(body, host.dial, effort);
    }
    body.set("temperature", plan.temperature.as_deref());
    let (name, other_name) = match cap_field {
        OutputCapField::MaxTokens => ("max_tokens", "max_completion_tokens"),
        OutputCapField::MaxCompletionTokens => ("max_completion_tokens", "max_tokens"),
    };
    if !plan.extras.contains_key(other_name) {
        body.set(name, plan.cap.map(|cap| cap.to_string()).as_deref());
    }
}

fn tools(body: &mut Body<impl Sink>, plan: &Plan) {
    const START: &str = r#"{"type":"function","function":{"name":"#;
    body.list("tools", &plan.prefix.tools, |out, tool| {
        out.item(START).name(&tool.name).raw(r#","description":"#).text(&tool.description);
        out.raw(r#","parameters":"#).raw(tool.parameters.as_str()).raw("}}");
    });
    if plan.profile.family.is_claude {
        let withdrawn = plan.withdrawn_tools();
        body.list("tools", &withdrawn, |out, name| {
            out.item(START).name(name).raw(r#","parameters":{"type":"object"}}}"#);
        });
        body.set("tool_choice", (!withdrawn.is_empty()).then_some(r#""none""#));
    }
}

fn dial(body: &mut Body<impl Sink>, dial: Dial, effort: Effort) {
    let (name, on) = (effort_name(effort), effort != Effort::None);
    let switch = if on { r#"{"type":"enabled"}"# } else { r#"{"type":"disabled"}"# };
    match dial {
        Dial::Effort => body.set("reasoning_effort", name),
        Dial::Nested => body.set("reasoning", &*format!(r#"{{"effort":{name}}}"#)),
        Dial::Flag => body.set("enable_thinking", if on { "true" } else { "false" }),
        Dial::Switch | Dial::SwitchAndEffort => {
            body.set("thinking", switch);
            body.set("reasoning_effort", (on && dial == Dial::SwitchAndEffort).then_some(name));
        }
    }
}

fn messages(out: &mut impl Sink, plan: &Plan) {
    let Profile { host, family, prompt_cache, .. } = plan.profile;
    let marks = *prompt_cache && host.translates && family.is_claude;
    let points = history::cache_points(&plan.history);
    out.raw("[");
    let system = unquote(plan.prefix.system.encoded());
    if !is_blank(system) {
        out.item(r#"{"role":"system""#);
        content(out, &[Input::Text(system.into())], marks.then_some(true));
    }
    let mut follows_assistant = true;
    for (index, entry) in plan.history.iter().enumerate() {
        let mark = marks.then(|| points.contains(&Some(index)));
        match entry {
            Entry::User(inputs) => {
                if !follows_assistant && (family.alternates || host.mistral_rules) {
                    out.item(BRIDGE);
                }
                content(out.item(r#"{"role":"user""#), inputs, mark);
            }
            Entry::Assistant(said) => assistant(out, said, plan.profile),
            Entry::Result(result) => {
                out.item(r#"{"role":"tool","tool_call_id":"#).name(&result.id);
                content(out, &[Input::Text(result.text.into())], mark);
            }
        }
        follows_assistant = entry.is_assistant();
    }
    out.raw("]");
}

/// Ends a message with its content. That is one string, which every server takes, unless it has media or may
/// ever have a `mark` for the cache.
fn content(out: &mut impl Sink, inputs: &[Input], mark: Option<bool>) {
    out.raw(r#","content":"#);
    if mark.is_none() && inputs.iter().all(|input| matches!(input, Input::Text(_))) {
        for (position, input) in inputs.iter().enumerate() {
            if let Input::Text(text) = input {
                out.raw(if position == 0 { "\"" } else { r"\n\n" }).raw(text);
            }
        }
        out.raw("\"}");
        return;
    }
    out.raw("[");
    for input in inputs {
        match input {
            Input::Text(text) => text_block(out, text),
            Input::Media(media) => media_block(out, media),
        }
    }
    if mark == Some(true) {
        mark_for_cache(out);
    }
    out.raw("]}");
}

fn text_block(out: &mut impl Sink, text: &str) {
    out.item(r#"{"type":"text","text":"#).quoted(text).raw("}");
}

fn media_block(out: &mut impl Sink, media: &Media) {
    match (media.kind, &media.source) {
        (MediaKind::Audio, MediaSource::Data { media_type, base64 }) => {
            let format = if media::usual_type(media_type) == "audio/wav" { "wav" } else { "mp3" };
            out.item(r#"{"type":"input_audio","input_audio":{"format":"#).quoted(format);
            out.raw(r#","data":"#).text(base64)
        }
        (MediaKind::Image, _) => media::url(out.item(r#"{"type":"image_url","image_url":{"url":"#), media),
        _ => media::url(out.item(r#"{"type":"video_url","video_url":{"url":"#), media),
    }
    .raw("}}");
}

fn assistant(out: &mut impl Sink, said: &Said, profile: &Profile) {
    let text = unquote(said.message.text.encoded());
    // Plain reasoning is bound to no conversation, so it goes back even after a compaction.
    let thinking = Some(unquote(said.message.thinking.encoded())).filter(|it| said.own && !it.is_empty());
    out.item(r#"{"role":"assistant","content":"#);
    match (said.form, thinking) {
        (Some(Form::ThinkTags), Some(thinking)) => {
            out.raw("\"").raw(tags::OPEN).raw(thinking).raw(tags::CLOSE).raw(r"\n\n").raw(text).raw("\"");
        }
        (Some(Form::ContentBlocks), _) if said.sealed => content_blocks(out, said),
        _ if is_blank(text) => _ = out.raw("null"),
        _ => _ = out.quoted(text),
    }
    match (said.form, thinking, profile.host.absent_reasoning) {
        (Some(Form::ReasoningDetails), ..) if said.sealed => reasoning_details(out, said),
        (Some(Form::Reasoning), Some(thinking), _) => _ = out.raw(r#","reasoning":"#).quoted(thinking),
        (None, Some(thinking), _) | (_, _, Some(thinking)) => {
            out.raw(r#","reasoning_content":"#).quoted(thinking);
        }
        _ => {}
    }
    if !said.message.calls.is_empty() {
        calls(out, said, profile.family.signs_calls && !profile.host.translates);
    }
    out.raw("}");
}

fn content_blocks(out: &mut impl Sink, said: &Said) {
    out.raw("[");
    for piece in &said.pieces {
        match piece.kind {
            Kind::Text => text_block(out, piece.words),
            Kind::Thinking => {
                text_block(out.item(r#"{"type":"thinking","thinking":["#), piece.words);
                out.raw("]").optional(r#""signature":"#, piece.seal).raw("}");
            }
            Kind::Summary | Kind::Item | Kind::Call => {}
        }
    }
    out.raw("]");
}

fn reasoning_details(out: &mut impl Sink, said: &Said) {
    out.raw(r#","reasoning_details":["#);
    for piece in &said.pieces {
        let Some(detail) = piece.seal else { continue };
        out.item(detail);
        if piece.kind != Kind::Item {
            let field = if piece.kind == Kind::Summary { r#","summary":"# } else { r#","text":"# };
            out.reopen().raw(field).quoted(piece.words).raw("}");
        }
    }
    out.raw("]");
}

fn calls(out: &mut impl Sink, said: &Said, needs_signature: bool) {
    out.raw(r#","tool_calls":["#);
    for (position, (call, id)) in said.pieces.iter().filter_map(|piece| piece.call.as_ref()).enumerate() {
        out.item(r#"{"id":"#).name(id).raw(r#","type":"function","function":{"name":"#).name(&call.name);
        out.raw(r#","arguments":"#).text(call.arguments.quoted()).raw("}");
        let extra = call.opaque.as_ref().filter(|_| said.sealed).map(Json::as_str);
        out.optional(r#""extra_content":"#, extra);
        if extra.is_none() && needs_signature && position == 0 {
            out.raw(r#","extra_content":{"google":{"thought_signature":"#)
                .raw(PLACEHOLDER_SIGNATURE)
                .raw("}}");
        }
        out.raw("}");
    }
    out.raw("]");
}
