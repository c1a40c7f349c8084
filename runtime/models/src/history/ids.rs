//! Gives each tool call an id that the provider takes and that no earlier call has.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use omni_core::{CallId, ToolCall, fingerprint};

/// The longest id that Chat Completions takes. The other wires take 64 bytes.
const MAX_ID_BYTES: usize = 40;
const MISTRAL_ID_BYTES: usize = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IdRule {
    /// Letters, digits, `_` and `-`.
    Plain,
    /// The same, or any id that the model itself gave. Some models read a meaning into theirs.
    PlainOrOwn,
    /// Nine letters or digits.
    Nine,
}

pub(super) struct Ids<'a> {
    rule: IdRule,
    taken: HashSet<Cow<'a, str>>,
    /// The calls whose results are still to come.
    open: VecDeque<(&'a CallId, Cow<'a, str>)>,
}

impl<'a> Ids<'a> {
    pub(super) fn new(rule: IdRule, messages: usize) -> Self {
        Self { rule, taken: HashSet::with_capacity(messages / 2), open: VecDeque::new() }
    }

    /// The provider's id if it will do, else ours, else one made from ours.
    pub(super) fn of_call(&mut self, call: &'a ToolCall, own: bool) -> Cow<'a, str> {
        let theirs = call.provider_id.as_ref().map(|id| id.decode());
        let mut is_trusted = own && self.rule == IdRule::PlainOrOwn && theirs.is_some();
        let mut id = theirs.unwrap_or(call.id.as_str().into());
        let mut attempts = 0;
        while !((is_trusted || self.rule.allows(&id)) && self.taken.insert(id.clone())) {
            id = match attempts {
                0 => call.id.as_str().into(),
                _ => fingerprint(format!("{} {attempts}", call.id))[..MISTRAL_ID_BYTES].to_owned().into(),
            };
            (is_trusted, attempts) = (false, attempts + 1);
        }
        self.open.push_back((&call.id, id.clone()));
        id
    }

    pub(super) fn of_result(&mut self, call: &'a CallId) -> Cow<'a, str> {
        let position = self.open.iter().position(|(open, _)| *open == call);
        position.and_then(|position| self.open.remove(position)).map_or(call.as_str().into(), |(_, id)| id)
    }
}

impl IdRule {
    fn allows(self, id: &str) -> bool {
        match self {
            Self::Nine => id.len() == MISTRAL_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            Self::Plain | Self::PlainOrOwn => {
                (1..=MAX_ID_BYTES).contains(&id.len())
                    && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
            }
        }
    }
}
