//! The journal's entries: the only truth about a session. `docs/journal.md` describes the format.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AgentPath, Answer, AssistantMessage, Block, Budget, CallId, Caller, Content, Effort, Epoch, Error,
    FileChange, Finish, Json, Media, Mode, Question, RunId, RunStatus, Seq, SessionId, Text, Timestamp,
    Usage, UserId, is_default,
};

/// The version of the entries' format. Each session's first entry states it.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub seq: Seq,
    pub epoch: Epoch,
    pub at: Timestamp,
    pub run: RunId,
    #[serde(default, skip_serializing_if = "AgentPath::is_root")]
    pub agent: AgentPath,
    pub record: Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The first entry of every session.
    Opened {
        format: u32,
        user: UserId,
    },
    /// What came before was copied from another session.
    Forked {
        from: SessionId,
    },
    /// In a fork: keeps the position of an entry of a later run.
    Omitted,
    /// A run joined the session's queue.
    Accepted(Arc<RunSpec>),
    /// The run left the queue, and its input became the root agent's task.
    Started,
    /// More input for the running run.
    Steered {
        input: Content,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<IdempotencyKey>,
    },
    /// Nothing in the run can move until a person answers.
    Waiting,
    Answered {
        call: CallId,
        answer: Answer,
        by: Caller,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<IdempotencyKey>,
    },
    /// A run that was begun at a terminal now runs in a server, and so resumes by itself.
    Adopted,
    /// The run was set aside in good order, until a process that can continue it starts.
    Parked {
        reason: String,
    },
    /// This agent and its descendants were rebuilt, and what they had in flight is lost.
    Recovered {
        /// The panic, if that was the cause; otherwise the process or its store had stopped.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        panic: Option<String>,
    },

    /// From here on, the agent's requests start with the [`crate::Prefix`] of this hash.
    Briefed {
        prefix: String,
        /// Stands for the definition, model and workspace that it was made for. It lasts as long as they do.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        basis: String,
    },
    ModelStarted {
        step: u32,
        max_steps: u32,
        /// The estimated size of the request, and the model's window.
        tokens: u64,
        token_limit: u64,
        /// What is held back from the run's budget until the reply is in.
        #[serde(default, skip_serializing_if = "is_default")]
        reserved: Spend,
    },
    ModelReplied(Box<Replied>),
    /// The attempt was abandoned, with any text that it had streamed.
    ModelFailed {
        error: Error,
        /// The wait before the next attempt, if there will be one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        retry_in_ms: Option<u64>,
        /// What is different about that attempt.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remedy: Option<Remedy>,
        /// What it cost all the same, by estimate if the provider did not say.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        wasted: Option<Waste>,
    },
    /// Like `ModelStarted`, but to make the history shorter. It ends in `Compacted` or `ModelFailed`.
    CompactionStarted {
        /// Whether a model is asked for a summary. Otherwise tokens are counted, and old tool output is dropped.
        #[serde(default, skip_serializing_if = "is_default")]
        summarise: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        reserved: Spend,
    },
    Compacted(Box<Compaction>),
    /// The question in the call's verdict is now put to a person.
    Asked {
        call: CallId,
    },
    ToolStarted {
        call: CallId,
        #[serde(default, skip_serializing_if = "is_default")]
        repeatable: bool,
    },
    ToolFinished {
        call: CallId,
        result: ToolResult,
    },
    /// Spawns a child, whose path is this agent's followed by this entry's position.
    Delegated {
        definition: String,
        task: Content,
    },
    /// The agent's task is over. For the root agent, so is the run.
    Finished(Ending),
}

impl Record {
    /// Whether what follows from this record cannot be taken back, and so must wait for fsync.
    pub fn needs_commit(&self, agent: &AgentPath) -> bool {
        match self {
            Self::Opened { .. }
            | Self::Forked { .. }
            | Self::Omitted
            | Self::Adopted
            | Self::Accepted(_)
            | Self::Steered { .. }
            | Self::Waiting
            | Self::Answered { .. }
            | Self::Parked { .. }
            | Self::Recovered { .. }
            | Self::Asked { .. } => true,
            Self::ToolStarted { repeatable, .. } => !repeatable,
            Self::Finished(_) => agent.is_root(),
            Self::Started
            | Self::Briefed { .. }
            | Self::ModelStarted { .. }
            | Self::ModelReplied(_)
            | Self::ModelFailed { .. }
            | Self::CompactionStarted { .. }
            | Self::Compacted(_)
            | Self::ToolFinished { .. }
            | Self::Delegated { .. } => false,
        }
    }
}

/// All that a run needs in order to continue in another process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    pub input: Content,
    /// The name and the kind of machine of the definition that runs.
    pub agent: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub budget: Budget,
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Mode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<PathBuf>,
    /// The rules of the process that accepted the run, which hold in any other that continues it.
    #[serde(skip_serializing_if = "is_default")]
    pub approvals: Approvals,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// A JSON Schema that the answer must fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Json>,
    /// The run has no input, and only compacts the history.
    #[serde(skip_serializing_if = "is_default")]
    pub compact: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Json>,
    /// Takes the place of the definition's system prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<Text>,
    /// Narrows the definition's tools to these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// Someone began it at a terminal, so after a crash it resumes only on request.
    #[serde(skip_serializing_if = "is_default")]
    pub attended: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<IdempotencyKey>,
}

impl RunSpec {
    /// What the root agent is told. The schema goes here, so that the requests' prefix stays as it is.
    pub fn task(&self) -> Content {
        let mut task = self.input.clone();
        task.0.extend(self.output_schema.as_ref().map(|schema| {
Block::Text(format!("Your final answer must be one JSON value that fits this JSON Schema, and no other text:\n{schema}").into())
}));
        task
    }

    /// Which of this run's wishes would be lost if its message joined the `active` run instead.
    pub(crate) fn lost_in(&self, active: &Self) -> Option<&'static str> {
        fn differs<T: PartialEq>(wish: &Option<T>, fact: &Option<T>) -> bool {
            wish.is_some() && wish != fact
        }
        let wishes = [
            (self.agent != active.agent, "agent"),
            (self.mode < active.mode, "mode"),
            (active.budget.within(self.budget) != active.budget, "budget"),
            (differs(&self.tools, &active.tools), "tools"),
            (differs(&self.workspace, &active.workspace), "workspace"),
            (differs(&self.output_schema, &active.output_schema), "output_schema"),
            (differs(&self.effort, &active.effort), "reasoning effort"),
            (differs(&self.temperature, &active.temperature), "temperature"),
            (differs(&self.max_output_tokens, &active.max_output_tokens), "output limit"),
            (self.compact || active.compact, "purpose"),
        ];
        wishes.into_iter().find_map(|(is_lost, wish)| is_lost.then_some(wish))
    }
}

/// Names or globs of the tools whose calls need approval: anyone's, and the operator's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approvals {
    pub anyone: Vec<String>,
    pub operator: Vec<String>,
}

/// A caller's name for a request, with a fingerprint that tells a retry from another request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdempotencyKey {
    pub key: String,
    pub request: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: u64,
    pub cost_usd: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waste {
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl std::ops::Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { tokens: self.tokens.saturating_add(other.tokens), cost_usd: self.cost_usd + other.cost_usd }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Replied {
    pub message: AssistantMessage,
    /// The gate's verdict on each of the message's calls, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<Verdict>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub finish: Finish,
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// A hook changed the text, so what was streamed is no prefix of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rewritten: bool,
    /// For a final reply in a run with an `output_schema`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fit: Option<Fit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fit {
    /// The JSON, if the reply has more than that, such as a code fence.
    Valid(Option<Text>),
    Invalid(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// The next fallback model takes over, for the rest of the task.
    NextModel,
    /// The history is compacted. The window of `model` has proved smaller than `tokens`.
    Compact {
        model: String,
        tokens: u64,
    },
    DropReasoning,
    /// Requests leave media out, for the rest of the task.
    DropMedia,
}

/// A change to the history that a model is given. The entries that the history came from stay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compaction {
    pub tokens_before: u64,
    pub tokens_after: u64,
    /// New, shorter content for the tool results at these positions in the history.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<(usize, Text)>,
    /// That was not enough, and a summary would help.
    #[serde(skip_serializing_if = "is_default")]
    pub wants_summary: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Compaction {
    pub fn changes_history(&self) -> bool {
        self.summary.is_some() || !self.replaced.is_empty()
    }
}

/// The first `through` messages give way to those of them that are `kept`, followed by `text`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub through: usize,
    pub kept: Vec<usize>,
    pub text: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Run(Access),
    /// Ask first. An approved call then runs; input becomes the call's result.
    Ask(Question, Access),
    /// The call fails with this message, without running.
    Refuse(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Runs beside other reads, and again after a crash.
    Read,
    /// Runs alone and in order, and again after a crash.
    Repeatable,
    /// Runs alone and in order, at most once.
    Once,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub success: bool,
    pub content: Text,
    #[serde(default, skip_serializing_if = "is_default")]
    pub elapsed_us: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Box<FileChange>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
}

impl ToolResult {
    pub fn success(content: impl Into<Text>) -> Self {
        Self { success: true, content: content.into(), elapsed_us: 0, change: None, media: Vec::new() }
    }

    pub fn failure(content: impl Into<Text>) -> Self {
        Self { success: false, ..Self::success(content) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed {
        /// When absent, the answer is the text of the agent's last reply, which is not stored twice.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer: Option<Text>,
    },
    Failed(Error),
    Cancelled(Error),
}

impl Ending {
    pub fn status(&self) -> RunStatus {
        match self {
            Self::Completed { .. } => RunStatus::Completed,
            Self::Failed(_) => RunStatus::Failed,
            Self::Cancelled(_) => RunStatus::Cancelled,
        }
    }
}
