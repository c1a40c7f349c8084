//! Rewrites `data/models.tsv` from LiteLLM's `model_prices_and_context_window.json`:
//!
//! ```sh
//! cargo run -p omni-config --example refresh_catalogue -- FILE
//! ```
//!
//! The lines are sorted, and their columns are separated by tabs. An unknown value is empty.
//!
//! | Column | Holds |
//! | --- | --- |
//! | 1 | `provider/model`, in lower case and with `-` for `.` |
//! | 2, 3 | The most input tokens and output tokens |
//! | 4 to 7 | US dollars per million tokens: input, output, cache read, cache write |
//! | 8 | `i`mage, `a`udio, `v`ideo, `r`easoning, `t`emperature; in upper case if the model lacks it |
//! | 9, 10 | The day of its retirement, and its successor |

use std::collections::BTreeMap;
use std::error::Error;
use std::{env, fs, iter};

use serde_json::{Map, Value};

type Table = Map<String, Value>;

/// Providers whose entries are kept so well that a missing ability is one that the model lacks.
const COMPLETE: [&str; 5] = ["anthropic", "openai", "xai", "deepseek", "groq"];
/// A whole table has thousands, so fewer means that this is another file.
const MIN_MODELS: usize = 500;

fn main() -> Result<(), Box<dyn Error>> {
    let source = env::args().nth(1).ok_or("name LiteLLM's model_prices_and_context_window.json")?;
    let bytes = fs::read(&source).map_err(|error| format!("cannot read {source}: {error}"))?;
    let table: Table =
        serde_json::from_slice(&bytes).map_err(|error| format!("{source} is not a JSON object: {error}"))?;
    let lines: BTreeMap<_, _> = table
        .keys()
        .filter_map(|name| Model::find(&table, name))
        .map(|model| (model.key(), model.columns(&table)))
        .collect();
    if lines.len() < MIN_MODELS {
        return Err(format!("{source} has only {} chat models, so nothing was written", lines.len()).into());
    }
    let text: String = lines.iter().map(|(key, columns)| format!("{key}\t{columns}\n")).collect();
    fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/data/models.tsv"), &text)?;
    println!("{} models, {} bytes", lines.len(), text.len());
    Ok(())
}

#[derive(Clone, Copy)]
struct Model<'a> {
    provider: &'static str,
    name: &'a str,
    facts: &'a Value,
}

impl<'a> Model<'a> {
    /// `None` unless it is a chat model that a preset can reach.
    fn find(table: &'a Table, full_name: &'a str) -> Option<Self> {
        let facts = table.get(full_name)?;
        let their_provider = facts["litellm_provider"].as_str()?;
        let provider = omni_config::provider_name(their_provider)?;
        let name = match full_name.split_once('/') {
            Some((prefix, name)) if omni_config::provider_name(prefix) == Some(provider) => name,
            _ => full_name,
        };
        let is_reached = match their_provider {
            // Its `bedrock` is the Converse API, and Ollama's window is the server's.
            "bedrock" | "ollama" => false,
            // The rest are prices by region, and for fine-tuning.
            "azure" | "bedrock_mantle" | "openai" => !name.contains(['/', ':']),
            _ => true,
        };
        let is_chat = matches!(facts["mode"].as_str()?, "chat" | "responses")
            && lists(&facts["supported_output_modalities"], "text") != Some(false);
        let is_one_word = name.bytes().all(|byte| byte.is_ascii_graphic());
        (is_reached && is_chat && is_one_word).then_some(Self { provider, name, facts })
    }

    fn key(&self) -> String {
        format!("{}/{}", self.provider, self.name).to_lowercase().replace('.', "-")
    }

    fn columns(&self, table: &'a Table) -> String {
        let limits = ["max_input_tokens", "max_output_tokens"]
            .map(|field| self.facts[field].as_f64().filter(|tokens| *tokens >= 256.0).map(f64::floor));
        let numbers = limits.into_iter().chain(self.prices());
        let numbers = numbers.map(|number| number.map(|number| number.to_string()).unwrap_or_default());
        let retirement = [self.last_day(), self.last_day().and(self.successor(table))];
        let columns: Vec<_> = numbers
            .chain([self.abilities()])
            .chain(retirement.map(|text| text.unwrap_or_default().to_owned()))
            .collect();
        columns.join("\t").trim_end().to_owned()
    }

    /// The first tier's. A price of nothing is often a placeholder, and would switch off a money budget.
    fn prices(&self) -> [Option<f64>; 4] {
        let tier = self.facts["tiered_pricing"].get(0).unwrap_or(self.facts);
        let fields = [
            "input_cost_per_token",
            "output_cost_per_token",
            "cache_read_input_token_cost",
            "cache_creation_input_token_cost",
        ];
        let per_million = |dollars: f64| (dollars * 1e12).round() / 1e6;
        let prices =
            fields.map(|field| tier[field].as_f64().filter(|dollars| *dollars > 0.0).map(per_million));
        if matches!(prices, [Some(_), Some(_), ..]) { prices } else { [None; 4] }
    }

    fn abilities(&self) -> String {
        let flag = |field: &str| self.facts[field].as_bool();
        let when_missing = COMPLETE.contains(&self.provider).then_some(false);
        let takes =
            |field, kind| flag(field).or(lists(&self.facts["supported_modalities"], kind)).or(when_missing);
        let reasoning = flag("supports_reasoning").or(when_missing);
        // OpenAI's models refuse a temperature while they reason.
        let refuses_temperature = matches!(self.provider, "openai" | "azure")
            && reasoning == Some(true)
            && self.facts["default_reasoning_effort"] != "none";
        [
            ('i', takes("supports_vision", "image")),
            ('a', takes("supports_audio_input", "audio")),
            ('v', takes("supports_video_input", "video")),
            ('r', reasoning),
            ('t', flag("supports_sampling_params").or(refuses_temperature.then_some(false))),
        ]
        .into_iter()
        .filter_map(|(letter, has)| Some(if has? { letter } else { letter.to_ascii_uppercase() }))
        .collect()
    }

    fn last_day(&self) -> Option<&'a str> {
        self.facts["deprecation_date"].as_str()
    }

    /// The first model in the line of successors that has no last day itself.
    fn successor(&self, table: &'a Table) -> Option<&'a str> {
        let next = |model: &Self| Self::find(table, model.facts["successor_model"].as_str()?);
        // The bound ends a line that runs in a circle.
        let mut line = iter::successors(next(self), next).take(16);
        line.find(|model| model.provider == self.provider && model.last_day().is_none())
            .map(|model| model.name)
    }
}

/// `None` if there is no list.
fn lists(list: &Value, item: &str) -> Option<bool> {
    Some(list.as_array()?.iter().any(|found| found == item))
}
