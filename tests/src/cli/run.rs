//! `omni run`, as scripts use it.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use super::{Ended, bash, echoing, json_lines, omni, piping, signal, spawn};
use crate::harness::{Home, soon};
use crate::provider::{Call, Gate, Server, Step};

#[tokio::test]
async fn a_script_gets_the_final_answer_alone() {
    let model = Server::script([
        Step::text("Let me look.")
            .and_call(Call::new("read_file", json!({"path": "a.txt"})))
            .thinking("Hmm."),
        Step::text("A false start").chunks(3).end_after(2),
        Step::text("It says 42.").chunks(3),
    ]);
    let home = Home::new(&model);
    home.write("a.txt", "the number is 42");
    let ended =
        omni(&home, &["run", "What", "is", "in a.txt?"]).await.says(0, "Let me look.\n● read_file a.txt\n");
    assert_eq!(ended.stdout, "It says 42.\n");
    assert!(ended.stderr.contains("trying again") && !ended.stderr.contains('\x1b'), "{ended:#?}");
    let last = model.requests().pop().unwrap();
    assert_eq!(last.users(), ["What is in a.txt?"]);
    assert!(last.results()[0].contains("the number is 42"));
}

#[tokio::test]
async fn json_is_one_event_a_line() {
    let model = Server::script([bash("echo hi"), Step::text("Two\nlines.")]);
    let events = json_lines(&omni(&Home::new(&model), &["run", "--json", "Go"]).await.ok());
    let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(kinds[0], "run_started");
    assert!(kinds.contains(&"tool_call") && kinds.contains(&"tool_result"), "{kinds:?}");
    assert_eq!(events.last().unwrap()["data"]["message"], "Two\nlines.");
}

#[tokio::test]
async fn piped_input_joins_the_task_or_is_the_task() {
    let model = echoing();
    let home = Home::new(&model);
    assert_eq!(
        piping(&home, &["run", "Review"], "\u{feff}  a\nb\r\n").await.ok(),
        "Heard Review\n\n  a\nb.\n"
    );
    assert_eq!(piping(&home, &["run"], "all of it\n").await.ok(), "Heard all of it.\n");
    assert_eq!(piping(&home, &["run", "-"], b"\xff\xfeh\0i\0").await.ok(), "Heard hi.\n");
}

#[tokio::test]
async fn input_that_is_no_task_is_refused_before_the_model_is_called() {
    let model = echoing();
    let home = Home::new(&model);
    piping(&home, &["run"], " \n").await.says(2, "there is no task");
    piping(&home, &["run", "Look"], b"\x89PNG\0").await.says(2, "not UTF-8 text");
    piping(&home, &["run", "Look"], vec![b'a'; (16 << 20) + 1]).await.says(2, "over 16 MiB");
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_pipe_that_stays_silent_does_not_hold_a_task_up() {
    let model = echoing();
    let home = Home::new(&model);
    let mut child = spawn(home.command(["run", "Hi"]).stdin(Stdio::piped()));
    let _open = child.stdin.take();
    assert_eq!(Ended::of(child).await.says(0, "add --stdin to wait").stdout, "Heard Hi.\n");
}

#[tokio::test]
async fn history_outlives_the_process_on_both_stores() {
    for backend in ["file", "sled"] {
        let model = echoing();
        let home = Home::new(&model).set("SESSION_BACKEND", backend);
        omni(&home, &["run", "--continue", "zero"]).await.says(2, "no session to continue");
        omni(&home, &["run", "elsewhere"]).await.ok();
        omni(&home, &["run", "--session", "s", "one"]).await.ok();
        omni(&home, &["run", "--session", "s", "two"]).await.ok();
        omni(&home, &["run", "--continue", "three"]).await.says(0, "session s ");
        assert_eq!(model.requests().pop().unwrap().users(), ["one", "two", "three"]);
    }
}

#[tokio::test]
async fn limits_fail_the_run_with_nothing_on_stdout() {
    let model = Server::respond(|request| bash(&format!("echo {}", request.round())));
    let home = Home::new(&model);
    assert_eq!(omni(&home, &["run", "--max-steps", "2", "Loop"]).await.says(1, "stopped:").stdout, "");
    assert_eq!(model.requests().len(), 2);
    omni(&home, &["run", "--max-tokens", "10", "Loop"]).await.says(1, "tokens");
    omni(&home, &["run", "--max-cost-usd", "1", "Loop"]).await.says(2, "price");
    model.push(Step::text("Slow").hold_headers(&Gate::new()));
    omni(&home, &["run", "--max-seconds", "0.2", "Loop"]).await.says(1, "0.2 seconds");
}

#[tokio::test]
async fn ctrl_c_cancels_the_run() {
    let gate = Gate::new();
    let model = Server::script([Step::text("Half an answer").chunks(2).hold(&gate, 1)]);
    let home = Home::new(&model);
    let child = spawn(&mut home.command(["run", "--session", "s", "Go"]));
    soon(gate.reached()).await;
    signal(&child, Signal::INT);
    assert_eq!(Ended::of(child).await.says(130, "cancelled").stdout, "");
    assert!(omni(&home, &["sessions", "list"]).await.ok().contains("cancelled"));
}

#[tokio::test]
async fn a_closed_stdout_ends_the_command_quietly() {
    let model = echoing();
    let home = Home::new(&model);
    for arguments in [
        &["run", "Hi"][..],
        &["run", "--json", "Hi"],
        &["sessions", "list"],
        &["sessions", "export", "--all"],
    ] {
        let (socket, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
        socket.shutdown(std::net::Shutdown::Write).unwrap();
        let mut command = home.command(arguments);
        let child =
            command.stdout(std::os::fd::OwnedFd::from(socket)).stderr(Stdio::piped()).spawn().unwrap();
        let ended = Ended::of(child).await;
        assert_eq!((ended.code, ended.stderr.as_str()), (Some(141), ""), "{arguments:?}");
    }
}

#[tokio::test]
async fn read_only_mode_refuses_changes_and_our_own_data_is_off_limits() {
    let write = |path| Step::call("write_file", json!({"path": path, "content": "x"}));
    let done = || Step::text("Done.");
    let model = Server::script([write("a"), done(), write("data/omni.toml"), write("beside"), done()]);
    let home = Home::new(&model);
    omni(&home, &["run", "--mode", "read-only", "Go"]).await.says(0, "read-only");
    assert_eq!(home.read("a"), "");
    omni(&home, &["run", "--workspace", "..", "Go"]).await.says(0, "own data");
    assert!(!home.data().join("omni.toml").exists() && home.root().join("beside").exists());
}

#[tokio::test]
async fn long_output_is_shown_by_its_start_and_its_end() {
    let model = Server::script([bash("seq 5000; exit 7"), Step::text("Done.")]);
    let ended = omni(&Home::new(&model), &["run", "Go"]).await.says(0, "│ 5000\n  │ [Exit code 7.]\n");
    assert!(ended.stderr.lines().count() < 250, "{ended:#?}");
}

#[tokio::test]
async fn each_line_of_both_streams_is_shown_once() {
    let model = Server::script([bash("seq 1 2 >&2; seq 3 4; sleep 0.1; seq 5 5 >&2"), Step::text("Done.")]);
    let stderr = omni(&Home::new(&model), &["run", "Go"]).await.stderr;
    let mut lines: Vec<_> = stderr.lines().filter_map(|line| line.strip_prefix("  │ ")).collect();
    lines.sort_unstable();
    assert_eq!(lines, ["1", "2", "3", "4", "5"], "{stderr}");
}
