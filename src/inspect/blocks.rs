//! A matrix in blocks, each summed up in one number: what a heat map shows when it is zoomed out.

use std::ops::ControlFlow;

use super::lanes::{self, BLOCK};
use super::tiles::{Tile, Tiles};
use crate::backend::TaskHandle;
use crate::error::Result;
use crate::tensor::Tensor;

pub struct Blocks {
    /// Row by row. A block that holds a NaN or an infinity is one too.
    pub values: Vec<f64>,
    /// Whether they are root mean squares, because the means would mostly cancel. Otherwise they are means.
    pub is_rms: bool,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    values: f64,
    squares: f64,
}

/// Reads every element of a tensor of rank 2, in blocks of `size` rows and columns.
pub fn blocks(matrix: &Tensor, size: [usize; 2], task: &TaskHandle) -> Result<Blocks> {
    let (shape, dtype) = (matrix.shape(), matrix.dtype());
    let [down, across] = [0, 1].map(|axis| shape[axis].div_ceil(size[axis]));
    let running = task.begin("summarising", matrix.nbytes());
    let sum_tile = |scratch: &mut Vec<u8>, tile: Tile| {
        let first = [0, 1].map(|axis| tile.corner[axis] / size[axis]);
        let [height, width] =
            [0, 1].map(|axis| (tile.corner[axis] + tile.shape[axis]).div_ceil(size[axis]) - first[axis]);
        let (mut sums, mut buffer) = (vec![Sums::default(); height * width], [0.0; BLOCK]);
        tile.read(matrix, scratch, task, |bytes| {
            for (row, bytes) in (tile.corner[0]..).zip(bytes.chunks(tile.shape[1] * dtype.size())) {
                let (sums, mut column) = (&mut sums[(row / size[0] - first[0]) * width..], tile.corner[1]);
                for bytes in bytes.chunks(BLOCK * dtype.size()) {
                    let mut rest = &*lanes::widen(dtype, bytes, &mut buffer);
                    while !rest.is_empty() {
                        let run;
                        (run, rest) = rest.split_at(rest.len().min(size[1] - column % size[1]));
                        let sum = &mut sums[column / size[1] - first[1]];
                        run.iter().for_each(|value| sum.add(Sums { values: *value, squares: value * value }));
                        column += run.len();
                    }
                }
            }
        })?;
        tile.release(matrix)?;
        running.advance(tile.count() * dtype.size());
        Ok((first, width, sums))
    };
    let mut totals = vec![Sums::default(); down * across];
    Tiles::new(&[matrix.layout()])?.fold(task, sum_tile, |(first, width, sums)| {
        for (nth, sums) in sums.into_iter().enumerate() {
            totals[(first[0] + nth / width) * across + first[1] + nth % width].add(sums);
        }
        ControlFlow::Continue(())
    })?;
    for (nth, total) in totals.iter_mut().enumerate() {
        let length = |axis: usize, at: usize| size[axis].min(shape[axis] - at * size[axis]) as f64;
        let count = length(0, nth / across) * length(1, nth % across);
        *total = Sums { values: total.values / count, squares: total.squares / count };
    }
    let finite = || totals.iter().filter(|total| total.squares.is_finite());
    let has_both_signs = finite().any(|total| total.values < 0.0) && finite().any(|total| total.values > 0.0);
    let is_rms = has_both_signs
        && 2.0 * finite().map(|total| total.values.powi(2)).sum::<f64>() < finite().map(|total| total.squares).sum();
    let value = |total: &Sums| match total.squares {
        squares if squares.is_nan() => f64::NAN,
        // Infinities of both signs add up to NaN.
        _ if !total.values.is_finite() => f64::INFINITY,
        squares if is_rms => squares.sqrt().min(f64::MAX),
        _ => total.values,
    };
    Ok(Blocks { values: totals.iter().map(value).collect(), is_rms })
}

impl Sums {
    fn add(&mut self, other: Self) {
        (self.values, self.squares) = (self.values + other.values, self.squares + other.squares);
    }
}

#[cfg(test)]
mod tests;
