/* What all of attention's kernels share: where a pack's tensors are, and the work that a warp does on one
 * whole row. The constants in capitals come from attention_source.c. */
#pragma once

#include "kernels/cuda/arguments.h"
#include "kernels/cuda/attention_arguments.h"

typedef attention_arguments Arguments;

constexpr unsigned ALL_LANES = ~0u;
constexpr int PADDED_WIDTH = (WIDTH + 15) / 16 * 16, PADDED_VALUE_WIDTH = (VALUE_WIDTH + 15) / 16 * 16;
constexpr int MOST_THREADS = MOST_ROW_WARPS * WARP;
constexpr int RECORD = RECORD_SUMS + PADDED_VALUE_WIDTH;
constexpr int LANE_COLUMNS = (VALUE_WIDTH + WARP - 1) / WARP;
constexpr bool MASK_KEEPS = HAS_MASK && sizeof(Mask) == 1;
constexpr float LOG2_E = 1.4426950408889634f;

/* A kernel that FOLDS takes a weight as 2 ^ (product * scale * log2(e) - peak), in one multiply-add. Past
 * this peak, the peak's own rounding could lose the weights. */
constexpr float GREATEST_FOLDED_PEAK = 1 << 24;

SHARED int lane() {
    return threadIdx.x % WARP;
}

SHARED int warp_number() {
    return __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0); /* so that the compiler knows it to be uniform */
}

SHARED uint32_t shared_address(const void *pointer) {
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

SHARED float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

template <int LANES> SHARED float greatest_of(float x) {
    UNROLL for (int apart = 1; apart < LANES; apart *= 2) x = fmaxf(x, __shfl_xor_sync(ALL_LANES, x, apart));
    return x;
}

template <int LANES> SHARED float sum_of(float x) {
    UNROLL for (int apart = 1; apart < LANES; apart *= 2) x += __shfl_xor_sync(ALL_LANES, x, apart);
    return x;
}

/* What is taken from a row's scores. While it has seen no key, that must not be -inf. */
SHARED float base_of(float peak) {
    return peak == -INFINITY ? 0 : peak;
}

/* The weight of what was summed under one peak, beside a greater one. */
SHARED float weight_under(float peak, float base) {
    return power_of_two(FOLDS ? peak - base : (peak - base) * LOG2_E);
}

/* One pack. Nothing else knows where a request's tensors lie or how much of them is real. */
struct Problem {
    const Arguments &args;
    int request, batch, head, key_head;
    int rows, keys;             /* without the padding */
    int64_t k_origin, v_origin; /* from which their addresses count */
    float scale;

    __forceinline__ Problem(const Arguments &args, unsigned pack) : args(args) {
        unsigned sequence = pack / args.packs_in_batch, within = pack % args.packs_in_batch;
        request = sequence / args.batch;
        batch = sequence % args.batch;
        head = within * PACKED;
        key_head = within / args.packs_per_key_head;
        rows = COUNTS_QUERIES ? (int)*own(args.query_count) * PACKED : args.rows;
        keys = COUNTS_KEYS ? (int)*own(args.key_count) : args.keys;
        k_origin = K_AT_PLACE ? *own(args.k_place) : 0;
        v_origin = V_AT_PLACE ? *own(args.v_place) : 0;
        scale = !FOLDS && args.scale.address ? args.factor * *start<float>(args.scale, 0) : args.factor;
    }

    __forceinline__ const int64_t *own(const attention_words &words) const {
        return words.address + request * words.request;
    }

    template <class T> __forceinline__ T *start(const attention_tensor &x, int of_head) const {
        return (T *)x.address + (request * x.request + batch * x.batch + of_head * x.head);
    }

    __forceinline__ Element *key_of(const attention_tensor &x, int key) const {
        return start<Element>(x, key_head) + (int64_t)key * x.row;
    }

    __forceinline__ const Element *k_row(int key) const {
        return (const Element *)((char *)key_of(args.k, key) + k_origin);
    }

    __forceinline__ const Element *v_row(int key) const {
        return (const Element *)((char *)key_of(args.v, key) + v_origin);
    }

    template <class T> __forceinline__ T *row_of(const attention_tensor &x, unsigned row) const {
        return start<T>(x, head + row % PACKED) + (int64_t)(int)(row / PACKED) * x.row;
    }

    /* The row sees no key from this one on. It may be negative. */
    __forceinline__ int key_end(int row) const {
        return CAUSAL ? min(keys, keys - rows / PACKED + row / PACKED + 1) : keys;
    }

    /* No row before this one sees the key. */
    __forceinline__ int first_row_seeing(int key) const {
        return CAUSAL ? max(min(key, keys) - keys + rows / PACKED, 0) * PACKED : 0;
    }

    __forceinline__ Mask mask_at(const Mask *row, int key) const {
        return row[MASK_IS_DENSE ? key : (int64_t)key * args.mask.column];
    }

    __forceinline__ float masked(float score, float mask) const {
        if (MASK_KEEPS) return mask ? score : args.fill;
        return mask == -INFINITY ? -INFINITY : score + mask;
    }
};

/* A row's result before it is divided, with the columns dealt out to a warp's lanes. */
struct WholeRow {
    float peak = -INFINITY, total = 0, sums[LANE_COLUMNS] = {};

    template <class T> __forceinline__ void add(float weight, const T *values) {
        UNROLL for (int i = 0; i < LANE_COLUMNS; i++) if (i * WARP + lane() < VALUE_WIDTH) sums[i] =
            fmaf(weight, values[i * WARP + lane()], sums[i]);
    }

    template <class T> __forceinline__ void store(T *to, float factor) const {
        UNROLL for (int i = 0; i < LANE_COLUMNS; i++) if (i * WARP + lane() < VALUE_WIDTH)
            to[i * WARP + lane()] = T(sums[i] * factor);
    }
};

SHARED float normaliser(const Problem &p, float total) {
    return total == 0 ? p.args.unseen : __fdividef(1, total);
}

/* Whether the fast way may have gone wrong, given any sum of all the row's columns. A product of tiles takes
 * in a hidden key's values with a weight of 0, which does not stop a NaN or an infinity. */
SHARED bool needs_mending(float peak, float total, float columns) {
    bool spoiled = (HAS_MASK || CAUSAL) && columns != columns && total == total;
    return spoiled || (FOLDS && fabsf(base_of(peak)) > GREATEST_FOLDED_PEAK);
}

/* Computes a row the slow way, key by key. */
SHARED void mend_row(const Problem &p, int row) {
    const Element *q = p.row_of<Element>(p.args.q, row);
    WholeRow whole;
    _Pragma("unroll 1") for (int first = 0; first < p.key_end(row); first += WARP) {
        int key = first + lane();
        float score = -INFINITY;
        if (key < p.key_end(row)) {
            const Element *k = p.k_row(key);
            score = 0;
            _Pragma("unroll 4") for (int i = 0; i < WIDTH; i++) score = fmaf(q[i], k[i], score);
            score *= p.scale;
            if (HAS_MASK) score = p.masked(score, p.mask_at(p.row_of<Mask>(p.args.mask, row), key));
        }
        float peak = fmaxf(whole.peak, greatest_of<WARP>(score));
        float kept = power_of_two((whole.peak - base_of(peak)) * LOG2_E);
        float weight = power_of_two((score - base_of(peak)) * LOG2_E);
        whole.peak = peak;
        whole.total = whole.total * kept + sum_of<WARP>(weight);
        UNROLL for (int i = 0; i < LANE_COLUMNS; i++) whole.sums[i] *= kept;
        _Pragma("unroll 1") for (unsigned seen = __ballot_sync(ALL_LANES, score != -INFINITY); seen;
                                 seen &= seen - 1) {
            int nth = __ffs(seen) - 1;
            whole.add(__shfl_sync(ALL_LANES, weight, nth), p.v_row(first + nth));
        }
    }
    whole.store(p.row_of<Element>(p.args.out, row), normaliser(p, whole.total));
}

/* How a pack's real keys are cut. The launch has room for all of its padding, so some splits may get none. */
struct Splits {
    int count, stretch;

    __forceinline__ explicit Splits(const Problem &p) : count(p.args.splits), stretch(p.args.stretch) {
        if constexpr (!COUNTS_KEYS) return;
        unsigned steps = (p.keys + SPLIT_STEP - 1) / SPLIT_STEP;
        unsigned wanted = p.keys <= p.args.unsplit_keys ? 1 : min(count, p.keys / p.args.least_stretch);
        unsigned each = wanted > 1 ? (steps + wanted - 1) / wanted : steps;
        count = wanted > 1 ? (steps + each - 1) / each : 1;
        stretch = each * SPLIT_STEP;
    }
};

SHARED float *record_of(const Arguments &args, int pack, int row, int split) {
    return args.records + (((int64_t)pack * args.rows + row) * args.splits + split) * RECORD;
}

/* Joins a row's records in their order: into the record `onward` or, if that is null, into the result. */
SHARED void merge_records(const Problem &p, int row, const float *records, int count, float *onward) {
    WholeRow whole;
    for (int i = lane(); i < count; i += WARP)
        whole.peak = fmaxf(whole.peak, records[i * RECORD + RECORD_PEAK]);
    whole.peak = greatest_of<WARP>(whole.peak);
    _Pragma("unroll 8") for (int i = 0; i < count; i++) {
        const float *record = records + i * RECORD;
        float weight = weight_under(record[RECORD_PEAK], base_of(whole.peak));
        whole.total = fmaf(weight, record[RECORD_TOTAL], whole.total);
        whole.add(weight, record + RECORD_SUMS);
    }
    if (onward) {
        if (!lane()) onward[RECORD_PEAK] = whole.peak, onward[RECORD_TOTAL] = whole.total;
        return whole.store(onward + RECORD_SUMS, 1);
    }
    float columns = 0;
    UNROLL for (int i = 0; i < LANE_COLUMNS; i++) columns += whole.sums[i];
    if (__any_sync(ALL_LANES, needs_mending(whole.peak, whole.total, columns)))
        mend_row(p, row);
    else
        whole.store(p.row_of<Element>(p.args.out, row), normaliser(p, whole.total));
}
