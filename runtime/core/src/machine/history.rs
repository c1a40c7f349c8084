//! The messages that a model is given, and what is known of their size.

use std::sync::Arc;

use super::estimate_tokens;
use crate::Message;
use crate::journal::{Compaction, Summary};

/// Clones share the messages.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub messages: Arc<Vec<Message>>,
    /// Where the present task begins.
    pub task_start: usize,
    /// Where the summary of earlier work is. It has the user's role, but the user did not say it.
    pub summary_at: Option<usize>,
    /// See [`crate::ModelRequest::rebased`].
    pub rebased: usize,
    /// A number of messages, and the tokens that they and the prefix were last counted at.
    pub counted: Option<(usize, u64)>,
    uncounted_bytes: usize,
}

impl History {
    pub(super) fn push(&mut self, message: Message) {
        self.uncounted_bytes += message.size();
        Arc::make_mut(&mut self.messages).push(message);
    }

    /// The last count, plus a bound on what has been added since.
    pub(super) fn tokens(&self, prefix_bytes: impl FnOnce() -> usize) -> u64 {
        match self.counted {
            Some((_, tokens)) => tokens.saturating_add(estimate_tokens(self.uncounted_bytes)),
            None => estimate_tokens(self.uncounted_bytes + prefix_bytes()),
        }
    }

    /// The messages that no model has replied to.
    pub fn fresh(&self) -> &[Message] {
        let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
        self.messages.rsplit(is_reply).next().unwrap_or_default()
    }

    pub(super) fn rebase(&mut self) {
        self.rebased = self.messages.len();
    }

    /// Takes back the present task's input. The journal still has it.
    pub(super) fn retract_task(&mut self) {
        Arc::make_mut(&mut self.messages).truncate(self.task_start);
        self.rebased = self.rebased.min(self.messages.len());
        self.counted = None;
        self.uncounted_bytes = self.messages.iter().map(Message::size).sum();
    }

    pub(super) fn drop_fresh_media(&mut self) {
        let fresh = self.fresh().len();
        Arc::make_mut(&mut self.messages)
            .iter_mut()
            .rev()
            .take(fresh)
            .for_each(|m| m.retain_media(|_| false));
    }

    pub fn compact(&mut self, compaction: &Compaction) {
        for (position, content) in &compaction.replaced {
            if let Some(Message::Tool(result)) = Arc::make_mut(&mut self.messages).get_mut(*position) {
                (result.content, result.media) = (content.clone(), Vec::new());
            }
        }
        if let Some(summary) = &compaction.summary {
            self.summarise(summary);
        }
        if compaction.changes_history() {
            self.rebase();
        }
        self.count(compaction.tokens_after);
    }

    fn summarise(&mut self, Summary { through, kept, text }: &Summary) {
        let mut messages: Vec<_> =
            kept.iter().filter_map(|position| self.messages.get(*position)).cloned().collect();
        self.summary_at = Some(messages.len());
        messages.push(Message::User(text.clone().into()));
        self.task_start = match self.task_start.checked_sub(*through) {
            Some(in_tail) => messages.len() + in_tail,
            None => kept.iter().filter(|position| **position < self.task_start).count(),
        };
        messages.extend(self.messages.iter().skip(*through).cloned());
        self.messages = Arc::new(messages);
    }

    pub(super) fn count(&mut self, tokens: u64) {
        self.counted = Some((self.messages.len(), tokens));
        self.uncounted_bytes = 0;
    }
}
