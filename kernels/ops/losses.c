#include "kernels/trace/trace.h"

/* Whether the lengths of the one are those of the other's first axes, which it has `fewer` of. */
static bool leads(struct trace *t, struct value target, struct value p, int fewer) {
    struct extents own = value_extents(t, target), all = value_extents(t, p);
    bool equal = own.rank == all.rank - fewer;
    for (int axis = 0; equal && axis < own.rank; axis++)
        equal = scalar_decide(t, extent_length(t, own.axis[axis]), F_EQUAL, extent_length(t, all.axis[axis]));
    return equal;
}

static bool has_shape_of(struct trace *t, struct value target, struct value p) {
    return leads(t, target, p, 0);
}

static void check_labels(struct trace *t, struct value p, struct value labels) {
    struct shape all = value_describe(t, p).type.shape, given = value_describe(t, labels).type.shape;
    if (!leads(t, labels, p, 1))
        trace_fail(
            t, ERR_SHAPE,
            "target has shape %s, but needs the first operand's, %s, or that without its last axis of classes",
            SHAPE_TEXT(&given), SHAPE_TEXT(&all));
}

static struct extent classes_of(struct trace *t, struct value p) {
    struct extents extents = value_extents(t, p);
    return extents.axis[extents.rank - 1];
}

static struct value weights_like(struct trace *t, struct value target, struct value p) {
    return value_like(t, value_cast(t, target, (struct reading){p.node->is.dtype}), target);
}

/* The target as a row of weights for each row of p: one-hot from labels, or as given, divided by its sum if
 * asked. */
static struct value build_target(struct trace *t, const struct value *args) {
    struct value p = value_as_tensor(t, args[0]);
    if (has_shape_of(t, args[1], p) && (p.node->is.shape.rank || !arg_int(args[2])))
        return arg_int(args[2]) ? CALL(t, "_normalise", weights_like(t, args[1], p))
                                : weights_like(t, args[1], p);
    check_labels(t, p, args[1]);
    return CALL(t, "one_hot", args[1], extent_length(t, classes_of(t, p)),
                (struct value){VALUE_STRING, .text = dtype_name(p.node->is.dtype)});
}

/* The terms, with 0 in the rows whose weights are all 0. */
static struct value build_counted(struct trace *t, const struct value *args) {
    struct value terms = value_as_tensor(t, args[0]);
    if (!has_shape_of(t, args[1], terms)) return args[0];
    return CALL(t, "where", CALL(t, "_ignored", weights_like(t, args[1], terms)), value_from_int(t, 0),
                terms);
}

/* Labels take half the arithmetic of weights, which leaves a GPU bound by memory alone. */
static struct value build_softmax_cross_entropy(struct trace *t, const struct value *args) {
    struct value logits = args[0];
    if (has_shape_of(t, args[1], logits))
        return CALL(t, "_weighted_loss", logits, CALL(t, "_target", logits, args[1]));
    check_labels(t, logits, args[1]);
    struct value labels =
        CALL(t, "expand_dims", trace_indices(t, args[1], classes_of(t, logits), true), value_from_int(t, -1));
    return CALL(t, "_labelled_loss", logits,
                trace_take_along(t, logits, labels, (int)logits.node->is.shape.rank - 1));
}

const struct op_row loss_ops[] = {
    {"cross_entropy", "p: float, target",
     "For each row of probabilities, -sum(t * log(max(p, 2^-126))); NaN if one is negative. The target t holds class labels, or weights that are divided by their row's sum.",
     "{\"p\": [[0.25, 0.75]], \"target\": [1]}",
     "0 - sum(_counted(where(p < 0, nan, _target(p, target) * log(maximum(p, 2 ** -126))), target), -1)"},
    {"softmax_cross_entropy", "logits: float, target",
     "For each row, -sum(t * log_softmax(logits)), with the target as in cross_entropy.",
     "{\"logits\": [[1, 2, 3]], \"target\": [2]}", .build = build_softmax_cross_entropy,
     .padded = padded_by_builder},
    {"softmax_cross_entropy_backward", "p: float, target",
     "p - t: the gradient for the logits, given their softmax p.", "{\"p\": [[0.25, 0.75]], \"target\": [1]}",
     "_counted(p - _target(p, target), target)"},
    {"total_cross_entropy", "p: float, target",
     "-sum(target * log(p + 1e-30)) over all elements, with the target's weights as they are.",
     "{\"p\": [0.25, 0.75], \"target\": [0, 1]}", "0 - sum(_target(p, target, False) * log(p + 1e-30))"},
    {"squared_error", "x: float, y: float", "Half the sum of (x - y)^2.", "{\"x\": [1, 2], \"y\": [0, 0]}",
     "sum(square(x - y)) / 2", .like_first = true},
    {"relu_backward", "grad: float, x: float", "grad where x > 0, else 0.",
     "{\"grad\": [5, 5], \"x\": [-1, 1]}", "where(x > 0, grad, 0)", .like_first = true},
    {"relu_output_backward", "grad: float, y: float", "0 where relu's output y is 0, else grad.",
     "{\"grad\": [5, 5], \"y\": [0, 1]}", "where(y == 0, 0, grad)", .like_first = true},
    {"sigmoid_backward", "grad: float, y: float", "grad * y * (1 - y), given the sigmoid's output y.",
     "{\"grad\": [4], \"y\": [0.5]}", "grad * y * (1 - y)", .like_first = true},
    {"_target", "p, target, normalise: flag = True", .build = build_target, .padded = padded_by_builder},
    {"_counted", "terms, target", .build = build_counted, .padded = padded_by_builder},
    {"_weighted_loss", "logits, t",
     .definition = "s = log_softmax(logits); 0 - sum(where((t == 0) & ~isfinite(s), 0, t * s), -1)"},
    {"_labelled_loss", "logits, chosen",
     .definition =
         "peak = _peak(logits, -1); (log(sum(exp(logits - peak), -1, True)) - (chosen - peak))[..., 0]"},
    {"_normalise", "weights", .definition = "where(_ignored(weights), 0, weights / sum(weights, -1, True))"},
    {"_ignored", "weights", .definition = "(sum(weights, -1, True) == 0) & (weights == 0)"},
    {0},
};
