//! Describes a command and starts it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr};
use rustix::process::{Signal, WaitOptions, kill_process, waitpid};
use tokio::net::unix::pipe::Receiver;
use tokio::sync::oneshot;

use crate::process::{Pipes, Process};
use crate::supervisor::{DESCRIPTORS, Mechanism, Supervisor};
use crate::{Confinement, environment, launch};

/// The longest script. Linux takes no longer argument.
pub const MAX_SCRIPT_BYTES: usize = 128 * 1024 - 1;

/// Why a command did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("The command is over {MAX_SCRIPT_BYTES} bytes long. Put it in a file, and run that.")]
    TooLong,
    #[error("The command holds a NUL character. Write it as an escape, as in printf '\\0'.")]
    Nul,
    #[error("bash was not found. Install it, or add its folder to PATH.")]
    NoBash,
    #[error("The folder to run the command in does not exist.")]
    NoFolder,
    #[error("The command could not start: {0}")]
    Io(#[from] io::Error),
}

/// A bash script to run with empty input, no terminal and no secrets in its environment.
#[derive(Clone, Debug)]
pub struct Command {
    script: String,
    folder: PathBuf,
    timeout: Duration,
    variables: Vec<(OsString, OsString)>,
    confinement: Option<Confinement>,
}

impl Command {
    pub fn new(script: impl Into<String>, folder: impl Into<PathBuf>) -> Self {
        Self {
            script: script.into(),
            folder: folder.into(),
            timeout: Duration::MAX,
            variables: Vec::new(),
            confinement: None,
        }
    }

    /// Kills the command if it runs this long. By default there is no limit.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets these in its environment, over the usual ones.
    #[must_use]
    pub fn variables(self, variables: Vec<(OsString, OsString)>) -> Self {
        Self { variables, ..self }
    }

    /// Makes its folder, which must be given by its real name, the workspace of a sandbox. Where that cannot
    /// be done, the command does not start.
    #[must_use]
    pub fn confined(self, confinement: Confinement) -> Self {
        Self { confinement: Some(confinement), ..self }
    }

    pub async fn start(self) -> Result<Process, StartError> {
        self.start_with(None).await
    }

    /// Without a `mechanism`, uses the best one that works here.
    pub(crate) async fn start_with(self, mechanism: Option<Mechanism>) -> Result<Process, StartError> {
        if self.script.len() > MAX_SCRIPT_BYTES {
            return Err(StartError::TooLong);
        }
        if self.script.contains('\0') {
            return Err(StartError::Nul);
        }
        if !self.folder.is_dir() {
            return Err(StartError::NoFolder);
        }
        let (watched, lifeline) = io::pipe()?;
        let (stdout, to_stdout) = pipe_to_us()?;
        let (stderr, to_stderr) = pipe_to_us()?;
        let (status, to_status) = pipe_to_us()?;
        let null = File::options().write(true).open("/dev/null")?;
        let supervisor = Supervisor {
            bash: find_bash().ok_or(StartError::NoBash)?,
            script: self.script,
            folder: self.folder,
            environment: environment::for_commands(self.variables, self.confinement.is_some()),
            confinement: self.confinement,
            descriptors: [raise(watched)?, to_stdout, raise(null)?, to_status, to_stderr],
        };

        let (report_start, started) = oneshot::channel();
        let (wanted, unwanted) = oneshot::channel();
        let (alive, gone) = oneshot::channel();
        // A thread of its own reaps the supervisor even after the runtime has shut down.
        std::thread::Builder::new().name("omni-command".into()).spawn(move || {
            let launched = launch::launch(&supervisor, mechanism);
            let is_confined = supervisor.confinement.is_some();
            drop(supervisor);
            let pid = launched.as_ref().ok().copied();
            let _ = report_start.send(launched);
            if let Some(pid) = pid.filter(|_| is_confined) {
                // A command can tamper with its supervisor, so its end is not left to that.
                let _ = unwanted.blocking_recv();
                let _ = kill_process(pid, Signal::KILL);
            }
            if pid.is_some() {
                let _ = retry_on_intr(|| waitpid(pid, WaitOptions::empty()));
            }
            let _ = alive.send(());
        })?;
        started.await.map_err(io::Error::other)??;
        Ok(Process::new(Pipes { lifeline: (lifeline, wanted), stdout, stderr, status }, gone, self.timeout))
    }
}

fn pipe_to_us() -> io::Result<(Receiver, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok((Receiver::from_owned_fd(reader.into())?, raise(writer)?))
}

fn raise(descriptor: impl Into<OwnedFd>) -> io::Result<OwnedFd> {
    Ok(fcntl_dupfd_cloexec(descriptor.into(), DESCRIPTORS)?)
}

fn find_bash() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute()).chain(["/bin".into()]);
    folders.map(|folder| folder.join("bash")).find(|bash| bash.is_file())
}
