use std::time::Duration;

use super::*;
use crate::{LogLevel, UserAgents};

#[test]
fn defaults_are_closed() {
    let machine = Machine::new();
    let settings = machine.load(&[]).unwrap();
    assert!(settings.server_host.is_loopback());
    assert!(settings.allowed_hosts.is_empty() && settings.allowed_origins.is_empty());
    assert_eq!(settings.agent_workspace_dir, machine.path("project/workspace"));
    assert_eq!((settings.max_body_bytes, settings.shutdown_grace), (16 << 20, Duration::from_secs(10)));
}

#[test]
fn values_are_normalised() {
    let machine = Machine::new();
    let settings = machine
        .load(&[
            ("AGENT_WORKSPACE_DIR", "~/jobs/"),
            ("API_V1_PREFIX", "v2/"),
            ("ALLOWED_ORIGINS", r#"["https://App.example.com:443/", "http://localhost:3001"]"#),
            ("ALLOWED_HOSTS", "[::1]:80, Example.com,"),
            ("API_KEYS", "ann: k:1 , bo:k2,ann:k3"),
            ("API_USER_AGENTS", "bo: a | b"),
            ("LOG_LEVEL", "WARNING"),
            ("SERVER_HOST", "[::1]"),
        ])
        .unwrap();
    assert_eq!(settings.agent_workspace_dir, machine.path("jobs"));
    assert_eq!(settings.api_v1_prefix, "/v2");
    assert_eq!(settings.allowed_origins, ["https://app.example.com", "http://localhost:3001"]);
    assert_eq!(settings.allowed_hosts, ["[::1]:80", "example.com"]);
    let keys: Vec<_> = settings.api_keys.iter().map(|pair| (&*pair.user, pair.key.expose_secret())).collect();
    assert_eq!(keys, [("ann", "k:1"), ("bo", "k2"), ("ann", "k3")]);
    assert_eq!(
        settings.api_user_agents,
        [UserAgents { user: "bo".into(), agents: vec!["a".into(), "b".into()] }]
    );
    assert_eq!((settings.log_level, settings.server_host.to_string()), (LogLevel::Warn, "::1".into()));
}

#[test]
fn all_problems_come_in_one_message() {
    let machine = Machine::new();
    machine.write("project/.env", "\nAGENT_MAX_STEPS=0\nSESSION_BACKEND=redis");
    machine.write("omni/omni.toml", "webhook_url = 'https://example.com/SECRET1'");
    let sources = machine.sources(Purpose::Serve, "project", &[("AGENT_MODE", "yolo")]);
    let parts = [
        ".env, line 2: AGENT_MAX_STEPS is `0`, but must be a whole number from 1 to 10000",
        "not supported by this version",
        "omni.toml, line 1: WEBHOOK_URL needs WEBHOOK_SECRET",
        "environment: AGENT_MODE is `yolo`, but must be one of `auto`, `ask`, `read-only`",
        "command line: SERVER_PORT is `70000`",
    ];
    assert_says(sources.settings([("SERVER_PORT", "70000")]), &parts);
}

#[test]
fn bad_values_name_their_setting_and_no_secret() {
    for (name, value) in [
        ("LLM_API_KEY", "Bearer SECRET1"),
        ("LLM_API_BASE", "localhost:8080/SECRET1"),
        ("LLM_API_BASE", "https://me:SECRET1@example.com"),
        ("LLM_API_BASE", "https://example.com/v1?key=SECRET1"),
        ("LLM_PRICE_INPUT", "3"),
        ("LLM_PRICE_CACHE_READ", "3"),
        ("LLM_EXTRA_HEADERS", "Authorization: SECRET1"),
        ("LLM_EXTRA_HEADERS", r#"{"A": "SECRET1\r\nB: c"}"#),
        ("LLM_EXTRA_HEADERS", r#"{"A: b": "SECRET1"}"#),
        ("LLM_EXTRA_BODY", "[1]"),
        ("LLM_REASONING_EFFORT", "huge"),
        ("LLM_TEMPERATURE", "-1"),
        ("LLM_MAX_CONCURRENCY", "0"),
        ("LLM_PROVIDERS_ACME_API_KEY", "Bearer SECRET1"),
        ("LLM_STALL_SECONDS", "NaN"),
        ("BUDGET_MAX_COST_USD", "1,5"),
        ("API_KEYS", "SECRET1"),
        ("API_KEYS", "ann:SECRET1,bo:SECRET1"),
        ("API_USER_AGENTS", "nobody:a"),
        ("API_USERS_WITHOUT_CONFIG", "nobody"),
        ("API_V1_PREFIX", "/{id}"),
        ("API_V1_PREFIX", "/"),
        ("TOOLS_REQUIRE_APPROVAL", "bash write_file"),
        ("ALLOWED_ORIGINS", "example.com"),
        ("ALLOWED_HOSTS", "https://example.com"),
    ] {
        assert_says(with_variables(&[(name, value)]), &[&format!("environment: {name} ")]);
    }
    let shared = [("API_AUTH_KEY", "SECRET1"), ("API_KEYS", "ann:k,bo:SECRET1")];
    assert_says(with_variables(&shared), &["the key of API_AUTH_KEY again in pair 2"]);
    assert_says(with_variables(&[("API_KEYS", "bo:k"), ("API_USER_AGENTS", "bo:a,bo:b")]), &["`bo` twice"]);
}

#[test]
fn the_list_of_problems_is_bounded() {
    let Err(Error::Invalid(problems)) = with_variables(&[("API_KEYS", &"a:k,".repeat(1000))]) else {
        panic!("accepted")
    };
    assert_eq!(problems.len(), 50);
}

#[test]
fn debug_output_holds_no_secret() {
    let settings = with_variables(&[
        ("LLM_API_KEY", "SECRET1a"),
        ("OPENAI_API_KEY", "SECRET1b"),
        ("LLM_EXTRA_HEADERS", r#"{"A": "SECRET1g"}"#),
        ("LLM_PROVIDERS_ACME_API_KEY", "SECRET1h"),
        ("API_AUTH_KEY", "SECRET1c"),
        ("API_KEYS", "ann:SECRET1d"),
        ("WEBHOOK_URL", "https://example.com/SECRET1e"),
        ("WEBHOOK_SECRET", "SECRET1f"),
    ])
    .unwrap();
    assert!(!format!("{settings:?} {:?}", settings.model(None).unwrap()).contains("SECRET1"));
}
