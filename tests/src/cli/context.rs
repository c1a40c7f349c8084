//! What the model is given besides the messages, and how much room and money that takes.

use super::{echoing, omni, piping};
use crate::harness::Home;
use crate::provider::{Server, Step};

#[tokio::test]
async fn the_prompt_has_a_role_tool_guidance_the_workspace_and_its_instructions() {
    let model = echoing();
    let home = Home::new(&model).set("SYSTEM_PROMPT", "You are a poet.");
    home.write("agents.md", "\u{feff}Use tabs.\r\n");
    omni(&home, &["run", "Hi"]).await.ok();
    let prompt = &model.requests()[0].system;
    let headings: Vec<_> = prompt.lines().filter(|line| line.starts_with('#')).collect();
    assert_eq!(headings, ["# Tools", "# Workspace", "# Project instructions"]);
    assert!(prompt.starts_with("You are a poet.\n") && prompt.ends_with("\nUse tabs."), "{prompt}");
    assert!(prompt.contains(home.workspace().to_str().unwrap()));

    home.write("id_rsa", "A key.");
    std::fs::remove_file(home.workspace().join("agents.md")).unwrap();
    std::os::unix::fs::symlink("id_rsa", home.workspace().join("AGENTS.md")).unwrap();
    omni(&home, &["run", "Hi"]).await.says(0, "instructions are left out");
    assert!(!model.requests()[1].body.contains("A key."));
}

#[tokio::test]
async fn a_chat_shows_how_full_the_context_is_and_compacts_it() {
    let long = || Step::text("A long answer. ".repeat(800));
    let model = Server::builder().window(16_000).script([
        long().usage(1000, 3000),
        long().usage(4000, 4000).cached(3000, 0),
        Step::text("Notes.").usage(5000, 100),
    ]);
    let home = Home::new(&model).set("LLM_PRICE_INPUT", 1).set("LLM_PRICE_OUTPUT", 10);
    let total = "2 steps · 10,000 tokens in (3,000 cached), 7,100 out · $0.0810";
    let chat = piping(&home, &["chat", "-s", "s"], "/compact\nOne\nTwo\n/compact\n/cost\n").await;
    let chat = chat
        .says(0, "nothing to compact yet")
        .says(0, "context 25% full · 4,000 of 16,000 tokens\ncontext 50% full")
        .says(0, "Summarising the conversation so far…\nCompacted the context from")
        .says(0, total);
    assert_eq!((chat.stderr.matches("Compacted").count(), chat.stdout.lines().count()), (1, 2));
    assert!(omni(&home, &["sessions", "show", "s"]).await.ok().ends_with(&format!("In all: {total}\n")));
    model.assert_finished();
}
