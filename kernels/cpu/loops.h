/* The CPU's inner loops. loops.c is compiled once for each instruction set. */
#pragma once

#include "kernels/formulas/formula.h"

/* Elementwise loops work on multiples of this, so that no element takes a scalar tail, where the vector math
 * library would round differently. */
enum { LOOP_LANES = 16 };

typedef void map_loop(size_t count, void *out, const void *a, const void *b, const void *c);

/* Reduces each of `rows` runs of `length` elements. */
typedef void reduce_loop(size_t rows, size_t length, void *out, const void *in);

/* Repeats each of `rows` elements `length` times. */
typedef void spread_loop(size_t rows, size_t length, void *out, const void *in);

/* Values of a half type are held as float32, so only casts are indexed by a half type. */
struct loops {
    map_loop *map[F_COUNT][DT_COUNT];
    reduce_loop *reduce[F_COUNT][DT_COUNT];
    reduce_loop *widened_sum, *wide_sum_of_squares; /* of float32, in float64 */
    spread_loop *spread[WIDEST_ELEMENT + 1];        /* by an element's size */
    map_loop *cast[DT_COUNT][DT_COUNT];             /* from, to; as DO_CAST */
    map_loop *round[DT_COUNT];                      /* as DO_ROUND */
    map_loop *widen[DT_COUNT], *narrow[DT_COUNT];   /* from and to a half type in memory, at any count */
};

extern const struct loops loops_baseline, loops_avx2, loops_avx512;

/* The fastest that this processor runs. */
const struct loops *loops_best(void);

/* astype on the host, for uploads. Neither array needs to be aligned. */
void cpu_convert(void *out, enum dtype to, const void *in, enum dtype from, size_t count);
