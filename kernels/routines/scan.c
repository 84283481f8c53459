/* Running sums or products along the middle axis of [outer, extent, inner]. */
#include "kernels/routines/routines.h"

enum { X, SEGMENTS };
enum { LEAST_FUSED = 1 << 16, ENOUGH_LINES = 2048, SHORT_LINE = 512 };

static enum dtype dtype_of_sums(enum dtype dtype) {
    return dtype_is_float(dtype) || dtype == DT_U64 ? dtype : DT_I64;
}

static void infer(struct routine_call *call) {
    call->outputs->type =
        (struct tensor_type){dtype_of_sums(call->inputs->type.dtype), call->inputs->type.shape};
}

/* Long columns are read twice, and each sum waits for the one before. */
static struct work cost(const struct routine_call *call) {
    return (struct work){2 * (double)(argument_bytes(call->inputs) + argument_bytes(call->outputs))};
}

static struct node *scan_backwards(struct node *x, struct node *segments) {
    return view_flip(scan_along(view_flip(x, 1), 1, segments ? view_flip(segments, 0) : NULL), 1);
}

struct flow scan_reverse(struct flow flow, struct node *segments) {
    return (struct flow){scan_backwards(flow.gradient, segments),
                         flow.used ? graph_cast(scan_backwards(flow.used, segments), DT_BOOL) : NULL};
}

static void derivative(const struct node *call, const struct flow *out, const bool *wanted, struct flow *in) {
    (void)wanted;
    if (!node_settings(call)->dim[0]) in[X] = scan_reverse(*out, call->in[SEGMENTS]);
}

/* Only products have a definition, which serves complex numbers and grad. */
const struct routine scan_routine = {"scan",         "x, segments = None, multiplies: flag = False",
                                     .infer = infer, cost,
                                     derivative,     "_products_by_pairs(x)"};

/* A fused kernel gives a line to a few threads, so it needs many lines, or short ones. Small scans would gain
 * less than compiling costs. */
static bool is_fused(const struct node *lines) {
    const int64_t *dim = lines->is.shape.dim;
    return node_count(lines) >= LEAST_FUSED && (dim[0] * dim[2] >= ENOUGH_LINES || dim[1] <= SHORT_LINE);
}

static struct node *fused_scan(struct node *lines) {
    enum dtype dtype = dtype_of_sums(lines->is.dtype);
    const struct shape *shape = &lines->is.shape;
    struct node_identity is = {NODE_SCAN,     dtype_widened(dtype), .shape = *shape, .extent = shape->dim[1],
                               shape->dim[2], shape->dim[1]};
    return graph_cast(graph_add(lines->graph, is, INPUTS(graph_cast(lines, is.dtype))), dtype);
}

struct node *scan_along(struct node *x, int axis, struct node *segments) {
    if (dtype_is_complex(x->is.dtype))
        return graph_map(F_COMPLEX, scan_along(graph_map(F_REAL, x, NULL, NULL), axis, segments),
                         scan_along(graph_map(F_IMAG, x, NULL, NULL), axis, segments), NULL);
    if (x->is.shape.dim[axis] == 1 || !node_count(x)) return graph_cast(x, dtype_of_sums(x->is.dtype));
    struct node *lines = view_around(x, axis);
    struct node *sums =
        !segments && is_fused(lines)
            ? fused_scan(lines)
            : *routine_call(x->graph, &scan_routine, INPUTS(lines, segments), SETTINGS(*SHAPE(false)));
    return view_reshape(sums, &x->is.shape);
}

struct node *scan_products_along(struct node *x, int axis) {
    bool is_complex = dtype_is_complex(x->is.dtype);
    if (x->is.shape.dim[axis] == 1 || !node_count(x))
        return is_complex ? x : graph_cast(x, dtype_of_sums(x->is.dtype));
    struct node **products = (is_complex ? routine_define : routine_call)(
        x->graph, &scan_routine, INPUTS(view_around(x, axis), NULL), SETTINGS(*SHAPE(true)));
    return view_reshape(*products, &x->is.shape);
}
