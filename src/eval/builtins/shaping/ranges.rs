//! New tensors whose values follow from their indices.

use itertools::Itertools;

use crate::backend::Device;
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Creates, ViewsOrCopies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::eval::{Rules, Value};
use crate::layout::Layout;
use crate::tensor::{Context, Selection, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "*.arange",
        signature: "start=0, end|stop=None, step=1, dtype=None, *, device=None, layout=None, pin_memory=False",
        effect: Creates,
        summary: "Evenly stepped values from start up to, and without, end; one argument is the end.",
        example: "torch.arange(6)", run: arange },
    row! { spellings: "torch.linspace",
        signature: "start, end, steps, *, dtype=None, device=None, layout=None, pin_memory=False", effect: Creates,
        summary: "Evenly spaced values from start to end, both included.",
        example: "torch.linspace(0, 1, 5)", run: |call| spaced(call, None) },
    row! { spellings: "torch.logspace",
        signature: "start, end, steps, base=10, *, dtype=None, device=None, layout=None, pin_memory=False",
        effect: Creates,
        summary: "base to the powers that linspace gives.", example: "torch.logspace(0, 2, 3)", run: powers },
    row! { spellings: "np.linspace",
        signature: "start, end|stop, steps|num=50, endpoint=True, *, dtype=None, device=None", effect: Creates,
        summary: "Evenly spaced values from start to stop.",
        example: "np.linspace(0, 1, 4, endpoint=False)", run: |call| spaced(call, None) },
    row! { spellings: "np.logspace",
        signature: "start, end|stop, steps|num=50, endpoint=True, *, base=10, dtype=None, device=None",
        effect: Creates,
        summary: "base to the powers that linspace gives.", example: "np.logspace(0, 3, 4, base=2)", run: powers },
    row! { spellings: "*.eye",
        signature: "n|N, m|M=None, k=0, dtype=None, order=\"C\", *, device=None, layout=None, pin_memory=False",
        effect: Creates,
        summary: "A matrix with ones on a diagonal and zeros elsewhere.", example: "torch.eye(3)", run: eye },
    row! { spellings: "np.identity", signature: "n, dtype=None", effect: Creates,
        summary: "The square matrix with ones on its main diagonal.", example: "np.identity(3)", run: eye },
    row! { spellings: "*.meshgrid", signature: "*tensors, indexing=None, sparse=False, copy=None",
        effect: ViewsOrCopies,
        summary: "One grid of coordinates for each vector: expanded views in PyTorch, copies in NumPy.",
        example: "torch.meshgrid(torch.arange(2), torch.arange(3), indexing=\"ij\")", run: meshgrid },
    row! { spellings: "np.ix_", signature: "*tensors", effect: ViewsOrCopies,
        summary: "Index vectors, each along an axis of its own, so that together they pick a block.",
        example: "np.arange(12).reshape(3, 4)[np.ix_([0, 2], [1, 3])]", run: open_grid },
    row! { spellings: "np.indices", signature: "shape|dimensions, dtype=None", effect: Creates,
        summary: "The index of every element of a shape, with one leading entry for each axis.",
        example: "np.indices((2, 3))", run: indices },
];

/// `0, 1, …, count - 1`.
pub fn index_range(context: &mut Context, device: Device, count: usize) -> Result<Tensor> {
    Tensor::generate(context, device, DType::I64, &[count], |_, n| Ok(Scalar::Int(n as i128)))
}

fn arange(call: &mut Call) -> Result<Value> {
    let (start, end) = match (call.optional::<Scalar>("start")?, call.optional("end")?) {
        (start, Some(end)) => (start.map_or_else(|| call.get("start"), Ok)?, end),
        (Some(end), None) => (Scalar::Int(0), end),
        (None, None) => bail!("arange needs an end"),
    };
    let (step, rules) = (call.get("step")?, call.rules);
    let family = [start, end, step].into_iter().map(Scalar::family).fold(Family::Integer, Family::max);
    let dtype = call.get_or("dtype", if family == Family::Integer { DType::I64 } else { rules.default_float() })?;
    if family == Family::Complex {
        bail!("arange counts with real numbers");
    }
    let (count, device) = (steps_between(start, end, step, rules)?, call.device()?);
    let whole = |number: Scalar| number.as_integer().unwrap_or(number.to_f64() as i128);
    let result = if dtype.is_inexact() {
        let (first, step) = (start.to_f64(), step.to_f64());
        // NumPy rounds its first two values, and steps by their difference in that precision.
        let round = |value: f64| rules.either(value, Scalar::Float(value).cast(dtype).to_f64());
        let (first, step) = (round(first), rules.either(step, round(round(first + step) - round(first))));
        let narrow = rules == Rules::NumPy && dtype.real() != DType::F64;
        let distance = |n: usize| if narrow { (n as f32 * step as f32).into() } else { n as f64 * step };
        Tensor::generate(call.context, device, dtype, &[count], |_, n| Ok(Scalar::Float(first + distance(n))))?
    } else {
        let (first, second) = (whole(start), (start.to_f64() + step.to_f64()) as i128);
        let step = if call.is_numpy() && family == Family::Float { second.wrapping_sub(first) } else { whole(step) };
        let at = |n: usize| Scalar::Int(first.wrapping_add(step.wrapping_mul(n as i128)));
        Tensor::generate(call.context, device, dtype, &[count], |_, n| Ok(at(n)))?
    };
    call.returns_new(result)
}

pub(super) fn steps_between(start: Scalar, end: Scalar, step: Scalar, rules: Rules) -> Result<usize> {
    if !step.is_nonzero() {
        bail!("the step of a range cannot be 0");
    }
    let distance = start.as_integer().zip(end.as_integer()).and_then(|(start, end)| end.checked_sub(start));
    let (is_backward, count) = match distance.zip(step.as_integer()) {
        Some((distance, step)) => {
            (distance.signum() * step.signum() < 0, distance.unsigned_abs().div_ceil(step.unsigned_abs()))
        }
        None => match (end.to_f64() - start.to_f64()) / step.to_f64() {
            steps if steps.is_finite() => (steps < 0.0, steps.ceil() as u128),
            _ => bail!("a range needs finite bounds"),
        },
    };
    match (is_backward, rules) {
        (true, Rules::Torch) => {
            Err(error!("the step leads away from the end of the range").with_fix("change its sign"))
        }
        (true, Rules::NumPy) => Ok(0),
        (false, _) => usize::try_from(count).map_err(|_| error!("{count} values is past the limit of 2^57 elements")),
    }
}

fn powers(call: &mut Call) -> Result<Value> {
    call.get("base").and_then(|base| spaced(call, Some(base)))
}

fn spaced(call: &mut Call, base: Option<f64>) -> Result<Value> {
    let (start, end, count): (f64, f64, usize) = (call.get("start")?, call.get("end")?, call.get("steps")?);
    let (rules, device) = (call.rules, call.device()?);
    let (dtype, reaches_end) = (call.get_or("dtype", rules.default_float())?, call.get_or("endpoint", true)?);
    let gaps = count.saturating_sub(reaches_end.into()).max(1) as f64;
    // PyTorch works in the result's own precision, from whichever end is nearer.
    let working = if rules == Rules::Torch && dtype == DType::F32 && base.is_none() { dtype } else { DType::F64 };
    let round = |value: f64| Scalar::Float(value).cast(working).to_f64();
    let (start, end) = (round(start), round(end));
    let step = round(round(end - start) / gaps);
    let value = |n: usize| match rules {
        _ if n == 0 => start,
        Rules::Torch if n >= count / 2 => (-step).mul_add((count - 1 - n) as f64, end),
        Rules::Torch => step.mul_add(n as f64, start),
        Rules::NumPy if reaches_end && n + 1 == count => end,
        Rules::NumPy => start + step * n as f64,
    };
    let result = Tensor::generate(call.context, device, dtype, &[count], |_, n| {
        Ok(Scalar::Float(match base {
            Some(base) => base.powf(value(n)),
            None if rules == Rules::NumPy && !dtype.is_inexact() => value(n).floor(),
            None => value(n),
        }))
    })?;
    call.returns_new(result)
}

fn eye(call: &mut Call) -> Result<Value> {
    let rows = call.get("n")?;
    let order = call.get_or("order", MemoryFormat::RowMajor)?.order(2)?;
    let layout = Layout::dense(&[rows, call.get_or("m", rows)?], &order)?;
    let (dtype, device) = (call.get_or("dtype", call.rules.default_float())?, call.device()?);
    let result = Tensor::zeros(call.context, device, dtype, &layout)?;
    let diagonal = result.diagonal(call.get_or("k", 0)?, 0, 1)?;
    Selection::whole(&diagonal).initialise(call.context, &Tensor::scalar(Scalar::Int(1), dtype)?)?;
    call.returns_new(result)
}

/// A vector along `axis` of `rank` axes.
pub(super) fn along(call: &mut Call, vector: &Tensor, axis: usize, rank: usize) -> Result<Tensor> {
    let shape = (0..rank).map(|other| if other == axis { vector.count() } else { 1 }).collect_vec();
    vector.reshape(call.context, &shape, call.rules.reshape())
}

fn meshgrid(call: &mut Call) -> Result<Value> {
    let given = call.get::<Value>("tensors")?;
    let vectors: Vec<Tensor> = match call.rules {
        Rules::Torch => call.convert(&given)?,
        Rules::NumPy => given.as_sequence().unwrap_or_default().iter().map(|item| call.convert(item)).try_collect()?,
    };
    if let Some(grid) = vectors.iter().find(|vector| vector.rank() > 1 && !call.is_numpy()) {
        bail!("meshgrid takes vectors, not shape {}", text::list(grid.shape()));
    }
    if !call.rules.converts_implicitly() && !vectors.iter().map(Tensor::dtype).all_equal() {
        bail!("PyTorch's meshgrid takes vectors of one dtype, not {}", vectors.iter().map(Tensor::dtype).join(" and "));
    }
    let mut axes = (0..vectors.len()).collect_vec();
    match call.get_or("indexing", call.rules.either("ij", "xy").to_owned())?.as_str() {
        "xy" if axes.len() > 1 => axes.swap(0, 1),
        "xy" | "ij" => {}
        other => bail!("indexing is \"ij\" or \"xy\", not {other:?}"),
    }
    let shape = axes.iter().map(|&axis| vectors[axis].count()).collect_vec();
    let mut grids = Vec::new();
    for (vector, &axis) in vectors.iter().zip(&axes) {
        let mut grid = along(call, vector, axis, shape.len())?;
        if !call.get::<bool>("sparse")? {
            grid = grid.broadcast_to(&shape)?;
        }
        if call.get_or("copy", call.is_numpy())? {
            let layout = Layout::contiguous(grid.shape())?;
            grid = grid.copy(call.context, grid.dtype(), layout, "NumPy writes each grid out, unless copy=False")?;
        }
        grids.push(grid);
    }
    Ok(call.returns_each(grids))
}

fn open_grid(call: &mut Call) -> Result<Value> {
    let given = call.get::<Value>("tensors")?;
    let given = given.as_sequence().unwrap_or_default();
    let mut vectors = Vec::new();
    for (axis, item) in given.iter().enumerate() {
        let mut vector: Tensor = call.convert(item)?;
        if vector.rank() != 1 {
            bail!("ix_ takes vectors, not shape {}", text::list(vector.shape()));
        }
        if vector.dtype() == DType::Bool || vector.count() == 0 {
            vector = vector.nonzero(call.context)?.remove(0);
        }
        vectors.push(along(call, &vector, axis, given.len())?);
    }
    Ok(call.returns_each(vectors))
}

fn indices(call: &mut Call) -> Result<Value> {
    let (grid, dtype) = (Layout::contiguous(&call.get::<Vec<usize>>("shape")?)?, call.get_or("dtype", DType::I64)?);
    let (shape, device) = ([&[grid.rank()], grid.shape()].concat(), call.context.default_device());
    let result = Tensor::generate(call.context, device, dtype, &shape, |_, n| {
        let axis = n / grid.count();
        Ok(Scalar::Int((n / grid.strides()[axis] as usize % grid.shape()[axis]) as i128))
    })?;
    call.returns(result)
}
