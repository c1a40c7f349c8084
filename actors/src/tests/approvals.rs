//! Runs that wait for a person.

use serde_json::json;

use super::rigging::*;
use crate::testing::{call, calls, say};
use crate::*;

fn note(note: &str) -> (&str, serde_json::Value) {
    ("act", json!({"note": note}))
}

async fn asking(policy: Policy, agent: Agent) -> System {
    System::builder().agent(agent).policy(policy).in_memory().await.unwrap()
}

async fn answer(system: &System, report: &RunReport, answer: Answer) -> Result<RunReport> {
    system.answer(&report.run_id, &report.pending[0].tool_call_id, answer).await?;
    system.attach(&report.run_id, EventId::default()).await?.settle().await
}

#[tokio::test]
async fn a_waiting_run_holds_no_actor_and_a_message_never_approves() {
    let act = Probe::effect();
    let agent = Agent::new(by_round([calls([note("a")]), say("Done.")])).tool(act.clone());
    let system = asking(Policy { require_approval: vec!["A*".into()], ..Policy::default() }, agent).await;
    let waiting = settle(&system, message("go")).await;
    assert_eq!(waiting.status, RunStatus::Waiting);
    eventually(async || system.shared().directory.is_empty().then_some(())).await;
    assert_eq!(system.shared().live_runs.count(), 0);

    let queued = settle(&system, message("yes, approved")).await;
    assert_eq!((queued.status, &queued.pending), (RunStatus::Queued, &waiting.pending));
    assert!(act.notes().is_empty());
    assert_eq!(answer(&system, &waiting, Answer::Approve(Scope::Once)).await.unwrap().message, "Done.");
    let second = system.attach(&queued.run_id, EventId::default()).await.unwrap().settle().await.unwrap();
    assert_eq!((second.status, act.notes().len()), (RunStatus::Waiting, 1));
}

#[tokio::test]
async fn approvals_reach_as_far_as_their_scope() {
    let model = testing::ScriptedModel::from_fn(|request| match round(request) {
        0 => Ok(calls([note(users(request).last().unwrap())])),
        _ => Ok(say("Done.")),
    });
    let system =
        asking(Policy { mode: Mode::Ask, ..Policy::default() }, Agent::new(model).tool(Probe::effect()))
            .await;
    let always = |prefix: &str| Answer::Approve(Scope::Always { prefix: prefix.into() });
    let status = async |system: &System, request: Request| settle(system, request).await.status;

    let waiting = settle(&system, "git status").await;
    assert_eq!(answer(&system, &waiting, always("rm")).await.unwrap_err().code, Code::InvalidRequest);
    answer(&system, &waiting, always("git status")).await.unwrap();
    assert_eq!(status(&system, "git status -s".into()).await, RunStatus::Completed);
    assert_eq!(status(&system, "git status; rm x".into()).await, RunStatus::Waiting);
    assert_eq!(status(&system.as_user("bo".parse().unwrap()), "git status".into()).await, RunStatus::Waiting);
    assert!(system.revoke(None, "act", "git status").await.unwrap());
    assert_eq!(status(&system, "git status".into()).await, RunStatus::Waiting);

    answer(&system, &settle(&system, message("a")).await, Answer::Approve(Scope::Session)).await.unwrap();
    assert_eq!(status(&system, message("b")).await, RunStatus::Completed);
    let fork = system.fork(&session(), None, None).await.unwrap();
    assert_eq!(status(&system, Request::new("b").session(&fork)).await, RunStatus::Waiting);
}

#[tokio::test]
async fn a_reserved_approval_is_the_operators_alone() {
    let act = Probe::effect();
    let agent = Agent::new(by_round([calls([note("a")]), say("Done.")])).tool(act.clone());
    let operator =
        asking(Policy { require_operator_approval: vec!["act".into()], ..Policy::default() }, agent).await;
    let (ana, bo) = (operator.as_user("ana".parse().unwrap()), operator.as_user("bo".parse().unwrap()));
    let waiting = settle(&ana, message("go")).await;
    let approve = || Answer::Approve(Scope::Once);
    assert_eq!(answer(&ana, &waiting, approve()).await.unwrap_err().code, Code::Forbidden);
    assert_eq!(answer(&bo, &waiting, approve()).await.unwrap_err().code, Code::NotFound);
    assert_eq!(bo.run(message("mine")).await.err().unwrap().code, Code::NotFound);
    answer(&operator, &waiting, approve()).await.unwrap();
    let events = events(ana.attach(&waiting.run_id, EventId::default()).await.unwrap()).await;
    assert!(events.iter().any(|event| matches!(event, Event::Answered { by: Caller::Operator, .. })));
    assert_eq!(act.notes(), ["a"]);
}

#[tokio::test]
async fn read_only_mode_refuses_writes_and_a_request_cannot_loosen_it() {
    let (look, act) = (Probe::new("look", ToolTraits::READ_ONLY), Probe::effect());
    let model = by_round([calls([("look", json!({"note": "a"})), note("b")]), say("Done.")]);
    let agent = Agent::new(model.clone()).tool(look).tool(act.clone());
    let system = asking(Policy { mode: Mode::ReadOnly, ..Policy::default() }, agent).await;
    settle(&system, message("go").mode(Mode::Auto)).await;
    assert_eq!(results(&model.requests()[1]), ["did a", "This run is read-only, so act is not allowed."]);
    assert!(act.notes().is_empty());
}

#[tokio::test]
async fn input_comes_as_checked_values_or_as_the_next_message() {
    let fields = json!([{"field_name": "age", "field_type": "int", "field_description": "Your age"}]);
    let model = by_round([call("get_user_input", json!({"user_input_fields": fields})), say("Thanks.")]);
    let system = system_of(Agent::new(model.clone()).tool(tools::user_input())).await;
    let waiting = settle(&system, "go").await;
    let values = |values: serde_json::Value| Answer::Values(values.into());
    let refusal = answer(&system, &waiting, values(json!({"age": "old"}))).await.unwrap_err();
    assert_eq!(refusal.message, "age must be an integer");
    assert_eq!(answer(&system, &waiting, values(json!({"age": 7}))).await.unwrap().message, "Thanks.");
    assert_eq!(results(&model.requests()[1]), [r#"{"age":7}"#]);

    let waiting = settle(&system, message("go")).await;
    let picture = Media { kind: MediaKind::Image, source: MediaSource::Url("https://example.com/a".into()) };
    assert_eq!(system.run(message("See").attach(picture)).await.err().unwrap().code, Code::Conflict);
    assert_eq!(
        system.run(message("Hi").on_busy(OnBusy::Reject)).await.err().unwrap().code,
        Code::SessionBusy
    );
    let resumed = settle(&system, message("I am nine")).await;
    assert_eq!((&resumed.run_id, resumed.message.as_str()), (&waiting.run_id, "Thanks."));
    assert_eq!(results(&model.requests()[3]), ["I am nine"]);
}

#[tokio::test]
async fn a_queued_caller_learns_when_the_run_ahead_begins_to_wait() {
    let (look, act) = (Probe::new("look", ToolTraits::READ_ONLY), Probe::effect());
    let model = by_round([call("look", json!({"hold": true})), calls([note("a")])]);
    let agent = Agent::new(model).tool(look.clone()).tool(act);
    let system = asking(Policy { mode: Mode::Ask, ..Policy::default() }, agent).await;
    let first = system.run(message("go")).await.unwrap();
    let second = system.run(message("then")).await.unwrap();
    look.release();
    let (second, first) = (soon(second.settle()).await.unwrap(), first.settle().await.unwrap());
    assert_eq!((second.status, second.pending), (RunStatus::Queued, first.pending));
}

#[tokio::test]
async fn a_question_from_before_a_tool_was_reserved_is_the_operators_too() {
    let folder = tempfile::tempdir().unwrap();
    let agent = Agent::new(by_round([calls([note("a")]), say("Done.")])).tool(Probe::effect());
    let open =
        async |policy| System::builder().agent(agent.clone()).policy(policy).open(&folder).await.unwrap();
    let ana = |system: System| system.as_user("ana".parse().unwrap());
    let waiting = settle(&ana(open(Policy { mode: Mode::Ask, ..Policy::default() }).await), "go").await;
    let ana = ana(open(Policy { require_operator_approval: vec!["act".into()], ..Policy::default() }).await);
    assert_eq!(answer(&ana, &waiting, Answer::Approve(Scope::Once)).await.unwrap_err().code, Code::Forbidden);
}

#[tokio::test]
async fn deleting_a_waiting_session_ends_its_streams() {
    let agent = Agent::new(by_round([calls([note("a")])])).tool(Probe::effect());
    let system = asking(Policy { mode: Mode::Ask, ..Policy::default() }, agent).await;
    let waiting = settle(&system, message("go")).await;
    let reader = tokio::spawn(events(system.attach(&waiting.run_id, EventId::default()).await.unwrap()));
    system.delete_session(&session()).await.unwrap();
    assert!(
        matches!(reader.await.unwrap().last(), Some(Event::Ended(report)) if report.status == RunStatus::Cancelled)
    );
}
