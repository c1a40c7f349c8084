//! A model behind an HTTP API.

use std::time::Duration;

use async_trait::async_trait;
use omni_config::Endpoint;
use omni_core::{Deltas, Error, Model, ModelError, ModelInfo, ModelRequest, Price, Reply};

use crate::chat;
use crate::explain::Explainer;
use crate::http::Transport;
use crate::secrets::Secrets;

/// A model served over streaming Chat Completions. Its calls share one pool of connections.
pub struct Provider {
    info: ModelInfo,
    encoder: chat::Encoder,
    transport: Transport,
    explainer: Explainer,
    stall_timeout: Duration,
}

impl Provider {
    /// Checks the URL and the key. Nothing is loaded or connected until the first reply.
    pub fn new(endpoint: Endpoint) -> Result<Self, Error> {
        let name = format!("{}/{}", endpoint.provider, endpoint.model);
        let mut secrets = Secrets::default();
        let transport = Transport::new(&endpoint, chat::PATH, &mut secrets)?;
        let price = endpoint.price.map(|price| Price {
            input: price.input,
            output: price.output,
            cache_read: price.cache_read,
            cache_write: price.cache_write,
        });
        Ok(Self {
            encoder: chat::Encoder::new(&endpoint, &name),
            explainer: Explainer::new(&endpoint, transport.url(), chat::PATH, secrets),
            info: ModelInfo { name, context_tokens: endpoint.context_tokens, price },
            transport,
            stall_timeout: endpoint.stall_timeout,
        })
    }
}

#[async_trait]
impl Model for Provider {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn reply(&self, request: ModelRequest, deltas: &dyn Deltas) -> Result<Reply, ModelError> {
        let body = self.encoder.encode(&request);
        // While we hold the history, the agent would have to copy it to add to it.
        drop(request);
        let reply = self.transport.exchange::<chat::Decoder>(body, self.stall_timeout, deltas).await;
        reply.map_err(|fault| self.explainer.explain(fault))
    }
}
