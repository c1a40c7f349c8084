//! Tasks that would outgrow the model's window, and models that fail.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::{assert_still_usable, go};
use crate::harness::{Frame, Home, kinds_of};
use crate::provider::{Request, Server, Step};

const WINDOW: u64 = 16_000;

fn is_summary(request: &Request) -> bool {
    request.tools.is_empty()
}

fn page(number: usize) -> String {
    format!("Page {number} says that the quick brown fox is still jumping.\n").repeat(30)
}

fn read(path: &str) -> Step {
    Step::call("read_file", json!({"path": path}))
}

/// Reads `pages` files, whatever becomes of its history. Once, it reads the first output that was dropped.
fn reader(pages: usize) -> Server {
    let (next, second_looks) = (AtomicUsize::new(0), AtomicUsize::new(0));
    Server::builder().window(WINDOW).respond(move |request| {
        if is_summary(request) {
            return Step::text("Many pages were read, and all are about a fox.");
        }
        let mut words = request.results().into_iter().flat_map(str::split_whitespace);
        match words.find(|word| word.starts_with("output://")) {
            Some(dropped) if second_looks.fetch_add(1, SeqCst) == 0 => read(dropped),
            _ => match next.fetch_add(1, SeqCst) {
                number if number < pages => read(&format!("{number}.txt")),
                _ => Step::text("Done."),
            },
        }
    })
}

fn library(model: &Server, pages: usize) -> Home {
    let home = Home::new(model).set("AGENT_MAX_STEPS", pages + 2);
    (0..pages).for_each(|number| home.write(&format!("{number}.txt"), page(number)));
    home
}

fn all<'a>(frames: &'a [Frame], kind: &'a str) -> impl Iterator<Item = &'a serde_json::Value> {
    frames.iter().filter(move |frame| frame.kind == kind).map(|frame| &frame.data)
}

#[tokio::test]
async fn two_hundred_steps_fit_a_small_window_and_each_compaction_cuts_seven_tenths() {
    let model = reader(200);
    let home = library(&model, 200);
    let omni = home.serve().await;
    let frames = omni.stream(go()).await.rest().await;
    assert_eq!(frames.last().unwrap().data, json!({"message": "Done.", "steps": 202, "reason": "completed"}));
    model.assert_finished();

    let steps: Vec<_> = model.requests().into_iter().filter(|request| !is_summary(request)).collect();
    assert!(steps.iter().all(|request| request.users()[0] == "Go"));
    let sizes = steps.windows(2).map(|pair| (pair[0].input_tokens(), pair[1].input_tokens()));
    let cuts: Vec<_> = sizes.filter(|(before, after)| after < before).collect();
    println!("the tokens of the requests before and after each compaction: {cuts:?}");
    assert!(cuts.len() >= 5 && cuts.iter().all(|(before, after)| after * 10 <= before * 3), "{cuts:?}");
    assert_eq!(all(&frames, "compacted").count(), cuts.len());
    let summaries = all(&frames, "compacted").filter(|data| data["summarised"] == true).count();
    assert!(summaries > 0 && summaries == all(&frames, "summarising").count());

    let is_second_look = |call: &&serde_json::Value| call["arguments"].to_string().contains("output://");
    let second_look = &all(&frames, "tool_call").find(is_second_look).unwrap()["tool_call_id"];
    let result = all(&frames, "tool_result").find(|result| result["tool_call_id"] == *second_look).unwrap();
    assert_eq!(result["content"].as_str().unwrap().matches("Page 0 says").count(), 30);

    let (_, session) = omni.get("/sessions/s").await;
    assert_eq!(session.to_string().matches("brown fox").count(), 201 * 30, "the transcript is whole");
    assert_still_usable(&omni, &model).await;
}

#[tokio::test]
async fn the_providers_overflow_error_corrects_a_wrong_window() {
    let model = reader(60);
    let home = library(&model, 60).set("LLM_CONTEXT_TOKENS", 200_000);
    let omni = home.serve().await;
    let frames = omni.stream(go()).await.rest().await;
    assert_eq!(frames.last().unwrap().data["message"], "Done.");
    let kinds = kinds_of(&frames);
    let refusal = kinds.iter().position(|kind| *kind == "retry").unwrap();
    assert_eq!(frames[refusal].data["reason"], "context_overflow");
    assert!(!kinds[..refusal].contains(&"compacted") && all(&frames, "compacted").count() > 1);
    assert_eq!(model.complaints().len(), 1, "the window is learnt from one refusal");
}

#[tokio::test]
async fn a_long_file_comes_in_pages_that_fit_the_window() {
    let model = Server::builder().window(WINDOW).script([read("long.txt"), Step::text("Done.")]);
    let home = Home::new(&model);
    home.write("long.txt", page(1).repeat(100));
    home.serve().await.run(go()).await;
    let requests = model.requests();
    let shown = requests[1].results()[0];
    let next = format!("[There is more. Continue with offset={}.]", shown.lines().count());
    assert!((7000..=WINDOW as usize / 2).contains(&shown.len()) && shown.ends_with(&next), "{shown}");
}

#[tokio::test]
async fn a_fallback_model_takes_over_the_task_and_the_next_one_starts_on_the_first() {
    let model = Server::builder().key("first-key").script([read("a.txt")]);
    (0..2).for_each(|_| model.push(Step::error(503, "Overloaded").header("retry-after", "0")));
    let spare = Server::builder().model("second").script([read("a.txt"), Step::text("Rescued.")]);
    let home = Home::new(&model)
        .set("LLM_MAX_RETRIES", 1)
        .set("LLM_FALLBACK_MODELS", "openai/scripted, spare/second")
        .set("LLM_PROVIDERS_SPARE_BASE_URL", spare.url());
    home.write("a.txt", "the number is 42");
    let omni = home.serve().await;
    assert_eq!(omni.run(go()).await["message"], "Rescued.");
    spare.assert_finished();
    let first = &spare.requests()[0];
    assert!(first.results()[0].contains("42") && !first.headers.contains_key("authorization"));
    assert_still_usable(&omni, &model).await;
}

#[tokio::test]
async fn a_session_is_compacted_on_request() {
    let model = Server::respond(|request| match is_summary(request) {
        true => Step::text("Notes.").usage(1000, 10),
        false => Step::text("A long answer. ".repeat(2000)).usage(5000, 5000),
    });
    let home = Home::new(&model).set("LLM_PRICE_INPUT", 1).set("LLM_PRICE_OUTPUT", 0);
    let omni = home.serve().await;
    assert_eq!(omni.post("/sessions/s/compact", json!({})).await.0, 404);
    omni.run(go()).await;
    omni.run(go()).await;

    let (status, run) = omni.post("/sessions/s/compact", json!({})).await;
    let told = &run["logs"][0];
    assert_eq!(json!([status, run["success"], told["type"]]), json!([200, true, "compacted"]), "{run}");
    assert!(told["tokens_after"].as_u64() < told["tokens_before"].as_u64());
    let (_, session) = omni.get("/sessions/s").await;
    assert_eq!(session["runs"][2]["messages"], json!([]));
    assert_eq!(session["usage"]["input_tokens"], 11_000);
    assert!((session["cost_usd"].as_f64().unwrap() - 0.011).abs() < 1e-9);
    assert_still_usable(&omni, &model).await;
    assert!(model.requests().pop().unwrap().input_tokens() < model.requests()[1].input_tokens() / 2);
}
