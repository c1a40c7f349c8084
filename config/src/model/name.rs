//! Splitting a remote model's name into its provider and the name that the server knows.

use super::providers::{self, Provider};
use crate::Error;
use crate::wording::{printable, suggestion};

pub(super) struct RemoteName<'a> {
    /// `None` for a custom server, when the name says nothing about it.
    pub(super) provider: Option<&'static Provider>,
    pub(super) model: &'a str,
}

impl<'a> RemoteName<'a> {
    /// On a custom server nothing is guessed, so no provider's key goes where it was not sent on purpose.
    pub(super) fn on_custom_server(name: &'a str) -> Result<Self, Error> {
        // Case matters here: `Qwen/Qwen3-8B` is a model's whole name.
        let (provider, model) = split_provider(name, providers::named).unzip();
        Self::checked(name, provider, model.unwrap_or(name))
    }

    pub(super) fn on_providers_server(name: &'a str) -> Result<Self, Error> {
        let named = |name: &str| providers::named(&name.to_lowercase());
        if let Some((provider, model)) = split_provider(name, named) {
            return Self::checked(name, Some(provider), model);
        }
        if let Some(provider) = named(name) {
            return Self::checked(
                name,
                Some(provider),
                provider.default_model.as_deref().unwrap_or_default(),
            );
        }
        if let Some((unknown, _)) = name.split_once('/') {
            return Err(unknown_provider(unknown));
        }
        let has_ollama_tag = name.matches(':').count() == 1;
        let guess = if has_ollama_tag { named("ollama") } else { providers::hinted_by(name) };
        Self::checked(name, guess.or_else(|| named("openai")), name)
    }

    fn checked(name: &str, provider: Option<&'static Provider>, model: &'a str) -> Result<Self, Error> {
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

fn split_provider(
    name: &str,
    named: impl Fn(&str) -> Option<&'static Provider>,
) -> Option<(&'static Provider, &str)> {
    let (prefix, model) = name.split_once(['/', ':'])?;
    // `mistral:7b` and `qwen:latest` are Ollama's names for models.
    let is_tag = name[prefix.len()..].starts_with(':')
        && (model == "latest" || model.starts_with(|c: char| c.is_ascii_digit()));
    named(prefix.trim()).filter(|_| !is_tag).map(|provider| (provider, model))
}

fn unknown_provider(name: &str) -> Error {
    let names = || providers::providers().iter().map(|provider| provider.name.as_str());
    Error::Model(format!(
        "`{}` is not a known provider{}: start LLM_MODEL or --model with one of local, {}, \
         or set LLM_API_BASE to the model's server",
        printable(name),
        suggestion(name, names()),
        names().collect::<Vec<_>>().join(", "),
    ))
}
