//! The HTTP API of Omni Agent: a [`router`] to mount in an axum application, and a whole server in [`serve`].
//!
//! ```
//! use omni::ApiOptions;
//! use omni_agent::testing::{ScriptedModel, say};
//! use omni_agent::{Agent, System};
//!
//! # #[tokio::main] async fn main() -> omni_agent::Result<()> {
//! let system = System::builder().agent(Agent::new(ScriptedModel::new([say("Hello.")]))).in_memory().await?;
//! let options = ApiOptions { operator_key: Some("a long random key".into()), ..ApiOptions::default() };
//! let app = axum::Router::new().nest("/omni", omni::router(system.clone(), options));
//! # system.shutdown().await }
//! ```

mod http;
mod server;
mod webhooks;
pub mod wire;

pub use http::{ApiOptions, router};
pub use omni_config::{UserAgents, UserKey};
pub use server::serve;
