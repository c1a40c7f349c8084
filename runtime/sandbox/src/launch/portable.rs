//! Starts a supervisor with nothing but POSIX.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Pid;

use crate::supervisor::{Mechanism, Supervisor};

pub(super) fn launch(supervisor: &Supervisor) -> io::Result<Pid> {
    if supervisor.confinement.is_some() {
        return Err(io::Error::other("the sandbox needs Linux"));
    }
    let descriptors = supervisor.descriptors.each_ref().map(AsRawFd::as_raw_fd);
    let mut command = Command::new(&supervisor.bash);
    command.args(supervisor.arguments(Mechanism::Tree)).current_dir(&supervisor.folder);
    command.env_clear().envs(supervisor.environment.iter());
    // SAFETY: the closure runs just before exec, and neither allocates nor locks.
    unsafe {
        command.pre_exec(move || {
            // A host that was started in the background ignores these, and a command would inherit that.
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
            super::detach(&descriptors)
        })
    };
    command.spawn().map(|child| Pid::from_child(&child))
}
