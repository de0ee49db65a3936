//! Walking tensors in cache-sized boxes, on all threads and in constant memory.

use std::ops::ControlFlow;

use itertools::{Itertools, izip};

use crate::backend::{self, TaskHandle};
use crate::error::Result;
use crate::layout::{Layout, inverse};
use crate::tensor::Tensor;

const TILE_ELEMENTS: usize = 1 << 16;

/// Tiles between two merges. It bounds the results held, and the work wasted by an early stop.
const BATCH: usize = 64;

/// A grid of boxes that covers a shape.
pub struct Tiles {
    shape: Vec<usize>,
    tile: Vec<usize>,
    grid: Layout,
}

pub struct Tile {
    pub corner: Vec<usize>,
    pub shape: Vec<usize>,
}

impl Tiles {
    /// Boxes that are long where any of `layouts`, which have one shape, is dense.
    pub fn new(layouts: &[&Layout]) -> Result<Self> {
        let shape = layouts[0].shape().to_vec();
        let orders = layouts.iter().map(|layout| layout.memory_order()).collect_vec();
        let mut tile = vec![1; shape.len()];
        for order in orders.iter().cycle() {
            let room = tile.iter().product::<usize>() < TILE_ELEMENTS;
            let Some(&axis) = order.iter().rfind(|&&axis| room && tile[axis] < shape[axis]) else { break };
            tile[axis] = shape[axis].min(2 * tile[axis]);
        }
        let grid = Layout::contiguous(&shape.iter().zip(&tile).map(|(size, tile)| size.div_ceil(*tile)).collect_vec())?;
        Ok(Self { shape, tile, grid })
    }

    pub fn count(&self) -> usize {
        self.grid.count()
    }

    pub fn get(&self, number: usize) -> Tile {
        let corner = self.grid.unravel(number).iter().zip(&self.tile).map(|(place, size)| place * size).collect_vec();
        let shape =
            izip!(&self.shape, &self.tile, &corner).map(|(size, &tile, start)| tile.min(size - start)).collect();
        Tile { corner, shape }
    }

    /// Maps tiles in parallel and merges them in order, so that results do not depend on threads.
    pub fn fold<Scratch: Default, T: Send>(
        &self,
        task: &TaskHandle,
        map: impl Fn(&mut Scratch, Tile) -> Result<T> + Sync,
        mut merge: impl FnMut(T) -> ControlFlow<()>,
    ) -> Result<()> {
        for start in (0..self.count()).step_by(BATCH) {
            let map = |scratch: &mut Scratch, nth| map(scratch, self.get(start + nth));
            let results = backend::in_parallel(BATCH.min(self.count() - start), 8 * TILE_ELEMENTS, task, map);
            if results?.into_iter().try_for_each(&mut merge).is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Tile {
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Shows `visit` this box of `tensor` in row-major order: in place if it lies that way.
    pub fn read<T>(
        &self,
        tensor: &Tensor,
        scratch: &mut Vec<u8>,
        task: &TaskHandle,
        visit: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        let mut window = self.of(tensor)?;
        let order = window.layout().memory_order();
        if tensor.storage().is_encoded() && !order.is_sorted() {
            // A decoder is quick only along its own order, so the transposing comes after it.
            let decoded = window.window(window.layout().permute(&order))?;
            let layout = Layout::contiguous(decoded.shape())?.permute(&inverse(&order));
            window = Tensor::wrap(decoded.fetch(task)?, tensor.dtype(), layout)?;
        }
        window.peek(scratch, task, visit)
    }

    /// Lets a mapped file's pages under this box of `tensor` go.
    pub fn release(&self, tensor: &Tensor) -> Result<()> {
        let span = self.of(tensor)?.span();
        tensor.storage().release(span.start as usize..span.end as usize);
        Ok(())
    }

    fn of(&self, tensor: &Tensor) -> Result<Tensor> {
        let whole = tensor.layout();
        tensor.window(Layout::new(&self.shape, whole.strides(), whole.position(&self.corner))?)
    }
}
