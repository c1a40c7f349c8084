//! The port to where journals are kept.
//!
//! A session has one owner at a time: the `Store` value that last claimed it. The claim binds others
//! only while that owner lives and the session has a running run. (A run is queued only behind one that
//! is running or waiting, and a waiting session is free for any process to take.)

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, CallId, Caller, Code, Entry, Epoch, Error, Grant, IdempotencyKey, Prefix, Record, RunId, Seq,
    SessionId, Timestamp, UserId,
};

pub type StoreResult<T> = Result<T, StoreError>;

#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Writes a group of appends in order, and gives one result for each. Each is stored whole or not at
    /// all. If any is `durable`, this group and all earlier ones are on stable storage before it returns.
    async fn commit(&self, appends: Vec<Append>) -> Vec<StoreResult<()>>;

    /// The session's entries from `first` to `last` inclusive, in order; none for an unknown session.
    async fn read(&self, session: &SessionId, first: Seq, last: Seq) -> StoreResult<Vec<Entry>>;

    async fn prefix(&self, hash: &str) -> StoreResult<Option<Prefix>>;

    async fn session(&self, id: &SessionId) -> StoreResult<Option<SessionSummary>>;

    /// Most recently updated first; ties by id, descending.
    async fn sessions(&self, query: &SessionQuery) -> StoreResult<Vec<SessionSummary>>;

    async fn run(&self, id: &RunId) -> StoreResult<Option<RunSummary>>;

    /// By id, descending, which is newest first.
    async fn runs(&self, query: &RunQuery) -> StoreResult<Vec<RunSummary>>;

    async fn keyed_run(&self, user: &UserId, key: &str) -> StoreResult<Option<KeyedRun>>;

    /// Sessions that have an unattended running run, and whose owner has died.
    async fn orphans(&self) -> StoreResult<Vec<SessionId>>;

    /// Removes a session with its entries, runs, keys and letters, durably, and says whether it existed.
    /// Fails with [`StoreError::Owned`] where a claim would.
    async fn delete(&self, session: &SessionId) -> StoreResult<bool>;

    /// Leaves a letter for the session's owner, durably. Any process may; for an unknown session it does nothing.
    async fn post(&self, session: &SessionId, letter: &Letter) -> StoreResult<()>;

    /// The letters, oldest first, for the sessions that this store was the last to claim.
    async fn letters(&self) -> StoreResult<Vec<PostedLetter>>;

    async fn remove_letter(&self, id: u64) -> StoreResult<()>;

    /// Waits until the count of changes by other processes is not `seen`, and returns it. It may wake
    /// without cause. A store that admits one process waits for ever.
    async fn watch(&self, seen: u64) -> u64;

    async fn grants(&self, user: &UserId) -> StoreResult<Vec<Grant>>;

    /// Removes a standing approval durably, and says whether it existed.
    async fn revoke(&self, user: &UserId, tool: &str, prefix: &str) -> StoreResult<bool>;

    /// Clears the run's `unannounced` mark, unless the run has moved on from `last_seq`.
    async fn mark_announced(&self, run: &RunId, last_seq: Seq) -> StoreResult<()>;

    /// Makes everything durable and gives up all claims. Later calls fail.
    async fn close(&self) -> StoreResult<()>;
}

/// Entries for the end of one session's journal, with the index changes that they cause.
#[derive(Clone, Debug)]
pub struct Append {
    pub session: SessionId,
    /// Recorded when the append creates the session, as is `title`.
    pub user: UserId,
    pub title: Option<String>,
    pub epoch: Epoch,
    /// Takes the session over, or creates it. It needs an `epoch` above the stored one. Without it,
    /// `epoch` must be the stored one.
    pub claim: bool,
    /// Leaves the session with no owner, as if this one had died.
    pub release: bool,
    /// At least one, numbered without gaps. The first must follow the last stored entry.
    pub entries: Vec<Arc<Entry>>,
    pub durable: bool,
    /// Replace the stored summaries of these runs, in order. The session's `updated_at` follows theirs.
    pub runs: Vec<RunSummary>,
    /// Stored under their hash, unless they already are.
    pub prefixes: Vec<Arc<Prefix>>,
    /// New keys of the session's user.
    pub keys: Vec<KeyedRun>,
    /// Each replaces any grant for the same user, tool and prefix.
    pub grants: Vec<Grant>,
}

impl Append {
    pub(crate) fn new(session: SessionId, user: UserId, epoch: Epoch, claim: bool) -> Self {
        Self {
            session,
            user,
            title: None,
            epoch,
            claim,
            release: false,
            entries: Vec::new(),
            durable: false,
            runs: Vec::new(),
            prefixes: Vec::new(),
            keys: Vec::new(),
            grants: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, entry: Arc<Entry>, summary: Option<RunSummary>) {
        let key = match &entry.record {
            Record::Accepted(spec) => {
                if self.claim && self.title.is_none() {
                    self.title = Some(title(&spec.input.text().decode()));
                }
                spec.key.as_ref()
            }
            Record::Steered { key, .. } | Record::Answered { key, .. } => key.as_ref(),
            _ => None,
        };
        self.keys.extend(key.map(|key| KeyedRun { key: key.clone(), run: entry.run.clone() }));
        self.entries.push(entry);
        summary.into_iter().for_each(|summary| self.index(summary));
    }

    /// Adds the append that follows this one, from the same owner.
    pub fn extend(&mut self, next: Self) {
        self.entries.extend(next.entries);
        self.durable |= next.durable;
        self.release |= next.release;
        next.runs.into_iter().for_each(|summary| self.index(summary));
        self.prefixes.extend(next.prefixes);
        self.keys.extend(next.keys);
        self.grants.extend(next.grants);
    }

    fn index(&mut self, summary: RunSummary) {
        self.runs.pop_if(|last| last.id == summary.id);
        self.runs.push(summary);
    }
}

fn title(message: &str) -> String {
    const TITLE_CHARS: usize = 80;
    message.trim().chars().take(TITLE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionSummary {
    pub id: SessionId,
    pub user: UserId,
    /// The start of the first message.
    pub title: String,
    /// The time of the first entry.
    pub created_at: Timestamp,
    /// The latest `updated_at` of its runs, and no earlier than `created_at`.
    pub updated_at: Timestamp,
    pub last_seq: Seq,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    pub id: RunId,
    pub session: SessionId,
    pub user: UserId,
    pub agent: String,
    pub status: RunStatus,
    pub attended: bool,
    pub created_at: Timestamp,
    /// The time and the position of the entry that last changed the status.
    pub updated_at: Timestamp,
    pub last_seq: Seq,
    /// The position of the entry that accepted the run.
    pub first_seq: Seq,
    /// When its time budget runs out, while it is running.
    pub deadline: Option<Timestamp>,
    /// It is waiting or has ended, and the operator's webhook has yet to hear of that.
    pub unannounced: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    #[default]
    Queued,
    Running,
    Waiting,
    Completed,
    Failed,
    Cancelled,
}

impl RunStatus {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyedRun {
    pub key: IdempotencyKey,
    pub run: RunId,
}

#[derive(Clone, Debug, Default)]
pub struct SessionQuery {
    pub user: Option<UserId>,
    /// The `updated_at` and `id` of the last item of the previous page.
    pub after: Option<(Timestamp, SessionId)>,
    pub limit: usize,
}

#[derive(Clone, Debug, Default)]
pub struct RunQuery {
    pub user: Option<UserId>,
    pub session: Option<SessionId>,
    pub status: Option<RunStatus>,
    /// Only runs whose deadline is at or before this.
    pub due_by: Option<Timestamp>,
    /// Only runs with the `unannounced` mark.
    pub unannounced: bool,
    /// The id of the last item of the previous page.
    pub after: Option<RunId>,
    pub limit: usize,
}

/// A command for a session that another process owns. Delivering one twice does no harm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Letter {
    Cancel { run: RunId },
    Answer { run: RunId, call: CallId, answer: Answer, by: Caller },
}

#[derive(Clone, Debug, PartialEq)]
pub struct PostedLetter {
    pub id: u64,
    pub session: SessionId,
    pub letter: Letter,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// The append does not follow the stored entries, or its epoch is out of date.
    #[error("the session was changed by another process; try again")]
    Stale,
    #[error("another process is running this session; wait for its run to end, or cancel it")]
    Owned,
    #[error("a run id or an idempotency key is already in use by another session")]
    Duplicate,
    #[error("the session store cannot be used: {0}")]
    Unavailable(String),
    #[error("the session store holds data that this version cannot read: {0}")]
    Damaged(String),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let code = match error {
            StoreError::Stale | StoreError::Duplicate => Code::Conflict,
            StoreError::Owned => Code::SessionOwned,
            StoreError::Unavailable(_) => Code::StoreUnavailable,
            StoreError::Damaged(_) => Code::StoreDamaged,
        };
        Self::new(code, error.to_string())
    }
}
