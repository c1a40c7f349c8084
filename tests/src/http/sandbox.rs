//! Confined commands, and calls that ask for more.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::answers::{answer, id_of};
use super::{assert_refused, say};
use crate::harness::{Client, Home};
use crate::provider::{Server, Step};

fn calls(arguments: impl IntoIterator<Item = Value>) -> Server {
    Server::script(arguments.into_iter().map(|one| Step::call("bash", one)).chain([Step::text("Done.")]))
}

/// What the calls of a run gave, once it has ended.
async fn results(omni: &Client, run: &Value) -> Vec<String> {
    let frames = omni.events(id_of(run), None).await.rest().await;
    frames.iter().filter(|frame| frame.kind == "tool_result").map(|frame| frame.data.to_string()).collect()
}

#[tokio::test]
async fn a_users_command_runs_confined_and_only_the_operator_lets_it_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(": > /dev/tcp/127.0.0.1/{} && echo reached", listener.local_addr().unwrap().port());
    let model = calls([json!({"command": connect}), json!({"command": connect, "access": "network"})]);
    let home = Home::new(&model).set("API_AUTH_KEY", "op").set("API_KEYS", "ann:a");
    let omni = home.serve().await;
    let [operator, ann] = ["op", "a"].map(|key| omni.with_key(key));

    let run = ann.run(say("Go")).await;
    assert_eq!(run["pending"][0]["asks"], "to use the network");
    assert_refused(answer(&ann, &run, 0, json!({"approve": true})).await, 403, "forbidden", "operator");
    answer(&operator, &run, 0, json!({"approve": true})).await;
    let results = results(&ann, &run).await;
    assert!(results[0].contains("It has no network") && results[1].contains("reached\\n"), "{results:?}");
}

#[tokio::test]
async fn no_earlier_approval_covers_a_call_that_asks_to_leave_the_sandbox() {
    for scope in [
        json!({"approve": true, "scope": "session"}),
        json!({"approve": true, "scope": "always", "prefix": "cat"}),
    ] {
        let read = json!({"command": "cat .env"});
        let model = calls([read.clone(), read, json!({"command": "cat .env", "access": "unconfined"})]);
        let home = Home::new(&model).set("AGENT_MODE", "ask").set("AGENT_WORKSPACE_DIR", "place");
        let omni = home.serve().await;
        std::fs::write(home.root().join("place/.env"), "opened").unwrap();

        let run = omni.run(say("Go")).await;
        answer(&omni, &run, 0, scope.clone()).await;
        let waiting = omni.settled(id_of(&run)).await;
        assert_eq!(waiting["pending"][0]["asks"], "to run outside the sandbox");
        assert_refused(answer(&omni, &waiting, 0, scope).await, 422, "invalid_request", "once");
        answer(&omni, &waiting, 0, json!({"approve": true})).await;
        let opened: Vec<_> = results(&omni, &run).await.iter().map(|one| one.contains("opened")).collect();
        assert_eq!(opened, [false, false, true]);
    }
}

#[tokio::test]
async fn where_the_probe_fails_a_command_waits_for_approval() {
    let model = calls([json!({"command": "echo ran"})]);
    // The probe needs a temporary folder.
    let home =
        Home::new(&model).set("TMPDIR", "/dev/null").set("API_AUTH_KEY", "op").set("API_KEYS", "ann:a");
    let omni = home.serve().await;
    let run = omni.with_key("a").run(say("Go")).await;
    assert_eq!(run["pending"][0]["operator_only"], true);
    let operator = omni.with_key("op");
    answer(&operator, &run, 0, json!({"approve": true})).await;
    assert!(results(&operator, &run).await[0].contains("ran\\n"));
}

#[tokio::test]
async fn settings_grant_variables_and_paths_or_turn_the_sandbox_off() {
    let outside = tempfile::tempdir().unwrap();
    let folder = outside.path().to_str().unwrap();
    for (name, value) in [("SANDBOX_WRITE_PATHS", folder), ("SANDBOX", "none")] {
        let model = calls([json!({"command": format!("echo $WORD > {folder}/{name}")})]);
        let home = Home::new(&model).set(name, value).set("SANDBOX_VARIABLES", "WORD").set("WORD", "given");
        home.serve().await.run(say("Go")).await;
        assert_eq!(std::fs::read_to_string(outside.path().join(name)).unwrap(), "given\n");
    }
}
