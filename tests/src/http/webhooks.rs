//! Announcements to the operator's address.

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use ring::hmac;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::answers::{answer, shell};
use super::{echo, say};
use crate::harness::{Home, soon};
use crate::provider::Server;

const SECRET: &str = "a secret to sign with";
const PATH: &str = "/hook/token-91c4";

/// A delivery whose signature has been checked. It hangs until it is given a status.
struct Delivery {
    id: String,
    body: Value,
    status: oneshot::Sender<u16>,
}

impl Delivery {
    fn reply(self, status: u16) -> (String, Value) {
        self.status.send(status).unwrap();
        (self.id, self.body)
    }
}

struct Receiver(mpsc::UnboundedReceiver<(Uri, HeaderMap, String, oneshot::Sender<u16>)>);

impl Receiver {
    async fn start(model: &Server) -> (Self, Home) {
        let (sender, deliveries) = mpsc::unbounded_channel();
        let app = Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: String| {
            let (reply, status) = oneshot::channel();
            let _ = sender.send((uri, headers, body, reply));
            (StatusCode::from_u16(status.await.unwrap_or(500)).unwrap(), [("location", "/elsewhere")])
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}{PATH}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, app).into_future());
        (Self(deliveries), Home::new(model).set("WEBHOOK_URL", url).set("WEBHOOK_SECRET", SECRET))
    }

    async fn next(&mut self) -> Delivery {
        let (uri, headers, body, status) = soon(self.0.recv()).await.unwrap();
        assert_eq!(uri, PATH);
        let header = |name: &str| headers[name].to_str().unwrap();
        let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), signed.as_bytes());
        assert_eq!(header("webhook-signature"), format!("v1,{}", BASE64_STANDARD.encode(tag)));
        Delivery { id: header("webhook-id").into(), body: serde_json::from_str(&body).unwrap(), status }
    }
}

#[tokio::test]
async fn waiting_and_ending_are_announced_and_signed() {
    let model = shell();
    let (mut receiver, home) = Receiver::start(&model).await;
    let omni = home.serve().await;

    let run = omni.run(json!({"message": "true", "mode": "ask", "user_id": "ann"})).await;
    let (first_id, waiting) = receiver.next().await.reply(204);
    assert_eq!(json!([waiting["type"], waiting["data"]["user_id"]]), json!(["run.waiting", "ann"]));
    assert_eq!(waiting["data"]["pending"], run["pending"]);

    answer(&omni, &waiting["data"], 0, json!({"approve": true})).await;
    let (second_id, ended) = receiver.next().await.reply(200);
    assert_eq!(json!([ended["type"], ended["data"]["message"]]), json!(["run.completed", "Done."]));
    assert_ne!(first_id, second_id);
}

#[tokio::test]
async fn a_hanging_or_failing_delivery_holds_up_no_other_and_is_retried() {
    let model = echo();
    let (mut receiver, home) = Receiver::start(&model).await;
    let omni = home.serve().await;

    omni.run(say("slow")).await;
    let hanging = receiver.next().await;
    omni.run(say("quick")).await;
    assert_eq!(receiver.next().await.reply(200).1["data"]["message"], "re: quick");

    let failed = hanging.reply(307);
    assert_eq!(receiver.next().await.reply(200), failed);
    let (_, log) = omni.terminate().await;
    assert!(log.contains("307") && !log.contains(PATH) && !log.contains(SECRET), "{log}");
}

#[tokio::test]
async fn what_was_not_delivered_is_sent_after_a_crash() {
    let model = echo();
    let (mut receiver, home) = Receiver::start(&model).await;
    let omni = home.serve().await;
    omni.run(say("Hi")).await;
    let cut_off = receiver.next().await;
    omni.kill().await;

    let _omni = home.serve().await;
    assert_eq!(receiver.next().await.reply(200), (cut_off.id, cut_off.body));
}

#[tokio::test]
async fn a_backlog_of_many_pages_is_delivered_once_each() {
    let model = echo();
    let (mut receiver, home) = Receiver::start(&model).await;
    let omni = home.serve().await;

    let mut runs = Vec::new();
    for _ in 0..30 {
        runs.extend(join_all((0..10).map(|_| omni.start(json!({"message": "Hi"})))).await);
    }
    while !runs.is_empty() {
        let (_, body) = receiver.next().await.reply(200);
        let known = runs.iter().position(|run| body["data"]["run_id"] == *run);
        runs.swap_remove(known.expect("a run that was not announced before"));
    }
}

#[tokio::test]
async fn a_garbled_secret_stops_the_start() {
    let model = echo();
    let home = Receiver::start(&model).await.1.set("WEBHOOK_SECRET", "whsec_not base64");
    let output = soon(home.serve_command().output()).await.unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && complaint.contains("WEBHOOK_SECRET"), "{complaint}");
}
