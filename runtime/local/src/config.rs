//! A model's `config.json`: what we accept, and the tensors that it implies.

use omni_core::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::unusable;

/// The longest input and reply together. A longer one would take minutes on a CPU.
pub(crate) const MAX_WINDOW: usize = 8192;
const MAX_LAYERS: usize = 256;
/// Q8_0 stores a row in blocks of this many weights.
const BLOCK: usize = 32;

pub(crate) const EMBEDDING: &str = "model.embed_tokens.weight";
pub(crate) const FINAL_NORM: &str = "model.norm.weight";
pub(crate) const OUTPUT: &str = "lm_head.weight";

pub(crate) fn layer_tensor(layer: usize, part: &str) -> String {
    format!("model.layers.{layer}.{part}.weight")
}

#[derive(Debug, Deserialize)]
pub(crate) struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    rope_theta: Option<f32>,
    /// Where newer files keep `rope_theta`.
    rope_parameters: Option<Rope>,
    #[serde(default)]
    pub tie_word_embeddings: bool,
}

#[derive(Debug, Deserialize)]
struct Rope {
    rope_theta: f32,
}

impl Config {
    pub(crate) fn parse(json: &str) -> Result<Self> {
        let malformed = |e| unusable(format!("config.json is malformed ({e})"));
        let fields: Value = serde_json::from_str(json).map_err(malformed)?;
        if fields["model_type"] != "llama" {
            return Err(unusable(format!("its architecture is {}, not \"llama\"", fields["model_type"])));
        }
        let supported = [
            ("/hidden_act", Value::from("silu")),
            ("/attention_bias", false.into()),
            ("/mlp_bias", false.into()),
            ("/rope_scaling", Value::Null),
            ("/rope_parameters/rope_type", "default".into()),
            ("/quantization_config", Value::Null),
        ];
        for (field, supported) in supported {
            if let Some(value) = fields.pointer(field).filter(|value| **value != supported) {
                return Err(unusable(format!("config.json has {value} at {field}, which is not supported")));
            }
        }
        let config: Self = serde_json::from_value(fields).map_err(malformed)?;
        if !config.is_sound() {
            return Err(unusable("the sizes in config.json do not fit together, or do not suit Q8_0"));
        }
        Ok(config)
    }

    fn is_sound(&self) -> bool {
        let divides = |part: usize, whole: usize| whole > 0 && whole.is_multiple_of(part);
        divides(BLOCK, self.hidden_size)
            && divides(BLOCK, self.intermediate_size)
            && divides(self.num_attention_heads, self.hidden_size)
            && divides(self.kv_heads(), self.num_attention_heads)
            && divides(2, self.head_size())
            && (1..=MAX_LAYERS).contains(&self.num_hidden_layers)
    }

    pub(crate) fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(crate) fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    pub(crate) fn window(&self) -> usize {
        self.max_position_embeddings.min(MAX_WINDOW)
    }

    pub(crate) fn rope_base(&self) -> f32 {
        self.rope_parameters.as_ref().map(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0)
    }

    /// The name and shape of every tensor that the model needs.
    pub(crate) fn tensors(&self) -> Vec<(String, Vec<usize>)> {
        let (hidden, inner) = (self.hidden_size, self.intermediate_size);
        let kv = self.kv_heads() * self.head_size();
        let mut tensors =
            vec![(EMBEDDING.into(), vec![self.vocab_size, hidden]), (FINAL_NORM.into(), vec![hidden])];
        if !self.tie_word_embeddings {
            tensors.push((OUTPUT.into(), vec![self.vocab_size, hidden]));
        }
        for layer in 0..self.num_hidden_layers {
            let parts = [
                ("input_layernorm", vec![hidden]),
                ("self_attn.q_proj", vec![hidden, hidden]),
                ("self_attn.k_proj", vec![kv, hidden]),
                ("self_attn.v_proj", vec![kv, hidden]),
                ("self_attn.o_proj", vec![hidden, hidden]),
                ("post_attention_layernorm", vec![hidden]),
                ("mlp.gate_proj", vec![inner, hidden]),
                ("mlp.up_proj", vec![inner, hidden]),
                ("mlp.down_proj", vec![hidden, inner]),
            ];
            tensors.extend(parts.map(|(part, shape)| (layer_tensor(layer, part), shape)));
        }
        tensors
    }
}
