// Sharing rows among threads. A job's loops visit the rows, and a team works along each. teams.rs plans it.
#pragma once

#include "job.cuh"

struct Teams {
    // A row is cut into parts, each of which goes to another block.
    Divisor parts;
    // A team has 2^size_bits threads, whose numbers are 2^spacing_bits apart. Whichever it takes,
    // neighbouring threads then touch neighbouring elements.
    u32 size_bits, spacing_bits;
};

// Rows with one stride each, which the specialised kernels walk in packs of neighbouring elements.
struct Rows {
    Job job;
    Teams teams;
    // The elements in a row, and each operand's stride along it.
    u64 length;
    i64 stride[OPERANDS];
};

// `state` as the thread whose number differs by the bit `distance` has it.
template <class State>
INLINE State exchange(State state, u32 distance) {
    u32 words[sizeof(State) / 4];
    memcpy(words, &state, sizeof state);
    UNROLL for (u32& word : words) word = __shfl_xor_sync(~0u, word, distance);
    memcpy(&state, words, sizeof state);
    return state;
}

// This thread's place in the work.
struct Team {
    u32 size, spacing, member;
    u64 row, part;
    bool has_row;

    __device__ Team(const Job& job, const Teams& teams) : size(1 << teams.size_bits), spacing(1 << teams.spacing_bits) {
        u64 group = teams.parts.divide(job.block());
        part = job.block() - group * teams.parts.size;
        member = threadIdx.x >> teams.spacing_bits & (size - 1);
        u32 team = (threadIdx.x >> teams.size_bits & -spacing) | (threadIdx.x & (spacing - 1));
        row = group * (blockDim.x >> teams.size_bits) + team;
        has_row = row < job.count;
    }

    // Gives every member the merger of all their states, in an order that is the same on every run.
    // Every thread of the block has to call it.
    template <u32 MOST_THREADS = THREADS, class State, class Merge>
    __device__ State merge(State state, Merge merged) const {
        __shared__ State states[MOST_THREADS];
        u32 distance = spacing, end = spacing * size;
#pragma unroll 1
        for (; distance < min(end, WARP); distance *= 2) state = merged(state, exchange(state, distance));
        if (distance == end) return state;
        states[threadIdx.x] = state;
        __syncthreads();
        u32 first = threadIdx.x & ~(end - distance);
        state = states[first];
#pragma unroll 1
        for (u32 other = distance; other < end; other += distance) state = merged(state, states[first + other]);
        __syncthreads();
        return state;
    }
};
