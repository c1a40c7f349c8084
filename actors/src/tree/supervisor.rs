//! The top of the tree: supervisors whose children are fixed, and are restarted for as long as the system runs.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use omni_core::{Code, Error, Result};
use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, SpawnErr, SupervisionEvent};

use super::gateway::Gateway;
use super::journal::Journal;
use super::registry::{Listing, Place};
use super::sessions::Sessions;
use super::tool_provider::ToolProvider;
use super::{Exit, backoff};
use crate::shared::Shared;

/// Starts the whole tree, and returns its root.
pub(crate) async fn start(shared: Arc<Shared>) -> Result<ActorCell> {
    let system = Supervisor {
        kind: "system",
        members: &[Member::Journal, Member::ToolProviders, Member::Sessions, Member::Gateway],
    };
    let spawned = Actor::spawn(None, system, (shared, Place { parent: None, restarts: 0 })).await;
    let (root, _) =
        spawned.map_err(|error| Error::new(Code::Internal, format!("the actors did not start: {error}")))?;
    Ok(root.get_cell())
}

#[derive(Clone, Copy, Debug)]
enum Member {
    Journal,
    Gateway,
    Sessions,
    ToolProviders,
    LocalTools,
}

impl Member {
    fn spawn(
        self,
        shared: Arc<Shared>,
        parent: ActorCell,
        restarts: u32,
    ) -> BoxFuture<'static, Result<ActorId, SpawnErr>> {
        let arguments = (shared, Place { parent: Some(parent.get_id()), restarts });
        Box::pin(async move {
            Ok(match self {
                Self::Journal => parent.spawn_linked(None, Journal, arguments).await?.0.get_id(),
                Self::Gateway => parent.spawn_linked(None, Gateway, arguments).await?.0.get_id(),
                Self::Sessions => parent.spawn_linked(None, Sessions, arguments).await?.0.get_id(),
                Self::LocalTools => parent.spawn_linked(None, ToolProvider, arguments).await?.0.get_id(),
                Self::ToolProviders => {
                    let providers = Supervisor { kind: "tool_providers", members: &[Self::LocalTools] };
                    parent.spawn_linked(None, providers, arguments).await?.0.get_id()
                }
            })
        })
    }
}

struct Supervisor {
    kind: &'static str,
    members: &'static [Member],
}

struct Child {
    member: Member,
    actor: ActorId,
    restarts: u32,
}

struct State {
    shared: Arc<Shared>,
    children: Vec<Child>,
    _listing: Listing,
}

/// The child that ended, whose backoff is over.
struct Restart(ActorId);

#[cfg_attr(feature = "ractor-async-trait", async_trait::async_trait)]
impl Actor for Supervisor {
    type Msg = Restart;
    type State = State;
    type Arguments = (Arc<Shared>, Place);

    async fn pre_start(
        &self,
        myself: ActorRef<Restart>,
        (shared, place): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let _listing = shared.registry.list(myself.get_id(), place, self.kind, self.kind.into());
        let mut children = Vec::new();
        for &member in self.members {
            let actor = member.spawn(shared.clone(), myself.get_cell(), 0).await?;
            children.push(Child { member, actor, restarts: 0 });
        }
        Ok(State { shared, children, _listing })
    }

    async fn handle(
        &self,
        myself: ActorRef<Restart>,
        Restart(ended): Restart,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        if let Some(child) = state.children.iter_mut().find(|child| child.actor == ended) {
            child.actor = child.member.spawn(state.shared.clone(), myself.get_cell(), child.restarts).await?;
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Restart>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let Some(Exit { actor, panic }) = Exit::of(event) else { return Ok(()) };
        if let Some(child) = state.children.iter_mut().find(|child| child.actor == actor) {
            child.restarts = child.restarts.saturating_add(1);
            tracing::error!(member = ?child.member, panic, "an actor ended, and is being restarted");
            myself.send_after(backoff(child.restarts), move || Restart(actor));
        }
        Ok(())
    }
}
