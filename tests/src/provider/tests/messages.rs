use serde_json::{Value, json};

use super::{Flaw, assert_strict, cut, items, post};
use crate::provider::{Call, Step};

fn valid() -> Value {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "f", "input": {}});
    let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": "ok"});
    json!({
        "model": "m", "max_tokens": 2000, "stream": true, "system": "Be brief.",
        "tools": [{"name": "f", "input_schema": {"type": "object"}}],
        "messages": [
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "", "signature": "sig000000000"},
                {"type": "redacted_thinking", "data": "sig000000001"},
                call("srv_0_0"),
                call("srv_0_1"),
            ]},
            {"role": "user", "content": [result("srv_0_0"), result("srv_0_1")]},
        ],
    })
}

fn content(body: &mut Value, message: usize) -> &mut Value {
    &mut body["messages"][message]["content"]
}

fn marked(text: &str) -> Value {
    json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}})
}

const FLAWS: &[Flaw] = &[
    (|body| _ = cut(body, "max_tokens"), "max_tokens is required"),
    (|body| body["temperature"] = json!(0.5), "unknown field"),
    (|body| body["thinking"] = json!({"type": "enabled", "budget_tokens": 2000}), "less than max_tokens"),
    (|body| body["output_config"] = json!({"effort": "minimal"}), "unknown effort"),
    (|body| body["system"] = vec![marked("a"); 5].into(), "at most 4"),
    (|body| body["tools"][0]["input_schema"] = json!({}), "input_schema.type"),
    (|body| *content(body, 0) = json!(" "), "non-whitespace"),
    (|body| *content(body, 0) = json!([]), "non-empty content"),
    (
        |body| *content(body, 0) = json!([{"type": "image", "source": {"type": "url", "url": "data:,"}}]),
        "not a URL",
    ),
    (|body| content(body, 1)[2]["id"] = json!("a:0"), "does not match"),
    (|body| content(body, 1)[3]["id"] = json!("srv_0_0"), "must be unique"),
    (|body| content(body, 1)[2]["input"] = json!("{}"), "not a JSON object"),
    (|body| content(body, 1)[0]["cache_control"] = json!({"type": "ephemeral"}), "unknown field"),
    (|body| items(content(body, 2)).insert(0, marked("a")), "must come first"),
    (|body| _ = cut(content(body, 2), 1), "no result"),
    (|body| _ = cut(&mut body["messages"], 2), "must end with a user"),
    (|body| content(body, 1)[0]["signature"] = json!("forged"), "Invalid `signature`"),
    (|body| content(body, 1)[0]["thinking"] = json!("more"), "came back as"),
    (|body| _ = cut(content(body, 1), 0), "came back as"),
    (|body| items(content(body, 1)).swap(0, 1), "came back as"),
    (|body| items(content(body, 1)).swap(1, 2), "came back as"),
    (|body| items(content(body, 1)).extend_from_within(..1), "came back as"),
    (|body| body["model"] = json!("n"), "its author is"),
    (|body| body["system"] = json!("Be long."), "bound to a different conversation"),
    (|body| body["tools"][0]["description"] = json!("New"), "bound to a different conversation"),
    (|body| *content(body, 0) = json!("ho"), "bound to a different conversation"),
    (|body| *content(body, 0) = json!([marked("hi"), marked("ho")]), "bound to a different conversation"),
];

#[tokio::test]
async fn anthropic_is_strict_but_lets_cache_marks_move_and_thinking_go() {
    let step = Step::calls([Call::raw("f", ""), Call::raw("f", "")]).thinking("").redacted_thinking();
    let server = assert_strict("/messages", "messages", step, valid(), FLAWS).await;
    assert!(post(&server, "/messages", &[], &valid()).await.unwrap().contains("anthropic-version"));

    let (mut moved, mut stripped) = (valid(), valid());
    *content(&mut moved, 0) = json!([marked("hi")]);
    stripped["system"] = json!("Be long.");
    items(content(&mut stripped, 1)).drain(..2);
    for body in [moved, stripped] {
        server.push(Step::text("ok"));
        assert_eq!(post(&server, "/messages", &[("anthropic-version", "2023-06-01")], &body).await, None);
    }
}
