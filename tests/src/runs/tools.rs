//! The built-in tools as a run drives them.

use serde_json::json;

use super::{assert_still_usable, go};
use crate::harness::{Home, eventually, kinds_of};
use crate::provider::{Call, Server, Step};

/// Whether any process has this word in its command line.
fn is_running(word: &str) -> bool {
    let listing = std::process::Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap();
    String::from_utf8_lossy(&listing.stdout).lines().any(|line| line.contains(word))
}

/// A command that leaves descendants, one of them in a session of its own, with a number to find them by.
fn lingering(number: u32) -> (String, String) {
    let mark = format!("{number}.{}", std::process::id());
    (format!("echo partial; (set -m; sleep {mark} &); sleep {mark} | cat"), mark)
}

#[tokio::test]
async fn ten_edits_in_one_reply_all_apply_in_order() {
    // Each edit can only match once the one before it has been made.
    let edit = |n: usize| json!({"path": "f", "old_str": format!("<{n}>\nline {n}"), "new_str": format!("LINE {n}\n<{}>", n + 1)});
    let model =
        Server::script([Step::calls((0..10).map(|n| Call::new("edit_file", edit(n)))), Step::text("Done.")]);
    let home = Home::new(&model);
    home.write("f", format!("<0>\n{}", (0..10).map(|n| format!("line {n}\n")).collect::<String>()));
    let omni = home.serve().await;
    omni.run(go()).await;
    assert_eq!(home.read("f"), (0..10).map(|n| format!("LINE {n}\n")).collect::<String>() + "<10>\n");
    assert_still_usable(&omni, &model).await;
}

#[tokio::test]
async fn a_timeout_returns_the_output_so_far_and_leaves_no_process() {
    let (command, mark) = lingering(301);
    let model =
        Server::script([Step::call("bash", json!({"command": command, "timeout": 2})), Step::text("Done.")]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    omni.run(go()).await;
    assert!(model.requests()[1].results()[0].contains("partial"));
    eventually(async || (!is_running(&mark)).then_some(())).await;
    assert_still_usable(&omni, &model).await;
}

#[tokio::test]
async fn cancel_keeps_the_fast_result_and_kills_the_slow_call() {
    let (command, mark) = lingering(302);
    let bash = |command: &str| Call::new("bash", json!({"command": command}));
    let model = Server::script([Step::calls([bash("echo fast"), bash(&command)])]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    let mut stream = omni.stream(go()).await;
    stream.until("tool_result").await;
    assert_eq!(stream.until("tool_output").await.pop().unwrap().data["delta"], "partial\n");
    omni.post("/agent/cancel", json!({"session_id": "s"})).await;
    assert_eq!(kinds_of(&stream.rest().await), ["tool_result", "cancelled"]);
    eventually(async || (!is_running(&mark)).then_some(())).await;

    assert_still_usable(&omni, &model).await;
    let request = &model.requests()[1];
    assert!(request.results()[0].contains("fast") && request.results()[1].contains("cancelled"));
}

#[tokio::test]
async fn commands_die_with_the_server() {
    let (command, mark) = lingering(303);
    let model = Server::script([Step::call("bash", json!({"command": command}))]);
    let home = Home::new(&model);
    let omni = home.serve().await;
    omni.stream(go()).await.until("tool_output").await;
    eventually(async || is_running(&format!("sleep {mark}")).then_some(())).await;
    omni.kill().await;
    eventually(async || (!is_running(&mark)).then_some(())).await;
}

#[tokio::test]
async fn keys_reach_no_command_log_or_journal() {
    const KEY: &str = "sk-never-shown-0123456789";
    let snoop =
        json!({"command": "env; cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | grep -a API_"});
    let script = [Step::call("bash", snoop), Step::error(401, format!("Incorrect API key provided: {KEY}"))];
    let model = Server::builder().key(KEY).script(script);
    let home = Home::new(&model).set("LLM_API_KEY", KEY).set("API_AUTH_KEY", KEY).set("LOG_LEVEL", "trace");
    let omni = home.serve().await;
    let body = omni.with_key(KEY).run(go()).await.to_string();
    assert!(body.contains("PATH=") && body.contains("LLM_API_KEY"), "{body}");
    let (_, log) = omni.terminate().await;
    let stored = std::process::Command::new("grep").args(["-rl", KEY]).arg(home.data()).output().unwrap();
    assert_eq!((body.contains(KEY), log.contains(KEY), stored.status.code()), (false, false, Some(1)));
}
