//! Events as `{"type", "data"}` objects.

use omni_agent::{
    Answer, CallId, Caller, Code, Event, Json, RunReport, RunStatus, Scope, Text, ToolResult, UserId,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::media::MediaMention;
use super::run::{ApprovalRequest, InputRequest, PendingBody, UsageBody};
use super::{RunBody, RunRef, write_json};

/// Appends the event as one `{"type", "data"}` object, with no line break in or after it.
pub fn write_event(out: &mut Vec<u8>, event: &Event) {
    write_json(out, &Frame::from(event));
}

/// What one `data:` line of a stream holds.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[schema(as = Event)]
pub(crate) enum Frame<'a> {
    RunStarted(RunRef<'a>),
    Step(Step),
    Thinking {
        delta: &'a str,
    },
    Content {
        delta: &'a str,
    },
    /// Forget the text sent since `step` began. Step 0 means all that the run has sent.
    Discard {
        step: u32,
    },
    Retry {
        message: &'a str,
        #[schema(value_type = String)]
        reason: Code,
        delay_ms: u64,
    },
    /// One reply of the model is whole.
    Usage {
        usage: UsageBody,
        cost_usd: Option<f64>,
    },
    ToolCall(Call<'a>),
    ToolOutput {
        tool_call_id: &'a str,
        delta: &'a str,
    },
    ToolResult(CallResult<'a>),
    UserInputRequired(InputRequest<'a>),
    ApprovalRequired(ApprovalRequest<'a>),
    Answered(Answered<'a>),
    Steered {
        #[schema(value_type = String)]
        message: Text,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        media: Vec<MediaMention<'a>>,
    },
    /// A model is writing a summary of the history.
    Summarising {},
    Compacted(Compacted),
    Child {
        agent: &'a str,
        path: String,
        #[schema(no_recursion)]
        event: Box<Frame<'a>>,
    },
    Waiting(RunBody<'a>),
    Complete(Completion<'a>),
    Done(Completion<'a>),
    Error(Failure<'a>),
    Cancelled(Failure<'a>),
    /// An event of a runtime that is newer than this API.
    Unknown {},
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Step {
    step: u32,
    max_steps: u32,
    /// An estimate of the request's size.
    tokens: u64,
    /// The model's context window.
    token_limit: u64,
}

/// The history that the model is given has been made shorter. The transcript keeps the original.
#[derive(Serialize, ToSchema)]
pub(crate) struct Compacted {
    tokens_before: u64,
    tokens_after: u64,
    /// False when dropping old tool output was enough.
    summarised: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Call<'a> {
    pub tool_call_id: &'a str,
    pub tool: &'a str,
    #[schema(value_type = Object)]
    pub arguments: &'a Json,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct CallResult<'a> {
    tool_call_id: &'a str,
    tool: &'a str,
    success: bool,
    #[schema(value_type = Option<String>)]
    content: Option<&'a Text>,
    #[schema(value_type = Option<String>)]
    error: Option<&'a Text>,
    /// In seconds.
    execution_time: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<FileDiff<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    media: Vec<MediaMention<'a>>,
}

#[derive(Serialize, ToSchema)]
struct FileDiff<'a> {
    path: &'a str,
    /// Unified diff hunks.
    diff: &'a str,
}

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct Answered<'a> {
    tool_call_id: &'a str,
    /// `operator`, or `user` together with `user_id`.
    by: &'a str,
    user_id: Option<&'a str>,
    /// Null when the answer is input.
    pub approve: Option<bool>,
    scope: Option<&'a str>,
    prefix: Option<&'a str>,
    reason: Option<&'a str>,
    #[schema(value_type = Option<Object>)]
    field_values: Option<&'a Json>,
    /// Input that came as a plain message.
    #[schema(value_type = Option<String>)]
    message: Option<&'a Text>,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
pub(crate) struct Completion<'a> {
    message: &'a str,
    steps: u32,
    /// Always `completed`.
    reason: &'a str,
    /// The answer as JSON, once a run with an `output_schema` has completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    output: Option<&'a Json>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Failure<'a> {
    pub message: &'a str,
    #[schema(value_type = String)]
    pub reason: Code,
}

impl<'a> From<&'a Event> for Frame<'a> {
    fn from(event: &'a Event) -> Self {
        match event {
            Event::RunStarted { run_id, session_id } => {
                Self::RunStarted(RunRef { run_id: run_id.as_str(), session_id: session_id.as_str() })
            }
            &Event::Step { step, max_steps, tokens, token_limit } => {
                Self::Step(Step { step, max_steps, tokens, token_limit })
            }
            Event::Thinking { delta } => Self::Thinking { delta },
            Event::Content { delta } => Self::Content { delta },
            &Event::Discard { step } => Self::Discard { step },
            Event::Retry { error, delay_ms } => {
                Self::Retry { message: &error.message, reason: error.code, delay_ms: *delay_ms }
            }
            &Event::Reply { usage, cost_usd, .. } => Self::Usage { usage: usage.into(), cost_usd },
            Event::ToolCall { tool_call_id, tool, arguments } => {
                Self::ToolCall(Call { tool_call_id: tool_call_id.as_str(), tool, arguments })
            }
            Event::ToolOutput { tool_call_id, delta } => {
                Self::ToolOutput { tool_call_id: tool_call_id.as_str(), delta }
            }
            Event::ToolResult { tool_call_id, tool, result } => {
                Self::ToolResult(CallResult::new(tool_call_id, tool, result))
            }
            Event::Asked(pending) => match pending.into() {
                PendingBody::Approval(request) => Self::ApprovalRequired(request),
                PendingBody::Input(request) => Self::UserInputRequired(request),
            },
            Event::Answered { tool_call_id, answer, by } => {
                Self::Answered(Answered::new(tool_call_id, answer, by))
            }
            Event::Steered { input } => {
                Self::Steered { message: input.text(), media: input.media().map(Into::into).collect() }
            }
            Event::Summarising => Self::Summarising {},
            &Event::Compacted { tokens_before, tokens_after, summarised } => {
                Self::Compacted(Compacted { tokens_before, tokens_after, summarised })
            }
            Event::Child { agent, path, event } => {
                Self::Child { agent, path: path.to_string(), event: Box::new(event.as_ref().into()) }
            }
            Event::Waiting(report) => Self::Waiting(report.into()),
            Event::Ended(report) => Self::ending(report),
            _ => Self::Unknown {},
        }
    }
}

impl<'a> Frame<'a> {
    pub(crate) fn error(error: &'a omni_agent::Error) -> Self {
        Self::Error(Failure { message: &error.message, reason: error.code })
    }

    fn ending(report: &'a RunReport) -> Self {
        let message = &report.message;
        let failure = Failure { message, reason: report.reason.unwrap_or(Code::Internal) };
        match report.status {
            RunStatus::Completed => Self::Done(Completion {
                message,
                steps: report.steps,
                reason: "completed",
                output: report.output.as_ref(),
            }),
            RunStatus::Cancelled => Self::Cancelled(failure),
            _ => Self::Error(failure),
        }
    }
}

impl<'a> CallResult<'a> {
    fn new(call: &'a CallId, tool: &'a str, result: &'a ToolResult) -> Self {
        Self {
            tool_call_id: call.as_str(),
            tool,
            success: result.success,
            content: result.success.then_some(&result.content),
            error: (!result.success).then_some(&result.content),
            execution_time: result.elapsed_us as f64 / 1e6,
            change: result.change.as_ref().map(|change| FileDiff { path: &change.path, diff: &change.diff }),
            media: result.media.iter().map(Into::into).collect(),
        }
    }
}

impl<'a> Answered<'a> {
    fn new(call: &'a CallId, answer: &'a Answer, by: &'a Caller) -> Self {
        let (by, user) = match by {
            Caller::Operator => ("operator", None),
            Caller::User(user) => ("user", Some(user)),
        };
        let who =
            Self { tool_call_id: call.as_str(), by, user_id: user.map(UserId::as_str), ..Self::default() };
        match answer {
            Answer::Approve(scope) => {
                let (scope, prefix) = match scope {
                    Scope::Once => ("once", None),
                    Scope::Session => ("session", None),
                    Scope::Always { prefix } => ("always", Some(prefix.as_str())),
                };
                Self { approve: Some(true), scope: Some(scope), prefix, ..who }
            }
            Answer::Deny { reason } => Self { approve: Some(false), reason: reason.as_deref(), ..who },
            Answer::Values(values) => Self { field_values: Some(values), ..who },
            Answer::Words(words) => Self { message: Some(words), ..who },
        }
    }
}
