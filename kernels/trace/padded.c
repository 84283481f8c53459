/* Values whose lengths vary, and the rules that many ops share for them. */
#include "kernels/trace/trace.h"

#include <string.h>

struct value value_from_extents(struct trace *t, const struct extents *extents) {
    struct value lengths[MAX_RANK];
    for (int axis = 0; axis < extents->rank; axis++) lengths[axis] = extent_length(t, extents->axis[axis]);
    struct value list = value_from_items(t, lengths, extents->rank);
    list.list->is_shape = true;
    return list;
}

bool value_is_padded(struct value value) {
    if (value.padded) return extents_padded_axes(value.padded);
    return value.kind == VALUE_LIST && value.list->has_padding;
}

struct extents value_extents(struct trace *t, struct value value) {
    struct shape shape = value_describe(t, value).type.shape;
    if (value.padded) return *value.padded;
    return value_is_padded(value) ? *value.list->padded : extents_exact(&shape);
}

struct value value_with(struct trace *t, struct value value, const struct extents *extents) {
    bool is_exact = !extents_padded_axes(extents);
    if (value.kind == VALUE_TENSOR) value.node = value_cut(value.node, extents);
    bool is_plain = is_exact && (value.kind == VALUE_TENSOR || (!value.padded && !value_is_padded(value)));
    value.padded = is_plain ? NULL : memcpy(TRACE_ARRAY(t, 1, struct extents), extents, sizeof *extents);
    return value;
}

struct value value_like(struct trace *t, struct node *node, struct value other) {
    if (!value_is_padded(other)) return value_of(node);
    struct extents extents = value_extents(t, other);
    return value_with(t, value_of(node), &extents);
}

struct value value_as_tensor(struct trace *t, struct value value) {
    return value_like(t, value_tensor(t, value), value);
}

struct value value_bare(struct trace *t, struct value value) {
    if (!value_is_padded(value)) return value;
    struct shape capacities = value_describe(t, value).type.shape;
    struct extents extents = extents_exact(&capacities);
    value.append = NULL;
    return value_with(t, value, &extents);
}

static struct value change_axes(struct trace *t, struct value value, unsigned axes,
                                struct extent (*change)(struct trace *, struct extent)) {
    if (!value_is_padded(value)) return value;
    struct extents extents = value_extents(t, value);
    for (int axis = 0; axis < extents.rank; axis++)
        if (axes >> axis & 1) extents.axis[axis] = change(t, extents.axis[axis]);
    return value_with(t, value, &extents);
}

struct value value_tied(struct trace *t, struct value value, unsigned axes) {
    return change_axes(t, value, axes, extent_tied);
}

struct value value_fixed(struct trace *t, struct value value, unsigned axes) {
    return change_axes(t, value, axes, extent_fixed);
}

struct value value_conform(struct trace *t, struct value value, const struct extents *agreed) {
    if (!value_is_padded(value)) return value;
    struct extents own = value_extents(t, value);
    for (int back = 1; back <= LESSER(own.rank, agreed->rank); back++) {
        struct extent *axis = &own.axis[own.rank - back], wanted = agreed->axis[agreed->rank - back];
        if (!axis->length) continue;
        if (wanted.capacity > axis->capacity) lengths_refuse(t); /* so they cannot have agreed */
        *axis = wanted;
    }
    return value_with(t, value, &own);
}

struct value lengths_reduce(struct trace *t, enum formula formula, struct value x, unsigned axes) {
    if (!x.padded) return value_of(graph_reduce(formula, x.node, axes));
    struct extents kept = *x.padded;
    struct node *neutral = formula == F_ADD || formula == F_MULTIPLY
                               ? graph_number(&t->graph, number_from_whole(formula == F_MULTIPLY),
                                              (struct reading){x.node->is.dtype})
                               : graph_extreme(&t->graph, x.node->is.dtype, formula == F_MINIMUM);
    struct node *filled = extents_fill(t, x.node, &kept, axes, neutral);
    for (int axis = 0; axis < kept.rank; axis++)
        if (axes >> axis & 1) kept.axis[axis] = (struct extent){1};
    return value_with(t, value_of(graph_reduce(formula, filled, axes)), &kept);
}

struct value padded_by_builder(struct trace *t, const struct op *op, struct value *args) {
    return op->row.build(t, args);
}

struct extents lengths_broadcast(struct trace *t, struct value *values, int count) {
    struct extents all = {0};
    bool any_padded = false;
    for (int i = 0; i < count; i++) any_padded |= value_is_padded(values[i]);
    for (int i = 0; any_padded && i < count; i++) {
        if (values[i].kind <= VALUE_SCALAR) continue;
        struct extents own = value_extents(t, values[i]);
        all = extents_broadcast(t, &all, &own);
    }
    for (int i = 0; any_padded && i < count; i++)
        values[i] = value_bare(t, value_conform(t, values[i], &all));
    return all;
}

struct value lengths_broadcast_to(struct trace *t, struct value value, struct extents wanted) {
    struct extents own = value_extents(t, value);
    for (int back = 1; back <= LESSER(own.rank, wanted.rank); back++) {
        struct extent *extent = &wanted.axis[wanted.rank - back];
        if (own.axis[own.rank - back].capacity != 1)
            *extent = extent_agree(t, *extent, own.axis[own.rank - back]);
    }
    struct node *x = value_tensor(t, value_conform(t, value, &wanted));
    struct shape shape = extents_shape(&wanted), both;
    if (!shape_broadcast(&x->is.shape, &shape, &both) || !shape_equal(&both, &shape))
        trace_fail(t, ERR_SHAPE, "shape %s does not broadcast to %s", SHAPE_TEXT(&x->is.shape),
                   SHAPE_TEXT(&shape));
    return value_with(t, value_of(view_broadcast(x, &shape)), &wanted);
}

struct value padded_elementwise(struct trace *t, const struct op *op, struct value *args) {
    struct extents extents = lengths_broadcast(t, args, op->parameter_count);
    return value_with(t, op->row.build(t, args), &extents);
}
