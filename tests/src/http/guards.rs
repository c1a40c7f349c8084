//! What keeps strangers and web pages out. Foreign names appear only in headers.

use reqwest::Method;
use serde_json::json;

use super::{assert_refused, echo, say};
use crate::harness::{Client, Home, soon};

async fn status_with(omni: &Client, header: &str, value: &str) -> u16 {
    Client::send(omni.request(Method::GET, "/runs").header(header, value)).await.0
}

#[tokio::test]
async fn a_public_address_needs_a_key() {
    let model = echo();
    let home = Home::new(&model).set("SERVER_HOST", "0.0.0.0");
    let output = soon(home.serve_command().output()).await.unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && complaint.contains("API_AUTH_KEY"), "{complaint}");
}

#[tokio::test]
async fn only_loopback_and_listed_hosts_are_served_and_with_a_key_any_address() {
    let model = echo();
    let home = Home::new(&model).set("ALLOWED_HOSTS", "omni.example, proxy.example:8443");
    let open = home.serve().await;
    let home = home.set("API_AUTH_KEY", "k");
    let keyed = home.serve().await;

    for (host, without_key, with_key) in [
        ("LocalHost:9", 200, 200),
        ("127.0.0.1", 200, 200),
        ("[::1]", 200, 200),
        ("[::1]:8000", 200, 200),
        ("Omni.example:444", 200, 200),
        ("proxy.example:8443", 200, 200),
        ("proxy.example", 403, 403),
        ("192.0.2.7:8000", 403, 200),
        ("0.0.0.0:8000", 403, 200),
        ("other.example", 403, 403),
        ("localhost.other.example", 403, 403),
        ("127.0.0.1.other.example", 403, 403),
    ] {
        assert_eq!(status_with(&open, "host", host).await, without_key, "{host}");
        assert_eq!(status_with(&keyed.with_key("k"), "host", host).await, with_key, "{host}");
    }
    let foreign = open.outside_api(Method::GET, "/docs").header("host", "other.example");
    assert_refused(Client::send(foreign).await, 403, "forbidden", "ALLOWED_HOSTS");
}

#[tokio::test]
async fn another_sites_page_can_start_nothing() {
    let model = echo();
    let home = Home::new(&model);
    let omni = home.serve().await;
    let post = || omni.request(Method::POST, "/runs");

    for origin in ["https://other.example", "null", "http://127.0.0.1:1", ""] {
        let request = post().header("origin", origin).json(&say("Hi"));
        assert_refused(Client::send(request).await, 403, "forbidden", "ALLOWED_ORIGINS");
    }
    let forms = ["text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"];
    for request in forms.map(|form| post().header("content-type", form)).into_iter().chain([post()]) {
        let reply = Client::send(request.body(say("Hi").to_string())).await;
        assert_refused(reply, 415, "invalid_request", "application/json");
    }
    assert_eq!(omni.get("/runs").await.1["runs"], json!([]));
    assert_eq!(Client::send(post().header("origin", omni.url()).json(&say("Hi"))).await.0, 202);
}

#[tokio::test]
async fn a_listed_origin_gets_a_preflight_and_can_read_refusals() {
    let (model, origin) = (echo(), "https://app.example");
    let home = Home::new(&model).set("ALLOWED_ORIGINS", origin).set("API_AUTH_KEY", "k");
    let omni = home.serve().await;
    let preflight = |origin| {
        let request = omni.request(Method::OPTIONS, "/agent/run").header("origin", origin);
        let request = request.header("access-control-request-method", "POST");
        request.header("access-control-request-headers", "content-type,x-api-key").send()
    };

    let allowed = preflight(origin).await.unwrap();
    assert_eq!(allowed.status(), 204);
    assert_eq!(allowed.headers()["access-control-allow-origin"], origin);
    assert_eq!(allowed.headers()["access-control-allow-headers"], "content-type,x-api-key");
    let refused = preflight("http://app.example").await.unwrap();
    assert!(refused.status() == 403 && !refused.headers().contains_key("access-control-allow-origin"));

    let keyless = omni.request(Method::GET, "/runs").header("origin", origin).send().await.unwrap();
    assert_eq!(keyless.status(), 401);
    assert_eq!(keyless.headers()["access-control-allow-origin"], origin);
}

#[tokio::test]
async fn any_origin_means_this_machines_until_there_is_a_key() {
    let model = echo();
    let home = Home::new(&model).set("ALLOWED_ORIGINS", "*");
    let open = home.serve().await;
    let home = home.set("API_AUTH_KEY", "k");
    let keyed = home.serve().await;

    for (origin, without_key, with_key) in
        [("http://localhost:3001", 200, 200), ("https://other.example", 403, 200), ("null", 403, 403)]
    {
        assert_eq!(status_with(&open, "origin", origin).await, without_key, "{origin}");
        assert_eq!(status_with(&keyed.with_key("k"), "origin", origin).await, with_key, "{origin}");
    }
}

#[tokio::test]
async fn a_key_comes_in_either_header_and_is_never_written_down() {
    let (model, key) = (echo(), "operator-key-7f3a");
    let home = Home::new(&model).set("API_AUTH_KEY", key).set("LOG_LEVEL", "trace");
    let omni = home.serve().await;

    assert_eq!(status_with(&omni, "authorization", &format!("bearer {key}")).await, 200);
    assert_eq!(status_with(&omni, "authorization", &format!("Basic {key}")).await, 401);
    for wrong in ["", &key[1..], &format!("{key}0")] {
        assert_refused(omni.with_key(wrong).get("/runs").await, 401, "unauthorized", "X-API-Key");
    }
    assert_eq!(omni.get("/health").await, (200, json!({"status": "healthy"})));
    omni.with_key(key).run(say("Hi")).await;

    assert!(!omni.terminate().await.1.contains(key));
    let mut folders = vec![home.data()];
    while let Some(path) = folders.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => folders.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => assert!(!String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(key)),
        }
    }
}
