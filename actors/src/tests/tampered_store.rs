//! A real store, behind a hand that can cut it off or make it panic.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use tokio::sync::Notify;

use crate::store::*;
use crate::*;

pub(super) struct Tampered {
    store: SqliteStore,
    /// The last entry that may be written. An append that goes past it is cut there, and fails.
    pub last_allowed: AtomicU64,
    pub was_cut: Notify,
    pub panic_in_commit: AtomicBool,
    pub panic_in_read: AtomicBool,
}

impl Tampered {
    pub(super) async fn open(folder: &Path) -> Arc<Self> {
        Arc::new(Self {
            store: SqliteStore::open(folder).await.unwrap(),
            last_allowed: Seq::MAX.into(),
            was_cut: Notify::new(),
            panic_in_commit: false.into(),
            panic_in_read: false.into(),
        })
    }

    async fn commit_one(&self, mut append: Append) -> StoreResult<()> {
        let last = self.last_allowed.load(SeqCst);
        if append.entries.iter().all(|entry| entry.seq <= last) {
            return self.store.commit(vec![append]).await.remove(0);
        }
        // Nothing can land between a claim's entries or a run's last ones, since those are one append.
        append.entries.retain(|entry| entry.seq <= last);
        let ends_run = |entry: &Arc<Entry>| matches!(entry.record, Record::Finished(_));
        if !append.claim && !append.entries.is_empty() && !append.entries.iter().any(ends_run) {
            append.runs.clear();
            self.store.commit(vec![append]).await.remove(0)?;
        }
        self.was_cut.notify_one();
        Err(StoreError::Unavailable("the disk is full".into()))
    }
}

#[async_trait]
impl Store for Tampered {
    async fn commit(&self, appends: Vec<Append>) -> Vec<StoreResult<()>> {
        assert!(!self.panic_in_commit.swap(false, SeqCst), "a bug in commit");
        let mut results = Vec::new();
        for append in appends {
            results.push(self.commit_one(append).await);
        }
        results
    }
    async fn read(&self, session: &SessionId, first: Seq, last: Seq) -> StoreResult<Vec<Entry>> {
        assert!(!self.panic_in_read.swap(false, SeqCst), "a bug in read");
        self.store.read(session, first, last).await
    }
    async fn prefix(&self, hash: &str) -> StoreResult<Option<Prefix>> {
        self.store.prefix(hash).await
    }
    async fn session(&self, id: &SessionId) -> StoreResult<Option<SessionSummary>> {
        self.store.session(id).await
    }
    async fn sessions(&self, query: &SessionQuery) -> StoreResult<Vec<SessionSummary>> {
        self.store.sessions(query).await
    }
    async fn run(&self, id: &RunId) -> StoreResult<Option<RunSummary>> {
        self.store.run(id).await
    }
    async fn runs(&self, query: &RunQuery) -> StoreResult<Vec<RunSummary>> {
        self.store.runs(query).await
    }
    async fn keyed_run(&self, user: &UserId, key: &str) -> StoreResult<Option<KeyedRun>> {
        self.store.keyed_run(user, key).await
    }
    async fn orphans(&self) -> StoreResult<Vec<SessionId>> {
        self.store.orphans().await
    }
    async fn delete(&self, session: &SessionId) -> StoreResult<bool> {
        self.store.delete(session).await
    }
    async fn post(&self, session: &SessionId, letter: &Letter) -> StoreResult<()> {
        self.store.post(session, letter).await
    }
    async fn letters(&self) -> StoreResult<Vec<PostedLetter>> {
        self.store.letters().await
    }
    async fn remove_letter(&self, id: u64) -> StoreResult<()> {
        self.store.remove_letter(id).await
    }
    async fn watch(&self, seen: u64) -> u64 {
        self.store.watch(seen).await
    }
    async fn grants(&self, user: &UserId) -> StoreResult<Vec<Grant>> {
        self.store.grants(user).await
    }
    async fn revoke(&self, user: &UserId, tool: &str, prefix: &str) -> StoreResult<bool> {
        self.store.revoke(user, tool, prefix).await
    }
    async fn mark_announced(&self, run: &RunId, last_seq: Seq) -> StoreResult<()> {
        self.store.mark_announced(run, last_seq).await
    }
    async fn close(&self) -> StoreResult<()> {
        self.store.close().await
    }
}
