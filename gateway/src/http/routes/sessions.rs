//! Listing, reading, deleting, branching and compacting sessions.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use omni_agent::store::SessionQuery;
use omni_agent::{Code, RunId, SessionId, UserId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{agent, reply};
use crate::http::client::Client;
use crate::http::error::{ApiError, Result};
use crate::http::extract::{Id, JsonBody, Query};
use crate::http::page::Page;
use crate::http::uninterrupted::uninterrupted;
use crate::wire::{RunOutcome, SessionBody, TranscriptBody};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct Owner {
    /// Only the operator may name someone else.
    #[param(value_type = Option<String>)]
    pub user_id: Option<UserId>,
}

#[derive(Serialize, ToSchema)]
struct SessionList<'a> {
    sessions: Vec<SessionBody<'a>>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

/// List sessions, the most recently used first
#[utoipa::path(
    get, path = "/sessions", tag = "sessions", operation_id = "list_sessions", params(Owner, Page),
    responses((status = OK, description = "One page", body = SessionList)),
)]
pub(in crate::http) async fn list(
    client: Client,
    Query(owner): Query<Owner>,
    Query(page): Query<Page>,
) -> Result {
    let query = SessionQuery { user: owner.user_id, after: page.after()?, limit: page.items_to_fetch() };
    let mut sessions = client.system.sessions(query).await?;
    let next_cursor = page.cut(&mut sessions, |session| (session.updated_at, session.id.clone()));
    reply(SessionList { sessions: sessions.iter().map(SessionBody::from).collect(), next_cursor })
}

/// Read a session's transcript
#[utoipa::path(
    get, path = "/sessions/{id}", tag = "sessions", operation_id = "get_session", params(("id" = String, Path)),
    responses((status = OK, description = "The transcript", body = TranscriptBody)),
)]
pub(in crate::http) async fn show(Client { system, .. }: Client, Id(session): Id<SessionId>) -> Result {
    reply(TranscriptBody::new(&system.session(&session).await?, &system.transcript(&session).await?))
}

/// Cancel a session's runs, and remove all that is stored of it
#[utoipa::path(
    delete, path = "/sessions/{id}", tag = "sessions", operation_id = "delete_session",
    params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "It is gone")),
)]
pub(in crate::http) async fn delete(client: Client, Id(session): Id<SessionId>) -> Result<StatusCode> {
    uninterrupted(async move { client.system.delete_session(&session).await }).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({})))]
pub(in crate::http) struct ForkRequest {
    /// The last run that the branch holds; by default it holds all.
    #[schema(value_type = Option<String>)]
    run_id: Option<RunId>,
    /// A free name for the branch; by default it gets one.
    #[schema(value_type = Option<String>)]
    session_id: Option<SessionId>,
}

/// Branch a session
///
/// Files in the workspace are not copied.
#[utoipa::path(
    post, path = "/sessions/{id}/fork", tag = "sessions", operation_id = "fork_session",
    params(("id" = String, Path)), request_body = Option<ForkRequest>,
    responses((status = CREATED, description = "The new session", body = SessionBody)),
)]
pub(in crate::http) async fn fork(
    Client { system, .. }: Client,
    Id(session): Id<SessionId>,
    JsonBody(body): JsonBody<ForkRequest>,
) -> Result {
    let branch = system.fork(&session, body.run_id.as_ref(), body.session_id).await?;
    Ok((StatusCode::CREATED, reply(SessionBody::from(&system.session(&branch).await?))).into_response())
}

#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({})))]
pub(in crate::http) struct CompactRequest {
    /// The agent whose model writes the summary: a name from `/agents`.
    agent: Option<String>,
}

/// Shorten the history that a session's model is given
///
/// It is a run of its own, with no messages. The transcript keeps the original.
#[utoipa::path(
    post, path = "/sessions/{id}/compact", tag = "sessions", operation_id = "compact_session",
    params(("id" = String, Path)), request_body = Option<CompactRequest>,
    responses((status = OK, description = "How the compaction went", body = RunOutcome)),
)]
pub(in crate::http) async fn compact(
    client: Client,
    Id(session): Id<SessionId>,
    JsonBody(body): JsonBody<CompactRequest>,
) -> Result {
    let name = client.choose_agent(body.agent)?;
    let run = uninterrupted(async move {
        client.system.compact(&session, name).await.map_err(|error| match error.code {
            Code::SessionBusy => {
                ApiError::new(error.code, "the session has an unfinished run; wait for it, or cancel it")
            }
            _ => error.into(),
        })
    });
    agent::outcome(run.await?).await
}
