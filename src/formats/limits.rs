//! What a header may ask for. Each limit is applied before the memory is spent.

use crate::error::{Result, bail};
use crate::text;

pub const MAX_HEADER: usize = 256 << 20;

/// A value takes a few bytes in a header, and about a hundred once it is parsed.
pub const MAX_VALUES: usize = 1 << 23;

pub const MAX_NESTING: usize = 200;

pub fn check_header_size(len: usize) -> Result<()> {
    if len > MAX_HEADER {
        bail!("its header claims {}, which is past the limit of {}", text::bytes(len), text::bytes(MAX_HEADER));
    }
    Ok(())
}

pub fn check_values(count: usize) -> Result<()> {
    if count > MAX_VALUES {
        bail!("its header is past the limit of {MAX_VALUES} values");
    }
    Ok(())
}

/// Both limits, for a header of JSON or Python text.
pub fn check_text(header: &[u8]) -> Result<()> {
    check_header_size(header.len())?;
    // Counted in bytes, a chunk at a time, so that the loop is vectorised.
    let in_chunk =
        |chunk: &[u8]| chunk.iter().map(|byte| u8::from(matches!(byte, b',' | b'[' | b'(' | b'{'))).sum::<u8>();
    check_values(header.chunks(128).map(in_chunk).map(usize::from).sum())
}

pub fn check_nesting(depth: usize) -> Result<()> {
    if depth > MAX_NESTING {
        bail!("its containers are nested past the limit of {MAX_NESTING}");
    }
    Ok(())
}
