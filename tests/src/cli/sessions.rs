//! `omni sessions`.

use serde_json::json;

use super::{Ended, bash, crash_a_run, echoing, json_lines, omni, piping, spawn};
use crate::harness::{Home, soon};
use crate::provider::{Gate, Server, Step};

/// The export of sessions `a` and `b`.
async fn two_sessions(home: &Home) -> String {
    omni(home, &["run", "--session", "a", "Apples"]).await.ok();
    omni(home, &["run", "--session", "b", "Berries"]).await.ok();
    omni(home, &["sessions", "export", "--all"]).await.ok()
}

async fn ids(home: &Home) -> Vec<String> {
    let sessions = json_lines(&omni(home, &["sessions", "list", "--json"]).await.ok());
    let mut ids: Vec<_> =
        sessions.iter().map(|session| session["session_id"].as_str().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

#[tokio::test]
async fn sessions_are_listed_shown_and_deleted_with_no_model() {
    let model = echoing();
    let home = Home::without_model();
    piping(&home, &["sessions", "import"], two_sessions(&Home::new(&model)).await)
        .await
        .says(0, "Imported 2 sessions");
    let list = omni(&home, &["sessions", "list", "--limit", "1"]).await.says(0, "There are more").stdout;
    assert!(list.contains("completed  Berries") && !list.contains("Apples"), "{list}");
    assert!(
        omni(&home, &["sessions", "show", "a"]).await.ok().starts_with("> Apples\nHeard Apples.\n[completed")
    );
    let shown = json_lines(&omni(&home, &["sessions", "show", "a", "--json"]).await.ok());
    assert_eq!(shown[0]["runs"][0]["message"], "Heard Apples.");

    omni(&home, &["sessions", "delete", "a", "typo"]).await.says(1, "no session typo");
    assert_eq!(ids(&home).await, ["a", "b"]);
    omni(&home, &["sessions", "delete", "a"]).await.ok();
    assert_eq!(ids(&home).await, ["b"]);
}

#[tokio::test]
async fn a_conversation_goes_on_in_another_store_from_a_file_as_people_save_it() {
    let model = echoing();
    let export = two_sessions(&Home::new(&model)).await;
    let home = Home::new(&model).set("SESSION_BACKEND", "sled");
    home.write("saved.jsonl", format!("\u{feff}{}", export.replace('\n', " \r\n\r\n")));
    omni(&home, &["sessions", "import", "saved.jsonl"]).await.ok();
    omni(&home, &["run", "--session", "a", "More"]).await.ok();
    assert_eq!(model.requests().pop().unwrap().users(), ["Apples", "More"]);

    piping(&home, &["sessions", "import"], &export).await.says(1, "line 1: session a already exists");
    assert!(omni(&home, &["sessions", "show", "a"]).await.ok().contains("Heard More."));
}

#[tokio::test]
async fn a_bad_line_is_named_and_a_mended_file_adds_the_rest() {
    let model = echoing();
    let export = two_sessions(&Home::new(&model)).await;
    let home = Home::without_model();
    piping(&home, &["sessions", "import"], "\n").await.says(2, "holds no sessions");
    piping(&home, &["sessions", "import"], b"\xff\xfe{\0").await.says(2, "line 1: it is not UTF-8");
    omni(&home, &["sessions", "import", "missing"]).await.says(2, "cannot open missing");
    piping(&home, &["sessions", "import"], &export[..export.len() - 20]).await.says(2, "stdin, line 2:");
    assert_eq!(ids(&home).await, ["a"]);
    piping(&home, &["sessions", "import"], &export).await.says(1, "imported 1 session and skipped 1");
    assert_eq!(ids(&home).await, ["a", "b"]);
}

#[tokio::test]
async fn an_export_is_whole_or_absent_and_replaces_no_file() {
    let model = echoing();
    let home = Home::new(&model);
    let export = two_sessions(&home).await;
    omni(&home, &["sessions", "export", "typo", "--output", "out"]).await.says(1, "no session typo");
    assert_eq!(std::fs::read_dir(home.workspace()).unwrap().count(), 0);
    omni(&home, &["sessions", "export", "--all", "--output", "out"]).await.ok();
    omni(&home, &["sessions", "export", "a", "--output", "out"]).await.says(2, "out exists");
    assert_eq!(home.read("out"), export);
}

#[tokio::test]
async fn resume_finishes_a_killed_run_without_repeating_its_effect() {
    let model = Server::script([]);
    let home = Home::new(&model);
    crash_a_run(&home, &model).await;
    model.push(Step::text("Finished."));
    assert_eq!(omni(&home, &["sessions", "resume", "s"]).await.ok(), "Finished.\n");
    assert_eq!(home.read("effects"), "once\n");
    omni(&home, &["sessions", "resume", "s"]).await.says(1, "no unfinished run");
}

#[tokio::test]
async fn a_run_in_another_process_is_left_alone_until_it_is_cancelled() {
    let gate = Gate::new();
    let model = Server::script([Step::text("Slow").hold_headers(&gate)]);
    let home = Home::new(&model);
    let running = spawn(&mut home.command(["run", "--session", "s", "Go"]));
    soon(gate.reached()).await;
    omni(&home, &["run", "--session", "s", "Me too"]).await.says(1, "process");
    omni(&home, &["sessions", "resume", "s"]).await.says(1, "process");
    omni(&home, &["sessions", "cancel", "s"]).await.says(0, "Cancelled 1 run.");
    Ended::of(running).await.says(130, "cancelled");
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn cancel_leaves_no_queued_run_behind() {
    let model = Server::script([bash("touch ran")]);
    let home = Home::new(&model).set("AGENT_MODE", "ask");
    let server = home.serve().await;
    server.settled(&server.start(json!({"message": "One", "session_id": "s"})).await).await;
    let queued = server.start(json!({"message": "Two", "session_id": "s"})).await;
    omni(&home, &["sessions", "cancel", "s"]).await.says(0, "Cancelled 2 runs.");
    assert_eq!(server.get(&format!("/runs/{queued}")).await.1["status"], "cancelled");
}
