//! What the driver needs from each kind of agent.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use omni_core::machine::{Effect, Input};
use omni_core::{AgentPath, Book, Result, RunSpec, Seq, ToolSpec};

use crate::log::Log;
use crate::shared::Shared;

/// Something that can be run, registered under a name.
pub(crate) trait Definition: Send + Sync {
    /// The kind of machine. A run parks if its definition comes back as another kind.
    fn kind(&self) -> &'static str;

    fn info(&self) -> AgentInfo;

    /// Refuses a run that this definition could not carry out.
    fn admit(&self, spec: &RunSpec) -> Result<()>;

    /// A machine that has yet to apply anything.
    fn role(self: Arc<Self>) -> Box<dyn Role>;
}

/// A machine, together with the means to carry out its effects.
pub(crate) trait Role: Send {
    /// Calls [`Book::drive`] with the machine and its rules. The log's lock is held.
    fn drive(
        &mut self,
        shared: &Shared,
        book: &mut Book,
        path: &AgentPath,
        result: Option<(Seq, Input)>,
    ) -> Vec<(Seq, Effect)>;

    /// The work for an effect of the last `drive`, unless its run is over. It must do nothing until polled.
    fn perform(&self, effect: Effect, attempt: Attempt) -> Option<BoxFuture<'static, Input>>;
}

pub(crate) struct Attempt {
    pub log: Arc<Log>,
    pub agent: AgentPath,
    /// The position of the entry that started it.
    pub stamp: Seq,
}

/// Something that a system can run.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentInfo {
    pub name: String,
    pub kind: &'static str,
    pub description: String,
    pub model: Option<String>,
    pub tools: Vec<ToolSpec>,
}
