//! A Q8_0 kernel for AVX2.
//!
//! Without compiler flags, candle's own calls a function to widen each block's 16-bit scale, and
//! takes one token at a time. That makes prompts several times slower.

use std::arch::x86_64::{__m256, __m256i};

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Result, Tensor, bail};
use half::f16;
use pulp::x86::V3;
use pulp::{NullaryFnOnce, cast};
use rayon::prelude::*;

use super::Matrix;

const BLOCK: usize = 32;
/// Rows of weights in one task. They stay in the core's cache while the tokens pass.
const BAND: usize = 32;
/// Tokens that share each load of a block of weights.
const GROUP: usize = 4;

/// Values from -127 to 127, to be multiplied by `scale`.
#[derive(Clone, Copy)]
struct Block {
    scale: f32,
    values: [i8; BLOCK],
}

impl Block {
    fn from_gguf(&[low, high, values @ ..]: &[u8; 2 + BLOCK]) -> Self {
        Self { scale: f16::from_le_bytes([low, high]).to_f32(), values: cast(values) }
    }

    fn quantise(values: &[f32; BLOCK]) -> Self {
        let scale = values.iter().fold(0f32, |largest, value| largest.max(value.abs())) / 127.0;
        let inverse = if scale > 0.0 { scale.recip() } else { 0.0 };
        Self { scale, values: values.map(|value| (value * inverse).round() as i8) }
    }
}

pub(super) struct Weights {
    simd: V3,
    blocks: Vec<Block>,
    /// Blocks in a row.
    width: usize,
}

impl Weights {
    pub(super) fn new(simd: V3, weights: &QTensor) -> Result<Self> {
        let width = weights.shape().dims2()?.1 / BLOCK;
        if weights.dtype() != GgmlDType::Q8_0 || width == 0 {
            bail!("{weights:?} is not a Q8_0 matrix");
        }
        Ok(Self { simd, blocks: weights.data()?.as_chunks().0.iter().map(Block::from_gguf).collect(), width })
    }

    #[inline(always)]
    fn apply_group<const N: usize>(
        &self,
        band: &[Block],
        tokens: &[&[Block]; N],
        out: &mut [[f32; BAND]; N],
    ) {
        let V3 { avx, avx2, fma, .. } = self.simd;
        let ones = avx._mm256_set1_epi16(1);
        let tokens = tokens.map(|token| &token[..self.width]);
        for (index, row) in band.chunks_exact(self.width).enumerate() {
            let mut sums = [avx._mm256_setzero_ps(); N];
            for (at, block) in row.iter().enumerate() {
                let weights: __m256i = cast(block.values);
                let magnitudes = avx2._mm256_abs_epi8(weights);
                let weight_scale = avx._mm256_set1_ps(block.scale);
                for (sum, token) in sums.iter_mut().zip(tokens) {
                    // One factor of the byte product must be unsigned, so its sign moves to the other.
                    let inputs = avx2._mm256_sign_epi8(cast(token[at].values), weights);
                    let products =
                        avx2._mm256_madd_epi16(avx2._mm256_maddubs_epi16(magnitudes, inputs), ones);
                    let scale = avx._mm256_mul_ps(weight_scale, avx._mm256_set1_ps(token[at].scale));
                    *sum = fma._mm256_fmadd_ps(scale, avx._mm256_cvtepi32_ps(products), *sum);
                }
            }
            for (out, sum) in out.iter_mut().zip(sums) {
                out[index] = cast::<__m256, [f32; 8]>(sum).iter().sum();
            }
        }
    }
}

/// Fills `out[token][row]` for one band of rows.
///
/// All of it must be inlined into `vectorize` to be compiled for AVX2, and a closure would not be.
struct Task<'a> {
    weights: &'a Weights,
    band: &'a [Block],
    tokens: &'a [&'a [Block]],
    out: &'a mut [[f32; BAND]],
}

impl NullaryFnOnce for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn call(self) {
        let (groups, singles) = self.tokens.as_chunks::<GROUP>();
        let (group_outs, single_outs) = self.out.as_chunks_mut::<GROUP>();
        for (group, out) in groups.iter().zip(group_outs) {
            self.weights.apply_group(self.band, group, out);
        }
        for (single, out) in singles.iter().zip(single_outs) {
            self.weights.apply_group(self.band, &[single], std::array::from_mut(out));
        }
    }
}

impl Matrix for Weights {
    fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let (count, columns) = input.dims2()?;
        if count == 0 || columns != self.width * BLOCK {
            bail!("an input of {count} by {columns} does not fit the weights");
        }
        let input = input.flatten_all()?.to_vec1::<f32>()?;
        let input: Vec<_> = input.as_chunks().0.par_iter().map(Block::quantise).collect();
        let tokens: Vec<_> = input.chunks(self.width).collect();

        let rows = self.blocks.len() / self.width;
        let bands = rows.div_ceil(BAND);
        let mut out = vec![[0.0; BAND]; bands * count];
        self.blocks.par_chunks(BAND * self.width).zip(out.par_chunks_mut(count)).for_each(|(band, out)| {
            self.simd.vectorize(Task { weights: self, band, tokens: &tokens, out });
        });
        let out = Tensor::from_vec(out.into_flattened(), (bands, count, BAND), &Device::Cpu)?;
        out.transpose(0, 1)?.reshape((count, bands * BAND))?.narrow(1, 0, rows)?.contiguous()
    }

    fn rows(&self, indices: &[u32]) -> Result<Tensor> {
        let mut values = Vec::new();
        for &index in indices {
            let Some(row) = self.blocks.chunks(self.width).nth(index as usize) else {
                bail!("the weights have no token {index}");
            };
            values.extend(
                row.iter().flat_map(|block| block.values.map(|value| block.scale * f32::from(value))),
            );
        }
        Tensor::from_vec(values, (indices.len(), self.width * BLOCK), &Device::Cpu)
    }
}
