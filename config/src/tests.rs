//! Tests through the public API, on real folders.

mod catalogue;
mod files;
mod manual;
mod models;
mod overrides;
mod providers;
mod trust;
mod values;

use std::fs;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use tempfile::TempDir;

use crate::{Endpoint, Error, ModelChoice, Purpose, Settings, Sources};

type Pairs<'a> = &'a [(&'a str, &'a str)];
const BASE: (&str, &str) = ("LLM_API_BASE", "http://localhost:9/v1/");
const KEY: (&str, &str) = ("LLM_API_KEY", "general");
const NO_FLAGS: [(&str, &str); 0] = [];

/// A `project` folder and an `omni` home, side by side.
struct Machine {
    root: PathBuf,
    _guard: TempDir,
}

impl Machine {
    fn new() -> Self {
        let guard = TempDir::new().unwrap();
        let root = guard.path().canonicalize().unwrap();
        fs::create_dir(root.join("project")).unwrap();
        Self { root, _guard: guard }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn sources(&self, purpose: Purpose, folder: &str, environment: Pairs) -> Sources {
        let home = self.path("omni");
        let homes = [("OMNI_HOME", home.as_path()), ("HOME", &self.root)];
        let environment = environment.iter().map(|(name, value)| (*name, Path::new(value))).chain(homes);
        Sources::read(purpose, &self.path(folder), environment).unwrap()
    }

    fn load(&self, environment: Pairs) -> Result<Settings, Error> {
        self.sources(Purpose::Serve, "project", environment).settings(NO_FLAGS)
    }
}

fn with_variables(environment: Pairs) -> Result<Settings, Error> {
    Machine::new().load(environment)
}

fn with_file(name: &str, content: impl AsRef<[u8]>) -> Result<Settings, Error> {
    let machine = Machine::new();
    machine.write(&format!("project/{name}"), content);
    machine.load(&[])
}

fn endpoint(name: &str, variables: Pairs) -> Result<Endpoint, Error> {
    Endpoint::from_variables(name, variables.iter().copied())
}

#[track_caller]
fn remote(choice: ModelChoice) -> Endpoint {
    match choice {
        ModelChoice::Remote(endpoint) => endpoint,
        local => panic!("{local:?}"),
    }
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    secret.as_ref().map(ExposeSecret::expose_secret)
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, Error>, parts: &[&str]) {
    let error = result.unwrap_err();
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "no {part:?} in: {message}");
    }
    assert!(!format!("{message} {error:?}").contains("SECRET1"), "a secret is in: {error:?}");
}
