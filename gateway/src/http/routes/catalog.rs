//! What the server is, and what it has.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use axum::extract::State;
use omni_agent::{ActorInfo, Json, Text};
use serde::Serialize;
use utoipa::ToSchema;

use super::reply;
use crate::http::Api;
use crate::http::client::Client;
use crate::http::error::Result;

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// Check that the server is up
///
/// Also under the API's prefix.
#[utoipa::path(
    get, path = "/health", tag = "server", security(()),
    responses((status = OK, description = "The status is `healthy`", body = Health)),
)]
pub(in crate::http) async fn health() -> Result {
    reply(Health { status: "healthy" })
}

#[derive(Serialize, ToSchema)]
struct Index {
    name: &'static str,
    version: &'static str,
    status: &'static str,
    endpoints: BTreeMap<&'static str, String>,
}

/// Name the server and its main routes
#[utoipa::path(
    get, path = "/", tag = "server", security(()),
    responses((status = OK, description = "The server", body = Index)),
)]
pub(in crate::http) async fn index(State(api): State<Arc<Api>>) -> Result {
    let prefixed = [
        ("agent", "/agent/run"),
        ("stream", "/agent/run/stream"),
        ("runs", "/runs"),
        ("sessions", "/sessions"),
        ("tools", "/tools/"),
        ("openapi", "/openapi.json"),
    ];
    let mut endpoints = BTreeMap::from([("health", "/health".into()), ("docs", "/docs".into())]);
    endpoints.extend(prefixed.map(|(name, path)| (name, format!("{}{path}", api.options.prefix))));
    reply(Index { name: "Omni Agent", version: env!("CARGO_PKG_VERSION"), status: "running", endpoints })
}

#[derive(Serialize, ToSchema)]
struct ToolList<'a> {
    tools: Vec<ToolBody<'a>>,
}

#[derive(Serialize, ToSchema)]
struct ToolBody<'a> {
    name: &'a str,
    #[schema(value_type = String)]
    description: &'a Text,
    /// A JSON Schema for the arguments.
    #[schema(value_type = Object)]
    parameters: &'a Json,
}

/// List the tools of the agents that the caller may run
///
/// Also without the last slash.
#[utoipa::path(
    get, path = "/tools/", tag = "server", operation_id = "list_tools",
    responses((status = OK, description = "Each tool once", body = ToolList)),
)]
pub(in crate::http) async fn tools(client: Client) -> Result {
    let (agents, mut seen) = (client.agents(), HashSet::new());
    let specs = agents.iter().flat_map(|agent| &agent.tools).filter(|tool| seen.insert(&tool.name));
    let tools = specs.map(|tool| ToolBody {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
    });
    reply(ToolList { tools: tools.collect() })
}

#[derive(Serialize, ToSchema)]
struct AgentList<'a> {
    agents: Vec<AgentBody<'a>>,
}

#[derive(Serialize, ToSchema)]
struct AgentBody<'a> {
    name: &'a str,
    kind: &'a str,
    description: &'a str,
    model: Option<&'a str>,
    tools: Vec<&'a str>,
}

/// List what the caller may run, the default first
#[utoipa::path(
    get, path = "/agents", tag = "server", operation_id = "list_agents",
    responses((status = OK, description = "The agents", body = AgentList)),
)]
pub(in crate::http) async fn agents(client: Client) -> Result {
    let agents = client.agents();
    let agents = agents.iter().map(|agent| AgentBody {
        name: &agent.name,
        kind: agent.kind,
        description: &agent.description,
        model: agent.model.as_deref(),
        tools: agent.tools.iter().map(|tool| tool.name.as_str()).collect(),
    });
    reply(AgentList { agents: agents.collect() })
}

#[derive(Serialize, ToSchema)]
struct ActorBody {
    kind: &'static str,
    /// A session's id, an agent's path or a provider's name; otherwise the kind.
    name: String,
    restarts: u32,
    #[schema(no_recursion)]
    children: Vec<ActorBody>,
}

impl From<ActorInfo> for ActorBody {
    fn from(ActorInfo { kind, name, restarts, children }: ActorInfo) -> Self {
        Self { kind, name, restarts, children: children.into_iter().map(Self::from).collect() }
    }
}

/// Show the live supervision tree
///
/// For the operator alone.
#[utoipa::path(
    get, path = "/actors", tag = "server", operation_id = "get_actors",
    responses((status = OK, description = "The root actor", body = ActorBody)),
)]
pub(in crate::http) async fn actors(client: Client) -> Result {
    reply(ActorBody::from(client.system.actors()?))
}
