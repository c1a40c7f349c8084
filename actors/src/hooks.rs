//! Places where an embedder's code runs.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use omni_core::ledger::RunState;
use omni_core::{
    CallContext, Code, Content, Error, Json, ModelRequest, Reply, RunId, RunReport, SessionId, ToolResult,
    UserId,
};

use crate::log::Feed;
use crate::shared::Shared;
use crate::task::catch_panic;

/// Code that runs before a run, around each model and tool call, and after a run. Every method is optional.
///
/// What a hook returns is recorded, so a replay does not call it again. A call that a crash loses is
/// made again, with its hooks.
#[async_trait]
pub trait Hooks: Send + Sync + 'static {
    /// May change or refuse a message before it is stored. A message that joins a running run comes here too.
    async fn before_run(&self, _run: &RunInfo, _input: &mut Content) -> Result<(), Refusal> {
        Ok(())
    }

    /// A refusal fails the run.
    async fn before_model(&self, _run: &RunInfo, _request: &ModelRequest) -> Result<(), Refusal> {
        Ok(())
    }

    /// May change the reply before it is stored and its calls are judged. A refusal fails the run.
    async fn after_model(&self, _run: &RunInfo, _reply: &mut Reply) -> Result<(), Refusal> {
        Ok(())
    }

    /// Whether readers must see none of a reply until `after_model` has passed it.
    fn holds_back_text(&self) -> bool {
        false
    }

    /// A refusal, or a panic, fails the call without running it, and the model is told.
    async fn before_tool(&self, _call: &CallContext, _tool: &str, _arguments: &Json) -> Result<(), Refusal> {
        Ok(())
    }

    /// May change the result before it is stored. A panic withholds the result.
    async fn after_tool(&self, _call: &CallContext, _tool: &str, _result: &mut ToolResult) {}

    /// Called once the run's end is stored, and so at most once.
    async fn after_run(&self, _run: &RunInfo, _report: &RunReport) {}
}

/// The run that a hook is called for.
#[derive(Clone, Debug)]
pub struct RunInfo {
    pub run: RunId,
    pub session: SessionId,
    pub user: UserId,
    pub agent: String,
    /// The caller's `context`, which the model never sees.
    pub context: Option<Json>,
}

impl RunInfo {
    pub(crate) fn of(run: &RunState, session: &SessionId, user: UserId) -> Self {
        let (agent, context) = (run.spec.agent.clone(), run.spec.context.clone());
        Self { run: run.id.clone(), session: session.clone(), user, agent, context }
    }
}

/// A hook's reason for saying no.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal(pub String);

impl<T: Into<String>> From<T> for Refusal {
    fn from(reason: T) -> Self {
        Self(reason.into())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Refusal {
    pub(crate) fn into_error(self) -> Error {
        Error::new(Code::HookRefused, self.0)
    }
}

pub(crate) async fn before_run(shared: &Shared, run: &RunInfo, input: &mut Content) -> Result<(), Error> {
    for hooks in &shared.hooks {
        let outcome = catch_panic(async { hooks.before_run(run, input).await }).await;
        let verdict = outcome
            .map_err(|panic| Error::new(Code::Crashed, format!("a before_run hook panicked: {panic}")))?;
        verdict.map_err(Refusal::into_error)?;
    }
    Ok(())
}

pub(crate) fn after_run(shared: &Arc<Shared>, feed: &Feed) {
    if shared.hooks.is_empty() {
        return;
    }
    let Some(run) = feed.read(|source| RunState::replay(source.entries.iter().map(Arc::as_ref))) else {
        return;
    };
    let (info, report) = (RunInfo::of(&run, &feed.session, feed.user.clone()), run.report(&feed.session));
    let (shared, farewell) = (shared.clone(), shared.farewells.take(1));
    tokio::spawn(async move {
        for hooks in &shared.hooks {
            if let Err(panic) = catch_panic(async { hooks.after_run(&info, &report).await }).await {
                tracing::error!(run = %info.run, panic, "an after_run hook panicked");
            }
        }
        drop(farewell);
    });
}
