//! Measures the default model: `cargo run --release -p omni-local --example speed -- CACHE_FOLDER`.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use omni_core::{Deltas, Message, Model, ModelRequest, Prefix};
use omni_local::{LocalModel, SYSTEM_PROMPT};

const LICENCE: &str = include_str!("../../../LICENSE");

#[derive(Default)]
struct FirstText(OnceLock<Instant>);

impl Deltas for FirstText {
    fn text(&self, _: &str) {
        self.0.get_or_init(Instant::now);
    }

    fn thinking(&self, _: &str) {}
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = LocalModel::new(None, std::env::args().nth(1).ok_or("name a cache folder")?)?;
    let start = Instant::now();
    model.prepare().await?;
    println!("ready after {:.1?}", start.elapsed());

    let request = ModelRequest {
        session: serde_json::from_str(r#""speed""#)?,
        prefix: Arc::new(Prefix::new(SYSTEM_PROMPT.into(), Vec::new())),
        messages: Arc::new(vec![Message::User(format!("{LICENCE}\nExplain each paragraph.").into())]),
        max_output_tokens: Some(64),
        options: Default::default(),
        estimated_tokens: 0,
        rebased: 0,
    };
    let (start, first) = (Instant::now(), FirstText::default());
    let usage = model.reply(request, &first).await?.usage;
    let first = *first.0.get().ok_or("the model wrote nothing")?;
    for (what, tokens, time) in
        [("read", usage.input_tokens, first - start), ("wrote", usage.output_tokens - 1, first.elapsed())]
    {
        println!("{what} {tokens} tokens, {:.1} a second", tokens as f64 / time.as_secs_f64());
    }
    Ok(())
}
