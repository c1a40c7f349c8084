//! The JSON shapes of the HTTP API, which the command line's `--json` shares. They borrow what they show.

mod event;
mod log;
mod media;
mod run;
mod session;

use std::time::{Duration, UNIX_EPOCH};

pub(crate) use event::Frame;
pub use event::write_event;
pub(crate) use log::{RunOutcome, is_logged};
use omni_agent::Timestamp;
pub use run::RunBody;
pub(crate) use run::{RunItem, RunRef, statuses};
use serde::{Serialize, Serializer};
pub use session::{SessionBody, Spending, TranscriptBody};
use utoipa::ToSchema;
use utoipa::openapi::{Object, ObjectBuilder, Type};

/// An instant in RFC 3339, to the millisecond, in UTC.
#[derive(Clone, Copy, Debug, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub(crate) struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The format has no later time, and an imported journal may hold any number.
        const END_OF_9999: Timestamp = 253_402_300_799_999;
        let time = UNIX_EPOCH + Duration::from_millis(self.0.min(END_OF_9999));
        serializer.collect_str(&humantime::format_rfc3339_millis(time))
    }
}

/// Appends `value` as one line of JSON.
pub(crate) fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    // Only a map key that is not a string can fail here, and these shapes have none.
    let _ = serde_json::to_writer(out, value);
}

/// The schema of a runtime enum, which knows nothing of OpenAPI.
pub(crate) fn one_of(names: &[&str]) -> Object {
    ObjectBuilder::new().schema_type(Type::String).enum_values(Some(names.iter().copied())).build()
}

#[cfg(test)]
mod tests;
