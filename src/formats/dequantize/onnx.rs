//! ONNX: the nodes that read a weight's integers say where its scale and zero point are.

use indexmap::IndexMap;
use itertools::Itertools;

use super::by_axis::along_axis;
use super::codes::Levels;
use super::field::Field;
use super::op::Op;
use super::parts::{Found, Parts, Surroundings, names};
use super::weight::Weight;
use super::{Changes, Fate};
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::formats::{Entry, Key, Node};
use crate::tensor::Tensor;

/// What ONNX Runtime's quantisers add to a weight's name.
const ENDINGS: [&str; 5] = ["_quantized", "_DQ_Q4", "_DQ_Q8", "_Q4", "_Q8"];

/// Each initialiser that some node reads as codes, with its weight.
pub fn find<'a>(
    dict: &'a IndexMap<Key, Entry>,
    surroundings: &'a Surroundings<'a>,
) -> Vec<(&'a str, Result<Found>, Parts<'a>)> {
    let inputs = |node: &'a Node| node.inputs.iter().enumerate().map(move |(nth, name)| (name.as_str(), (node, nth)));
    let readers = surroundings.nodes.iter().flat_map(inputs).into_group_map();
    let weight = |key: &'a Key| {
        let Key::Str(name) = key else { return None };
        let mut parts = Parts::new(dict, surroundings, "");
        let tensor = decoded(&mut parts, name, readers.get(name.as_str())?).transpose()?;
        let plain = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
        let plain = plain.filter(|&plain| !dict.contains_key(&Key::Str(plain.into()))).unwrap_or(name);
        Some((name.as_str(), tensor.map(|tensor| Some((plain.to_owned(), tensor))), parts))
    };
    dict.keys().filter_map(weight).collect()
}

/// Takes out the single numbers by which activations are quantised.
pub fn discard_scales(dict: &IndexMap<Key, Entry>, nodes: &[Node], changes: &mut Changes) {
    let inputs = nodes.iter().filter(|node| node.op.starts_with('Q') || node.op == "DequantizeLinear");
    for name in inputs.flat_map(|node| node.inputs.iter().skip(1)) {
        if let Some((place, _, Entry::Tensor(tensor))) = dict.get_full(&Key::Str(name.clone()))
            && tensor.count() == 1
            && !changes.added.is_empty()
        {
            changes.removed.entry(place).or_insert(Fate::Spare);
        }
    }
}

fn decoded(parts: &mut Parts, name: &str, readers: &[(&Node, usize)]) -> Result<Option<Tensor>> {
    let Some(stored) = parts.peek(name) else { return Ok(None) };
    for &(node, nth) in readers {
        let input = |nth: usize| node.inputs.get(nth).map_or("", String::as_str);
        let number = |key, default| node.ints.iter().find(|(own, _)| own == key).map_or(default, |&(_, number)| number);
        let (scale, zero, axis, block) = match (node.op.as_str(), nth) {
            ("MatMulNBits", 1) => return n_bits(parts, [1, 2, 3, 4].map(input), number).map(Some),
            ("DequantizeLinear", 0) => (input(1), input(2), number("axis", 1), number("block_size", 0)),
            ("QLinearConv", 3) => (input(4), input(5), 0, 0),
            ("QLinearMatMul", 3) => (input(4), input(5), -1, 0),
            ("QGemm", 3) => (input(4), input(5), 1 - number("transB", 0), 0),
            ("DynamicQuantizeMatMul", 1) => (input(2), input(3), -1, 0),
            ("MatMulIntegerToFloat", 1) => (input(3), input(5), -1, 0),
            _ => continue,
        };
        return linear(parts, [name, scale, zero], axis, block).map(Some);
    }
    // Where plain arithmetic applies the scale, further on in the graph, only the names tie the parts together.
    let stems = [Some(name), name.strip_suffix("_quantized")].into_iter().flatten();
    let stem =
        stems.filter(|_| name.ends_with("_quantized")).find(|stem| parts.peek(&format!("{stem}_scale")).is_some());
    let Some(stem) = stem else { return Ok(None) };
    let (scale, zero) = (format!("{stem}_scale"), format!("{stem}_zero_point"));
    let count = parts.peek(&scale).map_or(0, Tensor::count);
    let axis = match readers[0].0.op.as_str() {
        _ if count == 1 => 0,
        "MatMulInteger" | "QAttention" => -1,
        "ConvInteger" => 0,
        _ => match stored.shape().iter().positions(|&size| size == count).exactly_one() {
            Ok(axis) => axis as i64,
            Err(_) => bail!("the graph does not say along which axis {scale:?} runs"),
        },
    };
    let zero = if parts.peek(&zero).is_some() { &zero } else { "" };
    linear(parts, [name, &scale, zero], axis, 0).map(Some)
}

fn optional(parts: &mut Parts, name: &str) -> Result<Option<Field>> {
    (!name.is_empty()).then(|| parts.need(name)).transpose()
}

fn linear(parts: &mut Parts, [codes, scale, zero]: [&str; 3], axis: i64, block: i64) -> Result<Tensor> {
    let (codes, scales, zeros) = (parts.need(codes)?, parts.need(scale)?, optional(parts, zero)?);
    let scheme = match (codes.stored.storage().packing().map(|packing| packing.name), codes.word) {
        (Some("INT4" | "UINT4"), _) => "int4",
        (Some("INT2" | "UINT2"), _) => "int2",
        (Some("F4"), _) => "fp4",
        (_, DType::I8 | DType::U8) => "int8",
        (_, DType::I16 | DType::U16) => "int16",
        (_, DType::I32) => "int32",
        _ => "fp8",
    };
    let axis = if axis < 0 { axis + codes.shape.len() as i64 } else { axis };
    let (axis, block) = (axis.try_into().unwrap_or(usize::MAX), block.try_into().unwrap_or(0));
    along_axis(scheme, codes, axis, block, [(Op::Subtract, zeros), (Op::Multiply, Some(scales))])
}

/// `MatMulNBits` keeps its `[K, N]` matrix transposed, with each row padded to whole blocks.
fn n_bits(parts: &mut Parts, inputs: [&str; 4], number: impl Fn(&'static str, i64) -> i64) -> Result<Tensor> {
    let codes = parts.need(inputs[0])?;
    let (scales, zeros, groups) = (parts.need(inputs[1])?, optional(parts, inputs[2])?, optional(parts, inputs[3])?);
    let size = |key, default| usize::try_from(number(key, default)).ok().filter(|&size| size > 0);
    let (Some(k), Some(n), Some(bits @ 1..=8), Some(block), DType::U8) =
        (size("K", 0), size("N", 0), size("bits", 4), size("block_size", 0), codes.word)
    else {
        return Err(codes.misfit());
    };
    let blocks = k.div_ceil(block);
    let rows = |field: Field| {
        let columns = field.count() / n;
        field.reshaped(&[n, columns])
    };
    let unpacked = |field, plus, count| rows(field)?.unpacked_last(bits, Levels::Integer(plus))?.cut(1, count);
    let middle = if zeros.is_some() { 0.0 } else { -f32::from(1u8 << (bits - 1)) };
    let zeros = zeros.map(|zeros| if zeros.word == DType::U8 { unpacked(zeros, 0.0, blocks) } else { rows(zeros) });
    let groups = groups.map(|groups| groups.cut(0, k)).transpose()?;
    let weight = Weight::new(names!("int")[bits], unpacked(codes, middle, k)?).grouped_by(1, groups)?;
    let weight = weight.then(Op::Subtract, zeros.transpose()?, &[&[block]])?;
    weight.then(Op::Multiply, scales.reshaped(&[n, blocks])?, &[&[block]])?.into_transposed()
}
