//! Real processes on one folder.

use std::fs;

use omni_core::RunStatus::Running;
use omni_core::Store;
use omni_core::store::SessionQuery;
use omni_core::store::StoreError::Owned;

use super::{Folder, Place, SqliteStore};
use crate::child::{self, Child};
use crate::conformance::samples::*;

#[tokio::test]
async fn a_killed_owner_is_noticed_at_once_though_its_child_lives() {
    if let Some(folder) = child::folder() {
        let store = SqliteStore::open(folder).await.unwrap();
        store.put(start("s", 1, Running)).await.unwrap();
        store.put(append("s", 1, 2..=2)).await.unwrap();
        // It reads our input, and so lives until the test ends.
        let mut descendant = tokio::process::Command::new("cat").spawn().unwrap();
        child::report();
        descendant.wait().await.unwrap();
        return;
    }
    let folder = Folder::new();
    let locks = || fs::read_dir(folder.0.path().join("owners")).unwrap().count();
    let heir = folder.open().await.unwrap();
    let mut owner = Child::start(folder.0.path());
    owner.await_report();
    assert_eq!(heir.put(claim("s", 2, 3..=3)).await, Err(Owned));

    owner.kill();
    assert_eq!(heir.orphans().await.unwrap(), [id("s")]);
    heir.put(claim("s", 2, 3..=3)).await.unwrap();

    assert_eq!(locks(), 2);
    folder.open().await.unwrap().close().await.unwrap();
    assert_eq!(locks(), 1, "opening removes the dead owner's lock");
    drop(heir);
    assert_eq!(locks(), 0);
}

#[tokio::test]
async fn processes_can_create_one_folder_together() {
    if let Some(folder) = child::folder() {
        child::report();
        child::await_go();
        let store = SqliteStore::open(folder).await.unwrap();
        let session = std::process::id().to_string();
        store.put(claim(&session, 1, 1..=1)).await.unwrap();
        for seq in 2..=20 {
            store.put(append(&session, 1, seq..=seq)).await.unwrap();
        }
        store.close().await.unwrap();
        return child::report();
    }
    let parent = Folder::new();
    let folder = parent.0.path().join("not/there");
    let mut children: Vec<_> = (0..8).map(|_| Child::start(&folder)).collect();
    children.iter_mut().for_each(Child::await_report);
    children.iter_mut().for_each(Child::go);
    children.iter_mut().for_each(Child::await_report);

    let store = SqliteStore::open(folder).await.unwrap();
    let sessions = store.sessions(&SessionQuery { limit: 99, ..SessionQuery::default() }).await.unwrap();
    assert_eq!(sessions.iter().map(|session| session.last_seq).collect::<Vec<_>>(), [20; 8]);
}

#[tokio::test]
async fn failing_writes_are_reported_until_their_cause_is_gone() {
    child::outlast_failing_writes(SqliteStore::open).await;
}
