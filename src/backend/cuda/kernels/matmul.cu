// Batched matrix products without cuBLAS, for any strides. A block makes a 128×64 tile, and a thread 8×4 of that.

#include "packs.cuh"

// The job's loops walk the batch, the parts of the depth, and the tiles down and across, in that order.
struct Matmul {
    Job job;
    Divisor across, down, parts;
    i64 rows, columns, depth, part_depth;
    // Each operand's strides along its last two axes.
    i64 strides[3][2];
};

constexpr u32 TALL = 128, WIDE = 64, SLAB = 16;
// A float sum takes in this many slabs before it is added to the total.
constexpr u32 SLABS_IN_A_RUN = 4;

template <class Format>
struct FloatElements {
    using Lane = float;
    using Bits = u32;
    INLINE void load(Bits& bits, const Job& job, int k, i64 at) {
        Format::template load<1>(&bits, job.data[k] + at * Format::WIDTH);
    }
    INLINE Lane decode(Bits bits, u8) { return Format::decode(&bits, 0); }
};

struct DoubleElements {
    using Lane = double;
    using Bits = double;
    INLINE void load(Bits& bits, const Job& job, int k, i64 at) { bits = operand<double>(job, k)[at]; }
    INLINE Lane decode(Bits bits, u8) { return bits; }
};

struct IntegerElements {
    using Lane = i64;
    using Bits = u64;
    INLINE void load(Bits& bits, const Job& job, int k, i64 at) { bits = load_bits(job, k, at); }
    INLINE Lane decode(Bits bits, u8 dtype) { return ::decode<i64>(bits, dtype); }
};

template <class Lane>
struct alignas(16) Four {
    Lane each[4];
};

// A thread's share of factor `K` on its way to shared memory, `SLAB` steps of the depth at a time.
template <class Elements, int K, u32 SIDE>
struct Feed {
    static constexpr u32 TURNS = SLAB * SIDE / THREADS;
    using Slab = Four<typename Elements::Lane>[SLAB][SIDE / 4 + 1];
    typename Elements::Bits bits[TURNS];
    // Neighbouring threads go along whichever axis is dense.
    u32 along, deep, along_step, deep_step, along_left;
    i64 at, step, slab_step;

    __device__ Feed(const Matmul& task, i64 corner, i64 left) : along_left(min(left, (i64)SIDE)) {
        i64 stride = task.strides[K][K - 1], deep_stride = task.strides[K][2 - K];
        bool by_depth = deep_stride == 1;
        along = by_depth ? threadIdx.x / SLAB : threadIdx.x % SIDE, along_step = by_depth ? THREADS / SLAB : 0;
        deep = by_depth ? threadIdx.x % SLAB : threadIdx.x / SIDE, deep_step = by_depth ? 0 : THREADS / SIDE;
        at = corner + along * stride + deep * deep_stride;
        step = along_step * stride + deep_step * deep_stride, slab_step = SLAB * deep_stride;
    }

    __device__ void load(const Job& job, i32 depth_left) {
        UNROLL for (u32 turn = 0; turn < TURNS; turn++) {
            bits[turn] = 0;
            bool is_inside = along + turn * along_step < along_left && (i32)(deep + turn * deep_step) < depth_left;
            if (is_inside) Elements::load(bits[turn], job, K, at + turn * step);
        }
        at += slab_step;
    }

    __device__ void stage(const Job& job, Slab& slab) const {
        UNROLL for (u32 turn = 0; turn < TURNS; turn++) {
            slab[deep + turn * deep_step]->each[along + turn * along_step] = Elements::decode(bits[turn], job.dtype[K]);
        }
    }
};

// Takes the next index off `rest`.
INLINE i64 split(u64& rest, const Divisor& by) {
    u64 whole = rest;
    rest = by.divide(whole);
    return whole - rest * by.size;
}

template <class Elements>
INLINE void matmul(const Matmul& task) {
    using Lane = typename Elements::Lane;
    using FeedA = Feed<Elements, 1, TALL>;
    using FeedB = Feed<Elements, 2, WIDE>;
    __shared__ typename FeedA::Slab a;
    __shared__ typename FeedB::Slab b;
    const Job& job = task.job;
    u64 rest = job.block();
    i64 left = split(rest, task.across) * WIDE, top = split(rest, task.down) * TALL;
    Places at = locate<3>(job, 0, job.rank, rest);
    i32 depth = min(task.part_depth, task.depth - split(rest, task.parts) * task.part_depth);
    FeedA feed_a(task, at.of[1] + top * task.strides[1][0], task.rows - top);
    FeedB feed_b(task, at.of[2] + left * task.strides[2][1], task.columns - left);
    u32 x = threadIdx.x % (WIDE / 4), y = threadIdx.x / (WIDE / 4);

    Lane runs[32] = {}, totals[32] = {};
    feed_a.load(job, depth), feed_b.load(job, depth);
#pragma unroll 1
    for (u32 slab = 1; depth > 0; slab++) {
        feed_a.stage(job, a), feed_b.stage(job, b);
        __syncthreads();
        depth -= SLAB;
        feed_a.load(job, depth), feed_b.load(job, depth);
#pragma unroll 4
        for (u32 k = 0; k < SLAB; k++) {
            Four<Lane> rows[2] = {a[k][2 * y], a[k][2 * y + 1]}, columns = b[k][x];
            UNROLL for (u32 spot = 0; spot < 32; spot++) {
                Lane row = rows[spot / 16].each[spot / 4 % 4], column = columns.each[spot % 4];
                if constexpr (IS_FLOAT<Lane>) runs[spot] = fma(row, column, runs[spot]);
                else runs[spot] = add(runs[spot], multiply(row, column));
            }
        }
        __syncthreads();
        if constexpr (IS_FLOAT<Lane>) {
            if (slab % SLABS_IN_A_RUN != 0) continue;
            // What the total's rounding loses starts the next run, so the error does not grow with the depth.
            UNROLL for (u32 spot = 0; spot < 32; spot++) {
                Lane total = totals[spot] + runs[spot];
                runs[spot] = isfinite(total) ? runs[spot] - (total - totals[spot]) : 0;
                totals[spot] = total;
            }
        }
    }

    Lane results[32];
    UNROLL for (u32 spot = 0; spot < 32; spot++) results[spot] = add(totals[spot], runs[spot]);
#pragma unroll 1
    for (u32 spot = 0; spot < 32; spot++) {
        i64 row = top + 8 * y + spot / 4, column = left + 4 * x + spot % 4;
        if (row >= task.rows || column >= task.columns) continue;
        store(job, at.of[0] + row * task.strides[0][0] + column * task.strides[0][1], results[spot]);
    }
}

#define KERNELS(dtype, Format) BOUNDED_KERNEL((THREADS, 2), matmul_##dtype, Matmul, matmul<FloatElements<Format>>)

FOR_EACH_FLOAT(KERNELS)
KERNEL(matmul_f64, Matmul, matmul<DoubleElements>)
KERNEL(matmul_integers, Matmul, matmul<IntegerElements>)
