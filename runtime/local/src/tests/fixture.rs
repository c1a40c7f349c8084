//! A tiny model with random weights, and conversations to put to it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use candle_core::{DType, Device, Tensor};
use omni_core::{
    AssistantMessage, CallId, Json, Message, ModelRequest, Prefix, ToolCall, ToolMessage, ToolSpec,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use crate::config::Config;
use crate::gguf::Gguf;
use crate::vocabulary::Vocabulary;
use crate::{LocalModel, Stage};

pub(super) const TURN_START: u32 = 256;
pub(super) const TURN_END: u32 = 257;
pub(super) const WINDOW: usize = 512;

/// One token for each byte, and the two of ChatML.
pub(super) fn tokenizer() -> String {
    let mut alphabet: Vec<_> = ByteLevel::alphabet().into_iter().collect();
    alphabet.sort_unstable();
    let vocab: HashMap<_, _> = alphabet.iter().map(char::to_string).zip(0..).collect();
    let special = |id, content| {
        json!({"id": id, "content": content, "special": true, "single_word": false, "lstrip": false,
               "rstrip": false, "normalized": false})
    };
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true});
    json!({
        "added_tokens": [special(TURN_START, "<|im_start|>"), special(TURN_END, "<|im_end|>")],
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
    })
    .to_string()
}

pub(super) fn vocabulary() -> Vocabulary {
    Vocabulary::parse(&tokenizer()).unwrap()
}

pub(super) fn config() -> Value {
    json!({
        "model_type": "llama", "vocab_size": 258, "hidden_size": 32, "intermediate_size": 32,
        "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
        "max_position_embeddings": WINDOW, "rms_norm_eps": 1e-5, "rope_theta": 100, "rope_scaling": null,
    })
}

pub(super) type Stages = Arc<Mutex<Vec<Stage>>>;

pub(super) fn watched(model: LocalModel) -> (LocalModel, Stages) {
    let stages = Stages::default();
    let seen = stages.clone();
    (model.with_progress(move |stage| seen.lock().unwrap().push(stage)), stages)
}

pub(super) fn has_quantised(stages: &Stages) -> bool {
    stages.lock().unwrap().iter().any(|stage| matches!(stage, Stage::Quantising { .. }))
}

pub(super) struct Tiny {
    pub folder: PathBuf,
    pub cache: PathBuf,
    pub weights: HashMap<String, Tensor>,
    _root: TempDir,
}

impl Tiny {
    pub(super) fn new() -> Self {
        let root = TempDir::new().unwrap();
        let (folder, cache) = (root.path().join("tiny model"), root.path().join("cache"));
        fs::create_dir(&folder).unwrap();
        let mut tiny = Self { folder, cache, weights: HashMap::new(), _root: root };
        tiny.write("config.json", config());
        tiny.write("tokenizer.json", tokenizer());
        tiny.randomise(1);
        tiny
    }

    pub(super) fn write(&self, name: &str, text: impl ToString) {
        fs::write(self.folder.join(name), text.to_string()).unwrap();
    }

    pub(super) fn randomise(&mut self, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        for (name, shape) in Config::parse(&config().to_string()).unwrap().tensors() {
            let centre = if shape.len() == 1 { 1.0 } else { 0.0 };
            let values = (0..shape.iter().product()).map(|_: usize| centre + 0.7 * (random.f32() - 0.5));
            let tensor = Tensor::from_iter(values, &Device::Cpu).unwrap().reshape(shape).unwrap();
            self.weights.insert(name, tensor.to_dtype(DType::BF16).unwrap());
        }
        candle_core::safetensors::save(&self.weights, self.folder.join("model.safetensors")).unwrap();
    }

    pub(super) fn shard(&self) {
        fs::remove_file(self.folder.join("model.safetensors")).unwrap();
        let shard_of = |name: &str| format!("part-{}.safetensors", u8::from(name.contains("mlp")));
        let map: HashMap<_, _> = self.weights.keys().map(|name| (name, shard_of(name))).collect();
        for shard in ["part-0.safetensors", "part-1.safetensors"] {
            let mut part = self.weights.clone();
            part.retain(|name, _| shard_of(name) == shard);
            candle_core::safetensors::save(&part, self.folder.join(shard)).unwrap();
        }
        self.write("model.safetensors.index.json", json!({"weight_map": map}));
    }

    pub(super) fn model(&self) -> LocalModel {
        LocalModel::new(self.folder.to_str(), &self.cache).unwrap()
    }

    /// What the cache holds, other than locks.
    pub(super) fn cached(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(&self.cache).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension() != Some(Path::new("lock").as_os_str())).collect()
    }

    pub(super) async fn gguf(&self) -> Gguf {
        self.model().prepare().await.unwrap();
        Gguf::open(&self.cached()[0]).unwrap()
    }
}

pub(super) fn read_file() -> ToolSpec {
    let parameters = json!({
        "type": "object",
        "properties": {
            "path": {"type": "string", "description": "The file. It may be relative."},
            "offset": {"type": "integer"},
        },
        "required": ["path"],
    });
    ToolSpec {
        name: "read_file".into(),
        description: "Reads a file. Lines are numbered.".into(),
        parameters: parameters.into(),
    }
}

pub(super) fn request(tools: Vec<ToolSpec>, messages: Vec<Message>) -> ModelRequest {
    ModelRequest {
        session: serde_json::from_str(r#""test""#).unwrap(),
        prefix: Arc::new(Prefix::new("Be brief.".into(), tools)),
        messages: Arc::new(messages),
        max_output_tokens: Some(12),
        options: Default::default(),
        estimated_tokens: 0,
        rebased: 0,
    }
}

pub(super) fn user(text: &str) -> Message {
    Message::User(text.into())
}

pub(super) fn assistant(text: &str) -> Message {
    Message::Assistant(AssistantMessage { text: text.into(), ..AssistantMessage::default() })
}

/// A round of `read_file` calls and its results, from each file's path and content.
pub(super) fn round(files: &[(&str, &str)]) -> Vec<Message> {
    let id = |index| CallId::of(serde_json::from_str("1").unwrap(), index);
    let calls = files.iter().enumerate().map(|(index, (path, _))| ToolCall {
        id: id(index),
        provider_id: None,
        name: "read_file".into(),
        arguments: Json::from(json!({"path": path})),
        opaque: None,
    });
    let results = files.iter().enumerate().map(|(index, (_, content))| {
        let (name, content) = ("read_file".into(), (*content).into());
        Message::Tool(ToolMessage {
            media: Vec::new(),
            id: id(index),
            provider_id: None,
            name,
            success: true,
            content,
        })
    });
    let calls =
        Message::Assistant(AssistantMessage { calls: calls.collect(), ..AssistantMessage::default() });
    [calls].into_iter().chain(results).collect()
}
