//! From a model's name and the settings to something that can be called.

mod name;
mod providers;

use std::ffi::OsStr;
use std::path::Path;

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use self::name::RemoteName;
use self::providers::Provider;
pub(crate) use self::providers::{key_variables, providers};
use crate::endpoint::GENERAL_KEY;
use crate::read::Layer;
use crate::settings::is_key;
use crate::wording::printable;
use crate::{Endpoint, Error, ModelSettings, OutputCapField, Price, Settings, Wire};

const CUSTOM_PROVIDER: &str = "custom";
const CUSTOM_CONTEXT_TOKENS: u64 = 128_000;

#[derive(Clone, Debug)]
pub enum ModelChoice {
    /// A model that runs in this process.
    Local {
        /// A repository's name or a folder's absolute path. `None` is the built-in model.
        source: Option<String>,
    },
    Remote(Endpoint),
}

impl Settings {
    /// The model that `name_override` names, or else the configured one.
    pub fn model(&self, name_override: Option<&str>) -> Result<ModelChoice, Error> {
        let written =
            name_override.map(str::trim).filter(|name| !name.is_empty()).or(self.llm.model.as_deref());
        let Some(name) = written else {
            return self.llm.endpoint(self.llm.default_provider()?).map(ModelChoice::Remote);
        };
        if let Some(source) = local_source(name) {
            return Ok(ModelChoice::Local { source: (!source.is_empty()).then(|| source.to_owned()) });
        }
        if matches!(name.split('/').next(), Some("" | "." | ".." | "~")) {
            let folder = self.dirs.resolve(Path::new(name));
            if folder.is_dir() {
                return Ok(ModelChoice::Local { source: Some(folder.to_string_lossy().into_owned()) });
            }
            // A server may call a model by its path on the server's own machine.
            if self.llm.api_base.is_none() {
                return Err(Error::Model(format!(
                    "{} is not a folder: set LLM_MODEL or --model to the folder that holds the model",
                    printable(&folder.to_string_lossy())
                )));
            }
        }
        self.llm.endpoint(name).map(ModelChoice::Remote)
    }

    /// The models of `LLM_FALLBACK_MODELS`, in order.
    pub fn fallback_models(&self) -> Result<Vec<ModelChoice>, Error> {
        self.llm.fallback_models.iter().map(|name| self.model(Some(name))).collect()
    }
}

impl Endpoint {
    /// The endpoint of the model `name`, from the `LLM_` settings and providers' keys among `variables`.
    /// No file is read.
    ///
    /// ```
    /// let endpoint = omni_config::Endpoint::from_variables("gpt-4o", [("OPENAI_API_KEY", "sk-1")])?;
    /// assert_eq!(endpoint.base_url, "https://api.openai.com/v1");
    /// # Ok::<(), omni_config::Error>(())
    /// ```
    pub fn from_variables(
        name: &str,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Result<Self, Error> {
        let name = name.trim();
        if local_source(name).is_some() {
            return Err(Error::Model("a local model has no endpoint: name one as provider/model".to_owned()));
        }
        let variables: Vec<_> = variables.into_iter().collect();
        ModelSettings::from_layers(&[&Layer::from_environment(&variables)])?.endpoint(name)
    }
}

/// What follows `local/`; empty for `local` alone.
fn local_source(name: &str) -> Option<&str> {
    let (prefix, source) = name.split_once(['/', ':']).unwrap_or((name, ""));
    prefix.eq_ignore_ascii_case("local").then(|| source.trim())
}

impl ModelSettings {
    fn endpoint(&self, name: &str) -> Result<Endpoint, Error> {
        let RemoteName { provider, model } = match self.api_base {
            Some(_) => RemoteName::on_custom_server(name)?,
            None => RemoteName::on_providers_server(name)?,
        };
        let (key_setting, api_key) = self.key_for(provider)?;
        let own_base = || provider.map(|provider| provider.base_url.clone()).unwrap_or_default();
        let usual_window = provider.map_or(CUSTOM_CONTEXT_TOKENS, |provider| provider.context_tokens);
        let price = |(input, output)| Price { input, output, cache_read: input, cache_write: input };
        let provider_name = provider.map_or(CUSTOM_PROVIDER, |provider| &provider.name);
        let base_url = self.api_base.as_ref().map_or_else(own_base, |base| custom_base(base, provider));
        Ok(Endpoint {
            custom_base: self.api_base.is_some(),
            api_key: api_key.cloned(),
            key_setting: key_setting.to_owned(),
            context_tokens: self.context_tokens.unwrap_or(usual_window),
            price: self.price_input.zip(self.price_output).map(price),
            output_cap_field: provider
                .map_or(OutputCapField::MaxTokens, |provider| provider.output_cap_field),
            stall_timeout: self.stall_timeout,
            ..Endpoint::new(Wire::Chat, provider_name, model, &base_url)
        })
    }

    /// The key, if any, and the setting that holds it or should.
    fn key_for(&self, provider: Option<&Provider>) -> Result<(&'static str, Option<&SecretString>), Error> {
        let (None, Some(provider)) = (&self.api_key, provider) else {
            return Ok((GENERAL_KEY, self.api_key.as_ref()));
        };
        match self.own_key(provider) {
            Some((setting, key)) if is_key(key.expose_secret()) => Ok((setting, Some(key))),
            Some((setting, _)) => Err(Error::Model(format!("{setting} must be ASCII text without spaces"))),
            None if provider.key_optional || self.api_base.is_some() => Ok((GENERAL_KEY, None)),
            None => Err(Error::Model(format!(
                "{} needs a key: set {} or {GENERAL_KEY}, or try `--model local`, which needs none",
                provider.name,
                provider.key_variables.join(", "),
            ))),
        }
    }

    fn own_key(&self, provider: &Provider) -> Option<(&'static str, &SecretString)> {
        let mut set =
            provider.key_variables.iter().filter_map(|name| self.provider_keys.get_key_value(&**name));
        set.next().map(|(setting, key)| (*setting, key))
    }

    fn default_provider(&self) -> Result<&'static str, Error> {
        if self.api_base.is_some() {
            return Err(Error::Model(
                "LLM_API_BASE is set, so set LLM_MODEL or --model to a model of that server".to_owned(),
            ));
        }
        let with_default = || providers().iter().filter(|provider| provider.default_model.is_some());
        if let Some(provider) = with_default().find(|provider| self.own_key(provider).is_some()) {
            return Ok(&provider.name);
        }
        let keys: Vec<_> =
            with_default().filter_map(|provider| provider.key_variables.last()).cloned().collect();
        Err(Error::Model(format!(
            "no model is set. Choose one:\n  \
             --model local             a small built-in model, which needs no key\n  \
             --model ollama/NAME       a model that Ollama serves on this machine\n  \
             LLM_MODEL=provider/model  with LLM_API_KEY, or with LLM_API_BASE for your own server\n\
             or set one of these keys to get that provider's default model:\n  {}",
            keys.join(", ")
        )))
    }
}

/// People paste both less and more than the base.
fn custom_base(base: &Url, provider: Option<&Provider>) -> String {
    let text = base.as_str().trim_end_matches('/');
    match provider {
        Some(provider) if base.path() == "/" => format!("{text}{}", provider.default_path),
        _ => text.strip_suffix("/chat/completions").unwrap_or(text).trim_end_matches('/').to_owned(),
    }
}
