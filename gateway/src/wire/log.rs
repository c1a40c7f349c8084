//! The reply of the blocking route: a run's state, with its events as flat log entries.

use omni_agent::{Code, Event, RunReport, RunStatus, Text};
use serde::Serialize;
use utoipa::ToSchema;

use super::event::{Answered, Call, CallResult, Compacted, Failure, Step};
use super::run::{ApprovalRequest, InputRequest, PendingBody, UsageBody};
use super::{Frame, RunBody};

/// A run that has ended, or that waits for a person.
#[derive(Serialize, ToSchema)]
pub(crate) struct RunOutcome<'a> {
    /// Whether the status is `completed`.
    success: bool,
    #[serde(flatten)]
    run: RunBody<'a>,
    /// Whether anything is `pending`, be it input or an approval.
    requires_input: bool,
    /// The first item of `pending` that asks for input.
    input_request: Option<InputRequest<'a>>,
    logs: Vec<LogEntry<'a>>,
}

impl<'a> RunOutcome<'a> {
    pub(crate) fn new(report: &'a RunReport, events: &'a [Event]) -> Self {
        Self {
            success: report.status == RunStatus::Completed,
            run: report.into(),
            requires_input: !report.pending.is_empty(),
            input_request: report.pending.iter().find_map(|pending| match pending.into() {
                PendingBody::Input(request) => Some(request),
                PendingBody::Approval(_) => None,
            }),
            logs: events.iter().filter_map(LogEntry::of).collect(),
        }
    }
}

pub(crate) fn is_logged(event: &Event) -> bool {
    LogEntry::of(event).is_some()
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum LogEntry<'a> {
    Step(Step),
    LlmResponse {
        #[schema(value_type = Option<String>)]
        thinking: Option<&'a Text>,
        #[schema(value_type = String)]
        content: &'a Text,
        has_tool_calls: bool,
        tool_count: usize,
        input_tokens: u64,
        output_tokens: u64,
        usage: UsageBody,
        cost_usd: Option<f64>,
    },
    Compacted(Compacted),
    ToolCall(Call<'a>),
    ToolResult(CallResult<'a>),
    UserInputRequired(InputRequest<'a>),
    UserInputReceived(Answered<'a>),
    ApprovalRequired(ApprovalRequest<'a>),
    Answered(Answered<'a>),
    Completion(Totals<'a>),
    MaxStepsReached(Totals<'a>),
    Error(Failure<'a>),
    Cancelled(Failure<'a>),
}

#[derive(Serialize, ToSchema)]
struct Totals<'a> {
    message: &'a str,
    total_input_tokens: u64,
    total_output_tokens: u64,
    total_tokens: u64,
}

impl<'a> From<&'a RunReport> for Totals<'a> {
    fn from(RunReport { message, usage, .. }: &'a RunReport) -> Self {
        Self {
            message,
            total_input_tokens: usage.input_tokens,
            total_output_tokens: usage.output_tokens,
            total_tokens: usage.total(),
        }
    }
}

impl<'a> LogEntry<'a> {
    fn of(event: &'a Event) -> Option<Self> {
        Some(match event {
            Event::Reply { text, thinking, tool_count, usage, cost_usd } => Self::LlmResponse {
                thinking: (!thinking.is_empty()).then_some(thinking),
                content: text,
                has_tool_calls: *tool_count > 0,
                tool_count: *tool_count,
                input_tokens: usage.input_tokens,
                output_tokens: usage.output_tokens,
                usage: (*usage).into(),
                cost_usd: *cost_usd,
            },
            Event::Ended(report) if report.status == RunStatus::Completed => Self::Completion(report.into()),
            Event::Ended(report) if report.reason == Some(Code::MaxStepsReached) => {
                Self::MaxStepsReached(report.into())
            }
            _ => match event.into() {
                Frame::Step(step) => Self::Step(step),
                Frame::Compacted(compacted) => Self::Compacted(compacted),
                Frame::ToolCall(call) => Self::ToolCall(call),
                Frame::ToolResult(result) => Self::ToolResult(result),
                Frame::UserInputRequired(request) => Self::UserInputRequired(request),
                Frame::ApprovalRequired(request) => Self::ApprovalRequired(request),
                Frame::Answered(answer) if answer.approve.is_none() => Self::UserInputReceived(answer),
                Frame::Answered(answer) => Self::Answered(answer),
                Frame::Error(failure) => Self::Error(failure),
                Frame::Cancelled(failure) => Self::Cancelled(failure),
                _ => return None,
            },
        })
    }
}
