//! The journal in one SQLite file, which several processes can share.

mod columns;
mod database;
mod owners;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use omni_core::store::StoreResult;

use self::database::{Commit, Database};
use self::owners::Owners;
use crate::embedded::impl_store;
use crate::worker::Worker;

const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// The default store. It writes on one thread and reads on another, so no read waits for an fsync.
pub struct SqliteStore {
    writer: Worker<Database>,
    reader: Worker<Database>,
    owners: Arc<Owners>,
}

impl SqliteStore {
    /// Opens the store in `folder`, and creates both if need be.
    pub async fn open(folder: impl AsRef<Path>) -> StoreResult<Self> {
        let place = folder.as_ref().display().to_string();
        let path = folder.as_ref().to_owned();
        let mut store =
            Self::on_one_thread(Worker::start("omni-writer", &place, move || Database::writer(&path)).await?)
                .await?;
        let (path, owners) = (folder.as_ref().to_owned(), store.owners.clone());
        store.reader = Worker::start("omni-reader", &place, move || Database::reader(&path, owners)).await?;
        Ok(store)
    }

    /// A store that touches no file, and is gone once it is closed or dropped.
    pub async fn in_memory() -> StoreResult<Self> {
        Self::on_one_thread(Worker::start("omni-writer", "memory", Database::in_memory).await?).await
    }

    async fn on_one_thread(writer: Worker<Database>) -> StoreResult<Self> {
        let owners = writer.run(|database| Ok(database.owners.clone())).await?;
        Ok(Self { reader: writer.clone(), writer, owners })
    }

    async fn wait_for_change(&self, seen: u64) -> u64 {
        while self.owners.are_shared() {
            // Only the writer's connection leaves our own commits out of the count.
            match self.writer.run(|database| database.erase_if_due().and(database.data_version())).await {
                Ok(Some(count)) if count != seen => return count,
                _ => tokio::time::sleep(WATCH_INTERVAL).await,
            }
        }
        std::future::pending().await
    }

    async fn shut(&self) -> StoreResult<()> {
        if self.owners.are_shared() {
            self.reader.finish(|_| Ok(())).await?;
        }
        let synced = self.writer.finish(|database| database.transaction(Commit::Durable, || Ok(()))).await;
        self.owners.leave();
        synced
    }
}

impl_store!(SqliteStore, reader: reader, writer: writer);

impl Drop for SqliteStore {
    fn drop(&mut self) {
        // The threads end a moment later. Others need not wait for that: epochs fence a late write.
        self.owners.leave();
    }
}
