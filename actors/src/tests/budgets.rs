//! Each limit ends a run with its own reason, and leaves the session usable.

use std::time::Duration;

use serde_json::json;

use super::rigging::*;
use crate::testing::{ScriptedModel, call, say};
use crate::*;

/// Calls `tool` for ever, at 1,100 tokens a step, until it is told to stop.
fn looping(tool: &'static str) -> ScriptedModel {
    let model = ScriptedModel::from_fn(move |request| {
        let usage = Usage { input_tokens: 1000, output_tokens: 100, ..Usage::default() };
        let is_told_to_stop = users(request).last().is_some_and(|last| last == "stop");
        Ok(Reply { usage, ..if is_told_to_stop { say("Stopped.") } else { call(tool, json!({})) } })
    });
    model.priced(Price { input: 1000.0, output: 1000.0, ..Price::default() })
}

#[tokio::test]
async fn every_limit_has_its_own_reason_and_is_never_overrun() {
    let budget = |budget| message("go").budget(budget);
    let cases = [
        (message("go").max_steps(2), Code::MaxStepsReached, 2),
        (message("go").max_steps(999), Code::MaxStepsReached, 7),
        (budget(Budget { max_steps: Some(3), ..Budget::default() }), Code::StepBudgetReached, 3),
        (budget(Budget { max_tokens: Some(5000), ..Budget::default() }), Code::TokenBudgetReached, 4),
        (budget(Budget { max_cost_usd: Some(6.0), ..Budget::default() }), Code::CostBudgetReached, 5),
    ];
    for (request, reason, steps) in cases {
        let system = system_of(Agent::new(looping("act")).tool(Probe::effect()).max_steps(7)).await;
        let report = settle(&system, request).await;
        assert_eq!((report.status, report.reason, report.steps), (RunStatus::Failed, Some(reason), steps));
        assert!((report.cost_usd.unwrap() - 1.1 * f64::from(steps)).abs() < 1e-9);
        assert_eq!(settle(&system, message("stop")).await.message, "Stopped.");
    }
}

#[tokio::test]
async fn a_request_cannot_raise_the_operators_budget_and_the_model_is_told_what_is_left() {
    let model = looping("act");
    let limits =
        Limits { budget: Budget { max_tokens: Some(2500), ..Budget::default() }, ..Limits::default() };
    let agent = Agent::new(model.clone()).tool(Probe::effect());
    let system = System::builder().agent(agent).limits(limits).in_memory().await.unwrap();
    let report =
        settle(&system, message("go").budget(Budget { max_tokens: Some(1 << 40), ..Budget::default() }))
            .await;
    assert_eq!((report.reason, report.steps), (Some(Code::TokenBudgetReached), 2));
    assert!(model.requests()[1].max_output_tokens.is_some_and(|left| left < 300));
}

#[tokio::test]
async fn money_is_reserved_at_the_price_of_a_cache_write() {
    let model = by_round([say("x")]).priced(Price { input: 1.0, cache_write: 1e6, ..Price::default() });
    let budget = Budget { max_cost_usd: Some(1.0), ..Budget::default() };
    let report = settle(&system_of(Agent::new(model)).await, message("go").budget(budget)).await;
    assert_eq!((report.reason, report.steps), (Some(Code::CostBudgetReached), 0));
}

#[tokio::test]
async fn the_same_failing_call_trips_the_breaker() {
    let report = settle(&system_of(Agent::new(looping("missing"))).await, "go").await;
    assert_eq!((report.reason, report.steps), (Some(Code::RepeatedFailure), 5));
}

#[tokio::test]
async fn a_money_budget_needs_a_price() {
    let system = system_of(Agent::new(by_round([say("x")]))).await;
    let refusal =
        system.run(message("go").budget(Budget { max_cost_usd: Some(1.0), ..Budget::default() })).await;
    assert!(refusal.err().unwrap().message.contains("LLM_PRICE_INPUT"));
}

#[tokio::test]
async fn time_runs_out_in_a_tool_but_not_while_a_person_thinks() {
    const ALLOWED: Duration = Duration::from_millis(700);
    let act = Probe::new("act", ToolTraits { needs_approval: true, ..ToolTraits::default() });
    let system =
        system_of(Agent::new(by_round([call("act", json!({"hold": true}))])).tool(act.clone())).await;
    let budget = Budget { max_seconds: Some(ALLOWED.as_secs_f64()), ..Budget::default() };
    let waiting = settle(&system, message("go").budget(budget)).await;
    // The passing of time is the event here.
    tokio::time::sleep(ALLOWED).await;
    let run = system.attach(&waiting.run_id, EventId::default()).await.unwrap();
    run.answer(&waiting.pending[0].tool_call_id, Answer::Approve(Scope::Once)).await.unwrap();
    assert_eq!(soon(run.text()).await.unwrap_err().code, Code::TimeBudgetReached);
    assert_eq!(act.notes().len(), 1);
    act.holding(0).await;
}

#[tokio::test]
async fn live_runs_and_queues_are_bounded() {
    let act = Probe::new("act", ToolTraits::READ_ONLY);
    let agent = Agent::new(by_round([call("act", json!({"hold": true})), say("Done.")])).tool(act.clone());
    let limits = Limits { max_live_runs: 3, max_queued_runs: 1, ..Limits::default() };
    let system = System::builder().agent(agent).limits(limits).in_memory().await.unwrap();
    let mut runs = vec![system.run(message("a")).await.unwrap(), system.run(message("b")).await.unwrap()];
    assert_eq!(system.run(message("c")).await.err().unwrap().code, Code::QueueFull);
    runs.push(system.run("d").await.unwrap());
    assert_eq!(system.run("e").await.err().unwrap().code, Code::TooManyRuns);
    act.release();
    for run in runs {
        assert_eq!(run.text().await.unwrap(), "Done.");
    }
    assert_eq!(settle(&system, "f").await.message, "Done.");
}
