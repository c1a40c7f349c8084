//! Keeps a conversation inside its model's window: first by dropping old tool output, then by a summary.

mod log;
mod summary;
mod tokens;

use std::sync::Arc;

use omni_core::journal::Compaction;
use omni_core::machine::{Compacting, History, Input, ModelCall, Stage};
use omni_core::{Code, Message, ModelError, Text, ToolMessage, Usage};
use omni_tools::cap_output;
use tokens::Sizes;

use super::{Assignment, model_call};
use crate::role::Attempt;

/// The part of its tokens that a compaction aims to leave, in percent.
const TARGET: u64 = 25;
/// Output that is no longer than this costs about as much as the note that would replace it.
const SMALL_OUTPUT_BYTES: usize = 256;

pub(super) async fn compact(
    assignment: Arc<Assignment>,
    attempt: Attempt,
    call: ModelCall,
    plan: Compacting,
) -> Input {
    model_call::wait_for_turn(&call).await;
    let job = Job { assignment: &assignment, attempt: &attempt, call: &call, limit: plan.limit };
    let mut usage = Usage::default();
    match job.run(plan.stage, &mut usage).await {
        Ok(compaction) => Input::Compacted(Box::new(compaction)),
        Err(error) => model_call::failure(error, usage, assignment.rules.model(call.model).price),
    }
}

struct Job<'a> {
    assignment: &'a Assignment,
    attempt: &'a Attempt,
    call: &'a ModelCall,
    limit: u64,
}

impl Job<'_> {
    async fn run(&self, stage: Stage, usage: &mut Usage) -> Result<Compaction, ModelError> {
        let prefix = self.assignment.prefix(self.attempt, &self.call.prefix).await?;
        let sizes = Sizes::measure(prefix, self.call.history.clone()).await;
        let before = sizes.total();
        match stage {
            Stage::TrimAbove(threshold) if before <= threshold => {
                Ok(Compaction { tokens_before: before, tokens_after: before, ..Compaction::default() })
            }
            Stage::TrimAbove(_) => self.trim(sizes, self.limit / 2).await,
            Stage::TrimHard => self.trim(sizes, self.target(before)).await,
            Stage::Summarise(before) => summary::summarise(self, sizes, before, usage).await,
        }
    }

    fn target(&self, tokens_before: u64) -> u64 {
        tokens_before.min(self.limit) / 100 * TARGET
    }

    /// Drops the output that the model has seen, oldest first, and cuts what it has not seen to `fresh_room`.
    async fn trim(&self, mut sizes: Sizes, fresh_room: u64) -> Result<Compaction, ModelError> {
        let history = &self.call.history;
        let (before, fresh_from) = (sizes.total(), history.messages.len() - history.fresh().len());
        self.check_input_fits(&sizes)?;
        let outputs = history.messages.iter().enumerate().filter_map(|(position, message)| match message {
            Message::Tool(output) if message.size() > SMALL_OUTPUT_BYTES => Some((position, output)),
            _ => None,
        });
        let (seen, fresh): (Vec<_>, Vec<_>) = outputs.partition(|(position, _)| *position < fresh_from);

        let mut replaced = Vec::new();
        let share = fresh_room / fresh.len().max(1) as u64;
        for (position, output) in fresh {
            let tokens = sizes.of(position);
            if tokens > share {
                let bytes = output.content.encoded().len() as u64 * share / tokens;
                replaced.extend(self.shorten(position, output, bytes as usize, &mut sizes).await);
            }
        }
        for (position, output) in seen {
            if sizes.total() <= self.target(before) {
                break;
            }
            replaced.extend(self.shorten(position, output, 0, &mut sizes).await);
        }
        let wants_summary = sizes.total() > self.target(before) && summary::would_help(self, &sizes, before);
        Ok(Compaction {
            tokens_before: before,
            tokens_after: sizes.total(),
            replaced,
            wants_summary,
            ..Compaction::default()
        })
    }

    /// The whole output is saved where the model's tools can read it.
    async fn shorten(
        &self,
        position: usize,
        output: &ToolMessage,
        bytes: usize,
        sizes: &mut Sizes,
    ) -> Option<(usize, Text)> {
        let context = self.assignment.call_context(self.attempt, output.id.clone(), Arc::new(()));
        let shorter: Text = cap_output(output.content.to_string(), bytes, &context).await.into();
        (shorter.encoded().len() < output.content.encoded().len() || !output.media.is_empty()).then(|| {
            sizes.replace(position, &shorter);
            (position, shorter)
        })
    }

    /// Nothing is given up for a message that cannot fit anyway.
    fn check_input_fits(&self, sizes: &Sizes) -> Result<(), ModelError> {
        let History { messages, task_start, .. } = &self.call.history;
        let is_input = |position: &usize| matches!(messages.get(*position), Some(Message::User(_)));
        let needed = sizes.prefix
            + (*task_start..messages.len()).take_while(is_input).map(|at| sizes.of(at)).sum::<u64>();
        let model = self.assignment.rules.model(self.call.model);
        if needed <= model.context_tokens {
            return Ok(());
        }
        Err(ModelError::permanent(
            Code::ContextOverflow,
            format!(
                "the message, system prompt and tools come to about {needed} tokens, and the window of {} is {}; \
                 send less, or correct LLM_CONTEXT_TOKENS",
                model.name, model.context_tokens
            ),
        ))
    }
}
