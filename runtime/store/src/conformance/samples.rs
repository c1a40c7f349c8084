//! Values for the checks, and short ways to build and store them.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use omni_core::store::{Append, KeyedRun, Letter, RunSummary, StoreResult};
use omni_core::{
    AgentPath, CallId, Entry, Epoch, Grant, IdempotencyKey, Prefix, Record, RunId, RunStatus, Seq, SessionId,
    Store, Timestamp, ToolResult, UserId,
};

/// How long a store may take to notice something, such as a lease that has run out.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

#[expect(clippy::expect_used, reason = "the checks use valid names")]
pub(crate) fn id<T: FromStr<Err = omni_core::Error>>(name: &str) -> T {
    name.parse().expect("a valid id")
}

pub(crate) fn run_id(number: u64) -> RunId {
    RunId::from_number(number.into())
}

/// Its time is 100 past its position.
pub(crate) fn entry(seq: Seq, epoch: Epoch, text: &str) -> Entry {
    let record = Record::ToolFinished { call: CallId::of(seq, 0), result: ToolResult::success(text) };
    Entry { seq, epoch, at: 100 + seq, run: run_id(0), agent: AgentPath::ROOT, record }
}

pub(crate) fn append(session: &str, epoch: Epoch, seqs: RangeInclusive<Seq>) -> Append {
    Append {
        session: id(session),
        user: UserId::default(),
        title: None,
        epoch,
        claim: false,
        release: false,
        entries: seqs.map(|seq| entry(seq, epoch, session).into()).collect(),
        durable: false,
        runs: Vec::new(),
        prefixes: Vec::new(),
        keys: Vec::new(),
        grants: Vec::new(),
    }
}

pub(crate) fn claim(session: &str, epoch: Epoch, seqs: RangeInclusive<Seq>) -> Append {
    Append { claim: true, durable: true, ..append(session, epoch, seqs) }
}

/// Creates a session of one entry, with one run.
pub(crate) fn start(session: &str, run: u64, status: RunStatus) -> Append {
    claim(session, 1, 1..=1).with_run(run, status)
}

/// Creates a session with something of every kind: run `run`, and a key, prefix and grant named `session`.
pub(crate) fn furnished(session: &str, run: u64) -> Append {
    Append {
        title: Some(format!("About {session}")),
        prefixes: vec![prefix(session)],
        keys: vec![keyed(session, run)],
        grants: vec![grant("default", "bash", session)],
        ..claim(session, 1, 1..=3).with_run(run, RunStatus::Running).edit_run(|run| {
            run.deadline = Some(500);
            run.unannounced = true;
        })
    }
}

pub(crate) fn prefix(system: &str) -> Arc<Prefix> {
    Prefix::new(system.into(), Vec::new()).into()
}

pub(crate) fn keyed(key: &str, run: u64) -> KeyedRun {
    KeyedRun { key: IdempotencyKey { key: key.into(), request: format!("request {run}") }, run: run_id(run) }
}

pub(crate) fn grant(user: &str, tool: &str, prefix: &str) -> Grant {
    Grant { user: id(user), tool: tool.into(), prefix: prefix.into(), by_operator: false }
}

pub(crate) fn cancel(run: u64) -> Letter {
    Letter::Cancel { run: run_id(run) }
}

pub(crate) trait Build: Sized {
    /// Adds the summary of a run that changed at the append's last entry.
    fn with_run(self, run: u64, status: RunStatus) -> Self;

    /// Changes the summary that was added last.
    fn edit_run(self, edit: impl FnOnce(&mut RunSummary)) -> Self;

    fn updated_at(self, time: Timestamp) -> Self {
        self.edit_run(|run| run.updated_at = time)
    }

    fn by(self, user: &str) -> Self;
}

impl Build for Append {
    fn with_run(mut self, run: u64, status: RunStatus) -> Self {
        let last_seq = self.entries.last().map_or(0, |entry| entry.seq);
        self.runs.push(RunSummary {
            id: run_id(run),
            session: self.session.clone(),
            user: self.user.clone(),
            agent: "assistant".into(),
            status,
            attended: false,
            created_at: 99,
            updated_at: 100 + last_seq,
            last_seq,
            first_seq: 1,
            deadline: None,
            unannounced: false,
        });
        self
    }

    fn edit_run(mut self, edit: impl FnOnce(&mut RunSummary)) -> Self {
        self.runs.last_mut().map(edit);
        self
    }

    fn by(mut self, user: &str) -> Self {
        self.user = id(user);
        self.runs.iter_mut().for_each(|run| run.user = id(user));
        self
    }
}

pub(crate) trait Shorthand: Store {
    /// Commits a group of one.
    async fn put(&self, append: Append) -> StoreResult<()> {
        let mut results = self.commit(vec![append]).await;
        assert_eq!(results.len(), 1, "one result for each append");
        results.remove(0)
    }

    async fn entries(&self, session: &str) -> StoreResult<Vec<Entry>> {
        self.read(&id(session), 1, Seq::MAX).await
    }

    async fn seqs(&self, session: &str) -> StoreResult<Vec<Seq>> {
        Ok(self.entries(session).await?.iter().map(|entry| entry.seq).collect())
    }

    async fn mail(&self) -> StoreResult<Vec<(SessionId, Letter)>> {
        Ok(self.letters().await?.into_iter().map(|posted| (posted.session, posted.letter)).collect())
    }

    /// The orphans, in order, once there are any.
    async fn await_orphans(&self) -> StoreResult<Vec<SessionId>> {
        let began = tokio::time::Instant::now();
        loop {
            let mut orphans = self.orphans().await?;
            if !orphans.is_empty() || began.elapsed() > PATIENCE {
                orphans.sort();
                return Ok(orphans);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

impl<S: Store> Shorthand for S {}

pub(crate) fn entries_of(append: &Append) -> Vec<Entry> {
    append.entries.iter().map(|entry| Entry::clone(entry)).collect()
}
