#include "kernels/ops/spatial.h"

struct operands {
    struct node *x, *w, *bias;
    int rank;
};

static struct operands read_operands(struct trace *t, const struct value *args) {
    bool has_bias = args[2].kind != VALUE_NONE;
    struct reading as = value_common(t, args, 2 + has_bias);
    struct operands o = {value_cast(t, args[0], as), value_cast(t, args[1], as),
                         has_bias ? value_cast(t, args[2], as) : NULL};
    const struct shape *w = &o.w->is.shape;
    if (as.dtype == DT_BOOL) trace_fail(t, ERR_DTYPE, "does not take bools; convert them with astype");
    o.rank = spatial_rank(t, o.x);
    if (w->rank != 2 + o.rank)
        trace_fail(t, ERR_SHAPE, "w must have as many axes as x, but their shapes are %s and %s",
                   SHAPE_TEXT(w), SHAPE_TEXT(&o.x->is.shape));
    for (int axis = 2; axis < w->rank; axis++)
        if (w->dim[axis] < 1 || w->dim[axis] > MAX_WINDOW_STEPS)
            trace_fail(t, ERR_SHAPE, "w's spatial extents must be from 1 to %lld, but its shape is %s",
                       (long long)MAX_WINDOW_STEPS, SHAPE_TEXT(w));
    return o;
}

/* All but the batch and the windows, which w does not tell. */
static struct convolution read_channels(struct trace *t, const struct operands *o, struct value groups) {
    const struct shape *w = &o->w->is.shape;
    struct convolution c = {o->rank, o->x->is.shape.dim[0], .outputs = w->dim[0], arg_int(groups)};
    if (c.groups < 1 || c.groups > MAX_WINDOW_STEPS)
        trace_fail(t, ERR_ARGUMENT, "groups must be from 1 to %lld, not %lld", (long long)MAX_WINDOW_STEPS,
                   (long long)c.groups);
    if (c.outputs % c.groups)
        trace_fail(t, ERR_SHAPE,
                   "groups, which is %lld, must divide the first extent of w, whose shape is %s",
                   (long long)c.groups, SHAPE_TEXT(w));
    graph_check_shape(&t->graph, SHAPE(w->dim[1], c.groups));
    c.inputs = w->dim[1] * c.groups;
    return c;
}

static void check_channels(struct trace *t, const struct operands *o, int64_t taken, int64_t made,
                           int64_t groups) {
    if (o->x->is.shape.dim[1] != taken)
        trace_fail(t, ERR_SHAPE, "x has %lld channels, but w of shape %s takes %lld with groups=%lld",
                   (long long)o->x->is.shape.dim[1], SHAPE_TEXT(&o->w->is.shape), (long long)taken,
                   (long long)groups);
    if (o->bias && !shape_equal(&o->bias->is.shape, SHAPE(made)))
        trace_fail(t, ERR_SHAPE,
                   "bias must have shape [%lld], an element for each channel of the result, not %s",
                   (long long)made, SHAPE_TEXT(&o->bias->is.shape));
}

static struct value build_conv(struct trace *t, const struct value *args) {
    struct operands o = read_operands(t, args);
    struct shape stride = spatial_ints(t, args[3], "stride", o.rank, 1),
                 dilation = spatial_ints(t, args[5], "dilation", o.rank, 1);
    struct padding padding = spatial_padding(t, args[4], o.rank);
    struct convolution c = read_channels(t, &o, args[6]);
    check_channels(t, &o, c.inputs, c.outputs, c.groups);
    for (int axis = 0; axis < o.rank; axis++) {
        struct window *w = &c.along[axis];
        *w = (struct window){o.x->is.shape.dim[2 + axis], o.w->is.shape.dim[2 + axis], stride.dim[axis],
                             dilation.dim[axis], padding.before[axis]};
        w->count = spatial_count(t, w, padding.after[axis], axis, false);
    }
    return value_of(channels_to_first(conv_of(channels_to_last(o.x), channels_to_last(o.w), o.bias, &c)));
}

/* The extent of the tensor that these windows would slide over. */
static int64_t transposed_extent(struct trace *t, const struct window *w, int64_t after, int64_t extra,
                                 int axis) {
    if (extra >= GREATER(w->stride, w->dilation))
        trace_fail(t, ERR_ARGUMENT,
                   "output_padding must be less than the stride or the dilation, but is %lld",
                   (long long)extra);
    if (!w->count) trace_fail(t, ERR_SHAPE, "axis %d of x is empty", 2 + axis);
    graph_check_shape(&t->graph, SHAPE(w->count, w->stride));
    int64_t whole = (w->count - 1) * w->stride + window_span(w) + extra;
    if (whole <= w->before + after)
        trace_fail(t, ERR_SHAPE, "the padding takes away all %lld elements of the result's axis %d",
                   (long long)whole, 2 + axis);
    return whole - w->before - after;
}

static struct value build_conv_transpose(struct trace *t, const struct value *args) {
    struct operands o = read_operands(t, args);
    struct shape stride = spatial_ints(t, args[3], "stride", o.rank, 1),
                 extra = spatial_ints(t, args[5], "output_padding", o.rank, 0),
                 dilation = spatial_ints(t, args[6], "dilation", o.rank, 1);
    struct padding padding = spatial_padding(t, args[4], o.rank);
    struct convolution c = read_channels(t, &o, args[7]);
    check_channels(t, &o, c.outputs, c.inputs, c.groups);
    for (int axis = 0; axis < o.rank; axis++) {
        struct window *w = &c.along[axis];
        *w = (struct window){0,
                             o.w->is.shape.dim[2 + axis],
                             stride.dim[axis],
                             dilation.dim[axis],
                             padding.before[axis],
                             o.x->is.shape.dim[2 + axis]};
        w->extent = transposed_extent(t, w, padding.after[axis], extra.dim[axis], axis);
    }
    struct node *result = conv_transpose_of(channels_to_last(o.x), channels_to_last(o.w), &c);
    return value_of(channels_to_first(conv_add_bias(result, o.bias)));
}

/* For each group, a product of the windows with the weights. */
static struct node *multiply_windows(struct node *x, struct node *w, const struct convolution *c) {
    struct window along[MAX_RANK];
    int rank = convolution_windows(c, along), count = 0;
    struct window_blocks blocks = window_blocks(along, rank);
    struct window whole = along[blocks.axis];
    struct node *parts[MOST_WINDOW_BLOCKS];
    w = view_move_axis(view_reshape(w, SHAPE(c->groups, c->outputs / c->groups, node_count(w) / c->outputs)),
                       2, 1);
    for (int64_t first = 0; first < whole.count; first += blocks.length) {
        along[blocks.axis] = window_part(whole, first, LESSER(blocks.length, whole.count - first));
        struct shape shape = window_counts(along, rank);
        shape.dim[rank - 1] = c->outputs;
        parts[count++] =
            view_reshape(view_move_axis(matmul_of(window_rows(x, along, c->groups), w, false), 0, 1), &shape);
    }
    return graph_concat(parts, count, blocks.axis);
}

/* The definition of the routine conv. */
static struct value build_multiply_windows(struct trace *t, const struct value *args) {
    struct shape settings[1 + MAX_SPATIAL];
    for (size_t i = 0; i < COUNT(settings); i++)
        settings[i] = value_pin_ints(t, args[CONV_RESIDUAL + 1 + i], "settings");
    struct convolution c = convolution_read(settings);
    struct value y =
        value_of(multiply_windows(value_tensor(t, args[CONV_X]), value_tensor(t, args[CONV_W]), &c));
    for (int i = CONV_BIAS; i <= CONV_RESIDUAL; i++)
        if (args[i].kind != VALUE_NONE) y = CALL(t, "add", y, args[i]);
    return c.relu ? CALL(t, "relu", y) : y;
}

#define STEPS "x, w, bias = None, stride: ints = 1, padding: pairs = 0, "
#define SIGNAL "{\"x\": [[[1, 2, 3, 4]]], \"w\": [[[1, 10]]]"

const struct op_row convolution_ops[] = {
    {"conv", STEPS "dilation: ints = 1, groups: int = 1",
     "PyTorch's convolution of x, [batch, channels, ...], by w, [outputs, channels / groups, ...].",
     SIGNAL ", \"padding\": [[1, 0]]}", .build = build_conv, .padded = padded_conv},
    {"conv_transpose", STEPS "output_padding: ints = 0, dilation: ints = 1, groups: int = 1",
     "The transpose of conv, which enlarges x by the stride; w is [channels, outputs / groups, ...].",
     SIGNAL ", \"stride\": 2}", .build = build_conv_transpose, .padded = padded_conv_transpose},
    {"_multiply_windows", "x, w, bias = None, residual = None, " CONVOLUTION_SETTINGS,
     .build = build_multiply_windows},
    {0},
};
