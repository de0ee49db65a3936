// Copies whose operands are densest along different axes. transpose.rs chooses among them.
//
// A block reads one tile along the input's dense axis and writes it along the output's, so that both
// coalesce. A fast GPU has time for only 10 to 20 instructions for each byte copied, so the kernels
// that move whole vectors are preferred, and the general one steps by additions alone.

#include "job.cuh"

// A distance in the operand's memory, in the staged tile, and in a `Cursor`'s packed coordinates.
struct Move {
    i64 bytes;
    u32 slots, edge;
};

// One side of a tile, which covers 2^bits steps of an axis.
struct Side {
    i64 size, out_stride, in_stride;
    u64 bits;
    // For the operand that is dense along this side: one step along it, and one across.
    Move along, across;
    // The sides are powers of two, so how far a thread moves between turns depends only on how many
    // bits of the turn's number carry.
    Move turns[4];
};

// The job's loops step from tile to tile. Operands 2 and 3 count along `write` and `read`.
struct Transpose {
    Job job;
    // The axes along which the output and the input are densest.
    Side write, read;
};

// This block's tile: its first words, and how much of each side lies inside the tensor.
template <class Word>
struct Tile {
    Word* target;
    const Word* source;
    u32 write_left, read_left;

    __device__ explicit Tile(const Transpose& task) {
        Places corner = locate<4>(task.job, 0, task.job.rank, blockIdx.x);
        target = operand<Word>(task.job, 0) + corner.of[0];
        source = operand<Word>(task.job, 1) + corner.of[1];
        write_left = min(task.write.size - corner.of[2], (i64)1 << task.write.bits);
        read_left = min(task.read.size - corner.of[3], (i64)1 << task.read.bits);
    }
};

// Any strides.

// A thread's place on each of its turns through a tile, with neighbouring threads along `side`.
struct Cursor {
    const Side& side;
    char* element;
    u32 slot, edge;

    // Each coordinate has half of `edge`, and starts so as to reach that half's top bit outside the tensor.
    static constexpr u32 OUTSIDE = 0x80008000;

    __device__ Cursor(const Side& side, const void* corner, u32 along_left, u32 across_left) : side(side) {
        u32 across = threadIdx.x >> side.bits, along = threadIdx.x - (across << side.bits);
        element = (char*)corner + along * side.along.bytes + across * side.across.bytes;
        slot = along * side.along.slots + across * side.across.slots;
        edge = OUTSIDE + along - along_left + ((across - across_left) << 16);
    }

    __device__ bool is_inside() const { return (edge & OUTSIDE) == 0; }

    __device__ void end_turn(u32 turn) {
        const Move& move = side.turns[turn % 2 == 0 ? 0 : turn % 4 == 1 ? 1 : turn % 8 == 3 ? 2 : 3];
        element += move.bytes, slot += move.slots, edge += move.edge;
    }
};

template <class Word>
INLINE void transpose(const Transpose& task) {
    constexpr u32 TURNS = sizeof(Word) <= 4 ? 16 : 64 / sizeof(Word);
    // A side has at least 4 elements, so padding adds at most a quarter.
    __shared__ Word staged[TURNS * THREADS * 5 / 4];
    Tile<Word> tile(task);

    Cursor in(task.read, tile.source, tile.read_left, tile.write_left), staging = in;
    Word words[TURNS] = {};
#pragma unroll
    for (u32 turn = 0; turn < TURNS; in.end_turn(turn++)) {
        if (in.is_inside()) words[turn] = *(const Word*)in.element;
    }
#pragma unroll
    for (u32 turn = 0; turn < TURNS; staging.end_turn(turn++)) staged[staging.slot] = words[turn];
    __syncthreads();

    Cursor out(task.write, tile.target, tile.write_left, tile.read_left);
#pragma unroll
    for (u32 turn = 0; turn < TURNS; out.end_turn(turn++)) {
        Word word = staged[out.slot];
        if (out.is_inside()) *(Word*)out.element = word;
    }
}

// Whole vectors. These kernels' strides count vectors, and a thread rearranges a few in its registers.

// The neighbouring elements of `WIDTH` bytes that one instruction loads.
template <u32 WIDTH>
struct alignas(WIDTH == 1 ? 8 : 16) Vector {
    static constexpr u32 LENGTH = WIDTH == 4 ? 4 : 8;
    u32 words[LENGTH * WIDTH / 4];
};

// Reads `from` as a row-major matrix of `ROWS` rows, and adds its transpose to `to`, which is zero.
template <u32 ROWS, u32 WIDTH, u32 N>
INLINE void transpose_registers(Vector<WIDTH> (&to)[N], const Vector<WIDTH> (&from)[N]) {
    constexpr u32 BYTES = sizeof(Vector<WIDTH>), COUNT = N * BYTES / WIDTH, MASK = ~0u >> (32 - 8 * WIDTH);
#pragma unroll
    for (u32 nth = 0; nth < COUNT; nth++) {
        u32 source = (nth % ROWS * (COUNT / ROWS) + nth / ROWS) * WIDTH, target = nth * WIDTH;
        u32 element = from[source / BYTES].words[source % BYTES / 4] >> source % 4 * 8 & MASK;
        to[target / BYTES].words[target % BYTES / 4] |= element << target % 4 * 8;
    }
}

// Both axes are whole vectors. A step along either side is one square of elements.
template <u32 WIDTH>
INLINE void transpose_squares(const Transpose& task) {
    constexpr u32 LENGTH = Vector<WIDTH>::LENGTH;
    __shared__ Vector<WIDTH> staged[LENGTH][THREADS * 5 / 4];
    const Side &write = task.write, &read = task.read;
    u32 pitch = (1u << read.bits) + 1;
    Tile<Vector<WIDTH>> tile(task);

    u32 w = threadIdx.x >> read.bits, r = threadIdx.x - (w << read.bits);
    if (w < tile.write_left && r < tile.read_left) {
        Vector<WIDTH> rows[LENGTH], columns[LENGTH] = {};
#pragma unroll
        for (u32 k = 0; k < LENGTH; k++) rows[k] = tile.source[r + (w * LENGTH + k) * (write.in_stride / LENGTH)];
        transpose_registers<LENGTH>(columns, rows);
#pragma unroll
        for (u32 k = 0; k < LENGTH; k++) staged[k][w * pitch + r] = columns[k];
    }
    __syncthreads();

    r = threadIdx.x >> write.bits, w = threadIdx.x - (r << write.bits);
    if (w >= tile.write_left || r >= tile.read_left) return;
#pragma unroll
    for (u32 k = 0; k < LENGTH; k++) {
        tile.target[w + (r * LENGTH + k) * (read.out_stride / LENGTH)] = staged[k][w * pitch + r];
    }
}

// A few planes become packed channels, as from NCHW to NHWC. A thread takes one vector of each plane.
template <u32 WIDTH, u32 CHANNELS>
INLINE void weave(const Transpose& task) {
    __shared__ Vector<WIDTH> staged[CHANNELS * THREADS];
    Tile<Vector<WIDTH>> tile(task);
    if (threadIdx.x < tile.read_left) {
        Vector<WIDTH> planes[CHANNELS], pixels[CHANNELS] = {};
#pragma unroll
        for (u32 k = 0; k < CHANNELS; k++) planes[k] = tile.source[threadIdx.x + k * task.write.in_stride];
        transpose_registers<CHANNELS>(pixels, planes);
#pragma unroll
        for (u32 k = 0; k < CHANNELS; k++) staged[threadIdx.x * CHANNELS + k] = pixels[k];
    }
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < CHANNELS; k++) {
        u32 nth = k * THREADS + threadIdx.x;
        if (nth < tile.read_left * CHANNELS) tile.target[nth] = staged[nth];
    }
}

// The reverse. A warp's loads share their lines through the cache, so nothing is staged.
template <u32 WIDTH, u32 CHANNELS>
INLINE void unweave(const Transpose& task) {
    Tile<Vector<WIDTH>> tile(task);
    if (threadIdx.x >= tile.write_left) return;
    Vector<WIDTH> pixels[CHANNELS], planes[CHANNELS] = {};
#pragma unroll
    for (u32 k = 0; k < CHANNELS; k++) pixels[k] = tile.source[threadIdx.x * CHANNELS + k];
    transpose_registers<Vector<WIDTH>::LENGTH>(planes, pixels);
#pragma unroll
    for (u32 k = 0; k < CHANNELS; k++) tile.target[threadIdx.x + k * task.read.out_stride] = planes[k];
}

KERNEL(transpose_1, Transpose, transpose<u8>)
KERNEL(transpose_2, Transpose, transpose<u16>)
KERNEL(transpose_4, Transpose, transpose<u32>)
KERNEL(transpose_8, Transpose, transpose<u64>)
KERNEL(transpose_16, Transpose, transpose<u128>)

#define CHANNEL_KERNELS(bytes, channels)                                   \
    KERNEL(weave##channels##_##bytes, Transpose, weave<bytes, channels>) \
    KERNEL(unweave##channels##_##bytes, Transpose, unweave<bytes, channels>)

#define VECTOR_KERNELS(bytes)                                      \
    KERNEL(squares_##bytes, Transpose, transpose_squares<bytes>) \
    CHANNEL_KERNELS(bytes, 2) CHANNEL_KERNELS(bytes, 3) CHANNEL_KERNELS(bytes, 4)

VECTOR_KERNELS(1)
VECTOR_KERNELS(2)
VECTOR_KERNELS(4)
