mod files;
mod processes;

use tempfile::TempDir;

use super::SqliteStore;
use crate::conformance::{Place, StoreResult};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }
}

impl Place for Folder {
    type Store = SqliteStore;

    async fn open(&self) -> StoreResult<SqliteStore> {
        SqliteStore::open(&self.0).await
    }
}

crate::conformance_tests!(Folder::new(); appends, indexes, inbox, reopening, sharing);

mod in_memory {
    use super::{Place, SqliteStore, StoreResult};

    struct Memory;

    impl Place for Memory {
        type Store = SqliteStore;

        async fn open(&self) -> StoreResult<SqliteStore> {
            SqliteStore::in_memory().await
        }
    }

    crate::conformance_tests!(Memory; appends, indexes, inbox);

    #[tokio::test]
    async fn watch_never_wakes() -> StoreResult<()> {
        crate::conformance::exclusive::watch_never_wakes(&Memory).await
    }
}
