/* The routines that other C code builds on. Any file of this folder named NAME.c defines NAME_routine, which
 * the build lists by itself, so one that only definitions call needs no line here. */
#pragma once

#include "kernels/graph/routine.h"

/* Ends with NULL. */
extern const struct routine *const all_routines[];

extern const struct routine matmul_routine, eigh_routine, svd_routine, linear_routine;

enum linear_activation { LINEAR_PLAIN, LINEAR_RELU, LINEAR_GELU /* in its tanh form */ };

/* A multiplication and an addition, in operations on reals. */
static inline double flops_per_term(enum dtype dtype) {
    return dtype_is_complex(dtype) ? 8 : 2;
}

/* [batch, m, k] by [batch, k, n], of one dtype. */
struct node *matmul_of(struct node *a, struct node *b, bool allow_tf32);

/* The call of matmul that the node is the output of, or NULL. */
const struct node *matmul_behind(const struct node *node);

/* Whether an operand has so few rows or columns that its product with `large` is better done as fused sums.
 */
bool matmul_is_thin(const struct node *small, int64_t lines, const struct node *large);

/* That call of matmul with a bias, which may be NULL, and an activation. NULL if the target cannot do it. */
struct node *linear_if_implemented(const struct node *product, struct node *bias,
                                   enum linear_activation activation);

/* int8 by int8, as int32. NULL if the target cannot do it. */
struct node *int8_matmul_if_implemented(struct node *a, struct node *b);

struct sorted {
    struct node *values, *positions;
};

/* The first `kept` of each row once it is sorted, stably and with NaN last. */
struct sorted sort_rows(struct node *x, int64_t kept, bool descending);

/* For each row of a matrix, the elements that a sort would put at the ranks, a vector of int64 in range. */
struct node *select_ranks(struct node *x, struct node *ranks);

/* How many of x's elements lie between each two of the edges, of which there are at least two. */
struct node *count_into_bins(struct node *x, struct node *edges);

/* Running products along the axis, in the dtype that running sums would have. */
struct node *scan_products_along(struct node *x, int axis);

/* Running sums along the axis, in x's dtype if that is a float or uint64, and otherwise in int64. Along the
 * last axis they restart where the int64 vector `segments`, if there is one, changes. */
struct node *scan_along(struct node *x, int axis, struct node *segments);
/* What flows back through such sums along axis 1. */
struct flow scan_reverse(struct flow flow, struct node *segments);

enum scattering { SCATTER_COPY, SCATTER_ADD };

/* x with the values on its slices along the axis. The indices are a vector of integers that are in range, and
 * the values have x's dtype, and a slice for each index. */
struct node *scatter_along(struct node *x, int axis, struct node *indices, struct node *values,
                           enum scattering how);

/* The positions of the bits that are set in `words`, given the running count of each group of them. There is
 * space for `length`, and zeros fill what is spare. */
struct node *expand_positions(struct node *words, struct node *ends, int64_t length);

/* If the positions are an expansion's, the source's elements there, fetched by the expansion itself. That
 * saves writing the positions and reading them back. Otherwise NULL. */
struct node *expand_elements(struct node *positions, struct node *source);
