//! Messages that meet a busy session, and requests that are sent twice.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::{assert_refused, echo, holding_echo, say, with};
use crate::harness::{Client, Home, kinds_of};

fn on_busy(mode: &str) -> Value {
    with(say("next"), json!({"on_busy": mode}))
}

#[tokio::test]
async fn a_message_queues_by_default_and_can_ask_to_be_rejected() {
    let (model, gate) = holding_echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    let first = omni.start(say("hold")).await;

    assert_refused(omni.post("/runs", on_busy("reject")).await, 409, "session_busy", &first);
    let second = omni.start(say("queued")).await;
    assert_eq!(omni.get(&format!("/runs/{second}")).await.1["status"], "queued");
    gate.release();
    assert_eq!(omni.settled(&second).await["message"], "re: queued");
    assert_eq!(model.requests()[1].users(), ["hold", "queued"]);
}

#[tokio::test]
async fn a_steering_message_joins_the_run() {
    let (model, gate) = holding_echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    let first = omni.start(say("hold")).await;
    gate.reached().await;

    let stream = omni.stream(on_busy("steer")).await;
    gate.release();
    let frames = stream.rest().await;
    assert_eq!(frames[0].data["run_id"], first);
    assert_eq!(frames.last().unwrap().data["message"], "re: next");
    assert!(kinds_of(&omni.events(&first, None).await.rest().await).contains(&"steered"));
}

#[tokio::test]
async fn an_interrupting_message_cancels_the_run_and_the_queue() {
    let (model, gate) = holding_echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    let earlier = [omni.start(say("hold")).await, omni.start(say("queued")).await];
    gate.reached().await;

    assert_eq!(omni.run(on_busy("interrupt")).await["status"], "completed");
    for run in earlier {
        let body = omni.settled(&run).await;
        assert_eq!(json!([body["status"], body["reason"]]), json!(["cancelled", "interrupted"]));
    }
}

#[tokio::test]
async fn twenty_messages_at_once_each_appear_once_in_one_order() {
    let model = echo();
    let home = Home::new(&model);
    let omni = home.serve().await;

    let mut sent: Vec<String> = (0..20).map(|number| format!("m{number}")).collect();
    for (body, message) in join_all(sent.iter().map(|message| omni.run(say(message)))).await.iter().zip(&sent)
    {
        assert_eq!(body["message"], format!("re: {message}"));
    }
    omni.run(say("last")).await;
    let requests = model.requests();
    let mut seen = requests[20].users();
    assert!(requests.iter().enumerate().all(|(index, request)| request.users() == seen[..=index]));
    seen.pop();
    seen.sort();
    sent.sort();
    assert_eq!(seen, sent);
    model.assert_finished();
}

#[tokio::test]
async fn a_key_makes_one_run_at_once_later_and_after_a_restart() {
    let model = echo();
    let home = Home::new(&model);
    let send = |omni: &Client, path, message| {
        let request = omni.request(Method::POST, path).header("idempotency-key", "order-7");
        Client::send(request.json(&json!({"message": message})))
    };

    let omni = home.serve().await;
    let replies = join_all((0..8).map(|_| send(&omni, "/runs", "Hi"))).await;
    assert!(replies.iter().all(|reply| reply.0 == 202 && *reply == replies[0]));
    let (_, first) = send(&omni, "/agent/run", "Hi").await;
    assert_eq!(first["run_id"], replies[0].1["run_id"]);
    omni.kill().await;

    let omni = home.serve().await;
    assert_eq!(send(&omni, "/agent/run", "Hi").await, (200, first));
    assert_refused(send(&omni, "/runs", "Other").await, 422, "idempotency_mismatch", "new key");
    assert_eq!(model.requests().len(), 1);
}
