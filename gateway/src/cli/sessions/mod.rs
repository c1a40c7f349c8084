//! `omni sessions`.

mod revive;
mod transfer;

use std::time::{Duration, UNIX_EPOCH};

use omni::wire::{SessionBody, TranscriptBody};
use omni_agent::store::{RunQuery, RunSummary, SessionQuery};
use omni_agent::{RunStatus, SessionId, System, Timestamp, UserId};
use omni_config::Settings;

use super::args::{SessionsArgs, SessionsCommand};
use super::exit::{Exit, Failure, Outcome};
use super::screen::{self, plural};
use super::{ask, setup, trust, view};

pub(super) async fn execute(SessionsArgs { command, json }: SessionsArgs) -> Outcome<Exit> {
    let settings = &trust::settings(command.flags())?;
    match command {
        SessionsCommand::Resume(run) => return revive::resume(settings, run, json).await,
        SessionsCommand::Answer { run, call, answer } => {
            return revive::answer(settings, run, call, answer, json).await;
        }
        SessionsCommand::List { limit } => {
            with_store(settings, async |system| list(system, limit as usize, json).await).await
        }
        SessionsCommand::Show { id } => {
            with_store(settings, async |system| show(system, &id, json).await).await
        }
        SessionsCommand::Cancel { id } => {
            with_store(settings, async |system| cancel(system, &id).await).await
        }
        SessionsCommand::Delete { ids } => {
            with_store(settings, async |system| delete(system, &ids).await).await
        }
        SessionsCommand::Export { id, output, .. } => {
            let scratch = &settings.dirs.data_dir;
            with_store(settings, async |system| transfer::export(system, id, output, scratch).await).await
        }
        SessionsCommand::Import { file } => {
            with_store(settings, async |system| transfer::import(system, file).await).await
        }
        SessionsCommand::Approvals { user } => {
            with_store(settings, async |system| approvals(system, user, json).await).await
        }
        SessionsCommand::Revoke { prefix, tool, user } => {
            with_store(settings, async |system| revoke(system, user, &tool, &prefix).await).await
        }
    }
    .map(|()| Exit::Success)
}

/// Does `work` on a system that has no agent, and so needs no model.
async fn with_store<T>(settings: &Settings, work: impl AsyncFnOnce(&System) -> Outcome<T>) -> Outcome<T> {
    let system = setup::start(setup::without_agent(settings).attended(), settings).await?;
    setup::stop(&system, work(&system).await).await
}

/// The run whose turn it is in the session: one that waits, or that runs or was cut short.
pub(super) async fn unfinished_run(system: &System, session: &SessionId) -> Outcome<Option<RunSummary>> {
    for status in [RunStatus::Waiting, RunStatus::Running] {
        if let Some(run) = latest_run(system, session, Some(status)).await? {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

async fn latest_run(
    system: &System,
    session: &SessionId,
    status: Option<RunStatus>,
) -> Outcome<Option<RunSummary>> {
    let query = RunQuery { session: Some(session.clone()), status, limit: 1, ..RunQuery::default() };
    Ok(system.runs(query).await?.pop())
}

async fn list(system: &System, limit: usize, json: bool) -> Outcome {
    let mut sessions = system.sessions(SessionQuery { limit: limit + 1, ..SessionQuery::default() }).await?;
    let has_more = sessions.len() > limit;
    sessions.truncate(limit);
    if json {
        sessions.iter().try_for_each(|session| screen::print_json(&SessionBody::from(session)))?;
    } else if sessions.is_empty() {
        screen::note("There are no sessions yet.");
    } else {
        let width = sessions.iter().map(|session| session.id.as_str().chars().count()).fold(2, usize::max);
        let row = |id: &str, time: &str, status: &str, title: &str| {
            screen::print_line(&format!(
                "{id:width$}  {time:16}  {status:9}  {}",
                screen::gist(title, width + 32)
            ))
        };
        row("ID", "LAST USED (UTC)", "LAST RUN", "TITLE")?;
        for session in &sessions {
            let status = latest_run(system, &session.id, None).await?.map(|run| run.status.to_string());
            row(
                session.id.as_str(),
                &minute(session.updated_at),
                &status.unwrap_or_default(),
                &session.title,
            )?;
        }
    }
    if has_more {
        screen::note("There are more: raise --limit to see them.");
    }
    Ok(())
}

fn minute(at: Timestamp) -> String {
    // An imported journal can hold any time, and the formatter stops at the year 9999.
    const LATEST: Timestamp = 253_402_300_799_000;
    let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(at.min(LATEST)));
    format!("{:.16}", time.to_string().replace('T', " "))
}

async fn show(system: &System, id: &SessionId, json: bool) -> Outcome {
    let turns = system.transcript(id).await?;
    if json {
        return screen::print_json(&TranscriptBody::new(&system.session(id).await?, &turns));
    }
    let total = format!("In all: {}", view::spending(turns.iter().map(|turn| &turn.report)));
    screen::print_line(&turns.iter().map(view::transcript).chain([total]).collect::<Vec<_>>().join("\n\n"))?;
    turns.iter().for_each(|turn| ask::explain(id, &turn.report.pending, None));
    Ok(())
}

/// The queue goes too, since nothing here could run it.
async fn cancel(system: &System, id: &SessionId) -> Outcome {
    screen::say(format_args!("Cancelled {}.", plural(system.cancel_session(id).await?.len(), "run")));
    Ok(())
}

async fn delete(system: &System, ids: &[SessionId]) -> Outcome {
    // With a misspelt id, none is deleted.
    for id in ids {
        system.session(id).await?;
    }
    for id in std::collections::BTreeSet::from_iter(ids) {
        system.delete_session(id).await?;
        screen::say(screen::safe(&format!("Deleted {id}.")));
    }
    Ok(())
}

async fn approvals(system: &System, user: Option<UserId>, json: bool) -> Outcome {
    let grants = system.grants(user).await?;
    if grants.is_empty() && !json {
        screen::note("There are no standing approvals.");
    }
    grants.iter().try_for_each(|grant| match json {
        true => screen::print_json(grant),
        false => screen::print_line(&format!("{}  {}", grant.tool, grant.prefix)),
    })
}

async fn revoke(system: &System, user: Option<UserId>, tool: &str, prefix: &str) -> Outcome {
    let prefix = prefix.split_whitespace().collect::<Vec<_>>().join(" ");
    if !system.revoke(user, tool, &prefix).await? {
        let message =
            format!("{tool} has no standing approval of `{prefix}`: `omni sessions approvals` lists them");
        return Err(Failure::new(Exit::Failed, message));
    }
    screen::say("Revoked.");
    Ok(())
}
