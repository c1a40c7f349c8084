//! New sessions made from the entries of others.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Book;
use crate::store::StoreError;
use crate::{AgentPath, Code, Entry, Record, RunId, RunStatus, SessionId, Timestamp};

impl Book {
    /// A session that is yet to be stored, holding exported entries. A run that was running is ended:
    /// it may have gone further where it came from, and its effects must not repeat.
    pub fn import(session: SessionId, entries: Vec<Entry>, now: Timestamp) -> Result<Self, StoreError> {
        let mut book = Self::copy(session, entries, now)?;
        if book.active().is_some_and(|run| run.status == RunStatus::Running) {
            book.cancel_all(Code::Interrupted, "the session was exported while the run was in progress");
        }
        Ok(book)
    }

    /// A session that is yet to be stored, holding `entries` of the session `from` under new run ids.
    /// Runs that had not started are left out, and one that had not ended is cancelled.
    pub fn fork(
        session: SessionId,
        from: SessionId,
        mut entries: Vec<Entry>,
        now: Timestamp,
        mut new_run_id: impl FnMut() -> RunId,
    ) -> Result<Self, StoreError> {
        let started =
            entries.iter().filter(|entry| matches!(entry.record, Record::Started | Record::Opened { .. }));
        let started: HashSet<RunId> = started.map(|entry| entry.run.clone()).collect();
        let (mut ids, mut previous) = (HashMap::new(), None);
        for entry in &mut entries {
            if let Some(previous) = previous.take().filter(|_| !started.contains(&entry.run)) {
                (entry.run, entry.record) = (previous, Record::Omitted);
            }
            previous = Some(entry.run.clone());
            entry.run = ids.entry(entry.run.clone()).or_insert_with(&mut new_run_id).clone();
            match &mut entry.record {
                Record::Accepted(spec) => Arc::make_mut(spec).key = None,
                Record::Steered { key, .. } | Record::Answered { key, .. } => *key = None,
                _ => {}
            }
        }
        let mut book = Self::copy(session, entries, now)?;
        book.cancel_all(Code::Interrupted, "the session was forked before the run ended");
        if let Some(run) = book.entries.last().map(|entry| entry.run.clone()) {
            book.record(run, &AgentPath::ROOT, Record::Forked { from });
        }
        Ok(book)
    }

    fn copy(session: SessionId, entries: Vec<Entry>, now: Timestamp) -> Result<Self, StoreError> {
        let mut book = Self::after(session, &entries)?;
        // The stored epoch must be that of the last entry, and the copy may add none.
        book.epoch = entries.last().map_or(1, |entry| entry.epoch.max(1));
        book.set_time(now);
        entries.into_iter().for_each(|entry| book.write(entry));
        Ok(book)
    }
}
