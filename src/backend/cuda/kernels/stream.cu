// Elementwise work on float32, float16, bfloat16 and masks, in any mix.
//
// A thread finds its place once, and takes several packs of each operand. It branches on the dtypes
// and on the operation once for them all, so a few kernels serve every combination.

#include "operations.cuh"
#include "packs.cuh"
#include "team.cuh"

// Where packs have several elements, a stride is 1 or 0, and every pack is whole and aligned.
struct Stream {
    Rows rows;
    u32 inputs, op;
};

// Each kind of work puts its results in place of its first input.

template <Unary... OPS>
struct UnaryAmong {
    static constexpr u32 INPUTS = 1;

    template <u32 N>
    INLINE void run(const Stream& task, float (&values)[INPUTS][N]) {
        auto each = [&](Unary op) {
            UNROLL for (float& value : values[0]) value = float_unary(op, value);
            return true;
        };
        (void)((task.op == (u32)OPS && each(OPS)) || ...);
    }
};

template <Binary... OPS>
struct BinaryAmong {
    static constexpr u32 INPUTS = 2;

    template <u32 N>
    INLINE void run(const Stream& task, float (&values)[INPUTS][N]) {
        auto each = [&](Binary op) {
            UNROLL for (u32 k = 0; k < N; k++) values[0][k] = binary(op, values[0][k], values[1][k]);
            return true;
        };
        (void)((task.op == (u32)OPS && each(OPS)) || ...);
    }
};

struct Choice {
    static constexpr u32 INPUTS = 3;

    template <u32 N>
    INLINE void run(const Stream&, float (&values)[INPUTS][N]) {
        UNROLL for (u32 k = 0; k < N; k++) values[0][k] = values[0][k] != 0 ? values[1][k] : values[2][k];
    }
};

// Any other operation, by a call for each element. A unary one is handed its input twice.
struct Rare {
    static constexpr u32 INPUTS = 2;

    template <u32 N>
    INLINE void run(const Stream& task, float (&values)[INPUTS][N]) {
        bool squares = task.inputs == 2 && task.op == (u32)Binary::Pow;
        UNROLL for (float exponent : values[1]) squares &= exponent == 2;
        if (squares) {
            UNROLL for (float& value : values[0]) value *= value;
        } else {
            UNROLL for (u32 k = 0; k < N; k++) {
                values[0][k] = apply(task.inputs, task.op, values[0][k], values[1][k], 0.0f);
            }
        }
    }
};

// map.rs lists the same operations. One that is in neither list, such as a cast, changes nothing.
using CommonUnary = UnaryAmong<Unary::Neg, Unary::Abs, Unary::Exp, Unary::Tanh, Unary::Sigmoid, Unary::Erf, Unary::Log,
                               Unary::Sqrt, Unary::Rsqrt>;
using CommonBinary = BinaryAmong<Binary::Add, Binary::Mul, Binary::Sub, Binary::Div, Binary::Max, Binary::Min,
                                 Binary::Gt, Binary::Lt, Binary::Ge, Binary::Le, Binary::Eq, Binary::Ne>;

template <class Work, u32 PACK, u32 TURNS>
INLINE void stream(const Stream& task) {
    const Rows& rows = task.rows;
    const Job& job = rows.job;
    Team team(job, rows.teams);
    u64 first = (team.part * TURNS * team.size + team.member) * PACK;
    if (!team.has_row || first >= rows.length) return;
    u32 apart = team.size * PACK, left = min(rows.length - first, (u64)TURNS * THREADS * PACK);
    Places at = locate<Work::INPUTS + 1>(job, 0, job.rank, team.row);

    // Calls `visit` with each turn that lies inside the row, and its pack of operand `k`.
    auto each_pack = [&](u32 k, u32 width, auto visit) {
        i64 stride = PACK == 1 ? rows.stride[k] : 1;
        char* pack = job.data[k] + (at.of[k] + first * stride) * width;
        UNROLL for (u32 turn = 0; turn < TURNS; turn++, step(pack, apart * width * stride)) {
            if (turn == 0 || turn * apart < left) visit(turn, pack);
        }
    };

    u32 words[Work::INPUTS][TURNS][PACK] = {};
    UNROLL for (u32 k = 1; k <= Work::INPUTS; k++) {
        with_format(job.dtype[k], [&](auto format) {
            using Format = decltype(format);
            auto load = [&](u32 turn, char* pack) { Format::template load<PACK>(words[k - 1][turn], pack); };
            if (rows.stride[k] == 0) Format::template load<1>(words[k - 1][0], job.data[k] + at.of[k] * Format::WIDTH);
            else each_pack(k, Format::WIDTH, load);
        });
    }
    float values[Work::INPUTS][TURNS * PACK];
    UNROLL for (u32 k = 0; k < Work::INPUTS; k++) {
        with_format(job.dtype[k + 1], [&](auto format) {
            UNROLL for (u32 nth = 0; nth < TURNS * PACK; nth++) {
                values[k][nth] = format.decode(words[k][nth / PACK], nth % PACK);
            }
        });
        if (rows.stride[k + 1] != 0) continue;
        UNROLL for (float& value : values[k]) value = values[k][0];
    }
    Work::run(task, values);
    with_format(job.dtype[0], [&](auto format) {
        using Format = decltype(format);
        auto store = [&](u32 turn, char* pack) { Format::template store<PACK>(pack, values[0] + turn * PACK); };
        each_pack(0, Format::WIDTH, store);
    });
}

#define KERNELS(name, Work, TURNS)                        \
    KERNEL(name##_packs, Stream, stream<Work, 4, TURNS>) \
    KERNEL(name##_singles, Stream, stream<Work, 1, 8>)

KERNELS(unary, CommonUnary, 8)
KERNELS(binary, CommonBinary, 4)
KERNELS(choice, Choice, 4)
KERNELS(rare, Rare, 4)
