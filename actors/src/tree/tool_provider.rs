//! Runs the tools that live in this process, each call in a task of its own.

use std::sync::Arc;

use omni_core::{CallContext, Json, Tool, ToolError, ToolOutput};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::registry::{Listing, Place};
use crate::shared::Shared;
use crate::task::catch_panic;

/// One call. It is stopped when the receiver of `reply` is dropped.
pub(crate) struct ToolJob {
    pub tool: Arc<dyn Tool>,
    pub arguments: Json,
    pub context: CallContext,
    pub reply: oneshot::Sender<Result<ToolOutput, ToolError>>,
}

impl ToolJob {
    async fn run(mut self) {
        let call = catch_panic(async { self.tool.call(&self.arguments, &self.context).await });
        let outcome = tokio::select! {
            biased;
            () = self.reply.closed() => return,
            outcome = call => outcome,
        };
        let _ = self
            .reply
            .send(outcome.unwrap_or_else(|panic| Err(ToolError(format!("The tool crashed: {panic}")))));
    }
}

pub(super) struct ToolProvider;

pub(super) struct State {
    calls: JoinSet<()>,
    _listing: Listing,
}

#[cfg_attr(feature = "ractor-async-trait", async_trait::async_trait)]
impl Actor for ToolProvider {
    type Msg = ToolJob;
    type State = State;
    type Arguments = (Arc<Shared>, Place);

    async fn pre_start(
        &self,
        myself: ActorRef<ToolJob>,
        (shared, place): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let _listing = shared.registry.list(myself.get_id(), place, "tool_provider", "built-in".into());
        shared.tool_provider.fill(myself);
        Ok(State { calls: JoinSet::new(), _listing })
    }

    async fn handle(
        &self,
        _: ActorRef<ToolJob>,
        job: ToolJob,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        while state.calls.try_join_next().is_some() {}
        state.calls.spawn(job.run());
        Ok(())
    }
}
