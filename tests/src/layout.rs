//! The rules of `docs/architecture.md` that the compiler does not check.

use std::path::{Path, PathBuf};

/// A crate may depend only on those before it.
const CRATES: [&str; 9] = [
    "config",
    "runtime/core",
    "runtime/models",
    "runtime/local",
    "runtime/store",
    "runtime/sandbox",
    "runtime/tools",
    "actors",
    "gateway",
];
const MAX_FILE_LINES: usize = 600;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn manifest(folder: &str) -> toml::Table {
    std::fs::read_to_string(root().join(folder).join("Cargo.toml")).unwrap().parse().unwrap()
}

fn dependencies(folder: &str) -> Vec<String> {
    manifest(folder)["dependencies"].as_table().unwrap().keys().cloned().collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

#[test]
fn dependencies_point_one_way() {
    let members = manifest("")["workspace"]["members"].as_array().unwrap().len();
    assert_eq!(
        members,
        CRATES.len() + 2,
        "every crate but the tests and benchmarks has a place in the order"
    );
    let names = CRATES.map(|folder| manifest(folder)["package"]["name"].as_str().unwrap().to_owned());
    for (index, folder) in CRATES.iter().enumerate() {
        let later: Vec<_> =
            dependencies(folder).into_iter().filter(|name| names[index..].contains(name)).collect();
        assert!(later.is_empty(), "{folder} depends on {later:?}");
    }
}

#[test]
fn the_core_has_no_runtime_clock_or_io() {
    assert_eq!(
        dependencies("runtime/core"),
        ["async-trait", "hex", "serde", "serde_json", "sha2", "thiserror"]
    );
    for file in sources(&root().join("runtime/core/src")) {
        let source = std::fs::read_to_string(&file).unwrap();
        for word in
            ["std::fs", "std::net", "std::env", "std::process", "std::thread", "SystemTime", "Instant"]
        {
            assert!(!source.contains(word), "{file:?} uses {word}");
        }
    }
}

#[test]
fn only_the_actors_know_ractor() {
    let users: Vec<_> =
        CRATES.into_iter().filter(|folder| dependencies(folder).contains(&"ractor".into())).collect();
    assert_eq!(users, ["actors"]);
}

#[test]
fn no_file_has_grown_too_long() {
    for file in CRATES.iter().chain(&["tests"]).flat_map(|folder| sources(&root().join(folder).join("src"))) {
        let lines = std::fs::read_to_string(&file).unwrap().lines().count();
        assert!(lines <= MAX_FILE_LINES, "{file:?} has {lines} lines");
    }
}

#[test]
fn the_docs_show_the_example_that_is_compiled() {
    let read = |path: &str| std::fs::read_to_string(root().join(path)).unwrap();
    let example = read("actors/examples/weather.rs");
    assert!(read("README.md").contains(&example) && read("docs/library.md").contains(&example));
}
