//! The actors and their supervision. `docs/architecture.md` draws the tree.

mod brood;
mod command;
mod driver;
mod gateway;
mod journal;
mod patrol;
mod registry;
mod session;
mod sessions;
mod supervisor;
mod tool_provider;

use std::time::Duration;

pub(crate) use command::{Command, Delivery, Outcome, dispatch};
pub(crate) use driver::AgentMessage;
pub(crate) use journal::{JournalMessage, Receipt};
use ractor::{ActorId, SupervisionEvent};
pub use registry::ActorInfo;
pub(crate) use registry::Registry;
pub(crate) use session::SessionMessage;
pub(crate) use sessions::{Resident, SessionsMessage};
pub(crate) use supervisor::start;
pub(crate) use tool_provider::ToolJob;

/// A child that has ended, with its panic if it had one.
struct Exit {
    actor: ActorId,
    panic: Option<String>,
}

impl Exit {
    fn of(event: SupervisionEvent) -> Option<Self> {
        match event {
            SupervisionEvent::ActorFailed(cell, error) => {
                Some(Self { actor: cell.get_id(), panic: Some(error.to_string()) })
            }
            SupervisionEvent::ActorTerminated(cell, ..) => Some(Self { actor: cell.get_id(), panic: None }),
            _ => None,
        }
    }
}

/// The wait before restart number `restarts`, from 1: 20 ms, doubling up to about a second.
fn backoff(restarts: u32) -> Duration {
    Duration::from_millis(10 << restarts.min(7))
}
