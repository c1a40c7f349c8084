//! How a conversation is put to the model.
//!
//! With tools on offer, SmolLM2 only ever calls one or refuses: it repeats a call that has just been
//! answered, and declines plain questions. So it sees a conversation in two views. One has the tools
//! and no results; the other has the results and no tools. Each only grows at its end, so each keeps
//! its attention cache.

use omni_core::{Message, Prefix, Result, ToolCall, ToolMessage, ToolSpec};
use serde_json::Value;

use crate::calls;
use crate::vocabulary::Vocabulary;

/// What the results of one round of calls may take together. More would keep the user waiting.
pub(crate) const RESULT_TOKENS: usize = 1024;
/// What the arguments may take when they only label a result.
const LABEL_TOKENS: usize = 48;

/// A tool that stands for using none. The model picks this far more readily than an empty list.
const NO_TOOL: &str = "just_answer";
/// Questions and their calls. Without them the model makes up folders, and looks for facts in files.
const EXAMPLES: [(&str, &str, &str); 4] = [
    ("Which files does the current folder have?", "ls", r#"{"path": "."}"#),
    ("Write a poem about cats.", NO_TOOL, "{}"),
    ("What does NOTES say?", "read_file", r#"{"path": "NOTES"}"#),
    ("Who wrote Hamlet?", NO_TOOL, "{}"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum View {
    Choosing,
    Answering,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Turn {
    pub role: &'static str,
    pub text: String,
}

fn turn(role: &'static str, text: impl ToString) -> Turn {
    Turn { role, text: text.to_string() }
}

impl View {
    pub(crate) fn turns(
        self,
        prefix: &Prefix,
        messages: &[Message],
        vocabulary: &Vocabulary,
    ) -> Result<Vec<Turn>> {
        match self {
            Self::Choosing => Ok(choosing(prefix, messages)),
            Self::Answering => answering(prefix, messages, vocabulary),
        }
    }
}

fn choosing(prefix: &Prefix, messages: &[Message]) -> Vec<Turn> {
    let no_tool = signature(NO_TOOL, "Answer from general knowledge: facts, maths, writing or chat.", "");
    let tools = prefix.tools.iter().map(describe).chain([no_tool]).collect::<Vec<_>>().join(", ");
    let system = format!(
        "{}\n\nYou call functions to carry out requests. These are your tools:\n<tools>[{tools}]</tools>\n\n\
         Reply only with <tool_call>[...]</tool_call>.",
        prefix.system
    );
    let mut turns = vec![turn("system", system)];
    let is_offered = |name| name == NO_TOOL || prefix.tools.iter().any(|tool| tool.name == name);
    // A part of the examples would tilt the choice towards the tools that it shows.
    if EXAMPLES.iter().all(|&(_, name, _)| is_offered(name)) {
        for (question, name, arguments) in EXAMPLES {
            turns.extend([turn("user", question), turn("assistant", calls::render([(name, arguments)]))]);
        }
    }
    let mut has_chosen = false;
    for message in messages {
        match message {
            Message::User(content) => turns.push(turn("user", content.text())),
            Message::Assistant(reply) if !reply.calls.is_empty() => {
                let calls = reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str()));
                turns.push(turn("assistant", calls::render(calls)));
            }
            Message::Assistant(_) if !has_chosen => {
                turns.push(turn("assistant", calls::render([(NO_TOOL, "{}")])))
            }
            Message::Assistant(_) | Message::Tool(_) => {}
        }
        has_chosen = !matches!(message, Message::User(_));
    }
    turns
}

/// A tool in few tokens: the first sentence of each description, and no optional parameters beside
/// required ones, as the model fills them with guesses.
fn describe(tool: &ToolSpec) -> String {
    let schema: Value = tool.parameters.to().unwrap_or_default();
    let mut names: Vec<_> =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if names.is_empty() {
        names.extend(schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()));
    }
    let parameter = |name: &str| {
        let mut parameter = schema["properties"][name].clone();
        if let Some(Value::String(description)) = parameter.get_mut("description") {
            *description = first_sentence(description).to_owned();
        }
        format!("{}: {parameter}", Value::from(name))
    };
    let parameters = names.into_iter().map(parameter).collect::<Vec<_>>().join(", ");
    signature(&tool.name, first_sentence(&tool.description.decode()), &parameters)
}

fn signature(name: &str, description: &str, parameters: &str) -> String {
    let (name, description) = (Value::from(name), Value::from(description));
    format!(r#"{{"name": {name}, "description": {description}, "parameters": {{{parameters}}}}}"#)
}

fn first_sentence(text: &str) -> &str {
    let end = [". ", ".\n"].iter().filter_map(|stop| text.find(stop)).min();
    end.map_or(text, |end| &text[..=end])
}

/// Folds each question and the results that it led to into one turn. The question goes last, where
/// a small model heeds it.
fn answering(prefix: &Prefix, messages: &[Message], vocabulary: &Vocabulary) -> Result<Vec<Turn>> {
    let mut turns = vec![turn("system", &prefix.system)];
    let (mut results, mut questions) = (Vec::new(), Vec::new());
    let mut latest_shown = Vec::new();
    let mut fold = |results: &mut Vec<String>, questions: &mut Vec<String>| {
        // For a further question on a file, the model tends to ask for that file again.
        if *results == latest_shown {
            results.clear();
        } else if !results.is_empty() {
            latest_shown.clone_from(results);
        }
        turn("user", results.drain(..).chain(questions.drain(..)).collect::<Vec<_>>().join("\n\n"))
    };
    let mut round: &[ToolCall] = &[];
    for message in messages {
        match message {
            Message::User(content) => questions.push(content.text().to_string()),
            Message::Assistant(reply) if reply.calls.is_empty() => {
                turns.extend([fold(&mut results, &mut questions), turn("assistant", &reply.text)]);
            }
            Message::Assistant(reply) => round = &reply.calls,
            Message::Tool(result) => results.push(quote(result, round, vocabulary)?),
        }
    }
    turns.push(fold(&mut results, &mut questions));
    Ok(turns)
}

fn quote(result: &ToolMessage, round: &[ToolCall], vocabulary: &Vocabulary) -> Result<String> {
    let call = round.iter().find(|call| call.id == result.id);
    let arguments = vocabulary.head(call.map_or("", |call| call.arguments.as_str()), LABEL_TOKENS)?;
    let content = result.content.decode();
    let shown = vocabulary.head(&content, RESULT_TOKENS / round.len().max(1))?;
    let note = if shown.len() < content.len() {
        format!("\n[Shortened: only the first {} of {} bytes are shown.]", shown.len(), content.len())
    } else {
        String::new()
    };
    let outcome = if result.success { "returned" } else { "failed" };
    Ok(format!(
        "I ran {} {arguments} and it {outcome}:\n\"\"\"\n{}{note}\n\"\"\"",
        result.name,
        shown.trim_end()
    ))
}
