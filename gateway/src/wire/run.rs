//! A run's state, and what it asks of a person.

use omni_agent::store::RunSummary;
use omni_agent::{Code, FieldType, Json, Pending, Question, RunReport, RunStatus, Usage};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::Object;

use super::{Time, one_of};

/// Where a run stands.
#[derive(Debug, Serialize, ToSchema)]
pub struct RunBody<'a> {
    run_id: &'a str,
    session_id: &'a str,
    #[schema(schema_with = statuses)]
    status: RunStatus,
    /// The answer; or why the run failed, was cancelled or is parked.
    message: &'a str,
    /// The answer as JSON, once a run with an `output_schema` has completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    output: Option<&'a Json>,
    /// The code of a run that failed or was cancelled.
    #[schema(value_type = Option<String>)]
    reason: Option<Code>,
    /// The model calls of all agents in the run.
    steps: u32,
    usage: UsageBody,
    /// Null when a model has no price.
    cost_usd: Option<f64>,
    pending: Vec<PendingBody<'a>>,
}

impl<'a> From<&'a RunReport> for RunBody<'a> {
    fn from(report: &'a RunReport) -> Self {
        Self {
            run_id: report.run_id.as_str(),
            session_id: report.session_id.as_str(),
            status: report.status,
            message: &report.message,
            output: report.output.as_ref(),
            reason: report.reason,
            steps: report.steps,
            usage: report.usage.into(),
            cost_usd: report.cost_usd,
            pending: report.pending.iter().map(PendingBody::from).collect(),
        }
    }
}

pub(crate) fn statuses() -> Object {
    one_of(&["queued", "running", "waiting", "completed", "failed", "cancelled"])
}

/// A run that is stored, and will survive a crash.
#[derive(Serialize, ToSchema)]
pub(crate) struct RunRef<'a> {
    pub run_id: &'a str,
    pub session_id: &'a str,
}

/// A run in a list.
#[derive(Serialize, ToSchema)]
pub(crate) struct RunItem<'a> {
    run_id: &'a str,
    session_id: &'a str,
    user_id: &'a str,
    agent: &'a str,
    #[schema(schema_with = statuses)]
    status: RunStatus,
    created_at: Time,
    updated_at: Time,
}

impl<'a> From<&'a RunSummary> for RunItem<'a> {
    fn from(run: &'a RunSummary) -> Self {
        Self {
            run_id: run.id.as_str(),
            session_id: run.session.as_str(),
            user_id: run.user.as_str(),
            agent: &run.agent,
            status: run.status,
            created_at: Time(run.created_at),
            updated_at: Time(run.updated_at),
        }
    }
}

/// `input_tokens` includes the cached ones, and `output_tokens` the reasoning.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct UsageBody {
    input_tokens: u64,
    output_tokens: u64,
    total_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    reasoning_tokens: u64,
}

impl From<Usage> for UsageBody {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            total_tokens: usage.total(),
            cache_read_tokens: usage.cache_read_tokens,
            cache_write_tokens: usage.cache_write_tokens,
            reasoning_tokens: usage.reasoning_tokens,
        }
    }
}

/// A call that cannot go on until someone answers.
#[derive(Debug, Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum PendingBody<'a> {
    Approval(ApprovalRequest<'a>),
    Input(InputRequest<'a>),
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ApprovalRequest<'a> {
    tool_call_id: &'a str,
    tool: &'a str,
    #[schema(value_type = Object)]
    arguments: &'a Json,
    /// The shell command that the call would run, if it runs one.
    command: Option<&'a str>,
    /// What the call asks for beyond its sandbox. Such a call can only be approved once.
    #[serde(skip_serializing_if = "Option::is_none")]
    asks: Option<&'a str>,
    operator_only: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct InputRequest<'a> {
    tool_call_id: &'a str,
    fields: Vec<InputField<'a>>,
    context: Option<&'a str>,
}

#[derive(Debug, Serialize, ToSchema)]
struct InputField<'a> {
    field_name: &'a str,
    #[schema(schema_with = field_types)]
    field_type: FieldType,
    field_description: &'a str,
    /// Always null: a place for a form to keep its value.
    value: Option<&'a str>,
}

fn field_types() -> Object {
    one_of(&["str", "int", "float", "bool", "list", "dict"])
}

impl<'a> From<&'a Pending> for PendingBody<'a> {
    fn from(pending: &'a Pending) -> Self {
        let tool_call_id = pending.tool_call_id.as_str();
        match &pending.question {
            Question::Approval { operator_only, command, asks } => Self::Approval(ApprovalRequest {
                tool_call_id,
                tool: &pending.tool,
                arguments: &pending.arguments,
                command: command.as_deref(),
                asks: asks.as_deref(),
                operator_only: *operator_only,
            }),
            Question::Input { fields, context } => {
                let fields = fields.iter().map(|field| InputField {
                    field_name: &field.field_name,
                    field_type: field.field_type,
                    field_description: &field.field_description,
                    value: None,
                });
                Self::Input(InputRequest {
                    tool_call_id,
                    fields: fields.collect(),
                    context: context.as_deref(),
                })
            }
        }
    }
}
