//! GPTQ and AWQ: `qweight`, `qzeros` and `scales`, which the two pack along different axes.

use super::codes::{IN_ORDER, Levels, Packed};
use super::config::Config;
use super::field::Field;
use super::op::Op;
use super::parts::{Found, Parts, names};
use super::weight::Weight;
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::tensor::Tensor;

/// AWQ puts the even codes of a word in its low half, and the odd ones in its high half.
const AWQ_ORDER: &[usize] = &[0, 4, 1, 5, 2, 6, 3, 7];

const METHODS: &[&str] = &["gptq", "awq"];

pub fn find(parts: &mut Parts, _: &str) -> Result<Found> {
    let config = parts.config(METHODS)?;
    let codes = parts.need("qweight")?;
    let (zeros, scales) = (parts.need("qzeros")?, parts.need("scales")?);
    if let Some(wrong) = [&codes, &zeros].into_iter().find(|field| !matches!(field.word, DType::I32 | DType::U32)) {
        return Err(wrong.misfit());
    }
    let guessed = if codes.matrix()?[1] == scales.matrix()?[1] { "gptq" } else { "awq" };
    let method = config.method.as_deref().unwrap_or(guessed);
    let stated = config.text(if method == "awq" { &["version", "format"] } else { &["checkpoint_format", "format"] });
    let tensor = match (method, stated.as_deref()) {
        ("gptq", None | Some("gptq")) => gptq(parts, config, [codes, zeros, scales], 1.0),
        ("gptq", Some("gptq_v2")) => gptq(parts, config, [codes, zeros, scales], 0.0),
        ("awq", None | Some("gemm")) | ("gptq", Some("gemm")) => awq_gemm(config, [codes, zeros, scales]),
        ("awq", Some("gemv")) => awq_gemv(config, [codes, zeros, scales]),
        (method, format) => {
            bail!("it is {method} in the format {:.40?}, which tx does not decode", format.unwrap_or(""))
        }
    };
    Ok(Some((parts.name("weight"), tensor?)))
}

/// Codes are `[in, out]`, packed down the columns. The first format stores each zero point less one.
fn gptq(parts: &mut Parts, config: &Config, [codes, zeros, scales]: [Field; 3], bias: f32) -> Result<Tensor> {
    if config.is_absent() {
        parts.assumption = Some("with no config.json, GPTQ's zero points are read as its first format has them");
    }
    // A model may mix widths, so each layer's comes from its own shapes.
    let ([_, outputs], [_, words]) = (codes.matrix()?, zeros.matrix()?);
    let fits = |bits: &usize| (1..=8).contains(bits) && (outputs * bits).div_ceil(32) == words;
    let bits = config.numbers(&["/bits"]).into_iter().chain([4, 8, 2, 3]).find(fits).ok_or_else(|| zeros.misfit())?;
    let mut codes = codes.unpacked(Packed { axis: 0, bits, order: IN_ORDER }, Levels::Integer(0.0))?;
    let groups = parts.take("g_idx").filter(|groups| groups.count() > 0);
    if let Some(groups) = &groups {
        if (groups.count() * bits).div_ceil(32) != codes.words.shape()[0] {
            return Err(groups.misfit());
        }
        codes = codes.cut(0, groups.count())?;
    }
    let zeros = zeros.unpacked_last(bits, Levels::Integer(bias))?.cut(1, outputs)?;
    let stated = [&config.group_sizes()[1][..], &[]];
    let weight = Weight::new(names!("gptq")[bits], codes).grouped_by(0, groups)?;
    if zeros.shape != scales.shape {
        return Err(scales.misfit());
    }
    weight.then(Op::Subtract, zeros, &stated)?.then(Op::Multiply, scales, &stated)?.into_transposed()
}

/// Codes are `[in, out]`, packed along the rows.
fn awq_gemm(config: &Config, [codes, zeros, scales]: [Field; 3]) -> Result<Tensor> {
    let packed = Packed { axis: 1, bits: 4, order: AWQ_ORDER };
    let (codes, zeros) = (codes.unpacked(packed, Levels::Integer(0.0))?, zeros.unpacked(packed, Levels::Integer(0.0))?);
    if codes.matrix()?[1] != scales.matrix()?[1] || zeros.shape != scales.shape {
        return Err(scales.misfit());
    }
    let stated = [&config.group_sizes()[1][..], &[]];
    Weight::new("awq4", codes)
        .then(Op::Subtract, zeros, &stated)?
        .then(Op::Multiply, scales, &stated)?
        .into_transposed()
}

/// Codes are `[out, in]`, and each row of scales and zero points is padded.
fn awq_gemv(config: &Config, [codes, zeros, scales]: [Field; 3]) -> Result<Tensor> {
    let codes = codes.unpacked_last(4, Levels::Integer(0.0))?;
    let inputs = codes.matrix()?[1];
    let group = config.group_sizes()[1].first().copied().filter(|&group| group > 0).unwrap_or(inputs.max(1));
    let zeros = zeros.unpacked_last(4, Levels::Integer(0.0))?.cut(1, inputs.div_ceil(group))?;
    let scales = scales.cut(1, inputs.div_ceil(group))?;
    Weight::new("awq4", codes)
        .then(Op::Subtract, zeros, &[&[group]])?
        .then(Op::Multiply, scales, &[&[group]])?
        .into_tensor()
}
