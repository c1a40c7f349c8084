//! Everything needed to call one model over HTTP.

use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;

/// A model behind a Chat Completions server.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// The provider's name, such as `openai`.
    pub provider: String,
    /// The model's name as the server knows it.
    pub model: String,
    /// The URL that `/chat/completions` is appended to. It has no trailing slash.
    pub base_url: String,
    /// Whether `base_url` came from `LLM_API_BASE`.
    pub custom_base: bool,
    pub api_key: Option<SecretString>,
    /// The variable that the key came from, or should come from.
    pub key_setting: String,
    /// The size of the model's context window.
    pub context_tokens: u64,
    pub price: Option<Price>,
    pub output_cap_field: OutputCapField,
    /// How long the server may stay silent before the request is given up.
    pub stall_timeout: Duration,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

/// The request field that limits the length of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputCapField {
    MaxTokens,
    MaxCompletionTokens,
}
