use std::sync::OnceLock;

use omni_config::Wire;
use omni_core::{Effort, Finish, MediaKind, ModelOptions, ModelRequest, Reply, Usage, fingerprint};
use serde_json::{Value, json};

use crate::fault::{Fault, Reason};
use crate::testing::{self, *};

const GPT: &str = "openai/gpt-6-astra";

fn decode(events: &[Value]) -> Result<Reply, Fault> {
    testing::decode::<super::Decoder>(&named(events))
}

fn replayed(reply: &Reply, name: &str, rebased: usize) -> Value {
    let body = encode(&endpoint(Wire::Responses, name), &ModelRequest { rebased, ..after(GPT, reply) });
    let items = body["input"].as_array().unwrap().iter().skip(1);
    items.filter(|item| item["type"] != "function_call_output").cloned().collect()
}

fn item(stage: &str, index: usize, item: &Value) -> Value {
    json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item})
}

fn delta(kind: &str, index: usize, delta: &str) -> Value {
    json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": delta})
}

fn end(status: &str, response: Value) -> Value {
    json!({"type": format!("response.{status}"), "response": response})
}

fn output() -> Value {
    let summary = |text| json!({"type": "summary_text", "text": text});
    json!([
        {"type": "reasoning", "id": "rs_1", "encrypted_content": "whole", "summary": [summary("first\n"), summary("é")]},
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary",
            "content": [{"type": "output_text", "annotations": [], "text": "Hi"}]},
        {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "f", "arguments": "{\"n\":1}"},
        {"type": "function_call", "id": "fc_2", "call_id": "b", "name": "f", "arguments": "{}"},
    ])
}

fn streamed() -> Reply {
    static REPLY: OnceLock<Reply> = OnceLock::new();
    REPLY.get_or_init(|| decode(&events()).unwrap()).clone()
}

fn events() -> Vec<Value> {
    let output = output();
    let summary = |index, text| json!({"type": "response.reasoning_summary_text.delta", "item_id": "rs_1", "summary_index": index, "delta": text});
    let usage = json!({
        "input_tokens": 10, "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 1},
        "output_tokens": 5, "output_tokens_details": {"reasoning_tokens": 3},
    });
    vec![
        item("added", 0, &json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "wh"})),
        summary(0, "first\n"),
        summary(1, "é"),
        item("done", 0, &output[0]),
        item("added", 1, &json!({"type": "message", "id": "msg_1"})),
        delta("output_text", 1, "Hi"),
        item("done", 1, &output[1]),
        item("added", 2, &json!({"type": "function_call", "id": "fc_1", "call_id": "a", "name": "f"})),
        item("done", 3, &output[3]),
        delta("function_call_arguments", 2, "{\"n\":"),
        json!({"type": "response.news.delta", "delta": {}}),
        item("done", 4, &json!({"type": "web_search_call", "content": 1})),
        delta("function_call_arguments", 2, "1}"),
        item("done", 2, &output[2]),
        end("completed", json!({"usage": usage, "error": null})),
    ]
}

#[test]
fn items_return_as_they_were_when_done() {
    let reply = streamed();
    assert_eq!((reply.text.as_str(), reply.thinking.as_str()), ("Hi", "first\n\n\né"));
    assert_eq!(calls_of(&reply), [r#"a f {"n":1}"#, "b f {}"]);
    let usage = Usage {
        input_tokens: 10,
        output_tokens: 5,
        cache_read_tokens: 4,
        cache_write_tokens: 1,
        reasoning_tokens: 3,
    };
    assert_eq!(reply.usage, usage);
    assert!(!reply.opaque.as_ref().unwrap().as_str().contains("first"));
    assert_eq!(replayed(&reply, GPT, 0), output());
}

#[test]
fn items_may_come_only_at_the_end() {
    let expected = Reply { usage: Usage::default(), ..streamed() };
    let response = json!({"status": "completed", "output": output()});
    assert_eq!(testing::decode::<super::Decoder>(&response.to_string()).unwrap(), expected);
    assert_eq!(decode(&[end("completed", response)]).unwrap(), expected);
}

#[test]
fn ids_are_dropped_together_with_their_reasoning() {
    let call =
        |id, arguments| json!({"type": "function_call", "call_id": id, "name": "f", "arguments": arguments});
    let mut expected = json!([{"type": "message", "role": "assistant", "content": "Hi"}, call("a", "{\"n\":1}"), call("b", "{}")]);
    assert_eq!(replayed(&streamed(), "openai/gpt-5", 0), expected);
    expected[0]["phase"] = json!("commentary");
    assert_eq!(replayed(&streamed(), GPT, 2), expected);

    let mut output = output();
    output[0]["encrypted_content"].take();
    assert_eq!(replayed(&decode(&[end("completed", json!({"output": output}))]).unwrap(), GPT, 0), expected);
}

#[test]
fn open_reasoning_returns_with_its_text() {
    let content = json!([{"type": "reasoning_text", "text": "hm"}]);
    let items = json!([{"type": "reasoning", "id": "r", "summary": [], "content": content}, output()[3]]);
    let events = [delta("reasoning_text", 0, "hm"), end("completed", json!({"output": items}))];
    let reply = decode(&events).unwrap();
    assert_eq!((reply.thinking.as_str(), replayed(&reply, GPT, 0)), ("hm", items));
}

#[test]
fn endings_are_classified() {
    let text = delta("output_text", 0, "a");
    for (why, finish) in [("max_output_tokens", Finish::Length), ("content_filter", Finish::Refusal)] {
        let last = end("incomplete", json!({"incomplete_details": {"reason": why}}));
        assert_eq!(decode(&[text.clone(), last]).unwrap().finish, finish);
    }
    assert_eq!(
        decode(&[delta("refusal", 0, "No."), end("completed", json!({}))]).unwrap().finish,
        Finish::Refusal
    );
    assert!(matches!(decode(&[text, item("done", 1, &output()[2])]), Err(Fault::EndedEarly)));
    let errors = [
        ("server_error", Reason::Server),
        ("rate_limit_exceeded", Reason::RateLimit),
        ("context_length_exceeded", Reason::Overflow),
        ("invalid_encrypted_content", Reason::Reasoning),
        ("invalid_prompt", Reason::Request),
    ];
    for (code, expected) in errors {
        let failed = json!({"instructions": "insufficient_quota", "error": {"code": code, "message": "no"}});
        assert_eq!(reason(decode(&[end("failed", failed)])), expected);
        assert_eq!(reason(decode(&[json!({"type": "error", "code": code, "message": "no"})])), expected);
    }
}

#[test]
fn a_conversation_is_written_in_full() {
    let options = ModelOptions {
        effort: Some(Effort::None),
        temperature: Some(0.5),
        max_output_tokens: Some(1),
        ..ModelOptions::default()
    };
    let request =
        ModelRequest { options: options.into(), ..with_image_result(data(MediaKind::Image, "image/png")) };
    let call = |id| json!({"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"});
    let expected = json!({
        "model": "gpt-6-astra", "stream": true, "store": false, "instructions": "Be brief.", "max_output_tokens": 16,
        "prompt_cache_key": fingerprint(request.session.as_str()),
        "reasoning": {"effort": "low", "summary": "auto"}, "include": ["reasoning.encrypted_content"],
        "tools": [{"type": "function", "strict": false, "name": "f", "description": "d", "parameters": {"type": "object"}}],
        "input": [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "hi"}]},
            call("a"), call("call_1_1"),
            {"type": "function_call_output", "call_id": "a", "output": [
                {"type": "input_text", "text": "(empty)"},
                {"type": "input_image", "detail": "auto", "image_url": "data:image/png;base64,AAAA"},
            ]},
            {"type": "function_call_output", "call_id": "call_1_1", "output": "ok"},
        ],
    });
    assert_eq!(encode(&endpoint(Wire::Responses, GPT), &request), expected);
    let settings = |name| {
        let body = encode(&endpoint(Wire::Responses, name), &request);
        json!([body["reasoning"], body["include"], body["temperature"]])
    };
    assert_eq!(settings("openai/gpt-4.1"), json!([null, null, 0.5]));
    assert_eq!(settings("openai/gpt-5.5"), json!([{"effort": "none"}, null, 0.5]));
}
