//! The OpenAPI document and Swagger UI. Both are made on request, and load nothing from elsewhere.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::get;
use axum::{Json, Router};
use omni_agent::Code;
use utoipa::OpenApi;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder, Server};

use super::Api;
use super::error::{ApiError, Result};
use super::routes::{agent, approvals, catalog, runs, sessions};

const PAGE_POLICY: &str =
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'";

#[derive(OpenApi)]
#[openapi(
    info(title = "Omni Agent", description = "Runs LLM agents whose runs survive crashes."),
    paths(catalog::index, catalog::health),
    components(schemas(ApiError)),
    security(("api_key" = []), ("bearer" = [])),
    tags((name = "agent"), (name = "runs"), (name = "sessions"), (name = "approvals"), (name = "server")),
)]
struct Unprefixed;

#[derive(OpenApi)]
#[openapi(paths(
    agent::run,
    agent::stream,
    agent::cancel,
    runs::start,
    runs::list,
    runs::show,
    runs::events,
    runs::cancel,
    runs::answer,
    sessions::list,
    sessions::show,
    sessions::delete,
    sessions::fork,
    sessions::compact,
    approvals::list,
    approvals::revoke,
    catalog::agents,
    catalog::tools,
    catalog::actors,
))]
struct Prefixed;

pub(super) async fn schema(State(api): State<Arc<Api>>) -> Json<openapi::OpenApi> {
    let prefix = &api.options.prefix;
    let mut document = Unprefixed::openapi().nest(prefix, Prefixed::openapi());
    // Relative to this document, so that it holds wherever a host or a proxy mounts the API.
    document.servers = Some(vec![Server::new("../".repeat(prefix.matches('/').count()))]);

    let components = document.components.get_or_insert_default();
    let header = ApiKey::Header(ApiKeyValue::new("X-API-Key"));
    components.add_security_scheme("api_key", SecurityScheme::ApiKey(header));
    components.add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));

    let refusal = ResponseBuilder::new()
        .description("A refusal. After a 429 or a 503, try again when Retry-After says.")
        .content("application/json", Content::new(Some(Ref::from_schema_name("ApiError"))))
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), refusal.clone().into());
        }
    }
    Json(document)
}

pub(super) fn pages() -> Router<Arc<Api>> {
    let script = ([(CONTENT_TYPE, "text/javascript")], include_str!("docs/start.js"));
    Router::new()
        .route("/docs", get(page))
        .route("/docs/", get(Redirect::permanent("../docs")))
        .route("/redoc", get(Redirect::temporary("docs")))
        .route("/docs/start.js", get(script))
        .route("/docs/swagger-ui.css", get(async || asset("swagger-ui.css")))
        .route("/docs/swagger-ui-bundle.js", get(async || asset("swagger-ui-bundle.js")))
}

async fn page(State(api): State<Arc<Api>>) -> impl IntoResponse {
    let page = format!(include_str!("docs/page.html"), prefix = api.options.prefix);
    ([(CONTENT_SECURITY_POLICY, PAGE_POLICY)], Html(page))
}

fn asset(name: &str) -> Result {
    let file = utoipa_swagger_ui::serve(name, Arc::default()).ok().flatten();
    let file = file.ok_or_else(|| ApiError::new(Code::Internal, format!("this build lacks {name}")))?;
    let headers = [(CONTENT_TYPE, format!("{}; charset=utf-8", file.content_type))];
    Ok((headers, [(CACHE_CONTROL, "max-age=3600")], file.bytes).into_response())
}
