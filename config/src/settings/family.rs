//! Settings whose names hold a name of the user's choice, such as `LLM_PROVIDERS_ACME_BASE_URL`.

use super::Declaration;
use super::llm::{MODELS, PROVIDERS};

pub(crate) struct Family {
    pub(crate) prefix: &'static str,
    pub(crate) fields: &'static [&'static str],
    pub(crate) declared: fn() -> Vec<Declaration>,
}

impl Family {
    /// The family that a name starts like, in any case.
    pub(crate) fn of(name: &str) -> Option<&'static Self> {
        [&PROVIDERS, &MODELS].into_iter().find(|family| {
            name.get(..family.prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(family.prefix))
        })
    }

    /// The member and the field of a folded name.
    pub(crate) fn split<'a>(&self, name: &'a str) -> Option<(&'a str, &'static str)> {
        let rest = name.strip_prefix(self.prefix)?;
        self.fields.iter().find_map(|field| Some((rest.strip_suffix(field)?.strip_suffix('_')?, *field)))
    }
}

/// A name as a variable can spell it: `openai/gpt-4.1` is `OPENAI_GPT_4_1`.
pub(crate) fn fold(name: &str) -> String {
    name.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_")
}
