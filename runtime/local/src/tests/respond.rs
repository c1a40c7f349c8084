use std::cell::RefCell;
use std::ops::ControlFlow;

use omni_core::{Finish, Message, Reply, Result, ToolSpec};

use super::fixture::{read_file, request, round, user};
use crate::prompt::View;
use crate::respond::{Generate, respond};

const CALL: &str = r#"<tool_call>[{"name": "read_file", "arguments": {"path": "a"}}]</tool_call>"#;

struct Script<'a> {
    choice: &'a str,
    answer: &'a str,
    generated: String,
}

impl Generate for Script<'_> {
    fn generate(&mut self, view: View, take: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<Finish> {
        let text = if view == View::Choosing { self.choice } else { self.answer };
        let _ = text.split_inclusive(|_| true).try_for_each(|piece| {
            self.generated.push_str(piece);
            take(piece)
        });
        Ok(Finish::Stop)
    }
}

/// The reply, and all that the model had to generate for it.
fn run(tools: Vec<ToolSpec>, messages: Vec<Message>, [choice, answer]: [&str; 2]) -> (Reply, String) {
    let mut script = Script { choice, answer, generated: String::new() };
    let streamed = RefCell::new(String::new());
    let emit = |text: &str| streamed.borrow_mut().push_str(text);
    let reply = respond(&request(tools, messages), &mut script, &emit).unwrap();
    assert_eq!(streamed.into_inner(), reply.text);
    (reply, script.generated)
}

#[test]
fn a_call_is_returned_and_never_streamed() {
    let (reply, generated) = run(vec![read_file()], vec![user("Read a")], [CALL, "No."]);
    assert_eq!((reply.text.as_str(), generated.as_str()), ("", CALL));
    assert_eq!((&*reply.calls[0].name, &*reply.calls[0].arguments), ("read_file", r#"{"path": "a"}"#));
}

#[test]
fn a_result_is_followed_by_an_answer() {
    let messages = [vec![user("Read a")], round(&[("a", "1")])].concat();
    let (reply, generated) = run(vec![read_file()], messages, [CALL, "It is 1 <"]);
    assert_eq!((reply.text.as_str(), generated.as_str()), ("It is 1 <", "It is 1 <"));
}

#[test]
fn markup_in_an_answer_is_neither_shown_nor_run() {
    let (reply, _) = run(vec![], vec![user("Hi")], ["", CALL]);
    assert_eq!(reply, Reply::default());
}

#[test]
fn a_question_that_fits_no_tool_is_answered() {
    for choice in ["<tool_call>[]</tool_call>", r#"<tool_call>[{"name": "capital"}]</tool_call>"#, ""] {
        let (reply, _) = run(vec![read_file()], vec![user("Capital?")], [choice, "Paris"]);
        assert_eq!(reply, Reply { text: "Paris".into(), ..Reply::default() });
    }
}

#[test]
fn a_refusal_is_cut_short() {
    let (reply, generated) = run(vec![read_file()], vec![user("Capital?")], ["No tool fits.", "Paris"]);
    assert_eq!((reply.text.as_str(), generated.as_str()), ("Paris", "NParis"));
}

#[test]
fn folders_that_the_user_never_named_are_dropped_from_a_path() {
    let cases = [
        ("I want to see a.txt", "/path/to/a.txt", "a.txt"),
        ("Read src/a.rs", "project/src/a.rs", "src/a.rs"),
        ("Read a.rs in src", "src/a.rs", "src/a.rs"),
        ("Read /data/a.txt", "/data/a.txt", "/data/a.txt"),
        ("Read the manual", "docs/index.md", "docs/index.md"),
    ];
    for (question, written, meant) in cases {
        let choice = CALL.replace(r#""a""#, &format!("{written:?}"));
        let (reply, _) = run(vec![read_file()], vec![user(question)], [&choice, ""]);
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&reply.calls[0].arguments).unwrap()["path"],
            meant
        );
    }
}
