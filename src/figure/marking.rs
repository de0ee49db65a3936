//! What a figure says about each element: its colour, its label, and whether it is picked out.

use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;

use super::{Cell, HeatScale, Notation, Rgb, Shading};
use crate::dtype::{Family, Scalar};
use crate::error::{Result, bail, error};
use crate::inspect::warp::{BANKS, WORD, Warp};
use crate::layout::nested::{AddressMap, ComposedLayout, Remap};
use crate::tensor::Tensor;

/// Something that can be said of an element, by a colour or in words.
#[derive(Clone)]
pub enum Property {
    Nothing,
    Value,
    Address,
    Index,
    Bank,
    Thread,
    Axis(usize),
    /// One for each element of the tensor that is drawn.
    Labels(Tensor),
}

/// A tensor to draw, and how.
pub struct Drawn {
    pub name: String,
    pub tensor: Tensor,
    pub colour: Property,
    pub label: Property,
    pub highlight: Option<Highlight>,
    pub threads: Option<Holders>,
}

pub struct Highlight {
    /// For each element, by its place in row-major order: where it first comes in the subscript's result.
    pub elements: HashMap<usize, usize>,
    /// The same elements as one read, if a warp can make it.
    pub warp: Option<Warp>,
}

/// A thread-value layout the other way round: who holds each element of a tile.
#[derive(Clone)]
pub struct Holders {
    offsets: AddressMap,
    tile: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emphasis {
    Normal,
    Highlighted,
    Dimmed,
    /// Memory that no view uses.
    Unused,
}

pub struct Element {
    pub address: isize,
    pub label: String,
    pub colour: Rgb,
    /// What the colour stands for, in words.
    pub key: String,
    pub emphasis: Emphasis,
}

/// What all the views of one memory share.
pub struct Scales {
    pub shading: Shading,
    pub heat: HeatScale,
    pub notation: Notation,
}

impl Property {
    /// For one element, and for several.
    pub fn names(&self) -> [&'static str; 2] {
        match self {
            Self::Nothing => ["", ""],
            Self::Value => ["value", "values"],
            Self::Address => ["address", "addresses"],
            Self::Index | Self::Axis(_) => ["index", "indices"],
            Self::Bank => ["bank", "banks"],
            Self::Thread => ["thread", "threads"],
            Self::Labels(_) => ["label", "labels"],
        }
    }
}

impl Holders {
    /// `layout` sends (thread, value) to a column-major index in a tile of this shape.
    pub fn new(layout: &ComposedLayout, tile: &[usize]) -> Result<Self> {
        if layout.layout.rank() != 2 {
            bail!("a thread-value layout has two modes, threads and values, and {layout} has {}", layout.layout.rank());
        }
        let remap = Remap::new(0, layout.clone())?;
        let (extent, count) = (remap.extent(), tile.iter().product::<usize>());
        if extent.start < 0 || extent.end as usize > count {
            let (start, end, tile) = (extent.start, extent.end, tile.iter().join("×"));
            return Err(error!("{layout} holds elements {start} to {end}, and a tile of {tile} has {count}")
                .with_fix("give the tile's own shape; an mma's A is m×k, its B n×k, and its C m×n"));
        }
        Ok(Self { offsets: AddressMap::new(&remap.whole()?, Some(&remap)), tile: tile.to_vec() })
    }

    pub fn tile(&self) -> &[usize] {
        &self.tile
    }

    /// The first thread that holds the element at `index`, and which of its values that is.
    pub fn of(&self, index: &[usize]) -> Option<[usize; 2]> {
        let column_major = index.iter().zip(&self.tile).rev().fold(0, |nth, (at, size)| nth * size + at);
        self.offsets.indices_at(column_major as isize, 32).into_iter().min()?.try_into().ok()
    }
}

impl fmt::Display for Holders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "threads T and values V of {}", self.offsets)
    }
}

impl Drawn {
    /// The element at `index`, whose place in memory is `cell`.
    pub fn element(&self, index: &[usize], cell: Cell, label: &Property, scales: &Scales) -> Result<Element> {
        let emphasis = match &self.highlight {
            None => Emphasis::Normal,
            Some(_) if self.reader(index).is_some() => Emphasis::Highlighted,
            Some(_) => Emphasis::Dimmed,
        };
        let (key, colour) = self.describe(&self.colour, index, cell, scales)?;
        let (label, _) = self.describe(label, index, cell, scales)?;
        Ok(Element { address: cell.position, label, colour, key, emphasis })
    }

    fn reader(&self, index: &[usize]) -> Option<usize> {
        self.highlight.as_ref()?.elements.get(&self.tensor.layout().ravel(index)).copied()
    }

    fn describe(&self, property: &Property, index: &[usize], cell: Cell, scales: &Scales) -> Result<(String, Rgb)> {
        let Scales { shading, heat, notation } = scales;
        let described = match property {
            Property::Nothing => None,
            Property::Value => cell.value.map(|value| (notation.write(value), heat.colour(value.to_f64()))),
            Property::Address => Some((cell.position.to_string(), shading.colour(cell.position))),
            Property::Index => {
                let order = Shading(0..self.tensor.count() as isize);
                Some((index.iter().join(","), order.colour(self.tensor.layout().ravel(index) as isize)))
            }
            Property::Bank => {
                let bank = cell.position as usize * self.tensor.dtype().size() / WORD % BANKS;
                Some((bank.to_string(), Rgb::of_lane(bank)))
            }
            Property::Thread => match &self.threads {
                Some(holders) => {
                    holders.of(index).map(|[thread, value]| (format!("T{thread} V{value}"), Rgb::of_class(thread)))
                }
                None => self.reader(index).map(|thread| (format!("T{thread}"), Rgb::of_class(thread))),
            },
            Property::Axis(axis) => Some((index[*axis].to_string(), Rgb::of_class(index[*axis]))),
            Property::Labels(labels) => {
                let label = labels.value_at(index)?;
                let class = label.as_integer().filter(|_| labels.dtype().family() <= Family::Integer);
                let colour =
                    class.map_or(heat.colour(label.to_f64()), |class| Rgb::of_class(class.rem_euclid(32) as usize));
                Some((Notation::fitting([label]).write(label), colour))
            }
        };
        Ok(described.unwrap_or((String::new(), Rgb::BLANK)))
    }

    /// The number that a heat scale must cover for this element.
    pub fn heat_at(&self, index: &[usize], cell: Cell) -> Result<Option<Scalar>> {
        match &self.colour {
            Property::Labels(labels) => labels.value_at(index).map(Some),
            _ => Ok(cell.value),
        }
    }
}
