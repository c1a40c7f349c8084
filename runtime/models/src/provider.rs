//! A model behind an HTTP API.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use omni_config::{Endpoint, Wire};
use omni_core::{Code, Deltas, Error, Media, Model, ModelError, ModelInfo, ModelRequest, Price, Reply};
use tokio::sync::Semaphore;

use crate::explain::Explainer;
use crate::http::{Post, Transport, headers};
use crate::plan::Plan;
use crate::profile::Profile;
use crate::reader::Decode;
use crate::secrets::Secrets;
use crate::{chat, gemini, media, messages, responses, wire};

/// A model served over one of the four wires. Its calls share one pool of connections.
pub struct Provider {
    info: ModelInfo,
    profile: Profile,
    transport: Transport,
    explainer: Explainer,
    stall_timeout: Duration,
    slots: Option<Arc<Semaphore>>,
}

/// Makes models that share their provider's limit on calls at once, such as a model and its fallbacks.
#[derive(Default)]
pub struct Providers {
    slots: HashMap<String, Arc<Semaphore>>,
}

impl Providers {
    /// As [`Provider::new`]. The first endpoint of a provider that has a limit sets it for those that follow.
    pub fn make(&mut self, endpoint: Endpoint) -> Result<Provider, Error> {
        let mut secrets = Secrets::default();
        let path = wire::path(endpoint.wire, &endpoint.model);
        let transport = Transport::new(&endpoint, &path, &mut secrets)?;
        let profile = Profile::new(&endpoint)?;
        let price = endpoint.price.map(|price| Price {
            input: price.input,
            output: price.output,
            cache_read: price.cache_read,
            cache_write: price.cache_write,
        });
        if let Some(limit) = endpoint.max_concurrency {
            let slots = || Arc::new(Semaphore::new(limit.clamp(1, Semaphore::MAX_PERMITS)));
            self.slots.entry(endpoint.provider.clone()).or_insert_with(slots);
        }
        Ok(Provider {
            info: ModelInfo { name: profile.name.clone(), context_tokens: endpoint.context_tokens, price },
            profile,
            explainer: Explainer::new(&endpoint, transport.url(), &path, secrets),
            transport,
            stall_timeout: endpoint.stall_timeout,
            slots: self.slots.get(&endpoint.provider).cloned(),
        })
    }
}

impl Provider {
    /// Checks the URL, the key and the options. Nothing is loaded or connected until the first reply.
    pub fn new(endpoint: Endpoint) -> Result<Self, Error> {
        Providers::default().make(endpoint)
    }

    fn prepare(&self, request: &ModelRequest) -> Result<Post, Error> {
        let plan = Plan::new(&self.profile, request)?;
        let cache = self.profile.host.cache_header.and_then(|name| Some((name, plan.cache_key()?)));
        let cache =
            cache.iter().filter(|(name, _)| !self.transport.sets(name)).map(|(name, key)| (*name, &**key));
        let extra = request.options.headers.iter().map(|(name, value)| (&**name, &**value));
        Ok(Post {
            headers: headers::parse(cache.chain(extra), Code::InvalidRequest)?,
            body: wire::encode(&plan),
        })
    }

    async fn ask<D: Decode>(&self, request: ModelRequest, deltas: &dyn Deltas) -> Result<Reply, ModelError> {
        // The stall timer starts later, so waiting here is not a stall. The semaphore is never closed.
        let _slot = match &self.slots {
            Some(slots) => slots.acquire().await.ok(),
            None => None,
        };
        let post =
            self.prepare(&request).map_err(|error| ModelError::permanent(error.code, error.message))?;
        let options = request.options.clone();
        // While we hold the history, the agent would have to copy it to add to it.
        drop(request);
        let reply = self.transport.exchange::<D>(post, self.stall_timeout, deltas).await;
        reply.map_err(|fault| self.explainer.hiding(&options.headers).explain(fault))
    }
}

#[async_trait]
impl Model for Provider {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn takes(&self, media: &Media) -> Result<(), Error> {
        media::check(&self.profile, media)
    }

    async fn reply(&self, request: ModelRequest, deltas: &dyn Deltas) -> Result<Reply, ModelError> {
        match self.profile.wire {
            Wire::Chat => self.ask::<chat::Decoder>(request, deltas).await,
            Wire::Messages => self.ask::<messages::Decoder>(request, deltas).await,
            Wire::Responses => self.ask::<responses::Decoder>(request, deltas).await,
            Wire::Gemini => self.ask::<gemini::Decoder>(request, deltas).await,
        }
    }
}

#[cfg(test)]
mod tests;
