//! Distinct values, counts and searches. The host does them, on integers that are ordered as the values are.

use std::cmp::Ordering;

use itertools::Itertools;

use super::sorting::{NAN_KEY, sort_keys, values_and_indices};
use crate::backend::Device;
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::arithmetic::Operand;
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::shaping::with_rank;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Rules, Value};
use crate::layout::{Layout, inverse, row_major};
use crate::tensor::{Selection, Tensor, common_device};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "torch.unique Tensor.unique",
        signature: "x|input, sorted=True, return_inverse=False, return_counts=False, dim=None", effect: Computes,
        summary: "The distinct values, or slices of an axis, in order; if asked, where each element went, and the counts.",
        example: "torch.tensor([3, 1, 3]).unique(return_inverse=True, return_counts=True)", run: |call| distinct(call, true) },
    row! { spellings: "np.unique",
        signature: "x|ar, return_index=False, return_inverse=False, return_counts=False, dim|axis=None", effect: Computes,
        summary: "As torch.unique, and if asked where each value first stands. All NaN count as one.",
        example: "np.unique([3, 1, 3], return_index=True)", run: |call| distinct(call, true) },
    row! { spellings: "torch.unique_consecutive Tensor.unique_consecutive",
        signature: "x|input, return_inverse=False, return_counts=False, dim=None", effect: Computes,
        summary: "As unique, but only equal neighbours merge.",
        example: "torch.tensor([3, 3, 1, 3]).unique_consecutive(return_counts=True)", run: |call| distinct(call, false) },
    row! { spellings: "*.bincount Tensor.bincount", signature: "x|input, weights=None, minlength=0", effect: Computes,
        summary: "How often each integer from 0 up occurs in a vector, or the sum of its weights.",
        example: "torch.bincount(torch.tensor([3, 1, 3]))", run: bincount },
    row! { spellings: "torch.histc Tensor.histc", signature: "x|input, bins=100, min=0, max=0", effect: Computes,
        summary: "The counts in equal bins from min to max, or over all the values.",
        example: "torch.histc(torch.tensor([1.0, 2.0, 1.0]), bins=4, min=0, max=3)", run: histogram },
    row! { spellings: "*.searchsorted ndarray.searchsorted",
        signature: "boundaries|sorted_sequence|a, x|input|self|v, side=None, *, right=False, out_int32=False", effect: Computes,
        summary: "Where each value would go in a sorted vector: before its equals, or on the \"right\" of them.",
        example: "np.searchsorted([1, 3, 5], [2, 5])", run: search },
    row! { spellings: "torch.bucketize", signature: "x|input, boundaries, *, right=False, out_int32=False", effect: Computes,
        summary: "searchsorted, with the values first.",
        example: "torch.bucketize(torch.tensor([2, 5]), torch.tensor([1, 3, 5]), right=True)", run: search },
    row! { spellings: "*.isin", signature: "x|elements|element, other|test_elements, assume_unique=False, invert=False",
        effect: Computes,
        summary: "Which elements are among some values.", example: "np.isin([1, 2, 3], [3, 1])", run: is_in },
    row! { spellings: "torch.cummax Tensor.cummax", signature: "x|input, dim", effect: Computes,
        summary: "The greatest value so far along an axis, as (values, indices). NaN wins.",
        example: "torch.tensor([[3, 1, 4, 1]]).cummax(1)", run: |call| running_extreme(call, Ordering::is_ge) },
    row! { spellings: "torch.cummin Tensor.cummin", signature: "x|input, dim", effect: Computes,
        summary: "The least value so far along an axis, as (values, indices). NaN wins.",
        example: "torch.tensor([[3, 1, 4, 1]]).cummin(1)", run: |call| running_extreme(call, Ordering::is_le) },
];

/// A result that the host worked out from `sources`, on the device of the first.
fn from_host(
    call: &mut Call,
    sources: &[&Tensor],
    dtype: DType,
    shape: &[usize],
    element: impl Fn(usize) -> Scalar,
) -> Result<Tensor> {
    let result = Tensor::generate(call.context, sources[0].device(), dtype, shape, |_, n| Ok(element(n)))?;
    call.context.went_through_host(call.name, sources, std::slice::from_ref(&result));
    result.computed_from(sources)
}

fn integers(call: &mut Call, source: &Tensor, shape: &[usize], numbers: &[usize]) -> Result<Tensor> {
    from_host(call, &[source], DType::I64, shape, |n| Scalar::Int(numbers[n] as i128))
}

/// The runs of equal elements, or slices; with `sorts`, in the order of their values.
fn distinct(call: &mut Call, sorts: bool) -> Result<Value> {
    let (given, is_flat) = (call.tensor("x")?, call.given("dim").is_none());
    let (x, axis) = match is_flat {
        true => (given.reshape(call.context, &[given.count()], call.rules.reshape())?, 0),
        false => (given.clone(), call.axis("dim", &given)?),
    };
    let mut axis_first = row_major(x.rank());
    axis_first[..=axis].rotate_right(1);
    let (keys, count) = (sort_keys(call.context, &x.permute(&axis_first)?)?, x.shape()[axis]);
    if count > 0 && keys.is_empty() {
        bail!("the slices of {} along axis {axis} are empty", x.summary());
    }
    let slice = |n: usize| &keys[n * (keys.len() / count)..][..keys.len() / count];
    let mut order = row_major(count);
    if sorts {
        order.sort_by_key(|&n| slice(n));
    }
    let nan_differs = x.dtype().is_inexact() && !(is_flat && call.rules == Rules::NumPy);
    let runs =
        order.chunk_by(|&a, &b| slice(a) == slice(b) && !(nan_differs && slice(a).contains(&NAN_KEY))).collect_vec();
    let mut inverse = vec![0; count];
    runs.iter().enumerate().for_each(|(nth, run)| run.iter().for_each(|&n| inverse[n] = nth));
    let first = integers(call, &x, &[runs.len()], &runs.iter().map(|run| run[0]).collect_vec())?;
    let mut results =
        vec![Selection::new(call.context, &x, &[(axis, first.clone())], axis)?.gather(call.context, &axis_first)?];
    results.extend(call.flag("return_index")?.then_some(first));
    if call.flag("return_inverse")? {
        results.push(integers(call, &x, if is_flat { given.shape() } else { &x.shape()[axis..=axis] }, &inverse)?);
    }
    if call.flag("return_counts")? {
        results.push(integers(call, &x, &[runs.len()], &runs.iter().map(|run| run.len()).collect_vec())?);
    }
    if results.len() == 1 { call.returns(results.remove(0)) } else { Ok(call.returns_each(results)) }
}

fn read(call: &mut Call, x: &Tensor) -> Result<Vec<Scalar>> {
    call.context.may_read(x).and_then(|()| x.values(&call.context.task))
}

/// A vector of `length` zeros, with the weights of each bin added up at that bin.
fn tally(
    call: &mut Call,
    sources: &[&Tensor],
    dtype: DType,
    length: usize,
    entries: impl Iterator<Item = (usize, f64)>,
) -> Result<Value> {
    let totals = entries.into_grouping_map().sum();
    let result = from_host(call, sources, dtype, &[length], |n| Scalar::Float(totals.get(&n).copied().unwrap_or(0.0)))?;
    call.returns(result)
}

fn bincount(call: &mut Call) -> Result<Value> {
    let (x, weights) = (call.tensor("x")?, call.optional_tensor("weights")?);
    let is_whole = x.dtype().family() == Family::Integer || (x.dtype() == DType::Bool && call.rules == Rules::NumPy);
    if x.rank() != 1 || (!is_whole && x.count() > 0) {
        bail!("bincount takes a vector of integers, not {}", x.summary());
    }
    if let Some(weights) =
        weights.as_ref().filter(|weights| weights.shape() != x.shape() || weights.dtype().family() == Family::Complex)
    {
        bail!("bincount takes a real weight for each of {} values, not {}", x.count(), weights.summary());
    }
    let bin = |value: Scalar| {
        usize::try_from(value.as_integer().unwrap_or(0)).map_err(|_| error!("bincount takes no negative value"))
    };
    let bins: Vec<_> = read(call, &x)?.into_iter().map(bin).try_collect()?;
    let length = bins.iter().map(|bin| bin.saturating_add(1)).fold(call.get("minlength")?, usize::max);
    let Some(weights) = weights.filter(|_| x.count() > 0) else {
        return tally(call, &[&x], DType::I64, length, bins.into_iter().map(|bin| (bin, 1.0)));
    };
    let dtype = if call.rules == Rules::Torch && weights.dtype() == DType::F32 { DType::F32 } else { DType::F64 };
    let amounts = read(call, &weights)?.into_iter().map(Scalar::to_f64);
    tally(call, &[&x, &weights], dtype, length, bins.into_iter().zip(amounts))
}

fn histogram(call: &mut Call) -> Result<Value> {
    let (x, bins, mut range) =
        (call.tensor("x")?, call.get::<usize>("bins")?, [call.get::<f64>("min")?, call.get("max")?]);
    if bins == 0 || range[0] > range[1] {
        bail!("histc needs at least one bin, and min no greater than max");
    }
    if x.device() == Device::Meta {
        return tally(call, &[&x], x.dtype(), bins, std::iter::empty());
    }
    let values = read(call, &x)?.into_iter().map(Scalar::to_f64).collect_vec();
    if range[0] == range[1] && !values.is_empty() {
        range = [f64::total_cmp, |a: &f64, b: &f64| b.total_cmp(a)]
            .map(|order| values.iter().copied().min_by(order).unwrap_or(0.0));
    }
    let [low, high] = if range[0] == range[1] { [range[0] - 1.0, range[1] + 1.0] } else { range };
    if !(high - low).is_finite() {
        bail!("the range from {low} to {high} is not finite");
    }
    let bin = |value: f64| ((((value - low) * bins as f64 / (high - low)) as usize).min(bins - 1), 1.0);
    tally(call, &[&x], x.dtype(), bins, values.into_iter().filter(|value| (low..=high).contains(value)).map(bin))
}

/// Two arguments in the dtype that they promote to, and the device of the result.
fn comparable(call: &mut Call, parameters: [&str; 2]) -> Result<([Tensor; 2], Device)> {
    let (operands, mut math) = (call.operands(parameters)?, call.math());
    let dtype = math.common_dtype(&operands.each_ref());
    let [a, b] = operands.map(|operand| match operand {
        Operand::Number(number) => Tensor::scalar(number, dtype),
        Operand::Tensor(x) => math.converted(&x, dtype),
    });
    let (a, b) = (a?, b?);
    let device = common_device(&[&a, &b])?;
    Ok(([a, b], device))
}

/// For each element of `x`, `answer(n, its key, the keys of other)`; without values on `meta`.
fn looked_up(
    call: &mut Call,
    parameters: [&str; 2],
    dtype: DType,
    sorts: bool,
    answer: impl Fn(&[u64], u64) -> Scalar,
) -> Result<Value> {
    let ([x, table], device) = comparable(call, parameters)?;
    if device == Device::Meta {
        let result = Tensor::zeros(call.context, device, dtype, &Layout::contiguous(x.shape())?)?;
        return call.returns(result.computed_from(&[&x, &table])?);
    }
    let (keys, mut known) = (sort_keys(call.context, &x)?, sort_keys(call.context, &table)?);
    // Each row of a table that is already in order serves the same row of `x`.
    let rows = if sorts { 1 } else { table.shape()[..table.rank() - 1].iter().product() };
    if sorts {
        known.sort_unstable();
    }
    let row = |n: usize| &known[n / (keys.len() / rows) * (known.len() / rows)..][..known.len() / rows];
    let x = x.on_device(call.context, device)?;
    from_host(call, &[&x, &table], dtype, x.shape(), |n| answer(row(n), keys[n]))
        .and_then(|result| call.returns(result))
}

fn search(call: &mut Call) -> Result<Value> {
    let (boundaries, x) = (call.tensor("boundaries")?, with_rank(call.get("x")?, 1)?);
    let is_right = match (call.optional::<String>("side")?.as_deref(), call.flag("right")?) {
        (None, is_right) | (Some("left"), is_right @ false) => is_right,
        (Some("right"), _) => true,
        (Some("left"), true) => bail!("side=\"left\" contradicts right=True"),
        (Some(side), _) => bail!("side is \"left\" or \"right\", not {side:?}"),
    };
    let leading = |x: &Tensor| x.shape().split_last().map(|(_, leading)| leading.to_vec());
    if boundaries.rank() != 1 && (call.rules == Rules::NumPy || leading(&boundaries) != leading(&x)) {
        let (boundaries, x) = (text::list(boundaries.shape()), text::list(x.shape()));
        bail!(
            "the boundaries are a vector or, in PyTorch, a row for each row of the values; the shapes are {boundaries} and {x}"
        );
    }
    let dtype = if call.flag("out_int32")? { DType::I32 } else { DType::I64 };
    looked_up(call, ["x", "boundaries"], dtype, false, |row, key| {
        Scalar::Int(row.partition_point(|&boundary| if is_right { boundary <= key } else { boundary < key }) as i128)
    })
}

fn is_in(call: &mut Call) -> Result<Value> {
    let (inverts, has_nan) = (call.flag("invert")?, comparable(call, ["x", "other"])?.0[0].dtype().is_inexact());
    looked_up(call, ["x", "other"], DType::Bool, true, |known, key| {
        Scalar::Bool((known.binary_search(&key).is_ok() && !(has_nan && key == NAN_KEY)) != inverts)
    })
}

/// An element takes the lead if it `beats` the leader.
fn running_extreme(call: &mut Call, beats: fn(Ordering) -> bool) -> Result<Value> {
    let given = call.tensor("x")?;
    let (x, axis) = call.along(&given)?;
    let (mut axis_last, length) = (row_major(x.rank()), x.shape()[axis].max(1));
    axis_last[axis..].rotate_left(1);
    let lanes = x.permute(&axis_last)?;
    let keys = if x.device() == Device::Meta { Vec::new() } else { sort_keys(call.context, &lanes)? };
    let is_nan = |key: u64| x.dtype().is_inexact() && key == NAN_KEY;
    let leaders = keys.chunks(length).flat_map(|lane| {
        (0..length).scan(0, |leader, n| {
            if is_nan(lane[n]) || (!is_nan(lane[*leader]) && beats(lane[n].cmp(&lane[*leader]))) {
                *leader = n;
            }
            Some(*leader)
        })
    });
    let indices = integers(call, &x, lanes.shape(), &leaders.collect_vec())?.permute(&inverse(&axis_last))?;
    let indices = call.math().in_memory_order(indices, &row_major(x.rank()))?;
    let values = Selection::along(call.context, &x, axis, &indices)?.gather(call.context, &row_major(x.rank()))?;
    let [values, indices] = [values, indices].map(|result| result.reshape_view(given.shape(), call.rules.reshape()));
    Ok(values_and_indices(call, values?, indices?))
}
