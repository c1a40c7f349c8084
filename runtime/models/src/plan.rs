//! What one request asks for, once its options are merged with the endpoint's and fitted to the model.

use std::collections::BTreeMap;

use omni_config::Wire;
use omni_core::{Code, Effort, Error, ModelRequest, Prefix, fingerprint};
use serde_json::value::RawValue;

use crate::encode::Extras;
use crate::history::{self, Entry};
use crate::profile::Profile;
use crate::quirks::{Dial, Temperature, Thinking};

/// Under a budget there must be a cap, and a model that we do not know may refuse one above this.
const SAFE_OUTPUT_CAP: u64 = 16_384;
/// What is asked for when the window seems full. If it is, the provider's overflow error says so.
const LEAST_ROOM: u64 = 256;

pub(crate) struct Plan<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) prefix: &'a Prefix,
    pub(crate) history: Vec<Entry<'a>>,
    pub(crate) extras: Extras<'a>,
    /// One that the model takes.
    pub(crate) effort: Option<Effort>,
    /// Whether the model is known to think in this request.
    pub(crate) thinks: bool,
    /// As JSON.
    pub(crate) temperature: Option<String>,
    pub(crate) cap: Option<u64>,
    request: &'a ModelRequest,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(profile: &'a Profile, request: &'a ModelRequest) -> Result<Self, Error> {
        let (family, options) = (&profile.family, &request.options);
        let can_think = profile.abilities.reasoning != Some(false);
        let effort = options.effort.or(profile.effort).filter(|_| can_think).and_then(|wanted| {
            let is_fitted_for_us = profile.wire == Wire::Chat && profile.host.dial == Dial::Nested;
            family.fit(wanted, profile.wire).or(is_fitted_for_us.then_some(wanted))
        });
        let thinks = match (effort, family.thinking) {
            (Some(effort), _) => effort != Effort::None,
            (None, Thinking::Unknown) => profile.abilities.reasoning == Some(true),
            (None, thinking) => can_think && thinking == Thinking::ByDefault,
        };
        let takes_temperature = profile.abilities.temperature != Some(false)
            && match family.temperature {
                Temperature::Always => true,
                Temperature::UnlessThinking => !thinks,
                Temperature::Never => false,
            };
        let temperature = options.temperature.or(profile.temperature).filter(|_| takes_temperature);
        if temperature.is_some_and(|temperature| !temperature.is_finite()) {
            return Err(Error::new(Code::InvalidRequest, "The temperature must be a number, such as 0.7."));
        }
        Ok(Self {
            profile,
            prefix: &request.prefix,
            history: history::prepare(request, profile),
            extras: extras(profile, request)?,
            effort,
            thinks,
            temperature: temperature.map(|temperature| format!("{temperature:?}")),
            cap: output_cap(profile, request),
            request,
        })
    }

    /// Stands for the session, whose own id may be personal, in the provider's cache.
    pub(crate) fn cache_key(&self) -> Option<String> {
        self.profile.prompt_cache.then(|| fingerprint(self.request.session.as_str()))
    }

    /// The effort, for a model that counts its thinking in tokens. It leaves part of the cap for the answer.
    pub(crate) fn thinking_budget(&self) -> Option<u64> {
        let budget = match self.effort? {
            Effort::None => 0,
            Effort::Minimal => 1024,
            Effort::Low => 2048,
            Effort::Medium => 8192,
            Effort::High => 16_384,
            Effort::Xhigh => 24_576,
            Effort::Max => 32_768,
        };
        Some(self.cap.map_or(budget, |cap| budget.min(cap - cap / 4)))
    }

    /// The tools that history called, if none is offered. Claude needs them declared all the same.
    pub(crate) fn withdrawn_tools(&self) -> Vec<&'a str> {
        if self.prefix.tools.is_empty() { history::called_tools(&self.history) } else { Vec::new() }
    }
}

/// The name of `effort` as JSON.
pub(crate) fn effort_name(effort: Effort) -> &'static str {
    match effort {
        Effort::None => r#""none""#,
        Effort::Minimal => r#""minimal""#,
        Effort::Low => r#""low""#,
        Effort::Medium => r#""medium""#,
        Effort::High => r#""high""#,
        Effort::Xhigh => r#""xhigh""#,
        Effort::Max => r#""max""#,
    }
}

fn extras<'a>(profile: &'a Profile, request: &'a ModelRequest) -> Result<Extras<'a>, Error> {
    let mut extras: Extras = profile.extras.iter().map(|(name, json)| (name.into(), json.as_str())).collect();
    if let Some(body) = &request.options.body {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(body.as_str()).map_err(|_| {
            Error::new(Code::InvalidRequest, r#"The extra body must be a JSON object, such as {"seed": 1}."#)
        })?;
        extras.extend(fields.into_iter().map(|(name, json)| (name.into(), json.get())));
    }
    Ok(extras)
}

fn output_cap(profile: &Profile, request: &ModelRequest) -> Option<u64> {
    let chosen = request.options.max_output_tokens.or(profile.cap);
    let wanted = match chosen {
        None if profile.wire == Wire::Messages => profile.model_cap.unwrap_or(profile.family.usual_cap),
        None => request.max_output_tokens?.min(profile.model_cap.unwrap_or(SAFE_OUTPUT_CAP)),
        Some(chosen) => chosen,
    };
    // Many servers refuse a cap that does not fit beside the input, whose size is only estimated.
    let input = request.estimated_tokens.saturating_add(request.estimated_tokens / 16);
    let room = profile.context_tokens.saturating_sub(input).max(LEAST_ROOM);
    let limits = [request.max_output_tokens, profile.model_cap].into_iter().flatten();
    Some(limits.fold(wanted.min(room), u64::min).max(1))
}

#[cfg(test)]
mod tests;
