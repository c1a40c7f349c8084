//! Letters within one store.

use omni_core::store::Letter;
use omni_core::{Answer, CallId, Caller, Json, Store};

use super::samples::*;
use super::{Place, StoreResult};

pub async fn letters_wait_in_order_until_removed(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    store.post(&id("a"), &cancel(9)).await?;
    assert_eq!(store.commit(vec![claim("a", 1, 1..=1), claim("b", 1, 1..=1)]).await, [Ok(()), Ok(())]);
    assert_eq!(store.mail().await?, [], "a letter to an unknown session is not kept");

    let (answer, by) = (Answer::Values(Json::empty_object()), Caller::User(id("ann")));
    let answer = Letter::Answer { run: run_id(1), call: CallId::of(1, 0), answer, by };
    let mut sent = vec![(id("b"), cancel(2)), (id("a"), answer), (id("b"), cancel(2))];
    for (session, letter) in &sent {
        store.post(session, letter).await?;
    }
    assert_eq!(store.mail().await?, sent);
    store.remove_letter(store.letters().await?[0].id).await?;
    sent.remove(0);
    assert_eq!(store.mail().await?, sent);
    Ok(())
}

pub async fn a_letter_id_is_not_used_again(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    store.put(claim("s", 1, 1..=1)).await?;
    store.post(&id("s"), &cancel(1)).await?;
    let first = store.letters().await?[0].id;
    store.remove_letter(first).await?;
    store.post(&id("s"), &cancel(2)).await?;
    store.remove_letter(first).await?;
    assert_eq!(store.mail().await?, [(id("s"), cancel(2))]);
    Ok(())
}
