//! A plan in the form that the kernels read. The structs here mirror those of `kernels/job.cuh`.

use super::driver::{Gpu, Module};
use crate::backend::Operand;
use crate::backend::plan::{Loop, MAX_OPERANDS};
use crate::error::{Result, bail};

pub const THREADS: usize = 256;

/// The steps that one block of a flat walk takes.
pub const STEPS_PER_BLOCK: usize = 4 * THREADS;

/// Enough for any plan: a loop has two steps or more, and a layout at most 2^57 elements.
const MAX_LOOPS: usize = 64;

/// A loop whose size can be divided by with a multiplication, as a GPU has no integer divider.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct DividingLoop {
    size: u64,
    magic: u64,
    shift: u64,
    strides: [i64; MAX_OPERANDS],
}

impl From<&Loop> for DividingLoop {
    /// `n / size` is `(high_half(n × magic) + n) >> shift`, for every `n` below 2^63.
    fn from(axis: &Loop) -> Self {
        let size = axis.size.max(1) as u128;
        let shift = size.next_power_of_two().ilog2();
        let magic = (((1 << shift) - size) << 64) / size + 1;
        Self { size: size as u64, magic: magic as u64, shift: shift.into(), strides: axis.strides.map(|by| by as i64) }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Job {
    pub data: [u64; MAX_OPERANDS],
    dtypes: [u8; MAX_OPERANDS],
    rank: u32,
    count: u64,
    loops: [DividingLoop; MAX_LOOPS],
}

/// A kernel's whole argument: a job, and what only that kernel needs.
#[repr(C)]
struct Argument<Extra>(Job, Extra);

/// A job and the GPU that holds its operands.
pub struct Launch {
    pub gpu: &'static Gpu,
    pub job: Job,
}

impl Launch {
    /// Walks `operands`, the output first, from their first elements through `loops`.
    pub fn new(operands: &[Operand], loops: &[Loop]) -> Result<Self> {
        let gpu = operands[0].storage.buffer()?.gpu;
        let count = loops.iter().map(|axis| axis.size as u64).product();
        let (data, dtypes) = Default::default();
        let mut job = Job { data, dtypes, rank: 0, count, loops: [DividingLoop::default(); MAX_LOOPS] };
        job.rank = job.put_after_the_walk(loops);
        for (k, &Operand { storage, dtype, layout }) in operands.iter().enumerate() {
            if storage.device() != operands[0].storage.device() {
                bail!("a kernel on cuda:{} cannot reach {}", gpu.index, storage.device());
            }
            job.dtypes[k] = dtype as u8;
            if layout.count() > 0 {
                job.data[k] = storage.buffer()?.start + layout.offset() as u64 * dtype.size() as u64;
            }
        }
        Ok(Self { gpu, job })
    }

    /// Queues the kernel `name`.
    ///
    /// # Safety
    /// `extra` is laid out as the rest of the kernel's argument is. With `blocks` and the job's
    /// loops, it leads the kernel only to elements of the operands.
    pub unsafe fn start<Extra>(&self, module: Module, name: &str, blocks: usize, extra: Extra) -> Result<()> {
        // SAFETY: every layout was checked against its storage, and storages are released in
        // stream order. The caller vouches that the kernel keeps to those layouts.
        unsafe { self.gpu.launch(module, name, blocks, THREADS as u32, &Argument(self.job, extra)) }
    }
}

impl Job {
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// Stores a second nest of loops behind the first, and returns where it ends.
    pub fn put_after_the_walk(&mut self, loops: &[Loop]) -> u32 {
        let first = self.rank as usize;
        for (slot, axis) in self.loops[first..first + loops.len()].iter_mut().zip(loops) {
            *slot = axis.into();
        }
        (first + loops.len()) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplying_divides_exactly_up_to_the_largest_layout() {
        for size in [1, 2, 3, 7, 256, 641, (1 << 31) - 1, (1 << 32) + 1, 6_700_417 << 20, (1 << 57) - 1] {
            let DividingLoop { magic, shift, .. } = (&Loop { size: size as usize, strides: [0; MAX_OPERANDS] }).into();
            let last_multiple = (1 << 57) / size * size;
            for n in [0, size - 1, size, 1 << 31, (1 << 32) + 5, last_multiple - 1, last_multiple, 1 << 57] {
                let high_half = ((u128::from(n) * u128::from(magic)) >> 64) as u64;
                assert_eq!((high_half + n) >> shift, n / size, "{n} / {size}");
            }
        }
    }
}
