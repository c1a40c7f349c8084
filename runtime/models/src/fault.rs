//! What went wrong with an attempt, as plain facts. They may hold secrets until they are explained.

mod rejection;

use std::error::Error;
use std::time::Duration;

pub(crate) use rejection::{Reason, Rejection};

#[derive(Debug)]
pub(crate) enum Fault {
    /// The client could not be built.
    Setup(Box<dyn Error + Send + Sync>),
    /// No answer came.
    Send(reqwest::Error),
    /// The connection broke during the answer.
    Receive(reqwest::Error),
    Stalled(Duration),
    Rejected(Box<Rejection>),
    /// The URL answered with this, which no model server would.
    NotAnApi(&'static str),
    Garbled(serde_json::Error),
    EndedEarly,
    TooLarge(Limit),
}

#[derive(Debug)]
pub(crate) enum Limit {
    Event,
    Reply,
    Calls,
    Parts,
}

impl Fault {
    pub(crate) const NO_REPLY: Self = Self::NotAnApi("JSON that holds no reply");
}

impl From<Rejection> for Fault {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection.into())
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error)
    }
}
