//! The work that one agent has open.

use crate::journal::{Access, Spend, Verdict};
use crate::{Answer, CallId, Entry, Pending, Record, Seq, Text, ToolCall, Usage};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    /// The name of the agent's definition.
    pub definition: String,
    /// The step that it last began.
    pub step: u32,
    pub request: Option<Request>,
    /// The calls of its last reply that have no result yet, in order.
    pub calls: Vec<OpenCall>,
    pub last_text: Text,
    pub usage: Usage,
}

/// A model request in flight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    pub seq: Seq,
    pub reserved: Spend,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OpenCall {
    pub call: ToolCall,
    pub verdict: Verdict,
    pub state: CallState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CallState {
    New,
    Asked,
    Answered(Answer),
    /// Started by the entry at this position.
    Running(Seq),
    /// Started, and then its agent was rebuilt.
    Lost,
}

impl OpenCall {
    pub fn access(&self) -> Access {
        match self.verdict {
            Verdict::Run(access) | Verdict::Ask(_, access) => access,
            Verdict::Refuse(_) => Access::Read,
        }
    }

    pub fn pending(&self) -> Option<Pending> {
        let (Verdict::Ask(question, _), CallState::Asked) = (&self.verdict, &self.state) else { return None };
        Some(Pending {
            tool_call_id: self.call.id.clone(),
            tool: self.call.name.clone(),
            arguments: self.call.arguments.clone(),
            question: question.clone(),
        })
    }
}

impl Activity {
    pub(super) fn new(definition: &str) -> Self {
        Self { definition: definition.to_owned(), ..Self::default() }
    }

    pub fn call(&self, id: &CallId) -> Option<&OpenCall> {
        self.calls.iter().find(|open| open.call.id == *id)
    }

    /// The positions of the entries that started the work now in flight.
    pub fn in_flight(&self) -> impl Iterator<Item = Seq> {
        let calls = self.calls.iter().filter_map(|open| match open.state {
            CallState::Running(seq) => Some(seq),
            _ => None,
        });
        self.request.map(|request| request.seq).into_iter().chain(calls)
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        match &entry.record {
            Record::ModelStarted { step, reserved, .. } => {
                self.step = *step;
                self.request = Some(Request { seq: entry.seq, reserved: *reserved });
            }
            Record::ModelReplied(replied) => {
                self.request = None;
                self.usage += replied.usage;
                self.last_text = replied.message.text.clone();
                let judged = replied.message.calls.iter().cloned().zip(replied.verdicts.iter().cloned());
                self.calls =
                    judged.map(|(call, verdict)| OpenCall { call, verdict, state: CallState::New }).collect();
            }
            Record::CompactionStarted { reserved, .. } => {
                self.request = Some(Request { seq: entry.seq, reserved: *reserved })
            }
            Record::Compacted(compaction) => {
                self.request = None;
                self.usage += compaction.usage;
            }
            Record::ModelFailed { .. } => self.request = None,
            Record::Asked { call, .. } => self.set(call, CallState::Asked),
            Record::Answered { call, answer, .. } => self.set(call, CallState::Answered(answer.clone())),
            Record::ToolStarted { call, .. } => self.set(call, CallState::Running(entry.seq)),
            Record::ToolFinished { call, .. } => self.calls.retain(|open| open.call.id != *call),
            _ => {}
        }
    }

    pub(super) fn lose_work_in_flight(&mut self) {
        self.request = None;
        for open in self.calls.iter_mut().filter(|open| matches!(open.state, CallState::Running(_))) {
            open.state = CallState::Lost;
        }
    }

    fn set(&mut self, id: &CallId, state: CallState) {
        if let Some(open) = self.calls.iter_mut().find(|open| open.call.id == *id) {
            open.state = state;
        }
    }
}
