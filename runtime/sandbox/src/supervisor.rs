//! The process between us and a command. It is a few lines of bash, so it needs no helper program, no
//! second run of the host's binary and no copy of the host's memory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::{OwnedFd, RawFd};
use std::path::PathBuf;

use crate::Confinement;

/// How the supervisor finds all that a command started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mechanism {
    /// It is process 1 of a PID namespace, so the kernel kills the rest when it exits.
    #[cfg(target_os = "linux")]
    Namespace,
    /// It adopts orphans, and kills its children until it has none.
    #[cfg(target_os = "linux")]
    Reaper,
    /// It kills the command's process group and their descendants. An orphan in another group survives.
    #[cfg(any(test, not(target_os = "linux")))]
    Tree,
}

/// The supervisor's descriptors: the lifeline, the command's stdout, the null device, the pipe for the
/// exit code, and the command's stderr.
pub(crate) const DESCRIPTORS: RawFd = 5;

/// Starts the command, and waits for the lifeline to close. Job control gives the command a process group
/// of its own and keeps bash from making it ignore SIGINT. The traps outlast a script's `kill 0`.
const WATCH: &str = r#"set -m
{ trap : HUP INT QUIT TERM; "$@" 2>&4 3>&- 4>&-; echo $? >&3; } </dev/null &
trap '' HUP INT QUIT TERM; exec >&2 3>&- 4>&-; read
"#;

/// A process can change parents during a scan, so it takes two scans that find nothing.
#[cfg(target_os = "linux")]
const KILL_CHILDREN: &str = r#"kill -9 -$!; SECONDS=0; clean=0
while ((clean++ < 2 && SECONDS < 10)); do for p in /proc/[0-9]*; do
s=; read -rd '' s <$p/stat; [[ $s = *") "?" $$ "* ]] && kill -9 ${p#/proc/} && clean=0
done; done"#;

/// A process is stopped first, so that it neither forks nor orphans its children meanwhile.
#[cfg(any(test, not(target_os = "linux")))]
const KILL_TREE: &str = r#"end() { local p; for p; do kill -STOP $p; end $(pgrep -P $p); kill -9 $p; done; }
end $(pgrep -g $!); kill -9 -$!"#;

/// All that it takes to start a supervisor.
pub(crate) struct Supervisor {
    pub bash: PathBuf,
    pub script: String,
    pub folder: PathBuf,
    pub environment: BTreeMap<OsString, OsString>,
    pub confinement: Option<Confinement>,
    /// Each is numbered [`DESCRIPTORS`] or above, so that moving one into place closes no other.
    pub descriptors: [OwnedFd; DESCRIPTORS as usize],
}

impl Supervisor {
    /// The arguments of `bash`.
    pub(crate) fn arguments(&self, mechanism: Mechanism) -> [OsString; 7] {
        let sweep = match mechanism {
            #[cfg(target_os = "linux")]
            Mechanism::Namespace => "",
            #[cfg(target_os = "linux")]
            Mechanism::Reaper => KILL_CHILDREN,
            #[cfg(any(test, not(target_os = "linux")))]
            Mechanism::Tree => KILL_TREE,
        };
        let watch = [WATCH, sweep].concat();
        let (bash, script) = (self.bash.clone().into(), self.script.clone().into());
        ["-c".into(), watch.into(), "omni-supervisor".into(), bash, "-c".into(), "--".into(), script]
    }
}
