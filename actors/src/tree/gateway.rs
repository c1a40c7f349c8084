//! Admits a command, and finds its session.

use std::sync::Arc;

use omni_core::{Code, Error, Result};
use ractor::{Actor, ActorProcessingErr, ActorRef};

use super::registry::{Listing, Place};
use super::{Command, Delivery, SessionMessage, SessionsMessage};
use crate::shared::{Phase, Share, Shared, shutting_down};

pub(super) struct Gateway;

pub(super) struct State {
    shared: Arc<Shared>,
    _listing: Listing,
}

fn admit(shared: &Shared) -> Result<Share> {
    if shared.has_reached(Phase::Draining) {
        return Err(shutting_down());
    }
    let limit = shared.limits.max_live_runs;
    if shared.live_runs.count() >= limit {
        return Err(Error::new(
            Code::TooManyRuns,
            format!("{limit} runs are live, which is the limit; try again later"),
        ));
    }
    Ok(shared.live_runs.take(1))
}

#[cfg_attr(feature = "ractor-async-trait", async_trait::async_trait)]
impl Actor for Gateway {
    type Msg = Delivery;
    type State = State;
    type Arguments = (Arc<Shared>, Place);

    async fn pre_start(
        &self,
        myself: ActorRef<Delivery>,
        (shared, place): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let _listing = shared.registry.list(myself.get_id(), place, "gateway", "gateway".into());
        shared.gateway.fill(myself);
        Ok(State { shared, _listing })
    }

    async fn handle(
        &self,
        _: ActorRef<Delivery>,
        mut delivery: Delivery,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let shared = &state.shared;
        if matches!(delivery.command, Command::Submit(_)) {
            match admit(shared) {
                Ok(admission) => delivery.admission = Some(admission),
                Err(refusal) => {
                    let _ = delivery.reply.send(Err(refusal));
                    return Ok(());
                }
            }
        }
        let loaded = shared.directory.get(&delivery.session).and_then(|resident| resident.living());
        match loaded {
            Some(session) => drop(session.cast(SessionMessage::Command(delivery))),
            None => shared.sessions.send(SessionsMessage::Open(delivery)),
        }
        Ok(())
    }
}
