// Sums, dot products, extremes and variances of float32, float16 and bfloat16, all in float32.

#include "fold.cuh"
#include "packs.cuh"

// Operand 0 is the output, or else the parts. Operand 2 is a dot product's second factor.
struct Folding {
    Rows rows;
    Fold fold;
    u32 leaves_parts;
    // The packs in one part of a row.
    u32 span;
    // What a sum, or a sum of squared distances, is divided by.
    float divisor;
};

// A thread's values from one round of loads: `N` neighbours from each of `turns` packs, and then zeros.
template <u32 TURNS, u32 N>
struct Batch {
    float values[TURNS * N];
    u32 turns;
    // The first value's place in its row, and the distance between packs.
    u32 place, step;

    template <class Visit>
    __device__ void each(Visit visit) const {
        UNROLL for (u32 turn = 0; turn < TURNS; turn++) {
            if (turn > 0 && turn >= turns) break;
            UNROLL for (u32 nth = turn * N; nth < (turn + 1) * N; nth++) visit(nth, values[nth]);
        }
    }
};

// A sum, and what rounding has taken from it. That is as good as float64, which most GPUs are slow at.
struct Sum {
    float sum = 0, lost = 0;

    template <u32 TURNS, u32 N>
    INLINE Sum of(const Batch<TURNS, N>& batch, Fold) {
        return {pairwise_sum<TURNS * N>(batch.values), -0.0f};
    }

    INLINE Sum merge(Sum a, Sum b) {
        float sum = a.sum + b.sum, from_b = sum - a.sum;
        return {sum, a.lost + b.lost + ((a.sum - (sum - from_b)) + (b.sum - from_b))};
    }

    __device__ float result(const Folding& task) const { return (isfinite(sum) ? sum + lost : sum) / task.divisor; }
};

// The first greatest value, where NaN is greatest of all. For the least, the values are negated.
struct Extreme {
    float value = __uint_as_float(Float32::NEGATIVE_INFINITIES);
    u32 place = ~0u;

    INLINE float sign(Fold fold) { return fold == Fold::Min || fold == Fold::ArgMin ? -1.0f : 1.0f; }
    INLINE bool beats(float late, float early) { return !(late <= early) & (early == early); }

    template <u32 TURNS, u32 N>
    INLINE Extreme of(const Batch<TURNS, N>& batch, Fold fold) {
        Extreme best = {batch.values[0] * sign(fold), 0};
        batch.each([&](u32 nth, float value) {
            if (nth > 0 && beats(value * sign(fold), best.value)) best = {value * sign(fold), nth};
        });
        return {best.value, batch.place + best.place / N * batch.step + best.place % N};
    }

    INLINE Extreme merge(Extreme a, Extreme b) {
        bool takes_b = a.place < b.place ? beats(b.value, a.value) : !beats(a.value, b.value);
        return {takes_b ? b.value : a.value, takes_b ? b.place : a.place};
    }

    __device__ float result(const Folding& task) const { return value * sign(task.fold); }
};

// A mean, and the squared distances from it.
struct Spread {
    float count = 0, mean = 0, squares = 0;

    template <u32 TURNS, u32 N>
    INLINE Spread of(const Batch<TURNS, N>& batch, Fold) {
        // Measured from the first, equal values have no spread at all.
        float count = batch.turns * N, offsets = 0, squares = 0;
        batch.each([&](u32, float value) { offsets += value - batch.values[0]; });
        float mean = batch.values[0] + __fdividef(offsets, count);
        batch.each([&](u32, float value) { squares = fmaf(value - mean, value - mean, squares); });
        return {count, mean, squares};
    }

    INLINE Spread merge(Spread a, Spread b) {
        if (a.count == 0) return b;
        if (b.count == 0) return a;
        float count = a.count + b.count, gap = b.mean - a.mean, shift = gap * __fdividef(b.count, count);
        return {count, a.mean + shift, fmaf(gap * shift, a.count, a.squares + b.squares)};
    }

    __device__ float result(const Folding& task) const {
        return task.fold == Fold::Deviation ? sqrtf(squares / task.divisor) : squares / task.divisor;
    }
};

template <class Format, class State>
INLINE void finish(const Folding& task, i64 at, State state) {
    float result = state.result(task);
    Format::template store<1>(task.rows.job.data[0] + at * Format::WIDTH, &result);
}

template <class Format>
INLINE void finish(const Folding& task, i64 at, Extreme state) {
    if (task.fold == Fold::ArgMin || task.fold == Fold::ArgMax) operand<i64>(task.rows.job, 0)[at] = state.place;
    else finish<Format, Extreme>(task, at, state);
}

// A pack is `ALONG` neighbours in one row, or one element from each of `ACROSS` neighbouring rows. The
// second of two `FACTORS` is the same for those rows, and lies against its packs as the first does.
template <class Format, class State, u32 FACTORS, u32 ALONG, u32 ACROSS, u32 TURNS>
INLINE void fold_part(const Folding& task, const Team& team, Places at, State (&states)[ACROSS]) {
    constexpr u32 WIDTH = Format::WIDTH;
    const Rows& rows = task.rows;
    const char* starts[2] = {rows.job.data[1] + at.of[1] * WIDTH, rows.job.data[2] + at.of[2] * WIDTH};
    Packed<Format, ALONG> row(starts[0], rows.length);

    u64 first = team.part * task.span + team.member, end = min(row.packs, (team.part + 1) * task.span);
    u64 place = row.head + first * ALONG;
    const char* packs[FACTORS];
    i64 steps[FACTORS];
    UNROLL for (u32 k = 0; k < FACTORS; k++) {
        i64 stride = (ALONG == 1 ? rows.stride[k + 1] : 1) * WIDTH;
        packs[k] = starts[k] + place * stride, steps[k] = team.size * ALONG * stride;
    }
    Batch<TURNS, ALONG> batch = {{}, 0, (u32)place, team.size * ALONG};
#pragma unroll 1
    for (i32 left = (i32)(end - first + team.size - 1) >> rows.teams.size_bits; left > 0; left -= TURNS) {
        batch.turns = min(left, TURNS);
        u32 words[FACTORS][TURNS][ALONG * ACROSS] = {};
        UNROLL for (i32 turn = 0; turn < (i32)TURNS; turn++) {
            if (turn < left) Format::template load<ALONG * ACROSS>(words[0][turn], packs[0]);
            if (turn < left && FACTORS == 2) Format::template load<ALONG>(words[FACTORS - 1][turn], packs[FACTORS - 1]);
            UNROLL for (u32 k = 0; k < FACTORS; k++) step(packs[k], steps[k]);
        }
        UNROLL for (u32 across = 0; across < ACROSS; across++) {
            UNROLL for (u32 nth = 0; nth < TURNS * ALONG; nth++) {
                batch.values[nth] = Format::decode(words[0][nth / ALONG], nth % ALONG + across);
                if (FACTORS == 2) batch.values[nth] *= Format::decode(words[FACTORS - 1][nth / ALONG], nth % ALONG);
            }
            states[across] = State::merge(states[across], State::of(batch, task.fold));
        }
        batch.place += TURNS * batch.step;
    }

#pragma unroll 1
    for (u32 nth = team.member; nth < row.loose && team.part == 0; nth += team.size) {
        u64 loose = row.place_of_loose(nth);
        Batch<1, 1> one = {{Format::read(starts[0] + loose * WIDTH)}, 1, (u32)loose, 0};
        if (FACTORS == 2) one.values[0] *= Format::read(starts[1] + loose * WIDTH);
        states[0] = State::merge(states[0], State::of(one, task.fold));
    }
}

// Operand 0's stride is the distance between the outputs, or the parts, of neighbouring rows.
template <class Format, class State, u32 FACTORS, u32 ALONG, u32 ACROSS, u32 TURNS>
INLINE void fold(const Folding& task) {
    const Job& job = task.rows.job;
    Team team(job, task.rows.teams);
    State states[ACROSS];
    Places at = locate<FACTORS + 1>(job, 0, job.rank, team.row);
    if (team.has_row) fold_part<Format, State, FACTORS, ALONG, ACROSS, TURNS>(task, team, at, states);
#pragma unroll 1
    for (u32 across = 0; across < ACROSS; across++, at.of[0] += task.rows.stride[0]) {
        State state = team.merge(states[0], [](State a, State b) { return State::merge(a, b); });
        // Moving the states up keeps them in registers, as indexing would not.
        UNROLL for (u32 k = 1; k < ACROSS; k++) states[k - 1] = states[k];
        if (!team.has_row || team.member != 0) continue;
        if (task.leaves_parts) operand<State>(job, 0)[at.of[0] + team.part] = state;
        else finish<Format>(task, at.of[0], state);
    }
}

// The second launch, whose rows are the parts of each output.
template <class State>
INLINE void merge_parts(const Folding& task) {
    const Job& job = task.rows.job;
    Team team(job, task.rows.teams);
    Places at = locate<2>(job, 0, job.rank, team.row);
    State state;
    for (u64 first = team.member; team.has_row && first < task.rows.length; first += BATCH * team.size) {
        State parts[BATCH];
        UNROLL for (u32 turn = 0; turn < BATCH; turn++) {
            u64 nth = first + turn * team.size;
            if (nth < task.rows.length) parts[turn] = operand<State>(job, 1)[at.of[1] + nth];
        }
        UNROLL for (State part : parts) state = State::merge(state, part);
    }
    state = team.merge(state, [](State a, State b) { return State::merge(a, b); });
    if (!team.has_row || team.member != 0) return;
    with_format(job.dtype[0], [&](auto format) { finish<decltype(format)>(task, at.of[0], state); });
}

#define FORMS(name, dtype, Format, State, FACTORS)                                                   \
    KERNEL(name##_along_##dtype, Folding, fold<Format, State, FACTORS, Format::WIDEST, 1, 4>)        \
    KERNEL(name##_across_##dtype, Folding, fold<Format, State, FACTORS, 1, 4, Format::WIDEST>)       \
    KERNEL(name##_singles_##dtype, Folding, fold<Format, State, FACTORS, 1, 1, 8>)

#define KERNELS(dtype, Format)                \
    FORMS(sum, dtype, Format, Sum, 1)         \
    FORMS(dot, dtype, Format, Sum, 2)         \
    FORMS(extreme, dtype, Format, Extreme, 1) \
    FORMS(spread, dtype, Format, Spread, 1)

FOR_EACH_FLOAT(KERNELS)
KERNEL(sum_parts, Folding, merge_parts<Sum>)
KERNEL(extreme_parts, Folding, merge_parts<Extreme>)
KERNEL(spread_parts, Folding, merge_parts<Spread>)
