//! Everything needed to call one model over HTTP.

use std::time::Duration;

use secrecy::SecretString;
use serde_json::{Map, Value};

pub(crate) const GENERAL_KEY: &str = "LLM_API_KEY";
/// Most served models have at least this window, and an overflow error corrects a wrong guess.
pub(crate) const USUAL_CONTEXT_TOKENS: u64 = 128_000;

/// A model on a server.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub wire: Wire,
    /// The provider's name, such as `openai`.
    pub provider: String,
    /// The model's name as the server knows it.
    pub model: String,
    /// The URL that the wire's path is appended to. It has no trailing slash.
    pub base_url: String,
    /// Whether `base_url` is a server that the user named in place of the provider's own.
    pub custom_base: bool,
    pub api_key: Option<SecretString>,
    /// The variable that the key came from, or should come from.
    pub key_setting: String,
    /// The header that holds the bare key, such as `api-key`. `None` is the wire's usual one.
    pub key_header: Option<String>,
    /// The size of the model's context window.
    pub context_tokens: u64,
    /// The longest reply that the model can write, if that is known.
    pub max_output_tokens: Option<u64>,
    pub abilities: Abilities,
    pub price: Option<Price>,
    /// For a retired model, the `provider/model` to use instead.
    pub successor: Option<String>,
    pub output_cap_field: OutputCapField,
    /// How long the server may stay silent before the request is given up.
    pub stall_timeout: Duration,
    /// The most calls at once to this model's provider.
    pub max_concurrency: Option<usize>,
    pub options: EndpointOptions,
}

impl Endpoint {
    /// A model of which nothing more is known: it has no key, no price and no options.
    pub fn new(wire: Wire, provider: &str, model: &str, base_url: &str) -> Self {
        Self {
            wire,
            provider: provider.to_owned(),
            model: model.to_owned(),
            base_url: base_url.trim_end_matches('/').to_owned(),
            custom_base: false,
            api_key: None,
            key_setting: GENERAL_KEY.to_owned(),
            key_header: None,
            context_tokens: USUAL_CONTEXT_TOKENS,
            max_output_tokens: None,
            abilities: Abilities::default(),
            price: None,
            successor: None,
            output_cap_field: OutputCapField::MaxTokens,
            stall_timeout: Duration::from_secs(120),
            max_concurrency: None,
            options: EndpointOptions::default(),
        }
    }
}

/// The protocol that a server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    /// Chat Completions, at `/chat/completions`.
    Chat,
    /// Anthropic's Messages, at `/messages`.
    Messages,
    /// OpenAI's Responses, at `/responses`.
    Responses,
    /// Google's Gemini, at `/models/{model}:streamGenerateContent`.
    Gemini,
}

/// What a model takes. `None` is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Abilities {
    pub image: Option<bool>,
    pub audio: Option<bool>,
    pub video: Option<bool>,
    pub reasoning: Option<bool>,
    pub temperature: Option<bool>,
}

/// What every call asks for, unless its agent or run says otherwise.
#[derive(Clone, Debug)]
pub struct EndpointOptions {
    /// One of `none`, `minimal`, `low`, `medium`, `high`, `xhigh` and `max`.
    pub effort: Option<String>,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u64>,
    pub headers: Vec<(String, SecretString)>,
    /// Further top-level fields of the request.
    pub body: Option<Map<String, Value>>,
    pub prompt_cache: bool,
}

impl Default for EndpointOptions {
    fn default() -> Self {
        Self {
            effort: None,
            temperature: None,
            max_output_tokens: None,
            headers: Vec::new(),
            body: None,
            prompt_cache: true,
        }
    }
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Price {
    /// From the fields in their order. Cached tokens cost as much as others unless they have a price.
    pub(crate) fn from_parts([input, output, cache_read, cache_write]: [Option<f64>; 4]) -> Option<Self> {
        let (input, output) = input.zip(output)?;
        Some(Self {
            input,
            output,
            cache_read: cache_read.unwrap_or(input),
            cache_write: cache_write.unwrap_or(input),
        })
    }
}

/// The field of a Chat Completions request that limits the length of the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputCapField {
    MaxTokens,
    MaxCompletionTokens,
}
