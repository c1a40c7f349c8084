//! The driver under a toy parent that gives its task to two agents and joins their answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_util::future::BoxFuture;
use omni_core::machine::{Action, Effect, Fact, Input, Machine, View};
use omni_core::{Book, Ending, Record, RunSpec, Seq};
use serde_json::json;

use super::crashes::crash;
use super::rigging::*;
use super::supervision::outline;
use crate::role::{Attempt, Definition, Role};
use crate::shared::Shared;
use crate::testing::{ScriptedModel, call, say};
use crate::*;

const CHILDREN: [&str; 2] = ["left", "right"];

#[derive(Default)]
struct Pair {
    task: Content,
    delegated: usize,
    outcomes: BTreeMap<AgentPath, Result<Text>>,
}

impl Machine for Pair {
    type Rules = ();

    fn apply(&mut self, fact: &Fact) {
        match fact {
            Fact::Task(task) => *self = Self { task: task.clone(), ..Self::default() },
            Fact::Own(entry) if matches!(entry.record, Record::Delegated { .. }) => self.delegated += 1,
            Fact::Returned { child, outcome } => drop(self.outcomes.insert(child.clone(), outcome.clone())),
            _ => {}
        }
    }

    fn decide(&self, _: Input, (): &(), _: View<'_>) -> Option<Action> {
        if let Some(name) = CHILDREN.get(self.delegated) {
            return Some(Record::Delegated { definition: (*name).into(), task: self.task.clone() }.into());
        }
        let show =
            |outcome: &Result<Text>| outcome.as_ref().map_or_else(|e| e.code.to_string(), Text::to_string);
        let answer = self.outcomes.values().map(show).collect::<Vec<_>>().join(" + ");
        (self.outcomes.len() == 2)
            .then(|| Record::Finished(Ending::Completed { answer: Some(answer.into()) }).into())
    }
}

impl Role for Pair {
    fn drive(
        &mut self,
        _: &Shared,
        book: &mut Book,
        path: &AgentPath,
        result: Option<(Seq, Input)>,
    ) -> Vec<(Seq, Effect)> {
        book.drive(path, self, &(), result)
    }

    fn perform(&self, _: Effect, _: Attempt) -> Option<BoxFuture<'static, Input>> {
        None
    }
}

impl Definition for Pair {
    fn kind(&self) -> &'static str {
        "pair"
    }

    fn info(&self) -> AgentInfo {
        AgentInfo {
            name: "pair".into(),
            kind: self.kind(),
            description: String::new(),
            model: None,
            tools: Vec::new(),
        }
    }

    fn admit(&self, _: &RunSpec) -> Result<()> {
        Ok(())
    }

    fn role(self: Arc<Self>) -> Box<dyn Role> {
        Box::new(Self::default())
    }
}

fn family(left: Agent, right: Agent) -> SystemBuilder {
    System::builder()
        .definition(Ok(Arc::new(Pair::default())))
        .agent(left.name("left"))
        .agent(right.name("right"))
}

/// Makes one call that is held, and then answers.
fn worker(answer: &str, act: &Probe) -> (ScriptedModel, Agent) {
    let model = by_round([call("act", json!({"note": answer, "hold": true})), say(answer)]);
    (model.clone(), Agent::new(model).tool(act.clone()))
}

#[tokio::test]
async fn children_run_side_by_side_and_their_events_are_wrapped() {
    let act = Probe::effect();
    let system = family(worker("L", &act).1, worker("R", &act).1).in_memory().await.unwrap();
    let run = system.run(message("go")).await.unwrap();
    act.holding(2).await;
    assert_eq!(outline(&system)[4..8], ["session/s 0", "agent// 0", "agent//4 0", "agent//5 0"]);
    act.release();

    let events = events(run).await;
    let mut texts: Vec<_> = (events.iter())
        .filter_map(|event| match event {
            Event::Child { agent, path, event } => match &**event {
                Event::Content { delta } => Some(format!("{agent} {path} {delta}")),
                _ => None,
            },
            _ => None,
        })
        .collect();
    texts.sort();
    assert_eq!(texts, ["left /4 L", "right /5 R"]);
    assert!(
        matches!(events.last(), Some(Event::Ended(report)) if report.message == "L + R" && report.steps == 4)
    );
    eventually(async || (outline(&system).len() == 8).then_some(())).await;
    assert_eq!(settle(&system, message("again")).await.message, "L + R");
}

#[tokio::test]
async fn after_a_crash_a_finished_child_is_not_run_again() {
    let (folder, act) = (tempfile::tempdir().unwrap(), Probe::effect());
    let (quick, (slow, right)) = (by_round([say("L")]), worker("R", &act));
    let system = family(Agent::new(quick.clone()), right.clone()).open(&folder).await.unwrap();
    let mut run = system.run(message("go")).await.unwrap();
    while !matches!(run.next().await, Ok(Some(Event::Child { event, .. })) if matches!(*event, Event::Ended(_)))
    {
    }
    act.holding(1).await;
    // This waits for the disk, and so puts all before it there too.
    drop(system.run(message("queued")).await.unwrap());
    let (id, place) = (run.id().clone(), run.event_id().clone());
    drop(run);
    crash(system).await;

    let system = family(Agent::new(quick.clone()), right).open(&folder).await.unwrap();
    assert_eq!(soon(system.attach(&id, place).await.unwrap().text()).await.unwrap(), "L + R");
    let asked_to_go =
        |model: &ScriptedModel| model.requests().iter().filter(|request| users(request) == ["go"]).count();
    assert_eq!((asked_to_go(&quick), asked_to_go(&slow)), (1, 2));
}

#[tokio::test]
async fn a_child_that_panics_restarts_alone() {
    let (act, has_panicked) = (Probe::effect(), AtomicBool::new(false));
    let shaky = ScriptedModel::from_fn(move |request| {
        assert!(has_panicked.swap(true, SeqCst), "once");
        Ok(if round(request) == 0 { call("act", json!({"note": "L", "hold": true})) } else { say("L") })
    });
    let (steady, right) = worker("R", &act);
    let system = family(Agent::new(shaky).tool(act.clone()), right).in_memory().await.unwrap();
    let run = system.run(message("go")).await.unwrap();
    act.holding(2).await;
    assert_eq!(outline(&system)[5..8], ["agent// 0", "agent//4 1", "agent//5 0"]);
    act.release();
    assert_eq!(run.text().await.unwrap(), "L + R");
    assert_eq!(results(&steady.requests()[1]), ["did R"]);
}

#[tokio::test]
async fn a_child_that_keeps_panicking_is_reported_to_its_parent() {
    let broken = Agent::new(ScriptedModel::from_fn(|_| panic!("always")));
    let system = family(broken, Agent::new(by_round([say("R")]))).in_memory().await.unwrap();
    assert_eq!(settle(&system, "go").await.message, "crashed + R");
}

#[tokio::test]
async fn cancel_stops_the_whole_family() {
    let act = Probe::effect();
    let system = family(worker("L", &act).1, worker("R", &act).1).in_memory().await.unwrap();
    let run = system.run("go").await.unwrap();
    act.holding(2).await;
    assert!(run.cancel().await.unwrap());
    act.holding(0).await;
    assert_eq!(run.text().await.unwrap_err().code, Code::Cancelled);
}

#[tokio::test]
async fn a_childs_question_reaches_the_top_and_survives_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let act = Probe::new("act", ToolTraits { needs_approval: true, ..ToolTraits::default() });
    act.release();
    let builder = || family(Agent::new(by_round([say("L")])), worker("R", &act).1);
    let system = builder().open(&folder).await.unwrap();
    let waiting = settle(&system, "go").await;
    crash(system).await;

    let run =
        builder().open(&folder).await.unwrap().attach(&waiting.run_id, EventId::default()).await.unwrap();
    run.answer(&waiting.pending[0].tool_call_id, Answer::Approve(Scope::Once)).await.unwrap();
    assert_eq!(soon(run.text()).await.unwrap(), "L + R");
    assert_eq!(act.notes(), ["R"]);
}

#[tokio::test]
async fn the_family_draws_on_one_budget() {
    let endless = || Agent::new(by_round([call("act", json!({}))])).tool(Probe::effect());
    let system = family(endless(), endless()).in_memory().await.unwrap();
    let report =
        settle(&system, message("go").budget(Budget { max_steps: Some(7), ..Budget::default() })).await;
    assert_eq!((report.steps, report.message.as_str()), (7, "step_budget_reached + step_budget_reached"));
}
