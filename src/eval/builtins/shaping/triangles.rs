//! Matrices made from a triangle or a diagonal of another.

use itertools::Itertools;

use super::ranges::index_range;
use super::{needs_rank, reshapes, strided};
use crate::backend::{Binary, Device, Lane, MapOp};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::eval::builtins::Effect::{Computes, Copies, Creates, ViewsOrCopies, Writes};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Value, convert, indexing};
use crate::layout::{Layout, MAX_RANK, rank_limit, row_major};
use crate::tensor::{Record, Selection, StepKind, Tensor};
use crate::text;

/// A triangle, as how a column within it compares with the diagonal's.
const LOWER: Binary = Binary::Le;
const UPPER: Binary = Binary::Ge;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "*.tril Tensor.tril", signature: "x|input|m, diagonal|k=0", effect: Computes,
        summary: "The lower triangle of the last two axes, with zeros for the rest.",
        example: "torch.ones(3, 3).tril(1)",
        run: |call| triangle(call, LOWER).and_then(|result| call.returns(result)) },
    row! { spellings: "*.triu Tensor.triu", signature: "x|input|m, diagonal|k=0", effect: Computes,
        summary: "The upper triangle of the last two axes, with zeros for the rest.",
        example: "torch.ones(3, 3).triu(1)",
        run: |call| triangle(call, UPPER).and_then(|result| call.returns(result)) },
    row! { spellings: "Tensor.tril_", signature: "x, diagonal=0", effect: Writes,
        summary: "Zeroes what lies outside the triangle.",
        example: "torch.ones(3, 3).tril_()", run: |call| triangle_in_place(call, LOWER) },
    row! { spellings: "Tensor.triu_", signature: "x, diagonal=0", effect: Writes,
        summary: "Zeroes what lies outside the triangle.",
        example: "torch.ones(3, 3).triu_()", run: |call| triangle_in_place(call, UPPER) },
    row! { spellings: "np.tri", signature: "n|N, m|M=None, diagonal|k=0, dtype=None", effect: Creates,
        summary: "Ones at and below a diagonal, and zeros above.", example: "np.tri(3)", run: tri },
    row! { spellings: "torch.tril_indices", signature: "n|row, m|col, diagonal|offset=0, *, device=None",
        effect: Creates,
        summary: "The rows and the columns of a triangle's elements, one above the other.",
        example: "torch.tril_indices(3, 3)", run: |call| triangle_indices(call, LOWER) },
    row! { spellings: "torch.triu_indices", signature: "n|row, m|col, diagonal|offset=0, *, device=None",
        effect: Creates,
        summary: "The rows and the columns of a triangle's elements, one above the other.",
        example: "torch.triu_indices(3, 3)", run: |call| triangle_indices(call, UPPER) },
    row! { spellings: "np.tril_indices", signature: "n, diagonal|k=0, m=None", effect: Creates,
        summary: "The rows and the columns of a triangle's elements.",
        example: "np.tril_indices(3, 1)", run: |call| triangle_indices(call, LOWER) },
    row! { spellings: "np.triu_indices", signature: "n, diagonal|k=0, m=None", effect: Creates,
        summary: "The rows and the columns of a triangle's elements.",
        example: "np.triu_indices(3, 1)", run: |call| triangle_indices(call, UPPER) },
    row! { spellings: "np.diag_indices", signature: "n, ndim=2", effect: Creates,
        summary: "The indices of the main diagonal, for each axis.",
        example: "np.diag_indices(3)", run: diagonal_indices },
    row! { spellings: "*.diag Tensor.diag", signature: "x|input|v, diagonal|k=0", effect: ViewsOrCopies,
        summary: "A vector as a diagonal matrix, or a matrix's diagonal: a read-only view in NumPy, a copy in PyTorch.",
        example: "torch.diag(torch.arange(3))", run: diag },
    row! { spellings: "*.diagflat Tensor.diagflat", signature: "x|input|v, diagonal|offset|k=0", effect: Copies,
        summary: "All the elements as a diagonal matrix.", example: "np.diagflat([[1, 2], [3, 4]])", run: diagflat },
    row! { spellings: "torch.diag_embed Tensor.diag_embed", signature: "x|input, diagonal|offset=0, dim1=-2, dim2=-1",
        effect: Copies,
        summary: "Each vector along the last axis as a diagonal matrix.",
        example: "torch.diag_embed(torch.ones(2, 3))", run: |call| call.x().and_then(|x| embedded(call, &x)) },
];

/// True within the triangle that ends at the argument `diagonal`.
fn mask(call: &mut Call, within: Binary, device: Device, rows: usize, columns: usize) -> Result<Tensor> {
    let (shift, mut scratch) = (call.get::<isize>("diagonal")? as i128, call.context.unaccounted());
    let edge = |_: &mut _, row: usize| Ok(Scalar::Int((row as i128 + shift).min(columns as i128)));
    let edges = Tensor::generate(&mut scratch, device, DType::I64, &[rows, 1], edge)?;
    let columns = index_range(&mut scratch, device, columns)?;
    Tensor::map(&mut scratch, MapOp::Binary(within), Lane::I64, DType::Bool, &[&columns, &edges], &[0, 1])
}

fn triangle(call: &mut Call, within: Binary) -> Result<Tensor> {
    let x = call.x()?;
    needs_rank(call, &x, call.rules.either(2, 1))?;
    let (rows, columns) = (x.shape()[x.rank().saturating_sub(2)], x.shape()[x.rank() - 1]);
    let (mask, zero) = (mask(call, within, x.device(), rows, columns)?, Tensor::scalar(Scalar::Int(0), x.dtype())?);
    let result = match call.is_numpy() {
        true => call.math().choose(&mask, &x, zero)?,
        false => {
            let (lane, order) = (Lane::of(x.dtype()), row_major(x.rank()));
            Tensor::map(call.context, MapOp::Where, lane, x.dtype(), &[&mask, &x, &zero], &order)?
        }
    };
    let origins = (0..result.rank()).map(|axis| (axis + x.rank()).checked_sub(result.rank())).collect_vec();
    result.retold(Record::new(StepKind::Compute, call.name, "the zeros need memory too").with_origins(origins), &[&x])
}

fn triangle_in_place(call: &mut Call, within: Binary) -> Result<Value> {
    let (target, result) = (call.target()?, triangle(call, within)?);
    indexing::note_write_hazard(call.context, &target);
    target.write(call.context, &result)?;
    call.get("x")
}

fn requested_mask(call: &mut Call, within: Binary) -> Result<Tensor> {
    let (rows, device) = (call.get("n")?, call.device()?);
    let columns = call.get_or("m", rows)?;
    mask(call, within, device, rows, columns)
}

fn tri(call: &mut Call) -> Result<Value> {
    let dtype = call.get_or("dtype", DType::F64)?;
    requested_mask(call, LOWER)?.converted(call.context, dtype).and_then(|result| call.returns(result))
}

fn triangle_indices(call: &mut Call, within: Binary) -> Result<Value> {
    let indices = requested_mask(call, within)?.nonzero(call.context)?;
    if call.is_numpy() {
        return Ok(call.returns_each(indices));
    }
    let rows: Vec<_> = indices.iter().map(|index| index.unsqueeze(0)).try_collect()?;
    Tensor::concatenate(call.context, &rows, 0, DType::I64, &[0, 1]).and_then(|result| call.returns(result))
}

fn diagonal_indices(call: &mut Call) -> Result<Value> {
    let (count, rank, device) = (call.get("n")?, call.get("ndim")?, call.context.default_device());
    if rank > MAX_RANK {
        return Err(rank_limit(rank));
    }
    index_range(call.context, device, count).map(|indices| call.returns_each(vec![indices; rank]))
}

fn embedded(call: &mut Call, x: &Tensor) -> Result<Value> {
    needs_rank(call, x, 1)?;
    let (shift, rank) = (call.get::<isize>("diagonal")?, x.rank() + 1);
    let [rows, columns] = [("dim1", -2), ("dim2", -1)].map(|(name, last)| call.given(name).unwrap_or(Value::Int(last)));
    let axes = [convert::axis(call.context, &rows, x, rank)?, convert::axis(call.context, &columns, x, rank)?];
    if axes[0] == axes[1] {
        bail!("axis {} is given twice", axes[0]);
    }
    let mut shape = x.shape().to_vec();
    let side = shape.pop().unwrap_or(0) + shift.unsigned_abs();
    axes.iter().sorted().for_each(|&axis| shape.insert(axis, side));
    let record = Record::new(StepKind::Copy, call.name, "the zeros around the diagonal need memory too");
    let result = x.unwritten(call.context, Layout::contiguous(&shape)?, record)?;
    Selection::whole(&result).initialise(call.context, &Tensor::scalar(Scalar::Int(0), x.dtype())?)?;
    Selection::whole(&result.diagonal(shift, axes[0], axes[1])?).initialise(call.context, x)?;
    call.returns(result)
}

fn diagflat(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    reshapes::flat(call, &x).and_then(|vector| embedded(call, &vector))
}

fn diag(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    match x.rank() {
        1 => return embedded(call, &x),
        2 => {}
        _ => bail!("diag takes a vector or a matrix, not shape {}", text::list(x.shape())),
    }
    let mut result = strided::library_diagonal(&x, call.get("diagonal")?, [0, 1], call.rules)?;
    if !call.is_numpy() {
        let layout = Layout::contiguous(result.shape())?;
        result = result.copy(call.context, x.dtype(), layout, "PyTorch's diag copies, where diagonal gives a view")?;
    }
    call.returns(result)
}
