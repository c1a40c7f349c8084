//! Tells living owners from dead ones. Each holds a lock on a file of its own, which the kernel releases
//! when the process dies. The descriptors close on `exec`, so no program that we start keeps a lock.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::admission::{OwnerId, new_owner_id};
use crate::folder;

pub(super) struct Owners {
    pub(super) me: OwnerId,
    /// Absent for a store in memory, which has no other owners.
    folder: Option<PathBuf>,
    lock: Mutex<Option<File>>,
}

impl Owners {
    pub(super) fn alone() -> Self {
        Self { me: new_owner_id(), folder: None, lock: Mutex::new(None) }
    }

    /// Joins the owners in `folder`, and removes the files of dead ones. Only one store may do this at a
    /// time, since a file that is made but not yet locked looks dead.
    pub(super) fn join(folder: PathBuf) -> io::Result<Self> {
        folder::create_private(&folder)?;
        for file in fs::read_dir(&folder)? {
            let path = file?.path();
            if path.extension().is_some_and(|extension| extension == "lock") && !is_locked(&path)? {
                // Its owner may be removing it too, and a file that stays does no harm.
                let _ = fs::remove_file(path);
            }
        }
        let me = new_owner_id();
        let lock = folder::create_private_file(&lock_path(&folder, me))?;
        lock.lock()?;
        Ok(Self { me, folder: Some(folder), lock: Mutex::new(Some(lock)) })
    }

    pub(super) fn are_shared(&self) -> bool {
        self.folder.is_some()
    }

    pub(super) fn is_alive(&self, owner: OwnerId) -> io::Result<bool> {
        match &self.folder {
            Some(folder) => is_locked(&lock_path(folder, owner)),
            None => Ok(owner == self.me),
        }
    }

    /// Gives up every claim at once.
    pub(super) fn leave(&self) {
        if let (Some(folder), Some(_lock)) = (&self.folder, self.lock.lock().take()) {
            // Closing is not enough: a child between `fork` and `exec` shares the lock.
            let _ = fs::remove_file(lock_path(folder, self.me));
        }
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        self.leave();
    }
}

fn lock_path(folder: &Path, owner: OwnerId) -> PathBuf {
    folder.join(format!("{owner:016x}.lock"))
}

fn is_locked(path: &Path) -> io::Result<bool> {
    // A shared lock, so that two who ask at once do not take each other for the owner.
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Ok(false),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
    }
}
