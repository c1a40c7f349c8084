//! Who is calling, and what their key allows.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use omni_agent::{AgentInfo, Code, System};
use ring::digest::{Digest, SHA256, digest};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use super::error::{ApiError, Result, forbidden};
use super::{Api, ApiOptions};

/// A caller whose key has been checked.
#[derive(Clone)]
pub(super) struct Client {
    /// The runtime as this caller may see it.
    pub system: System,
    /// The only agents that the caller may run, if they are limited.
    agents: Option<Arc<[String]>>,
    pub may_configure: bool,
}

impl Client {
    pub(super) fn agents(&self) -> Vec<AgentInfo> {
        let all = self.system.agents();
        let Some(names) = &self.agents else { return all };
        names.iter().filter_map(|name| all.iter().find(|agent| agent.name == *name).cloned()).collect()
    }

    /// The agent for a request; `None` leaves the choice to the system.
    pub(super) fn choose_agent(&self, named: Option<String>) -> Result<Option<String>> {
        let Some(allowed) = &self.agents else { return Ok(named) };
        match named.or_else(|| allowed.first().cloned()) {
            Some(name) if allowed.contains(&name) => Ok(Some(name)),
            _ => Err(forbidden(format!("this key may run only these agents: [{}]", allowed.join(", ")))),
        }
    }
}

impl FromRequestParts<Arc<Api>> for Client {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        api.keyring.identify(&parts.headers).cloned().ok_or_else(|| {
            let detail = "the API key is missing or wrong; send it as X-API-Key or as a Bearer token";
            ApiError::new(Code::Unauthorized, detail)
        })
    }
}

pub(super) enum Keyring {
    /// Every caller is the operator.
    Open(Client),
    /// Digests have one length, so comparing them tells nothing of a key's.
    Keyed(Vec<(Digest, Client)>),
}

impl Keyring {
    pub(super) fn new(system: System, options: &ApiOptions) -> Self {
        let operator = Client { system: system.clone(), agents: None, may_configure: true };
        if !options.requires_key() {
            return Self::Open(operator);
        }
        let hash = |key: &SecretString| digest(&SHA256, key.expose_secret().as_bytes());
        let users = options.user_keys.iter().filter_map(|pair| {
            let user = pair.user.parse().inspect_err(|error| tracing::error!("a key is unusable: {error}"));
            let limit = options.user_agents.iter().find(|limit| limit.user == pair.user);
            let client = Client {
                system: system.as_user(user.ok()?),
                agents: limit.map(|limit| limit.agents.as_slice().into()),
                may_configure: !options.users_without_config.contains(&pair.user),
            };
            Some((hash(&pair.key), client))
        });
        let operator = options.operator_key.as_ref().map(|key| (hash(key), operator));
        Self::Keyed(operator.into_iter().chain(users).collect())
    }

    fn identify(&self, headers: &HeaderMap) -> Option<&Client> {
        let keys = match self {
            Self::Open(operator) => return Some(operator),
            Self::Keyed(keys) => keys,
        };
        let offered = digest(&SHA256, offered_key(headers)?.as_bytes());
        keys.iter().fold(
            None,
            |found, (key, client)| {
                if key.as_ref().ct_eq(offered.as_ref()).into() { Some(client) } else { found }
            },
        )
    }
}

fn offered_key(headers: &HeaderMap) -> Option<&str> {
    let bearer = || {
        let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
    };
    let header = headers.get("x-api-key").and_then(|key| key.to_str().ok());
    header.filter(|key| !key.is_empty()).or_else(bearer)
}
