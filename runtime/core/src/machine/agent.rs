//! The single agent: ask the model, run its calls, and ask again until it answers.

mod decide;

use std::sync::Arc;

use super::remedy::Attempts;
use super::{Action, Fact, History, Input, Machine, Stage, View, calls};
use crate::journal::{Compaction, Fit, Remedy, Replied};
use crate::limits::MAX_OUTPUT_REPAIRS;
use crate::{
    CallId, Code, Content, Ending, Error, Finish, Message, ModelInfo, Prefix, Record, Text, ToolCall,
    ToolMessage, ToolResult,
};

#[derive(Clone, Debug)]
pub struct AgentRules {
    /// What the agent is briefed with when it has no prefix for `basis`, or has just compacted.
    pub prefix: Arc<Prefix>,
    pub basis: String,
    pub model: ModelInfo,
    pub fallbacks: Vec<ModelInfo>,
    pub max_steps: u32,
    pub max_retries: u32,
}

impl AgentRules {
    pub fn model(&self, index: usize) -> &ModelInfo {
        index.checked_sub(1).and_then(|fallback| self.fallbacks.get(fallback)).unwrap_or(&self.model)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentMachine {
    /// Valid for a provider whenever `round` is empty.
    history: History,
    /// The hash of the prefix, and its basis.
    briefing: Option<(Arc<str>, String)>,

    /// The size after the last compaction or exact count, which is not worth repeating before some growth.
    compacted_to: u64,
    task: Task,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Task {
    replies: u32,
    /// The last reply's calls with their results so far, which enter history together and in order.
    round: Vec<(ToolCall, Option<ToolResult>)>,
    /// Input that waits for the next request.
    steers: Vec<Content>,
    /// How the last reply ended, if it made no calls, and its answer if that is not just its text.
    finish: Option<Finish>,
    answer: Option<Text>,
    attempts: Attempts,
    fatal: Option<Error>,
    repairs: u32,
    /// The call that failed last, and how many replies in a row have made it with nothing succeeding.
    failing: Option<(ToolCall, u32)>,
    shrinking: Shrinking,
    /// A model, and a number of tokens that it has refused. The refusal may have had another cause, so it is
    /// forgotten with the task.
    overflowed: Option<(String, u64)>,
}

/// Where the compaction before the next request stands.
#[derive(Clone, Debug, Default, PartialEq)]
struct Shrinking {
    due: Option<Stage>,
    is_in_flight: bool,
    /// The tokens before and after, once it has begun.
    sizes: Option<(u64, u64)>,
    has_changed: bool,
    /// The provider's refusal that called for it, and why a summary failed.
    overflow: Option<Error>,
    failure: Option<Error>,
}

impl AgentMachine {
    pub fn history(&self) -> &[Message] {
        &self.history.messages
    }

    fn take_steers(&mut self) {
        for input in std::mem::take(&mut self.task.steers) {
            self.task.finish = None;
            self.history.push(Message::User(input));
        }
    }

    fn apply_own(&mut self, record: &Record) {
        match record {
            Record::Briefed { prefix, basis } => {
                self.briefing = Some((prefix.as_str().into(), basis.clone()));
                self.history.rebase();
            }
            Record::ModelStarted { .. } => {
                self.task.attempts.wait_ms = 0;
                self.task.shrinking.is_in_flight = false;
                self.take_steers();
            }
            Record::ModelReplied(replied) => self.apply_reply(replied),
            Record::ModelFailed { error, retry_in_ms, remedy, .. } => {
                self.apply_failure(error, *retry_in_ms, remedy.as_ref())
            }
            Record::CompactionStarted { .. } => {
                self.task.attempts.wait_ms = 0;
                self.task.shrinking.is_in_flight = true;
            }
            Record::Compacted(compaction) => self.apply_compaction(compaction),
            Record::ToolFinished { call, result } => self.apply_result(call, result),
            Record::Finished(ending) => {
                self.take_steers();
                // Input that the provider will not take would fail every later run too.
                match ending {
                    Ending::Failed(e) if e.code == Code::ContextOverflow && self.task.replies == 0 => {
                        self.history.retract_task()
                    }
                    Ending::Failed(e) if matches!(e.code, Code::ModelRejected | Code::MediaUnsupported) => {
                        self.history.drop_fresh_media()
                    }
                    _ => {}
                }
                self.task = Task::default();
            }
            _ => {}
        }
    }

    fn apply_reply(&mut self, replied: &Replied) {
        let (message, task) = (&replied.message, &mut self.task);
        task.replies += 1;
        task.attempts.next_step();
        task.shrinking = Shrinking::default();
        task.finish = message.calls.is_empty().then_some(replied.finish);
        task.round = message.calls.iter().map(|call| (call.clone(), None)).collect();
        // Providers refuse an assistant message with nothing in it.
        if !message.calls.is_empty() || !message.text.decode().trim().is_empty() {
            self.history.push(Message::Assistant(message.clone()));
        }
        self.history.count(replied.usage.total());
        match &replied.fit {
            None => {}
            Some(Fit::Valid(json)) => task.answer = json.clone(),
            Some(Fit::Invalid(fault)) if task.repairs < MAX_OUTPUT_REPAIRS => {
                (task.repairs, task.finish) = (task.repairs + 1, None);
                let note = format!(
                    "That answer cannot be used: {fault}\nAnswer again, with only the corrected JSON."
                );
                self.history.push(Message::User(note.into()));
            }
            Some(Fit::Invalid(fault)) => {
                let message =
                    format!("the answer did not fit output_schema in {} tries: {fault}", task.repairs + 1);
                task.fatal = Some(Error::new(Code::OutputInvalid, message));
            }
        }
    }

    fn apply_failure(&mut self, error: &Error, retry_in_ms: Option<u64>, remedy: Option<&Remedy>) {
        let task = &mut self.task;
        let was_compacting = std::mem::take(&mut task.shrinking.is_in_flight);
        let is_summary = was_compacting && matches!(task.shrinking.due, Some(Stage::Summarise(_)));
        match retry_in_ms {
            Some(wait_ms) => task.attempts.apply(wait_ms, remedy),
            // The request may still fit without a summary.
            None if is_summary => {
                (task.shrinking.due, task.shrinking.failure) = (None, Some(error.clone()));
                task.attempts.retries = 0;
            }
            None => task.fatal = Some(error.clone()),
        }
        match remedy {
            Some(Remedy::Compact { model, tokens }) => {
                task.overflowed = Some((model.clone(), *tokens));
                task.shrinking = Shrinking {
                    due: Some(Stage::TrimHard),
                    overflow: Some(error.clone()),
                    ..Shrinking::default()
                };
            }
            Some(Remedy::DropReasoning) => self.history.rebase(),
            // It may have a smaller window.
            Some(Remedy::NextModel) if !was_compacting => task.shrinking = Shrinking::default(),
            _ => {}
        }
    }

    fn apply_compaction(&mut self, compaction: &Compaction) {
        self.history.compact(compaction);
        self.compacted_to = compaction.tokens_after;
        self.task.attempts.retries = 0;
        let shrinking = &mut self.task.shrinking;
        shrinking.is_in_flight = false;
        shrinking.due = compaction.wants_summary.then_some(Stage::Summarise(compaction.tokens_before));
        shrinking.sizes = Some((compaction.tokens_before, compaction.tokens_after));
        if compaction.changes_history() {
            shrinking.has_changed = true;
            // The provider's cache is lost anyway, so this is the time for a prompt that has changed.
            self.briefing = None;
        }
    }

    fn apply_result(&mut self, id: &CallId, result: &ToolResult) {
        if let Some((_, slot)) = self.task.round.iter_mut().find(|(call, _)| call.id == *id) {
            *slot = Some(result.clone());
        }
        if self.task.round.iter().any(|(_, result)| result.is_none()) {
            return;
        }
        let round: Vec<_> =
            self.task.round.drain(..).filter_map(|(call, result)| Some((call, result?))).collect();
        self.task.failing = match (round.first(), self.task.failing.take()) {
            _ if round.iter().any(|(_, result)| result.success) => None,
            (_, Some((last, times))) if round.iter().any(|(call, _)| call.is_same_as(&last)) => {
                Some((last, times + 1))
            }
            (first, _) => first.map(|(call, _)| (call.clone(), 1)),
        };
        for (ToolCall { id, provider_id, name, .. }, ToolResult { success, content, media, .. }) in round {
            self.history.push(Message::Tool(ToolMessage { id, provider_id, name, success, content, media }));
        }
    }
}

impl Machine for AgentMachine {
    type Rules = AgentRules;

    fn apply(&mut self, fact: &Fact) {
        match fact {
            Fact::Task(input) => {
                self.task = Task::default();
                self.history.task_start = self.history.messages.len();
                if !input.0.is_empty() {
                    self.history.push(Message::User(input.clone()));
                }
            }
            Fact::Steer(input) => self.task.steers.push(input.clone()),
            Fact::Own(entry) => self.apply_own(&entry.record),
            Fact::Returned { .. } => {}
        }
    }

    fn decide(&self, input: Input, rules: &AgentRules, view: View<'_>) -> Option<Action> {
        match input {
            Input::Replied(replied) => Some(Record::ModelReplied(replied).into()),
            Input::Compacted(compaction) => Some(Record::Compacted(compaction).into()),
            Input::ToolDone { call, result } => Some(Record::ToolFinished { call, result }.into()),
            Input::ModelFailed { error, jitter, wasted } => {
                Some(self.failed(error, jitter, wasted, rules, view).into())
            }
            Input::Advance if view.me.request.is_some() => None,
            Input::Advance if !view.me.calls.is_empty() => calls::next_action(&view.me.calls),
            Input::Advance => Some(
                self.next_step(rules, view)
                    .unwrap_or_else(|error| Record::Finished(Ending::Failed(error)).into()),
            ),
        }
    }
}
