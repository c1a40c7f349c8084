//! Runs the commands of Omni Agent so that they get no secrets and none outlives its caller.
//!
//! A command runs under a small supervisor, which waits on a pipe whose other end only we hold. When that
//! end closes, because a [`Process`] is dropped or because we die, the supervisor ends all that the
//! command started. A command's access to files and the network is not limited.

mod command;
mod environment;
mod launch;
mod process;
mod supervisor;
#[cfg(test)]
mod tests;

pub use command::{Command, MAX_SCRIPT_BYTES, StartError};
pub use process::{Ending, Event, Process, Stream};
