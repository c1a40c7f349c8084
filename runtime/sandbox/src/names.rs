//! Files that are off limits because of their names. Letter case is ignored, as some file systems do.

use std::ffi::OsStr;
use std::path::Path;

const SECRET_FOLDERS: &[&str] = &[".ssh", ".gnupg"];
const SECRET_FILES: &[&str] = &[
    ".envrc",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".pypirc",
    "id_dsa",
    "id_ecdsa",
    "id_ecdsa_sk",
    "id_ed25519",
    "id_ed25519_sk",
    "id_rsa",
];
const KEY_EXTENSIONS: &[&str] = &["jks", "key", "keystore", "p12", "pem", "pfx", "ppk"];
/// Mark an environment file as one to copy and fill in.
const TEMPLATE_WORDS: &[&str] = &["defaults", "dist", "example", "sample", "template"];
/// The files in `.git` that say which programs git runs, or where to look for those that do.
pub(crate) const GIT_SETTINGS: &[&str] = &["commondir", "config", "config.worktree"];

fn is_one_of(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|one| name.eq_ignore_ascii_case(one))
}

pub fn is_in_secret_folder(path: &Path) -> bool {
    path.iter().any(|name| is_one_of(name, SECRET_FOLDERS))
}

/// Whether a file at `path` would hold secrets. A folder of the same name, like a virtualenv `.env`, need not.
pub fn is_secret_file(path: &Path) -> bool {
    let Some(name) = path.file_name() else { return false };
    let in_aws = path.parent().and_then(Path::file_name).is_some_and(|folder| is_one_of(folder, &[".aws"]));
    is_one_of(name, SECRET_FILES)
        || path.extension().is_some_and(|extension| is_one_of(extension, KEY_EXTENSIONS))
        || is_environment_file(&name.to_string_lossy())
        || in_aws && is_one_of(name, &["credentials"])
        || is_in_secret_folder(path)
}

/// `.env`, `.env.local`, `.env-prod` or `prod.env`.
fn is_environment_file(name: &str) -> bool {
    let words = || name.split(['.', '-', '_']).map(OsStr::new);
    let starts = name.starts_with('.') && words().nth(1).is_some_and(|word| is_one_of(word, &["env"]));
    let ends = Path::new(name).extension().is_some_and(|extension| is_one_of(extension, &["env"]));
    (starts || ends) && !words().any(|word| is_one_of(word, TEMPLATE_WORDS))
}

pub fn is_git(name: &OsStr) -> bool {
    is_one_of(name, &[".git"])
}

/// Whether `path` is a hook or the configuration of a repository that exists, or of one of its submodules.
pub fn controls_git(path: &Path) -> bool {
    path.ancestors().filter(|folder| folder.file_name().is_some_and(is_git)).any(|git| {
        let inside = path.strip_prefix(git).unwrap_or(path);
        let controls = inside.file_name().is_none_or(|name| is_one_of(name, GIT_SETTINGS))
            || inside.iter().any(|name| is_one_of(name, &["hooks"]));
        controls && git.exists()
    })
}
