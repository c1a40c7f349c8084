use omni_core::{Finish, Reply, Usage};
use serde_json::{Value, json};

use super::Decoder;
use crate::draft::{MAX_CALLS, MAX_REPLY_BYTES};
use crate::fault::{Fault, Limit, Reason};
use crate::reader::{MAX_EVENT_BYTES, Reader, Stage};
use crate::testing::{self, calls_of, event, read};

pub(super) const DONE: &str = "data: [DONE]\n\n";

pub(super) fn decode(body: &str) -> Result<Reply, Fault> {
    testing::decode::<Decoder>(body)
}

pub(super) fn delta(delta: Value) -> String {
    event(json!({"choices": [{"delta": delta}]}))
}

pub(super) fn text(text: &str) -> String {
    delta(json!({"content": text}))
}

fn finish(reason: &str) -> String {
    event(json!({"choices": [{"delta": {}, "finish_reason": reason}]}))
}

/// A fragment of a call. `-` leaves its id or name out.
fn call(index: impl Into<Option<u32>>, id: &str, name: &str, arguments: &str) -> String {
    let given = |part| (part != "-").then_some(part);
    let function = json!({"name": given(name), "arguments": arguments});
    delta(json!({"tool_calls": [{"index": index.into(), "id": given(id), "function": function}]}))
}

fn calls(fragments: &[String]) -> Vec<String> {
    calls_of(&decode(&(fragments.concat() + &finish("tool_calls"))).unwrap())
}

#[test]
fn a_new_id_opens_a_call_when_the_index_is_absent_or_constant() {
    for index in [None, Some(0)] {
        let fragments = [call(index, "a", "f", "{}"), call(index, "b", "f", "{"), call(index, "-", "-", "}")];
        assert_eq!(calls(&fragments), ["a f {}", "b f {}"]);
    }
}

#[test]
fn interleaved_calls_are_sorted_by_index_or_else_by_id() {
    let opening = [call(3, "a", "f", "{"), call(1, "b", "g", "[")].concat();
    assert_eq!(calls(&[opening, call(3, "-", "-", "}"), call(1, "", "", "]")]), ["a f {}", "b g []"]);
    let opening = [call(None, "a", "f", "{"), call(None, "b", "g", "[")].concat();
    assert_eq!(calls(&[opening, call(None, "a", "-", "}"), call(None, "b", "-", "]")]), ["a f {}", "b g []"]);
}

#[test]
fn calls_with_empty_or_equal_ids_stay_apart() {
    for id in ["", "same"] {
        for (first, second) in [(Some(0), Some(1)), (Some(0), Some(0)), (None, None)] {
            let fragments = [call(first, id, "f", r#"{"n":1}"#), call(second, id, "f", r#"{"n":2}"#)];
            assert_eq!(calls(&fragments), [format!(r#"{id} f {{"n":1}}"#), format!(r#"{id} f {{"n":2}}"#)]);
            let fragments = [call(first, id, "f", ""), call(second, id, "g", "")];
            assert_eq!(calls(&fragments), [format!("{id} f "), format!("{id} g ")]);
        }
    }
}

#[test]
fn an_id_and_name_repeated_on_every_fragment_make_one_call() {
    let fragments = [r#"{"a":{},"b":"\"}"#, r#"{}"#, r#""}"#, ""].map(|piece| call(0, "a", "f", piece));
    assert_eq!(calls(&fragments), [r#"a f {"a":{},"b":"\"}{}"}"#]);
}

#[test]
fn an_id_or_name_may_come_late_or_in_pieces() {
    assert_eq!(calls(&[call(0, "a", "read_", ""), call(0, "-", "file", "{}")]), ["a read_file {}"]);
    assert_eq!(calls(&[call(0, "a", "-", ""), call(0, "-", "f", "{}")]), ["a f {}"]);
    assert_eq!(calls(&[call(0, "-", "f", "{"), call(0, "a", "-", "}")]), ["a f {}"]);
}

#[test]
fn arguments_may_be_absent_or_an_object() {
    let list = json!([
        {"id": "a", "function": {"name": "f"}},
        {"id": "b", "function": {"name": "f", "arguments": {"path": "é\n"}}},
        {"index": 7, "function": {}},
    ]);
    assert_eq!(calls(&[delta(json!({"tool_calls": list}))]), ["a f ", r#"b f {"path":"é\n"}"#]);
}

#[test]
fn a_signature_stays_on_its_call() {
    let signed = json!({"id": "a", "function": {"name": "f"}, "extra_content": {"google": {"s": "x"}}});
    let fragments =
        [delta(json!({"tool_calls": [signed]})), call(None, "-", "-", "{}"), call(None, "b", "f", "")];
    let reply = decode(&(fragments.concat() + DONE)).unwrap();
    let opaque: Vec<_> =
        reply.calls.iter().map(|call| call.opaque.as_ref().map(|json| json.as_str())).collect();
    assert_eq!(opaque, [Some(r#"{"google":{"s":"x"}}"#), None]);
}

#[test]
fn the_finish_reason_neither_adds_nor_removes_calls() {
    let reply = decode(&(call(0, "a", "f", "{}") + &finish("stop"))).unwrap();
    assert_eq!((reply.calls.len(), reply.finish), (1, Finish::Stop));
    let reply = decode(&(text("hi") + &finish("tool_calls"))).unwrap();
    assert_eq!(reply, Reply { text: "hi".into(), ..Reply::default() });
}

#[test]
fn cuts_and_refusals_are_reported() {
    let reply = decode(&[call(0, "a", "f", r#"{"pa"#), finish("length"), finish("stop")].concat()).unwrap();
    assert_eq!((calls_of(&reply), reply.finish), (vec![r#"a f {"pa"#.into()], Finish::Length));
    assert_eq!(decode(&finish("content_filter")).unwrap().finish, Finish::Refusal);
    let reply = decode(&(delta(json!({"refusal": "No."})) + &finish("stop"))).unwrap();
    assert_eq!((reply.text.as_str(), reply.finish), ("No.", Finish::Refusal));
}

#[test]
fn usage_comes_with_or_without_choices() {
    let counts = json!({
        "prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 15,
        "prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 1},
        "completion_tokens_details": {"reasoning_tokens": 3, "cached_tokens": null},
    });
    let usage = Usage {
        input_tokens: 10,
        output_tokens: 5,
        cache_read_tokens: 4,
        cache_write_tokens: 1,
        reasoning_tokens: 3,
    };
    for last in [json!({"choices": [], "usage": counts}), json!({"usage": counts, "error": null})] {
        let reply = decode(&[text("hi"), finish("stop"), event(last), DONE.into()].concat()).unwrap();
        assert_eq!(reply, Reply { text: "hi".into(), usage, ..Reply::default() });
    }
}

#[test]
fn thinking_is_read_under_either_name_and_once() {
    let thinking = |fields| {
        let reply = decode(&(delta(fields) + DONE)).unwrap();
        (reply.thinking, reply.opaque.is_some())
    };
    assert_eq!(thinking(json!({"reasoning_content": "hm", "content": null})), ("hm".into(), false));
    assert_eq!(thinking(json!({"reasoning": "hm", "reasoning_content": ""})), ("hm".into(), true));
    assert_eq!(thinking(json!({"reasoning": "hm", "reasoning_content": "hm"})), ("hm".into(), false));
}

#[test]
fn keep_alives_and_unknown_events_are_neither_content_nor_progress() {
    let noise = ": ping\n\n:\n\ndata:\n\ndata: ping\n\nretry: 5\n\nevent: news\ndata: {\"usage\":1}\n\n"
        .to_owned()
        + &event(json!({"type": "ping"}))
        + &delta(json!({"role": "assistant", "content": "", "tool_calls": []}));
    assert_eq!(decode(&[&text("a"), &noise, &text("b"), DONE].concat()).unwrap().text, "ab");

    let mut reader = Reader::<Decoder>::new(true, &());
    let pieces =
        [&text("a"), &noise, &call(0, "a", "f", ""), &finish("stop"), &finish("stop"), DONE, &text("b")];
    let (writing, finished, closed) = (Some(Stage::Writing), Some(Stage::Finished), Some(Stage::Closed));
    let stages = pieces.map(|piece| reader.feed(piece.as_bytes()).unwrap());
    assert_eq!(stages, [writing, None, writing, finished, None, closed, None]);
    assert_eq!(reader.end().unwrap().text, "a");
}

#[test]
fn characters_survive_any_split_and_any_line_ending() {
    let body = [&text("你好 "), &text("🦀\n\"é\""), DONE].concat();
    for body in [body.replace('\n', "\r\n"), body.replace("data: ", "data:"), format!("\u{feff}{body}"), body]
    {
        assert_eq!(decode(&body).unwrap().text, "你好 🦀\n\"é\"");
    }
}

#[test]
fn an_emoji_cut_between_two_events_is_joined() {
    let halves =
        [text("éHIGH"), text(""), text("LOW!LOW"), call(0, "a", "f", "HIGH"), call(0, "-", "-", "LOW")];
    let reply =
        decode(&(halves.concat().replace("HIGH", r"\ud83e").replace("LOW", r"\udd80") + DONE)).unwrap();
    assert_eq!((calls_of(&reply), reply.text.as_str()), (vec!["a f 🦀".into()], "é🦀!\u{fffd}"));
}

#[test]
fn an_error_inside_the_stream_is_classified() {
    let cases = [
        (event(json!({"error": {"message": "busy", "type": "server_error"}})), Reason::Server),
        (event(json!({"error": {"message": "slow down", "code": 429}, "choices": []})), Reason::RateLimit),
        (event(json!({"error": "prompt too long"})), Reason::Overflow),
        (event(json!({"object": "error", "message": "bad", "code": 400})), Reason::Request),
        ("event: error\ndata: boom\n\n".into(), Reason::Server),
        (finish("error"), Reason::Server),
    ];
    for (error, reason) in cases {
        for before in [String::new(), text("some")] {
            let result = decode(&[&before, &error, DONE].concat());
            assert!(matches!(&result, Err(Fault::Rejected(it)) if it.reason == reason), "{error}{result:?}");
        }
    }
}

#[test]
fn a_stream_needs_a_finish_reason_or_its_last_event() {
    let half = call(0, "a", "f", r#"{"pa"#);
    for body in ["", DONE, &half, &(text("a") + "data: {\"cho"), &(finish("stop") + &half)] {
        assert!(matches!(decode(body), Err(Fault::EndedEarly)), "{body}");
    }
    assert_eq!(decode(&(text("a") + DONE)).unwrap().text, "a");
    assert_eq!(decode(&finish("stop")).unwrap(), Reply::default());
}

#[test]
fn a_damaged_chunk_is_not_skipped() {
    assert!(matches!(
        decode(&[&text("a"), "data: {\"choices\":[{\n\n", DONE].concat()),
        Err(Fault::Garbled(_))
    ));
}

#[test]
fn a_plain_json_answer_is_a_reply() {
    let call = json!({"id": "a", "index": 0, "function": {"name": "f", "arguments": ""}});
    let message = json!({"content": "hi", "reasoning_content": "hm", "tool_calls": [call, call]});
    let reply = decode(&format!("\n {:#}", json!({"choices": [{"message": message}]}))).unwrap();
    assert_eq!(calls_of(&reply), ["a f ", "a f "]);
    assert_eq!((reply.text.as_str(), reply.thinking.as_str()), ("hi", "hm"));
}

#[test]
fn other_kinds_of_answer_are_not_the_api() {
    for body in ["<!doctype html>", "Ollama is running", r#"{"status":"ok"}"#] {
        assert!(matches!(decode(body), Err(Fault::NotAnApi(_))), "{body}");
    }
}

#[test]
fn sizes_are_bounded() {
    let megabyte = "x".repeat(1 << 20);
    for start in ["data: ", "{"] {
        let result = read::<Decoder>(
            [start.as_bytes()].into_iter().chain([megabyte.as_bytes(); MAX_EVENT_BYTES / (1 << 20) + 1]),
        );
        assert!(matches!(result, Err(Fault::TooLarge(Limit::Event))));
    }
    let chunk = text(&megabyte);
    assert!(matches!(
        read::<Decoder>([chunk.as_bytes(); MAX_REPLY_BYTES / (1 << 20) + 1]),
        Err(Fault::TooLarge(Limit::Reply))
    ));
    let chunk = call(None, "", "f", "{}");
    assert!(matches!(
        read::<Decoder>(vec![chunk.as_bytes(); MAX_CALLS + 1]),
        Err(Fault::TooLarge(Limit::Calls))
    ));
}
