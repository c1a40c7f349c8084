//! A reply while it is being written.

use omni_core::{Deltas, Finish, Json, RawCall, Reply, Usage};

use crate::fault::{Fault, Limit};
use crate::layout::{Form, Layout, Part};
use crate::reader::Stage;

/// The most bytes of text, thinking and calls in one reply.
pub(crate) const MAX_REPLY_BYTES: usize = 16 << 20;
/// The most calls in one reply. The agent runs fewer, and tells the model about the rest.
pub(crate) const MAX_CALLS: usize = 4096;
/// The most blocks or items in one reply.
pub(crate) const MAX_PARTS: usize = 2 * MAX_CALLS;

/// Passes text on as it comes, and keeps the reply within its limits.
pub(crate) struct Draft<'a> {
    reply: Reply,
    deltas: &'a dyn Deltas,
    size: usize,
    parts: usize,
    stage: Stage,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(deltas: &'a dyn Deltas) -> Self {
        Self { reply: Reply::default(), deltas, size: 0, parts: 0, stage: Stage::Writing }
    }

    /// The bytes that the model has written.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn stage(&self) -> Stage {
        self.stage
    }

    pub(crate) fn text(&mut self, delta: &str) -> Result<(), Fault> {
        if !delta.is_empty() {
            self.count(delta.len())?;
            self.reply.text.push_str(delta);
            self.deltas.text(delta);
        }
        Ok(())
    }

    pub(crate) fn thinking(&mut self, delta: &str) -> Result<(), Fault> {
        if !delta.is_empty() {
            self.count(delta.len())?;
            self.reply.thinking.push_str(delta);
            self.deltas.thinking(delta);
        }
        Ok(())
    }

    pub(crate) fn reply(&self) -> &Reply {
        &self.reply
    }

    pub(crate) fn calls(&self) -> &[RawCall] {
        &self.reply.calls
    }

    /// Adds each part of `more` to the call at `position`, or to a new call if there is none there.
    pub(crate) fn extend_call(&mut self, position: usize, more: CallParts) -> Result<(), Fault> {
        let opaque_size = more.opaque.as_ref().map_or(0, |opaque| opaque.as_str().len());
        self.count(more.id.len() + more.name.len() + more.arguments.len() + opaque_size)?;
        let calls = &mut self.reply.calls;
        let call = match calls.get_mut(position) {
            Some(call) => call,
            None if position >= MAX_CALLS => return Err(Fault::TooLarge(Limit::Calls)),
            None => calls.push_mut(RawCall::default()),
        };
        call.id.push_str(more.id);
        call.name.push_str(more.name);
        call.arguments.push_str(more.arguments);
        call.opaque = more.opaque.or(call.opaque.take());
        Ok(())
    }

    /// Counts a new block or item, of which the decoder keeps `bytes`. Even an empty one is progress.
    pub(crate) fn add_part(&mut self, bytes: usize) -> Result<(), Fault> {
        self.parts += 1;
        if self.parts > MAX_PARTS { Err(Fault::TooLarge(Limit::Parts)) } else { self.count(bytes.max(1)) }
    }

    /// Sets what the wire wants back with this reply, once its text and thinking are whole.
    pub(crate) fn lay_out(&mut self, form: Form, parts: Vec<Part<Json>>) {
        Layout::store(form, parts, &mut self.reply);
    }

    pub(crate) fn usage(&mut self, usage: Usage) {
        self.reply.usage = usage;
    }

    /// Says why the model stopped. A plain stop does not hide an earlier cut or refusal.
    pub(crate) fn finish(&mut self, finish: Finish) {
        if finish != Finish::Stop {
            self.reply.finish = finish;
        }
        self.stage = self.stage.max(Stage::Finished);
    }

    /// Takes the wire's last event. Some servers never say why the model stopped, so any content will do.
    pub(crate) fn close(&mut self) -> Result<(), Fault> {
        if self.stage == Stage::Writing && self.size == 0 {
            return Err(Fault::EndedEarly);
        }
        self.stage = Stage::Closed;
        Ok(())
    }

    pub(crate) fn into_reply(self) -> Reply {
        self.reply
    }

    /// Counts bytes that the model has written, towards the limit and as progress.
    pub(crate) fn count(&mut self, bytes: usize) -> Result<(), Fault> {
        if bytes > 0 {
            // A model that writes on had not finished, whatever the server said.
            self.stage = Stage::Writing;
        }
        self.size += bytes;
        if self.size > MAX_REPLY_BYTES { Err(Fault::TooLarge(Limit::Reply)) } else { Ok(()) }
    }
}

/// What one event adds to a call.
#[derive(Default)]
pub(crate) struct CallParts<'a> {
    pub(crate) id: &'a str,
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a str,
    pub(crate) opaque: Option<Json>,
}
