/* Transforms of lines of any length, by Bluestein's method: as a convolution with a chirp, which is padded to
 * a smooth length. */
#pragma once

#include "kernels/cpu/fourier/smooth.h"

struct chirp {
    struct smooth smooth;
    int64_t length, padded;
    struct point *chirp, *spectrum, *lines, *spare; /* in the workspace */
};

/* For so many lines at a time. */
size_t chirp_workspace(int64_t length, int64_t count);

/* Sets up the workspace for `count` lines at a time, of a request that has `lines`. False for want of host
 * memory or of time. */
bool chirp_plan(const struct cpu_context *cpu, struct chirp *plan, int64_t length, int64_t lines,
                int64_t count, void *workspace, struct arena *arena);

/* `from` may be `to`. */
bool chirp_run(const struct cpu_context *cpu, const struct chirp *plan, struct lines from, struct lines to,
               int64_t count);
