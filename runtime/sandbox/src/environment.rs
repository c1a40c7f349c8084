//! The variables that a command gets. They are listed, because a secret can have any name.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

const INHERITED: &[&str] = &[
    "CARGO_HOME",
    "CONDA_PREFIX",
    "CURL_CA_BUNDLE",
    "DEVELOPER_DIR",
    "GOPATH",
    "GOROOT",
    "HOME",
    "JAVA_HOME",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "NODE_EXTRA_CA_CERTS",
    "NVM_DIR",
    "PATH",
    "PKG_CONFIG_PATH",
    "PYENV_ROOT",
    "PYTHONPATH",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "SDKROOT",
    "SHELL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TMPDIR",
    "TZ",
    "USER",
    "VIRTUAL_ENV",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];

/// Inherited in either letter case, unless the address holds a password.
const PROXIES: &[&str] = &["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

/// Tell programs that nobody is at a terminal.
const FIXED: &[(&str, &str)] = &[
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("PYTHONUNBUFFERED", "1"),
    ("TERM", "dumb"),
];

/// These name folders that a confined command cannot write. Unset, they default to folders of its own.
const UNCONFINED_ONLY: &[&str] =
    &["CARGO_HOME", "GOPATH", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];

pub(crate) fn for_commands(
    granted: Vec<(OsString, OsString)>,
    confined: bool,
) -> BTreeMap<OsString, OsString> {
    let is_useless = |name: &OsStr| confined && UNCONFINED_ONLY.iter().any(|one| name == *one);
    let inherited =
        std::env::vars_os().filter(|(name, value)| is_inherited(name, value) && !is_useless(name));
    let mut variables: BTreeMap<_, _> = inherited.collect();
    variables.extend(FIXED.iter().map(|(name, value)| (name.into(), value.into())).chain(granted));
    variables
}

fn is_inherited(name: &OsStr, value: &OsStr) -> bool {
    let is_proxy = PROXIES.iter().any(|proxy| name.eq_ignore_ascii_case(proxy));
    INHERITED.iter().any(|allowed| name == *allowed) || is_proxy && !value.as_encoded_bytes().contains(&b'@')
}
