//! An agent as the driver sees it.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use omni_core::machine::{AgentMachine, Effect, Input};
use omni_core::{AgentPath, Book, Code, Error, Prefix, Result, RunSpec, Seq, Text, legal_tool_name};
use parking_lot::Mutex;

use super::{Agent, Assignment, context, gate, model_call, output};
use crate::role::{AgentInfo, Attempt, Definition, Role};
use crate::shared::Shared;

/// How many prefixes stay at hand, so that most runs neither hash one nor load one from the store.
const RECENT_PREFIXES: usize = 64;

pub(super) struct AgentDefinition {
    pub agent: Agent,
    /// With all the tools, and nothing about a workspace.
    pub plain_prefix: Arc<Prefix>,
    /// Each with the description of a workspace that it was made from, if it was made here with all the tools.
    recent: Mutex<VecDeque<(Option<Text>, Arc<Prefix>)>>,
}

impl Agent {
    pub(crate) fn define(self) -> Result<Arc<dyn Definition>> {
        let invalid =
            |fault: String| Error::new(Code::InvalidSettings, format!("agent {}: {fault}", self.name));
        let names: Vec<&str> = self.tools.iter().map(|tool| tool.spec().name.as_str()).collect();
        for (index, name) in names.iter().enumerate() {
            if legal_tool_name(name) != *name {
                return Err(invalid(format!(
                    "the tool name {name:?} must be 1 to 64 letters, digits, `_` or `-`, and start with a letter"
                )));
            }
            if names.iter().take(index).any(|earlier| earlier == name) {
                return Err(invalid(format!("the tool name {name:?} is used twice")));
            }
        }
        if self.options.body.as_ref().is_some_and(|body| !body.is_object()) {
            return Err(invalid("the extra body fields must be a JSON object".into()));
        }
        let plain_prefix = self.prefix(&Text::default(), None);
        Ok(Arc::new(AgentDefinition { agent: self, plain_prefix, recent: Mutex::default() }))
    }

    fn prefix(&self, workspace: &Text, only: Option<&[String]>) -> Arc<Prefix> {
        let specs = self.tools.iter().map(|tool| tool.spec());
        let offered = specs.filter(|tool| only.is_none_or(|only| only.contains(&tool.name)));
        let parts = [&self.system_prompt, workspace].into_iter().filter(|part| !part.is_empty());
        let system = parts.map(Text::decode).collect::<Vec<_>>().join("\n\n");
        Arc::new(Prefix::new(system.into(), offered.cloned().collect()))
    }
}

impl AgentDefinition {
    /// The prefix for a workspace that is described so, with `only` these tools.
    pub(super) fn prefix(&self, workspace: Text, only: Option<&[String]>) -> Arc<Prefix> {
        if only.is_some() {
            return self.agent.prefix(&workspace, only);
        }
        if workspace.is_empty() {
            return self.plain_prefix.clone();
        }
        self.recall(|(described, _)| described.as_ref() == Some(&workspace)).unwrap_or_else(|| {
            let prefix = self.agent.prefix(&workspace, None);
            self.remember(Some(workspace), prefix)
        })
    }

    pub(super) fn recall(
        &self,
        is_wanted: impl Fn(&(Option<Text>, Arc<Prefix>)) -> bool,
    ) -> Option<Arc<Prefix>> {
        self.recent.lock().iter().find(|recent| is_wanted(recent)).map(|(_, prefix)| prefix.clone())
    }

    pub(super) fn remember(&self, workspace: Option<Text>, prefix: Arc<Prefix>) -> Arc<Prefix> {
        let mut recent = self.recent.lock();
        recent.truncate(RECENT_PREFIXES - 1);
        recent.push_front((workspace, prefix.clone()));
        prefix
    }
}

impl Definition for AgentDefinition {
    fn kind(&self) -> &'static str {
        "agent"
    }

    fn info(&self) -> AgentInfo {
        AgentInfo {
            name: self.agent.name.clone(),
            kind: self.kind(),
            description: self.agent.description.clone(),
            model: Some(self.agent.model.info().name.clone()),
            tools: self.plain_prefix.tools.clone(),
        }
    }

    fn admit(&self, spec: &RunSpec) -> Result<()> {
        let agent = &self.agent;
        spec.input.media().try_for_each(|media| agent.model.takes(media))?;
        spec.output_schema.as_ref().map(output::compile).transpose()?;
        let is_offered = |name: &&String| self.plain_prefix.tools.iter().any(|tool| tool.name == **name);
        let models = [&agent.model].into_iter().chain(&agent.fallbacks).map(|model| model.info());
        let mut unpriced = models.filter(|model| spec.budget.max_cost_usd.is_some() && model.price.is_none());
        let fault = if let Some(name) = spec.tools.iter().flatten().find(|name| !is_offered(name)) {
            format!("agent {} has no tool named {name:?}", agent.name)
        } else if let Some(model) = unpriced.next() {
            format!(
                "a money budget needs the price of {}; set LLM_PRICE_INPUT and LLM_PRICE_OUTPUT",
                model.name
            )
        } else {
            return Ok(());
        };
        Err(Error::new(Code::InvalidRequest, fault))
    }

    fn role(self: Arc<Self>) -> Box<dyn Role> {
        Box::new(AgentRole { definition: self, machine: AgentMachine::default(), assignment: None })
    }
}

struct AgentRole {
    definition: Arc<AgentDefinition>,
    machine: AgentMachine,
    assignment: Option<Arc<Assignment>>,
}

impl Role for AgentRole {
    fn drive(
        &mut self,
        shared: &Shared,
        book: &mut Book,
        path: &AgentPath,
        result: Option<(Seq, Input)>,
    ) -> Vec<(Seq, Effect)> {
        let Some(run) = book.active() else { return Vec::new() };
        self.assignment.take_if(|assignment| assignment.run.run != run.id);
        let assign = || Arc::new(Assignment::new(self.definition.clone(), shared, book, run, path));
        let assignment = self.assignment.get_or_insert_with(assign);
        book.drive(path, &mut self.machine, &assignment.rules, result)
    }

    fn perform(&self, effect: Effect, attempt: Attempt) -> Option<BoxFuture<'static, Input>> {
        let assignment = self.assignment.clone()?;
        Some(match effect {
            Effect::CallModel(call) => {
                let live = assignment.live_output(&attempt, None)?;
                Box::pin(model_call::perform(assignment, attempt, call, live))
            }
            Effect::Compact(call, compacting) => {
                Box::pin(context::compact(assignment, attempt, call, compacting))
            }
            Effect::RunTool(call) => {
                let live = assignment.live_output(&attempt, Some(call.id.clone()))?;
                Box::pin(gate::run(assignment, attempt, call, live))
            }
        })
    }
}
