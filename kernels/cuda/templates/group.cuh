/* A group is the LANES threads that share a chunk of a row. Where vectors run along the reduced axes, its
 * lanes are neighbours. Where they run along rows it is the groups that are, and each has a vector of rows.
 */
#pragma once

#include "kernels/cuda/templates/transfer.cuh"

constexpr bool BY_COLUMNS = VECTOR_AXIS < ROW_RANK;
constexpr int GROUPS = THREADS / LANES, LANE_GAP = BY_COLUMNS ? GROUPS : 1;
constexpr int ROW_SPAN = BY_COLUMNS ? WIDTH : 1, REDUCED_SPAN = BY_COLUMNS ? 1 : WIDTH;
constexpr int STRETCH = ITEMS * LANES * REDUCED_SPAN; /* the reduced elements that a group holds at a time */

typedef Fragment<REPEATS, ROW_SPAN> Row;
typedef Fragment<ITEMS * REPEATS, WIDTH> Stretch;

/* Which of a Row's elements the ith of a Stretch belongs to. */
SHARED int row_of(int i) {
    return i / REDUCED_SPAN % Row::COUNT;
}

/* Which of a Stretch's elements is the nth that the lane has of that row. */
SHARED int element_of(int row, int nth) {
    return (nth / REDUCED_SPAN * Row::COUNT + row) * REDUCED_SPAN + nth % REDUCED_SPAN;
}

SHARED int lane_number() {
    return threadIdx.x / LANE_GAP % LANES;
}

SHARED Index group_number(const Arguments &args) {
    return block_number(args) * GROUPS + (Index)(BY_COLUMNS ? threadIdx.x % GROUPS : threadIdx.x / LANES);
}

SHARED Row row_fragment(const Arguments &args, Index number, bool live) {
    Row row;
    row.stores = lane_number() == 0;
    place_rows(row, 0, number, live, args);
    return row;
}

/* The reduced elements from `first` to before `end`; none, for a group that is past the last row. */
struct Share {
    Row row;
    Index chunk, first, end;
};

SHARED Share group_share(const Arguments &args) {
    Index major = group_number(args), minor = divide(major, args.groups);
    Index number = BY_COLUMNS ? minor : major, chunk = BY_COLUMNS ? major : minor;
    bool live = number < (Index)args.rows && chunk < (Index)args.chunks;
    Index first = live ? chunk * (Index)args.chunk : 0;
    Index end = chunk == (Index)args.chunks - 1 ? (Index)args.extent : first + (Index)args.chunk;
    return {row_fragment(args, number, live), chunk, first, live ? end : 0};
}

/* Where in a stretch a lane's vector begins. A scan wants a lane's side by side, which costs columns nothing.
 */
SHARED int start_in_stretch(int item) {
    if (SCANS && BY_COLUMNS) return lane_number() * ITEMS + item;
    return (item * LANES + lane_number()) * REDUCED_SPAN;
}

SHARED Stretch stretch_fragment(const Arguments &args, const Row &row, Index first, Index end) {
    Stretch each;
    each.stores = true;
    UNROLL for (int vector = 0; vector < ITEMS * REPEATS; vector++) {
        Index start = first + start_in_stretch(vector / REPEATS);
        UNROLL for (int axis = 0; axis < ROW_RANK; axis++) each.at[vector][axis] =
            row.at[vector % REPEATS][axis];
        unravel<ROW_RANK, RANK>(each.at[vector], start, args);
        each.live[vector] = start < end;
        each.own[vector % REPEATS] = row.own[vector % REPEATS];
    }
    return each;
}

/* Folds a lane's part of a stretch, and then that into its totals, which keeps chains of roundings short. */
template <auto combine, class T> SHARED void accumulate(T *totals, const Stretch &each, const T *values) {
    if (!each.live[0]) return;
    UNROLL for (int row = 0; row < Row::COUNT; row++) {
        T part = values[row * REDUCED_SPAN];
        UNROLL for (int nth = 1; nth < ITEMS * REDUCED_SPAN; nth++) {
            int i = element_of(row, nth);
            if (each.live[i / WIDTH]) part = combine(part, values[i], 0);
        }
        totals[row] = combine(totals[row], part, 0);
    }
}

/* All of a kernel's reductions take turns here, since it may declare only 48 KiB of shared memory. */
template <int SIZE = 8> SHARED void *shared_parts() {
    __shared__ alignas(SIZE) char parts[THREADS * SIZE];
    return parts;
}

/* Gives every lane its group's totals, in a fixed order. All of the block must call it. */
template <auto combine, class T> SHARED void reduce_lanes(T *totals) {
    constexpr int REACH = LANES * LANE_GAP, WARP_GAP = LANE_GAP > WARP ? LANE_GAP : WARP;
    UNROLL for (int row = 0; row < Row::COUNT; row++) {
        T total = totals[row];
        UNROLL for (int gap = LANE_GAP; gap < REACH && gap < WARP; gap *= 2) {
            total = combine(total, (T)__shfl_xor_sync(WHOLE_WARP, total, gap), 0);
        }
        if constexpr (REACH > WARP_GAP) {
            T *parts = (T *)shared_parts<(sizeof(T) > 8 ? sizeof(T) : 8)>();
            parts[threadIdx.x] = total;
            __syncthreads();
            const T *group = parts + threadIdx.x / REACH * REACH + threadIdx.x % WARP_GAP;
            total = group[0];
            UNROLL for (int at = WARP_GAP; at < REACH; at += WARP_GAP) total = combine(total, group[at], 0);
            __syncthreads();
        }
        totals[row] = total;
    }
}

/* One instruction each, where the formulas take three. They may differ in which zero or NaN they keep, as
 * another order of reducing would. */
SHARED float greater_or_nan(float a, float b, float) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return (a > b) | (a != a) ? a : b;
#endif
}

SHARED float lesser_or_nan(float a, float b, float) {
    return -greater_or_nan(-a, -b, 0);
}

/* Only an integer type makes one number of a half and a quarter. */
template <class T> SHARED T least() {
    return (T)0.5 == (T)0.25 ? LEAST_OF_T : (T)-INFINITY;
}

template <class T> SHARED T greatest() {
    return (T)0.5 == (T)0.25 ? (T)GREATEST_OF_T : (T)INFINITY;
}
