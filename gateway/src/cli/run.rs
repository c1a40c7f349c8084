//! `omni run`, and the parts of it that `omni chat` shares.

use std::path::PathBuf;

use omni_agent::store::RunQuery;
use omni_agent::{
    Code, Effort, OnBusy, Question, Request, RunReport, RunStatus, SessionId, System, new_session_id,
};
use omni_config::Settings;
use serde::Deserialize;
use serde::de::value::StrDeserializer;

use super::args::{AgentArgs, RunArgs};
use super::attach::{self, Attachments};
use super::backend::Backend;
use super::exit::{Exit, Failure, Outcome};
use super::follow::{Follower, Manner};
use super::sessions::unfinished_run;
use super::{ask, piped, screen, setup, trust, view};

pub(super) async fn run(args: RunArgs) -> Outcome<Exit> {
    let job = Job::new(&args.agent)?;
    let mut attachments = Attachments::default();
    args.attach.iter().try_for_each(|place| attachments.add(&job, place))?;
    let schema =
        args.output_schema.map(|path| attach::output_schema(&job.settings.dirs, &path)).transpose()?;
    let mut request = attachments.with_text(piped::task(&args.task, args.stdin).await?);
    request.output_schema = schema;
    let system = job.start().await?;
    let outcome = async {
        let session = session(&system, &args.agent).await?;
        Ok(sign_off(&job.send(&system, &session, request, false).await?))
    };
    setup::stop(&system, outcome.await).await
}

/// Tells how to find the run again, and what it took.
pub(super) fn sign_off(report: &RunReport) -> Exit {
    if report.status.is_finished() {
        screen::note(&format!("session {} · {}", report.session_id, view::spending([report])));
    }
    report.status.into()
}

/// What to run messages with.
#[derive(Clone)]
pub(super) struct Job {
    pub settings: Settings,
    pub backend: Backend,
    pub workspace: PathBuf,
    pub manner: Manner,
    agent: Option<String>,
}

impl Job {
    pub(super) fn new(args: &AgentArgs) -> Outcome<Self> {
        let settings = trust::settings(args.flags())?;
        let workspace = settings.dirs.resolve(args.workspace.as_deref().unwrap_or(&settings.dirs.folder));
        if !workspace.is_dir() {
            let folder = workspace.display();
            return Err(Failure::usage(format!(
                "{folder} is not a folder: create it, or change --workspace"
            )));
        }
        let backend = Backend::choose(&settings, args.model.as_deref())?;
        let manner = Manner::new(args.json, args.model.clone());
        Ok(Self { settings, backend, workspace, manner, agent: args.agent.clone() })
    }

    pub(super) async fn start(&self) -> Outcome<System> {
        self.settings.record_workspace(&self.workspace)?;
        let builder = setup::with_agent(&self.settings, &self.backend).workspace(&self.workspace);
        Ok(setup::start(builder.attended(), &self.settings).await?)
    }

    pub(super) async fn follower<'a>(&'a self, system: &'a System) -> Outcome<Follower<'a>> {
        Follower::new(system, &self.backend, &self.manner).await
    }

    /// With `may_replace`, the message takes the place of a run that waits for an approval.
    pub(super) async fn send(
        &self,
        system: &System,
        session: &SessionId,
        message: Request,
        may_replace: bool,
    ) -> Outcome<RunReport> {
        let on_busy = self.make_way(system, session, may_replace).await?;
        let llm = &self.settings.llm;
        // What flags can set goes into the run, so that it still holds if another command continues it.
        let mut request = message.session(session).on_busy(on_busy).max_steps(self.settings.agent_max_steps);
        request.effort = llm.reasoning_effort.and_then(effort_named);
        (request.temperature, request.max_output_tokens) = (llm.temperature, llm.max_tokens);
        request.agent.clone_from(&self.agent);
        let follower = self.follower(system).await?;
        let run = system.run(request).await.map_err(|error| match (error.code, on_busy) {
            (Code::Conflict, OnBusy::Steer) => Failure::usage(format!(
                "the message was not sent: the session's run waits for input, and cannot take it with these flags \
                 in this folder. `omni sessions show {}` says how to answer",
                screen::shell_word(session.as_str())
            )),
            _ => error.into(),
        })?;
        follower.follow(run).await
    }

    pub(super) async fn compact(&self, system: &System, session: &SessionId) -> Outcome<RunReport> {
        if unfinished_run(system, session).await?.is_some() {
            return Err(Failure::usage("the session has an unfinished run: settle it with a message first"));
        }
        let follower = self.follower(system).await?;
        follower.follow_compaction(system.compact(session, self.agent.clone()).await?).await
    }

    /// A message from a terminal never queues, since the command may be gone by its turn.
    async fn make_way(&self, system: &System, session: &SessionId, may_replace: bool) -> Outcome<OnBusy> {
        let Some(run) = unfinished_run(system, session).await? else { return Ok(OnBusy::Reject) };
        let pending = system.report(&run.id).await?.pending;
        let takes_words = pending.iter().any(|pending| matches!(pending.question, Question::Input { .. }));
        match run.status {
            RunStatus::Waiting if takes_words => Ok(OnBusy::Steer),
            RunStatus::Waiting if may_replace => Ok(OnBusy::Interrupt),
            RunStatus::Waiting => {
                ask::explain(session, &pending, self.manner.model.as_deref());
                Err(Failure::new(
                    Exit::Waiting,
                    "the task was not sent, because the session has a run that waits",
                ))
            }
            // The runtime replaces a terminal's run that was cut short, and refuses if it is alive.
            _ if run.attended => Ok(OnBusy::Reject),
            _ => {
                let cancel = format!("omni sessions cancel {}", screen::shell_word(session.as_str()));
                let message =
                    format!("the session has an unfinished run of `omni serve`: wait, or run `{cancel}`");
                Err(Failure::new(Exit::Failed, message))
            }
        }
    }
}

fn effort_named(name: &str) -> Option<Effort> {
    Effort::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).ok()
}

/// The session that the flags ask for.
pub(super) async fn session(system: &System, args: &AgentArgs) -> Outcome<SessionId> {
    if !args.latest {
        return Ok(args.session.clone().unwrap_or_else(new_session_id));
    }
    let mut after = None;
    loop {
        let page = system.runs(RunQuery { after, limit: 500, ..RunQuery::default() }).await?;
        if let Some(run) = page.iter().find(|run| run.attended) {
            return Ok(run.session.clone());
        }
        let none = || Failure::usage("there is no session to continue: leave out --continue to start one");
        after = Some(page.last().ok_or_else(none)?.id.clone());
    }
}
