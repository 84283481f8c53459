/* x[...], with NumPy's meaning. Integers and slices make a view; index tensors and masks make one gather. */
#include "kernels/trace/subscript.h"

#include <stdio.h>

/* The index tensors of one subscript, and the axes of the view that they choose along. */
struct choice {
    struct value indices[MAX_RANK];
    int axes[MAX_RANK], count;
    struct placement placement;
};

static noreturn void refuse_empty_axis(struct trace *t) {
    trace_fail(t, ERR_INDEX, "no index is in range for an empty axis");
}

static struct check range_check(struct extent extent, bool are_labels) {
    struct check check = {ERR_INDEX, are_labels ? "label" : "index"};
    const char *opening = are_labels ? "is out of range for " : "is out of range for an axis of ",
               *ending = are_labels ? " classes" : "";
    if (extent.length) {
        snprintf(check.complaint, sizeof check.complaint, "%s", opening);
        check.ending = ending;
        check.bound = extent.length->cell;
    } else {
        snprintf(check.complaint, sizeof check.complaint, "%s%lld%s", opening, (long long)extent.capacity,
                 ending);
    }
    return check;
}

struct value trace_indices(struct trace *t, struct value indices, struct extent extent, bool are_labels) {
    struct node *given = value_integers(t, indices, DT_I64, are_labels ? "labels" : "indices");
    if (!extent.capacity && node_count(given)) refuse_empty_axis(t);
    struct value length = extent_length(t, extent), zero = value_from_int(t, 0),
                 least = are_labels ? zero : scalar_combine(t, F_SUBTRACT, zero, length);
    struct node *end = view_broadcast(value_tensor(t, length), &given->is.shape),
                *start = view_broadcast(value_tensor(t, least), &given->is.shape);
    struct node *checked =
        graph_check(given, graph_map(F_IN_RANGE, given, start, end), range_check(extent, are_labels));
    return value_like(t, are_labels ? checked : graph_map(F_FROM_END, checked, end, NULL), indices);
}

struct value trace_indices_into(struct trace *t, struct value indices, struct value x, int axis) {
    struct extents extents = value_extents(t, x);
    bool result_is_empty = false;
    for (int other = 0; other < extents.rank; other++)
        result_is_empty |= other != axis && !extents.axis[other].capacity;
    return result_is_empty ? value_like(t, value_integers(t, indices, DT_I64, "indices"), indices)
                           : trace_indices(t, indices, extents.axis[axis], false);
}

static void insert_axes_of(struct trace *t, struct extents *extents, int axis, struct value indices) {
    indices.uncounted = NULL; /* its capacity will do */
    struct extents own = value_extents(t, indices);
    for (int i = 0; i < own.rank; i++) extents_insert(t, extents, axis + i, own.axis[i]);
}

struct extents trace_taken(struct trace *t, struct value x, struct value indices, int axis) {
    struct extents extents = value_extents(t, x);
    extents_remove(&extents, axis);
    insert_axes_of(t, &extents, axis, indices);
    return extents;
}

/* Gathers from a view that lacks the chosen axes, with the axes of the indices put in at `axis`. */
static struct node *gather_at(struct view from, struct node *indices, int axis, int64_t step) {
    struct view spread = view_of(indices);
    for (int i = 0; i < indices->is.shape.rank; i++)
        view_insert_axis(&from, axis + i, indices->is.shape.dim[i], 0);
    while (spread.shape.rank < from.shape.rank - axis)
        view_insert_axis(&spread, (int)spread.shape.rank, 1, 0);
    graph_check_shape(indices->graph, &from.shape);
    indices = view_broadcast(view_node(&spread), &from.shape);
    bool is_flat = step == 1 && !from.layout.offset && from.shape.rank == 1 && !from.layout.stride[0];
    struct node *chosen = is_flat ? expand_elements(indices, from.source) : NULL;
    return chosen ? chosen : graph_gather(&from, indices, step, 0);
}

struct node *trace_take(struct node *x, struct node *indices, int axis) {
    struct view from = view_of(x);
    int64_t step = from.layout.stride[axis];
    view_remove_axis(&from, axis);
    return gather_at(from, indices, axis, step);
}

struct value trace_take_along(struct trace *t, struct value x, struct value given, int axis) {
    struct extents lines = value_extents(t, x), own = value_extents(t, given);
    struct extent along = lines.axis[axis];
    lines.axis[axis] = (struct extent){1};
    struct extents result = lines = extents_broadcast(t, &lines, &own);
    lines.axis[axis] = along;
    struct node *source = value_conform(t, x, &lines).node, *indices = value_conform(t, given, &result).node;
    struct shape others = source->is.shape, shape;
    others.dim[axis] = 1;
    if (indices->is.shape.rank != others.rank || !shape_broadcast(&others, &indices->is.shape, &shape))
        trace_fail(t, ERR_SHAPE, "indices of shape %s must match x's shape %s except along the axis",
                   SHAPE_TEXT(&indices->is.shape), SHAPE_TEXT(&source->is.shape));
    others = shape;
    others.dim[axis] = along.capacity;
    return value_with(
        t, value_of(graph_take_along(view_broadcast(source, &others), view_broadcast(indices, &shape), axis)),
        &result);
}

bool subscript_is_mask(struct trace *t, struct value subscript) {
    if (subscript.kind < VALUE_SCALAR) return false;
    struct description description = value_describe(t, subscript);
    return description.type.dtype == DT_NONE ? description.kind == NUMBER_BOOL
                                             : description.type.dtype == DT_BOOL;
}

static int axes_taken(struct trace *t, struct value subscript) {
    if (subscript.kind == VALUE_NONE || subscript.kind == VALUE_ELLIPSIS) return 0;
    if (subscript.kind == VALUE_STRING) trace_fail(t, ERR_ARGUMENT, "a string is not an index");
    if (subscript.kind == VALUE_LIST && subscript.list->is_tuple)
        trace_fail(t, ERR_ARGUMENT, "a tuple is not an index; write x[i, j], or a list of indices");
    if (!subscript_is_mask(t, subscript)) return 1;
    int64_t rank = value_describe(t, subscript).type.shape.rank;
    if (!rank) trace_fail(t, ERR_ARGUMENT, "a mask needs at least one axis");
    return (int)rank;
}

int subscript_spare_axes(struct trace *t, struct value x, const struct value *subscripts, int count) {
    int spare_axes = (int)x.node->is.shape.rank, ellipses = 0;
    for (int i = 0; i < count; i++) {
        spare_axes -= axes_taken(t, subscripts[i]);
        ellipses += subscripts[i].kind == VALUE_ELLIPSIS;
    }
    if (spare_axes < 0)
        trace_fail(t, ERR_ARGUMENT, "too many indices for shape %s", SHAPE_TEXT(&x.node->is.shape));
    if (ellipses > 1) trace_fail(t, ERR_ARGUMENT, "a subscript may hold ... only once");
    return spare_axes;
}

void placement_note(struct placement *placement, struct value subscript, int axis) {
    bool chooses = subscript.kind >= VALUE_SCALAR;
    if (chooses && !placement->has_begun) placement->axis = axis;
    if (chooses && placement->is_interrupted) placement->axis = 0;
    placement->is_interrupted |= !chooses && placement->has_begun;
    placement->has_begun |= chooses;
}

int64_t subscript_position(struct trace *t, struct value subscript, int64_t extent) {
    int64_t index = value_pin_int(t, subscript, "an index");
    if (index < -extent || index >= extent)
        trace_fail(t, ERR_INDEX, "index %lld is out of range for an axis of %lld", (long long)index,
                   (long long)extent);
    return index < 0 ? index + extent : index;
}

/* Merges the axes under a mask into one, along which the mask's flat positions then choose. Those never fall
 * in the padding, and the other axes have none. */
static struct value merge_masked_axes(struct trace *t, struct value x, int axis, struct value *mask) {
    struct extents extents = value_extents(t, x), own = value_extents(t, *mask);
    for (int i = 0; i < extents.rank; i++)
        extents.axis[i] = i < axis || i >= axis + own.rank
                              ? extent_tied(t, extents.axis[i])
                              : extent_agree(t, extents.axis[i], own.axis[i - axis]);
    struct node *whole = value_with(t, x, &extents).node;
    struct extents up_to_its_end = extents;
    up_to_its_end.rank = axis + own.rank;
    *mask = value_conform(t, *mask, &up_to_its_end);
    own = value_extents(t, *mask);
    *mask = value_of(extents_clear(t, value_tensor(t, *mask), &own, ALL_AXES));

    const struct shape *shape = &mask->node->is.shape;
    struct view merged = view_of(whole);
    for (int i = 0; i < shape->rank; i++) {
        if (merged.shape.dim[axis] != shape->dim[i])
            trace_fail(t, ERR_SHAPE, "a mask of shape %s does not fit shape %s", SHAPE_TEXT(shape),
                       SHAPE_TEXT(&whole->is.shape));
        view_remove_axis(&merged, axis);
    }
    view_insert_axis(&merged, axis, shape_count(shape), 0);
    return value_of(view_reshape(whole, &merged.shape));
}

bool subscript_is_fixed(struct trace *t, struct value index, struct extent extent) {
    if (index.kind != VALUE_SCALAR || index.scalar->cell >= 0) return false;
    if (!extent.length) return true;
    int64_t at = value_pin_int(t, index, "an index");
    if (!scalar_decide(t, value_from_int(t, at < 0 ? ~at : at), F_LESS, extent_length(t, extent)))
        lengths_refuse(t);
    return at >= 0;
}

/* Applies one subscript at *axis, and moves that past it. */
static struct value apply_subscript(struct trace *t, struct value x, struct value subscript, int *axis,
                                    struct choice *choice) {
    struct view view = view_of(x.node);
    struct extents extents = value_extents(t, x);
    if (subscript.kind == VALUE_NONE) {
        view_insert_axis(&view, *axis, 1, 0);
        extents_insert(t, &extents, (*axis)++, (struct extent){1});
        return value_with(t, value_of(view_node(&view)), &extents);
    }
    if (subscript.kind == VALUE_SLICE) return trace_slice(t, x, (*axis)++, subscript.list->items);
    if (subscript_is_fixed(t, subscript, extents.axis[*axis]))
        return trace_slice_at(t, x, *axis, subscript_position(t, subscript, view.shape.dim[*axis]));
    if (subscript_is_mask(t, subscript)) {
        x = merge_masked_axes(t, x, *axis, &subscript);
        choice->indices[choice->count] = trace_nonzero(t, subscript.node);
    } else { /* a scalar input is data too, so that requests for different rows can run as one */
        choice->indices[choice->count] = trace_indices_into(t, subscript, x, *axis);
    }
    choice->axes[choice->count++] = (*axis)++;
    return x;
}

static struct value apply_choice(struct trace *t, struct value x, const struct choice *choice) {
    struct view from = view_of(x.node);
    struct extents extents = value_extents(t, x);
    int axis = choice->placement.axis;
    struct value chosen = choice->indices[0];
    int64_t step = from.layout.stride[choice->axes[0]];
    if (choice->count > 1) { /* together they make one offset */
        chosen = value_from_int(t, 0);
        for (int i = 0; i < choice->count; i++)
            chosen = CALL(t, "add", chosen,
                          CALL(t, "multiply", choice->indices[i],
                               value_from_int(t, from.layout.stride[choice->axes[i]])));
        step = 1;
    }
    if (chosen.uncounted && axis) trace_await_counts(t);
    for (int i = choice->count; i--;) {
        view_remove_axis(&from, choice->axes[i]);
        extents_remove(&extents, choice->axes[i]);
    }
    insert_axes_of(t, &extents, axis, chosen);
    chosen.node = gather_at(from, chosen.node, axis, step);
    if (!node_count(x.node) && node_count(chosen.node)) refuse_empty_axis(t);
    return value_with(t, chosen, &extents);
}

struct value trace_slice_list(struct trace *t, const struct list *list, struct value subscript) {
    for (int i = 0; i < subscript.list->count; i++)
        if (scalar_varies(subscript.list->items[i])) scalar_pin(t, subscript.list->items[i].scalar);
    struct view kept =
        view_of(trace_slice(t, value_of(graph_iota(&t->graph, list->count)), 0, subscript.list->items).node);
    struct value *items = TRACE_ARRAY(t, kept.shape.dim[0], struct value);
    for (int64_t i = 0; i < kept.shape.dim[0]; i++)
        items[i] = list->items[kept.layout.offset + i * kept.layout.stride[0]];
    struct value part = value_from_items(t, items, (int)kept.shape.dim[0]);
    part.list->is_shape = list->is_shape;
    return part;
}

struct value trace_subscript(struct trace *t, struct value indexed, const struct value *subscripts,
                             int count) {
    if (indexed.kind == VALUE_LIST && count == 1 &&
        (subscripts[0].kind == VALUE_SCALAR ||
         (subscripts[0].kind == VALUE_SLICE && indexed.list->count <= MAX_RANK)))
        return subscripts->kind == VALUE_SLICE
                   ? trace_slice_list(t, indexed.list, *subscripts)
                   : indexed.list->items[subscript_position(t, *subscripts, indexed.list->count)];
    struct value x = value_as_tensor(t, indexed);
    int spare_axes = subscript_spare_axes(t, x, subscripts, count);
    struct choice choice = {0};
    for (int i = 0, axis = 0; i < count; i++) {
        placement_note(&choice.placement, subscripts[i], axis);
        if (subscripts[i].kind == VALUE_ELLIPSIS)
            axis += spare_axes;
        else
            x = apply_subscript(t, x, subscripts[i], &axis, &choice);
    }
    return choice.count ? apply_choice(t, x, &choice) : x;
}
