/* Assignment to elements, with NumPy's meaning. Index tensors make a scatter. Slices and masks make a
 * `where`, which fuses with its neighbours, unless a block of values is better written into a copy. */
#include "kernels/trace/region.h"

enum {
    THIN = 8,                    /* a block of less than this part of a tensor */
    FEWEST_FRAMED = 1024 * 1024, /* elements of a block that are not worth copying just to be overwritten */
};

struct change {
    struct region region;
    const struct op *update; /* elementwise, or NULL */
};

static struct value updated(struct trace *t, const struct op *update, struct value old, struct value value) {
    return update ? trace_call(t, update, (struct call){(struct value[]){old, value}, 2}) : value;
}

/* What the old elements become. */
static struct value renewed(struct trace *t, const struct change *change, struct value old,
                            struct value value) {
    value = updated(t, change->update, old, value);
    value = value_like(t, graph_cast(value.node, old.node->is.dtype), value);
    return change->region.mask.kind ? CALL(t, "where", change->region.mask, value, old) : value;
}

static struct value read_slices(struct trace *t, struct value x, const struct region *region) {
    for (int axis = 0; axis < x.node->is.shape.rank; axis++)
        if (region->sliced >> axis & 1) x = slice_read(t, x, axis, region->slices[axis]);
    return x;
}

/* For each position of an axis, its distance from the slice's start in the direction of the step. */
static struct value distances(struct trace *t, struct slice slice, struct node *positions) {
    return slice.step > 0 ? CALL(t, "subtract", value_of(positions), slice.start)
                          : CALL(t, "subtract", slice.start, value_of(positions));
}

static struct node *is_in_slice(struct trace *t, struct slice slice, struct node *positions) {
    if (slice.extent.capacity == 1) return CALL_NODE(t, "equal", value_of(positions), slice.start);
    struct value distance = distances(t, slice, positions), zero = value_from_int(t, 0),
                 step = value_from_int(t, llabs(slice.step));
    struct value inside = CALL(t, "_in_range", distance, zero,
                               scalar_combine(t, F_MULTIPLY, extent_length(t, slice.extent), step));
    if (arg_int(step) == 1) return inside.node;
    return CALL_NODE(t, "logical_and", inside, CALL(t, "equal", CALL(t, "remainder", distance, step), zero));
}

static bool stays_in_source(const struct view *view) {
    int64_t lowest = view->layout.offset, highest = lowest;
    for (int axis = 0; axis < view->shape.rank; axis++)
        *(view->layout.stride[axis] < 0 ? &lowest : &highest) +=
            view->layout.stride[axis] * (view->shape.dim[axis] - 1);
    return lowest >= 0 && highest < node_count(view->source);
}

/* The block, extended along the axis with anything at all. A view does that if its source reaches so far. */
static bool extend_view(struct view *block, int axis, struct slice slice, int64_t extent) {
    struct view wider = *block;
    int64_t *stride = &wider.layout.stride[axis];
    if (wider.shape.dim[axis] == 1) *stride = 0;
    if (*stride && (!slice_is_view(slice) || *stride % slice.step ||
                    extent > node_count(wider.source) / llabs(*stride / slice.step)))
        return false;
    *stride /= slice.step;
    if (*stride) wider.layout.offset -= arg_int(slice.start) * *stride;
    wider.shape.dim[axis] = extent;
    if (!stays_in_source(&wider)) return false;
    *block = wider;
    return true;
}

static struct node *extend(struct trace *t, struct node *block, int axis, struct slice slice,
                           int64_t extent) {
    struct view view = view_of(block);
    if (extend_view(&view, axis, slice, extent)) return view_node(&view);
    struct value at = distances(t, slice, graph_iota(&t->graph, extent));
    if (llabs(slice.step) > 1) at = CALL(t, "floor_divide", at, value_from_int(t, llabs(slice.step)));
    at = CALL(t, "minimum", CALL(t, "maximum", at, value_from_int(t, 0)),
              value_from_int(t, block->is.shape.dim[axis] - 1));
    return trace_take(block, at.node, axis);
}

static struct value select_block(struct trace *t, struct value x, const struct change *change) {
    const struct region *region = &change->region;
    struct extents whole = value_extents(t, x), extents = value_extents(t, region->value);
    struct node *block = region->value.node, *inside = NULL;
    for (int axis = 0; axis < whole.rank; axis++) {
        if (!(region->sliced >> axis & 1)) continue;
        extents.axis[axis] = whole.axis[axis];
        block = extend(t, block, axis, region->slices[axis], whole.axis[axis].capacity);
        struct node *here =
            is_in_slice(t, region->slices[axis], graph_positions(&t->graph, &x.node->is.shape, axis));
        inside = inside ? graph_map(F_LOGICAL_AND, inside, here, NULL) : here;
    }
    struct value changed = renewed(t, change, x, value_with(t, value_of(block), &extents));
    return inside ? CALL(t, "where", value_like(t, inside, x), changed, x) : changed;
}

/* A buffer with x's elements all around the block. Each step is 1. */
static struct node *frame(struct node *x, const struct region *region, bool per_request) {
    struct node_identity blank = {NODE_BLANK, x->is.dtype, .per_request = per_request, x->is.shape,
                                  .serial = x->graph->nodes.count};
    struct node *whole = graph_add(x->graph, blank, NO_INPUTS);
    struct layout dense = layout_dense(&x->is.shape), at = dense;
    for (int axis = 0; axis < x->is.shape.rank; axis++) {
        if (!(region->sliced >> axis & 1)) continue;
        int64_t start = arg_int(region->slices[axis].start), count = region->slices[axis].extent.capacity,
                end = start + count;
        struct layout after = at;
        after.offset += end * at.stride[axis];
        whole = graph_insert(whole, &at, view_slice(x, axis, 0, start, 1));
        whole = graph_insert(whole, &after, view_slice(x, axis, end, x->is.shape.dim[axis] - end, 1));
        at.offset += start * at.stride[axis];
        x = view_slice(x, axis, start, count, 1);
    }
    return whole;
}

static struct value insert_block(struct trace *t, struct value x, const struct change *change) {
    const struct region *region = &change->region;
    struct value block = renewed(t, change, read_slices(t, x, region), region->value);
    struct extents extents = value_extents(t, block), whole = value_extents(t, x);
    for (int axis = 0; axis < whole.rank; axis++)
        if (region->sliced >> axis & 1) extents.axis[axis] = whole.axis[axis];
    struct node *old = value_cut(x.node, &extents);
    struct layout at = layout_dense(&old->is.shape);
    bool is_framed = node_count(block.node) >= FEWEST_FRAMED && !t->has_grad,
         per_request = old->is.per_request || block.node->is.per_request;
    for (int axis = 0; axis < whole.rank; axis++) {
        if (!(region->sliced >> axis & 1)) continue;
        at.offset += arg_int(region->slices[axis].start) * at.stride[axis];
        at.stride[axis] *= region->slices[axis].extent.capacity > 1 ? region->slices[axis].step : 1;
        is_framed &= region->slices[axis].step == 1;
    }
    struct node *buffer = is_framed ? frame(old, region, per_request) : graph_distinct_copy(old, per_request);
    return value_with(t, value_of(graph_insert(buffer, &at, block.node)), &extents);
}

/* A `where` would have to gather such a block. That pays only if it is thin and x is being computed anyway,
 * and never in a gradient, where a gather turns into a sort. */
static bool is_better_inserted(struct trace *t, struct value x, const struct region *region) {
    struct view block = view_of(region->value.node);
    bool varies = false;
    for (int axis = 0; axis < block.shape.rank; axis++) {
        if (!(region->sliced >> axis & 1)) continue;
        if (!slice_is_view(region->slices[axis]) || region->slices[axis].extent.length) return false;
        varies |= block.shape.dim[axis] > 1 && block.layout.stride[axis];
    }
    bool is_computed = node_source(x.node)->is.kind >= NODE_MAP;
    return varies &&
           (t->has_grad || !is_computed || node_count(region->value.node) >= node_count(x.node) / THIN);
}

static struct value change_block(struct trace *t, struct value x, const struct change *change) {
    return (is_better_inserted(t, x, &change->region) ? insert_block : select_block)(t, x, change);
}

/* x with the chosen axes merged into the first of them. The others stay, with extent 1. */
static struct value merge_chosen(struct trace *t, struct value x, unsigned chosen, int *order) {
    struct extents extents = value_extents(t, x);
    int first = first_axis_of(chosen), placed = 0;
    for (int pass = 0; pass < 3; pass++)
        for (int axis = 0; axis < extents.rank; axis++)
            if (pass == (chosen >> axis & 1 ? 1 : axis < first ? 0 : 2)) order[placed++] = axis;
    extents.axis[first].length = NULL;
    for (int axis = first + 1; axis < extents.rank; axis++) {
        if (!(chosen >> axis & 1)) continue;
        extents.axis[first].capacity *= extents.axis[axis].capacity;
        extents.axis[axis] = (struct extent){1};
    }
    struct shape shape = extents_shape(&extents);
    return value_with(t, value_of(view_reshape(view_permute(x.node, order), &shape)), &extents);
}

/* The reverse, for a tensor that had those extents. */
static struct value split_chosen(struct trace *t, struct value merged, unsigned chosen, const int *order,
                                 const struct extents *before) {
    struct extents extents = value_extents(t, merged);
    struct shape turned = {extents.rank};
    int back[MAX_RANK];
    for (int axis = 0; axis < extents.rank; axis++)
        if (chosen >> axis & 1) extents.axis[axis] = before->axis[axis];
    for (int i = 0; i < extents.rank; i++) {
        turned.dim[i] = extents.axis[order[i]].capacity;
        back[order[i]] = i;
    }
    return value_with(t, value_of(view_permute(view_reshape(merged.node, &turned), back)), &extents);
}

static struct value scatter(struct trace *t, struct value x, const struct change *change) {
    const struct region *region = &change->region;
    int order[MAX_RANK], axis = first_axis_of(region->chosen);
    struct value part = read_slices(t, x, region), merged = merge_chosen(t, part, region->chosen, order),
                 at = region_chosen_positions(t, region, &part.node->is.shape);
    struct extents before = value_extents(t, part), taken = trace_taken(t, merged, at, axis);
    struct value old = value_with(t, value_of(trace_take(merged.node, at.node, axis)), &taken);
    merged = trace_scatter(t, merged, axis, at, renewed(t, change, old, region->value), SCATTER_COPY);
    struct change back = {*region};
    back.region.value = split_chosen(t, merged, region->chosen, order, &before);
    return region->sliced ? change_block(t, x, &back) : back.region.value;
}

static struct value apply(struct trace *t, struct value x, const struct change *change) {
    return (change->region.chosen ? scatter : change_block)(t, x, change);
}

/* A change within some slices of a tensor, as a patch makes it. */
struct inner_change {
    struct change change;
    struct extents slices;
    int axis;
};

static struct node *change_slices(struct trace *t, struct node *slices, const void *context) {
    const struct inner_change *inner = context;
    struct shape shape = extents_shape(&inner->slices);
    struct value changed =
        apply(t, value_with(t, value_of(view_reshape(slices, &shape)), &inner->slices), &inner->change);
    struct extent count = inner->slices.axis[inner->axis];
    return count.length ? trace_take(changed.node, lengths_steps(t, count), inner->axis) : changed.node;
}

/* Describes the change by whole slices along its first axis, so that a stored tensor can take it in place. */
static void offer_patch(struct trace *t, struct value x, const struct change *change, struct node *result) {
    const struct region *region = &change->region;
    unsigned axes = region->sliced | region->chosen;
    if (!axes || !trace_may_patch(t, x.node, result)) return;
    struct inner_change *inner = TRACE_ARRAY(t, 1, struct inner_change);
    *inner = (struct inner_change){*change, value_extents(t, x), first_axis_of(axes)};
    struct scattered link = {result,
                             x.node,
                             .axis = inner->axis,
                             1,
                             .how = SCATTER_COPY,
                             .rule = change_slices,
                             inner,
                             t->graph.attempt.at};
    if (region->sliced >> link.axis & 1) {
        struct slice slice = region->slices[link.axis];
        inner->change.region.sliced &= ~(1U << link.axis);
        inner->slices.axis[link.axis] = slice.extent;
        link.indices = slice_positions(t, slice);
        link.is_ascending = slice.step > 0;
    } else {
        link.span = __builtin_popcount(region->chosen);
        if (region->chosen >> link.axis != (1U << link.span) - 1) return;
        struct value at = region_chosen_positions(t, region, &x.node->is.shape);
        struct extent count = value_extents(t, at).axis[0];
        inner->change.region.chosen = 0;
        for (int i = 0; i < link.span; i++)
            inner->slices.axis[link.axis + i] = i ? (struct extent){1} : count;
        link.indices = count.length ? trace_take(at.node, lengths_steps(t, count), 0) : at.node;
    }
    if (!(extents_padded_axes(&inner->slices) & ~(1U << link.axis))) TRACE_PUSH(t, t->scatters, link);
}

/* As a tensor. NumPy rounds an untyped number just once, refuses a whole one that does not fit, and
 * truncates a fraction. */
static struct value read_assigned(struct trace *t, struct value value, struct value x, bool is_operand) {
    enum dtype dtype = x.node->is.dtype;
    bool is_cast =
        dtype == DT_BOOL || (!dtype_is_inexact(dtype) && value_describe(t, value).kind == NUMBER_REAL);
    return value_like(t,
                      is_operand ? value_beside(t, value, x)
                      : is_cast  ? value_at_full_width(t, value)
                                 : value_read(t, value, (struct reading){dtype}),
                      value);
}

struct value trace_assign(struct trace *t, struct value x, const struct value *subscripts, int count,
                          const struct op *update, struct value value) {
    const char *caller = t->graph.attempt.subject;
    if (!caller) t->graph.attempt.subject = "assignment";
    x = value_as_tensor(t, x);
    if (update && update->formula == F_COUNT) { /* @= */
        value = updated(t, update, trace_subscript(t, x, subscripts, count), value);
        update = NULL;
    }
    struct change change = {region_of(t, x, subscripts, count, read_assigned(t, value, x, update)), update};
    struct value result = x;
    if (node_count(x.node) && node_count(change.region.value.node)) {
        result = apply(t, x, &change);
        offer_patch(t, x, &change, result.node);
    }
    t->graph.attempt.subject = caller;
    return result;
}
