/* Searching sorted vectors, and distinct elements. */
#include "kernels/trace/trace.h"

/* A search counts the keys up to its own, so the left side looks for the key before. */
static struct value build_search(struct trace *t, const struct value *args) {
    bool is_right = arg_choice(t, args[2], "side", "left", "right");
    struct reading as = value_common(t, args, 2);
    for (int i = 0; i < 2; i++) {
        enum dtype own = value_describe(t, args[i]).type.dtype;
        if (own != DT_NONE && !dtype_is_float(own) && dtype_is_float(as.dtype)) as = (struct reading){DT_F64};
    }
    if (!dtype_is_float(as.dtype) && as.dtype != DT_U64) as.dtype = DT_I64; /* 256 has a place among bytes */
    struct node *sorted = value_cast(t, args[0], as), *values = value_cast(t, args[1], as);
    if (sorted->is.shape.rank != 1)
        trace_fail(t, ERR_SHAPE, "x1 must be a vector, not of shape %s", SHAPE_TEXT(&sorted->is.shape));
    if (!node_count(sorted) || !node_count(values))
        return value_of(graph_fill(&t->graph, DT_I64, 0, &values->is.shape));
    struct node *among = graph_cast(graph_sort_keys(sorted, false), DT_U64),
                *keys = graph_cast(graph_sort_keys(values, false), DT_U64);
    if (is_right) return value_of(graph_search(among, keys));
    struct node *before = graph_search(among, graph_map(F_SUBTRACT, keys, graph_whole(keys, 1), NULL));
    return CALL(t, "where", value_of(keys), value_of(before), value_from_int(t, 0));
}

/* Only the sorted vector is tied. */
static struct value padded_search(struct trace *t, const struct op *op, struct value *args) {
    struct value bare[] = {value_tied(t, args[0], ALL_AXES), value_bare(t, args[1]), args[2]};
    return value_like(t, op->row.build(t, bare).node, args[1]);
}

const struct op_row set_ops[] = {
    {"searchsorted", "x1, x2, side: word = 'left', sorter = None",
     "Where each of x2 would go in the ascending vector x1, or x1[sorter]: before its equals, or with \"right\" after them.",
     "{\"x1\": [1, 2, 2, 5], \"x2\": [2, 3]}",
     "_search(x1 if sorter is None else take(x1, sorter, 0), x2, side)"},
    {"unique_values", "x",
     "The distinct elements, in ascending order; complex ones by their real parts first. Each NaN is distinct.",
     "{\"x\": [3, 1, 3, 2]}",
     "flat = reshape(x, -1)\n"
     "s = flat[_complex_order(flat)] if _is_complex(x) else sort(flat)\n"
     "s[_starts_run(s)]"},
    {"unique_counts", "x", "Those, and how often each occurs.", "{\"x\": [3, 1, 3, 2]}",
     "parts = unique_all(x); parts[0], parts[3]", .outputs = "values, counts"},
    {"unique_inverse", "x", "Those, and the place of each element of x among them.", "{\"x\": [3, 1, 3, 2]}",
     "parts = unique_all(x); parts[0], parts[2]", .outputs = "values, inverse_indices"},
    {"unique_all", "x", "All of these, and the flat position where each first occurs.",
     "{\"x\": [3, 1, 3, 2]}",
     "flat = reshape(x, -1)\n"
     "order = _complex_order(flat) if _is_complex(x) else argsort(flat)\n"
     "s = flat[order] if _is_complex(x) else sort(flat)\n"
     "is_first = _starts_run(s)\n"
     "starts = flatnonzero(is_first)\n"
     "places = reshape(index_copy(zeros_like(order), order, cumsum(is_first) - 1), x.shape)\n"
     "s[starts], order[starts], places, diff(starts, append=len(s))",
     .outputs = "values, indices, inverse_indices, counts"},
    {"_search", "sorted, values, side: word", .build = build_search, .padded = padded_search},
    {"_complex_order", "z",
     .definition = "first = argsort(imag(z)); first[argsort(where(isnan(z), nan, real(z))[first])]"},
    {"_starts_run", "s", .definition = "concat([ones_like(s[:1], 'bool'), s[1:] != s[:-1]])"},
    {0},
};
