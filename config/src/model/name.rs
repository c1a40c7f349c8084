//! Splitting a remote model's name into its provider and the name that the server knows.

use super::presets::{self, PLAIN, PRESETS};
use super::providers::Provider;
use crate::wording::{printable, suggestion};
use crate::{Error, ModelSettings};

pub(super) struct RemoteName<'a> {
    /// `None` for a model of `LLM_API_BASE` whose name says nothing about its provider.
    pub(super) provider: Option<Provider<'a>>,
    pub(super) model: &'a str,
}

impl<'a> RemoteName<'a> {
    pub(super) fn parse(name: &'a str, settings: &'a ModelSettings) -> Result<Self, Error> {
        let (provider, model) = match settings.api_base {
            Some(_) => on_custom_server(name, settings),
            None => on_providers_server(name, settings)?,
        };
        let model = model.trim();
        if model.is_empty() || model.contains(char::is_control) {
            return Err(Error::Model(format!(
                "`{}` does not name a model: set LLM_MODEL or --model to provider/model",
                printable(name)
            )));
        }
        Ok(Self { provider, model })
    }
}

type Parts<'a> = (Option<Provider<'a>>, &'a str);

/// On a custom server nothing is guessed, so no provider's key goes where it was not sent on purpose.
fn on_custom_server<'a>(name: &'a str, settings: &'a ModelSettings) -> Parts<'a> {
    // Case matters here: `Qwen/Qwen3-8B` is a model's whole name.
    split_provider(name, |name| Provider::named(name, settings)).unwrap_or_else(|| {
        let model = name.split_once('/').filter(|(prefix, _)| *prefix == PLAIN.name);
        (None, model.map_or(name, |(_, model)| model))
    })
}

fn on_providers_server<'a>(name: &'a str, settings: &'a ModelSettings) -> Result<Parts<'a>, Error> {
    let named = |name: &str| Provider::named(&name.to_lowercase(), settings);
    if let Some(parts) = split_provider(name, named) {
        return Ok(parts);
    }
    if let Some(provider) = named(name) {
        let model = provider.default_model().unwrap_or_default();
        return Ok((Some(provider), model));
    }
    if let Some((unknown, _)) = name.split_once('/') {
        return Err(unknown_provider(unknown, settings));
    }
    let has_ollama_tag = name.matches(':').count() == 1;
    let guess = if has_ollama_tag { presets::named("ollama") } else { presets::guess(name) };
    Ok((guess.map(|preset| Provider::of(preset, settings)), name))
}

fn split_provider<'a>(name: &'a str, named: impl Fn(&str) -> Option<Provider<'a>>) -> Option<Parts<'a>> {
    let (prefix, model) = name.split_once(['/', ':'])?;
    // `mistral:7b` and `qwen:latest` are Ollama's names for models.
    let is_tag = name[prefix.len()..].starts_with(':')
        && (model == "latest" || model.starts_with(|c: char| c.is_ascii_digit()));
    named(prefix.trim()).filter(|_| !is_tag).map(|provider| (Some(provider), model))
}

fn unknown_provider(name: &str, settings: &ModelSettings) -> Error {
    let known = PRESETS.iter().map(|preset| preset.name).chain(settings.providers.keys().map(String::as_str));
    let best_known = PRESETS.iter().filter(|preset| preset.default_model.is_some() || preset.self_hosted);
    Error::Model(format!(
        "`{}` is not a known provider{}: start LLM_MODEL or --model with local, {} or another provider of \
         docs/models.md, or set LLM_API_BASE to the model's server",
        printable(name),
        suggestion(name, known),
        best_known.map(|preset| preset.name).collect::<Vec<_>>().join(", "),
    ))
}
