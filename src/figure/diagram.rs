//! A whole figure for `draw`: views above the memory that they share, with large ones abridged.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;

use super::{Notation, Plane, Shading, Usage, slots, storage_elements};
use crate::dtype::Scalar;
use crate::error::{Result, error};
use crate::tensor::Tensor;
use crate::text;

const MOST_VIEWS: usize = 8;

/// A view is drawn whole up to this many elements, planes, and indices along an axis.
const WHOLE_ELEMENTS: usize = 256;
const WHOLE_PLANES: usize = 12;
const WHOLE_AXIS: usize = 32;

/// A storage is drawn whole up to this many elements. In a larger one, only short gaps are drawn.
const WHOLE_STORAGE: usize = 128;
const SHORT_GAP: usize = 3;

/// In every list of a diagram, `None` stands where a stretch was left out.
pub type Abridged<T> = Vec<Option<T>>;

/// The views of one storage, as one dtype.
pub struct Diagram {
    pub views: Vec<View>,
    pub caption: String,
    pub memory: Abridged<Place>,
    pub shading: Shading,
}

pub struct View {
    pub name: String,
    /// The dtype and shape; then the strides and offset.
    pub captions: [String; 2],
    /// Along the rows and along the columns. A vector has no rows to number, and a scalar no columns.
    pub indices: [Option<Abridged<usize>>; 2],
    pub planes: Abridged<Table>,
    /// One step along each axis, from the first element.
    pub moves: Vec<Move>,
}

pub struct Table {
    /// Such as `[1, :, :]`; empty for the only plane.
    pub subscript: String,
    pub rows: Vec<Abridged<Element>>,
}

pub struct Element {
    pub address: isize,
    /// Empty where the tensor has no data.
    pub value: String,
}

pub struct Move {
    pub from: isize,
    pub stride: isize,
    pub axis: String,
}

pub struct Place {
    pub element: Element,
    /// For each view, when index order first gets here, and how often if more than once: `4×2`.
    pub visits: Vec<Option<String>>,
}

/// One diagram for each memory under these named tensors.
pub fn diagrams(tensors: &[(String, Tensor)]) -> Result<Vec<Diagram>> {
    if !(1..=MOST_VIEWS).contains(&tensors.len()) {
        let error = error!("a figure holds 1 to {MOST_VIEWS} tensors, not {}", tensors.len());
        return Err(error.with_fix("name the ones that matter, as in draw([x, y])"));
    }
    let memory_of = |(_, tensor): &(String, Tensor)| (tensor.storage().id(), tensor.dtype());
    let sharing = |memory| tensors.iter().filter(|named| memory_of(named) == memory).collect_vec();
    tensors.iter().map(memory_of).unique().map(|memory| Diagram::new(&sharing(memory))).collect()
}

impl Diagram {
    fn new(named: &[&(String, Tensor)]) -> Result<Self> {
        let first = &named[0].1;
        let samples = named.iter().map(|(_, tensor)| Sample::of(tensor)).collect_vec();
        let total = storage_elements(first);
        let stretches = stretches(samples.iter().flat_map(Sample::addresses), total);
        let lanes = named.iter().map(|(_, tensor)| stretches.iter().map(|stretch| slots(tensor, stretch.clone())));
        let lanes: Vec<Vec<_>> = lanes.map(|lane| lane.flatten_ok().try_collect()).try_collect()?;
        let notation = Notation::fitting(lanes[0].iter().filter_map(|slot| slot.cell.value));
        let write = |value: Option<Scalar>| value.map_or_else(String::new, |value| notation.write(value));
        // Every element that a view shows lies in one of the stretches, so nothing is read twice.
        let element = |address: isize| {
            let found = lanes[0].binary_search_by_key(&address, |slot| slot.cell.position);
            Element { address, value: write(found.ok().and_then(|nth| lanes[0][nth].cell.value)) }
        };

        let mut memory = Vec::new();
        for (nth, slot) in lanes[0].iter().enumerate() {
            if nth > 0 && lanes[0][nth - 1].cell.position + 1 < slot.cell.position {
                memory.push(None);
            }
            let visits = lanes.iter().map(|lane| &lane[nth]).map(|slot| {
                let (_, order) = slot.visit.as_ref().filter(|_| slot.usage != Usage::Gap)?;
                Some(format!("{order}{}", slot.usage.mark()))
            });
            memory.push(Some(Place { element: element(slot.cell.position), visits: visits.collect() }));
        }
        let views = named.iter().zip(&samples).map(|((name, _), sample)| sample.view(name, element)).collect();
        let extents = named.iter().map(|(_, tensor)| tensor.layout().extent());
        let extent = extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        Ok(Self { views, caption: memory_caption(first), memory, shading: Shading::new(total, extent) })
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.memory.iter().flatten()
    }
}

fn memory_caption(tensor: &Tensor) -> String {
    let (elements, bytes) = (storage_elements(tensor), text::bytes(tensor.storage().len()));
    format!("{elements} × {}, {bytes} on {}", tensor.dtype().short_name(), tensor.device().labelled())
}

/// The stretches of a storage to draw: both ends, every address in `shown`, and short gaps between.
fn stretches(shown: impl Iterator<Item = isize>, total: usize) -> Vec<Range<usize>> {
    if total <= WHOLE_STORAGE {
        return std::iter::once(0..total).collect();
    }
    let addresses: BTreeSet<_> = shown.map(isize::unsigned_abs).chain([0, total - 1]).collect();
    let join =
        |a: Range<usize>, b: Range<usize>| if b.start - a.end <= SHORT_GAP { Ok(a.start..b.end) } else { Err((a, b)) };
    addresses.into_iter().map(|address| address..address + 1).coalesce(join).collect()
}

/// The indices of a tensor that get drawn.
struct Sample<'a> {
    tensor: &'a Tensor,
    plane: Plane,
    /// The index of each plane's first element.
    corners: Abridged<Vec<usize>>,
    rows: Abridged<usize>,
    columns: Abridged<usize>,
}

impl<'a> Sample<'a> {
    fn of(tensor: &'a Tensor) -> Self {
        let plane = Plane::last(tensor.rank());
        let [rows, columns] = plane.size(tensor.shape());
        let planes = tensor.count().checked_div(rows * columns).unwrap_or(0);
        let is_small = tensor.count() <= WHOLE_ELEMENTS && planes <= WHOLE_PLANES;
        let along = |size: usize| match size {
            _ if is_small && size <= WHOLE_AXIS => abridge(size, size),
            _ if tensor.rank() == 1 => abridge(size, 12),
            _ => abridge(size, 4),
        };
        let corners = abridge(planes, if is_small { planes } else { 1 }).into_iter();
        let corners = corners.map(|nth| Some(tensor.layout().unravel(nth? * rows * columns))).collect();
        Self { tensor, plane, corners, rows: along(rows), columns: along(columns) }
    }

    fn address(&self, corner: &[usize], row: Option<usize>, column: Option<usize>) -> Option<isize> {
        Some(self.tensor.layout().position(&self.plane.index_at(corner, [row?, column?])))
    }

    fn addresses(&self) -> impl Iterator<Item = isize> {
        let places = itertools::iproduct!(self.corners.iter().flatten(), &self.rows, &self.columns);
        let layout = self.tensor.layout();
        let moving = layout.axes().filter(|&(size, _)| size > 1 && layout.count() > 0);
        let arrow_ends = moving.map(|(_, stride)| layout.offset() + stride);
        places.filter_map(|(corner, &row, &column)| self.address(corner, row, column)).chain(arrow_ends)
    }

    fn view(&self, name: &str, element: impl Fn(isize) -> Element) -> View {
        let (tensor, layout) = (self.tensor, self.tensor.layout());
        let table = |corner: &Vec<usize>| {
            let row =
                |&row| self.columns.iter().map(|&column| self.address(corner, row, column).map(&element)).collect();
            Table { subscript: self.plane.subscript(corner), rows: self.rows.iter().map(row).collect() }
        };
        let axis_name = |axis| tensor.axis_name(axis).map(text::escape_controls);
        let sizes = tensor.shape().iter().enumerate();
        let sizes =
            sizes.map(|(axis, size)| axis_name(axis).map_or(size.to_string(), |name| format!("{name}: {size}")));
        let moving = layout.axes().enumerate().filter(|(_, (size, _))| *size > 1 && layout.count() > 0);
        let step = |(axis, (_, stride))| Move {
            from: layout.offset(),
            stride,
            axis: axis_name(axis).map_or(format!("axis {axis}"), String::from),
        };
        View {
            name: text::escape_controls(name).into_owned(),
            captions: [
                format!("{} {}", tensor.dtype().short_name(), text::list(sizes)),
                format!("strides {}, offset {}", text::tuple(layout.strides()), layout.offset()),
            ],
            indices: [self.plane.rows.map(|_| self.rows.clone()), self.plane.columns.map(|_| self.columns.clone())],
            planes: self.corners.iter().map(|corner| corner.as_ref().map(table)).collect(),
            moves: moving.map(step).collect(),
        }
    }
}

/// The first `head` of `size` indices and the last, or all if that would leave out no more than one.
fn abridge(size: usize, head: usize) -> Abridged<usize> {
    if size <= head + 2 {
        return (0..size).map(Some).collect();
    }
    (0..head).map(Some).chain([None, Some(size - 1)]).collect()
}
