//! A panic harms only its own subtree.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ractor::ActorCell;
use serde_json::json;

use super::rigging::*;
use super::tampered_store::Tampered;
use crate::testing::{ScriptedModel, call, calls, say};
use crate::*;

/// Each actor as `kind/name restarts`, parents first.
pub(super) fn outline(system: &System) -> Vec<String> {
    fn walk(actor: ActorInfo, lines: &mut Vec<String>) {
        lines.push(format!("{}/{} {}", actor.kind, actor.name, actor.restarts));
        actor.children.into_iter().for_each(|child| walk(child, lines));
    }
    let mut lines = Vec::new();
    walk(system.actors().unwrap(), &mut lines);
    lines
}

fn descendants(cell: &ActorCell) -> Vec<ActorCell> {
    let mut children = cell.get_children();
    children.sort_by_key(ActorCell::get_id);
    children.into_iter().flat_map(|child| [vec![child.clone()], descendants(&child)].concat()).collect()
}

#[tokio::test]
async fn a_tools_panic_fails_that_call_alone() {
    let broken = tool("broken", "Panics", async |_: serde_json::Value, _| -> Result<String, ToolError> {
        panic!("oops")
    });
    let model = by_round([calls([("broken", json!({})), ("act", json!({"note": "a"}))]), say("Done.")]);
    let system = system_of(Agent::new(model.clone()).tool(broken).tool(Probe::effect())).await;
    assert_eq!(settle(&system, message("go")).await.message, "Done.");
    assert_eq!(results(&model.requests()[1]), ["The tool crashed: oops", "did a"]);
    let tree = [
        "system/system 0",
        "gateway/gateway 0",
        "journal/journal 0",
        "sessions/sessions 0",
        "session/s 0",
        "agent// 0",
        "tool_providers/tool_providers 0",
        "tool_provider/built-in 0",
    ];
    assert_eq!(outline(&system), tree);
}

#[tokio::test]
async fn an_agent_that_panics_restarts_from_the_journal() {
    let (act, has_panicked) = (Probe::effect(), AtomicBool::new(false));
    let model = ScriptedModel::from_fn(move |request| {
        assert!(round(request) == 0 || has_panicked.swap(true, SeqCst), "once");
        Ok(if round(request) == 0 { call("act", json!({})) } else { say("Done.") })
    });
    let system = system_of(Agent::new(model.clone()).tool(act.clone())).await;
    assert_eq!(settle(&system, message("go")).await.message, "Done.");
    assert_eq!((act.notes().len(), model.requests().iter().map(round).collect()), (1, vec![0, 1, 1]));
    assert!(outline(&system).contains(&"agent// 1".into()));
}

#[tokio::test]
async fn a_run_that_keeps_panicking_fails_with_its_cause() {
    struct Buggy;
    #[async_trait]
    impl Hooks for Buggy {
        async fn before_model(&self, _: &RunInfo, request: &ModelRequest) -> Result<(), Refusal> {
            assert!(users(request).last().unwrap() != "poison", "cannot take it");
            Ok(())
        }
    }
    let system =
        System::builder().agent(Agent::new(by_round([say("Fine.")]))).hooks(Buggy).in_memory().await.unwrap();
    let (poisoned, neighbour) = tokio::join!(settle(&system, message("poison")), settle(&system, "hello"));
    assert_eq!((poisoned.reason, neighbour.message.as_str()), (Some(Code::Crashed), "Fine."));
    assert!(poisoned.message.ends_with("it kept panicking: cannot take it"), "{}", poisoned.message);
    assert_eq!(settle(&system, message("hello")).await.message, "Fine.");
}

#[tokio::test]
async fn a_run_survives_the_death_of_any_actor() {
    for victim in 0..7 {
        let act = Probe::effect();
        let model = by_round([call("act", json!({"hold": true})), say("Done.")]);
        let system = system_of(Agent::new(model).tool(act.clone())).await;
        let run = system.run(message("go")).await.unwrap();
        act.holding(1).await;
        let actors = descendants(system.root());
        assert_eq!(actors.len(), 7);
        actors[victim].kill_and_wait(None).await.unwrap();
        act.release();
        assert_eq!(soon(run.text()).await.unwrap(), "Done.", "victim {victim}");
        assert_eq!(act.notes().len(), 1);
        eventually(async || outline(&system).iter().any(|line| line.ends_with(" 1")).then_some(())).await;
        assert_eq!(settle(&system, message("again")).await.message, "Done.");
    }
}

#[tokio::test]
async fn a_panic_in_the_store_restarts_the_journal_or_the_session() {
    let folder = tempfile::tempdir().unwrap();
    let (store, act) = (Tampered::open(folder.path()).await, Probe::effect());
    let agent = Agent::new(by_round([call("act", json!({"hold": true})), say("Done.")])).tool(act.clone());
    let system = System::builder().agent(agent).start(store.clone()).await.unwrap();
    store.panic_in_read.store(true, SeqCst);
    let run = system.run("go").await.unwrap();
    act.holding(1).await;
    store.panic_in_commit.store(true, SeqCst);
    act.release();
    assert_eq!(soon(run.text()).await.unwrap(), "Done.");
    assert!(outline(&system).contains(&"journal/journal 1".into()));
    assert_eq!(act.notes().len(), 1);
}
