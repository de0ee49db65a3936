//! A tensor's values, in a form that evaluates again, and the line that says where they lie.

use itertools::Itertools;

use super::number::{python_exponent, scalar};
use crate::backend::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::eval::Array;
use crate::layout::{channels_last, column_major};
use crate::tensor::Context;
use crate::text;

/// A tensor with more elements is shown by its edges.
const WHOLE: usize = 1000;
const EDGE: usize = 3;
const WIDTH: usize = 100;

/// The indices of one axis that are shown; `None` stands for those left out.
type Shown = Vec<Option<usize>>;

pub fn values(context: &mut Context, array: &Array) -> Result<String> {
    let (open, module) = array.rules.either(("tensor(", "torch"), ("array(", "np"));
    let dtype = format!(", dtype={module}.{}", array.dtype());
    let size = format!(", {}={}", array.rules.either("size", "shape"), text::tuple(array.shape()));
    if array.device() == Device::Meta {
        return Ok(format!("{open}..., device='meta'{size}{dtype})"));
    }
    if array.count() == 0 {
        return Ok(format!("{open}[]{}{dtype})", if array.rank() > 1 { &size } else { "" }));
    }
    if context.is_preview() && !context.will_compute(Device::Cpu, 0, &[&array.tensor]) {
        return Err(Error::known_after_enter());
    }
    let axes = shown_indices(array.shape());
    let indices = axes.iter().map(|axis| axis.iter().flatten().copied()).multi_cartesian_product();
    let numbers: Vec<Scalar> = match array.count() <= WHOLE {
        true => array.values(&context.task)?,
        false => indices.map(|index| array.value_at(&index)).try_collect()?,
    };
    let cells = cells(&numbers, array.dtype());
    let width = cells.iter().map(String::len).max().unwrap_or(0);
    let body = nested(&axes, &mut cells.iter().map(|cell| format!("{cell:>width$}")), open.len(), width);
    let is_usual = array.dtype() == array.rules.dtype_of_number(numbers[0]);
    let device = if array.device() == Device::Cpu { String::new() } else { format!(", device='{}'", array.device()) };
    Ok(format!("{open}{body}{device}{})", if is_usual { "" } else { &dtype }))
}

/// The edges of each axis. Outer axes give way first when the rank makes even those too many.
fn shown_indices(shape: &[usize]) -> Vec<Shown> {
    let is_whole = shape.iter().product::<usize>() <= WHOLE;
    let mut room = WHOLE * 2;
    let shown = shape.iter().rev().map(|&size| {
        let edge = EDGE.min(room / 2);
        let indices: Shown = match size {
            _ if is_whole || size <= (2 * edge).max(1) => (0..size).map(Some).collect(),
            _ => (0..edge.max(1)).map(Some).chain([None]).chain((size - edge..size).map(Some)).collect(),
        };
        room /= indices.iter().flatten().count();
        indices
    });
    shown.collect_vec().into_iter().rev().collect()
}

/// Floats share one notation and one number of decimals, so that their points line up.
fn cells(numbers: &[Scalar], dtype: DType) -> Vec<String> {
    let reals = numbers.iter().flat_map(|number| [number.to_complex().re, number.to_complex().im]);
    let finite = reals.filter(|value| value.is_finite() && *value != 0.0).map(f64::abs).collect_vec();
    let largest = finite.iter().copied().fold(0.0, f64::max);
    let is_scientific = largest >= 1e8 || finite.iter().any(|&value| value < 1e-4);
    let is_exact = |decimals: usize, value: f64| {
        format!("{value:.decimals$}")
            .parse()
            .is_ok_and(|short| Scalar::Float(short).cast(dtype.real()).to_f64() == value)
    };
    let most = if dtype.real() == DType::F64 { 8 } else { 4 };
    let whole = finite.iter().all(|value| value.fract() == 0.0);
    let decimals = (1..most).find(|&decimals| finite.iter().all(|&value| is_exact(decimals, value))).unwrap_or(most);
    let real = |value: f64| match value {
        _ if !value.is_finite() => super::float(value),
        _ if is_scientific => python_exponent(&format!("{value:.4e}")),
        _ if whole => format!("{value:.0}."),
        _ => format!("{value:.decimals$}"),
    };
    let cell = |number: &Scalar| match *number {
        Scalar::Float(value) => real(value),
        Scalar::Complex(value) => {
            format!(
                "{}{}{}j",
                real(value.re),
                if value.im.is_sign_negative() { '-' } else { '+' },
                real(value.im.abs())
            )
        }
        exact => scalar(exact, None),
    };
    numbers.iter().map(cell).collect()
}

fn nested(axes: &[Shown], cells: &mut impl Iterator<Item = String>, indent: usize, width: usize) -> String {
    let Some((axis, inner)) = axes.split_first() else { return cells.next().unwrap_or_default() };
    let item = |index: &Option<usize>| index.map_or("...".to_owned(), |_| nested(inner, cells, indent + 1, width));
    let items = axis.iter().map(item).collect_vec();
    let per_line = if inner.is_empty() { (WIDTH.saturating_sub(indent) / (width + 2)).max(2 * EDGE + 1) } else { 1 };
    let next_line = format!(",{}{}", "\n".repeat(inner.len().clamp(1, 2)), " ".repeat(indent + 1));
    format!("[{}]", items.chunks(per_line).map(|line| line.join(", ")).join(&next_line))
}

/// `i64 [2, 4, 2] · strides (12, 1, 8) elements · offset 0 · not contiguous · cpu #1 · PyTorch`.
pub fn layout_line(context: &mut Context, array: &Array) -> String {
    let (layout, rank) = (array.layout(), array.rank());
    let sizes = array.shape().iter().enumerate().map(|(axis, size)| match array.axis_name(axis) {
        Some(name) => format!("{}={size}", text::escape_controls(name)),
        None => size.to_string(),
    });
    let order = match () {
        () if array.is_contiguous() => "contiguous",
        () if array.is_dense_in(&column_major(rank)) => "not contiguous (Fortran order)",
        () if matches!(rank, 4 | 5) && array.is_dense_in(&channels_last(rank)) => "not contiguous (channels last)",
        () => "not contiguous",
    };
    let steps = match array.is_remapped() {
        true => array.address_map().to_string(),
        false => format!("strides {} elements", text::tuple(layout.strides())),
    };
    format!(
        "{} {} · {steps} · offset {} · {order} · {} #{} · {}",
        array.dtype().short_name(),
        text::list(sizes),
        array.first_address(),
        array.storage().place(),
        context.label(array.storage()),
        array.rules.library(),
    )
}
