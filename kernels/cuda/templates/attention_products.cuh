/* Tiles in shared memory, and a warp's two products with them: on tensor cores, or in plain float32. */
#pragma once

#include "kernels/cuda/templates/attention_tiles.cuh"

/* A row of a tile has a spare chunk, so that neighbouring rows begin in different banks. */
constexpr int CHUNK = 16 / sizeof(Element);
constexpr int PITCH = PADDED_WIDTH + CHUNK, VALUE_PITCH = PADDED_VALUE_WIDTH + CHUNK;
constexpr bool COPIES_IN_BACKGROUND = ALIGNED && __CUDA_ARCH__ >= 800;

/* 16 bytes, or zeros, for which nothing is read. */
SHARED void copy_chunk(void *to, const void *from, bool is_there) {
    if constexpr (COPIES_IN_BACKGROUND)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                     "r"(is_there ? 16 : 0)
                     : "memory");
    else
        *(uint4 *)to = is_there ? *(const uint4 *)from : uint4{};
}

/* The block fills `count` rows of a tile, with zeros past the `present` ones and past their width. */
template <int COLUMNS, class Source>
SHARED void copy_rows(Element *tile, int count, int present, Source source) {
    constexpr int PADDED = (COLUMNS + 15) / 16 * 16, STEP = ALIGNED ? CHUNK : 1, IN_ROW = PADDED / STEP;
    auto copy = [&](int row, int column) {
        bool is_there = row < present && (COLUMNS == PADDED || column < COLUMNS);
        Element *to = tile + row * (PADDED + CHUNK) + column;
        if constexpr (ALIGNED)
            copy_chunk(to, source(row) + column, is_there);
        else
            *to = is_there ? source(row)[column] : Element();
    };
    if constexpr (WARP % IN_ROW == 0) /* then a thread stays in one column */
        _Pragma("unroll 1") for (int row = threadIdx.x / IN_ROW; row < count; row += blockDim.x / IN_ROW)
            copy(row, threadIdx.x % IN_ROW * STEP);
    else
        _Pragma("unroll 1") for (unsigned i = threadIdx.x; i < count * IN_ROW; i += blockDim.x)
            copy(i / IN_ROW, i % IN_ROW * STEP);
}

/* A pair of tiles: rows of k and then those of v, from the key `first` to before `end`. */
SHARED void copy_keys(Element *tiles, int count, const Problem &p, int first, int end) {
    const Element *k = p.k_row(first), *v = p.v_row(first);
    copy_rows<WIDTH>(tiles, count, end - first, [&](int i) { return k + (int64_t)i * p.args.k.row; });
    copy_rows<VALUE_WIDTH>(tiles + count * PITCH, count, end - first,
                           [&](int i) { return v + (int64_t)i * p.args.v.row; });
}

template <int COLUMNS>
SHARED void copy_queries(Element *tile, int count, const Problem &p, const attention_tensor &x, int first) {
    copy_rows<COLUMNS>(tile, count, p.rows - first, [&](int i) { return p.row_of<Element>(x, first + i); });
}

template <int PENDING> SHARED void await_copies() {
    if constexpr (COPIES_IN_BACKGROUND) asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
    __syncthreads();
}

/* Takes the block from `first` to `end` by steps, each of which is fetched into its stage some steps before
 * it is used. Copies that were begun earlier have ended by the first use, and all by the return. */
template <int STEP, class Fetch, class Prepare, class Use>
SHARED void stream(int first, int end, Fetch fetch, Prepare prepare, Use use) {
    _Pragma("unroll 1") for (int step = 1 - STAGES; first + step * STEP < end; step++) {
        int at = first + step * STEP, ahead = at + (STAGES - 1) * STEP;
        if (step >= 0) prepare(at), await_copies<STAGES - 2>();
        if (ahead < end) fetch(ahead, (unsigned)(step + STAGES - 1) % STAGES);
        if constexpr (COPIES_IN_BACKGROUND) asm volatile("cp.async.commit_group;" ::: "memory");
        if (step >= 0) use(at, (unsigned)step % STAGES);
    }
    if constexpr (COPIES_IN_BACKGROUND) asm volatile("cp.async.wait_all;" ::: "memory");
}

#if TENSOR_CORES

/* Four matrices of 8 by 8, of which each lane names one row. */
#define LOAD_MATRICES(how, to, row)                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                      \
                 : "r"(shared_address(row))                                                \
                 : "memory")

/* 16 by 16 times 16 by 16, added to two tiles. */
SHARED void multiply_add(float *tiles, const uint32_t (&a)[4], const uint32_t (&b)[4]) {
    UNROLL for (int i = 0; i < 2; i++) asm(
        "mma.sync.aligned.m16n8k16.row.col.f32." HALF_TYPE "." HALF_TYPE ".f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" : "+f"(tiles[4 * i]),
        "+f"(tiles[4 * i + 1]), "+f"(tiles[4 * i + 2]), "+f"(tiles[4 * i + 3]) : "r"(a[0]), "r"(a[1]),
        "r"(a[2]), "r"(a[3]), "r"(b[2 * i]), "r"(b[2 * i + 1]));
}

/* s += q @ k.T, for rows that are DEPTH wide. */
template <int DEPTH> SHARED void add_scores(Scores &s, const Element *q, const Element *k) {
    constexpr int PITCH = DEPTH + CHUNK;
    q += lane() % 16 * PITCH + lane() / 16 * 8;
    k += (lane() % 8 + lane() / 16 * 8) * PITCH + lane() / 8 % 2 * 8;
    UNROLL for (int depth = 0; depth < DEPTH; depth += 16) {
        uint32_t a[ROW_TILES][4], b[4];
        UNROLL for (int m = 0; m < ROW_TILES; m++) LOAD_MATRICES("", a[m], q + 16 * m * PITCH + depth);
        UNROLL for (int key = 0; key < KEYS; key += 16) {
            LOAD_MATRICES("", b, k + key * PITCH + depth);
            UNROLL for (int m = 0; m < ROW_TILES; m++) multiply_add(&s.x[m][key / 2], a[m], b);
        }
    }
}

/* sums += weights @ v */
template <int COLUMNS> SHARED void add_values(Tiles<COLUMNS> &sums, Scores &weights, const Element *v) {
    constexpr int PITCH = COLUMNS + CHUNK;
    v += lane() % 16 * PITCH + lane() / 16 * 8;
    UNROLL for (int key = 0; key < KEYS; key += 16) {
        uint32_t a[ROW_TILES][4], b[4];
        UNROLL for (int m = 0; m < ROW_TILES; m++) weights_as_operand(a[m], weights.x[m], key / 16);
        UNROLL for (int column = 0; column < COLUMNS; column += 16) {
            LOAD_MATRICES(".trans", b, v + key * PITCH + column);
            UNROLL for (int m = 0; m < ROW_TILES; m++) multiply_add(&sums.x[m][column / 2], a[m], b);
        }
    }
}

#else

struct alignas(4 * sizeof(Element)) Four {
    Element x[4];
};

template <int DEPTH> SHARED void add_scores(Scores &s, const Element *q, const Element *k) {
    constexpr int PITCH = DEPTH + CHUNK;
    q += lane() / 4 * PITCH;
    k += 2 * (lane() % 4) * PITCH;
    _Pragma("unroll 2") for (int depth = 0; depth < DEPTH; depth += 4) {
        Four a[LANE_ROWS];
        EACH_ROW (r) a[r] = *(const Four *)(q + 8 * r * PITCH + depth);
        EACH_COLUMN (tile, c, KEYS) {
            Four b = *(const Four *)(k + (8 * tile + c) * PITCH + depth);
            UNROLL for (int i = 0; i < 4; i++) EACH_ROW (r) s.at(r, tile, c) =
                fmaf(a[r].x[i], b.x[i], s.at(r, tile, c));
        }
    }
}

/* The four lanes of a row hand round their weights in turn. */
template <int COLUMNS> SHARED void add_values(Tiles<COLUMNS> &sums, Scores &weights, const Element *v) {
    constexpr int PITCH = COLUMNS + CHUNK;
    _Pragma("unroll 1") for (int holder = 0; holder < 4; holder++) EACH_COLUMN (tile, c, KEYS) {
        const Element *values = v + (8 * tile + 2 * holder + c) * PITCH + sum_column(0);
        float a[LANE_ROWS];
        EACH_ROW (r) a[r] = __shfl_sync(ALL_LANES, weights.at(r, tile, c), holder, 4);
        UNROLL for (int column = 0; column < COLUMNS; column += 16) {
            Four b = *(const Four *)(values + column);
            UNROLL for (int i = 0; i < 4; i++) EACH_ROW (r) {
                float &sum = sums.at(r, column / 8 + i / 2, i % 2);
                sum = fmaf(a[r], b.x[i], sum);
            }
        }
    }
}

#endif
