#include "kernels/trace/region.h"

#include "kernels/trace/subscript.h"

enum { NEW_AXIS = -1 };

/* A region while its subscripts are being read. */
struct reckoning {
    struct region region;
    struct extents whole;
    /* What the subscripts would read, but for the index tensors' axes, and the tensor's axis behind each. */
    struct extents read;
    int behind[MAX_RANK];
    struct placement placement;
    struct value masks[MAX_RANK]; /* at their first axes */
    int choosers;                 /* index tensors and masks */
};

static void add_read_axis(struct trace *t, struct reckoning *s, int behind, struct extent extent) {
    extents_insert(t, &s->read, s->read.rank, extent);
    s->behind[s->read.rank - 1] = behind;
}

static void add_slice(struct trace *t, struct reckoning *s, int axis, struct slice slice) {
    struct extent all = s->whole.axis[axis];
    s->region.slices[axis] = slice;
    if (!slice_is_view(slice) || arg_int(slice.start) || slice.step != 1 ||
        !scalar_decide(t, extent_length(t, slice.extent), F_EQUAL, extent_length(t, all)))
        s->region.sliced |= 1U << axis;
}

static void add_index(struct trace *t, struct reckoning *s, struct value x, int axis, struct value index) {
    struct extent all = s->whole.axis[axis];
    index = subscript_is_fixed(t, index, all) ? value_from_int(t, subscript_position(t, index, all.capacity))
                                              : trace_indices_into(t, index, x, axis);
    if (index.kind == VALUE_SCALAR || !index.node->is.shape.rank) {
        s->region.slices[axis] = (struct slice){index, 1, {1}};
        s->region.sliced |= 1U << axis;
    } else {
        s->region.indices[axis] = index;
        s->region.chosen |= 1U << axis;
        s->choosers++;
    }
}

/* Returns the number of axes that it covers. */
static int add_mask(struct trace *t, struct reckoning *s, int axis, struct value mask) {
    struct extents own = value_extents(t, mask);
    struct shape given = extents_shape(&own), shape = extents_shape(&s->whole);
    for (int i = 0; i < own.rank; i++) {
        struct extent agreed = extent_agree(t, s->whole.axis[axis + i], own.axis[i]);
        if (!own.axis[i].length && own.axis[i].capacity != agreed.capacity)
            trace_fail(t, ERR_SHAPE, "a mask of shape %s does not fit shape %s", SHAPE_TEXT(&given),
                       SHAPE_TEXT(&shape));
        own.axis[i] = agreed;
    }
    s->masks[axis] = value_as_tensor(t, value_conform(t, mask, &own));
    s->choosers++;
    return own.rank;
}

static void survey_subscripts(struct trace *t, struct reckoning *s, struct value x,
                              const struct value *subscripts, int count) {
    int spare_axes = subscript_spare_axes(t, x, subscripts, count), axis = 0;
    for (const struct value *subscript = subscripts; subscript < subscripts + count; subscript++) {
        placement_note(&s->placement, *subscript, s->read.rank);
        if (subscript->kind == VALUE_NONE) {
            add_read_axis(t, s, NEW_AXIS, (struct extent){1});
        } else if (subscript->kind == VALUE_ELLIPSIS) {
            for (int end = axis + spare_axes; axis < end; axis++)
                add_read_axis(t, s, axis, s->whole.axis[axis]);
        } else if (subscript->kind == VALUE_SLICE) {
            add_slice(t, s, axis, slice_between(t, s->whole.axis[axis], subscript->list->items));
            add_read_axis(t, s, axis, s->region.slices[axis].extent);
            axis++;
        } else if (subscript_is_mask(t, *subscript)) {
            axis += add_mask(t, s, axis, *subscript);
        } else {
            add_index(t, s, x, axis++, *subscript);
        }
    }
    for (; axis < s->whole.rank; axis++) add_read_axis(t, s, axis, s->whole.axis[axis]);
}

/* A lone mask needs no count if each element that it chooses gets the same value. */
static bool keep_mask(struct trace *t, struct reckoning *s, struct value assigned) {
    struct extents own = value_extents(t, assigned);
    int facing = own.rank - (s->read.rank - s->placement.axis) - 1, axis = 0;
    if (s->choosers != 1 || s->region.chosen || (facing >= 0 && own.axis[facing].capacity != 1)) return false;
    while (!s->masks[axis].kind) axis++;
    struct view view = view_of(s->masks[axis].node);
    struct extents extents = value_extents(t, s->masks[axis]);
    while (axis + extents.rank < s->whole.rank) {
        view_insert_axis(&view, extents.rank, 1, 0);
        extents_insert(t, &extents, extents.rank, (struct extent){1});
    }
    s->region.mask = value_with(t, value_of(view_node(&view)), &extents);
    return true;
}

static void turn_mask_into_indices(struct trace *t, struct region *region, int first, struct value mask) {
    struct extents own = value_extents(t, mask);
    struct value rest = trace_nonzero(t, extents_clear(t, mask.node, &own, ALL_AXES));
    for (int i = own.rank; i--;) {
        struct value extent = value_from_int(t, own.axis[i].capacity);
        region->indices[first + i] = i ? CALL(t, "remainder", rest, extent) : rest;
        region->chosen |= 1U << (first + i);
        if (i) rest = CALL(t, "floor_divide", rest, extent);
    }
}

/* Makes vectors of the indices, and returns the extents that they broadcast to. */
static struct extents flatten_indices(struct trace *t, struct region *region) {
    struct extents all = {0};
    struct shape shape = {0};
    for (int axis = 0; axis < MAX_RANK; axis++) {
        if (!(region->chosen >> axis & 1)) continue;
        struct extents own = value_extents(t, region->indices[axis]);
        if (!extents_padded_axes(&own))
            shape = trace_broadcast(t, &shape, &region->indices[axis].node->is.shape);
        all = extents_broadcast(t, &all, &own);
    }
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (region->chosen >> axis & 1)
            region->indices[axis] = lengths_flatten(t, lengths_broadcast_to(t, region->indices[axis], all));
    return all;
}

/* As in NumPy, the value may have more axes than its place, if their extents are 1. */
static struct value fit(struct trace *t, struct value assigned, const struct extents *read) {
    struct shape given = assigned.node->is.shape, wanted = extents_shape(read), both;
    while (assigned.node->is.shape.rank > read->rank && assigned.node->is.shape.dim[0] == 1)
        assigned = trace_slice_at(t, assigned, 0, 0);
    if (!value_is_padded(assigned) && !extents_padded_axes(read) &&
        !(shape_broadcast(&assigned.node->is.shape, &wanted, &both) && shape_equal(&both, &wanted)))
        trace_fail(t, ERR_SHAPE, "a value of shape %s cannot be assigned to elements of shape %s",
                   SHAPE_TEXT(&given), SHAPE_TEXT(&wanted));
    return lengths_broadcast_to(t, assigned, *read);
}

/* From the axes that would be read to the tensor's own. */
static struct value arrange(struct trace *t, const struct reckoning *s, struct value value) {
    struct view from = view_of(value.node), to = {from.source, {s->whole.rank}, {from.layout.offset}};
    struct extents own = value_extents(t, value), extents = {s->whole.rank};
    for (int axis = 0; axis < extents.rank; axis++) extents.axis[axis].capacity = 1;
    for (int i = 0; i < own.rank; i++) {
        if (s->behind[i] == NEW_AXIS) continue;
        extents.axis[s->behind[i]] = own.axis[i];
        to.layout.stride[s->behind[i]] = from.layout.stride[i];
    }
    to.shape = extents_shape(&extents);
    return value_with(t, value_of(view_node(&to)), &extents);
}

static void insert_read_axis(struct trace *t, struct reckoning *s, int behind, struct extent extent) {
    add_read_axis(t, s, behind, extent);
    extents_move(&s->read, s->read.rank - 1, s->placement.axis);
    for (int i = s->read.rank - 1; i > s->placement.axis; i--) s->behind[i] = s->behind[i - 1];
    s->behind[s->placement.axis] = behind;
}

/* The value, with a single axis for the indices. */
static struct value fit_to_indices(struct trace *t, struct reckoning *s, struct value assigned) {
    for (int axis = 0; axis < s->whole.rank; axis++)
        if (s->masks[axis].kind) turn_mask_into_indices(t, &s->region, axis, s->masks[axis]);
    struct extents own = flatten_indices(t, &s->region), read = s->read;
    for (int i = 0; i < own.rank; i++) extents_insert(t, &read, s->placement.axis + i, own.axis[i]);
    int first = first_axis_of(s->region.chosen);
    insert_read_axis(t, s, first, value_extents(t, s->region.indices[first]).axis[0]);
    assigned = fit(t, assigned, &read);
    if (own.rank == 1) return assigned;
    return lengths_broadcast_to(t, CALL(t, "reshape", assigned, value_from_extents(t, &s->read)), s->read);
}

struct region region_of(struct trace *t, struct value x, const struct value *subscripts, int count,
                        struct value assigned) {
    struct reckoning s = {.whole = value_extents(t, x)};
    survey_subscripts(t, &s, x, subscripts, count);
    if (keep_mask(t, &s, assigned)) insert_read_axis(t, &s, NEW_AXIS, (struct extent){1});
    assigned =
        s.choosers && !s.region.mask.kind ? fit_to_indices(t, &s, assigned) : fit(t, assigned, &s.read);
    s.region.value = arrange(t, &s, assigned);
    struct extents agreed = value_extents(t, s.region.value);
    for (int axis = 0; axis < agreed.rank; axis++) {
        s.region.slices[axis].extent = agreed.axis[axis];
        if (s.region.chosen >> axis & 1)
            s.region.indices[axis] =
                value_with(t, s.region.indices[axis],
                           &(struct extents){1, {agreed.axis[first_axis_of(s.region.chosen)]}});
    }
    return s.region;
}

struct value region_chosen_positions(struct trace *t, const struct region *region,
                                     const struct shape *shape) {
    int first = first_axis_of(region->chosen);
    struct value positions = region->indices[first];
    for (int axis = first + 1; axis < shape->rank; axis++)
        if (region->chosen >> axis & 1)
            positions = CALL(t, "add", CALL(t, "multiply", positions, value_from_int(t, shape->dim[axis])),
                             region->indices[axis]);
    return positions;
}
