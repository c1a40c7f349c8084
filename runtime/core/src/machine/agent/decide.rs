//! What the single agent does next.

use super::{AgentMachine, AgentRules, Shrinking};
use crate::journal::{Remedy, Waste};
use crate::limits::MAX_REPEATED_FAILURES;
use crate::machine::{Action, Compacting, Effect, History, ModelCall, Stage, View, budget};
use crate::{Code, Ending, Error, Finish, Message, ModelError, ModelInfo, Record};

/// An overflow may be a provider's mistake, and is never taken to mean a window smaller than this.
const SMALLEST_WINDOW: u64 = 4096;

impl AgentMachine {
    pub(super) fn failed(
        &self,
        failure: ModelError,
        jitter: f64,
        wasted: Option<Waste>,
        rules: &AgentRules,
        view: View<'_>,
    ) -> Record {
        let (attempts, code) = (&self.task.attempts, failure.error.code);
        let backoff = attempts.backoff(&failure, jitter, rules);
        let change = || match self.task.shrinking.is_in_flight {
            true => None,
            false => attempts.change(code, &self.history, tokens_of(&self.history, rules, view), rules),
        };
        let remedy = backoff.is_none().then(|| change().or_else(|| attempts.fallback(code, rules))).flatten();
        let retry_in_ms = backoff.map(|wait| wait.as_millis() as u64).or(remedy.as_ref().map(|_| 0));
        let mut error = failure.error;
        if remedy == Some(Remedy::NextModel) {
            error.message = format!("{error}; {} takes over", rules.model(attempts.model + 1).name);
        }
        Record::ModelFailed { error, retry_in_ms, remedy, wasted }
    }

    /// With nothing in flight: the next request, or the reason why there will be none.
    pub(super) fn next_step(&self, rules: &AgentRules, view: View<'_>) -> Result<Action, Error> {
        let task = &self.task;
        if let Some(error) = &task.fatal {
            return Err(error.clone());
        }
        let finish = task.finish.filter(|_| task.steers.is_empty());
        if finish == Some(Finish::Stop) {
            return Ok(Record::Finished(Ending::Completed { answer: task.answer.clone() }).into());
        }
        let mut history = self.history.clone();
        task.steers.iter().for_each(|input| history.push(Message::User(input.clone())));
        let tokens = tokens_of(&history, rules, view);
        let model = rules.model(task.attempts.model);
        let compacting = self.compaction_due(tokens, model, view);
        let is_free = compacting.is_some_and(|compacting| !matches!(compacting.stage, Stage::Summarise(_)));
        // The budget comes first, since it may be what cut the last reply short.
        let allowance =
            if is_free { Default::default() } else { budget::reserve(view.run, tokens, model.price)? };
        self.check_limits(finish, rules)?;

        // A task keeps the prefix that it began with, even if a restart brings another.
        let Some((prefix, _)) =
            self.briefing.as_ref().filter(|(_, basis)| task.replies > 0 || *basis == rules.basis)
        else {
            let record = Record::Briefed { prefix: rules.prefix.hash.clone(), basis: rules.basis.clone() };
            return Ok(Action { prefix: Some(rules.prefix.clone()), ..record.into() });
        };
        let call = ModelCall {
            prefix: prefix.clone(),
            // Steers stay out of a compaction, and so cannot be lost in one.
            history: if compacting.is_some() { self.history.clone() } else { history },
            model: task.attempts.model,
            without_media: task.attempts.without_media,
            estimated_tokens: tokens,
            max_output_tokens: allowance.max_output_tokens,
            delay_ms: task.attempts.wait_ms,
        };
        let reserved = allowance.reserved;
        if let Some(compacting) = compacting {
            let record = Record::CompactionStarted { summarise: !is_free, reserved };
            return Ok(Action::with_effect(record, Effect::Compact(call, compacting)));
        }
        if let Some(ending) = self.ending_of_compaction(view) {
            return Ok(Record::Finished(ending).into());
        }
        let (step, max_steps, token_limit) = (task.replies + 1, rules.max_steps, model.context_tokens);
        let record = Record::ModelStarted { step, max_steps, tokens, token_limit, reserved };
        Ok(Action::with_effect(record, Effect::CallModel(call)))
    }

    fn compaction_due(&self, tokens: u64, model: &ModelInfo, view: View<'_>) -> Option<Compacting> {
        let refused = self.task.overflowed.as_ref().filter(|(name, _)| *name == model.name);
        let limit = refused
            .map_or(u64::MAX, |(_, tokens)| SMALLEST_WINDOW.max(tokens / 10 * 9))
            .min(model.context_tokens);
        // The last fifth of the window is for the reply.
        let threshold = limit / 5 * 4;
        let shrinking = &self.task.shrinking;
        let stage = match shrinking.due {
            Some(stage) => stage,
            None if shrinking.sizes.is_some() => return None,
            None if view.run.spec.compact => Stage::TrimAbove(0),
            None if tokens > threshold.max(self.compacted_to.saturating_add(limit / 20)).min(limit) => {
                Stage::TrimAbove(threshold)
            }
            None => return None,
        };
        Some(Compacting { limit, stage })
    }

    /// The end of a run that only compacts, or of one whose request is too long and would not shrink.
    fn ending_of_compaction(&self, view: View<'_>) -> Option<Ending> {
        let Shrinking { sizes, has_changed, overflow, failure, .. } = &self.task.shrinking;
        let (before, after) = (*sizes)?;
        if let Some(overflow) = overflow.as_ref().filter(|_| !has_changed) {
            let why = failure.as_ref().map_or("there is nothing left to compact".into(), |error| {
                format!("a summary failed: {error}")
            });
            return Some(Ending::Failed(Error::new(overflow.code, format!("{overflow}; {why}"))));
        }
        view.run.spec.compact.then(|| {
            let answer = match (has_changed, failure) {
                (_, Some(error)) => return Ending::Failed(error.clone()),
                (true, None) => format!("Compacted the context from {before} to {after} tokens."),
                (false, None) => format!("The context has {after} tokens, and nothing to compact."),
            };
            Ending::Completed { answer: Some(answer.into()) }
        })
    }

    fn check_limits(&self, finish: Option<Finish>, rules: &AgentRules) -> Result<(), Error> {
        // A steer that came during the last step's answer gets an answer of its own.
        let max_steps = rules.max_steps.saturating_add(u32::from(self.task.finish.is_some()));
        let (code, message) = match (finish, &self.task.failing) {
            (Some(Finish::Length), _) => (
                Code::OutputLimitReached,
                "the model's reply was cut off by its output limit; send another message to have it go on"
                    .into(),
            ),
            (Some(Finish::Refusal), _) => {
                (Code::ModelRefused, "the model's provider declined to answer".into())
            }
            (_, Some((call, times))) if *times >= MAX_REPEATED_FAILURES => (
                Code::RepeatedFailure,
                format!("the same {} call failed {times} times in a row; say what to try instead", call.name),
            ),
            _ if self.task.replies >= max_steps => (
                Code::MaxStepsReached,
                format!(
                    "no answer after {} steps; send another message to go on, or raise max_steps",
                    rules.max_steps
                ),
            ),
            _ => return Ok(()),
        };
        Err(Error::new(code, message))
    }
}

fn tokens_of(history: &History, rules: &AgentRules, view: View<'_>) -> u64 {
    let own_prompt = view.run.spec.system_prompt.as_ref().map_or(0, |prompt| prompt.encoded().len());
    history.tokens(|| rules.prefix.size() + own_prompt)
}
