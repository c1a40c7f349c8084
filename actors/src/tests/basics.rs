//! Running, streaming and steering one agent.

use serde_json::json;

use super::rigging::*;
use crate::prelude::*;
use crate::testing::{ScriptedModel, call, calls, say};
use crate::*;

#[derive(Deserialize, JsonSchema)]
struct Sum {
    a: i64,
    b: i64,
}

#[tokio::test]
async fn a_typed_tool_runs_and_its_events_come_in_order() {
    let add = tool("add", "Adds", async |sum: Sum, call: CallContext| {
        Ok(format!("{} for {} with {}", sum.a + sum.b, call.user, call.context.unwrap()))
    });
    let model = ScriptedModel::new([call("add", json!({"a": 2, "b": 3})), say("Five.")]);
    let system = system_of(Agent::new(model.clone()).tool(add)).await.as_user("ana".parse().unwrap());
    let events = events(system.run(message("2+3?").context(json!({"secret": 7}))).await.unwrap()).await;
    let [
        Event::RunStarted { .. },
        Event::Step { step: 1, .. },
        Event::Reply { tool_count: 1, .. },
        Event::ToolCall { tool_call_id: asked, .. },
        Event::ToolResult { tool_call_id: answered, result, .. },
        Event::Step { step: 2, .. },
        Event::Content { delta },
        Event::Reply { .. },
        Event::Ended(report),
    ] = events.as_slice()
    else {
        panic!("{events:#?}")
    };
    assert_eq!((asked, delta.as_str()), (answered, "Five."));
    assert_eq!(result.content, r#"5 for ana with {"secret":7}"#);
    assert_eq!((report.status, report.steps, report.message.as_str()), (RunStatus::Completed, 2, "Five."));
    let offered: Vec<_> = model.requests()[0].prefix.tools.iter().map(|tool| tool.name.clone()).collect();
    assert_eq!(offered, ["add"]);
}

#[tokio::test]
async fn reads_run_together_and_a_write_waits_for_them() {
    let (look, act) = (Probe::new("look", ToolTraits::READ_ONLY), Probe::effect());
    let held = |note| ("look", json!({"note": note, "hold": true}));
    let model =
        by_round([calls([held("a"), held("b"), ("act", json!({"note": "c"})), held("d")]), say("Done.")]);
    let system = system_of(Agent::new(model.clone()).tool(look.clone()).tool(act.clone())).await;
    let run = system.run("go").await.unwrap();
    look.holding(2).await;
    assert_eq!((look.notes().len(), act.notes().len()), (2, 0));
    look.release();
    assert_eq!(run.text().await.unwrap(), "Done.");
    assert_eq!(results(&model.requests()[1]), ["did a", "did b", "did c", "did d"]);
}

#[tokio::test]
async fn cancel_keeps_finished_results_and_stops_the_rest() {
    let act = Probe::effect();
    let step = |note, hold| ("act", json!({"note": note, "hold": hold}));
    let model = ScriptedModel::new([
        calls([step("fast", false), step("slow", true), step("never", false)]),
        say("Ok."),
    ]);
    let system = system_of(Agent::new(model.clone()).tool(act.clone())).await;
    let run = system.run(message("go")).await.unwrap();
    act.holding(1).await;
    assert!(run.cancel().await.unwrap());
    assert!(!run.cancel().await.unwrap());
    act.holding(0).await;
    assert_eq!(run.text().await.unwrap_err().code, Code::Cancelled);

    assert_eq!(settle(&system, message("next")).await.message, "Ok.");
    let [fast, slow, never] = results(&model.requests()[1]).try_into().unwrap();
    assert!(fast == "did fast" && slow.contains("cancelled while") && never == "This call was cancelled.");
    assert_eq!(act.notes(), ["fast", "slow"]);
}

#[tokio::test]
async fn a_steer_reaches_the_next_request_and_shares_the_run() {
    let act = Probe::effect();
    let model = ScriptedModel::new([call("act", json!({"hold": true})), say("Turned.")]);
    let system = system_of(Agent::new(model.clone()).tool(act.clone())).await;
    let first = system.run(message("go")).await.unwrap();
    act.holding(1).await;
    let second = system.run(message("turn left").on_busy(OnBusy::Steer)).await.unwrap();
    assert_eq!(first.id(), second.id());
    act.release();
    assert_eq!(second.text().await.unwrap(), "Turned.");
    assert_eq!(users(&model.requests()[1]), ["go", "turn left"]);
}

#[tokio::test]
async fn an_idle_session_unloads_and_wakes_with_its_history() {
    let model = by_round([say("Hi.")]);
    let system = system_of(Agent::new(model.clone())).await;
    settle(&system, message("first")).await;
    for _ in 0..100 {
        settle(&system, "another session").await;
    }
    eventually(async || (!system.shared().directory.contains_key(&session())).then_some(())).await;
    assert!(system.shared().directory.len() <= 65);
    settle(&system, message("second")).await;
    assert_eq!(users(model.requests().last().unwrap()), ["first", "second"]);
}

#[tokio::test]
async fn two_systems_share_a_process_and_nothing_else() {
    let one = system_of(Agent::new(by_round([say("One.")]))).await;
    let two = system_of(Agent::new(by_round([say("Two.")]))).await;
    assert_eq!(settle(&one, message("a")).await.message, "One.");
    one.shutdown().await.unwrap();
    assert_eq!(one.run("late").await.err().unwrap().code, Code::ShuttingDown);
    assert_eq!(settle(&two, message("b")).await.message, "Two.");
    assert_eq!(two.transcript(&session()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn dropping_the_system_stops_its_work() {
    let act = Probe::effect();
    let system =
        system_of(Agent::new(by_round([call("act", json!({"hold": true}))])).tool(act.clone())).await;
    let shared = std::sync::Arc::downgrade(system.shared());
    drop(system.run("go").await.unwrap());
    act.holding(1).await;
    drop(system);
    act.holding(0).await;
    eventually(async || (shared.strong_count() == 0).then_some(())).await;
}

#[tokio::test]
async fn input_that_overflows_the_window_does_not_poison_the_session() {
    let model = ScriptedModel::from_fn(|request| match users(request).concat().len() {
        ..100 => Ok(say("Fits.")),
        _ => Err(ModelError::permanent(Code::ContextOverflow, "too long")),
    });
    let system = system_of(Agent::new(model)).await;
    assert_eq!(settle(&system, message(&"x".repeat(200))).await.reason, Some(Code::ContextOverflow));
    assert_eq!(settle(&system, message("short")).await.message, "Fits.");
}

#[tokio::test]
async fn a_session_moves_whole_to_another_store_and_forks_apart() {
    let model = by_round([say("Yes.")]);
    let (here, there) =
        (system_of(Agent::new(model.clone())).await, system_of(Agent::new(model.clone())).await);
    let first = settle(&here, message("one")).await.run_id;
    settle(&here, message("two")).await;
    let export = serde_json::to_string(&here.export(&session()).await.unwrap()).unwrap();
    there.import(serde_json::from_str(&export).unwrap()).await.unwrap();
    assert_eq!(there.export(&session()).await, here.export(&session()).await);
    assert_eq!(there.import(serde_json::from_str(&export).unwrap()).await.unwrap_err().code, Code::Conflict);

    let fork = there.fork(&session(), Some(&first), None).await.unwrap();
    settle(&there, Request::new("other").session(&fork)).await;
    settle(&there, message("three")).await;
    assert_eq!(users(&model.requests()[2]), ["one", "other"]);
    assert_eq!(users(&model.requests()[3]), ["one", "two", "three"]);
}

#[tokio::test]
async fn bad_definitions_and_requests_are_refused_by_name() {
    let agent = || Agent::new(by_round([say("x")]));
    let refusal = async |builder: SystemBuilder| builder.in_memory().await.err().unwrap().message;
    let twice = agent().tool(Probe::effect()).tool(Probe::effect());
    assert!(refusal(System::builder().agent(twice)).await.contains("\"act\" is used twice"));
    let dotted = agent().tool(Probe::new("a.b", ToolTraits::default()));
    assert!(refusal(System::builder().agent(dotted)).await.contains("\"a.b\" must be"));
    assert!(
        refusal(System::builder().agent(agent()).agent(agent()))
            .await
            .contains("two agents are named default")
    );

    let system = system_of(agent()).await;
    let refusal = async |request: Request| system.run(request).await.err().unwrap().message;
    assert_eq!(refusal(message(" \n")).await, "the message is empty");
    assert_eq!(refusal(message("x").max_steps(0)).await, "max_steps must be a number above 0");
    assert!(refusal(message("x").agent("nobody")).await.ends_with("the agents are: [default]"));
    assert_eq!(system.session(&session()).await.unwrap_err().code, Code::NotFound);
}

#[tokio::test]
async fn a_requests_own_prompt_and_tools_last_one_run_and_go_with_the_session() {
    let model = by_round([call("act", json!({})), say("Done.")]);
    let system = system_of(Agent::new(model.clone()).system_prompt("Usual.").tool(Probe::effect())).await;
    let mut request = message("go");
    (request.system_prompt, request.tools) = (Some("Private.".into()), Some(Vec::new()));
    settle(&system, request).await;
    settle(&system, message("again")).await;
    let offers =
        model.requests().into_iter().map(|r| format!("{} {}", r.prefix.system, r.prefix.tools.len()));
    assert_eq!(offers.collect::<Vec<_>>(), ["Private. 0", "Private. 0", "Usual. 1", "Usual. 1"]);
    assert!(results(&model.requests()[1])[0].starts_with("There is no tool named act"));
    assert!(system.export(&session()).await.unwrap().prefixes.iter().all(|prefix| prefix.system == "Usual."));
}

#[tokio::test]
async fn a_steer_cannot_lose_its_restrictions_and_a_fork_has_no_later_message() {
    let act = Probe::effect();
    let model = by_round([call("act", json!({"hold": true})), say("Done.")]);
    let system = system_of(Agent::new(model).tool(act.clone())).await;
    let first = system.run(message("first")).await.unwrap();
    act.holding(1).await;
    let refusal =
        system.run(message("only look").on_busy(OnBusy::Steer).mode(Mode::ReadOnly)).await.err().unwrap();
    assert!(refusal.code == Code::Conflict && refusal.message.contains("another mode"));

    let later = system.run(message("a later secret")).await.unwrap();
    act.release();
    later.text().await.unwrap();
    let fork = system.fork(&session(), Some(first.id()), None).await.unwrap();
    assert!(!serde_json::to_string(&system.export(&fork).await.unwrap()).unwrap().contains("secret"));
    assert_eq!(system.transcript(&fork).await.unwrap().len(), 1);
    assert_eq!(settle(&system, Request::new("on").session(&fork)).await.message, "Done.");
}
