/* Each element of the result is a weighted sum of a few neighbours along each axis, with PyTorch's
 * coordinates. */
#include "kernels/ops/spatial.h"

#include <math.h>
#include <string.h>

enum { MOST_JOINT_TAPS = 4 };        /* that a compiled kernel gathers; further axes get another pass */
#define LONGEST_IN_FLOAT32 (1 << 22) /* whose coordinates keep a fraction */

static const struct mode {
    const char *name;
    int taps;
    const char *op; /* gives the taps' positions and weights */
} modes[] = {{"nearest", 1, "_nearest_taps"}, {"linear", 2, "_linear_taps"}, {"cubic", 4, "_cubic_taps"}};

/* The tables for one axis, of shape [taps, the result's extent]. */
struct sampling {
    int axis;
    double scale;                     /* the step in x for each step in the result */
    struct node *positions, *weights; /* a single tap has no weights */
};

struct resizing {
    struct sampling samplings[MAX_SPATIAL];
    int count, taps;
};

static const struct mode *read_mode(struct trace *t, struct value arg) {
    for (size_t i = 0; i < COUNT(modes); i++)
        if (!strcmp(arg.text, modes[i].name)) return &modes[i];
    trace_fail(t, ERR_ARGUMENT, "mode must be \"linear\", \"nearest\" or \"cubic\", not \"%.40s\"", arg.text);
}

static struct sampling sample_axis(struct trace *t, const struct mode *mode, int64_t from, int64_t to,
                                   bool aligned, enum dtype wide) {
    enum dtype exact = GREATER(from, to) > LONGEST_IN_FLOAT32 ? DT_F64 : mode->taps == 1 ? DT_F32 : wide;
    struct sampling s = {.scale = !aligned ? (double)from / (double)to
                                  : to > 1 ? (double)(from - 1) / (double)(to - 1)
                                           : 0};
    struct shape shape = *SHAPE(mode->taps, to);
    struct value taps = CALL(t, mode->op, value_of(graph_cast(graph_positions(&t->graph, &shape, 1), exact)),
                             value_of(graph_cast(graph_positions(&t->graph, &shape, 0), exact)),
                             value_from_number(t, number_from_real(s.scale)),
                             value_from_number(t, number_from_real(aligned ? 0 : 0.5)));
    struct node *positions = graph_cast(value_tensor(t, mode->taps > 1 ? taps.list->items[0] : taps), DT_I64);
    s.positions = position_map(F_MINIMUM, position_map(F_MAXIMUM, positions, 0), from - 1);
    if (mode->taps > 1) s.weights = graph_cast(value_tensor(t, taps.list->items[1]), wide);
    return s;
}

static struct node *tap_of(struct node *table, int tap, const struct shape *shape, int axis) {
    return view_along(view_slice(table, 0, tap, 1, 1), shape, axis);
}

/* Sums over the taps of the samplings from `s` to before `end`, with the offsets of the earlier ones given.
 */
static struct node *sum_taps(const struct view *x, const struct view *from, const struct sampling *s,
                             const struct sampling *end, struct node *offsets) {
    if (s == end) return graph_gather(from, offsets, 1, 0);
    struct node *sum = NULL;
    for (int tap = 0; tap < s->positions->is.shape.dim[0]; tap++) {
        struct node *at = position_add(offsets, tap_of(s->positions, tap, &from->shape, s->axis),
                                       x->layout.stride[s->axis]);
        struct node *term = sum_taps(x, from, s + 1, end, at);
        if (s->weights)
            term = graph_map(F_MULTIPLY, graph_cast(term, s->weights->is.dtype),
                             tap_of(s->weights, tap, &from->shape, s->axis), NULL);
        sum = sum ? graph_map(F_ADD, sum, term, NULL) : term;
    }
    return sum;
}

static struct node *resample(struct node *x, const struct resizing *r) {
    int most = graph_compiles_kernels(x->graph) ? MOST_JOINT_TAPS : r->taps;
    for (const struct sampling *end = r->samplings + r->count, *first; end > r->samplings; end = first) {
        struct view source = view_of(x), from = source;
        first = end;
        for (int joint = r->taps; first > r->samplings && joint <= most; joint *= r->taps) {
            first--;
            from.shape.dim[first->axis] = node_row_length(first->positions);
            from.layout.stride[first->axis] = 0;
        }
        x = sum_taps(&source, &from, first, end, NULL);
    }
    return x;
}

/* The elements of the result that read one element of x are neighbours, so it gathers from them. */
static struct node *reverse_axis(struct node *gradient, const struct sampling *s, int64_t extent) {
    struct graph *g = gradient->graph;
    int64_t taps = s->positions->is.shape.dim[0], count = node_row_length(s->positions);
    double reach = taps == 2 ? 2.5 : (double)taps; /* linear's first coordinates are moved up to 0 */
    int64_t readers = (int64_t)fmin((double)count, s->scale ? reach / s->scale * (1 + 1e-6) + 2 : INFINITY);
    struct shape shape = *SHAPE(readers, extent);
    struct node *ends =
        graph_cast(position_map(F_ADD, view_slice(s->positions, 0, taps - 1, 1, 1), 1), DT_U64);
    struct node *first = graph_search(ends, graph_cast(graph_iota(g, extent), DT_U64));
    struct node *wanted =
        graph_map(F_ADD, view_broadcast(first, &shape), graph_positions(g, &shape, 0), NULL);
    struct node *reader = position_map(F_MINIMUM, wanted, count - 1), *weights = NULL;
    struct node *one = graph_whole(graph_fill(g, dtype_widened(gradient->is.dtype), 0, &shape), 1);
    for (int tap = 0; tap < taps; tap++) {
        struct node *read = trace_take(view_flatten(view_slice(s->positions, 0, tap, 1, 1)), reader, 0);
        struct node *weight =
            s->weights ? trace_take(view_flatten(view_slice(s->weights, 0, tap, 1, 1)), reader, 0) : one;
        weight = graph_only_where(graph_map(F_EQUAL, read, graph_positions(g, &shape, 1), NULL), weight);
        weights = weights ? graph_map(F_ADD, weights, weight, NULL) : weight;
    }
    struct view spread = view_of(graph_only_where(graph_map(F_EQUAL, reader, wanted, NULL), weights));
    struct node *flows = trace_take(gradient, reader, s->axis);
    for (int axis = s->axis + 1; axis < gradient->is.shape.rank; axis++) view_insert_axis(&spread, 2, 1, 0);
    weights = view_broadcast(view_node(&spread), &flows->is.shape);
    flows = graph_only_where(graph_cast(weights, DT_BOOL),
                             graph_map(F_MULTIPLY, graph_widen(flows), weights, NULL));
    struct view sums = view_of(graph_reduce(F_ADD, flows, 1U << s->axis));
    view_remove_axis(&sums, s->axis);
    return view_node(&sums);
}

static struct node *resize_gradient(struct trace *t, struct node *x, struct node *gradient,
                                    const void *context) {
    const struct resizing *r = context;
    (void)t;
    for (const struct sampling *s = r->samplings; s < r->samplings + r->count; s++)
        gradient = reverse_axis(gradient, s, x->is.shape.dim[s->axis]);
    return gradient;
}

static struct value build_resize(struct trace *t, const struct value *args) {
    const struct mode *mode = read_mode(t, args[2]);
    bool aligned = arg_int(args[3]);
    if (aligned && mode->taps == 1)
        trace_fail(t, ERR_ARGUMENT, "align_corners is for the modes \"linear\" and \"cubic\"");
    struct reading as = mode->taps == 1 ? value_common(t, args, 1) : value_common_float(t, args, 1);
    struct lying x = lying_of(value_read(t, args[0], as));
    int rank = spatial_rank(t, x.node);
    struct shape size = spatial_ints(t, args[1], "size", rank, 1);
    struct resizing *r = TRACE_ARRAY(t, 1, struct resizing);
    r->taps = mode->taps;
    for (int axis = 0; axis < rank; axis++) {
        int64_t extent = x.node->is.shape.dim[lying_axis(x, 2 + axis)];
        if (!extent) trace_fail(t, ERR_SHAPE, "axis %d of x is empty", 2 + axis);
        if (extent == size.dim[axis]) continue;
        r->samplings[r->count] =
            sample_axis(t, mode, extent, size.dim[axis], aligned, dtype_widened(as.dtype));
        r->samplings[r->count++].axis = lying_axis(x, 2 + axis);
    }
    return lying_result(
        x, trace_with_gradient(t, graph_cast(resample(x.node, r), as.dtype), x.node, resize_gradient, r));
}

/* `half` is where an element's centre is within it. */
#define TAPS "at, tap, scale, half"

const struct op_row resize_ops[] = {
    {"resize", "x, size: ints, mode: word = 'linear', align_corners: flag = False",
     "x with its spatial axes resampled to the size, as by PyTorch's interpolate; also \"nearest\" and \"cubic\".",
     "{\"x\": [[[0, 4]]], \"size\": 4}", .build = build_resize, .padded = padded_resize},
    {"_nearest_taps", TAPS, .definition = "floor(at * scale)"},
    {"_linear_taps", TAPS,
     .definition =
         "p = maximum((at + half) * scale - half, 0); f = p - floor(p); floor(p) + tap, where(tap, f, 1 - f)"},
    {"_cubic_taps", TAPS,
     .definition =
         "p = (at + half) * scale - half; d = abs(p - floor(p) - (tap - 1))\n"
         "floor(p) + (tap - 1), where(d <= 1, (1.25 * d - 2.25) * d * d + 1, ((3.75 - 0.75 * d) * d - 6) * d + 3)"},
    {0},
};
