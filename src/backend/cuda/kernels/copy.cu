// Moving elements without looking at them: one instance for each width.

#include "job.cuh"

enum class Jumps { None, Source, Target };

template <class Word, Jumps offsets>
INLINE void copy(const Job& job) {
    Word words[BATCH];
    i64 targets[BATCH];
    UNROLL for (u32 turn = 0; turn < BATCH; turn++) {
        if (batch_step(job, turn) >= job.count) continue;
        Places at = locate<offsets == Jumps::None ? 2 : 3>(job, 0, job.rank, batch_step(job, turn));
        if (offsets != Jumps::None) at.of[offsets == Jumps::Source] += operand<i64>(job, 2)[at.of[2]];
        words[turn] = operand<Word>(job, 1)[at.of[1]];
        targets[turn] = at.of[0];
    }
    UNROLL for (u32 turn = 0; turn < BATCH; turn++) {
        if (batch_step(job, turn) < job.count) operand<Word>(job, 0)[targets[turn]] = words[turn];
    }
}

#define KERNELS_OF_WIDTH(bytes, Word)                      \
    KERNEL(copy_##bytes, Job, copy<Word, Jumps::None>)     \
    KERNEL(gather_##bytes, Job, copy<Word, Jumps::Source>) \
    KERNEL(scatter_##bytes, Job, copy<Word, Jumps::Target>)

KERNELS_OF_WIDTH(1, u8)
KERNELS_OF_WIDTH(2, u16)
KERNELS_OF_WIDTH(4, u32)
KERNELS_OF_WIDTH(8, u64)
KERNELS_OF_WIDTH(16, u128)
