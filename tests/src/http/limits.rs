//! Size, nesting and load.

use reqwest::Method;
use serde_json::{Value, json};

use super::{assert_refused, echo, holding_echo, post_raw, say, status_of, with};
use crate::harness::{Client, Home};

#[tokio::test]
async fn a_large_request_is_refused_without_waiting_for_its_end() {
    let model = echo();
    let home = Home::new(&model).set("MAX_BODY_BYTES", 1024);
    let omni = home.serve().await;
    let of_size = |bytes: usize| say(&"x".repeat(bytes - say("").to_string().len()));

    assert_eq!(omni.post("/runs", of_size(1024)).await.0, 202);
    for bytes in [1025, 4 << 20] {
        assert_refused(omni.post("/runs", of_size(bytes)).await, 413, "too_large", "MAX_BODY_BYTES");
    }
    for (unfinished, status) in [
        ("Content-Length: 999999999999\r\n\r\n".into(), 413),
        (format!("Transfer-Encoding: chunked\r\n\r\n800\r\n{}\r\n", " ".repeat(0x800)), 413),
        (format!("X-Padding: {}", "x".repeat(200_000)), 431),
    ] {
        assert_eq!(status_of(&mut post_raw(&omni, "/api/v1/runs", &unfinished).await).await, status);
    }
    let (_, body) = omni.post("/runs", json!({"max_steps": "x".repeat(1000)})).await;
    assert!(body["detail"].as_str().unwrap().ends_with("..."), "{body}");
}

#[tokio::test]
async fn nesting_is_limited_everywhere_and_what_passes_can_be_read_back() {
    let model = echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    let nested = |levels: usize| (0..levels).fold(Value::Null, |inner, _| json!([inner]));

    for (path, field) in [("/runs", "context"), ("/runs", "unknown"), ("/runs/r/answer", "field_values")] {
        let body = with(say("Hi"), json!({field: nested(64)}));
        assert_refused(omni.post(path, body).await, 422, "invalid_request", "64 levels");
    }
    let abyss = omni.request(Method::POST, "/runs").header("content-type", "application/json");
    let abyss = abyss.body(format!("{{\"context\":{}", "[".repeat(1 << 20)));
    assert_refused(Client::send(abyss).await, 422, "invalid_request", "64 levels");

    let brackets = format!("\\\"{}", "[{".repeat(100));
    omni.run(with(say(&brackets), json!({"context": nested(63)}))).await;
    omni.kill().await;
    assert_eq!(home.serve().await.run(say("Again")).await["message"], "re: Again");
}

#[tokio::test]
async fn a_full_queue_or_server_says_when_to_come_back() {
    let (model, gate) = holding_echo();
    let home = Home::new(&model).set("MAX_LIVE_RUNS", 3).set("MAX_QUEUED_RUNS", 1);
    let omni = home.serve().await;
    let elsewhere = json!({"message": "hold"});

    omni.start(say("hold")).await;
    let queued = omni.start(say("queued")).await;
    assert_refused(omni.post("/runs", say("more")).await, 429, "queue_full", "later");
    omni.start(elsewhere.clone()).await;
    assert_refused(omni.post("/agent/run/stream", elsewhere.clone()).await, 429, "too_many_runs", "3");
    let refusal = omni.request(Method::POST, "/runs").json(&elsewhere).send().await.unwrap();
    assert_eq!(refusal.headers()["retry-after"], "1");

    gate.release();
    omni.settled(&queued).await;
    assert_eq!(omni.run(say("more")).await["success"], true);
}
