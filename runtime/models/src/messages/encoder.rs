//! Writes a request.

use omni_core::{Effort, Media, MediaSource};

use crate::encode::{Body, Sink, is_blank, unquote};
use crate::history::{self, Entry, Input, Outcome, Said};
use crate::layout::Kind;
use crate::media::usual_type;
use crate::plan::{Plan, effort_name};

/// The least budget for thinking that the API takes.
const LEAST_BUDGET: u64 = 1024;

pub(crate) fn encode(body: &mut Body<impl Sink>, plan: &Plan) {
    let cache = plan.profile.prompt_cache;
    body.set("model", plan.profile.model.encoded());
    body.set("stream", "true");

    let system = unquote(plan.prefix.system.encoded());
    let last_tool = plan.prefix.tools.last().filter(|_| cache && is_blank(system));
    body.list("tools", &plan.prefix.tools, |out, tool| {
        out.item(r#"{"name":"#).name(&tool.name).raw(r#","description":"#).text(&tool.description);
        out.raw(r#","input_schema":"#).raw(tool.parameters.as_str()).raw("}");
        if last_tool.is_some_and(|last| last.name == tool.name) {
            mark_for_cache(out);
        }
    });
    let withdrawn = plan.withdrawn_tools();
    body.list("tools", &withdrawn, |out, name| {
        out.item(r#"{"name":"#).name(name).raw(r#","input_schema":{"type":"object"}}"#);
    });
    body.set("tool_choice", (!withdrawn.is_empty()).then_some(r#"{"type":"none"}"#));

    if !is_blank(system)
        && let Some(out) = body.field("system")
    {
        text_block(out.raw("["), system);
        if cache {
            mark_for_cache(out);
        }
        out.raw("]");
    }
    if let Some(out) = body.field("messages") {
        messages(out, &plan.history, cache);
    }

    let thinking_is_on = thinking(body, plan);
    // The API takes no temperature beside thinking, whatever the model.
    body.set("temperature", plan.temperature.as_deref().filter(|_| !thinking_is_on));
    body.set("max_tokens", plan.cap.map(|cap| cap.to_string()).as_deref());
}

/// Asks for the prompt to be cached up to the end of the block that was just written.
pub(crate) fn mark_for_cache(out: &mut impl Sink) {
    out.reopen().raw(r#","cache_control":{"type":"ephemeral"}}"#);
}

/// Returns whether thinking was asked for.
fn thinking(body: &mut Body<impl Sink>, plan: &Plan) -> bool {
    if plan.effort == Some(Effort::None) {
        body.set("thinking", r#"{"type":"disabled"}"#);
        return false;
    }
    if !plan.profile.family.budgeted {
        // Without `display`, the newer models think in silence, which would look like a stall.
        body.set("thinking", plan.thinks.then_some(r#"{"type":"adaptive","display":"summarized"}"#));
        let config = plan.effort.map(|effort| format!(r#"{{"effort":{}}}"#, effort_name(effort)));
        body.set("output_config", config.as_deref());
        return plan.thinks;
    }
    let budget = plan.thinking_budget().filter(|budget| *budget >= LEAST_BUDGET && may_think(&plan.history));
    body.set("thinking", budget.map(|it| format!(r#"{{"type":"enabled","budget_tokens":{it}}}"#)).as_deref());
    budget.is_some()
}

/// A model with a budget cannot start thinking in the middle of a round of calls that began without it.
fn may_think(history: &[Entry]) -> bool {
    let round =
        history.iter().rev().filter_map(Entry::said).take_while(|said| !said.message.calls.is_empty());
    round.last().is_none_or(|opening| opening.pieces.iter().any(|piece| piece.kind.is_reasoning()))
}

/// Neighbours of one role become one message, so results and what the user adds stay together.
fn messages(out: &mut impl Sink, history: &[Entry], cache: bool) {
    let points = history::cache_points(history);
    let mut index = 0;
    out.raw("[");
    for group in history.chunk_by(|one, next| one.is_assistant() == next.is_assistant()) {
        let role = if group.iter().any(Entry::is_assistant) { "assistant" } else { "user" };
        out.item(r#"{"role":"#).quoted(role).raw(r#","content":["#);
        for entry in group {
            match entry {
                Entry::User(inputs) => inputs.iter().for_each(|input| match input {
                    Input::Text(text) => text_block(out, text),
                    Input::Media(media) => image_block(out, media),
                }),
                Entry::Assistant(said) => assistant(out, said),
                Entry::Result(outcome) => result(out, outcome),
            }
            if cache && points.contains(&Some(index)) && !entry.is_assistant() {
                mark_for_cache(out);
            }
            index += 1;
        }
        out.raw("]}");
    }
    out.raw("]");
}

fn assistant(out: &mut impl Sink, said: &Said) {
    for piece in &said.pieces {
        match (piece.kind, &piece.call) {
            (_, Some((call, id))) => {
                out.item(r#"{"type":"tool_use","id":"#).name(id).raw(r#","name":"#).name(&call.name);
                out.raw(r#","input":"#).raw(call.arguments.as_str()).raw("}");
            }
            (Kind::Text, _) => text_block(out, piece.words),
            (Kind::Thinking, _) => {
                out.item(r#"{"type":"thinking","thinking":"#).quoted(piece.words);
                out.optional(r#""signature":"#, piece.seal).raw("}");
            }
            _ => _ = out.optional("", piece.seal),
        }
    }
}

fn result(out: &mut impl Sink, outcome: &Outcome) {
    out.item(r#"{"type":"tool_result","tool_use_id":"#).name(&outcome.id).raw(r#","content":"#);
    if outcome.images.is_empty() {
        out.quoted(outcome.text);
    } else {
        text_block(out.raw("["), outcome.text);
        outcome.images.iter().for_each(|image| image_block(out, image));
        out.raw("]");
    }
    out.raw(if outcome.message.success { "}" } else { r#","is_error":true}"# });
}

fn text_block(out: &mut impl Sink, text: &str) {
    out.item(r#"{"type":"text","text":"#).quoted(text).raw("}");
}

fn image_block(out: &mut impl Sink, image: &Media) {
    out.item(r#"{"type":"image","source":"#);
    match &image.source {
        MediaSource::Url(url) => out.raw(r#"{"type":"url","url":"#).text(url),
        MediaSource::Data { media_type, base64 } => {
            out.raw(r#"{"type":"base64","media_type":"#).name(&usual_type(media_type));
            out.raw(r#","data":"#).text(base64)
        }
    }
    .raw("}}");
}
