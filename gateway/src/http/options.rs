//! What an operator or an embedder can set.

use std::path::PathBuf;
use std::time::Duration;

use omni_config::{Settings, UserAgents, UserKey};
use secrecy::SecretString;

/// The default needs no key, and answers only requests for a loopback name that no other site's page sent.
#[derive(Clone, Debug)]
pub struct ApiOptions {
    /// The path that the API is served under. It starts with `/`, and does not end with one.
    pub prefix: String,
    pub operator_key: Option<SecretString>,
    pub user_keys: Vec<UserKey>,
    /// Limits users to the named agents, of which the first is their default.
    pub user_agents: Vec<UserAgents>,
    /// Users whose requests may not hold `config`, or change how the model is asked.
    pub users_without_config: Vec<String>,
    /// Further `Host` headers to accept. A name without a port stands for all ports.
    pub allowed_hosts: Vec<String>,
    /// Other sites whose pages may call the API. Unless there is a key, `*` admits only this machine's.
    pub allowed_origins: Vec<String>,
    /// The system's workspace. With `user_keys`, each user works in a folder of their own under it.
    /// Without it, every run works where the system says, and no request may name a `workspace_dir`.
    pub workspace: Option<PathBuf>,
    /// A request's `max_tokens` is lowered to this.
    pub max_output_tokens: Option<u64>,
    pub max_body_bytes: usize,
    /// How long a request's body may take to arrive.
    pub body_timeout: Duration,
    /// How often a stream sends a comment, so that proxies keep it open.
    pub heartbeat: Duration,
}

impl ApiOptions {
    pub(crate) fn requires_key(&self) -> bool {
        self.operator_key.is_some() || !self.user_keys.is_empty()
    }
}

impl Default for ApiOptions {
    fn default() -> Self {
        Self {
            prefix: "/api/v1".into(),
            operator_key: None,
            user_keys: Vec::new(),
            user_agents: Vec::new(),
            users_without_config: Vec::new(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            workspace: None,
            max_output_tokens: None,
            max_body_bytes: 16 << 20,
            body_timeout: Duration::from_secs(60),
            heartbeat: Duration::from_secs(15),
        }
    }
}

impl From<&Settings> for ApiOptions {
    fn from(settings: &Settings) -> Self {
        Self {
            prefix: settings.api_v1_prefix.clone(),
            operator_key: settings.api_auth_key.clone(),
            user_keys: settings.api_keys.clone(),
            user_agents: settings.api_user_agents.clone(),
            users_without_config: settings.api_users_without_config.clone(),
            allowed_hosts: settings.allowed_hosts.clone(),
            allowed_origins: settings.allowed_origins.clone(),
            workspace: Some(settings.agent_workspace_dir.clone()),
            max_output_tokens: settings.llm.max_tokens,
            max_body_bytes: settings.max_body_bytes,
            ..Self::default()
        }
    }
}
