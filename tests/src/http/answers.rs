//! Runs that wait for input or approval.

use reqwest::Method;
use serde_json::{Value, json};

use super::{assert_refused, column, say, with};
use crate::harness::{Client, Home, Stream, kinds_of};
use crate::provider::{Call, Gate, Server, Step};

fn ask_age() -> Step {
    let field = json!({"field_name": "age", "field_type": "int", "field_description": "In years"});
    Step::call("get_user_input", json!({"user_input_fields": [field], "context": "For the form"}))
}

/// A model that runs each message as a shell command.
pub(super) fn shell() -> Server {
    Server::respond(|request| match request.round() {
        0 => Step::call("bash", json!({"command": request.last_user()})),
        _ => Step::text("Done."),
    })
}

/// Answers item `index` of a waiting run's `pending`.
pub(super) async fn answer(omni: &Client, run: &Value, index: usize, fields: Value) -> (u16, Value) {
    let body = with(fields, json!({"tool_call_id": run["pending"][index]["tool_call_id"]}));
    omni.post(&format!("/runs/{}/answer", id_of(run)), body).await
}

pub(super) fn id_of(run: &Value) -> &str {
    run["run_id"].as_str().unwrap()
}

#[tokio::test]
async fn input_is_checked_and_taken_after_a_restart() {
    let model = Server::script([ask_age(), Step::text("Thanks.")]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    let run = omni.run(say("Fill it in")).await;
    assert_eq!(
        json!([run["success"], run["requires_input"], run["status"]]),
        json!([false, true, "waiting"])
    );
    let field =
        json!({"field_name": "age", "field_type": "int", "field_description": "In years", "value": null});
    let call = &run["pending"][0]["tool_call_id"];
    assert_eq!(
        run["input_request"],
        json!({"tool_call_id": call, "fields": [field], "context": "For the form"})
    );
    omni.kill().await;

    let omni = home.serve().await;
    assert_eq!(omni.get("/runs?status=waiting").await.1["runs"][0]["run_id"], run["run_id"]);
    let mut events = omni.events(id_of(&run), None).await;
    events.until("waiting").await;
    for (fields, mention) in [
        (json!({"field_values": {"age": "old"}}), "integer"),
        (json!({"field_values": {}}), "age"),
        (json!({"approve": true}), "field_values"),
        (json!({}), "either"),
        (json!({"approve": true, "field_values": {"age": 1}}), "either"),
        (json!({"approve": true, "scope": "always"}), "prefix"),
        (json!({"approve": false, "scope": "session"}), "scope"),
    ] {
        assert_refused(answer(&omni, &run, 0, fields).await, 422, "invalid_request", mention);
    }
    assert_eq!(answer(&omni, &run, 0, json!({"field_values": {"age": 41}})).await.0, 200);
    let frames = events.rest().await;
    assert_eq!(
        json!([frames[0].data["by"], frames[0].data["field_values"]]),
        json!(["operator", {"age": 41}])
    );
    assert_eq!(frames.last().unwrap().data["message"], "Thanks.");
    assert!(model.requests()[1].results()[0].contains("41"));
}

#[tokio::test]
async fn a_plain_message_answers_an_input_request() {
    let model = Server::script([ask_age(), Step::text("Thanks.")]);
    let home = Home::new(&model);
    let omni = home.serve().await;

    let first = omni.request(Method::POST, "/agent/run/stream").header("idempotency-key", "k");
    let asked = Stream::open(first.json(&say("Fill it in"))).await.rest().await;
    assert!(kinds_of(&asked).ends_with(&["user_input_required", "waiting"]));
    let run = omni.run(say("[用户输入] age: 41")).await;
    assert_eq!(json!([run["run_id"], run["message"]]), json!([asked[0].data["run_id"], "Thanks."]));
    assert!(model.requests()[1].results()[0].contains("age: 41"));

    let again = omni.request(Method::POST, "/agent/run").header("idempotency-key", "k");
    let logs = &Client::send(again.json(&say("Fill it in"))).await.1["logs"];
    assert_eq!([&logs[3]["type"], &logs[4]["type"]], ["user_input_required", "user_input_received"]);
}

#[tokio::test]
async fn a_message_does_not_answer_against_its_own_wishes() {
    let model = Server::script([ask_age(), Step::text("Thanks.")]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    let run = omni.run(say("Fill it in")).await;

    let rejecting = with(say("41"), json!({"on_busy": "reject"}));
    assert_refused(omni.post("/runs", rejecting).await, 409, "session_busy", id_of(&run));
    assert_refused(omni.post("/sessions/s/compact", json!({})).await, 409, "session_busy", "cancel");
    for (fields, wish) in [
        (json!({"mode": "read_only"}), "mode"),
        (json!({"budget": {"max_steps": 2}}), "budget"),
        (json!({"config": {"base_tools_filter": ["ls"]}}), "tools"),
        (json!({"workspace_dir": "elsewhere"}), "workspace"),
    ] {
        assert_refused(omni.post("/runs", with(say("41"), fields)).await, 409, "conflict", wish);
    }
    assert_eq!(omni.run(say("41")).await["message"], "Thanks.");
}

#[tokio::test]
async fn a_queued_caller_learns_when_the_run_ahead_starts_to_wait() {
    let gate = Gate::new();
    let model = Server::script([ask_age().hold_headers(&gate)]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    omni.start(say("Fill it in")).await;
    let queued = omni.stream(say("Then this")).await;
    gate.release();
    let last = queued.rest().await.pop().unwrap();
    assert_eq!(
        json!([last.kind, last.data["status"], last.data["pending"][0]["type"]]),
        json!(["waiting", "queued", "input"])
    );
}

#[tokio::test]
async fn parallel_approvals_are_answered_in_any_order_once_and_across_a_restart() {
    let append = |line| Call::new("bash", json!({"command": format!("echo {line} >> log")})).id("same");
    let model =
        Server::script([Step::calls(["a", "b", "c"].map(append)), Step::text("Done."), Step::text("Hi.")]);
    let home = Home::new(&model).set("TOOLS_REQUIRE_APPROVAL", "bash");
    let omni = home.serve().await;
    let run = omni.run(say("Go")).await;
    assert_eq!(
        column(&run["pending"], "command"),
        json!(["echo a >> log", "echo b >> log", "echo c >> log"])
    );
    assert_eq!(json!([run["requires_input"], run["input_request"]]), json!([true, null]));

    let approve = || json!({"approve": true});
    assert_eq!(answer(&omni, &run, 2, approve()).await.0, 200);
    assert_refused(answer(&omni, &run, 2, approve()).await, 409, "conflict", "not waiting");
    omni.kill().await;

    let omni = home.serve().await;
    assert_eq!(answer(&omni, &run, 1, json!({"approve": false, "reason": "Not b"})).await.0, 200);
    assert_eq!(home.read("log"), "");
    assert_eq!(answer(&omni, &run, 0, approve()).await.0, 200);
    assert_eq!(omni.settled(id_of(&run)).await["message"], "Done.");
    assert_eq!(home.read("log"), "a\nc\n");
    assert!(model.requests()[1].results()[1].contains("Not b"));
    assert_eq!(omni.run(say("Again")).await["message"], "Hi.");
    model.assert_finished();
}

#[tokio::test]
async fn a_plain_message_never_approves() {
    let model = shell();
    let home = Home::new(&model);
    let omni = home.serve().await;

    let asked = omni.stream(with(say("touch made"), json!({"mode": "ask"}))).await.rest().await;
    assert!(kinds_of(&asked).ends_with(&["approval_required", "waiting"]));
    let next = omni.run(say("yes")).await;
    assert_eq!(json!([next["status"], next["requires_input"]]), json!(["queued", true]));
    assert_eq!(next["pending"], asked.last().unwrap().data["pending"]);
    assert!(!home.workspace().join("made").exists());
}

#[tokio::test]
async fn a_mode_can_only_tighten_the_operators() {
    let model = shell();
    let home = Home::new(&model).set("AGENT_MODE", "ask");
    let omni = home.serve().await;

    for (mode, status) in [("auto", "waiting"), ("read_only", "completed"), ("read-only", "completed")] {
        assert_eq!(omni.run(json!({"message": "touch made", "mode": mode})).await["status"], status);
    }
    assert!(!home.workspace().join("made").exists());
}

#[tokio::test]
async fn approvals_reach_over_a_session_or_stand_until_revoked() {
    let model = shell();
    let home = Home::new(&model).set("AGENT_MODE", "ask");
    let omni = home.serve().await;
    let status_elsewhere = async |command| omni.run(json!({"message": command})).await["status"].take();

    let run = omni.run(say("true")).await;
    answer(&omni, &run, 0, json!({"approve": true, "scope": "session"})).await;
    assert_eq!(omni.run(say("pwd")).await["status"], "completed");

    let run = omni.run(json!({"message": "echo hi there"})).await;
    answer(&omni, &run, 0, json!({"approve": true, "scope": "always", "prefix": "echo hi"})).await;
    assert_eq!(status_elsewhere("echo hi again").await, "completed");
    assert_eq!(status_elsewhere("echo hi; true").await, "waiting");
    let standing = json!({"user_id": "default", "tool": "bash", "prefix": "echo hi", "by_operator": true});
    assert_eq!(omni.get("/approvals").await.1, json!({"approvals": [standing]}));

    let path = "/approvals?tool=bash&prefix=echo%20hi";
    assert_eq!(omni.delete(path).await.0, 204);
    assert_refused(omni.delete(path).await, 404, "not_found", "echo hi");
    assert_eq!(status_elsewhere("echo hi again").await, "waiting");
}
