#include "kernels/trace/trace.h"

#include <math.h>

static struct value build_full(struct trace *t, const struct value *args) {
    struct node *value = value_cast(t, args[1], (struct reading){arg_dtype(t, args[2])});
    return CALL(t, "broadcast_to", value_like(t, value, args[1]), args[0]);
}

/* first + i * step for i below the count, computed in the 64 bits of `wide`. */
static struct node *progression(struct trace *t, struct number first, struct number step, int64_t count,
                                enum dtype wide) {
    struct node *terms = graph_cast(graph_iota(&t->graph, count), wide);
    struct reading as = {wide};
    if (step.real != 1)
        terms = graph_map(F_MULTIPLY, terms, view_broadcast(graph_number(&t->graph, step, as), SHAPE(count)),
                          NULL);
    if (first.real != 0)
        terms =
            graph_map(F_ADD, terms, view_broadcast(graph_number(&t->graph, first, as), SHAPE(count)), NULL);
    return terms;
}

static bool is_whole_scalar(struct value value) {
    return value.kind == VALUE_SCALAR && value.scalar->number.kind == NUMBER_WHOLE;
}

static void require_between(struct trace *t, struct value scalar, double least, double most) {
    if (scalar_decide(t, scalar, F_LESS, value_from_number(t, number_from_real(least))) ||
        scalar_decide(t, scalar, F_GREATER, value_from_number(t, number_from_real(most))))
        lengths_refuse(t);
}

/* Whole numbers between ends that vary. Those that its dtype might refuse are left to an exact trace. */
static struct value varying_range(struct trace *t, struct value start, struct value stop,
                                  const struct value *args) {
    int64_t step = value_pin_int(t, args[2], "step");
    enum dtype dtype = args[3].kind != VALUE_NONE ? arg_dtype(t, args[3]) : DT_I64;
    if (!step || step == INT64_MIN || dtype == DT_BOOL) lengths_refuse(t);
    double most = dtype == DT_F16 ? 65504 : exp2((double)LESSER(8 * dtype_size(dtype), 54) - 1) - 1;
    require_between(t, start, dtype_table[dtype].kind == KIND_UNSIGNED ? 0 : -most, most);
    require_between(t, stop, dtype_table[dtype].kind == KIND_UNSIGNED ? 0 : -most, most);
    struct value count =
        trace_count_between(t, step > 0 ? start : stop, step > 0 ? stop : start, llabs(step));
    struct extents extents = {1, {extent_from(t, count)}};
    struct value terms = value_of(
        progression(t, number_from_whole(0), number_from_whole(step), extents.axis->capacity, DT_I64));
    if (start.scalar->cell >= 0 || arg_int(start)) terms = CALL(t, "add", terms, start);
    return value_with(t, value_of(graph_cast(terms.node, dtype)), &extents);
}

static struct value build_arange(struct trace *t, const struct value *args) {
    bool from_zero = args[1].kind == VALUE_NONE;
    struct value first = from_zero ? value_from_int(t, 0) : args[0], end = args[!from_zero];
    if ((scalar_varies(first) || scalar_varies(end)) && is_whole_scalar(first) && is_whole_scalar(end) &&
        is_whole_scalar(args[2]))
        return varying_range(t, first, end, args);
    struct number start = value_pin(t, first, "start");
    struct number stop = value_pin(t, end, "stop"), step = value_pin(t, args[2], "step");
    bool whole = start.kind != NUMBER_REAL && stop.kind != NUMBER_REAL && step.kind != NUMBER_REAL;
    double length = ceil((stop.real - start.real) / step.real);
    if (step.real == 0 || isnan(length))
        trace_fail(t, ERR_ARGUMENT, "step must not be 0, and no argument NaN");
    if (whole) {
        int128 steps = (stop.whole - start.whole + step.whole + (step.whole > 0 ? -1 : 1)) / step.whole;
        length = (double)steps;
    }
    if (length > (double)MAX_ELEMENTS)
        trace_fail(t, ERR_TOO_LARGE, "%g elements are past the limit of 2^56", length);
    int64_t count = length > 0 ? (int64_t)length : 0;
    enum dtype dtype = args[3].kind != VALUE_NONE ? arg_dtype(t, args[3]) : whole ? DT_I64 : t->default_float;
    if (whole && count) { /* both ends must fit */
        graph_number(&t->graph, start, (struct reading){dtype});
        graph_number(&t->graph, number_from_whole(start.whole + (count - 1) * step.whole),
                     (struct reading){dtype});
    }
    return value_of(graph_cast(progression(t, start, step, count, whole ? DT_I64 : DT_F64), dtype));
}

static struct value build_linspace(struct trace *t, const struct value *args);

static struct value linspace_of_part(struct trace *t, const char *part, const struct value *args,
                                     enum dtype dtype) {
    struct value name = {VALUE_STRING, .text = dtype_name(dtype_part(dtype))};
    return build_linspace(
        t, (struct value[]){CALL(t, part, args[0]), CALL(t, part, args[1]), args[2], name, args[4]});
}

static struct value build_linspace(struct trace *t, const struct value *args) {
    enum dtype dtype = arg_dtype(t, args[3]);
    if (dtype_is_complex(dtype))
        return CALL(t, "complex", linspace_of_part(t, "real", args, dtype),
                    linspace_of_part(t, "imag", args, dtype));
    struct number start = value_pin(t, args[0], "start"), stop = value_pin(t, args[1], "stop");
    int64_t count = arg_int(args[2]);
    if (count < 0) trace_fail(t, ERR_ARGUMENT, "num must not be negative");
    int64_t steps = GREATER(count - arg_int(args[4]), 1);
    double step = count > 1 ? (stop.real - start.real) / (double)steps : 0;
    struct value points = value_of(progression(t, start, number_from_real(step), count, DT_F64));
    struct value is_stop = CALL(t, "equal", value_of(graph_iota(&t->graph, count)), value_from_int(t, steps));
    points = CALL(t, "where", is_stop, value_from_number(t, stop), points);
    return value_of(
        graph_cast(value_tensor(t, dtype_is_float(dtype) ? points : CALL(t, "floor", points)), dtype));
}

#define DTYPE "dtype: dtype = 'float32'"

const struct op_row creation_ops[] = {
    {"full", "shape: ints, value, " DTYPE, "The value, repeated to fill the shape.",
     "{\"shape\": [2, 2], \"value\": 7}", .build = build_full, .padded = padded_by_builder},
    {"zeros", "shape: ints, " DTYPE, "Zeros of that shape.", "{\"shape\": [2, 2]}", "full(shape, 0, dtype)"},
    {"ones", "shape: ints, " DTYPE, "Ones of that shape.", "{\"shape\": [2, 2]}", "full(shape, 1, dtype)"},
    {"arange", "start: number, stop: number = None, step: number = 1, dtype: dtype = None",
     "From start up to but not including stop, or from 0 to start; int64 from integers, else float32.",
     "{\"start\": 1, \"stop\": 5}", .build = build_arange},
    {"linspace", "start: number, stop: number, num: int, " DTYPE ", *, endpoint: flag = True",
     "num evenly spaced points from start to stop, or without the endpoint to a step before it.",
     "{\"start\": 0, \"stop\": 1, \"num\": 5}", .build = build_linspace},
    {"eye", "n: whole, " DTYPE ", *, n_cols: whole = None, k: whole = 0",
     "A matrix of n rows, square by default, with ones on its kth diagonal.", "{\"n\": 2}",
     "astype(_diagonals(zeros([n, n if n_cols is None else n_cols])) == k, dtype)"},
    {"empty", "shape: ints, " DTYPE, "Zeros too, since memory may hold another's data.", "{\"shape\": [2]}",
     "zeros(shape, dtype)"},
    {"asarray", "obj, dtype: dtype = None", "A tensor of a scalar, a list or a tensor.",
     "{\"obj\": [1, 2], \"dtype\": \"int8\"}", "_like(obj, obj) if dtype is None else astype(obj, dtype)"},
    {"full_like", "x, fill_value, dtype: dtype = None",
     "The value in x's shape, and by default in its dtype.", "{\"x\": [1, 2], \"fill_value\": 7}",
     "full(x.shape, fill_value, x.dtype if dtype is None else dtype)"},
    {"zeros_like", "x, dtype: dtype = None", "full_like with 0.", "{\"x\": [1, 2]}",
     "full_like(x, 0, dtype)"},
    {"ones_like", "x, dtype: dtype = None", "full_like with 1.", "{\"x\": [1, 2]}", "full_like(x, 1, dtype)"},
    {"empty_like", "x, dtype: dtype = None", "The same as zeros_like.", "{\"x\": [1, 2]}",
     "zeros_like(x, dtype)"},
    {0},
};
