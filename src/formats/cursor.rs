//! Reading a binary header from front to back.

use super::blob::cut_short;
use crate::error::Result;

pub struct Cursor<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let rest = self.rest();
        let taken = rest.get(..len).ok_or_else(|| cut_short("a field of the header", len, rest.len()))?;
        self.position += len;
        Ok(taken)
    }

    /// A little-endian unsigned integer of up to 8 bytes.
    pub fn unsigned(&mut self, width: usize) -> Result<usize> {
        Ok(self.take(width)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }
}
