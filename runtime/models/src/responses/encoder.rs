//! Writes a request.

use omni_core::Media;

use crate::encode::{Body, Sink};
use crate::history::{Entry, Input, Outcome, Piece, Said};
use crate::layout::Kind;
use crate::media;
use crate::plan::{Plan, effort_name};

/// The least output cap that the API takes.
const LEAST_CAP: u64 = 16;

pub(crate) fn encode(body: &mut Body<impl Sink>, plan: &Plan) {
    body.set("model", plan.profile.model.encoded());
    body.set("stream", "true");
    body.set("store", "false");
    body.set("prompt_cache_key", plan.cache_key().map(|key| format!("\"{key}\"")).as_deref());
    body.list("tools", &plan.prefix.tools, |out, tool| {
        out.item(r#"{"type":"function","strict":false,"name":"#).name(&tool.name);
        out.raw(r#","description":"#).text(&tool.description);
        out.raw(r#","parameters":"#).raw(tool.parameters.as_str()).raw("}");
    });
    body.set("instructions", (!plan.prefix.system.is_empty()).then(|| plan.prefix.system.encoded()));
    body.list("input", &plan.history, |out, entry| match entry {
        Entry::User(inputs) => user(out, inputs),
        Entry::Assistant(said) => assistant(out, said),
        Entry::Result(outcome) => result(out, outcome),
    });

    if (plan.thinks || plan.effort.is_some())
        && let Some(out) = body.field("reasoning")
    {
        out.raw("{").optional(r#""effort":"#, plan.effort.map(effort_name));
        out.optional(r#""summary":"#, plan.thinks.then_some(r#""auto""#)).raw("}");
    }
    body.set("include", plan.thinks.then_some(r#"["reasoning.encrypted_content"]"#));
    body.set("temperature", plan.temperature.as_deref());
    body.set("max_output_tokens", plan.cap.map(|cap| cap.max(LEAST_CAP).to_string()).as_deref());
}

fn user(out: &mut impl Sink, inputs: &[Input]) {
    out.item(r#"{"type":"message","role":"user","content":["#);
    for input in inputs {
        match input {
            Input::Text(text) => input_text(out, text),
            Input::Media(image) => input_image(out, image),
        }
    }
    out.raw("]}");
}

fn assistant(out: &mut impl Sink, said: &Said) {
    // An item's id makes the server look for the reasoning before it, so the two go together or not at all.
    let has_reasoning = said.pieces.iter().any(|piece| piece.kind == Kind::Item);
    for group in said.pieces.chunk_by(|_, next| matches!(next.kind, Kind::Summary | Kind::Thinking)) {
        let [piece, words @ ..] = group else { continue };
        let id = piece.seal.filter(|_| has_reasoning);
        match (piece.kind, &piece.call, id) {
            (_, Some((call, call_id)), _) => {
                out.item(r#"{"type":"function_call","call_id":"#).name(call_id).optional(r#""id":"#, id);
                out.raw(r#","name":"#).name(&call.name);
                out.raw(r#","arguments":"#).text(call.arguments.quoted()).raw("}");
            }
            (Kind::Text, ..) => {
                out.item(r#"{"type":"message","role":"assistant""#).optional(r#""phase":"#, piece.phase);
                match id {
                    Some(id) => {
                        out.raw(r#","id":"#).raw(id).raw(r#","status":"completed","content":"#);
                        out.raw(r#"[{"type":"output_text","annotations":[],"text":"#)
                            .quoted(piece.words)
                            .raw("}]}")
                    }
                    None => out.raw(r#","content":"#).quoted(piece.words).raw("}"),
                };
            }
            (Kind::Item, _, Some(item)) => reasoning(out, item, words),
            _ => {}
        }
    }
}

/// Puts `words` back into the `item` that they were taken from.
fn reasoning(out: &mut impl Sink, item: &str, words: &[Piece]) {
    out.item(item).reopen();
    let lists = [(Kind::Summary, "summary", "summary_text"), (Kind::Thinking, "content", "reasoning_text")];
    for (kind, field, part_type) in lists {
        let mut parts = words.iter().filter(|piece| piece.kind == kind).peekable();
        if kind == Kind::Summary || parts.peek().is_some() {
            out.raw(",").quoted(field).raw(":[");
            for part in parts {
                out.item(r#"{"type":"#).quoted(part_type).raw(r#","text":"#).quoted(part.words).raw("}");
            }
            out.raw("]");
        }
    }
    out.raw("}");
}

fn result(out: &mut impl Sink, outcome: &Outcome) {
    out.item(r#"{"type":"function_call_output","call_id":"#).name(&outcome.id).raw(r#","output":"#);
    if outcome.images.is_empty() {
        out.quoted(outcome.text).raw("}");
    } else {
        input_text(out.raw("["), outcome.text);
        outcome.images.iter().for_each(|image| input_image(out, image));
        out.raw("]}");
    }
}

fn input_text(out: &mut impl Sink, text: &str) {
    out.item(r#"{"type":"input_text","text":"#).quoted(text).raw("}");
}

fn input_image(out: &mut impl Sink, image: &Media) {
    media::url(out.item(r#"{"type":"input_image","detail":"auto","image_url":"#), image).raw("}");
}
