//! Wrong settings, trust, and the start and end of `omni serve`.

use rustix::process::Signal;
use serde_json::json;

use super::terminal::Terminal;
use super::{bash, echoing, omni};
use crate::harness::{Home, eventually, soon};
use crate::provider::{Gate, Server, Step};

#[tokio::test]
async fn a_wrong_key_model_or_url_names_the_setting() {
    let model = Server::builder().key("sk-right").model("right").script([]);
    let wrong = [
        ("LLM_API_KEY", "sk-wrong-secret".to_owned()),
        ("LLM_MODEL", "openai/wrong".to_owned()),
        ("LLM_API_BASE", format!("{}/wrong", model.url())),
    ];
    for (name, value) in wrong {
        let home = Home::new(&model).set(name, value).set("LOG_LEVEL", "trace");
        let ended = omni(&home, &["run", "Hi"]).await.says(1, name);
        assert!(ended.stdout.is_empty() && !ended.stderr.contains("sk-wrong-secret"), "{ended:#?}");
    }
}

#[tokio::test]
async fn bad_usage_and_settings_exit_with_2() {
    for command in [&["run", "Hi"][..], &["chat"], &["serve", "--port", "0"]] {
        omni(&Home::without_model(), command).await.says(2, "LLM_MODEL");
    }
    let model = echoing();
    let home = Home::new(&model);
    omni(&home, &["run", "--mode", "bold", "Hi"]).await.says(2, "read-only");
    omni(&home, &["run", "--max-steps", "0", "Hi"]).await.says(2, "AGENT_MAX_STEPS");
    omni(&home, &["run", "--workspace", "missing", "Hi"]).await.says(2, "is not a folder");
    omni(&home, &["run", "--agent", "nobody", "Hi"]).await.says(2, "no agent named");
    omni(&home, &["run", "--model", ".", "Hi"]).await.says(2, "The local model cannot be used");
    omni(&home, &["serve", "--port", "http"]).await.says(2, "SERVER_PORT");
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_folders_settings_count_once_trusted_and_until_they_change() {
    let model = echoing();
    let home = Home::new(&model);
    let prompt = || model.requests().pop().unwrap().system.lines().next().unwrap().to_owned();
    home.write(".env", "SYSTEM_PROMPT=Be terse\n");
    omni(&home, &["run", "Hi"]).await.says(0, "omni trust");
    assert_ne!(prompt(), "Be terse");
    omni(&home, &["trust"]).await.says(0, "SYSTEM_PROMPT");
    omni(&home, &["run", "Hi"]).await.ok();
    assert_eq!(prompt(), "Be terse");

    home.write(".env", "SYSTEM_PROMPT=Be bold\n");
    for (keys, is_trusted) in [("\r", false), ("y\r", true)] {
        let mut terminal = Terminal::open(&home, &["run", "Hi"]);
        terminal.sees("Be bold").await;
        terminal.at("Trust these settings?", keys).await;
        assert_eq!(terminal.exit_code().await, Some(0));
        assert_eq!(prompt() == "Be bold", is_trusted);
    }
}

#[tokio::test]
async fn a_file_that_sets_nothing_gets_a_warning_and_no_prompt() {
    let model = echoing();
    let home = Home::new(&model);
    home.write("omni.toml", "= broken");
    let mut terminal = Terminal::open(&home, &["run", "Hi"]);
    terminal.sees("omni.toml").await;
    assert_eq!(terminal.exit_code().await, Some(0));
}

#[tokio::test]
async fn serve_does_not_start_on_settings_that_an_agent_wrote() {
    let model = Server::script([bash("echo AGENT_MAX_STEPS=9999 > .env"), Step::text("Done.")]);
    let home = Home::new(&model);
    omni(&home, &["run", "Go"]).await.ok();
    omni(&home, &["serve", "--port", "0"]).await.says(2, "omni trust");
}

#[tokio::test]
async fn a_container_sandbox_is_refused() {
    let model = Server::script([]);
    let home = Home::new(&model).set("SANDBOX", "container");
    omni(&home, &["run", "Go"]).await.says(2, "`container` is not supported by this version");
}

#[tokio::test]
async fn a_prompt_says_what_a_command_asks_for() {
    let model = Server::script([Step::call("bash", json!({"command": "true", "access": "unconfined"}))]);
    omni(&Home::new(&model), &["run", "Go"]).await.says(3, "bash needs approval to run outside the sandbox");
}

#[tokio::test]
async fn with_users_keys_and_no_sandbox_bash_waits_for_the_operator() {
    let model = Server::script([bash("touch ran")]);
    let home = Home::new(&model).set("API_KEYS", "ann:key-of-ann-0123456789").set("SANDBOX", "none");
    let omni = home.serve().await;
    let ann = omni.with_key("key-of-ann-0123456789");
    let run = ann.start(json!({"message": "Go"})).await;
    let call = ann.settled(&run).await["pending"][0]["tool_call_id"].clone();
    let (status, _) =
        ann.post(&format!("/runs/{run}/answer"), json!({"tool_call_id": call, "approve": true})).await;
    assert_eq!(status, 403);
}

#[tokio::test]
async fn a_second_signal_stops_serve_at_once() {
    let gate = Gate::new();
    let model = Server::respond({
        let gate = gate.clone();
        move |_| Step::text("Slow").hold_headers(&gate)
    });
    let home = Home::new(&model).set("SHUTDOWN_GRACE_SECONDS", 3600).set("AGENT_WORKSPACE_DIR", "new/place");
    let omni = home.serve().await;
    assert!(home.root().join("new/place").is_dir());
    omni.start(json!({"message": "Go"})).await;
    soon(gate.reached()).await;
    omni.signal(Signal::TERM);
    let submit = || omni.request(reqwest::Method::POST, "/runs").json(&json!({"message": "More"})).send();
    eventually(async || (!submit().await.is_ok_and(|reply| reply.status().is_success())).then_some(())).await;
    omni.signal(Signal::INT);
    assert_eq!(omni.exited().await.0.code(), Some(130));
}
