//! What to try when a model call fails.

use std::time::Duration;

use super::{AgentRules, History};
use crate::journal::Remedy;
use crate::{Code, Message, ModelError};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A provider that asks for a longer wait than this has, in effect, refused.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const MAX_OVERFLOWS: u32 = 4;

/// What has been tried.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Attempts {
    /// These two last for the task.
    pub model: usize,
    pub without_media: bool,
    /// The rest, for the step.
    pub retries: u32,
    pub overflows: u32,
    pub dropped_reasoning: bool,
    pub wait_ms: u64,
}

impl Attempts {
    pub(super) fn next_step(&mut self) {
        *self = Self { model: self.model, without_media: self.without_media, ..Self::default() };
    }

    pub(super) fn apply(&mut self, wait_ms: u64, remedy: Option<&Remedy>) {
        self.wait_ms = wait_ms;
        match remedy {
            None => self.retries += 1,
            Some(Remedy::NextModel) => (self.model, self.retries) = (self.model + 1, 0),
            Some(Remedy::Compact { .. }) => self.overflows += 1,
            Some(Remedy::DropReasoning) => self.dropped_reasoning = true,
            Some(Remedy::DropMedia) => self.without_media = true,
        }
    }

    /// The wait before making the same request again, if that is worth doing.
    pub(super) fn backoff(&self, failure: &ModelError, jitter: f64, rules: &AgentRules) -> Option<Duration> {
        if !failure.transient || self.retries >= rules.max_retries {
            return None;
        }
        let jitter = jitter.clamp(0.0, 1.0);
        match failure.retry_after {
            Some(wait) => (wait <= LONGEST_RETRY_AFTER).then(|| wait + FIRST_RETRY.mul_f64(jitter / 2.0)),
            None => {
                let backoff = FIRST_RETRY.saturating_mul(1 << self.retries.min(16)).min(LONGEST_BACKOFF);
                Some(backoff.mul_f64(0.75 + jitter / 2.0))
            }
        }
    }

    /// A change to the request for a reply that may get it through. It had about `tokens`.
    pub(super) fn change(
        &self,
        code: Code,
        history: &History,
        tokens: u64,
        rules: &AgentRules,
    ) -> Option<Remedy> {
        let has_media = |message: &Message| message.media().next().is_some();
        // Media that the user has just sent is the point of the request, so its refusal is reported.
        let can_drop_media = || {
            history.messages.iter().any(has_media)
                && !history
                    .fresh()
                    .iter()
                    .any(|message| matches!(message, Message::User(_)) && has_media(message))
        };
        match code {
            Code::ContextOverflow if self.overflows < MAX_OVERFLOWS => {
                Some(Remedy::Compact { model: rules.model(self.model).name.clone(), tokens })
            }
            Code::ReasoningRejected if !self.dropped_reasoning => Some(Remedy::DropReasoning),
            Code::ModelRejected | Code::MediaUnsupported if !self.without_media && can_drop_media() => {
                Some(Remedy::DropMedia)
            }
            _ => None,
        }
    }

    pub(super) fn fallback(&self, code: Code, rules: &AgentRules) -> Option<Remedy> {
        let is_the_providers_fault = matches!(
            code,
            Code::ModelAuth
                | Code::ModelNotFound
                | Code::ModelUnreachable
                | Code::ModelRateLimited
                | Code::ModelFailed
                | Code::ModelRejected
                | Code::MediaUnsupported
                | Code::ModelStalled
        );
        (is_the_providers_fault && self.model < rules.fallbacks.len()).then_some(Remedy::NextModel)
    }
}
