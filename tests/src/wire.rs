//! `Provider` over real HTTP, against the scripted server.

mod conformance;
mod connections;
mod errors;
mod replies;

use std::sync::Arc;

use omni_config::Endpoint;
use omni_core::{Code, Message, Model, ModelError, ModelRequest, Prefix, Reply, SessionId};
use omni_models::Provider;

fn request(messages: Vec<Message>) -> ModelRequest {
    ModelRequest::new(SessionId::from_number(1), Arc::new(Prefix::new("Be brief.".into(), vec![])), messages)
}

fn hello() -> ModelRequest {
    request(vec![Message::User("Hello".into())])
}

async fn ask(endpoint: Endpoint) -> Result<Reply, ModelError> {
    Provider::new(endpoint).unwrap().reply(hello(), &()).await
}

#[track_caller]
fn assert_permanent(error: &ModelError, code: Code, words: &str) {
    assert_eq!((error.error.code, error.transient), (code, false), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
