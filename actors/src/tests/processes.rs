//! Two systems on one folder, as two processes would be.

use serde_json::json;

use super::crashes::crash;
use super::rigging::*;
use crate::testing::{ScriptedModel, call, calls, say};
use crate::*;

fn holding_agent(act: &Probe) -> (ScriptedModel, Agent) {
    let model =
        ScriptedModel::from_fn(|request| match (users(request).last().unwrap().as_str(), round(request)) {
            ("hold", 0) => Ok(call("act", json!({"hold": true}))),
            _ => Ok(say("Done.")),
        });
    (model.clone(), Agent::new(model).tool(act.clone()))
}

#[tokio::test]
async fn one_owns_a_running_session_and_the_other_can_watch_and_cancel() {
    let (folder, act) = (tempfile::tempdir().unwrap(), Probe::effect());
    let (model, agent) = holding_agent(&act);
    let one = System::builder().agent(agent.clone()).open(&folder).await.unwrap();
    let two = System::builder().agent(agent).open(&folder).await.unwrap();
    let run = one.run(message("hold")).await.unwrap();
    act.holding(1).await;

    assert_eq!(two.run(message("mine")).await.err().unwrap().code, Code::SessionOwned);
    assert_eq!(two.resume(&session()).await.err().unwrap().code, Code::SessionOwned);
    assert_eq!(two.delete_session(&session()).await.unwrap_err().code, Code::SessionOwned);
    let watcher = two.attach(run.id(), EventId::default()).await.unwrap();
    assert!(two.cancel(run.id()).await.unwrap());
    assert_eq!(soon(watcher.text()).await.unwrap_err().code, Code::Cancelled);
    act.holding(0).await;

    for (system, text) in [(&two, "a"), (&one, "b"), (&two, "c")] {
        assert_eq!(settle(system, message(text)).await.message, "Done.");
    }
    assert_eq!(users(model.requests().last().unwrap()), ["hold", "a", "b", "c"]);
    assert_eq!(model.requests().len(), 4);
}

#[tokio::test]
async fn an_answer_reaches_the_owner_of_a_run_that_is_still_busy() {
    let folder = tempfile::tempdir().unwrap();
    let look = Probe::new("look", ToolTraits::READ_ONLY);
    let act = Probe::new("act", ToolTraits { needs_approval: true, ..ToolTraits::default() });
    let model =
        by_round([calls([("look", json!({"hold": true})), ("act", json!({"note": "a"}))]), say("Done.")]);
    let agent = Agent::new(model).tool(look.clone()).tool(act.clone());
    let one = System::builder().agent(agent.clone()).open(&folder).await.unwrap();
    let two = System::builder().agent(agent).open(&folder).await.unwrap();
    let run = one.run("go").await.unwrap();
    look.holding(1).await;
    let pending = two.report(run.id()).await.unwrap().pending;
    two.answer(run.id(), &pending[0].tool_call_id, Answer::Approve(Scope::Once)).await.unwrap();
    look.release();
    assert_eq!(soon(run.text()).await.unwrap(), "Done.");
    assert_eq!((look.notes().len(), act.notes().len()), (1, 1));
}

#[tokio::test]
async fn a_live_system_adopts_the_runs_of_one_that_dies() {
    let (folder, act) = (tempfile::tempdir().unwrap(), Probe::effect());
    let one = System::builder().agent(holding_agent(&act).1).open(&folder).await.unwrap();
    let two = System::builder().agent(holding_agent(&act).1).open(&folder).await.unwrap();
    let run = one.run(message("hold")).await.unwrap().id().clone();
    act.holding(1).await;
    let watcher = two.attach(&run, EventId::default()).await.unwrap();
    crash(one).await;
    assert_eq!(soon(watcher.text()).await.unwrap(), "Done.");
    assert_eq!(act.notes().len(), 1);
}

#[tokio::test]
async fn an_attended_run_resumes_only_when_asked() {
    for is_resumed in [true, false] {
        let (folder, act) = (tempfile::tempdir().unwrap(), Probe::effect());
        let terminal = System::builder().agent(holding_agent(&act).1).attended().open(&folder).await.unwrap();
        let run = terminal.run(message("hold")).await.unwrap().id().clone();
        act.holding(1).await;
        crash(terminal).await;

        let server = System::builder().agent(holding_agent(&act).1).open(&folder).await.unwrap();
        assert_eq!(server.shared().store.orphans().await.unwrap(), []);
        if is_resumed {
            assert_eq!(server.resume(&session()).await.unwrap().unwrap().text().await.unwrap(), "Done.");
        } else {
            assert_eq!(settle(&server, message("something else")).await.message, "Done.");
            assert_eq!(server.report(&run).await.unwrap().reason, Some(Code::Interrupted));
        }
    }
}

#[tokio::test]
async fn a_session_that_is_idle_here_is_not_believed_once_another_has_used_it() {
    let (folder, act) = (tempfile::tempdir().unwrap(), Probe::effect());
    let open = async || System::builder().agent(holding_agent(&act).1).open(&folder).await.unwrap();
    let (one, two) = (open().await, open().await);
    settle(&one, message("a")).await;
    let run = two.run(message("hold")).await.unwrap().id().clone();
    act.holding(1).await;
    assert!(one.cancel(&run).await.unwrap());
    act.holding(0).await;

    settle(&one, message("b")).await;
    let run = two.run(message("hold")).await.unwrap().id().clone();
    act.holding(1).await;
    crash(two).await;
    assert_eq!(soon(one.attach(&run, EventId::default()).await.unwrap().text()).await.unwrap(), "Done.");
}

/// A terminal's run that waits for approval, with a server's run queued behind it.
async fn terminal_and_server(folder: &std::path::Path, act: &Probe) -> (System, System, RunReport, RunId) {
    let agent = Agent::new(by_round([call("act", json!({"hold": true})), say("Done.")])).tool(act.clone());
    let reserved = Policy { require_operator_approval: vec!["act".into()], ..Policy::default() };
    let server = System::builder().agent(agent.clone()).policy(reserved).open(folder).await.unwrap();
    let terminal = System::builder().agent(agent).attended().open(folder).await.unwrap();
    let waiting = settle(&terminal, message("mine").mode(Mode::Ask)).await;
    let queued = server.run(message("theirs")).await.unwrap().id().clone();
    (terminal, server, waiting, queued)
}

async fn approve(system: &System, report: &RunReport) {
    system
        .answer(&report.run_id, &report.pending[0].tool_call_id, Answer::Approve(Scope::Once))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_terminal_hands_a_queued_run_back_to_the_server_and_its_rules() {
    let (folder, act) = (tempfile::tempdir().unwrap(), Probe::effect());
    let (terminal, server, waiting, queued) = terminal_and_server(folder.path(), &act).await;
    act.release();
    approve(&terminal, &waiting).await;
    let report = eventually(async || {
        Some(server.report(&queued).await.unwrap()).filter(|r| r.status == RunStatus::Waiting)
    })
    .await;
    assert!(matches!(report.pending[0].question, Question::Approval { operator_only: true, .. }));
    assert_eq!(act.notes().len(), 1);
}

#[tokio::test]
async fn a_terminals_run_that_a_server_continues_is_the_servers_to_resume() {
    let (folder, act) = (tempfile::tempdir().unwrap(), Probe::effect());
    let (_terminal, server, waiting, queued) = terminal_and_server(folder.path(), &act).await;
    approve(&server, &waiting).await;
    act.holding(1).await;
    crash(server).await;
    let server =
        System::builder().agent(Agent::new(by_round([say("Resumed.")]))).open(&folder).await.unwrap();
    assert_eq!(
        soon(server.attach(&queued, EventId::default()).await.unwrap().text()).await.unwrap(),
        "Resumed."
    );
}

#[tokio::test]
async fn the_queue_behind_a_dead_terminals_run_can_be_changed_without_resuming_it() {
    let (folder, act) = (tempfile::tempdir().unwrap(), Probe::effect());
    let (terminal, server, waiting, queued) = terminal_and_server(folder.path(), &act).await;
    let kept = server.run(message("kept")).await.unwrap().id().clone();
    approve(&terminal, &waiting).await;
    act.holding(1).await;
    crash(terminal).await;
    assert!(server.cancel(&queued).await.unwrap());
    assert_eq!(
        server.report(&waiting.run_id).await.unwrap().message,
        "the run was cut short, and waits to be resumed"
    );
    server.run(message("new")).await.unwrap();
    assert_eq!(server.report(&waiting.run_id).await.unwrap().reason, Some(Code::Interrupted));
    let kept = server.attach(&kept, EventId::default()).await.unwrap();
    assert_eq!(soon(kept.settle()).await.unwrap().status, RunStatus::Waiting);
}
