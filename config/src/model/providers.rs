//! The providers that are known by name.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::OutputCapField;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Provider {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) aliases: Vec<String>,
    pub(crate) base_url: String,
    /// Added to an `LLM_API_BASE` that has no path.
    #[serde(default)]
    pub(crate) default_path: String,
    /// The first that is set is used.
    #[serde(default)]
    pub(crate) key_variables: Vec<String>,
    #[serde(default)]
    pub(crate) key_optional: bool,
    pub(crate) default_model: Option<String>,
    /// Parts of a bare model name that point to this provider.
    #[serde(default)]
    pub(crate) hints: Vec<String>,
    pub(crate) output_cap_field: OutputCapField,
    pub(crate) context_tokens: u64,
}

pub(crate) fn providers() -> &'static [Provider] {
    #[derive(Default, Deserialize)]
    struct File {
        provider: Vec<Provider>,
    }
    // The file is compiled in, and the tests fail if it does not parse.
    static FILE: LazyLock<File> =
        LazyLock::new(|| toml::from_str(include_str!("../../data/providers.toml")).unwrap_or_default());
    &FILE.provider
}

pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
    providers().iter().flat_map(|provider| &provider.key_variables).map(String::as_str)
}

pub(super) fn named(name: &str) -> Option<&'static Provider> {
    providers()
        .iter()
        .find(|provider| provider.name == name || provider.aliases.iter().any(|alias| alias == name))
}

pub(super) fn hinted_by(model: &str) -> Option<&'static Provider> {
    let model = model.to_lowercase();
    providers().iter().find(|provider| provider.hints.iter().any(|hint| model.contains(hint)))
}
