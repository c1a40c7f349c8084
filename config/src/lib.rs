//! Typed settings for Omni Agent, and the data behind their defaults.
//!
//! The environment and the start folder are parameters: this crate neither reads nor changes the process's
//! own.
//!
//! ```no_run
//! use omni_config::{Purpose, Sources};
//!
//! # fn user_agrees(_: &omni_config::Untrusted) -> bool { false }
//! let folder = std::env::current_dir()?;
//! let mut sources = Sources::read(Purpose::Terminal, &folder, std::env::vars_os())?;
//! if sources.untrusted().is_some_and(|untrusted| user_agrees(&untrusted)) {
//!     sources.trust()?;
//! }
//! let settings = sources.settings([("AGENT_MODE", "ask")])?;
//! let model = settings.model(None)?;
//! settings.record_workspace(&folder)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dirs;
mod endpoint;
mod error;
mod model;
mod read;
mod settings;
mod sources;
#[cfg(test)]
mod tests;
mod wording;

pub use dirs::Dirs;
pub use endpoint::{Abilities, Endpoint, EndpointOptions, OutputCapField, Price, Wire};
pub use error::{Error, Problem};
pub use model::ModelChoice;
pub use model::presets::provider_name;
pub use settings::{
    AgentMode, Declaration, LogLevel, ModelSettings, SandboxKind, SessionBackend, Settings, UserAgents,
    UserKey, declarations,
};
pub use sources::{Purpose, Sources, Untrusted};
