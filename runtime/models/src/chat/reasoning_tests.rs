//! Each form of reasoning, from the stream back into the next request.

use omni_config::Wire;
use omni_core::{ModelRequest, Reply};
use serde_json::{Value, json};

use super::decoder_tests::{DONE, decode, delta, text};
use crate::testing::{after, calling, encode, endpoint, read};

/// `deltas`, and then a call that has a signature.
fn reply(deltas: &[Value]) -> Reply {
    let call = json!({"tool_calls": [{"id": "a", "function": {"name": "f"}, "extra_content": "signed"}]});
    decode(&(deltas.iter().cloned().chain([call]).map(delta).collect::<String>() + DONE)).unwrap()
}

/// What `reader` is given of a reply that `p/m` wrote.
fn sent(reply: &Reply, reader: &str, rebased: usize) -> Value {
    let mut body = encode(&endpoint(Wire::Chat, reader), &ModelRequest { rebased, ..after("p/m", reply) });
    let mut message = body["messages"][2].take();
    message["extra"] = message["tool_calls"][0]["extra_content"].take();
    let fields = message.as_object_mut().unwrap();
    fields.retain(|name, value| name != "role" && name != "tool_calls" && !value.is_null());
    message
}

#[test]
fn plain_thinking_returns_only_to_its_author_under_the_name_it_came_with() {
    for name in ["reasoning", "reasoning_content"] {
        let reply = reply(&[json!({name: "h\n"}), json!({name: "m"})]);
        assert_eq!(sent(&reply, "p/m", 0), json!({name: "h\nm", "extra": "signed"}));
        assert_eq!(sent(&reply, "p/m", 2), json!({name: "h\nm"}));
        assert_eq!(sent(&reply, "p/other", 0), json!({}));
    }
}

#[test]
fn a_provider_that_demands_reasoning_gets_a_stand_in() {
    let reply = Reply { thinking: "not yours".into(), ..calling(&["a"]) };
    assert_eq!(sent(&reply, "deepseek/deepseek-v4-pro", 0), json!({"reasoning_content": ""}));
    let placeholder = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
    assert_eq!(sent(&reply, "openai/gemini-3-flash", 0), json!({"extra": placeholder}));
}

#[test]
fn reasoning_details_are_joined_and_return_in_order() {
    let words = |text| json!({"type": "reasoning.text", "index": 0, "format": "v1", "text": text});
    let signed = |text, signature| {
        let mut detail = words(text);
        detail["signature"] = json!(signature);
        detail
    };
    let secret = json!({"type": "reasoning.encrypted", "data": "x", "new": [1]});
    let summary = json!({"type": "reasoning.summary", "index": 1, "summary": "brief"});
    let fragments = [
        ("long \"", words("long \"")),
        ("é", words("é")),
        ("", signed("", "s1")),
        ("again", signed("again", "s2")),
        ("", secret.clone()),
        ("brief", summary.clone()),
    ];
    for repeats in [true, false] {
        let reply = reply(&fragments.clone().map(
            |(plain, detail)| json!({"reasoning": repeats.then_some(plain), "reasoning_details": [detail]}),
        ));
        assert_eq!(reply.thinking, "long \"éagainbrief");
        assert!(!reply.opaque.as_ref().unwrap().as_str().contains("long"));
        let details = json!([signed("long \"é", "s1"), signed("again", "s2"), secret, summary]);
        assert_eq!(sent(&reply, "p/m", 0), json!({"reasoning_details": details, "extra": "signed"}));
        assert_eq!(sent(&reply, "p/m", 2), json!({}));
    }
}

#[test]
fn a_detail_that_differs_from_the_streamed_thinking_keeps_its_own_words() {
    let details = json!([{"type": "reasoning.text", "text": "other"}]);
    let reply = reply(&[json!({"reasoning": "shown", "reasoning_details": details})]);
    assert_eq!((reply.thinking.as_str(), &sent(&reply, "p/m", 0)["reasoning_details"]), ("shown", &details));
}

#[test]
fn think_tags_count_only_at_the_start_however_the_text_is_cut() {
    let cases = [
        ("\n<think>a <b> </th é</think>\n\nHi </think>", "a <b> </th é", "Hi </think>"),
        ("<think>cut </thi", "cut </thi", ""),
        (" <thing> <think>", "", " <thing> <think>"),
        ("<th", "", "<th"),
    ];
    for (whole, thinking, answer) in cases {
        let in_two = whole.char_indices().map(|(at, _)| text(&whole[..at]) + &text(&whole[at..]));
        for body in in_two.chain([whole.chars().map(|c| text(&c.to_string())).collect()]) {
            let reply = read::<super::Decoder>([(body + DONE).as_bytes()]).unwrap();
            assert_eq!((reply.thinking.as_str(), reply.text.as_str()), (thinking, answer));
        }
    }
    let reply = reply(&[json!({"content": "<think>hm</think>Hi"})]);
    assert_eq!(sent(&reply, "p/m", 0)["content"], "<think>hm</think>\n\nHi");
    assert_eq!(sent(&reply, "p/other", 0)["content"], "Hi");
}

#[test]
fn content_may_be_an_array_with_thinking() {
    let thinking =
        |text| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}], "signature": "s"});
    let hello = json!({"type": "text", "text": "Hi"});
    let reply = reply(&[json!({"content": [thinking("h")]}), json!({"content": [thinking("m"), hello]})]);
    assert_eq!(sent(&reply, "p/m", 0)["content"], json!([thinking("hm"), hello]));
    assert_eq!(sent(&reply, "p/m", 2), json!({"content": "Hi"}));
}
