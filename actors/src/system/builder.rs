//! Setting a system up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omni_core::{Budget, Code, Error, Result, Store};
use omni_store::SqliteStore;
use tokio::sync::{Notify, watch};

use super::System;
use crate::agent::Agent;
use crate::hooks::Hooks;
use crate::policy::{Gatekeeper, Policy};
use crate::role::Definition;
use crate::shared::{Phase, Shared, Slot};
use crate::tree;

/// What a system takes on.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Runs that are running, or queued behind one that is. Those that wait for a person do not count.
    pub max_live_runs: usize,
    /// Messages waiting in one session.
    pub max_queued_runs: usize,
    /// The most that any run may spend.
    pub budget: Budget,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_live_runs: 20_000, max_queued_runs: 100, budget: Budget::default() }
    }
}

#[derive(Default)]
pub struct SystemBuilder {
    definitions: Vec<Result<Arc<dyn Definition>>>,
    hooks: Vec<Arc<dyn Hooks>>,
    policy: Policy,
    limits: Limits,
    workspace: Option<PathBuf>,
    outputs: Option<PathBuf>,
    attended: bool,
    announces: bool,
}

impl SystemBuilder {
    /// Adds an agent. The first is the default.
    pub fn agent(self, agent: Agent) -> Self {
        self.definition(agent.define())
    }

    pub(crate) fn definition(mut self, definition: Result<Arc<dyn Definition>>) -> Self {
        self.definitions.push(definition);
        self
    }

    /// Adds hooks, which are called in the order in which they were added.
    pub fn hooks(mut self, hooks: impl Hooks) -> Self {
        self.hooks.push(Arc::new(hooks));
        self
    }

    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The folder that tools work in, unless a request names another.
    pub fn workspace(self, folder: impl Into<PathBuf>) -> Self {
        Self { workspace: Some(folder.into()), ..self }
    }

    /// Where output that is too long for a tool's result is kept. [`Self::open`] uses `outputs` in its folder.
    pub fn outputs(self, folder: impl Into<PathBuf>) -> Self {
        Self { outputs: Some(folder.into()), ..self }
    }

    /// For a program that a person sits in front of. It resumes no run by itself, and no other system
    /// resumes its runs: after a crash they wait for [`System::resume`].
    pub fn attended(self) -> Self {
        Self { attended: true, ..self }
    }

    /// Marks each run that waits or ends as news, for [`System::news`].
    pub fn announce(self) -> Self {
        Self { announces: true, ..self }
    }

    /// Starts with the journal in SQLite in `folder`, and resumes the runs that were left unfinished there.
    pub async fn open(mut self, folder: impl AsRef<Path>) -> Result<System> {
        self.outputs.get_or_insert_with(|| folder.as_ref().join("outputs"));
        self.start(Arc::new(SqliteStore::open(folder).await?)).await
    }

    /// Starts with a journal that is lost when the system stops.
    pub async fn in_memory(self) -> Result<System> {
        self.start(Arc::new(SqliteStore::in_memory().await?)).await
    }

    /// Starts on any store, which the system closes when it shuts down.
    pub async fn start(self, store: Arc<dyn Store>) -> Result<System> {
        let (mut definitions, mut default_agent) = (BTreeMap::new(), None);
        for definition in self.definitions {
            let definition = definition?;
            let name = definition.info().name;
            default_agent.get_or_insert_with(|| name.clone());
            if definitions.insert(name.clone(), definition).is_some() {
                return Err(Error::new(
                    Code::InvalidSettings,
                    format!("two agents are named {name}; give each its own name"),
                ));
            }
        }
        let shared = Arc::new(Shared {
            store,
            definitions,
            default_agent,
            hooks: self.hooks,
            gatekeeper: Gatekeeper::new(self.policy)?,
            limits: self.limits,
            workspace: self.workspace.as_deref().map(absolute).transpose()?,
            outputs: self.outputs.as_deref().map(absolute).transpose()?,
            attended: self.attended,
            announces: self.announces,
            journal: Slot::default(),
            gateway: Slot::default(),
            sessions: Slot::default(),
            tool_provider: Slot::default(),
            directory: Default::default(),
            feeds: Arc::default(),
            registry: Arc::default(),
            live_runs: Arc::default(),
            farewells: Arc::default(),
            phase: watch::Sender::new(Phase::Serving),
            news: Notify::new(),
            foreign_changes: Notify::new(),
        });
        Ok(System::new(shared.clone(), tree::start(shared).await?))
    }
}

/// A run may continue in a process with another current folder, and its journal holds text.
pub(super) fn absolute(folder: &Path) -> Result<PathBuf> {
    let invalid = |why: &dyn std::fmt::Display| {
        Error::new(Code::InvalidRequest, format!("the folder {folder:?} {why}"))
    };
    folder.to_str().ok_or_else(|| invalid(&"has a name that is not UTF-8"))?;
    std::path::absolute(folder).map_err(|error| invalid(&format_args!("cannot be used: {error}")))
}
