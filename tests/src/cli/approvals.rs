//! Approvals and requests for input, with a terminal and without.

use std::process::Stdio;

use serde_json::{Value, json};

use super::terminal::{CTRL_C, CTRL_D, Terminal};
use super::{Ended, bash, omni, spawn};
use crate::harness::{Home, eventually, soon};
use crate::provider::{Call, Gate, Server, Step};

fn asking(fields: &[(&str, &str)]) -> Step {
    let field = |(name, kind): &(&str, &str)| json!({"field_name": name, "field_type": kind, "field_description": "Tell"});
    Step::call("get_user_input", json!({"user_input_fields": fields.iter().map(field).collect::<Value>()}))
}

fn two_commands() -> Step {
    Step::calls(
        ["echo a >> log", "echo b >> log"].map(|command| Call::new("bash", json!({"command": command}))),
    )
}

fn last_result(model: &Server) -> String {
    model.requests().pop().unwrap().results().pop().unwrap().to_owned()
}

#[tokio::test]
async fn without_a_terminal_the_printed_command_answers() {
    let model = Server::script([bash("echo ran >> log"), Step::text("Done.")]);
    let home = Home::new(&model);
    let session = "--session=-it's $odd";
    let waiting = omni(&home, &["run", session, "--mode", "ask", "Go"]).await.says(3, "echo ran >> log");
    assert_eq!((waiting.stdout.as_str(), home.read("log").as_str()), ("", ""));
    omni(&home, &["run", session, "yes"]).await.says(3, "the task was not sent");

    let command = waiting.stderr.lines().find(|line| line.ends_with("--approve")).unwrap();
    let words = shlex::split(command).unwrap();
    assert_eq!(Ended::of(spawn(&mut home.command(&words[1..]))).await.ok(), "Done.\n");
    assert_eq!(home.read("log"), "ran\n");
    Ended::of(spawn(&mut home.command(&words[1..]))).await.says(1, "no unfinished run");
    model.assert_finished();
}

#[tokio::test]
async fn each_of_several_calls_is_answered_by_its_id() {
    let model = Server::script([two_commands(), Step::text("Done.")]);
    let home = Home::new(&model).set("AGENT_MODE", "ask");
    let waiting = omni(&home, &["run", "--session", "s", "Go"]).await.says(3, "echo b");
    let first = waiting.stderr.split_whitespace().find(|word| word.starts_with("call_")).unwrap();
    omni(&home, &["sessions", "answer", "s", "--approve"]).await.says(2, "--call");
    omni(&home, &["sessions", "answer", "s", "--call", first, "--approve"]).await.says(3, "echo b");
    omni(&home, &["sessions", "answer", "s", "--deny", "not b"]).await.ok();
    assert_eq!(home.read("log"), "a\n");
    assert!(last_result(&model).contains("not b"));
}

#[tokio::test]
async fn input_comes_from_a_flag_or_from_the_next_message() {
    let age = || asking(&[("age", "int")]);
    let model = Server::script([age(), age(), age(), Step::text("Thanks.")]);
    let home = Home::new(&model);
    omni(&home, &["run", "--session", "s", "Go"]).await.says(3, "age (a whole number)");
    omni(&home, &["sessions", "answer", "s", "--values", r#"{"age": "old"}"#]).await.says(2, "an integer");
    omni(&home, &["sessions", "answer", "s", "--values", r#"{"age": 7}"#]).await.says(3, "--text");
    omni(&home, &["sessions", "answer", "s", "--text", "eight"]).await.says(3, "--text");
    assert_eq!(omni(&home, &["run", "--session", "s", "nine"]).await.ok(), "Thanks.\n");
    let request = model.requests().pop().unwrap();
    assert!(request.results().iter().zip(["7", "eight", "nine"]).all(|(result, said)| result.contains(said)));
}

#[tokio::test]
async fn an_answer_without_a_model_is_kept_for_resume() {
    let model = Server::script([bash("echo ran >> log"), Step::text("Done.")]);
    let home = Home::new(&model).set("AGENT_MODE", "ask");
    omni(&home, &["run", "--session", "s", "Go"]).await.says(3, "--approve");
    let mut command = home.command(["sessions", "answer", "s", "--approve"]);
    Ended::of(spawn(command.env_remove("LLM_MODEL"))).await.says(3, "omni sessions resume s");
    assert_eq!(omni(&home, &["sessions", "resume", "s"]).await.ok(), "Done.\n");
    assert_eq!(home.read("log"), "ran\n");
}

#[tokio::test]
async fn the_server_goes_on_with_its_run_and_its_queue_after_an_answer_from_here() {
    let model = Server::script([bash("echo ran >> log"), Step::text("First."), Step::text("Second.")]);
    let home = Home::new(&model).set("AGENT_MODE", "ask");
    let server = home.serve().await;
    let first = server.start(json!({"message": "One", "session_id": "s"})).await;
    server.settled(&first).await;
    let second = format!("/runs/{}", server.start(json!({"message": "Two", "session_id": "s"})).await);
    omni(&home, &["sessions", "answer", "s", "--approve"]).await.says(0, "omni serve");
    eventually(async || (server.get(&second).await.1["message"] == "Second.").then_some(())).await;
    assert_eq!(home.read("log"), "ran\n");
}

#[tokio::test]
async fn a_terminal_allows_once_denies_with_a_reason_and_allows_for_the_session() {
    let model = Server::script([
        bash("echo 1 >> log"),
        bash("echo 2 >> log"),
        two_commands(),
        bash("echo c >> log"),
        Step::text("Done."),
    ]);
    let home = Home::new(&model);
    let mut terminal = Terminal::with(home.command(["run", "--mode", "ask", "Go"]), |command| {
        command.stdin(Stdio::null());
    });
    terminal.at("Allow?", "\r").await;
    terminal.at("Allow?", "y\r").await;
    terminal.at("Allow?", "n\r").await;
    terminal.at("Reason", "too even\r").await;
    terminal.at("Allow?", "s\r").await;
    terminal.sees("Done.").await;
    assert_eq!(terminal.exit_code().await, Some(0));
    assert_eq!(home.read("log"), "1\na\nb\nc\n");
    assert!(model.requests()[2].results()[1].contains("too even"));
}

#[tokio::test]
async fn a_standing_approval_holds_in_other_sessions_until_it_is_revoked() {
    let model = Server::respond(|request| match request.round() {
        0 => bash(request.last_user()),
        _ => Step::text("Done."),
    });
    let home = Home::new(&model).set("AGENT_MODE", "ask");
    let mut terminal = Terminal::open(&home, &["run", "echo hello there"]);
    terminal.at("Allow?", "a\r").await;
    terminal.at("echo hello", "\x15ls\r").await;
    terminal.at("Allow?", "a\r").await;
    terminal.at("echo hello", "\r").await;
    assert_eq!(terminal.exit_code().await, Some(0));

    assert_eq!(omni(&home, &["sessions", "approvals"]).await.ok(), "bash  echo hello\n");
    omni(&home, &["run", "echo hello again"]).await.ok();
    omni(&home, &["run", "echo hello; touch other"]).await.says(3, "needs approval");
    omni(&home, &["sessions", "revoke", "echo hello"]).await.ok();
    omni(&home, &["sessions", "revoke", "echo hello"]).await.says(1, "no standing approval");
    omni(&home, &["run", "echo hello again"]).await.says(3, "needs approval");
}

#[tokio::test]
async fn keys_pressed_before_the_question_do_not_answer_it() {
    for (key, code) in [(CTRL_C, 130), (CTRL_D, 3)] {
        let gate = Gate::new();
        let model = Server::script([bash("echo ran >> log").hold_headers(&gate)]);
        let home = Home::new(&model);
        let mut terminal = Terminal::open(&home, &["run", "--mode", "ask", "Go"]);
        soon(gate.reached()).await;
        terminal.press("yes\r");
        terminal.sees("yes").await;
        gate.release();
        terminal.at("Allow?", key).await;
        assert_eq!((terminal.exit_code().await, home.read("log").as_str()), (Some(code), ""));
    }
}

#[tokio::test]
async fn typed_fields_are_asked_for_until_they_fit() {
    let fields = [("name", "str"), ("age", "int"), ("sure", "bool"), ("tags", "list")];
    let model = Server::script([asking(&fields), Step::text("Thanks.")]);
    let home = Home::new(&model);
    let mut terminal = Terminal::open(&home, &["run", "Go"]);
    for reply in ["007\r", "old\r", " 42 \r", "Yes\r", "a, b\r"] {
        terminal.at("? ", reply).await;
    }
    assert_eq!(terminal.exit_code().await, Some(0));
    let result = last_result(&model);
    assert!(
        [r#""007""#, "42", "true", r#"["a","b"]"#].iter().all(|value| result.contains(value)),
        "{result}"
    );
}

#[tokio::test]
async fn control_characters_from_models_and_tools_are_spelt_out() {
    let noise = "\x1b]0;title\x07\u{9b}2J\u{202e}";
    let model = Server::script([
        Step::text(format!("say{noise}"))
            .thinking(format!("think{noise}"))
            .and_call(Call::new("bash", json!({"command": format!("echo 'one\rtwo{noise}'")}))),
        Step::call("write_file", json!({"path": "a.txt", "content": noise})),
        Step::text(format!("end{noise}")),
    ]);
    let home = Home::new(&model);
    let mut run = Terminal::open(&home, &["run", "--session", "s", "--mode", "ask", "Go"]);
    run.sees(r"one\u000dtwo\u001b]0;title\u0007\u009b2J\u202e").await;
    run.at("Allow?", "y\r").await;
    run.at("Allow?", "y\r").await;
    run.sees("session s").await;
    let mut show = Terminal::open(&home, &["sessions", "show", "s"]);
    show.sees("completed").await;
    for written in [run.all(), show.all()] {
        assert!(
            !written.contains(['\x07', '\u{9b}', '\u{202e}']) && !written.contains("\x1b]"),
            "{written:?}"
        );
    }
}
