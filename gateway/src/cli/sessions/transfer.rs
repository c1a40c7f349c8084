//! `omni sessions export` and `import`: JSON Lines, with a whole session on each.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use omni_agent::store::SessionQuery;
use omni_agent::{Code, SessionExport, SessionId, System};
use tempfile::NamedTempFile;

use crate::cli::exit::{Exit, Failure, Outcome};
use crate::cli::screen::{self, plural};

const MAX_LINE_MIB: u64 = 512;

/// Nothing reaches `output` or stdout until all has been read, so a failure leaves no part of an export.
pub(super) async fn export(
    system: &System,
    id: Option<SessionId>,
    output: Option<PathBuf>,
    scratch: &Path,
) -> Outcome {
    if let Some(path) = output.as_ref().filter(|path| path.symlink_metadata().is_ok()) {
        return Err(Failure::usage(format!("{} exists: remove it, or name a new file", path.display())));
    }
    let ids = match id {
        Some(id) => vec![id],
        None => {
            let all = system.sessions(SessionQuery { limit: usize::MAX, ..SessionQuery::default() }).await?;
            all.into_iter().rev().map(|session| session.id).collect()
        }
    };
    let folder = output.as_deref().and_then(Path::parent).unwrap_or(scratch);
    let cannot_write = || Failure::io(format!("write {}", output.as_deref().unwrap_or(scratch).display()));
    let mut draft = NamedTempFile::new_in(folder).map_err(cannot_write())?;
    for id in &ids {
        write_line(&mut draft, &system.export(id).await?).map_err(cannot_write())?;
    }
    match &output {
        Some(path) => {
            draft.as_file().sync_all().map_err(cannot_write())?;
            draft.persist_noclobber(path).map_err(io::Error::from).map_err(cannot_write())?;
        }
        None => {
            let written = draft.reopen().map_err(cannot_write())?;
            drop(draft);
            for line in BufReader::new(written).lines() {
                screen::print_line(&line.map_err(cannot_write())?)?;
            }
        }
    }
    screen::note(&format!("Exported {}.", plural(ids.len(), "session")));
    Ok(())
}

fn write_line(file: impl Write, session: &SessionExport) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    serde_json::to_writer(&mut file, session)?;
    file.write_all(b"\n")?;
    file.flush()
}

/// Stops at a bad line but passes over sessions that exist, so a mended file can be imported again.
pub(super) async fn import(system: &System, file: Option<PathBuf>) -> Outcome {
    let (name, mut input) = open(file)?;
    let (mut imported, mut existing, mut line) = (0_u64, 0_u64, Vec::new());
    for number in 1_u64.. {
        line.clear();
        let mut limited = input.by_ref().take((MAX_LINE_MIB << 20) + 1);
        if limited.read_until(b'\n', &mut line).map_err(Failure::io(format!("read {name}")))? == 0 {
            break;
        }
        let at_line = |Failure { exit, message }| {
            let done = plural(imported, "session");
            Failure::new(exit, format!("{name}, line {number}: {message}. Imported {done} before it"))
        };
        let Some(session) = parse(&line).map_err(Failure::usage).map_err(at_line)? else { continue };
        match system.import(session).await {
            Ok(()) => imported += 1,
            Err(error) if error.code == Code::Conflict => {
                existing += 1;
                screen::warn(&format!("{name}, line {number}: {error}, and is left as it is"));
            }
            Err(error) => return Err(at_line(error.into())),
        }
    }
    let done = plural(imported, "session");
    match (imported, existing) {
        (0, 0) => return Err(Failure::usage(format!("{name} holds no sessions"))),
        (_, 0) => screen::say(format_args!("Imported {done}.")),
        _ => {
            let message =
                format!("imported {done} and skipped {existing}: to replace a session, delete it first");
            return Err(Failure::new(Exit::Failed, message));
        }
    }
    Ok(())
}

fn open(file: Option<PathBuf>) -> Outcome<(String, Box<dyn BufRead>)> {
    match file.filter(|path| path != Path::new("-")) {
        Some(path) => {
            let name = path.display().to_string();
            let file =
                File::open(path).map_err(|error| Failure::usage(format!("cannot open {name}: {error}")))?;
            Ok((name, Box::new(BufReader::new(file))))
        }
        None if io::stdin().is_terminal() => Err(Failure::usage("name the file to import, or pipe it in")),
        None => Ok(("stdin".to_owned(), Box::new(io::stdin().lock()))),
    }
}

/// `None` for a blank line.
fn parse(line: &[u8]) -> Result<Option<SessionExport>, String> {
    if line.len() as u64 > MAX_LINE_MIB << 20 {
        return Err(format!("it is over {MAX_LINE_MIB} MiB"));
    }
    let text = str::from_utf8(line).map_err(|_| "it is not UTF-8; save the file as UTF-8")?;
    // Files that were joined together can have a BOM on any line.
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(None),
        json => serde_json::from_str(json).map(Some).map_err(|error| {
            let cause = error.to_string().replace(" at line 1 column ", " at column ");
            format!(
                "it is not one whole session as `omni sessions export` writes it ({})",
                screen::gist(&cause, 0)
            )
        }),
    }
}
