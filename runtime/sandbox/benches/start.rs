//! What confinement adds to `true`, in an empty workspace and in one that uses up the search for secrets.

use std::error::Error;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use omni_sandbox::{Command, Confinement, Ending, Event};

const RUNS: usize = 200;

async fn median(command: Command) -> Result<Duration, Box<dyn Error>> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let started = Instant::now();
        let mut process = command.clone().start().await?;
        if process.next_event().await? != Event::Ended(Ending::Exited(0)) {
            return Err("the command failed".into());
        }
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[RUNS / 2])
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let (state, folder) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let workspace = folder.path().canonicalize()?;
    let plain = Command::new("true", &workspace);
    let confinement =
        Confinement { sandbox: Arc::default(), state: Some(state.path().into()), network: false };
    let confined = plain.clone().confined(confinement);
    println!("unconfined: {:?}", median(plain).await?);
    println!("confined: {:?}", median(confined.clone()).await?);
    for file in 0..10_000 {
        let folder = workspace.join((file / 20).to_string());
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{file}.rs")), "")?;
    }
    println!("confined, among 10,000 files: {:?}", median(confined).await?);
    Ok(())
}
