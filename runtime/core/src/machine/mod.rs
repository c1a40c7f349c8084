//! The shape that every kind of agent has, and the single agent in that shape.

mod agent;
mod budget;
mod calls;
mod history;
mod remedy;
mod tidy;

use std::sync::Arc;

pub use agent::{AgentMachine, AgentRules};
pub use history::History;
pub use tidy::tidy_reply;

use crate::journal::{Compaction, Replied, Waste};
use crate::ledger::{Activity, RunState};
use crate::{
    AgentPath, CallId, Content, Entry, ModelError, Prefix, Record, Result, Text, ToolCall, ToolResult,
};

/// Decides what an agent does next, with no I/O, clock or randomness. [`crate::Book::drive`] runs it.
pub trait Machine {
    /// The settings that decisions depend on. They may differ after a restart.
    type Rules;

    /// The only way in which state changes, so that replaying the journal rebuilds it exactly.
    fn apply(&mut self, fact: &Fact);

    /// The next thing to record, if there is one. It is applied before the machine is asked again.
    fn decide(&self, input: Input, rules: &Self::Rules, view: View<'_>) -> Option<Action>;
}

/// What an entry means for one agent.
#[derive(Clone, Debug)]
pub enum Fact {
    /// A task begins.
    Task(Content),
    /// More input for the task.
    Steer(Content),
    /// A child has finished.
    Returned { child: AgentPath, outcome: Result<Text> },
    /// An entry under the agent's own path, written by it or for it.
    Own(Arc<Entry>),
}

#[derive(Clone, Debug)]
pub enum Input {
    /// Nothing has come in: carry on if you can.
    Advance,
    Replied(Box<Replied>),
    /// `jitter` is a random number from 0 to 1.
    ModelFailed {
        error: ModelError,
        jitter: f64,
        wasted: Option<Waste>,
    },
    Compacted(Box<Compaction>),
    ToolDone {
        call: CallId,
        result: ToolResult,
    },
}

/// The ledger, as one agent sees it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub run: &'a RunState,
    pub me: &'a Activity,
}

#[derive(Clone, Debug)]
pub struct Action {
    pub record: Record,
    /// Stamped with the record's position, and started only once the journal allows.
    pub effect: Option<Effect>,
    /// The prefix that the record names, to be stored with it.
    pub prefix: Option<Arc<Prefix>>,
}

impl Action {
    fn with_effect(record: Record, effect: Effect) -> Self {
        Self { effect: Some(effect), ..record.into() }
    }
}

impl From<Record> for Action {
    fn from(record: Record) -> Self {
        Self { record, effect: None, prefix: None }
    }
}

#[derive(Clone, Debug)]
pub enum Effect {
    CallModel(ModelCall),
    Compact(ModelCall, Compacting),
    RunTool(ToolCall),
}

#[derive(Clone, Debug)]
pub struct ModelCall {
    /// The hash of the prefix to use.
    pub prefix: Arc<str>,
    pub history: History,
    /// Which of the agent's models to ask: 0, or a fallback.
    pub model: usize,
    pub without_media: bool,
    pub estimated_tokens: u64,
    pub max_output_tokens: Option<u64>,
    pub delay_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Compacting {
    /// The tokens that a request may have.
    pub limit: u64,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Count exactly, and drop old tool output if there are more tokens than this.
    TrimAbove(u64),
    /// The provider has refused the request as too long, so even the newest output may be cut.
    TrimHard,
    /// Summarise. Before the trimming there were this many tokens.
    Summarise(u64),
}

/// About how many tokens `bytes` of text make. Most text makes fewer, so budgets err on the safe side.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(3) as u64
}
