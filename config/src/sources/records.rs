//! What is remembered about folders: one small file for each, holding a hash.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::Error;
use crate::read::Layer;

/// A hash of what was read from a folder. Layout, comments and other programs' lines are no part of it.
#[derive(PartialEq, Eq)]
pub(super) struct Fingerprint(Vec<u8>);

impl Fingerprint {
    pub(super) fn of(folder: &Path, layer: &Layer) -> Self {
        let entries = layer.entries.iter().flat_map(|(name, entry)| [&**name, &entry.value]);
        let problems = layer.problems.iter().flat_map(|problem| ["problem", &problem.message]);
        let mut hash = Sha256::new_with_prefix(key(folder));
        for part in entries.chain(problems) {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hex::encode(hash.finalize()).into_bytes())
    }
}

/// Fingerprints by canonical folder.
pub(super) struct Records(PathBuf);

impl Records {
    /// The settings that the user has trusted.
    pub(super) fn trusted(data_dir: &Path) -> Self {
        Self(data_dir.join("trust/folders"))
    }

    /// Folders that agents have worked in, with their settings from before the first run.
    pub(super) fn workspaces(data_dir: &Path) -> Self {
        Self(data_dir.join("trust/workspaces"))
    }

    pub(super) fn get(&self, folder: &Path) -> Result<Option<Fingerprint>, Error> {
        let path = self.0.join(key(folder));
        match fs::read(&path) {
            Ok(bytes) => Ok(Some(Fingerprint(bytes))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::io("read the trust record", path)(error)),
        }
    }

    /// Whether `path` is, or lies inside, a recorded folder.
    pub(super) fn cover(&self, path: &Path) -> Result<bool, Error> {
        for folder in path.ancestors() {
            if self.get(folder)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn replace(&self, folder: &Path, fingerprint: &Fingerprint) -> Result<(), Error> {
        self.write(fingerprint, |file| Ok(file.persist(self.0.join(key(folder))).map(drop)?))
    }

    /// Of two processes that race, the first keeps its record.
    pub(super) fn add_if_absent(&self, folder: &Path, fingerprint: &Fingerprint) -> Result<(), Error> {
        self.write(fingerprint, |file| match file.persist_noclobber(self.0.join(key(folder))) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
            _ => Ok(()),
        })
    }

    fn write(
        &self,
        fingerprint: &Fingerprint,
        publish: impl FnOnce(NamedTempFile) -> io::Result<()>,
    ) -> Result<(), Error> {
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mut file = NamedTempFile::new_in(&self.0)?;
            // Not synced: a record that a power cut leaves empty matches nothing, so the user is asked.
            file.write_all(&fingerprint.0)?;
            publish(file)
        };
        write().map_err(Error::io("write a trust record in", &self.0))
    }
}

fn key(folder: &Path) -> String {
    hex::encode(Sha256::digest(folder.as_os_str().as_encoded_bytes()))
}
