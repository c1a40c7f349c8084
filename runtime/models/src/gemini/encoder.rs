//! Writes a request.

use std::mem::{discriminant, take};

use omni_core::{Effort, Media, MediaSource};
use reqwest::Url;

use super::PLACEHOLDER_SIGNATURE;
use crate::encode::{Body, Sink};
use crate::history::{Entry, Input, Outcome, Said};
use crate::layout::Kind;
use crate::media::usual_type;
use crate::plan::{Plan, effort_name};

/// The least budget for thinking that every model with a budget takes.
const LEAST_BUDGET: u64 = 512;

pub(crate) fn encode(body: &mut Body<impl Sink>, plan: &Plan) {
    if !plan.prefix.tools.is_empty()
        && let Some(out) = body.field("tools")
    {
        out.raw(r#"[{"functionDeclarations":["#);
        for tool in &plan.prefix.tools {
            out.item(r#"{"name":"#).name(&tool.name).raw(r#","description":"#).text(&tool.description);
            out.raw(r#","parametersJsonSchema":"#).raw(tool.parameters.as_str()).raw("}");
        }
        out.raw("]}]");
    }
    if !plan.prefix.system.is_empty()
        && let Some(out) = body.field("systemInstruction")
    {
        out.raw(r#"{"parts":[{"text":"#).text(&plan.prefix.system).raw("}]}");
    }
    if let Some(out) = body.field("contents") {
        contents(out, &plan.history);
    }
    if let Some(out) = body.field("generationConfig") {
        config(out, plan);
    }
}

fn config(out: &mut impl Sink, plan: &Plan) {
    out.raw("{").optional(r#""temperature":"#, plan.temperature.as_deref());
    if plan.thinks || plan.effort.is_some() {
        out.item(r#""thinkingConfig":{"#).optional(r#""includeThoughts":"#, plan.thinks.then_some("true"));
        match plan.effort.zip(plan.thinking_budget()) {
            Some((Effort::None, _)) => out.item(r#""thinkingBudget":0"#),
            Some((_, budget)) if plan.profile.family.budgeted => {
                out.item(r#""thinkingBudget":"#).raw(&budget.max(LEAST_BUDGET).to_string())
            }
            Some((effort, _)) => {
                out.item(r#""thinkingLevel":"#).raw(&effort_name(effort).to_ascii_uppercase())
            }
            None => out,
        }
        .raw("}");
    }
    out.optional(r#""maxOutputTokens":"#, plan.cap.map(|cap| cap.to_string()).as_deref()).raw("}");
}

/// Neighbours of one kind become one turn. The results of a round of calls must have theirs to themselves.
fn contents(out: &mut impl Sink, history: &[Entry]) {
    out.raw("[");
    for group in history.chunk_by(|one, next| discriminant(one) == discriminant(next)) {
        let role = if group.iter().any(Entry::is_assistant) { "model" } else { "user" };
        out.item(r#"{"role":"#).quoted(role).raw(r#","parts":["#);
        for entry in group {
            match entry {
                Entry::User(inputs) => inputs.iter().for_each(|input| match input {
                    Input::Text(text) => _ = out.item(r#"{"text":"#).quoted(text).raw("}"),
                    Input::Media(media) => media_part(out, media),
                }),
                Entry::Assistant(said) => model(out, said),
                Entry::Result(outcome) => result(out, outcome),
            }
        }
        out.raw("]}");
    }
    out.raw("]");
}

fn model(out: &mut impl Sink, said: &Said) {
    let mut is_first_call = true;
    for piece in &said.pieces {
        let mut signature = piece.seal;
        if let Some((call, id)) = &piece.call {
            out.item(r#"{"functionCall":{"name":"#)
                .name(&call.name)
                .raw(r#","args":"#)
                .raw(call.arguments.as_str());
            if call.provider_id.is_some() {
                out.raw(r#","id":"#).name(id);
            }
            out.raw("}");
            if take(&mut is_first_call) {
                signature.get_or_insert(PLACEHOLDER_SIGNATURE);
            }
        } else {
            out.item(r#"{"text":"#).quoted(piece.words);
            out.optional(r#""thought":"#, (piece.kind != Kind::Text).then_some("true"));
        }
        out.optional(r#""thoughtSignature":"#, signature).raw("}");
    }
}

fn result(out: &mut impl Sink, outcome: &Outcome) {
    let message = outcome.message;
    out.item(r#"{"functionResponse":{"name":"#).name(&message.name);
    if message.provider_id.is_some() {
        out.raw(r#","id":"#).name(&outcome.id);
    }
    out.raw(if message.success { r#","response":{"output":"# } else { r#","response":{"error":"# });
    out.quoted(outcome.text).raw("}");
    if !outcome.images.is_empty() {
        out.raw(r#","parts":["#);
        outcome.images.iter().for_each(|image| media_part(out, image));
        out.raw("]");
    }
    out.raw("}}");
}

fn media_part(out: &mut impl Sink, media: &Media) {
    match &media.source {
        MediaSource::Data { media_type, base64 } => {
            out.item(r#"{"inlineData":{"mimeType":"#)
                .name(&usual_type(media_type))
                .raw(r#","data":"#)
                .text(base64);
        }
        MediaSource::Url(url) => {
            out.item(r#"{"fileData":{"fileUri":"#).text(url);
            // A URL with no extension, such as YouTube's, is left for the server to judge.
            let url = Url::parse(&url.decode()).ok();
            if let Some(media_type) = url.and_then(|url| mime_guess::from_path(url.path()).first_raw()) {
                out.raw(r#","mimeType":"#).name(&usual_type(media_type));
            }
        }
    }
    out.raw("}}");
}
