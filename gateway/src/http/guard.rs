//! Keeps web pages from driving the API through their visitors' browsers.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD, HOST, ORIGIN, VARY,
};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::error::{Result, forbidden};
use super::{Api, ApiOptions};

pub(super) async fn guard(State(api): State<Arc<Api>>, request: Request, next: Next) -> Result {
    let Some(origin) = admit(&request, &api.options)? else { return Ok(next.run(request).await) };
    let is_preflight =
        request.method() == Method::OPTIONS && request.headers().contains_key(ACCESS_CONTROL_REQUEST_METHOD);
    let mut response = if is_preflight { preflight(&request) } else { next.run(request).await };
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("retry-after"));
    headers.append(VARY, HeaderValue::from_static("origin"));
    Ok(response)
}

/// Returns the origin of a page that is allowed to call.
fn admit(request: &Request, options: &ApiOptions) -> Result<Option<HeaderValue>> {
    let header = request.headers().get(HOST).map(|host| host.to_str().unwrap_or_default());
    // Browsers always name a host. Some health checks do not.
    let host = request.uri().authority().map(|authority| authority.as_str()).or(header);
    if let Some(host) = host.filter(|host| !is_our_host(host, options)) {
        return Err(forbidden(format!("the host {host:?} is not served here; add it to ALLOWED_HOSTS")));
    }
    let Some(origin) = request.headers().get(ORIGIN) else { return Ok(None) };
    if is_allowed_origin(origin.to_str().unwrap_or_default(), host, options) {
        return Ok(Some(origin.clone()));
    }
    Err(forbidden(format!(
        "pages of the origin {origin:?} may not call this server; name it in ALLOWED_ORIGINS"
    )))
}

/// A page can point a name of its own at this machine, and so become same-origin. It cannot do that with an
/// address, so a server with a key, which may listen anywhere, answers under all addresses.
fn is_our_host(host: &str, options: &ApiOptions) -> bool {
    let name = without_port(host);
    let is_listed = |listed: &String| listed.eq_ignore_ascii_case(host) || listed.eq_ignore_ascii_case(name);
    is_loopback(name)
        || (options.requires_key() && address(name).is_some())
        || options.allowed_hosts.iter().any(is_listed)
}

fn is_allowed_origin(origin: &str, host: Option<&str>, options: &ApiOptions) -> bool {
    // This leaves out `null`, which any page can have by way of a sandboxed frame.
    let Some((_, authority)) = origin.split_once("://") else { return false };
    let admits = |listed: &String| match listed.as_str() {
        // Without a key, "any site" would hand a shell to every page that the operator opens.
        "*" => options.requires_key() || is_loopback(without_port(authority)),
        listed => listed.eq_ignore_ascii_case(origin),
    };
    host.is_some_and(|host| host.eq_ignore_ascii_case(authority))
        || options.allowed_origins.iter().any(admits)
}

fn without_port(authority: &str) -> &str {
    let with_port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    with_port.map_or(authority, |(name, _)| name)
}

fn address(name: &str) -> Option<IpAddr> {
    name.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(name: &str) -> bool {
    name.eq_ignore_ascii_case("localhost") || address(name).is_some_and(|ip| ip.to_canonical().is_loopback())
}

fn preflight(request: &Request) -> Response {
    let terms = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"), (ACCESS_CONTROL_MAX_AGE, "600")];
    let asked = request.headers().get(ACCESS_CONTROL_REQUEST_HEADERS);
    let allowed = asked.map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names.clone())]);
    (StatusCode::NO_CONTENT, terms, allowed, ()).into_response()
}
