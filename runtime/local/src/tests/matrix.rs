use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{Device, Tensor};

use crate::matrix::{Matrix, prepare};

fn largest_difference(a: Tensor, b: Tensor) -> f32 {
    (a - b).unwrap().abs().unwrap().max_all().unwrap().to_scalar().unwrap()
}

#[test]
fn the_kernel_for_this_processor_agrees_with_candles() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut tensor = |rows: usize| {
        let values = (0..rows * 96).map(|index| if index < 32 { 0.0 } else { random.f32() - 0.5 });
        Tensor::from_iter(values, &Device::Cpu).unwrap().reshape((rows, 96)).unwrap()
    };
    let weights = tensor(70);
    let quantised = || QTensor::quantize(&weights, GgmlDType::Q8_0).unwrap();
    let (ours, candles) = (prepare(quantised()).unwrap(), QMatMul::from_qtensor(quantised()).unwrap());
    for count in [1, 3, 4, 9] {
        let input = tensor(count);
        assert!(largest_difference(ours.apply(&input).unwrap(), candles.apply(&input).unwrap()) < 2e-3);
    }
    assert_eq!(largest_difference(ours.rows(&[69, 0]).unwrap(), candles.rows(&[69, 0]).unwrap()), 0.0);
    assert!(ours.rows(&[70]).is_err());
}
