#include "kernels/trace/trace.h"

/* Reduces x, widened, by the arguments axis and keepdims. It has the lengths of the argument x. */
static struct value reduce(struct trace *t, enum formula formula, struct node *x, const struct value *args) {
    unsigned axes = value_axes(t, args[1], x->is.shape.rank);
    struct value kept = lengths_reduce(t, formula, value_like(t, graph_widen(x), args[0]), axes);
    struct extents extents = value_extents(t, kept);
    struct view result = view_of(graph_cast(kept.node, x->is.dtype));
    for (int axis = (int)x->is.shape.rank; axis--;) {
        if (!(axes >> axis & 1) || arg_int(args[2])) continue;
        view_remove_axis(&result, axis);
        extents_remove(&extents, axis);
    }
    return value_with(t, value_of(view_node(&result)), &extents);
}

static struct node *summand(struct trace *t, struct value value) {
    struct node *x = value_tensor(t, value);
    return dtype_is_inexact(x->is.dtype) || x->is.dtype == DT_U64 ? x : graph_cast(x, DT_I64);
}

static int64_t reduced_count(struct trace *t, const struct value *args) {
    struct shape shape = value_describe(t, args[0]).type.shape;
    unsigned axes = value_axes(t, args[1], shape.rank);
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= axes >> axis & 1 ? shape.dim[axis] : 1;
    return count;
}

static struct node *candidates(struct trace *t, const struct value *args) {
    if (!reduced_count(t, args))
        trace_fail(t, ERR_ARGUMENT, "there is nothing to choose from along an empty axis");
    return value_tensor(t, args[0]);
}

/* A dtype is that of both the terms and the result. */
static struct value total(struct trace *t, enum formula formula, const struct value *args) {
    if (args[3].kind == VALUE_NONE) return reduce(t, formula, summand(t, args[0]), args);
    struct node *terms = summand(t, CALL(t, "astype", args[0], args[3]));
    return CALL(t, "astype", reduce(t, formula, terms, args), args[3]);
}

static struct value build_sum(struct trace *t, const struct value *args) {
    return total(t, F_ADD, args);
}

static struct value build_prod(struct trace *t, const struct value *args) {
    return total(t, F_MULTIPLY, args);
}

static struct value build_max(struct trace *t, const struct value *args) {
    return reduce(t, F_MAXIMUM, candidates(t, args), args);
}

static struct value build_min(struct trace *t, const struct value *args) {
    return reduce(t, F_MINIMUM, candidates(t, args), args);
}

static struct value build_any(struct trace *t, const struct value *args) {
    return reduce(t, F_MAXIMUM, value_truth(t, args[0]), args);
}

static struct value build_all(struct trace *t, const struct value *args) {
    return reduce(t, F_MINIMUM, value_truth(t, args[0]), args);
}

static struct value build_count(struct trace *t, const struct value *args) {
    struct extents extents = value_extents(t, args[0]);
    return extents_count(t, &extents, value_axes(t, args[1], extents.rank));
}

/* The maximum as a shift that cancels out, so it has no gradient, and an empty axis is no error. */
static struct value build_peak(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]),
                 peak = lengths_reduce(t, F_MAXIMUM, x, value_axes(t, args[1], x.node->is.shape.rank));
    return value_like(t, graph_map(F_STOP_GRADIENT, peak.node, NULL, NULL), peak);
}

/* Each element's position along the axis, or in row-major order if there is none. */
static struct value build_positions(struct trace *t, const struct value *args) {
    struct extents extents = value_extents(t, args[0]);
    struct shape shape = extents_shape(&extents);
    return value_like(t,
                      args[1].kind == VALUE_NONE
                          ? lengths_positions(t, &extents)
                          : graph_positions(&t->graph, &shape, trace_axis(t, arg_int(args[1]), shape.rank)),
                      args[0]);
}

/* If a key and a position fit in one word, the greatest word is the answer, and one pass finds it. */
static struct value position_of_extreme(struct trace *t, const struct value *args, bool least) {
    struct node *x = candidates(t, args);
    if (dtype_size(x->is.dtype) > 4 || reduced_count(t, args) > UINT32_MAX) {
        struct value kept[] = {args[0], args[1], value_from_int(t, true)};
        return CALL(t, "_first", value_like(t, x, args[0]), reduce(t, least ? F_MINIMUM : F_MAXIMUM, x, kept),
                    args[1], args[2]);
    }
    struct node *keys = graph_map(F_SORT_KEY, x, graph_whole(x, least), NULL);
    struct node *positions = graph_cast(build_positions(t, args).node, DT_U64);
    struct value best = reduce(t, F_MAXIMUM, graph_map(F_RANK, keys, positions, NULL), args);
    return value_like(
        t, graph_cast(graph_map(F_BITWISE_INVERT, graph_cast(best.node, DT_U32), NULL, NULL), DT_I64), best);
}

static struct value build_argmax(struct trace *t, const struct value *args) {
    return position_of_extreme(t, args, false);
}

static struct value build_argmin(struct trace *t, const struct value *args) {
    return position_of_extreme(t, args, true);
}

static struct value build_cumsum(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]);
    if (args[1].kind == VALUE_NONE) x = lengths_flatten(t, x);
    int axis = args[1].kind == VALUE_NONE ? 0 : trace_axis(t, arg_int(args[1]), x.node->is.shape.rank);
    return value_like(t, scan_along(x.node, axis, NULL), x); /* no sum reads what comes after it */
}

#define AXES "axis: ints = None, keepdims: flag = False"
#define ONE_AXIS "axis: int = None, keepdims: flag = False"
#define EXAMPLE "{\"x\": [[1, 4, 0], [3, 2, 6]], \"axis\": 1}"

const struct op_row reduction_ops[] = {
    {"sum", "x, " AXES ", *, dtype: dtype = None",
     "The sum. Unless a dtype is named, integers and bools give int64, or uint64 from uint64.", EXAMPLE,
     .build = build_sum, .padded = padded_by_builder},
    {"prod", "x, " AXES ", *, dtype: dtype = None", "The product, in the dtype that sum would give.", EXAMPLE,
     .build = build_prod, .padded = padded_by_builder},
    {"max", "x, *, " AXES, "The greatest element; NaN if there is one.", EXAMPLE, .build = build_max,
     .padded = padded_by_builder},
    {"min", "x, *, " AXES, "The least element; NaN if there is one.", EXAMPLE, .build = build_min,
     .padded = padded_by_builder},
    {"argmax", "x, " ONE_AXIS, "The position of the first greatest element, or of the first NaN.", EXAMPLE,
     .build = build_argmax, .padded = padded_by_builder},
    {"argmin", "x, " ONE_AXIS, "The position of the first least element, or of the first NaN.", EXAMPLE,
     .build = build_argmin, .padded = padded_by_builder},
    {"any", "x, " AXES, "Whether some element is non-zero.", EXAMPLE, .build = build_any,
     .padded = padded_by_builder},
    {"all", "x, " AXES, "Whether every element is non-zero.", EXAMPLE, .build = build_all,
     .padded = padded_by_builder},
    {"count_nonzero", "x, " AXES, "The number of non-zero elements.", EXAMPLE,
     "sum(astype(x, 'bool'), axis, keepdims)"},
    {"logsumexp", "x: float, " AXES, "log(sum(exp(x))), without overflow.", EXAMPLE,
     "m = _peak(x, axis); s = log(sum(exp(_gap(x, m)), axis, keepdims)); s + reshape(m, s.shape)"},
    {"cumsum", "x, axis: int = None",
     "Running sums along the axis, or along all elements; in the dtype that sum would give.", EXAMPLE,
     .build = build_cumsum, .padded = padded_by_builder},
    {"_count", "x, axis: ints = None", .build = build_count, .padded = padded_by_builder},
    {"_peak", "x, axis: ints = None", .build = build_peak, .padded = padded_by_builder},
    {"_positions", "x, axis: int = None", .build = build_positions, .padded = padded_by_builder},
    {"_first", "x, best, " ONE_AXIS,
     .definition = "where((x == best) | isnan(x), _positions(x, axis), 2 ** 62).min(axis, keepdims)"},
    {"_is_extreme", "x, extreme", .definition = "(x == extreme) | isnan(x)"},
    {"_share_among", "hit, g, axis: ints", .definition = "where(hit, g / sum(_like(hit, g), axis, True), 0)"},
    {0},
};
