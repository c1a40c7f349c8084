//! The command line, through the built binary.

mod approvals;
mod chat;
mod context;
mod messages;
mod run;
mod sessions;
mod settings;
mod terminal;

use std::process::{Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::harness::{Home, soon};
use crate::provider::{Gate, Server, Step};

/// A command that has ended.
#[derive(Debug)]
struct Ended {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ended {
    async fn of(child: Child) -> Self {
        let Output { status, stdout, stderr } = soon(child.wait_with_output()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    /// The stdout of a command that succeeded.
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// Asserts the exit code, and words on stderr.
    #[track_caller]
    fn says(self, code: i32, words: &str) -> Self {
        assert!(
            self.code == Some(code) && self.stderr.contains(words),
            "not {code} and {words:?}: {self:#?}"
        );
        self
    }
}

fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("the binary is built")
}

async fn omni(home: &Home, arguments: &[&str]) -> Ended {
    Ended::of(spawn(&mut home.command(arguments))).await
}

async fn piping(home: &Home, arguments: &[&str], input: impl AsRef<[u8]>) -> Ended {
    let mut child = spawn(home.command(arguments).stdin(Stdio::piped()));
    let mut stdin = child.stdin.take().unwrap();
    // A command that refuses its input may not read all of it.
    let feed = async move { drop(stdin.write_all(input.as_ref()).await) };
    tokio::join!(Ended::of(child), feed).0
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_raw(child.id().unwrap().cast_signed()).unwrap(), signal).unwrap();
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn bash(command: &str) -> Step {
    Step::call("bash", json!({"command": command}))
}

fn echoing() -> Server {
    Server::respond(|request| Step::text(format!("Heard {}.", request.last_user())))
}

/// Leaves session `s` with a run that has appended to `effects` and was then killed.
async fn crash_a_run(home: &Home, model: &Server) {
    let gate = Gate::new();
    model.push(bash("echo once >> effects"));
    model.push(Step::text("Lost.").hold_headers(&gate));
    let mut child = spawn(&mut home.command(["run", "--session", "s", "Long job"]));
    soon(gate.reached()).await;
    crate::harness::eventually(async || {
        omni(home, &["sessions", "show", "s"]).await.ok().contains("│ bash").then_some(())
    })
    .await;
    child.kill().await.unwrap();
}
