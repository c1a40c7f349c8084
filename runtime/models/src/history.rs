//! A conversation made valid for one model, whoever wrote it. All text is borrowed, and still escaped.
//!
//! How a message is written depends only on the messages before it, so a request's bytes start with those of
//! the last one.

mod ids;

use std::borrow::Cow;

use omni_config::Wire;
use omni_core::{
    AssistantMessage, Block, Content, Media, MediaSource, Message, ModelRequest, ToolCall, ToolMessage,
};
use serde_json::value::RawValue;

pub(crate) use ids::IdRule;
use ids::Ids;

use crate::encode::{escape, is_blank, unquote};
use crate::layout::{Cutter, Form, Kind, Layout};
use crate::profile::Profile;

/// Stands in for a message or a result with nothing in it, which many servers refuse.
const EMPTY: &str = "(empty)";
/// Stands in for the user where a wire needs one.
const GO_ON: &str = "Continue.";

pub(crate) enum Entry<'a> {
    /// Never empty, and none of its text is blank.
    User(Vec<Input<'a>>),
    Assistant(Said<'a>),
    Result(Outcome<'a>),
}

pub(crate) enum Input<'a> {
    Text(Cow<'a, str>),
    Media(&'a Media),
}

/// An assistant message that has text or calls.
pub(crate) struct Said<'a> {
    pub(crate) message: &'a AssistantMessage,
    /// Whether this model wrote it, on this wire.
    pub(crate) own: bool,
    /// Whether it did so in this very conversation, so that its seals hold.
    pub(crate) sealed: bool,
    pub(crate) form: Option<Form>,
    pub(crate) pieces: Vec<Piece<'a>>,
}

/// A part of a layout, with what it points to.
pub(crate) struct Piece<'a> {
    pub(crate) kind: Kind,
    pub(crate) words: &'a str,
    pub(crate) seal: Option<&'a str>,
    pub(crate) phase: Option<&'a str>,
    /// With the id that it has in this request.
    pub(crate) call: Option<(&'a ToolCall, Cow<'a, str>)>,
}

pub(crate) struct Outcome<'a> {
    pub(crate) message: &'a ToolMessage,
    pub(crate) id: Cow<'a, str>,
    /// Never blank.
    pub(crate) text: &'a str,
    /// Those that the wire can put in the result. Any others follow the last result, as the user's.
    pub(crate) images: &'a [Media],
}

pub(crate) fn prepare<'a>(request: &'a ModelRequest, profile: &Profile) -> Vec<Entry<'a>> {
    let mut entries = Vec::with_capacity(request.messages.len() + 2);
    let mut ids = Ids::new(profile.id_rule(), request.messages.len());
    let mut displaced = Vec::new();
    let mut messages = request.messages.iter().enumerate().peekable();
    while let Some((index, message)) = messages.next() {
        match message {
            Message::User(content) => entries.push(Entry::User(inputs(content))),
            Message::Assistant(message)
                if message.calls.is_empty() && is_blank(unquote(message.text.encoded())) => {}
            Message::Assistant(message) => {
                entries.push(Entry::Assistant(Said::new(
                    message,
                    index >= request.rebased,
                    profile,
                    &mut ids,
                )));
            }
            Message::Tool(message) => {
                entries.push(Entry::Result(outcome(message, profile, &mut ids, &mut displaced)));
                if !displaced.is_empty() && !matches!(messages.peek(), Some((_, Message::Tool(_)))) {
                    entries.push(Entry::User(std::mem::take(&mut displaced)));
                }
            }
        }
    }
    if matches!(profile.wire, Wire::Messages | Wire::Gemini) {
        let go_on = || Entry::User(vec![Input::Text(GO_ON.into())]);
        if entries.first().is_none_or(Entry::is_assistant) {
            entries.insert(0, go_on());
        }
        if entries.last().is_some_and(Entry::is_assistant) {
            entries.push(go_on());
        }
    }
    entries
}

/// The names of the tools that were called, each once.
pub(crate) fn called_tools<'a>(entries: &[Entry<'a>]) -> Vec<&'a str> {
    let calls = entries.iter().filter_map(Entry::said).flat_map(|said| &said.message.calls);
    let mut names: Vec<_> = calls.map(|call| call.name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The entries that end this request and ended the last. A cache is written at one and read at the other.
pub(crate) fn cache_points(entries: &[Entry]) -> [Option<usize>; 2] {
    [Some(entries.len()), entries.iter().rposition(Entry::is_assistant)].map(|end| end?.checked_sub(1))
}

impl<'a> Entry<'a> {
    pub(crate) fn said(&self) -> Option<&Said<'a>> {
        match self {
            Self::Assistant(said) => Some(said),
            Self::User(_) | Self::Result(_) => None,
        }
    }

    pub(crate) fn is_assistant(&self) -> bool {
        self.said().is_some()
    }
}

fn inputs(content: &Content) -> Vec<Input<'_>> {
    let inputs = content.0.iter().filter_map(|block| match block {
        Block::Text(text) => {
            Some(unquote(text.encoded())).filter(|text| !is_blank(text)).map(|text| Input::Text(text.into()))
        }
        Block::Media(media) => Some(Input::Media(media)),
    });
    let mut inputs: Vec<_> = inputs.collect();
    if inputs.is_empty() {
        inputs.push(Input::Text(EMPTY.into()));
    }
    inputs
}

fn outcome<'a>(
    message: &'a ToolMessage,
    profile: &Profile,
    ids: &mut Ids<'a>,
    displaced: &mut Vec<Input<'a>>,
) -> Outcome<'a> {
    let is_data = |media: &Media| matches!(media.source, MediaSource::Data { .. });
    let fit = match profile.wire {
        Wire::Chat => message.media.is_empty(),
        Wire::Messages | Wire::Responses => true,
        Wire::Gemini => message.media.iter().all(|media| profile.family.signs_calls && is_data(media)),
    };
    if !fit {
        displaced.push(Input::Text(format!("From the result of {}:", escape(&message.name)).into()));
        displaced.extend(message.media.iter().map(Input::Media));
    }
    let text = unquote(message.content.encoded());
    Outcome {
        message,
        id: ids.of_result(&message.id),
        text: if is_blank(text) { EMPTY } else { text },
        images: if fit { &message.media } else { &[] },
    }
}

impl<'a> Said<'a> {
    fn new(message: &'a AssistantMessage, current: bool, profile: &Profile, ids: &mut Ids<'a>) -> Self {
        let by_this_model = message.model == profile.name;
        let opaque = message.opaque.as_ref().filter(|_| by_this_model);
        let layout = opaque.and_then(|json| serde_json::from_str::<Layout<&RawValue>>(json.as_str()).ok());
        let own = by_this_model && layout.as_ref().is_none_or(|layout| layout.form.wire() == profile.wire);
        let sealed = own && current;
        let (form, parts) = layout.filter(|_| own).map(|layout| (layout.form, layout.parts)).unzip();

        let mut text = Cutter::new(unquote(message.text.encoded()));
        let mut thinking = Cutter::new(unquote(message.thinking.encoded()));
        let mut calls = message.calls.iter().map(|call| (call, ids.of_call(call, own)));
        let mut pieces = Vec::new();
        for part in parts.into_iter().flatten().filter(|part| sealed || !part.kind.is_reasoning()) {
            let mut piece = Piece::new(part.kind);
            match (part.kind, part.words) {
                (Kind::Item, _) => {}
                (Kind::Call, _) => piece.call = calls.next(),
                (_, Some(words)) => piece.words = unquote(words.get()),
                (Kind::Text, None) => piece.words = text.cut(part.from, part.to),
                (Kind::Thinking | Kind::Summary, None) => piece.words = thinking.cut(part.from, part.to),
            }
            piece.seal = part.seal.filter(|_| sealed).map(RawValue::get);
            piece.phase = part.phase.map(RawValue::get);
            pieces.push(piece);
        }
        // Whatever the layout does not place comes after it.
        pieces.push(Piece { words: text.cut(0, None), ..Piece::new(Kind::Text) });
        pieces.extend(calls.map(|call| Piece { call: Some(call), ..Piece::new(Kind::Call) }));

        pieces.retain(|piece| match piece.kind {
            Kind::Text => !is_blank(piece.words) || (profile.wire == Wire::Gemini && piece.seal.is_some()),
            Kind::Call => piece.call.is_some(),
            Kind::Thinking | Kind::Summary | Kind::Item => true,
        });
        // Providers refuse reasoning that led to nothing, as when the output cap cut the reply.
        while pieces.pop_if(|piece| piece.kind.is_reasoning()).is_some() {}
        Self { message, own, sealed, form, pieces }
    }
}

impl Piece<'_> {
    fn new(kind: Kind) -> Self {
        Self { kind, words: "", seal: None, phase: None, call: None }
    }
}

#[cfg(test)]
mod tests;
