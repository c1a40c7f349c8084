//! Names and positions.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Code, Error};

/// The position of an entry in its session's journal, from 1.
pub type Seq = u64;
/// Counts the owners that a session has had, from 1.
pub type Epoch = u32;
/// Milliseconds since 1970, UTC.
pub type Timestamp = u64;

/// The longest id, in bytes.
pub const MAX_ID_BYTES: usize = 256;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $label:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(id: &str) -> Result<Self, Error> {
                check($label, id).map(|()| Self(id.into()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(id: String) -> Result<Self, Error> {
                id.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

id!(
    /// The caller's name for a conversation. Any text: use [`fingerprint`] before it goes into a path.
    SessionId,
    "session_id"
);
id!(
    /// Names a run. Ids sort in the order in which their runs were made.
    RunId,
    "run_id"
);
id!(
    /// Whom a session belongs to. Any text: use [`fingerprint`] before it goes into a path.
    UserId,
    "user_id"
);
id!(
    /// Names a tool call. It is unique in its session and the same on every retry.
    CallId,
    "tool_call_id"
);

fn check(label: &str, id: &str) -> Result<(), Error> {
    if id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        let rule = format!("{label} must be 1 to {MAX_ID_BYTES} bytes long, with no control characters");
        return Err(Error::new(Code::InvalidRequest, rule));
    }
    Ok(())
}

impl RunId {
    /// The id for a number that is unique and grows with time, such as a version 7 UUID.
    pub fn from_number(number: u128) -> Self {
        Self(format!("run_{number:032x}").into())
    }
}

impl SessionId {
    pub fn from_number(number: u128) -> Self {
        Self(format!("sess_{number:032x}").into())
    }
}

impl CallId {
    /// The id of call number `index` in the reply to the model request recorded at `request`.
    pub fn of(request: Seq, index: usize) -> Self {
        Self(format!("call_{request}_{index}").into())
    }
}

impl Default for UserId {
    fn default() -> Self {
        Self("default".into())
    }
}

/// Where an agent sits in its session's tree: the positions of the entries that spawned its line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AgentPath(Vec<Seq>);

impl AgentPath {
    pub const ROOT: Self = Self(Vec::new());

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn child(&self, spawned_at: Seq) -> Self {
        Self([self.0.as_slice(), &[spawned_at]].concat())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, parent)| Self(parent.to_vec()))
    }

    /// Whether `other` is this agent or one of its descendants.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }
}

impl fmt::Display for AgentPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() {
            return f.write_str("/");
        }
        self.0.iter().try_for_each(|seq| write!(f, "/{seq}"))
    }
}

/// 32 hexadecimal digits that stand for `bytes`, safe in a file name.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}
