//! A reply's opaque data: the order of its parts, and the signatures and ids that go with each.
//!
//! A part points into the reply's text or thinking, so the journal holds neither of them twice.

use std::ops::Range;

use omni_config::Wire;
use omni_core::{Json, Reply};
use serde::{Deserialize, Serialize};

/// `J` is JSON: owned while a reply is written, borrowed when it is sent back.
#[derive(Serialize, Deserialize)]
pub(crate) struct Layout<J> {
    pub(crate) form: Form,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub(crate) parts: Vec<Part<J>>,
}

/// How the reasoning came, which is how it must go back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    Messages,
    Responses,
    Gemini,
    /// Chat's `reasoning` field. The commoner `reasoning_content` needs no layout.
    Reasoning,
    ReasoningDetails,
    ThinkTags,
    ContentBlocks,
}

impl Form {
    pub(crate) fn wire(self) -> Wire {
        match self {
            Self::Messages => Wire::Messages,
            Self::Responses => Wire::Responses,
            Self::Gemini => Wire::Gemini,
            Self::Reasoning | Self::ReasoningDetails | Self::ThinkTags | Self::ContentBlocks => Wire::Chat,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Part<J> {
    pub(crate) kind: Kind,
    /// Where its words begin in the reply's text or thinking, in bytes.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) from: usize,
    /// Where they end, unless they run to the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) to: Option<usize>,
    /// Its words, if they are not the ones that were streamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) words: Option<J>,
    /// What ties it to its conversation: a signature, an id or an encrypted item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) seal: Option<J>,
    /// What stays true of it in any conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) phase: Option<J>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Text,
    Thinking,
    /// Thinking that only sums up the model's own.
    Summary,
    /// Reasoning with no words: its seal is the provider's object.
    Item,
    /// The reply's next call.
    Call,
}

impl Kind {
    pub(crate) fn is_reasoning(self) -> bool {
        !matches!(self, Self::Text | Self::Call)
    }
}

impl Part<Json> {
    pub(crate) fn new(kind: Kind, seal: Option<Json>) -> Self {
        Self { kind, from: 0, to: None, words: None, seal, phase: None }
    }

    pub(crate) fn spanning(self, span: Range<usize>) -> Self {
        Self { from: span.start, to: Some(span.end), ..self }
    }
}

impl Layout<Json> {
    /// Makes `parts` the opaque data of `reply`.
    pub(crate) fn store(form: Form, mut parts: Vec<Part<Json>>, reply: &mut Reply) {
        for part in &mut parts {
            let whole = if part.kind == Kind::Text { &reply.text } else { &reply.thinking };
            part.to.take_if(|to| *to == whole.len());
        }
        reply.opaque = Json::of(&Self { form, parts }).ok();
    }
}

/// Finds, in order, the words of a provider's finished items in the thinking that was streamed.
pub(crate) struct Finder<'a> {
    thinking: &'a str,
    position: usize,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(thinking: &'a str) -> Self {
        Self { thinking, position: 0 }
    }

    pub(crate) fn part(&mut self, kind: Kind, words: &str, seal: Option<Json>) -> Part<Json> {
        let rest = self.thinking.get(self.position..).unwrap_or_default();
        let after_gap = rest.strip_prefix(THINKING_GAP).unwrap_or(rest);
        let part = Part::new(kind, seal);
        let Some(found) = [rest, after_gap].into_iter().find(|rest| rest.starts_with(words)) else {
            return Part { words: Json::of(&words).ok(), ..part };
        };
        let from = self.thinking.len() - found.len();
        self.position = from + words.len();
        part.spanning(from..self.position)
    }
}

/// What is streamed between two summaries.
pub(crate) const THINKING_GAP: &str = "\n\n";

/// Cuts the inside of a JSON string by the positions of its plain text, in order. Whatever the positions, it
/// never cuts a character or an escape, for a hook may have changed the text since they were noted.
pub(crate) struct Cutter<'a> {
    rest: &'a str,
    position: usize,
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(escaped: &'a str) -> Self {
        Self { rest: escaped, position: 0 }
    }

    pub(crate) fn cut(&mut self, from: usize, to: Option<usize>) -> &'a str {
        self.advance(from);
        match to {
            Some(to) => self.advance(to),
            None => std::mem::take(&mut self.rest),
        }
    }

    fn advance(&mut self, to: usize) -> &'a str {
        let (bytes, mut end) = (self.rest.as_bytes(), 0);
        while self.position < to && end < bytes.len() {
            // Only ASCII is escaped, so each escape stands for one byte.
            end += match bytes[end..] {
                [b'\\', b'u', ..] => 6,
                [b'\\', ..] => 2,
                _ => 1,
            };
            self.position += 1;
        }
        let (taken, rest) = self.rest.split_at(self.rest.ceil_char_boundary(end));
        self.rest = rest;
        taken
    }
}
