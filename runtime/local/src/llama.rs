//! The Llama forward pass over quantised weights.
//!
//! candle's `quantized_llama` cannot cut its attention cache back to a prefix, copies that cache for
//! each token, and stops at 4096 positions.

use std::sync::Arc;

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;

use crate::config::{Config, EMBEDDING, FINAL_NORM, OUTPUT, layer_tensor};
use crate::gguf::Gguf;
use crate::matrix::{self, Matrix};
use crate::worker::Abandoned;

/// Prompt tokens in one pass, which bounds the memory for attention scores.
const BATCH: usize = 64;
/// Positions by which an attention cache grows.
const GROWTH: usize = 256;

pub(crate) struct Llama {
    pub config: Config,
    embedding: Arc<dyn Matrix>,
    layers: Vec<Layer>,
    norm: Tensor,
    output: Arc<dyn Matrix>,
}

struct Layer {
    attention_norm: Tensor,
    query: Arc<dyn Matrix>,
    key: Arc<dyn Matrix>,
    value: Arc<dyn Matrix>,
    attention_output: Arc<dyn Matrix>,
    mlp_norm: Tensor,
    gate: Arc<dyn Matrix>,
    up: Arc<dyn Matrix>,
    down: Arc<dyn Matrix>,
}

/// The keys and values of the tokens that the model has read.
#[derive(Default)]
pub(crate) struct KvCache {
    /// Extended only after a whole pass, so a pass that is stopped leaves the cache valid.
    tokens: Vec<u32>,
    layers: Vec<[Buffer; 2]>,
}

impl KvCache {
    /// Keeps what `prompt` starts with, and returns how many tokens that is. The prompt's last token
    /// is never kept, since reading it is what predicts the next.
    pub(crate) fn rewind_for(&mut self, prompt: &[u32]) -> usize {
        let shared = self.tokens.iter().zip(prompt).take_while(|(kept, wanted)| kept == wanted).count();
        self.tokens.truncate(shared.min(prompt.len().saturating_sub(1)));
        self.tokens.len()
    }
}

/// `(heads, capacity, head size)`, written in place.
#[derive(Default)]
struct Buffer(Option<Tensor>);

impl Buffer {
    /// Writes `new` at position `start`, and returns everything up to its end.
    fn write(&mut self, start: usize, new: &Tensor) -> Result<Tensor> {
        let (heads, count, size) = new.dims3()?;
        let end = start + count;
        let buffer = match &self.0 {
            Some(buffer) if buffer.dim(1)? >= end => buffer.clone(),
            old => {
                let grown =
                    Tensor::zeros((heads, end.next_multiple_of(GROWTH), size), DType::F32, &Device::Cpu)?;
                if let Some(old) = old {
                    grown.slice_set(old, 1, 0)?;
                }
                self.0.insert(grown).clone()
            }
        };
        buffer.slice_set(new, 1, start)?;
        buffer.narrow(1, 0, end)
    }
}

/// What the layers need to know of where a pass's tokens stand.
struct Positions {
    start: usize,
    cos: Tensor,
    sin: Tensor,
    /// Added to attention scores, it hides the later tokens from each token.
    mask: Tensor,
}

impl Positions {
    fn new(config: &Config, start: usize, count: usize) -> Result<Self> {
        let (end, pairs) = (start + count, config.head_size() / 2);
        let angle = |at: usize, pair: usize| at as f32 / config.rope_base().powf(pair as f32 / pairs as f32);
        let angles = (start..end).flat_map(|at| (0..pairs).map(move |pair| angle(at, pair)));
        let angles = Tensor::from_iter(angles, &Device::Cpu)?.reshape((count, pairs))?;
        let mask = (start..end)
            .flat_map(|at| (0..end).map(move |seen| if seen > at { f32::NEG_INFINITY } else { 0.0 }));
        let mask = Tensor::from_iter(mask, &Device::Cpu)?.reshape((count, end))?;
        Ok(Self { start, cos: angles.cos()?, sin: angles.sin()?, mask })
    }

    /// Pairs each value with the one half a head further on, as Hugging Face's weights expect.
    fn rotate(&self, heads: &Tensor) -> Result<Tensor> {
        rope(&heads.unsqueeze(0)?, &self.cos, &self.sin)?.squeeze(0)
    }
}

impl Llama {
    pub(crate) fn load(config: Config, gguf: &mut Gguf, abandoned: Abandoned) -> Result<Self> {
        let embedding = matrix(gguf, EMBEDDING)?;
        let output = if config.tie_word_embeddings { embedding.clone() } else { matrix(gguf, OUTPUT)? };
        let layers = (0..config.num_hidden_layers)
            .map(|index| abandoned.check().and_then(|()| Layer::load(gguf, index)))
            .collect::<Result<_>>()?;
        Ok(Self { config, embedding, layers, norm: vector(gguf, FINAL_NORM)?, output })
    }

    /// Reads `tokens` after those in `cache`, and scores each token of the vocabulary as the next.
    pub(crate) fn read(&self, cache: &mut KvCache, tokens: &[u32], abandoned: Abandoned) -> Result<Tensor> {
        cache.layers.resize_with(self.layers.len(), Default::default);
        let mut last = None;
        for batch in tokens.chunks(BATCH) {
            let positions = Positions::new(&self.config, cache.tokens.len(), batch.len())?;
            let mut state = self.embedding.rows(batch)?;
            for (layer, buffers) in self.layers.iter().zip(&mut cache.layers) {
                abandoned.check()?;
                state = (layer.attend(&self.config, &state, &positions, buffers)? + state)?;
                state = (layer.feed_forward(&self.config, &state)? + state)?;
            }
            cache.tokens.extend(batch);
            last = Some(state.narrow(0, batch.len() - 1, 1)?);
        }
        let Some(last) = last else { candle_core::bail!("there are no tokens to read") };
        self.output.apply(&rms_norm(&last, &self.norm, self.config.rms_norm_eps)?)?.squeeze(0)
    }
}

impl Layer {
    fn load(gguf: &mut Gguf, index: usize) -> Result<Self> {
        let name = |part| layer_tensor(index, part);
        Ok(Self {
            attention_norm: vector(gguf, &name("input_layernorm"))?,
            query: matrix(gguf, &name("self_attn.q_proj"))?,
            key: matrix(gguf, &name("self_attn.k_proj"))?,
            value: matrix(gguf, &name("self_attn.v_proj"))?,
            attention_output: matrix(gguf, &name("self_attn.o_proj"))?,
            mlp_norm: vector(gguf, &name("post_attention_layernorm"))?,
            gate: matrix(gguf, &name("mlp.gate_proj"))?,
            up: matrix(gguf, &name("mlp.up_proj"))?,
            down: matrix(gguf, &name("mlp.down_proj"))?,
        })
    }

    fn attend(
        &self,
        config: &Config,
        state: &Tensor,
        positions: &Positions,
        [keys, values]: &mut [Buffer; 2],
    ) -> Result<Tensor> {
        let (count, size) = (state.dim(0)?, config.head_size());
        let (heads, kv_heads) = (config.num_attention_heads, config.kv_heads());
        let input = rms_norm(state, &self.attention_norm, config.rms_norm_eps)?;
        let by_head = |weights: &Arc<dyn Matrix>| {
            weights.apply(&input)?.reshape((count, (), size))?.transpose(0, 1)?.contiguous()
        };
        let queries = (positions.rotate(&by_head(&self.query)?)? / (size as f64).sqrt())?;
        let keys = keys.write(positions.start, &positions.rotate(&by_head(&self.key)?)?)?;
        let values = values.write(positions.start, &by_head(&self.value)?)?;

        // Heads that share keys and values are stacked, so that those need no copies.
        let seen = keys.dim(1)?;
        let scores = queries.reshape((kv_heads, (), size))?.matmul(&keys.t()?)?;
        let scores = scores.reshape((heads, count, seen))?.broadcast_add(&positions.mask)?;
        let mixed = softmax_last_dim(&scores)?.reshape((kv_heads, (), seen))?.matmul(&values)?;
        let mixed = mixed.reshape((heads, count, size))?.transpose(0, 1)?.reshape((count, ()))?;
        self.attention_output.apply(&mixed)
    }

    fn feed_forward(&self, config: &Config, state: &Tensor) -> Result<Tensor> {
        let input = rms_norm(state, &self.mlp_norm, config.rms_norm_eps)?;
        self.down.apply(&(self.gate.apply(&input)?.silu()? * self.up.apply(&input)?)?)
    }
}

fn matrix(gguf: &mut Gguf, name: &str) -> Result<Arc<dyn Matrix>> {
    matrix::prepare(gguf.tensor(name)?)
}

fn vector(gguf: &mut Gguf, name: &str) -> Result<Tensor> {
    gguf.tensor(name)?.dequantize(&Device::Cpu)
}
