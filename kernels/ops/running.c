/* Running sums, products and differences along an axis. */
#include "kernels/trace/trace.h"

/* No product reads what comes after it, as padding does. */
static struct value build_running_products(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]);
    return value_like(t, scan_products_along(x.node, trace_axis(t, arg_int(args[1]), x.node->is.shape.rank)),
                      x);
}

const struct op_row running_ops[] = {
    {"cumulative_sum", "x, axis: int = None, dtype: dtype = None, include_initial: flag = False",
     "cumsum, which may start with 0. Only a vector needs no axis.",
     "{\"x\": [1, 2, 3], \"include_initial\": true}",
     "y = asarray(cumsum(asarray(x, dtype), _only_axis(x, axis)), dtype)\n"
     "_extended(y, _only_axis(x, axis), 0) if include_initial else y"},
    {"cumulative_prod", "x, axis: int = None, dtype: dtype = None, include_initial: flag = False",
     "cumprod, which may start with 1. Only a vector needs no axis.",
     "{\"x\": [2, 3, 4], \"include_initial\": true}",
     "y = cumprod(x, _only_axis(x, axis), dtype)\n"
     "_extended(y, _only_axis(x, axis), 1) if include_initial else y"},
    {"cumprod", "a, axis: int = None, dtype: dtype = None",
     "Running products along the axis, or along all elements; in the dtype that prod would give. Floats are multiplied as float64.",
     "{\"a\": [2, 3, 4]}",
     "y = asarray(a, dtype)\n"
     "asarray(_running_products(reshape(y, -1), 0) if axis is None else _running_products(y, axis), dtype)"},
    {"diff", "x, axis: int = -1, n: int = 1, prepend = None, append = None",
     "Differences of neighbours along the axis, taken n times; for bools, whether they differ.",
     "{\"x\": [1, 4, 9]}",
     "assert n >= 0, 'n must not be negative'\n"
     "y = _extended(x, axis, prepend, append) if n else asarray(x)\n"
     "for i in range(minimum(n, y.shape[_axis(y, axis)])):\n"
     "    later, earlier = _part(y, axis, 1), _part(y, axis, 0, -1)\n"
     "    y = later != earlier if y.dtype == 'bool' else later - earlier\n"
     "y"},
    {"_running_products", "x, axis: int", .build = build_running_products, .padded = padded_by_builder},
    /* Along axis 1 of three. Those of the pairs are the odd ones, and each even one is a step on. So the work
       is linear. */
    {"_products_by_pairs", "x",
     .definition =
         "levels, y = [], astype(x, 'float64') if _is_float(x) else x\n"
         "while y.shape[1] > 1:\n"
         "    levels = [y, *levels]\n"
         "    y = y[:, :-1:2] * y[:, 1::2]\n"
         "for level in levels:\n"
         "    outer, pairs, inner = y.shape\n"
         "    even = concat([level[:, :1], y[:, :(level.shape[1] - 1) // 2] * level[:, 2::2]], 1)\n"
         "    y = concat([reshape(stack([even[:, :pairs], y], 2), [outer, 2 * pairs, inner]), even[:, pairs:]], 1)\n"
         "_like(y, x)"},
    {"_only_axis", "x, axis: int = None",
     .definition = "assert axis is not None or x.ndim == 1, 'axis must be given, unless x is a vector'\n"
                   "0 if axis is None else axis"},
    /* A number stands for one slice. */
    {"_extended", "x, axis: int, before = None, after = None",
     .definition = "for end in [before, after]:\n"
                   "    if end is not None: x = _promoted(x, end)\n"
                   "edge = [1 if a == _axis(x, axis) else n for a, n in enumerate(x.shape)]\n"
                   "parts = [_like(part, x) for part in [before, x, after] if part is not None]\n"
                   "concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)"},
    {0},
};
