use super::*;
use crate::{Endpoint, ModelChoice, OutputCapField, Price};

const BASE: (&str, &str) = ("LLM_API_BASE", "http://localhost:9/v1/");

fn endpoint(name: &str, variables: Pairs) -> Result<Endpoint, Error> {
    Endpoint::from_variables(name, variables.iter().copied())
}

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
        ("deepseek", "deepseek deepseek-v4-flash"),
    ] {
        assert_eq!(full_name(endpoint(written, &[("LLM_API_KEY", "k")]).unwrap()), meant);
    }
}

#[test]
fn a_custom_server_takes_any_name_and_needs_no_key() {
    for (written, meant) in [
        ("openai/scripted", "openai scripted"),
        ("qwen3:8b", "custom qwen3:8b"),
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
    let Ok(ModelChoice::Remote(endpoint)) = choose(&[("GROQ_API_KEY", "k")]) else { panic!("no endpoint") };
    assert_eq!(full_name(endpoint), "groq openai/gpt-oss-120b");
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
