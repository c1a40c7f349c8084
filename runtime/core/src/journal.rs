//! The journal's entries: the only truth about a session. `docs/journal.md` describes the format.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AgentPath, Answer, AssistantMessage, Budget, CallId, Caller, Content, Epoch, Error, FileChange, Finish,
    Json, Media, Mode, Question, RunId, RunStatus, Seq, SessionId, Text, Timestamp, Usage, UserId,
    is_default,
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
    },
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
