//! Looks in the store for what other processes have left: letters, and the runs of those that died.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use omni_core::Code;
use omni_core::store::{Letter, PostedLetter, StoreResult};
use tokio::time::MissedTickBehavior;

use super::{Command, SessionsMessage, dispatch};
use crate::shared::{Phase, Shared};
use crate::task::catch_panic;

const ROUND: Duration = Duration::from_secs(1);

pub(super) async fn run(shared: Arc<Shared>) {
    let mut rounds = tokio::time::interval(ROUND);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut changes = 0;
    loop {
        let round = async {
            tokio::select! {
                seen = shared.store.watch(changes) => {
                    changes = seen;
                    shared.foreign_changes.notify_waiters();
                }
                _ = rounds.tick() => {
                    shared.sessions.send(SessionsMessage::UnloadOld);
                    adopt_orphans(&shared).await?;
                }
            }
            deliver_letters(&shared).await
        };
        let outcome = catch_panic(round).await.and_then(|result| result.map_err(|error| error.to_string()));
        if shared.has_reached(Phase::Parking) {
            return;
        }
        if let Err(cause) = outcome {
            tracing::warn!(cause, "could not look for unfinished runs and letters");
            tokio::time::sleep(ROUND).await;
        }
    }
}

async fn adopt_orphans(shared: &Shared) -> StoreResult<()> {
    if shared.attended {
        return Ok(());
    }
    let resume = |session| async move {
        match dispatch(shared, &session, Command::Resume { even_attended: false, panic: None }).await {
            Err(error) if !matches!(error.code, Code::SessionOwned | Code::ShuttingDown) => {
                tracing::warn!(%session, %error, "an unfinished run could not be resumed");
            }
            _ => {}
        }
    };
    join_all(shared.store.orphans().await?.into_iter().map(resume)).await;
    Ok(())
}

async fn deliver_letters(shared: &Shared) -> StoreResult<()> {
    for PostedLetter { id, session, letter } in shared.store.letters().await? {
        let command = match letter {
            Letter::Cancel { run } => Command::Cancel(Some(run)),
            Letter::Answer { run, call, answer, by } => Command::Answer { run, call, answer, by },
        };
        let may_work_later =
            |code| matches!(code, Code::StoreUnavailable | Code::SessionOwned | Code::ShuttingDown);
        if !dispatch(shared, &session, command).await.is_err_and(|error| may_work_later(error.code)) {
            shared.store.remove_letter(id).await?;
        }
    }
    Ok(())
}
