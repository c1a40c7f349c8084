//! `ls` and `glob`.

use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use cap_std::fs::{Metadata, MetadataExt};
use globset::{GlobBuilder, GlobMatcher};
use omni_core::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::blocking::Stop;
use super::walk::{Entry, Walk, unreadable_note};
use super::workspace::{Place, Scope, failure, io_failure};
use super::{here, linkless};

pub(super) const LS: &str = "List a folder: kind, bytes, time and name.";
pub(super) const GLOB: &str = "Find paths by a pattern such as `src/**/*.rs`. Skips what git ignores.";

const MAX_LISTED: usize = 1000;
const MAX_GLOBBED: usize = 500;
const MAX_PATTERN_BYTES: usize = 1024;
/// The end of the year 9999, the last time that has a four-digit year.
const LAST_SECOND: i64 = 253_402_300_799;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LsArgs {
    path: Option<String>,
    recursive: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GlobArgs {
    pattern: String,
    /// Folder to search
    path: Option<String>,
}

pub(super) fn ls(args: LsArgs, scope: &Scope, stop: &Stop) -> Result<String, ToolError> {
    let given = args.path.unwrap_or_else(here);
    let place = scope.locate(&given)?;
    let walk = match args.recursive {
        Some(true) => Walk::deep(&place, usize::MAX, stop),
        _ => Walk::flat(&place, stop),
    };
    let mut walk = match walk {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
            return details(&place, &place.path).map_err(|error| io_failure(&given, &error));
        }
        walk => walk.map_err(|error| io_failure(&given, &error))?,
    };
    let lines = walk.by_ref().map(|Entry { path, .. }| {
        details(&place, &path).unwrap_or_else(|error| format!("?    {} ({error})", place.name_of(&path)))
    });
    let listing = first(lines, MAX_LISTED, "List a subfolder, or use glob");
    Ok(listing.unwrap_or_else(|| "[The folder has nothing to list.]".into())
        + &unreadable_note(walk.unreadable))
}

fn details(place: &Place, path: &Path) -> io::Result<String> {
    let metadata = metadata(path)?;
    let kind = match metadata.file_type() {
        kind if kind.is_dir() => "dir",
        kind if kind.is_file() => "file",
        kind if kind.is_symlink() => "link",
        _ => "other",
    };
    let size = if metadata.is_file() { metadata.len().to_string() } else { "-".into() };
    let time = UNIX_EPOCH + Duration::from_secs(metadata.mtime().clamp(0, LAST_SECOND).unsigned_abs());
    Ok(format!("{kind} {size} {} {}", humantime::format_rfc3339_seconds(time), place.name_of(path)))
}

fn metadata(path: &Path) -> io::Result<Metadata> {
    linkless::folder(path.parent().unwrap_or(path))?.symlink_metadata(path.file_name().unwrap_or_default())
}

pub(super) fn glob(args: GlobArgs, scope: &Scope, stop: &Stop) -> Result<String, ToolError> {
    // The folders that lead the pattern are a path like any other: checked, and walked from.
    let wildcard = args.pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(args.pattern.len());
    let lead = args.pattern[..wildcard].trim_end_matches(|c| c != '/');
    let (lead, pattern) = args.pattern.split_at(lead.len());
    let folders_only = args.pattern.ends_with('/');
    let pattern = if pattern.is_empty() { "*" } else { pattern.trim_end_matches('/') };
    if pattern.split('/').any(|name| name == "..") {
        return Err(failure(&args.pattern, "`..` cannot follow a wildcard"));
    }
    let matcher = compile(pattern)?;
    let given = args.path.map_or_else(|| lead.into(), |path| Path::new(&path).join(lead));
    let given = given.to_string_lossy();
    let place = scope.locate(&given)?;
    let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
    let mut walk = Walk::deep(&place, depth, stop).map_err(|error| io_failure(&given, &error))?;

    let matches = walk
        .by_ref()
        .filter(|entry| entry.kind.is_dir() || !folders_only)
        .filter(|entry| entry.path.strip_prefix(&place.path).is_ok_and(|path| matcher.is_match(path)))
        .map(|entry| format!("{}{}", place.name_of(&entry.path), if entry.kind.is_dir() { "/" } else { "" }));
    let hint = if depth == usize::MAX { "" } else { " Start the pattern with **/ to search subfolders." };
    let listing = first(matches, MAX_GLOBBED, "Narrow the pattern or the path");
    Ok(listing.unwrap_or_else(|| format!("No matches.{hint}")) + &unreadable_note(walk.unreadable))
}

/// A glob in which only `**` crosses folders.
pub(super) fn compile(pattern: &str) -> Result<GlobMatcher, ToolError> {
    // The glob library recurses on braces, and panics on a pattern that its regex engine refuses.
    if pattern.len() > MAX_PATTERN_BYTES || pattern.matches('{').count() > 16 {
        return Err(ToolError(format!("A glob can have at most {MAX_PATTERN_BYTES} bytes and 16 braces.")));
    }
    Ok(GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher())
}

/// At most `limit` of `lines`, with a note if there are more. Nothing if there are none.
fn first(mut lines: impl Iterator<Item = String>, limit: usize, remedy: &str) -> Option<String> {
    let mut shown: Vec<_> = lines.by_ref().take(limit).collect();
    shown.extend(lines.next().map(|_| format!("[Only the first {limit} are shown. {remedy}.]")));
    (!shown.is_empty()).then(|| shown.join("\n"))
}
