//! The port to a language model.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, Json, Media, Message, Prefix, SessionId, Usage};

#[async_trait]
pub trait Model: Send + Sync + 'static {
    fn info(&self) -> &ModelInfo;

    /// Whether the model can be given this. `reply` is never given media that it refuses.
    fn takes(&self, media: &Media) -> Result<(), Error> {
        let refusal = format!(
            "{} takes no {} input; choose another model, or leave it out",
            self.info().name,
            media.kind
        );
        Err(Error::new(Code::MediaUnsupported, refusal))
    }

    /// Makes one attempt at a reply; the agent does the retrying. Dropping the future stops the work.
    ///
    /// What goes to `deltas` must add up to a prefix of the reply's `text` and `thinking`.
    async fn reply(&self, request: ModelRequest, deltas: &dyn Deltas) -> Result<Reply, ModelError>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelInfo {
    /// `provider/model`.
    pub name: String,
    pub context_tokens: u64,
    pub price: Option<Price>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Price {
    pub fn of(&self, usage: &Usage) -> f64 {
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        let per_million = usage.input_tokens.saturating_sub(cached) as f64 * self.input
            + usage.cache_read_tokens as f64 * self.cache_read
            + usage.cache_write_tokens as f64 * self.cache_write
            + usage.output_tokens as f64 * self.output;
        per_million / 1e6
    }
}

#[derive(Clone, Debug)]
pub struct ModelRequest {
    pub session: SessionId,
    pub prefix: Arc<Prefix>,
    pub messages: Arc<Vec<Message>>,
    /// What the run's budget leaves for this reply, when it has one. It may exceed the model's own cap.
    pub max_output_tokens: Option<u64>,
    /// The agent's and the run's. Each wins over the model's own.
    pub options: Arc<ModelOptions>,
    /// About how many tokens the input is.
    pub estimated_tokens: u64,
    /// The messages before this index were written under another prefix or history, so reasoning that is bound
    /// to its conversation must be left out of them.
    pub rebased: usize,
}

impl ModelRequest {
    pub fn new(session: SessionId, prefix: Arc<Prefix>, messages: impl Into<Arc<Vec<Message>>>) -> Self {
        let (messages, options) = (messages.into(), Arc::default());
        Self { session, prefix, messages, max_output_tokens: None, options, estimated_tokens: 0, rebased: 0 }
    }
}

/// How a model is asked. What is absent is left to the model's own settings.
#[derive(Clone, Default, PartialEq)]
pub struct ModelOptions {
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    /// Lowered to the model's cap.
    pub max_output_tokens: Option<u64>,
    /// Extra HTTP headers. They are never stored or shown.
    pub headers: Vec<(String, String)>,
    /// An object of extra fields for the top level of the request's body.
    pub body: Option<Json>,
}

impl fmt::Debug for ModelOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelOptions")
            .field("effort", &self.effort)
            .field("temperature", &self.temperature)
            .field("max_output_tokens", &self.max_output_tokens)
            .finish_non_exhaustive()
    }
}

/// How hard a model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// Takes a reply's text as it is written. Calls are cheap and never block.
pub trait Deltas: Send + Sync {
    fn text(&self, delta: &str);
    fn thinking(&self, delta: &str);
}

/// Ignores the deltas.
impl Deltas for () {
    fn text(&self, _: &str) {}
    fn thinking(&self, _: &str) {}
}

/// A whole reply, as the model gave it. The agent makes it fit for history.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub thinking: String,
    pub calls: Vec<RawCall>,
    pub finish: Finish,
    /// Zero when the provider reports none.
    pub usage: Usage,
    pub opaque: Option<Json>,
}

/// A tool call as the model gave it: any part may be empty, repeated or malformed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RawCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub opaque: Option<Json>,
}

/// Why a reply ended. Whether the agent goes on depends on its calls, not on this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    #[default]
    Stop,
    /// The output limit cut it off.
    Length,
    /// The provider's filter stopped it.
    Refusal,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{error}")]
pub struct ModelError {
    pub error: Error,
    /// Whether the same request may succeed later.
    pub transient: bool,
    pub retry_after: Option<Duration>,
}

impl ModelError {
    pub fn permanent(code: Code, message: impl Into<String>) -> Self {
        Self { error: Error::new(code, message), transient: false, retry_after: None }
    }

    pub fn transient(code: Code, message: impl Into<String>) -> Self {
        Self { transient: true, ..Self::permanent(code, message) }
    }
}
