//! Paging through lists with an opaque cursor.

use std::num::NonZeroUsize;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::error::{Result, invalid};
use crate::wire::write_json;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Page {
    /// The most items to return: 50 by default, and never more than 200.
    #[param(value_type = Option<usize>, minimum = 1)]
    limit: Option<NonZeroUsize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

impl Page {
    /// One more than the page holds, which shows whether another page follows.
    pub(super) fn items_to_fetch(&self) -> usize {
        self.limit.map_or(DEFAULT_LIMIT, NonZeroUsize::get).min(MAX_LIMIT) + 1
    }

    /// The position of the last item of the page before.
    pub(super) fn after<P: DeserializeOwned>(&self) -> Result<Option<P>> {
        let Some(cursor) = &self.cursor else { return Ok(None) };
        let json = BASE64_URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
        serde_json::from_slice(&json).map_err(|_| invalid("cursor must be the next_cursor of this list"))
    }

    /// Cuts what was fetched down to the page, and returns the cursor of the next.
    pub(super) fn cut<T, P: Serialize>(&self, items: &mut Vec<T>, position: fn(&T) -> P) -> Option<String> {
        if items.len() < self.items_to_fetch() {
            return None;
        }
        items.pop();
        let mut json = Vec::new();
        write_json(&mut json, &position(items.last()?));
        Some(BASE64_URL_SAFE_NO_PAD.encode(json))
    }
}
