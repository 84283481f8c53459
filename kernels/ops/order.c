#include "kernels/trace/trace.h"

static struct value pair(struct trace *t, struct node *first, struct node *second,
                         const struct extents *extents) {
    struct value both[] = {value_with(t, value_of(first), extents), value_with(t, value_of(second), extents)};
    return value_from_items(t, both, 2);
}

/* The values and the positions of the first few along the axis. */
static struct value ranking(struct trace *t, struct value x, int axis, struct extent few, bool descending) {
    struct extents extents = value_extents(t, x);
    int last = extents.rank - 1;
    int64_t k = few.capacity;
    struct node *rows = view_move_axis(x.node, axis, last),
                *count = extent_count(t, extents.axis[axis], rows->is.per_request);
    extents.axis[axis] = few;
    if (k && k <= MAX_STREAMED_TOP && k < node_row_length(rows)) {
        struct node *positions = view_move_axis(graph_top(rows, k, descending, count), last, axis);
        return pair(t, graph_take_along(x.node, positions, axis), positions, &extents);
    }
    if (count) /* a sort is stable, so the padding also comes after its equals */
        rows = padding_fill(rows, last, count, graph_last_in_order(&t->graph, rows->is.dtype, descending));
    struct sorted sorted = sort_rows(rows, k, descending);
    return pair(t, view_move_axis(sorted.values, last, axis), view_move_axis(sorted.positions, last, axis),
                &extents);
}

static const struct value *whole_ranking(struct trace *t, struct value x, int64_t along, bool descending) {
    struct extents extents = value_extents(t, x);
    int axis = trace_axis(t, along, extents.rank);
    return ranking(t, value_as_tensor(t, x), axis, extents.axis[axis], descending).list->items;
}

static struct value build_argsort(struct trace *t, const struct value *args) {
    return whole_ranking(t, args[0], arg_int(args[1]), arg_int(args[2]))[1];
}

static struct value build_sort(struct trace *t, const struct value *args) {
    return whole_ranking(t, args[0], arg_int(args[1]), arg_int(args[2]))[0];
}

static struct value build_topk(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]);
    int axis = trace_axis(t, arg_int(args[2]), x.node->is.shape.rank);
    struct value length = extent_length(t, value_extents(t, x).axis[axis]);
    int64_t k = arg_int(args[1]);
    if (k < 0 || scalar_decide(t, args[1], F_GREATER, length))
        trace_fail(t, ERR_ARGUMENT, "k is %lld, but must be from 0 to the %lld elements along the axis",
                   (long long)k, (long long)arg_int(length));
    return ranking(t, x, axis, (struct extent){k}, arg_int(args[3]));
}

/* abs(x), unsigned where the least integer would otherwise stay negative. */
static struct value build_magnitude(struct trace *t, const struct value *args) {
    struct node *x = graph_map(F_ABS, value_tensor(t, args[0]), NULL, NULL);
    return value_of(dtype_table[x->is.dtype].kind == KIND_SIGNED ? graph_cast(x, x->is.dtype - DT_I8 + DT_U8)
                                                                 : x);
}

static struct value build_sort_by_key(struct trace *t, const struct value *args) {
    struct extents own = value_extents(t, args[0]), others = value_extents(t, args[1]);
    if (own.rank == 1 && others.rank == 1) *own.axis = extent_agree(t, *own.axis, *others.axis);
    struct value keys = value_as_tensor(t, value_conform(t, args[0], &own));
    struct node *values = value_tensor(t, value_conform(t, args[1], &own));
    if (own.rank != 1 || !shape_equal(&keys.node->is.shape, &values->is.shape))
        trace_fail(t, ERR_SHAPE, "keys and values must be vectors of one length, not shapes %s and %s",
                   SHAPE_TEXT(&keys.node->is.shape), SHAPE_TEXT(&values->is.shape));
    bool by_magnitude = arg_int(args[3]);
    const struct value *sorted =
        whole_ranking(t, by_magnitude ? CALL(t, "_magnitude", keys) : keys, 0, arg_int(args[2]));
    return pair(t, by_magnitude ? trace_take(keys.node, sorted[1].node, 0) : sorted[0].node,
                trace_take(values, sorted[1].node, 0), &own);
}

#define SORTING "x, axis: int = -1, descending: flag = False, *, stable: flag = True"

const struct op_row order_ops[] = {
    {"sort", SORTING, "A sort along the axis, always stable, with NaN last in either direction.",
     "{\"x\": [3, 1, 2]}", .build = build_sort, .padded = padded_by_builder},
    {"argsort", SORTING, "The positions that sort gives its elements from.", "{\"x\": [3, 1, 2]}",
     .build = build_argsort, .padded = padded_by_builder},
    {"topk", "x, k: int, axis: int = -1, largest: flag = True",
     "The k largest or smallest along the axis: best first, the lower index among equals, NaN last.",
     "{\"x\": [3, 9, 1, 7], \"k\": 2}", .build = build_topk, .padded = padded_by_builder,
     .outputs = "values, indices"},
    {"sort_by_key", "keys, values, descending: flag = False, by_magnitude: flag = False",
     "Two vectors in the stable order of the first.", "{\"keys\": [3, 1, 2], \"values\": [30, 10, 20]}",
     .build = build_sort_by_key, .padded = padded_by_builder, .outputs = "keys, values"},
    {"_magnitude", "x", .build = build_magnitude, .padded = padded_elementwise},
    {0},
};
