//! From settings to a running system.

use std::sync::Arc;

use omni_agent::store::{SledStore, SqliteStore, Store};
use omni_agent::{Budget, Limits, Mode, Policy, System, SystemBuilder};
use omni_config::{AgentMode, LogLevel, Purpose, SandboxKind, SessionBackend, Settings, Sources};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::args::Flags;
use super::backend::Backend;
use super::exit::{Failure, Outcome};
use super::persona;

pub(super) fn sources(purpose: Purpose) -> Outcome<Sources> {
    let folder = std::env::current_dir().map_err(Failure::io("open the current folder"))?;
    Ok(Sources::read(purpose, &folder, std::env::vars_os())?)
}

/// Checks the settings, and starts logging at their level.
pub(super) fn settings(sources: &Sources, flags: Flags) -> Outcome<Settings> {
    let settings = sources.settings(flags)?;
    let level = match settings.log_level {
        LogLevel::Off => LevelFilter::OFF,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Trace => LevelFilter::TRACE,
    };
    // The detail that libraries log can hold URLs and headers, and so keys.
    let targets = Targets::new().with_target("omni", level).with_default(level.min(LevelFilter::WARN));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(targets).with(lines).init();
    Ok(settings)
}

pub(super) fn without_agent(settings: &Settings) -> SystemBuilder {
    let builder = System::builder().policy(policy(settings)).limits(limits(settings));
    // Whichever process ends a run or makes it wait, the server is to announce that.
    if settings.webhook_url.is_some() { builder.announce() } else { builder }
}

pub(super) fn with_agent(settings: &Settings, backend: &Backend) -> SystemBuilder {
    without_agent(settings).agent(persona::default_agent(settings, backend))
}

/// Starts a system on the store that the settings name.
pub(super) async fn start(builder: SystemBuilder, settings: &Settings) -> omni_agent::Result<System> {
    let data = &settings.dirs.data_dir;
    let store: Arc<dyn Store> = match settings.session_backend {
        SessionBackend::File => Arc::new(SqliteStore::open(data).await?),
        SessionBackend::Sled => Arc::new(SledStore::open(data.join("sled")).await?),
    };
    builder.outputs(data.join("outputs")).start(store).await
}

/// Shuts the system down, whatever became of the work that it was started for.
pub(super) async fn stop<T>(system: &System, outcome: Outcome<T>) -> Outcome<T> {
    let stopped = system.shutdown().await;
    let value = outcome?;
    Ok(stopped.map(|()| value)?)
}

fn policy(settings: &Settings) -> Policy {
    let mut require_operator_approval = settings.tools_require_operator_approval.clone();
    if !settings.api_keys.is_empty() {
        // A command that is not confined could read every other user's files.
        let unconfined = if settings.sandbox == SandboxKind::None { "bash" } else { "*:unconfined" };
        require_operator_approval.push(unconfined.into());
    }
    let mode = match settings.agent_mode {
        AgentMode::Auto => Mode::Auto,
        AgentMode::Ask => Mode::Ask,
        AgentMode::ReadOnly => Mode::ReadOnly,
    };
    Policy { mode, require_approval: settings.tools_require_approval.clone(), require_operator_approval }
}

fn limits(settings: &Settings) -> Limits {
    let budget = Budget {
        max_steps: settings.budget_max_steps,
        max_tokens: settings.budget_max_tokens,
        max_cost_usd: settings.budget_max_cost_usd,
        max_seconds: settings.budget_max_seconds,
    };
    Limits { max_live_runs: settings.max_live_runs, max_queued_runs: settings.max_queued_runs, budget }
}
