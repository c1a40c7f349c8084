//! Text to tokens and back, in the ChatML format.

use omni_core::{Code, Error, Result};
use tokenizers::Tokenizer;

use crate::prompt::Turn;
use crate::unusable;

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    turn_start: u32,
    turn_end: u32,
    /// Bounds the bytes in a token, so that a huge text can be judged without being tokenised.
    longest_token: usize,
}

pub(crate) fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::ModelFailed, format!("The local model failed: {cause}. Check the model in LLM_MODEL."))
}

impl Vocabulary {
    pub(crate) fn parse(json: &str) -> Result<Self> {
        let malformed = |e| unusable(format!("tokenizer.json is malformed ({e})"));
        let mut tokenizer = Tokenizer::from_bytes(json).map_err(malformed)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(malformed)?;
        // Text that spells a special token stays text.
        tokenizer.set_encode_special_tokens(true);
        let special = |name| {
            let id = tokenizer.token_to_id(name);
            id.filter(|_| tokenizer.get_added_vocabulary().is_special_token(name)).ok_or_else(|| {
                unusable(format!("it is not a ChatML model, as it has no special token {name}"))
            })
        };
        let (turn_start, turn_end) = (special("<|im_start|>")?, special("<|im_end|>")?);
        let longest_token = tokenizer.get_vocab(true).keys().map(String::len).max().unwrap_or(0);
        Ok(Self { tokenizer, turn_start, turn_end, longest_token })
    }

    /// The tokens of `turns` and the start of the assistant's turn, or `None` if they exceed `limit`.
    pub(crate) fn encode(&self, turns: &[Turn], limit: usize) -> Result<Option<Vec<u32>>> {
        let newline = self.tokens("\n")?;
        let mut tokens = Vec::new();
        for Turn { role, text } in turns {
            if tokens.len() > limit || text.len() > limit * self.longest_token {
                return Ok(None);
            }
            tokens.push(self.turn_start);
            tokens.extend(self.tokens(&format!("{role}\n{text}"))?);
            tokens.push(self.turn_end);
            tokens.extend(&newline);
        }
        tokens.push(self.turn_start);
        tokens.extend(self.tokens("assistant\n")?);
        Ok((tokens.len() <= limit).then_some(tokens))
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.tokenizer.encode_fast(text, false).map_err(failed)?.get_ids().to_vec())
    }

    /// As much of the start of `text` as `limit` tokens hold.
    pub(crate) fn head<'a>(&self, text: &'a str, limit: usize) -> Result<&'a str> {
        let text = &text[..text.floor_char_boundary(limit * self.longest_token)];
        let encoding = self.tokenizer.encode(text, false).map_err(failed)?;
        let end = encoding.get_offsets().get(limit).map_or(text.len(), |&(start, _)| start);
        Ok(&text[..text.floor_char_boundary(end)])
    }

    pub(crate) fn ends_turn(&self, token: u32) -> bool {
        token == self.turn_end || token == self.turn_start
    }

    /// Turns tokens into text one by one, holding a character back until it is whole.
    pub(crate) fn decoder(&self) -> impl FnMut(u32) -> Result<String> {
        let mut stream = self.tokenizer.decode_stream(true);
        move |token| Ok(stream.step(token).map_err(failed)?.unwrap_or_default())
    }
}
