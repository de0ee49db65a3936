//! A tensor on show, with the cursor in it.

use itertools::Itertools;

use super::keys::Motion;
use crate::error::{Result, bail, error};
use crate::eval::Array;
use crate::figure::Plane;
use crate::layout::nested::{AddressMap, ComposedLayout};
use crate::layout::{Layout, Location};
use crate::syntax::{self, Token};
use crate::tensor::{Record, Tensor};
use crate::text;

/// A swizzled layout's gaps are crossed step by step, up to this length.
const LONGEST_SWIZZLED_GAP: isize = 8192;

#[derive(Clone)]
pub struct Subject {
    /// An expression whose value is the tensor.
    pub label: String,
    pub array: Array,
    pub cursor: Cursor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Numbers,
    Heat,
    Picture,
    Bytes,
}

#[derive(Clone, Debug)]
pub struct Cursor {
    pub mode: Mode,
    pub index: Vec<usize>,
    pub plane: Plane,
    /// The axis, outside the plane, that stepping moves along.
    pub stepped: Option<usize>,
    /// The first row and column in sight.
    pub corner: [usize; 2],
    /// The rows in sight.
    pub page: usize,
    /// The rows and columns that one cell stands for.
    pub pace: [usize; 2],
    /// The widest number so far, so that columns hold still while scrolling.
    pub digits: usize,
    /// How many times a map has been doubled, from showing the whole plane.
    pub zoom: i32,
}

impl Cursor {
    pub fn new(rank: usize) -> Self {
        let (index, plane, stepped) = (vec![0; rank], Plane::last(rank), rank.checked_sub(3));
        Self { mode: Mode::Numbers, index, plane, stepped, corner: [0; 2], page: 1, pace: [1; 2], digits: 1, zoom: 0 }
    }

    fn set_plane(&mut self, plane: Plane) {
        self.plane = plane;
        self.stepped = self.stepped.filter(|&axis| !plane.shows(axis)).or(self.hidden_axes().next_back());
    }

    pub fn next_stepped_axis(&mut self) {
        self.stepped = self.hidden_axes().find(|&axis| Some(axis) > self.stepped).or(self.hidden_axes().next());
    }

    /// Puts the next hidden axis on one side of the plane.
    pub fn next_axis(&mut self, side: impl Fn(&mut Plane) -> &mut Option<usize>) {
        let mut plane = self.plane;
        let axis = side(&mut plane);
        *axis = self.hidden_axes().find(|&hidden| Some(hidden) > *axis).or(self.hidden_axes().next()).or(*axis);
        self.set_plane(plane);
    }

    pub fn swap_axes(&mut self) {
        if self.plane.rows.is_some() {
            self.set_plane(Plane { rows: self.plane.columns, columns: self.plane.rows });
        }
    }

    pub fn hidden_axes(&self) -> impl DoubleEndedIterator<Item = usize> + Clone + use<> {
        let plane = self.plane;
        (0..self.index.len()).filter(move |&axis| !plane.shows(axis))
    }
}

impl Subject {
    pub fn new(label: impl Into<String>, array: Array) -> Self {
        let mut subject = Self { label: label.into(), cursor: Cursor::new(array.rank()), array };
        if is_picture(&subject.array) {
            subject.set_mode(Mode::Picture);
        }
        subject
    }

    /// Keeps the way in which `earlier` is shown, and its cursor's place if the shapes are equal.
    pub fn succeeding(mut self, earlier: Option<&Self>) -> Self {
        let Some(Self { array, cursor, .. }) = earlier.filter(|_| self.cursor.mode != Mode::Picture) else {
            return self;
        };
        if array.shape() == self.array.shape() {
            self.cursor = Cursor { digits: 1, ..cursor.clone() };
        } else if cursor.mode != Mode::Picture || channels(&self.array).is_some() {
            self.set_mode(cursor.mode);
        }
        self
    }

    fn set_mode(&mut self, mode: Mode) {
        (self.cursor.mode, self.cursor.digits) = (mode, 1);
        if let Some((_, plane)) = channels(&self.array).filter(|_| mode == Mode::Picture) {
            self.cursor.set_plane(plane);
        }
    }

    pub fn next_mode(&mut self) {
        self.set_mode(match self.cursor.mode {
            Mode::Numbers => Mode::Heat,
            Mode::Heat => Mode::Picture,
            Mode::Picture => Mode::Bytes,
            Mode::Bytes => Mode::Numbers,
        });
    }

    /// Zooming out of numbers gives the whole plane as a heat map.
    pub fn zoom(&mut self, by: i32) {
        match self.cursor.mode {
            Mode::Heat | Mode::Picture => self.cursor.zoom += by,
            Mode::Numbers | Mode::Bytes if by < 0 => (self.cursor.mode, self.cursor.zoom) = (Mode::Heat, 0),
            Mode::Numbers | Mode::Bytes => {}
        }
    }

    /// Ignores an index that does not lie within the shape.
    pub fn go_to_index(&mut self, index: Vec<usize>) {
        if index.len() == self.array.rank() && index.iter().zip(self.array.shape()).all(|(at, size)| at < size) {
            self.cursor.index = index;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.array.count() == 0
    }

    /// The tensor's nested layout, if it was made from one and still has one.
    pub fn nested(&self) -> Option<ComposedLayout> {
        self.array.address_map().nested().map(|remap| remap.layout.clone())
    }

    /// The expression for the cursor's element.
    pub fn element(&self) -> String {
        match &self.cursor.index[..] {
            [] => self.label.clone(),
            index if self.array.is_layout() => format!("{}({})", operand(&self.label), index.iter().join(", ")),
            index => format!("{}{}", operand(&self.label), text::list(index)),
        }
    }

    /// The cursor's address in the storage, in elements.
    pub fn position(&self) -> isize {
        self.array.address_of(self.array.layout().position(&self.cursor.index))
    }

    /// The cursor's element, from which it can be traced back. The tensor must have elements.
    pub fn location(&self) -> Location {
        self.array.location(self.position())
    }

    /// The first index of the element at `location`, if that is one of this tensor's.
    pub fn index_of(&self, location: &Location) -> Option<Vec<usize>> {
        (location.key().0 == self.array.step().storage_id).then_some(())?;
        self.array.address_map().indices_at((location.byte / self.array.dtype().size()) as isize, 1).pop()
    }

    /// Goes to an index from afar, with a little of what comes before it in sight.
    pub fn bring_into_view(&mut self, index: Vec<usize>) {
        self.cursor.corner = self.cursor.plane.place(&index).map(|at| at - at % 4);
        self.cursor.index = index;
    }

    /// Whether it is drawn as pixels, rather than numbers.
    pub fn is_map(&self) -> bool {
        matches!(self.cursor.mode, Mode::Heat | Mode::Picture) && self.array.has_data()
    }

    /// The place of the cursor's plane among all, in row-major order.
    pub fn nth_plane(&self) -> usize {
        self.cursor.hidden_axes().fold(0, |nth, axis| nth * self.array.shape()[axis] + self.cursor.index[axis])
    }

    /// The cursor's index, moved to the `nth` plane.
    pub fn index_in_plane(&self, mut nth: usize) -> Vec<usize> {
        let mut index = self.cursor.index.clone();
        for axis in self.cursor.hidden_axes().rev() {
            (nth, index[axis]) = (nth / self.array.shape()[axis], nth % self.array.shape()[axis]);
        }
        index
    }

    /// The cursor's place in row-major order.
    pub fn nth(&self) -> usize {
        self.array.layout().ravel(&self.cursor.index)
    }

    pub fn go_to_nth(&mut self, nth: usize) {
        self.cursor.index = self.array.layout().unravel(nth.min(self.array.count().saturating_sub(1)));
    }

    fn shift(&mut self, axis: Option<usize>, by: isize) {
        if let Some(axis) = axis {
            let last = self.array.shape()[axis].saturating_sub(1);
            self.cursor.index[axis] = self.cursor.index[axis].saturating_add_signed(by).min(last);
        }
    }

    pub fn move_in_plane(&mut self, motion: Motion) {
        let Cursor { plane: Plane { rows, columns }, page, pace, .. } = self.cursor;
        let [down, across] = pace.map(|pace| pace as isize);
        // A vector is wrapped over rows, and then `down` is their length.
        let vertical = rows.or(columns);
        let (axis, by) = match motion {
            Motion::Left => (columns, -across),
            Motion::Right => (columns, across),
            Motion::RowStart => (columns, isize::MIN),
            Motion::RowEnd => (columns, isize::MAX),
            Motion::Up => (vertical, -down),
            Motion::Down => (vertical, down),
            Motion::PageUp => (vertical, down.saturating_mul(-(page as isize))),
            Motion::PageDown => (vertical, down.saturating_mul(page as isize)),
            Motion::First => (vertical, isize::MIN),
            Motion::Last => (vertical, isize::MAX),
        };
        self.shift(axis, by);
    }

    pub fn step(&mut self, by: isize) {
        self.shift(self.cursor.stepped, by);
    }

    /// Sideways by address, and up or down in index order.
    pub fn move_in_memory(&mut self, motion: Motion) {
        if self.is_empty() {
            return;
        }
        let map = self.array.address_map();
        let (extent, here) = (map.bounds(), self.position());
        let position = match motion {
            Motion::Up => return self.go_to_nth(self.nth().saturating_sub(1)),
            Motion::Down => return self.go_to_nth(self.nth() + 1),
            Motion::Left => nearest_used(&map, here, -1),
            Motion::Right => nearest_used(&map, here, 1),
            Motion::PageUp => nearest_used(&map, here - extent.len() as isize / 16, -1).or(Some(extent.start)),
            Motion::PageDown => nearest_used(&map, here + extent.len() as isize / 16, 1).or(Some(extent.end - 1)),
            Motion::First | Motion::RowStart => Some(extent.start),
            Motion::Last | Motion::RowEnd => Some(extent.end - 1),
        };
        if let Some(index) = position.and_then(|position| map.indices_at(position, 1).pop()) {
            self.cursor.index = index;
        }
    }

    /// Goes to an index such as `1, 0, -1`. Axes past those given keep their place.
    pub fn go_to(&mut self, typed: &str) -> Result<()> {
        let numbers: Vec<_> = typed.split([',', ' ', '[', ']', '(', ')']).filter(|item| !item.is_empty()).collect();
        if numbers.len() > self.array.rank() {
            bail!("{} for shape {}", text::counted(numbers.len(), "index", "indices"), text::list(self.array.shape()));
        }
        let mut index = self.cursor.index.clone();
        for (axis, number) in numbers.into_iter().enumerate() {
            index[axis] =
                self.array.index_along(axis, number.parse().map_err(|_| error!("{number:?} is not an integer"))?)?;
        }
        self.cursor.index = index;
        Ok(())
    }
}

/// The axis that holds a picture's colours, and the plane that is left.
pub fn channels(tensor: &Tensor) -> Option<(usize, Plane)> {
    let first = tensor.rank().checked_sub(3)?;
    let axis = [first + 2, first].into_iter().find(|&axis| matches!(tensor.shape()[axis], 1 | 3 | 4))?;
    let rows = if axis == first { first + 1 } else { first };
    Some((axis, Plane { rows: Some(rows), columns: Some(rows + 1) }))
}

fn is_picture(tensor: &Tensor) -> bool {
    let Record { op, reason, .. } = &tensor.step().record;
    op == "image"
        || (op == "load" && [".png", ".jpg", ".jpeg"].iter().any(|ending| reason.to_lowercase().contains(ending)))
}

/// An expression in a form that a subscript or a method call can follow.
pub fn operand(code: &str) -> String {
    let mut depth = 0;
    let is_loose = |(span, token): (std::ops::Range<usize>, Token)| {
        let text = &code[span];
        depth += i32::from(matches!(text, "(" | "[" | "{")) - i32::from(matches!(text, ")" | "]" | "}"));
        depth == 0 && token != Token::Name && !matches!(text, "." | ")" | "]" | "}")
    };
    if syntax::tokens(code).into_iter().any(is_loose) { format!("({code})") } else { code.to_owned() }
}

/// The first position past `from`, in a direction, that holds an element. A gap of any length is
/// crossed by bisection.
fn nearest_used(map: &AddressMap, from: isize, direction: isize) -> Option<isize> {
    let Some(layout) = map.lowered() else {
        let mut onwards = (1..=LONGEST_SWIZZLED_GAP).map(|distance| from + direction * distance);
        return onwards.find(|&address| !map.indices_at(address, 1).is_empty());
    };
    let reaches =
        |distance: usize| layout.overlaps(1, &Layout::new(&[distance], &[direction], from + direction).ok()?, 1);
    let (mut short, mut enough) = (0, layout.extent().len());
    reaches(enough)?.then_some(())?;
    while enough - short > 1 {
        let middle = short.midpoint(enough);
        if reaches(middle)? { enough = middle } else { short = middle }
    }
    Some(from + direction * enough as isize)
}
