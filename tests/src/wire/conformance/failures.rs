use std::time::Duration;

use omni_config::{Endpoint, Wire};
use omni_core::{Code, Model};
use omni_models::Provider;
use serde_json::json;

use super::{hello, outcome, server};
use crate::provider::{Gate, Server, Step};
use crate::wire::{ask, assert_permanent};

on_every_wire!(
    a_wrong_key_names_its_setting,
    a_wrong_model_names_its_setting,
    the_server_says_whether_and_when_to_retry,
    an_error_inside_a_stream_is_classified,
    a_reply_that_breaks_off_may_be_retried,
    silence_is_a_stall_whatever_keeps_the_connection_alive,
    input_over_the_window_is_an_overflow,
    a_rejected_signature_has_its_own_code,
    a_connection_is_reused_after_replies_and_errors,
);

async fn a_wrong_key_names_its_setting(wire: Wire) {
    let server = Server::builder().wire(wire).key("sk-right").script([Step::text("hi")]);
    let with = |key: Option<&str>| {
        ask(Endpoint { api_key: key.map(Into::into), key_setting: "MY_KEY".into(), ..server.endpoint() })
    };
    let error = with(Some("sk-wrong-0123456789")).await.unwrap_err();
    assert_permanent(&error, Code::ModelAuth, "Check the key in MY_KEY");
    assert!(!error.to_string().contains("sk-wrong"), "{error}");
    assert_permanent(&with(None).await.unwrap_err(), Code::ModelAuth, "set MY_KEY");
    assert_eq!(with(Some(" sk-right\r\n")).await.unwrap().text, "hi");
    assert!(server.requests().iter().all(|sent| !sent.path.contains("sk-")));
}

async fn a_wrong_model_names_its_setting(wire: Wire) {
    let server = Server::builder().wire(wire).model("right").script([]);
    let error = ask(Endpoint { model: "wrong".into(), ..server.endpoint() }).await.unwrap_err();
    assert_permanent(&error, Code::ModelNotFound, "no model wrong: check LLM_MODEL");
}

async fn the_server_says_whether_and_when_to_retry(wire: Wire) {
    let cases = [
        (Step::error(429, "Slow down").header("retry-after", "7"), Code::ModelRateLimited, true, Some(7)),
        (Step::error(429, "insufficient_quota"), Code::ModelRejected, false, None),
        (Step::error(503, "Busy").header("retry-after-ms", "2000"), Code::ModelFailed, true, Some(2)),
        (Step::error(529, "Overloaded"), Code::ModelFailed, true, None),
        (Step::error(500, "Oops").header("x-should-retry", "false"), Code::ModelFailed, false, None),
        (Step::error(400, "No tools here"), Code::ModelRejected, false, None),
    ];
    for (step, code, transient, seconds) in cases {
        let error = outcome(wire, step).await.unwrap_err();
        let expected = (code, transient, seconds.map(Duration::from_secs));
        assert_eq!((error.error.code, error.transient, error.retry_after), expected, "{error}");
    }
}

async fn an_error_inside_a_stream_is_classified(wire: Wire) {
    let cases = [
        (0, 503, Code::ModelFailed, true),
        (1, 500, Code::ModelFailed, true),
        (1, 429, Code::ModelRateLimited, true),
        (1, 400, Code::ModelRejected, false),
    ];
    for (frames, status, code, transient) in cases {
        let step = Step::text("hi").chunks(2).error_after(frames, status, "Its own words");
        let error = outcome(wire, step).await.unwrap_err();
        assert_eq!((error.error.code, error.transient), (code, transient), "{status}: {error}");
        assert!(error.to_string().contains("Its own words"), "{error}");
    }
}

async fn a_reply_that_breaks_off_may_be_retried(wire: Wire) {
    let call = || Step::call("write", json!({"path": "a.txt"})).chunks(2);
    let steps = [0, 1].into_iter().flat_map(|frames| [call().end_after(frames), call().reset_after(frames)]);
    for step in steps.chain([Step::events(["[DONE]"]), Step::events([r#"{"choices":"#])]) {
        let error = outcome(wire, step).await.unwrap_err();
        assert_eq!((error.error.code, error.transient), (Code::ModelFailed, true), "{error}");
    }
}

async fn silence_is_a_stall_whatever_keeps_the_connection_alive(wire: Wire) {
    let idle = match wire {
        Wire::Chat => r#"{"choices":[{"delta":{"content":""}}]}"#,
        Wire::Messages => r#"{"type":"ping"}"#,
        Wire::Responses => r#"{"type":"keepalive"}"#,
        Wire::Gemini => r#"{"candidates":[{"content":{"role":"model","parts":[{"text":""}]}}]}"#,
    };
    let step = || Step::text("hi").chunks(2);
    let steps = [
        step().hold_headers(&Gate::new()),
        step().hold(&Gate::new(), 1),
        step().keep_alive_after(1),
        Step::events([idle; 5000]).gap(Duration::from_millis(5)),
    ];
    for step in steps {
        let server = server(wire, [step]);
        let endpoint = Endpoint { stall_timeout: Duration::from_millis(100), ..server.endpoint() };
        let error = ask(endpoint).await.unwrap_err();
        assert_eq!((error.error.code, error.transient), (Code::ModelStalled, true), "{error}");
        assert!(error.to_string().contains("LLM_STALL_SECONDS"), "{error}");
    }
}

async fn input_over_the_window_is_an_overflow(wire: Wire) {
    let server = Server::builder().wire(wire).window(10).script([]);
    let error = ask(server.endpoint()).await.unwrap_err();
    let words = &server.complaints()[0];
    assert_permanent(&error, Code::ContextOverflow, words.trim_end_matches('.'));
    let inside = outcome(wire, Step::text("").error_after(0, 400, words)).await.unwrap_err();
    assert_permanent(&inside, Code::ContextOverflow, words.trim_end_matches('.'));
}

async fn a_rejected_signature_has_its_own_code(wire: Wire) {
    let error = outcome(wire, Step::reject_signatures()).await.unwrap_err();
    assert_eq!((error.error.code, error.transient), (Code::ReasoningRejected, false), "{error}");
}

async fn a_connection_is_reused_after_replies_and_errors(wire: Wire) {
    let server = server(wire, [Step::text("a"), Step::error(500, "Oops"), Step::text("b"), Step::text("c")]);
    let provider = Provider::new(server.endpoint()).unwrap();
    for succeeds in [true, false, true, true] {
        assert_eq!(provider.reply(hello(), &()).await.is_ok(), succeeds);
    }
    assert_eq!(server.connections(), 1);
}
