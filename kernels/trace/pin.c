/* Reading values as numbers that the plan then depends on. */
#include "kernels/trace/value.h"

/* Reads a scalar, or up to `most` of them in lists that nest up to `depth`. Returns how many, or -1 if it is
 * something else. */
static int pin_numbers(struct trace *t, struct value value, struct number *numbers, int most, int depth) {
    if (!most) return -1;
    if (value.kind == VALUE_SCALAR) {
        if (value_is_complex(t, value)) graph_refuse_complex(value_tensor(t, value));
        scalar_pin(t, value.scalar);
        *numbers = value.scalar->number;
        return 1;
    }
    if (value.kind == VALUE_DATA) {
        const struct operand *operand = &t->request->operands[value.operand];
        int64_t count = shape_count(&operand->type.shape);
        if (operand->type.shape.rank > depth || count > most) return -1;
        value_fixed(t, value, ALL_AXES);
        if (!t->pinned[value.operand].is_set)
            t->pinned[value.operand] = (struct pin){true, t->graph.attempt.at};
        if (!span_numbers(operand->span, numbers, count, t->graph.attempt.err))
            attempt_rethrow(&t->graph.attempt);
        return (int)count;
    }
    if (value.kind != VALUE_LIST || value.list->depth > depth) return -1;
    int count = 0;
    for (int i = 0; i < value.list->count; i++) {
        int read =
            pin_numbers(t, value.list->items[i], numbers + count, depth > 1 ? most - count : count < most, 1);
        if (read < 1) return -1;
        count += read;
    }
    return count;
}

struct number value_pin(struct trace *t, struct value value, const char *what) {
    struct number number;
    if (pin_numbers(t, value, &number, 1, 1) != 1)
        trace_fail(t, ERR_ARGUMENT,
                   "%s must be a scalar (a literal, a scalar input, an extent or int(x)), not %s", what,
                   value_kind_name(value));
    return number;
}

static int64_t as_int(struct trace *t, const struct number *number, const char *what) {
    if (number->kind == NUMBER_BOOL) trace_fail(t, ERR_ARGUMENT, "%s must be an integer, not a bool", what);
    if (!number_fits_int64(number))
        trace_fail(t, ERR_ARGUMENT, "%s must be an integer, not %g", what, number->real);
    return (int64_t)number->whole;
}

int64_t value_pin_int(struct trace *t, struct value value, const char *what) {
    struct number number = value_pin(t, value, what);
    return as_int(t, &number, what);
}

struct shape value_pin_ints(struct trace *t, struct value value, const char *what) {
    struct number numbers[MAX_RANK];
    struct shape ints = {pin_numbers(t, value, numbers, MAX_RANK, 1)};
    if (ints.rank < 0)
        trace_fail(t, ERR_ARGUMENT,
                   "%s must be a flat list of up to %d scalars (literals, scalar inputs, extents or int(x))",
                   what, MAX_RANK);
    for (int i = 0; i < ints.rank; i++) ints.dim[i] = as_int(t, &numbers[i], what);
    return ints;
}

struct int_table value_pin_table(struct trace *t, struct value value, const char *what) {
    struct number numbers[MOST_PINNED];
    int count = pin_numbers(t, value, numbers, MOST_PINNED, 2);
    if (count < 0)
        trace_fail(t, ERR_ARGUMENT,
                   "%s must be scalars (literals, scalar inputs or extents), in a list or in up to %d pairs",
                   what, MAX_RANK);
    struct int_table table = {value_describe(t, value_tied(t, value, ALL_AXES)).type.shape};
    for (int i = 0; i < count; i++) table.items[i] = as_int(t, &numbers[i], what);
    return table;
}

int trace_axis(struct trace *t, int64_t axis, int64_t rank) {
    if (axis < -rank || axis >= rank)
        trace_fail(t, ERR_ARGUMENT, "axis %lld is out of range for rank %lld", (long long)axis,
                   (long long)rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

unsigned value_axes(struct trace *t, struct value axes, int64_t rank) {
    if (axes.kind == VALUE_NONE) return (1U << rank) - 1;
    struct shape listed = value_pin_ints(t, axes, "axis");
    unsigned bits = 0;
    for (int i = 0; i < listed.rank; i++) {
        int axis = trace_axis(t, listed.dim[i], rank);
        if (bits >> axis & 1) trace_fail(t, ERR_ARGUMENT, "axis %d is named twice", axis);
        bits |= 1U << axis;
    }
    return bits;
}
