//! The single agent: its definition, and the work behind its machine's effects.

mod gate;
mod model_call;

use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use omni_core::ledger::RunState;
use omni_core::machine::{AgentMachine, AgentRules, Effect, Input};
use omni_core::{
    AgentPath, Book, CallId, Code, Error, Mode, Model, Prefix, Result, RunSpec, Seq, Text, Tool,
    legal_tool_name,
};

use crate::hooks::RunInfo;
use crate::log::LiveOutput;
use crate::role::{AgentInfo, Attempt, Definition, Role};

/// A model, a system prompt, and the only tools that it is offered.
#[derive(Clone)]
pub struct Agent {
    name: String,
    description: String,
    model: Arc<dyn Model>,
    system_prompt: Text,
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
            system_prompt: Text::default(),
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

    pub fn tool(self, tool: impl Tool) -> Self {
        self.tools([Arc::new(tool) as Arc<dyn Tool>])
    }

    pub fn tools(mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// The most model calls for one task, 50 by default. A request may lower it.
    pub fn max_steps(self, max_steps: u32) -> Self {
        Self { max_steps, ..self }
    }

    /// How often a model call is made again after a passing failure, 3 times by default.
    pub fn max_retries(self, max_retries: u32) -> Self {
        Self { max_retries, ..self }
    }

    pub(crate) fn define(self) -> Result<Arc<dyn Definition>> {
        let names: Vec<&str> = self.tools.iter().map(|tool| tool.spec().name.as_str()).collect();
        for (index, name) in names.iter().enumerate() {
            let fault = match () {
                () if legal_tool_name(name) != *name => {
                    "must be 1 to 64 letters, digits, `_` or `-`, and start with a letter"
                }
                () if names.iter().take(index).any(|earlier| earlier == name) => "is used twice",
                () => continue,
            };
            return Err(Error::new(
                Code::InvalidSettings,
                format!("agent {}: the tool name {name:?} {fault}", self.name),
            ));
        }
        Ok(Arc::new(AgentDefinition { prefix: self.prefix(None), agent: self }))
    }

    fn prefix(&self, only: Option<&[String]>) -> Arc<Prefix> {
        let specs = self.tools.iter().map(|tool| tool.spec());
        let offered = specs.filter(|tool| only.is_none_or(|only| only.contains(&tool.name)));
        Arc::new(Prefix::new(self.system_prompt.clone(), offered.cloned().collect()))
    }
}

struct AgentDefinition {
    agent: Agent,
    /// For runs that do not narrow the tools.
    prefix: Arc<Prefix>,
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
            tools: self.prefix.tools.clone(),
        }
    }

    fn admit(&self, spec: &RunSpec) -> Result<()> {
        let model = self.agent.model.info();
        let is_offered = |name: &&String| self.prefix.tools.iter().any(|tool| tool.name == **name);
        let fault = if let Some(name) = spec.tools.iter().flatten().find(|name| !is_offered(name)) {
            format!("agent {} has no tool named {name:?}", self.agent.name)
        } else if spec.budget.max_cost_usd.is_some() && model.price.is_none() {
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

/// An agent's definition as one run has narrowed it.
struct Assignment {
    definition: Arc<AgentDefinition>,
    run: RunInfo,
    rules: AgentRules,
    /// The request's own. It stays out of the stored prefix, which sessions share and which outlives them.
    system_prompt: Option<Text>,
    mode: Mode,
    workspace: Option<Arc<Path>>,
}

impl Assignment {
    fn new(definition: Arc<AgentDefinition>, book: &Book, run: &RunState, path: &AgentPath) -> Self {
        let (agent, spec) = (&definition.agent, &run.spec);
        // What a request changes, it changes for the agent that it names.
        let only = spec.tools.as_deref().filter(|_| path.is_root());
        let rules = AgentRules {
            prefix: if only.is_some() { agent.prefix(only) } else { definition.prefix.clone() },
            model: agent.model.info().clone(),
            max_steps: spec.max_steps.filter(|_| path.is_root()).unwrap_or(u32::MAX).min(agent.max_steps),
            max_retries: agent.max_retries,
        };
        Self {
            run: RunInfo::of(run, book.session(), book.ledger().user.clone().unwrap_or_default()),
            rules,
            system_prompt: spec.system_prompt.clone().filter(|_| path.is_root()),
            mode: spec.mode,
            workspace: spec.workspace.as_deref().map(Arc::from),
            definition,
        }
    }

    fn tool(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        let is_offered = self.rules.prefix.tools.iter().any(|tool| tool.name == name);
        self.definition.agent.tools.iter().find(|tool| is_offered && tool.spec().name == name)
    }

    fn live_output(&self, attempt: &Attempt, call: Option<CallId>) -> Option<LiveOutput> {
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

struct AgentRole {
    definition: Arc<AgentDefinition>,
    machine: AgentMachine,
    assignment: Option<Arc<Assignment>>,
}

impl Role for AgentRole {
    fn drive(
        &mut self,
        book: &mut Book,
        path: &AgentPath,
        result: Option<(Seq, Input)>,
    ) -> Vec<(Seq, Effect)> {
        let Some(run) = book.active() else { return Vec::new() };
        self.assignment.take_if(|assignment| assignment.run.run != run.id);
        let assignment = self
            .assignment
            .get_or_insert_with(|| Arc::new(Assignment::new(self.definition.clone(), book, run, path)));
        book.drive(path, &mut self.machine, &assignment.rules, result)
    }

    fn perform(&self, effect: Effect, attempt: Attempt) -> Option<BoxFuture<'static, Input>> {
        let assignment = self.assignment.clone()?;
        Some(match effect {
            Effect::CallModel(call) => {
                let live = assignment.live_output(&attempt, None)?;
                Box::pin(model_call::perform(assignment, attempt, call, live))
            }
            Effect::RunTool(call) => {
                let live = assignment.live_output(&attempt, Some(call.id.clone()))?;
                Box::pin(gate::run(assignment, attempt, call, live))
            }
        })
    }
}
