/* Tracing runs a program on shapes and dtypes, and leaves its graph. */
#pragma once

#include "kernels/routines/routines.h"
#include "kernels/trace/value.h"

/* piece.c. Everything lives in the arena; call trace_clear whatever the result. The target may be NULL. */
bool trace_program(struct trace *t, const struct trace_request *request, const struct target *target,
                   struct arena *arena, struct error *err);
/* The same, with lengths as data as far as the latitude goes. If it revises that, trace again. */
bool trace_loosely(struct trace *t, const struct trace_request *request, struct latitude *latitude,
                   const struct target *target, struct arena *arena, struct error *err);
void trace_clear(struct trace *t);
bool trace_is_constant(const char *name); /* as pi is */

/* machine.c: evaluates an op's definition or derivative. `extra` binds g and r, and may be NULL. */
struct value trace_definition(struct trace *t, const struct op *op, const struct value *args,
                              const struct value *extra);

/* padded.c */
/* Makes them all bare, at capacities that broadcast. Returns their result's extents, or none if none is
 * padded. */
struct extents lengths_broadcast(struct trace *t, struct value *values, int count);
struct value lengths_broadcast_to(struct trace *t, struct value value, struct extents wanted);
/* As graph_reduce. */
struct value lengths_reduce(struct trace *t, enum formula formula, struct value x, unsigned axes);
/* Two rules. The builder itself sees to the lengths; or it works element by element, with broadcasting. */
padding_rule padded_by_builder, padded_elementwise;

/* regroup.c: what moves elements across padding. The values are tensors. */
struct value lengths_reshape(struct trace *t, struct value x, const struct value *wanted, int rank);
struct value lengths_flatten(struct trace *t, struct value x);
struct value lengths_concat(struct trace *t, const struct value *pieces, int count, int axis);
/* Each element's true position in row-major order. */
struct node *lengths_positions(struct trace *t, const struct extents *extents);
/* 0, 1, 2 and so on, with the last real one repeated in the padding. */
struct node *lengths_steps(struct trace *t, struct extent extent);

/* operands.c */
struct value operand_value(struct trace *t, int index);
int operand_behind(const struct trace *t, struct value tensor); /* that it is, unchanged; or -1 */
struct extent operand_extent(struct trace *t, struct value length, enum grain coarsest, enum grain finest);
struct node *trace_place(struct trace *t, struct place place, struct value offset,
                         const struct extents *extents);
struct value trace_fetch(struct trace *t, struct node *place, enum dtype dtype,
                         const struct extents *extents);

/* append.c */
const struct append *append_begin(struct trace *t, int operand, struct value stored);
/* As lengths_concat, given what the first piece was before it took the others' dtype. */
struct value append_concat(struct trace *t, const struct append *before, const struct value *pieces,
                           int count, int axis);
bool append_has_tail(struct value value);
bool append_keep(struct trace *t, struct value value, struct traced_result *result); /* if it is an append */
void appends_note_gradient(struct trace *t, bool (*wants_gradient)(const void *, const struct node *),
                           const void *context);
/* A piece that only asks makes the appends that it reads, as kept results that nothing carries. */
void appends_keep_for_question(struct trace *t);
void appends_finish(struct trace *t);

/* cuts.c: adds a question, and returns the first of the operands that its answer takes. */
int trace_ask(struct trace *t, struct question question, int operands);

/* severance.c */
void trace_check_unsevered(struct trace *t, const struct node *loss, struct value target);

/* results.c */
struct traced_result result_begin(struct trace *t, const char *name, struct value value);
void result_show(struct trace *t, struct traced_result *result);
struct traced_result result_kept_as_it_is(struct trace *t, const char *name, struct node *x, int kept);
void results_note_rewritten(struct trace *t); /* once the patches are found */
void results_keep(struct trace *t);           /* once all are listed: decides how each store is written */

/* call.c */
struct call {
    const struct value *args;
    int count;
    const char *const *keywords;
    bool is_method;
};
int trace_operation_limit(const struct trace *t);
void trace_charge(struct trace *t, int64_t operations); /* fails past that */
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
struct shape arg_shape(struct trace *t, struct value arg);     /* with no negative extent */
struct extents arg_extents(struct trace *t, struct value arg); /* the same, where its lengths may vary */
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
struct value trace_slice_list(struct trace *t, const struct list *list, struct value subscript);
/* As int64 from 0, checked on the device. Labels do not count from the end. */
struct value trace_indices(struct trace *t, struct value indices, struct extent extent, bool are_labels);
/* The same along an axis of x. If another is empty then so is the result, and any index will do. */
struct value trace_indices_into(struct trace *t, struct value indices, struct value x, int axis);
/* The extents of x, with those of the indices in place of the axis. */
struct extents trace_taken(struct trace *t, struct value x, struct value indices, int axis);
struct node *trace_take(struct node *x, struct node *indices, int axis); /* with indices that are in range */
struct value trace_take_along(struct trace *t, struct value x, struct value given, int axis);

/* slice.c */
/* How many steps from `low` on stay below `high`. */
struct value trace_count_between(struct trace *t, struct value low, struct value high, int64_t step);
/* Evenly spaced positions along an axis, all in range. */
struct slice {
    struct value start; /* a scalar, or a tensor of rank 0 */
    int64_t step;
    struct extent extent;
};
static inline bool slice_is_view(struct slice slice) {
    return slice.start.kind == VALUE_SCALAR && slice.start.scalar->cell < 0;
}
struct slice slice_between(struct trace *t, struct extent along, const struct value *bounds); /* three */
struct node *slice_positions(struct trace *t, struct slice slice); /* the last repeats in any padding */
struct value slice_read(struct trace *t, struct value x, int axis, struct slice slice);
struct value trace_slice(struct trace *t, struct value x, int axis, const struct value *bounds);
struct value trace_slice_at(struct trace *t, struct value x, int axis, int64_t position); /* less the axis */

/* assignment.c */
/* What x becomes by `x[subscripts] = value`, or by `x[subscripts] op= value` if there is an update. */
struct value trace_assign(struct trace *t, struct value x, const struct value *subscripts, int count,
                          const struct op *update, struct value value);

/* compaction.c: the flat positions where a bool tensor holds. */
struct value trace_nonzero(struct trace *t, struct node *mask);

/* patch.c */
/* As scatter_along, for a change that the program itself makes, and that may thus become a patch. */
struct value trace_scatter(struct trace *t, struct value x, int axis, struct value indices,
                           struct value values, enum scattering how);
/* Whether such a change of x is worth a place in the trace's `scatters`. */
bool trace_may_patch(const struct trace *t, const struct node *x, const struct node *result);
bool trace_patches(const struct trace *t, int operand);
/* Whether that scatter or a later one changes a large carried tensor that has no patch. */
bool trace_copies_carried(const struct trace *t, int first_scatter);
void trace_find_patches(struct trace *t); /* before planning */

/* movement.c */
/* Sums the gradient's elements at the places that the node read them from. It may be of bools. */
struct node *movement_reverse(struct trace *t, struct node *node, struct node *gradient);
bool movement_reads_all(const struct node *node); /* false if in doubt */

/* others.c: for each element, g times the product of the others along the axes. */
struct node *trace_product_of_others(struct node *x, struct node *g, unsigned axes);

/* grad.c */
bool grad_may_target(const struct node *node);
struct value trace_grad(struct trace *t, const struct value *args, int count);
/* The result, which depends on x alone, as a node that grad leaves by the rule. The context outlives the
 * trace's call of it. */
struct node *trace_with_gradient(struct trace *t, struct node *result, struct node *x, gradient_rule *rule,
                                 const void *context);

/* foresight.c: the first element as a scalar, or nothing if only the device can tell. */
struct value trace_foresee(struct trace *t, const struct node *x);
