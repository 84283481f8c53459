/* Tracing runs a program on shapes and dtypes, and leaves its graph. */
#pragma once

#include "kernels/routines/routines.h"
#include "kernels/trace/value.h"

/* trace.c. Everything lives in the arena; call trace_clear whatever the result. The target may be NULL. */
bool trace_program(struct trace *t, const struct trace_request *request, const struct target *target,
                   struct arena *arena, struct error *err);
void trace_clear(struct trace *t);
bool trace_is_constant(const char *name); /* as pi is */

/* Evaluates an op's definition or derivative. `extra` binds g and r, and may be NULL. */
struct value trace_definition(struct trace *t, const struct op *op, const struct value *args,
                              const struct value *extra);

/* call.c */
struct call {
    const struct value *args;
    int count;
    const char *const *keywords;
    bool is_method;
};
struct value trace_call(struct trace *t, const struct op *op, struct call call);
#define CALL(t, name, ...)       \
    trace_call(                  \
        t, catalogue_find(name), \
        (struct call){(const struct value[]){__VA_ARGS__}, COUNT(((const struct value[]){__VA_ARGS__}))})
#define CALL_NODE(t, ...) value_tensor(t, CALL(t, __VA_ARGS__))

/* As a graph's `define`. */
struct node **trace_routine_definition(struct graph *g, const struct routine *routine, struct inputs inputs,
                                       const struct shape *settings);

/* For builders, whose arguments are already checked and pinned. */
static inline int64_t arg_int(struct value arg) {
    return (int64_t)arg.scalar->number.whole;
}
enum dtype arg_dtype(struct trace *t, struct value arg);
int arg_choice(struct trace *t, struct value arg, const char *what, const char *first, const char *second);
struct shape arg_shape(struct trace *t, struct value arg); /* with no negative extent */
struct shape trace_broadcast(struct trace *t, const struct shape *a, const struct shape *b);

/* elementwise.c */
struct value trace_formula(struct trace *t, enum formula formula, const struct value *args, int count);

/* comparison.c */
/* Whether the one is integers or bools, and the other untyped numbers, which their dtype may not hold. */
bool comparison_is_ranged(struct trace *t, struct value integers, struct value numbers);
/* The least and the greatest value of the dtype that are in one of the relations to each number. */
void comparison_range(struct trace *t, struct value numbers, enum dtype dtype, unsigned relations,
                      struct value ends[2]);
/* Applies a comparison with an untyped operand exactly. Returns NULL if promotion would do as well. */
struct node *comparison_by_range(struct trace *t, enum formula formula, const struct value *args);
/* The dtype in which two operands are compared. */
struct reading comparison_reading(struct trace *t, const struct value *args);

/* subscript.c */
struct value trace_subscript(struct trace *t, struct value indexed, const struct value *subscripts,
                             int count);
/* As int64 from 0, checked on the device. Labels do not count from the end. */
struct node *trace_indices(struct trace *t, struct value indices, int64_t extent, bool are_labels);
/* The same along an axis of x. If another is empty then so is the result, and any index will do. */
struct node *trace_indices_into(struct trace *t, struct value indices, const struct node *x, int axis);
struct node *trace_take(struct node *x, struct node *indices, int axis); /* with indices that are in range */

/* compaction.c: the flat positions where a bool tensor holds. */
struct value trace_nonzero(struct trace *t, struct node *mask);

/* patch.c */
/* As scatter_along, for a change that the program itself makes, and that may thus become a patch. */
struct node *trace_scatter(struct trace *t, struct node *x, int axis, struct node *indices,
                           struct node *values, enum scattering how);
void trace_find_patches(struct trace *t); /* before planning */

/* movement.c */
/* Sums the gradient's elements at the places that the node read them from. It may be of bools. */
struct node *movement_reverse(struct trace *t, struct node *node, struct node *gradient);
bool movement_reads_all(const struct node *node); /* false if in doubt */

/* others.c: for each element, g times the product of the others along the axes. */
struct node *trace_product_of_others(struct node *x, struct node *g, unsigned axes);

/* grad.c */
struct value trace_grad(struct trace *t, const struct value *args, int count);
/* The result, which depends on x alone, as a node that grad leaves by the rule. The context outlives the
 * trace's call of it. */
struct node *trace_with_gradient(struct trace *t, struct node *result, struct node *x, gradient_rule *rule,
                                 const void *context);
