//! Reasoning and the prompt cache on every wire, across restarts and changes of model.

use omni_config::Wire;
use serde_json::json;

use super::{assert_still_usable, go};
use crate::harness::{Frame, Home, Served, kinds_of, text_of};
use crate::provider::{Call, Request, Server, Step, Turn, WIRES};

fn ls() -> Call {
    Call::new("ls", json!({}))
}

/// Has the model give `first` and then an answer. Returns the run's frames, and the server once it has had one
/// more message after a restart.
async fn play(wire: Wire, first: Step) -> (Vec<Frame>, Server) {
    let model = Server::builder().wire(wire).key("sk-test").script([first, Step::text("Done.")]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    let frames = omni.stream(go()).await.rest().await;
    assert!(text_of(&frames).ends_with("Done."), "{wire:?}: {frames:?}");
    omni.kill().await;
    assert_still_usable(&*home.serve().await, &model).await;
    (frames, model)
}

/// Asserts that the server signed `count` things, and got them all back in each later request.
#[track_caller]
fn assert_returned(model: &Server, count: usize) {
    let signed = model.signatures();
    assert_eq!(signed.len(), count);
    for request in &model.requests()[1..] {
        assert_eq!(request.signatures(), signed, "{:?}", request.wire());
    }
}

/// The thinking of each of the assistant's turns.
fn thinking(request: &Request) -> Vec<&str> {
    let turns = request.turns.iter();
    turns
        .filter_map(|turn| if let Turn::Assistant { thinking, .. } = turn { Some(&**thinking) } else { None })
        .collect()
}

#[tokio::test]
async fn reasoning_is_streamed_and_goes_back_also_after_a_restart() {
    for wire in WIRES {
        let (frames, model) = play(wire, Step::calls([ls()]).thinking("I should look.").chunks(3)).await;
        let deltas = frames.iter().filter(|frame| frame.kind == "thinking");
        assert_eq!(
            deltas.map(|frame| frame.data["delta"].as_str().unwrap()).collect::<String>(),
            "I should look."
        );
        assert_returned(&model, usize::from(wire != Wire::Chat));
        // Gemini's signature stands for its reasoning.
        if wire != Wire::Gemini {
            assert_eq!(thinking(&model.requests()[2]), ["I should look.", ""]);
        }
    }
}

#[tokio::test]
async fn signed_and_redacted_thinking_return_once_in_one_message() {
    for wire in [Wire::Messages, Wire::Responses] {
        let (_, model) =
            play(wire, Step::calls([ls(), ls()]).thinking("Two looks.").redacted_thinking()).await;
        assert_returned(&model, 2);
        let sent = &model.requests()[1];
        assert_eq!((thinking(sent), sent.results().len()), (vec!["Two looks."], 2));
    }
}

#[tokio::test]
async fn signed_thinking_with_no_text_is_kept() {
    for wire in [Wire::Messages, Wire::Responses] {
        assert_returned(&play(wire, Step::calls([ls()]).thinking("")).await.1, 1);
    }
}

#[tokio::test]
async fn a_thought_signature_returns_on_its_own_call() {
    for wire in [Wire::Chat, Wire::Gemini] {
        assert_returned(&play(wire, Step::calls([ls().signed(), ls()])).await.1, 1);
    }
}

#[tokio::test]
async fn a_rejected_signature_is_retried_without_the_thinking_which_stays_out() {
    for wire in WIRES {
        let look = || Step::calls([ls().signed()]).thinking("");
        let steps = [look(), Step::reject_signatures(), look(), Step::text("Done.")];
        let model = Server::builder().wire(wire).script(steps);
        let home = Home::new(&model);
        let omni = home.serve().await;
        let frames = omni.stream(go()).await.rest().await;
        assert_eq!(
            (text_of(&frames).as_str(), kinds_of(&frames).last()),
            ("Done.", Some(&"done")),
            "{frames:?}"
        );
        omni.kill().await;
        assert_still_usable(&*home.serve().await, &model).await;

        let signed = model.signatures();
        let (rejected, later) = signed.split_at(1);
        let sent: Vec<_> = model.requests().iter().map(|request| request.signatures()).collect();
        assert_eq!(sent, [&[], rejected, &[], later, later], "{wire:?}");
    }
}

#[tokio::test]
async fn a_second_rejection_ends_the_run() {
    let steps = [Step::calls([ls()]).thinking("Hm."), Step::reject_signatures(), Step::reject_signatures()];
    let model = Server::builder().wire(Wire::Messages).script(steps);
    let home = Home::new(&model);
    let omni = home.serve().await;
    let frames = omni.stream(go()).await.rest().await;
    assert_eq!(frames.last().unwrap().data["reason"], "reasoning_rejected");
    assert_still_usable(&omni, &model).await;
}

/// Serves `home` with the model `name` on `wire`.
async fn serve(home: &Home, model: &Server, wire: Wire, name: &str) -> Served {
    let mut command = home.serve_command();
    command.envs(model.env_on(wire)).env("LLM_MODEL", format!("{}/{name}", model.endpoint_on(wire).provider));
    Served::start(command).await
}

#[tokio::test]
async fn a_session_can_go_from_any_model_to_any_other_and_back() {
    for (first, second) in WIRES.into_iter().flat_map(|first| WIRES.map(|second| (first, second))) {
        let (model, home) = (Server::script([]), Home::without_model());
        for (wire, name) in [(first, "one"), (second, "two"), (first, "one")] {
            let thought = format!("A thought of {name}.");
            model.push(Step::calls([ls().signed(), ls()]).thinking(&thought).redacted_thinking());
            model.push(Step::text("Done.").thinking(&thought));
            let omni = serve(&home, &model, wire, name).await;
            let body = omni.run(go()).await;
            assert_eq!(body["message"], "Done.", "{first:?} to {second:?}: {body}");
            omni.kill().await;
        }
        model.assert_finished();

        let requests = model.requests();
        let (there, back) = (&requests[2], &requests[4]);
        assert_eq!((there.wire(), there.results().len(), there.signatures().len()), (second, 2, 0));
        assert_eq!((back.wire(), back.results().len()), (first, 4));
        assert!(!there.body.contains("thought of one") && !back.body.contains("thought of two"));
    }
}

#[tokio::test]
async fn the_prompt_only_grows_over_five_turns_and_a_restart() {
    for wire in WIRES {
        let model = Server::builder().wire(wire).respond(|request| match request.round() {
            0 => Step::calls([Call::raw("write_file", r#"{"path": "a", "content": "\u00e9"}"#), ls()])
                .thinking("Hm."),
            _ => Step::text("Done: é\n").thinking("So."),
        });
        let home = Home::new(&model);
        for turns in [3, 2] {
            let omni = home.serve().await;
            for _ in 0..turns {
                assert_eq!(omni.run(go()).await["success"], true, "{:?}", model.complaints());
            }
            omni.kill().await;
        }
        model.assert_finished();

        let prompts: Vec<_> = model.requests().iter().map(|request| request.prompt()).collect();
        assert_eq!((model.requests()[0].wire(), prompts.len()), (wire, 10));
        for pair in prompts.windows(2) {
            assert_eq!(pair[1][..pair[0].len()], pair[0], "{wire:?}");
        }
    }
}
