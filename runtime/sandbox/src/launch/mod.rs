//! Starts a supervisor. This module holds all of the crate's unsafe code.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod jail;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::io;
use std::os::fd::RawFd;

use rustix::process::Pid;

use crate::supervisor::{Mechanism, Supervisor};

/// Blocks until the supervisor runs. The calling thread must exist for this alone: its signals get blocked.
pub(crate) fn launch(supervisor: &Supervisor, mechanism: Option<Mechanism>) -> io::Result<Pid> {
    match mechanism {
        #[cfg(target_os = "linux")]
        None => linux::launch_best(supervisor),
        #[cfg(target_os = "linux")]
        Some(mechanism @ (Mechanism::Namespace | Mechanism::Reaper)) => {
            linux::launch(supervisor, mechanism).map_err(|failure| failure.error)
        }
        #[cfg(any(test, not(target_os = "linux")))]
        _ => portable::launch(supervisor),
    }
}

/// In a new process: leaves our terminal and process group, and numbers `descriptors` from 0.
///
/// # Safety
///
/// The process must be about to exec, since this replaces descriptors that others may own.
unsafe fn detach(descriptors: &[RawFd]) -> io::Result<()> {
    rustix::process::setsid()?;
    // SAFETY: `dup2` touches no memory, and by the contract above nothing uses the old descriptors again.
    descriptors.iter().zip(0..).try_for_each(|(&from, to)| check(unsafe { libc::dup2(from, to) }).map(drop))
}

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
