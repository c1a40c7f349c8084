//! Standing approvals: those given with the scope `always`.

use axum::http::StatusCode;
use omni_agent::Code;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::reply;
use super::sessions::Owner;
use crate::http::client::Client;
use crate::http::error::{ApiError, Result};
use crate::http::extract::Query;

#[derive(Serialize, ToSchema)]
struct ApprovalList<'a> {
    approvals: Vec<StandingApproval<'a>>,
}

#[derive(Serialize, ToSchema)]
struct StandingApproval<'a> {
    user_id: &'a str,
    tool: &'a str,
    prefix: &'a str,
    /// Only these count for calls that are reserved for the operator.
    by_operator: bool,
}

/// List one user's standing approvals
#[utoipa::path(
    get, path = "/approvals", tag = "approvals", operation_id = "list_approvals", params(Owner),
    responses((status = OK, description = "All of them", body = ApprovalList)),
)]
pub(in crate::http) async fn list(client: Client, Query(owner): Query<Owner>) -> Result {
    let grants = client.system.grants(owner.user_id).await?;
    let approvals = grants.iter().map(|grant| StandingApproval {
        user_id: grant.user.as_str(),
        tool: &grant.tool,
        prefix: &grant.prefix,
        by_operator: grant.by_operator,
    });
    reply(ApprovalList { approvals: approvals.collect() })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct Revocation {
    tool: String,
    /// As it is listed.
    prefix: String,
}

/// Take a standing approval back
#[utoipa::path(
    delete, path = "/approvals", tag = "approvals", operation_id = "revoke_approval", params(Revocation, Owner),
    responses((status = NO_CONTENT, description = "It is gone")),
)]
pub(in crate::http) async fn revoke(
    client: Client,
    Query(owner): Query<Owner>,
    Query(Revocation { tool, prefix }): Query<Revocation>,
) -> Result<StatusCode> {
    if client.system.revoke(owner.user_id, &tool, &prefix).await? {
        return Ok(StatusCode::NO_CONTENT);
    }
    Err(ApiError::new(Code::NotFound, format!("there is no standing approval of {prefix:?} for {tool:?}")))
}
