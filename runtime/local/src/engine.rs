//! A loaded model, and the loop that generates its tokens.

use std::ops::ControlFlow;

use omni_core::{Code, Error, Finish, ModelRequest, Reply, Result, Usage};

use crate::config::Config;
use crate::gguf::{CONFIG_KEY, Gguf, TOKENIZER_KEY};
use crate::llama::{KvCache, Llama};
use crate::prompt::View;
use crate::respond::{Generate, respond};
use crate::vocabulary::{Vocabulary, failed};
use crate::worker::Abandoned;

/// Ends a reply that has fallen into a loop, as those of small models do.
const MAX_REPLY_TOKENS: u64 = 1024;

pub(crate) struct Engine {
    llama: Llama,
    vocabulary: Vocabulary,
    /// One for each view, so that neither evicts the other.
    choosing: KvCache,
    answering: KvCache,
}

impl Engine {
    pub(crate) fn load(mut gguf: Gguf, abandoned: Abandoned) -> Result<Self> {
        let vocabulary = Vocabulary::parse(gguf.text(TOKENIZER_KEY))?;
        let llama =
            Llama::load(Config::parse(gguf.text(CONFIG_KEY))?, &mut gguf, abandoned).map_err(failed)?;
        Ok(Self { llama, vocabulary, choosing: KvCache::default(), answering: KvCache::default() })
    }

    pub(crate) fn reply(
        &mut self,
        request: &ModelRequest,
        emit: &dyn Fn(&str),
        abandoned: Abandoned,
    ) -> Result<Reply> {
        abandoned.check().map_err(failed)?;
        let mut step = Step { engine: self, request, abandoned, usage: Usage::default() };
        let reply = respond(request, &mut step, emit)?;
        Ok(Reply { usage: step.usage, ..reply })
    }
}

/// The work on one request.
struct Step<'a> {
    engine: &'a mut Engine,
    request: &'a ModelRequest,
    abandoned: Abandoned<'a>,
    usage: Usage,
}

impl Generate for Step<'_> {
    fn generate(&mut self, view: View, take: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<Finish> {
        let Engine { llama, vocabulary, choosing, answering } = &mut *self.engine;
        let cache = match view {
            View::Choosing => choosing,
            View::Answering => answering,
        };
        let window = llama.config.window();
        let turns = view.turns(&self.request.prefix, &self.request.messages, vocabulary)?;
        let prompt = vocabulary.encode(&turns, window.saturating_sub(1))?.ok_or_else(|| overflow(window))?;
        let cached = cache.rewind_for(&prompt);
        // The input is that of the last pass alone, since callers size the context by it.
        self.usage.input_tokens = prompt.len() as u64;
        self.usage.cache_read_tokens = cached as u64;

        let allowed =
            self.request.max_output_tokens.map_or(MAX_REPLY_TOKENS, |max| max.min(MAX_REPLY_TOKENS));
        let room = allowed.saturating_sub(self.usage.output_tokens).min((window - prompt.len()) as u64);
        let mut decode = vocabulary.decoder();
        let mut unread = prompt[cached..].to_vec();
        for _ in 0..room {
            let scores = llama.read(cache, &unread, self.abandoned);
            let token = scores.and_then(|scores| scores.argmax(0)?.to_scalar()).map_err(failed)?;
            self.usage.output_tokens += 1;
            if vocabulary.ends_turn(token) || take(&decode(token)?).is_break() {
                return Ok(Finish::Stop);
            }
            unread = vec![token];
        }
        Ok(Finish::Length)
    }
}

fn overflow(window: usize) -> Error {
    Error::new(
        Code::ContextOverflow,
        format!(
            "The conversation exceeds the local model's window of {window} tokens. Shorten the message, start \
             a new session, or set LLM_MODEL to a larger model."
        ),
    )
}
