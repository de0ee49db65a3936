//! How one element of a quantised weight is made: which bits of which word, which zero point, which scale.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use super::codes::{Levels, Packed};
use super::field::{Field, Scratch};
use super::op::Op;
use super::weight::{Operand, Weight};
use crate::backend::Source;
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;
use crate::tensor::Tensor;

pub struct Derivation {
    pub scheme: &'static str,
    pub code: Lookup,
    /// Where the element's group is named, if groups are not runs.
    pub group: Option<Lookup>,
    /// What is done to the code's level, in order: with a constant, or with a number from the file.
    pub steps: Vec<(Op, f32, Option<Lookup>)>,
    pub value: f32,
}

/// A number in one of the stored tensors.
pub struct Lookup {
    pub name: String,
    /// In the stored tensor.
    pub index: Vec<usize>,
    /// The word that holds its code, and the next if the code runs on. Empty for a number that is stored as it is.
    pub words: Vec<Vec<Slot>>,
    pub code: Option<(u8, Meaning)>,
    pub number: f32,
    /// How many elements use it.
    pub shared_by: usize,
    /// How the number is made, if it is quantised too.
    pub inner: Option<Box<Derivation>>,
}

/// How a code becomes its number.
#[derive(Debug, PartialEq)]
pub enum Meaning {
    Plus(f32),
    /// As a float of this format.
    Float(&'static str),
    /// By the table of this name.
    Table(String),
}

/// The bits that one code has in a word. A word's slots go from its highest bits down.
#[derive(Debug, PartialEq)]
pub struct Slot {
    /// Which code it is, along the packed axis.
    pub nth: usize,
    pub lowest_bit: usize,
    pub width: usize,
    pub bits: u8,
    pub is_own: bool,
}

/// For the element at `index` of a dequantised weight, or of any `float32` view of one.
pub fn derivation(tensor: &Tensor, index: &[usize]) -> Result<Option<Derivation>> {
    match tensor.storage().source::<Weight>().filter(|_| tensor.dtype() == DType::F32) {
        Some(weight) => weight.derivation(tensor.layout().position(index) as usize).map(Some),
        None => Ok(None),
    }
}

impl Weight {
    fn derivation(&self, position: usize) -> Result<Derivation> {
        let index = Layout::contiguous(self.shape())?.unravel(position);
        let step = |(op, operand): &(Op, Operand)| match operand {
            Operand::Constant(number) => Ok((*op, *number, None)),
            Operand::Grouped(field, groups) => {
                let mut place = Vec::new();
                self.place(&index, field, groups, &mut place)?;
                let shared_by = groups.iter().zip(self.shape()).map(|(group, size)| group.min(size)).product();
                lookup(field, &place, shared_by).map(|found| (*op, found.number, Some(found)))
            }
        };
        let group = self.group_index.as_ref().map(|(axis, groups)| lookup(groups, &[index[*axis]], 1));
        let mut value = [0; 4];
        self.read_at(position * value.len(), &mut value)?;
        let derivation = Derivation {
            scheme: self.scheme,
            code: lookup(&self.codes, &index, 1)?,
            group: group.transpose()?,
            steps: self.steps.iter().map(step).try_collect()?,
            value: f32::from_ne_bytes(value),
        };
        self.check().map(|()| derivation)
    }
}

fn lookup(field: &Field, index: &[usize], shared_by: usize) -> Result<Lookup> {
    let mut number = [0.0];
    field.fill(index, &mut number, &mut Scratch::default())?;
    let ((position, bit), stored) = (field.locate(index), field.stored.layout());
    let element = position as usize * field.word.size() / field.stored.dtype().size();
    let stored_index = match &field.codes {
        _ if stored.is_contiguous() => stored.unravel(element - stored.offset() as usize),
        Some((packed, _)) => {
            let word = packed.start(index[packed.axis]) / (8 * field.stored.dtype().size());
            index.iter().enumerate().map(|(axis, &at)| if axis == packed.axis { word } else { at }).collect()
        }
        None => index.to_vec(),
    };
    let inner = field.stored.storage().source::<Weight>().map(|weight| weight.derivation(element).map(Box::new));
    let (name, inner) = (field.name.clone(), inner.transpose()?);
    let mut found =
        Lookup { name, index: stored_index, words: Vec::new(), code: None, number: number[0], shared_by, inner };
    let Some((packed, levels)) = &field.codes else { return Ok(found) };

    let (own, word_bits) = (index[packed.axis], field.word_bits());
    for nth in 0..(bit + packed.bits).div_ceil(word_bits) {
        let at = position + nth as isize * field.words.strides()[packed.axis];
        let word =
            field.read_words(at, 1, &mut Vec::new())?.iter().rfold(0, |word, &byte| word << 8 | u128::from(byte));
        let first_bit = packed.start(own) - bit + nth * word_bits;
        found.words.push(slots(*packed, word, first_bit..first_bit + word_bits, own));
    }
    let own_slots = found.words.iter().flatten().filter(|slot| slot.is_own);
    let code = own_slots.rfold(0, |code, slot| code << slot.width | u16::from(slot.bits)) as u8;
    let meaning = match levels {
        Levels::Integer(plus) => Meaning::Plus(*plus),
        Levels::Float(format) => Meaning::Float(format.name),
        Levels::Table(table) => Meaning::Table(table.name.clone()),
    };
    Ok(Lookup { code: Some((code, meaning)), ..found })
}

/// The codes in a `word` that has these `bits` of the packed axis.
fn slots(packed: Packed, word: u128, bits: Range<usize>, own: usize) -> Vec<Slot> {
    let slot = |nth| {
        let (low, high) = (packed.start(nth).max(bits.start), (packed.start(nth) + packed.bits).min(bits.end));
        let (lowest_bit, width) = (low - bits.start, high - low);
        Slot { nth, lowest_bit, width, bits: (word >> lowest_bit & ((1 << width) - 1)) as u8, is_own: nth == own }
    };
    let codes = bits.start / packed.bits..bits.end.div_ceil(packed.bits);
    codes.map(slot).sorted_by_key(|slot| Reverse(slot.lowest_bit)).collect()
}
