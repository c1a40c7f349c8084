//! The [`Model`] port.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use omni_core::{Deltas, Error, Model, ModelError, ModelInfo, ModelRequest, Price, Reply};
use tokio::sync::OnceCell;

use crate::config::MAX_WINDOW;
use crate::engine::Engine;
use crate::hub::Hub;
use crate::worker::{self, Worker};
use crate::{Report, Stage, cache, unusable};

/// A small chat model that runs in this process. Share one: each holds its own copy of the weights.
pub struct LocalModel {
    info: ModelInfo,
    source: Option<String>,
    cache_dir: PathBuf,
    pub(crate) hub: Hub,
    report: Report,
    worker: OnceCell<Worker>,
}

impl LocalModel {
    /// Does no I/O and loads nothing.
    ///
    /// `source` is `None` for [`crate::DEFAULT_REPO`], a Hugging Face repo, or a folder with `config.json`,
    /// `tokenizer.json` and safetensors. A folder wins over a repo of the same name.
    pub fn new(source: Option<&str>, cache_dir: impl Into<PathBuf>) -> Result<Self, Error> {
        let source = source.map(str::trim);
        let name = match source {
            None => "local".into(),
            Some("") => return Err(unusable("nothing follows `local/`")),
            Some(source) => format!("local/{source}"),
        };
        Ok(Self {
            info: ModelInfo { name, context_tokens: MAX_WINDOW as u64, price: Some(Price::default()) },
            source: source.map(Into::into),
            cache_dir: cache_dir.into(),
            hub: Hub::from_environment(),
            report: Arc::new(|_| {}),
            worker: OnceCell::new(),
        })
    }

    /// `report` is called often and from several threads, so it should be quick.
    #[must_use]
    pub fn with_progress(self, report: impl Fn(Stage) + Send + Sync + 'static) -> Self {
        Self { report: Arc::new(report), ..self }
    }

    /// Downloads, quantises and loads the model, as far as that has not been done. `reply` calls it too.
    ///
    /// Dropping the future stops the work. After that, or a failure, the next call starts again.
    pub async fn prepare(&self) -> Result<(), Error> {
        self.worker().await.map(drop)
    }

    async fn worker(&self) -> Result<&Worker, Error> {
        self.worker.get_or_try_init(|| self.load()).await
    }

    async fn load(&self) -> Result<Worker, Error> {
        let gguf =
            cache::obtain(self.source.clone(), self.cache_dir.clone(), &self.hub, &self.report).await?;
        (self.report)(Stage::Loading);
        let worker = Worker::start(worker::run(|abandoned| Engine::load(gguf, abandoned)).await?)?;
        (self.report)(Stage::Ready);
        Ok(worker)
    }
}

#[async_trait]
impl Model for LocalModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn reply(&self, request: ModelRequest, deltas: &dyn Deltas) -> Result<Reply, ModelError> {
        let reply = async { self.worker().await?.reply(request, deltas).await };
        // Inference is deterministic, and a download is too big to repeat unasked.
        reply.await.map_err(|error| ModelError::permanent(error.code, error.message))
    }
}
