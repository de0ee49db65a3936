// Reductions in general: one kernel for each lane, whatever the dtypes, strides and operation.

#include "fold.cuh"

// The job's loops walk the outputs. Operand 2 is a second factor or null, and operand 3 holds the parts.
struct Reduce {
    Job job;
    Teams teams;
    // `job.loops[job.rank..end]` walk the `folded` elements of one output.
    u64 folded;
    u32 end;
    Fold fold;
    double correction;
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
INLINE Partial<Total> fold_elements(const Reduce& task, Places start, u64 first, u64 step) {
    const Job& job = task.job;
    Partial<Total> mine = {};
    for (; first < task.folded; first += BATCH * step) {
        u64 bits[BATCH][2] = {};
        UNROLL for (u32 turn = 0; turn < BATCH; turn++) {
            if (first + turn * step >= task.folded) continue;
            Places at = locate<3>(job, job.rank, task.end, first + turn * step);
            bits[turn][0] = load_bits(job, 1, start.of[1] + at.of[1]);
            if (job.data[2]) bits[turn][1] = load_bits(job, 2, start.of[2] + at.of[2]);
        }
        UNROLL for (u32 turn = 0; turn < BATCH; turn++) {
            u64 nth = first + turn * step;
            if (nth >= task.folded) continue;
            Total value = decode<Lane>(bits[turn][0], job.dtype[1]);
            if (job.data[2]) value = multiply<Total>(value, decode<Lane>(bits[turn][1], job.dtype[2]));
            // The difference is NaN for an infinity, as that element's distance from any mean is.
            mine = merge<Total>(task.fold, mine, {value, (double)(value - value), 1, nth});
        }
    }
    return mine;
}

template <class Lane, class Total>
INLINE void reduce(const Reduce& task) {
    const Job& job = task.job;
    Team team(job, task.teams);
    Partial<Total>* parts = operand<Partial<Total>>(job, 3);
    u64 part_count = task.teams.parts.size;

    Places at = {};
    Partial<Total> mine = {};
    if (team.has_row) {
        at = locate<3>(job, 0, job.rank, team.row);
        if (task.merges_parts) {
#pragma unroll 1
            for (u64 nth = team.member; nth < task.folded; nth += team.size) {
                mine = merge(task.fold, mine, parts[team.row * task.folded + nth]);
            }
        } else {
            mine = fold_elements<Lane, Total>(task, at, team.part * team.size + team.member, part_count * team.size);
        }
    }
    mine = team.merge(mine, [&](Partial<Total> a, Partial<Total> b) { return merge(task.fold, a, b); });
    if (!team.has_row || team.member != 0) return;
    if (part_count > 1) parts[team.row * part_count + team.part] = mine;
    else finish<Lane>(task, at.of[0], mine);
}

KERNEL(reduce_i64, Reduce, reduce<i64, i64>)
KERNEL(reduce_u64, Reduce, reduce<u64, u64>)
KERNEL(reduce_f32, Reduce, reduce<float, double>)
KERNEL(reduce_f64, Reduce, reduce<double, double>)
