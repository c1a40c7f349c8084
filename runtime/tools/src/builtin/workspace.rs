//! Decides which paths a call may use. Paths are judged by their real names, with all links resolved, and
//! are then opened by those names through [`linkless`].

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use omni_core::{CallContext, ToolError};
use rustix::fs::OFlags;

use super::linkless::{self, Opened};
use super::{ToolOptions, names};
use crate::output;

/// The most missing folders and dangling links in one path.
const MAX_MISSING: u32 = 128;

const OUTSIDE: &str = "it is outside the workspace, and file tools work only inside it";
const SECRET: &str = "files of this name hold secrets, so file tools do not use them";
const PROTECTED: &str = "it is the agent's own data, which file tools do not use";
const GIT: &str = "it decides what git runs, so file tools do not write it. Ask the user to change it";

/// The error for a model that named `path`.
pub(super) fn failure(path: &str, cause: impl Display) -> ToolError {
    ToolError(format!("Cannot use {path}: {cause}."))
}

pub(super) fn io_failure(path: &str, error: &io::Error) -> ToolError {
    match error.kind() {
        ErrorKind::NotFound => failure(path, "it does not exist. Use ls or glob to find the right path"),
        ErrorKind::IsADirectory => failure(path, "it is a folder. Use ls to see its files"),
        _ => failure(path, error),
    }
}

fn required(workspace: Option<&Path>) -> Result<&Path, ToolError> {
    workspace.ok_or_else(|| {
        ToolError::new("This agent has no workspace. The user must set one for this tool to work.")
    })
}

/// Our own data. Its real paths are looked up on first use, off the start-up path.
#[derive(Clone)]
pub(super) struct Protected(Arc<(ToolOptions, OnceLock<Vec<PathBuf>>)>);

impl Protected {
    pub(super) fn new(options: &ToolOptions) -> Self {
        Self(Arc::new((options.clone(), OnceLock::new())))
    }

    /// The real name of a workspace. Where users' folders are kept, a command in an outer workspace can
    /// replace an inner one with a link, so none is followed there.
    pub(super) fn real_root(&self, workspace: Option<&Path>) -> Result<PathBuf, ToolError> {
        let given = required(workspace)?;
        let real = fs::canonicalize(given).map_err(|error| failure("the workspace", error))?;
        let mut private = self.0.0.sandbox.private.iter().filter_map(|path| path.canonicalize().ok());
        if real != given && private.any(|folder| given.starts_with(folder)) {
            return Err(failure("the workspace", "its path holds a link. The user must give its real path"));
        }
        Ok(real)
    }

    fn covers(&self, path: &Path, root: &Path) -> bool {
        let (options, real) = &*self.0;
        let resolve = |path: &PathBuf| {
            let real = std::path::absolute(path).and_then(|path| real_path(&path, &mut { MAX_MISSING }));
            real.unwrap_or_else(|_| path.clone())
        };
        let real = real.get_or_init(|| options.protected.iter().map(resolve).collect());
        // A workspace that was itself put in the data folder stays usable.
        real.iter().any(|data| starts_with_ignoring_case(path, data) && starts_with_ignoring_case(data, root))
    }
}

fn starts_with_ignoring_case(path: &Path, prefix: &Path) -> bool {
    let mut names = path.iter();
    prefix.iter().all(|expected| names.next().is_some_and(|name| name.eq_ignore_ascii_case(expected)))
}

/// What one call may reach.
pub(super) struct Scope {
    workspace: Option<Arc<Path>>,
    outputs: Option<Arc<Path>>,
    protected: Protected,
}

/// A real path inside the workspace, which may not exist yet.
pub(super) struct Place {
    pub root: PathBuf,
    pub path: PathBuf,
    protected: Protected,
}

impl Place {
    /// What the model calls `path`, which is in the same workspace.
    pub(super) fn name_of<'a>(&self, path: &'a Path) -> Cow<'a, str> {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy()
    }

    pub(super) fn is_protected(&self, path: &Path) -> bool {
        self.protected.covers(path, &self.root)
    }
}

impl Scope {
    pub(super) fn new(call: CallContext, protected: &Protected) -> Self {
        Self { workspace: call.workspace, outputs: call.outputs, protected: protected.clone() }
    }

    pub(super) fn of_folder(workspace: &Path, protected: &Protected) -> Self {
        Self { workspace: Some(workspace.into()), outputs: None, protected: protected.clone() }
    }

    /// Where `given` leads, for listing or searching.
    pub(super) fn locate(&self, given: &str) -> Result<Place, ToolError> {
        if given.starts_with(output::SCHEME) {
            return Err(failure(given, "only read_file and grep work on saved output"));
        }
        if given.starts_with("~/") {
            return Err(failure(given, "~ is not expanded. Give a path inside the workspace"));
        }
        let root = self.protected.real_root(self.workspace.as_deref())?;
        let path = real_path(&root.join(given), &mut { MAX_MISSING }).map_err(|e| io_failure(given, &e))?;
        let place = Place { root, path, protected: self.protected.clone() };
        if !place.path.starts_with(&place.root) {
            Err(failure(given, OUTSIDE))
        } else if place.is_protected(&place.path) {
            Err(failure(given, PROTECTED))
        } else if names::is_in_secret_folder(&place.path) {
            Err(failure(given, SECRET))
        } else {
            Ok(place)
        }
    }

    pub(super) fn locate_file(&self, given: &str) -> Result<Place, ToolError> {
        let place = self.locate(given)?;
        let is_secret = names::is_secret_file(&place.path) || names::is_secret_file(given.as_ref());
        if is_secret { Err(failure(given, SECRET)) } else { Ok(place) }
    }

    pub(super) fn locate_for_writing(&self, given: &str) -> Result<Place, ToolError> {
        let place = self.locate_file(given)?;
        if given.ends_with('/') {
            Err(failure(given, "it names a folder. Add a file name"))
        } else if names::controls_git(&place.path) || names::controls_git(&place.root.join(given)) {
            Err(failure(given, GIT))
        } else {
            Ok(place)
        }
    }

    /// Opens a file of the workspace, or saved output, for reading.
    pub(super) fn open(&self, given: &str) -> Result<Opened, ToolError> {
        if let Some(call_id) = given.strip_prefix(output::SCHEME) {
            let saved = self.outputs.as_deref().map(|folder| output::file_of(folder, call_id));
            let opened = saved.and_then(|path| File::open(path).and_then(Opened::regular).ok());
            return opened.ok_or_else(|| failure(given, "this session has no such saved output"));
        }
        if let Some(opened) = self.open_plain(given) {
            return Ok(opened);
        }
        linkless::file(&self.locate_file(given)?.path, OFlags::RDONLY).map_err(|e| io_failure(given, &e))
    }

    /// The usual case, in one system call: with no link and no `..`, a path is its own real name.
    fn open_plain(&self, given: &str) -> Option<Opened> {
        // Elsewhere one name has several Unicode spellings, which only the system can tell apart.
        let root = self.workspace.as_deref().filter(|_| cfg!(target_os = "linux"))?;
        let path = root.join(given);
        let allowed = path.starts_with(root)
            && !given.starts_with('~')
            && path.components().all(|part| part != Component::ParentDir)
            && !names::is_secret_file(&path)
            && !self.protected.covers(&path, root);
        allowed.then(|| linkless::file(&path, OFlags::RDONLY).ok())?
    }
}

/// `path` with every link resolved, even where its end, or a link's target, does not exist.
fn real_path(path: &Path, steps_left: &mut u32) -> io::Result<PathBuf> {
    let missing = match fs::canonicalize(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        found => return found,
    };
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Err(missing) };
    *steps_left =
        steps_left.checked_sub(1).ok_or_else(|| io::Error::other("the path is nested too deeply"))?;
    let parent = real_path(parent, steps_left)?;
    match fs::read_link(parent.join(name)) {
        Ok(target) => real_path(&parent.join(target), steps_left),
        Err(_) => Ok(parent.join(name)),
    }
}
