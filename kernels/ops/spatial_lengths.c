/* The network ops on padded tensors. The batch may vary for all of them, and a spatial axis wherever the
 * padding can stand in for the op's own. */
#include "kernels/ops/spatial.h"

#include <string.h>

#define BATCH_AXIS 1U
#define CHANNEL_AXIS 2U

/* Ties the other arguments, the channels, and those axes of x. Returns x's extents. */
static struct extents tie(struct trace *t, const struct op *op, struct value *args, unsigned axes) {
    for (int i = 0; i < op->parameter_count; i++)
        args[i] = value_fixed(t, args[i], i ? ALL_AXES : CHANNEL_AXIS);
    args[0] = value_tied(t, args[0], axes);
    return value_extents(t, args[0]);
}

/* Calls the builder with x's spatial padding filled, unless there is no filler. */
static struct value build_bare(struct trace *t, const struct op *op, struct value *args, struct node *x,
                               struct node *filler) {
    struct extents own = value_extents(t, args[0]);
    if (t->has_grad) x = extents_clear(t, x, &own, ALL_AXES); /* no rule here knows what is unused */
    args[0] = value_of(filler ? extents_fill(t, x, &own, ~BATCH_AXIS, filler) : x);
    return op->row.build(t, args);
}

static struct node *zero_like(struct node *x) {
    return graph_fill(x->graph, x->is.dtype, 0, RANK_ZERO);
}

static struct value plus(struct trace *t, struct value a, int64_t b) {
    return scalar_combine(t, F_ADD, a, value_from_int(t, b));
}

/* Gives the result x's batch, and the lengths of its spatial axes. An unset one is exact. */
static struct value with_lengths(struct trace *t, struct value result, const struct extents *x,
                                 const struct value *lengths) {
    struct extents extents = value_extents(t, result);
    extents.axis[0] = x->axis[0];
    for (int axis = 2; axis < extents.rank; axis++) {
        if (!lengths[axis].kind) continue;
        if (!scalar_decide(t, lengths[axis], F_GREATER, value_from_int(t, 0))) lengths_refuse(t);
        extents.axis[axis] = extent_within(t, lengths[axis], extents.axis[axis].capacity);
    }
    return value_with(t, result, &extents);
}

/* `size`, `stride` and `dilation` have a number for each spatial axis. */
static struct value with_window_counts(struct trace *t, struct value result, const struct extents *x,
                                       const struct shape sizes[3], struct value margins) {
    struct padding padding = spatial_padding(t, margins, x->rank - 2);
    struct value counts[MAX_RANK] = {0};
    for (int i = 0; i < x->rank - 2; i++) {
        int64_t span = (sizes[0].dim[i] - 1) * sizes[2].dim[i] + 1, stride = sizes[1].dim[i];
        if (x->axis[2 + i].length)
            counts[2 + i] = scalar_combine(t, F_FLOOR_DIVIDE,
                                           plus(t, extent_length(t, x->axis[2 + i]),
                                                padding.before[i] + padding.after[i] - span + stride),
                                           value_from_int(t, stride));
    }
    return with_lengths(t, result, x, counts);
}

static struct value convolve_bare(struct trace *t, const struct op *op, struct value *args,
                                  struct shape *sizes) {
    struct node *x = value_cast(t, args[0], value_common(t, args, 2 + (args[2].kind != VALUE_NONE)));
    struct value result = build_bare(t, op, args, x, zero_like(x));
    struct shape w = value_describe(t, args[1]).type.shape;
    int rank = (int)w.rank - 2;
    memcpy(sizes[0].dim, w.dim + 2, (size_t)rank * sizeof *w.dim);
    sizes[1] = spatial_ints(t, args[3], "stride", rank, 1);
    sizes[2] = spatial_ints(t, args[op->parameter_count - 2], "dilation", rank, 1);
    return result;
}

struct value padded_conv(struct trace *t, const struct op *op, struct value *args) {
    struct extents x = tie(t, op, args, 0);
    struct shape sizes[3];
    struct value result = convolve_bare(t, op, args, sizes);
    return with_window_counts(t, result, &x, sizes, args[4]);
}

/* Each element of padding has made a stride's worth of the result. */
struct value padded_conv_transpose(struct trace *t, const struct op *op, struct value *args) {
    struct extents x = tie(t, op, args, 0);
    struct shape sizes[3];
    struct value result = convolve_bare(t, op, args, sizes), lengths[MAX_RANK] = {0};
    for (int axis = 2; axis < x.rank; axis++) {
        int64_t stride = sizes[1].dim[axis - 2];
        if (x.axis[axis].length)
            lengths[axis] = plus(
                t, scalar_combine(t, F_MULTIPLY, extent_length(t, x.axis[axis]), value_from_int(t, stride)),
                result.node->is.shape.dim[axis] - x.axis[axis].capacity * stride);
    }
    return with_lengths(t, result, &x, lengths);
}

static struct value with_pooled_counts(struct trace *t, struct value result, const struct extents *x,
                                       const struct value *args, struct value dilation) {
    int rank = x->rank - 2;
    struct shape sizes[] = {spatial_ints(t, args[1], "size", rank, 1),
                            spatial_ints(t, args[args[2].kind == VALUE_NONE ? 1 : 2], "stride", rank, 1),
                            spatial_ints(t, dilation, "dilation", rank, 1)};
    return with_window_counts(t, result, x, sizes, args[3]);
}

struct value padded_max_pool(struct trace *t, const struct op *op, struct value *args) {
    struct extents x = tie(t, op, args, arg_int(args[5]) ? ~BATCH_AXIS : 0);
    struct node *node = value_tensor(t, args[0]);
    struct value result = build_bare(t, op, args, node, graph_extreme(&t->graph, node->is.dtype, false));
    return with_pooled_counts(t, result, &x, args, args[4]);
}

struct value padded_avg_pool(struct trace *t, const struct op *op, struct value *args) {
    struct extents x = tie(t, op, args, arg_int(args[4]) || !arg_int(args[5]) ? ~BATCH_AXIS : 0);
    struct node *node = value_read(t, args[0], value_common_float(t, args, 1));
    return with_pooled_counts(t, build_bare(t, op, args, node, zero_like(node)), &x, args,
                              value_from_int(t, 1));
}

struct value padded_resize(struct trace *t, const struct op *op, struct value *args) {
    struct extents x = tie(t, op, args, ~BATCH_AXIS);
    struct reading as =
        strcmp(args[2].text, "nearest") ? value_common_float(t, args, 1) : value_common(t, args, 1);
    struct value result = build_bare(t, op, args, value_read(t, args[0], as), NULL);
    return with_lengths(t, result, &x, (struct value[MAX_RANK]){0});
}
