/* What pools and their gradients share. */
#pragma once

#include "kernels/ops/spatial.h"

/* The arrays have an entry for each axis of x as it lies. */
struct pooling {
    struct lying x;
    struct window along[MAX_RANK];
    int64_t after[MAX_RANK];
    struct shape result;
    bool counts_padding;
    enum dtype mean_dtype;
    struct node *maxima;
    struct shape spans; /* of a window; a tap's mark is its row-major position in these */
};

/* Where the taps' axes go, so that neighbouring threads read neighbouring elements. */
int pooling_taps_place(const struct pooling *pool);

/* A few taps are taken one by one, in a single kernel where most need no gather. More are axes to reduce. */
int pooling_passes(const struct pooling *pool);

/* The taps of one pass. `mark` gets the mark of each, which tells where it is within its window. */
struct windows pooling_taps(const struct pooling *pool, const struct window *along, int pass,
                            struct node **mark);

/* Joins a pass's terms, reduced over its taps, to those before. */
struct node *pooling_join(enum formula formula, struct node *before, struct node *terms, unsigned taps);

/* Does the work in one kernel where that is quickest, and otherwise by regions. */
struct node *pooling_all_windows(const struct pooling *pool, window_work *work);

/* Divides each window's value by the number of its taps that count. */
struct node *pooling_averaged(const struct pooling *pool, const struct window *along, struct node *sums);

/* pooling_gradients.c: the context is the pooling. */
gradient_rule pooling_max_gradient, pooling_mean_gradient;
