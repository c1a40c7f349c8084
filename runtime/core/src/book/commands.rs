//! What callers and supervisors can do to a session.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Book;
use crate::journal::FORMAT;
use crate::ledger::RunState;
use crate::{
    AgentPath, Answer, CallId, Caller, Code, Ending, Error, Field, FieldType, Grant, Json, Pending, Question,
    Record, Result, RunId, RunSpec, RunStatus, Scope, UserId, command_has_prefix,
};

/// How often a run is rebuilt without getting anywhere, after panics and after the death of its process.
const MAX_PANICS: u32 = 3;
const MAX_DEATHS: u32 = 20;

/// What a message does when its session already has a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnBusy {
    /// It runs afterwards.
    #[default]
    Queue,
    /// It joins the run, and the model sees it at the next step.
    Steer,
    /// The run and the queue are cancelled, and it runs at once.
    Interrupt,
    /// It is refused.
    Reject,
}

#[derive(Clone, Debug)]
pub struct Submission {
    /// The id for the run, if the message makes a new one.
    pub run: RunId,
    pub caller: Caller,
    /// The owner of the session, if the message makes a new one.
    pub user: UserId,
    pub spec: Arc<RunSpec>,
    pub on_busy: OnBusy,
    pub max_queued: usize,
}

impl Book {
    /// Takes in a message, and returns the run that will deal with it.
    pub fn submit(&mut self, submission: &Submission) -> Result<RunId> {
        let Submission { run, caller, user, spec, on_busy, max_queued } = submission;
        if self.ledger.user.as_ref().is_some_and(|owner| !caller.may_see(owner)) {
            return Err(self.not_found());
        }
        if self.awaits_its_user() {
            let why =
                Error::new(Code::Interrupted, "the run was cut short, and a new message took its place");
            self.finish(&AgentPath::ROOT, Ending::Cancelled(why));
        }
        if self.attended && self.is_abandoned() {
            let message = "the session has a server's unfinished run; wait for it, or cancel it";
            return Err(Error::new(Code::SessionOwned, message));
        }
        self.take_over();
        if let Some(active) = self.active() {
            let id = active.id.clone();
            let input_request =
                active.pending().find(|pending| matches!(pending.question, Question::Input { .. }));
            let joins = *on_busy == OnBusy::Steer || (*on_busy == OnBusy::Queue && input_request.is_some());
            if let Some(wish) = spec.lost_in(&active.spec).filter(|_| joins) {
                let message = format!(
                    "the message would join run {id}, which has another {wish}; send it as that run was sent, or with on_busy: interrupt"
                );
                return Err(Error::new(Code::Conflict, message));
            }
            match (on_busy, input_request) {
                (OnBusy::Interrupt, _) => {
                    self.cancel_all(Code::Interrupted, "a new message interrupted the run")
                }
                (OnBusy::Queue | OnBusy::Steer, Some(_)) if spec.input.media().next().is_some() => {
                    let message = format!(
                        "run {id} has asked a question, which takes only text; answer it, and send the media afterwards"
                    );
                    return Err(Error::new(Code::Conflict, message));
                }
                (OnBusy::Queue | OnBusy::Steer, Some(request)) => {
                    let words = Answer::Words(spec.input.text());
                    return self
                        .record_answer(&id, &request.tool_call_id, words, caller, Some(spec))
                        .map(|()| id);
                }
                (OnBusy::Reject, _) => {
                    let message =
                        format!("the session is busy with run {id}; wait, or choose another on_busy");
                    return Err(Error::new(Code::SessionBusy, message));
                }
                _ if self.backlog() >= *max_queued => {
                    let message =
                        format!("the session already has {max_queued} messages waiting; try again later");
                    return Err(Error::new(Code::QueueFull, message));
                }
                (OnBusy::Steer, _) => {
                    let record = Record::Steered { input: spec.input.clone(), key: spec.key.clone() };
                    self.record_in_run(&AgentPath::ROOT, record);
                    return Ok(id);
                }
                (OnBusy::Queue, _) => {}
            }
        }
        if self.entries.is_empty() {
            self.record(run.clone(), &AgentPath::ROOT, Record::Opened { format: FORMAT, user: user.clone() });
        }
        self.record(run.clone(), &AgentPath::ROOT, Record::Accepted(spec.clone()));
        self.start_next();
        Ok(run.clone())
    }

    /// Cancels a run, and says whether it was unfinished.
    pub fn cancel(&mut self, run: &RunId) -> bool {
        if !self.ledger.unfinished().any(|unfinished| unfinished.id == *run) {
            return false;
        }
        let ending = Ending::Cancelled(Error::new(Code::Cancelled, "the run was cancelled"));
        if self.active().is_some_and(|active| active.id == *run) {
            self.finish(&AgentPath::ROOT, ending);
        } else {
            let was_abandoned = self.is_abandoned();
            self.record(run.clone(), &AgentPath::ROOT, Record::Finished(ending));
            if was_abandoned {
                self.hand_over("the run was cut short, and waits to be resumed");
            }
        }
        true
    }

    pub fn answer(&mut self, run: &RunId, call: &CallId, answer: Answer, by: &Caller) -> Result<()> {
        self.record_answer(run, call, answer, by, None)
    }

    fn check_answer(
        &self,
        run: &RunId,
        call: &CallId,
        answer: &Answer,
        by: &Caller,
    ) -> Result<(AgentPath, Pending)> {
        let agents =
            self.active().filter(|active| active.id == *run).into_iter().flat_map(|active| &active.agents);
        let mut asking =
            agents.filter_map(|(path, agent)| Some((path.clone(), agent.call(call)?.pending()?)));
        let (path, pending) = asking.next().ok_or_else(|| {
            Error::new(Code::Conflict, format!("run {run} is not waiting for an answer to {call}"))
        })?;
        check_fits(&pending.question, answer, by)?;
        Ok((path, pending))
    }

    /// Continues a run that an earlier owner left running. It does nothing once this book has written.
    pub fn take_over(&mut self) {
        if self.is_abandoned() {
            self.recover(&AgentPath::ROOT, None);
        }
    }

    /// Notes that the agents from `path` down have lost their work in flight. If that keeps happening,
    /// their task fails instead.
    pub fn recover(&mut self, path: &AgentPath, panic: Option<String>) {
        let Some(run) = self.active().filter(|run| run.agents.contains_key(path)) else { return };
        let cause = match &panic {
            Some(panic) if run.panics >= MAX_PANICS => format!("it kept panicking: {panic}"),
            None if run.deaths >= MAX_DEATHS => {
                format!("its process stopped {MAX_DEATHS} times during one step")
            }
            _ => {
                self.record_in_run(path, Record::Recovered { panic });
                return self.adopt();
            }
        };
        self.finish(
            path,
            Ending::Failed(Error::new(Code::Crashed, format!("the run was given up because {cause}"))),
        );
    }

    /// Sets a moving run aside for the next process that can continue it.
    pub fn park(&mut self, reason: String) {
        if self.claimed && self.active().is_some_and(RunState::is_moving) {
            self.record_in_run(&AgentPath::ROOT, Record::Parked { reason });
        }
    }

    /// Fails the run if its time is up.
    pub fn enforce_deadline(&mut self) {
        let Some(run) = self.active().filter(|run| run.deadline().is_some_and(|at| at <= self.now)) else {
            return;
        };
        let seconds = run.spec.budget.max_seconds.unwrap_or_default();
        let message = format!("the budget of {seconds} seconds ran out; send another message to go on");
        self.finish(&AgentPath::ROOT, Ending::Failed(Error::new(Code::TimeBudgetReached, message)));
    }

    /// Cancels the queue and then the active run, so that nothing starts in between.
    pub fn cancel_all(&mut self, code: Code, why: &str) {
        let ending = Ending::Cancelled(Error::new(code, why));
        while let Some(queued) = self.ledger.queue.front() {
            self.record(queued.id.clone(), &AgentPath::ROOT, Record::Finished(ending.clone()));
        }
        self.finish(&AgentPath::ROOT, ending);
    }

    /// Whether the journal says that a run is running, though not in this book.
    pub fn is_abandoned(&self) -> bool {
        !self.claimed && self.active().is_some_and(|run| run.status == RunStatus::Running)
    }

    /// Whether a terminal's run was cut short, and nobody has asked for it to go on.
    pub fn awaits_its_user(&self) -> bool {
        self.is_abandoned() && self.active().is_some_and(|run| run.attended)
    }

    /// Queued runs, and steers that no model request has taken yet.
    fn backlog(&self) -> usize {
        let since_request = self.entries.iter().rev().take_while(|entry| {
            !(entry.agent.is_root() && matches!(entry.record, Record::ModelStarted { .. } | Record::Started))
        });
        self.ledger.queue.len()
            + since_request.filter(|entry| matches!(entry.record, Record::Steered { .. })).count()
    }

    fn record_answer(
        &mut self,
        run: &RunId,
        call: &CallId,
        answer: Answer,
        by: &Caller,
        message: Option<&RunSpec>,
    ) -> Result<()> {
        let (path, pending) = self.check_answer(run, call, &answer, by)?;
        let grant = match &answer {
            Answer::Approve(Scope::Always { prefix }) => Some(Grant {
                user: self.ledger.user.clone().unwrap_or_default(),
                tool: pending.tool,
                prefix: prefix.split_whitespace().collect::<Vec<_>>().join(" "),
                by_operator: *by == Caller::Operator,
            }),
            _ => None,
        };
        self.take_over();
        let key = message.and_then(|spec| spec.key.clone());
        self.record(run.clone(), &path, Record::Answered { call: call.clone(), answer, by: by.clone(), key });
        if let Some(append) = &mut self.unsaved {
            append.grants.extend(grant);
        }
        self.adopt();
        Ok(())
    }

    fn not_found(&self) -> Error {
        Error::new(
            Code::NotFound,
            format!("session {} is not available; choose another session_id", self.session),
        )
    }
}

fn check_fits(question: &Question, answer: &Answer, by: &Caller) -> Result<()> {
    let invalid = |message: &str| Err(Error::new(Code::InvalidRequest, message));
    match (question, answer) {
        (_, Answer::Deny { .. }) | (Question::Input { .. }, Answer::Words(_)) => Ok(()),
        (Question::Approval { operator_only: true, .. }, Answer::Approve(_)) if *by != Caller::Operator => {
            Err(Error::new(Code::Forbidden, "only the operator may approve this call"))
        }
        (Question::Approval { asks: Some(_), .. }, Answer::Approve(scope)) if *scope != Scope::Once => {
            invalid("a call that asks to leave its sandbox can only be approved once")
        }
        (Question::Approval { command, .. }, Answer::Approve(Scope::Always { prefix }))
            if !command.as_ref().is_some_and(|command| command_has_prefix(command, prefix)) =>
        {
            invalid("a standing approval needs a plain command that starts with the words of its prefix")
        }
        (Question::Approval { .. }, Answer::Approve(_)) => Ok(()),
        (Question::Approval { .. }, _) => invalid("this call needs an approval, not input"),
        (Question::Input { .. }, Answer::Approve(_)) => {
            invalid("this call needs field_values, not an approval")
        }
        (Question::Input { fields, .. }, Answer::Values(values)) => check_values(fields, values),
    }
}

fn check_values(fields: &[Field], values: &Json) -> Result<()> {
    let invalid = |message: String| Error::new(Code::InvalidRequest, message);
    let values: Map<String, Value> =
        values.to().map_err(|_| invalid("field_values must be an object".into()))?;
    for Field { field_name, field_type, .. } in fields {
        let value =
            values.get(field_name).ok_or_else(|| invalid(format!("field_values lacks {field_name}")))?;
        let (fits, expected) = match field_type {
            FieldType::Str => (value.is_string(), "a string"),
            FieldType::Int => (value.is_i64() || value.is_u64(), "an integer"),
            FieldType::Float => (value.is_number(), "a number"),
            FieldType::Bool => (value.is_boolean(), "true or false"),
            FieldType::List => (value.is_array(), "a list"),
            FieldType::Dict => (value.is_object(), "an object"),
        };
        if !fits {
            return Err(invalid(format!("{field_name} must be {expected}")));
        }
    }
    Ok(())
}
