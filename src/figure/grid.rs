//! A window on two axes of a tensor.

use std::ops::Range;

use itertools::Itertools;

use crate::backend::TaskHandle;
use crate::dtype::Scalar;
use crate::error::Result;
use crate::layout::Layout;
use crate::tensor::Tensor;

/// The axes that run down and across a grid. A tensor of rank 1 has no rows, and one of rank 0 neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Plane {
    pub rows: Option<usize>,
    pub columns: Option<usize>,
}

/// Evenly spaced indices along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub start: usize,
    pub count: usize,
    pub step: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    /// Where the element lies in the storage, in elements.
    pub position: isize,
    /// `None` where the tensor has no data.
    pub value: Option<Scalar>,
}

pub struct Grid {
    pub rows: Run,
    pub columns: Run,
    /// Row by row.
    pub cells: Vec<Cell>,
}

impl Plane {
    /// The last two axes.
    pub fn last(rank: usize) -> Self {
        Self { rows: rank.checked_sub(2), columns: rank.checked_sub(1) }
    }

    pub fn shows(self, axis: usize) -> bool {
        self.rows == Some(axis) || self.columns == Some(axis)
    }

    /// The number of rows and of columns.
    pub fn size(self, shape: &[usize]) -> [usize; 2] {
        [self.rows, self.columns].map(|axis| axis.map_or(1, |axis| shape[axis]))
    }

    /// The row and the column of `index`.
    pub fn place(self, index: &[usize]) -> [usize; 2] {
        [self.rows, self.columns].map(|axis| axis.map_or(0, |axis| index[axis]))
    }

    /// `index`, moved to a row and a column.
    pub fn index_at(self, index: &[usize], place: [usize; 2]) -> Vec<usize> {
        let mut index = index.to_vec();
        for (axis, at) in [self.rows, self.columns].into_iter().zip(place) {
            if let Some(axis) = axis {
                index[axis] = at;
            }
        }
        index
    }

    /// The subscript of the plane through `index`, such as `[1, :, :]`; empty if that is the whole tensor.
    pub fn subscript(self, index: &[usize]) -> String {
        let mut items =
            index.iter().enumerate().map(|(axis, at)| if self.shows(axis) { ":".into() } else { at.to_string() });
        if index.len() > 2 { format!("[{}]", items.join(", ")) } else { String::new() }
    }

    /// The layout of some rows and columns of the plane through `index`.
    pub fn window(self, layout: &Layout, index: &[usize], rows: Run, columns: Run) -> Result<Layout> {
        let stride = |axis: Option<usize>, run: Run| match axis {
            Some(axis) if run.count > 1 => layout.strides()[axis] * run.step as isize,
            _ => 0,
        };
        let corner = layout.position(&self.index_at(index, [rows.start, columns.start]));
        Layout::new(&[rows.count, columns.count], &[stride(self.rows, rows), stride(self.columns, columns)], corner)
    }
}

impl Run {
    pub fn at(self, nth: usize) -> usize {
        self.start + nth * self.step
    }

    /// Which of the indices stands for `index`, if one does.
    pub fn find(self, index: usize) -> Option<usize> {
        Some(index.checked_sub(self.start)? / self.step).filter(|&nth| nth < self.count)
    }
}

impl From<Range<usize>> for Run {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, count: range.len(), step: 1 }
    }
}

impl Grid {
    /// Reads some rows and columns of the plane through `index`. The tensor must have elements.
    pub fn read(tensor: &Tensor, plane: Plane, index: &[usize], rows: Run, columns: Run) -> Result<Self> {
        let cells = read_cells(&tensor.window(plane.window(tensor.layout(), index, rows, columns)?)?)?;
        Ok(Self { rows, columns, cells })
    }

    pub fn values(&self) -> impl Iterator<Item = Scalar> {
        self.cells.iter().filter_map(|cell| cell.value)
    }
}

/// Along the rows and along the columns, the sizes of a nested layout's tiles, smallest first.
pub fn tile_borders(tensor: &Tensor, plane: Plane) -> [Vec<usize>; 2] {
    let modes = tensor.address_map().nested().map(|remap| remap.layout.layout.modes()).unwrap_or_default();
    [plane.rows, plane.columns].map(|axis| {
        let leaves = axis.and_then(|axis| modes.get(axis)).map(|mode| mode.leaves()).unwrap_or_default();
        let sizes = leaves
            .iter()
            .filter(|leaf| leaf.size > 1)
            .scan(1, |size, leaf| Some(std::mem::replace(size, *size * leaf.size)));
        sizes.skip(1).collect()
    })
}

/// Every element of a small window, in row-major order.
pub(super) fn read_cells(window: &Tensor) -> Result<Vec<Cell>> {
    let mut values = if window.has_data() { window.values(&TaskHandle::default())? } else { Vec::new() }.into_iter();
    Ok(window
        .layout()
        .positions()
        .map(|position| Cell { position: window.address_of(position), value: values.next() })
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dtype::DType;

    #[test]
    fn a_grid_reads_the_plane_through_the_index() {
        let x = Tensor::wrap(Vec::from_iter(100..124), DType::U8, Layout::contiguous(&[2, 3, 4]).unwrap()).unwrap();
        let plane = Plane { rows: Some(2), columns: Some(0) };
        let grid = Grid::read(&x, plane, &[0, 2, 0], Run { start: 1, count: 2, step: 2 }, (0..2).into()).unwrap();
        assert_eq!(grid.values().collect_vec(), [109, 121, 111, 123].map(Scalar::Int));
        assert_eq!(plane.subscript(&[0, 2, 0]), "[:, 2, :]");
    }
}
