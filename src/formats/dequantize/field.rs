//! One of the tensors behind a quantised weight, and how to find the number that it has for each element.

use std::array::from_fn;
use std::sync::OnceLock;

use itertools::{Itertools, izip};

use super::codes::{IN_ORDER, Levels, Packed};
use crate::backend::{self, with_best_instructions};
use crate::dtype::DType;
use crate::error::{Error, Result, bail, error};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::text;

/// The levels of single codes, and of both codes in a byte.
struct Tables {
    single: [f32; 256],
    pairs: [[f32; 2]; 256],
}

/// Buffers that one reader uses again for each run.
#[derive(Default)]
pub struct Scratch {
    words: Vec<u8>,
    next_words: Vec<u8>,
    values: Vec<f32>,
}

pub struct Field {
    pub name: String,
    pub stored: Tensor,
    /// The stored words, with an axis for each of the weight's.
    pub words: Layout,
    pub word: DType,
    /// How many numbers there are along each axis.
    pub shape: Vec<usize>,
    /// Without it, each word is a number of its own dtype.
    pub codes: Option<(Packed, Levels)>,
    version: u64,
    tables: OnceLock<Box<Tables>>,
}

impl Field {
    pub fn new(name: &str, stored: &Tensor) -> Self {
        Self {
            name: name.into(),
            stored: stored.clone(),
            words: stored.layout().clone(),
            word: stored.dtype(),
            shape: stored.shape().to_vec(),
            codes: None,
            version: stored.storage().version(),
            tables: OnceLock::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn word_bits(&self) -> usize {
        8 * self.word.size()
    }

    pub fn misfit(&self) -> Error {
        error!("{:?} is {}, which does not fit the other parts", self.name, self.stored.summary())
    }

    pub fn matrix(&self) -> Result<[usize; 2]> {
        self.shape[..].try_into().map_err(|_| self.misfit())
    }

    /// The same words in another shape.
    pub fn reshaped(self, shape: &[usize]) -> Result<Self> {
        let dense = Layout::contiguous(shape)?;
        if shape == self.shape {
            return Ok(self);
        } else if dense.count() != self.count() || !self.words.is_contiguous() {
            return Err(self.misfit());
        }
        Ok(Self { words: Layout::new(shape, dense.strides(), self.words.offset())?, shape: shape.to_vec(), ..self })
    }

    /// The same memory as words of another size, which changes the length of the last axis.
    pub fn viewed_as(self, word: DType) -> Result<Self> {
        let words = self.words.with_item_size(self.word.size(), word.size()).map_err(|_| self.misfit())?;
        Ok(Self { shape: words.shape().to_vec(), words, word, ..self })
    }

    /// Without the padding that follows the first `count` numbers along `axis`.
    pub fn cut(mut self, axis: usize, count: usize) -> Result<Self> {
        if self.shape.get(axis).is_none_or(|&size| size < count) {
            return Err(self.misfit());
        }
        self.shape[axis] = count;
        Ok(self)
    }

    /// The words as codes. Along the last axis they are read as bytes, and along another as 32-bit words.
    pub fn unpacked(mut self, packed: Packed, levels: Levels) -> Result<Self> {
        let is_last = packed.axis + 1 == self.shape.len();
        let fits = packed.axis < self.shape.len()
            && (1..=8).contains(&packed.bits)
            && (is_last || self.word_bits() == 32)
            && (packed.order == IN_ORDER || self.word_bits().is_multiple_of(packed.order.len() * packed.bits))
            && !matches!(&levels, Levels::Table(table) if table.shape != [1 << packed.bits]);
        if !fits {
            return Err(self.misfit());
        }
        self.shape[packed.axis] = self.shape[packed.axis].saturating_mul(self.word_bits()) / packed.bits;
        Ok(Self { codes: Some((packed, levels)), ..self })
    }

    /// As [`Self::unpacked`], along the last axis and in order.
    pub fn unpacked_last(self, bits: usize, levels: Levels) -> Result<Self> {
        let axis = self.shape.len().saturating_sub(1);
        self.unpacked(Packed { axis, bits, order: IN_ORDER }, levels)
    }

    /// Fails if the stored tensor is no longer what it was.
    pub fn check(&self) -> Result<()> {
        if self.stored.storage().version() != self.version {
            return Err(
                error!("{:?} was written to after dequantize() took it", self.name).with_fix("call dequantize() again")
            );
        }
        self.stored.storage().check()
    }

    /// The bytes that the file spends on it.
    pub fn stored_bytes(&self) -> usize {
        let table = if let Some((_, Levels::Table(table))) = &self.codes { table.stored_bytes() } else { 0 };
        let packing = self.stored.storage().packing();
        table + packing.map_or(self.stored.nbytes(), |packing| packing.bytes_for(self.stored.count()))
    }

    /// The position of the word in which the number at `index` starts, and the bit within it.
    pub fn locate(&self, index: &[usize]) -> (isize, usize) {
        let Some((packed, _)) = self.codes else { return (self.words.position(index), 0) };
        let (bit, along) = (packed.start(index[packed.axis]), self.words.strides()[packed.axis]);
        let others = izip!(0.., index, self.words.strides()).filter(|(axis, ..)| *axis != packed.axis);
        let others: isize = others.map(|(_, &at, stride)| at as isize * stride).sum();
        (self.words.offset() + others + (bit / self.word_bits()) as isize * along, bit % self.word_bits())
    }

    /// `count` words along the last axis, from the one at `position`.
    pub fn read_words<'a>(&self, position: isize, count: usize, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let (size, stride) = (self.word.size(), self.words.strides().last().copied().unwrap_or(1));
        buffer.resize(count * size, 0);
        let run = if stride == 1 { count } else { 1 };
        for (nth, bytes) in (0..).zip(buffer.chunks_mut(run * size)) {
            self.stored.storage().read_at((position + nth * stride) as usize * size, bytes)?;
        }
        Ok(buffer)
    }

    /// Every number of a field of one axis.
    pub fn all(&self) -> Result<Vec<f32>> {
        if self.shape.len() != 1 || self.count() == 0 {
            bail!("{:?} is {}, and not a list of numbers", self.name, text::list(&self.shape));
        }
        let mut values = vec![0.0; self.count()];
        self.fill(&[0], &mut values, &mut Scratch::default()).map(|()| values)
    }

    /// The numbers along the last axis, from `index` on. The caller keeps them within the shape.
    pub fn fill(&self, index: &[usize], out: &mut [f32], scratch: &mut Scratch) -> Result<()> {
        let Some((packed, levels)) = &self.codes else {
            let words = self.read_words(self.words.position(index), out.len(), &mut scratch.words)?;
            backend::convert(DType::F32, bytemuck::cast_slice_mut(out), self.word, words);
            return Ok(());
        };
        if packed.axis + 1 == index.len() {
            return self.fill_along(index, *packed, out, scratch);
        }
        let (position, shift) = self.locate(index);
        let low = self.read_words(position, out.len(), &mut scratch.words)?;
        let mask = (1 << packed.bits) - 1;
        if let (&Levels::Integer(plus), true) = (levels, shift + packed.bits <= 32) {
            with_best_instructions(
                #[inline(always)]
                || {
                    for (value, word) in out.iter_mut().zip(low.as_chunks().0) {
                        *value = (i32::from_le_bytes(*word) >> shift & mask) as f32 + plus;
                    }
                },
            );
            return Ok(());
        }
        let next = position + isize::from(shift + packed.bits > 32) * self.words.strides()[packed.axis];
        let (high, tables) = (self.read_words(next, out.len(), &mut scratch.next_words)?, self.tables()?);
        for (value, low, high) in izip!(out, low.as_chunks().0, high.as_chunks().0) {
            let both = u64::from(u32::from_le_bytes(*high)) << 32 | u64::from(u32::from_le_bytes(*low));
            *value = tables.single[(both >> shift) as usize & mask as usize];
        }
        Ok(())
    }

    /// As [`Self::fill`], for codes that are packed along the run.
    fn fill_along(&self, index: &[usize], packed: Packed, out: &mut [f32], scratch: &mut Scratch) -> Result<()> {
        // Whole words are unpacked, from the last one at which a code starts.
        let (word_bits, start) = (self.word_bits(), index[packed.axis]);
        let period = num_integer::lcm(word_bits, packed.bits) / packed.bits;
        let skipped = start % period;
        let first = (start - skipped) * packed.bits / word_bits;
        let count = ((skipped + out.len()) * packed.bits).div_ceil(word_bits);
        let row = self.words.position(&index[..packed.axis]);
        let position = row + first as isize * self.words.strides()[packed.axis];
        self.read_words(position, count, &mut scratch.words)?;
        packed.pair_up(&mut scratch.words);
        let bytes = &scratch.words;
        let whole = count * word_bits / packed.bits;
        if whole == out.len() {
            return self.unpack(bytes, packed, out);
        }
        scratch.values.resize(whole, 0.0);
        self.unpack(bytes, packed, &mut scratch.values)?;
        out.copy_from_slice(&scratch.values[skipped..][..out.len()]);
        Ok(())
    }

    /// Every code in `bytes`, which have been paired up.
    fn unpack(&self, bytes: &[u8], packed: Packed, out: &mut [f32]) -> Result<()> {
        match packed.bits {
            4 => {
                let pairs = &self.tables()?.pairs;
                out.as_chunks_mut().0.iter_mut().zip(bytes).for_each(|(both, &byte)| *both = pairs[usize::from(byte)]);
            }
            8 => {
                let single = &self.tables()?.single;
                out.iter_mut().zip(bytes).for_each(|(value, &byte)| *value = single[usize::from(byte)]);
            }
            bits => {
                let single = &self.tables()?.single;
                for (nth, value) in out.iter_mut().enumerate() {
                    let bit = nth * bits;
                    let both = u16::from_le_bytes([bytes[bit / 8], bytes.get(bit / 8 + 1).copied().unwrap_or(0)]);
                    *value = single[usize::from(both >> (bit % 8)) & ((1 << bits) - 1)];
                }
            }
        }
        Ok(())
    }

    fn tables(&self) -> Result<&Tables> {
        if let Some(tables) = self.tables.get() {
            return Ok(tables);
        }
        let (packed, levels) = self.codes.as_ref().expect("only codes have levels");
        let listed = match levels {
            Levels::Integer(plus) => (0..=u8::MAX).map(|code| f32::from(code) + plus).collect_vec(),
            Levels::Float(format) => {
                (0..=u8::MAX).take(1 << packed.bits).map(|code| (format.value)(code) as f32).collect_vec()
            }
            Levels::Table(table) => table.all()?,
        };
        let single = from_fn(|code| listed[code % listed.len()]);
        let pairs = from_fn(|byte| from_fn(|nth| single[byte >> packed.start_in_pair(nth) & 15]));
        Ok(self.tables.get_or_init(|| Box::new(Tables { single, pairs })))
    }
}
