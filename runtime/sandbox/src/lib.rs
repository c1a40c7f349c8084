//! Runs the commands of Omni Agent so that they get no secrets and none outlives its caller.
//!
//! A command runs under a small supervisor, which waits on a pipe whose other end only we hold. When that
//! end closes, because a [`Process`] is dropped or because we die, the supervisor ends all that the
//! command started. On Linux, a [`Confinement`] also limits its files, network and system calls.

mod command;
#[cfg(target_os = "linux")]
mod confine;
mod environment;
mod launch;
pub mod names;
mod process;
mod sandbox;
mod supervisor;
#[cfg(test)]
mod tests;

pub use command::{Command, MAX_SCRIPT_BYTES, StartError};
pub use process::{Ending, Event, Process, Stream};
pub use sandbox::{Confinement, Grants, Sandbox, obstacle};
