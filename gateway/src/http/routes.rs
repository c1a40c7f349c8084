//! The handlers. The first paragraph of a handler's comment is its summary in the OpenAPI document.

pub(super) mod agent;
pub(super) mod approvals;
pub(super) mod catalog;
pub(super) mod runs;
pub(super) mod sessions;

use axum::Json;
use axum::response::IntoResponse;
use serde::Serialize;

use super::error::Result;

/// Encodes at once, so that `body` may borrow from the handler.
fn reply(body: impl Serialize) -> Result {
    Ok(Json(body).into_response())
}
