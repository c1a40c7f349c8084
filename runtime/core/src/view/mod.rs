//! Views of the journal: a run as a resumable stream of events, and a session as a transcript.

mod event_id;
mod reader;
mod transcript;

use std::sync::Arc;

pub use event_id::EventId;
pub use reader::Reader;
pub use transcript::{Turn, transcript};

use crate::{AgentPath, CallId, Entry, Seq};

/// What there is to read of one run.
#[derive(Debug, Default)]
pub struct Source {
    /// The run's own entries, in order.
    pub entries: Vec<Arc<Entry>>,
    pub live: Vec<Live>,
}

/// The output so far of a model request or a tool call that is in flight.
#[derive(Debug)]
pub struct Live {
    /// The position of the entry that started it.
    pub attempt: Seq,
    pub agent: AgentPath,
    /// Set for a tool call.
    pub call: Option<CallId>,
    pub thinking: String,
    pub text: String,
    /// The bytes that have been dropped from the front of `text`, which only a tool's output suffers.
    pub dropped: usize,
}
