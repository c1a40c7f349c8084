//! Putting a run's questions to a person: at the terminal, or as the commands that answer them.

use console::Style;
use omni_agent::{Answer, Field, FieldType, Pending, Question, Scope, SessionId, command_has_prefix};
use serde_json::{Map, Value};

use super::prompt::{self, NoReply};
use super::screen::{self, exact, shell_word, style};

pub(super) fn ask(pending: &Pending) -> Result<Answer, NoReply> {
    describe(pending);
    match &pending.question {
        Question::Approval { asks: Some(asks), .. } => approval_once(asks),
        Question::Approval { command, .. } => approval(&pending.tool, command.as_deref()),
        Question::Input { fields, .. } => {
            let values = fields.iter().map(|field| Ok((field.field_name.clone(), value_of(field)?)));
            Ok(Answer::Values(Value::Object(values.collect::<Result<_, NoReply>>()?).into()))
        }
    }
}

/// Shows each question, with the command that answers it. `model` is what `--model` should say.
pub(super) fn explain(session: &SessionId, questions: &[Pending], model: Option<&str>) {
    let model = model.map(|model| format!(" --model {}", shell_word(model))).unwrap_or_default();
    for pending in questions {
        describe(pending);
        let (session, call) = (shell_word(session.as_str()), shell_word(pending.tool_call_id.as_str()));
        let answers = match &pending.question {
            Question::Approval { .. } => ["--approve", "--deny 'REASON'"],
            Question::Input { fields, .. } => {
                fields.iter().for_each(|field| quote(&label(field), &style()));
                ["--text 'ANSWER'", "--deny"]
            }
        };
        screen::say("The run is waiting. Answer with one of:");
        for answer in answers {
            screen::say(format_args!("  omni sessions answer {session} --call {call}{model} {answer}"));
        }
    }
}

/// Whether the answer to `asked` reaches `other`. The runtime applies it only to calls that come later.
pub(super) fn also_allows(answer: &Answer, asked: &Pending, other: &Pending) -> bool {
    let Question::Approval { command, asks: None, .. } = &other.question else { return false };
    other.tool == asked.tool
        && match (answer, command) {
            (Answer::Approve(Scope::Session), _) => true,
            (Answer::Approve(Scope::Always { prefix }), Some(command)) => command_has_prefix(command, prefix),
            _ => false,
        }
}

pub(super) fn denial(reason: String) -> Answer {
    Answer::Deny { reason: Some(reason).filter(|reason| !reason.trim().is_empty()) }
}

/// Nothing is cut short: a person approves exactly what they are shown.
fn describe(pending: &Pending) {
    let title = |text: &str| screen::say(style().yellow().bold().apply_to(text));
    match &pending.question {
        Question::Approval { command, asks, .. } => {
            let asks = asks.as_ref().map(|asks| format!(" {asks}")).unwrap_or_default();
            title(&format!("{} needs approval{}", exact(&pending.tool), exact(&asks)));
            match (command, pending.arguments.to()) {
                (Some(command), _) => quote(command, &style().bold()),
                (None, Ok(arguments)) => describe_arguments(&arguments),
                (None, Err(_)) => quote(pending.arguments.as_str(), &style()),
            }
        }
        Question::Input { context, .. } => {
            title("The agent needs input");
            context.iter().for_each(|context| quote(context, &style()));
        }
    }
}

fn describe_arguments(arguments: &Map<String, Value>) {
    // Short values go last, next to the prompt, where a long one cannot push them out of sight.
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut arguments: Vec<_> = arguments.iter().map(|(name, value)| (name, text(value))).collect();
    arguments.sort_by_key(|(name, value)| (!value.contains('\n'), !name.starts_with("old")));
    for (name, value) in arguments {
        let colour = match name {
            _ if name.starts_with("old_") => style().red(),
            _ if name.starts_with("new_") || name == "content" => style().green(),
            _ => style(),
        };
        let separator = if value.contains('\n') { ":\n  " } else { ": " };
        let value = value.strip_suffix('\n').unwrap_or(&value).replace('\n', "\n  ");
        quote(&format!("{name}{separator}{value}"), &colour);
    }
}

/// The bar marks each line as the model's, so that none can pass for ours.
fn quote(text: &str, colour: &Style) {
    let bar = style().yellow().apply_to("┃");
    exact(text).split('\n').for_each(|line| screen::say(format_args!("{bar} {}", colour.apply_to(line))));
}

fn approval(tool: &str, command: Option<&str>) -> Result<Answer, NoReply> {
    let plain = command.filter(|command| command_has_prefix(command, command) && exact(command) == *command);
    let always = if plain.is_some() { " · [a] always, by prefix" } else { "" };
    screen::note(&format!("[y] once · [s] {tool} for this session{always} · [n] deny"));
    let question = match command.map_or(1, |command| command.lines().count()) {
        0 | 1 => "Allow? ".to_owned(),
        lines => format!("Allow all {lines} lines? "),
    };
    loop {
        return Ok(match (prompt::line(&question)?.to_lowercase().as_str(), plain) {
            ("y" | "yes", _) => Answer::Approve(Scope::Once),
            ("s" | "session", _) => Answer::Approve(Scope::Session),
            ("a" | "always", Some(command)) => {
                let prefix = prompt::edit("Always allow commands that start with: ", &usual_prefix(command))?;
                if !command_has_prefix(command, &prefix) {
                    screen::note("The prefix must be the first words of this command.");
                    continue;
                }
                Answer::Approve(Scope::Always { prefix })
            }
            ("n" | "no", _) => denial_with_reason()?,
            _ => continue,
        });
    }
}

fn approval_once(asks: &str) -> Result<Answer, NoReply> {
    screen::note("[y] once · [n] deny");
    loop {
        match prompt::yes_or_no(&prompt::line(&format!("Allow it {}? ", exact(asks)))?) {
            Some(true) => return Ok(Answer::Approve(Scope::Once)),
            Some(false) => return denial_with_reason(),
            None => {}
        }
    }
}

fn denial_with_reason() -> Result<Answer, NoReply> {
    Ok(denial(prompt::line("Reason, for the agent (optional): ")?))
}

/// A program with its subcommand, as in `cargo test`; or else the whole command, which allows the least.
fn usual_prefix(command: &str) -> String {
    let words: Vec<&str> = command.split_whitespace().collect();
    match words.as_slice() {
        [program, subcommand, ..] if subcommand.chars().all(char::is_alphabetic) => {
            format!("{program} {subcommand}")
        }
        _ => words.join(" "),
    }
}

fn expected(field_type: FieldType) -> &'static str {
    match field_type {
        FieldType::Str => "text",
        FieldType::Int => "a whole number",
        FieldType::Float => "a number",
        FieldType::Bool => "yes or no",
        FieldType::List => "items with commas between them, or a JSON list",
        FieldType::Dict => "a JSON object",
    }
}

fn label(field: &Field) -> String {
    format!("{} ({}): {}", field.field_name, expected(field.field_type), field.field_description)
}

fn value_of(field: &Field) -> Result<Value, NoReply> {
    quote(&label(field), &style());
    loop {
        match parse(field.field_type, &prompt::line("? ")?) {
            Some(value) => return Ok(value),
            None => screen::note(&format!("That is not {}.", expected(field.field_type))),
        }
    }
}

fn parse(field_type: FieldType, reply: &str) -> Option<Value> {
    let json = || serde_json::from_str::<Value>(reply).ok();
    match field_type {
        FieldType::Str => Some(reply.into()),
        FieldType::Int => reply.parse::<i64>().ok().map(Value::from),
        FieldType::Float => reply.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from),
        FieldType::Bool => prompt::yes_or_no(reply).map(Value::from),
        FieldType::List if reply.starts_with('[') => json(),
        FieldType::List => Some(reply.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()),
        FieldType::Dict => json().filter(Value::is_object),
    }
}
