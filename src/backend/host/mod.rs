//! Allocating host memory: refused at once if it cannot fit, and on huge pages when it is large.

mod capacity;
mod spare;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use capacity::CAPACITY;
use memmap2::{MmapMut, MmapOptions};

use super::HostBytes;
use crate::error::{Error, Result, error};
use crate::text;

const HUGE_PAGE: usize = 2 << 20;

/// Fewer bytes than this come from the ordinary allocator.
const WORTH_PAGES: usize = 256 << 10;

/// The address space that a tensor must leave free. Under a limit, it is then always a tensor that
/// is refused, and not some small allocation, whose failure would abort.
const HEADROOM: usize = 32 << 20;

/// The bytes of all live [`Pages`].
static IN_USE: AtomicUsize = AtomicUsize::new(0);

impl HostBytes for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(self)
    }
}

/// Pages from the system, which are zero and cost nothing until they are touched.
struct Region {
    map: MmapMut,
    start: usize,
    len: usize,
}

impl Region {
    fn new(len: usize) -> Option<Self> {
        let _headroom = MmapMut::map_anon(HEADROOM).ok()?;
        let alignment = if len < HUGE_PAGE { 1 } else { HUGE_PAGE };
        let map = MmapMut::map_anon(len + alignment - 1).ok()?;
        let start = map.as_ptr().align_offset(alignment);
        // Only advice: without huge pages the memory still works, at 512 times the faults.
        #[cfg(target_os = "linux")]
        map.advise_range(memmap2::Advice::HugePage, start, len - len % HUGE_PAGE).ok();
        Some(Self { map, start, len })
    }
}

/// A region in use. It is absent only while being dropped.
struct Pages(Option<Region>);

impl Pages {
    fn boxed(len: usize, reused: Option<Region>) -> Result<Box<dyn HostBytes>> {
        let in_use = IN_USE.load(Relaxed);
        if len.saturating_add(in_use) > *CAPACITY {
            let (capacity, in_use) = (text::bytes(*CAPACITY), text::bytes(in_use));
            return Err(too_large(len).with_detail(format!("it has {capacity} of memory, and tensors hold {in_use}")));
        }
        let after_releasing = |bytes| {
            spare::release(bytes);
            Region::new(len)
        };
        let region = reused.or_else(|| after_releasing(len)).or_else(|| after_releasing(usize::MAX));
        let region = region.ok_or_else(|| too_large(len))?;
        IN_USE.fetch_add(len, Relaxed);
        Ok(Box::new(Self(Some(region))))
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(region) = self.0.take() {
            IN_USE.fetch_sub(region.len, Relaxed);
            spare::keep(region);
        }
    }
}

impl HostBytes for Pages {
    fn bytes(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |region| &region.map[region.start..][..region.len])
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(self.0.as_mut().map_or(&mut [], |region| &mut region.map[region.start..][..region.len]))
    }
}

pub fn zeroed(len: usize) -> Result<Box<dyn HostBytes>> {
    if len >= WORTH_PAGES {
        return Pages::boxed(len, None);
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| too_large(len))?;
    bytes.resize(len, 0);
    Ok(Box::new(bytes))
}

/// Memory with unspecified, but initialised, contents.
pub fn for_overwrite(len: usize) -> Result<Box<dyn HostBytes>> {
    if len >= WORTH_PAGES { Pages::boxed(len, spare::take(len)) } else { zeroed(len) }
}

/// Zeros that take up memory only where they are written, so there may be more than the machine holds.
pub fn sparse(len: usize) -> Result<Box<dyn HostBytes>> {
    let map = MmapOptions::new().len(len).no_reserve_swap().map_anon();
    Ok(Box::new(Sparse(map.map_err(|cause| error!("cannot map {}: {cause}", text::bytes(len)))?)))
}

struct Sparse(MmapMut);

impl HostBytes for Sparse {
    fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(&mut self.0)
    }

    fn is_private(&self) -> bool {
        false
    }
}

/// Fails unless the process could take `len` more bytes, for many small allocations that would abort if they failed.
pub fn check_room(len: usize) -> Result<()> {
    // The allocator takes address space for a thread in pieces of 64 MiB.
    let len = len.saturating_add(3 * HEADROOM);
    let fits = || len.saturating_add(capacity::resident()) <= *CAPACITY / 10 * 9 && MmapMut::map_anon(len).is_ok();
    if !fits() {
        spare::release(usize::MAX);
    }
    fits().then_some(()).ok_or_else(|| error!("this machine has too little memory left for so many values"))
}

pub fn too_large(len: usize) -> Error {
    error!("this machine cannot hold {}", text::bytes(len))
        .with_fix("device=\"meta\" gives the layout without the data")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeroed_memory_never_shows_what_was_freed() {
        let len = HUGE_PAGE + 12_345;
        for_overwrite(len).unwrap().bytes_mut().unwrap().fill(7);
        assert_eq!(zeroed(len).unwrap().bytes(), vec![0; len]);
    }

    #[test]
    fn an_impossible_size_is_refused_with_a_pointer_to_meta() {
        for len in [1 << 50, usize::MAX] {
            let refusal = for_overwrite(len).err().unwrap().to_string();
            assert!(refusal.contains("cannot hold") && refusal.contains("meta"), "{refusal}");
        }
    }
}
