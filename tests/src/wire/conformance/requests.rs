use std::sync::Arc;

use omni_config::{Abilities, Endpoint, Wire};
use omni_core::{
    Block, Code, Content, Effort, Json, Media, MediaKind, MediaSource, Message, Model, ModelOptions,
};
use serde_json::{Value, json};

use super::Talk;
use crate::provider::{Call, Step};

on_every_wire!(
    nothing_is_asked_for_unless_it_is_set,
    options_of_the_request_win_over_those_of_the_endpoint,
    every_effort_is_one_that_the_wire_knows,
    effort_and_temperature_together_are_not_refused,
    the_output_cap_is_the_least_of_the_option_the_budget_and_the_models,
    extra_headers_and_fields_are_sent,
    media_is_sent_in_the_wires_shape_or_refused,
    images_in_results_reach_the_model,
    caching_is_on_unless_it_is_turned_off,
);

const BASE64: &str = "AAEC+/8=";

/// Makes it a current model that takes everything.
fn able(endpoint: &mut Endpoint) {
    let model = match endpoint.wire {
        Wire::Chat => "scripted",
        Wire::Messages => "claude-sonnet-5-5",
        Wire::Responses => "gpt-6.2-sol",
        Wire::Gemini => "gemini-3-flash-preview",
    };
    endpoint.model = model.into();
    let yes = Some(true);
    endpoint.abilities = Abilities { image: yes, audio: yes, video: yes, reasoning: yes, temperature: yes };
}

fn inline(kind: MediaKind, media_type: &str) -> Media {
    Media { kind, source: MediaSource::Data { media_type: media_type.into(), base64: BASE64.into() } }
}

async fn nothing_is_asked_for_unless_it_is_set(wire: Wire) {
    let sent = Talk::new(wire).finish().await;
    assert_eq!(
        (sent.wire(), sent.model.as_str(), &sent.effort, sent.temperature),
        (wire, "scripted", &None, None)
    );
    assert_eq!(sent.max_output_tokens.is_some(), wire == Wire::Messages, "only Anthropic requires a cap");
}

async fn options_of_the_request_win_over_those_of_the_endpoint(wire: Wire) {
    let mut talk = Talk::with(wire, |endpoint| endpoint.options.temperature = Some(0.25));
    assert_eq!(talk.finish().await.temperature, Some(0.25));
    talk.say("Again");
    talk.request.options = Arc::new(ModelOptions { temperature: Some(0.0), ..Default::default() });
    assert_eq!(talk.finish().await.temperature, Some(0.0));

    let mut talk = Talk::with(wire, |endpoint| {
        able(endpoint);
        endpoint.options.effort = Some("low".into());
    });
    let sent = talk.finish().await;
    assert_eq!(sent.effort.as_deref(), Some("low"));
    // These providers keep their reasoning to themselves unless they are asked for it.
    let asked = |pointer| sent.json().pointer(pointer).cloned();
    match wire {
        Wire::Chat => {}
        Wire::Messages => assert_eq!(asked("/thinking/display"), Some(json!("summarized"))),
        Wire::Responses => assert!(asked("/reasoning/summary").is_some()),
        Wire::Gemini => {
            assert_eq!(asked("/generationConfig/thinkingConfig/includeThoughts"), Some(json!(true)))
        }
    }
    talk.say("Again");
    talk.request.options = Arc::new(ModelOptions { effort: Some(Effort::High), ..Default::default() });
    assert_eq!(talk.finish().await.effort.as_deref(), Some("high"));
}

async fn every_effort_is_one_that_the_wire_knows(wire: Wire) {
    let cases = [
        // Some models always think.
        (Effort::None, "none minimal low"),
        (Effort::Minimal, "minimal low"),
        (Effort::Medium, "medium"),
        (Effort::Xhigh, "xhigh high"),
        (Effort::Max, "max xhigh high"),
    ];
    for (effort, nearest) in cases {
        let mut talk = Talk::with(wire, able);
        talk.request.options = Arc::new(ModelOptions { effort: Some(effort), ..Default::default() });
        let sent = talk.finish().await.effort.clone();
        assert!(nearest.split(' ').any(|it| Some(it) == sent.as_deref()), "{effort:?} became {sent:?}");
    }
}

#[tokio::test]
async fn for_older_models_an_effort_is_a_budget() {
    for (wire, model) in [(Wire::Messages, "claude-sonnet-4-5"), (Wire::Gemini, "gemini-2.5-flash")] {
        let budget = async |effort, max_output_tokens| {
            let mut talk = Talk::with(wire, |endpoint| {
                able(endpoint);
                (endpoint.model, endpoint.max_output_tokens) = (model.into(), Some(max_output_tokens));
            });
            let options = ModelOptions { effort: Some(effort), temperature: Some(0.5), ..Default::default() };
            talk.request.options = Arc::new(options);
            talk.finish().await.thinking_budget
        };
        assert!(budget(Effort::Low, 64_000).await.unwrap() < budget(Effort::High, 64_000).await.unwrap());
        assert!(budget(Effort::Max, 2000).await.is_some());
    }
}

async fn effort_and_temperature_together_are_not_refused(wire: Wire) {
    let mut talk = Talk::with(wire, able);
    let options = ModelOptions { effort: Some(Effort::High), temperature: Some(0.5), ..Default::default() };
    talk.request.options = Arc::new(options);
    assert_eq!(talk.finish().await.effort.as_deref(), Some("high"));
}

async fn the_output_cap_is_the_least_of_the_option_the_budget_and_the_models(wire: Wire) {
    // Responses takes no cap below 16.
    let least = if wire == Wire::Responses { 16 } else { 1 };
    for (option, budget, expected) in
        [(500, None, 500), (9000, None, 4000), (500, Some(100), 100), (500, Some(1), least)]
    {
        let mut talk = Talk::with(wire, |endpoint| endpoint.max_output_tokens = Some(4000));
        talk.request.options =
            Arc::new(ModelOptions { max_output_tokens: Some(option), ..Default::default() });
        talk.request.max_output_tokens = budget;
        assert_eq!(talk.finish().await.max_output_tokens, Some(expected));
    }
}

async fn extra_headers_and_fields_are_sent(wire: Wire) {
    let (shared, global) = match wire {
        Wire::Gemini => ("cachedContent", "safetySettings"),
        _ => ("service_tier", "metadata"),
    };
    let mut talk = Talk::with(wire, |endpoint| {
        endpoint.options.headers = vec![("X-Team".into(), "all".into()), ("X-Shared".into(), "old".into())];
        endpoint.options.body = json!({shared: "old", global: {}}).as_object().cloned();
    });
    let (headers, body) = (vec![("x-shared".into(), "new".into())], Json::of(&json!({shared: "new"})).ok());
    talk.request.options = Arc::new(ModelOptions { headers, body, ..Default::default() });
    let sent = talk.finish().await;
    assert_eq!([&sent.headers["x-team"], &sent.headers["x-shared"]], ["all", "new"]);
    assert_eq!([&sent.json()[shared], &sent.json()[global]], [&json!("new"), &json!({})]);
    assert_eq!(sent.body.matches(shared).count(), 1);
}

async fn media_is_sent_in_the_wires_shape_or_refused(wire: Wire) {
    let url = "https://example.com/a.png?b=\"c\"";
    let data = |kind, media_type| (inline(kind, media_type), format!("data:{media_type};base64,{BASE64}"));
    let cases = [
        (Media { kind: MediaKind::Image, source: MediaSource::Url(url.into()) }, url.to_owned()),
        data(MediaKind::Image, "image/png"),
        data(MediaKind::Audio, "audio/wav"),
        data(MediaKind::Video, "video/mp4"),
    ];
    for (media, expected) in cases {
        let mut talk = Talk::with(wire, able);
        if media.kind != MediaKind::Image && matches!(wire, Wire::Messages | Wire::Responses) {
            assert_eq!(talk.provider.takes(&media).unwrap_err().code, Code::MediaUnsupported);
            continue;
        }
        talk.provider.takes(&media).unwrap();
        *talk.messages() =
            vec![Message::User(Content(vec![Block::Text("What?".into()), Block::Media(media)]))];
        let sent = talk.finish().await;
        assert_eq!((sent.users(), &sent.media), (vec!["What?"], &vec![expected]));
    }
    let blind = Talk::with(wire, |endpoint| endpoint.abilities.image = Some(false)).provider;
    assert_eq!(blind.takes(&inline(MediaKind::Image, "image/png")).unwrap_err().code, Code::MediaUnsupported);
}

async fn images_in_results_reach_the_model(wire: Wire) {
    let mut talk = Talk::with(wire, able);
    talk.round(Step::calls([Call::raw("read", "{}"), Call::raw("ls", "{}")])).await;
    let Message::Tool(first) = &mut talk.messages()[2] else { panic!("not a result") };
    first.media.push(inline(MediaKind::Image, "image/png"));
    let sent = talk.finish().await;
    assert_eq!(sent.media, [format!("data:image/png;base64,{BASE64}")]);
    assert!(matches!(sent.results()[..], [first, "{}"] if first.starts_with("{}")), "{:?}", sent.results());
}

async fn caching_is_on_unless_it_is_turned_off(wire: Wire) {
    for on in [true, false] {
        let mut talk = Talk::with(wire, |endpoint| endpoint.options.prompt_cache = on);
        talk.round(Step::call("ls", json!({})).thinking("hm")).await;
        let sent = talk.finish().await;
        // The others cache without being asked.
        assert_eq!(sent.cache_marks() > 0, on && wire == Wire::Messages);
        if sent.cache_marks() > 0 {
            let body = sent.json();
            let marked = |place: &Value| place.get("cache_control").is_some();
            assert!(
                marked(&body) || marked(&body["messages"][2]["content"][0]),
                "the end is not marked: {body}"
            );
        }
    }
}
