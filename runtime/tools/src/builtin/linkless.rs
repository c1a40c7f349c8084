//! Opens absolute paths without following a link in any component. A path that was checked by its name is
//! therefore the one that gets opened, whatever happens to the tree in between.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::{CWD, Mode, OFlags, openat};

/// Passing through a folder takes no right to list it, where the system can say so.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::DIRECTORY;

/// An open regular file.
pub(super) struct Opened {
    pub file: File,
    pub length: u64,
}

impl Opened {
    pub(super) fn regular(file: File) -> io::Result<Self> {
        match file.metadata()? {
            found if found.is_file() => Ok(Self { file, length: found.len() }),
            found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            _ => Err(io::Error::other("it is a pipe or a device, not a regular file")),
        }
    }
}

pub(super) fn file(path: &Path, access: OFlags) -> io::Result<Opened> {
    // Without NONBLOCK, opening a FIFO waits for its other end.
    Opened::regular(open(path, access | OFlags::NONBLOCK | OFlags::NOCTTY)?.into())
}

pub(super) fn folder(path: &Path) -> io::Result<Dir> {
    open(path, OFlags::DIRECTORY).map(Dir::from)
}

fn open(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{ResolveFlags, openat2};
        use rustix::io::Errno;
        match openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            // A kernel before 5.6, or a container that filters the call.
            Err(Errno::NOSYS | Errno::PERM) => {}
            opened => return Ok(opened?),
        }
    }
    open_by_steps(path, flags)
}

pub(super) fn open_by_steps(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let mut names = path.iter().peekable();
    let mut reached: Option<OwnedFd> = None;
    while let Some(name) = names.next() {
        let flags = if names.peek().is_some() { PASS_THROUGH } else { flags };
        let parent = reached.as_ref().map_or(CWD, AsFd::as_fd);
        reached = Some(openat(parent, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?);
    }
    reached.ok_or_else(|| io::ErrorKind::NotFound.into())
}
