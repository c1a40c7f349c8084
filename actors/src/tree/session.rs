//! One conversation: loads its journal, records its commands, and supervises its root agent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use omni_core::ledger::RunState;
use omni_core::store::{StoreError, StoreResult};
use omni_core::view::EventId;
use omni_core::{AgentPath, Book, Code, Result, Seq, SessionId, Timestamp};
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio::sync::mpsc;

use super::brood::Brood;
use super::command::Accepted;
use super::registry::{Listing, Place};
use super::{Command, Delivery, Exit, Outcome, SessionsMessage};
use crate::log::Log;
use crate::shared::{Shared, now};
use crate::task::OwnedTask;

pub(crate) enum SessionMessage {
    Command(Delivery),
    /// The log has moved on or failed, or an agent's backoff is over.
    Review,
    Deadline,
    /// Stop, unless there has been a command since number `turn`.
    Unload {
        turn: u64,
    },
    Park(mpsc::Sender<()>),
}

pub(super) struct Session;

pub(super) struct SessionArguments {
    pub shared: Arc<Shared>,
    pub session: SessionId,
    pub owned: Arc<AtomicBool>,
    pub place: Place,
}

pub(super) struct State {
    shared: Arc<Shared>,
    session: SessionId,
    myself: ActorRef<SessionMessage>,
    owned: Arc<AtomicBool>,
    log: Option<Arc<Log>>,
    agents: Brood,
    /// How many commands there have been, and how many there had been when it last came to rest.
    turn: u64,
    rested_turn: u64,
    deadline: Option<(Timestamp, OwnedTask)>,
    _listing: Listing,
}

impl State {
    async fn load(&mut self) -> StoreResult<Arc<Log>> {
        if let Some(log) = &self.log {
            return Ok(log.clone());
        }
        let book =
            Book::open(self.session.clone(), self.shared.store.read(&self.session, 1, Seq::MAX).await?)?;
        Ok(self
            .log
            .insert(Log::new(
                self.shared.clone(),
                book.attended(self.shared.attended),
                self.myself.clone(),
                self.owned.clone(),
            ))
            .clone())
    }

    async fn obey(&mut self, Delivery { command, admission, reply, .. }: Delivery) {
        self.turn += 1;
        if matches!(command, Command::Delete) {
            let _ = reply.send(Box::pin(self.delete()).await);
            return;
        }
        let was_loaded = self.log.is_some();
        let log = match self.load().await {
            Ok(log) => log,
            Err(error) => {
                let _ = reply.send(Err(error.clone().into()));
                return self.give_up(&error);
            }
        };
        // With a log that has failed the reply is dropped, and the command comes again to a fresh actor.
        let Ok((outcome, barrier, idle_length)) = log.write(None, |book| {
            let length = book.entries().len();
            let outcome = record(book, command);
            (outcome, book.barrier(), (book.entries().len() == length).then_some(length as Seq))
        }) else {
            return;
        };
        // Another process may have taken an idle session. A write would have found that out; this did not write.
        if let Some(length) = idle_length.filter(|_| was_loaded && log.is_at_rest()) {
            let stored = self.shared.store.session(&self.session).await;
            if !stored.is_ok_and(|stored| stored.is_some_and(|stored| stored.last_seq == length)) {
                return self.unload();
            }
        }
        drop(admission);
        let _ = reply.send(outcome.map(|mut outcome| {
            outcome.feed = outcome.runs.first().and_then(|run| log.feed(run));
            Accepted { outcome, once_durable: Some((log, barrier)) }
        }));
    }

    async fn delete(&mut self) -> Result<Accepted> {
        let deleted = self.cancel_and_delete().await;
        match &deleted {
            Ok(()) => self.unload(),
            Err(error) => self.give_up(error),
        }
        deleted?;
        if let Some(outputs) = self.shared.outputs_of(&self.session) {
            let _ = tokio::fs::remove_dir_all(outputs).await;
        }
        Ok(Accepted { outcome: Outcome::default(), once_durable: None })
    }

    /// A session that is too damaged to load can be deleted too.
    async fn cancel_and_delete(&mut self) -> StoreResult<()> {
        if let Ok(log) = self.load().await {
            let barrier = log.write(None, |book| {
                book.cancel_all(Code::Cancelled, "the session was deleted");
                book.barrier()
            })?;
            log.durable(barrier).await?;
        }
        self.shared.store.delete(&self.session).await.map(drop)
    }

    /// Brings the agent, the timer and the actor's own life in line with the log.
    async fn review(&mut self) -> Result<(), ActorProcessingErr> {
        let Some(log) = self.log.clone() else { return Ok(()) };
        if let Some(failure) = log.failure() {
            self.give_up(&failure);
            return Ok(());
        }
        let (is_moving, deadline, is_worth_keeping) = log.read(|book| {
            let run = book.active().filter(|_| book.is_claimed());
            let is_between_runs = book.is_claimed() && book.active().is_none();
            (run.is_some_and(RunState::is_moving), run.and_then(RunState::deadline), is_between_runs)
        });
        if is_moving {
            self.agents.start(&log, self.myself.get_cell(), &[AgentPath::ROOT]).await?;
        }
        if deadline != self.deadline.as_ref().map(|(at, _)| *at) {
            self.deadline = deadline.map(|at| (at, self.wake_at(at)));
        }
        match (log.is_at_rest(), is_worth_keeping) {
            (true, false) => self.unload(),
            (true, true) if self.rested_turn != self.turn => {
                self.rested_turn = self.turn;
                self.shared
                    .sessions
                    .send(SessionsMessage::Idle { actor: self.myself.clone(), turn: self.turn });
            }
            _ => {}
        }
        Ok(())
    }

    fn wake_at(&self, deadline: Timestamp) -> OwnedTask {
        let myself = self.myself.clone();
        OwnedTask::spawn(async move {
            tokio::time::sleep(Duration::from_millis(deadline.saturating_sub(now()))).await;
            let _ = myself.cast(SessionMessage::Deadline);
        })
    }

    /// Stops for good. The next command loads the session again.
    fn unload(&mut self) {
        self.owned.store(false, Ordering::Release);
        self.stop();
    }

    /// Stops after a failure of the store. The supervisor tries again if there may be a run to continue.
    fn give_up(&mut self, failure: &StoreError) {
        if matches!(failure, StoreError::Unavailable(_) | StoreError::Damaged(_)) {
            tracing::warn!(session = %self.session, "{failure}");
        }
        match failure {
            StoreError::Owned | StoreError::Damaged(_) => self.unload(),
            StoreError::Stale | StoreError::Duplicate | StoreError::Unavailable(_) => self.stop(),
        }
    }

    fn stop(&mut self) {
        self.close_log();
        self.myself.stop(None);
    }

    fn close_log(&mut self) {
        if let Some(log) = self.log.take() {
            log.close(StoreError::Unavailable("the session was restarted; try again".into()));
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.close_log();
    }
}

fn record(book: &mut Book, command: Command) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    match command {
        Command::Submit(submission) => {
            let run = book.submit(&submission)?;
            let last = book.entries().last().filter(|_| run != submission.run);
            outcome.joined_at = last.map(|entry| EventId::after(entry.epoch, entry.seq));

            outcome.runs.push(run);
        }
        Command::Cancel(Some(run)) => outcome.runs.extend(book.cancel(&run).then_some(run)),
        Command::Cancel(None) => {
            outcome.runs = book.ledger().unfinished().map(|run| run.id.clone()).collect();
            book.cancel_all(Code::Cancelled, "the run was cancelled");
        }
        Command::Answer { run, call, answer, by } => book.answer(&run, &call, answer, &by)?,
        Command::Resume { even_attended, panic } => {
            if book.is_abandoned() && (even_attended || !book.awaits_its_user()) {
                book.recover(&AgentPath::ROOT, panic);
            }
            outcome.runs.extend(book.active().map(|run| run.id.clone()));
        }
        Command::Delete => {}
    }
    Ok(outcome)
}

#[cfg_attr(feature = "ractor-async-trait", async_trait::async_trait)]
impl Actor for Session {
    type Msg = SessionMessage;
    type State = State;
    type Arguments = SessionArguments;

    async fn pre_start(
        &self,
        myself: ActorRef<SessionMessage>,
        arguments: SessionArguments,
    ) -> Result<State, ActorProcessingErr> {
        let SessionArguments { shared, session, owned, place } = arguments;
        Ok(State {
            _listing: shared.registry.list(myself.get_id(), place, "session", session.to_string()),
            shared,
            session,
            myself,
            owned,
            log: None,
            agents: Brood::default(),
            turn: 0,
            rested_turn: 0,
            deadline: None,
        })
    }

    async fn handle(
        &self,
        _: ActorRef<SessionMessage>,
        message: SessionMessage,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match (message, state.log.clone()) {
            (SessionMessage::Command(delivery), _) => state.obey(delivery).await,
            (SessionMessage::Deadline, Some(log)) => {
                state.deadline = None;
                let _ = log.write(None, Book::enforce_deadline);
            }
            (SessionMessage::Unload { turn }, _) if turn == state.turn => state.unload(),
            (SessionMessage::Park(_parking), Some(log)) => {
                let parked = log.write(None, |book| {
                    book.park("the runtime was stopped; the run continues when it starts again".into());
                    book.barrier()
                });
                let _ = log.durable(parked.unwrap_or(0)).await;
                state.unload();
            }
            _ => {}
        }
        state.review().await
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<SessionMessage>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        if let (Some(exit), Some(log)) = (Exit::of(event), &state.log)
            && let Some(backoff) = state.agents.bury(log, exit)
        {
            myself.send_after(backoff, || SessionMessage::Review);
        }
        Ok(())
    }
}
