use std::time::Duration;

use omni_config::{Endpoint, Wire};
use omni_core::{Deltas, Finish, Model, Usage};
use omni_models::Provider;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Talk, hello, outcome, outcome_when_cut, server};
use crate::harness::soon;
use crate::provider::{Call, Gate, Step};
use crate::wire::ask;

on_every_wire!(
    deltas_arrive_while_the_reply_is_open,
    text_and_thinking_are_unchanged,
    a_stream_may_be_split_in_two_at_any_byte,
    parallel_calls_keep_their_order_ids_and_arguments,
    usage_includes_cached_and_reasoning_tokens,
    the_finish_reason_is_told,
    comments_and_unknown_events_are_ignored,
    a_body_left_open_after_its_last_event_is_given_up,
);

struct Forward(mpsc::UnboundedSender<String>);

impl Deltas for Forward {
    fn text(&self, delta: &str) {
        self.0.send(format!("text {delta}")).unwrap();
    }

    fn thinking(&self, delta: &str) {
        self.0.send(format!("thinking {delta}")).unwrap();
    }
}

async fn deltas_arrive_while_the_reply_is_open(wire: Wire) {
    let gate = Gate::new();
    let server = server(wire, [Step::text("abcd").thinking("hm").chunks(2).hold(&gate, 3)]);
    let provider = Provider::new(server.endpoint()).unwrap();
    let (sender, mut deltas) = mpsc::unbounded_channel();
    let forward = Forward(sender);
    let (reply, ()) = tokio::join!(async { provider.reply(hello(), &forward).await.unwrap() }, async {
        for expected in ["thinking h", "thinking m", "text ab"] {
            assert_eq!(soon(deltas.recv()).await.unwrap(), expected);
        }
        gate.release();
    });
    assert_eq!(reply.text, "abcd");
    assert_eq!(provider.info().name, format!("{}/scripted", server.endpoint().provider));
}

async fn text_and_thinking_are_unchanged(wire: Wire) {
    let (text, thinking) = (" 你好 🦀\r\n\ndata: \"\\u0041\" ", "é\t\u{2028}");
    let reply =
        outcome(wire, Step::text(text).thinking(thinking).redacted_thinking().chunks(3)).await.unwrap();
    assert_eq!((reply.text.as_str(), reply.thinking.as_str()), (text, thinking));
    assert_eq!((reply.calls, reply.finish), (vec![], Finish::Stop));
}

async fn a_stream_may_be_split_in_two_at_any_byte(wire: Wire) {
    let step = Step::text("你好 🦀").and_call(Call::new("read", json!({"path": "ü"})));
    let reply = outcome_when_cut(wire, step, usize::MAX).await.unwrap();
    assert_eq!(reply.text, "你好 🦀");
    assert_eq!(reply.calls[0].arguments, r#"{"path":"ü"}"#);
}

async fn parallel_calls_keep_their_order_ids_and_arguments(wire: Wire) {
    let nested = json!({"path": "é\n\"", "lines": [1, {"to": null}]});
    let calls = [Call::new("read", nested.clone()), Call::raw("ls", ""), Call::new("read", json!({}))];
    let reply =
        outcome(wire, calls.into_iter().fold(Step::text("Looking"), Step::and_call).chunks(3)).await.unwrap();
    let arguments = |text: &str| if text.is_empty() { json!({}) } else { text.parse::<Value>().unwrap() };
    let calls: Vec<_> =
        reply.calls.iter().map(|call| json!([call.id, call.name, arguments(&call.arguments)])).collect();
    assert_eq!(
        json!(calls),
        json!([["srv_0_0", "read", nested], ["srv_0_1", "ls", {}], ["srv_0_2", "read", {}]])
    );
    assert_eq!((reply.text.as_str(), reply.finish), ("Looking", Finish::Stop));
}

async fn usage_includes_cached_and_reasoning_tokens(wire: Wire) {
    let step = Step::text("hi").usage(1000, 50).cached(700, 200).reasoning_tokens(30);
    let expected = Usage {
        input_tokens: 1000,
        output_tokens: 50,
        cache_read_tokens: 700,
        cache_write_tokens: if wire == Wire::Gemini { 0 } else { 200 },
        reasoning_tokens: 30,
    };
    assert_eq!(outcome(wire, step).await.unwrap().usage, expected);
    assert_eq!(outcome(wire, Step::text("hi").no_usage()).await.unwrap().usage, Usage::default());
}

async fn the_finish_reason_is_told(wire: Wire) {
    let cases = [
        ("Half", "length", Finish::Length),
        ("", "length", Finish::Length),
        ("", "content_filter", Finish::Refusal),
    ];
    for (text, reason, finish) in cases {
        let reply = outcome(wire, Step::text(text).finish(reason).usage(5, 2)).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.finish, reply.usage.total()), (text, finish, 7));
    }
    // Gemini sends a call whole or not at all.
    if wire != Wire::Gemini {
        let reply =
            outcome(wire, Step::calls([Call::raw("read", r#"{"pa"#)]).finish("length")).await.unwrap();
        assert_eq!((reply.calls[0].arguments.as_str(), reply.finish), (r#"{"pa"#, Finish::Length));
    }
}

async fn comments_and_unknown_events_are_ignored(wire: Wire) {
    let sent = Talk::new(wire).finish().await;
    let stream = String::from_utf8(Step::text("AB").chunks(2).stream(&sent).unwrap()).unwrap();
    let noise = ": ping\n\n:\n\nevent: novelty\ndata: {\"type\":\"novelty\",\"delta\":1}\n\n";
    let noisy = stream
        .replace('\r', "")
        .replace("\n\n", &format!("\n\n{noise}"))
        .replace("data: {", "data:{\"new\":[],");
    assert_eq!(outcome(wire, Step::bytes([noise, &noisy])).await.unwrap().text, "AB");
}

async fn a_body_left_open_after_its_last_event_is_given_up(wire: Wire) {
    let gate = Gate::new();
    let server = server(wire, [Step::text("hi").usage(1, 2).hold(&gate, usize::MAX)]);
    let endpoint = Endpoint { stall_timeout: Duration::MAX, ..server.endpoint() };
    let reply = soon(ask(endpoint)).await.unwrap();
    assert_eq!((reply.text.as_str(), reply.usage.total()), ("hi", 3));
    gate.hung_up().await;
}
