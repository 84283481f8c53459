/* Means, norms and spreads, which leave the range only if their results do.
 *
 * A row that stays on chip is scaled by a power of two, found from its extremes. For any other that would
 * take another pass over memory, so it is summed in float64 instead, unless it is float64 already. */
#include "kernels/trace/trace.h"

#include <math.h>

enum { LONGEST_EXACT_HALF_SUM = 1 << 13 }; /* of equal float16, in float32 */

struct rows {
    struct node *x;
    struct extents extents;
    unsigned axes;
    int64_t length; /* with any padding */
    bool on_chip;
};

/* From the arguments x and axis. If x is still untyped, it is whole numbers. */
static struct rows rows_of(struct trace *t, const struct value *args) {
    struct rows rows = {value_read(t, args[0], (struct reading){DT_I64}), value_extents(t, args[0]),
                        .length = 1, .on_chip = true};
    struct view view = view_of(rows.x);
    rows.axes = value_axes(t, args[1], view.shape.rank);
    int64_t stride = 0;
    for (int axis = 0; axis < view.shape.rank; axis++) {
        if (view.shape.dim[axis] == 1) continue;
        if (rows.axes >> axis & 1) {
            rows.length *= view.shape.dim[axis];
            stride = view.layout.stride[axis];
        } else if (rows.length > 1) {
            rows.on_chip = false;
        }
    }
    rows.on_chip =
        !node_count(rows.x) || (rows.on_chip && rows.length <= RESIDENT_EXTENT && llabs(stride) <= 1);
    return rows;
}

/* Then float32 has room for any sum of its squares. */
static bool is_widened_float16(struct node *x) {
    return x->is.kind == NODE_CAST && x->is.dtype == DT_F32 && x->in[0]->is.dtype == DT_F16;
}

/* Of a node that has x's shape. */
static struct value whole(struct trace *t, const struct rows *rows, struct node *x) {
    return value_with(t, value_of(x), &rows->extents);
}

static struct value first_of_each(struct trace *t, const struct rows *rows, struct node *x) {
    struct extents firsts = rows->extents;
    for (int axis = 0; axis < firsts.rank; axis++)
        if (rows->axes >> axis & 1)
            firsts.axis[axis] = (struct extent){LESSER(firsts.axis[axis].capacity, 1)};
    return value_with(t, value_of(x), &firsts);
}

static struct value extreme(struct trace *t, enum formula formula, const struct rows *rows, struct node *x) {
    return lengths_reduce(t, formula, whole(t, rows, x), rows->axes);
}

static struct value greatest_magnitude(struct trace *t, const struct rows *rows, struct node *x) {
    return extreme(t, F_MAXIMUM, rows, graph_map(F_ABS, x, NULL, NULL));
}

static struct value with_scale(struct trace *t, struct value x, struct value scale) {
    return value_from_items(t, (struct value[]){x, scale}, 2);
}

static struct value unscaled(struct trace *t, const struct rows *rows, struct node *x) {
    return with_scale(t, whole(t, rows, x), value_from_int(t, 1));
}

/* x times a scale at which it can be summed, and that scale. */
static struct value build_summable(struct trace *t, const struct value *args) {
    struct rows rows = rows_of(t, args);
    if (is_widened_float16(rows.x)) return unscaled(t, &rows, rows.x);
    if (rows.x->is.dtype != DT_F64) return unscaled(t, &rows, graph_cast(rows.x, DT_F64));
    struct value scale = value_from_number(t, number_from_real(exp2(-ceil(log2((double)rows.length + 1)))));
    if (rows.on_chip) scale = CALL(t, "_if_huge", greatest_magnitude(t, &rows, rows.x), scale);
    return with_scale(t, CALL(t, "multiply", whole(t, &rows, rows.x), scale), scale);
}

/* x times a scale at which its squares and eps can be summed, and that scale. */
static struct value build_in_scale(struct trace *t, const struct value *args) {
    struct rows rows = rows_of(t, args);
    if (is_widened_float16(rows.x)) return unscaled(t, &rows, rows.x);
    if (!rows.on_chip && rows.x->is.dtype != DT_F64) return unscaled(t, &rows, graph_cast(rows.x, DT_F64));
    struct value scale = CALL(t, "_scale_beside", greatest_magnitude(t, &rows, rows.x), args[2]);
    return with_scale(t, CALL(t, "multiply", whole(t, &rows, rows.x), scale), scale);
}

/* Integers as floats, less one of their row, which takes off what they have in common before they round. */
static struct node *integer_offsets(struct trace *t, const struct rows *rows) {
    if (dtype_size(rows->x->is.dtype) <= 2) return graph_cast(rows->x, DT_F32);
    struct value pivot =
        rows->on_chip ? extreme(t, F_MINIMUM, rows, rows->x) : first_of_each(t, rows, rows->x);
    return CALL_NODE(t, "_integer_gap", whole(t, rows, rows->x), pivot);
}

/* Like _in_scale, less a pivot that makes a constant row 0 and keeps the digits of a narrow one. A row needs
 * none if it is summed with bits to spare. */
static struct value pivoted(struct trace *t, const struct rows *rows, struct value eps) {
    struct node *x = rows->x;
    struct value pivot, reach;
    if (is_widened_float16(x) && rows->length <= LONGEST_EXACT_HALF_SUM) return unscaled(t, rows, x);
    if (rows->on_chip) {
        struct value found =
            CALL(t, "_pivot", extreme(t, F_MINIMUM, rows, x), extreme(t, F_MAXIMUM, rows, x));
        pivot = found.list->items[0];
        reach = found.list->items[1];
    } else if (is_widened_float16(x)) {
        return unscaled(t, rows, CALL_NODE(t, "_less", whole(t, rows, x), first_of_each(t, rows, x->in[0])));
    } else if (x->is.dtype == DT_F64) {
        pivot = first_of_each(t, rows, x);
        reach = greatest_magnitude(t, rows, CALL_NODE(t, "subtract", whole(t, rows, x), pivot));
    } else {
        return unscaled(t, rows, graph_cast(x, DT_F64));
    }
    struct value scale = CALL(t, "_scale_beside", reach, eps);
    return with_scale(t, CALL(t, "_scaled_gap", whole(t, rows, x), pivot, scale), scale);
}

static struct value build_pivoted(struct trace *t, const struct value *args) {
    struct rows rows = rows_of(t, args);
    if (!dtype_is_float(rows.x->is.dtype)) rows.x = integer_offsets(t, &rows);
    return pivoted(t, &rows, args[2]);
}

/* The sum of squared deviations at some scale, and that scale. A row that is not on chip and that float64 has
 * digits to spare for takes one pass: a pivot from the row is within sqrt(n) deviations of its mean, so the
 * difference of the two sums loses no more than log2(n) bits. */
static struct value build_spread(struct trace *t, const struct value *args) {
    if (value_is_complex(t, args[0])) return CALL(t, "_complex_spread", args[0], args[1]);
    struct rows rows = rows_of(t, args);
    if (rows.on_chip || rows.x->is.dtype == DT_F64)
        return CALL(t, "_spread_about_mean", whole(t, &rows, rows.x), args[1]);
    struct node *x = dtype_is_float(rows.x->is.dtype) ? rows.x : integer_offsets(t, &rows);
    struct node *pivot = x->is.kind == NODE_CAST && dtype_size(x->in[0]->is.dtype) <= 2 ? x->in[0] : x;
    pivot = graph_cast(view_broadcast(first_of_each(t, &rows, pivot).node, &x->is.shape), DT_F64);
    return CALL(t, "_spread_about", whole(t, &rows, graph_cast(x, DT_F64)), whole(t, &rows, pivot), args[1]);
}

#define AXES "axis: ints = None, keepdims: flag = False"
#define SCALING "x, axis: ints = None, eps = 0"
#define EXAMPLE "{\"x\": [[1, 4, 0], [3, 2, 6]], \"axis\": 1}"
#define FREEDOM "n = maximum(_count(x, axis) - correction, 0); "
#define DEVIATIONS "d, s = _deviations(x, axis); " FREEDOM
#define SPREAD "q, s = _spread(x, axis); " FREEDOM

/* The gradients are written out, since one that went through the scale and back could leave the range. A sum
 * along axes of extent 1 only drops them. */
const struct op_row moment_ops[] = {
    {"mean", "x: inexact, " AXES, "The arithmetic mean.", EXAMPLE,
     "if _is_complex(x): y = complex(mean(real(x), axis, keepdims), mean(imag(x), axis, keepdims))\n"
     "else: y, s = _summable(x, axis); y = sum(sum(y, axis, True) / (_count(x, axis) * s), axis, keepdims)\n"
     "y",
     .keeps_integers = true},
    {"norm", "x: inexact, *, " AXES, "The Euclidean norm.", EXAMPLE,
     "y, s = _in_scale(abs(x) if _is_complex(x) else x, axis); sum(sqrt(_squares(y, axis)) / s, axis, keepdims)",
     .gradient = "_norm_gradient"},
    {"var", "x: inexact, " AXES ", correction: number = 0",
     "The variance: squared deviations, summed and divided by their number less the correction.", EXAMPLE,
     SPREAD "sum(q / n / s / s, axis, keepdims)", .keeps_integers = true, .gradient = "_var_gradient"},
    {"std", "x: inexact, " AXES ", correction: number = 0", "The square root of var.", EXAMPLE,
     SPREAD "sum(sqrt(q / n) / s, axis, keepdims)", .keeps_integers = true, .gradient = "_std_gradient"},
    {"_norm_gradient", "g, x, " AXES,
     .definition = "y, s = _in_scale(x, axis); q = _squares(y, axis); where(q == 0, 0, y * (g / sqrt(q)))"},
    {"_var_gradient", "g, x, " AXES ", correction = 0", .definition = DEVIATIONS "d * (2 / n / s) * g"},
    {"_std_gradient", "g, x, " AXES ", correction = 0",
     .definition = DEVIATIONS "q = _squares(d, axis); where(q == 0, 0, d * (g / sqrt(q * n)))"},
    {"_deviations", SCALING, .definition = "y, s = _pivoted(x, axis, eps); y - _average(y, axis), s"},
    {"_spread", "x, axis: ints = None", .build = build_spread, .padded = padded_by_builder},
    {"_spread_about_mean", "x, axis: ints = None",
     .definition = "d, s = _deviations(x, axis); _squares(d, axis), s"},
    {"_complex_spread", "x, axis: ints = None",
     .definition = "y, s = _in_scale(abs(x - mean(x, axis, True)), axis); _squares(y, axis), s"},
    {"_spread_about", "x, pivot, axis: ints = None",
     .definition =
         "d = x - pivot; relu(_squares(d, axis) - square(sum(d, axis, True)) / _count(x, axis)), 1"},
    {"_average", "x, axis: ints = None", .definition = "sum(x, axis, True) / _count(x, axis)"},
    {"_squares", "x, axis: ints = None", .definition = "sum(square(x), axis, True)"},
    {"_summable", "x, axis: ints = None", .build = build_summable, .padded = padded_by_builder},
    {"_in_scale", SCALING, .build = build_in_scale, .padded = padded_by_builder},
    {"_pivoted", SCALING, .build = build_pivoted, .padded = padded_by_builder},
    /* The point of a row's range that is nearest to 0, and how far the row reaches from it. */
    {"_pivot", "least, greatest",
     .definition = "p = maximum(least, minimum(greatest, 0)); p, maximum(greatest - p, p - least)"},
    {"_scale_beside", "reach, eps",
     .definition = "_scale_for(where(reach + eps == 0, 1, maximum(reach, sqrt(abs(eps * 1.0)))))"},
    {"_if_huge", "reach, scale", .definition = "where(reach > 1e300, scale, _like(1, reach))"},
    {"_less", "x, pivot", .definition = "x - stop_gradient(pivot)"},
    {"_integer_gap", "x, pivot",
     .definition = "gap = astype(maximum(x, pivot), 'uint64') - astype(minimum(x, pivot), 'uint64')\n"
                   "size = gap * 1.0; where(x < pivot, -size, size)"},
    {0},
};
