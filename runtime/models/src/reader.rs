//! Turns the bytes of a successful answer into a reply, however they are split.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroUsize;

use omni_core::{Deltas, Reply};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use sse_core::{SseDecoder, SseEvent};

use crate::draft::Draft;
use crate::fault::{Fault, Limit, Rejection};

/// The largest event, and the largest answer that is not a stream.
pub(crate) const MAX_EVENT_BYTES: usize = 16 << 20;

/// The reading half of a wire.
pub(crate) trait Decode: Default {
    /// Takes one event of a stream. Its name is `message` unless the server gave one.
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault>;

    /// Takes the answer of a server that did not stream.
    fn document(&mut self, json: &str, draft: &mut Draft) -> Result<(), Fault>;

    /// Adds what had to wait until the reply was whole.
    fn end(self, draft: &mut Draft) -> Result<(), Fault>;
}

/// Parses the data of an event. A keep-alive gives nothing, and so does an odd event unless its name `is_known`.
pub(crate) fn parse_event<'a, T: Deserialize<'a>>(data: &'a str, is_known: bool) -> Result<Option<T>, Fault> {
    match serde_json::from_str(data) {
        // To skip a damaged event would be to drop part of the reply in silence.
        Err(error) if is_known && data.starts_with('{') => Err(error.into()),
        parsed => Ok(parsed.ok()),
    }
}

/// How far a reply has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Writing,
    /// The model has stopped. Usage may follow.
    Finished,
    /// The wire's last event has come.
    Closed,
}

pub(crate) struct Reader<'a, D> {
    decoder: D,
    draft: Draft<'a>,
    format: Format,
    /// Whether the content type or an event has shown this to be an event stream.
    is_stream: bool,
}

/// Told from the first byte, because servers mislabel both.
enum Format {
    Unknown,
    Events(SseDecoder),
    Document(Vec<u8>),
}

impl<'a, D: Decode> Reader<'a, D> {
    pub(crate) fn new(is_stream: bool, deltas: &'a dyn Deltas) -> Self {
        Self { decoder: D::default(), draft: Draft::new(deltas), format: Format::Unknown, is_stream }
    }

    /// Takes the next bytes, and returns the reply's stage if they brought it any further.
    pub(crate) fn feed(&mut self, mut bytes: &[u8]) -> Result<Option<Stage>, Fault> {
        let before = (self.draft.stage(), self.draft.size());
        if let Format::Unknown = self.format {
            bytes = bytes.trim_ascii_start();
            self.format = match bytes.first() {
                None => return Ok(None),
                Some(b'<') => return Err(Fault::NotAnApi("a web page")),
                Some(b'{') => Format::Document(Vec::new()),
                Some(_) => Format::Events(SseDecoder::with_limit(
                    NonZeroUsize::MIN.saturating_add(MAX_EVENT_BYTES - 1),
                )),
            };
        }
        let too_large = || Fault::TooLarge(Limit::Event);
        match &mut self.format {
            Format::Unknown => {}
            Format::Document(json) if json.len() + bytes.len() > MAX_EVENT_BYTES => return Err(too_large()),
            Format::Document(json) => json.extend_from_slice(bytes),
            Format::Events(events) => {
                while self.draft.stage() < Stage::Closed
                    && let Some(event) = events.next(&mut bytes)
                {
                    if let SseEvent::Message(event) = event.map_err(|_| too_large())? {
                        self.is_stream = true;
                        if event.event == "error" {
                            return Err(Rejection::of_event(event.data.trim_ascii()).into());
                        }
                        self.decoder.event(&event.event, event.data.trim_ascii(), &mut self.draft)?;
                    }
                }
            }
        }
        Ok(((self.draft.stage(), self.draft.size()) != before).then(|| self.draft.stage()))
    }

    /// Whether the reply is whole, so that nothing that happens to the connection can spoil it.
    pub(crate) fn is_complete(&self) -> bool {
        self.draft.stage() >= Stage::Finished
    }

    pub(crate) fn end(mut self) -> Result<Reply, Fault> {
        match &self.format {
            Format::Document(json) => {
                self.decoder.document(&String::from_utf8_lossy(json), &mut self.draft)?
            }
            Format::Events(_) if !self.is_stream => return Err(Fault::NotAnApi("plain text")),
            _ if !self.is_complete() => return Err(Fault::EndedEarly),
            _ => {}
        }
        self.decoder.end(&mut self.draft)?;
        Ok(self.draft.into_reply())
    }
}

/// The first item of an array, read without allocating.
pub(crate) struct First<T>(pub(crate) Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for First<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = First<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an array")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<First<T>, A::Error> {
                let first = items.next_element()?;
                while items.next_element::<IgnoredAny>()?.is_some() {}
                Ok(First(first))
            }
        }

        deserializer.deserialize_seq(Items(PhantomData))
    }
}
