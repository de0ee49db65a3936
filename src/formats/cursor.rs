//! Reading a file from front to back, through a window that is copied out of it.

use std::io::{self, SeekFrom};

use super::blob::{Blob, cut_short};
use super::limits;
use crate::backend::Source;
use crate::error::Result;

/// How much is copied at first. It doubles while the reading goes straight on, since a copy may be a request.
const WINDOW: usize = 512;
const MAX_WINDOW: usize = 1 << 20;

/// To fetch this much takes less time than a request does.
const MAX_REMOTE_GAP: usize = 32 << 10;

pub struct Cursor {
    blob: Blob,
    pub position: usize,
    window: Vec<u8>,
    window_start: usize,
}

impl Cursor {
    pub fn new(blob: &Blob, position: usize) -> Self {
        Self { blob: blob.clone(), position, window: Vec::new(), window_start: 0 }
    }

    pub fn source(&self) -> &Blob {
        &self.blob
    }

    pub fn left(&self) -> usize {
        self.blob.len().saturating_sub(self.position)
    }

    /// At least `len` bytes from the position on, which stays where it is.
    fn peek(&mut self, len: usize) -> Result<&[u8]> {
        if self.position < self.window_start
            || self.position.saturating_add(len) > self.window_start + self.window.len()
        {
            self.expect(len)?;
            limits::check_header_size(len)?;
            let bridged = if self.blob.is_remote() { MAX_REMOTE_GAP } else { 0 };
            let goes_on =
                (self.window_start..=self.window_start + self.window.len() + bridged).contains(&self.position);
            let size = if goes_on { (2 * self.window.len()).clamp(WINDOW, MAX_WINDOW) } else { WINDOW };
            self.window = self.blob.after(self.position).head(len.max(size))?;
            self.window_start = self.position;
        }
        Ok(&self.window[self.position - self.window_start..])
    }

    fn expect(&self, len: usize) -> Result<()> {
        if len > self.left() { Err(cut_short("a field of the header", len, self.left())) } else { Ok(()) }
    }

    pub fn take(&mut self, len: usize) -> Result<&[u8]> {
        self.peek(len)?;
        let start = self.position - self.window_start;
        self.position += len;
        Ok(&self.window[start..][..len])
    }

    pub fn skip(&mut self, len: usize) -> Result<()> {
        self.expect(len).map(|()| self.position += len)
    }

    /// The next `len` bytes, which are passed over and not read.
    pub fn blob(&mut self, len: usize) -> Result<Blob> {
        self.blob.part(self.position, len, "a field of the header").inspect(|_| self.position += len)
    }

    /// The bytes up to the next `end`, which is passed over.
    pub fn until(&mut self, end: u8) -> Result<&[u8]> {
        let mut wanted = 1;
        loop {
            let seen = self.peek(wanted)?;
            if let Some(len) = seen.iter().position(|&byte| byte == end) {
                return Ok(&self.take(len + 1)?[..len]);
            }
            let seen = seen.len();
            wanted = (2 * seen).min(self.left()).max(seen + 1);
        }
    }

    /// A little-endian unsigned integer of up to 8 bytes.
    pub fn unsigned(&mut self, width: usize) -> Result<usize> {
        Ok(self.take(width)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }
}

/// A blob for a crate that reads and seeks. A failure to read keeps its [`Error`](crate::Error) inside.
pub struct Reader(pub Cursor);

impl io::Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = out.len().min(self.0.left()).min(MAX_WINDOW);
        out[..len].copy_from_slice(self.0.take(len).map_err(io::Error::other)?);
        Ok(len)
    }
}

impl io::Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(step) => (self.0.blob.len() as u64).checked_add_signed(step),
            SeekFrom::Current(step) => (self.0.position as u64).checked_add_signed(step),
        };
        position.inspect(|&position| self.0.position = position as usize).ok_or(io::ErrorKind::InvalidInput.into())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn fields_and_lines_may_cross_windows() {
        let bytes = [&[7; WINDOW - 1][..], &[1, 2], &[b'a'; 3 * WINDOW], b"\nend"].concat();
        let mut cursor = Cursor::new(&Blob::in_memory(Path::new("x"), bytes), 0);
        assert_eq!(cursor.take(1).unwrap(), [7]);
        cursor.skip(WINDOW - 2).unwrap();
        assert_eq!(cursor.unsigned(2).unwrap(), 0x201);
        assert_eq!(cursor.until(b'\n').unwrap(), [b'a'; 3 * WINDOW]);
        assert!(cursor.until(b'\n').unwrap_err().message().contains("cut short"));
    }
}
