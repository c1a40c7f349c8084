//! The only writer. Whatever arrives during one commit goes into the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use omni_core::Seq;
use omni_core::store::{Append, StoreError, StoreResult};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::registry::{Listing, Place};
use crate::log::{Log, WriterId};
use crate::shared::Shared;

/// A commit has a fixed cost, so the more sessions shared the last, the longer the next waits for company.
/// A lone caller never waits.
fn pace(sessions: usize) -> Duration {
    Duration::from_micros(500 * sessions.saturating_sub(2).min(20) as u64)
}

pub(crate) enum JournalMessage {
    Append(Box<Append>, Receipt),
    Commit,
}

/// Who hears how an append went. One that is dropped unsettled, as by a crash, reports a failure.
pub(crate) struct Receipt(Option<Recipient>);

enum Recipient {
    Log(Arc<Log>),
    Caller(oneshot::Sender<StoreResult<()>>),
}

impl Receipt {
    pub(crate) fn for_log(log: Arc<Log>) -> Self {
        Self(Some(Recipient::Log(log)))
    }

    pub(crate) fn for_caller(reply: oneshot::Sender<StoreResult<()>>) -> Self {
        Self(Some(Recipient::Caller(reply)))
    }

    fn writer(&self) -> Option<WriterId> {
        match &self.0 {
            Some(Recipient::Log(log)) => Some(log.id),
            _ => None,
        }
    }

    /// `durable` is the last entry that success puts on stable storage, if any.
    fn settle(mut self, result: StoreResult<()>, durable: Option<Seq>) {
        match (self.0.take(), result) {
            (Some(Recipient::Caller(reply)), result) => drop(reply.send(result)),
            (Some(Recipient::Log(log)), Ok(())) => durable.into_iter().for_each(|seq| log.confirm(seq)),
            (Some(Recipient::Log(log)), Err(error)) => log.close(error),
            (None, _) => {}
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        // This can happen inside the log's own lock, when the journal is down, so the news goes by a task.
        if let (Some(recipient), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            let lost = StoreError::Unavailable("its writer was restarted; try again".into());
            runtime.spawn(async move {
                match recipient {
                    Recipient::Log(log) => log.close(lost),
                    Recipient::Caller(reply) => drop(reply.send(Err(lost))),
                }
            });
        }
    }
}

pub(super) struct Journal;

pub(super) struct State {
    shared: Arc<Shared>,
    appends: Vec<Append>,
    receipts: Vec<Receipt>,
    /// Where in the group each log's append is.
    positions: HashMap<WriterId, usize>,
    not_before: Instant,
    _listing: Listing,
}

impl State {
    fn add(&mut self, append: Append, mut receipt: Receipt) {
        let position =
            receipt.writer().map(|writer| *self.positions.entry(writer).or_insert(self.appends.len()));
        if let Some(earlier) = position.and_then(|position| self.appends.get_mut(position)) {
            earlier.extend(append);
            receipt.0 = None;
        } else {
            self.appends.push(append);
            self.receipts.push(receipt);
        }
    }

    async fn commit(&mut self) {
        self.positions.clear();
        let appends = std::mem::take(&mut self.appends);
        self.not_before = Instant::now() + pace(appends.len());
        let durable_end =
            |append: &Append| append.entries.last().filter(|_| append.durable).map(|entry| entry.seq);
        let durable: Vec<_> = appends.iter().map(durable_end).collect();
        let is_news = appends.iter().flat_map(|append| &append.runs).any(|run| run.unannounced);
        let results = self.shared.store.commit(appends).await;
        for ((receipt, result), durable) in self.receipts.drain(..).zip(results).zip(durable) {
            receipt.settle(result, durable);
        }
        if is_news {
            self.shared.news.notify_one();
        }
    }
}

#[cfg_attr(feature = "ractor-async-trait", async_trait::async_trait)]
impl Actor for Journal {
    type Msg = JournalMessage;
    type State = State;
    type Arguments = (Arc<Shared>, Place);

    async fn pre_start(
        &self,
        myself: ActorRef<JournalMessage>,
        (shared, place): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let _listing = shared.registry.list(myself.get_id(), place, "journal", "journal".into());
        shared.journal.fill(myself);
        Ok(State {
            shared,
            appends: Vec::new(),
            receipts: Vec::new(),
            positions: HashMap::new(),
            not_before: Instant::now(),
            _listing,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<JournalMessage>,
        message: JournalMessage,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            JournalMessage::Append(append, receipt) => {
                // `Commit` queues up behind every append that has already arrived.
                if state.appends.is_empty() {
                    if state.not_before > Instant::now() {
                        sleep_until(state.not_before).await;
                    }
                    let _ = myself.cast(JournalMessage::Commit);
                }
                state.add(*append, receipt);
            }
            JournalMessage::Commit => state.commit().await,
        }
        Ok(())
    }
}
