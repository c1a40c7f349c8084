//! What stays the same in every request to one model.

use omni_config::{Abilities, Endpoint, OutputCapField, Wire};
use omni_core::{Code, Effort, Error, Text};
use serde::Deserialize;
use serde::de::value::{Error as NameError, StrDeserializer};

use crate::history::IdRule;
use crate::quirks::{Family, Host};

pub(crate) struct Profile {
    pub(crate) wire: Wire,
    /// `provider/model`, as history names the author of a message.
    pub(crate) name: String,
    pub(crate) model: Text,
    pub(crate) host: Host,
    pub(crate) family: Family,
    pub(crate) abilities: Abilities,
    pub(crate) context_tokens: u64,
    pub(crate) model_cap: Option<u64>,
    pub(crate) cap_field: OutputCapField,
    pub(crate) prompt_cache: bool,
    // The options that a request's own replace.
    pub(crate) effort: Option<Effort>,
    pub(crate) temperature: Option<f64>,
    pub(crate) cap: Option<u64>,
    /// Each field's name and JSON.
    pub(crate) extras: Vec<(String, String)>,
}

impl Profile {
    pub(crate) fn new(endpoint: &Endpoint) -> Result<Self, Error> {
        let options = &endpoint.options;
        let effort = options.effort.as_deref().map(|name| {
            Effort::deserialize(StrDeserializer::<NameError>::new(name)).map_err(|error| {
                Error::new(Code::InvalidSettings, format!("The effort is not valid: {error}."))
            })
        });
        Ok(Self {
            wire: endpoint.wire,
            name: format!("{}/{}", endpoint.provider, endpoint.model),
            model: endpoint.model.as_str().into(),
            host: Host::of(endpoint),
            family: Family::of(&endpoint.model),
            abilities: endpoint.abilities,
            context_tokens: endpoint.context_tokens,
            model_cap: endpoint.max_output_tokens,
            cap_field: endpoint.output_cap_field,
            prompt_cache: options.prompt_cache,
            effort: effort.transpose()?,
            temperature: options.temperature,
            cap: options.max_output_tokens,
            extras: options
                .body
                .iter()
                .flatten()
                .map(|(name, value)| (name.clone(), value.to_string()))
                .collect(),
        })
    }

    pub(crate) fn id_rule(&self) -> IdRule {
        match self.wire {
            Wire::Chat if self.host.mistral_rules => IdRule::Nine,
            Wire::Messages => IdRule::Plain,
            Wire::Chat | Wire::Responses | Wire::Gemini => IdRule::PlainOrOwn,
        }
    }
}
