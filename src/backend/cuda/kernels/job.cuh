// What every kernel is handed: its operands, and the loops that walk them. job.rs fills it in.
//
// The kernels include no system header and use no warp operation or inline assembly, so that the
// stand-in driver of the tests can compile them as plain C++.
#pragma once

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

struct alignas(16) u128 {
    u64 low, high;
};

#define INLINE static __device__ __forceinline__
// For large switches, which would otherwise be repeated in every unrolled step.
#define OUTLINE static __device__ __noinline__
#ifndef KERNEL
#define KERNEL(name, Argument, ...) \
    extern "C" __global__ void __launch_bounds__(THREADS) name(const Argument argument) { __VA_ARGS__(argument); }
#endif

constexpr u32 THREADS = 256;
// Elements that a thread loads before it uses any, to keep enough reads in flight.
constexpr u32 BATCH = 4;
constexpr int OPERANDS = 4;

struct Loop {
    u64 size, magic, shift;
    i64 stride[OPERANDS];
};

struct Job {
    // Each operand's first element. The output comes first.
    char* data[OPERANDS];
    u8 dtype[OPERANDS];
    // `loops[0..rank]`, outermost first, make `count` steps.
    u32 rank;
    u64 count;
    Loop loops[64];
};

// Each operand's distance from its first element, in elements.
struct Places {
    i64 of[OPERANDS];
};

// Where the `nth` step of `loops[first..end]` leads. Only the first `N` operands are worked out.
template <int N>
INLINE Places locate(const Job& job, u32 first, u32 end, u64 nth) {
    Places places = {};
#pragma unroll 1
    for (u32 level = end - 1; level > first; level--) {
        const Loop& loop = job.loops[level];
        u64 quotient = (__umul64hi(nth, loop.magic) + nth) >> loop.shift;
        i64 index = nth - quotient * loop.size;
        for (int k = 0; k < N; k++) places.of[k] += index * loop.stride[k];
        nth = quotient;
    }
    for (int k = 0; k < N; k++) places.of[k] += (i64)nth * job.loops[first].stride[k];
    return places;
}

// This thread's share of a flat walk. Neighbouring threads take neighbouring steps.
INLINE u64 batch_step(u32 turn) { return ((u64)blockIdx.x * BATCH + turn) * THREADS + threadIdx.x; }

template <class T>
INLINE T* operand(const Job& job, int k) {
    return (T*)job.data[k];
}
