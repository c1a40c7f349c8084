//! Real `kill -9`s, again and again, under load.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::harness::{Client, Home, eventually, soon};
use crate::provider::{Request, Server, Step};

const CLIENTS: usize = 8;
const EFFECTS: usize = 2;

/// Two commands that each append a line of their own to `log`, with a read in between.
fn reply(request: &Request) -> Step {
    let append =
        |n| Step::call("bash", json!({"command": format!("echo {}/{n} >> log", request.last_user())}));
    match request.round() {
        0 => append(0),
        1 => Step::call("glob", json!({"pattern": "none"})),
        2 => append(1),
        _ => Step::text(format!("Did {}", request.last_user())).chunks(3),
    }
}

/// Sends one message after another, to whichever server is up, until there is none. Returns each with its
/// session and its run.
async fn converse(client: usize, mut server: watch::Receiver<Option<Client>>) -> Vec<[String; 3]> {
    let mut acknowledged = Vec::new();
    loop {
        let message = format!("{client}-{}", acknowledged.len());
        let session = format!("{client}-{}", acknowledged.len() / 5);
        let body = json!({"message": message, "session_id": session});
        let submit = async |omni: Client| {
            let request = omni.request(Method::POST, "/runs").header("idempotency-key", &message).json(&body);
            let response = request.send().await.ok()?;
            assert_eq!(response.status(), 202, "{:?}", response.text().await);
            Some(response.json::<Value>().await.ok()?["run_id"].as_str()?.to_owned())
        };
        let Some(run) = persist(&mut server, submit).await else { return acknowledged };
        acknowledged.push([message, session, run.clone()]);
        let follow = async |omni: Client| {
            let events = omni.request(Method::GET, &format!("/runs/{run}/events")).send().await.ok()?;
            events.text().await.ok()
        };
        persist(&mut server, follow).await;
    }
}

async fn persist<T>(
    server: &mut watch::Receiver<Option<Client>>,
    attempt: impl AsyncFn(Client) -> Option<T>,
) -> Option<T> {
    loop {
        let omni = server.borrow_and_update().clone()?;
        if let Some(outcome) = attempt(omni).await {
            return Some(outcome);
        }
        server.changed().await.ok()?;
    }
}

async fn storm(kills: usize, backend: &str) {
    let model = Server::respond(reply);
    let home = Home::new(&model).set("SESSION_BACKEND", backend);
    let mut omni = home.serve().await;
    let server = watch::Sender::new(Some(Client::clone(&omni)));
    let local = tokio::task::LocalSet::new();
    let mut clients = JoinSet::new();
    for client in 0..CLIENTS {
        clients.spawn_local_on(converse(client, server.subscribe()), &local);
    }
    let (omni, acknowledged) = local
        .run_until(async {
            let mut rng = fastrand::Rng::with_seed(9);
            for _ in 0..kills {
                // Mostly once work is under way again, but sometimes in the middle of recovery.
                let target = model.requests().len() + rng.usize(..3 * CLIENTS);
                eventually(async || (model.requests().len() >= target).then_some(())).await;
                tokio::time::sleep(Duration::from_micros(rng.u64(..5000))).await;
                omni.kill().await;
                omni = home.serve().await;
                server.send_replace(Some(Client::clone(&omni)));
            }
            server.send_replace(None);
            (omni, soon(clients.join_all()).await.concat())
        })
        .await;

    let mut told = HashMap::new();
    for [message, _, run] in &acknowledged {
        assert_eq!(omni.settled(run).await["message"], format!("Did {message}"));
    }
    for request in model.requests().iter().filter(|request| request.round() == 3) {
        let results = request.results();
        let known = |back: usize| !results[results.len() - back].starts_with("Outcome unknown");
        told.extend([
            (format!("{}/0", request.last_user()), known(3)),
            (format!("{}/1", request.last_user()), known(1)),
        ]);
        assert_eq!(
            request.users().iter().collect::<HashSet<_>>().len(),
            request.users().len(),
            "a message was doubled"
        );
    }
    let log = home.read("log");
    let done: HashSet<&str> = log.lines().collect();
    assert_eq!(done.len(), log.lines().count(), "an effect was repeated");
    assert!(told.len() >= EFFECTS * acknowledged.len());
    assert!(
        told.iter().all(|(effect, is_known)| !is_known || done.contains(effect.as_str())),
        "an effect was lost"
    );

    let sessions: HashSet<_> = acknowledged.iter().map(|[_, session, _]| session).collect();
    for session in &sessions {
        assert_eq!(omni.run(json!({"message": "last", "session_id": session})).await["message"], "Did last");
    }
    assert_eq!(model.complaints(), Vec::<String>::new());
    let unknown = told.values().filter(|is_known| !**is_known).count();
    println!(
        "{kills} kills on {backend}: {} runs, {} effects, {unknown} reported as unknown",
        acknowledged.len(),
        done.len()
    );
}

#[tokio::test]
async fn a_few_kills_lose_and_repeat_nothing() {
    storm(5, "file").await;
    storm(5, "sled").await;
}

#[tokio::test]
#[ignore = "takes a minute or two; CI runs it"]
async fn two_hundred_kills_lose_and_repeat_nothing() {
    storm(200, "file").await;
}
