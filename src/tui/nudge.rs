//! Choosing a number of a layout, and writing the line that changes it.

use itertools::Itertools;

use super::keys::Motion;
use super::panes::modes;
use super::subject::{Subject, operand};
use crate::error::Result;
use crate::layout::nested::{ComposedLayout, Remap};
use crate::text;

/// The number that `+` and `-` change: a size or a stride, or in the last row the offset or a swizzle's parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Field {
    pub row: usize,
    pub column: usize,
}

/// A layout being nudged. It may be one that will be refused, so it is only numbers.
#[derive(Clone, Debug)]
pub struct Nudged {
    /// Each size with its stride, and then the last row.
    rows: Vec<Vec<isize>>,
    /// An expression for the storage, unless it is a bare layout.
    base: Option<String>,
    /// For a nested layout, the one that it started as.
    nested: Option<ComposedLayout>,
}

/// The numbers that can be nudged, row by row.
pub fn fields(subject: &Subject) -> Vec<Vec<isize>> {
    let row = |(size, stride): (usize, isize)| vec![size as isize, stride];
    match subject.nested() {
        Some(nested) => {
            let leaves = nested.layout.leaves().into_iter().map(|leaf| row((leaf.size, leaf.stride)));
            leaves.chain([modes::parameters(&nested).to_vec()]).collect()
        }
        None => subject.array.layout().axes().map(row).chain([vec![subject.array.layout().offset()]]).collect(),
    }
}

impl Field {
    pub fn within(self, rows: &[Vec<isize>]) -> Self {
        let row = self.row.min(rows.len() - 1);
        Self { row, column: self.column.min(rows[row].len() - 1) }
    }

    pub fn travel(&mut self, motion: Motion, subject: &Subject) {
        let rows = fields(subject);
        let Self { row, column } = self.within(&rows);
        match motion {
            Motion::Left => self.column = column.saturating_sub(1),
            Motion::Right => self.column = Self { row, column: column + 1 }.within(&rows).column,
            Motion::RowStart => self.column = 0,
            Motion::RowEnd => self.column = rows[row].len() - 1,
            Motion::Up => self.row = row.saturating_sub(1),
            Motion::Down => self.row = (row + 1).min(rows.len() - 1),
            Motion::PageUp | Motion::First => self.row = 0,
            Motion::PageDown | Motion::Last => self.row = rows.len() - 1,
        }
    }
}

impl Nudged {
    pub fn new(subject: &Subject) -> Result<Self> {
        let (tensor, name) = (&subject.array, operand(&subject.label));
        let base = match tensor.is_remapped().then(|| tensor.nested()).transpose()? {
            _ if tensor.is_layout() => None,
            Some(Remap { origin: 0, .. }) => Some(format!("{name}.storage()")),
            Some(Remap { origin, .. }) => Some(format!("{name}.storage()[{origin}:]")),
            None => Some(name),
        };
        Ok(Self { rows: fields(subject), base, nested: subject.nested() })
    }

    pub fn nudge(&mut self, field: Field, by: isize) {
        let Field { row, column } = field.within(&self.rows);
        let is_size = column == 0 && row + 1 < self.rows.len();
        self.rows[row][column] = (self.rows[row][column] + by).max(if is_size { 0 } else { isize::MIN });
    }

    pub fn line(&self) -> String {
        let (axes, last) = (&self.rows[..self.rows.len() - 1], &self.rows[self.rows.len() - 1]);
        let [shape, strides] = [0, 1].map(|column| axes.iter().map(|row| row[column]).collect_vec());
        let Some(nested) = &self.nested else {
            let base = self.base.as_deref().unwrap_or_default();
            return format!("{base}.as_strided({}, {}, {})", text::tuple(&shape), text::tuple(&strides), last[0]);
        };
        let [shape, stride] = [shape, strides].map(|numbers| {
            let mut numbers = numbers.into_iter();
            nested.layout.tree().map(&mut |_| numbers.next().unwrap_or(0))
        });
        let swizzle = match nested.as_plain().is_some() && *last == modes::parameters(nested) {
            true => String::new(),
            false => format!("S<{}> o {} o ", last.iter().join(","), nested.offset),
        };
        let layout = format!("cute.layout(\"{swizzle}{shape}:{stride}\")");
        self.base.as_ref().map_or(layout.clone(), |base| format!("cute.make_tensor({base}, {layout})"))
    }
}
