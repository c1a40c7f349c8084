//! What one run's entries add up to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Activity, OpenCall};
use crate::journal::Spend;
use crate::store::RunSummary;
use crate::{
    AgentPath, Ending, Entry, Json, Pending, Record, Result, RunId, RunReport, RunSpec, RunStatus, Seq,
    SessionId, Text, Timestamp, Usage, UserId,
};

#[derive(Clone, Debug, PartialEq)]
pub struct RunState {
    pub id: RunId,
    pub spec: Arc<RunSpec>,
    pub status: RunStatus,
    /// The agents that have a task.
    pub agents: BTreeMap<AgentPath, Activity>,
    pub steps: u32,
    pub usage: Usage,
    /// Absent once a model with no price has replied.
    pub cost_usd: Option<f64>,
    pub parked: Option<String>,
    /// After a crash, it resumes only when someone asks.
    pub attended: bool,
    /// Recoveries since the run last got anywhere: from panics, and from the death of its process.
    pub panics: u32,
    pub deaths: u32,

    outcome: Option<Result<Text>>,
    accepted: (Seq, Timestamp),
    changed: (Seq, Timestamp),
    /// The time spent running, as of the entry at `clock`.
    running_ms: u64,
    clock: Timestamp,
}

impl RunState {
    pub fn new(accepted: &Entry, spec: Arc<RunSpec>) -> Self {
        Self {
            id: accepted.run.clone(),
            attended: spec.attended,
            spec,

            status: RunStatus::Queued,
            agents: BTreeMap::new(),
            steps: 0,
            usage: Usage::default(),
            cost_usd: Some(0.0),
            parked: None,
            panics: 0,
            deaths: 0,
            outcome: None,
            accepted: (accepted.seq, accepted.at),
            changed: (accepted.seq, accepted.at),
            running_ms: 0,
            clock: accepted.at,
        }
    }

    /// The state after a run's own entries, if they include its acceptance.
    pub fn replay<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Option<Self> {
        let mut entries = entries.into_iter();
        let mut run = entries.find_map(|entry| match &entry.record {
            Record::Accepted(spec) => Some(Self::new(entry, spec.clone())),
            _ => None,
        })?;
        entries.for_each(|entry| run.apply(entry));
        Some(run)
    }

    pub fn apply(&mut self, entry: &Entry) {
        let was_down = matches!(entry.record, Record::Recovered { panic: None });
        if self.is_moving() && !was_down {
            self.running_ms = self.running_ms.saturating_add(entry.at.saturating_sub(self.clock));
        }
        self.clock = entry.at;
        if let Some(agent) = self.agents.get_mut(&entry.agent) {
            agent.apply(entry);
        }
        match &entry.record {
            Record::Started => {
                self.agents.insert(AgentPath::ROOT, Activity::new(&self.spec.agent));
                self.set_status(RunStatus::Running, entry);
            }
            Record::Adopted => {
                self.attended = false;
                self.set_status(self.status, entry);
            }
            Record::Waiting => self.set_status(RunStatus::Waiting, entry),
            Record::Answered { .. } if self.status == RunStatus::Waiting => {
                self.set_status(RunStatus::Running, entry)
            }
            Record::Parked { reason } => {
                self.parked = Some(reason.clone());
                self.lose_work_in_flight(&AgentPath::ROOT);
            }
            Record::Recovered { panic } => {
                match (panic, self.parked.take()) {
                    (Some(_), _) => self.panics = self.panics.saturating_add(1),
                    (None, None) => self.deaths = self.deaths.saturating_add(1),
                    (None, Some(_)) => {}
                }
                self.lose_work_in_flight(&entry.agent);
            }
            Record::ModelReplied(replied) => {
                self.steps = self.steps.saturating_add(1);
                self.charge(replied.usage, replied.cost_usd);
                (self.panics, self.deaths) = (0, 0);
            }
            Record::Compacted(compaction) if compaction.usage.total() > 0 => {
                self.charge(compaction.usage, compaction.cost_usd)
            }
            Record::ModelFailed { wasted: Some(wasted), .. } => self.charge(wasted.usage, wasted.cost_usd),
            Record::Delegated { definition, .. } => {
                self.agents.insert(entry.agent.child(entry.seq), Activity::new(definition));
            }
            Record::Finished(ending) => {
                if entry.agent.is_root() {
                    self.outcome = Some(self.outcome(&entry.agent, ending));
                    self.set_status(ending.status(), entry);
                }
                self.agents.remove(&entry.agent);
            }
            _ => {}
        }
    }

    /// Whether its agents may act.
    pub fn is_moving(&self) -> bool {
        self.status == RunStatus::Running && self.parked.is_none()
    }

    /// The agent at `path` and its descendants, parents first.
    pub fn subtree<'a>(&'a self, path: &'a AgentPath) -> impl Iterator<Item = (&'a AgentPath, &'a Activity)> {
        self.agents.range(path..).take_while(|(other, _)| path.contains(other))
    }

    pub fn pending(&self) -> impl Iterator<Item = Pending> {
        self.agents.values().flat_map(|agent| &agent.calls).filter_map(OpenCall::pending)
    }

    /// What is spent, plus what the requests in flight hold back.
    pub fn committed_spend(&self) -> (u32, Spend) {
        let spent = Spend { tokens: self.usage.total(), cost_usd: self.cost_usd.unwrap_or(0.0) };
        let requests = self.agents.values().filter_map(|agent| agent.request);
        requests.fold((self.steps, spent), |(steps, sum), request| {
            (steps.saturating_add(1), sum + request.reserved)
        })
    }

    /// When the time budget runs out, if the run keeps moving.
    pub fn deadline(&self) -> Option<Timestamp> {
        let allowed_ms = (self.spec.budget.max_seconds? * 1000.0) as u64;
        self.is_moving().then(|| self.clock.saturating_add(allowed_ms.saturating_sub(self.running_ms)))
    }

    /// The answer or the error that `ending` stands for, asked while the agent still has its task.
    pub fn outcome(&self, agent: &AgentPath, ending: &Ending) -> Result<Text> {
        match ending {
            Ending::Completed { answer: Some(answer) } => Ok(answer.clone()),
            Ending::Completed { answer: None } => {
                Ok(self.agents.get(agent).map(|agent| agent.last_text.clone()).unwrap_or_default())
            }
            Ending::Failed(error) | Ending::Cancelled(error) => Err(error.clone()),
        }
    }

    pub fn report(&self, session: &SessionId) -> RunReport {
        let mut report = RunReport {
            run_id: self.id.clone(),
            session_id: session.clone(),
            status: self.status,
            message: self.parked.clone().unwrap_or_default(),
            reason: None,
            steps: self.steps,
            usage: self.usage,
            cost_usd: self.cost_usd.filter(|_| self.steps > 0 || self.usage.total() > 0),
            output: None,
            pending: self.pending().collect(),
        };
        if let Some(outcome) = &self.outcome {
            report.conclude(outcome);
            let is_json = outcome.is_ok() && self.spec.output_schema.is_some();
            report.output = is_json.then(|| Json::parse(&report.message).ok()).flatten();
        }
        report
    }

    /// The run's row in the store's index, if the entry at `seq` changed it.
    pub(crate) fn summary_after(&self, seq: Seq, session: &SessionId, user: &UserId) -> Option<RunSummary> {
        (self.changed.0 == seq).then(|| RunSummary {
            id: self.id.clone(),
            session: session.clone(),
            user: user.clone(),
            agent: self.spec.agent.clone(),
            status: self.status,
            attended: self.attended,
            created_at: self.accepted.1,
            updated_at: self.changed.1,
            last_seq: self.changed.0,
            first_seq: self.accepted.0,
            deadline: self.deadline(),
            unannounced: false,
        })
    }

    fn charge(&mut self, usage: Usage, cost_usd: Option<f64>) {
        self.usage += usage;
        self.cost_usd = self.cost_usd.zip(cost_usd).map(|(sum, cost)| sum + cost);
    }

    fn set_status(&mut self, status: RunStatus, entry: &Entry) {
        self.status = status;
        self.changed = (entry.seq, entry.at);
    }

    fn lose_work_in_flight(&mut self, path: &AgentPath) {
        let subtree = self.agents.range_mut(path..).take_while(|(other, _)| path.contains(other));
        subtree.for_each(|(_, agent)| agent.lose_work_in_flight());
    }
}
