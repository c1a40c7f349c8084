use super::*;
use crate::{OutputCapField, Price, Wire};

fn full_name(endpoint: Endpoint) -> String {
    format!("{} {}", endpoint.provider, endpoint.model)
}

#[test]
fn names_are_normalised() {
    for (written, meant) in [
        (" gpt-4o ", "openai gpt-4o"),
        ("openai:gpt-4o", "openai gpt-4o"),
        ("OpenAI/gpt-4o", "openai gpt-4o"),
        ("o3-mini", "openai o3-mini"),
        ("ft:gpt-4o:acme::1", "openai ft:gpt-4o:acme::1"),
        ("claude-haiku-5-5", "anthropic claude-haiku-5-5"),
        ("qwen3:8b", "ollama qwen3:8b"),
        ("mistral:7b", "ollama mistral:7b"),
        ("ollama:qwen3:8b", "ollama qwen3:8b"),
        ("ollama/qwen3:8b", "ollama qwen3:8b"),
        ("qwen/qwen-max", "dashscope qwen-max"),
        ("openrouter/a/b:free", "openrouter a/b:free"),
        ("deepseek", "deepseek deepseek-flash"),
    ] {
        assert_eq!(full_name(endpoint(written, &[("LLM_API_KEY", "k")]).unwrap()), meant);
    }
}

#[test]
fn a_custom_server_takes_any_name_and_needs_no_key() {
    for (written, meant) in [
        ("openai/scripted", "openai scripted"),
        ("qwen3:8b", "custom qwen3:8b"),
        ("custom/meta/a", "custom meta/a"),
        ("Qwen/Qwen3-8B", "custom Qwen/Qwen3-8B"),
        ("vllm/openai/gpt-oss-20b", "vllm openai/gpt-oss-20b"),
    ] {
        let endpoint = endpoint(written, &[BASE]).unwrap();
        assert!(endpoint.custom_base && endpoint.api_key.is_none());
        assert_eq!((&*endpoint.base_url, &*endpoint.key_setting), ("http://localhost:9/v1", "LLM_API_KEY"));
        assert_eq!(full_name(endpoint), meant);
    }
    for (name, base) in [("ollama/a", "http://box:1"), ("a", "http://box:1/v1/chat/completions")] {
        assert_eq!(endpoint(name, &[("LLM_API_BASE", base)]).unwrap().base_url, "http://box:1/v1");
    }
}

#[test]
fn a_providers_key_goes_only_to_that_provider() {
    let own = ("OPENAI_API_KEY", "own");
    let key = |name, variables: Pairs| {
        let endpoint = endpoint(name, variables).unwrap();
        format!("{}={}", endpoint.key_setting, exposed(&endpoint.api_key).unwrap_or_default())
    };
    assert_eq!(key("gpt-4o", &[own]), "OPENAI_API_KEY=own");
    assert_eq!(key("gpt-4o", &[own, ("LLM_API_KEY", "general")]), "LLM_API_KEY=general");
    assert_eq!(key("openai/a", &[own, BASE]), "OPENAI_API_KEY=own");
    for name in ["groq/a", "other/a", "gpt-oss-20b"] {
        assert_eq!(key(name, &[own, BASE]), "LLM_API_KEY=");
    }
    assert_eq!(key("ollama/a", &[own]), "LLM_API_KEY=");
}

#[test]
fn errors_name_the_setting_to_fix() {
    assert_says(
        endpoint("claude-x", &[("OPENAI_API_KEY", "SECRET1")]),
        &["ANTHROPIC_API_KEY or LLM_API_KEY"],
    );
    assert_says(endpoint("gpt-4o", &[("OPENAI_API_KEY", "SECRET1\nx")]), &["OPENAI_API_KEY must be"]);
    assert_says(endpoint("antropic/a", &[]), &["did you mean `anthropic`?", "LLM_API_BASE"]);
    assert_says(endpoint("local", &[]), &["no endpoint"]);
    for name in ["", "openai/", "ollama"] {
        assert_says(endpoint(name, &[]), &["does not name a model", "LLM_MODEL"]);
    }
}

#[test]
fn with_no_name_the_key_picks_the_provider() {
    let choose = |variables: Pairs| with_variables(variables).unwrap().model(None);
    assert_eq!(full_name(remote(choose(&[("GROQ_API_KEY", "k")]).unwrap())), "groq openai/gpt-oss-120b");
    for stray in ["HF_TOKEN", "GITHUB_TOKEN", "WANDB_API_KEY", "AZURE_API_KEY", "SCW_SECRET_KEY"] {
        assert_says(choose(&[(stray, "k")]), &["no model is set"]);
    }
    assert_says(choose(&[("OPENAI_API_KEY", "sk-xxx")]), &["Choose one:\n  --model local", "OPENAI_API_KEY"]);
    assert_says(choose(&[("OPENAI_API_KEY", "k"), BASE]), &["set LLM_MODEL"]);
}

#[test]
fn local_names_and_folders_run_in_process() {
    let machine = Machine::new();
    machine.write("project/weights/config.json", "");
    let settings = machine.load(&[("LLM_MODEL", "local")]).unwrap();
    let source = |name| match settings.model(name).unwrap() {
        ModelChoice::Local { source } => source,
        remote => panic!("{remote:?}"),
    };
    assert_eq!(source(None), None);
    assert_eq!(source(Some("local/Org/Repo")).unwrap(), "Org/Repo");
    assert_eq!(Path::new(&source(Some("./weights")).unwrap()), machine.path("project/weights"));
    assert_says(settings.model(Some("./missing")), &["missing is not a folder"]);
}

#[test]
fn embedders_get_the_model_settings_and_no_others() {
    let variables = [
        ("LLM_API_KEY", "k"),
        ("LLM_CONTEXT_TOKENS", "9000"),
        ("LLM_STALL_SECONDS", "0.5"),
        ("LLM_PRICE_INPUT", "2"),
        ("LLM_PRICE_OUTPUT", "8"),
        ("LOG_LEVEL", "the host's own"),
    ];
    let endpoint = endpoint("gpt-4o", &variables).unwrap();
    assert_eq!((endpoint.context_tokens, endpoint.stall_timeout.as_millis()), (9000, 500));
    assert_eq!(endpoint.price, Some(Price { input: 2.0, output: 8.0, cache_read: 2.0, cache_write: 2.0 }));
    assert_eq!(endpoint.output_cap_field, OutputCapField::MaxCompletionTokens);
}

const OPTIONS: Pairs = &[
    KEY,
    BASE,
    ("LLM_WIRE", "Responses"),
    ("LLM_EXTRA_HEADERS", r#"{"X-Team": " blue "}"#),
    ("LLM_EXTRA_BODY", r#"{"seed": 1}"#),
    ("LLM_CONTEXT_TOKENS", "9000"),
    ("LLM_PRICE_INPUT", "100"),
    ("LLM_PRICE_OUTPUT", "200"),
    ("LLM_PRICE_CACHE_READ", "10"),
    ("LLM_REASONING_EFFORT", "XHigh"),
    ("LLM_TEMPERATURE", "0.5"),
    ("LLM_MAX_TOKENS", "700"),
    ("LLM_PROMPT_CACHE", "off"),
    ("LLM_MAX_CONCURRENCY", "4"),
    ("ANTHROPIC_API_KEY", "own"),
];

/// Which of the main provider's settings an endpoint has, then which of the main model's.
type Inherited = ([bool; 5], [bool; 2]);
const ALL: Inherited = ([true; 5], [true; 2]);
const PROVIDERS_ONLY: Inherited = ([true; 5], [false; 2]);
const NONE: Inherited = ([false; 5], [false; 2]);

fn inherited(endpoint: &Endpoint) -> Inherited {
    let options = &endpoint.options;
    assert_eq!((options.effort.as_deref(), options.temperature), (Some("xhigh"), Some(0.5)));
    assert_eq!((options.max_output_tokens, options.prompt_cache), (Some(700), false));
    assert_eq!(endpoint.max_concurrency, Some(4));
    let price = Price { input: 100.0, output: 200.0, cache_read: 10.0, cache_write: 100.0 };
    let of_provider = [
        exposed(&endpoint.api_key) == Some("general"),
        endpoint.base_url == "http://localhost:9/v1",
        endpoint.wire == Wire::Responses,
        options.headers.iter().any(|(name, value)| name == "X-Team" && value.expose_secret() == "blue"),
        options.body.as_ref().is_some_and(|body| body["seed"] == 1),
    ];
    (of_provider, [endpoint.context_tokens == 9000, endpoint.price == Some(price)])
}

#[test]
fn the_main_models_settings_reach_no_other_provider() {
    let other = "anthropic/claude-haiku-5-5";
    let fallbacks = ("LLM_FALLBACK_MODELS", "openai/gpt-5.2, gpt-5.2, anthropic/claude-haiku-5-5");
    let main = ("LLM_MODEL", "openai/gpt-4o");
    let load = |named: Pairs, flags: Pairs| {
        let variables = [OPTIONS, &[fallbacks], named].concat();
        Machine::new().sources(Purpose::Serve, "project", &variables).settings(flags.iter().copied()).unwrap()
    };
    let of = |settings: &Settings, name| inherited(&remote(settings.model(name).unwrap()));
    for settings in [load(&[main], &[]), load(&[], &[main])] {
        assert_eq!(
            [None, Some("openai:gpt-4o"), Some(other)].map(|name| of(&settings, name)),
            [ALL, ALL, NONE]
        );
        let fallbacks =
            settings.fallback_models().unwrap().into_iter().map(|choice| inherited(&remote(choice)));
        assert_eq!(fallbacks.collect::<Vec<_>>(), [PROVIDERS_ONLY, PROVIDERS_ONLY, NONE]);
    }
    assert_eq!(of(&load(&[main], &[("LLM_MODEL", other)]), None), NONE);
    assert_eq!(of(&load(&[], &[("LLM_MODEL", "local")]), Some(other)), NONE);
    assert_eq!(inherited(&endpoint(other, &[OPTIONS, &[main]].concat()).unwrap()), NONE);
}

#[test]
fn the_general_key_stays_with_a_default_or_local_model() {
    for main in [("GROQ_API_KEY", "k"), ("LLM_MODEL", "local")] {
        let variables = [main, ("LLM_API_KEY", "SECRET1"), ("LLM_FALLBACK_MODELS", "local, gpt-4o")];
        let settings = with_variables(&variables).unwrap();
        assert_says(settings.model(Some("gpt-4o")), &["set OPENAI_API_KEY", "LLM_API_KEY is only for"]);
        assert_says(settings.fallback_models(), &["`gpt-4o` of LLM_FALLBACK_MODELS", "OPENAI_API_KEY"]);
    }
}

#[test]
fn a_servers_window_holds_for_its_other_models() {
    let variables = [("LLM_MODEL", "ollama/a"), ("LLM_CONTEXT_TOKENS", "9000")];
    assert_eq!(
        ["ollama/b", "vllm/a"].map(|name| endpoint(name, &variables).unwrap().context_tokens),
        [9000, 32_768]
    );
}
