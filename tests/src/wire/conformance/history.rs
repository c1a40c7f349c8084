//! Later rounds. The server refuses whatever a provider would, so these tests add what it would let pass.

use omni_config::{Endpoint, Wire};
use omni_core::Message;
use omni_models::Provider;
use serde_json::json;

use super::{Talk, prefix};
use crate::provider::{Call, Step, Turn, WIRES};

on_every_wire!(
    calls_and_reasoning_make_the_round_trip,
    reasoning_returns_once_and_in_its_place,
    rebased_messages_lose_the_reasoning_that_is_bound,
    reasoning_goes_to_its_author_alone,
    a_model_may_be_reached_over_another_wire,
    ids_from_another_provider_are_made_fit,
    empty_results_and_blank_text_are_made_fit,
    each_request_begins_with_the_one_before,
);

fn look() -> Step {
    Step::calls([Call::new("read", json!({"path": "é\n"})).signed(), Call::raw("ls", "")])
        .thinking("I \"should\" look")
}

async fn calls_and_reasoning_make_the_round_trip(wire: Wire) {
    let mut talk = Talk::new(wire);
    talk.round(look().chunks(3)).await;
    let sent = talk.finish().await;
    assert_eq!((sent.system.as_str(), sent.users(), sent.round()), ("Be brief.", vec!["Hello"], 1));
    assert_eq!(sent.tools, ["read", "ls"]);
    assert_eq!(sent.results(), [r#"{"path":"é\n"}"#, "{}"]);
    let Turn::Assistant { calls, .. } = &sent.turns[1] else { panic!("{sent:?}") };
    let calls: Vec<_> = calls.iter().map(|call| [&call.id, &call.name, &call.arguments]).collect();
    assert_eq!(calls, [["srv_0_0", "read", r#"{"path":"é\n"}"#], ["srv_0_1", "ls", "{}"]]);
    assert_eq!((sent.signatures().len(), sent.signatures()), (1, talk.server.signatures()));
}

async fn reasoning_returns_once_and_in_its_place(wire: Wire) {
    let mut talk = Talk::new(wire);
    let first = Step::text("Looking").thinking("One").redacted_thinking().thinking("");
    let calls = [Call::raw("ls", "").signed(), Call::raw("ls", "{}").after_thinking("Two")];
    talk.round(calls.into_iter().fold(first, Step::and_call).chunks(2)).await;
    talk.round(look()).await;
    talk.round(Step::text("Found it").thinking("Three")).await;
    talk.say("Thanks");
    let sent = talk.finish().await;
    assert_eq!(sent.signatures(), talk.server.signatures());
    assert!(matches!(&sent.turns[1], Turn::Assistant { text, .. } if text == "Looking"), "{sent:?}");
    if wire == Wire::Responses {
        let body = sent.json();
        let phases: Vec<_> =
            body["input"].as_array().unwrap().iter().filter_map(|item| item.get("phase")).collect();
        assert_eq!(phases, ["commentary", "final_answer"]);
    }
}

async fn rebased_messages_lose_the_reasoning_that_is_bound(wire: Wire) {
    let mut talk = Talk::new(wire);
    talk.round(look()).await;
    talk.request.prefix = prefix("Be thorough.");
    talk.request.rebased = talk.request.messages.len();
    let earlier = talk.server.signatures().len();
    talk.round(look()).await;
    assert_eq!(talk.finish().await.signatures(), talk.server.signatures()[earlier..]);
}

async fn reasoning_goes_to_its_author_alone(wire: Wire) {
    let mut talk = Talk::new(wire);
    talk.round(look()).await;
    talk.provider = Provider::new(Endpoint { model: "another".into(), ..talk.server.endpoint() }).unwrap();
    let sent = talk.finish().await;
    assert_eq!((sent.signatures().len(), sent.results().len()), (0, 2));
    assert!(!sent.body.contains("should"), "{}", sent.body);
}

async fn a_model_may_be_reached_over_another_wire(wire: Wire) {
    for other in WIRES.into_iter().filter(|other| *other != wire) {
        let mut talk = Talk::new(wire);
        talk.round(look()).await;
        talk.provider = Provider::new(Endpoint { wire: other, ..talk.server.endpoint() }).unwrap();
        let sent = talk.finish().await;
        assert_eq!((sent.wire(), sent.signatures().len(), sent.results().len()), (other, 0, 2));
    }
}

async fn ids_from_another_provider_are_made_fit(wire: Wire) {
    let mut talk = Talk::new(Wire::Chat);
    let long = "x".repeat(100);
    let ids = ["functions.ls:0", "functions.ls.0", "call_0", "", &long];
    for _ in 0..2 {
        talk.round(Step::calls(ids.map(|id| Call::raw("ls", "{}").id(id)))).await;
    }
    talk.provider =
        Provider::new(Endpoint { model: "another".into(), ..talk.server.endpoint_on(wire) }).unwrap();
    assert_eq!(talk.finish().await.results().len(), 10);
}

async fn empty_results_and_blank_text_are_made_fit(wire: Wire) {
    let mut talk = Talk::new(wire);
    talk.request.prefix = prefix("");
    talk.round(Step::text("\n\n").thinking("hm").and_call(Call::raw("ls", "")).and_call(Call::raw("ls", "")))
        .await;
    for (message, success) in talk.messages()[2..].iter_mut().zip([true, false]) {
        let Message::Tool(result) = message else { panic!("{message:?}") };
        (result.content, result.success) = ("".into(), success);
    }
    talk.say("Stop");
    talk.say("Go on");
    let sent = talk.finish().await;
    assert_eq!((sent.results().len(), sent.users()), (2, vec!["Hello", "Stop", "Go on"]));
}

async fn each_request_begins_with_the_one_before(wire: Wire) {
    let mut talk = Talk::new(wire);
    let mut before = Vec::new();
    for _ in 0..3 {
        for step in [look(), look(), Step::text("Done").thinking("So")] {
            let prompt = talk.round(step).await.prompt();
            assert_eq!(prompt[..before.len()], before);
            assert!(prompt.len() > before.len());
            before = prompt;
        }
        talk.say("More");
    }
}
