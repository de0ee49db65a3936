//! Several tensors copied into one.

use std::cmp::Reverse;

use itertools::Itertools;

use super::axes::with_at_least;
use super::reshapes::flat;
use super::{ranges, with_rank};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::Copies;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Value, convert};
use crate::layout::Layout;
use crate::tensor::{Record, Selection, StepKind, Tensor};
use crate::text;

const STACK: &str = "tensors|tup, *, dtype=None, casting=\"same_kind\", device=None";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "torch.cat *.concatenate *.concat",
        signature: "tensors|arrays, dim|axis=0, *, dtype=None, casting=\"same_kind\", device=None", effect: Copies,
        summary: "Lays tensors end to end along an axis. With device=, they may come from anywhere.",
        example: "torch.cat([torch.zeros(2, 3), torch.ones(2, 1)], dim=1)", run: concatenate },
    row! { spellings: "*.stack",
        signature: "tensors|arrays, dim|axis=0, *, dtype=None, casting=\"same_kind\", device=None", effect: Copies,
        summary: "Lays tensors of one shape side by side along a new axis. With device=, they may come from anywhere.",
        example: "torch.stack([torch.zeros(3), torch.ones(3)], dim=1)", run: stack },
    row! { spellings: "*.hstack", signature: STACK, effect: Copies,
        summary: "Joins side by side: vectors along their axis, and others along axis 1.",
        example: "np.hstack([np.zeros(3), np.ones(3)])", run: stack_horizontally },
    row! { spellings: "*.vstack *.row_stack", signature: STACK, effect: Copies,
        summary: "Joins one under another, with each vector as a row.",
        example: "np.vstack([np.zeros(3), np.ones(3)])", run: |call| stack_along(call, 0, 2) },
    row! { spellings: "*.dstack", signature: STACK, effect: Copies,
        summary: "Joins in depth, along axis 2.",
        example: "np.dstack([np.zeros(3), np.ones(3)])", run: |call| stack_along(call, 2, 3) },
    row! { spellings: "*.column_stack", signature: STACK, effect: Copies,
        summary: "Joins side by side, with each vector as a column.",
        example: "np.column_stack([np.zeros(3), np.ones(3)])", run: stack_columns },
    row! { spellings: "np.block", signature: "arrays", effect: Copies,
        summary: "Joins nested lists: the innermost along the last axis, and so on outwards.",
        example: "np.block([[np.eye(2), np.zeros((2, 1))], [np.ones((1, 3))]])", run: block },
    row! { spellings: "torch.block_diag", signature: "*tensors", effect: Copies,
        summary: "Matrices along the diagonal of a larger one, with zeros around them.",
        example: "torch.block_diag(torch.ones(2, 2), torch.ones(1, 3))", run: block_diagonal },
    row! { spellings: "torch.cartesian_prod", signature: "*tensors", effect: Copies,
        summary: "Every combination of one element from each vector, a row each.",
        example: "torch.cartesian_prod(torch.arange(2), torch.arange(3))", run: combinations },
    row! { spellings: "np.append", signature: "x|arr, values, dim|axis=None", effect: Copies,
        summary: "x and then the values, flattened unless an axis is given.",
        example: "np.append(np.arange(3), [7, 8])", run: append },
];

fn parts(call: &mut Call) -> Result<Vec<Tensor>> {
    let given = call.get::<Value>("tensors")?;
    let parts: Vec<Tensor> = match (given.as_sequence(), given.as_array()) {
        (Some(items), _) => {
            if let Some(other) = items.iter().find(|item| item.as_array().is_none() && !call.rules.takes_array_likes())
            {
                return Err(error!("PyTorch joins tensors, not {}", other.type_name()).with_fix("use torch.tensor(…)"));
            }
            items.iter().map(|item| call.convert(item)).try_collect()?
        }
        (_, Some(array)) if call.rules.takes_array_likes() && array.rank() > 0 => {
            super::splits::slices(call, &array, 0)?
        }
        _ => {
            return Err(error!("{} takes a list of tensors, not {}", call.name, given.type_name())
                .with_fix(format!("{}([a, b])", call.name)));
        }
    };
    if parts.is_empty() {
        bail!("there is nothing to join");
    }
    Ok(parts)
}

fn common_dtype(call: &Call, inputs: &[Tensor]) -> DType {
    // Highest family first: int8 and uint8 both fit float16, though together they promote to int16.
    let dtypes = inputs.iter().map(Tensor::dtype).unique().sorted_by_key(|dtype| Reverse(dtype.family()));
    dtypes.reduce(|common, dtype| call.rules.promote(common, dtype)).unwrap_or(call.rules.default_float())
}

/// `inputs` all count towards the dtype, even those that are not among the `parts` to copy.
fn join(call: &mut Call, inputs: &[Tensor], parts: &[Tensor], axis: usize, order: &[usize]) -> Result<Value> {
    let common = common_dtype(call, inputs);
    let dtype = call.get_or("dtype", common)?;
    inputs.iter().try_for_each(|input| super::casts::check_casting(call, input.dtype(), dtype))?;
    let device = call.optional("device")?;
    let result = Tensor::concatenate_on(call.context, device, parts, axis, dtype, order)?;
    call.returns(result)
}

pub(super) fn join_along(call: &mut Call, inputs: &[Tensor], axis: &Value) -> Result<Value> {
    if inputs.is_empty() {
        bail!("there is nothing to join");
    }
    if let Some(number) = inputs.iter().position(|input| input.rank() == 0) {
        return Err(error!("input {number} is 0-d, so it has no axis to join along").with_fix("stack makes a new axis"));
    }
    // PyTorch lets an empty vector stand for nothing, whatever the shape of the others.
    let mut parts = inputs.iter().filter(|input| call.is_numpy() || input.shape() != [0]).cloned().collect_vec();
    let axis = match parts.first() {
        Some(first) => convert::axis(call.context, axis, first, first.rank())?,
        None => 0,
    };
    if parts.is_empty() {
        parts.push(inputs[0].clone());
    }
    Tensor::check_joinable(&parts, Some(axis))?;
    let order = call.rules.joined_order(&inputs.iter().map(Tensor::layout).collect_vec(), parts[0].rank())?;
    join(call, inputs, &parts, axis, &order)
}

fn join_or_flatten(call: &mut Call, inputs: &[Tensor], axis: Option<Value>) -> Result<Value> {
    match axis {
        Some(axis) => join_along(call, inputs, &axis),
        None => {
            let vectors: Vec<_> = inputs.iter().map(|input| flat(call, input)).try_collect()?;
            join(call, &vectors, &vectors, 0, &[0])
        }
    }
}

fn concatenate(call: &mut Call) -> Result<Value> {
    let inputs = parts(call)?;
    let flattens = call.rules.flattens_without_axis() && call.is_bound("dim") && call.given("dim").is_none();
    join_or_flatten(call, &inputs, (!flattens).then(|| call.value("dim")))
}

fn append(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let inputs = [x.clone(), call.tensor_on("values", x.device())?];
    join_or_flatten(call, &inputs, call.given("dim"))
}

fn stack(call: &mut Call) -> Result<Value> {
    let inputs = parts(call)?;
    Tensor::check_joinable(&inputs, None)?;
    let (rank, given) = (inputs[0].rank(), call.value("dim"));
    let axis = convert::axis(call.context, &given, &inputs[0], rank + 1)?;
    let parts: Vec<_> = inputs.iter().map(|input| input.unsqueeze(axis)).try_collect()?;
    let order = if call.is_numpy() || axis == rank {
        call.rules.joined_order(&parts.iter().map(Tensor::layout).collect_vec(), rank + 1)?
    } else {
        // PyTorch concatenates along the old axis, and then splits it in two.
        let order = call.rules.joined_order(&inputs.iter().map(Tensor::layout).collect_vec(), rank)?;
        order.into_iter().flat_map(|old| old + usize::from(old > axis)..=old + usize::from(old >= axis)).collect()
    };
    join(call, &parts, &parts, axis, &order)
}

/// The inputs, each with at least `rank` axes.
fn parts_of_rank(call: &mut Call, rank: usize) -> Result<Vec<Tensor>> {
    parts(call)?.iter().map(|input| with_at_least(input, rank, call.rules)).collect()
}

fn stack_along(call: &mut Call, axis: usize, rank: usize) -> Result<Value> {
    parts_of_rank(call, rank).and_then(|parts| join_along(call, &parts, &axis.into()))
}

fn stack_horizontally(call: &mut Call) -> Result<Value> {
    let parts = parts_of_rank(call, 1)?;
    join_along(call, &parts, &usize::from(parts[0].rank() > 1).into())
}

fn stack_columns(call: &mut Call) -> Result<Value> {
    let inputs = parts(call)?;
    let column =
        |input: &Tensor| if input.rank() == 1 { input.unsqueeze(1) } else { with_at_least(input, 2, call.rules) };
    let columns: Vec<_> = inputs.iter().map(column).try_collect()?;
    join_along(call, &columns, &Value::Int(1))
}

fn block(call: &mut Call) -> Result<Value> {
    let given = call.get::<Value>("arrays")?;
    let depth = std::iter::successors(Some(given.clone()), |list| list.as_sequence()?.first().cloned()).count() - 1;
    let mut rank = depth;
    given.for_each_array(&mut |array| rank = rank.max(array.rank()));
    let lone = Value::list([given.clone()]);
    joined_block(call, if depth == 0 { &lone } else { &given }, depth.max(1), rank.max(1))
}

/// `depth` counts the lists that are still to be opened.
fn joined_block(call: &mut Call, item: &Value, depth: usize, rank: usize) -> Result<Value> {
    match (item, depth) {
        (Value::List(items), 1..) => {
            let items = items.get();
            let part = |item| joined_block(call, item, depth - 1, rank).and_then(|part| call.convert(&part));
            let parts: Vec<_> = items.iter().map(part).try_collect()?;
            join_along(call, &parts, &Value::Int(-(depth as i128)))
        }
        (_, 0) if item.as_sequence().is_none() => Ok(call.rules.value(with_rank(call.convert(item)?, rank)?)),
        _ => bail!("block takes lists that are all nested to one depth"),
    }
}

/// The arguments, each a tensor of one of these ranks.
fn each_of_rank(call: &mut Call, ranks: &[usize], what: &str) -> Result<Vec<Tensor>> {
    let parts = parts(call)?;
    match parts.iter().find(|part| !ranks.contains(&part.rank())) {
        Some(other) => bail!("{} takes {what}, not shape {}", call.name, text::list(other.shape())),
        None => Ok(parts),
    }
}

fn block_diagonal(call: &mut Call) -> Result<Value> {
    let inputs = each_of_rank(call, &[0, 1, 2], "at most 2 axes")?;
    let blocks: Vec<_> = inputs.iter().map(|input| with_rank(input.clone(), 2)).try_collect()?;
    let shape = [0, 1].map(|axis| blocks.iter().map(|block| block.shape()[axis]).fold(0, usize::saturating_add));
    let (dtype, layout) = (common_dtype(call, &inputs), Layout::contiguous(&shape)?);
    let zero = Tensor::scalar(Scalar::Int(0), dtype)?;
    let record = Record::new(StepKind::Copy, call.name, "the zeros around the blocks need memory too");
    let result = Tensor::unwritten_from(call.context, &inputs.iter().collect_vec(), dtype, layout, record)?;
    Selection::whole(&result).initialise(call.context, &zero)?;
    let (mut row, mut column) = (0, 0);
    for block in &blocks {
        let place = result.narrow(0, row, block.shape()[0])?.narrow(1, column, block.shape()[1])?;
        Selection::whole(&place).initialise(call.context, block)?;
        (row, column) = (row + block.shape()[0], column + block.shape()[1]);
    }
    call.returns(result)
}

fn combinations(call: &mut Call) -> Result<Value> {
    let vectors = each_of_rank(call, &[1], "vectors")?;
    if let [only] = &vectors[..] {
        return call.returns(only.alias(call.name, "one vector has nothing to be combined with")?);
    }
    let (shape, mut columns) = (vectors.iter().map(Tensor::count).collect_vec(), Vec::new());
    for (axis, vector) in vectors.iter().enumerate() {
        let grid = ranges::along(call, vector, axis, shape.len())?.broadcast_to(&shape)?;
        columns.push(flat(call, &grid)?.unsqueeze(1)?);
    }
    join(call, &columns, &columns, 1, &[0, 1])
}
