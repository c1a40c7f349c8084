use std::time::SystemTime;

use super::*;
use crate::model::catalogue::{LINES, find};
use crate::model::presets::PRESETS;
use crate::{Abilities, Price, provider_name};

fn known(name: &str) -> Endpoint {
    endpoint(name, &[KEY]).unwrap()
}

fn facts(endpoint: Endpoint) -> (u64, Option<u64>, Option<Price>) {
    (endpoint.context_tokens, endpoint.max_output_tokens, endpoint.price)
}

#[test]
fn every_line_is_found_by_its_key() {
    assert!(LINES.len() < 300_000 && LINES.lines().is_sorted());
    for line in LINES.lines() {
        let columns: Vec<_> = line.split('\t').collect();
        let number = |at: usize| columns.get(at).and_then(|text| text.parse::<f64>().ok());
        let (provider, model) = columns[0].split_once('/').unwrap();
        assert_eq!(provider_name(provider), Some(provider));
        let entry = find(provider, model).unwrap_or_else(|| panic!("{line}"));
        let found = (entry.context_tokens.map(|tokens| tokens as f64), entry.price.map(|price| price.output));
        assert_eq!(found, (number(1), number(4)), "{line}");
        assert_eq!(entry.retirement.is_some(), columns.len() > 8, "{line}");
        if let Some(successor) = entry.retirement.and_then(|retirement| retirement.successor) {
            assert_eq!(find(provider, successor).unwrap().retirement, None, "{line}");
        }
    }
    for (provider, model) in
        [("", ""), ("~", "~"), ("openai", "gpt"), ("openai", "模型-0模型"), ("zai", "\n")]
    {
        assert_eq!(find(provider, model), None);
    }
}

#[test]
fn a_model_has_its_limits_prices_and_abilities() {
    let haiku = known("claude-haiku-4-5");
    let [yes, no] = [Some(true), Some(false)];
    assert_eq!(
        haiku.abilities,
        Abilities { image: yes, audio: no, video: no, reasoning: yes, temperature: None }
    );
    let price = Price { input: 1.0, output: 5.0, cache_read: 0.1, cache_write: 1.25 };
    assert_eq!(facts(haiku), (200_000, Some(64_000), Some(price)));
    assert_eq!(known("gpt-4o").abilities.reasoning, no);
    assert_eq!(known("gpt-6.2-sol").abilities.temperature, no);
    assert_eq!(known("gemini").abilities.video, yes);
}

#[test]
fn other_releases_and_spellings_find_their_entry() {
    for (written, listed) in [
        ("claude-haiku-4-5-20990101", "claude-haiku-4-5"),
        ("claude-haiku-4-5-latest", "claude-haiku-4-5"),
        ("Claude-Haiku-4.5", "claude-haiku-4-5"),
        ("gpt-4o-2099-01-01", "gpt-4o"),
        ("mistral/mistral-large-9901", "mistral/mistral-large-latest"),
        ("gemini-flash", "gemini-flash-latest"),
    ] {
        assert!(known(listed).price.is_some());
        assert_eq!(facts(known(written)), facts(known(listed)), "{written}");
    }
    assert_eq!(known("gpt-4o-2024-05-13").max_output_tokens, Some(4096));
}

#[test]
fn an_unknown_model_gets_cautious_defaults() {
    for (name, window) in [("claude-next", 200_000), ("gpt-4o-huge", 128_000), ("ollama/gpt-4o", 4096)] {
        let unknown = known(name);
        assert_eq!((unknown.abilities, &unknown.successor), (Abilities::default(), &None));
        assert_eq!(facts(unknown), (window, None, None));
    }
}

#[test]
fn another_server_has_the_makers_limits_but_not_its_price() {
    let listed = facts(known("claude-haiku-4-5"));
    let unpriced = (listed.0, listed.1, None);
    assert_eq!(facts(endpoint("anthropic/claude-haiku-4-5", &[BASE]).unwrap()), listed);
    for name in ["claude-haiku-4-5", "openai/claude-haiku-4-5"] {
        assert_eq!(facts(endpoint(name, &[BASE]).unwrap()), unpriced);
    }
    assert_eq!(facts(endpoint("claude-haiku-4-5", &[BASE, ("LLM_MODEL", "anthropic/a")]).unwrap()), unpriced);
    assert_eq!(facts(known("openrouter/anthropic/claude-haiku-4.5")), unpriced);
}

#[test]
fn a_retired_model_keeps_its_name_and_names_a_successor() {
    for (name, successor) in [
        ("anthropic/claude-3-5-sonnet-20241022", "anthropic/claude-sonnet-5-5"),
        ("deepseek/deepseek-chat", "deepseek/deepseek-flash"),
        ("gemini/gemini-1.5-pro", "gemini/gemini-pro-latest"),
        ("xai/grok-4-fast-reasoning", "xai/grok-4.3"),
        ("dashscope/qwen3-max", "dashscope/qwen3.7-plus"),
        ("openrouter/anthropic/claude-3.5-sonnet", "openrouter/anthropic/claude-sonnet-5.5"),
    ] {
        let retired = known(name);
        assert_eq!(format!("{}/{}", retired.provider, retired.model), name);
        assert_eq!(retired.successor.as_deref(), Some(successor));
        assert!(known(successor).successor.is_none() && known(successor).max_output_tokens.is_some());
    }
}

#[test]
fn a_model_is_not_retired_before_its_day() {
    let openai = LINES.lines().filter_map(|line| line.strip_prefix("openai/")?.split('\t').next());
    let dated = openai.filter_map(|model| Some((find("openai", model)?.retirement?.date, model)));
    let (last_date, model) = dated.max().unwrap();
    assert_eq!(known(model).successor.is_some(), last_date <= SystemTime::now());
}

#[test]
fn default_models_are_current_and_priced() {
    // OpenRouter's default picks a model for each request.
    for preset in
        PRESETS.iter().filter(|preset| preset.default_model.is_some() && preset.name != "openrouter")
    {
        let entry = find(preset.name, &known(preset.name).model).unwrap();
        assert!(entry.price.is_some() && entry.retirement.is_none(), "{}: {entry:?}", preset.name);
    }
}
