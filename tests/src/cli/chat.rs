//! `omni chat`.

use serde_json::json;

use super::terminal::{CTRL_C, Terminal};
use super::{bash, crash_a_run, echoing, omni, piping};
use crate::harness::{Home, soon};
use crate::provider::{Gate, Server, Step};

#[tokio::test]
async fn a_paste_is_one_message_and_history_outlives_the_chat() {
    let model = echoing();
    let home = Home::new(&model);
    let mut chat = Terminal::open(&home, &["chat"]);
    chat.says("\x1b[200~/one\rtwo\x1b[201~").await;
    chat.says("/usr/bin\x1b\ris a path").await;
    chat.leaves().await;

    let mut chat = Terminal::open(&home, &["chat", "--continue"]);
    chat.sees("Heard /one two.").await;
    chat.says("\x1b[A!").await;
    chat.leaves().await;
    assert_eq!(model.requests()[2].users(), ["/one\ntwo", "/usr/bin\nis a path", "/usr/bin\nis a path!"]);
}

#[tokio::test]
async fn ctrl_c_stops_the_turn_and_not_the_chat() {
    let gate = Gate::new();
    let model = Server::script([
        Step::text("firstLATER").chunks(2).hold(&gate, 1),
        bash("echo li''ve; sleep 600"),
        Step::text("Still here."),
    ]);
    let home = Home::new(&model);
    let mut chat = Terminal::open(&home, &["chat"]);
    chat.at("> ", &format!("unsent{CTRL_C}")).await;
    chat.says("Talk").await;
    chat.sees("first").await;
    chat.press(CTRL_C);
    soon(gate.hung_up()).await;
    chat.says("Work").await;
    chat.sees("live").await;
    chat.press(CTRL_C);
    chat.says("Hello?").await;
    chat.sees("Still here.").await;
    chat.leaves().await;
    model.assert_finished();
    assert!(!model.requests()[2].body.contains("unsent"));
}

#[tokio::test]
async fn edits_show_as_diffs_in_colour_unless_that_is_off() {
    for has_colour in [true, false] {
        let edit = Step::call("edit_file", json!({"path": "a.txt", "old_str": "old", "new_str": "new"}));
        let model = Server::script([edit.thinking("Pondering"), Step::text("Done.")]);
        let home = if has_colour { Home::new(&model) } else { Home::new(&model).set("NO_COLOR", 1) };
        home.write("a.txt", "old\n");
        let mut chat = Terminal::open(&home, &["chat"]);
        chat.says("Edit").await;
        for (colour, text) in [("\x1b[2m\x1b[3m", "Pondering"), ("\x1b[31m", "-old"), ("\x1b[32m", "+new")] {
            chat.sees(&format!("{}{text}", if has_colour { colour } else { "" })).await;
        }
        chat.leaves().await;
        assert_eq!(chat.all().contains("\x1b[0m"), has_colour);
    }
}

#[tokio::test]
async fn commands_change_the_model_the_mode_and_the_session() {
    for backend in ["file", "sled"] {
        let model = Server::script([
            Step::text("One.").usage(1000, 500),
            bash("touch ran").usage(2000, 100),
            Step::text("Refused.").usage(3000, 400),
            Step::text("Fresh."),
        ]);
        let home = Home::new(&model)
            .set("LLM_PRICE_INPUT", 1)
            .set("LLM_PRICE_OUTPUT", 10)
            .set("SESSION_BACKEND", backend);
        let mut chat = Terminal::open(&home, &["chat"]);
        let exchanges = [
            ("/cost", "0 steps"),
            ("First", "One."),
            ("/nonsense", "no command /nonsense"),
            ("/help", "/clear"),
            ("/mode bold", "the modes are"),
            ("/model openai/other", "The model is"),
            ("/mode read-only", "The mode is read-only"),
            ("Second", "Refused."),
            ("/cost", "3 steps · 6,000 tokens in, 1,000 out · $0.0060 for the models that have a price"),
            ("/clear", "new session"),
            ("Third", "Fresh."),
            ("/exit", "omni chat --session sess_"),
        ];
        for (line, reply) in exchanges {
            chat.says(line).await;
            chat.sees(reply).await;
        }
        assert_eq!(chat.exit_code().await, Some(0));
        let requests = model.requests();
        assert_eq!((requests[1].model.as_str(), requests[1].users()), ("other", vec!["First", "Second"]));
        assert_eq!(requests[3].users(), ["Third"]);
        assert!(!home.workspace().join("ran").exists());
    }
}

#[tokio::test]
async fn a_run_that_stops_at_a_limit_can_be_continued() {
    let model = Server::script([bash("echo 1"), bash("echo 2")]);
    let home = Home::new(&model);
    let mut chat = Terminal::open(&home, &["chat", "--max-steps", "1"]);
    chat.says("Work").await;
    chat.at("Continue?", "y\r").await;
    chat.at("Continue?", "\r").await;
    chat.leaves().await;
    model.assert_finished();
}

#[tokio::test]
async fn an_interrupted_run_resumes_only_when_its_user_agrees() {
    let model = Server::script([]);
    let home = Home::new(&model);
    crash_a_run(&home, &model).await;
    let mut chat = Terminal::open(&home, &["chat", "--session", "s"]);
    chat.sees("Long job").await;
    chat.at("Resume it?", "\r").await;
    chat.leaves().await;
    assert_eq!(model.requests().len(), 2);

    model.push(Step::text("Finished."));
    let mut chat = Terminal::open(&home, &["chat", "--session", "s"]);
    chat.at("Resume it?", "y\r").await;
    chat.sees("Finished.").await;
    chat.leaves().await;
    assert_eq!(home.read("effects"), "once\n");
}

#[tokio::test]
async fn a_waiting_run_is_offered_and_a_message_never_approves_it() {
    let model = Server::script([
        bash("echo 1 >> log"),
        Step::text("Replaced."),
        bash("echo 2 >> log"),
        Step::text("Ran."),
    ]);
    let home = Home::new(&model).set("AGENT_MODE", "ask");
    omni(&home, &["run", "--session", "s", "Go"]).await.says(3, "waiting");
    let mut chat = Terminal::open(&home, &["chat", "--session", "s"]);
    chat.at("Answer it now?", "n\r").await;
    chat.says("yes").await;
    chat.sees("Replaced.").await;
    chat.leaves().await;

    omni(&home, &["run", "--session", "s", "Again"]).await.says(3, "waiting");
    let mut chat = Terminal::open(&home, &["chat", "--session", "s"]);
    chat.at("Answer it now?", "y\r").await;
    chat.at("Allow?", "y\r").await;
    chat.sees("Ran.").await;
    chat.leaves().await;
    assert_eq!(home.read("log"), "2\n");
}

#[tokio::test]
async fn piped_lines_are_messages() {
    let model = echoing();
    let home = Home::new(&model);
    assert_eq!(
        piping(&home, &["chat"], "\u{feff}one\r\n\n/cost\ntwo").await.ok(),
        "Heard one.\nHeard two.\n"
    );
    model.push(Step::error(400, "No"));
    piping(&home, &["chat"], "one\ntwo\n").await.says(1, "error:");
    piping(&home, &["chat"], b"caf\xe9\n").await.says(2, "UTF-8");
}
