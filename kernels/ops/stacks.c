/* Between a program's matrices, which may have any leading axes with any padding, and the plain stacks of
 * shape [count, rows, columns] that factorisations work on. */
#include "kernels/trace/trace.h"

/* The last two axes are tied, since padding would change a matrix. */
static struct value matrices_of(struct trace *t, struct value value) {
    value = value_as_tensor(t, value);
    int64_t rank = value.node->is.shape.rank;
    if (rank < 2)
        trace_fail(t, ERR_SHAPE, "needs a matrix, or a stack of them, not shape %s",
                   SHAPE_TEXT(&value.node->is.shape));
    return value_tied(t, value, 3U << (rank - 2));
}

static struct extents leading_extents(struct trace *t, struct value matrices) {
    struct extents extents = value_extents(t, matrices);
    extents.rank -= 2;
    return extents;
}

/* The padding becomes identities, on which nothing fails. */
static struct value build_stacked(struct trace *t, const struct value *args) {
    struct value x = matrices_of(t, args[0]);
    const struct shape *shape = &x.node->is.shape;
    int rank = (int)shape->rank;
    int64_t rows = shape->dim[rank - 2], columns = shape->dim[rank - 1];
    if (arg_int(args[1]) && rows != columns)
        trace_fail(t, ERR_SHAPE, "the matrices must be square, not of shape %s", SHAPE_TEXT(shape));
    struct node *all = x.node;
    if (value_is_padded(x) && node_count(all)) {
        struct node *is_real =
            extents_clear(t, graph_fill(&t->graph, DT_BOOL, true, shape), x.padded, ALL_AXES);
        struct node *ones = graph_map(F_EQUAL, graph_positions(&t->graph, shape, rank - 2),
                                      graph_positions(&t->graph, shape, rank - 1), NULL);
        all = graph_map(F_WHERE, is_real, all, graph_cast(ones, all->is.dtype));
    }
    return value_of(view_reshape(all, SHAPE(shape_product(shape, 0, rank - 2), rows, columns)));
}

static struct value build_unstacked(struct trace *t, const struct value *args) {
    struct node *stack = value_tensor(t, args[0]);
    struct extents extents = leading_extents(t, matrices_of(t, args[1]));
    for (int axis = 1; axis < stack->is.shape.rank; axis++)
        extents_insert(t, &extents, extents.rank, (struct extent){stack->is.shape.dim[axis]});
    struct shape shape = extents_shape(&extents);
    return value_with(t, value_of(view_reshape(stack, &shape)), &extents);
}

static struct value build_in_system(struct trace *t, const struct value *args) {
    struct value x = matrices_of(t, args[0]), other = matrices_of(t, args[1]);
    const struct shape *own = &x.node->is.shape, *beside = &other.node->is.shape;
    if (own->dim[own->rank - 2] != beside->dim[beside->rank - 2])
        trace_fail(t, ERR_SHAPE, "the two sides must have as many rows, but their shapes are %s and %s",
                   SHAPE_TEXT(beside), SHAPE_TEXT(own));
    struct extents first = leading_extents(t, x), second = leading_extents(t, other);
    struct extents both = extents_broadcast(t, &first, &second);
    struct shape ours = extents_shape(&both), theirs = extents_shape(&second);
    for (int axis = 0; axis < second.rank; axis++)
        if (second.axis[axis].length) theirs.dim[axis] = 1; /* those have agreed already */
    trace_broadcast(t, &ours, &theirs);
    for (int64_t axis = own->rank - 2; axis < own->rank; axis++)
        extents_insert(t, &both, both.rank, (struct extent){own->dim[axis]});
    return lengths_broadcast_to(t, x, both);
}

static struct value build_is_on_gpu(struct trace *t, const struct value *args) {
    (void)args;
    return value_from_number(t, number_from_bool(t->graph.target && t->graph.target->architecture));
}

const struct op_row stack_ops[] = {
    {"_is_on_gpu", "x", .build = build_is_on_gpu},
    {"_stacked", "x, is_square: flag = False", .build = build_stacked, .padded = padded_by_builder},
    /* With the leading axes of x in place of its first. */
    {"_unstacked", "stack, x", .build = build_unstacked, .padded = padded_by_builder},
    /* One side of a system, with the leading axes that both broadcast to. */
    {"_in_system", "x, other", .build = build_in_system, .padded = padded_by_builder},
    {"_identities", "a", .definition = "broadcast_to(eye(a.shape[1], a.dtype), a.shape)"},
    {"_largest", "x, axis: ints",
     .definition = "max(abs(x), axis=axis, keepdims=True) if x.size else sum(abs(x), axis, True)"},
    {"_doubled", "x", .definition = "astype(x, 'complex128' if _is_complex(x) else 'float64')"},
    {"_epsilon", "x",
     .definition =
         "dtype = real(x).dtype\n"
         "2.0 ** (-52 if dtype == 'float64' else -23 if dtype == 'float32' else -10 if dtype == 'float16' else -7)"},
    {0},
};
