//! What confined commands are granted, and whether this machine can confine them.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, thread};

use crate::{Command, Ending, Event, StartError};

const PROBE_LIMIT: Duration = Duration::from_secs(20);

/// What every command gets besides the usual.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub network: bool,
}

/// The rules that confined commands run under.
#[derive(Debug, Default)]
pub struct Sandbox {
    pub grants: Grants,
    /// Hidden wherever they are, unless one is the workspace itself.
    pub protected: Vec<PathBuf>,
    /// Hidden unless they are in the workspace.
    pub private: Vec<PathBuf>,
}

/// How one command is confined.
#[derive(Clone, Debug)]
pub struct Confinement {
    pub sandbox: Arc<Sandbox>,
    /// Keeps the command's home and temporary folders for the next one. Without it they are in memory.
    pub state: Option<PathBuf>,
    /// Gives this command the network, even if the sandbox does not.
    pub network: bool,
}

/// Why commands cannot be confined here, if they cannot. The first call blocks while it tries one.
pub fn obstacle() -> Option<&'static str> {
    static OBSTACLE: OnceLock<Option<String>> = OnceLock::new();
    let find = || {
        // The caller's thread may already drive a runtime.
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(probe());
        let outcome = thread::Builder::new().spawn(run).map_err(StartError::from).and_then(|thread| {
            thread.join().unwrap_or_else(|_| Err(io::Error::other("the probe crashed").into()))
        });
        outcome.err().map(|error| error.to_string())
    };
    OBSTACLE.get_or_init(find).as_deref()
}

/// Has a confined command write its workspace, and try a secret, a file and a listener that we made.
async fn probe() -> Result<(), StartError> {
    let folder = tempfile::tempdir()?;
    let workspace = folder.path().canonicalize()?.join("workspace");
    fs::create_dir(&workspace)?;
    fs::write(workspace.join(".env"), "\n")?;
    fs::write(folder.path().join("outside"), "")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    let script =
        format!(": >made && ! read <.env && [[ ! -e ../outside ]] && ! : >/dev/tcp/127.0.0.1/{port}");
    let confinement = Confinement { sandbox: Arc::default(), state: None, network: false };
    let mut process =
        Command::new(script, &workspace).confined(confinement).timeout(PROBE_LIMIT).start().await?;
    loop {
        match process.next_event().await? {
            Event::Output(..) => {}
            Event::Ended(Ending::Exited(0)) if workspace.join("made").exists() => return Ok(()),
            Event::Ended(_) => return Err(io::Error::other("a trial of the sandbox failed").into()),
        }
    }
}
