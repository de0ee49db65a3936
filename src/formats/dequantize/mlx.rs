//! MLX: a `weight` of 32-bit words, with `scales`, and `biases` unless its codes are floats.

use super::codes::Levels;
use super::config::number;
use super::field::Field;
use super::op::Op;
use super::parts::{Found, Parts, names};
use super::scaled::power_of_two;
use super::weight::Weight;
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::formats::narrow::E2M1;

pub fn find(parts: &mut Parts, _: &str) -> Result<Found> {
    if parts.peek("weight").is_none_or(|codes| codes.dtype() != DType::U32) {
        return Ok(None);
    }
    let settings = &parts.config(&["mlx"])?.settings;
    let (codes, scales, biases) = (parts.need("weight")?, parts.need("scales")?, parts.take("biases"));
    let (Some(&words), Some(&groups @ 1..)) = (codes.shape.last(), scales.shape.last()) else {
        return Err(scales.misfit());
    };
    // The shapes give only the product of a group's size and the width of a code.
    let group_bits = words.saturating_mul(32) / groups;
    let (weight, scales, group) = match (&biases, scales.word, group_bits) {
        (None, DType::U8, 64) => (float4("nvfp4", codes)?, scales.viewed_as(DType::F8E4M3FN)?, 16),
        (None, DType::U8, 128) => (float4("mxfp4", codes)?, power_of_two(scales)?, 32),
        (None, DType::U8, 256) => (Weight::new("mxfp8", codes.viewed_as(DType::F8E4M3FN)?), power_of_two(scales)?, 32),
        (None, ..) => bail!("{:?} is missing", parts.name("biases")),
        (Some(_), ..) => {
            let own = &settings[parts.prefix.trim_end_matches('.')];
            let layer = if own.is_object() { own } else { settings };
            let (Some(bits @ 1..=8), Some(group)) = (number(&layer["bits"]), number(&layer["group_size"])) else {
                bail!("MLX's bits and group_size are in config.json alone, which is missing or lacks them");
            };
            if bits.checked_mul(group) != Some(group_bits) {
                return Err(scales.misfit());
            }
            (Weight::new(names!("mlx")[bits], codes.unpacked_last(bits, Levels::Integer(0.0))?), scales, group)
        }
    };
    let weight = weight.then(Op::Multiply, scales, &[&[group]])?.then(Op::Add, biases, &[&[group]])?;
    Ok(Some((parts.name("weight"), weight.into_tensor()?)))
}

fn float4(scheme: &'static str, codes: Field) -> Result<Weight> {
    Ok(Weight::new(scheme, codes.unpacked_last(4, Levels::Float(&E2M1))?))
}
