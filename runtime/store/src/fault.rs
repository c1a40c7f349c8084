//! Lets `?` turn the errors of other crates into the port's.

use std::fmt::Display;
use std::io;

use omni_core::store::StoreError;

pub(crate) type Outcome<T> = Result<T, Fault>;

#[derive(Debug)]
pub(crate) struct Fault(pub(crate) StoreError);

impl Fault {
    pub(crate) fn unavailable(cause: impl ToString) -> Self {
        Self(StoreError::Unavailable(cause.to_string()))
    }

    pub(crate) fn disk(cause: impl Display) -> Self {
        Self::unavailable(format!("{cause}; check the folder, the disk's free space and any quota"))
    }

    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self(StoreError::Damaged(cause.to_string()))
    }

    pub(crate) fn newer_layout(found: u32, known: u32) -> Self {
        Self::damaged(format!(
            "its layout is version {found}, and this program reads up to version {known}; upgrade Omni Agent"
        ))
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::disk(error)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::damaged(error)
    }
}

/// A stored id that is not one.
impl From<omni_core::Error> for Fault {
    fn from(error: omni_core::Error) -> Self {
        Self::damaged(error)
    }
}
