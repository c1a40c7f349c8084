//! sled, with what it lacks: fsync, and a way back after an I/O error.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sled::{Batch, Db};

use super::keys;
use crate::admission::{OwnerId, new_owner_id};
use crate::fault::{Fault, Outcome};
use crate::folder;

const LAYOUT_VERSION: u32 = 1;
const CACHE_BYTES: u64 = 8 << 20;
/// sled's own threads keep its lock for a moment after it is dropped.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Engine {
    pub(super) me: OwnerId,
    path: PathBuf,
    /// Absent after a failed write. sled refuses all work from then on, so the next call opens it afresh.
    db: RefCell<Option<Db>>,
    /// sled keeps each large value in a file named by a growing number. Those below this are synced.
    first_unsynced_blob: Cell<u64>,
}

impl Engine {
    pub(super) fn open(path: &Path) -> Outcome<Self> {
        let path = std::path::absolute(path)?;
        folder::create_private(&path)?;
        let engine =
            Self { me: new_owner_id(), path, db: RefCell::new(None), first_unsynced_blob: Cell::new(0) };
        match engine.get(keys::VERSION)? {
            Some(version) if version > LAYOUT_VERSION => {
                return Err(Fault::newer_layout(version, LAYOUT_VERSION));
            }
            Some(_) => {}
            None => {
                engine.change(|batch| batch.put(keys::VERSION, &LAYOUT_VERSION))?;
                folder::sync(&engine.path.join("conf"))?;
                folder::sync(&engine.path)?;
            }
        }
        Ok(engine)
    }

    pub(super) fn db(&self) -> Outcome<Db> {
        let mut slot = self.db.borrow_mut();
        if let Some(db) = &*slot {
            return Ok(db.clone());
        }
        let db = open_when_free(&self.path)?;
        // Whoever wrote last may have stopped before syncing.
        self.first_unsynced_blob.set(0);
        Ok(slot.insert(db).clone())
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Outcome<Option<T>> {
        Ok(self.db()?.get(key)?.map(|value| serde_json::from_slice(&value)).transpose()?)
    }

    /// The values under `scope`, in the order of their keys.
    pub(super) fn scan<T: DeserializeOwned>(&self, scope: &[u8]) -> Outcome<Vec<T>> {
        self.db()?.scan_prefix(scope).values().map(|value| Ok(serde_json::from_slice(&value?)?)).collect()
    }

    /// Applies what `fill` puts in a batch, whole or not at all, durably.
    pub(super) fn change<R>(&self, fill: impl FnOnce(&mut Batch) -> Outcome<R>) -> Outcome<R> {
        let mut batch = Batch::default();
        let result = fill(&mut batch)?;
        self.durably(|db| Ok(db.apply_batch(batch)?))?;
        Ok(result)
    }

    /// Does `work`, then syncs. No change is left unsynced: sled reuses the space of data that it has
    /// moved, so a lazy write could put an earlier, durable one at risk.
    pub(super) fn durably<R>(&self, work: impl FnOnce(&Db) -> Outcome<R>) -> Outcome<R> {
        let db = self.db()?;
        let outcome = work(&db).and_then(|result| self.sync(&db).map(|()| result));
        if outcome.is_err() {
            self.db.take();
        }
        outcome
    }

    fn sync(&self, db: &Db) -> Outcome<()> {
        // This hands the data to the disk, but does not ask the disk to keep it.
        db.flush()?;
        let mut blobs = self.blobs()?;
        blobs.retain(|blob| *blob >= self.first_unsynced_blob.get());
        for blob in &blobs {
            match folder::sync(&self.path.join(format!("blobs/{blob}"))) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                synced => synced?,
            }
        }
        if let Some(last) = blobs.into_iter().max() {
            folder::sync(&self.path.join("blobs"))?;
            self.first_unsynced_blob.set(last + 1);
        }
        Ok(folder::sync(&self.path.join("db"))?)
    }

    fn blobs(&self) -> io::Result<Vec<u64>> {
        let mut blobs = Vec::new();
        for file in fs::read_dir(self.path.join("blobs"))? {
            blobs.extend(file?.file_name().to_str().and_then(|name| name.parse::<u64>().ok()));
        }
        Ok(blobs)
    }
}

fn open_when_free(path: &Path) -> Outcome<Db> {
    let began = Instant::now();
    loop {
        match sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open() {
            // Only its text sets this error apart.
            Err(sled::Error::Io(error)) if error.to_string().contains("could not acquire lock") => {
                if began.elapsed() > LOCK_PATIENCE {
                    return Err(Fault::unavailable(
                        "another process has it open, and sled admits only one; \
                        stop that process, or use the SQLite store, which can be shared",
                    ));
                }
                thread::sleep(Duration::from_millis(5));
            }
            opened => return Ok(opened?),
        }
    }
}

pub(super) trait PutJson {
    fn put(&mut self, key: &[u8], value: &impl Serialize) -> Outcome<()>;
}

impl PutJson for Batch {
    fn put(&mut self, key: &[u8], value: &impl Serialize) -> Outcome<()> {
        self.insert(key, serde_json::to_vec(value)?);
        Ok(())
    }
}

impl From<sled::Error> for Fault {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) => Self::disk(error),
            sled::Error::Corruption { .. } | sled::Error::Unsupported(_) => Self::damaged(error),
            _ => Self::unavailable(error),
        }
    }
}
