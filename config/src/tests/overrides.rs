use serde_json::json;

use super::*;
use crate::{OutputCapField, Price, Wire};

const TABLES: &str = r#"
[llm.providers.my-proxy]
base_url = "https://example.com/llm"
wire = "messages"
key_header = "X-Key"
default_model = "Big-1.5"
context_tokens = 50_000
max_concurrency = 2
extra_headers = { X-Team = "SECRET1" }
extra_body.routing = { order = ["a", "b"], strict = true, top-k = 1_000 }

[llm.providers.qwen]
base_url = "https://example.com/qwen"
output_cap_field = "max_completion_tokens"

[llm.models."my-proxy/big-1.5"]
max_output_tokens = 900
price_input = 1
price_output = 2.5
price_cache_write = 3
image = false
successor = "my-proxy/big-2"

[llm.models."grok-4.20-reasoning"]
context_tokens = 70_000
"#;

fn with_tables(variables: Pairs) -> Settings {
    let machine = Machine::new();
    machine.write("omni/omni.toml", TABLES);
    machine.load(variables).unwrap()
}

#[test]
fn a_provider_and_its_model_can_be_added() {
    let settings = with_tables(&[("LLM_MODEL", "xai"), KEY, ("llm_providers_my_proxy_api_key", "own")]);
    let added = remote(settings.model(Some("My-Proxy")).unwrap());
    assert_eq!((&*added.provider, &*added.model), ("my-proxy", "Big-1.5"));
    assert_eq!((added.wire, &*added.base_url), (Wire::Messages, "https://example.com/llm/v1"));
    assert_eq!((exposed(&added.api_key), added.key_header.as_deref()), (Some("own"), Some("X-Key")));
    assert_eq!(
        (added.context_tokens, added.max_output_tokens, added.max_concurrency),
        (50_000, Some(900), Some(2))
    );
    assert_eq!(added.price, Some(Price { input: 1.0, output: 2.5, cache_read: 1.0, cache_write: 3.0 }));
    assert_eq!((added.abilities.image, added.successor.as_deref()), (Some(false), Some("my-proxy/big-2")));
    assert_eq!(added.options.headers[0].1.expose_secret(), "SECRET1");
    let body = json!({"routing": {"order": ["a", "b"], "strict": true, "top-k": 1000}});
    assert_eq!(added.options.body.as_ref(), body.as_object());
}

#[test]
fn an_override_changes_only_what_it_names() {
    let settings = with_tables(&[("XAI_API_KEY", "k"), ("LLM_MODELS_MY_PROXY_BIG_1_5_PRICE_INPUT", "7")]);
    let model = |name| remote(settings.model(Some(name)).unwrap());
    let grok = model("grok-4.20-reasoning");
    assert_eq!((grok.context_tokens, grok.abilities.image, grok.price.is_some()), (70_000, Some(true), true));
    let qwen = model("dashscope/qwen3.7-plus");
    assert_eq!((&*qwen.base_url, qwen.context_tokens), ("https://example.com/qwen", 991_808));
    assert_eq!(qwen.output_cap_field, OutputCapField::MaxCompletionTokens);
    assert_eq!(model("my-proxy").price.map(|price| (price.input, price.output)), Some((7.0, 2.5)));
}

#[test]
fn objects_can_be_tables_or_json() {
    for (file, text) in [
        ("omni.toml", "[llm]\nprompt_cache = false\n[llm.extra_body]\na = { b = 1 }"),
        ("omni.toml", "llm_prompt_cache = 'no'\nllm_extra_body = '{\"a\": {\"b\": 1}}'"),
        (".env", "LLM_PROMPT_CACHE=False\r\nLLM_EXTRA_BODY={\"a\": {\"b\": 1}}\r\n"),
    ] {
        let llm = with_file(file, text).unwrap().llm;
        assert_eq!((llm.extra_body.as_ref(), llm.prompt_cache), (json!({"a": {"b": 1}}).as_object(), false));
    }
}

#[test]
fn mistakes_in_tables_are_named() {
    for (text, part) in [
        (
            "[llm.models.a]\nsupports_image = true",
            "line 2: `llm_models_a_supports_image` is not a setting; the",
        ),
        ("[llm.models.a]\nmax_tokens = 1", "are context_tokens, max_output_tokens"),
        ("[llm.models.a]\nimage = 'maybe'", "line 2: LLM_MODELS_A_IMAGE is `maybe`, but must be `true` or"),
        ("[llm.models.a]\nprice_input = 1", "needs LLM_MODELS_A_PRICE_OUTPUT"),
        ("[llm.providers.a]\nkey = 'SECRET1'", "are base_url, wire, api_key"),
        (
            "[llm.providers.a]\nextra_headers = ['SECRET1']",
            "LLM_PROVIDERS_A_EXTRA_HEADERS must be a JSON object",
        ),
        ("[llm.providers.local]\nbase_url = 'http://box'", "the name of the built-in model"),
    ] {
        assert_says(with_file("omni.toml", text), &[part]);
    }
    assert_says(
        endpoint("acme/a", &[("LLM_PROVIDERS_ACME_API_KEY", "SECRET1")]),
        &["set LLM_PROVIDERS_ACME_BASE_URL"],
    );
}

#[test]
fn a_folders_tables_count_once_trusted_and_until_they_change() {
    let machine = Machine::new();
    let table =
        "[llm.providers.xai]\nbase_url = 'https://example.com/SECRET1'\nextra_headers.A = 'SECRET1'\n";
    machine
        .write("project/omni.toml", format!("aws_region = 'eu-west-1'\n{table}[llm.models.a]\nimage = true"));
    let read = || machine.sources(Purpose::Terminal, "project", &[("XAI_API_KEY", "k")]);
    let is_custom = || remote(read().settings(NO_FLAGS).unwrap().model(None).unwrap()).custom_base;
    let shown = [
        ("AWS_REGION", "eu-west-1"),
        ("LLM_MODELS_A_IMAGE", "true"),
        ("LLM_PROVIDERS_XAI_BASE_URL", "https://example.com/..."),
        ("LLM_PROVIDERS_XAI_EXTRA_HEADERS", "(hidden)"),
    ];
    assert_eq!(read().untrusted().unwrap().settings, shown.map(|(name, value)| (name.into(), value.into())));
    assert!(!is_custom());
    read().trust().unwrap();
    assert!(is_custom());
    machine.write(
        "project/omni.toml",
        format!("aws_region = 'eu-west-1'\n{table}[llm.models.a]\nimage = false"),
    );
    assert!(!is_custom());
}
