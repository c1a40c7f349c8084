//! An actor-based runtime for LLM agents whose runs survive crashes.
//!
//! A [`System`] runs [`Agent`]s on the host's tokio runtime. It reads no `.env`, installs no signal handler
//! or tracing subscriber, and offers an agent only the tools that it is given.
//!
//! ```no_run
#![doc = include_str!("../examples/weather.rs")]
//! ```

mod agent;
mod hooks;
mod log;
mod policy;
#[cfg(feature = "providers")]
mod provider;
mod request;
mod role;
mod run;
mod shared;
mod system;
mod task;
pub mod testing;
#[cfg(test)]
mod tests;
mod tree;
mod user_input;

pub use agent::Agent;
pub use async_trait::async_trait;
pub use hooks::{Hooks, Refusal, RunInfo};
pub use omni_core::view::{EventId, Turn};
pub use omni_core::{
    AgentPath, Answer, AssistantMessage, Block, Budget, CallContext, CallId, Caller, Code, Content, Deltas,
    Effort, Error, Event, Field, FieldType, FileChange, Finish, Grant, Json, Media, MediaKind, MediaSource,
    Message, Mode, Model, ModelError, ModelInfo, ModelOptions, ModelRequest, OnBusy, Pending, Prefix, Price,
    Progress, Question, RawCall, Reach, Reply, Result, RunId, RunReport, RunStatus, Scope, SessionId, Text,
    Timestamp, Tool, ToolCall, ToolError, ToolMessage, ToolOutput, ToolResult, ToolSpec, ToolTraits, Usage,
    UserId, command_has_prefix, fingerprint,
};
#[cfg(feature = "local")]
pub use omni_local as local;
pub use omni_tools::{TypedTool, media, tool};
pub use policy::Policy;
#[cfg(feature = "providers")]
pub use provider::{Endpoint, Provider, model};
pub use request::Request;
pub use role::AgentInfo;
pub use run::Run;
pub use shared::new_session_id;
pub use system::{Limits, SessionExport, System, SystemBuilder};
pub use tree::ActorInfo;
pub use {schemars, serde, serde_json, tokio};

/// Tools that come with the runtime. An agent has none of them until it is given them.
pub mod tools {
    #[cfg(feature = "tools")]
    pub use omni_tools::{Grants, SandboxOptions, ToolOptions, builtin, workspace_prompt};

    pub use crate::user_input::user_input;
}

/// Where journals are kept: the port, its queries, and the stores that come with the runtime.
pub mod store {
    pub use omni_core::store::*;
    pub use omni_core::{Entry, Record, Seq, journal};
    #[cfg(feature = "sled")]
    pub use omni_store::SledStore;
    pub use omni_store::SqliteStore;
}

/// What most programs need, with the crates that typed tools and `main` are written with.
pub mod prelude {
    pub use schemars::{self, JsonSchema};
    pub use serde::Deserialize;
    pub use tokio;

    #[cfg(feature = "providers")]
    pub use crate::model;
    pub use crate::{Agent, Answer, CallContext, Event, Request, System, ToolError, tool};
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Guide;
