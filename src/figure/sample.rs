//! The elements of a tensor that a figure shows, and the view that they make.

use itertools::Itertools;

use super::diagram::WIDEST_WRAP;
use super::grid::tile_borders;
use super::marking::{Drawn, Element, Property, Scales};
use super::{Cell, Grid, Plane};
use crate::dtype::Scalar;
use crate::error::Result;
use crate::inspect::warp::Warp;
use crate::text;

/// A view is drawn whole, with large cells, up to this many elements, planes, and indices along an axis.
const WHOLE_ELEMENTS: usize = 256;
const WHOLE_PLANES: usize = 12;
const WHOLE_AXIS: usize = 32;

/// A matrix is drawn whole, as a tile of small cells, up to this many elements, and indices along an axis.
const TILE_ELEMENTS: usize = 8192;
const TILE_AXIS: usize = 128;

/// In every list of a diagram, `None` stands where a stretch was left out.
pub type Abridged<T> = Vec<Option<T>>;

#[derive(Default)]
pub struct View {
    pub name: String,
    /// The dtype and shape; then the layout.
    pub captions: Vec<String>,
    /// What the labels say, and what the colours do if that is something else.
    pub label: &'static str,
    pub key: Option<&'static str>,
    /// Whether its cells are small.
    pub is_tile: bool,
    /// Along the rows and along the columns. A vector has no rows to number, and a scalar no columns.
    pub indices: [Option<Abridged<usize>>; 2],
    /// Along the rows and along the columns, the sizes of nested tiles, smallest first.
    pub borders: [Vec<usize>; 2],
    pub planes: Abridged<Table>,
    /// A number under each column, and what they are.
    pub totals: Option<(&'static str, Vec<usize>)>,
    /// One step along each axis, from the first element.
    pub moves: Vec<Move>,
}

pub struct Table {
    /// Such as `[1, :, :]`; empty for the only plane.
    pub subscript: String,
    pub rows: Vec<Abridged<Element>>,
}

pub struct Move {
    pub from: isize,
    pub stride: isize,
    pub axis: String,
}

pub struct Sample<'a> {
    drawn: &'a Drawn,
    plane: Plane,
    is_tile: bool,
    /// The index of each plane's first element.
    corners: Abridged<Vec<usize>>,
    rows: Abridged<usize>,
    columns: Abridged<usize>,
    /// Each index that is shown and what lies there, in row-major order.
    elements: Vec<(Vec<usize>, Cell)>,
}

impl<'a> Sample<'a> {
    pub fn of(drawn: &'a Drawn) -> Result<Self> {
        let (tensor, plane) = (&drawn.tensor, Plane::last(drawn.tensor.rank()));
        let [rows, columns] = plane.size(tensor.shape());
        let planes = tensor.count().checked_div(rows * columns).unwrap_or(0);
        let is_small = tensor.count() <= WHOLE_ELEMENTS && planes <= WHOLE_PLANES;
        let fits_tile = planes == 1 && rows > 1 && rows.max(columns) <= TILE_AXIS && tensor.count() <= TILE_ELEMENTS;
        let is_tile = fits_tile && (!is_small || rows.max(columns) > WHOLE_AXIS);
        let along = |size: usize| match size {
            _ if is_tile || (is_small && size <= WHOLE_AXIS) => abridge(size, size),
            _ if tensor.rank() == 1 => abridge(size, 12),
            _ => abridge(size, 4),
        };
        let corners = abridge(planes, if is_small { planes } else { 1 }).into_iter();
        let corners = corners.map(|nth| Some(tensor.layout().unravel(nth? * rows * columns))).collect_vec();
        let (rows, columns, mut elements) = (along(rows), along(columns), Vec::new());
        for (corner, &row) in corners.iter().flatten().cartesian_product(rows.iter().flatten()) {
            for run in columns.split(Option::is_none).filter_map(|run| Some(run[0]?..run[run.len() - 1]? + 1)) {
                let grid = Grid::read(tensor, plane, corner, (row..row + 1).into(), run.clone().into())?;
                elements.extend(run.map(|column| plane.index_at(corner, [row, column])).zip(grid.cells));
            }
        }
        Ok(Self { drawn, plane, is_tile, corners, rows, columns, elements })
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        self.elements.iter().map(|&(_, cell)| cell)
    }

    pub fn heats(&self) -> impl Iterator<Item = Result<Option<Scalar>>> {
        self.elements.iter().map(|(index, cell)| self.drawn.heat_at(index, *cell))
    }

    /// Those of the elements, and of the ends of the strides' arrows.
    pub fn addresses(&self) -> impl Iterator<Item = isize> {
        self.cells().map(|cell| cell.position).chain(self.moves().into_iter().map(|step| step.from + step.stride))
    }

    /// For a tile, the length of row in which its memory looks most like it.
    pub fn row_pitch(&self) -> Option<usize> {
        let longest = self.moves().into_iter().map(|step| step.stride.unsigned_abs()).max();
        let pitch = longest.filter(|pitch| (8..=WIDEST_WRAP).contains(pitch));
        self.is_tile.then(|| pitch.unwrap_or(self.columns.len().max(8)))
    }

    fn axis_name(&self, axis: usize) -> Option<String> {
        self.drawn.tensor.axis_name(axis).map(|name| text::escape_controls(name).into_owned())
    }

    fn moves(&self) -> Vec<Move> {
        let Some(layout) = self.drawn.tensor.strided().ok().filter(|layout| layout.count() > 0) else {
            return Vec::new();
        };
        let step = |(axis, (_, stride))| Move {
            from: layout.offset(),
            stride,
            axis: self.axis_name(axis).unwrap_or(format!("axis {axis}")),
        };
        layout.axes().enumerate().filter(|(_, (size, _))| *size > 1).map(step).collect()
    }

    fn captions(&self) -> Vec<String> {
        let Drawn { tensor, colour, highlight, threads, .. } = self.drawn;
        let (map, layout, dtype) = (tensor.address_map(), tensor.layout(), tensor.dtype().short_name());
        let sizes = tensor.shape().iter().enumerate();
        let sizes =
            sizes.map(|(axis, size)| self.axis_name(axis).map_or(size.to_string(), |name| format!("{name}: {size}")));
        let mut captions = Vec::from_iter((!tensor.is_layout()).then(|| format!("{dtype} {}", text::list(sizes))));
        captions.push(match tensor.is_remapped() {
            true => map.to_string(),
            false => format!("strides {}, offset {}", text::tuple(layout.strides()), layout.offset()),
        });
        captions.extend(threads.iter().map(ToString::to_string));
        if matches!(colour, Property::Bank) {
            captions.push(format!("coloured by bank, for elements of {} B", tensor.dtype().size()));
            captions.extend(highlight.as_ref().and_then(|highlight| highlight.warp.as_ref()).map(Warp::bank_verdict));
        }
        captions
    }

    pub fn view(&self, scales: &Scales) -> Result<View> {
        let Drawn { name, tensor, colour, label, .. } = self.drawn;
        let elements = self.elements.iter().map(|(index, cell)| self.drawn.element(index, *cell, label, scales));
        let mut elements = elements.collect::<Result<Vec<_>>>()?.into_iter();
        let mut table = |corner: &Vec<usize>| {
            let row = |row: &Option<usize>| {
                self.columns.iter().map(|column| row.and(*column).and_then(|_| elements.next())).collect()
            };
            Table { subscript: self.plane.subscript(corner), rows: self.rows.iter().map(row).collect() }
        };
        let is_whole = self.rows.iter().chain(&self.columns).all(Option::is_some);
        let may_differ = matches!(colour, Property::Axis(_) | Property::Labels(_));
        let [label, key] = [label, colour].map(|property| property.names()[1]);
        Ok(View {
            name: text::escape_controls(name).into_owned(),
            captions: self.captions(),
            label,
            key: ((key != label || may_differ) && !key.is_empty()).then_some(key),
            is_tile: self.is_tile,
            indices: [self.plane.rows.map(|_| self.rows.clone()), self.plane.columns.map(|_| self.columns.clone())],
            borders: if is_whole { tile_borders(tensor, self.plane) } else { Default::default() },
            planes: self.corners.iter().map(|corner| corner.as_ref().map(&mut table)).collect(),
            totals: None,
            moves: self.moves(),
        })
    }
}

/// The first `head` of `size` indices and the last, or all if that would leave out no more than one.
fn abridge(size: usize, head: usize) -> Abridged<usize> {
    if size <= head + 2 {
        return (0..size).map(Some).collect();
    }
    (0..head).map(Some).chain([None, Some(size - 1)]).collect()
}
