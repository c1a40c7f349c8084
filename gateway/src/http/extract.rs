//! Reading a request's body, query, path and headers, within limits.

use std::str::FromStr;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use omni_agent::{Code, EventId};
use serde::de::DeserializeOwned;

use super::error::{ApiError, Result, invalid};
use super::{Api, ApiOptions};

/// Well under what serde_json reads back, after the journal has wrapped a value in its own levels.
const MAX_DEPTH: usize = 64;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A JSON object. No body at all counts as an empty one.
pub(super) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Api>> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        if request.body().is_end_stream() {
            return parse(b"{}").map(Self);
        }
        // Another site's form can send any text, but not this type.
        if !is_json(request.headers()) {
            return Err(invalid("send the body as JSON, with Content-Type: application/json")
                .with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
        }
        parse(&read(request.into_body(), &api.options).await?).map(Self)
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json"))
}

async fn read(body: Body, options: &ApiOptions) -> Result<Bytes> {
    let (limit, patience) = (options.max_body_bytes, options.body_timeout);
    let too_large = || {
        ApiError::new(Code::TooLarge, format!("the body is over {limit} bytes, the limit of MAX_BODY_BYTES"))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(patience, Limited::new(body, limit).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(invalid(format!("the body broke off: {error}"))),
        Err(_) => Err(invalid(format!("the body did not arrive within {patience:?}"))
            .with_status(StatusCode::REQUEST_TIMEOUT)),
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let json = body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body);
    let json = str::from_utf8(json).map_err(|error| invalid(format!("the body must be UTF-8: {error}")))?;
    if !json.trim_start().starts_with('{') {
        return Err(invalid("the body must be a JSON object"));
    }
    if is_too_deep(json) {
        return Err(invalid(format!("the body is nested more than {MAX_DEPTH} levels deep")));
    }
    serde_json::from_str(json).map_err(|error| {
        if !error.is_data() {
            return invalid(format!("the body is not valid JSON: {error}"));
        }
        // Tracking the field costs allocations, so only a body that fails pays for it.
        let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        invalid(traced.err().map_or_else(|| error.to_string(), |traced| traced.to_string()))
    })
}

/// serde_json's own limit does not reach into raw and ignored values.
fn is_too_deep(json: &str) -> bool {
    let (mut bytes, mut depth, mut in_string) = (json.bytes(), 0_usize, false);
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'{' | b'[', false) if depth == MAX_DEPTH => return true,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// The query string. A parameter with no value counts as absent.
pub(super) struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let has_value = |pair: &&str| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty());
        let pairs: Vec<_> = parts.uri.query().unwrap_or_default().split('&').filter(has_value).collect();
        let uri = format!("/?{}", pairs.join("&")).parse().map_err(|_| invalid("the query is malformed"))?;
        let query = axum::extract::Query::try_from_uri(&uri).map_err(|error| invalid(error.body_text()))?;
        Ok(Self(query.0))
    }
}

/// The `{id}` of a route.
pub(super) struct Id<T>(pub T);

impl<T: FromStr<Err = omni_agent::Error>, S: Send + Sync> FromRequestParts<S> for Id<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::<Vec<String>>::from_request_parts(parts, state).await;
        // A host that nests the router may capture segments of its own, which come first.
        let id = path.map_err(|error| invalid(error.body_text()))?.0.pop().unwrap_or_default();
        Ok(Self(id.parse()?))
    }
}

/// The headers with which a client takes up a request that broke off.
pub(super) struct Retry {
    pub idempotency_key: Option<String>,
    pub last_event_id: Option<EventId>,
}

impl<S: Sync> FromRequestParts<S> for Retry {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let text = |name: &str| {
            let value = parts.headers.get(name).map(|value| value.to_str()).transpose();
            value.map_err(|_| invalid(format!("the {name} header must be ASCII")))
        };
        let last_event_id = text("last-event-id")?.filter(|id| !id.is_empty()).map(str::parse).transpose();
        Ok(Self {
            idempotency_key: text("idempotency-key")?.map(str::to_owned),
            last_event_id: last_event_id.map_err(|error| invalid(format!("Last-Event-ID: {error}")))?,
        })
    }
}
