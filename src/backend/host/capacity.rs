//! How much memory this process may have.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

/// The kernel grants more than it has and kills the process later, so tx applies the limit itself.
pub static CAPACITY: LazyLock<usize> = LazyLock::new(|| cgroup_limit().unwrap_or(usize::MAX).min(physical_memory()));

#[cfg(unix)]
#[allow(unsafe_code)]
fn physical_memory() -> usize {
    // SAFETY: `sysconf` only reads the system's configuration.
    let (pages, page_size) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    (pages as usize).saturating_mul(page_size as usize)
}

/// Windows promises no more than it has, so there the allocation itself fails.
#[cfg(not(unix))]
fn physical_memory() -> usize {
    isize::MAX as usize
}

/// The memory that this process has to itself, or 0 where the system does not say.
pub fn resident() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok());
    kibibytes.unwrap_or(0usize) << 10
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
