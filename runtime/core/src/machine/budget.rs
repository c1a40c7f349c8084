//! Takes a model request's share out of the run's budget.

use crate::journal::Spend;
use crate::ledger::RunState;
use crate::{Code, Error, Price, Usage};

/// The most output that one request may have under a budget, so that it does not starve the agents beside it.
const RESERVED_OUTPUT_TOKENS: u64 = 32_768;

#[derive(Default)]
pub(super) struct Allowance {
    pub(super) reserved: Spend,
    pub(super) max_output_tokens: Option<u64>,
}

pub(super) fn reserve(run: &RunState, input_tokens: u64, price: Option<Price>) -> Result<Allowance, Error> {
    let budget = run.spec.budget;
    if budget == Default::default() {
        return Ok(Allowance::default());
    }
    let (steps, spend) = run.committed_spend();
    if let Some(limit) = budget.max_steps.filter(|limit| steps >= *limit) {
        return Err(exhausted(Code::StepBudgetReached, format!("{limit} steps")));
    }
    // With prompt caching, all of the input may be charged at the price of a cache write.
    let price = price.map(|price| Price { input: price.input.max(price.cache_write), ..price });
    let cost = |output_tokens| {
        price.map_or(0.0, |p| p.of(&Usage { input_tokens, output_tokens, ..Usage::default() }))
    };

    let by_tokens = budget.max_tokens.map(|limit| {
        match limit.saturating_sub(spend.tokens).saturating_sub(input_tokens) {
            0 => Err(exhausted(Code::TokenBudgetReached, format!("{limit} tokens"))),
            left => Ok(left),
        }
    });
    let by_cost = budget.max_cost_usd.map(|limit| {
        let price = price.ok_or_else(|| {
            Error::new(Code::InvalidRequest, "the run has a money budget, but its model has no price")
        })?;
        let left = limit - spend.cost_usd - cost(0);
        let tokens = if price.output > 0.0 { left * 1e6 / price.output } else { f64::INFINITY };
        if left < 0.0 || tokens < 1.0 {
            return Err(exhausted(Code::CostBudgetReached, format!("${limit}")));
        }
        Ok(tokens as u64)
    });
    let Some(max_output) = by_tokens.transpose()?.into_iter().chain(by_cost.transpose()?).min() else {
        return Ok(Allowance::default());
    };
    let output = max_output.min(RESERVED_OUTPUT_TOKENS);
    let reserved = Spend { tokens: input_tokens.saturating_add(output), cost_usd: cost(output) };
    Ok(Allowance { reserved, max_output_tokens: Some(output) })
}

fn exhausted(code: Code, limit: String) -> Error {
    let message =
        format!("the budget of {limit} does not cover another model call; send another message to go on");
    Error::new(code, message)
}
