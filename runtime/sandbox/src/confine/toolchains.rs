//! What a command reads outside its workspace: the system and the user's toolchains.

use std::env;
use std::path::{Path, PathBuf};

use super::{Item, Use, View, git};

/// The resolver's file is often a link into `/run`.
const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/etc/resolv.conf",
    "/opt",
    "/nix/store",
    "/home/linuxbrew",
    "/proc",
    "/sys",
];
/// Root could read these.
const SYSTEM_SECRETS: &[&str] =
    &["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"];
const IN_HOME: &[&str] = &[
    ".asdf",
    ".config/git/ignore",
    ".local/lib",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".sdkman",
    ".volta",
    "anaconda3",
    "miniconda3",
    "miniforge3",
];
/// Each holds a path, or a list of them.
const VARIABLES: &[&str] = &[
    "CONDA_PREFIX",
    "CURL_CA_BUNDLE",
    "GOROOT",
    "JAVA_HOME",
    "NODE_EXTRA_CA_CERTS",
    "NVM_DIR",
    "PYENV_ROOT",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "VIRTUAL_ENV",
    "PATH",
];

pub(super) fn show(view: &mut View) {
    let home = view.home.clone();
    let lists: Vec<_> = VARIABLES.iter().filter_map(env::var_os).collect();
    let is_too_wide = |path: &PathBuf| home.starts_with(path) || path == Path::new("/tmp");
    let named = lists.iter().flat_map(env::split_paths).filter(|path| !is_too_wide(path));
    let usual = SYSTEM.iter().map(PathBuf::from).chain(IN_HOME.iter().map(|name| home.join(name)));
    usual.chain(named).for_each(|path| view.show(&path, Use::Read));
}

pub(super) fn secrets() -> impl Iterator<Item = PathBuf> {
    let cargo =
        cargo_home().into_iter().flat_map(|home| ["credentials", "credentials.toml"].map(|n| home.join(n)));
    SYSTEM_SECRETS.iter().map(PathBuf::from).chain(cargo)
}

/// Puts the git identity and cargo's files in the command's own home, which is kept in `kept_in`.
pub(super) fn furnish_home(view: &mut View, kept_in: Option<&Path>) {
    view.add(view.home.join(".gitconfig"), Item::Text(git::identity()));
    let Some(cargo) = cargo_home() else { return };
    // Cargo cannot download into the user's caches, so the network brings caches of the session's own.
    let own_registry = kept_in.and_then(|home| home.join(".cargo/registry").read_dir().ok());
    let has_own = view.network || own_registry.is_some_and(|mut entries| entries.next().is_some());
    let caches: &[&str] = if has_own { &[] } else { &["registry", "git"] };
    for name in caches.iter().chain(&["config.toml"]) {
        let place = view.home.join(".cargo").join(name);
        if let Ok(real) = cargo.join(name).canonicalize()
            && !view.is_shown(&place, Use::Write)
        {
            view.add(place, Item::Host(real, Use::Read));
        }
    }
}

fn cargo_home() -> Option<PathBuf> {
    env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")))
}
