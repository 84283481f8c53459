/* What reading a subscript and assigning to one have in common. */
#pragma once

#include "kernels/trace/trace.h"

/* Checks the subscripts against the tensor x, and returns the number of axes that they leave to `...`. */
int subscript_spare_axes(struct trace *t, struct value x, const struct value *subscripts, int count);

bool subscript_is_mask(struct trace *t, struct value subscript);
/* Whether it is a literal index that is at the same position in each request. */
bool subscript_is_fixed(struct trace *t, struct value index, struct extent extent);
/* Where a scalar points, counted from 0. The plan then depends on it. */
int64_t subscript_position(struct trace *t, struct value subscript, int64_t extent);

/* Where NumPy puts the axes of index tensors in the result: in their place if they and the integers stand
 * together, and otherwise first. */
struct placement {
    int axis;
    bool has_begun, is_interrupted;
};
/* For each subscript in turn, with the number of the result's axes so far. */
void placement_note(struct placement *placement, struct value subscript, int axis);
