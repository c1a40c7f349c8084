//! The HTTP API, through the built binary.

mod answers;
mod busy;
mod embedding;
mod guards;
mod limits;
mod media;
mod openapi;
mod options;
mod routes;
#[cfg(target_os = "linux")]
mod sandbox;
mod sessions;
mod shutdown;
mod streams;
mod users;
mod webhooks;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{Client, soon};
use crate::provider::{Gate, Server, Step};

/// A model that answers `X` with `re: X`.
fn echo() -> Server {
    Server::respond(|request| Step::text(format!("re: {}", request.last_user())))
}

/// Like [`echo`], but its answer to `hold` waits at the gate after `re: `.
fn holding_echo() -> (Server, Gate) {
    let (model, gate) = (Server::builder(), Gate::new());
    let held = gate.clone();
    let model = model.respond(move |request| match request.last_user() {
        "hold" => Step::text("re: hold").chunks(2).hold(&held, 1),
        other => Step::text(format!("re: {other}")),
    });
    (model, gate)
}

/// A message for the session `s`.
fn say(message: &str) -> Value {
    json!({"message": message, "session_id": "s"})
}

fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

/// One field of each item of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

#[track_caller]
fn assert_refused((status, body): (u16, Value), expected: u16, code: &str, mention: &str) {
    assert_eq!((status, body["code"].as_str()), (expected, Some(code)), "{body}");
    assert!(body["detail"].as_str().unwrap().contains(mention), "{body} does not mention {mention}");
    assert_eq!(body.as_object().unwrap().len(), 2, "{body}");
}

/// Sends the start of a JSON POST as bytes: further headers, an empty line, and any part of the body.
async fn post_raw(omni: &Client, path: &str, rest: &str) -> TcpStream {
    let mut socket = TcpStream::connect(omni.url().trim_start_matches("http://")).await.unwrap();
    let request =
        format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{rest}");
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

async fn status_of(socket: &mut TcpStream) -> u16 {
    let mut start = *b"HTTP/1.1 000";
    soon(socket.read_exact(&mut start)).await.unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}
