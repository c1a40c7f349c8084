//! `write_file`, and the one way in which a file is changed: locked, atomically and durably.

use std::ffi::OsStr;
use std::fs::{File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::time::{Duration, Instant};

use cap_std::fs::Dir;
use cap_tempfile::TempFile;
use encoding_rs::UTF_8;
use omni_core::{FileChange, ToolError, ToolOutput};
use rustix::fs::OFlags;
use schemars::JsonSchema;
use serde::Deserialize;
use similar::TextDiff;

use super::blocking::Stop;
use super::linkless::{self, Opened};
use super::workspace::{Place, Scope, io_failure};

pub(super) const DESCRIPTION: &str = "Create or overwrite a file. Missing folders are created.";

/// The largest file for which a diff is made.
const MAX_DIFFED_BYTES: usize = 4 * 1024 * 1024;
pub(super) const MAX_DIFF_BYTES: usize = 16 * 1024;
/// After this long a diff is still right, but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);
const LOCK_WAIT: Duration = Duration::from_secs(30);
const LOCK_POLL: Duration = Duration::from_millis(2);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

pub(super) fn write_file(args: Args, scope: &Scope, stop: &Stop) -> Result<ToolOutput, ToolError> {
    let place = scope.locate_for_writing(&args.path)?;
    let write = || {
        let existing = match Locked::open(&place.path, stop) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            locked => Some(locked?),
        };
        let old = existing.as_ref().map_or(Ok(Some(Vec::new())), |locked| locked.read(MAX_DIFFED_BYTES))?;
        replace(&place.path, existing, args.content.as_bytes(), stop).map(|()| old)
    };
    let old = write().map_err(|error| io_failure(&args.path, &error))?;
    Ok(ToolOutput {
        media: Vec::new(),
        content: format!("Wrote {} bytes to {}.", args.content.len(), args.path),
        change: Some(describe(&place, old.as_deref(), args.content.as_bytes())),
    })
}

/// A file that no other call, in this process or another, changes meanwhile.
pub(super) struct Locked {
    file: File,
    metadata: Metadata,
}

impl Locked {
    pub(super) fn open(path: &Path, stop: &Stop) -> io::Result<Self> {
        let give_up = Instant::now() + LOCK_WAIT;
        while Instant::now() < give_up {
            stop.check()?;
            // Asking to write honours a read-only file, which a rename alone would replace.
            let Opened { file, .. } = linkless::file(path, OFlags::RDWR)?;
            match file.try_lock() {
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_POLL),
                Ok(()) => {
                    // The last holder may have replaced the file since we opened it.
                    let (metadata, named) = (file.metadata()?, path.symlink_metadata()?);
                    if (metadata.dev(), metadata.ino()) == (named.dev(), named.ino()) {
                        return Ok(Self { file, metadata });
                    }
                }
            }
        }
        Err(io::Error::other("another program keeps it locked. Try again later"))
    }

    /// The content, unless it is longer than `limit`.
    pub(super) fn read(&self, limit: usize) -> io::Result<Option<Vec<u8>>> {
        if self.metadata.len() > limit as u64 {
            return Ok(None);
        }
        let mut content = Vec::with_capacity(self.metadata.len() as usize);
        (&self.file).take(limit as u64 + 1).read_to_end(&mut content)?;
        Ok((content.len() <= limit).then_some(content))
    }
}

/// Puts `content` at `path`, with the owner and mode of the `existing` file.
pub(super) fn replace(path: &Path, existing: Option<Locked>, content: &[u8], stop: &Stop) -> io::Result<()> {
    let (parent, name) = split(path)?;
    let folder = ensure_folder(parent)?;
    let mut new = TempFile::new(&folder)?;
    if let Some(Locked { metadata, .. }) = &existing {
        // Only root may give a file away. Others keep at least the group, if they are in it.
        let _ = fchown(new.as_file(), Some(metadata.uid()), Some(metadata.gid()))
            .or_else(|_| fchown(new.as_file(), None, Some(metadata.gid())));
        new.as_file().set_permissions(cap_std::fs::Permissions::from_std(metadata.permissions()))?;
    }
    new.write_all(content)?;
    new.as_file().sync_all()?;
    stop.check()?;
    new.replace(name)?;
    Ok(rustix::fs::fsync(&folder)?)
}

fn ensure_folder(path: &Path) -> io::Result<Dir> {
    match linkless::folder(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        opened => return opened,
    }
    let (parent, name) = split(path)?;
    let parent = ensure_folder(parent)?;
    match parent.create_dir(name) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => rustix::fs::fsync(&parent)?,
    }
    linkless::folder(path)
}

fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    path.parent().zip(path.file_name()).ok_or_else(|| ErrorKind::IsADirectory.into())
}

/// What people are shown of a change. `old` is absent when it was too large to read.
pub(super) fn describe(place: &Place, old: Option<&[u8]>, new: &[u8]) -> FileChange {
    let diff = match old.filter(|old| old.len().max(new.len()) <= MAX_DIFFED_BYTES) {
        Some(old) => diff(&UTF_8.decode(old).0, &UTF_8.decode(new).0),
        None => "\\ The file is too large for a diff\n".into(),
    };
    FileChange { path: place.name_of(&place.path).into(), diff }
}

fn diff(old: &str, new: &str) -> String {
    let mut diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new).unified_diff().to_string();
    if diff.len() > MAX_DIFF_BYTES {
        let kept = &diff[..diff.floor_char_boundary(MAX_DIFF_BYTES)];
        diff = format!(
            "{}\n\\ The rest of the diff is left out\n",
            kept.rsplit_once('\n').map_or(kept, |cut| cut.0)
        );
    }
    diff
}
