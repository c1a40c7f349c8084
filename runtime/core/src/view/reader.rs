//! Turns a run's entries and live output into events, from any place.

use std::collections::VecDeque;

use super::event_id::Sent;
use super::{EventId, Live, Source};
use crate::journal::{Fit, Replied};
use crate::ledger::RunState;
use crate::{AgentPath, Entry, Event, Record, RunReport, SessionId};

/// One reader's way through a [`Source`]. It holds no copy of it, so a slow reader costs nothing.
#[derive(Debug)]
pub struct Reader {
    session: SessionId,
    id: EventId,
    /// How many of the source's entries have been applied to `run`.
    read: usize,
    run: Option<RunState>,
    /// Events of the last entry that are still to be handed out.
    ready: VecDeque<Event>,
}

impl Reader {
    pub fn new(session: SessionId, after: EventId) -> Self {
        Self { session, id: after, read: 0, run: None, ready: VecDeque::new() }
    }

    /// The id of the event that was returned last.
    pub fn id(&self) -> &EventId {
        &self.id
    }

    /// The run as of the entries read so far.
    pub fn run(&self) -> Option<&RunState> {
        self.run.as_ref()
    }

    /// Whether every entry of `source` has been handed out as events.
    pub fn has_read_all(&self, source: &Source) -> bool {
        self.ready.is_empty() && self.read == source.entries.len() && self.is_in_place(source)
    }

    /// The next event, if there is one yet.
    pub fn next(&mut self, source: &Source) -> Option<Event> {
        if !self.is_in_place(source) && !self.seek(source) {
            return self.start_over(source);
        }
        loop {
            if let Some(event) = self.ready.pop_front() {
                self.id.left = self.ready.len();
                return Some(event);
            }
            let Some(entry) = source.entries.get(self.read) else {
                return source.live.iter().find_map(|live| self.live_delta(live));
            };
            if let Some(event) = self.close_attempts(entry) {
                return Some(event);
            }
            self.take_in(entry);
        }
    }

    fn is_in_place(&self, source: &Source) -> bool {
        match self.read.checked_sub(1) {
            None => self.id.seq == 0,
            Some(last) => source.entries.get(last).is_some_and(|entry| self.is_at(entry)),
        }
    }

    fn is_at(&self, entry: &Entry) -> bool {
        (entry.epoch, entry.seq) == (self.id.epoch, self.id.seq)
    }

    /// Rebuilds the state at `id`, if the source has that entry.
    fn seek(&mut self, source: &Source) -> bool {
        let Some(last) = source.entries.iter().position(|entry| self.is_at(entry)) else { return false };
        let id = std::mem::take(&mut self.id);
        (self.read, self.run) = (0, None);
        for entry in source.entries.iter().take(last + 1) {
            self.ready.clear();
            self.take_in(entry);
        }
        self.ready.drain(..self.ready.len().saturating_sub(id.left));
        self.id = id;
        true
    }

    /// A crash can lose entries that were not yet on disk after a reader has seen them. Once the
    /// journal has gone another way, that reader forgets the run and reads it again.
    fn start_over(&mut self, source: &Source) -> Option<Event> {
        let last = source.entries.last()?;
        let has_ended = last.agent.is_root() && matches!(last.record, Record::Finished(_) | Record::Waiting);
        (last.epoch > self.id.epoch || has_ended).then(|| {
            *self = Self::new(self.session.clone(), EventId::default());
            Event::Discard { step: 0 }
        })
    }

    /// Before an entry that ends a model request: the rest of its text, or the order to discard it.
    fn close_attempts(&mut self, entry: &Entry) -> Option<Event> {
        let run = self.run.as_ref()?;
        let abandons_descendants = match &entry.record {
            Record::ModelReplied(replied) if !replied.rewritten => return self.rest_of_reply(entry, replied),
            Record::ModelReplied(_) | Record::ModelFailed { .. } | Record::Finished(_) => false,
            Record::Recovered { .. } | Record::Parked { .. } => true,
            _ => return None,
        };
        let mut agents = run.subtree(&entry.agent).take(if abandons_descendants { usize::MAX } else { 1 });
        let (path, agent) =
            agents.find(|(_, agent)| agent.request.is_some_and(|open| self.id.forget(open.seq)))?;
        Some(self.addressed(path, Event::Discard { step: agent.step }))
    }

    fn rest_of_reply(&mut self, entry: &Entry, replied: &Replied) -> Option<Event> {
        let attempt = self.run.as_ref()?.agents.get(&entry.agent)?.request?.seq;
        let event =
            self.reply_delta(attempt, &replied.message.thinking.decode(), &replied.message.text.decode())?;
        Some(self.addressed(&entry.agent, event))
    }

    fn reply_delta(&mut self, attempt: u64, thinking: &str, text: &str) -> Option<Event> {
        let sent = self.id.sent(attempt);
        let unsent =
            |whole: &str, from: usize| whole.get(from..).filter(|rest| !rest.is_empty()).map(str::to_owned);
        if let Some(delta) = unsent(thinking, sent.thinking) {
            self.id.set_sent(Sent { thinking: thinking.len(), ..sent });
            return Some(Event::Thinking { delta });
        }
        let delta = unsent(text, sent.text)?;
        self.id.set_sent(Sent { text: text.len(), ..sent });
        Some(Event::Content { delta })
    }

    fn live_delta(&mut self, live: &Live) -> Option<Event> {
        self.run.as_ref()?.agents.get(&live.agent)?.in_flight().find(|attempt| *attempt == live.attempt)?;
        let event = match &live.call {
            None => self.reply_delta(live.attempt, &live.thinking, &live.text)?,
            Some(call) => {
                let sent = self.id.sent(live.attempt);
                let delta = live
                    .text
                    .get(sent.text.saturating_sub(live.dropped)..)
                    .filter(|rest| !rest.is_empty())?;
                self.id.set_sent(Sent { text: live.dropped + live.text.len(), ..sent });
                Event::ToolOutput { tool_call_id: call.clone(), delta: delta.to_owned() }
            }
        };
        Some(self.addressed(&live.agent, event))
    }

    fn take_in(&mut self, entry: &Entry) {
        self.read += 1;
        (self.id.epoch, self.id.seq) = (entry.epoch, entry.seq);
        if let Record::Accepted(spec) = &entry.record {
            self.run = Some(RunState::new(entry, spec.clone()));
            self.ready
                .push_back(Event::RunStarted { run_id: entry.run.clone(), session_id: self.session.clone() });
            return;
        }
        let events = self.events_of(entry);
        self.ready = events.into_iter().map(|event| self.addressed(&entry.agent, event)).collect();
        let Some(run) = &mut self.run else { return };
        run.apply(entry);
        if !self.id.sent.is_empty() {
            self.id
                .sent
                .retain(|sent| run.agents.values().any(|a| a.in_flight().any(|seq| seq == sent.attempt)));
        }
        let report = || run.report(&self.session);
        match &entry.record {
            Record::Waiting => self.ready.push_back(Event::Waiting(report())),
            Record::Finished(_) if entry.agent.is_root() => self.ready.push_back(Event::Ended(report())),
            Record::Asked { call } => {
                let pending = run.agents.get(&entry.agent).and_then(|agent| agent.call(call)?.pending());
                let event = pending.map(|pending| self.addressed(&entry.agent, Event::Asked(pending)));
                self.ready.extend(event);
            }
            _ => {}
        }
    }

    /// The events that come from the state before the entry.
    fn events_of(&self, entry: &Entry) -> Vec<Event> {
        let Some((run, agent)) = self.run.as_ref().and_then(|run| Some((run, run.agents.get(&entry.agent)?)))
        else {
            return Vec::new();
        };
        match &entry.record {
            &Record::ModelStarted { step, max_steps, tokens, token_limit, .. } if step != agent.step => {
                vec![Event::Step { step, max_steps, tokens, token_limit }]
            }
            Record::ModelReplied(replied) => reply_events(replied, agent.step),
            Record::CompactionStarted { summarise: true, .. } => vec![Event::Summarising],
            Record::Compacted(done) if done.changes_history() && !done.wants_summary => {
                vec![Event::Compacted {
                    tokens_before: done.tokens_before,
                    tokens_after: done.tokens_after,
                    summarised: done.summary.is_some(),
                }]
            }
            Record::ModelFailed { error, retry_in_ms: Some(delay_ms), .. } => {
                vec![Event::Retry { error: error.clone(), delay_ms: *delay_ms }]
            }
            Record::ToolFinished { call, result } => {
                let tool = agent.call(call).map(|open| open.call.name.clone()).unwrap_or_default();
                vec![Event::ToolResult { tool_call_id: call.clone(), tool, result: result.clone() }]
            }
            Record::Answered { call, answer, by, .. } => {
                vec![Event::Answered { tool_call_id: call.clone(), answer: answer.clone(), by: by.clone() }]
            }
            Record::Steered { input, .. } => vec![Event::Steered { input: input.clone() }],
            Record::Finished(ending) if !entry.agent.is_root() => {
                let mut report = RunReport {
                    status: ending.status(),
                    steps: agent.step,
                    usage: agent.usage,
                    cost_usd: None,
                    pending: Vec::new(),
                    ..run.report(&self.session)
                };
                report.conclude(&run.outcome(&entry.agent, ending));
                vec![Event::Ended(report)]
            }
            _ => Vec::new(),
        }
    }

    fn addressed(&self, path: &AgentPath, event: Event) -> Event {
        if path.is_root() {
            return event;
        }
        let activity = self.run.as_ref().and_then(|run| run.agents.get(path));
        let agent = activity.map(|agent| agent.definition.clone()).unwrap_or_default();
        Event::Child { agent, path: path.clone(), event: Box::new(event) }
    }
}

fn reply_events(replied: &Replied, step: u32) -> Vec<Event> {
    let message = &replied.message;
    let mut events = Vec::with_capacity(message.calls.len() + 1);
    if replied.rewritten {
        // What was streamed has been discarded, so the stored text goes out whole.
        events.extend(
            (!message.thinking.is_empty()).then(|| Event::Thinking { delta: message.thinking.to_string() }),
        );
        events.extend((!message.text.is_empty()).then(|| Event::Content { delta: message.text.to_string() }));
    }
    events.push(Event::Reply {
        text: message.text.clone(),
        thinking: message.thinking.clone(),
        tool_count: message.calls.len(),
        usage: replied.usage,
        cost_usd: replied.cost_usd,
    });
    events.extend(matches!(replied.fit, Some(Fit::Invalid(_))).then_some(Event::Discard { step }));
    events.extend(message.calls.iter().map(|call| Event::ToolCall {
        tool_call_id: call.id.clone(),
        tool: call.name.clone(),
        arguments: call.arguments.clone(),
    }));
    events
}
