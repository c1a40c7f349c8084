//! `Provider` over real HTTP, against the scripted server.

mod connections;
mod errors;
mod replies;

use std::sync::Arc;

use omni_config::Endpoint;
use omni_core::{Message, Model, ModelError, ModelRequest, Prefix, Reply, SessionId};
use omni_models::Provider;

use crate::provider::{Server, Step};

fn request(messages: Vec<Message>) -> ModelRequest {
    ModelRequest {
        session: SessionId::from_number(1),
        prefix: Arc::new(Prefix::new("Be brief.".into(), vec![])),
        messages: Arc::new(messages),
        max_output_tokens: None, options: Default::default(), estimated_tokens: 0, rebased: 0,
    }
}

fn hello() -> ModelRequest {
    request(vec![Message::User("Hello".into())])
}

async fn ask(endpoint: Endpoint) -> Result<Reply, ModelError> {
    Provider::new(endpoint).unwrap().reply(hello(), &()).await
}

/// What becomes of `step`. Whatever that is, it takes one request and leaves the provider usable.
async fn outcome(step: Step) -> Result<Reply, ModelError> {
    let server = Server::script([step, Step::text("Still here")]);
    let provider = Provider::new(server.endpoint()).unwrap();
    let outcome = provider.reply(hello(), &()).await;
    assert_eq!(provider.reply(hello(), &()).await.unwrap().text, "Still here");
    server.assert_finished();
    outcome
}
