//! Sessions and their transcripts.

use omni_agent::store::SessionSummary;
use omni_agent::{Message, RunReport, Text, Turn, Usage};
use serde::Serialize;
use utoipa::ToSchema;

use super::event::Call;
use super::media::MediaBody;
use super::run::UsageBody;
use super::{RunBody, Time};

/// A session in a list.
#[derive(Serialize, ToSchema)]
pub struct SessionBody<'a> {
    session_id: &'a str,
    user_id: &'a str,
    /// The start of the first message.
    title: &'a str,
    created_at: Time,
    updated_at: Time,
}

impl<'a> From<&'a SessionSummary> for SessionBody<'a> {
    fn from(session: &'a SessionSummary) -> Self {
        Self {
            session_id: session.id.as_str(),
            user_id: session.user.as_str(),
            title: &session.title,
            created_at: Time(session.created_at),
            updated_at: Time(session.updated_at),
        }
    }
}

/// What several runs have used together.
#[derive(Default)]
pub struct Spending {
    pub steps: u64,
    pub usage: Usage,
    /// Of the runs whose models have a price.
    pub cost_usd: f64,
    pub lacks_a_price: bool,
}

impl<'a> FromIterator<&'a RunReport> for Spending {
    fn from_iter<I: IntoIterator<Item = &'a RunReport>>(reports: I) -> Self {
        let mut sum = Self::default();
        for report in reports {
            sum.steps += u64::from(report.steps);
            sum.usage += report.usage;
            sum.cost_usd += report.cost_usd.unwrap_or_default();
            sum.lacks_a_price |= report.cost_usd.is_none() && report.usage.total() > 0;
        }
        sum
    }
}

/// A session with its runs and their messages, oldest first.
#[derive(Serialize, ToSchema)]
pub struct TranscriptBody<'a> {
    #[serde(flatten)]
    session: SessionBody<'a>,
    /// The totals of its runs.
    steps: u64,
    usage: UsageBody,
    /// Null when a model has no price.
    cost_usd: Option<f64>,
    runs: Vec<TurnBody<'a>>,
}

impl<'a> TranscriptBody<'a> {
    pub fn new(session: &'a SessionSummary, turns: &'a [Turn]) -> Self {
        let runs = turns.iter().map(|turn| TurnBody {
            run: (&turn.report).into(),
            agent: &turn.agent,
            created_at: Time(turn.created_at),
            messages: turn.messages.iter().map(MessageBody::from).collect(),
        });
        let Spending { steps, usage, cost_usd, lacks_a_price } =
            turns.iter().map(|turn| &turn.report).collect();
        let cost_usd = (!lacks_a_price).then_some(cost_usd);
        Self { session: session.into(), steps, usage: usage.into(), cost_usd, runs: runs.collect() }
    }
}

#[derive(Serialize, ToSchema)]
struct TurnBody<'a> {
    #[serde(flatten)]
    run: RunBody<'a>,
    agent: &'a str,
    created_at: Time,
    messages: Vec<MessageBody<'a>>,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "role", rename_all = "snake_case")]
enum MessageBody<'a> {
    User {
        #[schema(value_type = String)]
        content: Text,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        media: Vec<MediaBody<'a>>,
    },
    Assistant {
        #[schema(value_type = String)]
        content: &'a Text,
        #[schema(value_type = Option<String>)]
        thinking: Option<&'a Text>,
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        tool: &'a str,
        success: bool,
        #[schema(value_type = String)]
        content: &'a Text,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        media: Vec<MediaBody<'a>>,
    },
}

impl<'a> From<&'a Message> for MessageBody<'a> {
    fn from(message: &'a Message) -> Self {
        let media = message.media().map(MediaBody::from).collect();
        match message {
            Message::User(content) => Self::User { content: content.text(), media },
            Message::Assistant(reply) => {
                let calls = reply.calls.iter().map(|call| Call {
                    tool_call_id: call.id.as_str(),
                    tool: &call.name,
                    arguments: &call.arguments,
                });
                Self::Assistant {
                    content: &reply.text,
                    thinking: (!reply.thinking.is_empty()).then_some(&reply.thinking),
                    tool_calls: calls.collect(),
                }
            }
            Message::Tool(result) => Self::Tool {
                tool_call_id: result.id.as_str(),
                tool: &result.name,
                success: result.success,
                content: &result.content,
                media,
            },
        }
    }
}
