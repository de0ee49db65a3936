//! Thread-value layouts: which thread holds which element of a tile, and the reverse.

use itertools::Itertools;

use super::LayoutValue;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, error};
use crate::eval::builtins::Effect::{Answers, Creates};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Object, Value};
use crate::figure::Holders;
use crate::layout::Layout;
use crate::layout::nested::{ComposedLayout, Mma, NestedLayout, Role, Tree};
use crate::tensor::{Record, StepKind, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "cute.mma", signature: "name", effect: Answers,
        summary: "A tensor-core instruction, named as in PTX. Its a, b and c send (thread, value) to a column-major index in each tile.",
        example: "cute.mma(\"m16n8k16\").a((5, 2))", run: |call| Ok(Value::object(Mma::named(&call.get::<String>("name")?)?)) },
    row! { spellings: "cute.make_layout_tv", signature: "thr_layout, val_layout", effect: Answers,
        summary: "The tile's shape and the thread-value layout, when each thread of a grid holds one block of values.",
        example: "cute.make_layout_tv(cute.layout(\"(4,8):(8,1)\"), cute.layout(\"(1,4):(4,1)\"))", run: make_layout_tv },
    row! { spellings: "cute.holders", signature: "layout, shape=None", effect: Creates,
        summary: "For each element of a tile, the first thread that holds it and which of its values it is; -1 where none does.",
        example: "cute.holders(cute.mma(\"m16n8k8\").c).thread", run: holders },
];

impl Object for Mma {
    fn type_name(&self) -> &'static str {
        "Mma"
    }

    fn describe(&self) -> String {
        let [m, n, k] = self.shape;
        format!("mma m{m}n{n}k{k}.{}, with .a for {m}×{k}, .b for {n}×{k} and .c for {m}×{n}", self.input)
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let operands = ["a", "b", "c"].into_iter().zip(self.operands());
        let operands =
            operands.filter_map(|(name, (layout, tile))| Some((name, thread_value(layout, &tile, "mma").ok()?)));
        operands
            .chain([("shape_mnk", Value::tuple(self.shape))])
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }
}

fn thread_value(layout: NestedLayout, tile: &[usize], op: &str) -> Result<Value> {
    let [sizes, tile_sizes] = [&layout.sizes(), tile].map(|sizes| sizes.iter().join("×"));
    let reason = format!("{sizes} threads and values, each sent to its column-major index in a tile of {tile_sizes}");
    LayoutValue::made(
        layout.into(),
        Role::Fragment(tile.to_vec()),
        Record::new(StepKind::Source, op, reason),
        &Value::None,
    )
}

fn make_layout_tv(call: &mut Call) -> Result<Value> {
    let (threads, values) = (call.get::<NestedLayout>("thr_layout")?, call.get::<NestedLayout>("val_layout")?);
    if let Some(sparse) = [&threads, &values].into_iter().find(|layout| layout.right_inverse().size() != layout.size())
    {
        return Err(error!("{sparse} does not number its {} places from 0, once each", sparse.size()));
    }
    // This sends a place in the tile to thread + value × threads, so its inverse is the layout that is wanted.
    let numbering = threads.raked_product(&values)?;
    let pairs = NestedLayout::column_major(&Tree::from_iter([threads.size() as isize, values.size() as isize]))?;
    let (layout, tile) = (numbering.right_inverse().compose(&pairs)?, numbering.sizes());
    Ok(Value::tuple([tile.as_slice().into(), thread_value(layout, &tile, call.name)?]))
}

fn holders(call: &mut Call) -> Result<Value> {
    let own = call.value("layout").shown_as().and_then(|given| Some(given.fragment_tile()?.to_vec()));
    let missing = || error!("this layout does not say what tile it covers").with_fix("give the tile's shape too");
    let tile = Layout::contiguous(&call.optional::<Vec<usize>>("shape")?.or(own).ok_or_else(missing)?)?;
    let holders = Holders::new(&call.get::<ComposedLayout>("layout")?, tile.shape())?;
    call.context.tick(tile.count() / 4)?;
    let mut part = |which: usize| {
        let held = |nth| holders.of(&tile.unravel(nth)).map_or(-1, |holder| holder[which] as i128);
        let device = call.context.device_for_numbers();
        let tensor =
            Tensor::generate(call.context, device, DType::I64, tile.shape(), |_, nth| Ok(Scalar::Int(held(nth))))?;
        call.returns(tensor)
    };
    Ok(Value::named_tuple(&["thread", "value"], [part(0)?, part(1)?]))
}
