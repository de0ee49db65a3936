//! Handing loops and operands to a kernel. The `#[repr(C)]` structs mirror those of `kernels/job.cuh`.

use super::api::Address;
use super::gpu::Gpu;
use super::memory::Buffer;
use crate::backend::plan::{Loop, MAX_OPERANDS, count};
use crate::backend::{Operand, TaskHandle};
use crate::dtype::DType;
use crate::error::{Result, bail};

pub const THREADS: usize = 256;

/// Enough for any plan: a loop has two steps or more, and a layout at most 2^57 elements.
const MAX_LOOPS: usize = 64;

/// The cost that one launch gives each multiprocessor: milliseconds, and under a second at the worst.
/// A GPU that drives a display ends a kernel after two seconds, and Ctrl-C has to wait for one.
const COST_OF_A_LAUNCH: usize = 1 << 23;

/// The most blocks in a launch. Tests use few, so that every kernel is seen to resume.
const MOST_BLOCKS: usize = if cfg!(test) { 5 } else { i32::MAX as usize };

/// A number that can be divided by with a multiplication, as a GPU has no integer divider.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Divisor {
    pub size: usize,
    magic: u64,
    shift: u64,
}

impl Divisor {
    /// `n / size` is `(high_half(n × magic) + n) >> shift`, for every `n` below 2^63.
    pub fn new(size: usize) -> Self {
        let wide = size.max(1) as u128;
        let shift = wide.next_power_of_two().ilog2();
        let magic = (((1 << shift) - wide) << 64) / wide + 1;
        Self { size: wide as usize, magic: magic as u64, shift: shift.into() }
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct DividingLoop(Divisor, [isize; MAX_OPERANDS]);

#[repr(C)]
struct Job {
    data: [Address; MAX_OPERANDS],
    dtypes: [u8; MAX_OPERANDS],
    rank: u32,
    count: usize,
    first_block: usize,
    loops: [DividingLoop; MAX_LOOPS],
}

/// A kernel's whole argument: a job, and what only that kernel needs.
#[repr(C)]
struct Argument<Extra>(Job, Extra);

/// The blocks of threads that some work takes.
#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: usize,
    pub threads: usize,
    /// The work of a block, in what a general kernel spends on one element.
    pub cost: usize,
}

impl Grid {
    /// For a general kernel that takes `steps` steps, a few to each thread.
    pub fn flat(steps: usize) -> Self {
        Self { blocks: steps.div_ceil(4 * THREADS), threads: THREADS, cost: 4 * THREADS }
    }

    /// For a transpose, with a block for each step of `loops`.
    pub fn of_tiles(loops: &[Loop]) -> Self {
        Self { blocks: count(loops), ..Self::flat(0) }
    }
}

/// Operands on one GPU, the output first, as a kernel sees them.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub gpu: &'static Gpu,
    pub task: &'a TaskHandle,
    /// Each one's first element, or 0.
    pub data: [Address; MAX_OPERANDS],
    pub dtypes: [DType; MAX_OPERANDS],
}

impl<'a> Launch<'a> {
    pub fn new(operands: &[Operand<'a>], task: &'a TaskHandle) -> Result<Self> {
        let gpu = operands[0].storage.buffer()?.gpu;
        let mut launch = Self { gpu, task, data: [0; MAX_OPERANDS], dtypes: [DType::Bool; MAX_OPERANDS] };
        for (k, &Operand { storage, dtype, layout }) in operands.iter().enumerate() {
            if storage.device() != operands[0].storage.device() {
                bail!("a kernel on cuda:{} cannot reach {}", gpu.index, storage.device());
            }
            launch.dtypes[k] = dtype;
            if layout.count() > 0 {
                launch.data[k] = storage.buffer()?.start + layout.offset() as u64 * dtype.size() as u64;
            }
        }
        Ok(launch)
    }

    /// With `buffer` in place of operand `k`.
    pub fn with(mut self, k: usize, buffer: &Buffer, dtype: DType) -> Self {
        (self.data[k], self.dtypes[k]) = (buffer.start, dtype);
        self
    }

    /// With every operand moved `steps` steps along `axis`.
    pub fn skip(mut self, axis: Loop, steps: usize) -> Self {
        for ((data, dtype), stride) in self.data.iter_mut().zip(self.dtypes).zip(axis.strides) {
            *data = data.wrapping_add_signed((stride * (steps * dtype.size()) as isize) as i64);
        }
        self
    }

    /// Whether every step of `loops` leads operand `k` to a multiple of `pack` elements.
    pub fn is_aligned(&self, k: usize, loops: &[Loop], pack: usize) -> bool {
        self.data[k].is_multiple_of((pack * self.dtypes[k].size()) as u64)
            && loops.iter().all(|axis| axis.strides[k] % pack as isize == 0)
    }

    /// Between two pieces of long work: lets the first finish, so that the rest can be interrupted.
    pub fn pause(&self) -> Result<()> {
        self.gpu.synchronize()?;
        self.task.check()
    }

    /// Queues the kernel `name`, to walk `loops`.
    ///
    /// # Safety
    /// `extra` is laid out as the rest of the kernel's argument is. With the grid and the loops, it
    /// leads the kernel only to elements of the operands, whose memory has not been released.
    pub unsafe fn start<Extra>(&self, name: &str, grid: Grid, loops: &[Loop], extra: Extra) -> Result<()> {
        let loops = if loops.is_empty() { &[Loop::ONCE] } else { loops };
        // SAFETY: the caller's.
        unsafe { self.start_nested(name, grid, [loops, &[]], extra) }
    }

    /// As [`Self::start`], with a second nest of loops stored behind those that are walked.
    ///
    /// # Safety
    /// As for [`Self::start`].
    pub unsafe fn start_nested<Extra>(&self, name: &str, grid: Grid, nests: [&[Loop]; 2], extra: Extra) -> Result<()> {
        let mut loops = [DividingLoop::default(); MAX_LOOPS];
        for (place, axis) in nests.into_iter().flatten().enumerate() {
            loops[place] = DividingLoop(Divisor::new(axis.size), axis.strides);
        }
        let (dtypes, rank) = (self.dtypes.map(|dtype| dtype as u8), nests[0].len() as u32);
        let job = Job { data: self.data, dtypes, rank, count: count(nests[0]), first_block: 0, loops };
        let mut argument = Argument(job, extra);
        let at_once = (self.gpu.multiprocessors * (COST_OF_A_LAUNCH / grid.cost.max(1)).max(1)).min(MOST_BLOCKS);
        for first in (0..grid.blocks).step_by(at_once) {
            if first > 0 {
                self.pause()?;
            }
            argument.0.first_block = first;
            let blocks = at_once.min(grid.blocks - first);
            // SAFETY: memory is released in stream order, so behind the kernel. The caller vouches for the rest.
            unsafe { self.gpu.launch(name, blocks as u32, grid.threads as u32, &argument) }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplying_divides_exactly_up_to_the_largest_layout() {
        for size in [1, 2, 3, 7, 256, 641, (1 << 31) - 1, (1 << 32) + 1, 6_700_417 << 20, (1 << 57) - 1] {
            let Divisor { magic, shift, .. } = Divisor::new(size as usize);
            let last_multiple = (1 << 57) / size * size;
            for n in [0, size - 1, size, 1 << 31, (1 << 32) + 5, last_multiple - 1, last_multiple, 1 << 57] {
                let high_half = ((u128::from(n) * u128::from(magic)) >> 64) as u64;
                assert_eq!((high_half + n) >> shift, n / size, "{n} / {size}");
            }
        }
    }
}
