//! What all the actors of one system can reach.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use dashmap::DashMap;
use omni_core::{Code, Error, RunId, SessionId, Store, Timestamp, fingerprint};
use parking_lot::RwLock;
use ractor::{ActorRef, Message};
use tokio::sync::{Notify, watch};
use uuid::Uuid;

use crate::hooks::Hooks;
use crate::log::Feeds;
use crate::policy::Gatekeeper;
use crate::role::Definition;
use crate::system::Limits;
use crate::tree::{Delivery, JournalMessage, Registry, Resident, SessionsMessage, ToolJob};

pub(crate) struct Shared {
    pub store: Arc<dyn Store>,
    pub definitions: BTreeMap<String, Arc<dyn Definition>>,
    pub default_agent: Option<String>,
    pub hooks: Vec<Arc<dyn Hooks>>,
    pub gatekeeper: Arc<Gatekeeper>,
    pub limits: Limits,
    pub workspace: Option<PathBuf>,
    pub outputs: Option<PathBuf>,
    pub attended: bool,
    pub announces: bool,

    pub journal: Slot<JournalMessage>,
    pub gateway: Slot<Delivery>,
    pub sessions: Slot<SessionsMessage>,
    pub tool_provider: Slot<ToolJob>,
    /// The sessions that are loaded.
    pub directory: DashMap<SessionId, Resident>,
    pub feeds: Arc<Feeds>,
    pub registry: Arc<Registry>,

    /// Runs that are being admitted, queued behind a moving run, or moving.
    pub live_runs: Arc<Gauge>,
    /// `after_run` hooks in progress.
    pub farewells: Arc<Gauge>,
    pub phase: watch::Sender<Phase>,
    /// Signalled when a run is marked as unannounced.
    pub news: Notify,
    /// Signalled when another process may have changed the store.
    pub foreign_changes: Notify,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Serving,
    /// No new runs.
    Draining,
    /// No new commands.
    Parking,
    Closed,
}

impl Shared {
    pub(crate) fn has_reached(&self, phase: Phase) -> bool {
        *self.phase.borrow() >= phase
    }

    pub(crate) async fn reached(&self, phase: Phase) {
        let _ = self.phase.subscribe().wait_for(|now| *now >= phase).await;
    }

    pub(crate) fn advance(&self, phase: Phase) {
        self.phase.send_modify(|now| *now = phase.max(*now));
    }

    pub(crate) fn outputs_of(&self, session: &SessionId) -> Option<Arc<Path>> {
        Some(self.outputs.as_ref()?.join(fingerprint(session.as_str())).into())
    }
}

/// The address of whichever actor has a job now, since a restart gives it a new one.
pub(crate) struct Slot<M>(RwLock<Option<ActorRef<M>>>);

impl<M> Default for Slot<M> {
    fn default() -> Self {
        Self(RwLock::new(None))
    }
}

impl<M: Message> Slot<M> {
    pub(crate) fn fill(&self, actor: ActorRef<M>) {
        *self.0.write() = Some(actor);
    }

    /// While the actor is down the message is dropped, which whoever waits for its reply notices.
    pub(crate) fn send(&self, message: M) {
        if let Some(actor) = &*self.0.read() {
            let _ = actor.cast(message);
        }
    }
}

/// A count of things in progress.
#[derive(Default)]
pub(crate) struct Gauge {
    count: AtomicUsize,
    emptied: Notify,
}

/// A share of a [`Gauge`], given back when dropped.
pub(crate) struct Share {
    gauge: Arc<Gauge>,
    size: usize,
}

impl Gauge {
    pub(crate) fn count(&self) -> usize {
        self.count.load(Ordering::Acquire)
    }

    pub(crate) fn take(self: &Arc<Self>, size: usize) -> Share {
        self.count.fetch_add(size, Ordering::AcqRel);
        Share { gauge: self.clone(), size }
    }

    pub(crate) async fn emptied(&self) {
        loop {
            let emptied = self.emptied.notified();
            if self.count() == 0 {
                return;
            }
            emptied.await;
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.size > 0 && self.gauge.count.fetch_sub(self.size, Ordering::AcqRel) == self.size {
            self.gauge.emptied.notify_waiters();
        }
    }
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Timestamp)
}

pub(crate) fn new_run_id() -> RunId {
    RunId::from_number(Uuid::now_v7().as_u128())
}

/// A session id that no other session has.
pub fn new_session_id() -> SessionId {
    SessionId::from_number(Uuid::now_v7().as_u128())
}

pub(crate) fn shutting_down() -> Error {
    Error::new(
        Code::ShuttingDown,
        "the runtime is shutting down; unfinished runs continue when it starts again",
    )
}
