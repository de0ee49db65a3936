//! Between an element's place in flat order and its index along each axis.

use itertools::Itertools;

use crate::backend::{Binary, ReduceOp};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail};
use crate::eval::Value;
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::layout::Layout;
use crate::tensor::Tensor;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "*.unravel_index", signature: "index|indices, shape, order=\"C\"", effect: Computes,
        summary: "Flat indices as one index for each axis of a shape.",
        example: "np.unravel_index(7, (3, 4))", run: unravel },
    row! { spellings: "np.ravel_multi_index", signature: "index|multi_index, shape|dims, *, order=\"C\"",
        effect: Computes,
        summary: "One index for each axis of a shape as flat indices.",
        example: "np.ravel_multi_index((1, 3), (3, 4))", run: ravel },
];

fn flat_layout(call: &mut Call) -> Result<Layout> {
    let shape = call.sizes("shape")?;
    Layout::dense(&shape, &call.get::<MemoryFormat>("order")?.order(shape.len())?)
}

/// The indices as int64. NumPy checks that they lie below `count`, and PyTorch lets them wrap.
fn indices_below(call: &mut Call, given: &Value, count: usize) -> Result<Tensor> {
    let index: Tensor = call.convert(given)?;
    if index.dtype().family() != Family::Integer {
        bail!("indices must be integers, not {}", index.dtype());
    }
    for extreme in [ReduceOp::Min, ReduceOp::Max] {
        if call.is_numpy() && index.count() > 0 {
            let at = call.math().reduce_all(extreme, &index)?.as_integer().unwrap_or_default();
            if !(0..count as i128).contains(&at) {
                bail!("index {at} is out of range: it must be at least 0, and less than {count}");
            }
        }
    }
    index.converted(call.context, DType::I64)
}

fn unravel(call: &mut Call) -> Result<Value> {
    let (layout, given) = (flat_layout(call)?, call.get("index")?);
    let (index, mut math) = (indices_below(call, &given, layout.count())?, call.math());
    let along = |(size, stride): (usize, isize)| {
        let steps = math.binary(Binary::FloorDiv, &index, Scalar::Int(stride as i128))?;
        math.binary(Binary::Rem, steps, Scalar::Int(size as i128))
    };
    let indices: Vec<_> = layout.axes().map(along).try_collect()?;
    // Both libraries fill one table, with the coordinates of an element side by side.
    let last = index.rank();
    let columns: Vec<_> = indices.iter().map(|index| index.unsqueeze(last)).try_collect()?;
    if columns.is_empty() {
        return Ok(call.returns_each(columns));
    }
    let order = [indices[0].layout().memory_order(), vec![last]].concat();
    let table = Tensor::concatenate(&mut call.context.unaccounted(), &columns, last, DType::I64, &order)?;
    let columns = super::splits::slices(call, &table, last)?;
    Ok(call.returns_each(columns))
}

fn ravel(call: &mut Call) -> Result<Value> {
    let (layout, given) = (flat_layout(call)?, call.get("index")?);
    let given = crate::eval::sequence::items(call.context, &given)?;
    if given.len() != layout.rank() {
        bail!("a shape of {} axes takes as many indices, not {}", layout.rank(), given.len());
    }
    let mut flat = Tensor::scalar(Scalar::Int(0), DType::I64)?;
    for (item, (size, stride)) in given.iter().zip(layout.axes()) {
        let (index, mut math) = (indices_below(call, item, size)?, call.math());
        let distance = math.binary(Binary::Mul, index, Scalar::Int(stride as i128))?;
        flat = math.binary(Binary::Add, distance, flat)?;
    }
    call.returns(flat)
}
