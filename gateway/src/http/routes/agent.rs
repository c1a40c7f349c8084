//! One request for a whole run.

use std::sync::Arc;

use axum::extract::State;
use omni_agent::{Code, Error, Event, Run, RunId, SessionId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::reply;
use crate::http::Api;
use crate::http::client::Client;
use crate::http::error::{ApiError, Result, invalid};
use crate::http::extract::{JsonBody, Retry};
use crate::http::run_request::RunRequest;
use crate::http::sse::{self, OnShutdown};
use crate::http::uninterrupted::uninterrupted;
use crate::wire::{Frame, RunOutcome, is_logged};

/// Run an agent, and wait until it ends or needs a person
///
/// A run that fails is still a 200, with `success: false`. Also at `/agents/run`.
#[utoipa::path(
    post, path = "/agent/run", tag = "agent", operation_id = "run_agent", request_body = RunRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A retry with it gets the same run")),
    responses((status = OK, description = "How the run went", body = RunOutcome)),
)]
pub(in crate::http) async fn run(
    State(api): State<Arc<Api>>,
    client: Client,
    retry: Retry,
    JsonBody(body): JsonBody<RunRequest>,
) -> Result {
    outcome(body.submit(api, client, retry.idempotency_key).await?).await
}

/// Waits until the run ends or needs a person, and replies with how it went.
pub(super) async fn outcome(run: Run) -> Result {
    let mut run = run.until_waiting();
    let id = run.id().clone();
    let lost = |error: Error| ApiError::new(error.code, format!("run {id} cannot be followed: {error}"));
    let mut events = Vec::new();
    while let Some(event) = run.next().await.map_err(lost)? {
        match event {
            Event::Discard { step: 0 } => events.clear(),
            event if is_logged(&event) => events.push(event),
            _ => {}
        }
    }
    let report = run.report().ok_or_else(|| lost(Error::new(Code::Internal, "its journal is empty")))?;
    reply(RunOutcome::new(&report, &events))
}

/// Run an agent, and stream its events until it ends or needs a person
///
/// The run goes on if the connection drops. Also at `/agents/run/stream`.
#[utoipa::path(
    post, path = "/agent/run/stream", tag = "agent", operation_id = "stream_agent", request_body = RunRequest,
    params(
        ("Idempotency-Key" = Option<String>, Header, description = "A retry with it gets the same run"),
        ("Last-Event-ID" = Option<String>, Header, description = "Where a retry with a key goes on"),
    ),
    responses((status = OK, description = "Events", body = Frame, content_type = "text/event-stream")),
)]
pub(in crate::http) async fn stream(
    State(api): State<Arc<Api>>,
    client: Client,
    retry: Retry,
    JsonBody(body): JsonBody<RunRequest>,
) -> Result {
    if retry.last_event_id.is_some() && retry.idempotency_key.is_none() {
        return Err(invalid(
            "without the first request's Idempotency-Key this would start a second run; \
             send Last-Event-ID to /runs/{id}/events instead",
        ));
    }
    let (system, heartbeat) = (client.system.clone(), api.options.heartbeat);
    let mut run = body.submit(api, client, retry.idempotency_key).await?;
    if let Some(after) = retry.last_event_id {
        run = system.attach(run.id(), after).await?;
    }
    Ok(sse::stream(run.until_waiting(), heartbeat, OnShutdown::Tell))
}

/// One of the two is needed, and `run_id` wins.
#[derive(Deserialize, ToSchema)]
pub(in crate::http) struct CancelRequest {
    #[schema(value_type = Option<String>)]
    run_id: Option<RunId>,
    #[schema(value_type = Option<String>)]
    session_id: Option<SessionId>,
}

#[derive(Serialize, ToSchema)]
struct Cancellation {
    /// False when there was nothing left to cancel.
    success: bool,
    message: String,
    #[schema(value_type = Vec<String>)]
    cancelled_runs: Vec<RunId>,
}

/// Cancel a run, or all unfinished runs of a session
///
/// Also at `/agents/cancel`.
#[utoipa::path(
    post, path = "/agent/cancel", tag = "agent", operation_id = "cancel_agent", request_body = CancelRequest,
    responses((status = OK, description = "What was cancelled", body = Cancellation)),
)]
pub(in crate::http) async fn cancel(
    Client { system, .. }: Client,
    JsonBody(body): JsonBody<CancelRequest>,
) -> Result {
    let cancelled_runs = uninterrupted(async move {
        match (body.run_id, body.session_id) {
            (Some(run), _) => Ok(Vec::from_iter(system.cancel(&run).await?.then_some(run))),
            (None, Some(session)) => Ok(system.cancel_session(&session).await?),
            (None, None) => Err(invalid("name a run_id or a session_id")),
        }
    })
    .await?;
    let message = match cancelled_runs.len() {
        0 => "nothing was left to cancel".into(),
        1 => "cancelled 1 run".into(),
        count => format!("cancelled {count} runs"),
    };
    reply(Cancellation { success: !cancelled_runs.is_empty(), message, cancelled_runs })
}
