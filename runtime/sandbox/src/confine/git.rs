//! Lets a command commit, but not change what git runs.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::{Item, Use, View, list};
use crate::names::GIT_SETTINGS;

const MAX_POINTER_BYTES: u64 = 8192;
/// How far below a repository's folder those of its submodules and worktrees are looked for.
const MAX_DEPTH: u32 = 6;

/// A git configuration that says who the user is. The rest of theirs can hold tokens, or need their keys.
pub(super) fn identity() -> &'static str {
    static IDENTITY: OnceLock<String> = OnceLock::new();
    IDENTITY.get_or_init(|| {
        let wanted = r"^(user\.(name|email)|init\.defaultbranch|safe\.directory)$";
        let arguments = ["config", "--global", "--includes", "--null", "--get-regexp", wanted];
        let output = Command::new("git").args(arguments).current_dir("/").output();
        let listed = output.map(|output| output.stdout).unwrap_or_default();
        let setting = |entry: &str| {
            let (key, value) = entry.split_once('\n')?;
            let (section, name) = key.split_once('.')?;
            let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            Some(format!("[{section}]\n{name} = \"{value}\"\n"))
        };
        String::from_utf8_lossy(&listed).split('\0').filter_map(setting).collect()
    })
}

/// `dot_git` is a repository's folder, or a file that points to one.
pub(super) fn guard(view: &mut View, dot_git: &Path) {
    if dot_git.is_dir() {
        return guard_folder(view, dot_git, 0);
    }
    view.add(dot_git, Item::Pin(Use::Read));
    if let Some(repository) = repository_of_worktree(view, dot_git) {
        view.show(&repository, Use::Write);
        guard_folder(view, &repository, 0);
    }
}

/// A command can write a `.git` file, so it counts only if a repository out of its reach points back.
fn repository_of_worktree(view: &View, dot_git: &Path) -> Option<PathBuf> {
    let own = follow(dot_git, "gitdir:")?;
    let worktrees = own.parent().filter(|folder| folder.ends_with("worktrees"))?;
    let repository = worktrees.parent().filter(|folder| folder.join("HEAD").is_file())?;
    let is_linked = !view.is_shown(&own, Use::Write) && follow(&own.join("gitdir"), "")? == dot_git;
    is_linked.then(|| repository.into())
}

/// The real name of the path that `file` holds after `label`.
fn follow(file: &Path, label: &str) -> Option<PathBuf> {
    let mut text = String::new();
    let opened = file.is_file().then(|| File::open(file).ok())??;
    opened.take(MAX_POINTER_BYTES).read_to_string(&mut text).ok()?;
    file.parent()?.join(text.strip_prefix(label)?.trim()).canonicalize().ok()
}

fn guard_folder(view: &mut View, folder: &Path, depth: u32) {
    if folder.join("config").is_file() {
        // Only what exists can be made read-only.
        let _ = fs::create_dir(folder.join("hooks"));
    }
    let Ok(entries) = list(folder) else { return view.add(folder, Item::Mask) };
    view.add(folder, Item::Pin(Use::Write));
    let is_repository = depth == 0 || ["config", "gitdir"].iter().any(|name| folder.join(name).is_file());
    for entry in entries {
        let Some(kind) = entry.file_type().ok().filter(|kind| !kind.is_symlink()) else { continue };
        let is_one_of = |names: &[&str]| names.iter().any(|name| entry.file_name() == *name);
        if is_repository && (is_one_of(GIT_SETTINGS) || is_one_of(&["hooks", "gitdir"])) {
            view.add(entry.path(), Item::Pin(Use::Read));
        } else if kind.is_dir()
            && depth < MAX_DEPTH
            && (!is_repository || is_one_of(&["modules", "worktrees"]))
        {
            guard_folder(view, &entry.path(), depth + 1);
        }
    }
}
