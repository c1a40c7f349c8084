//! Supervises the loaded sessions: opens them on demand, reopens those that fail, and unloads idle ones.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use omni_core::SessionId;
use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, ActorStatus, SpawnErr, SupervisionEvent};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::registry::{Listing, Place};
use super::session::{Session, SessionArguments};
use super::{Command, Delivery, Exit, SessionMessage, backoff, patrol};
use crate::shared::{Phase, Shared};
use crate::task::OwnedTask;

/// Idle sessions stay loaded for their next message, but only the latest few, and not for long.
const MAX_IDLE_SESSIONS: usize = 64;
const MAX_IDLE_TIME: Duration = Duration::from_secs(30);
/// A session that panics this often is left alone until someone sends it a command.
const MAX_PANICS: u32 = 8;

pub(crate) enum SessionsMessage {
    /// A command for a session that was not loaded.
    Open(Delivery),
    Reopen {
        session: SessionId,
        restarts: u32,
        panic: Option<String>,
    },
    /// A session has come to rest after its command number `turn`.
    Idle {
        actor: ActorRef<SessionMessage>,
        turn: u64,
    },
    UnloadOld,
    /// Each session keeps a clone of the sender until it has parked.
    ParkAll(mpsc::Sender<()>),
}

/// A session's entry in the directory.
pub(crate) struct Resident {
    actor: ActorRef<SessionMessage>,
    restarts: u32,
    /// Whether the store may hold a run that is this system's to continue.
    owned: Arc<AtomicBool>,
}

impl Resident {
    pub(super) fn living(&self) -> Option<ActorRef<SessionMessage>> {
        (self.actor.get_status() < ActorStatus::Draining).then(|| self.actor.clone())
    }
}

pub(super) struct Sessions;

pub(super) struct State {
    shared: Arc<Shared>,
    myself: ActorRef<SessionsMessage>,
    children: HashMap<ActorId, (SessionId, Arc<AtomicBool>, u32)>,
    idle: VecDeque<(Instant, ActorRef<SessionMessage>, u64)>,
    _patrol: OwnedTask,
    _listing: Listing,
}

impl State {
    async fn deliver(&mut self, delivery: Delivery, restarts: u32) -> Result<(), SpawnErr> {
        if self.shared.has_reached(Phase::Parking) {
            return Ok(());
        }
        let session = &delivery.session;
        let loaded = self.shared.directory.get(session).and_then(|resident| resident.living());
        let actor = match loaded {
            Some(actor) => actor,
            None => {
                let owned = Arc::new(AtomicBool::new(matches!(delivery.command, Command::Resume { .. })));
                let arguments = SessionArguments {
                    shared: self.shared.clone(),
                    session: session.clone(),
                    owned: owned.clone(),
                    place: Place { parent: Some(self.myself.get_id()), restarts },
                };
                let (actor, _) =
                    Actor::spawn_linked(None, Session, arguments, self.myself.get_cell()).await?;
                self.children.insert(actor.get_id(), (session.clone(), owned.clone(), restarts));
                self.shared
                    .directory
                    .insert(session.clone(), Resident { actor: actor.clone(), restarts, owned });
                actor
            }
        };
        let _ = actor.cast(SessionMessage::Command(delivery));
        Ok(())
    }

    fn reopen_later(&self, session: SessionId, restarts: u32, panic: Option<String>) {
        let restarts = restarts.saturating_add(1);
        if panic.is_some() {
            tracing::error!(%session, panic, restarts, "a session panicked");
        }
        if panic.is_none() || restarts <= MAX_PANICS {
            self.myself.send_after(backoff(restarts), move || SessionsMessage::Reopen {
                session,
                restarts,
                panic,
            });
        }
    }

    fn unload_old(&mut self) {
        while let Some((since, actor, turn)) = self.idle.front()
            && (self.idle.len() > MAX_IDLE_SESSIONS || since.elapsed() > MAX_IDLE_TIME)
        {
            let _ = actor.cast(SessionMessage::Unload { turn: *turn });
            self.idle.pop_front();
        }
    }
}

#[cfg_attr(feature = "ractor-async-trait", async_trait::async_trait)]
impl Actor for Sessions {
    type Msg = SessionsMessage;
    type State = State;
    type Arguments = (Arc<Shared>, Place);

    async fn pre_start(
        &self,
        myself: ActorRef<SessionsMessage>,
        (shared, place): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let state = State {
            _listing: shared.registry.list(myself.get_id(), place, "sessions", "sessions".into()),
            _patrol: OwnedTask::spawn(patrol::run(shared.clone())),
            shared,
            myself: myself.clone(),
            children: HashMap::new(),
            idle: VecDeque::new(),
        };
        // Any that are listed died with this actor's predecessor.
        state.shared.directory.retain(|session, resident| {
            if resident.owned.load(Ordering::Acquire) {
                state.reopen_later(session.clone(), resident.restarts, None);
            }
            false
        });
        state.shared.sessions.fill(myself);
        Ok(state)
    }

    async fn handle(
        &self,
        _: ActorRef<SessionsMessage>,
        message: SessionsMessage,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            SessionsMessage::Open(delivery) => state.deliver(delivery, 0).await?,
            SessionsMessage::Reopen { session, restarts, panic } => {
                let command = Command::Resume { even_attended: true, panic };
                let (reply, _) = oneshot::channel();
                state.deliver(Delivery { session, command, admission: None, reply }, restarts).await?;
            }
            SessionsMessage::Idle { actor, turn } => {
                state.idle.push_back((Instant::now(), actor, turn));
                state.unload_old();
            }
            SessionsMessage::UnloadOld => state.unload_old(),
            SessionsMessage::ParkAll(parking) => {
                for resident in &state.shared.directory {
                    let _ = resident.actor.cast(SessionMessage::Park(parking.clone()));
                }
            }
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<SessionsMessage>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let Some(Exit { actor, panic }) = Exit::of(event) else { return Ok(()) };
        if let Some((session, owned, restarts)) = state.children.remove(&actor) {
            state.shared.directory.remove_if(&session, |_, resident| resident.actor.get_id() == actor);
            if owned.load(Ordering::Acquire) {
                state.reopen_later(session, restarts, panic);
            }
        }
        Ok(())
    }
}
