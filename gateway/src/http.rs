//! The API as an axum router.
//!
//! One middleware, `guard`, keeps other sites' pages out. A handler reaches the runtime only through a
//! `client::Client`, which it gets only with a valid key.

mod client;
mod docs;
mod error;
mod extract;
mod guard;
mod message;
mod options;
mod page;
mod routes;
mod run_request;
mod sse;
mod uninterrupted;
mod workspace;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::{any, get, post};
use omni_agent::System;

use self::client::Keyring;
pub(crate) use self::error::no_such_route;
pub use self::options::ApiOptions;
use self::routes::{agent, approvals, catalog, runs, sessions};

/// What all requests share.
struct Api {
    keyring: Keyring,
    options: ApiOptions,
}

/// The whole API, to serve, nest or merge. It has no fallback, and its checks apply to its own routes alone.
///
/// Without a key in `options` every caller is the operator, so serve it on a loopback address only.
///
/// # Panics
///
/// If [`ApiOptions::prefix`] is not a path such as `/api/v1`.
pub fn router(system: System, options: ApiOptions) -> Router {
    let prefixed = [
        ("/agent/run", post(agent::run)),
        ("/agent/run/stream", post(agent::stream)),
        ("/agent/cancel", post(agent::cancel)),
        ("/agents/run", post(agent::run)),
        ("/agents/run/stream", post(agent::stream)),
        ("/agents/cancel", post(agent::cancel)),
        ("/runs", post(runs::start).get(runs::list)),
        ("/runs/{id}", get(runs::show)),
        ("/runs/{id}/events", get(runs::events)),
        ("/runs/{id}/cancel", post(runs::cancel)),
        ("/runs/{id}/answer", post(runs::answer)),
        ("/sessions", get(sessions::list)),
        ("/sessions/{id}", get(sessions::show).delete(sessions::delete)),
        ("/sessions/{id}/fork", post(sessions::fork)),
        ("/sessions/{id}/compact", post(sessions::compact)),
        ("/approvals", get(approvals::list).delete(approvals::revoke)),
        ("/agents", get(catalog::agents)),
        ("/actors", get(catalog::actors)),
        ("/tools", get(catalog::tools)),
        ("/tools/", get(catalog::tools)),
        ("/health", get(catalog::health)),
        ("/openapi.json", get(docs::schema)),
        ("/team/{*rest}", any(async || error::unsupported("teams"))),
        ("/hub/{*rest}", any(async || error::unsupported("hubs"))),
        ("/knowledge/{*rest}", any(async || error::unsupported("knowledge bases"))),
        ("/{*rest}", any(no_such_route)),
    ];
    let mut router = docs::pages().route("/", get(catalog::index)).route("/health", get(catalog::health));
    // Nesting would rewrite the URI of every request.
    for (path, methods) in prefixed {
        router = router.route(&format!("{}{path}", options.prefix), methods);
    }
    let api = Arc::new(Api { keyring: Keyring::new(system, &options), options });
    router
        .method_not_allowed_fallback(error::no_such_method)
        .route_layer(from_fn_with_state(api.clone(), guard::guard))
        .with_state(api)
}
