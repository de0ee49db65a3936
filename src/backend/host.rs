//! Allocating host memory.

use super::HostBytes;
use crate::error::{Result, error};
use crate::text;

impl HostBytes for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(self)
    }
}

pub fn zeroed(len: usize) -> Result<Box<dyn HostBytes>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| {
        error!("this machine cannot hold {}", text::bytes(len))
            .with_fix("device=\"meta\" gives the layout without the data")
    })?;
    bytes.resize(len, 0);
    Ok(Box::new(bytes))
}

/// Memory with unspecified, but initialised, contents.
pub fn for_overwrite(len: usize) -> Result<Box<dyn HostBytes>> {
    zeroed(len)
}
