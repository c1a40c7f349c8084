//! A provider: its preset under the user's own settings for it, and from those its address and key.

use std::iter;

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::presets::{self, PLAIN, Preset};
use crate::endpoint::GENERAL_KEY;
use crate::settings::{PROVIDERS, ProviderTable, fold, is_key, parse_base_url};
use crate::wording::printable;
use crate::{Error, ModelSettings, Wire};

#[derive(Clone)]
pub(super) struct Provider<'a> {
    pub(super) name: String,
    pub(super) preset: &'static Preset,
    pub(super) table: Option<&'a ProviderTable>,
    settings: &'a ModelSettings,
}

/// Where a model is served, and over which wire.
pub(super) struct Address {
    pub(super) wire: Wire,
    pub(super) base_url: String,
    pub(super) custom: bool,
}

impl<'a> Provider<'a> {
    /// The preset with this name, or the provider that the user has added under it.
    pub(super) fn named(name: &str, settings: &'a ModelSettings) -> Option<Self> {
        if let Some(preset) = presets::named(name) {
            return Some(Self::of(preset, settings));
        }
        let table = settings.providers.get(&fold(name)).filter(|_| name == name.to_lowercase())?;
        Some(Self { name: name.to_owned(), preset: &PLAIN, table: Some(table), settings })
    }

    pub(super) fn of(preset: &'static Preset, settings: &'a ModelSettings) -> Self {
        let mut provider = Self { name: preset.name.to_owned(), preset, table: None, settings };
        let table = provider.names().find_map(|name| settings.providers.get(&fold(name)));
        provider.table = table;
        provider
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        iter::once(&*self.name).chain(self.preset.aliases.iter().copied())
    }

    pub(super) fn is(&self, other: &Provider) -> bool {
        fold(&self.name) == fold(&other.name)
    }

    pub(super) fn default_model(&self) -> Option<&'a str> {
        self.table.and_then(|table| table.default_model.as_deref()).or(self.preset.default_model)
    }

    /// `base` and `wire` win over the provider's own.
    pub(super) fn address(
        &self,
        model: &str,
        base: Option<&Url>,
        wire: Option<Wire>,
    ) -> Result<Address, Error> {
        let preset = self.preset;
        let route = preset.routes.iter().find(|route| model.starts_with(route.prefix));
        let (own_wire, own_base) =
            route.map_or((preset.wire, preset.base_url), |route| (route.wire, route.base_url));
        let wire = wire.or(self.table.and_then(|table| table.wire));
        let base = base.or(self.table.and_then(|table| table.base_url.as_ref()));
        let Some(base) = base.filter(|base| !leads_to(base, own_base)) else {
            let wire = wire.unwrap_or(own_wire);
            return Ok(Address { wire, base_url: self.own_base(own_base, wire)?, custom: false });
        };
        // Servers that call themselves compatible with OpenAI mean Chat Completions.
        let wire = wire.unwrap_or(if preset.name == "openai" { Wire::Chat } else { own_wire });
        Ok(Address { wire, base_url: self.completed(base, wire), custom: true })
    }

    fn own_base(&self, template: &str, wire: Wire) -> Result<String, Error> {
        let Preset { url_variable, place_variables, .. } = self.preset;
        if let Some((variable, url)) = self.first_set(url_variable.as_slice()) {
            let url = parse_base_url(url.expose_secret()).ok_or_else(|| {
                Error::Model(format!(
                    "{variable} must be a URL without `?` or `#`, such as {}",
                    template.replace("{}", "NAME")
                ))
            })?;
            return Ok(self.completed(&url, wire));
        }
        if !template.is_empty() && place_variables.is_empty() {
            return Ok(template.to_owned());
        }
        let Some((variable, place)) = self.first_set(place_variables) else {
            let variables = url_variable.iter().chain(*place_variables).copied();
            let remedy = any_of(variables, &self.setting("BASE_URL"));
            return Err(Error::Model(format!("{} needs an address: set {remedy}", printable(&self.name))));
        };
        // Anything else could lead the URL, and the key, to another host.
        match place.expose_secret() {
            place if place.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') => {
                Ok(template.replace("{}", &place.to_ascii_lowercase()))
            }
            _ => Err(Error::Model(format!("{variable} must be a name of letters, digits and `-`"))),
        }
    }

    /// People paste both less and more than the base.
    fn completed(&self, base: &Url, wire: Wire) -> String {
        let text = base.as_str().trim_end_matches('/');
        let path = match wire {
            Wire::Chat => "/chat/completions",
            Wire::Messages => "/messages",
            Wire::Responses => "/responses",
            Wire::Gemini => "/models",
        };
        let missing = match wire {
            _ if text.ends_with(path) => "",
            Wire::Messages if !text.ends_with("/v1") => "/v1",
            _ if base.path() == "/" => self.preset.default_path,
            _ => "",
        };
        format!("{}{missing}", text.strip_suffix(path).unwrap_or(text).trim_end_matches('/'))
    }

    /// The key, if any, and the setting that holds it or should. `general` is whether `LLM_API_KEY` is this
    /// provider's.
    pub(super) fn key(
        &self,
        general: bool,
        address: &Address,
    ) -> Result<(String, Option<SecretString>), Error> {
        if let Some(key) = self.settings.api_key.as_ref().filter(|_| general) {
            return Ok((GENERAL_KEY.to_owned(), Some(key.clone())));
        }
        let wanted = if general { GENERAL_KEY.to_owned() } else { self.setting("API_KEY") };
        match self.own_key() {
            Some((setting, key)) if is_key(key.expose_secret()) => Ok((setting, Some(key.clone()))),
            Some((setting, _)) => Err(Error::Model(format!("{setting} must be ASCII text without spaces"))),
            None if address.custom || self.preset.self_hosted => Ok((wanted, None)),
            None => Err(Error::Model(format!(
                "{} needs a key: set {}{}",
                self.name,
                any_of(self.preset.key_variables.iter().copied(), &wanted),
                match (general, &self.settings.api_key) {
                    (false, Some(_)) => " (LLM_API_KEY is only for the provider that LLM_MODEL names)",
                    _ => ", or try `--model local`, which needs none",
                }
            ))),
        }
    }

    pub(super) fn own_key(&self) -> Option<(String, &'a SecretString)> {
        match self.table.and_then(|table| table.api_key.as_ref()) {
            Some(key) => Some((self.setting("API_KEY"), key)),
            None => self.first_set(self.preset.key_variables).map(|(name, key)| (name.to_owned(), key)),
        }
    }

    fn first_set(&self, variables: &[&'static str]) -> Option<(&'static str, &'a SecretString)> {
        variables.iter().find_map(|name| Some((*name, self.settings.provider_variables.get(name)?)))
    }

    fn setting(&self, field: &str) -> String {
        format!("{}{}_{field}", PROVIDERS.prefix, fold(&self.name))
    }
}

/// Whether `base` is the provider's own base, or only its origin.
fn leads_to(base: &Url, own_base: &str) -> bool {
    own_base == base.as_str().trim_end_matches('/')
        || (base.path() == "/" && own_base.starts_with(base.as_str()))
}

fn any_of<'a>(names: impl Iterator<Item = &'a str>, last: &str) -> String {
    match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => last.to_owned(),
        names => format!("{names} or {last}"),
    }
}
