//! Sharing rows among threads. The structs here mirror those of `kernels/team.cuh`.

use super::job::{Divisor, Grid, THREADS};
use crate::backend::plan::{Loop, MAX_OPERANDS};

pub const WARP: usize = 32;

/// How many elements a specialised kernel handles for what a general one spends on each.
pub const SPEED_UP: usize = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Teams {
    parts: Divisor,
    size_bits: u32,
    spacing_bits: u32,
}

impl Teams {
    /// Teams of `size` neighbouring threads, for rows whose elements are neighbours.
    pub fn along(size: usize) -> Self {
        Self { parts: Divisor::new(1), size_bits: size.ilog2(), spacing_bits: 0 }
    }

    /// Teams of `size` in which neighbouring threads take `rows` neighbouring rows.
    pub fn across(size: usize, rows: usize) -> Self {
        Self { spacing_bits: rows.ilog2(), ..Self::along(size) }
    }

    /// Teams for `rows` rows, in whose length `useful` threads would each find enough to do.
    pub fn for_rows(rows: usize, useful: usize, are_neighbours: bool, most_threads: usize) -> Self {
        let useful = useful.next_power_of_two();
        if !are_neighbours {
            return Self::along(useful.min(most_threads));
        }
        let size = useful.min(most_threads / rows.next_power_of_two().min(WARP));
        Self::across(size, rows.next_power_of_two().min(WARP).max(THREADS / size))
    }

    /// With each row cut into `parts`, for as many blocks.
    pub fn in_parts(self, parts: usize) -> Self {
        Self { parts: Divisor::new(parts), ..self }
    }

    pub fn size(self) -> usize {
        1 << self.size_bits
    }

    /// The grid for `rows` rows, in which each thread spends `cost`.
    pub fn grid(self, rows: usize, cost: usize) -> Grid {
        let threads = THREADS.max(self.size() << self.spacing_bits);
        Grid { blocks: rows.div_ceil(threads / self.size()) * self.parts.size, threads, cost: cost * threads }
    }
}

/// Whether the input's elements lie closer from row to row than along one.
pub fn rows_are_neighbours(rows: &[Loop], row: Loop) -> bool {
    rows.last().is_some_and(|next| next.size > 1 && next.strides[1].unsigned_abs() < row.strides[1].unsigned_abs())
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rows {
    teams: Teams,
    length: usize,
    strides: [isize; MAX_OPERANDS],
}

impl Rows {
    pub fn new(teams: Teams, row: Loop) -> Self {
        Self { teams, length: row.size, strides: row.strides }
    }
}
