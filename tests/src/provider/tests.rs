//! The server's strictness, on which every other test leans.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{Server, Step, chat};

/// Posts `body`, and returns the complaint that it earns.
async fn complaint(server: &Server, body: Value) -> Option<String> {
    let earlier = server.complaints().len();
    let (url, body) = (server.url(), body.to_string());
    let mut stream = TcpStream::connect(url.split('/').nth(2).unwrap()).await.unwrap();
    let request = format!("POST {} HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}", chat::PATH, body.len());
    stream.write_all(request.as_bytes()).await.unwrap();
    let status = BufReader::new(stream).lines().next_line().await.unwrap().unwrap();
    let complaint = server.complaints().get(earlier).cloned();
    assert_eq!(status.trim(), if complaint.is_some() { "HTTP/1.1 400" } else { "HTTP/1.1 200" });
    complaint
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
