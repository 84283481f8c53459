/* The special functions that are more than a formula. */
#include "kernels/trace/trace.h"

/* The order takes no part in promotion, and rounding must not make it whole. */
static struct node *read_order(struct trace *t, struct value order, enum dtype dtype) {
    struct node *n = value_at_full_width(t, order);
    if (n->is.dtype == DT_F64 && dtype != DT_F64) {
        struct node *is_whole = graph_map(F_EQUAL, graph_map(F_TRUNC, n, NULL, NULL), n, NULL);
        n = graph_map(F_WHERE, is_whole, n, graph_whole(n, -2)); /* no order, even in the derivative */
    }
    return graph_cast(n, dtype);
}

static struct value build_polygamma(struct trace *t, const struct value *args) {
    if (args[0].kind == VALUE_SCALAR && args[1].kind == VALUE_SCALAR)
        return trace_formula(t, F_POLYGAMMA, args, 2);
    struct reading as = value_common_float(t, &args[1], 1);
    enum dtype wide = dtype_widened(as.dtype);
    struct value operands[] = {value_of(read_order(t, args[0], wide)),
                               value_of(graph_cast(value_read(t, args[1], as), wide))};
    return value_of(graph_cast(value_tensor(t, trace_formula(t, F_POLYGAMMA, operands, 2)), as.dtype));
}

const struct op_row special_ops[] = {
    {"polygamma", "n, x",
     "The nth derivative of digamma, in x's float dtype; NaN unless n is whole, from 0 to 1000.",
     "{\"n\": [1, 2], \"x\": [0.5, 3]}", .build = build_polygamma, .padded = padded_elementwise},
    {0},
};
