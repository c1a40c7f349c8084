use omni_config::Wire;
use omni_core::{Block, Content, Effort, MediaKind, Message, ModelOptions, ModelRequest, Prefix, Reply};
use serde_json::{Value, json};

use crate::testing::*;

fn sent(name: &str, request: &ModelRequest) -> Value {
    encode(&endpoint(Wire::Chat, name), request)
}

#[test]
fn a_conversation_is_written_in_full() {
    let mut reply = calling(&["theirs", ""]);
    reply.calls[0].arguments = r#"{"a":"\n"}"#.into();
    let blocks = Message::User(Content(vec![Block::Text("\"one\\".into()), Block::Text("二".into())]));
    let call = |id, arguments| json!({"id": id, "type": "function", "function": {"name": "f", "arguments": arguments}});
    let expected = json!({
        "model": "m\"", "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {"type": "object"}}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "\"one\\\n\n二"},
            {"role": "assistant", "content": null, "tool_calls": [call("theirs", r#"{"a":"\n"}"#), call("call_1_1", "{}")]},
            {"role": "tool", "tool_call_id": "theirs", "content": "ok"},
            {"role": "tool", "tool_call_id": "call_1_1", "content": "ok"},
        ],
    });
    assert_eq!(sent("p/m\"", &request([vec![blocks], round("p/m", 1, reply)].concat())), expected);
}

#[test]
fn empty_parts_are_left_out() {
    let silent = round("p/m", 1, Reply { thinking: "hm".into(), text: "\n".into(), ..Reply::default() });
    let prefix = Prefix::new("".into(), vec![]).into();
    let body = sent("p/m", &ModelRequest { prefix, ..request([silent, vec![user("hi")]].concat()) });
    assert_eq!((body.get("tools"), &body["messages"]), (None, &json!([{"role": "user", "content": "hi"}])));
}

#[test]
fn each_provider_gets_effort_in_its_own_field() {
    let cases = [
        ("p/m", Effort::Xhigh, json!({"reasoning_effort": "xhigh"})),
        ("openrouter/openai/gpt-5", Effort::Max, json!({"reasoning": {"effort": "high"}})),
        (
            "deepseek/deepseek-v4-pro",
            Effort::Low,
            json!({"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        ),
        ("deepseek/deepseek-v4-pro", Effort::None, json!({"thinking": {"type": "disabled"}})),
        ("moonshot/kimi-k2.5", Effort::Low, json!({"thinking": {"type": "enabled"}})),
        ("dashscope/qwen-plus", Effort::None, json!({"enable_thinking": false})),
        ("xai/grok-4", Effort::High, json!({})),
    ];
    for (name, effort, expected) in cases {
        let mut body = sent(name, &asking(ModelOptions { effort: Some(effort), ..ModelOptions::default() }));
        body.as_object_mut()
            .unwrap()
            .retain(|field, _| field.contains("reasoning") || field.contains("thinking"));
        assert_eq!(body, expected, "{name}");
    }
}

#[test]
fn media_makes_content_an_array() {
    let media = [
        link(MediaKind::Image, "https://example.com/a\".png"),
        data(MediaKind::Audio, "audio/x-wav"),
        data(MediaKind::Video, "Video/MP4"),
    ];
    let expected = json!([
        {"type": "image_url", "image_url": {"url": "https://example.com/a\".png"}},
        {"type": "input_audio", "input_audio": {"format": "wav", "data": "AAAA"}},
        {"type": "video_url", "video_url": {"url": "data:video/mp4;base64,AAAA"}},
    ]);
    assert_eq!(sent("p/m", &request(vec![showing(media)]))["messages"][1]["content"], expected);
}

#[test]
fn an_image_in_a_result_follows_the_last_result() {
    let body = sent("p/m", &with_image_result(data(MediaKind::Image, "image/png")));
    let expected = json!([
        {"role": "tool", "tool_call_id": "a", "content": "(empty)"},
        {"role": "tool", "tool_call_id": "call_1_1", "content": "ok"},
        {"role": "user", "content": [
            {"type": "text", "text": "From the result of f:"},
            {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        ]},
    ]);
    assert_eq!(json!(body["messages"].as_array().unwrap()[3..]), expected);
}

#[test]
fn mistral_gets_roles_in_the_order_it_demands() {
    let messages = [vec![user("a"), user("b")], round("p/m", 1, calling(&["x"])), vec![user("c")]].concat();
    let body = sent("mistral/any", &request(messages));
    let roles: Vec<_> =
        body["messages"].as_array().unwrap().iter().map(|it| it["role"].as_str().unwrap()).collect();
    assert_eq!(roles.join(" "), "system user assistant user assistant tool assistant user");
    assert_eq!(body.get("stream_options"), None);
}

#[test]
fn only_claude_behind_openrouter_gets_cache_marks() {
    let request = after("p/m", &calling(&["a", "b"]));
    let marked = |name| {
        let body = sent(name, &request);
        let messages = body["messages"].as_array().unwrap().iter();
        messages.map(|it| it["content"][0].get("cache_control").is_some()).collect::<Vec<_>>()
    };
    assert_eq!(marked("openrouter/anthropic/claude-sonnet-5.5"), [true, true, false, false, true]);
    assert_eq!(marked("openrouter/openai/gpt-5"), [false; 5]);
    assert_eq!(marked("p/claude-sonnet-5"), [false; 5]);
}
