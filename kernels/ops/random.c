/* Random draws. Element i takes 64 bits of Philox4x32-10, with the seed as its key and (i + 2^60 * purpose,
 * stream) as its counter. Clients rely on draws staying the same, so none of this may change. */
#include "kernels/trace/trace.h"

#include <math.h>

enum purpose { FOR_UNIFORM, FOR_RADIUS, FOR_ANGLE, FOR_INTEGERS };

static struct value single_word(struct trace *t, struct value given, const char *what) {
    struct node *word = value_integers(t, given, DT_U64, "seeds and streams");
    if (node_count(word) != 1)
        trace_fail(t, ERR_SHAPE, "%s must be one number, not shape %s", what, SHAPE_TEXT(&word->is.shape));
    return value_of(view_reshape(word, RANK_ZERO));
}

/* They are bare, whatever lengths the shape has. */
static struct value random_bits(struct trace *t, const struct extents *extents,
                                const struct value *seed_and_stream, enum purpose purpose) {
    struct node *positions = lengths_positions(t, extents);
    struct value counter = CALL(t, "add", value_of(positions), value_from_int(t, (int64_t)purpose << 60));
    return CALL(t, "_philox", single_word(t, seed_and_stream[0], "seed"),
                single_word(t, seed_and_stream[1], "stream"), counter);
}

/* The top bits as a fraction in [0, 1): as many as the dtype holds exactly, so that none rounds up to 1. */
static struct value fraction(struct trace *t, struct value bits, enum dtype dtype) {
    int digits = dtype == DT_F64 ? 53 : dtype == DT_F32 ? 24 : dtype == DT_F16 ? 11 : 8;
    struct node *top = graph_cast(CALL_NODE(t, "_shift_right", bits, value_from_int(t, 64 - digits)),
                                  digits < 32 ? DT_I32 : DT_I64);
    return CALL(t, "multiply", value_of(graph_cast(top, dtype_widened(dtype))),
                value_from_number(t, number_from_real(ldexp(1, -digits))));
}

static enum dtype float_dtype(struct trace *t, struct value arg) {
    enum dtype dtype = arg_dtype(t, arg);
    if (!dtype_is_float(dtype))
        trace_fail(t, ERR_ARGUMENT, "dtype must be a float, not %s; see random_integers", dtype_name(dtype));
    return dtype;
}

static struct value build_uniform(struct trace *t, const struct value *args) {
    enum dtype dtype = float_dtype(t, args[3]);
    struct extents extents = arg_extents(t, args[0]);
    struct value draws = fraction(t, random_bits(t, &extents, args + 1, FOR_UNIFORM), dtype);
    return value_with(t, value_of(graph_cast(draws.node, dtype)), &extents);
}

static struct value build_normal(struct trace *t, const struct value *args) {
    enum dtype dtype = float_dtype(t, args[3]), wide = dtype_widened(dtype);
    struct extents extents = arg_extents(t, args[0]);
    struct value radius = fraction(t, random_bits(t, &extents, args + 1, FOR_RADIUS), wide);
    struct value angle = fraction(t, random_bits(t, &extents, args + 1, FOR_ANGLE), wide);
    return value_with(t, value_of(graph_cast(CALL_NODE(t, "_box_muller", radius, angle), dtype)), &extents);
}

static struct value build_integers(struct trace *t, const struct value *args) {
    struct extents extents = arg_extents(t, args[0]);
    struct shape capacities = extents_shape(&extents);
    struct value bits = random_bits(t, &extents, args + 3, FOR_INTEGERS), bounds[2];
    for (int i = 0; i < 2; i++) {
        bounds[i] = value_of(value_integers(t, args[1 + i], DT_I64, "low and high"));
        if (node_count(bounds[i].node) != 1 && extents_padded_axes(&extents)) lengths_refuse(t);
        bounds[i] = CALL(t, "broadcast_to", bounds[i], value_from_shape(t, &capacities));
    }
    struct node *range = graph_check(CALL_NODE(t, "subtract", bounds[1], bounds[0]),
                                     CALL_NODE(t, "less", bounds[0], bounds[1]),
                                     (struct check){ERR_ARGUMENT, NULL, "low must be less than high"});
    struct node *offsets = graph_cast(CALL_NODE(t, "_multiply_high", bits, value_of(range)), DT_I64);
    return value_with(t, CALL(t, "add", bounds[0], value_of(offsets)), &extents);
}

#define FLOAT_DRAW "shape: ints, seed, stream = 0, dtype: dtype = 'float32'"

const struct op_row random_ops[] = {
    {"random_uniform", FLOAT_DRAW,
     "Uniform draws in [0, 1), the same for one seed and stream on every device.",
     "{\"shape\": [3], \"seed\": 1}", .build = build_uniform},
    {"random_normal", FLOAT_DRAW,
     "Standard normal draws, the same to within rounding for one seed and stream.",
     "{\"shape\": [3], \"seed\": 1}", .build = build_normal},
    {"random_integers", "shape: ints, low, high, seed, stream = 0", "Uniform int64 draws in [low, high).",
     "{\"shape\": [3], \"low\": 1, \"high\": 7, \"seed\": 1}", .build = build_integers},
    {"_box_muller", "radius, angle", .definition = "sqrt(-2 * log(1 - radius)) * cos(2 * pi * angle)"},
    {0},
};
