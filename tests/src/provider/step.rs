//! What the server does with one request.

use std::time::Duration;

use serde_json::Value;

use super::Gate;

/// An answer, and how it is delivered.
///
/// A reply's frames are, in order: the chunks of its thinking, of its text, and of each call; the finish reason;
/// the usage; the wire's last event. Methods that take a number of `frames` act once that many have been sent.
#[derive(Clone, Debug)]
pub struct Step {
    pub(super) answer: Answer,
    pub(super) delivery: Delivery,
}

#[derive(Clone, Debug)]
pub(super) enum Answer {
    Reply(Reply),
    Error { status: u16, message: String },
    Raw { status: u16, content_type: &'static str, frames: Vec<Vec<u8>> },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Reply {
    pub(super) text: String,
    pub(super) thinking: String,
    pub(super) calls: Vec<Call>,
    pub(super) chunks: usize,
    pub(super) finish: Option<String>,
    pub(super) usage: Usage,
    pub(super) unstreamed: bool,
    pub(super) error_after: Option<(usize, u16, String)>,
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

    /// An event stream with each of `events` as the data of one frame, and nothing added.
    pub fn events(events: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::bytes(events.into_iter().map(|data| event(&data.to_string())))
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

    /// Reasoning, which the server demands back with the reply's calls.
    pub fn thinking(self, thinking: impl Into<String>) -> Self {
        self.reply(|reply| reply.thinking = thinking.into())
    }

    /// Sends the thinking, the text and each call's arguments in `chunks` frames each, if they are that long.
    pub fn chunks(self, chunks: usize) -> Self {
        self.reply(|reply| reply.chunks = chunks)
    }

    /// The finish reason, as Chat Completions spells it. By default it agrees with the content.
    pub fn finish(self, reason: &str) -> Self {
        self.reply(|reply| reply.finish = Some(reason.into()))
    }

    /// Reports these counts in place of the true ones.
    pub fn usage(self, input_tokens: u64, output_tokens: u64) -> Self {
        self.reply(|reply| reply.usage = Usage::Given(input_tokens, output_tokens))
    }

    pub fn no_usage(self) -> Self {
        self.reply(|reply| reply.usage = Usage::Absent)
    }

    /// Answers with one JSON document, though the client asked for a stream.
    pub fn unstreamed(self) -> Self {
        self.reply(|reply| reply.unstreamed = true)
    }

    /// Replaces the rest of the stream with an error object and the wire's last event.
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
        Self { name: name.into(), arguments: arguments.into(), id: Field::Usual, index: Field::Usual }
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

/// The usual id of the call at `position` in the reply to request number `request`.
pub(super) fn usual_id(request: usize, position: usize) -> String {
    format!("srv_{request}_{position}")
}

pub(super) fn event(data: &str) -> Vec<u8> {
    format!("data: {data}\n\n").into()
}

/// `text` in `chunks` pieces of about equal length, none of them empty.
pub(super) fn pieces(text: &str, chunks: usize) -> Vec<String> {
    let chars: Vec<char> = text.chars().collect();
    let count = chunks.max(1).min(chars.len());
    (0..count)
        .map(|n| chars[n * chars.len() / count..(n + 1) * chars.len() / count].iter().collect())
        .collect()
}
