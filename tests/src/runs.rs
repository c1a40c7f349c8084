//! Whole runs through the binary: what providers, tools, disks and signals can do to them.

mod context;
mod crashes;
mod kill_storm;
mod memory;
mod model_streams;
mod tools;
mod wires;

use serde_json::json;

use crate::harness::Client;
use crate::provider::{Server, Step};

/// Whatever happened to session `s`, the strict model must take its history.
async fn assert_still_usable(omni: &Client, model: &Server) {
    model.push(Step::text("Still here."));
    let body = omni.run(json!({"message": "And now?", "session_id": "s"})).await;
    assert_eq!((&body["success"], &body["message"]), (&json!(true), &json!("Still here.")), "{body}");
    model.assert_finished();
}

fn go() -> serde_json::Value {
    json!({"message": "Go", "session_id": "s"})
}
