#include "kernels/cpu/panels.h"

#ifdef __x86_64__

#define UNROLL _Pragma("GCC unroll 16")
#define EVEN_8 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_8 1, 3, 5, 7, 9, 11, 13, 15
#define EVEN_16 EVEN_8, 16, 18, 20, 22, 24, 26, 28, 30
#define ODD_16 ODD_8, 17, 19, 21, 23, 25, 27, 29, 31

static const float zeros[PANEL_DEPTH];

/* A square is transposed by dealing its elements into evens and odds, once for each bit of its side. */
#define DEFINE_PACK(name, floats, LANES, WIDTH)                                                          \
    void name(const float *filters, int64_t count, int64_t stride, const int *places, int64_t length,    \
              float *panel) {                                                                            \
        int64_t whole = length - length % (LANES);                                                       \
        for (int first = 0; first < (WIDTH); first += (LANES)) {                                         \
            const float *from[LANES];                                                                    \
            for (int f = 0; f < (LANES); f++) from[f] = filters + LESSER(first + f, count - 1) * stride; \
            for (int64_t i = 0; i < whole; i += (LANES)) {                                               \
                floats square[LANES], dealt[LANES];                                                      \
                UNROLL for (int f = 0; f < (LANES); f++) square[f] = *(const floats *)(from[f] + i);     \
                UNROLL for (int bit = 1; bit < (LANES); bit *= 2) {                                      \
                    UNROLL for (int f = 0; f < (LANES); f += 2) {                                        \
                        dealt[f / 2] = __builtin_shufflevector(square[f], square[f + 1], EVEN_##LANES);  \
                        dealt[(f + (LANES)) / 2] =                                                       \
                            __builtin_shufflevector(square[f], square[f + 1], ODD_##LANES);              \
                    }                                                                                    \
                    UNROLL for (int f = 0; f < (LANES); f++) square[f] = dealt[f];                       \
                }                                                                                        \
                UNROLL for (int f = 0; f < (LANES); f++) *                                               \
                    (floats *)(panel + places[i + f] * (WIDTH) + first) = square[f];                     \
            }                                                                                            \
            for (int64_t i = whole; i < length; i++)                                                     \
                for (int f = 0; f < (LANES); f++) panel[places[i] * (WIDTH) + first + f] = from[f][i];   \
        }                                                                                                \
    }

#define DEFINE_MULTIPLY(name, floats, LANES, VECTORS)                                                  \
    void name(const struct tile_windows *windows, const float *panel, float *sums, int64_t rows,       \
              int64_t columns, int64_t stride) {                                                       \
        const floats *filters = (const floats *)panel;                                                 \
        floats tile[PANEL_ROWS][VECTORS] = {0};                                                        \
        for (int64_t run = 0; run < windows->runs; run++) {                                            \
            const float *from[PANEL_ROWS];                                                             \
            UNROLL for (int r = 0; r < PANEL_ROWS; r++) from[r] =                                      \
                windows->inside[r] >> run & 1 ? windows->corners[r] + windows->offsets[run] : zeros;   \
            for (int64_t i = 0; i < windows->length; i++, filters += (VECTORS))                        \
                UNROLL for (int r = 0; r < PANEL_ROWS; r++) UNROLL for (int v = 0; v < (VECTORS); v++) \
                    tile[r][v] += from[r][i] * filters[v];                                             \
        }                                                                                              \
        UNROLL for (int r = 0; r < PANEL_ROWS; r++) UNROLL for (int v = 0; v < (VECTORS); v++) {       \
            floats terms = tile[r][v];                                                                 \
            int64_t at = r * stride + (int64_t)v * (LANES),                                            \
                    left = r < rows ? columns - (int64_t)v * (LANES) : 0;                              \
            if (left >= (LANES))                                                                       \
                *(floats *)(sums + at) += terms;                                                       \
            else if (left > 0)                                                                         \
                add_some(sums + at, (const float *)&terms, left);                                      \
        }                                                                                              \
    }

__attribute__((noinline)) static void add_some(float *sums, const float *terms, int64_t count) {
    for (int64_t i = 0; i < count; i++) sums[i] += terms[i];
}

#define DEFINE_LOOPS(name, features, LANES, VECTORS)                                                 \
    typedef float name##_floats __attribute__((vector_size(4 * (LANES)), aligned(4), may_alias));    \
    __attribute__((target(features))) static DEFINE_PACK(name##_pack, name##_floats, LANES,          \
                                                         (int64_t)(LANES) * (VECTORS))               \
        __attribute__((target(features))) static DEFINE_MULTIPLY(                                    \
            name##_multiply, name##_floats, LANES, VECTORS) static const struct panel_loops name = { \
            (int64_t)(LANES) * (VECTORS), name##_pack, name##_multiply}

DEFINE_LOOPS(avx2, "avx2,fma", 8, 2);
DEFINE_LOOPS(avx512_narrow, "avx512f", 16, 2);
DEFINE_LOOPS(avx512, "avx512f", 16, 4);

const struct panel_loops *panel_loops_best(int64_t filters) {
    if (__builtin_cpu_supports("avx512f") && filters > avx2.width)
        return filters > avx512_narrow.width ? &avx512 : &avx512_narrow;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &avx2 : NULL;
}

#else

const struct panel_loops *panel_loops_best(int64_t filters) {
    (void)filters;
    return NULL;
}

#endif
