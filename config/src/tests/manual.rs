//! Keeps the tables of `docs/configuration.md` equal to the code.

use super::*;
use crate::declarations;
use crate::model::providers;

fn code<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words: Vec<_> =
        words.into_iter().filter(|word| !word.is_empty()).map(|word| format!("`{word}`")).collect();
    words.join(", ")
}

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = [head.map(String::from), head.map(|_| "---".into())].into_iter().chain(rows);
    rows.map(|row| format!("| {} |\n", row.map(|cell| cell.replace('|', "\\|")).join(" | "))).collect()
}

fn settings_table() -> String {
    let rows = declarations().into_iter();
    let rows = rows
        .map(|setting| [code([setting.name]), code([setting.default]), setting.allowed, setting.help.into()]);
    table(["Setting", "Default", "Allowed", "Meaning"], rows)
}

fn providers_table() -> String {
    let rows = providers().iter().map(|provider| {
        [
            code([&provider.name].into_iter().chain(&provider.aliases).map(String::as_str)),
            code(provider.key_variables.iter().map(String::as_str)),
            code(provider.default_model.as_deref()),
            provider.context_tokens.to_string(),
            code([provider.base_url.as_str()]),
        ]
    });
    table(["Provider", "Key variables", "Default model", "Context window", "Base URL"], rows)
}

#[test]
fn the_manual_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/configuration.md");
    let written = fs::read_to_string(&path).unwrap();
    let mut current = written.clone();
    for (name, table) in [("settings", settings_table()), ("providers", providers_table())] {
        let marker = format!("<!-- generated: {name} -->\n");
        let start = current.find(&marker).unwrap() + marker.len();
        let end = start + current[start..].find("<!-- end -->").unwrap();
        current.replace_range(start..end, &table);
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &current).unwrap();
    } else {
        assert!(written == current, "run `UPDATE_DOCS=1 cargo test -p omni-config manual`");
    }
}

#[test]
fn the_manuals_examples_mean_the_same() {
    let manual = include_str!("../../../docs/configuration.md");
    for (file, fence) in [(".env", "```dotenv\n"), ("omni.toml", "```toml\n")] {
        let example = manual.split(fence).nth(1).unwrap().split("```").next().unwrap();
        let settings = with_file(file, example).unwrap();
        assert_eq!(settings.llm.model.as_deref(), Some("ollama/qwen3:8b"));
        assert_eq!(settings.llm.context_tokens, Some(32_768));
        assert_eq!(settings.tools_require_approval, ["bash", "write_*"]);
    }
}
