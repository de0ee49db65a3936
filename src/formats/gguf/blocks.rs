//! A tensor in one of GGML's block quantisations, decoded to `float32` a block at a time.

use std::ops::Range;

use super::schemes::{SUPER_BLOCK, Scheme};
use crate::backend::{Packing, Source};
use crate::error::Result;
use crate::formats::blob::Blob;

pub struct Blocks {
    pub bytes: Blob,
    pub scheme: &'static Scheme,
    pub big_endian: bool,
}

impl Blocks {
    fn decoded_block_size(&self) -> usize {
        self.scheme.elements * size_of::<f32>()
    }
}

impl Source for Blocks {
    fn read_at(&self, start: usize, mut out: &mut [u8]) -> Result<()> {
        let &Scheme { elements, bytes, expand, words, .. } = self.scheme;
        let mut values = [0.0; SUPER_BLOCK];
        let values = &mut values[..elements];
        let mut skipped = start % self.decoded_block_size();
        let blocks = (skipped + out.len()).div_ceil(self.decoded_block_size());
        let mut stored = self.bytes.scan(start / self.decoded_block_size() * bytes, blocks * bytes)?;
        for block in stored.chunks_exact_mut(bytes) {
            for &(start, end, size) in words.iter().filter(|_| self.big_endian) {
                block[start..end].chunks_exact_mut(size).for_each(<[u8]>::reverse);
            }
            expand(block, values);
            let decoded = &bytemuck::cast_slice(values)[skipped..];
            let (filled, rest) = out.split_at_mut(decoded.len().min(out.len()));
            filled.copy_from_slice(&decoded[..filled.len()]);
            (out, skipped) = (rest, 0);
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.bytes.check()
    }

    fn release(&self, range: Range<usize>) {
        let stored = |decoded: usize| decoded / self.decoded_block_size() * self.scheme.bytes;
        self.bytes.release(stored(range.start)..stored(range.end));
    }

    fn packing(&self) -> Option<Packing> {
        let &Scheme { name, elements, bytes, .. } = self.scheme;
        Some(Packing { name, elements, bytes })
    }
}
