//! The settings that choose a model and say how to call it, with the user's own providers and models.

use std::collections::BTreeMap;
use std::time::Duration;

use secrecy::SecretString;
use url::Url;

use super::family::Family;
use super::kinds::{self, Body, Headers, Kind, boolean, number, one_of, seconds, text, whole};
use super::reader::{Declaration, Reader, settings};
use crate::model::presets;
use crate::read::Layer;
use crate::{Error, OutputCapField, Wire};

pub(crate) const PROVIDERS: Family =
    Family { prefix: "LLM_PROVIDERS_", fields: ProviderTable::NAMES, declared: ProviderTable::declared };
pub(crate) const MODELS: Family =
    Family { prefix: "LLM_MODELS_", fields: ModelTable::NAMES, declared: ModelTable::declared };

settings! {
    /// The settings that choose a model and say how to call it.
    pub ModelSettings {
        /// The presets' own variables that are set. Each is checked only when its provider is used.
        pub(crate) provider_variables: BTreeMap<&'static str, SecretString>,
        pub(crate) model_without_flags: Option<String>,
        pub(crate) providers: BTreeMap<String, ProviderTable>,
        pub(crate) models: BTreeMap<String, ModelTable>,
    }

    /// The main model. Unset: the default model of the first provider whose key is set.
    LLM_MODEL => model: Option<String> = text("`provider/model`, `local`, `local/REPO` or a folder").optional(), "";
    /// Models to try, in order, when the model fails.
    LLM_FALLBACK_MODELS => fallback_models: Vec<String> = text("models").list(), "";
    /// The key of the main model's provider. It wins over the provider's own variable.
    LLM_API_KEY => api_key: Option<SecretString> = kinds::key().optional(), "";
    /// A server to use in place of the main model's provider.
    LLM_API_BASE => api_base: Option<Url> = kinds::base_url().optional(), "";
    /// The protocol of the main model's provider. Unset: its usual one.
    LLM_WIRE => wire: Option<Wire> = wire(), "";
    /// Further headers for the main model's provider. They are secret.
    LLM_EXTRA_HEADERS => extra_headers: Option<Headers> = kinds::headers().optional(), "";
    /// Further request fields for the main model's provider.
    LLM_EXTRA_BODY => extra_body: Option<Body> = kinds::object().optional(), "";
    /// The main model's context window. Unset: the catalogue's.
    LLM_CONTEXT_TOKENS => context_tokens: Option<u64> = window(), "";
    /// The main model's US dollars per million input tokens. Set it with the output price. Unset: the catalogue's.
    LLM_PRICE_INPUT => price_input: Option<f64> = price(), "";
    /// The same for output tokens.
    LLM_PRICE_OUTPUT => price_output: Option<f64> = price(), "";
    /// The same for tokens read from the cache. It needs the input price, which is its default.
    LLM_PRICE_CACHE_READ => price_cache_read: Option<f64> = price(), "";
    /// The same for tokens written to the cache.
    LLM_PRICE_CACHE_WRITE => price_cache_write: Option<f64> = price(), "";
    /// How hard a reasoning model thinks. Unset: the model's default.
    LLM_REASONING_EFFORT => reasoning_effort: Option<&'static str> = one_of(EFFORTS).optional(), "";
    /// The sampling temperature. Unset: the model's default.
    LLM_TEMPERATURE => temperature: Option<f64> = number(0.0..=2.0).optional(), "";
    /// The most tokens of one reply, reasoning included. It is lowered to the model's cap.
    LLM_MAX_TOKENS => max_tokens: Option<u64> = output_cap(), "";
    /// Whether providers are asked to cache the prompt.
    LLM_PROMPT_CACHE => prompt_cache: bool = boolean(), "true";
    /// The most calls at once to each provider. Unset: no limit.
    LLM_MAX_CONCURRENCY => max_concurrency: Option<usize> = concurrency(), "";
    /// How long the model's server may stay silent.
    LLM_STALL_SECONDS => stall_timeout: Duration = seconds(0.1..=86_400.0), "120";
    /// How often a failed model call is tried again.
    LLM_MAX_RETRIES => max_retries: u32 = whole(0..=100), "3";
}

settings! {
    /// `[llm.providers.NAME]`
    pub(crate) ProviderTable {}

    /// The server. A new provider needs it.
    BASE_URL => base_url: Option<Url> = kinds::base_url().optional(), "";
    /// The protocol. A new provider's is `chat`.
    WIRE => wire: Option<Wire> = wire(), "";
    /// The key. It wins over the provider's own variable.
    API_KEY => api_key: Option<SecretString> = kinds::key().optional(), "";
    /// The header that holds the bare key, in place of the wire's usual one.
    KEY_HEADER => key_header: Option<String> = kinds::header_name().optional(), "";
    /// Further headers. They are secret.
    EXTRA_HEADERS => extra_headers: Option<Headers> = kinds::headers().optional(), "";
    /// Further request fields.
    EXTRA_BODY => extra_body: Option<Body> = kinds::object().optional(), "";
    /// The model that the provider's name alone stands for.
    DEFAULT_MODEL => default_model: Option<String> = text("text").optional(), "";
    /// The context window of all its models.
    CONTEXT_TOKENS => context_tokens: Option<u64> = window(), "";
    /// The most calls at once. It wins over `LLM_MAX_CONCURRENCY`.
    MAX_CONCURRENCY => max_concurrency: Option<usize> = concurrency(), "";
    /// The field of Chat Completions that limits a reply.
    OUTPUT_CAP_FIELD => output_cap_field: Option<OutputCapField> = one_of(OUTPUT_CAP_FIELDS).optional(), "";
}

settings! {
    /// `[llm.models."PROVIDER/MODEL"]`
    pub(crate) ModelTable {}

    /// The context window.
    CONTEXT_TOKENS => context_tokens: Option<u64> = window(), "";
    /// The longest reply that the model can write.
    MAX_OUTPUT_TOKENS => max_output_tokens: Option<u64> = output_cap(), "";
    /// US dollars per million input tokens. Set it with the output price.
    PRICE_INPUT => price_input: Option<f64> = price(), "";
    /// The same for output tokens.
    PRICE_OUTPUT => price_output: Option<f64> = price(), "";
    /// The same for tokens read from the cache. It needs the input price, which is its default.
    PRICE_CACHE_READ => price_cache_read: Option<f64> = price(), "";
    /// The same for tokens written to the cache.
    PRICE_CACHE_WRITE => price_cache_write: Option<f64> = price(), "";
    /// Whether it takes images.
    IMAGE => image: Option<bool> = boolean().optional(), "";
    /// Whether it takes audio.
    AUDIO => audio: Option<bool> = boolean().optional(), "";
    /// Whether it takes video.
    VIDEO => video: Option<bool> = boolean().optional(), "";
    /// Whether it takes a reasoning effort.
    REASONING => reasoning: Option<bool> = boolean().optional(), "";
    /// Whether it takes a temperature.
    TEMPERATURE => temperature: Option<bool> = boolean().optional(), "";
    /// The protocol, if it is not the provider's.
    WIRE => wire: Option<Wire> = wire(), "";
    /// The model to recommend when the provider no longer knows this one.
    SUCCESSOR => successor: Option<String> = text("`provider/model`").optional(), "";
}

const EFFORTS: &[(&str, &[&str])] = &[
    ("none", &["none"]),
    ("minimal", &["minimal"]),
    ("low", &["low"]),
    ("medium", &["medium"]),
    ("high", &["high"]),
    ("xhigh", &["xhigh"]),
    ("max", &["max"]),
];

const OUTPUT_CAP_FIELDS: &[(OutputCapField, &[&str])] = &[
    (OutputCapField::MaxTokens, &["max_tokens"]),
    (OutputCapField::MaxCompletionTokens, &["max_completion_tokens"]),
];

fn wire() -> Kind<Option<Wire>> {
    one_of(&[
        (Wire::Chat, &["chat"]),
        (Wire::Messages, &["messages", "anthropic"]),
        (Wire::Responses, &["responses"]),
        (Wire::Gemini, &["gemini"]),
    ])
    .optional()
}

fn window() -> Kind<Option<u64>> {
    whole(256..=100_000_000).optional()
}

fn output_cap() -> Kind<Option<u64>> {
    whole(1..=100_000_000).optional()
}

fn concurrency() -> Kind<Option<usize>> {
    whole(1..=1_000_000).optional()
}

fn price() -> Kind<Option<f64>> {
    number(0.0..=1e6).optional()
}

impl ModelSettings {
    pub(crate) fn from_layers(layers: &[&Layer]) -> Result<Self, Error> {
        Reader::run(layers, Self::read)
    }

    pub(super) fn read(reader: &mut Reader) -> Option<Self> {
        require_whole_price(reader, "LLM_");
        let variables = presets::variables()
            .filter_map(|(name, _)| Some((name, reader.entry(name)?.value.as_str().into())))
            .collect();
        let model = reader.entry_without_flags("LLM_MODEL").map(|entry| entry.value.clone());
        let providers = reader.members(&PROVIDERS, ProviderTable::read_fields)?;
        reader.reject("LLM_PROVIDERS_LOCAL_BASE_URL", "uses the name of the built-in model; choose another");
        let models = reader.members(&MODELS, |reader| {
            require_whole_price(reader, "");
            ModelTable::read_fields(reader)
        })?;
        Self::read_fields(reader, variables, model, providers, models)
    }
}

fn require_whole_price(reader: &mut Reader, prefix: &str) {
    let pairs = [("INPUT", "OUTPUT"), ("OUTPUT", "INPUT"), ("CACHE_READ", "INPUT"), ("CACHE_WRITE", "INPUT")];
    for (part, needed) in pairs {
        reader.require(&format!("{prefix}PRICE_{part}"), &format!("{prefix}PRICE_{needed}"));
    }
}
