//! Losing the process or the store.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use super::rigging::*;
use super::tampered_store::Tampered;
use crate::store::{Record, Store};
use crate::testing::{ScriptedModel, call, calls, say};
use crate::*;

/// Stops everything with no chance to tidy up, as `kill -9` does.
pub(super) async fn crash(system: System) {
    let store = system.shared().store.clone();
    system.root().kill_and_wait(None).await.unwrap();
    drop(system);
    store.close().await.unwrap();
}

async fn open(folder: &Path, agent: Agent) -> System {
    System::builder().agent(agent).open(folder).await.unwrap()
}

async fn follow(system: &System, run: &RunId) -> RunReport {
    soon(system.attach(run, EventId::default()).await.unwrap().settle()).await.unwrap()
}

/// Three rounds of reads and side effects, then an answer. No two calls have the same note.
fn busy_script(seed: u64) -> Vec<Reply> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut round = |round| {
        let tools: Vec<_> =
            (0..rng.usize(1..4)).map(|_| rng.choice(["act", "act", "look"]).unwrap()).collect();
        calls(
            tools
                .into_iter()
                .enumerate()
                .map(|(index, tool)| (tool, json!({"note": format!("{round}.{index}")}))),
        )
    };
    vec![round(0), round(1), round(2), say("Done.")]
}

#[tokio::test]
async fn a_crash_at_any_journal_boundary_repeats_nothing_and_loses_nothing() {
    for seed in 0..3 {
        let mut boundary = 0;
        while crash_at(boundary, busy_script(seed)).await {
            boundary += 1;
        }
        assert!(boundary > 18, "only {boundary} boundaries");
    }
}

/// Says whether the run had that many entries.
async fn crash_at(boundary: u64, script: Vec<Reply>) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let act = Probe::effect();
    let agent = |model| Agent::new(model).tool(act.clone()).tool(Probe::new("look", ToolTraits::READ_ONLY));
    let store = Tampered::open(folder.path()).await;
    store.last_allowed.store(boundary, SeqCst);
    let system = System::builder().agent(agent(by_round(script.clone()))).start(store.clone()).await.unwrap();
    let acknowledged = system.run(message("go")).await.ok().map(|run| run.id().clone());
    if let Some(run) = &acknowledged {
        tokio::select! {
            () = store.was_cut.notified() => {}
            _ = follow(&system, run) => return false,
        }
    }
    let stored = store.read(&session(), 1, u64::MAX).await.unwrap();
    crash(system).await;

    let model = by_round(script.clone());
    let system = open(folder.path(), agent(model.clone())).await;
    let Some(run) = acknowledged else {
        assert!(stored.is_empty() && act.notes().is_empty());
        return true;
    };
    assert_eq!(follow(&system, &run).await.message, "Done.");
    let recorded = stored.iter().filter(|entry| matches!(entry.record, Record::ModelReplied(_))).count();
    assert_eq!(
        model.requests().iter().map(round).collect::<Vec<_>>(),
        Vec::from_iter(recorded..script.len())
    );
    assert_eq!(act.notes().iter().collect::<HashSet<_>>().len(), act.notes().len(), "an effect was repeated");

    assert_eq!(settle(&system, message("one more").max_steps(1)).await.steps, 1);
    let results = results(model.requests().last().unwrap());
    let unknown = results.iter().filter(|result| result.starts_with("Outcome unknown")).count();
    let done = results.iter().filter(|result| result.starts_with("did")).count();
    assert!(
        unknown <= 1 && unknown + done == script.iter().map(|reply| reply.calls.len()).sum::<usize>(),
        "{results:?}"
    );
    system.shutdown().await.unwrap();
    true
}

#[tokio::test]
async fn a_call_that_was_running_runs_again_only_if_it_is_repeatable() {
    for (repeatable, runs, told) in [(false, 1, "Outcome unknown"), (true, 2, "did a")] {
        let folder = tempfile::tempdir().unwrap();
        let act = Probe::new("act", ToolTraits { repeatable, ..ToolTraits::default() });
        let model = by_round([call("act", json!({"note": "a", "hold": true})), say("Done.")]);
        let system =
            open(folder.path(), Agent::new(model.clone()).tool(act.clone()).system_prompt("Old.")).await;
        let run = system.run("go").await.unwrap().id().clone();
        act.holding(1).await;
        system.shutdown().await.unwrap();
        act.holding(0).await;
        act.release();

        let system =
            open(folder.path(), Agent::new(model.clone()).tool(act.clone()).system_prompt("New.")).await;
        assert_eq!(follow(&system, &run).await.message, "Done.");
        let [first, second] = model.requests().try_into().unwrap();
        assert!(results(&second)[0].starts_with(told));
        assert_eq!((act.notes().len(), first.prefix), (runs, second.prefix));
    }
}

#[tokio::test]
async fn a_run_whose_agent_is_gone_parks_until_it_is_back() {
    let folder = tempfile::tempdir().unwrap();
    let act = Probe::effect();
    let agent = Agent::new(by_round([call("act", json!({"hold": true})), say("Done.")])).tool(act.clone());
    let system = open(folder.path(), agent.clone().name("clerk")).await;
    let run = system.run("go").await.unwrap().id().clone();
    act.holding(1).await;
    crash(system).await;

    let system = open(folder.path(), agent.clone()).await;
    let reason =
        eventually(async || Some(system.report(&run).await.unwrap().message).filter(|m| !m.is_empty())).await;
    assert_eq!(reason, "the run is parked until an agent named clerk is defined again");
    system.shutdown().await.unwrap();
    assert_eq!(follow(&open(folder.path(), agent.name("clerk")).await, &run).await.message, "Done.");
}

#[tokio::test]
async fn a_failing_store_refuses_new_work_and_everything_goes_on_once_it_is_back() {
    let folder = tempfile::tempdir().unwrap();
    let (store, act) = (Tampered::open(folder.path()).await, Probe::effect());
    let model = ScriptedModel::from_fn(|request| match (users(request)[0].as_str(), round(request)) {
        ("long", 0) => Ok(call("act", json!({"hold": true}))),
        _ => Ok(say("Done.")),
    });
    let system =
        System::builder().agent(Agent::new(model).tool(act.clone())).start(store.clone()).await.unwrap();
    let long = system.run(message("long")).await.unwrap();
    act.holding(1).await;

    store.last_allowed.store(0, SeqCst);
    act.release();
    soon(store.was_cut.notified()).await;
    let refusal = system.run("new").await.err().unwrap();
    assert_eq!(
        refusal,
        Error::new(Code::StoreUnavailable, "the session store cannot be used: the disk is full")
    );

    store.last_allowed.store(u64::MAX, SeqCst);
    assert_eq!(soon(long.text()).await.unwrap(), "Done.");
    assert_eq!(settle(&system, "new").await.message, "Done.");
    assert_eq!(act.notes().len(), 1);
}
