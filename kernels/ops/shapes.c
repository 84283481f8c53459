#include "kernels/trace/trace.h"

/* What a -1 stands for. It follows the lengths only if the other extents do not account for them all. */
static struct value open_extent(struct trace *t, const struct extents *own, const struct list *shape,
                                int open) {
    struct value others = value_from_int(t, 1);
    int unaccounted = __builtin_popcount(extents_padded_axes(own));
    for (int axis = 0; axis < shape->count; axis++) {
        if (axis == open) continue;
        others = scalar_combine(t, F_MULTIPLY, others, shape->items[axis]);
        unaccounted -= scalar_varies(shape->items[axis]);
    }
    struct value rest = scalar_combine(t, F_FLOOR_DIVIDE, extents_count(t, own, ALL_AXES), others);
    return unaccounted > 0 ? rest : value_from_int(t, scalar_guard(t, rest));
}

static struct value padded_reshape(struct trace *t, const struct op *op, struct value *args) {
    struct value x = value_as_tensor(t, args[0]), wanted[MAX_RANK];
    struct extents own = value_extents(t, x);
    const struct list *shape = args[1].list;
    if (!node_count(x.node)) return op->row.build(t, (struct value[]){value_tied(t, x, ALL_AXES), args[1]});
    for (int axis = 0; axis < shape->count; axis++) {
        bool is_open = !scalar_varies(shape->items[axis]) && arg_int(shape->items[axis]) == -1;
        wanted[axis] = is_open ? open_extent(t, &own, shape, axis) : shape->items[axis];
        if (arg_int(wanted[axis]) < 1) lengths_refuse(t);
    }
    return lengths_reshape(t, x, wanted, shape->count);
}

static struct value build_reshape(struct trace *t, const struct value *args) {
    struct node *x = value_tensor(t, args[0]);
    struct shape given = value_pin_ints(t, args[1], "shape"), shape = given;
    int64_t *open = NULL;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dim[axis] >= 0) continue;
        if (open || shape.dim[axis] != -1)
            trace_fail(t, ERR_ARGUMENT, "shape %s may have one -1, and no other negative extent",
                       SHAPE_TEXT(&given));
        open = &shape.dim[axis];
        *open = 1;
    }
    bool fits = shape_valid(&shape) && !(open && !shape_count(&shape));
    if (fits && open) *open = node_count(x) / shape_count(&shape);
    if (!fits || shape_count(&shape) != node_count(x))
        trace_fail(t, ERR_SHAPE, "the %lld elements of shape %s do not fill shape %s",
                   (long long)node_count(x), SHAPE_TEXT(&x->is.shape), SHAPE_TEXT(&given));
    return value_of(view_reshape(x, &shape));
}

static struct value build_transpose(struct trace *t, const struct value *args) {
    struct node *x = value_tensor(t, args[0]);
    int rank = (int)x->is.shape.rank, order[MAX_RANK];
    if (value_axes(t, args[1], rank) != (1U << rank) - 1)
        trace_fail(t, ERR_ARGUMENT, "axes must name each of the %d axes once", rank);
    struct extents before = value_extents(t, args[0]), after = before;
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = args[1].kind == VALUE_NONE ? rank - 1 - axis
                                                 : trace_axis(t, arg_int(args[1].list->items[axis]), rank);
        after.axis[axis] = before.axis[order[axis]];
    }
    return value_with(t, value_of(view_permute(x, order)), &after);
}

static struct value build_broadcast_to(struct trace *t, const struct value *args) {
    return lengths_broadcast_to(t, args[0], arg_extents(t, args[1]));
}

static struct value build_expand_dims(struct trace *t, const struct value *args) {
    struct view view = view_of(value_tensor(t, args[0]));
    int rank = (int)view.shape.rank + args[1].list->count;
    unsigned axes = value_axes(t, args[1], rank);
    struct extents extents = value_extents(t, args[0]);
    for (int axis = 0; axis < rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        view_insert_axis(&view, axis, 1, 0);
        extents_insert(t, &extents, axis, (struct extent){1});
    }
    return value_with(t, value_of(view_node(&view)), &extents);
}

static struct value build_squeeze(struct trace *t, const struct value *args) {
    struct view view = view_of(value_tensor(t, args[0]));
    unsigned axes = value_axes(t, args[1], view.shape.rank);
    struct extents extents = value_extents(t, args[0]);
    for (int axis = (int)view.shape.rank; axis--;) {
        if (!(axes >> axis & 1)) continue;
        if (view.shape.dim[axis] == 1) {
            view_remove_axis(&view, axis);
            extents_remove(&extents, axis);
        } else if (args[1].kind != VALUE_NONE) {
            trace_fail(t, ERR_SHAPE, "axis %d has extent %lld, not 1", axis, (long long)view.shape.dim[axis]);
        }
    }
    return value_with(t, value_of(view_node(&view)), &extents);
}

static struct value build_flip(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]),
                 backwards[] = {{VALUE_NONE}, {VALUE_NONE}, value_from_int(t, -1)};
    unsigned axes = value_axes(t, args[1], x.node->is.shape.rank);
    for (int axis = 0; axis < x.node->is.shape.rank; axis++)
        if (axes >> axis & 1) x = trace_slice(t, x, axis, backwards);
    return x;
}

/* Joining ids to floats would change them silently. */
static void refuse_mixed_kinds(struct trace *t, const struct list *tensors) {
    enum dtype integer = DT_NONE, real = DT_NONE;
    for (int i = 0; i < tensors->count; i++) {
        enum dtype dtype = value_describe(t, tensors->items[i]).type.dtype;
        if (dtype != DT_NONE && dtype != DT_BOOL) *(dtype_is_inexact(dtype) ? &real : &integer) = dtype;
    }
    if (integer != DT_NONE && real != DT_NONE)
        trace_fail(t, ERR_DTYPE, "%s and %s do not mix; convert one with astype", dtype_name(integer),
                   dtype_name(real));
}

/* What all the pieces have, except along the axis. */
static struct extents common_extents(struct trace *t, const struct list *tensors, int axis) {
    struct extents common = value_extents(t, tensors->items[0]);
    for (int i = 1; tensors->has_padding && i < tensors->count; i++) {
        struct extents own = value_extents(t, tensors->items[i]);
        if (own.rank != common.rank) lengths_refuse(t);
        for (int other = 0; other < own.rank; other++)
            if (other != axis) common.axis[other] = extent_agree(t, common.axis[other], own.axis[other]);
    }
    return common;
}

static struct value join(struct trace *t, const struct value *args, bool new_axis) {
    const struct list *tensors = args[0].list;
    refuse_mixed_kinds(t, tensors);
    struct reading as = value_common(t, tensors->items, tensors->count);
    struct value *pieces = TRACE_ARRAY(t, tensors->count, struct value);
    int axis = trace_axis(t, arg_int(args[1]), value_extents(t, tensors->items[0]).rank + new_axis);
    struct extents common = common_extents(t, tensors, new_axis ? -1 : axis);
    struct shape first = extents_shape(&common);
    for (int i = 0; i < tensors->count; i++) {
        struct extents wanted = common;
        if (!new_axis) wanted.axis[axis] = value_extents(t, tensors->items[i]).axis[axis];
        struct view piece = view_of(value_cast(t, value_conform(t, tensors->items[i], &wanted), as));
        struct shape shape = extents_shape(&wanted);
        if (!shape_equal(&piece.shape, &shape))
            trace_fail(t, ERR_SHAPE, "shapes %s and %s must be equal%s", SHAPE_TEXT(&first),
                       SHAPE_TEXT(&piece.shape), new_axis ? "" : " except along the axis");
        if (new_axis) view_insert_axis(&piece, axis, 1, 0);
        if (new_axis) extents_insert(t, &wanted, axis, (struct extent){1});
        pieces[i] = value_with(t, value_of(view_node(&piece)), &wanted);
    }
    return append_concat(t, new_axis ? NULL : tensors->items[0].append, pieces, tensors->count, axis);
}

static struct value build_concat(struct trace *t, const struct value *args) {
    return join(t, args, false);
}

static struct value build_stack(struct trace *t, const struct value *args) {
    return join(t, args, true);
}

static struct value build_unstack(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]);
    int rank = (int)x.node->is.shape.rank, axis = trace_axis(t, arg_int(args[1]), rank);
    x = value_fixed(t, x, 1U << axis);
    int64_t count = x.node->is.shape.dim[axis];
    trace_charge(t, count);
    struct value *slices = TRACE_ARRAY(t, count, struct value);
    for (int i = 0; i < count; i++) slices[i] = trace_slice_at(t, x, axis, i);
    return value_from_items(t, slices, (int)count);
}

/* Each element's column less its row. */
static struct value build_diagonals(struct trace *t, const struct value *args) {
    struct shape shape = value_describe(t, args[0]).type.shape;
    int rank = (int)shape.rank;
    if (rank < 2)
        trace_fail(t, ERR_SHAPE, "needs at least two axes, but the shape is %s", SHAPE_TEXT(&shape));
    return value_of(graph_map(F_SUBTRACT, graph_positions(&t->graph, &shape, rank - 1),
                              graph_positions(&t->graph, &shape, rank - 2), NULL));
}

static struct value build_as_strided(struct trace *t, const struct value *args) {
    struct node *x = view_dense(value_tensor(t, args[0]), false);
    struct view view = {node_source(x), arg_shape(t, args[1]), {arg_int(args[3])}};
    struct shape strides = value_pin_ints(t, args[2], "strides");
    if (strides.rank != view.shape.rank)
        trace_fail(t, ERR_ARGUMENT, "shape %s and strides %s differ in length", SHAPE_TEXT(&view.shape),
                   SHAPE_TEXT(&strides));
    int128 lowest = view.layout.offset, highest = lowest;
    for (int axis = 0; axis < strides.rank; axis++) {
        view.layout.stride[axis] = view.shape.dim[axis] > 1 ? strides.dim[axis] : 0;
        *(strides.dim[axis] < 0 ? &lowest : &highest) +=
            (int128)strides.dim[axis] * (view.shape.dim[axis] - 1);
    }
    if (shape_count(&view.shape) && (lowest < 0 || highest >= node_count(x)))
        trace_fail(t, ERR_INDEX, "the view reaches element %.0f, but x has %lld",
                   (double)(lowest < 0 ? lowest : highest), (long long)node_count(x));
    return value_of(view_node(&view));
}

#define MATRIX "{\"x\": [[1, 2, 3], [4, 5, 6]]"

const struct op_row shape_ops[] = {
    {"reshape", "x, shape: ints", "The same elements in another shape, of which one extent may be -1.",
     MATRIX ", \"shape\": [3, -1]}", .build = build_reshape, .padded = padded_reshape},
    {"transpose", "x, axes: ints = None", "The axes in the given order, or reversed.", MATRIX "}",
     .build = build_transpose, .padded = padded_by_builder},
    {"broadcast_to", "x, shape: ints", "x, repeated to fill the shape.", "{\"x\": [1, 2], \"shape\": [2, 2]}",
     .build = build_broadcast_to, .padded = padded_by_builder},
    {"expand_dims", "x, axis: ints", "x with a new axis of extent 1.", "{\"x\": [1, 2], \"axis\": 0}",
     .build = build_expand_dims, .padded = padded_by_builder},
    {"squeeze", "x, axis: ints = None", "x without the named axes of extent 1, or without all of them.",
     "{\"x\": [[1, 2]]}", .build = build_squeeze, .padded = padded_by_builder},
    {"flip", "x, axis: ints = None", "x reversed along the named axes, or along all.",
     MATRIX ", \"axis\": 1}", .build = build_flip, .padded = padded_by_builder},
    {"concat", "tensors: tensors, axis: int = 0", "Joins tensors along an axis that they have.",
     "{\"tensors\": [[1, 2], [3]]}", .build = build_concat, .padded = padded_by_builder},
    {"stack", "tensors: tensors, axis: int = 0", "Joins tensors of one shape along a new axis.",
     "{\"tensors\": [[1, 2], [3, 4]]}", .build = build_stack, .padded = padded_by_builder},
    {"unstack", "x, axis: int = 0", "The slices of x along the axis, to unpack or walk.", MATRIX "}",
     .build = build_unstack, .padded = padded_by_builder, NUMBERED_OUTPUTS},
    {"tril", "x, k: whole = 0", "x with zeros above its kth diagonal.", MATRIX "}",
     "where(_diagonals(x) <= k, x, False)"},
    {"triu", "x, k: whole = 0", "x with zeros below its kth diagonal.", MATRIX "}",
     "where(_diagonals(x) >= k, x, False)"},
    {"as_strided", "x, shape: ints, strides: ints, offset: int = 0",
     "Reads row-major x through strides and an offset, counted in elements.",
     "{\"x\": [1, 2, 3, 4], \"shape\": [3, 2], \"strides\": [1, 1]}", .build = build_as_strided},
    {"_diagonals", "x", .build = build_diagonals, .padded = padded_elementwise},
    {0},
};
