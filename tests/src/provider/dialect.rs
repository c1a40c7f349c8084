//! What differs between the wires.

use omni_config::Wire;
use serde_json::Value;

use super::Request;
use super::chat::Chat;
use super::gemini::Gemini;
use super::messages::Messages;
use super::output::Output;
use super::responses::Responses;

pub const WIRES: [Wire; 4] = [Wire::Chat, Wire::Messages, Wire::Responses, Wire::Gemini];

pub(super) trait Dialect {
    /// Whether `path`, which has no query, is this wire's.
    fn serves(&self, path: &str) -> bool;

    fn key<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.bearer()
    }

    /// Fills in the parts of `request` that its body holds, and checks what this wire alone demands.
    fn read(&self, request: &mut Request) -> Result<(), String>;

    /// The status and the words in which this wire's maker reports `fault`.
    fn describe(&self, fault: Fault) -> (u16, String);

    fn error(&self, status: u16, message: &str) -> Value;

    /// The frames of a reply.
    fn stream(&self, output: &Output) -> Vec<String>;

    /// What ends a stream that fails.
    fn failure(&self, status: u16, message: &str) -> Vec<String>;
}

/// The refusals that a client must tell apart, which each maker words in its own way.
#[derive(Clone, Copy)]
pub(super) enum Fault<'a> {
    Key(Option<&'a str>),
    Model(&'a str),
    Overflow { window: u64, tokens: u64 },
    Signature,
}

pub(super) fn of(wire: Wire) -> &'static dyn Dialect {
    match wire {
        Wire::Chat => &Chat,
        Wire::Messages => &Messages,
        Wire::Responses => &Responses,
        Wire::Gemini => &Gemini,
    }
}

pub(super) fn event(data: impl std::fmt::Display) -> String {
    format!("data: {data}\n\n")
}

/// An event that is named after its `type`.
pub(super) fn named_event(data: &Value) -> String {
    format!("event: {}\n{}", data["type"].as_str().unwrap_or_default(), event(data))
}

/// Groups events so that a frame ends with each chunk of the reply, whatever the wire puts around it.
#[derive(Default)]
pub(super) struct Frames {
    finished: Vec<String>,
    open: String,
}

impl Frames {
    pub(super) fn add(&mut self, data: &Value) {
        self.open += &named_event(data);
    }

    pub(super) fn end_with(&mut self, data: &Value) {
        self.add(data);
        self.finished.push(std::mem::take(&mut self.open));
    }

    pub(super) fn finish(mut self, last: &Value) -> Vec<String> {
        self.end_with(last);
        self.finished
    }
}
