#include "kernels/trace/trace.h"

/* The position that one constant index names, if that is the same for all requests and in range; or -1. */
static int64_t fixed_position(struct trace *t, struct value index, struct extent along) {
    const struct node *node = index.kind == VALUE_TENSOR ? index.node : NULL;
    if (!node || node->is.kind != NODE_CONSTANT || node->is.shape.rank || node->is.dtype != DT_I64) return -1;
    int64_t at = (int64_t)number_load(DT_I64, &node->is.bits).whole;
    if (at < 0) return along.length || at < -along.capacity ? -1 : at + along.capacity;
    return scalar_decide(t, value_from_int(t, at), F_LESS, extent_length(t, along)) ? at : -1;
}

static struct value build_take(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]);
    if (args[2].kind == VALUE_NONE) x = lengths_flatten(t, x);
    int axis = args[2].kind == VALUE_NONE ? 0 : trace_axis(t, arg_int(args[2]), x.node->is.shape.rank);
    int64_t at = fixed_position(t, args[1], value_extents(t, x).axis[axis]);
    if (at >= 0) return trace_slice_at(t, x, axis, at);
    struct value indices = trace_indices_into(t, args[1], x, axis);
    struct extents taken = trace_taken(t, x, indices, axis);
    return value_with(t, value_of(trace_take(x.node, indices.node, axis)), &taken);
}

static struct value build_take_along_axis(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]);
    int axis = trace_axis(t, arg_int(args[2]), x.node->is.shape.rank);
    return trace_take_along(t, x, trace_indices_into(t, args[1], x, axis), axis);
}

/* The values of index_add or index_copy in x's dtype, with one slice along the axis for each flat index. */
static struct value scattered_values(struct trace *t, struct value x, struct value indices,
                                     struct value given, int axis) {
    struct reading as = value_common(t, (struct value[]){x, given}, 2);
    enum dtype typed = value_describe(t, given).type.dtype, dtype = x.node->is.dtype;
    if (typed != DT_NONE && as.dtype != dtype)
        trace_fail(t, ERR_DTYPE, "values of %s are wider than x, which is %s; convert one with astype",
                   dtype_name(typed), dtype_name(dtype));
    struct value values = value_like(t, value_cast(t, given, (struct reading){dtype}), given);
    struct extents taken = trace_taken(t, x, indices, axis),
                   flat = trace_taken(t, x, lengths_flatten(t, indices), axis);
    return CALL(t, "reshape", CALL(t, "broadcast_to", values, value_from_extents(t, &taken)),
                value_from_extents(t, &flat));
}

static struct value scatter(struct trace *t, const struct value *args, enum scattering how) {
    struct value x = value_like(t, value_beside(t, args[0], args[2]), args[0]);
    int axis = trace_axis(t, arg_int(args[3]), x.node->is.shape.rank);
    struct value indices = trace_indices_into(t, args[1], x, axis),
                 values = scattered_values(t, x, indices, args[2], axis);
    return trace_scatter(t, x, axis, lengths_flatten(t, indices), values, how);
}

static struct value build_index_add(struct trace *t, const struct value *args) {
    return scatter(t, args, SCATTER_ADD);
}

static struct value build_index_copy(struct trace *t, const struct value *args) {
    return scatter(t, args, SCATTER_COPY);
}

/* The scatter routine's definition. The indices are sorted, and each slice of x looks up the last that names
 * it. There it finds its copy, or the running sum of what is added to it. */
static struct value build_scatter_by_sorting(struct trace *t, const struct value *args) {
    struct node *x = args[0].node, *values = args[2].node,
                *slices = graph_iota(&t->graph, x->is.shape.dim[1]);
    struct sorted order = sort_rows(args[1].node, node_count(args[1].node), false);
    struct node *sorted = graph_cast(order.values, DT_I64);
    struct node *last = CALL_NODE(
        t, "_before", value_of(graph_search(graph_cast(sorted, DT_U64), graph_cast(slices, DT_U64))));
    struct view named = view_of(graph_map(F_EQUAL, trace_take(sorted, last, 0), slices, NULL));
    view_insert_axis(&named, 1, 1, 0);

    struct node *changed = trace_take(values, trace_take(order.positions, last, 0), 1);
    if (arg_int(args[3]) == SCATTER_ADD) {
        struct node *terms = graph_widen(trace_take(view_move_axis(values, 1, 2), order.positions, 2));
        struct node *sums = trace_take(view_move_axis(scan_along(terms, 2, sorted), 2, 1), last, 1);
        changed = graph_cast(graph_map(F_ADD, graph_cast(x, sums->is.dtype), sums, NULL), x->is.dtype);
    }
    return CALL(t, "where", value_of(view_node(&named)), value_of(changed), value_of(x));
}

static struct value build_one_hot(struct trace *t, const struct value *args) {
    struct extent classes = extent_from(t, args[1]);
    if (classes.capacity < 0) trace_fail(t, ERR_ARGUMENT, "classes must not be negative");
    struct view labels = view_of(trace_indices(t, args[0], classes, true).node);
    struct extents extents = value_extents(t, args[0]);
    int axis = (int)labels.shape.rank;
    view_insert_axis(&labels, axis, classes.capacity, 0);
    extents_insert(t, &extents, axis, classes);
    struct node *spread = view_node(&labels);
    struct node *hot = graph_map(F_EQUAL, spread, graph_positions(&t->graph, &labels.shape, axis), NULL);
    return value_with(t, value_of(graph_cast(hot, arg_dtype(t, args[2]))), &extents);
}

#define SCATTER "{\"x\": [0, 0, 0], \"indices\": [2, 0, 2], \"values\": [1, 2, 3]}"

const struct op_row indexing_ops[] = {
    {"take", "x, indices, axis: int = None",
     "The slices of x at the indices along the axis, or its flat elements there.",
     "{\"x\": [10, 20, 30], \"indices\": [2, 0]}", .build = build_take, .padded = padded_by_builder},
    {"take_along_axis", "x, indices, axis: int = -1",
     "For each line of x along the axis, its elements at that line's indices.",
     "{\"x\": [[1, 2], [3, 4]], \"indices\": [[1], [0]]}", .build = build_take_along_axis,
     .padded = padded_by_builder},
    {"index_add", "x, indices, values, axis: int = 0",
     "x with the values added to its slices at the indices, which may repeat.", SCATTER,
     .build = build_index_add, .padded = padded_by_builder},
    {"index_copy", "x, indices, values, axis: int = 0",
     "x with its slices at the indices replaced; of repeated indices, the last is copied.", SCATTER,
     .build = build_index_copy, .padded = padded_by_builder},
    {"one_hot", "indices, classes: whole, dtype: dtype = 'float32'",
     "A new last axis, with 1 at each class label and 0 elsewhere.", "{\"indices\": [2, 0], \"classes\": 3}",
     .build = build_one_hot, .padded = padded_by_builder},
    {"_scatter_by_sorting", "x, indices, values, adds: flag", .build = build_scatter_by_sorting},
    {0},
};
