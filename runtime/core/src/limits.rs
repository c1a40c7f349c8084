//! What a run may spend and do.

use serde::{Deserialize, Serialize};

/// The most calls of one reply that run; later ones fail.
pub const MAX_CALLS_PER_REPLY: usize = 256;
/// The most calls of one agent that run at once.
pub const MAX_PARALLEL_CALLS: usize = 32;
/// The most bytes of a tool's result that enter history.
pub const MAX_RESULT_BYTES: usize = 256 * 1024;
/// How deep agents may nest.
pub const MAX_AGENT_DEPTH: usize = 8;
/// A call that fails this often in a row, unchanged, ends the run.
pub const MAX_REPEATED_FAILURES: u32 = 5;
/// How often an answer that does not fit its schema is sent back.
pub const MAX_OUTPUT_REPAIRS: u32 = 2;

/// One allowance for a run and all the agents in it. Time spent queued or waiting for a person is free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_seconds: Option<f64>,
}

impl Budget {
    /// The lower of each limit.
    pub fn within(self, ceiling: Self) -> Self {
        fn lower<T: PartialOrd>(a: Option<T>, b: Option<T>) -> Option<T> {
            match (a, b) {
                (Some(a), Some(b)) => Some(if a < b { a } else { b }),
                (a, b) => a.or(b),
            }
        }
        Self {
            max_steps: lower(self.max_steps, ceiling.max_steps),
            max_tokens: lower(self.max_tokens, ceiling.max_tokens),
            max_cost_usd: lower(self.max_cost_usd, ceiling.max_cost_usd),
            max_seconds: lower(self.max_seconds, ceiling.max_seconds),
        }
    }
}

/// What happens to calls that can change things. Stricter modes sort first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// They are refused.
    ReadOnly,
    /// A person approves each one.
    Ask,
    /// They run, unless their tool is set to need approval.
    #[default]
    Auto,
}
