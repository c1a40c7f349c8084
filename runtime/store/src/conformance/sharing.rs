//! Two stores in one place at once.

use omni_core::RunStatus::{Completed, Queued, Running, Waiting};
use omni_core::Store;
use omni_core::store::Append;
use omni_core::store::StoreError::{Owned, Stale};
use tokio::time::timeout;

use super::samples::*;
use super::{Place, StoreResult};

async fn two<P: Place>(place: &P) -> StoreResult<(P::Store, P::Store)> {
    tokio::try_join!(place.open(), place.open())
}

pub async fn a_running_session_is_owned(place: &impl Place) -> StoreResult<()> {
    let (owner, other) = two(place).await?;
    owner.put(start("s", 1, Running)).await?;
    assert_eq!(other.commit(vec![claim("s", 2, 2..=2), claim("t", 1, 1..=1)]).await, [Err(Owned), Ok(())]);
    assert_eq!(other.delete(&id("s")).await, Err(Owned));
    assert_eq!(other.orphans().await?, []);
    owner.put(append("s", 1, 2..=2)).await?;
    assert_eq!(other.seqs("s").await?, [1, 2], "even a lazy append is seen at once");

    owner.close().await?;
    other.put(claim("s", 2, 3..=3)).await
}

pub async fn a_session_at_rest_is_free_and_its_old_owner_is_fenced(place: &impl Place) -> StoreResult<()> {
    let (old, new) = two(place).await?;
    old.put(start("waiting", 1, Waiting).with_run(2, Queued)).await?;
    old.put(start("done", 3, Completed)).await?;
    for (session, run) in [("waiting", 1), ("done", 4)] {
        new.put(claim(session, 2, 2..=2).with_run(run, Running)).await?;
        assert_eq!(old.put(append(session, 1, 3..=3)).await, Err(Stale));
        assert_eq!(old.put(claim(session, 3, 3..=3)).await, Err(Owned));
        assert_eq!(old.seqs(session).await?, [1, 2]);
    }
    Ok(())
}

pub async fn a_dead_owner_holds_nothing(place: &impl Place) -> StoreResult<()> {
    let (owner, heir) = two(place).await?;
    owner.put(start("a", 1, Running)).await?;
    owner.put(start("b", 2, Running)).await?;
    drop(owner);
    assert_eq!(heir.await_orphans().await?, [id("a"), id("b")]);
    heir.put(claim("a", 2, 2..=2)).await?;
    assert!(heir.delete(&id("b")).await?);

    let third = place.open().await?;
    assert_eq!(third.orphans().await?, []);
    assert_eq!(third.put(claim("a", 3, 3..=3)).await, Err(Owned));
    Ok(())
}

pub async fn a_released_session_is_an_orphan_while_its_owner_lives(place: &impl Place) -> StoreResult<()> {
    let (owner, heir) = two(place).await?;
    owner.put(start("s", 1, Running)).await?;
    owner.put(Append { release: true, ..append("s", 1, 2..=2) }).await?;
    assert_eq!(owner.put(append("s", 1, 3..=3)).await, Err(Stale));
    assert_eq!(heir.await_orphans().await?, [id("s")]);
    heir.put(claim("s", 2, 3..=3)).await
}

pub async fn one_of_two_rival_claims_wins(place: &impl Place) -> StoreResult<()> {
    let (left, right) = two(place).await?;
    for round in 0..20 {
        let session = format!("s{round}");
        let results = tokio::join!(
            left.put(start(&session, 2 * round, Running)),
            right.put(start(&session, 2 * round + 1, Running))
        );
        assert!(
            matches!(results, (Ok(()), Err(Stale | Owned)) | (Err(Stale | Owned), Ok(()))),
            "{results:?}"
        );
        assert_eq!(left.seqs(&session).await?, [1]);
    }
    Ok(())
}

pub async fn a_deleted_session_fences_its_old_owner(place: &impl Place) -> StoreResult<()> {
    let (old, new) = two(place).await?;
    old.put(start("s", 1, Completed)).await?;
    assert!(new.delete(&id("s")).await?);
    assert_eq!(old.put(append("s", 1, 2..=2)).await, Err(Stale));
    new.put(start("s", 2, Running)).await?;
    assert_eq!(old.put(append("s", 1, 2..=2)).await, Err(Stale));
    Ok(())
}

pub async fn letters_go_to_the_last_claimant(place: &impl Place) -> StoreResult<()> {
    let (first, second) = two(place).await?;
    let mail = [(id("s"), cancel(1))];
    first.put(start("s", 1, Waiting)).await?;
    second.post(&id("s"), &cancel(1)).await?;
    assert_eq!(first.mail().await?, mail);
    assert_eq!(second.mail().await?, []);
    second.put(claim("s", 2, 2..=2)).await?;
    assert_eq!(first.mail().await?, []);
    assert_eq!(second.mail().await?, mail);
    Ok(())
}

pub async fn watch_wakes_for_the_changes_of_others(place: &impl Place) -> StoreResult<()> {
    let (watcher, other) = two(place).await?;
    other.put(claim("s", 1, 1..=1)).await?;
    let wake = async |seen| {
        let count = timeout(PATIENCE, watcher.watch(seen)).await;
        assert!(count.is_ok(), "the watcher slept through a change");
        Ok(count.unwrap_or_default())
    };
    let seen = wake(0).await?;
    let (session, letter) = (id("s"), cancel(1));
    let (seen, ()) = tokio::try_join!(wake(seen), other.post(&session, &letter))?;
    tokio::try_join!(wake(seen), other.put(append("s", 1, 2..=2))).map(drop)
}
