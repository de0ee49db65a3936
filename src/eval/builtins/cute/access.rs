//! What a warp pays for one read, and how to lay the tile out so that it pays less.

use itertools::Itertools;

use super::{LayoutValue, as_tensor};
use crate::error::{Result, bail};
use crate::eval::builtins::Effect::Answers;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Array, Value, indexing};
use crate::inspect;
use crate::inspect::warp::{WARP, Warp};
use crate::layout::nested::ComposedLayout;
use crate::tensor::{Context, Exhibit, WarpRead};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "access", signature: "x, index, vector=1, *, dtype=None", effect: Answers,
        summary: "What a warp pays when thread t reads `vector` elements from the t-th of x[index]: sectors, bank conflicts \
            and wavefronts, with a swizzle and a padding that were checked to remove the conflict.",
        example: "access(zeros(32, 32), (arange(32), 0))", run: access },
];

/// The first `limit` elements of `x[index]`, each by its place in x's row-major order. No value of x is read.
pub fn selected(context: &mut Context, x: &Array, index: &Value, limit: usize) -> Result<Vec<usize>> {
    let selection = indexing::selection(context, &x.rules.array(x.numbering()?), index)?;
    Ok(selection.positions(context, limit)?.into_iter().map(isize::unsigned_abs).collect())
}

fn access(call: &mut Call) -> Result<Value> {
    let (x, index) = (as_tensor(call, &call.value("x"))?, call.value("index"));
    let read =
        WarpRead { elements: selected(call.context, &x, &index, WARP)?, vector: call.get("vector")?, tensor: x.tensor };
    if read.elements.is_empty() {
        bail!("the index selects no element, so no thread reads");
    }
    let warp = Warp::making(&read)?;
    let [swizzle, padding] = if warp.bank_conflicts() > 1 { inspect::conflict_fixes(&read) } else { [None, None] };
    let room = |layout: &&ComposedLayout| layout.extent().map_or(isize::MAX, |extent| extent.end);
    let fix = swizzle.iter().chain(&padding).min_by_key(room).cloned();
    let caption = caption(&warp, [("swizzle", &swizzle), ("padding", &padding)], &fix);
    let layouts = [("fix", fix), ("swizzle", swizzle), ("padding", padding)].map(|(name, layout)| {
        Ok((name, layout.map(|layout| LayoutValue::described(layout, call.name)).transpose()?.into()))
    });
    let layouts = layouts.into_iter().collect::<Result<Vec<_>>>()?;
    let counts = [
        ("sectors", warp.sectors().len()),
        ("bank_conflicts", warp.bank_conflicts()),
        ("wavefronts", warp.wavefronts()),
    ];
    call.context.exhibit(Exhibit::Read(Box::new(read)));
    Ok(Value::record(counts.into_iter().map(|(name, count)| (name, count.into())).chain(layouts)).with_caption(caption))
}

fn caption(warp: &Warp, cures: [(&str, &Option<ComposedLayout>); 2], fix: &Option<ComposedLayout>) -> String {
    let verdict = format!("{}, {}", warp.bank_verdict(), text::counted(warp.sectors().len(), "sector", "sectors"));
    let cure = |(name, layout): (&str, &Option<ComposedLayout>)| match layout {
        Some(found) => format!("{name}: {found}{}", if layout == fix { "  (the fix)" } else { "" }),
        None => format!("{name}: none found"),
    };
    [verdict].into_iter().chain(cures.into_iter().filter(|_| warp.bank_conflicts() > 1).map(cure)).join("\n")
}
