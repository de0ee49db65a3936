// Softmax and its logarithm along rows of float32, float16 and bfloat16.
//
// A team finds a row's greatest value and its sum in one pass, and still holds the end of the row when
// it comes to write. So most rows are read once, and longer ones are read again from the cache.

#include "packs.cuh"
#include "team.cuh"

constexpr u32 MOST_THREADS = 1024;

// Where packs have several elements, both strides are 1, the two rows lie alike against their packs,
// and a team has a member for each loose element.
struct Softmax {
    Rows rows;
    u32 as_logarithm;
};

// Narrow formats use the hardware's rough exponential, which flushes subnormal results unless they are scaled up.
template <class Format>
constexpr float SCALE = Format::WIDTH == 4 ? 1 : 0x1p16f;

template <class Format>
INLINE float scaled_exp(float x) {
    if constexpr (Format::WIDTH == 4) return expf(x);
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(fmaf(x, 1.44269504f, 16)));
    return x;
}

// A thread holds `N` elements at once.
template <class Format, u32 PACK, u32 N>
INLINE void softmax(const Softmax& task) {
    constexpr u32 WIDTH = Format::WIDTH, TURNS = N / PACK;
    const Rows& rows = task.rows;
    Team team(rows.job, rows.teams);
    Places at = locate<2>(rows.job, 0, rows.job.rank, team.row);
    char* target = rows.job.data[0] + at.of[0] * WIDTH;
    const char* source = rows.job.data[1] + at.of[1] * WIDTH;
    Packed<Format, PACK> row(source, team.has_row ? rows.length : 0);
    i32 packs = row.packs, first = team.member, chunk = TURNS * team.size;

    // Calls `visit` with each turn of the chunk at `first` that lies inside the row, and its pack of operand `k`.
    auto each_pack = [&](u32 k, auto* start, auto visit) {
        i64 stride = (PACK == 1 ? rows.stride[k] : 1) * WIDTH;
        auto* pack = start + (row.head + first * PACK) * stride;
        UNROLL for (i32 turn = 0; turn < (i32)TURNS; turn++, step(pack, team.size * PACK * stride)) {
            if (turn * (i32)team.size < packs - first) visit(turn, pack);
        }
    };
    float values[N];
    auto load = [&] {
        u32 words[TURNS][(PACK * WIDTH + 3) / 4];
        UNROLL for (auto& pack : words) UNROLL for (u32& word : pack) word = Format::NEGATIVE_INFINITIES;
        each_pack(1, source, [&](u32 turn, const char* pack) { Format::template load<PACK>(words[turn], pack); });
        UNROLL for (u32 nth = 0; nth < N; nth++) values[nth] = Format::decode(words[nth / PACK], nth % PACK);
    };
    // Leaves values that lack only a factor or a term, and returns the sum of their powers.
    auto measure_from = [&](float base) {
        UNROLL for (u32 nth = 0; nth < N; nth++) values[nth] -= base;
        if (task.as_logarithm) {
            float sums[4] = {};
            UNROLL for (u32 nth = 0; nth < N; nth++) sums[nth % 4] += scaled_exp<Format>(values[nth]);
            return (sums[0] + sums[1]) + (sums[2] + sums[3]);
        }
        UNROLL for (u32 nth = 0; nth < N; nth++) values[nth] = scaled_exp<Format>(values[nth]);
        return pairwise_sum<N>(values);
    };

    bool has_loose = team.member < row.loose;
    u32 loose_offset = row.place_of_loose(team.member) * WIDTH;
    float loose = has_loose ? Format::read(source + loose_offset) : __uint_as_float(Float32::NEGATIVE_INFINITIES);
    // Starting finite keeps a stretch of -inf from making NaN. A true NaN shows in the sum.
    float base = -0x1.fffffep127f, sum = 0;
#pragma unroll 1
    for (;; first += chunk) {
        load();
        float before = base;
        UNROLL for (u32 nth = 0; nth < N; nth++) base = fmaxf(base, values[nth]);
        sum = fmaf(sum, __expf(before - base), measure_from(base));
        if (first + chunk >= packs) break;
    }
    float most = team.merge<MOST_THREADS>(fmaxf(base, loose), [](float a, float b) { return fmaxf(a, b); });
    float share = WIDTH == 4 ? expf(base - most) : __expf(base - most), loose_power = scaled_exp<Format>(loose - most);
    sum = team.merge<MOST_THREADS>(fmaf(sum, share, loose_power), [](float a, float b) { return a + b; });

    float factor = task.as_logarithm ? 1 : 1 / sum, term = task.as_logarithm ? -logf(sum / SCALE<Format>) : 0;
    if (has_loose) {
        float result = fmaf(task.as_logarithm ? loose - most : loose_power, factor, term);
        Format::template store<1>(target + loose_offset, &result);
    }
    // What is still held was measured from this thread's own base.
    float chunk_factor = task.as_logarithm ? 1 : factor * share;
    float chunk_term = task.as_logarithm ? base - most + term : 0;
#pragma unroll 1
    for (;; load(), measure_from(most), chunk_factor = factor, chunk_term = term) {
        UNROLL for (u32 nth = 0; nth < N; nth++) values[nth] = fmaf(values[nth], chunk_factor, chunk_term);
        each_pack(0, target, [&](u32 turn, char* pack) { Format::template store<PACK>(pack, values + turn * PACK); });
        if ((first -= chunk) < 0) break;
    }
}

#define KERNELS(dtype, Format)                                                                          \
    BOUNDED_KERNEL((MOST_THREADS), softmax_packs_##dtype, Softmax, softmax<Format, Format::WIDEST, 32>) \
    BOUNDED_KERNEL((MOST_THREADS), softmax_singles_##dtype, Softmax, softmax<Format, 1, 8>)

FOR_EACH_FLOAT(KERNELS)
