//! One read by a warp: what it costs in the banks of shared memory, and in the sectors of global memory.

use std::ops::Range;

use itertools::Itertools;

use crate::error::{Result, bail, error};
use crate::tensor::WarpRead;
use crate::text;

pub const WARP: usize = 32;
pub const BANKS: usize = 32;
/// The bytes that a bank gives in one turn.
pub const WORD: usize = 4;
pub const SECTOR: usize = 32;
const WIDEST_READ: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warp {
    /// The first byte that each thread reads.
    starts: Vec<usize>,
    /// How many bytes each reads.
    width: usize,
}

/// The threads that shared memory serves together.
pub struct Phase {
    pub threads: Range<usize>,
    /// The distinct words that each bank must give, one in each turn.
    pub queues: [Vec<usize>; BANKS],
}

impl Phase {
    pub fn turns(&self) -> usize {
        self.queues.iter().map(Vec::len).max().unwrap_or(0)
    }
}

impl Warp {
    /// Each of the first 32 threads reads one element, at an address counted in elements.
    pub fn of_elements(addresses: impl IntoIterator<Item = isize>, item_size: usize) -> Self {
        let starts = addresses.into_iter().take(WARP).map(|address| address as usize * item_size).collect();
        Self { starts, width: item_size }
    }

    /// Refused if no instruction could make the read.
    pub fn making(read: &WarpRead) -> Result<Self> {
        let warp = Self::of_elements(read.addresses(), read.tensor.dtype().size()).widened(read.vector)?;
        let room = read.tensor.storage().len();
        if let Some(thread) = (0..warp.threads()).find(|&thread| warp.bytes(thread).end > room) {
            let Range { start, end } = warp.bytes(thread);
            bail!(
                "thread {thread}'s read leaves the storage: it spans bytes {start} to {end}, and the storage has {room}"
            );
        }
        Ok(warp)
    }

    /// The same threads, each reading `vector` times as much in one instruction.
    pub fn widened(self, vector: usize) -> Result<Self> {
        let (item_size, width) = (self.width, self.width.saturating_mul(vector));
        if !width.is_power_of_two() || width > WIDEST_READ {
            let possible = (0..).map(|doublings| 1 << doublings).take_while(|vector| vector * item_size <= WIDEST_READ);
            return Err(error!(
                "a thread reads 1, 2, 4, 8 or 16 bytes at once, and {vector} × {item_size} B is {width} B"
            )
            .with_fix(format!("for this dtype, vector is one of {}", possible.format(", "))));
        }
        if let Some((thread, start)) = self.starts.iter().find_position(|&start| start % width != 0) {
            return Err(error!(
                "thread {thread}'s read is misaligned: it starts at byte {start}, which is no multiple of {width}"
            )
            .with_detail(format!(
                "{vector} elements of {item_size} B are read at once, here from element {}",
                start / item_size
            ))
            .with_fix(format!(
                "pad rows by multiples of {vector} elements, and give a swizzle a base of at least {}",
                vector.ilog2()
            )));
        }
        Ok(Self { width, ..self })
    }

    pub fn threads(&self) -> usize {
        self.starts.len()
    }

    pub fn bytes(&self, thread: usize) -> Range<usize> {
        self.starts[thread]..self.starts[thread] + self.width
    }

    /// The aligned units of `size` bytes that a thread's read touches.
    pub fn units(&self, thread: usize, size: usize) -> Range<usize> {
        let Range { start, end } = self.bytes(thread);
        start / size..end.div_ceil(size)
    }

    /// The threads that read some of `bytes`.
    pub fn readers(&self, bytes: Range<usize>) -> impl Iterator<Item = usize> {
        self.starts.iter().positions(move |&start| start < bytes.end && bytes.start < start + self.width)
    }

    /// A phase asks for at most 128 bytes, so wider reads take fewer threads at a time.
    pub fn phases(&self) -> Vec<Phase> {
        let together = BANKS * WORD / self.width.max(WORD);
        let phase = |first: usize| {
            let mut phase = Phase { threads: first..self.threads().min(first + together), queues: Default::default() };
            for word in phase.threads.clone().flat_map(|thread| self.units(thread, WORD)).unique() {
                phase.queues[word % BANKS].push(word);
            }
            phase
        };
        (0..self.threads()).step_by(together).map(phase).collect()
    }

    /// The turns of the worst phase.
    pub fn bank_conflicts(&self) -> usize {
        self.phases().iter().map(Phase::turns).max().unwrap_or(0)
    }

    /// The turns of all phases.
    pub fn wavefronts(&self) -> usize {
        self.phases().iter().map(Phase::turns).sum()
    }

    /// `8-way bank conflict, 32 wavefronts`.
    pub fn bank_verdict(&self) -> String {
        let wavefronts = text::counted(self.wavefronts(), "wavefront", "wavefronts");
        match self.bank_conflicts() {
            0 | 1 => format!("no bank conflict, {wavefronts}"),
            ways => format!("{ways}-way bank conflict, {wavefronts}"),
        }
    }

    /// The distinct sectors, in the order of the threads that first touch them.
    pub fn sectors(&self) -> Vec<usize> {
        (0..self.threads()).flat_map(|thread| self.units(thread, SECTOR)).unique().collect()
    }

    /// The distinct bytes that are read. Aligned reads of one width are equal or apart.
    pub fn bytes_used(&self) -> usize {
        self.starts.iter().unique().count() * self.width
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sectors, the conflicts and the wavefronts when thread t reads from element `t * stride`.
    fn strided(stride: isize, item_size: usize, vector: usize) -> [usize; 3] {
        let warp = Warp::of_elements((0..).map(|thread| thread * stride), item_size).widened(vector).unwrap();
        [warp.sectors().len(), warp.bank_conflicts(), warp.wavefronts()]
    }

    #[test]
    fn a_column_of_words_queues_at_one_bank_unless_rows_are_padded() {
        assert_eq!(
            [1, 2, 32, 33].map(|stride| strided(stride, 4, 1)),
            [[4, 1, 1], [8, 2, 2], [32, 32, 32], [32, 1, 1]]
        );
    }

    #[test]
    fn threads_that_share_a_word_are_served_together() {
        assert_eq!((strided(0, 4, 1), strided(1, 1, 1)), ([1, 1, 1], [1, 1, 1]));
    }

    #[test]
    fn wide_reads_take_several_phases_without_a_conflict() {
        assert_eq!((strided(1, 8, 1), strided(8, 2, 8)), ([8, 1, 2], [16, 1, 4]));
        assert_eq!(strided(64, 2, 8), [32, 8, 32]);
    }

    #[test]
    fn a_read_that_no_instruction_makes_is_refused_with_its_numbers() {
        let refusal = |vector| Warp::of_elements([0, 33], 4).widened(vector).unwrap_err().message().to_owned();
        assert_eq!(refusal(4), "thread 1's read is misaligned: it starts at byte 132, which is no multiple of 16");
        assert!([0, 3, 8].iter().all(|&vector| refusal(vector).ends_with(&format!("is {} B", 4 * vector))));
    }
}
