//! An agent's definition as one run has narrowed it.

use std::path::Path;
use std::sync::Arc;

use omni_core::ledger::RunState;
use omni_core::limits::MAX_RESULT_BYTES;
use omni_core::machine::AgentRules;
use omni_core::{
    AgentPath, Book, CallContext, CallId, Code, Json, ModelError, ModelOptions, Prefix, Progress, RunSpec,
    Text, Tool, fingerprint,
};

use super::definition::AgentDefinition;
use crate::hooks::RunInfo;
use crate::log::LiveOutput;
use crate::policy::Gatekeeper;
use crate::role::Attempt;
use crate::shared::Shared;

pub(super) struct Assignment {
    pub definition: Arc<AgentDefinition>,
    pub run: RunInfo,
    pub rules: AgentRules,
    pub gatekeeper: Arc<Gatekeeper>,
    pub output_schema: Option<Json>,
    options: Arc<ModelOptions>,
    /// The request's own. It stays out of the stored prefix, which sessions share and which outlives them.
    system_prompt: Option<Text>,
    workspace: Option<Arc<Path>>,
}

impl Assignment {
    pub(super) fn new(
        definition: Arc<AgentDefinition>,
        shared: &Shared,
        book: &Book,
        run: &RunState,
        path: &AgentPath,
    ) -> Self {
        let agent = &definition.agent;
        let workspace = run.spec.workspace.as_deref();
        // What a request changes, it changes for the agent that it names.
        let unchanged = RunSpec::default();
        let own = if path.is_root() { &run.spec } else { &unchanged };
        let described =
            agent.workspace_prompt.as_ref().zip(workspace).map(|(describe, folder)| describe(folder));
        let model = agent.model.info();
        let basis = (&definition.plain_prefix.hash, &model.name, workspace, &own.tools, &own.system_prompt);
        let rules = AgentRules {
            prefix: definition.prefix(described.unwrap_or_default(), own.tools.as_deref()),
            basis: fingerprint(serde_json::to_vec(&basis).unwrap_or_default()),
            model: model.clone(),
            fallbacks: agent.fallbacks.iter().map(|model| model.info().clone()).collect(),
            max_steps: own.max_steps.unwrap_or(u32::MAX).min(agent.max_steps),
            max_retries: agent.max_retries,
        };
        let mut options = agent.options.clone();
        if own.effort.is_some() || own.temperature.is_some() || own.max_output_tokens.is_some() {
            let options = Arc::make_mut(&mut options);
            options.effort = own.effort.or(options.effort);
            options.temperature = own.temperature.or(options.temperature);
            options.max_output_tokens = own.max_output_tokens.or(options.max_output_tokens);
        }
        Self {
            run: RunInfo::of(run, book.session(), book.ledger().user.clone().unwrap_or_default()),
            rules,
            gatekeeper: shared.gatekeeper.for_run(&run.spec),
            output_schema: own.output_schema.clone(),
            options,
            system_prompt: own.system_prompt.clone(),
            workspace: workspace.map(Arc::from),
            definition,
        }
    }

    pub(super) fn tool(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        let is_offered = self.rules.prefix.tools.iter().any(|tool| tool.name == name);
        self.definition.agent.tools.iter().find(|tool| is_offered && tool.spec().name == name)
    }

    /// Small enough that a compaction which keeps the latest result can still cut 70% of the window's tokens.
    fn result_limit(&self) -> usize {
        let window = self.rules.model.context_tokens;
        usize::try_from((window / 2).max(window.saturating_sub(32_000)))
            .unwrap_or(usize::MAX)
            .min(MAX_RESULT_BYTES)
    }

    /// Headers may be one provider's secrets, and body fields its dialect, so fallbacks get neither.
    pub(super) fn options(&self, model: usize) -> Arc<ModelOptions> {
        match model {
            0 => self.options.clone(),
            _ => Arc::new(ModelOptions {
                headers: Vec::new(),
                body: None,
                ..ModelOptions::clone(&self.options)
            }),
        }
    }

    /// The prefix that the journal names, which the definition may no longer have, with the request's own prompt.
    pub(super) async fn prefix(&self, attempt: &Attempt, hash: &str) -> Result<Arc<Prefix>, ModelError> {
        let current = Some(self.rules.prefix.clone()).filter(|prefix| prefix.hash == hash);
        let prefix = match current.or_else(|| self.definition.recall(|(_, prefix)| prefix.hash == hash)) {
            Some(prefix) => prefix,
            None => {
                let stored = attempt.log.shared.store.prefix(hash).await;
                let stored = stored.map_err(|error| ModelError {
                    error: error.into(),
                    transient: true,
                    retry_after: None,
                })?;
                let missing = || {
                    ModelError::permanent(
                        Code::StoreDamaged,
                        "the session's system prompt is missing from the store",
                    )
                };
                self.definition.remember(None, Arc::new(stored.ok_or_else(missing)?))
            }
        };
        Ok(match &self.system_prompt {
            Some(system) => Arc::new(Prefix::new(system.clone(), prefix.tools.clone())),
            None => prefix,
        })
    }

    pub(super) fn call_context(
        &self,
        attempt: &Attempt,
        call_id: CallId,
        progress: Arc<dyn Progress>,
    ) -> CallContext {
        CallContext {
            call_id,
            session: self.run.session.clone(),
            run: self.run.run.clone(),
            user: self.run.user.clone(),
            context: self.run.context.clone(),
            workspace: self.workspace.clone(),
            outputs: attempt.log.outputs(),
            result_limit: self.result_limit(),
            progress,
        }
    }

    pub(super) fn live_output(&self, attempt: &Attempt, call: Option<CallId>) -> Option<LiveOutput> {
        let feed = attempt.log.feed(&self.run.run)?;
        Some(LiveOutput {
            feed,
            writer: attempt.log.id,
            attempt: attempt.stamp,
            agent: attempt.agent.clone(),
            call,
        })
    }
}
