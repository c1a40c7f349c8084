//! Requests to a server under test.

use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::{Stream, eventually, soon};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    key: Option<String>,
}

impl Client {
    /// `url` has no path.
    pub fn new(url: String) -> Self {
        #[allow(deprecated, reason = "ring is the one back end that the workspace builds")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("an HTTP client");
        Self { http, url, key: None }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self.clone() }
    }

    /// A request for a path from the server's root.
    pub fn outside_api(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        self.key.iter().fold(request, |request, key| request.header("x-api-key", key))
    }

    /// A request for a path under `/api/v1`, as are those of all the methods below.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.outside_api(method, &format!("/api/v1{path}"))
    }

    /// The status and the JSON body, which is null if there is none.
    pub async fn send(request: RequestBuilder) -> (u16, Value) {
        let response = soon(request.send()).await.expect("a response");
        let status = response.status().as_u16();
        let body = soon(response.text()).await.expect("a body");
        let json = if body.is_empty() { Ok(Value::Null) } else { serde_json::from_str(&body) };
        (status, json.unwrap_or_else(|_| panic!("not JSON: {body}")))
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        Self::send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        Self::send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> (u16, Value) {
        Self::send(self.request(Method::DELETE, path)).await
    }

    /// The body from the blocking route, which must answer 200.
    pub async fn run(&self, body: Value) -> Value {
        let (status, body) = self.post("/agent/run", body).await;
        assert_eq!(status, 200, "{body}");
        body
    }

    /// The id from `POST /runs`, which must answer 202.
    pub async fn start(&self, body: Value) -> String {
        let (status, body) = self.post("/runs", body).await;
        assert_eq!(status, 202, "{body}");
        body["run_id"].as_str().expect("a run id").to_owned()
    }

    pub async fn stream(&self, body: Value) -> Stream {
        Stream::open(self.request(Method::POST, "/agent/run/stream").json(&body)).await
    }

    /// A run's events, from the start or after an id.
    pub async fn events(&self, run: &str, after: Option<&str>) -> Stream {
        let request = self.request(Method::GET, &format!("/runs/{run}/events"));
        Stream::open(after.iter().fold(request, |request, id| request.header("last-event-id", *id))).await
    }

    /// `GET /runs/{run}`, once the run has ended or waits for a person.
    pub async fn settled(&self, run: &str) -> Value {
        eventually(async || {
            let (status, body) = self.get(&format!("/runs/{run}")).await;
            assert_eq!(status, 200, "{body}");
            (body["status"] != "queued" && body["status"] != "running").then_some(body)
        })
        .await
    }
}
