/* A slice along one axis, with Python's meaning. It is a view, unless its start differs between requests. */
#include "kernels/trace/trace.h"

enum { MOST_WITHOUT_BUCKET = 256 };

static struct value plus(struct trace *t, struct value a, int64_t b) {
    return scalar_combine(t, F_ADD, a, value_from_int(t, b));
}

/* From `least`, which is 0 or -1, to that plus the length. */
static struct value bound_within(struct trace *t, struct value bound, struct value length, int64_t least) {
    if (!scalar_varies(bound)) bound = value_from_int(t, value_pin_int(t, bound, "a slice bound"));
    struct value lowest = value_from_int(t, least), highest = plus(t, length, least);
    if (!scalar_decide(t, bound, F_LESS, value_from_int(t, 0)))
        return scalar_decide(t, bound, F_GREATER, highest) ? highest : bound;
    bound = scalar_combine(t, F_ADD, bound, length);
    return scalar_decide(t, bound, F_LESS, lowest) ? lowest : bound;
}

struct value trace_count_between(struct trace *t, struct value low, struct value high, int64_t step) {
    if (!scalar_decide(t, low, F_LESS, high)) return value_from_int(t, 0);
    return scalar_combine(t, F_FLOOR_DIVIDE, plus(t, scalar_combine(t, F_SUBTRACT, high, low), step - 1),
                          value_from_int(t, step));
}

struct slice slice_between(struct trace *t, struct extent along, const struct value *bounds) {
    struct value length = extent_length(t, along), ends[2];
    int64_t step = bounds[2].kind == VALUE_NONE ? 1 : value_pin_int(t, bounds[2], "a slice step");
    if (!step) trace_fail(t, ERR_ARGUMENT, "a slice step cannot be 0");
    step = GREATER(-MAX_ELEMENTS, LESSER(step, MAX_ELEMENTS));
    bool forward = step > 0;
    for (int i = 0; i < 2; i++)
        ends[i] = bounds[i].kind != VALUE_NONE ? bound_within(t, bounds[i], length, forward - 1)
                  : i == forward               ? plus(t, length, forward - 1)
                                               : value_from_int(t, forward - 1);
    struct value count = trace_count_between(t, ends[!forward], ends[forward], llabs(step));

    bool is_view = !scalar_varies(ends[0]);
    int64_t start = arg_int(ends[0]), reach = !is_view  ? along.capacity
                                              : forward ? along.capacity - start
                                                        : start + 1;
    int64_t most = CEIL_DIV(reach, llabs(step));
    /* A bucket of its own would save work, but part requests that the axis's own bucket joins. */
    bool needs_bucket =
        !along.length || (most > MOST_WITHOUT_BUCKET && !(is_view && bounds[1].kind == VALUE_NONE));
    int64_t capacity = needs_bucket ? LESSER(extent_from(t, count).capacity, most) : most;
    return (struct slice){is_view ? value_from_int(t, start) : ends[0], step,
                          extent_within(t, count, capacity)};
}

struct node *slice_positions(struct trace *t, struct slice slice) {
    struct value steps =
        CALL(t, "multiply", value_of(lengths_steps(t, slice.extent)), value_from_int(t, slice.step));
    return CALL_NODE(t, "add", steps, slice.start);
}

struct value slice_read(struct trace *t, struct value x, int axis, struct slice slice) {
    struct extents extents = value_extents(t, x);
    int64_t count = (extents.axis[axis] = slice.extent).capacity;
    struct node *part = !count ? view_slice(x.node, axis, 0, 0, 1)
                        : slice_is_view(slice)
                            ? view_slice(x.node, axis, arg_int(slice.start), count, slice.step)
                            : trace_take(x.node, slice_positions(t, slice), axis);
    return value_with(t, value_of(part), &extents);
}

struct value trace_slice(struct trace *t, struct value x, int axis, const struct value *bounds) {
    return slice_read(t, x, axis, slice_between(t, value_extents(t, x).axis[axis], bounds));
}

struct value trace_slice_at(struct trace *t, struct value x, int axis, int64_t position) {
    struct view view = view_of(x.node);
    struct extents extents = value_extents(t, x);
    view.layout.offset += position * view.layout.stride[axis];
    view_remove_axis(&view, axis);
    extents_remove(&extents, axis);
    return value_with(t, value_of(view_node(&view)), &extents);
}
