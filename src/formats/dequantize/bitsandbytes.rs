//! bitsandbytes: 4-bit codes into a table with a scale for each block, or 8-bit ones with a scale for each row.

use serde_json::Value;

use super::codes::{Levels, Packed};
use super::config::number;
use super::field::Field;
use super::op::Op;
use super::parts::{Found, Parts};
use super::weight::Weight;
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::layout::Layout;

/// The state is a line of JSON.
const MAX_STATE: usize = 4 << 10;

/// The codes are one run, whatever the shape. `ending` is that of the tensor of JSON that describes them.
pub fn four_bits(parts: &mut Parts, ending: &str) -> Result<Found> {
    let state = parts.need(ending)?;
    let damaged = || error!("{:?} is damaged", state.name);
    if state.stored.nbytes() > MAX_STATE {
        return Err(damaged());
    }
    let json: Value = serde_json::from_slice(&state.stored.to_bytes()?).map_err(|_| damaged())?;
    let size = |key: &str| number(&json[key]).ok_or_else(damaged);
    let shape: Option<Vec<_>> = json["shape"].as_array().ok_or_else(damaged)?.iter().map(number).collect();
    let layout = Layout::contiguous(&shape.ok_or_else(damaged)?)?;

    let mut scales = parts.need(".absmax")?;
    if let Some(outer) = parts.take(".nested_absmax") {
        // The scales are quantised in their turn, to 8 bits.
        let (name, table) = (scales.name.clone(), Levels::Table(parts.need(".nested_quant_map")?.into()));
        let offset = json["nested_offset"].as_f64().ok_or_else(damaged)?;
        let inner = Weight::new("8-bit codes", scales.unpacked_last(8, table)?);
        let inner = inner.then(Op::Multiply, outer, &[&[size("nested_blocksize")?]])?.constant(Op::Add, offset as f32);
        scales = Field::new(&name, &inner.into_tensor()?);
    }
    // The bytes may be stored as any dtype, so that they can be sharded with other weights.
    let codes = parts.need("")?;
    let words = codes.count();
    let table = Levels::Table(parts.need(".quant_map")?.into());
    let codes = codes.reshaped(&[words])?.viewed_as(DType::U8)?;
    let codes = codes.unpacked(Packed { axis: 0, bits: 4, order: &[1, 0] }, table)?.cut(0, layout.count())?;
    let block = size("blocksize")?;
    if block == 0 || scales.shape != [layout.count().div_ceil(block)] {
        return Err(scales.misfit());
    }
    let weight = Weight::new(if ending.ends_with("nf4") { "nf4" } else { "fp4" }, codes);
    Ok(Some((parts.name(""), weight.then(Op::Multiply, scales, &[&[block]])?.into_view(layout)?)))
}

pub fn eight_bits(parts: &mut Parts, _: &str) -> Result<Found> {
    let (codes, scales) = (parts.need("weight")?, parts.need("SCB")?);
    if codes.word != DType::I8 || scales.shape != codes.matrix()?[..1] {
        return Err(codes.misfit());
    }
    if let Some(format) = parts.take("weight_format")
        && format.reshaped(&[1])?.all()? != [0.0]
    {
        bail!("{:?} is tiled for one kind of GPU, which tx does not undo", codes.name);
    }
    let weight = Weight::new("int8", codes).then(Op::Multiply, scales, &[])?.constant(Op::Divide, 127.0);
    Ok(Some((parts.name("weight"), weight.into_tensor()?)))
}
