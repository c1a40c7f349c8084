//! What each provider's server does in its own way, whatever the model.

use omni_config::Endpoint;
use reqwest::Url;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Host {
    pub(crate) dial: Dial,
    /// Chat: whether it takes `prompt_cache_key`.
    pub(crate) cache_key: bool,
    /// The header that keeps a conversation on the machine that has its cache.
    pub(crate) cache_header: Option<&'static str>,
    /// Chat: whether it passes Anthropic's cache marks on, and supplies Gemini's placeholder signature itself.
    pub(crate) translates: bool,
    /// Chat: the `reasoning_content` for a message that has none, if it demands one.
    pub(crate) absent_reasoning: Option<&'static str>,
    /// Chat: whether it takes `stream_options`. One that does not reports usage unasked.
    pub(crate) stream_options: bool,
    /// Chat: whether it holds every model to Mistral's rules for ids and for the order of roles.
    pub(crate) mistral_rules: bool,
    /// Chat: whether it may take `video_url`.
    pub(crate) video: bool,
}

/// How effort is set on Chat Completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dial {
    /// `reasoning_effort`.
    Effort,
    /// `reasoning.effort`, which the server fits to the model.
    Nested,
    /// `thinking.type`, on or off.
    Switch,
    /// `thinking.type`, and `reasoning_effort` when it is on.
    SwitchAndEffort,
    /// `enable_thinking`.
    Flag,
}

const USUAL: Host = Host {
    dial: Dial::Effort,
    cache_key: false,
    cache_header: None,
    translates: false,
    absent_reasoning: None,
    stream_options: true,
    mistral_rules: false,
    video: true,
};

/// The starts of providers' names, their domains, and their ways.
const HOSTS: &[(&[&str], &[&str], Host)] = &[
    (&["azure"], &["api.openai.com", "openai.azure.com"], Host { cache_key: true, video: false, ..USUAL }),
    (&["openrouter"], &["openrouter.ai"], Host { dial: Dial::Nested, translates: true, ..USUAL }),
    (&["xai"], &["x.ai"], Host { cache_header: Some("x-grok-conv-id"), video: false, ..USUAL }),
    (
        &["deepseek"],
        &["deepseek.com"],
        Host { dial: Dial::SwitchAndEffort, absent_reasoning: Some(""), ..USUAL },
    ),
    (
        &["moonshot"],
        &["moonshot.ai", "moonshot.cn"],
        Host { dial: Dial::Switch, absent_reasoning: Some(" "), ..USUAL },
    ),
    (&["zai", "zhipu"], &["z.ai", "bigmodel.cn"], Host { dial: Dial::Switch, ..USUAL }),
    (&["dashscope", "qwen", "alibaba"], &["aliyuncs.com"], Host { dial: Dial::Flag, ..USUAL }),
    (
        &["mistral"],
        &["mistral.ai"],
        Host { cache_key: true, stream_options: false, mistral_rules: true, video: false, ..USUAL },
    ),
];

impl Host {
    /// The domain counts first, since `openai/NAME` with a custom base may lead to any provider.
    pub(crate) fn of(endpoint: &Endpoint) -> Self {
        let url = Url::parse(&endpoint.base_url).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        let serves = |domain: &&str| {
            host.strip_suffix(domain).is_some_and(|start| start.is_empty() || start.ends_with('.'))
        };
        let is_named = |name: &&str| endpoint.provider.starts_with(name);
        let by_domain = HOSTS.iter().find(|(_, domains, _)| domains.iter().any(serves));
        let by_name = || HOSTS.iter().find(|(names, ..)| names.iter().any(is_named));
        by_domain.or_else(by_name).map_or(USUAL, |(.., host)| *host)
    }
}
