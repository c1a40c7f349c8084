//! The single agent: its definition, and the work behind its machine's effects.

mod assignment;
mod context;
mod definition;
mod gate;
mod model_call;
mod output;

use std::path::Path;
use std::sync::Arc;

use assignment::Assignment;
use omni_core::{Model, ModelOptions, Text, Tool};

type WorkspacePrompt = dyn Fn(&Path) -> Text + Send + Sync;

/// A model, a system prompt, and the only tools that it is offered.
#[derive(Clone)]
pub struct Agent {
    name: String,
    description: String,
    model: Arc<dyn Model>,
    fallbacks: Vec<Arc<dyn Model>>,
    options: Arc<ModelOptions>,
    system_prompt: Text,
    workspace_prompt: Option<Arc<WorkspacePrompt>>,
    tools: Vec<Arc<dyn Tool>>,
    max_steps: u32,
    max_retries: u32,
}

impl Agent {
    pub fn new(model: impl Model) -> Self {
        Self::with_shared_model(Arc::new(model))
    }

    pub fn with_shared_model(model: Arc<dyn Model>) -> Self {
        Self {
            name: "default".into(),
            description: String::new(),
            model,
            fallbacks: Vec::new(),
            options: Arc::default(),
            system_prompt: Text::default(),
            workspace_prompt: None,
            tools: Vec::new(),
            max_steps: 50,
            max_retries: 3,
        }
    }

    /// What requests call it, and how a run finds it again after a restart. The default is `default`.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    pub fn system_prompt(self, prompt: impl Into<Text>) -> Self {
        Self { system_prompt: prompt.into(), ..self }
    }

    /// Adds what `describe` says of a run's workspace to the system prompt. It is called for each run and
    /// must be quick. A session keeps the first description until it is compacted or its model changes.
    pub fn workspace_prompt(self, describe: impl Fn(&Path) -> Text + Send + Sync + 'static) -> Self {
        Self { workspace_prompt: Some(Arc::new(describe)), ..self }
    }

    pub fn tool(self, tool: impl Tool) -> Self {
        self.tools([Arc::new(tool) as Arc<dyn Tool>])
    }

    pub fn tools(mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Models that take over a task, in order, when the one before has failed and its retries are spent.
    pub fn fallbacks(mut self, models: impl IntoIterator<Item = Arc<dyn Model>>) -> Self {
        self.fallbacks.extend(models);
        self
    }

    /// How its models are asked. Extra headers and body fields go to the first model alone.
    pub fn options(self, options: ModelOptions) -> Self {
        Self { options: Arc::new(options), ..self }
    }

    /// The most model calls for one task, 50 by default. A request may lower it.
    pub fn max_steps(self, max_steps: u32) -> Self {
        Self { max_steps, ..self }
    }

    /// How often a model call is made again after a passing failure, 3 times by default.
    pub fn max_retries(self, max_retries: u32) -> Self {
        Self { max_retries, ..self }
    }

    /// The first model for index 0, and then the fallbacks.
    fn model(&self, index: usize) -> &dyn Model {
        index.checked_sub(1).and_then(|fallback| self.fallbacks.get(fallback)).unwrap_or(&self.model).as_ref()
    }
}
