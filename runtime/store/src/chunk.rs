//! A chunk is how the entries of one append are stored, filed under the last one's position.
//!
//! It is lines of JSON: a run id, then `[seq, epoch, at, run, agent, record]` for each entry, where a null
//! `run` stands for that id. Field names and repeated ids would outweigh most records.

use std::sync::Arc;

use omni_core::{Entry, RunId, Seq, SessionId};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::fault::{Fault, Outcome};

pub(crate) fn encode(entries: &[Arc<Entry>]) -> Outcome<Vec<u8>> {
    // Most chunks fit, and need no second allocation.
    let mut chunk = Vec::with_capacity(8 * 1024);
    let usual_run = entries.first().map(|entry| &entry.run);
    write_line(&mut chunk, &usual_run)?;
    for entry in entries {
        let Entry { seq, epoch, at, run, agent, record } = &**entry;
        write_line(&mut chunk, &(seq, epoch, at, (Some(run) != usual_run).then_some(run), agent, record))?;
    }
    Ok(chunk)
}

fn write_line(chunk: &mut Vec<u8>, line: &impl Serialize) -> Outcome<()> {
    serde_json::to_writer(&mut *chunk, line)
        .map_err(|error| Fault::unavailable(format!("an entry cannot be encoded: {error}")))?;
    chunk.push(b'\n');
    Ok(())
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
        let mut lines = text.lines();
        let usual_run: RunId = self.parse(lines.next().unwrap_or_default())?;
        let from_the_end: Vec<_> = lines.rev().zip(self.next..=ends_at).map(|(line, _)| line).collect();
        for line in from_the_end.into_iter().rev() {
            if !self.wants_more() {
                break;
            }
            let (seq, epoch, at, run, agent, record): (_, _, _, Option<RunId>, _, _) = self.parse(line)?;
            if seq != self.next {
                return Err(self.gap());
            }
            let run = run.unwrap_or_else(|| usual_run.clone());
            self.entries.push(Entry { seq, epoch, at, run, agent, record });
            self.next += 1;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Outcome<Vec<Entry>> {
        if self.wants_more() { Err(self.gap()) } else { Ok(self.entries) }
    }

    pub(crate) fn gap(&self) -> Fault {
        self.damage("is missing")
    }

    fn parse<T: DeserializeOwned>(&self, line: &str) -> Outcome<T> {
        serde_json::from_str(line).map_err(|error| self.damage(&format!("is invalid: {error}")))
    }

    fn damage(&self, problem: &str) -> Fault {
        Fault::damaged(format!("entry {} of session {} {problem}", self.next, self.session))
    }
}
