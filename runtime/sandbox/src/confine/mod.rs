//! Plans the file system that a confined command sees. Whatever the plan leaves out does not exist there.

mod git;
mod search;
#[cfg(test)]
mod tests;
mod toolchains;

use std::ffi::CStr;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::Confinement;

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// The home of a user who has none.
const SPARE_HOME: &str = "/home/sandbox";

/// What is put at a path of the view.
#[derive(Debug, PartialEq)]
pub(crate) enum Item<P = PathBuf> {
    /// A file or folder of the host, given by its real name.
    Host(P, Use),
    /// A new, writable file system of this type.
    Fresh(&'static CStr),
    /// A symbolic link, unless something is there.
    Link(P),
    /// A file with this content, unless something is there.
    Text(&'static str),
    /// What is there, as a mount of its own, which cannot be renamed or removed.
    Pin(Use),
    /// Covers what is there: a folder with an empty one, a file with one that cannot be opened.
    Mask,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Use {
    Read,
    Write,
    Device,
}

pub(crate) struct View {
    /// A folder comes before what is in it.
    pub items: Vec<(PathBuf, Item)>,
    pub network: bool,
    workspace: PathBuf,
    pub home: PathBuf,
}

impl View {
    /// `workspace` must be a real name.
    pub(crate) fn plan(confinement: &Confinement, workspace: &Path) -> io::Result<Self> {
        if workspace.parent().is_none() {
            return Err(io::Error::other("the root folder cannot be a sandbox's workspace; choose another"));
        }
        let (sandbox, state) = (&confinement.sandbox, confinement.state.as_deref());
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let mut view = Self {
            items: Vec::new(),
            network: confinement.network || sandbox.grants.network,
            workspace: workspace.into(),
            home: home.filter(|home| home.parent().is_some()).unwrap_or_else(|| SPARE_HOME.into()),
        };
        view.add_devices();
        view.add_own("/tmp".into(), state.map(|state| state.join("tmp")))?;
        view.add(workspace, Item::Host(workspace.into(), Use::Write));
        sandbox.grants.writable.iter().for_each(|path| view.show(path, Use::Write));
        sandbox.grants.readable.iter().for_each(|path| view.show(path, Use::Read));
        if !view.is_shown(&view.home, Use::Read) {
            let own_home = state.map(|state| state.join("home"));
            toolchains::furnish_home(&mut view, own_home.as_deref());
            view.add_own(view.home.clone(), own_home)?;
        }
        toolchains::show(&mut view);
        search::guard_workspace(&mut view)?;
        for path in &sandbox.protected {
            // Otherwise a command could make it, and put settings there.
            if view.is_shown(path, Use::Write) {
                private_folder(path).or_else(|error| if path.exists() { Ok(()) } else { Err(error) })?;
            }
            view.hide(path);
        }
        for path in sandbox.private.iter().cloned().chain(toolchains::secrets()) {
            if path.canonicalize().is_ok_and(|path| !path.starts_with(workspace)) {
                view.hide(&path);
            }
        }
        // Masks are made of /dev/null. Of two items at one path, the later one ends up on top.
        view.items.sort_by_cached_key(|(path, _)| (!path.starts_with("/dev"), path.clone()));
        view.items.dedup();
        Ok(view)
    }

    fn add(&mut self, path: impl Into<PathBuf>, item: Item) {
        self.items.push((path.into(), item));
    }

    fn add_devices(&mut self) {
        DEVICES.iter().for_each(|device| self.add(device, Item::Host(device.into(), Use::Device)));
        DEVICE_LINKS.iter().for_each(|(link, target)| self.add(link, Item::Link(target.into())));
        self.add("/dev/pts", Item::Fresh(c"devpts"));
        self.add("/dev/shm", Item::Fresh(c"tmpfs"));
    }

    /// Gives the command a folder of its own at `path`.
    fn add_own(&mut self, path: PathBuf, kept_in: Option<PathBuf>) -> io::Result<()> {
        let item = match kept_in {
            Some(folder) => {
                private_folder(&folder)?;
                Item::Host(folder.canonicalize()?, Use::Write)
            }
            None => Item::Fresh(c"tmpfs"),
        };
        self.add(path, item);
        Ok(())
    }

    /// Whether the host's `path` is in the view under its own name, for this use.
    fn is_shown(&self, path: &Path, wanted: Use) -> bool {
        self.items.iter().any(|(place, item)| {
            matches!(item, Item::Host(source, given) if (wanted == Use::Read || *given == wanted)
                && path.starts_with(place) && source == place)
        })
    }

    /// Shows the host's `path`, if it exists.
    fn show(&mut self, path: &Path, wanted: Use) {
        // There, a command could have replaced it with a link to anything.
        if !path.is_absolute() || self.is_shown(path, Use::Write) {
            return;
        }
        let Ok(real) = fs::canonicalize(path) else { return };
        if real != path && !self.is_shown(path, Use::Read) {
            self.add(path, Item::Link(real.clone()));
        }
        let is_under_own_home = real.starts_with(&self.home) && self.is_shown(&self.home, Use::Read);
        if is_under_own_home && !self.is_shown(&real, Use::Write) || !self.is_shown(&real, wanted) {
            self.add(real.clone(), Item::Host(real, wanted));
        }
    }

    fn hide(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if real != self.workspace && self.is_shown(&real, Use::Read) {
            self.pin_folders_above(&real);
            self.add(real, Item::Mask);
        }
    }

    /// Keeps a command from moving `path` to where the next command's plan would miss it.
    fn pin_folders_above(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if folder.parent().is_some_and(|parent| self.is_shown(parent, Use::Write)) {
                self.add(folder, Item::Pin(Use::Write));
            }
        }
    }
}

/// Fails unless `folder` can be both listed and entered.
fn list(folder: &Path) -> io::Result<impl Iterator<Item = fs::DirEntry> + use<>> {
    fs::metadata(folder.join("."))?;
    Ok(folder.read_dir()?.flatten())
}

fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
