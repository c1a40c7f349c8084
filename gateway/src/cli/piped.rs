//! The task of `omni run`, from its arguments and its piped input.

use std::io::{self, BufRead, IsTerminal, Read};
use std::time::Duration;

use tokio::sync::oneshot;

use super::exit::{Failure, Outcome};
use super::screen;

const MAX_MIB: usize = 16;
const MAX_BYTES: usize = MAX_MIB << 20;
/// A parent process may leave us a pipe that it never writes to or closes.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) async fn task(words: &[String], waits_for_stdin: bool) -> Outcome<String> {
    let is_dash = words == ["-"];
    let given = if is_dash { String::new() } else { words.join(" ") };
    let is_asked_for = waits_for_stdin || is_dash;
    let piped = match io::stdin().is_terminal() && !is_asked_for {
        true => String::new(),
        false => decode(&read(is_asked_for || given.trim().is_empty()).await?)?,
    };
    let parts: Vec<&str> =
        [given.as_str(), &piped].into_iter().filter(|part| !part.trim().is_empty()).collect();
    if parts.is_empty() {
        return Err(Failure::usage(
            "there is no task: give one, as in `omni run \"List the files\"`, or pipe it in",
        ));
    }
    Ok(parts.join("\n\n"))
}

async fn read(is_patient: bool) -> Outcome<Vec<u8>> {
    let (started, has_started) = oneshot::channel();
    let reading = tokio::task::spawn_blocking(move || {
        let (mut stdin, mut bytes) = (io::stdin().lock(), Vec::new());
        stdin.fill_buf()?;
        let _ = started.send(());
        stdin.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    if !is_patient && tokio::time::timeout(PATIENCE, has_started).await.is_err() {
        screen::warn(&format!(
            "no input came in {} s, so the task runs without it: add --stdin to wait, or < /dev/null not to",
            PATIENCE.as_secs()
        ));
        return Ok(Vec::new());
    }
    reading.await.unwrap_or_else(|panic| Err(panic.into())).map_err(Failure::io("read stdin"))
}

fn decode(bytes: &[u8]) -> Outcome<String> {
    const REMEDY: &str = "put it in the workspace, and name the file in the task";
    if bytes.len() > MAX_BYTES {
        return Err(Failure::usage(format!("the piped input is over {MAX_MIB} MiB: {REMEDY}")));
    }
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.trim_end().to_owned()),
        _ => Err(Failure::usage(format!("the piped input is not UTF-8 text: convert it, or {REMEDY}"))),
    }
}
