//! Framing, re-attaching and cancelling.

use reqwest::Method;
use serde_json::json;

use super::{assert_refused, holding_echo, say};
use crate::harness::{Client, Home, Stream, kinds_of, text_of};
use crate::provider::{Gate, Server, Step};

#[tokio::test]
async fn frames_are_single_data_lines_with_ids_and_no_event_names() {
    let model = Server::script([
        Step::call("write_file", json!({"path": "a.txt", "content": "x\n"})).thinking("Hm."),
        Step::text("a\n\nevent: done\r\n好"),
    ]);
    let home = Home::new(&model);
    let omni = home.serve().await;

    let response = omni.request(Method::POST, "/agents/run/stream").json(&say("Go")).send().await.unwrap();
    for (name, value) in [
        ("content-type", "text/event-stream"),
        ("cache-control", "no-cache"),
        ("connection", "keep-alive"),
        ("x-accel-buffering", "no"),
    ] {
        assert_eq!(response.headers()[name], value);
    }
    let text = response.text().await.unwrap();
    assert!(
        text.lines().all(|line| line.is_empty() || line.starts_with("id: ") || line.starts_with("data: {"))
    );

    let (_, runs) = omni.get("/runs").await;
    let run = runs["runs"][0]["run_id"].as_str().unwrap();
    let frames = omni.events(run, None).await.rest().await;
    let expected = "run_started step thinking usage tool_call tool_result step content usage complete done";
    assert_eq!(kinds_of(&frames).join(" "), expected);
    assert!(frames.iter().all(|frame| frame.id.is_some() == (frame.kind != "complete")));
    assert_eq!(frames[0].data, json!({"run_id": run, "session_id": "s"}));
    assert_eq!(frames[4].data["tool_call_id"], frames[5].data["tool_call_id"]);
    assert_eq!(frames[5].data["change"]["path"], "a.txt");
    assert_eq!(
        frames[10].data,
        json!({"message": "a\n\nevent: done\r\n好", "steps": 2, "reason": "completed"})
    );

    for (index, frame) in frames.iter().enumerate().filter(|(_, frame)| frame.id.is_some()) {
        assert_eq!(omni.events(run, frame.id.as_deref()).await.rest().await, frames[index + 1..]);
    }
}

#[tokio::test]
async fn a_retry_discards_and_a_failure_ends_with_error() {
    let gate = Gate::new();
    let broken = Step::text("Half done").chunks(3).hold(&gate, 1).reset_after(2);
    let model = Server::script([broken, Step::error(400, "No thanks")]);
    let home = Home::new(&model);
    let omni = home.serve().await;

    let mut stream = omni.stream(say("Go")).await;
    stream.until("content").await;
    gate.release();
    stream.until("discard").await;
    let frames = stream.rest().await;
    assert_eq!(kinds_of(&frames), ["retry", "error"]);
    assert_eq!(frames[1].data["reason"], "model_rejected");
    assert!(frames[1].data["message"].as_str().unwrap().contains("No thanks"));
}

#[tokio::test]
async fn a_running_tool_streams_its_output_until_it_is_cancelled() {
    let model =
        Server::script([Step::call("bash", json!({"command": "echo begun; sleep 300"})), Step::text("Hi.")]);
    let home = Home::new(&model);
    let omni = home.serve().await;

    let mut stream = omni.stream(say("Go")).await;
    let frames = stream.until("tool_output").await;
    assert_eq!(frames.last().unwrap().data["delta"], "begun\n");
    let run = &frames[0].data["run_id"];
    let (_, body) = omni.post("/agent/cancel", json!({"run_id": run})).await;
    assert_eq!(json!([body["success"], body["cancelled_runs"]]), json!([true, [run]]));
    assert_eq!(stream.rest().await.last().unwrap().kind, "cancelled");

    assert_eq!(omni.post("/agents/cancel", json!({"run_id": run})).await.1["success"], false);
    assert_refused(omni.post("/agent/cancel", json!({})).await, 422, "invalid_request", "run_id");
    assert_eq!(omni.run(say("Again")).await["message"], "Hi.");
}

#[tokio::test]
async fn cancelling_reaches_one_run_or_a_whole_session() {
    let (model, gate) = holding_echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    let runs = [omni.start(say("hold")).await, omni.start(say("b")).await, omni.start(say("c")).await];
    gate.reached().await;

    let (status, body) = Client::send(omni.request(Method::POST, &format!("/runs/{}/cancel", runs[1]))).await;
    assert_eq!((status, &body["status"]), (200, &json!("cancelled")));
    let (_, body) = omni.post("/agent/cancel", json!({"session_id": "s"})).await;
    let mut cancelled: Vec<String> = serde_json::from_value(body["cancelled_runs"].clone()).unwrap();
    cancelled.sort();
    assert_eq!(cancelled, [runs[0].as_str(), runs[2].as_str()]);
    gate.hung_up().await;
}

#[tokio::test]
async fn a_dropped_stream_goes_on_by_either_route_with_nothing_lost_or_doubled() {
    let (model, gate) = holding_echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    let request = || omni.request(Method::POST, "/agent/run/stream").json(&say("hold"));

    let first = Stream::open(request().header("idempotency-key", "k")).await.until("content").await;
    let (run, id) = (first[0].data["run_id"].as_str().unwrap(), first.last().unwrap().id.as_deref().unwrap());
    let retried = Stream::open(request().header("idempotency-key", "k").header("last-event-id", id)).await;
    let attached = omni.events(run, Some(id)).await;
    gate.release();
    for stream in [retried, attached] {
        let rest = stream.rest().await;
        assert_eq!(kinds_of(&rest), ["content", "usage", "complete", "done"]);
        assert_eq!(text_of(&[&first[..], &rest].concat()), "re: hold");
    }

    let keyless = Client::send(request().header("last-event-id", id)).await;
    assert_refused(keyless, 422, "invalid_request", "Idempotency-Key");
    let garbled = omni.request(Method::GET, &format!("/runs/{run}/events")).header("last-event-id", "x");
    assert_refused(Client::send(garbled).await, 422, "invalid_request", "Last-Event-ID");
    assert_eq!(model.requests().len(), 1);
}
