//! The handle that programs hold: it starts, controls and looks up runs.

mod builder;
mod control;
mod history;
mod lookup;
mod submit;

use std::sync::Arc;
use std::time::Duration;

pub use builder::{Limits, SystemBuilder};
pub use history::SessionExport;
use omni_core::{Caller, Code, Error, Result, RunId, SessionId, UserId};
use ractor::ActorCell;
use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;

use crate::role::AgentInfo;
use crate::shared::{Phase, Shared};
use crate::tree::{ActorInfo, SessionsMessage};

/// How long each last step of a shutdown may take before the next goes ahead.
const SHUTDOWN_STEP: Duration = Duration::from_secs(5);
const KEY_LOCKS: usize = 256;

/// A running set of agents with their journal. Clones share it.
///
/// It runs on the host's tokio runtime. When the last clone and the last [`crate::Run`] are dropped, it
/// stops as a crash would; [`Self::shutdown`] is the orderly way.
#[derive(Clone)]
pub struct System {
    tree: Arc<Tree>,
    caller: Caller,
}

struct Tree {
    shared: Arc<Shared>,
    root: ActorCell,
    /// Requests with the same idempotency key take turns.
    key_locks: Vec<Mutex<()>>,
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.shared.advance(Phase::Closed);
        self.root.kill();
    }
}

impl System {
    pub fn builder() -> SystemBuilder {
        SystemBuilder::default()
    }

    fn new(shared: Arc<Shared>, root: ActorCell) -> Self {
        let key_locks = (0..KEY_LOCKS).map(|_| Mutex::new(())).collect();
        Self { tree: Arc::new(Tree { shared, root, key_locks }), caller: Caller::Operator }
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.tree.shared
    }

    /// A handle that acts as `user`, and for which other users' sessions and runs do not exist.
    /// The handle from the builder is the operator's.
    pub fn as_user(&self, user: UserId) -> Self {
        Self { tree: self.tree.clone(), caller: Caller::User(user) }
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// What can be run, the default first.
    pub fn agents(&self) -> Vec<AgentInfo> {
        let mut agents: Vec<_> =
            self.shared().definitions.values().map(|definition| definition.info()).collect();
        agents.sort_by_key(|agent| Some(&agent.name) != self.shared().default_agent.as_ref());
        agents
    }

    /// The live supervision tree. It is for the operator alone.
    pub fn actors(&self) -> Result<ActorInfo> {
        self.require_operator()?;
        self.shared().registry.tree().ok_or_else(crate::shared::shutting_down)
    }

    /// Refuses new runs from now on, and waits up to `grace` for the live ones to end.
    pub async fn drain(&self, grace: Duration) {
        self.shared().advance(Phase::Draining);
        let _ = timeout(grace, self.shared().live_runs.emptied()).await;
    }

    /// Parks the runs that are still going, for the next start; stops the actors; and closes the store.
    pub async fn shutdown(&self) -> Result<()> {
        let shared = self.shared();
        if shared.has_reached(Phase::Closed) {
            return Ok(());
        }
        shared.advance(Phase::Parking);
        let (parking, mut parked) = mpsc::channel(1);
        shared.sessions.send(SessionsMessage::ParkAll(parking));
        let _ = timeout(SHUTDOWN_STEP, parked.recv()).await;
        let _ = timeout(SHUTDOWN_STEP, shared.farewells.emptied()).await;
        let _ = self.tree.root.kill_and_wait(Some(SHUTDOWN_STEP)).await;
        shared.advance(Phase::Closed);
        Ok(shared.store.close().await?)
    }

    #[cfg(test)]
    pub(crate) fn root(&self) -> &ActorCell {
        &self.tree.root
    }

    fn require_operator(&self) -> Result<()> {
        match self.caller {
            Caller::Operator => Ok(()),
            Caller::User(_) => Err(Error::new(Code::Forbidden, "only the operator may do this")),
        }
    }

    /// Whom the caller may act as: a user only as themselves, and the operator as anyone or no one.
    fn acting_user(&self, named: Option<UserId>) -> Result<Option<UserId>> {
        match (&self.caller, named) {
            (Caller::Operator, named) => Ok(named),
            (Caller::User(user), Some(named)) if named != *user => {
                Err(Error::new(Code::Forbidden, format!("user {user} may not act as another user")))
            }
            (Caller::User(user), _) => Ok(Some(user.clone())),
        }
    }
}

pub(crate) fn no_such_run(run: &RunId) -> Error {
    Error::new(Code::NotFound, format!("there is no run {run}"))
}

fn no_such_session(session: &SessionId) -> Error {
    Error::new(Code::NotFound, format!("there is no session {session}"))
}
