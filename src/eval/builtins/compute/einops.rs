//! einops. A pattern stands for a reshape, a permute, a reduction or an expansion, and another
//! reshape. Those that are needed are made one by one, so that a history shows which of them copied.

use std::collections::HashMap;

use itertools::Itertools;

use super::pattern::{Axis, Group, Side};
use crate::backend::ReduceOp;
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Answers, Steps};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::dispatch::call_member;
use crate::eval::{Rules, Value};
use crate::layout::{Layout, row_major};
use crate::tensor::{Step, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "einops.rearrange", signature: "x|tensor, pattern, **sizes", effect: Steps,
        summary: "Splits, reorders and merges axes by a pattern; it copies only if the last reshape has to.",
        example: "rearrange(torch.zeros(2, 5, 12), \"b t (h d) -> b h t d\", h=3)",
        run: |call| transform(call, Operation::Rearrange) },
    row! { spellings: "einops.repeat", signature: "x|tensor, pattern, **sizes", effect: Steps,
        summary: "As rearrange, with new axes that repeat: a view in PyTorch until one is merged, a copy in NumPy.",
        example: "repeat(torch.arange(3), \"w -> h w\", h=2)", run: |call| transform(call, Operation::Repeat) },
    row! { spellings: "einops.reduce", signature: "x|tensor, pattern, reduction, **sizes", effect: Steps,
        summary: "As rearrange, folding the axes that the right side leaves out: sum, mean, min, max, prod, any or all.",
        example: "reduce(torch.arange(8.0), \"(n 2) -> n\", \"mean\")",
        run: |call| transform(call, Operation::Reduce) },
    row! { spellings: "einops.parse_shape", signature: "x, pattern", effect: Answers,
        summary: "A dict of the sizes that a pattern names; _ skips an axis.",
        example: "parse_shape(torch.zeros(2, 3, 4), \"batch _ width\")", run: parse_shape },
];

type Lengths<'a> = HashMap<Axis<'a>, usize>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Rearrange,
    Repeat,
    Reduce,
}

fn transform(call: &mut Call, operation: Operation) -> Result<Value> {
    let (x, pattern) = (stacked(call)?, call.get::<String>("pattern")?);
    let sizes = call.gathered_keywords("sizes");
    let planned = plan(call, operation, &x, &pattern, &sizes);
    let (sides, lengths) = planned.map_err(|error| {
        error.with_detail(format!("in \"{}\", for shape {}", text::one_line(&pattern, 100), text::list(x.shape())))
    })?;
    let result = apply(call, x, &sides, &lengths)?;
    call.returns(result)
}

/// A list of tensors stands for their stack.
fn stacked(call: &mut Call) -> Result<Tensor> {
    match call.get::<Value>("x")? {
        list @ Value::List(_) => {
            let stack = call_member(call, call.rules.module(), "stack", [list].into())?;
            call.convert(&stack)
        }
        _ => call.tensor("x"),
    }
}

/// Both sides with `...` spelled out, and the length of every axis in them.
fn plan<'a>(
    call: &mut Call,
    operation: Operation,
    x: &Tensor,
    pattern: &'a str,
    sizes: &'a [(String, Value)],
) -> Result<([Side<'a>; 2], Lengths<'a>)> {
    let sides = Side::pair(pattern)?;
    check_sides(operation, &sides)?;
    let elided = sides[0].elided_in(x.rank())?;
    let sides = sides.map(|side| side.expanded(elided));
    let all = || sides.iter().flat_map(Side::axes);
    let mut lengths = Lengths::new();
    for (name, size) in sizes {
        if !all().contains(&Axis::Named(name)) {
            bail!("{name} is given a length, but is not in the pattern");
        }
        lengths.insert(Axis::Named(name), call.convert(size).map_err(|error| error.about(name))?);
    }
    lengths.extend(all().filter_map(|axis| match axis {
        Axis::Anonymous { length, .. } => Some((axis, length)),
        _ => None,
    }));
    for (axis, (group, &size)) in sides[0].0.iter().zip(x.shape()).enumerate() {
        infer(&mut lengths, group, size).map_err(|error| error.about(format_args!("axis {axis}")))?;
    }
    if let Some(axis) = all().find(|axis| !lengths.contains_key(axis)) {
        return Err(error!("the new axis {axis} needs a length").with_fix(format!("pass it, as in {axis}=2")));
    }
    Ok((sides, lengths))
}

fn check_sides(operation: Operation, [left, right]: &[Side; 2]) -> Result<()> {
    left.check_distinct().and(right.check_distinct())?;
    if left.axes().chain(right.axes()).contains(&Axis::Named("_")) {
        bail!("_ names no axis here: every axis needs a name of its own");
    }
    let only_in = |side: &Side, other: &Side| side.axes().filter(|axis| !other.axes().contains(axis)).join(", ");
    let (dropped, added) = (only_in(left, right), only_in(right, left));
    if right.has_ellipsis() && !left.has_ellipsis() {
        bail!("... is on the right, and must then be on the left too");
    }
    if operation == Operation::Rearrange && left.axes().any(|axis| matches!(axis, Axis::Anonymous { .. })) {
        return Err(error!("rearrange takes no number but 1 as an axis").with_fix("name it, and pass its length"));
    }
    if !dropped.is_empty() && operation != Operation::Reduce {
        return Err(error!("only the left side has {dropped}").with_fix("reduce folds axes away"));
    }
    if !added.is_empty() && operation != Operation::Repeat {
        return Err(error!("only the right side has {added}").with_fix("repeat adds axes"));
    }
    Ok(())
}

/// Works out the one length of `group` that may be unknown, from the `size` of the whole.
fn infer<'a>(lengths: &mut Lengths<'a>, group: &Group<'a>, size: usize) -> Result<()> {
    let known = merged_length(lengths, group);
    match group.axes.iter().filter(|axis| !lengths.contains_key(axis)).collect_vec()[..] {
        [] if known == size => {}
        [] => bail!("its length is {size}, and {group} makes {known}"),
        [&axis] if known > 0 && size.is_multiple_of(known) => _ = lengths.insert(axis, size / known),
        [_] => bail!("{group} cannot split its length, {size}, by {known}"),
        [first, ref others @ ..] => {
            return Err(error!("{group} has more than one unknown length: {first}, {}", others.iter().join(", "))
                .with_fix(format!("pass all but one, as in {first}=2")));
        }
    }
    Ok(())
}

fn merged_length(lengths: &Lengths, group: &Group) -> usize {
    group.axes.iter().filter_map(|axis| lengths.get(axis)).fold(1, |product, &length| product.saturating_mul(length))
}

fn apply(call: &mut Call, mut x: Tensor, [left, right]: &[Side; 2], lengths: &Lengths) -> Result<Tensor> {
    let (before, after, first) = (left.axes().collect_vec(), right.axes().collect_vec(), Step::mark());
    let shape_of = |axes: &[Axis]| axes.iter().map(|axis| lengths[axis]).collect_vec();
    let regroups = |side: &Side| side.0.iter().any(|group| group.axes.len() != 1);
    let reduction = call.optional::<String>("reduction")?.map(|name| reduction_named(&name).map(|op| (name, op)));
    let reduction = reduction.transpose()?;
    if regroups(left) {
        x = reshape(call, &x, &shape_of(&before))?;
    }
    let kept = after.iter().filter_map(|axis| before.iter().position(|old| old == axis)).collect_vec();
    let order = kept.iter().copied().chain((0..before.len()).filter(|axis| !kept.contains(axis))).collect_vec();
    if order != row_major(order.len()) {
        x = step(call, x, call.rules.either("permute", "transpose"), &order, |_, x| x.permute(&order))?;
    }
    if let Some((name, op)) = reduction.filter(|_| kept.len() < order.len()) {
        if op == ReduceOp::Mean && !x.dtype().is_inexact() {
            return Err(
                error!("einops takes the mean of floats, not {}", x.dtype()).with_fix("convert to floats first")
            );
        }
        let axes = (kept.len()..order.len()).collect_vec();
        x = step(call, x, &name, &axes, |call, x| call.math().reduce(op, &x, &axes)?.squeeze(&axes))?;
    }
    if kept.len() < after.len() {
        let (added, shape) = (after.iter().positions(|axis| !before.contains(axis)), shape_of(&after));
        x = step(call, x, call.rules.either("expand", "tile"), &shape, |call, x| {
            let stretched = added.into_iter().try_fold(x, |x, axis| x.unsqueeze(axis))?.broadcast_to(&shape)?;
            if call.rules == Rules::Torch {
                return Ok(stretched);
            }
            let layout = match stretched.layout().repeated_axis() {
                Some(_) => Layout::contiguous(&shape)?,
                None => stretched.packed_layout()?,
            };
            stretched.copy(
                call.context,
                stretched.dtype(),
                layout,
                "einops repeats a NumPy array with tile, which copies",
            )
        })?;
    }
    if regroups(right) {
        x = reshape(call, &x, &right.0.iter().map(|group| merged_length(lengths, group)).collect_vec())?;
    }
    if x.step().id < first { x.alias(call.name, "both sides of the pattern are the same") } else { Ok(x) }
}

fn reshape(call: &mut Call, x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    step(call, x.clone(), "reshape", shape, |call, x| match call.rules {
        Rules::NumPy if shape == x.shape() => x.alias("reshape", "the shape is the one that it has"),
        rules => x.reshape(call.context, shape, rules.reshape()),
    })
}

/// One step of a history, titled as the line that would make it by hand.
fn step(
    call: &mut Call,
    x: Tensor,
    op: &str,
    arguments: &[usize],
    make: impl FnOnce(&mut Call, Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let mark = Step::mark();
    let mut result = make(call, x)?;
    result.fold_steps(mark, op);
    result.step().code.get_or_init(|| format!("{}'s {op}({})", call.name, arguments.iter().join(", ")));
    Ok(result)
}

fn reduction_named(name: &str) -> Result<ReduceOp> {
    use ReduceOp::*;
    let known = [("sum", Sum), ("mean", Mean), ("min", Min), ("max", Max), ("prod", Prod), ("any", Any), ("all", All)];
    let op = known.iter().find(|(known, _)| *known == name).map(|&(_, op)| op);
    op.ok_or_else(|| error!("the reduction is one of {}, not {name:?}", known.map(|(name, _)| name).join(", ")))
}

fn parse_shape(call: &mut Call) -> Result<Value> {
    let (x, pattern) = (call.x()?, call.get::<String>("pattern")?);
    let side = Side::parse(&pattern, 0)?;
    side.check_distinct()?;
    let mut sizes = Vec::new();
    for (group, &size) in side.expanded(side.elided_in(x.rank())?).0.iter().zip(x.shape()) {
        match group.axes[..] {
            [Axis::Named("_") | Axis::Elided(_)] => {}
            [Axis::Named(name)] => sizes.push((name, size.into())),
            [Axis::Anonymous { length, .. }] if length == size => {}
            [] if size == 1 => {}
            [] | [_] => bail!("an axis of length {size} stands where the pattern has {group}"),
            _ => bail!("parse_shape cannot split an axis into {group}"),
        }
    }
    Ok(Value::record(sizes))
}
