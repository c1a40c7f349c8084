//! Lists, transcripts, forks and deletion.

use reqwest::Method;
use serde_json::{Value, json};

use super::{assert_refused, column, echo, holding_echo, say};
use crate::harness::{Client, Home};
use crate::provider::{Server, Step};

/// The session ids on each page of a list.
async fn pages(omni: &Client, list: &str, limit: usize) -> Value {
    let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let (_, page) = omni.get(&format!("/{list}?limit={limit}&cursor={after}")).await;
        pages.push(column(&page[list], "session_id"));
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    pages.into()
}

#[tokio::test]
async fn lists_are_paged_and_filtered() {
    let (model, gate) = holding_echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    for session in ["a", "b/é ?&", "c"] {
        omni.run(json!({"message": "Hi", "session_id": session})).await;
    }
    omni.start(say("hold")).await;
    gate.reached().await;

    for list in ["runs", "sessions"] {
        assert_eq!(pages(&omni, list, 3).await, json!([["s", "c", "b/é ?&"], ["a"]]));
        assert_eq!(pages(&omni, list, 2).await, json!([["s", "c"], ["b/é ?&", "a"]]));
        assert_eq!(pages(&omni, list, usize::MAX).await, json!([["s", "c", "b/é ?&", "a"]]));
        assert_refused(omni.get(&format!("/{list}?cursor=x")).await, 422, "invalid_request", "cursor");
        assert_refused(omni.get(&format!("/{list}?limit=0")).await, 422, "invalid_request", "limit");
    }
    for (query, sessions) in [("status=running", json!(["s"])), ("status=&session_id=c", json!(["c"]))] {
        assert_eq!(column(&omni.get(&format!("/runs?{query}")).await.1["runs"], "session_id"), sessions);
    }
    assert_refused(omni.get("/runs?status=busy").await, 422, "invalid_request", "`waiting`");
    assert_eq!(omni.get("/sessions/b%2F%C3%A9%20%3F&").await.1["session_id"], "b/é ?&");
}

#[tokio::test]
async fn a_transcript_outlives_a_restart_until_it_is_deleted() {
    let model = Server::script([Step::call("ls", json!({})), Step::text("Empty."), Step::text("New.")]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    let run = omni.run(say("Look")).await["run_id"].as_str().unwrap().to_owned();
    omni.kill().await;

    let omni = home.serve().await;
    let (_, session) = omni.get("/sessions/s").await;
    assert_eq!(json!([session["title"], session["user_id"]]), json!(["Look", "default"]));
    let messages = &session["runs"][0]["messages"];
    assert_eq!(column(messages, "role"), json!(["user", "assistant", "tool", "assistant"]));
    assert_eq!(messages[1]["tool_calls"][0]["tool_call_id"], messages[2]["tool_call_id"]);
    assert_eq!(messages[3]["content"], "Empty.");

    assert_eq!(omni.delete("/sessions/s").await, (204, Value::Null));
    assert_refused(omni.delete("/sessions/s").await, 404, "not_found", "session");
    assert_eq!(omni.get(&format!("/runs/{run}")).await.0, 404);
    omni.run(say("Afresh")).await;
    assert_eq!(model.requests()[2].users(), ["Afresh"]);
}

#[tokio::test]
async fn a_fork_branches_from_any_run() {
    let model = echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    let first = omni.run(say("one")).await;
    omni.run(say("two")).await;

    let named = json!({"run_id": first["run_id"], "session_id": "early"});
    assert_eq!(omni.post("/sessions/s/fork", named.clone()).await.0, 201);
    assert_refused(omni.post("/sessions/s/fork", named).await, 409, "conflict", "early");
    assert_refused(omni.post("/sessions/s/fork", json!({"run_id": "x"})).await, 404, "not_found", "run");
    let (_, whole) = Client::send(omni.request(Method::POST, "/sessions/s/fork")).await;

    for (session, history) in
        [(&json!("early"), "one next"), (&whole["session_id"], "one two next"), (&json!("s"), "one two next")]
    {
        omni.run(json!({"message": "next", "session_id": session})).await;
        assert_eq!(model.requests().last().unwrap().users().join(" "), history);
    }
}
