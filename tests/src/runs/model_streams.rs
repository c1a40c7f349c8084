//! The odd ways in which providers stream replies.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{assert_still_usable, go};
use crate::harness::{Frame, Home, kinds_of, text_of};
use crate::provider::{Call, Gate, Server, Step, Turn};

fn chunk(delta: Value, finish: Option<&str>) -> String {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}).to_string()
}

fn write(path: &str) -> Call {
    Call::new("write_file", json!({"path": path, "content": path}))
}

/// Streams one run, and checks that the session is usable afterwards, even after a restart.
async fn play(steps: impl IntoIterator<Item = Step>) -> (Vec<Frame>, Server, Home) {
    let model = Server::script(steps);
    let home = Home::new(&model).set("LLM_MAX_RETRIES", 1);
    let omni = home.serve().await;
    let frames = omni.stream(go()).await.rest().await;
    omni.kill().await;
    assert_still_usable(&*home.serve().await, &model).await;
    (frames, model, home)
}

fn sent_calls(model: &Server, request: usize) -> Vec<(String, String)> {
    let calls = model.requests()[request].turns.clone().into_iter().flat_map(|turn| match turn {
        Turn::Assistant { calls, .. } => calls,
        _ => Vec::new(),
    });
    calls.map(|call| (call.id, call.arguments)).collect()
}

#[tokio::test]
async fn calls_are_told_apart_by_id_when_the_index_is_missing_or_repeated() {
    for index in [None, Some(0)] {
        let call = |path| index.map_or(write(path).no_index(), |index| write(path).index(index));
        let (frames, _, home) = play([Step::calls([call("a"), call("b")]), Step::text("Done.")]).await;
        assert_eq!(
            (text_of(&frames), home.read("a"), home.read("b")),
            ("Done.".into(), "a".into(), "b".into())
        );
    }
}

#[tokio::test]
async fn calls_with_no_id_get_one_that_lasts() {
    let (_, model, _) =
        play([Step::calls([write("a").id(""), write("b").id("")]), Step::text("Done.")]).await;
    let (before, after_restart) = (sent_calls(&model, 1), sent_calls(&model, 2));
    assert_eq!(before.iter().map(|(id, _)| id).collect::<HashSet<_>>().len(), 2);
    assert_eq!(before, after_restart);
}

#[tokio::test]
async fn empty_or_absent_arguments_are_an_empty_object() {
    let absent = json!({"tool_calls": [{"index": 0, "id": "x", "function": {"name": "ls"}}]});
    let absent = Step::events([chunk(absent, Some("tool_calls")), "[DONE]".into()]);
    let (frames, model, _) = play([Step::calls([Call::raw("ls", "")]), absent, Step::text("Done.")]).await;
    let results = frames.iter().filter(|frame| frame.kind == "tool_result");
    assert_eq!(results.map(|frame| &frame.data["success"]).collect::<Vec<_>>(), [true, true]);
    assert!(sent_calls(&model, 2).iter().all(|(_, arguments)| arguments == "{}"));
}

#[tokio::test]
async fn the_run_goes_on_exactly_when_there_are_calls() {
    let (frames, _, home) =
        play([Step::calls([write("a")]).finish("stop"), Step::text("Done.").finish("tool_calls")]).await;
    assert_eq!((kinds_of(&frames).last(), home.read("a").as_str()), (Some(&"done"), "a"));
}

#[tokio::test]
async fn a_chunk_of_usage_alone_is_counted() {
    let usage = json!({"prompt_tokens": 70, "completion_tokens": 7});
    for last in [json!({"choices": [], "usage": usage}), json!({"usage": usage})] {
        let model = Server::script([Step::events([
            chunk(json!({"content": "Hi."}), Some("stop")),
            last.to_string(),
            "[DONE]".into(),
        ])]);
        let home = Home::new(&model);
        let omni = home.serve().await;
        let run = omni.settled(&omni.start(go()).await).await;
        assert_eq!(run["message"], "Hi.");
        assert_eq!((&run["usage"]["input_tokens"], &run["usage"]["output_tokens"]), (&json!(70), &json!(7)));
        assert_still_usable(&omni, &model).await;
    }
}

#[tokio::test]
async fn keep_alives_and_unknown_events_are_ignored() {
    let data = |text, finish| format!("data: {}\n\n", chunk(json!({"content": text}), finish));
    let noise = ": ping\n\n:\n\nevent: novelty\ndata: {\"what\": 1}\n\n".to_owned();
    let (frames, ..) = play([Step::bytes([
        noise.clone(),
        data("A", None),
        noise,
        data("B", Some("stop")),
        "data: [DONE]\n\n".into(),
    ])])
    .await;
    assert_eq!((text_of(&frames).as_str(), kinds_of(&frames).last()), ("AB", Some(&"done")));
}

#[tokio::test]
async fn a_stall_behind_keep_alives_ends_in_a_named_error() {
    let model = Server::script([Step::text("One two").chunks(2).keep_alive_after(1)]);
    let home = Home::new(&model).set("LLM_STALL_SECONDS", 1).set("LLM_MAX_RETRIES", 0);
    let omni = home.serve().await;
    let frames = omni.stream(go()).await.rest().await;
    let last = frames.last().unwrap();
    assert_eq!((last.kind.as_str(), &last.data["reason"]), ("error", &json!("model_stalled")));
    omni.kill().await;
    assert_still_usable(&*home.set("LLM_STALL_SECONDS", 120).serve().await, &model).await;
}

#[tokio::test]
async fn an_error_inside_a_stream_is_retried_and_its_text_discarded() {
    let gate = Gate::new();
    let early = Step::text("Never").error_after(0, 503, "Overloaded");
    let late = Step::text("The answer").chunks(2).hold(&gate, 1).error_after(1, 503, "Overloaded");
    let model = Server::script([early, late, Step::text("The answer")]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    let mut stream = omni.stream(go()).await;
    let mut frames = stream.until("content").await;
    gate.release();
    frames.extend(stream.rest().await);
    assert_eq!(text_of(&frames), "The answer");
    let retries: Vec<_> =
        kinds_of(&frames).into_iter().filter(|kind| ["retry", "discard"].contains(kind)).collect();
    assert_eq!(retries, ["retry", "discard", "retry"]);
    assert_still_usable(&omni, &model).await;
}

#[tokio::test]
async fn a_lasting_error_inside_a_stream_is_not_retried() {
    let (frames, ..) = play([Step::text("Some text").chunks(2).error_after(1, 400, "Bad request")]).await;
    assert_eq!((kinds_of(&frames).last(), text_of(&frames).as_str()), (Some(&"error"), ""));
}

#[tokio::test]
async fn a_stream_that_ends_early_is_a_failure_and_runs_no_tool() {
    let half = || Step::calls([write("a")]).chunks(6);
    for (first, second) in
        [(half().end_after(0), half().reset_after(3)), (half().reset_after(0), half().end_after(3))]
    {
        let (frames, _, home) = play([first, second]).await;
        assert_eq!(kinds_of(&frames), ["run_started", "step", "retry", "error"]);
        assert!(!home.workspace().join("a").exists());
    }
}

#[tokio::test]
async fn a_call_cut_off_by_the_output_limit_is_not_run_and_the_model_is_told() {
    for finish in ["length", "tool_calls"] {
        let cut = Step::calls([Call::raw("write_file", r#"{"path": "a", "content": "hal"#)]).finish(finish);
        let (_, model, home) = play([cut, Step::text("Sorry.")]).await;
        assert!(model.requests()[1].results()[0].contains("output limit"));
        assert!(!home.workspace().join("a").exists());
    }
}

#[tokio::test]
async fn an_answer_cut_off_by_the_output_limit_is_no_success() {
    let (frames, ..) = play([Step::text("Half an ans").finish("length")]).await;
    assert_eq!(
        (text_of(&frames).as_str(), &frames.last().unwrap().data["reason"]),
        ("Half an ans", &json!("output_limit_reached"))
    );
}

#[tokio::test]
async fn text_that_arrives_a_byte_at_a_time_is_identical() {
    let text = "你好，世界 🙂👩‍👩‍👧";
    let (frames, ..) = play([Step::text(text).chunks(3).bytewise()]).await;
    assert_eq!(text_of(&frames), text);
}

#[tokio::test]
async fn reasoning_goes_back_with_its_calls_also_after_a_restart() {
    let (frames, ..) =
        play([Step::call("ls", json!({})).thinking("I should look."), Step::text("Done.")]).await;
    let thinking = frames.iter().filter(|frame| frame.kind == "thinking");
    assert_eq!(
        thinking.map(|frame| frame.data["delta"].as_str().unwrap()).collect::<String>(),
        "I should look."
    );
}
