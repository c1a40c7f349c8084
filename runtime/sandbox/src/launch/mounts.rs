//! Builds a view in a new mount namespace, and makes it the root. Only [`Mounts::prepare`] allocates.

use std::ffi::{CStr, CString, c_int, c_long, c_uint};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::ptr::null;

use rustix::fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::process;

use super::check;
use super::linux::c_string;
use crate::confine::{Item, Use, View};

// From linux/mount.h.
const CLOEXEC: c_uint = 1;
const OPEN_TREE_CLONE: c_int = 1;
const FSCONFIG_SET_STRING: c_uint = 1;
const FSCONFIG_CMD_CREATE: c_uint = 6;
const MOVE_BY_DESCRIPTORS: c_uint = 0x4 | 0x40;
const READ_ONLY: u64 = 1;
const NO_SUID: u64 = 2;
const NO_DEVICES: u64 = 4;

struct Step {
    path: CString,
    item: Item<CString>,
    /// A mount that the child holds between two stages. The number means nothing in the parent.
    held: Option<RawFd>,
}

pub(super) struct Mounts {
    steps: Vec<Step>,
    /// The step under way, for the message if it fails.
    current: Option<usize>,
}

impl Mounts {
    pub(super) fn prepare(view: &View) -> io::Result<Self> {
        let steps = view.items.iter().map(|(path, item)| {
            let item = match item {
                Item::Host(source, given) => Item::Host(c_string(source)?, *given),
                Item::Link(target) => Item::Link(c_string(target)?),
                Item::Fresh(kind) => Item::Fresh(kind),
                Item::Text(text) => Item::Text(text),
                Item::Pin(given) => Item::Pin(*given),
                Item::Mask => Item::Mask,
            };
            Ok(Step { path: c_string(path)?, item, held: None })
        });
        Ok(Self { steps: steps.collect::<io::Result<_>>()?, current: None })
    }

    pub(super) fn failed_at(&self) -> Option<&CStr> {
        Some(&self.steps.get(self.current?)?.path)
    }

    /// Tells `allow` of each mount that the command may write.
    pub(super) fn enter(&mut self, mut allow: impl FnMut(BorrowedFd) -> io::Result<()>) -> io::Result<()> {
        self.each(|step| {
            if let Item::Host(source, given) = &step.item {
                step.held = Some(copy(locate(source)?, *given)?.into_raw_fd());
            }
            Ok(())
        })?;
        // From here on the host is out of reach, so nothing that a command left behind can lead there.
        let root = fresh(c"tmpfs")?;
        attach(&root, locate(c"/proc")?)?;
        process::fchdir(&root)?;
        // SAFETY: the strings are terminated.
        unsafe {
            check(libc::syscall(libc::SYS_pivot_root, c".".as_ptr(), c".".as_ptr()) as c_int)?;
            check(libc::umount2(c".".as_ptr(), libc::MNT_DETACH))?;
        }
        self.each(|step| step.place(&mut allow))?;
        self.each(|step| step.take().map_or(Ok(()), |mask| restrict(&mask, READ_ONLY, 0)))?;
        restrict(&root, READ_ONLY, 0)
    }

    fn each(&mut self, mut act: impl FnMut(&mut Step) -> io::Result<()>) -> io::Result<()> {
        for (index, step) in self.steps.iter_mut().enumerate() {
            self.current = Some(index);
            act(step)?;
        }
        self.current = None;
        Ok(())
    }
}

impl Step {
    fn take(&mut self) -> Option<OwnedFd> {
        // SAFETY: this process opened it, and nothing else owns it.
        self.held.take().map(|held| unsafe { OwnedFd::from_raw_fd(held) })
    }

    fn place(&mut self, allow: &mut impl FnMut(BorrowedFd) -> io::Result<()>) -> io::Result<()> {
        let mount = match self.item {
            Item::Host(..) => self.take().ok_or(Errno::BADF)?,
            Item::Fresh(kind) => fresh(kind)?,
            Item::Pin(_) | Item::Mask => return self.cover(),
            // Commands can do without these, and may have put something else there.
            Item::Link(ref target) => {
                let _ = make_parent(&self.path).and_then(|(at, name)| fs::symlinkat(target, at, name));
                return Ok(());
            }
            Item::Text(text) => {
                let file = make_parent(&self.path).and_then(|(at, name)| create(&at, name));
                let _ = file.and_then(|file| rustix::io::write(file, text.as_bytes()));
                return Ok(());
            }
        };
        let (parent, name) = make_parent(&self.path)?;
        // If this fails and nothing is there, so does the next line.
        let _ = if is_folder(&mount)? {
            fs::mkdirat(&parent, name, Mode::RWXU)
        } else {
            create(&parent, name).map(drop)
        };
        attach(&mount, locate(&self.path)?)?;
        if matches!(self.item, Item::Host(_, Use::Read)) { Ok(()) } else { allow(mount.as_fd()) }
    }

    fn cover(&mut self) -> io::Result<()> {
        let target = match locate(&self.path) {
            // It has gone, or is under a mask.
            Err(Errno::NOENT) => return Ok(()),
            target => target?,
        };
        match self.item {
            Item::Pin(given) => attach(&copy(&target, given)?, &target),
            _ if is_folder(&target)? => {
                // It stays writable for now, since the workspace may lie below it.
                let mask = fresh(c"tmpfs")?;
                attach(&mask, &target)?;
                self.held = Some(mask.into_raw_fd());
                Ok(())
            }
            _ => attach(&copy(locate(c"/dev/null")?, Use::Read)?, &target),
        }
    }
}

fn locate(path: &CStr) -> Result<OwnedFd, Errno> {
    fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// Makes the folders above `path`, following no link. Gives the nearest, and the name in it.
fn make_parent(path: &CStr) -> Result<(OwnedFd, &[u8]), Errno> {
    let mut names = path.to_bytes().split(|byte| *byte == b'/').filter(|name| !name.is_empty());
    let last = names.next_back().ok_or(Errno::INVAL)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let parent = names.try_fold(locate(c"/")?, |folder, name| {
        let _ = fs::mkdirat(&folder, name, Mode::RWXU);
        fs::openat(&folder, name, flags, Mode::empty())
    })?;
    Ok((parent, last))
}

fn create(folder: &OwnedFd, name: &[u8]) -> Result<OwnedFd, Errno> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)
}

fn is_folder(file: &OwnedFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fs::fstat(file)?.st_mode).is_dir())
}

/// A detached copy of the mounts at and below `source`.
fn copy(source: impl AsFd, given: Use) -> io::Result<OwnedFd> {
    let flags = OPEN_TREE_CLONE | libc::O_CLOEXEC | libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: the string is terminated, and the call gives a new descriptor.
    let tree =
        unsafe { own(libc::syscall(libc::SYS_open_tree, source.as_fd().as_raw_fd(), c"".as_ptr(), flags)) }?;
    let limits = match given {
        Use::Read => READ_ONLY | NO_DEVICES,
        Use::Write => NO_DEVICES,
        // The device can still be written, but not its mode or owner.
        Use::Device => READ_ONLY,
    };
    restrict(&tree, limits | NO_SUID, libc::AT_RECURSIVE)?;
    Ok(tree)
}

/// Also keeps what the host mounts later from showing up.
fn restrict(mount: &OwnedFd, limits: u64, flags: c_int) -> io::Result<()> {
    let attributes: [u64; 4] = [limits, 0, libc::MS_PRIVATE as _, 0];
    let (flags, size) = (flags | libc::AT_EMPTY_PATH, size_of_val(&attributes));
    // SAFETY: the string is terminated, and `attributes` has the layout of a `mount_attr`.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            flags,
            attributes.as_ptr(),
            size,
        )
    };
    check(result as c_int).map(drop)
}

/// A detached mount of a new file system.
fn fresh(kind: &CStr) -> io::Result<OwnedFd> {
    let (key, value) = if kind == c"devpts" { (c"ptmxmode", c"666") } else { (c"mode", c"755") };
    // SAFETY: the strings are terminated or may be null, and `fsopen` and `fsmount` give new descriptors.
    unsafe {
        let context = own(libc::syscall(libc::SYS_fsopen, kind.as_ptr(), CLOEXEC))?;
        let steps =
            [(FSCONFIG_SET_STRING, key.as_ptr(), value.as_ptr()), (FSCONFIG_CMD_CREATE, null(), null())];
        for (command, key, value) in steps {
            check(libc::syscall(libc::SYS_fsconfig, context.as_raw_fd(), command, key, value, 0) as c_int)?;
        }
        own(libc::syscall(libc::SYS_fsmount, context.as_raw_fd(), CLOEXEC, NO_SUID))
    }
}

fn attach(mount: &OwnedFd, target: impl AsFd) -> io::Result<()> {
    let (from, to, empty) = (mount.as_raw_fd(), target.as_fd().as_raw_fd(), c"".as_ptr());
    // SAFETY: the string is terminated.
    let result = unsafe { libc::syscall(libc::SYS_move_mount, from, empty, to, empty, MOVE_BY_DESCRIPTORS) };
    check(result as c_int).map(drop)
}

/// # Safety
///
/// `result` must be that of a system call that gives a new descriptor.
pub(super) unsafe fn own(result: c_long) -> io::Result<OwnedFd> {
    // SAFETY: by the contract above, nothing else owns it.
    check(result as c_int).map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) })
}
