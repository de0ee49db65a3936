//! How far rounding alone is expected to have moved a quantised tensor.

use super::weight::Weight;
use crate::backend::{Packing, Source, TaskHandle};
use crate::error::Result;
use crate::tensor::Tensor;

/// The runs of values that are sampled, and the most in each.
const SAMPLES: usize = 8;
const SAMPLE_LEN: usize = 4096;

/// The relative error, as a ratio of L2 norms, that the tensor's quantisation leaves; `None` if it has none.
///
/// Rounding to levels that are `s` apart leaves `s / √12`, so for integer codes it follows from a sample of the
/// scales. For other codes it is that of normally distributed weights.
pub fn normal_error(tensor: &Tensor, task: &TaskHandle) -> Result<Option<f64>> {
    let Some(packing) = tensor.storage().packing() else { return Ok(None) };
    let Some(weight) = tensor.storage().source::<Weight>() else { return Ok(Some(usual_error(packing))) };
    let (mut noise, mut signal) = (0.0, 0.0);
    let squares = |values: &[f32]| values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
    for sample in (0..SAMPLES).filter(|_| weight.codes.count() > 0) {
        task.check()?;
        let first = weight.codes.count() / SAMPLES * sample;
        let Some(mut values) = weight.spacings(first, SAMPLE_LEN)? else { break };
        noise += squares(&values) / 12.0;
        weight.read_at(first * size_of::<f32>(), bytemuck::cast_slice_mut(&mut values))?;
        signal += squares(&values);
    }
    let measured = (noise / signal).sqrt();
    Ok(Some(if measured.is_finite() { measured } else { usual_error(packing) }))
}

fn usual_error(packing: Packing) -> f64 {
    match packing.name.to_lowercase().as_str() {
        "nf4" | "nvfp4" => 0.095,
        "fp4" | "f4" | "mxfp4" => 0.125,
        name if name.contains("fp8") || name.starts_with("f8") || name == "mxfp6" => 0.03,
        // About half a bit of each weight goes to its block's scale.
        _ => (2.0 * 0.5f64.powf(packing.bits() - 0.5)).min(1.0),
    }
}
