//! Where a chat's messages come from: a line editor, or a pipe with one on each line.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustyline::{Behavior, Cmd, Config, DefaultEditor, KeyCode, KeyEvent, Modifiers};
use tokio::io::{AsyncBufReadExt, BufReader, Stdin};

use crate::cli::exit::{Exit, Failure, Outcome};
use crate::cli::prompt::NoReply;
use crate::cli::screen::{self, style};

const PROMPT: &str = "> ";
const HISTORY_LINES: usize = 1000;

pub(super) enum Lines {
    Typed { editor: Box<DefaultEditor>, history: PathBuf },
    Piped(tokio::io::Lines<BufReader<Stdin>>),
}

impl Lines {
    pub(super) fn open(is_typed: bool, data_dir: &Path) -> Outcome<Self> {
        if !is_typed {
            return Ok(Self::Piped(BufReader::new(tokio::io::stdin()).lines()));
        }
        let mut editor = editor()
            .map_err(|error| Failure::new(Exit::Failed, format!("cannot use the terminal: {error}")))?;
        let history = data_dir.join("chat-history");
        // There is none at first, and a chat works without it.
        let _ = editor.load_history(&history);
        Ok(Self::Typed { editor: Box::new(editor), history })
    }

    /// The next line that is not blank, or `None` at the end of input.
    pub(super) async fn next(&mut self) -> Outcome<Option<String>> {
        match self {
            Self::Typed { editor, history } => Ok(typed(editor, history)),
            Self::Piped(lines) => tokio::select! {
                line = piped(lines) => line,
                _ = tokio::signal::ctrl_c() => Err(Failure::cancelled()),
            },
        }
    }
}

fn editor() -> rustyline::Result<DefaultEditor> {
    let config = Config::builder().behavior(Behavior::PreferTerm).max_history_size(HISTORY_LINES)?;
    let mut editor = DefaultEditor::with_config(config.history_ignore_space(true).build())?;
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    Ok(editor)
}

fn typed(editor: &mut DefaultEditor, history: &Path) -> Option<String> {
    let styled = style().cyan().bold().apply_to(PROMPT).to_string();
    screen::say("");
    loop {
        match editor.readline(&(PROMPT, &styled)).map_err(NoReply::from) {
            Ok(line) if line.trim().is_empty() => {}
            Ok(line) => {
                if editor.add_history_entry(&line).unwrap_or(false) {
                    let _ = editor.append_history(history);
                }
                return Some(line);
            }
            Err(NoReply::Interrupted) => screen::note("Ctrl-D or /exit leaves."),
            Err(NoReply::Closed) => return None,
        }
    }
}

async fn piped(lines: &mut tokio::io::Lines<BufReader<Stdin>>) -> Outcome<Option<String>> {
    let unreadable = |error: std::io::Error| match error.kind() {
        ErrorKind::InvalidData => Failure::usage("the piped input is not UTF-8 text: convert it"),
        _ => Failure::io("read stdin")(error),
    };
    while let Some(line) = lines.next_line().await.map_err(unreadable)? {
        let line = line.trim_start_matches('\u{feff}');
        if !line.trim().is_empty() {
            return Ok(Some(line.to_owned()));
        }
    }
    Ok(None)
}
