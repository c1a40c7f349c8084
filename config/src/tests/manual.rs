//! Keeps the tables of `docs/configuration.md` and `docs/models.md` equal to the code.

use super::*;
use crate::declarations;
use crate::model::catalogue::LINES;
use crate::model::presets::{PRESETS, Preset};
use crate::settings::{Family, MODELS, PROVIDERS};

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

fn fields_table(family: &Family) -> String {
    let rows = (family.declared)().into_iter();
    let rows = rows.map(|field| [code([&*field.name.to_lowercase()]), field.allowed, field.help.into()]);
    table(["Field", "Allowed", "Meaning"], rows)
}

fn defaults_table() -> String {
    let rows = PRESETS.iter().filter_map(|preset| {
        Some([code([preset.name]), code([preset.default_model?]), code(preset.hints.iter().copied())])
    });
    table(["Provider", "Default model", "Guessed from"], rows)
}

fn providers_table() -> String {
    let row = |preset: &Preset| {
        let place = preset.place_variables.first().map(|variable| format!("{{{variable}}}"));
        let prefix = format!("{}/", preset.name);
        [
            code([preset.name].into_iter().chain(preset.aliases.iter().copied())),
            format!("{:?}", preset.wire).to_lowercase(),
            code(preset.key_variables.iter().copied()),
            code([&*preset.base_url.replace("{}", &place.unwrap_or_default())]),
            LINES.lines().filter(|line| line.starts_with(&prefix)).count().to_string(),
        ]
    };
    table(["Provider", "Wire", "Key variables", "Base URL", "Models listed"], PRESETS.iter().map(row))
}

fn compare(page: &str, tables: &[(&str, String)]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(page);
    let written = fs::read_to_string(&path).unwrap();
    let mut current = written.clone();
    for (name, table) in tables {
        let marker = format!("<!-- generated: {name} -->\n");
        let start = current.find(&marker).unwrap() + marker.len();
        let end = start + current[start..].find("<!-- end -->").unwrap();
        current.replace_range(start..end, table);
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &current).unwrap();
    } else {
        assert!(written == current, "run `UPDATE_DOCS=1 cargo test -p omni-config manual`");
    }
}

#[test]
fn the_manual_is_current() {
    compare("configuration.md", &[("settings", settings_table())]);
    let tables = [
        ("defaults", defaults_table()),
        ("provider fields", fields_table(&PROVIDERS)),
        ("model fields", fields_table(&MODELS)),
        ("providers", providers_table()),
    ];
    compare("models.md", &tables);
}

#[test]
fn the_manuals_provider_is_complete() {
    let manual = include_str!("../../../docs/models.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let endpoint = remote(with_file("omni.toml", example).unwrap().model(None).unwrap());
    assert_eq!((&*endpoint.base_url, endpoint.context_tokens), ("https://llm.example.com/v1", 65_536));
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
