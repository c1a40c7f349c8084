//! The server's strictness, on which every other test leans.

mod gemini;
mod messages;
mod responses;

use reqwest::Method;
use serde_json::{Value, json};

use super::{Server, Step};
use crate::harness::Client;

/// Posts `body` to a path under the base URL, and returns the complaint that it earns.
async fn post(server: &Server, path: &str, headers: &[(&str, &str)], body: &Value) -> Option<String> {
    let earlier = server.complaints().len();
    let request = Client::new(server.url()).outside_api(Method::POST, path).json(body);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let status = request.send().await.unwrap().status();
    let complaint = server.complaints().get(earlier).cloned();
    assert_eq!(status, if complaint.is_some() { 400 } else { 200 });
    complaint
}

async fn complaint(server: &Server, body: Value) -> Option<String> {
    post(server, "/chat/completions", &[], &body).await
}

/// A change that spoils a valid body, and some words of the complaint that it earns.
type Flaw = (fn(&mut Value), &'static str);

/// Has `step` answer the first of the messages in the field `history`. After that `valid` must pass, and each of
/// the `flaws` must not.
async fn assert_strict(path: &str, history: &str, step: Step, valid: Value, flaws: &[Flaw]) -> Server {
    let server = Server::script([step, Step::text("ok")]);
    let send = async |body: &Value| post(&server, path, &[("anthropic-version", "2026-10-21")], body).await;
    let mut opening = valid.clone();
    items(&mut opening[history]).truncate(1);
    assert_eq!(send(&opening).await, None);
    for (spoil, expected) in flaws {
        let mut body = valid.clone();
        spoil(&mut body);
        let complaint = send(&body).await;
        assert!(complaint.as_ref().is_some_and(|it| it.contains(expected)), "{expected}: {complaint:?}");
    }
    assert_eq!(send(&valid).await, None);
    assert_eq!(server.requests().last().unwrap().signatures(), server.signatures());
    server
}

fn items(list: &mut Value) -> &mut Vec<Value> {
    list.as_array_mut().unwrap()
}

/// Removes a field or an item.
fn cut(value: &mut Value, at: impl Into<Value>) -> Value {
    match at.into() {
        Value::String(name) => value.as_object_mut().unwrap().remove(&name).unwrap(),
        index => items(value).remove(index.as_u64().unwrap() as usize),
    }
}

fn user() -> Value {
    json!({"role": "user", "content": "hi"})
}

fn calls(ids: &[&str], name: &str, arguments: &str) -> Value {
    let call = |id| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    json!({"role": "assistant", "tool_calls": ids.iter().map(call).collect::<Vec<_>>()})
}

fn result(id: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": ""})
}

#[tokio::test]
async fn invalid_conversations_are_refused_and_take_no_step() {
    let server = Server::builder().window(200).script([Step::text("ok")]);
    let call = || calls(&["a"], "f", "{}");
    let cases = [
        (json!([]), "no messages"),
        (json!([call()]), "no result"),
        (json!([call(), user(), result("a")]), "no result"),
        (json!([user(), result("a")]), "no open call"),
        (json!([call(), result("a"), result("a")]), "no open call"),
        (json!([calls(&["a", "a"], "f", "{}"), result("a")]), "two calls"),
        (json!([calls(&[""], "f", "{}"), result("")]), "empty id"),
        (json!([calls(&["a"], "f", ""), result("a")]), "not a JSON object"),
        (json!([calls(&["a"], "a.b", "{}"), result("a")]), "legal tool name"),
        (json!([calls(&[], "f", "{}")]), "empty array"),
        (json!([{"role": "assistant", "content": ""}, user()]), "is empty"),
        (json!([{"role": "user", "content": "x".repeat(800)}]), "maximum context length"),
    ];
    for (messages, expected) in cases {
        let complaint = complaint(&server, json!({"model": "m", "messages": messages})).await;
        assert!(complaint.as_ref().is_some_and(|it| it.contains(expected)), "{messages}: {complaint:?}");
    }
    let tool = json!({"type": "function", "function": {"name": "1st", "parameters": {}}});
    let body = json!({"model": "m", "messages": [user()], "tools": [tool]});
    assert!(complaint(&server, body).await.unwrap().contains("legal tool name"));

    let valid = json!({"model": "m", "messages": [user(), call(), result("a")]});
    assert_eq!(complaint(&server, valid.clone()).await, None);
    assert!(complaint(&server, valid).await.unwrap().contains("no step left"));
}

#[tokio::test]
async fn reasoning_must_return_unchanged_to_its_author_alone() {
    let server = Server::respond(|_| Step::call("f", json!({})).thinking("hm"));
    assert_eq!(complaint(&server, json!({"model": "m", "messages": [user()]})).await, None);
    let cases =
        [("m", "hm", true), ("m", "", false), ("m", "hm!", false), ("n", "hm", false), ("n", "", true)];
    for (model, reasoning, valid) in cases {
        let mut assistant = calls(&["srv_0_0"], "f", "{}");
        assistant["reasoning_content"] = reasoning.into();
        let body = json!({"model": model, "messages": [user(), assistant, result("srv_0_0")]});
        assert_eq!(complaint(&server, body).await.is_none(), valid, "{model} {reasoning}");
    }
}
