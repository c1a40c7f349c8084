//! Runs the current test again in a child process, where [`folder`] tells it to play the child's part.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{self, ChildStdin, ChildStdout, Command, Stdio};

use omni_core::Store;
use omni_core::store::{Append, StoreError, StoreResult};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::conformance::samples::*;

const FOLDER_VARIABLE: &str = "OMNI_STORE_TEST_FOLDER";
const REPORT: &str = "the child has done its step";

pub(crate) struct Child {
    process: process::Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Child {
    pub(crate) fn start(folder: &Path) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(FOLDER_VARIABLE, folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { input: process.stdin.take().unwrap(), output, process }
    }

    pub(crate) fn await_report(&mut self) {
        if !self.output.any(|line| line.unwrap().ends_with(REPORT)) {
            panic!("the child failed: {:?}", self.process.stderr.take().map(std::io::read_to_string));
        }
    }

    pub(crate) fn go(&mut self) {
        writeln!(self.input).unwrap();
    }

    pub(crate) fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) fn folder() -> Option<PathBuf> {
    std::env::var_os(FOLDER_VARIABLE).map(PathBuf::from)
}

pub(crate) fn report() {
    println!("{REPORT}");
}

pub(crate) fn await_go() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

/// A whole test: the child writes until the kernel refuses, and goes on once it may. Then it is killed.
pub(crate) async fn outlast_failing_writes<S: Store>(open: impl AsyncFn(PathBuf) -> StoreResult<S>) {
    const LAST: u64 = 100;
    let part = |seq| Append {
        entries: vec![entry(seq, 1, &"x".repeat(20_000)).into()],
        claim: seq == 1,
        durable: seq % 2 == 0,
        ..append("s", 1, seq..=seq)
    };
    let Some(folder) = folder() else {
        let folder = tempfile::tempdir().unwrap();
        let mut child = Child::start(folder.path());
        child.await_report();
        child.kill();
        let entries = open(folder.path().into()).await.unwrap().entries("s").await.unwrap();
        return assert!(entries == (1..=LAST).flat_map(|seq| entries_of(&part(seq))).collect::<Vec<_>>());
    };
    // Unhandled, this signal would end the process at the first refused write.
    let _handler = signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).unwrap();
    let store = open(folder).await.unwrap();
    let unlimited = getrlimit(Resource::Fsize);
    setrlimit(Resource::Fsize, Rlimit { current: Some(600_000), ..unlimited }).unwrap();
    let mut stored = 0;
    let error = loop {
        match store.put(part(stored + 1)).await {
            Ok(()) => stored += 1,
            Err(error) => break error,
        }
        assert!(stored < LAST, "no write failed");
    };
    assert!(matches!(&error, StoreError::Unavailable(cause) if cause.contains("free space")), "{error:?}");

    setrlimit(Resource::Fsize, unlimited).unwrap();
    assert_eq!(store.seqs("s").await.unwrap().len() as u64, stored);
    for seq in stored + 1..=LAST {
        store.put(part(seq)).await.unwrap();
    }
    report();
    await_go();
}
