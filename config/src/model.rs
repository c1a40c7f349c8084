//! From a model's name and the settings to something that can be called.

pub(crate) mod catalogue;
mod name;
pub(crate) mod presets;
mod providers;
mod resolve;

use std::ffi::OsStr;
use std::path::Path;

use self::presets::{PRESETS, Preset};
use self::providers::Provider;
use crate::read::Layer;
use crate::wording::printable;
use crate::{Endpoint, Error, ModelSettings, Settings};

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "made once for each model, and taken apart at once")]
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
    ///
    /// `LLM_API_KEY` and the settings like it stay with the configured model. So pass a command's `--model`
    /// to [`Sources::settings`](crate::Sources::settings) as `LLM_MODEL`: it takes them if no other source
    /// names a model.
    pub fn model(&self, name_override: Option<&str>) -> Result<ModelChoice, Error> {
        let written =
            name_override.map(str::trim).filter(|name| !name.is_empty()).or(self.llm.model.as_deref());
        let main = self.llm.main_model();
        let name = written.or(main).ok_or_else(|| self.llm.no_model())?;
        self.choose(name, main.or(Some(name)))
    }

    /// The models of `LLM_FALLBACK_MODELS`, in order.
    pub fn fallback_models(&self) -> Result<Vec<ModelChoice>, Error> {
        let main = self.llm.main_model();
        let choose = |name: &String| {
            self.choose(name, main).map_err(|error| {
                Error::Model(format!("`{}` of LLM_FALLBACK_MODELS cannot be used: {error}", printable(name)))
            })
        };
        self.llm.fallback_models.iter().map(choose).collect()
    }

    fn choose(&self, name: &str, main: Option<&str>) -> Result<ModelChoice, Error> {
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
        self.llm.endpoint(name, main.filter(is_remote)).map(ModelChoice::Remote)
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
        if !is_remote(&name) {
            return Err(Error::Model("a local model has no endpoint: name one as provider/model".to_owned()));
        }
        let variables: Vec<_> = variables.into_iter().collect();
        let settings = ModelSettings::from_layers(&[&Layer::from_environment(&variables)])?;
        settings.endpoint(name, settings.model.as_deref().or(Some(name)).filter(is_remote))
    }
}

/// What follows `local/`; empty for `local` alone.
fn local_source(name: &str) -> Option<&str> {
    let (prefix, source) = name.split_once(['/', ':']).unwrap_or((name, ""));
    prefix.eq_ignore_ascii_case("local").then(|| source.trim())
}

fn is_remote(name: &&str) -> bool {
    local_source(name).is_none()
}

fn with_default_model() -> impl Iterator<Item = &'static Preset> {
    PRESETS.iter().filter(|preset| preset.default_model.is_some())
}

impl ModelSettings {
    /// The model that `LLM_API_KEY` and the settings like it were written for.
    fn main_model(&self) -> Option<&str> {
        let by_key = || {
            let has_key = |preset: &&'static Preset| Provider::of(preset, self).own_key().is_some();
            with_default_model().find(has_key).filter(|_| self.api_base.is_none()).map(|preset| preset.name)
        };
        self.model_without_flags.as_deref().or(self.model.as_deref()).or_else(by_key)
    }

    fn no_model(&self) -> Error {
        if self.api_base.is_some() {
            return Error::Model(
                "LLM_API_BASE is set, so set LLM_MODEL or --model to a model of that server".to_owned(),
            );
        }
        let keys: Vec<_> =
            with_default_model().filter_map(|preset| preset.key_variables.last()).copied().collect();
        Error::Model(format!(
            "no model is set. Choose one:\n  \
             --model local             a small built-in model, which needs no key\n  \
             --model ollama/NAME       a model that Ollama serves on this machine\n  \
             LLM_MODEL=provider/model  with LLM_API_KEY, or with LLM_API_BASE for your own server\n\
             or set one of these keys to get that provider's default model:\n  {}",
            keys.join(", ")
        ))
    }
}
