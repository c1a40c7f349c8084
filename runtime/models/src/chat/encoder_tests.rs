use std::sync::Arc;

use omni_config::{Endpoint, OutputCapField, Wire};
use omni_core::{
    AssistantMessage, Block, CallId, Content, Json, Message, ModelRequest, Prefix, SessionId, ToolCall,
    ToolMessage, ToolSpec,
};
use serde_json::{Value, json};

use super::Encoder;

fn request(system: &str, tools: Vec<ToolSpec>, messages: Vec<Message>) -> ModelRequest {
    ModelRequest {
        session: SessionId::from_number(1),
        prefix: Arc::new(Prefix::new(system.into(), tools)),
        messages: Arc::new(messages),
        max_output_tokens: None, options: Default::default(), estimated_tokens: 0, rebased: 0,
    }
}

fn encode_with(output_cap_field: OutputCapField, request: &ModelRequest) -> Value {
    let endpoint = Endpoint { output_cap_field, ..Endpoint::new(Wire::Chat, "p", "m\"", "") };
    let body = Encoder::new(&endpoint, "p/m").encode(request);
    assert_eq!(body.len(), body.capacity());
    serde_json::from_slice(&body).unwrap()
}

fn encode(request: &ModelRequest) -> Value {
    encode_with(OutputCapField::MaxTokens, request)
}

fn call(id: &str, provider_id: Option<&str>) -> ToolCall {
    ToolCall {
        id: id.parse::<CallId>().unwrap(),
        provider_id: provider_id.map(Into::into),
        name: "f".into(),
        arguments: json!({"a": "\n"}).into(),
        opaque: None,
    }
}

#[test]
fn a_conversation_is_written_in_full() {
    let calls = vec![call("ours", Some("theirs")), call("o\"urs", None)];
    let results = calls.clone().into_iter().map(|ToolCall { id, provider_id, name, .. }| {
        Message::Tool(ToolMessage { media: Vec::new(), id, provider_id, name, success: true, content: "ok\t".into() })
    });
    let mut messages = vec![
        Message::User(Content(vec![Block::Text("\"one\\".into()), Block::Text("二".into())])),
        Message::Assistant(AssistantMessage { calls, ..Default::default() }),
    ];
    messages.extend(results);
    let tool = ToolSpec { name: "f".into(), description: "d".into(), parameters: Json::empty_object() };

    let function = json!({"name": "f", "arguments": r#"{"a":"\n"}"#});
    let expected = json!({
        "model": "m\"", "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {}}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "\"one\\\n\n二"},
            {"role": "assistant", "content": null, "tool_calls": [
                {"id": "theirs", "type": "function", "function": function},
                {"id": "o\"urs", "type": "function", "function": function},
            ]},
            {"role": "tool", "tool_call_id": "theirs", "content": "ok\t"},
            {"role": "tool", "tool_call_id": "o\"urs", "content": "ok\t"},
        ],
    });
    assert_eq!(encode(&request("Be brief.", vec![tool], messages)), expected);
}

#[test]
fn empty_parts_are_left_out() {
    let silent = Message::Assistant(AssistantMessage { thinking: "hm".into(), ..Default::default() });
    let body = encode(&request("", vec![], vec![silent.clone(), Message::User("hi".into())]));
    assert_eq!((body.get("tools"), &body["messages"]), (None, &json!([{"role": "user", "content": "hi"}])));
    assert_eq!(
        encode(&request("s", vec![], vec![silent]))["messages"],
        json!([{"role": "system", "content": "s"}])
    );
}

#[test]
fn thinking_returns_only_to_its_author_under_the_name_it_came_with() {
    let sent = |model: &str, opaque: Option<Value>| {
        let message = AssistantMessage {
            model: model.into(),
            thinking: "hm".into(),
            calls: vec![ToolCall { opaque: Some(json!("signed").into()), ..call("a", None) }],
            opaque: opaque.map(Into::into),
            ..Default::default()
        };
        let message = &encode(&request("", vec![], vec![Message::Assistant(message)]))["messages"][0];
        json!([message["reasoning_content"], message["reasoning"], message["tool_calls"][0]["extra_content"]])
    };
    assert_eq!(sent("p/m", None), json!(["hm", null, "signed"]));
    assert_eq!(sent("p/m", Some(json!("reasoning"))), json!([null, "hm", "signed"]));
    assert_eq!(sent("p/other", None), json!([null, null, null]));
}

#[test]
fn only_a_low_output_cap_is_sent() {
    let sent = |field, max_output_tokens| {
        let body = encode_with(field, &ModelRequest { max_output_tokens, ..request("s", vec![], vec![]) });
        json!([body["max_tokens"], body["max_completion_tokens"]])
    };
    assert_eq!(sent(OutputCapField::MaxTokens, Some(16_383)), json!([16_383, null]));
    assert_eq!(sent(OutputCapField::MaxCompletionTokens, Some(0)), json!([null, 1]));
    assert_eq!(sent(OutputCapField::MaxTokens, Some(16_384)), json!([null, null]));
    assert_eq!(sent(OutputCapField::MaxTokens, None), json!([null, null]));
}
