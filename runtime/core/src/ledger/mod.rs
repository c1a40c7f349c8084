//! What a session's entries add up to, whatever kind of machine wrote them: its queue, the run in
//! progress, and the work that each agent has in flight.

mod activity;
mod run;

use std::collections::VecDeque;
use std::sync::Arc;

pub use activity::{Activity, CallState, OpenCall, Request};
pub use run::RunState;

use crate::machine::Fact;
use crate::{AgentPath, Answer, Caller, Entry, Record, Scope, UserId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    /// Absent until the session's first entry.
    pub user: Option<UserId>,
    /// The run that is running or waiting.
    pub active: Option<RunState>,
    pub queue: VecDeque<RunState>,
    /// Tools approved for the whole session, each with whether the operator did so.
    approved_tools: Vec<(String, bool)>,
}

impl Ledger {
    pub fn is_approved(&self, tool: &str, operator_only: bool) -> bool {
        self.approved_tools.iter().any(|(name, by_operator)| name == tool && (*by_operator || !operator_only))
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &RunState> {
        self.active.iter().chain(&self.queue)
    }

    /// Takes in the next entry, and hands each agent that it concerns the matching fact.
    /// Returns the entry's run if this finished it.
    pub fn apply(
        &mut self,
        entry: &Arc<Entry>,
        deliver: &mut impl FnMut(&AgentPath, Fact),
    ) -> Option<RunState> {
        match &entry.record {
            Record::Opened { user, .. } => self.user = Some(user.clone()),
            Record::Forked { .. } => self.approved_tools.clear(),
            Record::Accepted(spec) => self.queue.push_back(RunState::new(entry, spec.clone())),
            Record::Started => self.active = self.dequeue(entry),
            _ => {}
        }
        let Some(run) = self.active.as_mut().filter(|run| run.id == entry.run) else {
            return matches!(entry.record, Record::Finished(_)).then(|| self.finish_queued(entry)).flatten();
        };
        if let Record::Answered { call, answer: Answer::Approve(Scope::Session), by, .. } = &entry.record
            && let Some(open) = run.agents.get(&entry.agent).and_then(|agent| agent.call(call))
        {
            self.approved_tools.push((open.call.name.clone(), *by == Caller::Operator));
        }
        route(run, entry, deliver);
        run.apply(entry);
        self.active.take_if(|run| run.status.is_finished())
    }

    fn dequeue(&mut self, entry: &Entry) -> Option<RunState> {
        self.queue.remove(self.queue.iter().position(|run| run.id == entry.run)?)
    }

    fn finish_queued(&mut self, entry: &Entry) -> Option<RunState> {
        let mut run = self.dequeue(entry)?;
        run.apply(entry);
        Some(run)
    }
}

/// Entries are the only messages between the agents of a session, so none is lost or doubled by a crash.
fn route(run: &RunState, entry: &Arc<Entry>, deliver: &mut impl FnMut(&AgentPath, Fact)) {
    let own = || Fact::Own(entry.clone());
    match &entry.record {
        Record::Opened { .. }
        | Record::Forked { .. }
        | Record::Omitted
        | Record::Accepted(_)
        | Record::Waiting
        | Record::Adopted => {}
        Record::Started => deliver(&entry.agent, Fact::Task(run.spec.task())),
        Record::Steered { input, .. } => deliver(&entry.agent, Fact::Steer(input.clone())),
        Record::Parked { .. } | Record::Recovered { .. } => {
            run.subtree(&entry.agent).for_each(|(path, _)| deliver(path, own()));
        }
        Record::Delegated { task, .. } => {
            deliver(&entry.agent, own());
            deliver(&entry.agent.child(entry.seq), Fact::Task(task.clone()));
        }
        Record::Finished(ending) => {
            deliver(&entry.agent, own());
            if let Some(parent) = entry.agent.parent() {
                let outcome = run.outcome(&entry.agent, ending);
                deliver(&parent, Fact::Returned { child: entry.agent.clone(), outcome });
            }
        }
        Record::Answered { .. }
        | Record::Briefed { .. }
        | Record::ModelStarted { .. }
        | Record::ModelReplied(_)
        | Record::ModelFailed { .. }
        | Record::CompactionStarted { .. }
        | Record::Compacted(_)
        | Record::Asked { .. }
        | Record::ToolStarted { .. }
        | Record::ToolFinished { .. } => deliver(&entry.agent, own()),
    }
}
