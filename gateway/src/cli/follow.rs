//! Seeing a run through: showing its events, passing on answers, and cancelling it at Ctrl-C.

use std::io::{self, IsTerminal};

use omni_agent::{Answer, CallId, Code, EventId, Pending, Run, RunId, RunReport, RunStatus, Scope, System};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::backend::Backend;
use super::exit::{Failure, Outcome};
use super::prompt::{self, NoReply};
use super::view::View;
use super::{ask, screen};

/// What a person has chosen about the runs that they watch.
#[derive(Clone)]
pub(super) struct Manner {
    pub json: bool,
    pub can_ask: bool,
    /// Whether a run ends with how full the context is.
    pub shows_context: bool,
    /// The model, if it is not the one that the settings name.
    pub model: Option<String>,
}

impl Manner {
    pub(super) fn new(json: bool, model: Option<String>) -> Self {
        Self { json, can_ask: prompt::is_possible(), shows_context: false, model }
    }
}

/// Follows one run until it ends, or waits for someone who is not here.
pub(super) struct Follower<'a> {
    system: &'a System,
    manner: &'a Manner,
    view: View,
    interrupts: Signal,
}

impl<'a> Follower<'a> {
    /// Gets the model ready first, so that a download does not count against a run's time.
    pub(super) async fn new(system: &'a System, backend: &Backend, manner: &'a Manner) -> Outcome<Self> {
        let mut interrupts = signal(SignalKind::interrupt()).map_err(Failure::io("listen for Ctrl-C"))?;
        tokio::select! {
            prepared = backend.prepare() => prepared?,
            _ = interrupts.recv() => return Err(Failure::cancelled()),
        }
        let view = View::new(manner.json, io::stdout().is_terminal(), backend.is_local());
        Ok(Self { system, manner, view, interrupts })
    }

    /// Follows a run that only compacts.
    pub(super) async fn follow_compaction(mut self, run: Run) -> Outcome<RunReport> {
        self.view.expect_no_answer();
        self.follow(run).await
    }

    /// Continues a stored run from where it stands, with an answer if there is one.
    pub(super) async fn resume(
        mut self,
        id: &RunId,
        answer: Option<(&CallId, Answer)>,
    ) -> Outcome<RunReport> {
        let mut past = self.system.attach(id, EventId::default()).await?;
        while let Some(event) = past.try_next() {
            self.view.recall(&event)?;
        }
        match answer {
            Some((call, answer)) => past.answer(call, answer).await?,
            None => drop(self.system.resume(past.session_id()).await?),
        }
        let run = self.system.attach(id, past.event_id().clone()).await?;
        self.follow(run).await
    }

    pub(super) async fn follow(mut self, mut run: Run) -> Outcome<RunReport> {
        let id = run.id().clone();
        let report = loop {
            let position = self.watch(run.until_waiting()).await?;
            let report = self.system.report(&id).await?;
            let is_stuck = report.status == RunStatus::Waiting && !self.attend_to(&report).await?;
            if is_stuck || position.is_none() {
                break report;
            }
            run = self.system.attach(&id, position.unwrap_or_default()).await?;
        };
        self.view.conclude(&report)?;
        if self.manner.shows_context {
            self.view.show_context();
        }
        if report.status == RunStatus::Waiting {
            ask::explain(&report.session_id, &report.pending, self.manner.model.as_deref());
        }
        Ok(report)
    }

    /// Shows events until the run waits or ends. If it waits, returns where to go on from.
    async fn watch(&mut self, mut run: Run) -> Outcome<Option<EventId>> {
        loop {
            let event = tokio::select! {
                biased;
                _ = self.interrupts.recv() => {
                    self.view.interrupt();
                    run.cancel().await?;
                    continue;
                }
                event = run.next() => event?,
            };
            let Some(event) = event else { break };
            if let Err(failure) = self.view.show(&event) {
                // Nobody would see what the run goes on to do.
                run.cancel().await?;
                return Err(failure);
            }
        }
        let has_ended = run.report().is_some_and(|report| report.status.is_finished());
        Ok((!has_ended).then(|| run.event_id().clone()))
    }

    /// Asks the first open question, and says whether the run can move again.
    async fn attend_to(&mut self, report: &RunReport) -> Outcome<bool> {
        let Some((pending, others)) = report.pending.split_first().filter(|_| self.manner.can_ask) else {
            return Ok(false);
        };
        self.view.make_room();
        match ask::ask(pending) {
            Ok(answer) => {
                for other in others.iter().filter(|other| ask::also_allows(&answer, pending, other)) {
                    self.answer(report, other, Answer::Approve(Scope::Once)).await?;
                }
                self.answer(report, pending, answer).await?;
            }
            Err(NoReply::Interrupted) => drop(self.system.cancel(&report.run_id).await?),
            Err(NoReply::Closed) => return Ok(false),
        }
        Ok(true)
    }

    async fn answer(&self, report: &RunReport, pending: &Pending, answer: Answer) -> Outcome {
        match self.system.answer(&report.run_id, &pending.tool_call_id, answer).await {
            Err(error) if error.code == Code::Conflict => {
                screen::note("That was settled elsewhere meanwhile.")
            }
            outcome => outcome?,
        }
        Ok(())
    }
}
