//! Products with Q8_0 weights, where nearly all the time goes.

#[cfg(target_arch = "x86_64")]
mod avx2;

use std::sync::Arc;

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{Device, Module, Result, Tensor};

pub(crate) trait Matrix: Send + Sync {
    /// `input` times the transpose of this matrix.
    fn apply(&self, input: &Tensor) -> Result<Tensor>;

    fn rows(&self, indices: &[u32]) -> Result<Tensor>;
}

/// Picks the kernel for this processor.
pub(crate) fn prepare(weights: QTensor) -> Result<Arc<dyn Matrix>> {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        return Ok(Arc::new(avx2::Weights::new(simd, &weights)?));
    }
    Ok(Arc::new(QMatMul::from_qtensor(weights)?))
}

impl Matrix for QMatMul {
    fn apply(&self, input: &Tensor) -> Result<Tensor> {
        self.forward(input)
    }

    fn rows(&self, indices: &[u32]) -> Result<Tensor> {
        self.embedding(&Tensor::new(indices, &Device::Cpu)?)
    }
}
