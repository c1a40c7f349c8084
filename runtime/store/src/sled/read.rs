//! The queries.

use omni_core::store::{KeyedRun, Letter, PostedLetter, RunQuery, RunSummary, SessionQuery, SessionSummary};
use omni_core::{Entry, Grant, Prefix, RunId, RunStatus, Seq, SessionId, UserId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::engine::Engine;
use super::keys;
use crate::admission::Head;
use crate::chunk::Gatherer;
use crate::fault::{Fault, Outcome};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredSession {
    pub(super) head: Head,
    pub(super) title: String,
}

pub(super) type StoredKey = (SessionId, KeyedRun);
pub(super) type StoredLetter = (u64, SessionId, Letter);

impl Engine {
    pub(super) fn stored(&self, session: &SessionId) -> Outcome<Option<StoredSession>> {
        self.get(&keys::session(session))
    }

    pub(super) fn read(&self, session: &SessionId, first: Seq, last: Seq) -> Outcome<Vec<Entry>> {
        let Some(stored) = self.stored(session)? else { return Ok(Vec::new()) };
        let mut gatherer = Gatherer::new(session, first, last.min(stored.head.last_seq));
        let mut chunks = self.db()?.range(keys::chunk(session, first)..=keys::chunk(session, Seq::MAX));
        while gatherer.wants_more()
            && let Some((key, chunk)) = chunks.next().transpose()?
        {
            gatherer.add(key.last_chunk().copied().map_or(0, Seq::from_be_bytes), &chunk)?;
        }
        gatherer.finish()
    }

    pub(super) fn prefix(&self, hash: &str) -> Outcome<Option<Prefix>> {
        self.get(&keys::prefix(hash))
    }

    pub(super) fn session(&self, id: &SessionId) -> Outcome<Option<SessionSummary>> {
        Ok(self.stored(id)?.map(|StoredSession { head, title }| SessionSummary {
            id: id.clone(),
            user: head.user,
            title,
            created_at: head.created_at,
            updated_at: head.updated_at,
            last_seq: head.last_seq,
        }))
    }

    pub(super) fn sessions(&self, query: &SessionQuery) -> Outcome<Vec<SessionSummary>> {
        let after = query.after.as_ref().map(|(updated_at, id)| keys::session_position(*updated_at, id));
        let list = keys::session_list(query.user.as_ref());
        self.page(&list, after.as_deref(), query.limit, Self::session, |_| true)
    }

    pub(super) fn run(&self, id: &RunId) -> Outcome<Option<RunSummary>> {
        self.get(&keys::run(id))
    }

    pub(super) fn runs(&self, query: &RunQuery) -> Outcome<Vec<RunSummary>> {
        let after = query.after.as_ref().map(|id| id.as_str().as_bytes());
        self.page(&keys::run_list(query), after, query.limit, Self::run, |run| {
            query.user.as_ref().is_none_or(|user| *user == run.user)
                && query.status.is_none_or(|status| status == run.status)
                && query.due_by.is_none_or(|time| run.deadline.is_some_and(|deadline| deadline <= time))
                && (run.unannounced || !query.unannounced)
        })
    }

    pub(super) fn stored_key(&self, user: &UserId, key: &str) -> Outcome<Option<StoredKey>> {
        self.get(&keys::idempotency_key(user, key))
    }

    pub(super) fn keyed_run(&self, user: &UserId, key: &str) -> Outcome<Option<KeyedRun>> {
        Ok(self.stored_key(user, key)?.map(|(_, keyed)| keyed))
    }

    pub(super) fn orphans(&self) -> Outcome<Vec<SessionId>> {
        let running = RunQuery { status: Some(RunStatus::Running), limit: usize::MAX, ..RunQuery::default() };
        let mut orphans = Vec::new();
        for run in self.runs(&running)? {
            if !run.attended && !self.is_mine(&run.session)? {
                orphans.push(run.session);
            }
        }
        orphans.sort();
        orphans.dedup();
        Ok(orphans)
    }

    pub(super) fn letters(&self) -> Outcome<Vec<PostedLetter>> {
        let mut letters = Vec::new();
        for (id, session, letter) in self.scan::<StoredLetter>(keys::LETTERS)? {
            if self.is_mine(&session)? {
                letters.push(PostedLetter { id, session, letter });
            }
        }
        Ok(letters)
    }

    pub(super) fn grants(&self, user: &UserId) -> Outcome<Vec<Grant>> {
        self.scan(&keys::grants(user))
    }

    fn is_mine(&self, session: &SessionId) -> Outcome<bool> {
        Ok(self.stored(session)?.is_some_and(|stored| stored.head.owner == self.me))
    }

    /// Walks a list of ids backwards from `after`, and loads the items until it has `limit` that it wants.
    fn page<Id: DeserializeOwned, T>(
        &self,
        list: &[u8],
        after: Option<&[u8]>,
        limit: usize,
        load: fn(&Self, &Id) -> Outcome<Option<T>>,
        wants: impl Fn(&T) -> bool,
    ) -> Outcome<Vec<T>> {
        // No position reaches this, since each ends in UTF-8.
        const END: &[u8] = &[u8::MAX; 9];
        let ids = self.db()?.range(list.to_vec()..keys::under(list, after.unwrap_or(END))).values().rev();
        let items = ids.map(|id| {
            load(self, &serde_json::from_slice(&id?)?)?
                .ok_or_else(|| Fault::damaged("a listed item is missing"))
        });
        items.filter(|item| item.as_ref().map_or(true, &wants)).take(limit).collect()
    }
}
