//! Allocating host memory: refused at once if it cannot fit, and on huge pages when it is large.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::MmapMut;

use super::HostBytes;
use crate::error::{Error, Result, error};
use crate::text;

const HUGE_PAGE: usize = 2 << 20;

/// The bytes of all live [`Pages`].
static IN_USE: AtomicUsize = AtomicUsize::new(0);

/// The kernel grants more than it has and kills the process later, so the limit is applied here.
static CAPACITY: LazyLock<usize> = LazyLock::new(|| cgroup_limit().unwrap_or(usize::MAX).min(physical_memory()));

impl HostBytes for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(self)
    }
}

/// Fresh pages, which cost nothing until they are touched.
struct Pages {
    map: MmapMut,
    start: usize,
    len: usize,
}

impl Pages {
    fn new(len: usize) -> Result<Self> {
        let in_use = IN_USE.load(Relaxed);
        if len.saturating_add(in_use) > *CAPACITY {
            let (capacity, in_use) = (text::bytes(*CAPACITY), text::bytes(in_use));
            return Err(too_large(len).with_detail(format!("it has {capacity} of memory, and tensors hold {in_use}")));
        }
        let map = MmapMut::map_anon(len + HUGE_PAGE).map_err(|_| too_large(len))?;
        // Only advice: without huge pages the memory still works, at 512 times the faults.
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
        IN_USE.fetch_add(len, Relaxed);
        Ok(Self { start: map.as_ptr().align_offset(HUGE_PAGE), map, len })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        IN_USE.fetch_sub(self.len, Relaxed);
    }
}

impl HostBytes for Pages {
    fn bytes(&self) -> &[u8] {
        &self.map[self.start..][..self.len]
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(&mut self.map[self.start..][..self.len])
    }
}

pub fn zeroed(len: usize) -> Result<Box<dyn HostBytes>> {
    Ok(if len < HUGE_PAGE { Box::new(vec![0; len]) } else { Box::new(Pages::new(len)?) })
}

/// Memory with unspecified, but initialised, contents.
pub fn for_overwrite(len: usize) -> Result<Box<dyn HostBytes>> {
    zeroed(len)
}

fn too_large(len: usize) -> Error {
    error!("this machine cannot hold {}", text::bytes(len))
        .with_fix("device=\"meta\" gives the layout without the data")
}

#[allow(unsafe_code)]
fn physical_memory() -> usize {
    // SAFETY: `sysconf` only reads the system's configuration.
    let (pages, page_size) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    (pages as usize).saturating_mul(page_size as usize)
}

/// The tightest memory limit on this process's control group or those around it.
fn cgroup_limit() -> Option<usize> {
    let membership = fs::read_to_string("/proc/self/cgroup").ok()?;
    let groups = membership.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some(("/sys/fs/cgroup", group, "memory.max")),
        ("memory", group) => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    groups
        .flat_map(|(root, group, file)| Path::new(group).ancestors().map(move |up| Path::new(root).join(up).join(file)))
        .filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok())
        .min()
}
