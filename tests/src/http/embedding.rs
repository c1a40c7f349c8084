//! The router inside a host's own application.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use omni::ApiOptions;
use omni_agent::testing::{self, ScriptedModel};
use omni_agent::{Agent, Content, Hooks, Refusal, RunInfo, System, SystemBuilder, async_trait};
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::Barrier;

use super::{assert_refused, post_raw, say, status_of, with};
use crate::harness::{Client, eventually, soon};

fn builder() -> SystemBuilder {
    let agent =
        |name: &'static str| Agent::new(ScriptedModel::from_fn(move |_| Ok(testing::say(name)))).name(name);
    System::builder().agent(agent("first")).agent(agent("second"))
}

async fn host(app: Router) -> Client {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    Client::new(url)
}

#[tokio::test]
async fn a_host_nests_or_merges_the_router_beside_its_own_routes() {
    let system = builder().in_memory().await.unwrap();
    let limited = ApiOptions {
        user_keys: vec![omni::UserKey { user: "ann".into(), key: "a".into() }],
        user_agents: vec![omni::UserAgents { user: "ann".into(), agents: vec!["second".into()] }],
        ..ApiOptions::default()
    };
    let app = Router::new()
        .route("/own", get("1"))
        .fallback("2")
        .nest("/tenants/{tenant}", omni::router(system.clone(), limited))
        .merge(omni::router(system, ApiOptions::default()));
    let merged = host(app).await;

    for (path, body) in [("/own", 1), ("/missing", 2)] {
        let request = merged.outside_api(Method::GET, path).header("origin", "https://other.example");
        assert_eq!(Client::send(request).await, (200, json!(body)));
    }
    assert_eq!(merged.run(json!({"message": "Hi"})).await["message"], "first");
    let folder = with(say("Hi"), json!({"workspace_dir": "."}));
    assert_refused(merged.post("/runs", folder).await, 422, "invalid_request", "workspace_dir");

    let nested = Client::new(format!("{}/tenants/acme", merged.url()));
    assert_eq!(nested.get("/runs").await.0, 401);
    let ann = nested.with_key("a");
    let run = ann.start(say("Hi")).await;
    assert_eq!(ann.settled(&run).await["message"], "second");
}

#[tokio::test]
async fn a_quiet_stream_has_a_heartbeat_and_a_slow_body_times_out() {
    let ask = testing::call("get_user_input", json!({"user_input_fields": [{"field_name": "age"}]}));
    let agent = Agent::new(ScriptedModel::new([ask])).tool(omni_agent::tools::user_input());
    let system = System::builder().agent(agent).in_memory().await.unwrap();
    let run = system.run("Hi").await.unwrap().settle().await.unwrap().run_id;
    let brief = Duration::from_millis(20);
    let options = ApiOptions { heartbeat: brief, body_timeout: brief, ..ApiOptions::default() };
    let omni = host(omni::router(system, options)).await;

    let mut stream = omni.events(run.as_str(), None).await;
    stream.until("waiting").await;
    for _ in 0..3 {
        assert_eq!(stream.next().await.unwrap().kind, ":");
    }
    assert_eq!(
        status_of(&mut post_raw(&omni, "/api/v1/runs", "Content-Length: 9\r\n\r\n{").await).await,
        408
    );
}

/// Meets the test once when a submission has begun, and again to let it go on.
struct Pause(Arc<Barrier>);

#[async_trait]
impl Hooks for Pause {
    async fn before_run(&self, _: &RunInfo, _: &mut Content) -> Result<(), Refusal> {
        self.0.wait().await;
        self.0.wait().await;
        Ok(())
    }
}

#[tokio::test]
async fn a_submission_outlives_its_connection() {
    let meeting = Arc::new(Barrier::new(2));
    let system = builder().hooks(Pause(meeting.clone())).in_memory().await.unwrap();
    let omni = host(omni::router(system, ApiOptions::default())).await;

    let body = say("Hi").to_string();
    let request = format!("Content-Length: {}\r\n\r\n{body}", body.len());
    let mut socket = post_raw(&omni, "/api/v1/agent/run/stream", &request).await;
    soon(meeting.wait()).await;
    socket.shutdown().await.unwrap();
    assert_eq!(soon(socket.read(&mut [0])).await.unwrap(), 0, "the server has dropped the request");
    soon(meeting.wait()).await;

    eventually(async || (omni.get("/sessions/s").await.1["runs"][0]["message"] == "first").then_some(()))
        .await;
}
