//! Runs the built `omni` binary in a temporary home, and talks to it over HTTP.
//!
//! ```no_run
//! use omni_tests::harness::Home;
//! use omni_tests::provider::{Server, Step};
//! use serde_json::json;
//!
//! # async fn example() {
//! let model = Server::script([Step::text("Hello."), Step::text("Again.")]);
//! let home = Home::new(&model).set("AGENT_MODE", "ask");
//! home.write("a.txt", "in the workspace");
//!
//! let output = home.command(["run", "Hi"]).output().await; // works in `home.workspace()`
//! let omni = home.serve().await; // killed when dropped; `kill` and `terminate` wait for it
//! let mut stream = omni.stream(json!({"message": "Hi", "session_id": "s"})).await;
//! assert_eq!(stream.next().await.unwrap().kind, "run_started");
//! assert_eq!(omni_tests::harness::text_of(&stream.rest().await), "Again.");
//! let (status, body) = omni.with_key("k").get("/runs").await; // paths are under /api/v1
//! # }
//! ```
//!
//! The binary is `OMNI_BIN`, or else the one beside the tests, which `cargo test --workspace` builds.

mod client;
mod stream;

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

pub use client::Client;
use rustix::process::{Pid, Signal, kill_process};
pub use stream::{Frame, Stream, kinds_of, text_of};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use crate::provider::Server;

/// Fails a test that would otherwise hang. It is far longer than anything should take.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), work).await.expect("the event did not come")
}

/// Asks until there is an answer, for state that nothing announces.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    soon(async {
        loop {
            if let Some(found) = probe().await {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await
}

pub fn binary() -> PathBuf {
    std::env::var_os("OMNI_BIN").map(PathBuf::from).unwrap_or_else(|| {
        let tests = std::env::current_exe().expect("the test binary has a path");
        tests.ancestors().nth(2).expect("tests are in target/PROFILE/deps").join("omni")
    })
}

/// A data folder, a workspace and settings, which outlive any one process.
pub struct Home {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Home {
    pub fn new(model: &Server) -> Self {
        model.env().into_iter().fold(Self::without_model(), |home, (name, value)| home.set(name, value))
    }

    pub fn without_model() -> Self {
        let home = Self { folder: TempDir::new().expect("a temporary folder"), variables: Vec::new() };
        std::fs::create_dir(home.workspace()).expect("a workspace");
        home
    }

    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    /// Where `serve` starts. It holds the other two folders.
    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn workspace(&self) -> PathBuf {
        self.root().join("workspace")
    }

    pub fn data(&self) -> PathBuf {
        self.root().join("data")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.workspace().join(path), content).expect("a file in the workspace");
    }

    /// A file of the workspace; empty if there is none.
    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.workspace().join(path)).unwrap_or_default()
    }

    /// The binary, in the workspace, with no input and nothing of the test's environment but `PATH`.
    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(binary());
        command
            .args(arguments)
            .current_dir(self.workspace())
            .env_clear()
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", self.root());
        command.env("OMNI_HOME", self.data()).envs(self.variables.iter().cloned());
        command
    }

    pub async fn serve(&self) -> Served {
        Served::start(self.serve_command()).await
    }

    pub fn serve_command(&self) -> Command {
        let mut command = self.command(["serve", "--port", "0"]);
        command.current_dir(self.root());
        command
    }
}

/// A running `omni serve`. It is also a [`Client`] of itself, with no key.
pub struct Served {
    child: Child,
    client: Client,
    stderr: JoinHandle<String>,
}

impl Served {
    pub async fn start(mut command: Command) -> Self {
        let mut child =
            command.stderr(Stdio::piped()).spawn().expect("the binary is built: `cargo build -p omni`");
        let mut lines = BufReader::new(child.stderr.take().expect("a pipe")).lines();
        let mut log = String::new();
        let url = loop {
            let line =
                soon(lines.next_line()).await.expect("text").unwrap_or_else(|| panic!("serve ended: {log}"));
            match line.strip_prefix("Listening on ") {
                Some(url) => break url.to_owned(),
                None => log += &format!("{line}\n"),
            }
        };
        let stderr = tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                eprintln!("serve: {line}");
                log += &format!("{line}\n");
            }
            log
        });
        Self { child, client: Client::new(url), stderr }
    }

    pub fn pid(&self) -> Pid {
        self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a running server")
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).expect("a signal to our own child");
    }

    /// `kill -9`.
    pub async fn kill(mut self) {
        self.child.kill().await.expect("the server dies");
    }

    /// SIGTERM, then as [`Self::exited`].
    pub async fn terminate(self) -> (ExitStatus, String) {
        self.signal(Signal::TERM);
        self.exited().await
    }

    /// The exit status, and all else that was written to stderr.
    pub async fn exited(mut self) -> (ExitStatus, String) {
        let status = soon(self.child.wait()).await.expect("an exit status");
        (status, soon(self.stderr).await.expect("the log"))
    }
}

impl Deref for Served {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
