/* What the ways to convolve share. Each thread makes blocks of the result, whose rows are positions and
 * whose columns are channels. A block is summed apart from the result, in the widened dtype. */
#pragma once

#include "kernels/cpu/steps.h"
#include "kernels/routines/convolution.h"

struct conv_work {
    const struct cpu_context *cpu;
    const struct routine_call *call;
    struct convolution c; /* with three spatial axes */
    enum dtype dtype;
    int64_t size, wide_size; /* of an element, and of a sum */
    int64_t positions, taps;
    char *inputs[CONV_RESIDUAL + 1], *y;
    char *workspace;
};

/* Calls `convolve` once for a batch whose requests are only more images, and otherwise for each request. */
bool conv_run(const struct cpu_context *cpu, const struct step *step,
              bool (*convolve)(const struct conv_work *));

bool conv_has_channels_first(const struct argument *w); /* and is otherwise dense */

/* A position's window: its image, and where its first tap is along each axis. */
struct corner {
    const char *image;
    int64_t at[MAX_SPATIAL];
};
struct corner conv_corner(const struct conv_work *work, int64_t position);

/* The n from `first` to before `end` for which start + n * step is within the extent. */
struct range {
    int64_t first, end;
};
static inline struct range range_within(struct range all, int64_t start, int64_t step, int64_t extent) {
    if (start + all.first * step < 0) all.first = CEIL_DIV(-start, step);
    if (start + (all.end - 1) * step >= extent) all.end = start < extent ? CEIL_DIV(extent - start, step) : 0;
    return all;
}

struct conv_block {
    int64_t position, rows, channel, columns;
    char *sums;
};

/* Fills `bytes` with copies of their first `pattern`. */
void repeat_bytes(char *bytes, size_t pattern, size_t total);

/* The sums start as the bias. */
void conv_block_begin(const struct conv_work *work, const struct conv_block *block);

/* Adds the residual, applies relu, and writes the block out. */
void conv_block_finish(const struct conv_work *work, const struct conv_block *block);
