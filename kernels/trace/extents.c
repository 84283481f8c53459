#include "kernels/trace/extents.h"

#include <string.h>

void lengths_refuse(struct trace *t) {
    trace_fail(t, ERR_SHAPE, "the lengths do not fit");
}

struct value extent_length(struct trace *t, struct extent extent) {
    if (!extent.length) return value_from_int(t, extent.capacity);
    return (struct value){VALUE_SCALAR, .scalar = scalar_root(extent.length)};
}

struct extent extent_within(struct trace *t, struct value length, int64_t capacity) {
    if (!scalar_varies(length) || scalar_decide(t, length, F_LESS, value_from_int(t, 2)))
        return (struct extent){scalar_guard(t, length)};
    return (struct extent){capacity, length.scalar};
}

struct extent extent_from(struct trace *t, struct value scalar) {
    if (!scalar_varies(scalar)) return (struct extent){scalar_guard(t, scalar)};
    int64_t capacity = scalar_bucket(t, scalar, GRAIN_COARSE);
    if (capacity < 0) lengths_refuse(t);
    if (capacity < 2) return (struct extent){capacity};
    capacity = scalar_bucket(t, scalar, GREATER(t->latitude->grain, GRAIN_COARSE));
    return (struct extent){capacity, scalar_varies(scalar) ? scalar.scalar : NULL};
}

struct extent extent_tied(struct trace *t, struct extent extent) {
    if (!extent.length) return extent;
    scalar_pin(t, extent.length);
    return (struct extent){(int64_t)extent.length->number.whole};
}

struct extent extent_fixed(struct trace *t, struct extent extent) {
    struct extent tied = extent_tied(t, extent);
    if (extent.length) scalar_root(extent.length)->pinned.is_inherent = true;
    return tied;
}

struct extent extent_agree(struct trace *t, struct extent a, struct extent b) {
    if (!a.length && !b.length) return a;
    if (a.length && b.length) {
        if (!scalar_decide(t, extent_length(t, a), F_EQUAL, extent_length(t, b))) lengths_refuse(t);
        return (struct extent){LESSER(a.capacity, b.capacity), a.length};
    }
    if (extent_fixed(t, a).capacity != extent_fixed(t, b).capacity) lengths_refuse(t);
    return a.length ? b : a;
}

struct node *extent_count(struct trace *t, struct extent extent, bool per_request) {
    if (!extent.length) return NULL;
    struct scalar *length = scalar_root(extent.length);
    per_request = t->batchable && (per_request || !length->is_shared);
    struct node **count = &length->counts[per_request];
    if (!*count) *count = trace_slot(t, (struct slot){-1, length->cell, {DT_I64}}, per_request);
    (*count)->is_length = true;
    return *count;
}

struct extents extents_exact(const struct shape *shape) {
    struct extents extents = {(int)shape->rank};
    for (int axis = 0; axis < extents.rank; axis++) extents.axis[axis].capacity = shape->dim[axis];
    return extents;
}

struct shape extents_shape(const struct extents *extents) {
    struct shape shape = {extents->rank};
    for (int axis = 0; axis < extents->rank; axis++) shape.dim[axis] = extents->axis[axis].capacity;
    return shape;
}

unsigned extents_padded_axes(const struct extents *extents) {
    unsigned axes = 0;
    for (int axis = 0; axis < extents->rank; axis++) axes |= (unsigned)!!extents->axis[axis].length << axis;
    return axes;
}

void extents_insert(struct trace *t, struct extents *extents, int axis, struct extent extent) {
    if (extents->rank == MAX_RANK)
        trace_fail(t, ERR_ARGUMENT, "the result would have more than %d axes", MAX_RANK);
    memmove(extents->axis + axis + 1, extents->axis + axis, (size_t)(extents->rank++ - axis) * sizeof extent);
    extents->axis[axis] = extent;
}

void extents_remove(struct extents *extents, int axis) {
    memmove(extents->axis + axis, extents->axis + axis + 1,
            (size_t)(--extents->rank - axis) * sizeof *extents->axis);
}

void extents_move(struct extents *extents, int from, int to) {
    struct extent moved = extents->axis[from];
    for (int step = from < to ? 1 : -1; from != to; from += step)
        extents->axis[from] = extents->axis[from + step];
    extents->axis[to] = moved;
}

struct value extents_count(struct trace *t, const struct extents *extents, unsigned axes) {
    struct value count = value_from_int(t, 1);
    for (int axis = 0; axis < extents->rank; axis++)
        if (axes >> axis & 1)
            count = scalar_combine(t, F_MULTIPLY, count, extent_length(t, extents->axis[axis]));
    return count;
}

static bool stretches(struct extent extent) {
    return extent.capacity == 1 && !extent.length;
}

struct extents extents_broadcast(struct trace *t, const struct extents *a, const struct extents *b) {
    struct extents both = a->rank < b->rank ? *b : *a;
    for (int back = 1; back <= LESSER(a->rank, b->rank); back++) {
        struct extent x = a->axis[a->rank - back], y = b->axis[b->rank - back];
        both.axis[both.rank - back] = stretches(x) ? y : stretches(y) ? x : extent_agree(t, x, y);
    }
    return both;
}

struct node *extents_fill(struct trace *t, struct node *x, const struct extents *extents, unsigned axes,
                          struct node *filler) {
    for (int axis = 0; axis < extents->rank; axis++)
        if (axes >> axis & 1 && extents->axis[axis].length)
            x = padding_fill(x, axis, extent_count(t, extents->axis[axis], x->is.per_request), filler);
    return x;
}

struct node *extents_clear(struct trace *t, struct node *x, const struct extents *extents, unsigned axes) {
    if (!(extents_padded_axes(extents) & axes)) return x;
    return extents_fill(t, x, extents, axes, graph_fill(&t->graph, x->is.dtype, 0, RANK_ZERO));
}
