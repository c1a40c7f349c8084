use std::collections::HashSet;

use omni_core::{Json, Reply};
use serde_json::json;

use super::*;
use crate::testing::*;

/// The ids of the calls, which must also be those of the results.
fn ids(wire: Wire, name: &str, messages: &[Message]) -> Vec<String> {
    let request = request(messages.to_vec());
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for entry in prepare(&request, &Profile::new(&endpoint(wire, name)).unwrap()) {
        match entry {
            Entry::Assistant(said) => {
                calls.extend(said.pieces.into_iter().filter_map(|it| Some(it.call?.1.into_owned())))
            }
            Entry::Result(outcome) => results.push(outcome.id.into_owned()),
            Entry::User(_) => {}
        }
    }
    assert_eq!(calls, results);
    calls
}

#[test]
fn call_ids_are_legal_unique_and_never_change() {
    let long = "x".repeat(41);
    let first = round("p/m", 1, calling(&["functions.f:0", &long, "same", "call_2_0", "abcDEF123"]));
    let both = [first.clone(), round("p/m", 2, calling(&["same", "functions.f:0"]))].concat();

    let foreign = ids(Wire::Messages, "p/other", &both);
    assert_eq!(foreign[..5], ["call_1_0", "call_1_1", "same", "call_2_0", "abcDEF123"]);
    assert_eq!(ids(Wire::Chat, "p/m", &both)[..2], ["functions.f:0", &long]);
    let nine = ids(Wire::Chat, "mistral/m", &both);
    assert!(nine.iter().all(|id| id.len() == 9 && id.chars().all(char::is_alphanumeric)), "{nine:?}");
    for (wire, name) in [(Wire::Chat, "p/m"), (Wire::Chat, "mistral/m"), (Wire::Messages, "p/m")] {
        let all = ids(wire, name, &both);
        assert_eq!(all.iter().collect::<HashSet<_>>().len(), 7);
        assert_eq!(ids(wire, name, &first), all[..5]);
    }
}

#[test]
fn a_user_is_supplied_where_the_wire_needs_one() {
    let said = round("p/m", 1, Reply { text: "a".into(), ..Reply::default() });
    let request = request([said.clone(), vec![user(" \n")], said].concat());
    let body = encode(&endpoint(Wire::Gemini, "p/m"), &request);
    let texts: Vec<_> =
        body["contents"].as_array().unwrap().iter().map(|turn| &turn["parts"][0]["text"]).collect();
    assert_eq!(texts, [GO_ON, "a", EMPTY, "a", GO_ON]);
}

#[test]
fn text_that_a_hook_changed_is_sent_whole_whatever_the_layout_says() {
    let text = "é\"\u{1}🦀\\x";
    for cut in 0..=text.len() + 1 {
        let parts = json!([{"kind": "text", "to": cut}, {"kind": "call"}, {"kind": "text", "from": cut}]);
        let opaque = Some(Json::from(json!({"form": "gemini", "parts": parts})));
        let request = after("p/m", &Reply { text: text.into(), opaque, ..Reply::default() });
        let body = encode(&endpoint(Wire::Gemini, "p/m"), &request);
        let parts = body["contents"][1]["parts"].as_array().unwrap();
        assert_eq!(parts.iter().map(|part| part["text"].as_str().unwrap()).collect::<String>(), text);
    }
}

#[test]
fn reasoning_stays_on_the_wire_it_came_from() {
    let opaque = json!({"form": "messages", "parts": [{"kind": "thinking", "seal": "sig"}]});
    let reply = Reply { thinking: "secret".into(), opaque: Some(opaque.into()), ..calling(&["a"]) };
    for wire in WIRES {
        let body = bytes(&endpoint(wire, "p/m"), &after("p/m", &reply));
        assert_eq!(body.contains("secret"), wire == Wire::Messages, "{body}");
    }
}

#[test]
fn each_request_starts_with_the_bytes_of_the_last() {
    let endpoints = WIRES.map(|wire| endpoint(wire, "p/m"));
    for endpoint in endpoints.into_iter().chain([endpoint(Wire::Chat, "openrouter/anthropic/claude-opus-5")])
    {
        let (mut messages, mut last) = (vec![user("hi")], String::new());
        for step in 0..4 {
            let request = ModelRequest { max_output_tokens: Some(900 - step), ..request(messages.clone()) };
            let body = bytes(&endpoint, &request).replace(r#","cache_control":{"type":"ephemeral"}"#, "");
            assert!(body.starts_with(&last), "{last}\n{body}");
            last = body[..body.rfind("],").unwrap()].to_owned();
            messages.extend(round("p/m", step, calling(&["a", "b"])));
        }
    }
}
