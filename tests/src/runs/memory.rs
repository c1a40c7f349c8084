//! Memory levels off, whatever commands print and however clients behave.
#![cfg(target_os = "linux")]

use futures_util::future::join_all;
use serde_json::json;

use super::go;
use crate::harness::{Client, Home, Served};
use crate::provider::{Server, Step};

fn memory_mib(omni: &Served, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", omni.pid().as_raw_nonzero())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
}

async fn short_sessions(omni: &Client, count: usize) {
    const CLIENTS: usize = 20;
    let client = async |_| {
        for _ in 0..count / CLIENTS {
            assert_eq!(omni.run(json!({"message": "x".repeat(4000)})).await["message"], "Done.");
        }
    };
    join_all((0..CLIENTS).map(client)).await;
}

async fn assert_level(output_bytes: u64, sessions: usize) {
    let model = Server::respond(move |request| match (request.last_user(), request.round()) {
        ("Go", 0) => {
            Step::call("bash", json!({"command": format!("yes 0123456789 | head -c {output_bytes}")}))
        }
        _ => Step::text("Done."),
    });
    let home = Home::new(&model);
    let omni = home.serve().await;
    short_sessions(&omni, 400).await;
    let warm = memory_mib(&omni, "VmHWM:");

    let mut never_read = omni.stream(go()).await;
    let run = never_read.next().await.unwrap().data["run_id"].as_str().unwrap().to_owned();
    short_sessions(&omni, sessions).await;
    assert_eq!(omni.settled(&run).await["message"], "Done.");

    let peak = memory_mib(&omni, "VmHWM:");
    println!(
        "{output_bytes} bytes of output and {sessions} sessions: {warm} MiB warm, {peak} MiB at the peak"
    );
    assert!(peak < warm + 24, "memory grew from {warm} to {peak} MiB");
    let loaded = omni.get("/actors").await.1.to_string().matches(r#""kind":"session""#).count();
    assert!((1..=100).contains(&loaded), "{loaded} sessions are still loaded");
}

#[tokio::test]
async fn a_flood_of_output_and_a_client_that_never_reads_cost_no_memory() {
    assert_level(100_000_000, 600).await;
}

#[tokio::test]
#[ignore = "takes a minute or two; CI runs it"]
async fn memory_is_level_after_a_gigabyte_of_output_and_ten_thousand_sessions() {
    assert_level(1_000_000_000, 10_000).await;
}
