//! A reply while it is being written.

use omni_core::{Deltas, Finish, Json, RawCall, Reply, Usage};

use crate::fault::{Fault, Limit};
use crate::reader::Stage;

/// The most bytes of text, thinking and calls in one reply.
pub(crate) const MAX_REPLY_BYTES: usize = 16 << 20;
/// The most calls in one reply. The agent runs fewer, and tells the model about the rest.
pub(crate) const MAX_CALLS: usize = 4096;

/// Passes text on as it comes, and keeps the reply within its limits.
pub(crate) struct Draft<'a> {
    reply: Reply,
    deltas: &'a dyn Deltas,
    size: usize,
    stage: Stage,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(deltas: &'a dyn Deltas) -> Self {
        Self { reply: Reply::default(), deltas, size: 0, stage: Stage::Writing }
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
            self.grow(delta.len())?;
            self.reply.text.push_str(delta);
            self.deltas.text(delta);
        }
        Ok(())
    }

    pub(crate) fn thinking(&mut self, delta: &str) -> Result<(), Fault> {
        if !delta.is_empty() {
            self.grow(delta.len())?;
            self.reply.thinking.push_str(delta);
            self.deltas.thinking(delta);
        }
        Ok(())
    }

    pub(crate) fn calls(&self) -> &[RawCall] {
        &self.reply.calls
    }

    /// Adds each part of `more` to the call at `position`, or to a new call if there is none there.
    pub(crate) fn extend_call(&mut self, position: usize, more: CallParts) -> Result<(), Fault> {
        let opaque_size = more.opaque.as_ref().map_or(0, |opaque| opaque.as_str().len());
        self.grow(more.id.len() + more.name.len() + more.arguments.len() + opaque_size)?;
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

    /// Sets what the wire wants back with this reply, unless that is set already.
    pub(crate) fn opaque(&mut self, make: impl FnOnce() -> Json) {
        self.reply.opaque.get_or_insert_with(make);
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

    fn grow(&mut self, bytes: usize) -> Result<(), Fault> {
        if bytes > 0 {
            // A model that writes on had not finished, whatever the server said.
            self.stage = Stage::Writing;
        }
        self.size += bytes;
        if self.size > MAX_REPLY_BYTES { Err(Fault::TooLarge(Limit::Reply)) } else { Ok(()) }
    }
}

/// What one event adds to a call.
pub(crate) struct CallParts<'a> {
    pub(crate) id: &'a str,
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a str,
    pub(crate) opaque: Option<Json>,
}
