//! `omni sessions resume` and `answer`: setting a stored run going again.

use omni_agent::store::RunSummary;
use omni_agent::{Answer, CallId, Pending, Scope, SessionId, System};
use omni_config::Settings;

use super::{unfinished_run, with_store};
use crate::cli::args::{AnswerArgs, ResumeArgs};
use crate::cli::backend::Backend;
use crate::cli::exit::{Exit, Failure, Outcome};
use crate::cli::follow::{Follower, Manner};
use crate::cli::{ask, run, screen, setup};

pub(super) async fn resume(settings: &Settings, args: ResumeArgs, json: bool) -> Outcome<Exit> {
    let run = with_store(settings, async |system| find(system, &args.id).await).await?;
    let backend = Backend::choose(settings, args.model.as_deref())?;
    go_on(settings, &backend, &Manner::new(json, args.model), &run, None).await
}

pub(super) async fn answer(
    settings: &Settings,
    ResumeArgs { id, model }: ResumeArgs,
    call: Option<CallId>,
    answer: AnswerArgs,
    json: bool,
) -> Outcome<Exit> {
    let (run, call) = with_store(settings, async |system| {
        let run = find(system, &id).await?;
        let call = choose_call(call, &system.report(&run.id).await?.pending)?;
        Ok((run, call))
    })
    .await?;
    let answer = Answer::from(answer);
    // The server's runs go on under the server's model and rules, so they are only answered here.
    let no_model = match run.attended.then(|| Backend::choose(settings, model.as_deref())) {
        Some(Ok(backend)) => {
            return go_on(settings, &backend, &Manner::new(json, model), &run, Some((&call, answer))).await;
        }
        Some(Err(failure)) => Some(failure),
        None => None,
    };
    with_store(settings, async |system| Ok(system.answer(&run.id, &call, answer).await?)).await?;
    let Some(failure) = no_model else {
        screen::say("Answered. The run goes on in `omni serve`, now or when that next starts.");
        return Ok(Exit::Success);
    };
    screen::warn(&failure.message);
    let id = screen::shell_word(id.as_str());
    screen::say(format_args!("Answered. With a model set, continue the run: omni sessions resume {id}"));
    Ok(Exit::Waiting)
}

async fn find(system: &System, session: &SessionId) -> Outcome<RunSummary> {
    system.session(session).await?;
    let none = || Failure::new(Exit::Failed, format!("session {session} has no unfinished run"));
    unfinished_run(system, session).await?.ok_or_else(none)
}

fn choose_call(named: Option<CallId>, pending: &[Pending]) -> Outcome<CallId> {
    match (named, pending) {
        (_, []) => Err(Failure::new(Exit::Failed, "the session's run is not waiting for an answer")),
        (Some(call), _) => Ok(call),
        (None, [only]) => Ok(only.tool_call_id.clone()),
        (None, several) => {
            let ids: Vec<&str> = several.iter().map(|pending| pending.tool_call_id.as_str()).collect();
            Err(Failure::usage(format!(
                "several calls are waiting: pick one of {} with --call",
                ids.join(", ")
            )))
        }
    }
}

/// The run keeps the workspace, the mode and the budget that it began with.
async fn go_on(
    settings: &Settings,
    backend: &Backend,
    manner: &Manner,
    run: &RunSummary,
    answer: Option<(&CallId, Answer)>,
) -> Outcome<Exit> {
    let system = setup::start(setup::with_agent(settings, backend).attended(), settings).await?;
    let outcome = async {
        if !system.agents().iter().any(|agent| agent.name == run.agent) {
            let message = format!(
                "the run needs an agent named {}: continue it in the program that began it",
                run.agent
            );
            return Err(Failure::new(Exit::Failed, message));
        }
        Ok(run::sign_off(&Follower::new(&system, backend, manner).await?.resume(&run.id, answer).await?))
    };
    setup::stop(&system, outcome.await).await
}

impl From<AnswerArgs> for Answer {
    fn from(args: AnswerArgs) -> Self {
        match args {
            AnswerArgs { approve: true, .. } => Self::Approve(Scope::Once),
            AnswerArgs { approve_session: true, .. } => Self::Approve(Scope::Session),
            AnswerArgs { approve_always: Some(prefix), .. } => Self::Approve(Scope::Always { prefix }),
            AnswerArgs { text: Some(text), .. } => Self::Words(text.into()),
            AnswerArgs { values: Some(values), .. } => Self::Values(values),
            AnswerArgs { deny, .. } => ask::denial(deny.unwrap_or_default()),
        }
    }
}
