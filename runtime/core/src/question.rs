//! What a run can ask a person, and what the person can say.

use serde::{Deserialize, Serialize};

use crate::{CallId, Json, Text, UserId};

/// A call that cannot go on until someone answers.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    pub tool_call_id: CallId,
    pub tool: String,
    pub arguments: Json,
    pub question: Question,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Approval {
        /// Only the operator may allow it.
        #[serde(default, skip_serializing_if = "crate::is_default")]
        operator_only: bool,
        /// The shell command that it would run, if it runs one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        command: Option<String>,
        /// What it asks for beyond its sandbox, such as "to use the network". That is allowed once at a time.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        asks: Option<String>,
    },
    Input {
        fields: Vec<Field>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        context: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub field_name: String,
    #[serde(default)]
    pub field_type: FieldType,
    #[serde(default)]
    pub field_description: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldType {
    #[default]
    #[serde(alias = "string")]
    Str,
    #[serde(alias = "integer")]
    Int,
    #[serde(alias = "number")]
    Float,
    #[serde(alias = "boolean")]
    Bool,
    #[serde(alias = "array")]
    List,
    #[serde(alias = "object")]
    Dict,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Approve(Scope),
    /// Refuses a call, or declines to give input.
    Deny {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// An object with a value for each field.
    Values(Json),
    /// Input in the person's own words.
    Words(Text),
}

/// How far an approval reaches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    Once,
    /// Every call of this tool, for the rest of the session.
    Session,
    /// In all of the user's sessions: plain commands that start with these words.
    Always { prefix: String },
}

/// Who gives a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    /// Whoever runs the process. The operator may see and do everything.
    Operator,
    /// Someone who may see their own sessions alone.
    User(UserId),
}

impl Caller {
    pub fn may_see(&self, owner: &UserId) -> bool {
        match self {
            Self::Operator => true,
            Self::User(user) => user == owner,
        }
    }
}

/// A standing approval of plain commands that start with `prefix`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub user: UserId,
    pub tool: String,
    pub prefix: String,
    /// Only the operator's grants count for calls that are reserved for the operator.
    pub by_operator: bool,
}

/// Whether `command` is one plain command whose first words are those of `prefix`.
///
/// Anything that could make a shell run a second command, expand a variable or redirect output
/// makes it not plain, even inside quotes.
pub fn command_has_prefix(command: &str, prefix: &str) -> bool {
    let is_special =
        |c: char| ";&|<>()`$\\".contains(c) || (c != ' ' && (c.is_control() || c.is_whitespace()));
    let mut words = command.split_whitespace();
    !command.trim().contains(is_special)
        && !prefix.trim().is_empty()
        && prefix.split_whitespace().all(|word| words.next() == Some(word))
}
