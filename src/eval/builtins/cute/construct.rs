//! Making layouts, swizzles and tensors, and asking about them.

use super::{LayoutValue, SwizzleValue};
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::builtins::Effect::{Answers, Views};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::nested::{ComposedLayout, NestedLayout, Swizzle, Tree};
use crate::tensor::{Record, StepKind};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "cute.make_layout", signature: "shape, stride=None", effect: Answers,
        summary: "A nested layout, column-major unless strides are given. Given layouts for a shape, it has them as its modes.",
        example: "cute.make_layout(((2, 2), 3), stride=((1, 6), 2))((3, 1))", run: make_layout },
    row! { spellings: "cute.make_ordered_layout", signature: "shape, order", effect: Answers,
        summary: "The layout without gaps whose modes lie in memory by their number in order, the least innermost.",
        example: "cute.make_ordered_layout((4, 8), order=(1, 0))",
        run: |call| LayoutValue::described(NestedLayout::ordered(&call.get("shape")?, &call.get("order")?)?, call.name) },
    row! { spellings: "cute.layout", signature: "text", effect: Answers,
        summary: "A layout from the form in which CuTe prints it.",
        example: "cute.layout(\"Sw<3,3,3> o _0 o (_8,_64):(_64,_1)\")",
        run: |call| LayoutValue::described(call.get::<ComposedLayout>("text")?, call.name) },
    row! { spellings: "cute.layout_of", signature: "x", effect: Answers,
        summary: "A tensor's layout as a CuTe one.",
        example: "cute.layout_of(zeros(4, 8).T)", run: |call| LayoutValue::described(call.x()?.nested()?.layout, call.name) },
    row! { spellings: "cute.make_swizzle", signature: "b, m, s", effect: Answers,
        summary: "XORs b bits of an offset, from bit m up, with those s places higher.",
        example: "cute.make_swizzle(3, 3, 3)(64)",
        run: |call| Ok(Value::object(SwizzleValue(Swizzle::new(call.get("b")?, call.get("m")?, call.get("s")?)?))) },
    row! { spellings: "cute.make_composed_layout", signature: "swizzle|inner, offset, layout|outer", effect: Answers,
        summary: "The layout swizzle(offset + layout(coordinate)).",
        example: "cute.make_composed_layout(cute.make_swizzle(2, 0, 2), 0, cute.make_layout((4, 4), stride=(4, 1)))",
        run: make_composed_layout },
    row! { spellings: "cute.make_tensor", signature: "x|iterator, layout", effect: Views,
        summary: "The storage of x seen through a layout, from x's first element, with one axis for each top-level mode.",
        example: "cute.make_tensor(arange(8), cute.make_layout(((2, 2), 2), stride=((1, 4), 2)))", run: make_tensor },
    row! { spellings: "cute.size", signature: "a, mode=None", effect: Answers,
        summary: "The number of elements of a layout, a shape or a tensor, or of the mode that a list of indices leads to.",
        example: "cute.size(cute.make_layout(((2, 2), 3)), mode=[0])", run: size },
    row! { spellings: "cute.cosize", signature: "a, mode=None", effect: Answers,
        summary: "One more than the highest offset: the elements that a storage needs.",
        example: "cute.cosize(cute.make_layout((4, 8), stride=(9, 1)))", run: |call| Ok(mode(call)?.extent()?.end.into()) },
    row! { spellings: "cute.rank", signature: "a, mode=None", effect: Answers,
        summary: "The number of top-level modes.",
        example: "cute.rank(((2, 2), 3))", run: |call| Ok(mode(call)?.layout.rank().into()) },
    row! { spellings: "cute.depth", signature: "a, mode=None", effect: Answers,
        summary: "How deeply the shape is nested.",
        example: "cute.depth(((2, 2), 3))", run: |call| Ok(mode(call)?.layout.tree().depth().into()) },
    row! { spellings: "cute.idx2crd", signature: "idx, shape", effect: Answers,
        summary: "The nested coordinate of a column-major index.",
        example: "cute.idx2crd(7, ((2, 2), 3))", run: coordinate },
    row! { spellings: "cute.crd2idx", signature: "coord, layout", effect: Answers,
        summary: "The offset of a coordinate in a layout, or its column-major index in a shape.",
        example: "cute.crd2idx((3, 1), (4, 3))",
        run: |call| Ok(call.get::<ComposedLayout>("layout")?.at(&call.get("coord")?)?.into()) },
];

fn make_layout(call: &mut Call) -> Result<Value> {
    let shape = call.value("shape").parts();
    let layout = match call.optional::<Tree<isize>>("stride")? {
        Some(stride) => NestedLayout::new(&call.get("shape")?, &stride)?,
        None if shape.iter().any(|mode| mode.as_object::<LayoutValue>().is_some()) => {
            NestedLayout::tuple(shape.iter().map(|mode| call.convert(mode)).collect::<Result<Vec<_>>>()?)?
        }
        None => NestedLayout::column_major(&call.get("shape")?)?,
    };
    LayoutValue::described(layout, call.name)
}

fn make_composed_layout(call: &mut Call) -> Result<Value> {
    let swizzle = call
        .object::<SwizzleValue>("swizzle")
        .map_err(|refusal| refusal.with_fix("cute.make_swizzle(b, m, s) comes first"))?;
    let layout = ComposedLayout::new(Some(swizzle.0), call.get("offset")?, call.get("layout")?)?;
    LayoutValue::described_from(layout, call.name, &call.value("layout"))
}

fn make_tensor(call: &mut Call) -> Result<Value> {
    let (x, layout) = (call.x()?, call.get::<ComposedLayout>("layout")?);
    let reason = format!("the same storage through {layout}, from element {}", x.first_address());
    call.returns(x.through(x.first_address(), layout, Record::new(StepKind::View, call.name, reason))?)
}

/// The argument `a`, or the part of it that `mode` names.
fn mode(call: &mut Call) -> Result<ComposedLayout> {
    let whole = call.get::<ComposedLayout>("a")?;
    let path = call.optional::<Vec<usize>>("mode")?.unwrap_or_default();
    let part = path.into_iter().try_fold(whole.layout.clone(), |layout, nth| {
        layout
            .modes()
            .into_iter()
            .nth(nth)
            .ok_or_else(|| error!("{layout} has no mode {nth}: its rank is {}", layout.rank()))
    });
    whole.over(part?)
}

fn size(call: &mut Call) -> Result<Value> {
    // A view has a size even where it has no layout.
    match call.value("a").as_array().filter(|_| call.given("mode").is_none()) {
        Some(tensor) => Ok(tensor.count().into()),
        None => Ok(mode(call)?.layout.size().into()),
    }
}

fn coordinate(call: &mut Call) -> Result<Value> {
    let (index, layout) = (call.get::<usize>("idx")?, call.get::<ComposedLayout>("shape")?.layout);
    if index >= layout.size() {
        bail!("index {index} is out of range for shape {}, which has {} elements", layout.shape(), layout.size());
    }
    Ok(layout.digits(index).into())
}
