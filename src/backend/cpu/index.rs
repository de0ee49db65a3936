//! Gathers and scatters. Where a jump holds for a whole run of elements, the run moves as one item.

use super::elements::{Unaligned, elements};
use super::memory::Shared;
use super::mover::move_items;
use super::threads::Work;
use super::tiling::Tiling;
use super::{Cpu, Source, Target};
use crate::backend::plan::{Loop, MAX_OPERANDS, Plan};
use crate::error::Result;

const TILE: usize = 64 << 10;

/// Which side the offsets move.
#[derive(Clone, Copy, PartialEq)]
pub enum Jumping {
    Source,
    Output,
}

pub fn index(cpu: Cpu, jumping: Jumping, out: Target, source: Source, offsets: Source) -> Result<()> {
    let (size, layouts) = (out.dtype.size(), [out.layout, source.layout, offsets.layout]);
    let in_order = jumping == Jumping::Output || out.may_overlap_itself();
    let plan = if in_order { Plan::in_index_order(&layouts) } else { Plan::new(&layouts) };
    let tiling = Tiling::in_order(&plan, TILE / size);
    let work = Work { tasks: tiling.count(), bytes_each: 4 * size * tiling.elements(0), in_order };
    let (out, offsets) = (Shared::new(out.bytes), elements::<i64>(offsets.bytes));
    work.run(cpu.task, &|tiles| {
        for tile in tiles.map(|number| tiling.tile(number)) {
            let (width, loops) = match &tiling.shapes[tile.shape][..] {
                [loops @ .., run] if run.strides[..3] == [1, 1, 0] => (run.size * size, loops),
                loops => (size, loops),
            };
            let (inner, outer) = loops.split_last().unwrap_or((&Loop { size: 1, strides: [0; MAX_OPERANDS] }, &[]));
            let (last_to, last_from) = (out.len() - width, source.bytes.len() - width);
            let (inner, moves_output) = (*inner, jumping == Jumping::Output);
            let is_lookup = !moves_output && width == size && inner.strides[..3] == [1, 0, 1];
            walk(outer, tile.at, &mut |at| {
                if is_lookup {
                    // SAFETY: these are adjacent elements of this tile alone.
                    let to = unsafe { out.part(at[0] as usize * size, inner.size * size) };
                    let jumps = &offsets[at[2] as usize..][..inner.size];
                    return match size {
                        1 => look_up::<1>(to, source.bytes, at[1], jumps),
                        2 => look_up::<2>(to, source.bytes, at[1], jumps),
                        4 => look_up::<4>(to, source.bytes, at[1], jumps),
                        8 => look_up::<8>(to, source.bytes, at[1], jumps),
                        _ => look_up::<16>(to, source.bytes, at[1], jumps),
                    };
                }
                let places = (0..inner.size as isize).map(move |i| {
                    let [to, from, jump] = [0, 1, 2].map(|operand| at[operand] + i * inner.strides[operand]);
                    let jump = offsets[jump as usize].0 as isize;
                    let (to, from) = if moves_output { (to + jump, from) } else { (to, from + jump) };
                    let (to, from) = (to as usize * size, from as usize * size);
                    assert!(to <= last_to && from <= last_from);
                    (out.start().wrapping_add(to), source.bytes.as_ptr().wrapping_add(from))
                });
                // SAFETY: each place is checked. Tiles write different elements, or else one thread has them all.
                unsafe { move_items(cpu.isa, places, width, false) };
            });
        }
    })
}

/// The commonest gather: single elements from around `base`, to adjacent places.
fn look_up<const WIDTH: usize>(out: &mut [u8], source: &[u8], base: isize, jumps: &[Unaligned<i64>]) {
    let source = source.as_chunks::<WIDTH>().0;
    for (slot, jump) in out.as_chunks_mut().0.iter_mut().zip(jumps) {
        *slot = source[(base + jump.0 as isize) as usize];
    }
}

fn walk(loops: &[Loop], at: [isize; MAX_OPERANDS], visit: &mut dyn FnMut([isize; MAX_OPERANDS])) {
    let Some((outer, inner)) = loops.split_first() else { return visit(at) };
    for i in 0..outer.size as isize {
        walk(inner, std::array::from_fn(|operand| at[operand] + i * outer.strides[operand]), visit);
    }
}
