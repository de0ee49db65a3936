// Batched matrix products, for any strides. A block makes a 64×64 tile, and a thread 4×4 of that.

#include "lanes.cuh"

// The job's loops walk the batch.
struct Matmul {
    Job job;
    i64 rows, columns, depth;
    // Each operand's strides along its last two axes.
    i64 strides[3][2];
};

constexpr u32 TILE = 64, SLAB = 16, SPOTS = 4, APART = TILE / SPOTS;

// Loads `SLAB` steps of the shared axis, from `deep` on, for a tile's rows of A or columns of B.
template <int K, class Lane>
INLINE void load_slab(const Matmul& task, Lane (&slab)[SLAB][TILE + 1], i64 start, i64 first, i64 deep) {
    i64 size = K == 1 ? task.rows : task.columns;
    i64 stride = task.strides[K][K - 1], deep_stride = task.strides[K][2 - K];
    bool dense_in_depth = deep_stride == 1;
#pragma unroll 1
    for (u32 nth = threadIdx.x; nth < SLAB * TILE; nth += THREADS) {
        u32 along = dense_in_depth ? nth / SLAB : nth % TILE, down = dense_in_depth ? nth % SLAB : nth / TILE;
        Lane value = 0;
        if (first + along < size && deep + down < task.depth) {
            i64 place = start + (first + along) * stride + (deep + down) * deep_stride;
            value = decode<Lane>(load_bits(task.job, K, place), task.job.dtype[K]);
        }
        slab[down][along] = value;
    }
}

template <class Lane>
INLINE void matmul(const Matmul& task) {
    __shared__ Lane a[SLAB][TILE + 1], b[SLAB][TILE + 1];
    u32 across = (task.columns + TILE - 1) / TILE, down = (task.rows + TILE - 1) / TILE;
    i64 left = (i64)(blockIdx.x % across) * TILE, top = (i64)(blockIdx.x / across % down) * TILE;
    Places at = locate<3>(task.job, 0, task.job.rank, blockIdx.x / across / down);
    u32 x = threadIdx.x % APART, y = threadIdx.x / APART;

    Lane sums[SPOTS * SPOTS] = {};
    for (i64 deep = 0; deep < task.depth; deep += SLAB) {
        load_slab<1>(task, a, at.of[1], top, deep);
        load_slab<2>(task, b, at.of[2], left, deep);
        __syncthreads();
#pragma unroll 2
        for (u32 k = 0; k < SLAB; k++) {
#pragma unroll
            for (u32 spot = 0; spot < SPOTS * SPOTS; spot++) {
                sums[spot] = add(sums[spot], multiply(a[k][y + spot / SPOTS * APART], b[k][x + spot % SPOTS * APART]));
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (u32 spot = 0; spot < SPOTS * SPOTS; spot++) {
        i64 row = top + y + spot / SPOTS * APART, column = left + x + spot % SPOTS * APART;
        if (row >= task.rows || column >= task.columns) continue;
        store(task.job, at.of[0] + row * task.strides[0][0] + column * task.strides[0][1], sums[spot]);
    }
}

KERNEL(matmul_i64, Matmul, matmul<i64>)
KERNEL(matmul_u64, Matmul, matmul<u64>)
KERNEL(matmul_f32, Matmul, matmul<float>)
KERNEL(matmul_f64, Matmul, matmul<double>)
