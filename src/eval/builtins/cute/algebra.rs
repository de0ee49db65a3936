//! The algebra of layouts. Each operation applies under a swizzle and to a tensor too, and says what it did.

use itertools::Itertools;

use super::{LayoutValue, SwizzleValue};
use crate::error::{Result, error};
use crate::eval::Value;
use crate::eval::builtins::Effect::{Answers, Views};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::nested::{ComposedLayout, Grouping, NestedLayout, Role, Tiler, Tree};
use crate::tensor::{Record, StepKind};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "cute.coalesce", signature: "input, target_profile=None", effect: Views,
        summary: "The same offsets with the fewest sizes; with a profile such as (1, 1), mode by mode.",
        example: "cute.coalesce(cute.layout(\"(2,(1,6)):(1,(6,2))\"))", run: coalesce },
    row! { spellings: "cute.flatten", signature: "input|a", effect: Views,
        summary: "The same sizes and strides without their nesting.",
        example: "cute.flatten(cute.make_layout(((2, 2), 3)))",
        run: |call| transform(call, |layout| Ok((layout.flatten(), "every size becomes a mode of its own".to_owned()))) },
    row! { spellings: "cute.composition", signature: "input|lhs, tiler|rhs", effect: Views,
        summary: "The layout R with R(i) == lhs(rhs(i)). A tuple applies mode by mode.",
        example: "cute.composition(cute.layout(\"(6,2):(8,2)\"), cute.layout(\"(4,3):(3,1)\"))", run: composition },
    row! { spellings: "cute.complement", signature: "input, cotarget=None", effect: Answers,
        summary: "The ordered layout that repeats the input, filling its gaps, until that many offsets are covered.",
        example: "cute.complement(cute.layout(\"4:2\"), 24)", run: complement },
    row! { spellings: "cute.right_inverse", signature: "input", effect: Answers,
        summary: "The layout R with input(R(i)) == i, as far as the offsets count up from 0.",
        example: "cute.right_inverse(cute.layout(\"(4,8):(8,1)\"))", run: right_inverse },
    row! { spellings: "cute.left_inverse", signature: "input", effect: Answers,
        summary: "The layout R with R(input(i)) == i.",
        example: "cute.left_inverse(cute.layout(\"(4,8):(9,1)\"))", run: left_inverse },
    row! { spellings: "cute.logical_divide", signature: "input|target, tiler", effect: Views,
        summary: "Splits each tiled mode into its tile and its rest.",
        example: "cute.logical_divide(cute.make_layout((8, 6)), (4, 2))", run: |call| divide(call, Grouping::Logical) },
    row! { spellings: "cute.zipped_divide", signature: "input|target, tiler", effect: Views,
        summary: "Divides into two modes: within a tile, and from tile to tile.",
        example: "cute.zipped_divide(cute.make_layout((8, 6)), (4, 2))", run: |call| divide(call, Grouping::Zipped) },
    row! { spellings: "cute.tiled_divide", signature: "input|target, tiler", effect: Views,
        summary: "Divides into the tile, and one mode for each direction of the rest.",
        example: "cute.tiled_divide(cute.make_layout((8, 6)), (4, 2))", run: |call| divide(call, Grouping::Tiled) },
    row! { spellings: "cute.flat_divide", signature: "input|target, tiler", effect: Views,
        summary: "Divides into the tile's modes, and then those of the rest.",
        example: "cute.flat_divide(cute.make_layout((8, 6)), (4, 2))", run: |call| divide(call, Grouping::Flat) },
    row! { spellings: "cute.local_tile", signature: "x|input, tiler, coord", effect: Views,
        summary: "The tile of a tensor at a coordinate. A None there keeps that direction of the tiles as an axis.",
        example: "cute.local_tile(arange(48).view(8, 6), (4, 2), (1, 2))", run: local_tile },
    row! { spellings: "cute.logical_product", signature: "input|block, tiler", effect: Answers,
        summary: "Two modes: the block, and its copies, laid out as the tiler lays out elements.",
        example: "cute.logical_product(cute.layout(\"(2,2):(4,1)\"), 6)", run: |call| product(call, Grouping::Logical) },
    row! { spellings: "cute.zipped_product", signature: "input|block, tiler", effect: Answers,
        summary: "A product mode by mode, gathered into the block and its copies.",
        example: "cute.zipped_product(cute.make_layout((2, 2)), (3, 4))", run: |call| product(call, Grouping::Zipped) },
    row! { spellings: "cute.tiled_product", signature: "input|block, tiler", effect: Answers,
        summary: "The block, and one mode for each direction of its copies.",
        example: "cute.tiled_product(cute.make_layout((2, 2)), cute.make_layout((3, 4)))", run: |call| product(call, Grouping::Tiled) },
    row! { spellings: "cute.blocked_product", signature: "input|block, tiler", effect: Answers,
        summary: "Copies of the block side by side, each in one piece.",
        example: "cute.blocked_product(cute.make_layout((2, 2)), cute.make_layout((3, 4)))",
        run: |call| repeat(call, NestedLayout::blocked_product, "side by side") },
    row! { spellings: "cute.raked_product", signature: "input|block, tiler", effect: Answers,
        summary: "Copies of the block, interleaved element by element.",
        example: "cute.raked_product(cute.make_layout((2, 2)), cute.make_layout((3, 4)))",
        run: |call| repeat(call, NestedLayout::raked_product, "interleaved") },
    row! { spellings: "cute.tile_to_shape", signature: "input|atom, shape|trg_shape, order=0", effect: Answers,
        summary: "Copies of the atom side by side until they fill a shape, column-major unless an order is given.",
        example: "cute.tile_to_shape(cute.layout(\"S<3,3,3> o 0 o (8,64):(64,1)\"), (128, 64))", run: tile_to_shape },
];

/// Replaces the layout under the input's swizzle. A tensor gives a view, and anything else a layout.
fn transform(
    call: &mut Call,
    operation: impl FnOnce(&NestedLayout) -> Result<(NestedLayout, String)>,
) -> Result<Value> {
    let Some(x) = call.value("input").as_array() else {
        let input = call.get::<ComposedLayout>("input")?;
        let (layout, reason) = operation(&input.layout)?;
        let record = Record::new(StepKind::View, call.name, reason);
        return LayoutValue::made(input.over(layout)?, Role::Layout, record, &call.value("input"));
    };
    let input = x.nested()?;
    let (layout, reason) = operation(&input.layout.layout)?;
    call.returns(x.through(input.origin, input.layout.over(layout)?, Record::new(StepKind::View, call.name, reason))?)
}

/// A layout whose offsets mean something else than the input's.
fn derived(call: &Call, layout: NestedLayout, reason: String) -> Result<Value> {
    LayoutValue::made(
        layout.into(),
        Role::Layout,
        Record::new(StepKind::Compute, call.name, reason),
        &call.value("input"),
    )
}

fn coalesce(call: &mut Call) -> Result<Value> {
    let profile = call.get::<Tree<Value>>("target_profile")?;
    transform(call, |layout| {
        let result = layout.coalesce_by(&profile)?;
        let reason = match [layout, &result].map(|layout| layout.leaves().len()) {
            [before, after] if before == after => "no stride continues the one before it, so nothing merges".to_owned(),
            [before, after] => {
                format!("{before} sizes become {after}: a size of 1 goes, and one that continues the last joins it")
            }
        };
        Ok((result, reason))
    })
}

fn composition(call: &mut Call) -> Result<Value> {
    if let Ok(swizzle) = call.object::<SwizzleValue>("input") {
        let layout = ComposedLayout::new(Some(swizzle.0), 0, call.get("tiler")?)?;
        return LayoutValue::described_from(layout, call.name, &call.value("tiler"));
    }
    let (tiler, mut overhang) = (call.get::<Tiler>("tiler")?, None);
    let result = transform(call, |layout| {
        let result = layout.compose_by(&tiler)?;
        let pairs = match &tiler {
            Tree::Leaf(Some(inner)) if inner.tree().depth() > 0 => {
                inner.modes().into_iter().zip(result.modes()).collect_vec()
            }
            Tree::Leaf(inner) => vec![(inner.clone().unwrap_or(layout.clone()), result.clone())],
            Tree::Tuple(items) => {
                let modes = layout.modes().into_iter().zip(result.modes()).take(items.len());
                let reason = modes.map(|(before, after)| format!("of mode {before}, {after} is left")).join("; ");
                return Ok((result, reason));
            }
        };
        if let Tree::Leaf(Some(inner)) = &tiler {
            overhang = (inner.cosize() > layout.size()).then(|| (inner.cosize() - 1, layout.size()));
        }
        Ok((
            result,
            pairs.iter().map(|(indices, offsets)| format!("indices {indices} lie at offsets {offsets}")).join("; "),
        ))
    })?;
    if let Some((index, size)) = overhang {
        call.context.note(format!(
            "index {index} lies past the {size} elements of the outer layout, which goes on along its last size"
        ));
    }
    Ok(result)
}

fn complement(call: &mut Call) -> Result<Value> {
    let layout = call.get::<ComposedLayout>("input")?.layout;
    let size = call.optional::<ComposedLayout>("cotarget")?.map_or(1, |target| target.layout.size());
    let rest = layout.complement(size)?;
    let (copies, end) = (text::counted(rest.size(), "copy", "copies"), layout.cosize() + rest.cosize() - 1);
    derived(call, rest, format!("where {copies} of {layout} can start without meeting; they reach offset {}", end - 1))
}

fn right_inverse(call: &mut Call) -> Result<Value> {
    let layout = call.get::<NestedLayout>("input")?;
    let inverse = layout.right_inverse();
    let reason = match inverse.size() {
        size if size == layout.size() => format!("the index of each offset from 0 to {}", size - 1),
        size => format!("the index of each offset from 0 to {}; no stride is {size}, so it stops there", size - 1),
    };
    derived(call, inverse, reason)
}

fn left_inverse(call: &mut Call) -> Result<Value> {
    let layout = call.get::<NestedLayout>("input")?;
    let which = if layout.to_flat().repeated_axis().is_some() { "first index" } else { "index" };
    derived(call, layout.left_inverse()?, format!("sends each offset of {layout} back to its {which}"))
}

/// The tile and the rest, with a note if the tiles do not cover the layout exactly.
fn halves(call: &mut Call, layout: &NestedLayout, tiler: &Tiler) -> Result<(NestedLayout, NestedLayout)> {
    let both = layout.divide(tiler, Grouping::Zipped)?;
    if both.size() != layout.size() {
        let (covered, size) = (both.size(), layout.size());
        call.context.note(format!(
            "the tile does not divide shape {}: the tiles hold {covered} elements, and it has {size}",
            layout.shape()
        ));
    }
    both.modes().into_iter().collect_tuple().ok_or_else(|| error!("{both} is no pair of a tile and a rest"))
}

fn divide(call: &mut Call, grouping: Grouping) -> Result<Value> {
    let (input, tiler) = (call.get::<ComposedLayout>("input")?, call.get::<Tiler>("tiler")?);
    let (tile, rest) = halves(call, &input.layout, &tiler)?;
    let reason =
        format!("tile {tile}, rest {rest}: {} of {}", text::counted(rest.size(), "tile", "tiles"), tile.size());
    transform(call, |layout| Ok((layout.divide(&tiler, grouping)?, reason)))
}

fn local_tile(call: &mut Call) -> Result<Value> {
    let (x, tiler, coordinate) = (call.x()?, call.get::<Tiler>("tiler")?, call.get::<Tree<Option<usize>>>("coord")?);
    let input = x.nested()?;
    let (tile, rest) = halves(call, &input.layout.layout, &tiler)?;
    let coordinate = match coordinate {
        Tree::Tuple(items) => Tree::Tuple(items.into_iter().pad_using(rest.rank(), |_| Tree::Leaf(None)).collect()),
        index => index,
    };
    if let Some((mode, Some(index))) =
        rest.addressed_by(&coordinate)?.into_iter().find(|(mode, index)| *index >= Some(mode.size()))
    {
        return Err(error!("tile {index} is out of range: there are {} that way", mode.size()));
    }
    let (offset, kept) = rest.slice(&coordinate)?;
    let layout = NestedLayout::tuple(tile.modes().into_iter().chain(kept))?;
    let layout = ComposedLayout::new(input.layout.swizzle, input.layout.offset + offset, layout)?;
    let reason = format!("tile {tile}, rest {rest}: this tile starts at offset {offset}");
    call.returns(x.through(input.origin, layout, Record::new(StepKind::View, call.name, reason))?)
}

fn product(call: &mut Call, grouping: Grouping) -> Result<Value> {
    let tiler = call.get::<Tiler>("tiler")?;
    transform(call, |block| {
        let copies = block.product(&tiler, Grouping::Zipped)?.modes().pop();
        let reason = copies.map(|copies| format!("block {block}, with {} copies at {copies}", copies.size()));
        Ok((block.product(&tiler, grouping)?, reason.unwrap_or_default()))
    })
}

fn repeat(
    call: &mut Call,
    product: fn(&NestedLayout, &NestedLayout) -> Result<NestedLayout>,
    how: &str,
) -> Result<Value> {
    let copies = call.get::<NestedLayout>("tiler")?;
    let counts = copies.sizes().iter().join("×");
    transform(call, |block| Ok((product(block, &copies)?, format!("block {block}, with {counts} copies {how}"))))
}

fn tile_to_shape(call: &mut Call) -> Result<Value> {
    let (shape, order) = (call.get::<NestedLayout>("shape")?, call.get("order")?);
    transform(call, |atom| {
        let reason = format!("block {atom}, with {} copies side by side", shape.size() / atom.size());
        Ok((atom.tile_to_shape(&shape, &order)?, reason))
    })
}
