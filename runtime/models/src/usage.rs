//! Token counts as OpenAI's two wires report them.

use omni_core::Usage;
use serde::Deserialize;

/// Some servers use the names of both wires at once, so neither is an alias of the other.
#[derive(Deserialize)]
pub(crate) struct Counts {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    /// DeepSeek's name for the cached tokens.
    prompt_cache_hit_tokens: Option<u64>,
    /// Moonshot's.
    cached_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        let input_tokens = counts.prompt_tokens.or(counts.input_tokens);
        let input = counts.prompt_tokens_details.or(counts.input_tokens_details).unwrap_or_default();
        let output = counts.completion_tokens_details.or(counts.output_tokens_details).unwrap_or_default();
        // Some servers count reasoning in the total alone.
        let rest = counts.total_tokens.zip(input_tokens).map(|(all, input)| all.saturating_sub(input));
        let cached = input.cached_tokens.or(counts.prompt_cache_hit_tokens).or(counts.cached_tokens);
        Self {
            input_tokens: input_tokens.unwrap_or(0),
            output_tokens: counts.completion_tokens.or(counts.output_tokens).max(rest).unwrap_or(0),
            cache_read_tokens: cached.unwrap_or(0),
            cache_write_tokens: input.cache_write_tokens.unwrap_or(0),
            reasoning_tokens: output.reasoning_tokens.unwrap_or(0),
        }
    }
}
