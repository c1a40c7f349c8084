//! The journal on sled: a store in pure Rust, for one process.

mod engine;
mod keys;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::path::Path;

use omni_core::store::StoreResult;

use self::engine::Engine;
use crate::embedded::impl_store;
use crate::worker::Worker;

/// A store that admits one process at a time. It reads and writes on one thread, and syncs every change.
pub struct SledStore {
    worker: Worker<Engine>,
}

impl SledStore {
    /// Opens the store in `folder`, and creates both if need be.
    pub async fn open(folder: impl AsRef<Path>) -> StoreResult<Self> {
        let path = folder.as_ref().join("sled");
        let place = path.display().to_string();
        Ok(Self { worker: Worker::start("omni-sled", &place, move || Engine::open(&path)).await? })
    }

    async fn wait_for_change(&self, _seen: u64) -> u64 {
        std::future::pending().await
    }

    async fn shut(&self) -> StoreResult<()> {
        self.worker.finish(|_| Ok(())).await
    }
}

impl_store!(SledStore, reader: worker, writer: worker);
