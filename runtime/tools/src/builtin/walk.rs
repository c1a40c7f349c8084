//! Walks a folder in sorted order. It follows no link, and opens even ignore files through [`linkless`], so
//! nothing in a stranger's repository can lead it outside or make it hang.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::FileType;
use encoding_rs::UTF_8;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::OFlags;

use super::blocking::Stop;
use super::workspace::Place;
use super::{linkless, names};

/// Later ones win.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];
const MAX_IGNORE_FILE_BYTES: u64 = 1024 * 1024;

pub(super) struct Entry {
    pub path: PathBuf,
    pub kind: FileType,
}

/// An open folder: what is left of its entries, and its ignore rules.
struct Level {
    path: PathBuf,
    entries: std::vec::IntoIter<(OsString, FileType)>,
    rules: Gitignore,
}

pub(super) struct Walk<'a> {
    place: &'a Place,
    stop: &'a Stop,
    /// From the workspace's root down. Those above the start are here for their rules alone.
    levels: Vec<Level>,
    max_levels: usize,
    skips_ignored: bool,
    /// The folders that could not be listed.
    pub unreadable: usize,
}

impl<'a> Walk<'a> {
    /// All that is directly in the folder at `place`.
    pub(super) fn flat(place: &'a Place, stop: &'a Stop) -> io::Result<Self> {
        let entries = list(&place.path)?.into_iter();
        let levels = vec![Level { path: place.path.clone(), entries, rules: Gitignore::empty() }];
        Ok(Self { place, stop, levels, max_levels: 1, skips_ignored: false, unreadable: 0 })
    }

    /// What is at most `depth` levels below `place`, without `.git` and what is ignored.
    pub(super) fn deep(place: &'a Place, depth: usize, stop: &'a Stop) -> io::Result<Self> {
        let above = place.path.ancestors().skip(1).take_while(|folder| folder.starts_with(&place.root));
        let mut levels: Vec<_> = above
            .map(|path| Level {
                path: path.into(),
                entries: Default::default(),
                rules: rules(path, |_| true),
            })
            .collect();
        levels.reverse();
        let max_levels = levels.len().saturating_add(depth);
        let mut walk = Self { place, stop, levels, max_levels, skips_ignored: true, unreadable: 0 };
        // Whoever names an ignored folder wants what is in it.
        if place.path.ancestors().take(walk.levels.len()).any(|folder| walk.is_ignored(folder, true)) {
            walk.levels.iter_mut().for_each(|level| level.rules = Gitignore::empty());
        }
        walk.enter(&place.path)?;
        Ok(walk)
    }

    fn enter(&mut self, path: &Path) -> io::Result<()> {
        let entries = list(path)?;
        let rules = rules(path, |file| entries.iter().any(|(name, _)| file.starts_with(name)));
        self.levels.push(Level { path: path.into(), entries: entries.into_iter(), rules });
        Ok(())
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let with_rules = self.levels.iter().rev().filter(|level| !level.rules.is_empty());
        let verdict = with_rules
            .filter_map(|level| Some(level.rules.matched(path.strip_prefix(&level.path).ok()?, is_folder)))
            .find(|verdict| !verdict.is_none());
        verdict.is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Iterator for Walk<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            self.stop.check().ok()?;
            let level = self.levels.last_mut()?;
            let Some((name, kind)) = level.entries.next() else {
                self.levels.pop();
                continue;
            };
            let path = level.path.join(&name);
            let is_skipped =
                self.skips_ignored && (names::is_git(&name) || self.is_ignored(&path, kind.is_dir()));
            if is_skipped || self.place.is_protected(&path) {
                continue;
            }
            if kind.is_dir() && self.levels.len() < self.max_levels && !names::is_in_secret_folder(&path) {
                self.unreadable += usize::from(self.enter(&path).is_err());
            }
            return Some(Entry { path, kind });
        }
    }
}

fn list(path: &Path) -> io::Result<Vec<(OsString, FileType)>> {
    let mut entries = Vec::new();
    for entry in linkless::folder(path)?.entries()? {
        let entry = entry?;
        let mut kind = entry.file_type()?;
        // Some file systems do not give kinds in a listing.
        if kind == FileType::unknown() {
            kind = entry.metadata().map_or(kind, |metadata| metadata.file_type());
        }
        entries.push((entry.file_name(), kind));
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

/// The rules of `folder`, for paths relative to it. As in git, a bad line or file is passed over.
fn rules(folder: &Path, may_exist: impl Fn(&Path) -> bool) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for name in IGNORE_FILES.map(Path::new).into_iter().filter(|name| may_exist(name)) {
        let mut content = Vec::new();
        let _ = linkless::file(&folder.join(name), OFlags::RDONLY)
            .and_then(|opened| opened.file.take(MAX_IGNORE_FILE_BYTES).read_to_end(&mut content));
        for line in UTF_8.decode(&content).0.lines() {
            let _ = builder.add_line(None, line);
        }
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// The end of a result that misses `count` files or folders.
pub(super) fn unreadable_note(count: usize) -> String {
    if count == 0 { String::new() } else { format!("\n[Files or folders that could not be read: {count}.]") }
}
