//! A message for an agent, with all that a caller can say about its run.

use std::path::PathBuf;

use omni_core::{Block, Budget, Content, Effort, Json, Media, Mode, OnBusy, SessionId, Text, UserId};
use schemars::{JsonSchema, schema_for};

/// Text converts into a request for the default agent in a new session.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    pub input: Content,
    /// Created on first use. Without one, the run gets a session of its own.
    pub session: Option<SessionId>,
    /// The owner of a new session. Only the operator may name someone else.
    pub user: Option<UserId>,
    /// The name of the agent. The default is the first that the system was given.
    pub agent: Option<String>,
    pub on_busy: OnBusy,
    /// These three can only tighten what the agent and the system allow.
    pub max_steps: Option<u32>,
    pub budget: Budget,
    pub mode: Mode,
    /// Where tools work, in place of the system's workspace. It is used as given.
    pub workspace: Option<PathBuf>,
    /// For tools and hooks. The model never sees it.
    pub context: Option<Json>,
    pub system_prompt: Option<Text>,
    /// Narrows the agent's tools to these.
    pub tools: Option<Vec<String>>,
    /// A second request of the same user with this key gets the first one's run.
    pub idempotency_key: Option<String>,
    /// These three win over the agent's [`options`](crate::Agent::options).
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u64>,
    /// A JSON Schema that the answer must fit. One that does not is sent back to the model, twice at most.
    pub output_schema: Option<Json>,
    pub(crate) compact: bool,
}

impl Request {
    pub fn new(input: impl Into<Content>) -> Self {
        Self { input: input.into(), ..Self::default() }
    }

    pub fn session(self, session: &SessionId) -> Self {
        Self { session: Some(session.clone()), ..self }
    }

    pub fn agent(self, name: impl Into<String>) -> Self {
        Self { agent: Some(name.into()), ..self }
    }

    pub fn on_busy(self, on_busy: OnBusy) -> Self {
        Self { on_busy, ..self }
    }

    pub fn max_steps(self, max_steps: u32) -> Self {
        Self { max_steps: Some(max_steps), ..self }
    }

    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    pub fn context(self, context: impl Into<Json>) -> Self {
        Self { context: Some(context.into()), ..self }
    }

    pub fn attach(mut self, media: Media) -> Self {
        self.input.0.push(Block::Media(media));
        self
    }

    /// Asks for an answer of type `T`, which [`crate::Run::parsed`] then returns.
    pub fn output<T: JsonSchema>(self) -> Self {
        Self { output_schema: Some(schema_for!(T).to_value().into()), ..self }
    }

    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }
}

impl From<&str> for Request {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Request {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}
