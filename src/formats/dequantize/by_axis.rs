//! Quantisation along one axis, as ONNX and PyTorch both describe it.

use itertools::Itertools;

use super::field::Field;
use super::op::Op;
use super::weight::Weight;
use crate::error::Result;
use crate::layout::Layout;
use crate::tensor::Tensor;

/// A tensor whose steps have one number, one for each index of `axis`, or one for each `block` along that axis.
pub fn along_axis(
    scheme: &'static str,
    codes: Field,
    axis: usize,
    block: usize,
    steps: [(Op, Option<Field>); 2],
) -> Result<Tensor> {
    let (layout, mut shape) = (Layout::contiguous(&codes.shape)?, codes.shape.clone());
    // The axes after `axis` become one where they can, so that a convolution's runs are long.
    let is_single = steps.iter().flat_map(|(_, field)| field).all(|field| field.count() == 1);
    let merged = if is_single { 0 } else { axis.saturating_add(1) };
    if shape.is_empty() || (merged < shape.len() && block == 0 && codes.words.is_contiguous()) {
        let inner = shape.drain(merged.min(shape.len())..).product();
        shape.push(inner);
    }
    let mut weight = Weight::new(scheme, codes.reshaped(&shape)?);
    for (op, field) in steps {
        let Some(mut field) = field else { continue };
        if field.count() > 1 && block == 0 {
            let size = *shape.get(axis).ok_or_else(|| field.misfit())?;
            field = field.reshaped(&(0..shape.len()).map(|own| if own == axis { size } else { 1 }).collect_vec())?;
        }
        weight = weight.then(op, field, &vec![&[1, block][..]; shape.len()])?;
    }
    weight.into_view(layout)
}
