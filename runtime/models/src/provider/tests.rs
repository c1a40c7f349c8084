use std::pin::pin;
use std::task::{Context, Waker};

use omni_core::ModelOptions;
use reqwest::StatusCode;

use super::*;
use crate::fault::Rejection;
use crate::testing::*;

fn with_header(name: &str, value: &str) -> ModelRequest {
    asking(ModelOptions { headers: vec![(name.into(), value.into())], ..ModelOptions::default() })
}

#[test]
fn models_of_one_provider_wait_for_the_same_slots() {
    let limited = |name| Endpoint { max_concurrency: Some(1), ..endpoint(Wire::Chat, name) };
    let mut providers = Providers::default();
    let [first, sibling, stranger] = ["p/a", "p/b", "q/a"].map(|name| providers.make(limited(name)).unwrap());
    let apart = Provider::new(limited("p/a")).unwrap();
    // This request fails as soon as it has a slot. There is no runtime here, so no timer can have been started.
    let must_wait = |provider: &Provider| {
        pin!(provider.reply(with_header("", ""), &()))
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    };
    let slot = first.slots.as_ref().unwrap().try_acquire().unwrap();
    assert_eq!([&first, &sibling, &stranger, &apart].map(must_wait), [true, true, false, false]);
    drop(slot);
    assert!(!must_wait(&sibling));
}

#[test]
fn xai_is_told_the_conversation_unless_the_user_does_that() {
    let mut endpoint = endpoint(Wire::Chat, "xai/grok");
    let sent = |endpoint: &Endpoint, request| {
        let headers = Provider::new(endpoint.clone()).unwrap().prepare(&request).unwrap().headers;
        headers.get_all("x-grok-conv-id").iter().map(|it| it.to_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let plain = request(vec![]);
    assert_eq!(sent(&endpoint, plain.clone()), [omni_core::fingerprint(plain.session.as_str())]);
    assert_eq!(sent(&endpoint, with_header("X-Grok-Conv-Id", "mine")), ["mine"]);
    endpoint.options.headers.push(("X-Grok-Conv-Id".into(), "fixed".into()));
    assert!(sent(&endpoint, plain).is_empty());
}

#[test]
fn a_bad_header_is_refused_without_its_value() {
    let provider = Provider::new(endpoint(Wire::Chat, "p/m")).unwrap();
    for (name, value) in [("x-a", "secret\nx: y"), ("x-a: secret", ""), ("Content-Length", "secret")] {
        let error = provider.prepare(&with_header(name, value)).err().unwrap();
        assert_eq!((error.code, error.message.contains("secret")), (Code::InvalidRequest, false));
    }
}

#[test]
fn an_error_names_the_successor_and_hides_header_values() {
    let mut endpoint = Endpoint { successor: Some("p/new".into()), ..endpoint(Wire::Messages, "p/old") };
    endpoint.options.headers.push(("x-a".into(), "Bearer first-secret".into()));
    let body = r#"{"error":{"message":"model: old first-secret second-secret"}}"#;
    let rejection = Rejection::of_response(StatusCode::NOT_FOUND, &Default::default(), body);
    let explainer =
        Provider::new(endpoint).unwrap().explainer.hiding(&[("x-b".into(), "second-secret".into())]);
    let error = explainer.explain(rejection.into()).error;
    assert_eq!(error.code, Code::ModelNotFound);
    assert!(
        error.message.ends_with("old [hidden] [hidden]. old is retired: set LLM_MODEL to p/new."),
        "{error}"
    );
}
