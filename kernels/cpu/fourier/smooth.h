/* Transforms of lines whose length has no prime factor above LARGEST_RADIX. */
#pragma once

#include "kernels/cpu/fourier/lines.h"
#include "kernels/cpu/steps.h"

struct smooth {
    struct butterflies passes[2]; /* the second has length 1 unless lines are split */
    struct roots roots;           /* of the whole length */
    struct bundle
        *lane_turns; /* for each of the first pass's frequencies, its root to the power of the lane */
};

/* Whether a request with that many lines splits them, and so needs `spare`. */
bool smooth_splits(int64_t length, int64_t lines);

/* False if the arena has no room. */
bool smooth_plan(struct smooth *plan, int64_t length, int64_t lines, struct arena *arena);

/* `from` may be `to`. `spare` has room for the lines, as complex numbers of to's precision. */
bool smooth_run(const struct cpu_context *cpu, const struct smooth *plan, struct lines from, struct lines to,
                int64_t count, void *spare);
