/* The activations that are more than a formula. */
#include "kernels/trace/trace.h"

static struct value build_gelu(struct trace *t, const struct value *args) {
    return trace_formula(t, arg_choice(t, args[1], "approximate", "none", "tanh") ? F_GELU_TANH : F_GELU,
                         args, 1);
}

static struct value build_affine(struct trace *t, const struct value *args) {
    struct value x = args[0];
    if (args[1].kind != VALUE_NONE) x = CALL(t, "multiply", x, args[1]);
    return args[2].kind == VALUE_NONE ? x : CALL(t, "add", x, args[2]);
}

const struct op_row activation_ops[] = {
    {"gelu", "x, approximate: word = 'none'",
     "x times the normal distribution function at x, or with \"tanh\" its usual approximation.",
     "{\"x\": [-1, 0, 1]}", .build = build_gelu, .padded = padded_by_builder},
    {"softmax", "x: float, axis: ints = -1", "exp(x), scaled to sum to 1 along the axis.",
     "{\"x\": [1, 2, 3]}", "e = exp(x - _peak(x, axis)); e / sum(e, axis, True)"},
    {"log_softmax", "x: float, axis: ints = -1", "The logarithm of softmax, without underflow.",
     "{\"x\": [1, 2, 3]}", "s = x - _peak(x, axis); s - _log_total(s, axis)"},
    {"layer_norm", "x: float, weight: float = None, bias: float = None, eps: number = 1e-5",
     "Scales the last axis to mean 0 and variance 1, then applies the weight and the bias.",
     "{\"x\": [1, 2, 6]}", "d, s = _deviations(x, -1, eps); _affine(_standardise(d, s, eps), weight, bias)",
     .keeps_integers = true},
    {"rms_norm", "x: float, weight: float = None, eps: number = 1e-6",
     "Scales the last axis to a root mean square of 1, then applies the weight.", "{\"x\": [3, 4]}",
     "y, s = _in_scale(x, -1, eps); _affine(_standardise(y, s, eps), weight)"},
    {"_standardise", "y, scale, eps",
     .definition = "y * rsqrt(_average(square(y), -1) + eps * scale * scale)"},
    /* log(sum(exp(s))), where the greatest s is 0. Its term, 1, would swallow the digits of the others. */
    {"_log_total", "s, axis: ints = None",
     .definition =
         "top = _like(s == 0, s); log1p(sum(exp(s) - top, axis, True) + (sum(top, axis, True) - 1))"},
    {"_affine", "x, weight = None, bias = None", .build = build_affine, .padded = padded_by_builder},
    {0},
};
