/* NumPy's pad, as one gather. Its gradient folds the margins back, an axis at a time. */
#include "kernels/ops/spatial.h"

#include <string.h>

enum pad_mode { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP };
static const char *const mode_names[] = {"constant", "edge", "reflect", "wrap"};

struct pad {
    enum pad_mode mode;
    struct window along[MAX_RANK]; /* of one tap, for each axis of x as it lies */
    struct node *x, *filler;
};

static enum pad_mode read_mode(struct trace *t, struct value arg) {
    for (enum pad_mode mode = PAD_CONSTANT; mode <= PAD_WRAP; mode++)
        if (!strcmp(arg.text, mode_names[mode])) return mode;
    trace_fail(t, ERR_ARGUMENT, "mode must be \"constant\", \"edge\", \"reflect\" or \"wrap\", not \"%.40s\"",
               arg.text);
}

/* The widths broadcast to a pair for each axis. Returns the result's shape. */
static struct shape read_widths(struct trace *t, struct value arg, struct lying x, struct pad *pad) {
    struct int_table given = value_pin_table(t, arg, "widths");
    struct shape shape = x.node->is.shape;
    int64_t rows = given.shape.rank == 2 ? given.shape.dim[0] : 1,
            columns = given.shape.rank ? given.shape.dim[given.shape.rank - 1] : 1;
    if ((rows != 1 && rows != shape.rank) || columns < 1 || columns > 2)
        trace_fail(
            t, ERR_ARGUMENT,
            "widths must be a number, a [before, after] pair, or a pair for each axis; x has %d, but widths has shape %s",
            (int)shape.rank, SHAPE_TEXT(&given.shape));
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t *row = given.items + axis % rows * columns, before = row[0], after = row[columns - 1];
        int at = lying_axis(x, axis);
        if (before < 0 || after < 0)
            trace_fail(t, ERR_ARGUMENT, "widths must not be negative; to crop, take a slice");
        graph_check_shape(&t->graph, SHAPE(GREATER(before, after)));
        if (!shape.dim[at] && before + after && pad->mode != PAD_CONSTANT)
            trace_fail(t, ERR_ARGUMENT, "axis %d of x is empty, so only the mode \"constant\" can pad it",
                       axis);
        pad->along[at] = window_of_each(shape.dim[at]);
        pad->along[at].before = before;
        shape.dim[at] = pad->along[at].count += before + after;
    }
    graph_check_shape(&t->graph, &shape);
    return shape;
}

static int64_t period_of(enum pad_mode mode, int64_t extent) {
    return mode == PAD_WRAP ? extent : GREATER(2 * extent - 2, 1);
}

static struct node *repeat(struct node *x, const struct window *along, enum pad_mode mode) {
    struct view source = view_of(x),
                from = {source.source, window_counts(along, (int)x->is.shape.rank), source.layout};
    struct node *offsets = NULL;
    for (int axis = 0; axis < from.shape.rank; axis++) {
        const struct window *w = &along[axis];
        if (!window_is_padded(w)) {
            from.layout.offset -= w->before * from.layout.stride[axis];
            continue;
        }
        int64_t period = period_of(mode, w->extent);
        struct node *at = position_map(
            F_REMAINDER, position_map(F_SUBTRACT, graph_iota(x->graph, w->count), w->before), period);
        if (mode == PAD_REFLECT)
            at = graph_map(F_MINIMUM, at, graph_map(F_SUBTRACT, graph_whole(at, period), at, NULL), NULL);
        offsets = position_add(offsets, view_along(at, &from.shape, axis), source.layout.stride[axis]);
        from.layout.stride[axis] = 0;
    }
    return offsets ? graph_gather(&from, offsets, 1, 0) : view_node(&from);
}

static struct node *padded(const struct window *along, const void *context) {
    const struct pad *pad = context;
    if (pad->mode >= PAD_REFLECT) return repeat(pad->x, along, pad->mode);
    struct windows windows = window_taps(pad->x, along, 0);
    return pad->mode == PAD_CONSTANT ? window_filled(&windows, pad->filler) : windows.elements;
}

/* These fold axis 1 of three. */

static struct node *fold_edges(struct node *gradient, const struct window *w) {
    struct node *sums = graph_widen(view_slice(gradient, 1, w->before, w->extent, 1));
    struct node *margins[] = {view_slice(gradient, 1, 0, w->before, 1),
                              view_slice(gradient, 1, w->before + w->extent, window_overhang(w), 1)};
    for (int side = 0; side < 2; side++) {
        struct node *total =
            view_broadcast(graph_reduce(F_ADD, graph_widen(margins[side]), 1U << 1), &sums->is.shape);
        struct node *is_edge =
            position_map(F_EQUAL, graph_positions(sums->graph, &sums->is.shape, 1), side * (w->extent - 1));
        sums = graph_map(F_ADD, sums, graph_only_where(is_edge, total), NULL);
    }
    return sums;
}

/* For each of the first `count` positions from `origin` on, the sum of the elements that are whole periods
 * away. */
static struct node *sum_periods(struct node *gradient, int64_t origin, int64_t period, int64_t count) {
    const int64_t *dim = gradient->is.shape.dim;
    int64_t before = (period - origin % period) % period;
    struct window along[] = {window_of_each(dim[0]),
                             {dim[1], CEIL_DIV(before + dim[1], period), 1, period, before, count},
                             window_of_each(dim[2])};
    struct windows windows = window_taps(gradient, along, 0);
    struct node *terms = graph_only_where(windows.inside, graph_widen(windows.elements));
    return view_reshape(graph_reduce(F_ADD, terms, windows.taps), SHAPE(dim[0], count, dim[2]));
}

static struct node *fold_periods(struct node *gradient, const struct window *w, enum pad_mode mode) {
    int64_t period = period_of(mode, w->extent);
    struct node *sums = sum_periods(gradient, w->before, period, w->extent);
    if (mode == PAD_WRAP || w->extent < 3) return sums;
    struct node *mirrored = sum_periods(view_flip(gradient, 1), w->count - 1 - w->before, period, w->extent);
    struct node *at = graph_positions(sums->graph, &sums->is.shape, 1); /* an edge is its own mirror image */
    struct node *within = graph_map(F_LOGICAL_AND, position_map(F_GREATER, at, 0),
                                    position_map(F_LESS, at, w->extent - 1), NULL);
    return graph_map(F_ADD, sums, graph_only_where(within, mirrored), NULL);
}

static struct node *pad_gradient(struct trace *t, struct node *x, struct node *gradient,
                                 const void *context) {
    const struct pad *pad = context;
    (void)t;
    for (int axis = 0; axis < x->is.shape.rank; axis++) {
        const struct window *w = &pad->along[axis];
        if (pad->mode == PAD_CONSTANT || w->count == w->extent) {
            gradient = view_slice(gradient, axis, w->before, w->extent, 1);
            continue;
        }
        struct shape shape = gradient->is.shape;
        gradient = view_reshape(gradient, SHAPE(shape_product(&shape, 0, axis), w->count,
                                                shape_product(&shape, axis + 1, shape.rank)));
        shape.dim[axis] = w->extent;
        gradient = view_reshape(
            pad->mode == PAD_EDGE ? fold_edges(gradient, w) : fold_periods(gradient, w, pad->mode), &shape);
    }
    return gradient;
}

/* Whether there is a pair for each axis, and a constant margin whose width differs between requests. */
static bool has_varying_margin(struct trace *t, const struct value *args) {
    const struct list *pairs = args[1].kind == VALUE_LIST ? args[1].list : NULL;
    bool varies = false;
    if (!pairs || pairs->count != value_extents(t, args[0]).rank || read_mode(t, args[2]) != PAD_CONSTANT)
        return false;
    for (const struct value *pair = pairs->items; pair < pairs->items + pairs->count; pair++) {
        if (pair->kind != VALUE_LIST || pair->list->count != 2) return false;
        for (const struct value *width = pair->list->items; width < pair->list->items + 2; width++) {
            if (width->kind != VALUE_SCALAR || width->scalar->number.real < 0) return false;
            varies |= scalar_varies(*width);
        }
    }
    return varies && !value_extents(t, args[3]).rank;
}

/* Slower than one gather, but it serves any widths. */
static struct value by_concatenation(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]);
    for (int axis = 0; axis < args[1].list->count; axis++) {
        const struct value *pair = args[1].list->items[axis].list->items;
        x = CALL(t, "_with_margins", x, value_from_int(t, axis), pair[0], pair[1], args[3]);
    }
    return x;
}

static struct value build_pad(struct trace *t, const struct value *args) {
    if (has_varying_margin(t, args)) return by_concatenation(t, args);
    struct lying x = lying_of(value_tensor(t, args[0]));
    struct pad *pad = TRACE_ARRAY(t, 1, struct pad);
    pad->mode = read_mode(t, args[2]);
    struct shape shape = read_widths(t, args[1], x, pad);
    struct node *filler = value_cast(t, args[3], (struct reading){x.node->is.dtype});
    if (filler->is.shape.rank)
        trace_fail(t, ERR_SHAPE, "value must be one number, but has shape %s", SHAPE_TEXT(&filler->is.shape));
    if (!node_count(x.node)) return value_of(view_broadcast(filler, &shape));
    pad->x = x.node;
    pad->filler = filler;
    struct node *result = graph_compiles_kernels(&t->graph)
                              ? padded(pad->along, pad)
                              : window_by_regions(pad->along, (int)shape.rank, padded, pad);
    result = trace_with_gradient(t, result, x.node, pad_gradient, pad);
    if (pad->mode != PAD_CONSTANT || args[3].kind == VALUE_SCALAR) return lying_result(x, result);
    struct windows with_gradient = {
        result, window_taps(x.node, pad->along, 0).inside}; /* the value may want one too */
    return lying_result(x, window_filled(&with_gradient, filler));
}

/* The padding can be a constant margin's start. A margin of any other mode would mirror it. */
static struct value padded_pad(struct trace *t, const struct op *op, struct value *args) {
    if (has_varying_margin(t, args)) return by_concatenation(t, args);
    struct pad pad = {read_mode(t, args[2])};
    read_widths(t, args[1], (struct lying){value_tensor(t, args[0])}, &pad);
    unsigned widened = 0;
    for (int axis = 0; axis < MAX_RANK; axis++)
        widened |= (unsigned)(pad.along[axis].count > pad.along[axis].extent) << axis;
    struct value x = value_as_tensor(t, value_tied(t, args[0], pad.mode == PAD_CONSTANT ? 0 : widened));
    struct extents extents = value_extents(t, x);
    struct node *filler =
        value_cast(t, args[3] = value_tied(t, args[3], ALL_AXES), (struct reading){x.node->is.dtype});
    if (filler->is.shape.rank) lengths_refuse(t);
    if (t->has_grad) x.node = extents_clear(t, x.node, &extents, ALL_AXES);
    args[0] = value_of(extents_fill(t, x.node, &extents, widened, filler));
    struct value result = op->row.build(t, args);
    for (int axis = 0; axis < extents.rank; axis++) {
        struct value margins = value_from_int(t, pad.along[axis].count - pad.along[axis].extent);
        extents.axis[axis] =
            extent_within(t, scalar_combine(t, F_ADD, extent_length(t, extents.axis[axis]), margins),
                          result.node->is.shape.dim[axis]);
    }
    return value_with(t, result, &extents);
}

const struct op_row pad_ops[] = {
    {"pad", "x, widths: pairs, mode: word = 'constant', value: number = 0",
     "x with margins, as by NumPy's pad: of the value, or by \"edge\", \"reflect\" or \"wrap\".",
     "{\"x\": [1, 2, 3], \"widths\": [2, 1], \"mode\": \"reflect\"}", .build = build_pad,
     .padded = padded_pad},
    {"_with_margins", "x, axis: int, before: whole, after: whole, value",
     .definition =
         "def margin(n): return [full([*x.shape[:axis], n, *x.shape[axis + 1:]], value, x.dtype)] if n else []\n"
         "concat([*margin(before), x, *margin(after)], axis)"},
    {0},
};
