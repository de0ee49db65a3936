//! Codes with a scale beside them: fp8, compressed-tensors, MXFP4 and NVFP4.

use itertools::Itertools;

use super::codes::{IN_ORDER, Levels, Packed};
use super::field::Field;
use super::op::Op;
use super::parts::{Found, Parts, names};
use super::weight::Weight;
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::formats::narrow::{E2M1, E2M3, E8M0};
use crate::tensor::Tensor;

const METHODS: &[&str] =
    &["fp8", "mxfp8", "fbgemm_fp8", "compressed-tensors", "compressed_tensors", "modelopt", "mxfp4", "w8a8_int8"];

/// What a layer keeps to quantise its activations.
const FOR_ACTIVATIONS: &[&str] = &[
    "input_scale",
    "input_zero_point",
    "input_global_scale",
    "input_scale_ub",
    "output_scale",
    "output_zero_point",
    "activation_scale",
    "scale_input",
];

/// A tensor `X`, or `X_packed`, with its `X_scale` or `X_scale_inv`. Both multiply.
pub fn by_ending(parts: &mut Parts, ending: &str) -> Result<Found> {
    let name = parts.name("");
    let codes = if parts.peek("_packed").is_some() { "_packed" } else { "" };
    Ok(weight(parts, codes, ending)?.map(|weight| weight.into_tensor()).transpose()?.map(|tensor| (name, tensor)))
}

/// A layer's `weight`, with a scale that has a name of its own.
pub fn in_layer(parts: &mut Parts, scale: &str) -> Result<Found> {
    let is_whole = |codes: &Tensor| codes.dtype() == DType::I8 && scale != "weight_scale";
    let codes = if parts.peek("weight_packed").is_some() { "weight_packed" } else { "weight" };
    if parts.peek(codes).is_some_and(is_whole) && parts.config(METHODS)?.is_absent() {
        return Ok(None);
    }
    let Some(weight) = weight(parts, codes, scale)? else { return Ok(None) };
    parts.discard(FOR_ACTIVATIONS);
    Ok(Some((parts.name("weight"), weight.into_tensor()?)))
}

/// `X_blocks` and `X_scales`, as gpt-oss keeps its experts. Transformers has the decoded matrices transposed.
pub fn mxfp4(parts: &mut Parts, ending: &str) -> Result<Found> {
    let separator = &ending[..1];
    let [blocks, scales] = ["blocks", "scales"].map(|part| format!("{separator}{part}"));
    let Some(&[ref leading @ .., count, 16]) =
        parts.peek(&blocks).filter(|it| it.dtype() == DType::U8).map(|it| it.shape())
    else {
        return Ok(None);
    };
    parts.config(METHODS)?;
    let codes = parts.need(&blocks)?.reshaped(&[leading, &[count * 16]].concat())?;
    let scales = power_of_two(parts.need(&scales)?.reshaped(&[leading, &[count]].concat())?)?;
    let weight = Weight::new("mxfp4", codes.unpacked_last(4, Levels::Float(&E2M1))?).then(Op::Multiply, scales, &[])?;
    Ok(Some((parts.name(""), if separator == "_" { weight.into_transposed() } else { weight.into_tensor() }?)))
}

/// A byte that is a scale is an exponent.
pub fn power_of_two(scales: Field) -> Result<Field> {
    if scales.word == DType::U8 { scales.unpacked_last(8, Levels::Float(&E8M0)) } else { Ok(scales) }
}

/// `codes` and `scale` are endings. The other parts' names start as the codes' does.
fn weight(parts: &mut Parts, codes: &str, scale: &str) -> Result<Option<Weight>> {
    let stem = codes.trim_end_matches("_packed");
    let narrow = |tensor: &Tensor| tensor.storage().packing().map(|packing| packing.name);
    let Some(stored) = parts.peek(codes).filter(|it| it.rank() > 1) else { return Ok(None) };
    if codes == stem && stored.dtype().size() > 1 && narrow(stored).is_none() {
        return Ok(None);
    }
    let config = parts.config(METHODS)?;
    let (codes, scales) = (parts.need(codes)?, parts.need(scale)?);
    let mut part = |ending: &str| parts.take(&format!("{stem}{ending}"));
    let (shape, zeros, groups) = (part("_shape"), part("_zero_point"), part("_g_idx"));
    let (divisor, factor) = (part("_global_scale"), part("_scale_2"));

    let is_micro = scales.word == DType::U8 || narrow(&scales.stored) == Some("F8_E8M0");
    let is_nv = scales.word == DType::F8E4M3FN;
    let four_bits = if is_micro { "mxfp4" } else { "nvfp4" };
    let last = codes.shape.len() - 1;
    let bytes_a_scale = scales.shape.last().and_then(|&count| codes.shape[last].checked_div(count));
    let (weight, zeros) = match (codes.word, narrow(stored)) {
        (_, Some("F4")) => (Weight::new(four_bits, codes), zeros),
        (DType::F8E4M3FN | DType::F8E5M2, _) => (Weight::new(if is_micro { "mxfp8" } else { "fp8" }, codes), zeros),
        (_, Some(name)) if name.starts_with("F8_") => (Weight::new("fp8", codes), zeros),
        (DType::U8, _) if is_micro && bytes_a_scale == Some(24) => {
            (Weight::new("mxfp6", codes.unpacked_last(6, Levels::Float(&E2M3))?), zeros)
        }
        (DType::U8 | DType::I8, _)
            if (is_micro && bytes_a_scale == Some(16)) || (is_nv && bytes_a_scale == Some(8)) =>
        {
            (Weight::new(four_bits, codes.unpacked_last(4, Levels::Float(&E2M1))?), zeros)
        }
        (DType::I8, _) if !is_micro && config.method.as_deref() != Some("fp8") => {
            // Narrower integers may be stored a byte each.
            let bits = config.numbers(&["/num_bits"]).into_iter().all_equal_value().ok();
            (Weight::new(names!("int")[bits.filter(|bits| (1..8).contains(bits)).unwrap_or(8)], codes), zeros)
        }
        (DType::I32, _) => packed_integers(codes, shape, zeros, &scales, &config.numbers(&["/num_bits"]))?,
        _ => bail!("{:?} is {}, in a form that tx does not decode", codes.name, stored.summary()),
    };
    let [rows, columns] = config.group_sizes();
    let stated = [&rows[..], &columns];
    let weight = weight.grouped_by(last, groups)?.then(Op::Subtract, zeros, &stated)?;
    let weight = weight.then(Op::Multiply, power_of_two(scales)?, &stated)?;
    weight.then(Op::Divide, divisor, &[])?.then(Op::Multiply, factor, &[]).map(Some)
}

/// Signed integers that are stored from 0 up, in 32-bit words. Zero points are packed too, down the columns.
fn packed_integers(
    codes: Field,
    shape: Option<Field>,
    zeros: Option<Field>,
    scales: &Field,
    stated_bits: &[usize],
) -> Result<(Weight, Option<Field>)> {
    let last = codes.shape.len() - 1;
    let Some(shape) = shape.filter(|shape| shape.shape == [last + 1]) else {
        bail!("{:?} comes without its shape", codes.name);
    };
    let inputs = shape.stored.value_at(&[last])?.to_f64() as usize;
    let fits = |bits: &usize| (1..=8).contains(bits) && inputs.saturating_mul(*bits).div_ceil(32) == codes.shape[last];
    let unstated = (1..=8).filter(fits).exactly_one().ok().filter(|_| stated_bits.is_empty());
    let bits = stated_bits.iter().copied().filter(fits).all_equal_value().ok().or(unstated);
    let bits = bits.ok_or_else(|| codes.misfit())?;
    let levels = || Levels::Integer(-f32::from(1u8 << (bits - 1)));
    let zeros = match zeros {
        Some(zeros) if zeros.word == DType::I32 && scales.shape.len() == last + 1 => {
            let packed = Packed { axis: last - 1, bits, order: IN_ORDER };
            Some(zeros.unpacked(packed, levels())?.cut(last - 1, scales.shape[last - 1])?)
        }
        plain => plain,
    };
    Ok((Weight::new(names!("int")[bits], codes.unpacked_last(bits, levels())?.cut(last, inputs)?), zeros))
}
