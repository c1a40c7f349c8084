use std::net::Ipv4Addr;

use omni_config::{Endpoint, Wire};
use omni_core::Code;
use omni_models::Provider;
use tokio::net::TcpSocket;

use super::conformance::outcome;
use super::{ask, assert_permanent};
use crate::provider::{Server, Step};

#[tokio::test]
async fn a_key_that_the_server_echoes_is_never_shown() {
    let server = Server::builder().key("sk-right").script([]);
    for key in ["sk-wrong-0123456789", "e"] {
        let error = ask(Endpoint { api_key: Some(key.into()), ..server.endpoint() }).await.unwrap_err();
        assert_permanent(
            &error,
            Code::ModelAuth,
            "Incorrect API key provided: [hidden]. Check the key in LLM_API_KEY",
        );
    }
}

#[tokio::test]
async fn credentials_in_the_url_are_sent_but_never_shown() {
    let server = Server::respond(|request| {
        let echo = format!("alice p@ss-word query-token {}", request.headers["authorization"]);
        Step::text("").error_after(0, 400, &echo)
    });
    let base_url = server.url().replace("//", "//alice:p%40ss-word@") + "?key=query-token";
    let error = ask(Endpoint { base_url, ..server.endpoint() }).await.unwrap_err();
    let expected = "/chat/completions answered with an error: [hidden] [hidden] [hidden] Basic [hidden].";
    assert!(error.to_string().starts_with(&(server.url() + expected)), "{error}");
    let sent = &server.requests()[0];
    assert_eq!(sent.path, "/v1/chat/completions?key=query-token");
    assert_eq!(sent.headers["authorization"], "Basic YWxpY2U6cEBzcy13b3Jk");
}

#[test]
fn unusable_settings_are_refused_at_once_and_not_quoted() {
    let usable = Server::script([]).endpoint();
    let base = |url: &str| (Endpoint { base_url: url.into(), ..usable.clone() }, "LLM_API_BASE");
    let key = |key: &str| (Endpoint { api_key: Some(key.into()), ..usable.clone() }, "LLM_API_KEY");
    for (endpoint, setting) in [base("localhost:80"), base("http://a:hush@/"), key("hush\nx"), key("“hush”")]
    {
        let error = Provider::new(endpoint).err().unwrap();
        assert_eq!(error.code, Code::InvalidSettings);
        assert!(error.message.contains(setting) && !error.message.contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn a_wrong_path_names_its_setting_and_the_likely_slip() {
    let server = Server::script([]);
    let cases = [
        (server.url().replace("/v1", ""), "LLM_API_BASE: for most servers it ends in /v1"),
        (server.url() + "/chat/completions", "Remove /chat/completions from LLM_API_BASE"),
    ];
    for (base_url, remedy) in cases {
        let error = ask(Endpoint { base_url, ..server.endpoint() }).await.unwrap_err();
        assert_permanent(&error, Code::ModelUnreachable, remedy);
    }
}

#[tokio::test]
async fn a_server_that_is_not_the_api_names_the_setting() {
    let steps = [
        Step::http(200, "text/html", "\n<!doctype html><p>Welcome"),
        Step::http(404, "text/html", "<html>Gone</html>"),
        Step::http(200, "text/plain", "It works"),
        Step::http(200, "application/json", r#"{"error":"Unexpected endpoint or method."}"#),
    ];
    for step in steps {
        assert_permanent(
            &outcome(Wire::Chat, step).await.unwrap_err(),
            Code::ModelUnreachable,
            "Check LLM_API_BASE",
        );
    }
}

#[tokio::test]
async fn a_refused_connection_names_the_setting() {
    // Bound and not listening, so the port stays ours.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let base_url = format!("http://me:hush@{}/v1?key=hush", socket.local_addr().unwrap());
    let error = ask(Endpoint { base_url, ..Server::script([]).endpoint() }).await.unwrap_err();
    assert_eq!((error.error.code, error.transient), (Code::ModelUnreachable, true));
    let message = error.to_string();
    assert!(message.contains("Check LLM_API_BASE") && !message.contains("hush"), "{message}");
}

#[tokio::test]
async fn a_failed_handshake_names_the_setting() {
    let server = Server::script([]);
    let base_url = server.url().replace("http:", "https:");
    let error = ask(Endpoint { base_url, ..server.endpoint() }).await.unwrap_err();
    assert_permanent(&error, Code::ModelUnreachable, "scheme and host of LLM_API_BASE");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::script([]);
    let target = elsewhere.url() + "/chat/completions";
    let error =
        outcome(Wire::Chat, Step::http(307, "text/plain", "").header("location", &target)).await.unwrap_err();
    assert_permanent(&error, Code::ModelUnreachable, &format!("{target}. Redirects are not followed"));
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn an_endless_error_is_cut_to_one_clean_line() {
    let step = Step::http(400, "text/plain", "é\n\u{1b}[2J".repeat(100_000)).keep_alive_after(1);
    let message = outcome(Wire::Chat, step).await.unwrap_err().to_string();
    assert!(message.len() < 1000 && !message.contains(char::is_control), "{message}");
}
