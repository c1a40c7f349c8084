//! A scripted model, for testing agents without a provider.
//!
//! ```
//! use omni_agent::testing::{ScriptedModel, say};
//! use omni_agent::{Agent, System};
//!
//! # #[tokio::main] async fn main() -> omni_agent::Result<()> {
//! let model = ScriptedModel::new([say("Hello.")]);
//! let system = System::builder().agent(Agent::new(model.clone())).in_memory().await?;
//! assert_eq!(system.run("Hi").await?.text().await?, "Hello.");
//! assert_eq!(model.requests().len(), 1);
//! # system.shutdown().await }
//! ```

use std::collections::VecDeque;
use std::sync::Arc;

use async_trait::async_trait;
use omni_core::{
    Code, Deltas, Error, Media, Model, ModelError, ModelInfo, ModelRequest, Price, RawCall, Reply,
};
use parking_lot::Mutex;
use serde_json::Value;

/// A reply that is only text.
pub fn say(text: impl Into<String>) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

/// A reply that calls one tool.
pub fn call(tool: &str, arguments: Value) -> Reply {
    calls([(tool, arguments)])
}

/// A reply that calls several tools.
pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Reply {
    let raw = |(name, arguments): (&str, Value)| RawCall {
        name: name.into(),
        arguments: arguments.to_string(),
        ..RawCall::default()
    };
    Reply { calls: calls.into_iter().map(raw).collect(), ..Reply::default() }
}

type Script = dyn Fn(&ModelRequest) -> Result<Reply, ModelError> + Send + Sync;

/// A model that replies from a script, and keeps the requests that it gets. Clones share both.
#[derive(Clone)]
pub struct ScriptedModel {
    info: ModelInfo,
    script: Arc<Script>,
    requests: Arc<Mutex<Vec<ModelRequest>>>,
}

impl ScriptedModel {
    /// Gives these replies in order, and fails any request after them.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        Self::from_fn(move |_| {
            replies
                .lock()
                .pop_front()
                .ok_or_else(|| ModelError::permanent(Code::ModelFailed, "the script has no more replies"))
        })
    }

    pub fn from_fn(
        script: impl Fn(&ModelRequest) -> Result<Reply, ModelError> + Send + Sync + 'static,
    ) -> Self {
        let info = ModelInfo { name: "scripted".into(), context_tokens: 128_000, price: None };
        Self { info, script: Arc::new(script), requests: Arc::default() }
    }

    pub fn priced(mut self, price: Price) -> Self {
        self.info.price = Some(price);
        self
    }

    /// Gives it a name and a context window of its own.
    pub fn named(mut self, name: &str, context_tokens: u64) -> Self {
        (self.info.name, self.info.context_tokens) = (name.into(), context_tokens);
        self
    }

    pub fn requests(&self) -> Vec<ModelRequest> {
        self.requests.lock().clone()
    }
}

#[async_trait]
impl Model for ScriptedModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn takes(&self, _: &Media) -> Result<(), Error> {
        Ok(())
    }

    async fn reply(&self, request: ModelRequest, deltas: &dyn Deltas) -> Result<Reply, ModelError> {
        self.requests.lock().push(request.clone());
        let reply = (self.script)(&request)?;
        deltas.thinking(&reply.thinking);
        deltas.text(&reply.text);
        Ok(reply)
    }
}
