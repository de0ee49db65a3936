//! Several inputs copied into one output.
//!
//! Where they take turns within a tile, they do so in cache, and memory is written only once.

use std::cmp::Reverse;

use itertools::Itertools;

use super::copy::{Route, SMALL_TILE, copy};
use super::memory::{Scratch, Shared};
use super::tiling::{Tiling, inner_extents};
use super::{Cpu, Source, Target};
use crate::backend::plan::Plan;
use crate::error::Result;
use crate::layout::Layout;

/// Turns of fewer bytes than this are quicker to gather as planes, and then to weave in registers.
const NARROW: usize = 8;

/// Copies each input to its window of `out`. The windows lie end to end along `axis`.
pub fn join(cpu: Cpu, out: Target, axis: usize, windows: &[Layout], inputs: &[Source]) -> Result<()> {
    if out.layout.count() == 0 {
        return Ok(());
    }
    let (shape, width) = (out.layout.shape(), out.dtype.size());
    let order = out.layout.memory_order();
    let mut tile = vec![1; shape.len()];
    for (&axis, extent) in order.iter().zip(inner_extents(&Plan::over(&[out.layout], &order), SMALL_TILE / width)) {
        tile[axis] = extent;
    }
    let lies_alike = |input: &Layout| {
        let moving = order.iter().filter(|&&axis| input.shape()[axis] > 1 && input.strides()[axis] != 0);
        moving.is_sorted_by_key(|&axis| Reverse(input.strides()[axis].unsigned_abs()))
    };
    let parts = windows.iter().zip(inputs.iter().copied()).filter(|(window, _)| window.count() > 0).collect_vec();
    if parts.len() == 1 || tile[axis] < shape[axis] || !parts.iter().all(|(_, input)| lies_alike(input.layout)) {
        let mut parts = parts.into_iter();
        return parts.try_for_each(|(layout, input)| copy(cpu, Target { bytes: out.bytes, layout, ..out }, input));
    }

    // Every route has the same tiles, but for their length along `axis`.
    let route = |to: &Layout, from: &Layout, streams| {
        let extents = order.iter().map(|&other| if other == axis { to.shape()[axis] } else { tile[other] });
        Route::new(cpu, Tiling::new(&Plan::over(&[to, from], &order), &extents.collect_vec()), width, streams)
    };
    let turn = shape[axis] * out.layout.strides()[axis].unsigned_abs() * width / parts.len();
    let (weaves, streams) = (turn < NARROW, cpu.streams);
    let as_planes = [axis].into_iter().chain(order.iter().copied().filter(|&other| other != axis)).collect_vec();
    let buffer = Layout::dense(&tile, if weaves { &as_planes } else { &order })?;
    let is_buffered = weaves || streams;
    let (mut fills, mut start) = (Vec::new(), 0);
    for (window, input) in parts {
        let in_buffer = Layout::new(window.shape(), buffer.strides(), start * buffer.strides()[axis])?;
        fills.push((
            route(if is_buffered { &in_buffer } else { window }, input.layout, false),
            input,
            in_buffer.offset(),
        ));
        start += window.shape()[axis] as isize;
    }
    let drain = route(out.layout, &Layout::new(shape, buffer.strides(), 0)?, streams);
    let (work, out) = (drain.work(&out), Shared::new(out.bytes));
    work.run(cpu.task, &|tiles| {
        let (mut held, mut scratch) = (Scratch::default(), Scratch::default());
        let held = held.bytes(buffer.count() * width);
        for number in tiles {
            for (fill, input, start) in &fills {
                let mut tile = fill.tiling.tile(number);
                tile.at[0] = if is_buffered { *start } else { tile.at[0] };
                // SAFETY: the buffer is this thread's. Tiles share no element, or else one thread moves them all.
                unsafe { fill.run(tile, if is_buffered { Shared::new(held) } else { out }, input.bytes, &mut scratch) };
            }
            if is_buffered {
                let mut tile = drain.tiling.tile(number);
                tile.at[1] = 0;
                // SAFETY: as above.
                unsafe { drain.run(tile, out, held, &mut scratch) };
            }
        }
    })
}
