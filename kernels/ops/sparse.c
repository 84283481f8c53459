#include "kernels/trace/trace.h"

static struct value build_flatnonzero(struct trace *t, const struct value *args) {
    struct value mask = lengths_flatten(t, value_like(t, value_truth(t, args[0]), args[0]));
    struct extents extents = value_extents(t, mask);
    return trace_nonzero(t, extents_clear(t, mask.node, &extents, ALL_AXES));
}

#define VECTOR_EXAMPLE "{\"x\": [0.1, 0, -3, 2]"

const struct op_row sparse_ops[] = {
    {"zero_below", "x, limit", "x where abs(x) >= limit, else 0.", VECTOR_EXAMPLE ", \"limit\": 1}",
     "where(_reaches(x, limit), _beside(x, limit), False)"},
    {"sparse_index", "x", "Each non-zero element's flat position, from 1, and 0 elsewhere.",
     VECTOR_EXAMPLE "}", "where(x, _positions(x) + 1, 0)"},
    {"flatnonzero", "x", "The flat positions of the non-zero elements, in order.", VECTOR_EXAMPLE "}",
     .build = build_flatnonzero, .padded = padded_by_builder},
    {"nonzero", "x", "For each axis, the positions of the non-zero elements along it.",
     "{\"x\": [[0, 7], [8, 9]]}",
     "assert x.ndim, 'needs at least one axis'\n"
     "at = flatnonzero(x)\n"
     "[at // _count(x, [*range(a + 1, x.ndim)]) % x.shape[a] for a in range(x.ndim)]",
     NUMBERED_OUTPUTS},
    {"remove_zeros", "x", "The non-zero elements, flat and in order.", VECTOR_EXAMPLE "}",
     "flat = reshape(x, -1); flat[flat != False]"},
    {"sparsify", "x, limit", "The non-zero elements with abs(x) >= limit and their flat positions, in order.",
     VECTOR_EXAMPLE ", \"limit\": 1}",
     "flat = reshape(_beside(x, limit), -1); kept = reshape(_reaches(x, limit), -1) & (flat != False); flat[kept], flatnonzero(kept)",
     .outputs = "values, indices"},
    {"sparsify_topk", "x, k: int",
     "The k elements of largest magnitude and their flat positions, largest first.",
     VECTOR_EXAMPLE ", \"k\": 2}", "flat = reshape(x, -1); at = topk(_magnitude(flat), k)[1]; flat[at], at",
     .outputs = "values, indices"},
    {0},
};
