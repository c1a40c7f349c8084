//! A session as a whole: reading it, branching it, and moving it between stores.

use std::collections::BTreeSet;
use std::sync::Arc;

use omni_core::store::StoreError;
use omni_core::view::{Turn, transcript};
use omni_core::{Book, Code, Entry, Error, Prefix, Record, Result, RunId, Seq, SessionId};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::{System, no_such_run};
use crate::shared::{new_run_id, new_session_id, now, shutting_down};
use crate::tree::{JournalMessage, Receipt};

/// A session's whole journal. As JSON it is the format of `omni sessions export`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionExport {
    pub session: SessionId,
    pub prefixes: Vec<Prefix>,
    pub entries: Vec<Entry>,
}

impl System {
    /// The session's runs with their messages, oldest first.
    pub async fn transcript(&self, session: &SessionId) -> Result<Vec<Turn>> {
        Ok(transcript(session, &self.entries(session, Seq::MAX).await?))
    }

    /// Makes a session that holds this one's history to the end of `through`, or to the present.
    /// The two then go their own ways. Files in the workspace are not copied.
    pub async fn fork(
        &self,
        session: &SessionId,
        through: Option<&RunId>,
        name: Option<SessionId>,
    ) -> Result<SessionId> {
        let mut last = Seq::MAX;
        if let Some(id) = through {
            let run = Some(self.run_summary(id).await?).filter(|run| run.session == *session);
            let run = run.ok_or_else(|| no_such_run(id))?;
            last = if run.status.is_finished() { run.last_seq } else { Seq::MAX };
        }
        let (entries, name) = (self.entries(session, last).await?, name.unwrap_or_else(new_session_id));
        let calls = entries.iter().filter_map(|entry| match &entry.record {
            Record::ToolFinished { call, .. } => Some(call.clone()),
            _ => None,
        });
        let calls: Vec<_> = calls.collect();
        self.create(Book::fork(name.clone(), session.clone(), entries, now(), new_run_id)?, Vec::new())
            .await?;
        if let (Some(from), Some(to)) = (self.shared().outputs_of(session), self.shared().outputs_of(&name))
            && let Err(error) = omni_tools::copy_outputs(&from, &to, &calls).await
        {
            tracing::warn!(fork = %name, %error, "the saved output of tools could not be copied");
        }
        Ok(name)
    }

    pub async fn export(&self, session: &SessionId) -> Result<SessionExport> {
        let entries = self.entries(session, Seq::MAX).await?;
        let mut prefixes = Vec::new();
        for hash in prefixes_named(&entries) {
            prefixes.extend(self.shared().store.prefix(hash).await?);
        }
        Ok(SessionExport { session: session.clone(), prefixes, entries })
    }

    /// Stores an exported session under its own id, which must be free. It is for the operator alone.
    pub async fn import(&self, SessionExport { session, prefixes, entries }: SessionExport) -> Result<()> {
        self.require_operator()?;
        let invalid =
            |fault: String| Error::new(Code::InvalidRequest, format!("the export cannot be used: {fault}"));
        if prefixes
            .iter()
            .any(|prefix| Prefix::new(prefix.system.clone(), prefix.tools.clone()).hash != prefix.hash)
        {
            return Err(invalid(format!("a system prompt of session {session} does not match its hash")));
        }
        let book = Book::import(session, entries, now()).map_err(|error| match error {
            StoreError::Damaged(fault) => invalid(fault),
            other => other.into(),
        })?;
        self.create(book, prefixes).await
    }

    async fn entries(&self, session: &SessionId, last: Seq) -> Result<Vec<Entry>> {
        self.session(session).await?;
        Ok(self.shared().store.read(session, 1, last).await?)
    }

    async fn create(&self, mut book: Book, prefixes: Vec<Prefix>) -> Result<()> {
        let session = book.session().clone();
        let empty = || Error::new(Code::InvalidRequest, format!("session {session} has no entries"));
        let mut append = book.take_unsaved().ok_or_else(empty)?;
        append.prefixes = prefixes.into_iter().map(Arc::new).collect();
        let (reply, stored) = oneshot::channel();
        self.shared().journal.send(JournalMessage::Append(Box::new(append), Receipt::for_caller(reply)));
        stored.await.map_err(|_| shutting_down())?.map_err(|error| match error {
            StoreError::Stale | StoreError::Owned => {
                Error::new(Code::Conflict, format!("session {session} already exists"))
            }
            other => other.into(),
        })
    }
}

fn prefixes_named(entries: &[Entry]) -> BTreeSet<&str> {
    let hashes = entries.iter().filter_map(|entry| match &entry.record {
        Record::Briefed { prefix, .. } => Some(prefix.as_str()),
        _ => None,
    });
    hashes.collect()
}
