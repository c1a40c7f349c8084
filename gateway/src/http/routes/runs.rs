//! Runs as resources that outlive a connection.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use omni_agent::store::RunQuery;
use omni_agent::{Answer, CallId, Json, RunId, RunStatus, Scope, SessionId, UserId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::reply;
use crate::http::Api;
use crate::http::client::Client;
use crate::http::error::{Result, invalid};
use crate::http::extract::{Id, JsonBody, Query, Retry};
use crate::http::page::Page;
use crate::http::run_request::RunRequest;
use crate::http::sse::{self, OnShutdown};
use crate::http::uninterrupted::uninterrupted;
use crate::wire::{Frame, RunBody, RunItem, RunRef, statuses};

/// Start a run
#[utoipa::path(
    post, path = "/runs", tag = "runs", operation_id = "start_run", request_body = RunRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A retry with it gets the same run")),
    responses((status = ACCEPTED, description = "The run is durable", body = RunRef)),
)]
pub(in crate::http) async fn start(
    State(api): State<Arc<Api>>,
    client: Client,
    retry: Retry,
    JsonBody(body): JsonBody<RunRequest>,
) -> Result {
    let run = body.submit(api, client, retry.idempotency_key).await?;
    let stored = RunRef { run_id: run.id().as_str(), session_id: run.session_id().as_str() };
    Ok((StatusCode::ACCEPTED, reply(stored)).into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct RunFilter {
    #[param(schema_with = statuses)]
    status: Option<RunStatus>,
    #[param(value_type = Option<String>)]
    session_id: Option<SessionId>,
    /// For the operator, who otherwise sees everyone's.
    #[param(value_type = Option<String>)]
    user_id: Option<UserId>,
}

#[derive(Serialize, ToSchema)]
struct RunList<'a> {
    runs: Vec<RunItem<'a>>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

/// List runs, newest first
#[utoipa::path(
    get, path = "/runs", tag = "runs", operation_id = "list_runs", params(RunFilter, Page),
    responses((status = OK, description = "One page", body = RunList)),
)]
pub(in crate::http) async fn list(
    client: Client,
    Query(filter): Query<RunFilter>,
    Query(page): Query<Page>,
) -> Result {
    let query = RunQuery {
        user: filter.user_id,
        session: filter.session_id,
        status: filter.status,
        after: page.after()?,
        limit: page.items_to_fetch(),
        ..RunQuery::default()
    };
    let mut runs = client.system.runs(query).await?;
    let next_cursor = page.cut(&mut runs, |run| run.id.clone());
    reply(RunList { runs: runs.iter().map(RunItem::from).collect(), next_cursor })
}

/// See where a run stands
#[utoipa::path(
    get, path = "/runs/{id}", tag = "runs", operation_id = "get_run", params(("id" = String, Path)),
    responses((status = OK, description = "The run", body = RunBody)),
)]
pub(in crate::http) async fn show(client: Client, Id(run): Id<RunId>) -> Result {
    reply(RunBody::from(&client.system.report(&run).await?))
}

/// Stream a run's events, through any waiting, to its end
#[utoipa::path(
    get, path = "/runs/{id}/events", tag = "runs", operation_id = "follow_run",
    params(
        ("id" = String, Path),
        ("Last-Event-ID" = Option<String>, Header, description = "Go on after this event, not from the start"),
    ),
    responses((status = OK, description = "Events", body = Frame, content_type = "text/event-stream")),
)]
pub(in crate::http) async fn events(
    State(api): State<Arc<Api>>,
    client: Client,
    Id(run): Id<RunId>,
    retry: Retry,
) -> Result {
    let run = client.system.attach(&run, retry.last_event_id.unwrap_or_default()).await?;
    Ok(sse::stream(run, api.options.heartbeat, OnShutdown::Close))
}

/// Stop a run and all its children
///
/// A run that has ended stays as it is.
#[utoipa::path(
    post, path = "/runs/{id}/cancel", tag = "runs", operation_id = "cancel_run", params(("id" = String, Path)),
    responses((status = OK, description = "The run, afterwards", body = RunBody)),
)]
pub(in crate::http) async fn cancel(client: Client, Id(run): Id<RunId>) -> Result {
    uninterrupted(async move {
        client.system.cancel(&run).await?;
        show(client, Id(run)).await
    })
    .await
}

/// Either `approve` or `field_values`.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"tool_call_id": "call_5_0", "approve": true})))]
pub(in crate::http) struct AnswerRequest {
    /// From an item of the run's `pending`.
    #[schema(value_type = String)]
    tool_call_id: CallId,
    /// False also declines to give input.
    approve: Option<bool>,
    /// What the model is told about a denial.
    reason: Option<String>,
    scope: Option<ApprovalScope>,
    /// The first words of the commands that the scope `always` allows.
    prefix: Option<String>,
    /// A value for each field of an input request.
    #[schema(value_type = Option<Object>)]
    field_values: Option<Json>,
}

/// How far an approval reaches; `once` by default.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ApprovalScope {
    Once,
    Session,
    Always,
}

impl AnswerRequest {
    fn into_answer(self) -> Result<(CallId, Answer)> {
        let scope = match (self.scope, self.prefix) {
            (None | Some(ApprovalScope::Once), None) => Scope::Once,
            (Some(ApprovalScope::Session), None) => Scope::Session,
            (Some(ApprovalScope::Always), Some(prefix)) => Scope::Always { prefix },
            _ => return Err(invalid("the scope `always` needs a prefix, and no other scope takes one")),
        };
        let answer = match (self.approve, self.field_values) {
            (Some(true), None) => Answer::Approve(scope),
            (Some(_), Some(_)) | (None, None) => return Err(invalid("send either approve or field_values")),
            _ if scope != Scope::Once => return Err(invalid("only `approve: true` takes a scope")),
            (Some(false), None) => Answer::Deny { reason: self.reason },
            (None, Some(values)) => Answer::Values(values),
        };
        Ok((self.tool_call_id, answer))
    }
}

/// Approve or deny a call, or give the input that it asks for
///
/// A second answer to the same call is a 409.
#[utoipa::path(
    post, path = "/runs/{id}/answer", tag = "runs", operation_id = "answer_run",
    params(("id" = String, Path)), request_body = AnswerRequest,
    responses((status = OK, description = "The run, once the answer is durable", body = RunBody)),
)]
pub(in crate::http) async fn answer(
    client: Client,
    Id(run): Id<RunId>,
    JsonBody(body): JsonBody<AnswerRequest>,
) -> Result {
    let (call, answer) = body.into_answer()?;
    uninterrupted(async move {
        client.system.answer(&run, &call, answer).await?;
        show(client, Id(run)).await
    })
    .await
}
