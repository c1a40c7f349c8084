//! The single agent: ask the model, run its calls, and ask again until it answers.

use std::sync::Arc;
use std::time::Duration;

use super::{Action, Effect, Fact, Input, Machine, ModelCall, View, budget, calls, estimate_tokens};
use crate::journal::Replied;
use crate::limits::MAX_REPEATED_FAILURES;
use crate::{
    CallId, Code, Content, Ending, Error, Finish, Message, ModelError, ModelInfo, Prefix, Record, ToolCall,
    ToolMessage, ToolResult,
};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A provider that asks for a longer wait than this has, in effect, refused.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub struct AgentRules {
    pub prefix: Arc<Prefix>,
    pub model: ModelInfo,
    pub max_steps: u32,
    pub max_retries: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentMachine {
    /// Valid for a provider whenever `round` is empty.
    history: Arc<Vec<Message>>,
    prefix: Option<Arc<str>>,
    /// The provider's count for the last request and reply, and the bytes of history added since.
    counted_tokens: u64,
    uncounted_bytes: usize,
    task: Task,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Task {
    /// The length of the history before this task.
    start: usize,
    replies: u32,
    /// The last reply's calls with their results so far, which enter history together and in order.
    round: Vec<(ToolCall, Option<ToolResult>)>,
    /// Input that waits for the next request.
    steers: Vec<Content>,
    /// How the last reply ended, if it made no calls.
    finish: Option<Finish>,
    /// Failed attempts at the present step, and what the last one led to.
    failures: u32,
    retry_in_ms: u64,
    fatal: Option<Error>,
    /// The call that failed last, and how many replies in a row have made it with nothing succeeding.
    failing: Option<(ToolCall, u32)>,
}

impl AgentMachine {
    pub fn history(&self) -> &[Message] {
        &self.history
    }

    fn push(&mut self, message: Message) {
        self.uncounted_bytes += message.size();
        Arc::make_mut(&mut self.history).push(message);
    }

    fn take_steers(&mut self) {
        for input in std::mem::take(&mut self.task.steers) {
            self.task.finish = None;
            self.push(Message::User(input));
        }
    }

    fn apply_own(&mut self, record: &Record) {
        match record {
            Record::Briefed { prefix } => self.prefix = Some(prefix.as_str().into()),
            Record::ModelStarted { .. } => {
                self.task.retry_in_ms = 0;
                self.take_steers();
            }
            Record::ModelReplied(replied) => self.apply_reply(replied),
            Record::ModelFailed { error, retry_in_ms } => {
                self.task.failures += 1;
                match retry_in_ms {
                    Some(wait) => self.task.retry_in_ms = *wait,
                    None => self.task.fatal = Some(error.clone()),
                }
            }
            Record::ToolFinished { call, result } => self.apply_result(call, result),
            Record::Finished(ending) => {
                self.take_steers();
                // Input that does not fit would fail every later run too. The journal still has it.
                if self.task.replies == 0
                    && matches!(ending, Ending::Failed(e) if e.code == Code::ContextOverflow)
                {
                    let start = self.task.start.min(self.history.len());
                    let dropped: usize =
                        Arc::make_mut(&mut self.history).drain(start..).map(|m| m.size()).sum();
                    self.uncounted_bytes = self.uncounted_bytes.saturating_sub(dropped);
                }
                self.task = Task::default();
            }
            _ => {}
        }
    }

    fn apply_reply(&mut self, replied: &Replied) {
        let message = &replied.message;
        self.task.replies += 1;
        self.task.failures = 0;
        self.task.finish = message.calls.is_empty().then_some(replied.finish);
        self.task.round = message.calls.iter().map(|call| (call.clone(), None)).collect();
        // Providers refuse an assistant message with nothing in it.
        if !message.calls.is_empty() || !message.text.decode().trim().is_empty() {
            self.push(Message::Assistant(message.clone()));
        }
        self.counted_tokens = replied.usage.total();
        self.uncounted_bytes = 0;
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
            self.push(Message::Tool(ToolMessage { id, provider_id, name, success, content, media }));
        }
    }

    fn retry_in(&self, failure: &ModelError, jitter: f64, rules: &AgentRules) -> Option<Duration> {
        if !failure.transient || self.task.failures >= rules.max_retries {
            return None;
        }
        let jitter = jitter.clamp(0.0, 1.0);
        match failure.retry_after {
            Some(wait) => (wait <= LONGEST_RETRY_AFTER).then(|| wait + FIRST_RETRY.mul_f64(jitter / 2.0)),
            None => {
                let backoff =
                    FIRST_RETRY.saturating_mul(1 << self.task.failures.min(16)).min(LONGEST_BACKOFF);
                Some(backoff.mul_f64(0.75 + jitter / 2.0))
            }
        }
    }

    /// With nothing in flight: the next request, or the reason why there will be none.
    fn next_step(&self, rules: &AgentRules, view: View<'_>) -> Result<Action, Error> {
        let task = &self.task;
        if let Some(error) = &task.fatal {
            return Err(error.clone());
        }
        let finish = task.finish.filter(|_| task.steers.is_empty());
        if finish == Some(Finish::Stop) {
            return Ok(Record::Finished(Ending::Completed { answer: None }).into());
        }
        let own_prompt = view.run.spec.system_prompt.as_ref().map_or(0, |prompt| prompt.encoded().len());
        let uncounted = self.uncounted_bytes
            + task.steers.iter().map(Content::size).sum::<usize>()
            + if self.counted_tokens == 0 { rules.prefix.size() + own_prompt } else { 0 };
        let tokens = self.counted_tokens.saturating_add(estimate_tokens(uncounted));
        // The budget comes first, since it may be what cut the last reply short.
        let allowance = budget::reserve(view.run, tokens, rules.model.price)?;
        self.check_limits(finish, rules)?;

        // A task keeps the prefix that it began with, even if a restart brings another.
        let prefix = match &self.prefix {
            Some(hash) if task.replies > 0 || **hash == rules.prefix.hash => hash.clone(),
            _ => {
                let record = Record::Briefed { prefix: rules.prefix.hash.clone() };
                return Ok(Action { prefix: Some(rules.prefix.clone()), ..record.into() });
            }
        };
        let mut messages = self.history.clone();
        if !task.steers.is_empty() {
            Arc::make_mut(&mut messages).extend(task.steers.iter().cloned().map(Message::User));
        }
        let record = Record::ModelStarted {
            step: task.replies + 1,
            max_steps: rules.max_steps,
            tokens,
            token_limit: rules.model.context_tokens,
            reserved: allowance.reserved,
        };
        let call = ModelCall {
            prefix,
            messages,
            estimated_tokens: tokens,
            max_output_tokens: allowance.max_output_tokens,
            delay_ms: task.retry_in_ms,
        };
        Ok(Action::with_effect(record, Effect::CallModel(call)))
    }

    fn check_limits(&self, finish: Option<Finish>, rules: &AgentRules) -> Result<(), Error> {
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
            _ if self.task.replies >= rules.max_steps => (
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

impl Machine for AgentMachine {
    type Rules = AgentRules;

    fn apply(&mut self, fact: &Fact) {
        match fact {
            Fact::Task(input) => {
                self.task = Task { start: self.history.len(), ..Task::default() };
                self.push(Message::User(input.clone()));
            }
            Fact::Steer(input) => self.task.steers.push(input.clone()),
            Fact::Own(entry) => self.apply_own(&entry.record),
            Fact::Returned { .. } => {}
        }
    }

    fn decide(&self, input: Input, rules: &AgentRules, view: View<'_>) -> Option<Action> {
        match input {
            Input::Replied(replied) => Some(Record::ModelReplied(replied).into()),
            Input::ToolDone { call, result } => Some(Record::ToolFinished { call, result }.into()),
            Input::ModelFailed { error, jitter } => {
                let retry_in_ms = self.retry_in(&error, jitter, rules).map(|wait| wait.as_millis() as u64);
                Some(Record::ModelFailed { error: error.error, retry_in_ms }.into())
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
