use omni_config::{Endpoint, OutputCapField};
use omni_core::ModelOptions;
use serde_json::json;

use super::*;
use crate::testing::*;

#[test]
fn the_output_cap_is_the_lowest_limit() {
    // The wire, the option, the budget, the model's cap, the input, and what is sent.
    let cases = [
        (Wire::Chat, None, None, Some(500), 0, None),
        (Wire::Chat, None, Some(16_383), None, 0, Some(16_383)),
        (Wire::Chat, None, Some(20_000), None, 0, Some(16_384)),
        (Wire::Chat, None, Some(0), None, 0, Some(1)),
        (Wire::Gemini, None, Some(20_000), Some(64_000), 0, Some(20_000)),
        (Wire::Responses, Some(90_000), None, Some(64_000), 0, Some(64_000)),
        (Wire::Responses, Some(90_000), Some(70), Some(64_000), 0, Some(70)),
        (Wire::Messages, None, None, Some(64_000), 0, Some(64_000)),
        (Wire::Messages, None, None, Some(64_000), 112_000, Some(9000)),
        (Wire::Messages, None, None, None, u64::MAX, Some(LEAST_ROOM)),
    ];
    for (wire, option, budget, model_cap, estimated_tokens, expected) in cases {
        let profile =
            Profile::new(&Endpoint { max_output_tokens: model_cap, ..endpoint(wire, "p/m") }).unwrap();
        let request = asking(ModelOptions { max_output_tokens: option, ..ModelOptions::default() });
        let request = ModelRequest { max_output_tokens: budget, estimated_tokens, ..request };
        assert_eq!(output_cap(&profile, &request), expected);
    }
}

#[test]
fn a_request_wins_over_its_endpoint_and_abilities_over_both() {
    let mut endpoint =
        Endpoint { output_cap_field: OutputCapField::MaxCompletionTokens, ..endpoint(Wire::Chat, "p/m") };
    let options = &mut endpoint.options;
    (options.effort, options.temperature, options.max_output_tokens) =
        (Some("low".into()), Some(1.0), Some(5));
    let own = ModelOptions {
        effort: Some(Effort::Max),
        temperature: Some(0.0),
        max_output_tokens: Some(7),
        ..ModelOptions::default()
    };
    let sent = |endpoint: &Endpoint, options| {
        let body = encode(endpoint, &asking(options));
        json!([body["reasoning_effort"], body["temperature"], body["max_completion_tokens"]])
    };
    assert_eq!(sent(&endpoint, ModelOptions::default()), json!(["low", 1.0, 5]));
    assert_eq!(sent(&endpoint, own.clone()), json!(["max", 0.0, 7]));
    (endpoint.abilities.reasoning, endpoint.abilities.temperature) = (Some(false), Some(false));
    assert_eq!(sent(&endpoint, own), json!([null, null, 7]));
}

#[test]
fn extra_fields_replace_ours_and_appear_once() {
    for wire in WIRES {
        let mut endpoint = endpoint(wire, "p/m");
        endpoint.options.body = json!({"tools": 1, "a\"b": 1, "seed": 1}).as_object().cloned();
        let request =
            asking(ModelOptions { body: Some(json!({"seed": 2}).into()), ..ModelOptions::default() });
        let (text, body) = (bytes(&endpoint, &request), encode(&endpoint, &request));
        assert_eq!([text.matches("\"tools\"").count(), text.matches("\"seed\"").count()], [1, 1]);
        assert_eq!([&body["tools"], &body["a\"b"], &body["seed"]], [1, 1, 2]);
    }
}

#[test]
fn options_that_would_spoil_the_request_are_refused() {
    let profile = Profile::new(&endpoint(Wire::Chat, "p/m")).unwrap();
    let cases = [
        ModelOptions { body: Some(json!([1]).into()), ..ModelOptions::default() },
        ModelOptions { temperature: Some(f64::NAN), ..ModelOptions::default() },
    ];
    for options in cases {
        assert_eq!(Plan::new(&profile, &asking(options)).err().unwrap().code, Code::InvalidRequest);
    }
}

#[test]
fn caching_can_be_turned_off() {
    for (wire, name) in [(Wire::Chat, "azure/m"), (Wire::Messages, "p/m"), (Wire::Responses, "p/m")] {
        for on in [true, false] {
            let mut endpoint = endpoint(wire, name);
            endpoint.options.prompt_cache = on;
            assert_eq!(bytes(&endpoint, &request(vec![user("hi")])).contains("cache"), on);
        }
    }
}
