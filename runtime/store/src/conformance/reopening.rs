//! What a store finds of the one before it.

use omni_core::RunStatus::{Completed, Queued, Running, Waiting};
use omni_core::store::StoreError::Stale;
use omni_core::{Store, UserId};

use super::samples::*;
use super::{Place, StoreResult};

pub async fn everything_outlasts_closing(place: &impl Place) -> StoreResult<()> {
    let (first, lazy, user) = (furnished("s", 1), append("s", 1, 4..=5), UserId::default());
    let old = place.open().await?;
    old.put(first.clone()).await?;
    old.put(lazy.clone()).await?;
    let session = old.session(&id("s")).await?;
    old.close().await?;

    let new = place.open().await?;
    assert_eq!(new.entries("s").await?, [entries_of(&first), entries_of(&lazy)].concat());
    assert_eq!(new.session(&id("s")).await?, session);
    assert_eq!(new.run(&run_id(1)).await?.as_ref(), first.runs.first());
    assert_eq!(new.prefix(&prefix("s").hash).await?.map(Into::into), Some(prefix("s")));
    assert_eq!(new.keyed_run(&user, "s").await?.as_ref(), first.keys.first());
    assert_eq!(new.grants(&user).await?, first.grants);
    assert_eq!(new.orphans().await?, [id("s")], "closing gives up claims at once");
    Ok(())
}

pub async fn a_new_owner_claims_before_it_appends(place: &impl Place) -> StoreResult<()> {
    let old = place.open().await?;
    old.put(start("s", 1, Running)).await?;
    old.post(&id("s"), &cancel(1)).await?;
    old.close().await?;

    let new = place.open().await?;
    assert_eq!(new.mail().await?, []);
    assert_eq!(new.put(append("s", 1, 2..=2)).await, Err(Stale));
    assert_eq!(new.put(claim("s", 1, 2..=2)).await, Err(Stale));
    new.put(claim("s", 2, 2..=2)).await?;
    assert_eq!(new.mail().await?, [(id("s"), cancel(1))]);
    Ok(())
}

pub async fn unattended_running_runs_are_orphans_of_a_dead_owner(place: &impl Place) -> StoreResult<()> {
    let old = place.open().await?;
    for append in [
        start("a", 1, Running).with_run(2, Queued),
        start("b", 3, Running).with_run(4, Running),
        start("attended", 5, Running).edit_run(|run| run.attended = true),
        start("waiting", 6, Waiting).with_run(7, Queued),
        start("done", 8, Running).with_run(8, Completed),
    ] {
        old.put(append).await?;
    }
    assert_eq!(old.orphans().await?, []);
    drop(old);

    let second = place.open().await?;
    assert_eq!(second.await_orphans().await?, [id("a"), id("b")]);
    second.put(claim("a", 2, 2..=2)).await?;
    assert_eq!(second.orphans().await?, [id("b")], "a claim adopts the session's runs");
    assert!(second.delete(&id("b")).await?);
    assert_eq!(second.orphans().await?, []);
    drop(second);

    assert_eq!(place.open().await?.await_orphans().await?, [id("a")]);
    Ok(())
}
