//! What clients see when the server is told to stop.

use rustix::process::Signal;
use serde_json::json;

use super::answers::{answer, id_of};
use super::{assert_refused, holding_echo, post_raw, say, status_of};
use crate::harness::{Home, eventually, kinds_of, text_of};
use crate::provider::{Server, Step};

#[tokio::test]
async fn a_draining_server_refuses_only_new_runs() {
    let (model, gate) = holding_echo();
    model.push(Step::call("bash", json!({"command": "touch made"})));
    let home = Home::new(&model).set("SHUTDOWN_GRACE_SECONDS", 600);
    let omni = home.serve().await;
    let waiting = omni.run(json!({"message": "Go", "mode": "ask"})).await;
    let (kept, cancelled) = (omni.start(say("hold")).await, omni.start(json!({"message": "hold"})).await);

    omni.signal(Signal::TERM);
    let probe =
        async || Some(omni.post("/runs", json!({"message": "Hi"})).await).filter(|reply| reply.0 != 202);
    assert_refused(eventually(probe).await, 503, "shutting_down", "");
    assert_eq!(omni.post(&format!("/runs/{cancelled}/cancel"), json!({})).await.1["status"], "cancelled");
    assert_eq!(answer(&omni, &waiting, 0, json!({"approve": true})).await.0, 200);
    assert_eq!(omni.settled(id_of(&waiting)).await["status"], "completed");

    let stream = omni.events(&kept, None).await;
    gate.release();
    assert_eq!(stream.rest().await.last().unwrap().kind, "done");
    assert!(omni.exited().await.0.success());
}

#[tokio::test]
async fn streams_of_a_parked_run_end_and_go_on_after_the_restart() {
    let (model, gate) = holding_echo();
    let home = Home::new(&model).set("SHUTDOWN_GRACE_SECONDS", 0);
    let omni = home.serve().await;
    let mut whole_run = omni.stream(say("hold")).await;
    let run = whole_run.until("content").await[0].data["run_id"].as_str().unwrap().to_owned();
    let mut events = omni.events(&run, None).await;
    let mut frames = events.until("content").await;

    assert!(omni.terminate().await.0.success());
    let told = whole_run.rest().await.pop().unwrap();
    assert_eq!((told.kind.as_str(), &told.data["reason"]), ("error", &json!("shutting_down")));
    frames.extend(events.rest().await);
    assert!(!kinds_of(&frames).contains(&"error"));

    gate.release();
    let omni = home.serve().await;
    frames.extend(omni.events(&run, frames.last().unwrap().id.as_deref()).await.rest().await);
    assert_eq!((text_of(&frames).as_str(), frames.last().unwrap().kind.as_str()), ("re: hold", "done"));
}

#[tokio::test]
async fn clients_that_neither_read_nor_finish_do_not_keep_the_server_alive() {
    let model = Server::script([Step::text("x".repeat(3 << 20)).chunks(48)]);
    let home = Home::new(&model).set("SHUTDOWN_GRACE_SECONDS", 0);
    let omni = home.serve().await;

    let _unfinished = post_raw(&omni, "/api/v1/runs", "Content-Length: 99\r\n\r\n{").await;
    let body = say("Go").to_string();
    let request = format!("Content-Length: {}\r\n\r\n{body}", body.len());
    let mut deaf = post_raw(&omni, "/api/v1/agent/run/stream", &request).await;
    assert_eq!(status_of(&mut deaf).await, 200);
    let run = omni.get("/runs").await.1["runs"][0].take();
    assert_eq!(omni.settled(id_of(&run)).await["status"], "completed");

    // Far above the real time, and below the timeouts that would end these connections anyway.
    let stopped = tokio::time::timeout(std::time::Duration::from_secs(25), omni.terminate()).await;
    assert!(stopped.unwrap().0.success());
}
