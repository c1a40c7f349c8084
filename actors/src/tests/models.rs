//! Options, fallbacks, media and typed answers.

use std::sync::Arc;

use serde_json::{Value, json};

use super::rigging::*;
use crate::prelude::*;
use crate::testing::{ScriptedModel, call, say};
use crate::*;

fn failing(name: &str, error: ModelError) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| Err(error.clone())).named(name, 9000)
}

fn picture() -> Media {
    Media { kind: MediaKind::Image, source: MediaSource::Url("https://example.com/a.png".into()) }
}

fn media(request: &ModelRequest) -> usize {
    request.messages.iter().flat_map(Message::media).count()
}

#[tokio::test]
async fn fallbacks_take_over_in_order_for_the_rest_of_the_task() {
    let busy = ModelError {
        retry_after: Some(Default::default()),
        ..ModelError::transient(Code::ModelRateLimited, "busy")
    };
    let (first, second) =
        (failing("a", busy), failing("b", ModelError::permanent(Code::ModelAuth, "bad key")));
    let third = by_round([call("act", json!({})), say("Done.")])
        .named("c", 9000)
        .priced(Price { input: 1.0, ..Price::default() });
    let options = ModelOptions {
        temperature: Some(0.5),
        headers: vec![("x-secret".into(), "1".into())],
        ..ModelOptions::default()
    };
    let agent = Agent::new(first.clone()).max_retries(1).options(options).tool(Probe::effect());
    let system =
        system_of(agent.fallbacks([second.clone(), third.clone()].map(|m| Arc::new(m) as Arc<dyn Model>)))
            .await;
    let report = settle(&system, message("go")).await;
    assert!(report.message == "Done." && report.cost_usd.unwrap() > 0.0);
    assert_eq!([&first, &second, &third].map(|model| model.requests().len()), [2, 1, 2]);
    let (own, fallback) = (first.requests().remove(0).options, third.requests().remove(0).options);
    assert_eq!((own.headers.len(), fallback.headers.len(), fallback.temperature), (1, 0, Some(0.5)));

    settle(&system, message("again")).await;
    assert_eq!(first.requests().len(), 4);
}

#[tokio::test]
async fn a_runs_options_win_over_the_agents() {
    let model = by_round([say("Done.")]);
    let options =
        ModelOptions { effort: Some(Effort::Low), temperature: Some(1.0), ..ModelOptions::default() };
    let system = system_of(Agent::new(model.clone()).options(options)).await;
    let mut request = message("go");
    (request.effort, request.max_output_tokens) = (Some(Effort::High), Some(99));
    settle(&system, request).await;
    settle(&system, message("again")).await;
    let sent = model
        .requests()
        .into_iter()
        .map(|r| (r.options.effort, r.options.temperature, r.options.max_output_tokens));
    assert_eq!(
        sent.collect::<Vec<_>>(),
        [(Some(Effort::High), Some(1.0), Some(99)), (Some(Effort::Low), Some(1.0), None)]
    );
}

#[tokio::test]
async fn refused_reasoning_is_left_out_once_and_for_good() {
    let model = ScriptedModel::from_fn(|request| match request.messages.len() > 1 && request.rebased < 2 {
        true => Err(ModelError::permanent(Code::ReasoningRejected, "bad signature")),
        false => Ok(say("Done.")),
    });
    let system = system_of(Agent::new(model.clone())).await;
    for turn in ["a", "b", "c"] {
        assert_eq!(settle(&system, message(turn)).await.message, "Done.");
    }
    assert_eq!(model.requests().len(), 4);
    let stubborn = failing("m", ModelError::permanent(Code::ReasoningRejected, "no"));
    assert_eq!(
        settle(&system_of(Agent::new(stubborn.clone())).await, "a").await.reason,
        Some(Code::ReasoningRejected)
    );
    assert_eq!(stubborn.requests().len(), 2);
}

#[tokio::test]
async fn attempts_that_break_off_count_against_the_budget() {
    struct Breaking(ScriptedModel);
    #[async_trait]
    impl Model for Breaking {
        fn info(&self) -> &ModelInfo {
            self.0.info()
        }
        async fn reply(&self, request: ModelRequest, deltas: &dyn Deltas) -> Result<Reply, ModelError> {
            self.0.reply(request, deltas).await?;
            Err(ModelError::transient(Code::ModelFailed, "cut"))
        }
    }
    let model = by_round([say("word ".repeat(2000))]);
    let system = system_of(Agent::new(Breaking(model.clone()))).await;
    let report =
        settle(&system, message("go").budget(Budget { max_tokens: Some(3000), ..Budget::default() })).await;
    assert_eq!((report.reason, model.requests().len()), (Some(Code::TokenBudgetReached), 1));
    assert!(report.usage.output_tokens > 3000);
    let down = failing("a", ModelError::permanent(Code::ModelFailed, "down"));
    let blind = Arc::new(Breaking(model.clone())) as Arc<dyn Model>;
    let with_fallback = system_of(Agent::new(down).fallbacks([blind])).await;
    assert_eq!(
        settle(&with_fallback, message("look").attach(picture())).await.reason,
        Some(Code::MediaUnsupported)
    );
    // This model takes no media, as any that does not say so.
    let refusal = system.run(message("look").attach(picture())).await.err().unwrap();
    assert!(refusal.code == Code::MediaUnsupported && refusal.message.contains("takes no image"));
}

#[tokio::test]
async fn media_that_a_provider_refuses_leaves_the_session_usable() {
    refuse_media(Code::ModelRejected).await;
    refuse_media(Code::MediaUnsupported).await;
}

async fn refuse_media(code: Code) {
    let model = ScriptedModel::from_fn(move |request| {
        match (media(request), users(request).pop().unwrap().as_str(), round(request)) {
            (1.., ..) => Err(ModelError::permanent(code, "no images here")),
            (_, "snap", 0) => Ok(call("snap", json!({}))),
            _ => Ok(say("Done.")),
        }
    });
    let snap = tool("snap", "Takes a picture", async |_: Value, _| {
        Ok(ToolOutput { media: vec![picture()], .."Taken.".into() })
    });
    let system = system_of(Agent::new(model.clone()).tool(snap)).await;
    assert_eq!(settle(&system, message("look").attach(picture())).await.message, "no images here");
    assert_eq!(settle(&system, message("snap")).await.message, "Done.");
    let last = model.requests().pop().unwrap();
    assert_eq!(users(&last)[0], "look\n\n[The image that was here is left out.]");
    assert_eq!(results(&last), ["Taken.\n[The image that was here is left out.]"]);
    assert_eq!(model.requests().iter().map(media).collect::<Vec<_>>(), [1, 0, 1, 0]);
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct City {
    name: String,
    people: u32,
}

#[tokio::test]
async fn a_typed_answer_is_checked_and_repaired_a_bounded_number_of_times() {
    let fenced = say("```json\n{\"name\": \"Oslo\", \"people\": 7}\n```");
    let model = ScriptedModel::new([say("Oslo!"), say(r#"{"name": "Oslo", "people": "many"}"#), fenced]);
    let system = system_of(Agent::new(model.clone())).await;
    let run = system.run(message("A city?").output::<City>()).await.unwrap();
    let id = run.id().clone();
    let events = events(system.attach(&id, EventId::default()).await.unwrap()).await;
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Discard { .. })).count(), 2);
    assert_eq!(run.parsed::<City>().await.unwrap(), City { name: "Oslo".into(), people: 7 });
    assert_eq!(
        system.report(&id).await.unwrap().output.unwrap().as_str(),
        r#"{"name": "Oslo", "people": 7}"#
    );
    let [task, not_json, wrong_type] = users(&model.requests()[2]).try_into().unwrap();
    assert!(
        task.contains("\"people\"")
            && not_json.contains("not one JSON value")
            && wrong_type.contains("\"/people\"")
    );

    let model = by_round([say("{}")]);
    let report =
        settle(&system_of(Agent::new(model.clone())).await, message("A city?").output::<City>()).await;
    assert_eq!((report.reason, model.requests().len()), (Some(Code::OutputInvalid), 3));
}

#[tokio::test]
async fn a_schema_cannot_reach_outside_itself_or_loop() {
    let system = system_of(Agent::new(by_round([say("1")]))).await;
    let with = |schema: Value| Request { output_schema: Some(schema.into()), ..message("go") };
    for schema in [json!({"type": 5}), json!({"$ref": "file:///schema.json"}), json!({"pattern": "(a)\\1"})] {
        assert!(
            system.run(with(schema)).await.err().unwrap().message.starts_with("output_schema cannot be used")
        );
    }
    let cycle = json!({"$defs": {"a": {"allOf": [{"$ref": "#/$defs/b"}]}, "b": {"not": {"$ref": "#/$defs/a"}}}, "$ref": "#/$defs/a"});
    for schema in [json!({"$ref": "#"}), cycle] {
        if let Ok(run) = system.run(with(schema)).await {
            assert!(soon(run.settle()).await.unwrap().status.is_finished());
        }
    }
}
