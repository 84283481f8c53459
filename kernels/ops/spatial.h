/* The arguments that the network ops share. Each function unwinds the trace's attempt on bad input. */
#pragma once

#include "kernels/routines/convolution.h"
#include "kernels/trace/trace.h"

/* How many axes follow the batch and the channels. */
int spatial_rank(struct trace *t, const struct node *x);

/* One number for all axes, or one for each. */
struct shape spatial_ints(struct trace *t, struct value arg, const char *what, int rank, int64_t least);

struct padding {
    int64_t before[MAX_RANK], after[MAX_RANK];
};
/* As spatial_ints reads it, or a pair for each axis. */
struct padding spatial_padding(struct trace *t, struct value arg, int rank);

/* How many windows fit in the padded axis. With `ceil_mode` the last may overhang it. */
int64_t spatial_count(struct trace *t, const struct window *w, int64_t after, int axis, bool ceil_mode);

/* spatial_lengths.c */
padding_rule padded_conv, padded_conv_transpose, padded_max_pool, padded_avg_pool, padded_resize;

/* A tensor with its axes in the order in which they lie. */
struct lying {
    struct node *node;
    bool channels_last;
};

static inline struct lying lying_of(struct node *x) {
    bool last = channels_lie_last(INPUTS(x));
    return (struct lying){last ? channels_to_last(x) : x, last};
}

/* Where one of the program's axes is. */
static inline int lying_axis(struct lying x, int axis) {
    return x.channels_last ? channels_last_axis(axis, x.node->is.shape.rank) : axis;
}

/* A result in that order, as the program sees it. */
static inline struct value lying_result(struct lying x, struct node *result) {
    return value_of(x.channels_last ? channels_to_first(result) : result);
}
