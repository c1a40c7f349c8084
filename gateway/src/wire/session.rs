//! Sessions and their transcripts.

use omni_agent::store::SessionSummary;
use omni_agent::{Message, Text, Turn};
use serde::Serialize;
use utoipa::ToSchema;

use super::event::Call;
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

/// A session with its runs and their messages, oldest first.
#[derive(Serialize, ToSchema)]
pub struct TranscriptBody<'a> {
    #[serde(flatten)]
    session: SessionBody<'a>,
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
        Self { session: session.into(), runs: runs.collect() }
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
    },
}

impl<'a> From<&'a Message> for MessageBody<'a> {
    fn from(message: &'a Message) -> Self {
        match message {
            Message::User(content) => Self::User { content: content.text() },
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
            },
        }
    }
}
