//! Takes thinking out of the text, for servers that leave it there between tags.

use std::mem;

use crate::draft::Draft;
use crate::fault::Fault;

pub(super) const OPEN: &str = "<think>";
pub(super) const CLOSE: &str = "</think>";
/// The most white space that may come before the opening tag.
const MAX_LEAD_BYTES: usize = 64;

/// Only a tag at the very start counts. Anywhere else, the model is writing about tags.
#[derive(Default)]
pub(super) struct Tags {
    place: Place,
    /// What may yet turn out to be a tag.
    held: String,
    pub(super) found: bool,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Start,
    Inside,
    /// In the white space after the closing tag.
    Gap,
    Text,
}

impl Tags {
    pub(super) fn feed(&mut self, delta: &str, draft: &mut Draft) -> Result<(), Fault> {
        if let Place::Text = self.place {
            return draft.text(delta);
        }
        let pending = mem::take(&mut self.held) + delta;
        let mut rest = pending.as_str();
        loop {
            let trimmed = rest.trim_start();
            (self.place, rest) = match self.place {
                Place::Start => match trimmed.strip_prefix(OPEN) {
                    _ if rest.len() - trimmed.len() > MAX_LEAD_BYTES => (Place::Text, rest),
                    Some(inside) => {
                        self.found = true;
                        (Place::Inside, inside)
                    }
                    None if OPEN.starts_with(trimmed) => break,
                    None => (Place::Text, rest),
                },
                Place::Inside => match rest.split_once(CLOSE) {
                    Some((thinking, after)) => {
                        draft.thinking(thinking)?;
                        (Place::Gap, after)
                    }
                    None => {
                        let doubtful = rest.rfind('<').filter(|at| CLOSE.starts_with(&rest[*at..]));
                        let thinking;
                        (thinking, rest) = rest.split_at(doubtful.unwrap_or(rest.len()));
                        draft.thinking(thinking)?;
                        break;
                    }
                },
                Place::Gap if trimmed.is_empty() => return Ok(()),
                Place::Gap => (Place::Text, trimmed),
                Place::Text => return draft.text(rest),
            };
        }
        self.held = rest.to_owned();
        Ok(())
    }

    /// Passes on what never became a tag.
    pub(super) fn flush(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        let held = mem::take(&mut self.held);
        if let Place::Inside = self.place { draft.thinking(&held) } else { draft.text(&held) }
    }
}
