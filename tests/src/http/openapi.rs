//! The OpenAPI document against the server that it describes, and the page that shows it.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use super::answers::{id_of, shell};
use super::media::PNG;
use super::{assert_refused, echo, say, with};
use crate::harness::{Client, Home, Stream};

/// Whether `value` fits `schema`, for the keywords that the document uses.
fn fits(document: &Value, schema: &Value, value: &Value) -> bool {
    if let Some(target) = schema["$ref"].as_str() {
        return fits(document, document.pointer(&target[1..]).expect("the reference resolves"), value);
    }
    let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let is_a = |name: &Value| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    let fits = |schema: &Value, value: &Value| fits(document, schema, value);
    (schema["type"].is_null() || is_a(&schema["type"]) || list("type").any(is_a))
        && (schema["enum"].is_null() || list("enum").any(|choice| choice == value))
        && (schema["oneOf"].is_null() || list("oneOf").filter(|choice| fits(choice, value)).count() == 1)
        && list("allOf").all(|part| fits(part, value))
        && list("required").all(|name| value.get(name.as_str().unwrap()).is_some())
        && value.as_array().into_iter().flatten().all(|item| fits(&schema["items"], item))
        && value.as_object().into_iter().flatten().all(|(name, item)| fits(&schema["properties"][name], item))
}

/// Calls documented operations, and holds each exchange to the document.
struct Tour {
    stranger: Client,
    document: Value,
    visited: BTreeSet<(String, String)>,
}

impl Tour {
    /// `route` is `METHOD PATH`, with any query.
    async fn visit(&mut self, route: &str, id: &str, body: Option<Value>) -> Value {
        let (method, target) = route.split_once(' ').unwrap();
        let (path, verb) = (target.split('?').next().unwrap(), method.to_lowercase());
        self.visited.insert((path.into(), verb.clone()));
        let operation = &self.document["paths"][path][verb];
        let check = |part: &Value, media_type: &str, value: &Value| {
            let schema = &part["content"][media_type]["schema"];
            assert!(schema.is_object() && fits(&self.document, schema, value), "{route}: {value}");
        };
        body.iter().for_each(|body| check(&operation["requestBody"], "application/json", body));
        let request = |client: &Client| {
            let request = client.outside_api(method.parse().unwrap(), &target.replace("{id}", id));
            body.iter().fold(request, |request, body| request.json(body))
        };

        if operation["security"].is_null() {
            let refusal = Client::send(request(&self.stranger)).await;
            check(&operation["responses"]["default"], "application/json", &refusal.1);
            assert_refused(refusal, 401, "unauthorized", "key");
        }
        let request = request(&self.stranger.with_key("k"));
        if operation["responses"]["200"]["content"]["text/event-stream"].is_object() {
            for frame in Stream::open(request).await.rest().await {
                let event = json!({"type": frame.kind, "data": frame.data});
                check(&operation["responses"]["200"], "text/event-stream", &event);
            }
            return Value::Null;
        }
        let (status, reply) = Client::send(request).await;
        let documented = &operation["responses"][status.to_string()];
        assert!(documented.is_object(), "{route}: {status} {reply}");
        if !reply.is_null() {
            check(documented, "application/json", &reply);
        }
        reply
    }
}

#[tokio::test]
async fn every_operation_behaves_as_documented_and_needs_the_key() {
    let model = shell();
    let home = Home::new(&model).set("API_AUTH_KEY", "k");
    let omni = home.serve().await;
    let (_, document) = omni.get("/openapi.json").await;
    let mut tour = Tour { stranger: Client::clone(&omni), document, visited: BTreeSet::new() };

    let ask = with(say("echo hi"), json!({"mode": "ask", "budget": {"max_steps": 5}}));
    let run = tour.visit("POST /api/v1/agent/run", "", Some(ask)).await;
    let (id, call) = (id_of(&run), &run["pending"][0]["tool_call_id"]);
    let always = json!({"tool_call_id": call, "approve": true, "scope": "always", "prefix": "echo"});
    let blocks = json!([
        {"type": "text", "text": "true"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        {"type": "image_url", "image_url": {"url": format!("{}/a.png", model.url())}},
    ]);
    let options = json!({"reasoning_effort": "low", "temperature": 0.5, "max_tokens": 99});
    let full = json!({"message": blocks, "session_id": "s", "output_schema": {}, "config": options});
    for (route, id, body) in [
        ("GET /api/v1/runs/{id}", id, None),
        ("POST /api/v1/runs/{id}/answer", id, Some(always)),
        ("GET /api/v1/runs/{id}/events", id, None),
        ("POST /api/v1/agent/run/stream", "", Some(say("echo again"))),
        ("POST /api/v1/agent/run", "", Some(say("false"))),
        ("POST /api/v1/agent/run", "", Some(with(full, options))),
        ("POST /api/v1/sessions/{id}/compact", "s", Some(json!({}))),
        ("POST /api/v1/runs", "", Some(say("sleep 300"))),
        ("POST /api/v1/agent/cancel", "", Some(json!({"session_id": "s"}))),
        ("POST /api/v1/runs/{id}/cancel", id, None),
        ("GET /api/v1/runs?limit=1", "", None),
        ("GET /api/v1/approvals", "", None),
        ("DELETE /api/v1/approvals?tool=bash&prefix=echo", "", None),
        ("GET /api/v1/sessions", "", None),
        ("GET /api/v1/sessions/{id}", "s", None),
        ("POST /api/v1/sessions/{id}/fork", "s", Some(json!({}))),
        ("DELETE /api/v1/sessions/{id}", "s", None),
        ("GET /api/v1/agents", "", None),
        ("GET /api/v1/actors", "", None),
        ("GET /api/v1/tools/", "", None),
        ("GET /health", "", None),
        ("GET /", "", None),
    ] {
        tour.visit(route, id, body).await;
    }

    let paths = tour.document["paths"].as_object().unwrap().iter();
    let operations = paths
        .flat_map(|(path, item)| item.as_object().unwrap().keys().map(|verb| (path.clone(), verb.clone())));
    assert_eq!(tour.visited, operations.collect());
}

#[tokio::test]
async fn the_docs_page_and_all_that_it_loads_come_from_the_server() {
    let model = echo();
    let home = Home::new(&model).set("API_AUTH_KEY", "k");
    let omni = home.serve().await;

    let page = omni.outside_api(Method::GET, "/docs/").send().await.unwrap();
    assert!(page.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'self'"));
    let (base, html) = (page.url().clone(), page.text().await.unwrap());
    let links: Vec<&str> =
        html.split('"').filter(|value| value.starts_with("docs/") || value.starts_with("./")).collect();
    assert_eq!(links.len(), 4, "{html}");
    for link in links {
        let file = omni.outside_api(Method::GET, base.join(link).unwrap().path()).send().await.unwrap();
        assert!(file.status() == 200 && file.content_length() > Some(100), "{link}");
    }
}
