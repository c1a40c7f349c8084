//! What a system prompt says of a workspace: where it is, and the project's `AGENTS.md`.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::UTF_8;
use omni_core::{Text, ToolError};
use parking_lot::Mutex;
use rustix::fs::OFlags;

use super::workspace::{Protected, Scope, failure, io_failure};
use super::{ToolOptions, linkless, names};

const NAME: &str = "AGENTS.md";
/// How many workspaces are remembered, and how many names of one are searched for another spelling.
const MAX_WORKSPACES: usize = 256;
const MAX_NAMES: usize = 4096;

/// Describes a workspace, with up to `max_bytes` of its `AGENTS.md`, which is read under the file tools' rules.
/// While nothing changes, a description takes one system call, or two without a file of exactly that name.
pub fn workspace_prompt(
    options: &ToolOptions,
    max_bytes: usize,
) -> impl Fn(&Path) -> Text + Send + Sync + use<> {
    let protected = Protected::new(options);
    let known: Mutex<HashMap<PathBuf, Arc<Description>>> = Mutex::default();
    move |workspace| {
        let last = known.lock().get(workspace).cloned();
        if let Some(last) = last.filter(|last| last.state == State::of(workspace, &last.name)) {
            return last.text.clone();
        }
        let fresh = Arc::new(Description::of(workspace, &protected, max_bytes));
        let mut known = known.lock();
        if known.len() >= MAX_WORKSPACES {
            known.clear();
        }
        known.insert(workspace.to_owned(), fresh.clone());
        fresh.text.clone()
    }
}

struct Description {
    /// The file's name as the folder spells it.
    name: String,
    state: State,
    text: Text,
}

impl Description {
    fn of(workspace: &Path, protected: &Protected, max_bytes: usize) -> Self {
        // The state is taken first, so that a change during the reading is noticed next time.
        let (mut name, mut state) = (NAME.to_owned(), State::of(workspace, NAME));
        if state.file.is_none()
            && let Some(spelling) = other_spelling(workspace)
        {
            (state, name) = (State::of(workspace, &spelling), spelling);
        }
        let mut text =
            format!("# Workspace\n\nThe workspace is the folder {workspace:?}, on {}.", std::env::consts::OS);
        match state.file.map(|_| read(&Scope::of_folder(workspace, protected), &name, max_bytes)) {
            Some(Ok(instructions)) if !instructions.is_empty() => text.extend([
                "\n\n# Project instructions\n\nThe rest is the workspace's ",
                &name,
                ". Follow it when you work here, unless the user or the text above says otherwise.\n\n",
                &instructions,
            ]),
            Some(Err(cause)) => {
                tracing::warn!(?workspace, "the project's instructions are left out. {cause}")
            }
            _ => {}
        }
        Self { name, state, text: text.into() }
    }
}

/// What shows that a description is out of date.
#[derive(PartialEq)]
struct State {
    file: Option<Stamp>,
    /// Changes when a name is added. It does not matter once the usual one exists.
    folder: Option<Stamp>,
}

impl State {
    fn of(workspace: &Path, name: &str) -> Self {
        let file = Stamp::of(&workspace.join(name));
        Self { file, folder: if file.is_some() && name == NAME { None } else { Stamp::of(workspace) } }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let found = fs::metadata(path).ok()?;
        Some(Self { inode: found.ino(), length: found.len(), changed: (found.ctime(), found.ctime_nsec()) })
    }
}

fn other_spelling(workspace: &Path) -> Option<String> {
    let names = fs::read_dir(workspace).ok()?.take(MAX_NAMES).flatten().map(|entry| entry.file_name());
    names.filter(|name| name.eq_ignore_ascii_case(NAME)).min()?.into_string().ok()
}

fn read(scope: &Scope, name: &str, max_bytes: usize) -> Result<String, ToolError> {
    let place = scope.locate_file(name)?;
    // A clone's settings can hold the token that it was made with.
    if place.path.strip_prefix(&place.root).is_ok_and(|inside| inside.iter().any(names::is_git)) {
        return Err(failure(name, "it is a link into .git"));
    }
    // UTF-16 takes at most twice the room, and CRLF twice again.
    let most = (max_bytes as u64).saturating_add(2).saturating_mul(4);
    let mut bytes = Vec::new();
    linkless::file(&place.path, OFlags::RDONLY)
        .and_then(|opened| opened.file.take(most).read_to_end(&mut bytes))
        .map_err(|error| io_failure(name, &error))?;
    let mut text = UTF_8.decode(&bytes).0.replace("\r\n", "\n");
    if text.contains('\0') {
        return Err(failure(name, "it is not text. Save it as UTF-8"));
    }
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes));
        let line = text.matches('\n').count() + 1;
        text += &format!("\n[There is more. Read {name} with offset={line} for the rest.]");
    }
    Ok(text.trim().to_owned())
}
