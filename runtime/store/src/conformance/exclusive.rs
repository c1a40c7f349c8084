//! A store that admits one process.

use std::time::Duration;

use omni_core::Store;
use omni_core::store::StoreError::Unavailable;

use super::samples::*;
use super::{Place, StoreResult};

pub async fn a_second_opening_is_refused(place: &impl Place) -> StoreResult<()> {
    let first = place.open().await?;
    let refusal = place.open().await.err();
    assert!(matches!(&refusal, Some(Unavailable(cause)) if cause.contains("another process")), "{refusal:?}");
    first.put(claim("s", 1, 1..=1)).await
}

pub async fn watch_never_wakes(place: &impl Place) -> StoreResult<()> {
    let store = place.open().await?;
    let (woke, written) = tokio::join!(
        tokio::time::timeout(Duration::from_millis(200), store.watch(0)),
        store.put(claim("s", 1, 1..=1))
    );
    assert!(woke.is_err());
    written
}
