// Reductions. A team of threads folds each output's elements, and merges its results in a tree.
//
// Where there are too few outputs to fill the GPU, several blocks each fold a part of one, and a
// second launch merges the parts. No step is atomic, so a result is the same on every run.

#include "lanes.cuh"

enum class Fold : u32 { Sum, Prod, Mean, Min, Max, ArgMin, ArgMax, Any, All, Variance, Deviation };

// The job's loops walk the outputs. Operand 2 holds the parts.
struct Reduce {
    Job job;
    // `job.loops[job.rank..end]` walk the `folded` elements of one output.
    u64 folded;
    u32 end;
    Fold fold;
    double correction;
    // A team's size, and how far apart its members' thread numbers are. Both are powers of two.
    u32 team, spacing;
    u32 parts;
    // Whether this is the second launch, whose elements are the parts of the first.
    u32 merges_parts;
};

template <class Total>
struct Partial {
    Total value;
    // Squared distances from `value`, which is then the mean.
    double spread;
    u64 count, place;
};

template <class Total>
INLINE Partial<Total> merge(Fold fold, Partial<Total> a, Partial<Total> b) {
    if (a.count == 0) return b;
    if (b.count == 0) return a;
    u64 count = a.count + b.count;
    switch (fold) {
        case Fold::Sum:
        case Fold::Mean: return {add(a.value, b.value), 0, count, 0};
        case Fold::Prod: return {multiply(a.value, b.value), 0, count, 0};
        case Fold::Any: return {Total(a.value != 0 || b.value != 0), 0, count, 0};
        case Fold::All: return {Total(a.value != 0 && b.value != 0), 0, count, 0};
        case Fold::Variance:
        case Fold::Deviation: {
            double gap = b.value - a.value, share = (double)b.count / count;
            return {Total(a.value + gap * share), a.spread + b.spread + gap * gap * share * a.count, count, 0};
        }
        default: {
            Partial<Total> early = a.place < b.place ? a : b, late = a.place < b.place ? b : a;
            bool least = fold == Fold::Min || fold == Fold::ArgMin;
            bool holds = least ? early.value <= late.value : early.value >= late.value;
            return holds || early.value != early.value ? early : late;
        }
    }
}

template <class Lane, class Total>
INLINE void finish(const Reduce& task, i64 place, Partial<Total> all) {
    Total value = all.value;
    switch (task.fold) {
        case Fold::ArgMin:
        case Fold::ArgMax: return store(task.job, place, (i64)all.place);
        // A sum starts from +0, which turns a lone -0 into +0.
        case Fold::Sum: value += 0; break;
        case Fold::Prod: value = all.count == 0 ? 1 : value; break;
        case Fold::Mean: value = (value + 0.0) / all.count; break;
        case Fold::Any: value = value != 0; break;
        case Fold::All: value = all.count == 0 || value != 0; break;
        case Fold::Variance:
        case Fold::Deviation: {
            double variance = all.spread / fmax(all.count - task.correction, 0.0);
            value = task.fold == Fold::Deviation ? sqrt(variance) : variance;
            break;
        }
        default: break;
    }
    store(task.job, place, (Lane)value);
}

template <class Lane, class Total>
INLINE Partial<Total> fold_elements(const Reduce& task, i64 start, u64 first, u64 step) {
    const Job& job = task.job;
    Partial<Total> mine = {};
    for (; first < task.folded; first += BATCH * step) {
        u64 bits[BATCH] = {};
#pragma unroll
        for (u32 turn = 0; turn < BATCH; turn++) {
            u64 nth = first + turn * step;
            if (nth < task.folded) bits[turn] = load_bits(job, 1, start + locate<1>(job, job.rank, task.end, nth).of[0]);
        }
#pragma unroll
        for (u32 turn = 0; turn < BATCH; turn++) {
            u64 nth = first + turn * step;
            if (nth >= task.folded) continue;
            Total value = decode<Lane>(bits[turn], job.dtype[1]);
            // The difference is NaN for an infinity, as that element's distance from any mean is.
            mine = merge<Total>(task.fold, mine, {value, (double)(value - value), 1, nth});
        }
    }
    return mine;
}

template <class Lane, class Total>
INLINE void reduce(const Reduce& task) {
    __shared__ Partial<Total> partials[THREADS];
    const Job& job = task.job;
    u32 member = threadIdx.x / task.spacing % task.team, part = blockIdx.x % task.parts;
    u32 team = task.spacing == 1 ? threadIdx.x / task.team : threadIdx.x % task.spacing;
    u64 output = (u64)(blockIdx.x / task.parts) * (THREADS / task.team) + team;
    Partial<Total>* parts = operand<Partial<Total>>(job, 2);

    Places at = {};
    Partial<Total> mine = {};
    if (output < job.count) {
        at = locate<2>(job, 0, job.rank, output);
        if (task.merges_parts) {
            for (u64 nth = member; nth < task.folded; nth += task.team) {
                mine = merge(task.fold, mine, parts[output * task.folded + nth]);
            }
        } else {
            mine = fold_elements<Lane, Total>(task, at.of[1], part * task.team + member, task.parts * task.team);
        }
    }
    for (u32 half = task.team / 2; half > 0; half /= 2) {
        if (member >= half && member < 2 * half) partials[threadIdx.x] = mine;
        __syncthreads();
        if (member < half) mine = merge(task.fold, mine, partials[threadIdx.x + half * task.spacing]);
    }
    if (output >= job.count || member != 0) return;
    if (task.parts > 1) parts[output * task.parts + part] = mine;
    else finish<Lane>(task, at.of[0], mine);
}

KERNEL(reduce_i64, Reduce, reduce<i64, i64>)
KERNEL(reduce_u64, Reduce, reduce<u64, u64>)
KERNEL(reduce_f32, Reduce, reduce<float, double>)
KERNEL(reduce_f64, Reduce, reduce<double, double>)
