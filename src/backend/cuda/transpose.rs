//! Cutting a transpose into tiles, and choosing the kernel of `kernels/transpose.cu` that moves them.

use super::job::THREADS;
use crate::backend::plan::{Loop, Plan};

/// The padding of a tile in shared memory is sized for sides of at least 2^2.
const SHORTEST_SIDE_BITS: u32 = 2;

/// Mirrors its namesake in the kernels, as does [`Side`].
#[derive(Clone, Copy)]
#[repr(C)]
struct Move {
    bytes: i64,
    slots: i32,
    edge: i32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Side {
    size: i64,
    out_stride: i64,
    in_stride: i64,
    bits: u64,
    along: Move,
    across: Move,
    turns: [Move; 4],
}

impl Side {
    fn new(axis: Loop, bits: u32, along: Move, across: Move) -> Self {
        let turns = [0, 1, 2, 3].map(|carries| {
            let (to, from) = ((THREADS << carries) as i32, ((THREADS << carries) - THREADS) as i32);
            let (a, b) = (to % (1 << bits) - from % (1 << bits), (to >> bits) - (from >> bits));
            let bytes = i64::from(a) * along.bytes + i64::from(b) * across.bytes;
            Move { bytes, slots: a * along.slots + b * across.slots, edge: a * along.edge + b * across.edge }
        });
        let [out_stride, in_stride, ..] = axis.strides.map(|stride| stride as i64);
        Self { size: axis.size as i64, out_stride, in_stride, bits: bits.into(), along, across, turns }
    }
}

pub struct Tiling {
    pub kernel: String,
    /// From tile to tile.
    pub loops: Vec<Loop>,
    /// Along the output's dense axis, and along the input's.
    pub sides: [Side; 2],
}

/// The axes along which the output and the input are densest, if they differ, and the other loops.
fn swapped_axes(plan: &Plan) -> Option<([Loop; 2], Vec<Loop>)> {
    let (&write, outer) = plan.loops.split_last()?;
    let read_stride = |axis: &Loop| axis.strides[1].unsigned_abs();
    let denser = outer.iter().enumerate().filter(|(_, axis)| (1..read_stride(&write)).contains(&read_stride(axis)));
    let (place, &read) = denser.min_by_key(|(_, axis)| read_stride(axis))?;
    let mut rest = outer.to_vec();
    rest.remove(place);
    Some(([write, read], rest))
}

/// The loop from tile to tile along `axis`, in which `operand` counts the steps of that axis.
fn tile_loop(axis: Loop, side: usize, operand: usize) -> Loop {
    let mut tiles = axis.in_steps_of(side);
    tiles.strides[operand] = side as isize;
    tiles
}

/// Mirrors the tail of its namesake in the kernels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Skewed {
    rows: usize,
    columns: usize,
    in_pitch: isize,
    out_pitch: isize,
}

impl Skewed {
    /// The loops from tile to tile too. `None` unless small elements are dense along two long axes.
    pub fn of(plan: &Plan, width: usize) -> Option<(Vec<Loop>, Self)> {
        let ([write, read], mut loops) = swapped_axes(plan)?;
        if width > 2 || write.strides[0] != 1 || read.strides[1] != 1 || write.size.min(read.size) < 24 {
            return None;
        }
        // A tile has 128 rows of 128 bytes, and overlaps the next by a word each way.
        let word = 4 / width;
        loops.extend([tile_loop(read, 128 / width - word, 3), tile_loop(write, 128 - word, 2)]);
        let [in_pitch, out_pitch] = [write.strides[1], read.strides[0]].map(|stride| stride * width as isize);
        Some((loops, Self { rows: write.size, columns: read.size, in_pitch, out_pitch }))
    }
}

impl Tiling {
    pub fn moves_vectors(&self) -> bool {
        !self.kernel.starts_with("transpose")
    }

    /// `None` unless the operands, with elements of `width` bytes, are densest along different axes.
    pub fn of(plan: &Plan, width: usize) -> Option<Self> {
        let ([write, read], rest) = swapped_axes(plan)?;
        Self::in_vectors(plan, &rest, [write, read], width)
            .or_else(|| Self::new("transpose", width, rest, [write, read], THREADS * (64 / width).min(16)))
    }

    /// `None` unless every vector is whole and aligned, in the input and in the output.
    fn in_vectors(plan: &Plan, rest: &[Loop], [write, read]: [Loop; 2], width: usize) -> Option<Self> {
        let length = (16 / width).min(8) as isize;
        let in_vectors = |distance: isize| (distance % length == 0).then_some(distance / length);
        if width > 4 || write.strides[0] != 1 || read.strides[1] != 1 || plan.offsets.map(in_vectors).contains(&None) {
            return None;
        }
        let axis = |size: isize, out, input| Loop { size: size as usize, strides: [out, input, 0, 0] };
        let restate =
            |old: &Loop| Some(axis(old.size as isize, in_vectors(old.strides[0])?, in_vectors(old.strides[1])?));
        let rest = rest.iter().map(restate).collect::<Option<_>>()?;

        // The input has `rows` of `columns`, `in_pitch` apart. The output's rows are `out_pitch` apart.
        let (rows, in_pitch, columns, out_pitch) =
            (write.size as isize, write.strides[1], read.size as isize, read.strides[0]);
        let (kind, axes, steps) = if rows <= 4 && out_pitch == rows {
            let axes = [axis(rows, 0, in_vectors(in_pitch)?), axis(in_vectors(columns)?, rows, 1)];
            (format!("weave{rows}"), axes, THREADS << SHORTEST_SIDE_BITS)
        } else if columns <= 4 && in_pitch == columns {
            let axes = [axis(in_vectors(rows)?, 1, columns), axis(columns, in_vectors(out_pitch)?, 0)];
            (format!("unweave{columns}"), axes, THREADS << SHORTEST_SIDE_BITS)
        } else {
            in_vectors(in_pitch).and(in_vectors(out_pitch))?;
            let axes = [axis(in_vectors(rows)?, 1, in_pitch), axis(in_vectors(columns)?, out_pitch, 1)];
            ("squares".to_owned(), axes, THREADS)
        };
        Self::new(&kind, width, rest, axes, steps)
    }

    /// Tiles of `steps` steps over two axes; `None` if they would be mostly empty.
    fn new(kind: &str, width: usize, mut loops: Vec<Loop>, [write, read]: [Loop; 2], steps: usize) -> Option<Self> {
        // A tile is square unless one axis is short, as that of 3 channels is.
        let bits_for = |axis: Loop| axis.size.next_power_of_two().ilog2().max(SHORTEST_SIDE_BITS);
        let all_bits = steps.ilog2();
        let write_bits = match bits_for(read) < all_bits / 2 {
            true => all_bits - bits_for(read),
            false => bits_for(write).min(all_bits / 2),
        };
        let sides = [(write, write_bits), (read, all_bits - write_bits)];
        if sides.iter().map(|(axis, bits)| axis.size.min(1 << bits)).product::<usize>() < steps / 8 {
            return None;
        }
        loops.extend([tile_loop(read, 1 << sides[1].1, 3), tile_loop(write, 1 << write_bits, 2)]);
        // The padding spreads the rows that one warp crosses over the 32 banks of shared memory.
        let (read_bits, padding) = (all_bits - write_bits, (32 >> write_bits).max(1));
        let pitch = (1 << read_bits) + padding;
        let step = |stride: isize, slots, edge| Move { bytes: (stride * width as isize) as i64, slots, edge };
        let sides = [
            Side::new(write, write_bits, step(write.strides[0], pitch, 1), step(read.strides[0], 1, 1 << 16)),
            Side::new(read, read_bits, step(read.strides[1], 1, 1), step(write.strides[1], pitch, 1 << 16)),
        ];
        Some(Self { kernel: format!("{kind}_{width}"), loops, sides })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;

    #[test]
    fn the_kernel_and_its_tile_suit_the_axes() {
        let chosen = |shape: &[usize], order: &[usize], width| {
            let input = Layout::contiguous(shape).unwrap().permute(order);
            let plan = Plan::new(&[&Layout::contiguous(input.shape()).unwrap(), &input]);
            let tiling = Tiling::of(&plan, width);
            tiling.map_or("none".into(), |tiling| {
                format!("{} {:?}", tiling.kernel, tiling.sides.map(|side| 1 << side.bits))
            })
        };
        assert_eq!(chosen(&[4096, 4096], &[1, 0], 4), "squares_4 [16, 16]");
        assert_eq!(chosen(&[4096, 4096], &[1, 0], 8), "transpose_8 [32, 64]");
        assert_eq!(chosen(&[50257, 768], &[1, 0], 4), "transpose_4 [64, 64]");
        assert_eq!(chosen(&[8, 64, 56, 56], &[0, 2, 3, 1], 2), "squares_2 [8, 32]");
        assert_eq!(chosen(&[8, 3, 224, 224], &[0, 2, 3, 1], 4), "weave3_4 [4, 256]");
        assert_eq!(chosen(&[8, 224, 224, 3], &[0, 3, 1, 2], 1), "unweave3_1 [256, 4]");
        assert_eq!(chosen(&[8, 3, 299, 299], &[0, 2, 3, 1], 4), "transpose_4 [4, 1024]");
        assert_eq!(chosen(&[1000, 2, 2], &[0, 2, 1], 4), "none");
        assert_eq!(chosen(&[8, 128, 12, 64], &[0, 2, 1, 3], 4), "none");
    }
}
