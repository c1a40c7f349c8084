//! A chunk is how the entries of one append are stored: a line of JSON each, filed under the last position.

use std::sync::Arc;

use omni_core::{Entry, Seq, SessionId};

use crate::fault::{Fault, Outcome};

pub(crate) fn encode(entries: &[Arc<Entry>]) -> Outcome<Vec<u8>> {
    // Most chunks fit, and need no second allocation.
    let mut chunk = Vec::with_capacity(8 * 1024);
    for entry in entries {
        serde_json::to_writer(&mut chunk, entry)
            .map_err(|error| Fault::unavailable(format!("entry {} cannot be encoded: {error}", entry.seq)))?;
        chunk.push(b'\n');
    }
    Ok(chunk)
}

/// Gathers a range of entries from a session's chunks, and checks that none is missing.
pub(crate) struct Gatherer<'a> {
    session: &'a SessionId,
    next: Seq,
    last: Seq,
    entries: Vec<Entry>,
}

impl<'a> Gatherer<'a> {
    /// `last` must not lie beyond the session's last entry.
    pub(crate) fn new(session: &'a SessionId, first: Seq, last: Seq) -> Self {
        Self { session, next: first.max(1), last, entries: Vec::new() }
    }

    pub(crate) fn wants_more(&self) -> bool {
        self.next <= self.last
    }

    /// Takes the next chunk, whose last entry is at `ends_at`.
    pub(crate) fn add(&mut self, ends_at: Seq, chunk: &[u8]) -> Outcome<()> {
        let text = str::from_utf8(chunk).map_err(|error| self.damage(&format!("is not text: {error}")))?;
        let from_the_end = text.lines().rev().zip(self.next..=ends_at);
        let lines: Vec<&str> = from_the_end.map(|(line, _)| line).collect();
        for line in lines.into_iter().rev() {
            if !self.wants_more() {
                break;
            }
            let entry: Entry =
                serde_json::from_str(line).map_err(|error| self.damage(&format!("is invalid: {error}")))?;
            if entry.seq != self.next {
                return Err(self.damage("is missing"));
            }
            self.entries.push(entry);
            self.next += 1;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Outcome<Vec<Entry>> {
        if self.wants_more() { Err(self.damage("is missing")) } else { Ok(self.entries) }
    }

    fn damage(&self, problem: &str) -> Fault {
        Fault::damaged(format!("entry {} of session {} {problem}", self.next, self.session))
    }
}
