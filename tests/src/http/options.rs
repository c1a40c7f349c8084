//! How a request has the model asked, what it gets back as data, and what it all costs.

use serde_json::json;

use super::answers::id_of;
use super::{echo, say, with};
use crate::harness::Home;
use crate::provider::{Server, Step};

#[tokio::test]
async fn a_run_sets_effort_temperature_and_an_output_cap_under_the_operators() {
    let model = echo();
    let home = Home::new(&model).set("LLM_MAX_TOKENS", 500).set("LLM_TEMPERATURE", 1);
    let omni = home.serve().await;
    let own = json!({"reasoning_effort": "low", "temperature": 0.5, "max_tokens": 100});
    let config = json!({"config": {"reasoning_effort": "high", "temperature": 0, "max_tokens": 9000}});

    for (fields, expected) in [
        (own.clone(), (Some("low"), Some(0.5), Some(100))),
        (with(own, config), (Some("high"), Some(0.0), Some(500))),
        (json!({}), (None, Some(1.0), Some(500))),
    ] {
        omni.run(with(say("Hi"), fields)).await;
        let sent = model.requests().pop().unwrap();
        assert_eq!((sent.effort.as_deref(), sent.temperature, sent.max_output_tokens), expected);
    }
}

#[tokio::test]
async fn an_answer_that_fits_the_schema_is_also_given_as_data() {
    let answers = [r#"{"age": "old"}"#, "```json\n{\"age\": 41}\n```", "Plain.", "No.", "No.", "No."];
    let model = Server::script(answers.map(Step::text));
    let home = Home::new(&model);
    let omni = home.serve().await;
    let schema = json!({"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]});
    let typed = || with(say("How old?"), json!({"output_schema": schema}));

    let run = omni.run(typed()).await;
    let done = omni.events(id_of(&run), None).await.rest().await.pop().unwrap();
    for body in [&run, &done.data, &omni.settled(id_of(&run)).await] {
        assert_eq!(body["output"], json!({"age": 41}), "{body}");
    }
    assert_eq!(omni.run(say("And?")).await.get("output"), None);
    let failed = omni.run(typed()).await;
    assert_eq!((&failed["reason"], failed.get("output")), (&json!("output_invalid"), None));
    model.assert_finished();
}

#[tokio::test]
async fn usage_and_cost_are_given_for_each_call_run_and_session() {
    let reply = |step: Step| step.usage(1_000_000, 500_000).cached(500_000, 0);
    let model =
        Server::script([Step::call("ls", json!({})), Step::text("One."), Step::text("Two.")].map(reply));
    let home = Home::new(&model)
        .set("LLM_CONTEXT_TOKENS", 10_000_000)
        .set("LLM_PRICE_INPUT", 4)
        .set("LLM_PRICE_CACHE_READ", 1)
        .set("LLM_PRICE_OUTPUT", 8);
    let omni = home.serve().await;
    let run = omni.run(say("Go")).await;
    omni.run(say("Again")).await;
    let (_, session) = omni.get("/sessions/s").await;

    for (body, calls) in [(&run["logs"][1], 1), (&run, 2), (&session, 3)] {
        let figures = json!([body["usage"]["cache_read_tokens"], body["cost_usd"]]);
        assert_eq!(figures, json!([500_000 * calls, 6.5 * f64::from(calls)]), "{body}");
    }
    assert_eq!(session["steps"], 3);
}
