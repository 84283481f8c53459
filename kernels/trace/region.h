/* The elements of a tensor that a subscript names, described in the tensor's own axes so that they can be
 * written. */
#pragma once

#include "kernels/trace/trace.h"

struct region {
    struct slice slices[MAX_RANK];
    unsigned sliced; /* a bit for each axis whose slice is not all of it */
    /* Index tensors choose along other axes. The vectors have one length, and are in range. */
    struct value indices[MAX_RANK];
    unsigned chosen;
    struct value mask; /* or a mask does, which then broadcasts against the tensor; else unset */
    /* What is assigned. It has the extents of the slices, with the indices' on the first of their axes and 1
     * on the others, and 1 along the mask. */
    struct value value;
};

/* Both values are tensors. The one assigned must broadcast to what the subscripts would read. */
struct region region_of(struct trace *t, struct value x, const struct value *subscripts, int count,
                        struct value assigned);

static inline int first_axis_of(unsigned axes) {
    return __builtin_ctz(axes);
}

/* The positions that the indices choose among the elements of their axes in that shape, in row-major order.
 */
struct value region_chosen_positions(struct trace *t, const struct region *region, const struct shape *shape);
