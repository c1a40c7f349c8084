use std::sync::{Arc, OnceLock};

use omni_config::Wire;
use omni_core::{Effort, Finish, MediaKind, ModelOptions, ModelRequest, Prefix, Reply, Usage};
use serde_json::{Value, json};

use crate::fault::{Fault, Reason};
use crate::testing::{self, *};

const CLAUDE: &str = "anthropic/claude-sonnet-5-5";

fn decode(events: &[Value]) -> Result<Reply, Fault> {
    testing::decode::<super::Decoder>(&named(events))
}

fn sent(name: &str, request: &ModelRequest) -> Value {
    encode(&endpoint(Wire::Messages, name), request)
}

fn start(index: u32, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn delta(index: u32, field: &str, piece: &str) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": {field: piece}})
}

fn stop(reason: &str) -> [Value; 2] {
    let usage =
        json!({"input_tokens": 0, "output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4}});
    [
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn thinking(text: &str, signature: &str) -> Value {
    json!({"type": "thinking", "thinking": text, "signature": signature})
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn call(id: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": "f", "input": input})
}

fn blocks() -> Value {
    json!([
        thinking("let \"me\"\u{1}é", "sig"), {"type": "redacted_thinking", "data": "x"}, text("One\n"),
        call("a", json!({"n": 1})), thinking("", "bare"), thinking("more", "last"), text("二"), call("b", json!({})),
    ])
}

fn streamed() -> Reply {
    static REPLY: OnceLock<Reply> = OnceLock::new();
    REPLY.get_or_init(|| decode(&events()).unwrap()).clone()
}

fn events() -> Vec<Value> {
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300});
    let events = [
        json!({"type": "message_start", "message": {"content": [], "usage": usage}}),
        start(0, thinking("", "")),
        delta(0, "thinking", "let \"me\""),
        json!({"type": "ping"}),
        delta(0, "thinking", "\u{1}é"),
        delta(0, "signature", "si"),
        delta(0, "signature", "g"),
        start(1, blocks()[1].clone()),
        start(2, text("One\n")),
        start(3, call("a", json!({}))),
        delta(3, "partial_json", "{\"n\""),
        delta(3, "partial_json", ":1}"),
        start(4, thinking("", "bare")),
        start(5, thinking("more", "last")),
        start(6, json!({"type": "server_tool_use", "id": "s"})),
        delta(6, "partial_json", "{}"),
        json!({"type": "news", "delta": 1}),
        start(7, text("二")),
        start(8, call("b", json!({}))),
    ];
    [&events[..], &stop("tool_use")].concat()
}

#[test]
fn blocks_return_once_and_in_order() {
    let reply = streamed();
    assert_eq!((reply.text.as_str(), reply.thinking.as_str()), ("One\n二", "let \"me\"\u{1}émore"));
    assert_eq!(calls_of(&reply), [r#"a f {"n":1}"#, "b f "]);
    let usage = Usage {
        input_tokens: 321,
        output_tokens: 9,
        cache_read_tokens: 20,
        cache_write_tokens: 300,
        reasoning_tokens: 4,
    };
    assert_eq!(reply.usage, usage);
    assert!(!reply.opaque.as_ref().unwrap().as_str().contains("more"));
    assert_eq!(sent(CLAUDE, &after(CLAUDE, &reply))["messages"][1]["content"], blocks());

    let whole = testing::decode::<super::Decoder>(&json!({"content": blocks()}).to_string()).unwrap();
    assert_eq!(sent(CLAUDE, &after(CLAUDE, &whole))["messages"][1]["content"], blocks());
}

#[test]
fn thinking_is_left_out_for_another_model_or_conversation() {
    let (request, first, second) =
        (after(CLAUDE, &streamed()), call("a", json!({"n": 1})), call("b", json!({})));
    let content = |name, rebased| {
        sent(name, &ModelRequest { rebased, ..request.clone() })["messages"][1]["content"].take()
    };
    assert_eq!(content("anthropic/claude-opus-5", 0), json!([text("One\n二"), first, second]));
    assert_eq!(content(CLAUDE, 2), json!([text("One\n"), first, text("二"), second]));
    assert_eq!(content(CLAUDE, 1), blocks());
}

#[test]
fn a_reply_cut_by_the_cap_is_fit_to_send_back() {
    let reply =
        decode(&[&[start(0, text("a")), start(1, thinking("cut", ""))][..], &stop("max_tokens")].concat())
            .unwrap();
    assert_eq!(reply.finish, Finish::Length);
    assert_eq!(sent(CLAUDE, &after(CLAUDE, &reply))["messages"][1]["content"], json!([text("a")]));
}

#[test]
fn endings_are_classified() {
    for (reason, finish) in [
        ("end_turn", Finish::Stop),
        ("model_context_window_exceeded", Finish::Length),
        ("refusal", Finish::Refusal),
    ] {
        assert_eq!(decode(&stop(reason)).unwrap().finish, finish);
    }
    let [delta_of_message, _] = stop("end_turn");
    assert!(matches!(decode(&[start(0, text("a")), delta_of_message]), Err(Fault::EndedEarly)));
    assert!(matches!(decode(&[delta(0, "text", "a")]), Err(Fault::Garbled(_))));
    let errors = [
        ("overloaded_error", Reason::Server),
        ("rate_limit_error", Reason::RateLimit),
        ("invalid_request_error", Reason::Request),
        ("billing_error", Reason::Credit),
    ];
    for (kind, expected) in errors {
        let error = json!({"type": "error", "error": {"type": kind, "message": "no"}});
        assert_eq!(reason(decode(&[start(0, text("a")), error])), expected);
    }
}

#[test]
fn a_conversation_is_written_in_full() {
    let mut request = with_image_result(data(MediaKind::Image, "image/JPG"));
    Arc::make_mut(&mut request.messages).push(showing([link(MediaKind::Image, "https://example.com/a")]));
    let mark = json!({"type": "ephemeral"});
    let image =
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": "AAAA"}});
    let expected = json!({
        "model": "m", "stream": true, "max_tokens": 8192,
        "tools": [{"name": "f", "description": "d", "input_schema": {"type": "object"}}],
        "system": [{"type": "text", "text": "Be brief.", "cache_control": mark}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "hi", "cache_control": mark}]},
            {"role": "assistant", "content": [call("a", json!({})), call("call_1_1", json!({}))]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": [text("(empty)"), image], "is_error": true},
                {"type": "tool_result", "tool_use_id": "call_1_1", "content": "ok"},
                {"type": "image", "source": {"type": "url", "url": "https://example.com/a"}, "cache_control": mark},
            ]},
        ],
    });
    assert_eq!(sent("p/m", &request), expected);
}

#[test]
fn tools_that_history_called_are_declared_but_forbidden() {
    let prefix = Prefix::new("".into(), vec![]).into();
    let body = sent(CLAUDE, &ModelRequest { prefix, ..after("p/m", &calling(&["a", "b"])) });
    assert_eq!(body["tools"], json!([{"name": "f", "input_schema": {"type": "object"}}]));
    assert_eq!((&body["tool_choice"], body.get("system")), (&json!({"type": "none"}), None));
}

#[test]
fn effort_and_temperature_suit_the_generation() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let cases = [
        ("claude-opus-5-6", None, json!([adaptive, null, null])),
        ("claude-opus-5-6", Some(Effort::None), json!([adaptive, "low", null])),
        ("claude-opus-5", Some(Effort::None), json!([{"type": "disabled"}, null, null])),
        ("claude-opus-4-7", None, json!([null, null, null])),
        ("claude-sonnet-4-6", Some(Effort::Xhigh), json!([adaptive, "high", null])),
        ("claude-sonnet-4-6", None, json!([null, null, 0.5])),
        (
            "claude-haiku-4-5",
            Some(Effort::Low),
            json!([{"type": "enabled", "budget_tokens": 2048}, null, null]),
        ),
        (
            "claude-haiku-4-5",
            Some(Effort::Max),
            json!([{"type": "enabled", "budget_tokens": 24_000}, null, null]),
        ),
    ];
    for (model, effort, expected) in cases {
        let request = asking(ModelOptions { effort, temperature: Some(0.5), ..ModelOptions::default() });
        let body = sent(&format!("anthropic/{model}"), &request);
        assert_eq!(
            json!([body["thinking"], body["output_config"]["effort"], body["temperature"]]),
            expected,
            "{model}"
        );
    }
}

#[test]
fn a_budget_needs_room_and_a_round_that_began_with_thinking() {
    let name = "anthropic/claude-haiku-4-5";
    let thinks = |request: ModelRequest, max_output_tokens| {
        let options =
            ModelOptions { effort: Some(Effort::High), max_output_tokens, ..ModelOptions::default() };
        sent(name, &ModelRequest { options: options.into(), ..request }).get("thinking").is_some()
    };
    assert!(thinks(after(name, &streamed()), None));
    assert!(!thinks(after(name, &streamed()), Some(1024)));
    assert!(!thinks(after("p/m", &streamed()), None));
}
