//! Conversions between the port's values and SQLite's.

use std::str::FromStr;

use omni_core::RunStatus;
use rusqlite::Row;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;

use crate::fault::{Fault, Outcome};

/// SQLite's integers are signed. No real time or position is out of their range, so bounds are clamped.
pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(super) trait Columns {
    fn text(&self, column: usize) -> Outcome<&str>;

    fn optional_number(&self, column: usize) -> Outcome<Option<u64>>;

    fn number(&self, column: usize) -> Outcome<u64> {
        self.optional_number(column)?.ok_or_else(|| Fault::damaged("a number is missing"))
    }

    fn id<T: FromStr<Err = omni_core::Error>>(&self, column: usize) -> Outcome<T> {
        Ok(self.text(column)?.parse()?)
    }

    fn json<T: DeserializeOwned>(&self, column: usize) -> Outcome<T> {
        Ok(serde_json::from_str(self.text(column)?)?)
    }

    fn status(&self, column: usize) -> Outcome<RunStatus> {
        Ok(RunStatus::deserialize(StrDeserializer::<serde_json::Error>::new(self.text(column)?))?)
    }
}

impl Columns for Row<'_> {
    fn text(&self, column: usize) -> Outcome<&str> {
        Ok(self.get_ref(column)?.as_str()?)
    }

    fn optional_number(&self, column: usize) -> Outcome<Option<u64>> {
        self.get::<_, Option<i64>>(column)?.map(u64::try_from).transpose().map_err(Fault::damaged)
    }
}
