// Elementwise work in general: one kernel for each lane, whatever the dtypes, strides and operation.

#include "operations.cuh"

struct Map {
    Job job;
    u32 inputs, op;
};

template <class Lane>
INLINE void map(const Map& task) {
    const Job& job = task.job;
    u64 bits[BATCH][OPERANDS] = {};
    i64 targets[BATCH];
    UNROLL for (u32 turn = 0; turn < BATCH; turn++) {
        if (batch_step(job, turn) >= job.count) continue;
        Places at = locate<OPERANDS>(job, 0, job.rank, batch_step(job, turn));
        targets[turn] = at.of[0];
        UNROLL for (u32 k = 1; k < OPERANDS; k++) {
            if (k <= task.inputs) bits[turn][k] = load_bits(job, k, at.of[k]);
        }
    }
    UNROLL for (u32 turn = 0; turn < BATCH; turn++) {
        if (batch_step(job, turn) >= job.count) continue;
        Lane values[OPERANDS] = {};
        UNROLL for (u32 k = 1; k < OPERANDS; k++) {
            if (k <= task.inputs) values[k] = decode<Lane>(bits[turn][k], job.dtype[k]);
        }
        store(job, targets[turn], apply(task.inputs, task.op, values[1], values[2], values[3]));
    }
}

KERNEL(map_i64, Map, map<i64>)
KERNEL(map_u64, Map, map<u64>)
KERNEL(map_f32, Map, map<float>)
KERNEL(map_f64, Map, map<double>)
