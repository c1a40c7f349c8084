//! The folders that Omni Agent works in and keeps things in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::Error;

/// Absolute paths. Only `folder` is sure to exist.
#[derive(Clone, Debug)]
pub struct Dirs {
    /// The folder that the command started in, with links resolved.
    pub folder: PathBuf,
    /// Holds the user's own `.env` and `omni.toml`.
    pub config_dir: PathBuf,
    /// Holds sessions and trust records.
    pub data_dir: PathBuf,
    /// Holds what can be fetched or computed again.
    pub cache_dir: PathBuf,
    user_home: Option<PathBuf>,
}

impl Dirs {
    pub(crate) fn locate(
        folder: &Path,
        environment: &[(impl AsRef<OsStr>, impl AsRef<OsStr>)],
    ) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(Error::io("open the folder", folder))?;
        let variable = |wanted: &str| {
            let set = environment
                .iter()
                .map(|(name, value)| (name.as_ref(), value.as_ref()))
                .filter(|(name, value)| name.eq_ignore_ascii_case(wanted) && !value.is_empty());
            set.min().map(|(_, value)| Path::new(value))
        };
        let absolute = |name| variable(name).filter(|path| path.is_absolute());
        let user_home = absolute("HOME");
        let omni_home = variable("OMNI_HOME").map(|path| resolve(path, &folder, user_home));
        let place = |in_omni_home: &str, xdg_variable, on_linux, on_macos| {
            if let Some(home) = &omni_home {
                return Ok(home.join(in_omni_home).components().collect());
            }
            let in_home = if cfg!(target_os = "macos") { on_macos } else { on_linux };
            let parent = absolute(xdg_variable).map(PathBuf::from).or_else(|| Some(user_home?.join(in_home)));
            parent.map(|parent| parent.join("omni")).ok_or(Error::NoHome)
        };
        Ok(Self {
            config_dir: place("", "XDG_CONFIG_HOME", ".config", "Library/Application Support")?,
            data_dir: place("", "XDG_DATA_HOME", ".local/share", "Library/Application Support")?,
            cache_dir: place("cache", "XDG_CACHE_HOME", ".cache", "Library/Caches")?,
            user_home: user_home.map(PathBuf::from),
            folder,
        })
    }

    /// Makes a path that a user wrote absolute, expanding a leading `~`.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        resolve(path, &self.folder, self.user_home.as_deref())
    }
}

fn resolve(path: &Path, folder: &Path, user_home: Option<&Path>) -> PathBuf {
    let joined = match (path.strip_prefix("~"), user_home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    };
    joined.components().collect()
}
