//! Laying the settings, the user's tables, the catalogue and the preset over each other for one model.

use std::time::SystemTime;

use super::catalogue::{self, Entry};
use super::name::RemoteName;
use super::presets::{self, PLAIN};
use super::providers::Provider;
use crate::settings::{ModelTable, fold};
use crate::{Abilities, Endpoint, EndpointOptions, Error, ModelSettings, Price};

impl ModelSettings {
    /// `main` names the remote model that `LLM_API_KEY` and the settings like it were written for, if any.
    pub(super) fn endpoint(&self, name: &str, main: Option<&str>) -> Result<Endpoint, Error> {
        let RemoteName { provider: named, model } = RemoteName::parse(name, self)?;
        let main = main.and_then(|main| RemoteName::parse(main, self).ok());
        let plain = Provider::of(&PLAIN, self);
        let main_provider = main.as_ref().map(|main| main.provider.as_ref().unwrap_or(&plain));
        let provider = named.as_ref().or(main_provider).unwrap_or(&plain);

        // The settings again, but only if they are this provider's, or this very model's.
        let is_main_provider = named.is_none() || main_provider.is_some_and(|main| main.is(provider));
        let for_provider = is_main_provider.then_some(self);
        let for_model = for_provider.filter(|_| main.as_ref().is_some_and(|main| main.model == model));

        let of_provider = provider.table;
        let of_model = self.model_table(provider, model);
        let entry = entry(provider, named.is_some(), model);
        let address = provider.address(
            model,
            for_provider.and_then(|main| main.api_base.as_ref()),
            for_provider.and_then(|main| main.wire).or(of_model.and_then(|table| table.wire)),
        )?;
        let (key_setting, api_key) = provider.key(is_main_provider, &address)?;
        let windows = [
            for_model.and_then(|main| main.context_tokens),
            of_model.and_then(|table| table.context_tokens),
            of_provider.and_then(|table| table.context_tokens),
            entry.context_tokens,
            // The window of a server such as Ollama holds for all its models.
            for_provider.and_then(|main| main.context_tokens),
        ];
        let price = for_model.and_then(Self::price).or(of_model.and_then(ModelTable::price));
        let headers = for_provider.and_then(|main| main.extra_headers.as_ref());
        let body = for_provider.and_then(|main| main.extra_body.as_ref());
        let key_header = of_provider.and_then(|table| table.key_header.as_deref());
        Ok(Endpoint {
            wire: address.wire,
            provider: provider.name.clone(),
            model: model.to_owned(),
            base_url: address.base_url,
            custom_base: address.custom,
            api_key,
            key_setting,
            key_header: key_header.or(provider.preset.key_header).map(str::to_owned),
            context_tokens: windows.into_iter().flatten().next().unwrap_or(provider.preset.context_tokens),
            max_output_tokens: of_model.and_then(|table| table.max_output_tokens).or(entry.max_output_tokens),
            abilities: of_model.map_or(entry.abilities, |table| table.abilities_over(entry.abilities)),
            price: price.or(entry.price),
            successor: of_model
                .and_then(|table| table.successor.clone())
                .or_else(|| successor(provider, &entry)),
            output_cap_field: of_provider
                .and_then(|table| table.output_cap_field)
                .unwrap_or(provider.preset.output_cap_field),
            stall_timeout: self.stall_timeout,
            max_concurrency: of_provider.and_then(|table| table.max_concurrency).or(self.max_concurrency),
            options: EndpointOptions {
                effort: self.reasoning_effort.map(str::to_owned),
                temperature: self.temperature,
                max_output_tokens: self.max_tokens,
                headers: headers
                    .or(of_provider.and_then(|table| table.extra_headers.as_ref()))
                    .cloned()
                    .unwrap_or_default(),
                body: body.or(of_provider.and_then(|table| table.extra_body.as_ref())).cloned(),
                prompt_cache: self.prompt_cache,
            },
        })
    }

    /// The table of `provider/model`, or else of `model` under any provider.
    fn model_table(&self, provider: &Provider, model: &str) -> Option<&ModelTable> {
        let names = provider.names().map(|name| format!("{name}/{model}"));
        names.chain([model.to_owned()]).find_map(|name| self.models.get(&fold(&name)))
    }

    fn price(&self) -> Option<Price> {
        Price::from_parts([
            self.price_input,
            self.price_output,
            self.price_cache_read,
            self.price_cache_write,
        ])
    }
}

impl ModelTable {
    fn price(&self) -> Option<Price> {
        Price::from_parts([
            self.price_input,
            self.price_output,
            self.price_cache_read,
            self.price_cache_write,
        ])
    }

    fn abilities_over(&self, known: Abilities) -> Abilities {
        Abilities {
            image: self.image.or(known.image),
            audio: self.audio.or(known.audio),
            video: self.video.or(known.video),
            reasoning: self.reasoning.or(known.reasoning),
            temperature: self.temperature.or(known.temperature),
        }
    }
}

/// What the catalogue knows. A model that is served by someone other than its maker has the same limits, but
/// not the same price or lifetime.
fn entry(provider: &Provider, is_named: bool, model: &str) -> Entry {
    if provider.preset.self_hosted {
        return Entry::default();
    }
    let listed = is_named.then(|| catalogue::find(provider.preset.name, model)).flatten();
    let makers = || {
        let model = model.rsplit('/').next()?;
        let entry = catalogue::find(presets::guess(model)?.name, model)?;
        Some(Entry { price: None, retirement: None, ..entry })
    };
    listed.or_else(makers).unwrap_or_default()
}

fn successor(provider: &Provider, entry: &Entry) -> Option<String> {
    let successor = entry.retirement.filter(|retirement| retirement.date <= SystemTime::now())?.successor;
    Some(format!("{}/{}", provider.name, successor.or(provider.preset.default_model)?))
}
