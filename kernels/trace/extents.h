/* Values whose lengths vary. Their nodes have a fixed *capacity* along each such axis, and the true length,
 * which is at least 2, is a scalar. The padding between the two may hold anything.
 *
 * An op's rule for them fills the padding that it would read, and says where the lengths go. An op that has
 * no rule *ties* them: it gets the real part, and the plan then serves only those lengths. So does a trace
 * that fails, since it is done again without padding, which also gives the error its true shapes. */
#pragma once

#include "kernels/graph/padding.h"
#include "kernels/trace/scalars.h"

/* One axis. */
struct extent extent_from(struct trace *t, struct value scalar); /* takes a bucket */
struct extent extent_within(struct trace *t, struct value length, int64_t capacity);
struct value extent_length(struct trace *t, struct extent extent);
struct extent extent_tied(struct trace *t, struct extent extent);
struct extent extent_fixed(struct trace *t, struct extent extent); /* tied, as nobody expects it to vary */
/* Of two axes that must be equal. If neither is padded, the check is the caller's. */
struct extent extent_agree(struct trace *t, struct extent a, struct extent b);
/* The true length as a node, or NULL if there is no padding. */
struct node *extent_count(struct trace *t, struct extent extent, bool per_request);

struct extents extents_exact(const struct shape *shape);
struct shape extents_shape(const struct extents *extents);
unsigned extents_padded_axes(const struct extents *extents); /* a bit for each */
void extents_insert(struct trace *t, struct extents *extents, int axis, struct extent extent);
void extents_remove(struct extents *extents, int axis);
void extents_move(struct extents *extents, int from, int to);
struct value extents_count(struct trace *t, const struct extents *extents, unsigned axes); /* of elements */
/* What both broadcast to, if they do. */
struct extents extents_broadcast(struct trace *t, const struct extents *a, const struct extents *b);

/* x, with a number in the padding of those axes. */
struct node *extents_fill(struct trace *t, struct node *x, const struct extents *extents, unsigned axes,
                          struct node *filler);
struct node *extents_clear(struct trace *t, struct node *x, const struct extents *extents, unsigned axes);

/* What the guards ask of a request did not hold, which is the request's own error. */
noreturn void lengths_refuse(struct trace *t);
