//! What the server does with one request.

use std::time::Duration;

use serde_json::Value;

use super::Gate;
use super::dialect::event;

/// An answer, and how it is delivered.
///
/// A reply's frames are, in order: the chunks of its thinking, of its text, and of each call; the finish reason;
/// and what else the wire ends with, which for Chat Completions is the usage and the last event. The events that
/// open and close a block share the frame of the next chunk. Methods that take a number of `frames` act once that
/// many have been sent.
#[derive(Clone, Debug)]
pub struct Step {
    pub(super) answer: Answer,
    pub(super) delivery: Delivery,
}

#[derive(Clone, Debug)]
pub(super) enum Answer {
    Reply(Reply),
    Error { status: u16, message: String },
    RejectSignatures,
    Raw { status: u16, content_type: &'static str, frames: Vec<Vec<u8>> },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Reply {
    pub(super) text: String,
    pub(super) thoughts: Vec<Thought>,
    pub(super) calls: Vec<Call>,
    pub(super) chunks: usize,
    pub(super) finish: Option<String>,
    pub(super) usage: Usage,
    /// The counts other than input and output.
    pub(super) details: Counts,
    pub(super) unstreamed: bool,
    pub(super) error_after: Option<(usize, u16, String)>,
}

/// The text of a block of reasoning, unless it is redacted.
pub(super) type Thought = Option<String>;

/// `input` includes the cached tokens, and `output` the reasoning.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub(super) input: u64,
    pub(super) output: u64,
    pub(super) cache_read: u64,
    pub(super) cache_write: u64,
    pub(super) reasoning: u64,
}

impl Counts {
    pub(super) fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Usage {
    #[default]
    Counted,
    Given(u64, u64),
    Absent,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Delivery {
    pub(super) headers: Vec<(String, String)>,
    /// Each with the frames before it, or `None` before the headers.
    pub(super) gates: Vec<(Option<usize>, Gate)>,
    pub(super) cut: Option<(usize, Cut)>,
    pub(super) gap: Option<Duration>,
    pub(super) bytewise: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Cut {
    End,
    Reset,
    KeepAlive,
}

pub(super) const EVENT_STREAM: &str = "text/event-stream";

/// Answers.
impl Step {
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(Answer::Reply(Reply { text: text.into(), chunks: 1, ..Reply::default() }))
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([Call::new(name, arguments)])
    }

    pub fn calls(calls: impl IntoIterator<Item = Call>) -> Self {
        calls.into_iter().fold(Self::text(""), Self::and_call)
    }

    /// An HTTP error, with `message` in the wire's error object.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::of(Answer::Error { status, message: message.into() })
    }

    /// The wire's error for a bad signature. Nothing that the server has signed so far is valid after it.
    pub fn reject_signatures() -> Self {
        Self::of(Answer::RejectSignatures)
    }

    /// An event stream with each of `events` as the data of one frame, and nothing added.
    pub fn events(events: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::bytes(events.into_iter().map(|data| event(data.to_string())))
    }

    /// An event stream of exactly these `frames`.
    pub fn bytes(frames: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        let frames = frames.into_iter().map(Into::into).collect();
        Self::of(Answer::Raw { status: 200, content_type: EVENT_STREAM, frames })
    }

    /// Any HTTP response, as one frame.
    pub fn http(status: u16, content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self::of(Answer::Raw { status, content_type, frames: vec![body.into()] })
    }

    fn of(answer: Answer) -> Self {
        Self { answer, delivery: Delivery::default() }
    }
}

/// Changes to a reply made by `text`, `call` or `calls`.
impl Step {
    pub fn and_call(self, call: Call) -> Self {
        self.reply(|reply| reply.calls.push(call))
    }

    /// Adds a block of reasoning, which is signed where the wire signs, even if it is empty. Chat Completions
    /// demands it back with the reply's calls.
    pub fn thinking(self, thinking: impl Into<String>) -> Self {
        self.reply(|reply| reply.thoughts.push(Some(thinking.into())))
    }

    /// Adds a block of reasoning that only the provider can read.
    pub fn redacted_thinking(self) -> Self {
        self.reply(|reply| reply.thoughts.push(None))
    }

    /// Sends the thinking, the text and each call's arguments in `chunks` frames each, if they are that long.
    pub fn chunks(self, chunks: usize) -> Self {
        self.reply(|reply| reply.chunks = chunks)
    }

    /// The finish reason, as Chat Completions spells it, or else as the wire does. By default it agrees with the content.
    pub fn finish(self, reason: &str) -> Self {
        self.reply(|reply| reply.finish = Some(reason.into()))
    }

    /// Reports these counts in place of the true ones.
    pub fn usage(self, input_tokens: u64, output_tokens: u64) -> Self {
        self.reply(|reply| reply.usage = Usage::Given(input_tokens, output_tokens))
    }

    /// How many of the input tokens were read from the cache and written to it. Gemini reports no writes.
    pub fn cached(self, read: u64, written: u64) -> Self {
        self.reply(|reply| (reply.details.cache_read, reply.details.cache_write) = (read, written))
    }

    /// How many of the output tokens were reasoning.
    pub fn reasoning_tokens(self, tokens: u64) -> Self {
        self.reply(|reply| reply.details.reasoning = tokens)
    }

    pub fn no_usage(self) -> Self {
        self.reply(|reply| reply.usage = Usage::Absent)
    }

    /// On Chat Completions, answers with one JSON document, though the client asked for a stream.
    pub fn unstreamed(self) -> Self {
        self.reply(|reply| reply.unstreamed = true)
    }

    /// Replaces the rest of the stream with the wire's report of an error.
    pub fn error_after(self, frames: usize, status: u16, message: &str) -> Self {
        self.reply(|reply| reply.error_after = Some((frames, status, message.into())))
    }

    fn reply(mut self, change: impl FnOnce(&mut Reply)) -> Self {
        let Answer::Reply(reply) = &mut self.answer else { panic!("this step is not a reply: {self:?}") };
        change(reply);
        self
    }
}

/// Changes to the delivery of any answer.
impl Step {
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.delivery.headers.push((name.into(), value.into()));
        self
    }

    /// Waits at `gate`. With as many `frames` as there are, or more, the body stays open after the last.
    pub fn hold(mut self, gate: &Gate, frames: usize) -> Self {
        self.delivery.gates.push((Some(frames), gate.clone()));
        self
    }

    /// Waits at `gate` before sending anything.
    pub fn hold_headers(mut self, gate: &Gate) -> Self {
        self.delivery.gates.push((None, gate.clone()));
        self
    }

    /// Ends the body properly, but early.
    pub fn end_after(self, frames: usize) -> Self {
        self.cut(frames, Cut::End)
    }

    /// Resets the connection.
    pub fn reset_after(self, frames: usize) -> Self {
        self.cut(frames, Cut::Reset)
    }

    /// Sends only comments, until the client hangs up.
    pub fn keep_alive_after(self, frames: usize) -> Self {
        self.cut(frames, Cut::KeepAlive)
    }

    /// Pauses before each frame, for tests of timers. Others should use a gate.
    pub fn gap(mut self, gap: Duration) -> Self {
        self.delivery.gap = Some(gap);
        self
    }

    /// Sends each byte as an HTTP chunk of its own.
    pub fn bytewise(mut self) -> Self {
        self.delivery.bytewise = true;
        self
    }

    fn cut(mut self, frames: usize, cut: Cut) -> Self {
        self.delivery.cut = Some((frames, cut));
        self
    }
}

/// A tool call. By default its id is unique on the server, and its index is its position.
#[derive(Clone, Debug)]
pub struct Call {
    pub(super) name: String,
    pub(super) arguments: String,
    pub(super) id: Field<String>,
    pub(super) index: Field<usize>,
    pub(super) thoughts: Vec<Thought>,
    pub(super) signed: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Field<T> {
    Usual,
    Given(T),
    Absent,
}

impl<T: Clone> Field<T> {
    pub(super) fn or(&self, usual: T) -> Option<T> {
        match self {
            Self::Usual => Some(usual),
            Self::Given(value) => Some(value.clone()),
            Self::Absent => None,
        }
    }
}

impl Call {
    pub fn new(name: &str, arguments: Value) -> Self {
        Self::raw(name, &arguments.to_string())
    }

    /// A call whose `arguments` need not be JSON.
    pub fn raw(name: &str, arguments: &str) -> Self {
        Self {
            name: name.into(),
            arguments: arguments.into(),
            id: Field::Usual,
            index: Field::Usual,
            thoughts: Vec::new(),
            signed: false,
        }
    }

    /// Puts a block of reasoning right before this call.
    pub fn after_thinking(mut self, thinking: &str) -> Self {
        self.thoughts.push(Some(thinking.into()));
        self
    }

    /// On Chat Completions, adds a thought signature as Google does. Gemini always signs a reply's first call.
    pub fn signed(self) -> Self {
        Self { signed: true, ..self }
    }

    pub fn id(self, id: &str) -> Self {
        Self { id: Field::Given(id.into()), ..self }
    }

    pub fn no_id(self) -> Self {
        Self { id: Field::Absent, ..self }
    }

    pub fn index(self, index: usize) -> Self {
        Self { index: Field::Given(index), ..self }
    }

    pub fn no_index(self) -> Self {
        Self { index: Field::Absent, ..self }
    }
}
