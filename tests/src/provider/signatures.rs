//! Signed reasoning. A client may leave out all of a reply's, but what it sends must be as it came.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use omni_config::Wire;

use super::Request;
use super::dialect::{self, Fault};
use super::fields::require;

/// The order of the parts of an assistant's turn, and what is signed in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Outline(Vec<Mark>);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Mark {
    Thought { signature: String, text: Option<String> },
    Text { signature: Option<String> },
    Call { signature: Option<String> },
}

impl Mark {
    pub(super) fn thought(signature: &str, text: Option<&str>) -> Self {
        Self::Thought { signature: signature.into(), text: text.map(Into::into) }
    }
}

impl Outline {
    pub(super) fn push(&mut self, mark: Mark) {
        self.0.push(mark);
    }

    /// Text counts as one part however it is divided, and white space as none.
    pub(super) fn text(&mut self, text: &str, signature: Option<&str>) {
        let signature = signature.map(Into::into);
        match self.0.last_mut() {
            _ if signature.is_none() && text.trim().is_empty() => {}
            Some(Mark::Text { signature: last @ None }) => *last = signature,
            _ => self.push(Mark::Text { signature }),
        }
    }

    pub(super) fn signatures(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|mark| match mark {
            Mark::Thought { signature, .. } => Some(signature),
            Mark::Text { signature } | Mark::Call { signature } => signature.as_ref(),
        })
    }
}

/// What the server has signed.
#[derive(Default)]
pub(super) struct Signatures {
    pub(super) in_order: Vec<String>,
    replies: HashMap<String, Arc<Signed>>,
}

struct Signed {
    outline: Outline,
    /// What the reply answered.
    request: Arc<Request>,
    prompt: Vec<String>,
}

impl Signatures {
    pub(super) fn note(&mut self, request: &Arc<Request>, outline: Outline) {
        if outline.signatures().next().is_none() {
            return;
        }
        let signed = Arc::new(Signed { outline, request: request.clone(), prompt: binding(request) });
        for signature in signed.outline.signatures() {
            self.in_order.push(signature.clone());
            self.replies.insert(signature.clone(), signed.clone());
        }
    }

    /// From now on, nothing that has been signed so far is valid.
    pub(super) fn revoke(&mut self) {
        self.replies.clear();
    }

    pub(super) fn check(&self, request: &Request) -> Result<(), String> {
        let invalid =
            |why: String| format!("{} ({why})", dialect::of(request.wire()).describe(Fault::Signature).1);
        let prompt = binding(request);
        let mut seen = HashSet::new();
        for (turn, outline) in &request.outlines {
            for signature in outline.signatures() {
                let unknown = || invalid(format!("{signature:?} is not ours"));
                let signed = self.replies.get(signature).ok_or_else(unknown)?;
                require(seen.insert(signature), || invalid(format!("{signature} is sent twice")))?;
                let author = (signed.request.wire(), &signed.request.model);
                require(author == (request.wire(), &request.model), || {
                    invalid(format!("its author is {author:?}"))
                })?;
                require(*outline == signed.outline, || {
                    invalid(format!("{:?} came back as {outline:?}", signed.outline))
                })?;
                let in_place = *turn == signed.request.turns.len() && prompt.starts_with(&signed.prompt);
                require(in_place || prompt.is_empty(), || {
                    format!("The `thinking` block {signature} is bound to a different conversation")
                })?;
            }
        }
        Ok(())
    }
}

/// What a reply to `request` is bound to. Only Anthropic binds.
fn binding(request: &Request) -> Vec<String> {
    if request.wire() == Wire::Messages { request.prompt() } else { Vec::new() }
}
