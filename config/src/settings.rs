//! Every setting, declared once. The table in `docs/configuration.md` is generated from here.

mod family;
mod kinds;
mod llm;
mod reader;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

pub(crate) use self::family::{Family, fold};
use self::kinds::{Kind, number, one_of, seconds, text, whole};
pub(crate) use self::kinds::{is_key, parse_base_url};
#[cfg(test)]
pub(crate) use self::llm::MODELS;
pub use self::llm::ModelSettings;
pub(crate) use self::llm::{ModelTable, PROVIDERS, ProviderTable};
pub use self::reader::Declaration;
use self::reader::{Reader, settings};
use crate::model::presets;
use crate::read::Layer;
use crate::wording::Disclosure;
use crate::{Dirs, Error};

settings! {
    /// All settings, checked. [`Sources`](crate::Sources) makes them.
    pub Settings {
        pub dirs: Dirs,
        pub llm: ModelSettings,
    }

    /// Replaces the role at the start of the system prompt.
    SYSTEM_PROMPT => system_prompt: Option<String> = text("text").optional(), "";
    /// The most model calls that one agent makes in a run.
    AGENT_MAX_STEPS => agent_max_steps: u32 = whole(1..=10_000), "50";
    /// The folder that agents of `omni serve` work in.
    AGENT_WORKSPACE_DIR => agent_workspace_dir: PathBuf = text("a path"), "./workspace";
    /// Whether tool calls that change things run, wait for approval, or are refused.
    AGENT_MODE => agent_mode: AgentMode = one_of(AgentMode::NAMES), "auto";
    /// Tools whose calls wait for approval.
    TOOLS_REQUIRE_APPROVAL => tools_require_approval: Vec<String> = kinds::tool_patterns(), "";
    /// Tools whose calls only the operator can approve.
    TOOLS_REQUIRE_OPERATOR_APPROVAL => tools_require_operator_approval: Vec<String> = kinds::tool_patterns(), "";
    /// Whether the operating system confines commands.
    SANDBOX => sandbox: SandboxKind = one_of(SandboxKind::NAMES)
        .described("`os` or `none` (`container` is not supported by this version)"), "os";
    /// Further files and folders that commands can read.
    SANDBOX_READ_PATHS => sandbox_read_paths: Vec<PathBuf> = kinds::absolute_paths(), "";
    /// Further files and folders that commands can write.
    SANDBOX_WRITE_PATHS => sandbox_write_paths: Vec<PathBuf> = kinds::absolute_paths(), "";
    /// Further variables of the environment that commands inherit.
    SANDBOX_VARIABLES => sandbox_variables: Vec<String> = kinds::variable_names(), "";
    /// Whether every command can use the network, this machine's ports included.
    SANDBOX_NETWORK => sandbox_network: bool = kinds::boolean(), "false";
    /// The most model calls of a run, all its agents together.
    BUDGET_MAX_STEPS => budget_max_steps: Option<u32> = whole(1..=1_000_000_000).optional(), "";
    /// The most tokens of a run.
    BUDGET_MAX_TOKENS => budget_max_tokens: Option<u64> = whole(1..=1_000_000_000_000).optional(), "";
    /// The most US dollars that a run may cost. The model must have a price.
    BUDGET_MAX_COST_USD => budget_max_cost_usd: Option<f64> = number(1e-6..=1e6).optional(), "";
    /// The longest that a run may work. Waiting for a person is not timed.
    BUDGET_MAX_SECONDS => budget_max_seconds: Option<f64> = number(0.001..=1e9).optional(), "";
    /// Where sessions are stored. `file` is one SQLite file.
    SESSION_BACKEND => session_backend: SessionBackend = one_of(SessionBackend::NAMES)
        .described("`file` or `sled` (`redis` and `postgres` are not supported by this version)"), "file";
    /// The address that `omni serve` listens on.
    SERVER_HOST => server_host: IpAddr = kinds::address(), "127.0.0.1";
    /// The port that `omni serve` listens on. 0 picks a free one.
    SERVER_PORT => server_port: u16 = whole(0..=u16::MAX), "8000";
    /// The path that the HTTP API is served under.
    API_V1_PREFIX => api_v1_prefix: String = kinds::route_prefix(), "/api/v1";
    /// The operator's key for the HTTP API.
    API_AUTH_KEY => api_auth_key: Option<SecretString> = kinds::key().optional(), "";
    /// Users' keys for the HTTP API. A user may have several; no key may appear twice.
    API_KEYS => api_keys: Vec<UserKey> = kinds::user_keys(), "";
    /// Limits a user's keys to the named agents.
    API_USER_AGENTS => api_user_agents: Vec<UserAgents> = kinds::user_agents(), "";
    /// Users whose requests may not hold `config` overrides.
    API_USERS_WITHOUT_CONFIG => api_users_without_config: Vec<String> = kinds::users(), "";
    /// Further `Host` headers to accept, as from a reverse proxy.
    ALLOWED_HOSTS => allowed_hosts: Vec<String> = kinds::hosts(), "";
    /// Other sites whose pages may call the HTTP API.
    ALLOWED_ORIGINS => allowed_origins: Vec<String> = kinds::origins(), "";
    /// Where waiting and finished runs are announced. It needs `WEBHOOK_SECRET`.
    WEBHOOK_URL => webhook_url: Option<SecretString> = kinds::secret_url().optional(), "";
    /// The secret that webhooks are signed with.
    WEBHOOK_SECRET => webhook_secret: Option<SecretString> = kinds::secret().optional(), "";
    /// The largest request body. The default is 16 MiB.
    MAX_BODY_BYTES => max_body_bytes: usize = whole(1024..=1 << 30), "16777216";
    /// The most runs that are live at once.
    MAX_LIVE_RUNS => max_live_runs: usize = whole(1..=10_000_000), "20000";
    /// The most runs that wait their turn in one session.
    MAX_QUEUED_RUNS => max_queued_runs: usize = whole(0..=100_000), "100";
    /// How long runs get to finish when the server is told to stop.
    SHUTDOWN_GRACE_SECONDS => shutdown_grace: Duration = seconds(0.0..=86_400.0), "10";
    /// How much is logged.
    LOG_LEVEL => log_level: LogLevel = one_of(LogLevel::NAMES), "warn";
}

/// What happens to tool calls that can change things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentMode {
    Auto,
    Ask,
    ReadOnly,
}

impl AgentMode {
    const NAMES: &[(Self, &[&str])] = &[
        (Self::Auto, &["auto"]),
        (Self::Ask, &["ask"]),
        (Self::ReadOnly, &["read-only", "read_only", "readonly"]),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SandboxKind {
    Os,
    None,
}

impl SandboxKind {
    const NAMES: &[(Self, &[&str])] = &[(Self::Os, &["os"]), (Self::None, &["none"])];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionBackend {
    /// One SQLite file.
    File,
    Sled,
}

impl SessionBackend {
    const NAMES: &[(Self, &[&str])] = &[(Self::File, &["file", "sqlite"]), (Self::Sled, &["sled"])];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Off,
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

impl LogLevel {
    const NAMES: &[(Self, &[&str])] = &[
        (Self::Off, &["off"]),
        (Self::Error, &["error", "critical"]),
        (Self::Warn, &["warn", "warning"]),
        (Self::Info, &["info"]),
        (Self::Debug, &["debug"]),
        (Self::Trace, &["trace"]),
    ];
}

/// One pair of `API_KEYS`.
#[derive(Clone, Debug)]
pub struct UserKey {
    pub user: String,
    pub key: SecretString,
}

/// One pair of `API_USER_AGENTS`. No user has two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserAgents {
    pub user: String,
    pub agents: Vec<String>,
}

/// Every setting but those of single providers and models, in the manual's order.
pub fn declarations() -> Vec<Declaration> {
    [ModelSettings::declared(), Settings::declared()].concat()
}

pub(crate) fn known_names() -> impl Iterator<Item = &'static str> {
    let variables = presets::variables().map(|(name, _)| name);
    ModelSettings::NAMES.iter().chain(Settings::NAMES).copied().chain(variables)
}

/// The setting's one spelling, if `written` names a setting.
pub(crate) fn known_name(written: &str) -> Option<Cow<'static, str>> {
    match Family::of(written) {
        Some(family) => Some(fold(written)).filter(|name| family.split(name).is_some()).map(Cow::Owned),
        None => known_names().find(|name| name.eq_ignore_ascii_case(written)).map(Cow::Borrowed),
    }
}

/// How much of a known setting's value may be shown.
pub(crate) fn disclosure(name: &str) -> Disclosure {
    let field = Family::of(name).and_then(|family| Some(((family.declared)(), family.split(name)?.1)));
    let (declared, name) = field.unwrap_or_else(|| (declarations(), name));
    let mut known =
        declared.iter().map(|setting| (setting.name, setting.disclosure)).chain(presets::variables());
    known.find(|(known, _)| *known == name).map_or(Disclosure::Nothing, |(_, disclosure)| disclosure)
}

impl Settings {
    /// The layer that wins comes first.
    pub(crate) fn from_layers(layers: &[&Layer], dirs: Dirs) -> Result<Self, Error> {
        Reader::run(layers, |reader| {
            let llm = ModelSettings::read(reader)?;
            let mut settings = Self::read_fields(reader, dirs, llm)?;
            settings.agent_workspace_dir = settings.dirs.resolve(&settings.agent_workspace_dir);
            reader.require("WEBHOOK_URL", "WEBHOOK_SECRET");
            settings.check_keys_are_distinct(reader);
            settings.check_restricted_users(reader);
            Some(settings)
        })
    }

    fn check_keys_are_distinct(&self, reader: &mut Reader) {
        let operator = self.api_auth_key.iter().map(|key| (key.expose_secret(), "API_AUTH_KEY".to_owned()));
        let mut holders: HashMap<_, _> = operator.collect();
        // Pairs go by number: in one that is written the wrong way round, the user's name is the key.
        for (number, pair) in (1..).zip(&self.api_keys) {
            if let Some(holder) = holders.insert(pair.key.expose_secret(), format!("pair {number}")) {
                reader.reject(
                    "API_KEYS",
                    &format!("has the key of {holder} again in pair {number}; keys must differ"),
                );
            }
        }
    }

    /// A misspelt name would leave the real user unrestricted.
    fn check_restricted_users(&self, reader: &mut Reader) {
        if self.api_keys.is_empty() && reader.entry("API_KEYS").is_some() {
            return;
        }
        let known: HashSet<_> = self.api_keys.iter().map(|pair| &pair.user).collect();
        let limited = self.api_user_agents.iter().map(|pair| ("API_USER_AGENTS", &pair.user));
        let without_config =
            self.api_users_without_config.iter().map(|user| ("API_USERS_WITHOUT_CONFIG", user));
        let mut seen = HashSet::new();
        for (name, user) in limited.chain(without_config) {
            if !known.contains(user) {
                reader.reject(name, &format!("names `{user}`, who has no key in API_KEYS"));
            } else if !seen.insert((name, user)) {
                reader.reject(name, &format!("names `{user}` twice; keep one"));
            }
        }
    }
}
