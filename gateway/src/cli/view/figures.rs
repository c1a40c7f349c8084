//! Amounts and sizes, in words.

use indicatif::{HumanBytes, HumanCount};
use omni::wire::Spending;
use omni_agent::{Event, Media, MediaSource, RunReport, media};

use crate::cli::screen::{self, plural};

/// The steps, tokens and money of these runs together.
pub(in crate::cli) fn spending<'a>(reports: impl IntoIterator<Item = &'a RunReport>) -> String {
    let Spending { steps, usage, cost_usd, lacks_a_price } = reports.into_iter().collect();
    let cost = match (lacks_a_price, cost_usd > 0.0) {
        (false, true) => format!(" · ${cost_usd:.4}"),
        (true, true) => format!(" · ${cost_usd:.4} for the models that have a price"),
        (_, false) => String::new(),
    };
    let cached = match (usage.cache_read_tokens, usage.cache_write_tokens) {
        (0, 0) => String::new(),
        (read, 0) => format!(" ({} cached)", HumanCount(read)),
        (read, written) => {
            format!(" ({} cached, {} written to the cache)", HumanCount(read), HumanCount(written))
        }
    };
    let (input, output) = (HumanCount(usage.input_tokens), HumanCount(usage.output_tokens));
    format!("{} · {input} tokens in{cached}, {output} out{cost}", plural(steps, "step"))
}

/// Stands for media in a terminal.
pub(in crate::cli) fn mention(media: &Media) -> String {
    match &media.source {
        MediaSource::Url(url) => format!("[{} at {}]", media.kind, screen::gist(&url.decode(), 16)),
        MediaSource::Data { media_type, .. } => {
            format!("[{media_type}, {}]", HumanBytes(media::length(media) as u64))
        }
    }
}

/// How much of the model's window the conversation takes, as of a run's latest event.
#[derive(Default)]
pub(super) struct Fullness {
    tokens: u64,
    window: u64,
}

impl Fullness {
    pub(super) fn observe(&mut self, event: &Event) {
        match *event {
            Event::Step { tokens, token_limit, .. } => *self = Self { tokens, window: token_limit },
            Event::Reply { usage, .. } => self.tokens = usage.total(),
            Event::Compacted { tokens_after, .. } => self.tokens = tokens_after,
            _ => {}
        }
    }

    /// `None` until a model has been asked.
    pub(super) fn describe(&self) -> Option<String> {
        let percent = self.tokens.saturating_mul(100).checked_div(self.window)?;
        Some(format!(
            "context {percent}% full · {} of {} tokens",
            HumanCount(self.tokens),
            HumanCount(self.window)
        ))
    }
}
