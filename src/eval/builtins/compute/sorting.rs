//! Sorting along an axis. It is stable, NaN counts as the greatest value, and the host does it.

use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::walk::MAX_ITEMS;
use crate::eval::{Rules, Value};
use crate::layout::{inverse, row_major};
use crate::tensor::{Context, Selection, Tensor};

const SORT: &str = "x|input|a, dim|axis=-1, descending=False, *, stable=None, kind=None";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "*.sort Tensor.sort", signature: SORT, effect: Computes,
        summary: "The values in order along an axis; PyTorch gives (values, indices).",
        example: "torch.tensor([3, 9, 4]).sort().values", run: |call| {
        let (values, indices) = sorted(call, None)?;
        if call.rules == Rules::NumPy { call.returns(values) } else { Ok(values_and_indices(call, values, indices)) }
    } },
    row! { spellings: "*.argsort .argsort", signature: SORT, effect: Computes,
        summary: "The indices that put the values in order along an axis.",
        example: "np.argsort([3, 9, 4])",
        run: |call| Sorting::of(call, None)?.indices(call).and_then(|indices| call.returns(indices)) },
    row! { spellings: "torch.topk Tensor.topk", signature: "x|input, k, dim=-1, descending|largest=True, sorted=True",
        effect: Computes,
        summary: "The k greatest values along an axis, as (values, indices).",
        example: "torch.tensor([3, 9, 4]).topk(2).indices", run: |call| {
        let count = call.get("k")?;
        sorted(call, Some(count)).map(|(values, indices)| values_and_indices(call, values, indices))
    } },
];

pub fn values_and_indices(call: &Call, values: Tensor, indices: Tensor) -> Value {
    Value::named_tuple(&["values", "indices"], [values, indices].map(|tensor| call.rules.value(tensor)))
}

/// The values in order and their indices: all of them, or the `top` few.
fn sorted(call: &mut Call, top: Option<usize>) -> Result<(Tensor, Tensor)> {
    let sorting = Sorting::of(call, top)?;
    let values = Selection::along(call.context, &sorting.x, sorting.axis, &sorting.indices)?;
    let values = values.gather(call.context, &sorting.order)?;
    Ok((sorting.shaped(values)?, sorting.indices(call)?))
}

struct Sorting {
    x: Tensor,
    axis: usize,
    indices: Tensor,
    /// The order of the values' axes in memory.
    order: Vec<usize>,
    /// A 0-d tensor is sorted as a vector of one.
    is_scalar: bool,
}

impl Sorting {
    fn of(call: &mut Call, top: Option<usize>) -> Result<Self> {
        let mut given = call.tensor("x")?;
        if call.rules.flattens_without_axis() && call.is_bound("dim") && call.given("dim").is_none() {
            given = given.reshape(call.context, &[given.count()], call.rules.reshape())?;
        }
        let (x, axis) = call.along(&given)?;
        let (length, descending) = (x.shape()[axis], call.flag("descending")?);
        if let Some(count) = top.filter(|&count| count > length) {
            bail!("k={count} is more than the {length} values along axis {axis}");
        }
        let indices = ranking(call, &x, axis, top.unwrap_or(length), descending)?;
        let order = match top {
            Some(_) => row_major(x.rank()),
            None => call.rules.result_order(std::slice::from_ref(x.layout())),
        };
        Ok(Self { x, axis, indices, order, is_scalar: given.rank() == 0 })
    }

    fn indices(&self, call: &mut Call) -> Result<Tensor> {
        let order = call.rules.either(self.order.clone(), row_major(self.x.rank()));
        self.shaped(call.math().in_memory_order(self.indices.clone(), &order)?)
    }

    fn shaped(&self, result: Tensor) -> Result<Tensor> {
        if self.is_scalar { result.squeeze(&[0]) } else { Ok(result) }
    }
}

/// The first `count` indices along `axis`, in the order of their values.
pub fn ranking(call: &mut Call, x: &Tensor, axis: usize, count: usize, descending: bool) -> Result<Tensor> {
    check_sortable(x, x.shape()[axis])?;
    let mut axis_last = row_major(x.rank());
    axis_last[axis..].rotate_left(1);
    let indices = x.permute(&axis_last)?.ranking(call.context, count, descending)?;
    indices.computed_from(&[x])?.permute(&inverse(&axis_last))
}

fn check_sortable(x: &Tensor, count: usize) -> Result<()> {
    if x.dtype().family() == Family::Complex {
        bail!("complex numbers have no order");
    }
    if count > MAX_ITEMS && x.has_data() {
        bail!("{count} values is past the limit of {MAX_ITEMS} for sorting");
    }
    Ok(())
}

/// The [`key`] of every element, in row-major order.
pub fn sort_keys(context: &mut Context, x: &Tensor) -> Result<Vec<u64>> {
    check_sortable(x, x.count())?;
    context.may_read(x)?;
    let mut keys = Vec::new();
    x.for_each_value(&context.task, |value| {
        keys.push(key(value, x.dtype()));
        Ok(())
    })?;
    Ok(keys)
}

pub const NAN_KEY: u64 = u64::MAX;

/// An integer that is ordered as the value is.
fn key(value: Scalar, dtype: DType) -> u64 {
    match value.as_integer().zip(dtype.integer_range()) {
        Some((integer, (least, _))) => (integer - least) as u64,
        None if value.to_f64().is_nan() => NAN_KEY,
        // Adding zero makes -0.0 the equal of 0.0.
        None => match (value.to_f64() + 0.0).to_bits() {
            negative if negative >> 63 == 1 => !negative,
            positive => positive | 1 << 63,
        },
    }
}
