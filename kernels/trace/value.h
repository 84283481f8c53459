/* Making values, and reading untyped ones as tensors.
 * Every function here unwinds the trace's attempt on bad input. */
#pragma once

#include "kernels/trace/extents.h"

static inline struct value value_of(struct node *node) {
    return (struct value){VALUE_TENSOR, .node = node};
}

struct value value_from_items(struct trace *t, const struct value *items, int count);
struct value value_from_shape(struct trace *t, const struct shape *shape);
struct value value_from_extents(struct trace *t, const struct extents *extents); /* as .shape is */
const char *value_kind_name(struct value value);

struct description value_describe(struct trace *t, struct value value);
bool value_is_complex(struct trace *t, struct value value);

/* The dtype in which these operands combine. */
struct reading value_common(struct trace *t, const struct value *values, int count);

/* The same, where the op needs a float or a complex number. */
struct reading value_common_float(struct trace *t, const struct value *values, int count);

/* The start of x, as far as those capacities go. They may be NULL. */
struct node *value_cut(struct node *x, const struct extents *extents);

/* Reads untyped data as that dtype; a tensor is returned as it is. */
struct node *value_read(struct trace *t, struct value value, struct reading as);

struct node *value_read_operand(struct trace *t, int operand, struct reading as); /* an inline one */

/* As value_read, and a tensor is cast. */
struct node *value_cast(struct trace *t, struct value value, struct reading as);

/* On its own. */
struct node *value_tensor(struct trace *t, struct value value);

/* In its own dtype, which untyped data takes from the operand that it combines with. */
struct node *value_beside(struct trace *t, struct value value, struct value other);

/* Reads untyped numbers as float64 or complex128, for conditions and casts. */
struct node *value_at_full_width(struct trace *t, struct value value);

/* As bool: whether each element is non-zero. */
struct node *value_truth(struct trace *t, struct value value);

/* As int64 or uint64. Floats are checked to be whole. Any padding is zeros. */
struct node *value_integers(struct trace *t, struct value value, enum dtype dtype, const char *what);

/* pin.c: these make the plan depend on the number, where it comes from the request. */
struct number value_pin(struct trace *t, struct value value, const char *what);
int64_t value_pin_int(struct trace *t, struct value value, const char *what);
struct shape value_pin_ints(struct trace *t, struct value value, const char *what);

/* An integer, a list of them, or a list of such lists, as pairs are written. */
struct int_table {
    struct shape shape;
    int64_t items[MOST_PINNED];
};
struct int_table value_pin_table(struct trace *t, struct value value, const char *what);

/* Axes may count from the end. */
int trace_axis(struct trace *t, int64_t axis, int64_t rank);
unsigned value_axes(struct trace *t, struct value axes, int64_t rank); /* a bit for each; None is all */

/* padded.c */
bool value_is_padded(struct value value); /* or any item of it */
struct extents value_extents(struct trace *t, struct value value);

/* The value with these lengths, and cut down to these capacities. */
struct value value_with(struct trace *t, struct value value, const struct extents *extents);
/* A node that has the other's shape, with its lengths. */
struct value value_like(struct trace *t, struct node *node, struct value other);
struct value value_as_tensor(struct trace *t, struct value value); /* value_tensor, with its lengths */
/* With the padding taken for elements. */
struct value value_bare(struct trace *t, struct value value);
struct value value_tied(struct trace *t, struct value value, unsigned axes);
struct value value_fixed(struct trace *t, struct value value, unsigned axes);
/* Gives its padded axes the extents that they have agreed on, counted from the last. */
struct value value_conform(struct trace *t, struct value value, const struct extents *agreed);
