//! Finds the secrets and repositories in a workspace, nearest first, at a bounded cost.

use std::collections::VecDeque;
use std::io;
use std::path::Path;

use super::{Item, View, git, list};
use crate::names;

/// No further folder is opened once this many names have been seen.
const MAX_NAMES: usize = 5000;
/// These hold other people's code, whose certificates and test keys it needs to read.
const SKIPPED: &[&str] = &["node_modules", "site-packages", "target", "__pycache__", ".venv", "venv"];

pub(super) fn guard_workspace(view: &mut View) -> io::Result<()> {
    let mut folders = VecDeque::from([view.workspace.clone()]);
    let mut seen = 0;
    while let Some(folder) = folders.pop_front().filter(|_| seen < MAX_NAMES) {
        let entries = match list(&folder) {
            Ok(entries) => entries,
            Err(error) if folder == view.workspace => return Err(error),
            // Its owner's command could unlock it.
            Err(_) => {
                view.add(folder, Item::Mask);
                continue;
            }
        };
        for entry in entries {
            seen += 1;
            let Some(kind) = entry.file_type().ok().filter(|kind| !kind.is_symlink()) else { continue };
            let name = entry.file_name();
            if names::is_git(&name) {
                git::guard(view, &entry.path());
            } else if !kind.is_dir() {
                // Of the folders above, only the nearest can make a name a secret.
                let near = Path::new(folder.file_name().unwrap_or_default()).join(name);
                if names::is_secret_file(&near) {
                    view.add(entry.path(), Item::Mask);
                }
            } else if names::is_in_secret_folder(name.as_ref()) {
                view.add(entry.path(), Item::Mask);
            } else if !SKIPPED.iter().any(|skipped| name == *skipped) {
                folders.push_back(entry.path());
            }
        }
    }
    Ok(())
}
