/* An axis whose length varies has a fixed extent in the graph, and a count of its real elements as data. What
 * lies past the count may be anything, so whatever works along the axis first fills that. */
#pragma once

#include "kernels/graph/graph.h"

/* Bools of that shape: whether the position along the axis is below the count, an int64 of rank 0. */
struct node *padding_is_real(struct node *count, const struct shape *shape, int axis);

/* x, with the filler, of rank 0, in the padding. */
struct node *padding_fill(struct node *x, int axis, struct node *count, struct node *filler);

/* Whether the tracer made the node by padding_fill. Its input 1 is then what was filled. */
bool padding_is_filled(const struct node *node);

/* The count, if it did so along that axis. Otherwise NULL. */
struct node *padding_count_behind(const struct node *node, int axis);
