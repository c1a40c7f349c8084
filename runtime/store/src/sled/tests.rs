use omni_core::Store;
use omni_core::store::StoreError::Damaged;
use tempfile::TempDir;

use super::engine::PutJson;
use super::{SledStore, keys};
use crate::conformance::samples::*;
use crate::conformance::{Place, StoreResult};

struct Folder(TempDir);

impl Place for Folder {
    type Store = SledStore;

    async fn open(&self) -> StoreResult<SledStore> {
        SledStore::open(&self.0).await
    }
}

fn folder() -> Folder {
    Folder(TempDir::new().unwrap())
}

crate::conformance_tests!(folder(); appends, indexes, inbox, reopening, exclusive);

#[tokio::test]
async fn failing_writes_are_reported_until_their_cause_is_gone() {
    crate::child::outlast_failing_writes(SledStore::open).await;
}

#[tokio::test]
async fn a_newer_layout_is_refused() {
    let folder = folder();
    let store = folder.open().await.unwrap();
    store.worker.finish(|engine| engine.change(|batch| batch.put(keys::VERSION, &99))).await.unwrap();
    let error = folder.open().await.err();
    assert!(matches!(&error, Some(Damaged(cause)) if cause.contains("version 99")), "{error:?}");
}

#[tokio::test]
async fn a_missing_chunk_is_reported() {
    let folder = folder();
    let store = folder.open().await.unwrap();
    store.commit(vec![claim("s", 1, 1..=2), append("s", 1, 3..=4), append("s", 1, 5..=6)]).await;
    store.worker.run(|engine| Ok(engine.db()?.remove(keys::chunk(&id("s"), 4))?)).await.unwrap();
    let error = store.entries("s").await.err();
    assert!(matches!(&error, Some(Damaged(cause)) if cause.contains("entry 3 of session s")), "{error:?}");
}
