/* A forward transform that fits in cache, of several sequences at once: one to each lane of a vector. */
#pragma once

#include "kernels/cpu/fourier/roots.h"

enum { LANES = 8, LARGEST_RADIX = 256, MOST_STAGES = 32 };

#define INLINE static inline __attribute__((always_inline))
#ifdef HAS_WIDE_LOOPS
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif

/* An element of each sequence. */
struct bundle {
    double re[LANES], im[LANES];
};

struct butterflies {
    int64_t length;
    int radices[MOST_STAGES + 1]; /* 0 ends them */
    struct point *roots;          /* all of the length's */
    int32_t *place;               /* where each frequency ends up */
};

/* The length has no prime factor above LARGEST_RADIX. False if the arena has no room. */
bool butterflies_plan(struct butterflies *plan, int64_t length, struct arena *arena);

/* In place. */
void butterflies_run(const struct butterflies *plan, struct bundle *x);
