//! Copies of the elements that indices or masks pick.

use itertools::Itertools;

use super::reshapes::flat;
use super::{needs_rank, with_rank};
use crate::backend::{Binary, Device, ReduceOp};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::arithmetic::Math;
use crate::eval::builtins::Effect::{Computes, Copies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::eval::{Value, convert, indexing};
use crate::layout::{Layout, broadcast_shapes, column_major, infer_shape, row_major};
use crate::tensor::{Selection, Tensor};
use crate::text;

const PICKED: &str = "indices can pick any elements, which no strides could describe";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "torch.index_select Tensor.index_select", signature: "x|input, dim, index", effect: Copies,
        summary: "The slices of one axis that a vector of indices picks.",
        example: "torch.arange(6).view(2, 3).index_select(1, torch.tensor([2, 0]))", run: index_select,
        counterpart: "np.take" },
    row! { spellings: ".take *.take", signature: "x|input|a, index|indices, dim|axis=None, *, mode=\"raise\"",
        effect: Copies,
        summary: "The elements at flat indices or, in NumPy, the slices of one axis.",
        example: "np.arange(6).reshape(2, 3).take([0, 5])", run: take },
    row! { spellings: "torch.gather Tensor.gather", signature: "x|input, dim, index", effect: Copies,
        summary: "For each place in index, the element of x there, but at that index along one axis.",
        example: "torch.arange(6).view(2, 3).gather(1, torch.tensor([[2], [0]]))", run: gather,
        counterpart: "np.take_along_axis" },
    row! { spellings: "np.take_along_axis torch.take_along_dim Tensor.take_along_dim",
        signature: "x|input|arr, index|indices, dim|axis=None", effect: Copies,
        summary: "As gather, and the other axes broadcast.",
        example: "np.take_along_axis(np.arange(6).reshape(2, 3), np.array([[2, 0]]), 1)", run: take_along },
    row! { spellings: "torch.masked_select Tensor.masked_select", signature: "x|input, mask", effect: Copies,
        summary: "A vector of the elements where a mask holds; the two broadcast.",
        example: "x = torch.arange(6); x.masked_select(x > 3)", run: masked_select },
    row! { spellings: "np.compress np.extract", signature: "condition, x|a|arr, dim|axis=None", effect: Copies,
        summary: "The slices of an axis, or the flat elements, where a condition holds.",
        example: "np.compress([True, False], np.eye(2), axis=0)", run: compress },
    row! { spellings: "np.delete", signature: "x|arr, index|obj, dim|axis=None", effect: Copies,
        summary: "A copy without some indices of an axis.", example: "np.delete(np.arange(5), [1, 3])", run: delete },
    row! { spellings: "Tensor.nonzero torch.nonzero *.argwhere Tensor.argwhere",
        signature: "x|input|a, *, as_tuple=False", effect: Computes,
        summary: "The indices of the nonzero elements, a row each; with as_tuple, a vector for each axis.",
        example: "torch.eye(2).nonzero()", run: nonzero },
    row! { spellings: "ndarray.nonzero np.nonzero", signature: "x|a, *, as_tuple=True", effect: Computes,
        summary: "The indices of the nonzero elements, as a vector for each axis.",
        example: "np.eye(2).nonzero()", run: nonzero },
    row! { spellings: "np.flatnonzero", signature: "x|a", effect: Computes,
        summary: "The flat indices of the nonzero elements.",
        example: "np.flatnonzero(np.eye(2))", run: flat_nonzero },
];

impl Call<'_> {
    /// The argument `index`, an integer tensor.
    pub(super) fn index(&mut self) -> Result<Tensor> {
        let is_literal = self.get::<Value>("index")?.as_array().is_none();
        if is_literal && !self.rules.takes_array_likes() {
            return Err(error!("{} takes its indices as a tensor", self.name).with_fix("use torch.tensor(…)"));
        }
        let index = self.tensor_on("index", Device::Cpu)?;
        match index.dtype() {
            DType::I64 | DType::I32 => Ok(index),
            dtype if self.is_numpy() && dtype.family() <= Family::Integer => Ok(index),
            _ if is_literal && index.count() == 0 => index.converted(self.context, DType::I64),
            dtype => Err(error!("{} takes int64 or int32 indices, not {dtype}", self.name)
                .with_fix(self.rules.index_conversion())),
        }
    }

    /// As [`Call::index`], for the functions of PyTorch that never count from the end.
    pub(super) fn index_from_start(&mut self) -> Result<Tensor> {
        let index = self.index()?;
        if index.count() > 0 && index.has_data() && self.context.may_read(&index).is_ok() {
            let mut math = Math { context: &mut self.context.unaccounted(), rules: self.rules };
            if let Scalar::Int(least @ ..0) = math.reduce_all(ReduceOp::Min, &index)? {
                return Err(error!("{} takes no negative index, such as {least}", self.name)
                    .with_fix("a subscript does; or add the axis's length"));
            }
        }
        Ok(index)
    }

    /// The slices of `x` that a vector `index` picks along `dim`. A 0-d `x` counts as a vector.
    pub(super) fn slices_picked(&mut self, x: &Tensor, index: &Tensor) -> Result<Selection> {
        if index.rank() > 1 {
            bail!("{} takes a vector of indices, not shape {}", self.name, text::list(index.shape()));
        }
        let (axis, vector) = (self.axis_allowing_0d("dim", x)?, with_rank(index.clone(), 1)?);
        Selection::new(self.context, &with_rank(x.clone(), 1)?, &[(axis, vector)], axis)
    }

    /// The elements that `gather` reads and `scatter` writes.
    pub(super) fn elements_picked(&mut self, x: &Tensor) -> Result<Selection> {
        let (axis, index) = (self.axis_allowing_0d("dim", x)?, self.index_from_start()?);
        let (x, index) = (with_rank(x.clone(), 1)?, with_rank(index, 1)?);
        if index.count() == 0 {
            return Ok(Selection::whole(&x.window(index.layout().clone())?));
        }
        check_same_rank(&x, &index)?;
        if let Some(other) = (0..x.rank()).find(|&other| other != axis && index.shape()[other] > x.shape()[other]) {
            return Err(error!("the indices may be longer than the tensor along axis {axis} only")
                .with_aligned_shapes(&[x.shape(), index.shape()], x.rank() - other));
        }
        Selection::along(self.context, &x, axis, &index)
    }

    /// As [`Call::elements_picked`], where the other axes broadcast, and indices count from either end.
    pub(super) fn elements_picked_broadcast(&mut self) -> Result<(Selection, Vec<usize>)> {
        let x = self.x()?;
        let mut index = self.index()?;
        let (x, axis) = match self.is_numpy() && !self.is_bound("dim") {
            true => (x.clone(), convert::axis(self.context, &Value::Int(-1), &x, x.rank())?),
            false => self.axis_or_flat("dim")?,
        };
        if !self.is_numpy() && self.given("dim").is_none() {
            index = flat(self, &index)?;
        }
        check_same_rank(&x, &index)?;
        let with_size = |shape: &[usize], size| [&shape[..axis], &[size], &shape[axis + 1..]].concat();
        let common = broadcast_shapes(&[&with_size(x.shape(), 1), &with_size(index.shape(), 1)])?;
        let stretch = |tensor: &Tensor| tensor.broadcast_to(&with_size(&common, tensor.shape()[axis]));
        let (x, index) = (stretch(&x)?, stretch(&index)?);
        let order = self.rules.reduction_order(&[index.layout().clone()]);
        Ok((Selection::along(self.context, &x, axis, &index)?, order))
    }
}

fn check_same_rank(x: &Tensor, index: &Tensor) -> Result<()> {
    if index.rank() != x.rank() {
        let (shape, indices) = (text::list(x.shape()), text::list(index.shape()));
        return Err(error!("the indices need as many axes as the tensor, and the shapes are {indices} and {shape}")
            .with_fix("index[..., None] adds an axis"));
    }
    Ok(())
}

fn copy_out(call: &mut Call, selection: &Selection) -> Result<Tensor> {
    selection.gather(call.context, &row_major(selection.base.rank()))
}

fn index_select(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let index = call.index_from_start()?;
    let result = call.slices_picked(&x, &index).and_then(|selection| copy_out(call, &selection))?;
    call.returns_copy(
        if x.rank() == 0 {
            result.reshape_view(&infer_shape(result.shape(), &[])?, call.rules.reshape())?
        } else {
            result
        },
        PICKED,
    )
}

fn slices_at(call: &mut Call, x: &Tensor, axis: usize, index: Tensor) -> Result<Value> {
    let selection = Selection::new(call.context, x, &[(axis, index)], axis)?;
    copy_out(call, &selection).and_then(|result| call.returns_copy(result, PICKED))
}

fn take(call: &mut Call) -> Result<Value> {
    let (x, axis) = call.axis_or_flat("dim")?;
    let (index, size) = (call.index()?, x.shape()[axis] as i128);
    let mut math = Math { context: &mut call.context.unaccounted(), rules: call.rules };
    let index = match call.get::<String>("mode")?.as_str() {
        "raise" => index,
        "wrap" => math.binary(Binary::Rem, index, Scalar::Int(size.max(1)))?,
        "clip" => {
            math.binary(Binary::Min, index, Scalar::Int(size - 1)).and_then(|low| math.binary(Binary::Max, low, 0))?
        }
        mode => bail!("the mode is \"raise\", \"wrap\" or \"clip\", not {mode:?}"),
    };
    slices_at(call, &x, axis, index)
}

fn gather(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let result = call.elements_picked(&x).and_then(|selection| copy_out(call, &selection))?;
    let is_scalar = call.index()?.rank() == 0;
    call.returns_copy(if is_scalar { result.select(0, 0)? } else { result }, PICKED)
}

fn take_along(call: &mut Call) -> Result<Value> {
    let (selection, order) = call.elements_picked_broadcast()?;
    selection.gather(call.context, &order).and_then(|result| call.returns_copy(result, PICKED))
}

/// The argument `mask`, which PyTorch wants to be bool.
pub(super) fn bool_mask(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let mask = call.tensor_on("mask", x.device())?;
    call.rules.check_mask("mask", mask.dtype())?;
    mask.converted(call.context, DType::Bool)
}

fn masked_select(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let mask = bool_mask(call, &x)?;
    let shape = broadcast_shapes(&[x.shape(), mask.shape()])?;
    let (x, mask) = (call.rules.array(x.broadcast_to(&shape)?), call.rules.value(mask.broadcast_to(&shape)?));
    Ok(indexing::read(call.context, &x, &mask)?.into())
}

fn compress(call: &mut Call) -> Result<Value> {
    let (x, axis) = call.axis_or_flat("dim")?;
    let condition = call.tensor_on("condition", Device::Cpu)?;
    let kept = flat(call, &condition)?.nonzero(call.context)?.remove(0);
    slices_at(call, &x, axis, kept)
}

fn delete(call: &mut Call) -> Result<Value> {
    let (x, axis) = call.axis_or_flat("dim")?;
    let (layout, scratch) = (Layout::contiguous(&x.shape()[axis..=axis])?, &mut call.context.unaccounted());
    let kept = call.rules.array(Tensor::full(scratch, Device::Cpu, DType::Bool, layout, Scalar::Bool(true))?);
    let dropped = indexing::selection(scratch, &kept, &Value::tuple([call.get::<Value>("index")?]))?;
    dropped.initialise(scratch, &Tensor::scalar(Scalar::Bool(false), DType::Bool)?)?;
    let kept = kept.nonzero(scratch)?.remove(0);
    let order = MemoryFormat::Any.settled_for(x.layout()).order(x.rank())?;
    super::resampled(call, &x, axis, &[kept], &order, "what is left is not evenly spaced").and_then(|x| call.returns(x))
}

fn flat_nonzero(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    flat(call, &x)?.nonzero(call.context).and_then(|mut vectors| call.returns(vectors.remove(0)))
}

fn nonzero(call: &mut Call) -> Result<Value> {
    let (x, as_vectors) = (call.x()?, call.get::<bool>("as_tuple")?);
    if as_vectors && call.is_numpy() {
        needs_rank(call, &x, 1)?;
    }
    let vectors = with_rank(x.clone(), 1)?.nonzero(call.context)?;
    let columns: Vec<_> = vectors.iter().map(|vector| vector.unsqueeze(1)).try_collect()?;
    // Both libraries fill one table, and hand out its columns.
    let order = if as_vectors && call.is_numpy() { row_major(2) } else { column_major(2) };
    let table = Tensor::concatenate(&mut call.context.unaccounted(), &columns, 1, DType::I64, &order)?;
    if !as_vectors {
        return call.returns(table.narrow(1, 0, x.rank())?);
    }
    let columns = super::splits::slices(call, &table, 1)?;
    Ok(call.returns_each(columns))
}
