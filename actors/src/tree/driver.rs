//! The actor of every kind of agent: it feeds a machine, carries out its effects, and supervises its children.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use omni_core::machine::{Effect, Input};
use omni_core::{AgentPath, Book, Seq};
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, SpawnErr, SupervisionEvent};

use super::Exit;
use super::brood::Brood;
use super::registry::{Listing, Place};
use crate::log::Log;
use crate::role::{Attempt, Role};
use crate::task::{OwnedTask, catch_panic};

pub(crate) enum AgentMessage {
    /// There is mail in the log, or a child's backoff is over.
    Wake,
    /// The result of the attempt that the entry at this position started, or the message of its panic.
    Done(Seq, Result<Input, String>),
}

pub(super) fn spawn(
    log: Arc<Log>,
    path: AgentPath,
    parent: ActorCell,
    place: Place,
) -> BoxFuture<'static, Result<ActorCell, SpawnErr>> {
    Box::pin(async move { Ok(parent.spawn_linked(None, Driver, (log, path, place)).await?.0.get_cell()) })
}

struct Driver;

struct State {
    log: Arc<Log>,
    path: AgentPath,
    /// The machine, with the name of the definition that made it.
    role: Option<(String, Box<dyn Role>)>,
    tasks: Vec<(Seq, OwnedTask)>,
    children: Brood,
    _listing: Listing,
}

/// What the journal calls for, once the machine has decided all that it can.
#[derive(Default)]
struct Orders {
    effects: Vec<(Seq, Effect)>,
    /// The entry that must be durable before any effect starts.
    barrier: Seq,
    in_flight: Vec<Seq>,
    children: Vec<AgentPath>,
}

impl State {
    fn decide(&mut self, book: &mut Book, mut result: Option<(Seq, Input)>) -> Orders {
        let mut orders = Orders::default();
        // A root agent that finishes one run goes straight on to the next.
        let mut driven = None;
        while let Some(run) =
            book.active().map(|run| run.id.clone()).filter(|run| driven.as_ref() != Some(run))
        {
            if let Err(reason) = self.cast_role(book) {
                book.park(reason);
            } else if let Some((_, role)) = &mut self.role {
                orders.effects = role.drive(&self.log.shared, book, &self.path, result.take());
            }
            driven = Some(run);
        }
        orders.barrier = book.barrier();
        for (path, agent) in
            book.active().filter(|run| run.parked.is_none()).iter().flat_map(|run| run.subtree(&self.path))
        {
            match path.depth() - self.path.depth() {
                0 => orders.in_flight.extend(agent.in_flight()),
                1 => orders.children.push(path.clone()),
                _ => {}
            }
        }
        orders
    }

    /// Makes sure that the machine is of the definition that the journal names.
    fn cast_role(&mut self, book: &mut Book) -> Result<(), String> {
        let Some((run, me)) = book.active().and_then(|run| Some((run, run.agents.get(&self.path)?))) else {
            return Ok(());
        };
        let name = &me.definition;
        if self.role.as_ref().is_some_and(|(cast, _)| cast == name) {
            return Ok(());
        }
        let definition = self.log.shared.definitions.get(name);
        let definition = definition
            .ok_or_else(|| format!("the run is parked until an agent named {name} is defined again"))?;
        if self.path.is_root() && definition.kind() != run.spec.kind {
            return Err(format!("the run is parked until {name} is of the kind `{}` again", run.spec.kind));
        }
        self.role = Some((name.clone(), definition.clone().role()));
        book.enrol(&self.path);
        Ok(())
    }

    fn start(&mut self, myself: &ActorRef<AgentMessage>, stamp: Seq, effect: Effect, barrier: Seq) {
        let attempt = Attempt { log: self.log.clone(), agent: self.path.clone(), stamp };
        let Some(work) = self.role.as_ref().and_then(|(_, role)| role.perform(effect, attempt)) else {
            return;
        };
        let (log, myself) = (self.log.clone(), myself.clone());
        let task = OwnedTask::spawn(async move {
            if log.durable(barrier).await.is_ok() {
                let _ = myself.cast(AgentMessage::Done(stamp, catch_panic(work).await));
            }
        });
        self.tasks.push((stamp, task));
    }
}

#[cfg_attr(feature = "ractor-async-trait", async_trait::async_trait)]
impl Actor for Driver {
    type Msg = AgentMessage;
    type State = State;
    type Arguments = (Arc<Log>, AgentPath, Place);

    async fn pre_start(
        &self,
        myself: ActorRef<AgentMessage>,
        (log, path, place): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let _listing = log.shared.registry.list(myself.get_id(), place, "agent", path.to_string());
        log.listen(path.clone(), myself);
        Ok(State { log, path, role: None, tasks: Vec::new(), children: Brood::default(), _listing })
    }

    async fn handle(
        &self,
        myself: ActorRef<AgentMessage>,
        message: AgentMessage,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let result = match message {
            AgentMessage::Wake => None,
            AgentMessage::Done(stamp, outcome) => Some((stamp, outcome?)),
        };
        let (log, path) = (state.log.clone(), state.path.clone());
        // With a log that has failed there are no orders, so all work stops.
        let orders = log.write(Some(&path), |book| state.decide(book, result)).unwrap_or_default();
        state.tasks.retain(|(stamp, _)| orders.in_flight.contains(stamp));
        for (stamp, effect) in
            orders.effects.into_iter().filter(|(stamp, _)| orders.in_flight.contains(stamp))
        {
            state.start(&myself, stamp, effect, orders.barrier);
        }
        state.children.keep_only(&orders.children);
        Ok(state.children.start(&log, myself.get_cell(), &orders.children).await?)
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<AgentMessage>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        if let Some(backoff) = Exit::of(event).and_then(|exit| state.children.bury(&state.log, exit)) {
            myself.send_after(backoff, || AgentMessage::Wake);
        }
        Ok(())
    }
}
