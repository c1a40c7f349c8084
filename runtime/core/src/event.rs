//! What a run tells those who watch it.

use crate::{
    AgentPath, Answer, CallId, Caller, Code, Content, Error, Json, Pending, RunId, RunStatus, SessionId,
    Text, ToolResult, Usage,
};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The run is stored, and will survive a crash. It may still be queued.
    RunStarted {
        run_id: RunId,
        session_id: SessionId,
    },
    /// A model call begins. `tokens` estimates its size, and `token_limit` is the model's window.
    Step {
        step: u32,
        max_steps: u32,
        tokens: u64,
        token_limit: u64,
    },
    Thinking {
        delta: String,
    },
    Content {
        delta: String,
    },
    /// Forget what this agent has sent since `step` began; whatever still holds comes again.
    /// Step 0 means everything that the run and its children have sent.
    Discard {
        step: u32,
    },
    /// The model call failed, and is made again after `delay_ms`.
    Retry {
        error: Error,
        delay_ms: u64,
    },
    /// The model's reply is whole. Its text has already come as deltas, and its calls follow.
    Reply {
        text: Text,
        thinking: Text,
        tool_count: usize,
        usage: Usage,
        cost_usd: Option<f64>,
    },
    ToolCall {
        tool_call_id: CallId,
        tool: String,
        arguments: Json,
    },
    /// Live output of a running tool. It is not stored, and a slow reader may miss some.
    ToolOutput {
        tool_call_id: CallId,
        delta: String,
    },
    ToolResult {
        tool_call_id: CallId,
        tool: String,
        result: ToolResult,
    },
    /// A call needs a person. Other calls may still be running.
    Asked(Pending),
    Answered {
        tool_call_id: CallId,
        answer: Answer,
        by: Caller,
    },
    /// A model is writing a summary of the history.
    Summarising,
    /// The history that the model is given has been made shorter. The journal keeps the original.
    Compacted {
        tokens_before: u64,
        tokens_after: u64,
        summarised: bool,
    },
    /// More input joined the run.
    Steered {
        input: Content,
    },
    /// An event of a child agent.
    Child {
        agent: String,
        path: AgentPath,
        event: Box<Event>,
    },
    /// Nothing can move until someone answers the report's `pending`.
    Waiting(RunReport),
    /// The last event of a run, or of a child.
    Ended(RunReport),
}

/// Where a run stands.
#[derive(Clone, Debug, PartialEq)]
pub struct RunReport {
    pub run_id: RunId,
    pub session_id: SessionId,
    pub status: RunStatus,
    /// The answer; or why the run failed, was cancelled or is parked.
    pub message: String,
    /// Set when the run failed or was cancelled.
    pub reason: Option<Code>,
    /// Model calls, usage and cost of all agents in the run. The cost is absent when a model has no price.
    pub steps: u32,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    pub pending: Vec<Pending>,
    /// The answer, for a completed run with an `output_schema`.
    pub output: Option<Json>,
}

impl RunReport {
    pub(crate) fn conclude(&mut self, outcome: &Result<Text, Error>) {
        (self.message, self.reason) = match outcome {
            Ok(answer) => (answer.decode().into_owned(), None),
            Err(error) => (error.message.clone(), Some(error.code)),
        };
    }

    /// The answer of a completed run. Any other status is an error.
    pub fn into_answer(self) -> Result<String, Error> {
        match (self.status, self.reason) {
            (RunStatus::Completed, _) => Ok(self.message),
            (_, Some(code)) => Err(Error::new(code, self.message)),
            (status, None) => {
                Err(Error::new(Code::Conflict, format!("run {} has no answer: it is {status}", self.run_id)))
            }
        }
    }
}
