//! Reading one source of settings into names and untyped values.

mod dotenv;
mod toml_file;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use crate::error::{MAX_PROBLEMS, Origin, Problem};
use crate::settings::{Family, known_name, known_names};
use crate::wording::{printable, suggestion};

pub(crate) const FILE_NAMES: [&str; 2] = [".env", "omni.toml"];
const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// A value as written. It may be a secret, so it has no `Debug`.
pub(crate) struct Entry {
    pub(crate) value: String,
    pub(crate) origin: Origin,
}

/// The settings that a source sets, and what could not be read from it.
#[derive(Default)]
pub(crate) struct Layer {
    pub(crate) entries: BTreeMap<Cow<'static, str>, Entry>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) is_flags: bool,
}

impl Layer {
    pub(crate) fn from_flags(flags: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let origin = Origin::new("command line");
        let mut layer = Self { is_flags: true, ..Self::default() };
        for (name, value) in flags {
            match known_name(name.as_ref()) {
                Some(name) => layer.set(name, value.as_ref(), origin.clone()),
                None => layer.reject_name(name.as_ref(), origin.clone()),
            }
        }
        layer
    }

    pub(crate) fn from_environment(variables: &[(impl AsRef<OsStr>, impl AsRef<OsStr>)]) -> Self {
        let origin = Origin::new("environment");
        let mut ours: Vec<_> = variables
            .iter()
            .map(|(written, value)| (written.as_ref(), value.as_ref()))
            .filter_map(|(written, value)| Some((written, known_name(written.to_str()?)?, value)))
            .collect();
        // Of two spellings of a name, the upper-case one is set last, and wins.
        ours.sort_by(|a, b| b.0.cmp(a.0));
        let mut layer = Self::default();
        for (_, name, value) in ours {
            layer.set(name, &value.to_string_lossy(), origin.clone());
        }
        layer
    }

    /// A folder's `.env` over its `omni.toml`.
    pub(crate) fn from_folder(folder: &Path) -> Self {
        let [dotenv, toml] = FILE_NAMES.map(|name| folder.join(name));
        let mut layer = Self::from_file(&toml, toml_file::read);
        let upper = Self::from_file(&dotenv, dotenv::read);
        layer.entries.extend(upper.entries);
        layer.problems.extend(upper.problems);
        layer
    }

    fn from_file(path: &Path, read: fn(&str, &Origin, &mut Self)) -> Self {
        let origin = Origin::new(&printable(&path.to_string_lossy()));
        let mut layer = Self::default();
        match read_text(path) {
            Ok(text) => read(&text, &origin, &mut layer),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => layer.reject(origin, format!("cannot be read: {error}")),
        }
        layer
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.problems.is_empty()
    }

    fn set(&mut self, name: Cow<'static, str>, value: &str, origin: Origin) {
        let value = value.trim();
        if value.is_empty() || is_placeholder(value) {
            self.entries.remove(&name);
        } else if value.contains(char::REPLACEMENT_CHARACTER) {
            self.reject(origin, format!("{name} is not UTF-8 text; save it as UTF-8"));
        } else {
            self.entries.insert(name, Entry { value: value.to_owned(), origin });
        }
    }

    fn reject(&mut self, origin: Origin, message: String) {
        if !self.has_enough_problems() {
            self.problems.push(Problem { origin, message });
        }
    }

    fn reject_name(&mut self, name: &str, origin: Origin) {
        let message = if name.eq_ignore_ascii_case("OMNI_HOME") {
            "OMNI_HOME can be set only in the environment".to_owned()
        } else if let Some(family) = Family::of(name) {
            let fields = family.fields.join(", ").to_lowercase();
            format!("`{}` is not a setting; the fields of such a table are {fields}", printable(name))
        } else {
            format!("`{}` is not a setting{}", printable(name), suggestion(name, known_names()))
        };
        self.reject(origin, message);
    }

    fn has_enough_problems(&self) -> bool {
        self.problems.len() >= MAX_PROBLEMS
    }
}

/// What an example file holds where the real value goes: `your_api_key_here`, `sk-xxx`.
fn is_placeholder(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let stem = value.strip_prefix("sk-").unwrap_or(&value);
    let is_one_word = stem.bytes().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'-'));
    stem == "..."
        || (is_one_word
            && (stem.starts_with("your_") || stem.starts_with("your-") || value.ends_with("-xxx")))
}

fn read_text(path: &Path) -> io::Result<String> {
    let kind = path.metadata()?.file_type();
    if kind.is_dir() {
        // Python virtual environments are often called `.env`.
        return Err(io::ErrorKind::NotFound.into());
    }
    if !kind.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // Not blocking, in case it has just been swapped for a FIFO.
    let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    let mut bytes = Vec::new();
    let mut limited = File::from(file).take(MAX_FILE_BYTES + 1);
    limited.read_to_end(&mut bytes)?;
    if limited.limit() == 0 {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}
