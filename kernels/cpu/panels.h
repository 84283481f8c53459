/* The inner loops of a convolution in float32. A *panel* holds some filters side by side, so that a tile of
 * sums stays in registers while the windows are read where they lie. OpenBLAS would need them copied, and
 * would then pack both operands under a lock, which for a thread's share takes as long as the arithmetic. */
#pragma once

#include "proto/base.h"

enum { PANEL_ROWS = 6, PANEL_DEPTH = 576, WIDEST_PANEL = 64, MOST_PANEL_TAPS = 64 };

/* The windows of a tile. Each is `runs` runs of `length` elements, at those offsets from its corner. */
struct tile_windows {
    const float *corners[PANEL_ROWS];
    uint64_t inside[PANEL_ROWS]; /* a bit for each run; the others are zeros */
    const int64_t *offsets;
    int64_t runs, length;
};

struct panel_loops {
    int64_t width;
    /* Puts element i of each filter in row places[i] of the panel. The last filter fills any spare columns.
     */
    void (*pack)(const float *filters, int64_t count, int64_t stride, const int *places, int64_t length,
                 float *panel);
    /* Adds to the first rows and columns of `sums`. */
    void (*multiply)(const struct tile_windows *windows, const float *panel, float *sums, int64_t rows,
                     int64_t columns, int64_t stride);
};

/* For so many filters. NULL if this processor has none. */
const struct panel_loops *panel_loops_best(int64_t filters);
