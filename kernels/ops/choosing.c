#include "kernels/trace/trace.h"

/* An untyped bound may lie beyond the dtype on its own side, where it holds nothing back. */
static struct value clip_bound(struct trace *t, const struct value *args, enum range_end end) {
    struct value given[3], bound = args[end == END_LEAST ? 1 : 2];
    int count = 0;
    for (int i = 0; i < 3; i++)
        if (args[i].kind != VALUE_NONE) given[count++] = args[i];
    if (value_describe(t, args[0]).type.dtype == DT_NONE) return bound;
    struct reading as = value_common(t, given, count);
    bool may_have_gradient = bound.kind == VALUE_DATA && dtype_is_float(as.dtype);
    as.end = may_have_gradient ? END_NONE : end;
    return value_of(value_read(t, bound, as));
}

static struct value build_clip(struct trace *t, const struct value *args) {
    struct value x = args[0];
    if (args[1].kind != VALUE_NONE) x = CALL(t, "maximum", x, clip_bound(t, args, END_LEAST));
    return args[2].kind == VALUE_NONE ? x : CALL(t, "minimum", x, clip_bound(t, args, END_GREATEST));
}

/* A float constant that the dtype holds exactly stays a constant, which rewrites can recognise. */
static struct node *converted(struct node *x, enum dtype dtype) {
    const struct node_identity *is = &node_source(x)->is;
    if (is->kind != NODE_CONSTANT || !dtype_is_float(is->dtype) || !dtype_is_float(dtype))
        return graph_cast(x, dtype);
    struct number number = number_load(is->dtype, &is->bits);
    uint64_t bits = 0;
    bool is_exact = number_store(&number, (struct reading){dtype}, &bits, &(struct error){0}) &&
                    number_load(dtype, &bits).real == number.real;
    return is_exact ? graph_fill(x->graph, dtype, bits, &x->is.shape) : graph_cast(x, dtype);
}

static struct value build_astype(struct trace *t, const struct value *args) {
    enum dtype dtype = arg_dtype(t, args[1]);
    bool stays_whole =
        value_describe(t, args[0]).kind == NUMBER_WHOLE && dtype != DT_BOOL && !dtype_is_inexact(dtype);
    struct reading whole =
        dtype == DT_U64 ? (struct reading){DT_U64, .wraps = true} : (struct reading){DT_I64};
    return value_of(
        converted(stays_whole ? value_read(t, args[0], whole) : value_at_full_width(t, args[0]), dtype));
}

static struct value build_beside(struct trace *t, const struct value *args) {
    return value_like(t, value_beside(t, args[0], args[1]), args[0]);
}

static struct value build_like(struct trace *t, const struct value *args) {
    return value_like(t, value_cast(t, args[0], value_common(t, &args[1], 1)), args[0]);
}

static struct value build_promoted(struct trace *t, const struct value *args) {
    return value_like(t, value_cast(t, args[0], value_common(t, args, 2)), args[0]);
}

static struct value build_is_float(struct trace *t, const struct value *args) {
    return value_from_number(t, number_from_bool(dtype_is_float(value_common(t, args, 1).dtype)));
}

static struct value build_is_complex(struct trace *t, const struct value *args) {
    return value_from_number(t, number_from_bool(value_is_complex(t, args[0])));
}

static struct value build_as_complex(struct trace *t, const struct value *args) {
    struct reading as = {dtype_complex(value_common_float(t, args, 1).dtype)};
    return value_like(t, value_cast(t, args[0], as), args[0]);
}

static struct value build_integers(struct trace *t, const struct value *args) {
    return value_like(t, value_integers(t, args[0], DT_I64, args[1].text), args[0]);
}

/* A binary search for each element, among the sorted values. */
static struct value build_isin(struct trace *t, const struct value *args) {
    for (int typed = 0; typed < 2; typed++) {
        struct value ends[2];
        if (!comparison_is_ranged(t, args[typed], args[!typed])) continue;
        comparison_range(t, args[!typed], value_describe(t, args[typed]).type.dtype, RELATION_AT, ends);
        if (!node_count(ends[0].node)) break;
        return CALL(t, typed ? "_numbers_in" : "_in_numbers", args[typed], ends[0], ends[1]);
    }
    struct reading as = comparison_reading(t, args);
    struct node *x = value_cast(t, args[0], as), *values = view_flatten(value_cast(t, args[1], as));
    if (!node_count(values)) return value_of(graph_fill(&t->graph, DT_BOOL, false, &x->is.shape));
    struct node *sorted = CALL_NODE(t, "sort", value_of(values));
    struct node *after = graph_search(graph_cast(graph_sort_keys(sorted, false), DT_U64),
                                      graph_cast(graph_sort_keys(x, false), DT_U64));
    struct node *nearest = trace_take(sorted, CALL_NODE(t, "_before", value_of(after)), 0);
    return value_of(graph_map(F_EQUAL, nearest, x, NULL));
}

/* The last value stands in the padding too. */
static struct value padded_isin(struct trace *t, const struct op *op, struct value *args) {
    struct value x = value_bare(t, args[0]), values = args[1];
    if (value_describe(t, values).type.dtype == DT_NONE) {
        values = value_tied(t, values, ALL_AXES);
    } else if ((values = lengths_flatten(t, value_as_tensor(t, values))).padded) {
        values = value_of(trace_take(values.node, lengths_steps(t, values.padded->axis[0]), 0));
    }
    return value_like(t, op->row.build(t, (struct value[]){x, values}).node, args[0]);
}

const struct op_row choosing_ops[] = {
    {"clip", "x, min = None, max = None", "x, held between min and max.",
     "{\"x\": [-2, 0.5, 3], \"min\": 0, \"max\": 1}", .build = build_clip, .padded = padded_elementwise},
    {"astype", "x, dtype: dtype",
     "x in another dtype. A float that becomes an integer is truncated and saturates; NaN gives 0.",
     "{\"x\": [1.9, -300], \"dtype\": \"int8\"}", .build = build_astype, .padded = padded_elementwise},
    {"threshold", "x, limit", "1 where x < limit, else 0, in x's dtype.",
     "{\"x\": [0.2, 0.7], \"limit\": 0.5}", "_like(x < limit, _beside(x, limit))"},
    {"isin", "x, values, *, invert: flag = False",
     "Whether each element of x is among the values, or with invert is not.",
     "{\"x\": [1, 2, 3], \"values\": [3, 1]}",
     "found = _complex_in(x, values) if _is_complex(x) or _is_complex(values) else _isin(x, values)\n"
     "~found if invert else found"},
    {"_isin", "x, values", .build = build_isin, .padded = padded_isin},
    {"_complex_in", "x, values",
     .definition =
         "ids = unique_inverse(concat([reshape(_promoted(x, values), -1), reshape(_promoted(values, x), -1)]))[1]\n"
         "reshape(isin(ids[:x.size], ids[x.size:]), x.shape)"},
    /* A number whose ends differ is not of the dtype. Among the values, one that is takes its place. */
    {"_numbers_in", "values, least, greatest", .definition = "isin(least, values) & (least == greatest)"},
    {"_in_numbers", "x, least, greatest",
     .definition =
         "held = least == greatest; isin(x, where(held, least, take(least, argmax(held)))) & any(held)"},
    {"_beside", "x, other", .build = build_beside, .padded = padded_by_builder},
    {"_like", "x, model", .build = build_like, .padded = padded_by_builder},
    {"_promoted", "x, other", .build = build_promoted, .padded = padded_by_builder},
    {"_is_float", "x", .build = build_is_float, .padded = padded_by_builder},
    {"_is_complex", "x", .build = build_is_complex, .padded = padded_by_builder},
    {"_as_complex", "x", .build = build_as_complex, .padded = padded_by_builder},
    {"_integers", "x, what: word", .build = build_integers, .padded = padded_by_builder},
    {"_before", "position", .definition = "maximum(position - 1, 0)"},
    {0},
};
