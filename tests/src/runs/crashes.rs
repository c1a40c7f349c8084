//! Signals, restarts, second processes and full disks.

use rustix::process::Signal;
use serde_json::json;

use super::{assert_still_usable, go};
use crate::harness::{Frame, Home, eventually, kinds_of, text_of};
use crate::provider::{Call, Gate, Server, Step};

#[tokio::test]
async fn a_side_effect_cut_short_by_kill_is_reported_and_not_repeated() {
    for backend in ["file", "sled"] {
        let bash = Step::call("bash", json!({"command": "echo line >> log; echo written; sleep 300"}));
        let model = Server::script([bash, Step::text("I will check.")]);
        let home = Home::new(&model).set("SESSION_BACKEND", backend);
        let omni = home.serve().await;
        let run = omni.start(go()).await;
        omni.events(&run, None).await.until("tool_output").await;
        omni.kill().await;

        let omni = home.serve().await;
        assert_eq!(omni.settled(&run).await["message"], "I will check.");
        assert_eq!(home.read("log"), "line\n");
        assert!(model.requests()[1].results()[0].starts_with("Outcome unknown"));
        assert_still_usable(&omni, &model).await;
    }
}

#[tokio::test]
async fn a_stream_continues_from_its_last_id_across_a_dropped_connection_and_a_kill() {
    let (first, second) = (Gate::new(), Gate::new());
    let model = Server::script([
        Step::text("Let me look. ").chunks(3).and_call(Call::new("ls", json!({}))).hold(&first, 1),
        Step::text("A draft that is lost.").chunks(3).hold(&second, 1),
        Step::text("It is empty."),
    ]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    let run = omni.start(go()).await;
    let last_id = |frames: &[Frame]| frames.last().unwrap().id.clone().unwrap();

    let mut frames = omni.events(&run, None).await.until("content").await;
    first.release();
    second.reached().await;
    let mut stream = omni.events(&run, Some(&last_id(&frames))).await;
    frames.extend(stream.until("step").await);
    frames.extend(stream.until("content").await);
    assert!(text_of(&frames).starts_with("Let me look. A d"));
    // A write that waits for the disk takes all earlier ones with it.
    omni.post("/sessions/s/fork", json!({})).await;
    omni.kill().await;

    let omni = home.serve().await;
    let rest = omni.events(&run, Some(&last_id(&frames))).await.rest().await;
    assert_eq!(kinds_of(&rest), ["discard", "content", "usage", "complete", "done"]);
    frames.extend(rest);
    assert_eq!(text_of(&frames), "Let me look. It is empty.");
    assert_still_usable(&omni, &model).await;
}

#[tokio::test]
async fn sigterm_lets_quick_runs_end_and_parks_the_rest() {
    let (quick, slow) = (Gate::new(), Gate::new());
    let gates = (quick.clone(), slow.clone());
    let model = Server::respond(move |request| match request.last_user() {
        "quick" => Step::text("Quick.").hold_headers(&gates.0),
        "slow" => Step::text("Slow.").hold_headers(&gates.1),
        _ => Step::text("Other."),
    });
    let home = Home::new(&model).set("SHUTDOWN_GRACE_SECONDS", 3);
    let omni = home.serve().await;
    let stream = omni.stream(json!({"message": "quick"})).await;
    let parked = omni.start(json!({"message": "slow"})).await;
    tokio::join!(quick.reached(), slow.reached());

    omni.signal(Signal::TERM);
    let refusal =
        eventually(async || Some(omni.post("/runs", go()).await).filter(|(status, _)| *status != 202)).await;
    assert_eq!((refusal.0, &refusal.1["code"]), (503, &json!("shutting_down")));
    quick.release();
    assert_eq!(text_of(&stream.rest().await), "Quick.");
    assert!(omni.exited().await.0.success());

    slow.release();
    assert_eq!(home.serve().await.settled(&parked).await["message"], "Slow.");
}

#[tokio::test]
async fn of_two_servers_on_one_store_only_one_resumes_a_run() {
    let gate = Gate::new();
    let model =
        Server::script([Step::text("Lost.").hold_headers(&gate), Step::text("Once.").hold_headers(&gate)]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    let run = omni.start(go()).await;
    gate.reached().await;
    omni.kill().await;

    let (one, two) = tokio::join!(home.serve(), home.serve());
    gate.reached_by(2).await;
    let busy = json!({"message": "Mine", "session_id": "s", "on_busy": "steer"});
    let (a, b) = tokio::join!(one.post("/runs", busy.clone()), two.post("/runs", busy));
    let (taken, refused) = if a.0 == 202 { (a, b) } else { (b, a) };
    assert_eq!((taken.0, refused.0, &refused.1["code"]), (202, 409, &json!("session_owned")));

    model.push(Step::text("Steered."));
    gate.release();
    for omni in [&one, &two] {
        assert_eq!(omni.settled(&run).await["message"], "Steered.");
    }
    assert_still_usable(&one, &model).await;
    assert_still_usable(&two, &model).await;
}

/// A limit on file size stands in for a full disk, which takes root to arrange: writes fail the same way.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_disk_that_takes_no_more_refuses_new_work_until_it_does() {
    use rustix::process::{Resource, Rlimit, prlimit};

    use crate::harness::{Served, binary};

    let gate = Gate::new();
    let held = gate.clone();
    let model = Server::respond(move |_| Step::text("Done.").hold_headers(&held));
    let home = Home::new(&model);
    let plain = home.serve_command();
    let mut command = tokio::process::Command::new("sh");
    command.args(["-c", "trap '' XFSZ; exec \"$0\" serve --port 0"]).arg(binary()).current_dir(home.root());
    command.env_clear().envs(plain.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.kill_on_drop(true);
    let omni = Served::start(command).await;
    let limit =
        |current| prlimit(Some(omni.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    let run = omni.start(go()).await;
    gate.reached().await;

    limit(Some(1));
    let (status, refusal) = omni.post("/runs", json!({"message": "More"})).await;
    assert_eq!((status, &refusal["code"]), (503, &json!("store_unavailable")), "{refusal}");
    let stream = omni.events(&run, None).await;
    gate.release();
    assert_eq!(omni.post("/runs", go()).await.0, 503);

    limit(None);
    assert_eq!(omni.settled(&run).await["message"], "Done.");
    assert_eq!(text_of(&stream.rest().await), "Done.");
    assert_eq!(omni.get("/runs").await.1.to_string().matches("run_id").count(), 1);
    assert_eq!(omni.run(go()).await["message"], "Done.");
}
