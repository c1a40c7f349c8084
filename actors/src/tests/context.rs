//! Conversations that would outgrow the model's window.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::rigging::*;
use crate::testing::{ScriptedModel, call, calls, say};
use crate::*;

const TASK: &str = "Go through all the pages, and mind the commas.";

/// As a provider counts: the whole request, tools included.
fn tokens(request: &ModelRequest) -> u64 {
    (request.prefix.size() + request.messages.iter().map(Message::size).sum::<usize>()) as u64 / 4
}

fn is_summary(request: &ModelRequest) -> bool {
    request.prefix.tools.is_empty()
}

/// Believed to have a window of `believed` tokens, while it refuses more than `real`, and unpaired calls.
fn strict(
    believed: u64,
    real: u64,
    reply: impl Fn(&ModelRequest) -> Result<Reply, ModelError> + Send + Sync + 'static,
) -> ScriptedModel {
    let model = ScriptedModel::from_fn(move |request| {
        let mut open = Vec::new();
        for message in request.messages.iter() {
            match message {
                Message::Tool(result) => assert_eq!(open.pop().as_ref(), Some(&result.id)),
                Message::Assistant(reply) if open.is_empty() => {
                    open = reply.calls.iter().rev().map(|c| c.id.clone()).collect()
                }
                _ => assert_eq!(open, []),
            }
        }
        assert_eq!(open, []);
        if tokens(request) > real {
            return Err(ModelError::permanent(Code::ContextOverflow, "too long"));
        }
        let usage = Usage { input_tokens: tokens(request), output_tokens: 20, ..Usage::default() };
        Ok(Reply { usage, ..reply(request)? })
    });
    model.named("strict", believed)
}

/// Makes `rounds` replies of `parallel` calls, whatever becomes of its history, and then answers.
fn worker(
    rounds: usize,
    parallel: usize,
    summary: Result<Reply, ModelError>,
) -> impl Fn(&ModelRequest) -> Result<Reply, ModelError> {
    let made = AtomicUsize::new(0);
    move |request| {
        if is_summary(request) {
            return summary.clone();
        }
        Ok(match made.fetch_add(1, SeqCst) {
            round if round < rounds => {
                calls((0..parallel).map(|n| ("page", json!({"number": round * parallel + n}))))
            }
            _ => say("Done."),
        })
    }
}

fn notes() -> Result<Reply, ModelError> {
    Ok(say("Many pages were read."))
}

fn pages(bytes: usize) -> impl Tool {
    let page = tool("page", "Reads a page", move |page: Value, _| async move {
        let line = format!("page {} says that the quick brown fox is still jumping\n", page["number"]);
        Ok(line.repeat(bytes / line.len()))
    });
    page.read_only()
}

fn compactions(events: &[Event]) -> Vec<(u64, u64, bool)> {
    let compactions = events.iter().filter_map(|event| match event {
        &Event::Compacted { tokens_before, tokens_after, summarised } => {
            Some((tokens_before, tokens_after, summarised))
        }
        _ => None,
    });
    compactions.collect()
}

fn answer(events: &[Event]) -> Result<String> {
    let Some(Event::Ended(report)) = events.last() else { panic!("{events:#?}") };
    report.clone().into_answer()
}

#[tokio::test]
async fn two_hundred_steps_fit_a_small_window_and_each_compaction_cuts_seven_tenths() {
    let folder = tempfile::tempdir().unwrap();
    let model = strict(16_000, 16_000, worker(200, 1, notes()));
    let agent =
        Agent::new(model.clone()).tool(pages(2000)).max_steps(201).system_prompt("Be thorough. ".repeat(200));
    let system = System::builder().agent(agent).open(&folder).await.unwrap();
    let events = events(system.run(message(TASK)).await.unwrap()).await;
    assert_eq!(answer(&events).unwrap(), "Done.");

    let steps: Vec<_> = model.requests().into_iter().filter(|request| !is_summary(request)).collect();
    assert_eq!(steps.len(), 201, "no request was refused");
    assert!(
        steps.iter().all(|request| users(request)[0] == TASK
            && results(request).last().is_none_or(|last| last.len() > 1900))
    );
    let drops: Vec<_> =
        steps.windows(2).map(|pair| (tokens(&pair[0]), tokens(&pair[1]))).filter(|(a, b)| b < a).collect();
    assert!(drops.len() >= 5 && drops.iter().all(|(before, after)| after * 10 <= before * 3), "{drops:?}");
    let told = compactions(&events);
    assert_eq!(
        (told.len(), told[0].2, told.iter().any(|told| told.2)),
        (drops.len(), false, true),
        "{told:?}"
    );

    // What was dropped can be read again, and the journal has all of it.
    let dropped = steps.iter().flat_map(results).find(|result| result.contains("output://")).unwrap();
    let id = dropped.split("output://").nth(1).unwrap().split(' ').next().unwrap();
    let saved =
        std::fs::read_to_string(system.shared().outputs_of(&session()).unwrap().join(fingerprint(id)))
            .unwrap();
    assert!(saved.starts_with("page 0 says") && saved.len() > 1900);
    let turns = system.transcript(&session()).await.unwrap();
    assert_eq!(
        turns[0]
            .messages
            .iter()
            .filter(|m| matches!(m, Message::Tool(r) if r.content.encoded().len() > 1900))
            .count(),
        200
    );

    let fork = system.fork(&session(), None, None).await.unwrap();
    assert!(system.shared().outputs_of(&fork).unwrap().join(fingerprint(id)).exists());
    let summary = model.requests().into_iter().find(is_summary).unwrap();
    assert!(users(&summary)[0].contains("page 0 says"), "the summary is written from the output itself");
    assert!(users(&steps[200])[1].contains("is the output of page"));

    // A restart rebuilds the same history.
    system.shutdown().await.unwrap();
    let agent = Agent::new(model.clone()).tool(pages(2000)).system_prompt("Be thorough. ".repeat(200));
    settle(&System::builder().agent(agent).open(&folder).await.unwrap(), message("Thanks")).await;
    assert!(model.requests().last().unwrap().messages.starts_with(&steps[200].messages));
}

#[tokio::test]
async fn no_window_size_separates_a_call_from_its_result() {
    for window in (1500..3500).step_by(61) {
        let model = strict(window, window, worker(8, 3, notes()));
        let system = system_of(Agent::new(model.clone()).tool(pages(240))).await;
        for turn in ["first", "second"] {
            assert_eq!(settle(&system, message(turn)).await.message, "Done.", "window {window}");
        }
        assert!(users(model.requests().last().unwrap()).contains(&"first".into()));
        assert!(window > 2000 || model.requests().iter().any(is_summary));
    }
}

#[tokio::test]
async fn a_failed_summary_changes_nothing_and_the_task_goes_on() {
    go_on_without(Err(ModelError::transient(Code::ModelFailed, "500"))).await;
    go_on_without(Ok(Reply { finish: Finish::Length, ..say("The agent was") })).await;
    go_on_without(Ok(Reply { finish: Finish::Refusal, ..say("No.") })).await;
}

async fn go_on_without(summary: Result<Reply, ModelError>) {
    let is_charged = summary.is_ok();
    let model = strict(12_000, 12_000, worker(60, 1, summary));
    let system = system_of(Agent::new(model.clone()).tool(pages(2000)).max_steps(99).max_retries(0)).await;
    let report = settle(&system, message(TASK)).await;
    let charged =
        model.requests().iter().filter(|request| is_charged || !is_summary(request)).map(tokens).sum::<u64>();
    assert_eq!((report.message.as_str(), report.usage.input_tokens), ("Done.", charged));
    let last = model.requests().pop().unwrap();
    assert!(model.requests().iter().any(is_summary));
    assert_eq!((users(&last), results(&last).len()), (vec![TASK.into()], 60));
}

#[tokio::test]
async fn a_huge_result_is_capped_and_a_wrong_window_is_learnt_from_the_provider() {
    for (believed, most_refusals) in [(8000, 0), (200_000, 4)] {
        let model = strict(believed, 8000, worker(3, 1, notes()));
        let system = system_of(Agent::new(model.clone()).tool(pages(1_000_000))).await;
        assert_eq!(settle(&system, message(TASK)).await.message, "Done.");
        let refusals = model.requests().iter().filter(|request| tokens(request) > 8000).count();
        assert!(refusals <= most_refusals * 3, "{refusals} refusals");
        assert_eq!(settle(&system, message("Thanks")).await.message, "Done.");
    }
}

#[tokio::test]
async fn tools_that_fill_most_of_the_window_are_counted() {
    let bulky =
        tool("bulky", &"Does a great many different things. ".repeat(620), async |_: Value, _| Ok(""));
    let model = strict(8000, 8000, worker(30, 1, notes()));
    let system = system_of(Agent::new(model.clone()).tool(pages(1000)).tool(bulky)).await;
    assert_eq!(settle(&system, message(TASK)).await.message, "Done.");
    assert!(
        tokens(&model.requests()[0]) > 5600 && model.requests().iter().all(|request| tokens(request) <= 8000)
    );
}

/// Holds the first request for a summary until it is released.
#[derive(Clone)]
struct SlowSummary(Probe);

#[async_trait]
impl Hooks for SlowSummary {
    async fn before_model(&self, _: &RunInfo, request: &ModelRequest) -> Result<(), Refusal> {
        if is_summary(request) {
            self.0.hold().await;
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_message_sent_during_a_summary_is_kept() {
    let (model, slow) = (strict(3000, 3000, worker(40, 1, notes())), SlowSummary(Probe::effect()));
    let agent = Agent::new(model.clone()).tool(pages(200));
    let system = System::builder().agent(agent).hooks(slow.clone()).in_memory().await.unwrap();
    let run = system.run(message(TASK)).await.unwrap();
    slow.0.holding(1).await;
    system.run(message("And the colons.").on_busy(OnBusy::Steer)).await.unwrap();
    slow.0.release();
    assert_eq!(soon(run.text()).await.unwrap(), "Done.");
    let said = users(&model.requests().pop().unwrap());
    assert_eq!(
        said.iter().filter(|said| [TASK, "And the colons."].contains(&said.as_str())).count(),
        2,
        "{said:?}"
    );
}

#[tokio::test]
async fn summaries_that_do_not_shrink_end_in_a_clear_error() {
    let model = strict(3000, 3000, worker(99, 1, Ok(say("on and on ".repeat(3000)))));
    let system = system_of(Agent::new(model.clone()).tool(pages(200)).max_steps(200)).await;
    let error = soon(system.run(TASK).await.unwrap().text()).await.unwrap_err();
    assert_eq!(error.code, Code::ContextOverflow);
    assert!(error.message.ends_with("the summary was no shorter than what it summed up"), "{error}");
    assert!(model.requests().iter().filter(|request| is_summary(request)).count() < 15);
}

#[tokio::test]
async fn a_long_chat_is_compacted_between_turns_and_on_request() {
    let model =
        strict(
            6000,
            6000,
            |request| if is_summary(request) { notes() } else { Ok(say("A long answer. ".repeat(60))) },
        );
    let system = system_of(Agent::new(model.clone()).tool(pages(0))).await;
    for turn in 0..40 {
        assert_eq!(settle(&system, message(&format!("question {turn}"))).await.status, RunStatus::Completed);
    }
    let questions =
        |request: &ModelRequest| users(request).iter().filter(|said| said.starts_with("question")).count();
    let before = model.requests().pop().unwrap();
    assert!(model.requests().iter().any(is_summary) && questions(&before) == 40);

    let told = system.compact(&session(), None).await.unwrap().text().await.unwrap();
    assert!(told.starts_with("Compacted the context from"), "{told}");
    settle(&system, message("last")).await;
    let after = model.requests().pop().unwrap();
    assert!(tokens(&after) < tokens(&before) && questions(&after) == 40 && after.rebased > 0);
}

#[tokio::test]
async fn a_message_over_the_window_costs_the_session_nothing() {
    let model = strict(4000, 4000, |request| {
        Ok(if round(request) == 0 { call("page", json!({})) } else { say("Done.") })
    });
    let system = system_of(Agent::new(model.clone()).tool(pages(1000))).await;
    settle(&system, message(TASK)).await;
    let report = settle(&system, message(&format!("a{}", " ".repeat(1_000_000)))).await;
    assert!(report.reason == Some(Code::ContextOverflow) && report.message.contains("LLM_CONTEXT_TOKENS"));
    settle(&system, message("again")).await;
    let requests = model.requests();
    assert!(requests.len() == 4 && requests[2].messages.starts_with(&requests[1].messages));
}

#[tokio::test]
async fn a_session_keeps_its_prompt_until_it_is_compacted() {
    let version = Arc::new(AtomicUsize::new(1));
    let described = version.clone();
    let model = strict(
        8000,
        8000,
        |request| if is_summary(request) { notes() } else { Ok(say("Long. ".repeat(500))) },
    );
    let agent = Agent::new(model.clone()).tool(pages(0)).system_prompt("Role.");
    let agent = agent
        .workspace_prompt(move |folder| format!("{} v{}", folder.display(), described.load(SeqCst)).into());
    let system = System::builder().agent(agent).workspace("/w").in_memory().await.unwrap();
    let prompt_of = async |request: Request| {
        settle(&system, request).await;
        model.requests().pop().unwrap().prefix.system.to_string()
    };
    assert_eq!(prompt_of(message("a")).await, "Role.\n\n/w v1");
    version.store(2, SeqCst);
    assert_eq!(prompt_of(message("b")).await, "Role.\n\n/w v1");
    assert_eq!(prompt_of("another session".into()).await, "Role.\n\n/w v2");
    system.compact(&session(), None).await.unwrap().text().await.unwrap();
    assert_eq!(prompt_of(message("c")).await, "Role.\n\n/w v2");
}

#[tokio::test]
async fn what_an_earlier_run_left_unanswered_never_blocks_the_session() {
    let long = "a long pasted text, ".repeat(1200);
    let model =
        strict(8000, 8000, |request| match (users(request).pop().unwrap().as_str(), round(request)) {
            _ if is_summary(request) => notes(),
            (said, _) if said.starts_with("fail") => Err(ModelError::permanent(Code::ModelAuth, "bad key")),
            ("write", 0) => Ok(call("page", json!({"text": "many words ".repeat(4000)}))),
            ("hold", 0) => Ok(call("act", json!({"hold": true}))),
            _ => Ok(say("Done.")),
        });
    let act = Probe::effect();
    let system = system_of(Agent::new(model).tool(pages(0)).tool(act.clone())).await;
    assert_eq!(settle(&system, message(&format!("fail {long}"))).await.reason, Some(Code::ModelAuth));
    assert_eq!(settle(&system, message(&long)).await.message, "Done.");

    assert_eq!(settle(&system, message("write").max_steps(1)).await.reason, Some(Code::MaxStepsReached));
    assert_eq!(settle(&system, message("go on")).await.message, "Done.");
    assert_eq!(settle(&system, message("write")).await.message, "Done.");

    let run = system.run(message("hold")).await.unwrap();
    act.holding(1).await;
    system.run(message(&long.repeat(4)).on_busy(OnBusy::Steer)).await.unwrap();
    act.release();
    assert_eq!(soon(run.text()).await.unwrap(), "Done.");
    assert_eq!(settle(&system, message("still there?")).await.message, "Done.");
}

#[tokio::test]
async fn one_stray_overflow_does_not_shrink_later_runs() {
    let (calls, work) = (AtomicUsize::new(0), worker(4, 1, notes()));
    let model = strict(128_000, 128_000, move |request| match calls.fetch_add(1, SeqCst) {
        0 => Err(ModelError::permanent(Code::ContextOverflow, "413")),
        _ => work(request),
    });
    let system = system_of(Agent::new(model).tool(pages(12_000))).await;
    assert_eq!(settle(&system, message("first")).await.reason, Some(Code::ContextOverflow));
    let events = events(system.run(message(TASK)).await.unwrap()).await;
    assert_eq!((answer(&events).unwrap().as_str(), compactions(&events)), ("Done.", Vec::new()));
}

#[tokio::test]
async fn a_compaction_cuts_seven_tenths_even_with_the_largest_results() {
    let model = strict(16_000, 16_000, worker(40, 1, notes()));
    let system =
        system_of(Agent::new(model).tool(pages(100_000)).system_prompt("Be thorough. ".repeat(300))).await;
    let told = compactions(&events(system.run(TASK).await.unwrap()).await);
    assert!(told.len() > 3 && told.iter().all(|(before, after, _)| after * 10 <= before * 3), "{told:?}");
}
