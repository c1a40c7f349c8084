//! The models that the default agent runs on.

use std::sync::Arc;

use omni_agent::Model;
use omni_agent::local::LocalModel;
use omni_config::{ModelChoice, Settings};
use omni_models::Providers;

use super::exit::Outcome;

#[derive(Clone)]
pub(super) struct Backend {
    model: Arc<dyn Model>,
    /// The same model, if it runs in this process.
    local: Option<Arc<LocalModel>>,
    fallbacks: Vec<Arc<dyn Model>>,
}

impl Backend {
    /// The model called `name`, or else the configured one. Nothing is loaded or connected yet.
    pub(super) fn choose(settings: &Settings, name: Option<&str>) -> Outcome<Self> {
        let mut providers = Providers::default();
        let mut open = |choice| -> Outcome<(Arc<dyn Model>, _)> {
            Ok(match choice {
                ModelChoice::Remote(endpoint) => (Arc::new(providers.make(endpoint)?), None),
                ModelChoice::Local { source } => {
                    let model = LocalModel::new(source.as_deref(), &settings.dirs.cache_dir)?;
                    let model = Arc::new(model.with_progress(super::local::progress()));
                    (model.clone(), Some(model))
                }
            })
        };
        let (model, local) = open(settings.model(name)?)?;
        let fallbacks = settings.fallback_models()?.into_iter().map(|choice| Ok(open(choice)?.0));
        let mut fallbacks = fallbacks.collect::<Outcome<Vec<_>>>()?;
        fallbacks.retain(|fallback| fallback.info().name != model.info().name);
        Ok(Self { model, local, fallbacks })
    }

    pub(super) fn model(&self) -> &Arc<dyn Model> {
        &self.model
    }

    pub(super) fn fallbacks(&self) -> &[Arc<dyn Model>] {
        &self.fallbacks
    }

    pub(super) fn is_local(&self) -> bool {
        self.local.is_some()
    }

    pub(super) async fn prepare(&self) -> Outcome {
        match &self.local {
            Some(model) => Ok(model.prepare().await?),
            None => Ok(()),
        }
    }
}
