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
        Places corner = locate<4>(task.job, 0, task.job.rank, task.job.block());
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
    UNROLL for (u32 turn = 0; turn < TURNS; in.end_turn(turn++)) {
        if (in.is_inside()) words[turn] = *(const Word*)in.element;
    }
    UNROLL for (u32 turn = 0; turn < TURNS; staging.end_turn(turn++)) staged[staging.slot] = words[turn];
    __syncthreads();

    Cursor out(task.write, tile.target, tile.write_left, tile.read_left);
    UNROLL for (u32 turn = 0; turn < TURNS; out.end_turn(turn++)) {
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
    UNROLL for (u32 nth = 0; nth < COUNT; nth++) {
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
        UNROLL for (u32 k = 0; k < LENGTH; k++) {
            rows[k] = tile.source[r + (w * LENGTH + k) * (write.in_stride / LENGTH)];
        }
        transpose_registers<LENGTH>(columns, rows);
        UNROLL for (u32 k = 0; k < LENGTH; k++) staged[k][w * pitch + r] = columns[k];
    }
    __syncthreads();

    r = threadIdx.x >> write.bits, w = threadIdx.x - (r << write.bits);
    if (w >= tile.write_left || r >= tile.read_left) return;
    UNROLL for (u32 k = 0; k < LENGTH; k++) {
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
        UNROLL for (u32 k = 0; k < CHANNELS; k++) planes[k] = tile.source[threadIdx.x + k * task.write.in_stride];
        transpose_registers<CHANNELS>(pixels, planes);
        UNROLL for (u32 k = 0; k < CHANNELS; k++) staged[threadIdx.x * CHANNELS + k] = pixels[k];
    }
    __syncthreads();
    UNROLL for (u32 k = 0; k < CHANNELS; k++) {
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
    UNROLL for (u32 k = 0; k < CHANNELS; k++) pixels[k] = tile.source[threadIdx.x * CHANNELS + k];
    transpose_registers<Vector<WIDTH>::LENGTH>(planes, pixels);
    UNROLL for (u32 k = 0; k < CHANNELS; k++) tile.target[threadIdx.x + k * task.read.out_stride] = planes[k];
}

// Small elements at any alignment, moved as whole words. The pitches count bytes.
//
// A word of the tile straddles two of memory, so the last word along each side only lends bytes to its
// neighbour, and tiles overlap by that word.
struct Skewed {
    Job job;
    // The input has `rows` of `columns`, which operands 2 and 3 count.
    i64 rows, columns, in_pitch, out_pitch;
};

// The word that starts `offset % 4` bytes into `low`.
INLINE u32 straddle(u32 low, u32 high, u32 offset) { return __funnelshift_r(low, high, offset * 8); }

template <class Element, u32 ROWS>
INLINE void transpose_words(const Skewed& task) {
    constexpr u32 WIDTH = sizeof(Element), SIDE = 4 / WIDTH, WARPS = THREADS / WARP;
    constexpr u32 WORDS = ROWS / SIDE, SQUARES = WORDS / WARPS, COLUMNS = (WARP - 1) * SIDE;
    // Column `c` is `staged[c % SIDE][c / SIDE]`, and the odd pitch spreads a warp over the banks.
    __shared__ u32 staged[SIDE][WARP][WORDS + 1];
    Places corner = locate<4>(task.job, 0, task.job.rank, task.job.block());
    u32 rows = min(task.rows - corner.of[2], (i64)ROWS);
    u32 columns = min(task.columns - corner.of[3], (i64)COLUMNS);
    u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, first_row = warp * SQUARES * SIDE;

    // Rows that are `SIDE` apart lie alike against the words of memory.
    const char* source = task.job.data[1] + corner.of[1] * WIDTH + first_row * task.in_pitch + lane * 4;
    u32 words[SQUARES][SIDE] = {}, skews[SIDE];
    UNROLL for (u32 k = 0; k < SIDE; k++, source += task.in_pitch) {
        skews[k] = (u64)source % 4;
        const char* word = source - skews[k];
        i32 rows_left = lane * 4 < columns * WIDTH + skews[k] ? rows - first_row - k : 0;
        UNROLL for (u32 square = 0; square < SQUARES; square++, step(word, SIDE * task.in_pitch)) {
            if ((i32)(square * SIDE) < rows_left) words[square][k] = *(const u32*)word;
        }
    }
    UNROLL for (u32 square = 0; square < SQUARES; square++) {
        u32 lines[SIDE];
        UNROLL for (u32 k = 0; k < SIDE; k++) {
            lines[k] = straddle(words[square][k], __shfl_down_sync(~0u, words[square][k], 1), skews[k]);
        }
        UNROLL for (u32 k = 0; k < SIDE; k++) {
            u32& turned = staged[k][lane][warp * SQUARES + square];
            if constexpr (SIDE == 2) {
                turned = __byte_perm(lines[0], lines[1], k ? 0x7632 : 0x5410);
            } else {
                u32 pairs = k / 2 ? 0x7362 : 0x5140;
                u32 top = __byte_perm(lines[0], lines[1], pairs), bottom = __byte_perm(lines[2], lines[3], pairs);
                turned = __byte_perm(top, bottom, k % 2 ? 0x7632 : 0x5410);
            }
        }
    }
    __syncthreads();

    char* corner_out = task.job.data[0] + corner.of[0] * WIDTH;
    char* target = corner_out + warp * task.out_pitch + lane * 4;
    u32 skip = -(u64)target % 4;
    UNROLL for (u32 word = 0; word < WORDS; word += WARP) {
        // Each word that a tile writes starts before its last word of rows.
        bool is_whole = (word + lane + 1) * 4 + skip <= min(rows * WIDTH, WORDS * 4 - 1);
        i32 columns_left = is_whole ? columns - warp : 0;
        const u32* line = &staged[warp % SIDE][warp / SIDE][word + lane];
        char* to = target + skip + word * 4;
        UNROLL for (i32 column = 0; column < (i32)COLUMNS; column += WARPS, step(to, WARPS * task.out_pitch)) {
            u32 straddling = straddle(line[0], line[1], skip);
            if (column < columns_left) *(u32*)to = straddling;
            line += WARPS / SIDE * (WORDS + 1);
        }
    }

    // An output row may start and end inside a word, which it shares with something else.
    bool starts = corner.of[2] == 0, ends = corner.of[2] + rows == task.rows;
    if (!(starts || ends) || threadIdx.x >= columns) return;
    const Element* elements = (const Element*)staged[threadIdx.x % SIDE][threadIdx.x / SIDE];
    Element* out = (Element*)(corner_out + threadIdx.x * task.out_pitch);
    for (u32 k = 0; k < min(SIDE - 1, rows); k++) {
        if (starts) out[k] = elements[k];
        if (ends) out[rows - 1 - k] = elements[rows - 1 - k];
    }
}

KERNEL(words_1, Skewed, transpose_words<u8, 128>)
KERNEL(words_2, Skewed, transpose_words<u16, 128>)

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
