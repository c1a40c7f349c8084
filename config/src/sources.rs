//! The places that settings come from, and whether the start folder's files may count.

mod records;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use self::records::{Fingerprint, Records};
use crate::read::{FILE_NAMES, Layer};
use crate::settings::disclosure;
use crate::wording::printable;
use crate::{Dirs, Error, Problem, Settings};

/// The kind of command that wants settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The folder's files count only once trusted. Until then the command runs without them.
    Terminal,
    /// The folder's files count unless an agent may have changed them. Then the server does not start,
    /// because without them it might have no keys and no limits.
    Serve,
}

/// The environment and the settings files, each read once, so that what is shown to the user is exactly
/// what gets trusted and used.
pub struct Sources {
    purpose: Purpose,
    dirs: Dirs,
    environment: Layer,
    folder: Layer,
    user: Layer,
    folder_counts: bool,
}

/// What the start folder would set if it were trusted. All its text is safe to print on a terminal.
#[derive(Clone, Debug)]
pub struct Untrusted {
    pub folder: PathBuf,
    /// Names and values, with secrets masked. If there are none, there is nothing to ask about.
    pub settings: Vec<(String, String)>,
    /// What could not be read from the files.
    pub problems: Vec<Problem>,
}

impl Sources {
    /// Reads the settings of a command that starts in `folder`. It writes nothing.
    pub fn read(
        purpose: Purpose,
        folder: &Path,
        environment: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Result<Self, Error> {
        let variables: Vec<_> = environment.into_iter().collect();
        let dirs = Dirs::locate(folder, &variables)?;
        let environment = Layer::from_environment(&variables);
        let user = Layer::from_folder(&dirs.config_dir);
        let is_users_own = dirs.config_dir.canonicalize().is_ok_and(|own| own == dirs.folder);
        let folder = if is_users_own { Layer::default() } else { Layer::from_folder(&dirs.folder) };
        let folder_counts = is_users_own || counts(purpose, &dirs, &folder)?;
        Ok(Self { purpose, dirs, environment, folder, user, folder_counts })
    }

    pub fn dirs(&self) -> &Dirs {
        &self.dirs
    }

    /// `None` if the folder's files count already, or hold nothing of ours.
    pub fn untrusted(&self) -> Option<Untrusted> {
        if self.folder_counts {
            return None;
        }
        let settings = self.folder.entries.iter().map(|(name, entry)| {
            (printable(name), disclosure(name).show(&entry.value).unwrap_or_else(|| "(hidden)".to_owned()))
        });
        let (folder, problems) = (self.dirs.folder.clone(), self.folder.problems.clone());
        Some(Untrusted { folder, settings: settings.collect(), problems })
    }

    /// Records that the user trusts the folder's settings as they were read, even if there are none.
    pub fn trust(&mut self) -> Result<(), Error> {
        let Dirs { folder, data_dir, .. } = &self.dirs;
        Records::trusted(data_dir).replace(folder, &Fingerprint::of(folder, &self.folder))?;
        self.folder_counts = true;
        Ok(())
    }

    /// The settings, with `flags` (pairs of a setting's name and value) over all else.
    pub fn settings(
        &self,
        flags: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Settings, Error> {
        let folder = match (self.folder_counts, self.purpose) {
            (true, _) => &self.folder,
            (false, Purpose::Terminal) => &Layer::default(),
            (false, Purpose::Serve) => return Err(Error::NeedsTrust(self.dirs.folder.clone())),
        };
        Settings::from_layers(
            &[&Layer::from_flags(flags), &self.environment, folder, &self.user],
            self.dirs.clone(),
        )
    }
}

impl Settings {
    /// Notes that agents are about to work in the existing folder `workspace`, so that a server that later
    /// starts there notices changed settings. Call it before the first run.
    pub fn record_workspace(&self, workspace: &Path) -> Result<(), Error> {
        let workspace = self
            .dirs
            .resolve(workspace)
            .canonicalize()
            .map_err(Error::io("open the workspace", workspace))?;
        let workspaces = Records::workspaces(&self.dirs.data_dir);
        // Where agents have been already, a new record would vouch for what they wrote.
        if workspaces.cover(&workspace)? {
            return Ok(());
        }
        workspaces.add_if_absent(&workspace, &Fingerprint::of(&workspace, &Layer::from_folder(&workspace)))
    }
}

/// Whether `layer`, read from the start folder, may be used without asking.
fn counts(purpose: Purpose, dirs: &Dirs, layer: &Layer) -> Result<bool, Error> {
    let Dirs { folder, data_dir, .. } = dirs;
    let trusted = || Records::trusted(data_dir).get(folder);
    let expected = match purpose {
        Purpose::Terminal if layer.is_empty() => return Ok(true),
        Purpose::Terminal => trusted()?,
        Purpose::Serve => {
            let workspaces = Records::workspaces(data_dir);
            if !within_agents_reach(folder, &workspaces)? {
                return Ok(true);
            }
            // Trust replaces the first record, or an agent could bring back the older settings.
            trusted()?.or(workspaces.get(folder)?)
        }
    };
    Ok(expected.map_or(layer.is_empty(), |expected| expected == Fingerprint::of(folder, layer)))
}

/// A settings file may be a link into a workspace, though its folder lies outside.
fn within_agents_reach(folder: &Path, workspaces: &Records) -> Result<bool, Error> {
    let files = FILE_NAMES.iter().filter_map(|name| folder.join(name).canonicalize().ok());
    for path in files.filter(|file| file.parent() != Some(folder)).chain([folder.to_owned()]) {
        if workspaces.cover(&path)? {
            return Ok(true);
        }
    }
    Ok(false)
}
