#include "kernels/ops/pooling.h"

/* `args` begin with x, size, stride and padding. */
static struct pooling *read_pool(struct trace *t, struct node *x, const struct value *args,
                                 struct value dilations, bool ceil_mode) {
    int rank = spatial_rank(t, x);
    struct shape size = spatial_ints(t, args[1], "size", rank, 1),
                 stride = args[2].kind == VALUE_NONE ? size : spatial_ints(t, args[2], "stride", rank, 1),
                 dilation = spatial_ints(t, dilations, "dilation", rank, 1);
    struct padding padding = spatial_padding(t, args[3], rank);
    struct pooling *pool = TRACE_ARRAY(t, 1, struct pooling);
    pool->x = lying_of(x);
    pool->result = pool->x.node->is.shape;
    for (int axis = 0; axis < 2 + rank; axis++) pool->along[axis] = window_of_each(pool->result.dim[axis]);
    for (int axis = 0; axis < rank; axis++) {
        int at = lying_axis(pool->x, 2 + axis);
        struct window *w = &pool->along[at];
        *w = (struct window){w->extent, size.dim[axis], stride.dim[axis], dilation.dim[axis],
                             padding.before[axis]};
        if (w->size == 1) w->dilation = 1;
        pool->after[at] = padding.after[axis];
        if (!w->extent) trace_fail(t, ERR_SHAPE, "axis %d of x is empty", 2 + axis);
        if (GREATER(w->before, pool->after[at]) >= window_span(w))
            trace_fail(t, ERR_ARGUMENT,
                       "padding must be less than the window, which spans %lld along axis %d",
                       (long long)window_span(w), 2 + axis);
        pool->result.dim[at] = w->count = spatial_count(t, w, pool->after[at], axis, ceil_mode);
    }
    graph_check_shape(&t->graph, &pool->result);
    return pool;
}

static bool is_dilated(const struct pooling *pool) {
    bool any = false;
    for (int axis = 0; axis < pool->result.rank; axis++) any |= pool->along[axis].dilation > 1;
    return any;
}

/* Without dilation, the element that stands in for the padding is in the window anyway. */
static struct node *maxima(const struct window *along, const void *context) {
    const struct pooling *pool = context;
    struct node *x = pool->x.node, *greatest = NULL;
    for (int pass = 0; pass < pooling_passes(pool); pass++) {
        struct windows windows = pooling_taps(pool, along, pass, NULL);
        struct node *taps = is_dilated(pool)
                                ? window_filled(&windows, graph_extreme(x->graph, x->is.dtype, false))
                                : windows.elements;
        greatest = pooling_join(F_MAXIMUM, greatest, taps, windows.taps);
    }
    return graph_cast(greatest, x->is.dtype);
}

static struct value build_max_pool(struct trace *t, const struct value *args) {
    struct pooling *pool = read_pool(t, value_tensor(t, args[0]), args, args[4], arg_int(args[5]));
    struct node *x = pool->x.node;
    if (!node_count(x)) return value_of(graph_fill(&t->graph, x->is.dtype, 0, &pool->result));
    pool->maxima = pooling_all_windows(pool, maxima);
    return lying_result(pool->x, trace_with_gradient(t, pool->maxima, x, pooling_max_gradient, pool));
}

static struct node *means(const struct window *along, const void *context) {
    const struct pooling *pool = context;
    enum dtype dtype = pool->mean_dtype;
    struct node *sums = NULL;
    for (int pass = 0; pass < pooling_passes(pool); pass++) {
        struct windows windows = pooling_taps(pool, along, pass, NULL);
        sums = pooling_join(
            F_ADD, sums, graph_only_where(windows.inside, graph_cast(windows.elements, dtype_widened(dtype))),
            windows.taps);
    }
    return graph_cast(pooling_averaged(pool, along, sums), dtype);
}

static struct value build_avg_pool(struct trace *t, const struct value *args) {
    struct reading as = value_common_float(t, args, 1);
    struct pooling *pool =
        read_pool(t, value_read(t, args[0], as), args, value_from_int(t, 1), arg_int(args[4]));
    struct node *x = pool->x.node;
    if (!node_count(x)) return value_of(graph_fill(&t->graph, as.dtype, 0, &pool->result));
    pool->counts_padding = arg_int(args[5]);
    pool->mean_dtype = as.dtype;
    struct node *result = pooling_all_windows(pool, means);
    return lying_result(pool->x, trace_with_gradient(t, result, x, pooling_mean_gradient, pool));
}

#define WINDOWS "x, size: ints, stride: ints = None, padding: pairs = 0, "
#define EXAMPLE "{\"x\": [[[1, 5, 2, 4]]], \"size\": 2}"

const struct op_row pool_ops[] = {
    {"max_pool", WINDOWS "dilation: ints = 1, ceil_mode: flag = False",
     "The greatest element of each window. The stride is the size unless it is given.", EXAMPLE,
     .build = build_max_pool, .padded = padded_max_pool},
    {"avg_pool", WINDOWS "ceil_mode: flag = False, count_include_pad: flag = True",
     "The mean of each window. The stride is the size unless it is given.", EXAMPLE, .build = build_avg_pool,
     .padded = padded_avg_pool},
    {0},
};
