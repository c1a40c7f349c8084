//! Refusals, which are always `{detail, code}`.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use omni_agent::{Code, Error};
use serde::Serialize;
use utoipa::ToSchema;

/// A detail may quote the request, which can be megabytes long.
const MAX_DETAIL_BYTES: usize = 1024;

pub(super) type Result<T = Response> = std::result::Result<T, ApiError>;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    /// The cause and the remedy, for people.
    detail: String,
    /// A stable name, for programs.
    #[schema(value_type = String, example = "invalid_request")]
    code: Code,
}

impl ApiError {
    pub(super) fn new(code: Code, detail: impl Into<String>) -> Self {
        let status = match code {
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden | Code::HookRefused => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::SessionBusy | Code::SessionOwned | Code::Conflict => StatusCode::CONFLICT,
            Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::InvalidRequest | Code::IdempotencyMismatch | Code::MediaUnsupported => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Code::TooManyRuns | Code::QueueFull => StatusCode::TOO_MANY_REQUESTS,
            Code::ShuttingDown | Code::StoreUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let mut detail = detail.into();
        if detail.len() > MAX_DETAIL_BYTES {
            detail.replace_range(detail.floor_char_boundary(MAX_DETAIL_BYTES).., "...");
        }
        Self { status, detail, code }
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self::new(error.code, error.message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            StatusCode::INTERNAL_SERVER_ERROR => {
                tracing::error!(code = %self.code, "a request failed: {}", self.detail);
                return response;
            }
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

pub(super) fn invalid(detail: impl Into<String>) -> ApiError {
    ApiError::new(Code::InvalidRequest, detail)
}

pub(super) fn forbidden(detail: impl Into<String>) -> ApiError {
    ApiError::new(Code::Forbidden, detail)
}

pub(super) fn unsupported(features: &str) -> ApiError {
    invalid(format!("{features} are not supported by this version"))
}

pub(crate) async fn no_such_route() -> ApiError {
    ApiError::new(Code::NotFound, "there is no such route; /docs lists them")
}

pub(super) async fn no_such_method(method: Method) -> ApiError {
    invalid(format!("this route does not take {method}; the Allow header lists its methods"))
        .with_status(StatusCode::METHOD_NOT_ALLOWED)
}
