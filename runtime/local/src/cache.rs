//! Gets a model into the cache, once. An entry appears by one rename, so it is whole or absent.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omni_core::{Code, Error, Result, fingerprint};

use crate::config::Config;
use crate::gguf::{self, CONFIG_KEY, Gguf, STAMP_KEY, TOKENIZER_KEY};
use crate::hub::Hub;
use crate::originals::{self, CONFIG, TOKENIZER, is_plain_name};
use crate::vocabulary::Vocabulary;
use crate::worker::{self, Abandoned};
use crate::{DEFAULT_REPO, Report, Stage, unusable};

pub(crate) fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::ModelFailed,
        format!(
            "Cannot write the local model to {}: {cause}. Check the free space and the permissions there, \
             or set OMNI_HOME to another folder.",
            path.display()
        ),
    )
}

/// Opens the quantised form of `source`, making it first if need be.
pub(crate) async fn obtain(
    source: Option<String>,
    cache: PathBuf,
    hub: &Hub,
    report: &Report,
) -> Result<Gguf> {
    let lookup = worker::run(move |_| Entry::locate(source.as_deref(), &cache)?.open_or_claim());
    let claim = match lookup.await? {
        Lookup::Cached(gguf) => return Ok(gguf),
        Lookup::Claimed(claim) => claim,
    };
    if let Origin::Repo(repo) = &claim.entry.origin {
        hub.download(repo, &claim.scratch, report).await?;
    }
    let report = Arc::clone(report);
    worker::run(move |abandoned| claim.quantise(&report, abandoned)).await
}

enum Origin {
    Repo(String),
    Folder(PathBuf),
}

struct Entry {
    origin: Origin,
    path: PathBuf,
    /// Identifies the state of a folder. It is empty for a repo, which is never checked for updates.
    stamp: String,
}

enum Lookup {
    Cached(Gguf),
    Claimed(Claim),
}

impl Entry {
    fn locate(source: Option<&str>, cache: &Path) -> Result<Self> {
        let is_repo = |source: &str| {
            source.split_once('/').is_some_and(|(owner, name)| is_plain_name(owner) && is_plain_name(name))
        };
        let (origin, name, stamp) = match (source.unwrap_or(DEFAULT_REPO), source.map(fs::canonicalize)) {
            (_, Some(Ok(folder))) if folder.is_dir() => {
                let name = format!("folder-{}", fingerprint(folder.as_os_str().as_encoded_bytes()));
                let stamp = originals::stamp(&folder)?;
                (Origin::Folder(folder), name, stamp)
            }
            (repo, _) if is_repo(repo) => (Origin::Repo(repo.into()), repo.replace('/', "--"), String::new()),
            (other, _) => return Err(unusable(format!("{other:?} is neither a folder nor OWNER/NAME"))),
        };
        Ok(Self { origin, path: cache.join(format!("{name}.q8_0.gguf")), stamp })
    }

    /// An entry that is stale or damaged counts as absent.
    fn open(&self) -> Option<Gguf> {
        Gguf::open(&self.path).ok().filter(|gguf| gguf.text(STAMP_KEY) == self.stamp)
    }

    /// Waits if another process is making the entry.
    fn open_or_claim(self) -> Result<Lookup> {
        if let Some(gguf) = self.open() {
            return Ok(Lookup::Cached(gguf));
        }
        let scratch = self.path.with_extension("partial");
        let unwritable = |e| unwritable(&scratch, e);
        self.path.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritable)?;
        let lock = File::create(self.path.with_extension("lock")).map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;
        if scratch.exists() {
            // A killed process left it.
            fs::remove_dir_all(&scratch).map_err(unwritable)?;
        }
        if let Some(gguf) = self.open() {
            return Ok(Lookup::Cached(gguf));
        }
        fs::create_dir(&scratch).map_err(unwritable)?;
        Ok(Lookup::Claimed(Claim { entry: self, scratch, _lock: lock }))
    }
}

/// The sole right to make an entry, and a folder to do it in that goes away afterwards.
struct Claim {
    entry: Entry,
    scratch: PathBuf,
    _lock: File,
}

impl Claim {
    fn quantise(self, report: &Report, abandoned: Abandoned) -> Result<Gguf> {
        let folder = match &self.entry.origin {
            Origin::Repo(_) => &self.scratch,
            Origin::Folder(folder) => folder,
        };
        let config = originals::read_text(folder, CONFIG)?;
        let tensors = Config::parse(&config)?.tensors();
        let tokenizer = originals::read_text(folder, TOKENIZER)?;
        Vocabulary::parse(&tokenizer)?;
        let weights = originals::weights(folder, tensors)?;

        let total = weights.iter().map(|(_, weight)| weight.bytes_of(weight.len()) as u64).sum();
        let mut done = 0;
        let advance = |bytes| {
            done += bytes;
            report(Stage::Quantising { done, total });
            abandoned.check()
        };
        let texts = [(CONFIG_KEY, &*config), (TOKENIZER_KEY, &tokenizer), (STAMP_KEY, &self.entry.stamp)];
        let (draft, path) = (self.scratch.join("draft.gguf"), &self.entry.path);
        gguf::write(&draft, &texts, &weights, advance)
            .and_then(|()| Ok(fs::rename(&draft, path)?))
            .and_then(|()| Gguf::open(path))
            .map_err(|e| unwritable(path, e))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // If this fails, the next claim clears the folder.
        let _ = fs::remove_dir_all(&self.scratch);
    }
}
