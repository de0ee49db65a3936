// What every kernel is handed: its operands, and the loops that walk them. job.rs fills it in.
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
#define UNROLL _Pragma("unroll")
#define BOUNDED_KERNEL(bounds, name, Argument, ...) \
    extern "C" __global__ void __launch_bounds__ bounds name(const Argument argument) { __VA_ARGS__(argument); }
#define KERNEL(...) BOUNDED_KERNEL((THREADS), __VA_ARGS__)

constexpr u32 THREADS = 256, WARP = 32;
// Elements that a thread loads before it uses any, to keep enough reads in flight.
constexpr u32 BATCH = 4;
constexpr int OPERANDS = 4;

struct Divisor {
    u64 size, magic, shift;

    __device__ u64 divide(u64 n) const { return (__umul64hi(n, magic) + n) >> shift; }
};

struct Loop : Divisor {
    i64 stride[OPERANDS];
};

struct Job {
    // Each operand's first element. The output comes first.
    char* data[OPERANDS];
    u8 dtype[OPERANDS];
    // `loops[0..rank]`, outermost first, make `count` steps.
    u32 rank;
    u64 count;
    // Long work is cut into several launches, each of which starts where the last one stopped.
    u64 first_block;
    Loop loops[64];

    __device__ u64 block() const { return first_block + blockIdx.x; }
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
        u64 quotient = loop.divide(nth);
        i64 index = nth - quotient * loop.size;
        for (int k = 0; k < N; k++) places.of[k] += index * loop.stride[k];
        nth = quotient;
    }
    for (int k = 0; k < N; k++) places.of[k] += (i64)nth * job.loops[first].stride[k];
    return places;
}

// This thread's share of a flat walk. Neighbouring threads take neighbouring steps.
INLINE u64 batch_step(const Job& job, u32 turn) { return (job.block() * BATCH + turn) * THREADS + threadIdx.x; }

// Moves a pointer into global memory by one addition. Left to see through this in an unrolled loop, the
// compiler would spend a multiplication, or two registers, on each step.
template <class Byte>
INLINE void step(Byte*& pointer, i64 bytes) {
    pointer += bytes;
    asm("" : "+l"(pointer));
    __builtin_assume(__isGlobal(pointer));
}

template <class T>
INLINE T* operand(const Job& job, int k) {
    return (T*)job.data[k];
}
