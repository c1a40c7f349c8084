//! Output that is too long for a result: its ends are shown, and the whole is saved for the session.

use std::io;
use std::path::{Path, PathBuf};

use omni_core::{CallContext, CallId, fingerprint};
use tokio::fs::{DirBuilder, File, OpenOptions};
use tokio::io::AsyncWriteExt;

/// Starts the path under which a model finds the saved output of a call.
pub(crate) const SCHEME: &str = "output://";

/// `content` if it is at most `limit` bytes long. Otherwise its head and tail around a note that says how
/// to read the rest, in `limit` bytes or, if that is less, the length of the note.
pub async fn cap_output(content: String, limit: usize, call: &CallContext) -> String {
    if content.len() <= limit {
        return content;
    }
    let remedy = match save(&content, call).await {
        Ok(()) => where_to_read(call),
        Err(error) => not_saved(&error),
    };
    let room = limit.saturating_sub(elide("", content.len() as u64, "", &remedy).len());
    let head = &content[..content.floor_char_boundary(room / 2)];
    let tail = &content[content.ceil_char_boundary(content.len() - room / 2)..];
    elide(head, (content.len() - head.len() - tail.len()) as u64, tail, &remedy)
}

/// Copies what is saved of these calls from one session's folder to another's.
pub async fn copy_outputs(from: &Path, to: &Path, calls: &[CallId]) -> io::Result<()> {
    if !tokio::fs::try_exists(from).await? {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(to).await?;
    for call in calls {
        match tokio::fs::copy(file_of(from, call.as_str()), file_of(to, call.as_str())).await {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

async fn save(content: &str, call: &CallContext) -> io::Result<()> {
    // The tool has already saved more than `content` holds.
    if content.contains(&where_to_read(call)) {
        return Ok(());
    }
    let mut file = create(call).await?;
    file.write_all(content.as_bytes()).await?;
    file.flush().await
}

/// An empty file for the output of `call`, which only our user can read.
pub(crate) async fn create(call: &CallContext) -> io::Result<File> {
    let folder = call.outputs.as_deref().ok_or_else(|| io::Error::other("this session keeps no files"))?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder).await?;
    let path = file_of(folder, call.call_id.as_str());
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path).await
}

pub(crate) fn file_of(folder: &Path, call_id: &str) -> PathBuf {
    folder.join(fingerprint(call_id))
}

pub(crate) fn elide(head: &str, omitted: u64, tail: &str, remedy: &str) -> String {
    format!("{head}\n[{omitted} bytes left out. {remedy}]\n{tail}")
}

pub(crate) fn where_to_read(call: &CallContext) -> String {
    format!("Use grep, or read_file with offset and limit, on {SCHEME}{} for the rest.", call.call_id)
}

pub(crate) fn not_saved(error: &io::Error) -> String {
    format!("They could not be saved: {error}. Ask for less at a time.")
}
