/* Counting elements into bins. */
#include "kernels/trace/trace.h"

/* No bin holds NaN, so that can stand for padding. */
static struct value build_counted(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]);
    if (value_is_padded(x)) {
        struct node *floats = dtype_is_float(x.node->is.dtype) ? x.node : graph_cast(x.node, DT_F64);
        x.node = extents_fill(t, floats, x.padded, ALL_AXES,
                              graph_last_in_order(&t->graph, floats->is.dtype, false));
    }
    return value_of(count_into_bins(x.node, value_tensor(t, value_tied(t, args[1], ALL_AXES))));
}

const struct op_row histogram_ops[] = {
    {"histogram", "a, bins = 10, range = None, density: flag = False, weights = None",
     "The counts in so many equal bins over the range, or between given edges. Only the last bin holds its right edge.",
     "{\"a\": [0, 1, 1, 4], \"bins\": 2}",
     "assert bins.ndim < 2, 'bins must be a number or a vector of edges'\n"
     "edges = _beside(bins, a if _is_float(a) else asarray(0)) if bins.ndim else _equal_bins(asarray(a), bins, range)\n"
     "x, n = _beside(a, edges * 1.0), len(edges) - 1\n"
     "assert n > 0, 'there must be at least one bin'\n"
     "assert all(edges[:-1] <= edges[1:]), 'the edges must ascend'\n"
     "if weights is None and (_is_float(x) or _is_float(edges) or x.dtype != 'int64' and x.dtype != 'uint64'):\n"
     "    counts = _counted_into(x, edges)\n"
     "else:\n"
     "    after = searchsorted(edges, x, 'right')\n"
     "    last = (after > n) & (searchsorted(edges[-1:], x) == 0)\n"
     "    counts = _tally(where(last, n, after), weights, n + 2)[1:-1]\n"
     "fraction = (x * 1.0).dtype if weights is None else (weights * 1.0).dtype\n"
     "if density: counts = astype(counts / diff(astype(edges, 'float64')) / sum(counts), fraction)\n"
     "elif weights is not None: counts = astype(counts, sum(weights).dtype)\n"
     "counts, edges if bins.ndim else _like(edges, x * 1.0)",
     .outputs = "hist, bin_edges"},
    {"bincount", "x, weights = None, minlength: int = 0",
     "How often each of 0, 1, 2 and so on occurs in a vector, or the sum of its weights.",
     "{\"x\": [1, 3, 1]}",
     "k = _integers(x * 1 if x.dtype == 'bool' else x, 'x')\n"
     "assert k.ndim == 1, 'x must be a vector'\n"
     "assert minlength >= 0, 'minlength must not be negative'\n"
     "assert all(k >= 0), 'x must not be negative'\n"
     "counts = _tally(maximum(k, 0), weights, maximum(int(max(relu(k))) + 1 if len(k) else 0, minlength))\n"
     "counts if weights is None else _like(counts, weights * 1.0)"},
    {"_counted_into", "x, edges", .build = build_counted, .padded = padded_by_builder},
    /* They are rounded as NumPy rounds them, and integers are binned by float64 edges. */
    {"_equal_bins", "x, bins, ends = None",
     .definition = "n = int(bins)\n"
                   "assert n > 0 and n == float(bins), 'bins must be a whole number above 0'\n"
                   "dtype = 'float32' if ends is None and x.dtype == 'float32' else 'float64'\n"
                   "if ends is None: ends = stack([min(x), max(x)]) if x.size else [0, 1]\n"
                   "assert ends.ndim == 1 and len(ends) == 2, 'range must be a pair'\n"
                   "low, high = unstack(astype(ends, dtype))\n"
                   "assert isfinite(high - low) & (low <= high), 'the range must be finite, and ascend'\n"
                   "low, high = where(low == high, low - 0.5, low), where(low == high, high + 0.5, high)\n"
                   "edges = concat([arange(n, dtype=dtype) * ((high - low) / n) + low, high[None]])\n"
                   "_like(edges, x) if _is_float(x) else edges"},
    {"_tally", "bins, weights = None, count: int = 0",
     .definition =
         "if weights is not None:\n"
         "    assert weights.ndim == bins.ndim, 'the weights must have the shape of the data'\n"
         "    for m, n in zip(weights.shape, bins.shape): assert m == n, 'the weights must have the shape of the data'\n"
         "    weights = astype(weights, 'float64' if _is_float(weights) else sum(weights).dtype)\n"
         "terms = asarray(1) if weights is None else weights\n"
         "index_add(zeros(count, terms.dtype), bins, terms)"},
    {0},
};
