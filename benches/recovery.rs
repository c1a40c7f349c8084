//! How fast runs stop when cancelled, and move again after `kill -9`. `docs/performance.md` has the figures.

#![allow(clippy::expect_used, reason = "a benchmark that cannot run has nothing to report")]

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use omni_tests::harness::Home;
use omni_tests::provider::{Gate, Server, Step};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

const CANCELS: usize = 200;
const INTERRUPTED_RUNS: usize = 1000;
const RESTARTS: usize = 5;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).expect("a socket for each run");
    report("cancel during a model call", cancel_model_calls().await);
    report("cancel during a command", cancel_commands().await);
    report("restart with 1,000 interrupted runs", restarts().await);
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    println!(
        "{what}: median {:.1?}, worst {:.1?}, of {}",
        times[times.len() / 2],
        times[times.len() - 1],
        times.len()
    );
}

/// From the request until the stream has ended and the provider has seen its connection close.
async fn cancel_model_calls() -> Vec<Duration> {
    let model = Server::script([]);
    let home = Home::new(&model);
    let (omni, mut times) = (home.serve().await, Vec::new());
    for _ in 0..CANCELS {
        let gate = Gate::new();
        model.push(Step::text("A long answer").chunks(3).hold(&gate, 1));
        let mut stream = omni.stream(json!({"message": "Go", "session_id": "s"})).await;
        stream.until("content").await;
        let started = Instant::now();
        omni.post("/agent/cancel", json!({"session_id": "s"})).await;
        tokio::join!(stream.until("cancelled"), gate.hung_up());
        times.push(started.elapsed());
    }
    times
}

/// From the request until the stream has ended and the command's process has let go of a lock.
async fn cancel_commands() -> Vec<Duration> {
    let model = Server::respond(|_| {
        Step::call("bash", json!({"command": "flock lock sh -c 'echo held; sleep 300'"}))
    });
    let home = Home::new(&model);
    home.write("lock", "");
    let (omni, mut times) = (home.serve().await, Vec::new());
    for _ in 0..CANCELS {
        let mut stream = omni.stream(json!({"message": "Go", "session_id": "s"})).await;
        stream.until("tool_output").await;
        let started = Instant::now();
        omni.post("/agent/cancel", json!({"session_id": "s"})).await;
        stream.until("cancelled").await;
        std::fs::File::open(home.workspace().join("lock")).and_then(|file| file.lock()).expect("the lock");
        times.push(started.elapsed());
    }
    times
}

/// From starting the process until the provider has a new request from every run.
async fn restarts() -> Vec<Duration> {
    let gate = Gate::new();
    let held = gate.clone();
    let model = Server::respond(move |request| match request.round() {
        0..3 => Step::call("read_file", json!({"path": "notes"})),
        _ => Step::text("Done.").hold_headers(&held),
    });
    let home = Home::new(&model);
    home.write("notes", "a line of the notes, to be read three times by each run\n".repeat(75));
    let (mut omni, mut times) = (home.serve().await, Vec::new());
    let starts = stream::iter(0..INTERRUPTED_RUNS).map(|_| omni.start(json!({"message": "Go"})));
    let runs: Vec<_> = starts.buffer_unordered(32).collect().await;
    gate.reached_by(INTERRUPTED_RUNS).await;
    for restart in 1..=RESTARTS {
        omni.kill().await;
        let started = Instant::now();
        omni = home.serve().await;
        gate.reached_by((restart + 1) * INTERRUPTED_RUNS).await;
        times.push(started.elapsed());
    }
    gate.release();
    for run in runs {
        assert_eq!(omni.settled(&run).await["message"], "Done.");
    }
    times
}
