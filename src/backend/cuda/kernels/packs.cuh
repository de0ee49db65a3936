// The dtypes that have specialised kernels, loaded and stored in packs of neighbouring elements.
#pragma once

#include "lanes.cuh"

template <u32 BYTES>
struct alignas(BYTES) Words {
    u32 each[BYTES / 4];
};

// Loading and decoding are apart, so that a thread can have many loads in flight before it needs one.
template <class Codec>
struct Format : Codec {
    using Codec::WIDTH;
    // The elements in the widest load.
    static constexpr u32 WIDEST = 16 / WIDTH;

    template <u32 N>
    INLINE void load(u32* words, const char* from) {
        if constexpr (N * WIDTH == 1) words[0] = *(const u8*)from;
        else if constexpr (N * WIDTH == 2) words[0] = *(const u16*)from;
        else if constexpr (N > WIDEST) load<N / 2>(words, from), load<N / 2>(words + 4, from + 16);
        else {
            Words<N * WIDTH> loaded = *(const Words<N * WIDTH>*)from;
            UNROLL for (u32 k = 0; k < N * WIDTH / 4; k++) words[k] = loaded.each[k];
        }
    }

    template <u32 N>
    INLINE void store(char* to, const float* values) {
        if constexpr (N * WIDTH < 4) {
            u32 word = Codec::encode(values, 0);
            if constexpr (WIDTH == 1) *(u8*)to = word;
            else *(u16*)to = word;
        } else if constexpr (N > WIDEST) {
            store<N / 2>(to, values), store<N / 2>(to + 16, values + N / 2);
        } else {
            Words<N * WIDTH> words;
            UNROLL for (u32 k = 0; k < N * WIDTH / 4; k++) words.each[k] = Codec::encode(values + k * 4 / WIDTH, 1);
            *(Words<N * WIDTH>*)to = words;
        }
    }

    INLINE float read(const char* from) {
        u32 word;
        load<1>(&word, from);
        return Codec::decode(&word, 0);
    }
};

// A codec's `decode` gives element `k` of some words, and its `encode` makes a word of values `step` apart.

struct SingleCodec {
    static constexpr u32 WIDTH = 4, NEGATIVE_INFINITIES = 0xff800000;
    INLINE float decode(const u32* words, u32 k) { return __uint_as_float(words[k]); }
    INLINE u32 encode(const float* values, u32) { return __float_as_uint(values[0]); }
};

struct HalfCodec {
    static constexpr u32 WIDTH = 2, NEGATIVE_INFINITIES = 0xfc00fc00;

    INLINE float decode(const u32* words, u32 k) {
        u16 halves[2];
        float value;
        asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(words[k / 2]));
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(halves[k % 2]));
        return value;
    }

    INLINE u32 encode(const float* values, u32 step) {
        u16 halves[2];
        u32 word;
        UNROLL for (u32 k = 0; k < 2; k++) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(halves[k]) : "f"(values[k * step]));
        asm("mov.b32 %0, {%1, %2};" : "=r"(word) : "h"(halves[0]), "h"(halves[1]));
        return word;
    }
};

struct BrainCodec {
    static constexpr u32 WIDTH = 2, NEGATIVE_INFINITIES = 0xff80ff80;

    INLINE float decode(const u32* words, u32 k) {
        return __uint_as_float(k % 2 ? words[k / 2] & 0xffff0000 : words[k / 2] << 16);
    }

    // The high half is the value rounded to even. Only newer GPUs have an instruction for it.
    INLINE u32 round(float value) {
        u32 bits = __float_as_uint(value);
        return value != value ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1);
    }

    INLINE u32 encode(const float* values, u32 step) {
        return __byte_perm(round(values[0]), round(values[step]), 0x7632);
    }
};

struct MaskCodec {
    static constexpr u32 WIDTH = 1;
    INLINE float decode(const u32* words, u32 k) { return words[k / 4] & 0xffu << k % 4 * 8 ? 1.0f : 0.0f; }

    INLINE u32 encode(const float* values, u32 step) {
        u32 word = 0;
        UNROLL for (u32 k = 0; k < 4; k++) word |= values[k * step] != 0 ? 1 << k * 8 : 0;
        return word;
    }
};

using Float32 = Format<SingleCodec>;
using Float16 = Format<HalfCodec>;
using BFloat16 = Format<BrainCodec>;
using Mask = Format<MaskCodec>;

#define FOR_EACH_FLOAT(KERNELS) KERNELS(f32, Float32) KERNELS(f16, Float16) KERNELS(bf16, BFloat16)

// Calls `work` with the format of `dtype`. That is the same for every thread, so no warp splits.
template <class Work>
INLINE void with_format(u8 dtype, Work work) {
    if (dtype == BF16) work(BFloat16());
    else if (dtype == F16) work(Float16());
    else if (dtype == F32) work(Float32());
    else work(Mask());
}

// A row as whole, aligned packs, and the loose elements before and after them.
template <class Format, u32 PACK>
struct Packed {
    u32 head, loose;
    u64 packs;

    __device__ Packed(const char* row, u64 length) {
        head = min(-(u64)row / Format::WIDTH % PACK, length);
        packs = (length - head) / PACK;
        loose = PACK == 1 ? 0 : length - packs * PACK;
    }

    __device__ u64 place_of_loose(u32 nth) const { return nth < head ? nth : nth + packs * PACK; }
};

// Sums as a tree, which rounds less than a chain and need not wait for each addition.
template <u32 N>
INLINE float pairwise_sum(const float* values) {
    if constexpr (N == 1) return values[0];
    else return pairwise_sum<N / 2>(values) + pairwise_sum<N - N / 2>(values + N / 2);
}
