//! What can be wrong with settings, worded for the person who has to fix it.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

/// More than anyone reads before fixing the first.
pub(crate) const MAX_PROBLEMS: usize = 50;

/// No variant holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Everything that is wrong with the settings.
    #[error("fix these settings:{}", .0.iter().map(|problem| format!("\n  {problem}")).collect::<String>())]
    Invalid(Vec<Problem>),
    /// The settings do not lead to a model that can be called.
    #[error("{0}")]
    Model(String),
    #[error(
        "an agent may have changed the settings in {}: check .env and omni.toml, then run `omni trust` there",
        .0.display()
    )]
    NeedsTrust(PathBuf),
    #[error("there is nowhere to keep data, because HOME is not set: set OMNI_HOME to a folder")]
    NoHome,
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(action: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.into(), cause }
    }
}

/// One thing to fix, and where. It is safe to print on a terminal.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(crate) origin: Origin,
    pub(crate) message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.message)
    }
}

/// Where a value was written.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    place: Arc<str>,
    line: Option<usize>,
}

impl Origin {
    pub(crate) fn new(place: &str) -> Self {
        Self { place: place.into(), line: None }
    }

    pub(crate) fn at_line(&self, line: usize) -> Self {
        Self { place: self.place.clone(), line: Some(line) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)?;
        self.line.map_or(Ok(()), |line| write!(f, ", line {line}"))
    }
}
