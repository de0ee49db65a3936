// Moving elements without looking at them: one instance for each width.

#include "job.cuh"

struct alignas(16) u128 {
    u64 low, high;
};

enum class Jumps { None, Source, Target };

template <class Word, Jumps jumps>
INLINE void copy(const Job& job) {
    Word words[BATCH];
    i64 targets[BATCH];
#pragma unroll
    for (u32 turn = 0; turn < BATCH; turn++) {
        if (batch_step(turn) >= job.count) continue;
        Places at = locate<jumps == Jumps::None ? 2 : 3>(job, 0, job.rank, batch_step(turn));
        if (jumps != Jumps::None) at.of[jumps == Jumps::Source] += operand<i64>(job, 2)[at.of[2]];
        words[turn] = operand<Word>(job, 1)[at.of[1]];
        targets[turn] = at.of[0];
    }
#pragma unroll
    for (u32 turn = 0; turn < BATCH; turn++) {
        if (batch_step(turn) < job.count) operand<Word>(job, 0)[targets[turn]] = words[turn];
    }
}

// One side of a tile, which covers 2^bits elements of an axis.
struct Side {
    i64 size, out_stride, in_stride;
    u64 bits;
};

// The job's loops step from tile to tile. Operands 2 and 3 count along `write` and `read`.
struct Transpose {
    Job job;
    // The axes along which the output and the input are densest.
    Side write, read;
};

// A thread's turns through a tile, with neighbouring threads along the `fast` side.
//
// The sides are powers of two, so the thread and the turn fill separate bits of each coordinate. An
// address is then a part worked out once for the thread, plus a part that the whole block shares.
struct Sweep {
    u32 bits, fast_left, slow_left;

    __device__ u32 fast(u32 step) const { return step & ((1u << bits) - 1); }
    __device__ u32 slow(u32 step) const { return step >> bits; }

    __device__ bool covers(u32 turn) const {
        u32 step = turn * THREADS;
        return fast(threadIdx.x) + fast(step) < fast_left && slow(threadIdx.x) + slow(step) < slow_left;
    }

    template <class Stride>
    __device__ Stride place(u32 step, Stride fast_stride, Stride slow_stride) const {
        return fast(step) * fast_stride + slow(step) * slow_stride;
    }
};

INLINE u32 part_in_tile(const Side& side, i64 start) {
    i64 left = side.size - start, full = 1 << side.bits;
    return left < full ? left : full;
}

// Reads a tile along the input's dense axis and writes it along the output's, so both coalesce.
template <class Word>
INLINE void transpose(const Transpose& task) {
    constexpr u32 TURNS = sizeof(Word) <= 4 ? 16 : 64 / sizeof(Word);
    // A side has at least 4 elements, so padding adds at most a quarter.
    __shared__ Word tile[TURNS * THREADS * 5 / 4];
    const Side &write = task.write, &read = task.read;
    // The padding spreads the rows that one warp crosses over the 32 banks.
    u32 pitch = (1u << read.bits) + (write.bits < 5 ? 32u >> write.bits : 1);
    Places corner = locate<4>(task.job, 0, task.job.rank, blockIdx.x);
    u32 write_left = part_in_tile(write, corner.of[2]), read_left = part_in_tile(read, corner.of[3]);

    Sweep in = {(u32)read.bits, read_left, write_left};
    const Word* source =
        operand<Word>(task.job, 1) + corner.of[1] + in.place(threadIdx.x, read.in_stride, write.in_stride);
    Word words[TURNS] = {};
#pragma unroll
    for (u32 turn = 0; turn < TURNS; turn++) {
        if (in.covers(turn)) words[turn] = source[in.place(turn * THREADS, read.in_stride, write.in_stride)];
    }
#pragma unroll
    for (u32 turn = 0; turn < TURNS; turn++) {
        tile[in.place(threadIdx.x, 1u, pitch) + in.place(turn * THREADS, 1u, pitch)] = words[turn];
    }
    __syncthreads();

    Sweep out = {(u32)write.bits, write_left, read_left};
    Word* target =
        operand<Word>(task.job, 0) + corner.of[0] + out.place(threadIdx.x, write.out_stride, read.out_stride);
#pragma unroll
    for (u32 turn = 0; turn < TURNS; turn++) {
        Word word = tile[out.place(threadIdx.x, pitch, 1u) + out.place(turn * THREADS, pitch, 1u)];
        if (out.covers(turn)) target[out.place(turn * THREADS, write.out_stride, read.out_stride)] = word;
    }
}

#define KERNELS_OF_WIDTH(bytes, Word)                       \
    KERNEL(copy_##bytes, Job, copy<Word, Jumps::None>)      \
    KERNEL(gather_##bytes, Job, copy<Word, Jumps::Source>)  \
    KERNEL(scatter_##bytes, Job, copy<Word, Jumps::Target>) \
    KERNEL(transpose_##bytes, Transpose, transpose<Word>)

KERNELS_OF_WIDTH(1, u8)
KERNELS_OF_WIDTH(2, u16)
KERNELS_OF_WIDTH(4, u32)
KERNELS_OF_WIDTH(8, u64)
KERNELS_OF_WIDTH(16, u128)
