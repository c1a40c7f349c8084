//! A session's journal in memory: it numbers entries, carries them between agents, and runs machines.

mod commands;
mod copy;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use commands::{OnBusy, Submission};

use crate::journal::{Access, FORMAT};
use crate::ledger::{CallState, Ledger, RunState};
use crate::limits::MAX_AGENT_DEPTH;
use crate::machine::{Effect, Fact, Input, Machine, View};
use crate::store::{Append, StoreError};
use crate::{
    AgentPath, Code, Ending, Entry, Epoch, Error, Record, RunId, Seq, SessionId, Timestamp, ToolResult,
};

#[derive(Clone, Debug)]
pub struct Book {
    session: SessionId,
    entries: Vec<Arc<Entry>>,
    ledger: Ledger,
    /// Facts that an agent's machine has yet to apply, in journal order.
    mail: BTreeMap<AgentPath, Vec<Fact>>,
    /// The agents whose mail a machine has begun to take.
    enrolled: BTreeSet<AgentPath>,
    /// The epoch of the entries that this book writes.
    epoch: Epoch,
    claimed: bool,
    /// Whether this process has a person in front of it.
    attended: bool,
    unsaved: Option<Append>,
    barrier: Seq,
    now: Timestamp,
}

impl Book {
    /// Replays a session's stored entries, of which a new session has none.
    pub fn open(session: SessionId, stored: Vec<Entry>) -> Result<Self, StoreError> {
        let mut book = Self::after(session, &stored)?;
        for entry in stored {
            book.apply(Arc::new(entry));
        }
        Ok(book)
    }

    /// An empty book, with the epoch that follows `entries`, once they prove to be a whole journal.
    fn after(session: SessionId, entries: &[Entry]) -> Result<Self, StoreError> {
        let damaged = |what: String| Err(StoreError::Damaged(format!("session {session} {what}")));
        match entries.first().map(|entry| &entry.record) {
            None | Some(Record::Opened { format: FORMAT, .. }) => {}
            Some(Record::Opened { format, .. }) => {
                return damaged(format!("is in format {format}; upgrade to open it"));
            }
            Some(_) => return damaged("lacks its first entry".into()),
        }
        if let Some((_, seq)) = entries.iter().zip(1..).find(|(entry, seq)| entry.seq != *seq) {
            return damaged(format!("lacks entry {seq}"));
        }
        Ok(Self {
            session,
            entries: Vec::with_capacity(entries.len()),
            ledger: Ledger::default(),
            mail: BTreeMap::new(),
            enrolled: BTreeSet::new(),
            epoch: entries.last().map_or(0, |entry| entry.epoch).saturating_add(1),
            claimed: false,
            attended: false,
            unsaved: None,
            barrier: 0,
            now: 0,
        })
    }

    pub fn session(&self) -> &SessionId {
        &self.session
    }

    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn active(&self) -> Option<&RunState> {
        self.ledger.active.as_ref()
    }

    /// Whether this book has written anything, and so speaks for the session's owner.
    pub fn is_claimed(&self) -> bool {
        self.claimed
    }

    /// The entry that must be on stable storage before anything decided so far is acted on.
    pub fn barrier(&self) -> Seq {
        self.barrier
    }

    /// Marks the book as a terminal's, which leaves the queued runs of servers to them.
    pub fn attended(self, attended: bool) -> Self {
        Self { attended, ..self }
    }

    /// Sets the time of the entries that follow.
    pub fn set_time(&mut self, now: Timestamp) {
        self.now = now;
    }

    /// What has been recorded since the last call, for the store.
    pub fn take_unsaved(&mut self) -> Option<Append> {
        self.unsaved.take()
    }

    /// The agents that have facts to apply, and so must be driven.
    pub fn agents_with_mail(&self) -> impl Iterator<Item = &AgentPath> {
        self.mail.keys()
    }

    /// Readies all of an agent's facts for a machine that starts from nothing.
    pub fn enrol(&mut self, path: &AgentPath) {
        if self.enrolled.insert(path.clone()) {
            return;
        }
        let (mut ledger, mut facts) = (Ledger::default(), Vec::new());
        for entry in &self.entries {
            ledger.apply(entry, &mut |to, fact| facts.extend((to == path).then_some(fact)));
        }
        self.mail.insert(path.clone(), facts);
    }

    /// Brings `machine` up to date, gives it `result` unless that work has been abandoned since, and
    /// lets it act for as long as it can. It stops short at the end of the agent's task, since the next
    /// may have other rules.
    pub fn drive<M: Machine>(
        &mut self,
        path: &AgentPath,
        machine: &mut M,
        rules: &M::Rules,
        mut result: Option<(Seq, Input)>,
    ) -> Vec<(Seq, Effect)> {
        let mut effects = Vec::new();
        loop {
            self.mail.remove(path).into_iter().flatten().for_each(|fact| machine.apply(&fact));
            let Some(run) = self.active().filter(|run| run.is_moving()) else { break };
            let Some(me) = run.agents.get(path) else { break };
            let wanted = result.take().filter(|(stamp, _)| me.in_flight().any(|seq| seq == *stamp));
            let input = wanted.map_or(Input::Advance, |(_, input)| input);
            let Some(action) = machine.decide(input, rules, View { run, me }) else { break };
            match action.record {
                Record::Finished(ending) => {
                    self.finish(path, ending);
                    break;
                }
                Record::Delegated { .. } if path.depth() >= MAX_AGENT_DEPTH => {
                    let child = path.child(self.record_in_run(path, action.record));
                    let message = format!("agents may nest at most {MAX_AGENT_DEPTH} deep");
                    self.finish(&child, Ending::Failed(Error::new(Code::TooLarge, message)));
                }
                record => {
                    let seq = self.record_in_run(path, record);
                    effects.extend(action.effect.map(|effect| (seq, effect)));
                    if let Some(append) = &mut self.unsaved {
                        append.prefixes.extend(action.prefix);
                    }
                }
            }
        }
        self.wait_if_stuck();
        effects
    }

    /// Ends the task of the agent at `path`, after those of its descendants. Each open call gets a result.
    pub fn finish(&mut self, path: &AgentPath, ending: Ending) {
        let Some(run) = self.active() else { return };
        let mut closing = Vec::new();
        for (agent, activity) in run.subtree(path).collect::<Vec<_>>().into_iter().rev() {
            for open in &activity.calls {
                let has_started = matches!(open.state, CallState::Running(_) | CallState::Lost);
                let result = ToolResult::failure(match has_started && open.access() != Access::Read {
                    true => "This call was cancelled while it was running. It may have partly taken effect.",
                    false => "This call was cancelled.",
                });
                closing.push((agent.clone(), Record::ToolFinished { call: open.call.id.clone(), result }));
            }
            let ending = match agent == path {
                true => ending.clone(),
                false => Ending::Cancelled(Error::new(Code::Cancelled, "its parent has ended")),
            };
            closing.push((agent.clone(), Record::Finished(ending)));
        }
        for (agent, record) in closing {
            self.record_in_run(&agent, record);
        }
        self.start_next();
    }

    fn start_next(&mut self) {
        let (None, Some(next)) = (self.active(), self.ledger.queue.front()) else { return };
        let is_a_servers = self.attended && !next.attended;
        self.record(next.id.clone(), &AgentPath::ROOT, Record::Started);
        match is_a_servers {
            true => self.hand_over("the run waits for the server that accepted it"),
            false => self.adopt(),
        }
    }

    fn adopt(&mut self) {
        if !self.attended && self.active().is_some_and(|run| run.attended) {
            self.record_in_run(&AgentPath::ROOT, Record::Adopted);
        }
    }

    /// Parks the run and gives up the session, so that another process can take it while this one lives.
    fn hand_over(&mut self, reason: &str) {
        self.record_in_run(&AgentPath::ROOT, Record::Parked { reason: reason.into() });
        if let Some(append) = &mut self.unsaved {
            append.release = true;
        }
        self.claimed = false;
    }

    fn wait_if_stuck(&mut self) {
        let is_stuck = |run: &RunState| {
            run.is_moving()
                && run.agents.values().all(|agent| agent.in_flight().next().is_none())
                && run.pending().next().is_some()
        };
        if self.mail.is_empty() && self.active().is_some_and(is_stuck) {
            self.record_in_run(&AgentPath::ROOT, Record::Waiting);
        }
    }

    /// Records in the active run. Without one it does nothing, and returns 0.
    fn record_in_run(&mut self, agent: &AgentPath, record: Record) -> Seq {
        self.active().map(|run| run.id.clone()).map_or(0, |run| self.record(run, agent, record))
    }

    fn record(&mut self, run: RunId, agent: &AgentPath, record: Record) -> Seq {
        let seq = self.entries.len() as Seq + 1;
        self.write(Entry { seq, epoch: self.epoch, at: self.now, run, agent: agent.clone(), record });
        seq
    }

    fn write(&mut self, entry: Entry) {
        let entry = Arc::new(entry);
        let finished = self.apply(entry.clone());
        let user = self.ledger.user.clone().unwrap_or_default();
        let run = finished.as_ref().or_else(|| self.ledger.unfinished().find(|run| run.id == entry.run));
        let summary = run.and_then(|run| run.summary_after(entry.seq, &self.session, &user));
        let claim = !std::mem::replace(&mut self.claimed, true);
        let append =
            self.unsaved.get_or_insert_with(|| Append::new(self.session.clone(), user, self.epoch, claim));
        if append.claim || entry.record.needs_commit(&entry.agent) {
            append.durable = true;
            self.barrier = entry.seq;
        }
        append.push(entry, summary);
    }

    fn apply(&mut self, entry: Arc<Entry>) -> Option<RunState> {
        let mail = &mut self.mail;
        let finished =
            self.ledger.apply(&entry, &mut |to, fact| mail.entry(to.clone()).or_default().push(fact));
        if !entry.agent.is_root() && matches!(entry.record, Record::Finished(_)) {
            self.mail.remove(&entry.agent);
            self.enrolled.remove(&entry.agent);
        }
        self.entries.push(entry);
        finished
    }
}
