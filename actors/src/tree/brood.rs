//! The agents that a session or another agent supervises.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use omni_core::AgentPath;
use ractor::{ActorCell, SpawnErr};
use tokio::time::Instant;

use super::registry::Place;
use super::{Exit, backoff, driver};
use crate::log::Log;

#[derive(Default)]
pub(super) struct Brood(BTreeMap<AgentPath, Child>);

#[derive(Default)]
struct Child {
    actor: Option<ActorCell>,
    restarts: u32,
    down_until: Option<Instant>,
}

impl Brood {
    /// Gives each of `paths` an actor, unless it has one or is in its backoff.
    pub(super) async fn start(
        &mut self,
        log: &Arc<Log>,
        parent: ActorCell,
        paths: &[AgentPath],
    ) -> Result<(), SpawnErr> {
        for path in paths {
            let child = self.0.entry(path.clone()).or_default();
            if child.actor.is_none() && child.down_until.is_none_or(|until| until <= Instant::now()) {
                let place = Place { parent: Some(parent.get_id()), restarts: child.restarts };
                child.actor = Some(driver::spawn(log.clone(), path.clone(), parent.clone(), place).await?);
            }
        }
        Ok(())
    }

    /// Ends every child but those in `paths`, which is sorted.
    pub(super) fn keep_only(&mut self, paths: &[AgentPath]) {
        for (_, child) in self.0.extract_if(.., |path, _| paths.binary_search(path).is_err()) {
            child.actor.inspect(ActorCell::kill);
        }
    }

    /// Records that a child has died with its work, and returns how long until it may be started again.
    pub(super) fn bury(&mut self, log: &Arc<Log>, exit: Exit) -> Option<Duration> {
        let is_dead = |child: &Child| child.actor.as_ref().is_some_and(|actor| actor.get_id() == exit.actor);
        let (path, child) = self.0.iter_mut().find(|(_, child)| is_dead(child))?;
        let panic = exit.panic.unwrap_or_else(|| "its actor was killed".into());
        tracing::error!(session = %log.session, agent = %path, panic, "an agent crashed");
        let _ = log.write(None, |book| book.recover(path, Some(panic)));
        let restarts = child.restarts.saturating_add(1);
        let wait = backoff(restarts);
        *child = Child { actor: None, restarts, down_until: Some(Instant::now() + wait) };
        Some(wait)
    }
}
