/* The primitives that work across elements. Their splits depend on shapes alone, never on the batch or the
 * device, so that results repeat. */
#include "kernels/graph/padding.h"

#include <math.h>

enum {
    ROW_CHUNK = 32768,  /* of a long reduction along contiguous elements */
    COLUMN_CHUNK = 512, /* of one across them */
    SHORTEST_ROW_CHUNK = 8192,
    LONGEST_COLUMN_CHUNK = 8192,
    LATER_COLUMN_CHUNK = 2048, /* of partial results, which are few */
    ENOUGH_CHUNKS = 2048,      /* to keep a GPU busy */
    TOP_CHUNK = 8192,
};

/* What a sum, a product or the maximum of nothing is. */
static struct node *empty_reduction(enum formula formula, const struct node *x, const struct shape *shape) {
    double value = formula == F_MULTIPLY || formula == F_MINIMUM;
    if (formula == F_MAXIMUM && dtype_is_float(x->is.dtype)) value = -INFINITY;
    return view_broadcast(graph_number(x->graph, number_from_real(value), (struct reading){x->is.dtype}),
                          shape);
}

/* Chunks of few rows are shorter, so that there are enough. Those of few columns are longer, to hold as much.
 */
static int64_t first_chunk(int64_t outer, int64_t extent, int64_t inner) {
    int64_t chunk = inner == 1 ? ROW_CHUNK : COLUMN_CHUNK;
    if (inner == 1 && rows_stay_near(outer, extent)) return extent;
    while (inner > 1 && chunk < LONGEST_COLUMN_CHUNK && chunk * inner < ROW_CHUNK / 2) chunk *= 2;
    while (inner == 1 && outer * extent / 2 > ROW_CHUNK && chunk > SHORTEST_ROW_CHUNK &&
           outer * extent / chunk < ENOUGH_CHUNKS)
        chunk /= 2;
    return chunk;
}

/* Reduces the adjacent axes from `first` to before `end`. */
static struct node *reduce_adjacent(enum formula formula, struct node *x, int first, int end) {
    struct node_identity is = {NODE_REDUCE, x->is.dtype, formula};
    struct node *parts = x;
    int64_t outer = shape_product(&x->is.shape, 0, first);
    is.extent = shape_product(&x->is.shape, first, end);
    is.inner = shape_product(&x->is.shape, end, x->is.shape.rank);
    is.chunk = first_chunk(outer, is.extent, is.inner);
    while (is.extent > is.chunk) {
        is.shape = *SHAPE(outer, CEIL_DIV(is.extent, is.chunk), is.inner);
        parts = graph_add(x->graph, is, INPUTS(parts));
        is.extent = is.shape.dim[1];
        is.chunk = is.inner == 1 ? ROW_CHUNK : GREATER(is.chunk, LATER_COLUMN_CHUNK);
    }
    is.chunk = is.extent;
    is.shape = x->is.shape;
    for (int axis = first; axis < end; axis++) is.shape.dim[axis] = 1;
    struct node *reduced = graph_add(x->graph, is, INPUTS(parts));
    reduced->unsplit = x;
    return reduced;
}

static struct node *reduce(enum formula formula, struct node *x, unsigned axes) {
    struct shape kept = x->is.shape;
    int rank = (int)kept.rank, last = -1;
    for (int axis = 0; axis < rank; axis++) {
        if (!(axes >> axis & 1) || kept.dim[axis] == 1) continue;
        kept.dim[axis] = 1;
        last = axis;
    }
    if (!node_count(x)) return empty_reduction(formula, x, &kept);
    if (last < 0) return x;
    int order[MAX_RANK], first = 0, end; /* the reduced axes gather at the last of them */
    for (int axis = 0; axis < last; axis++)
        if (!(axes >> axis & 1)) order[first++] = axis;
    end = first;
    for (int axis = 0; axis < rank; axis++)
        if (axis > last || axes >> axis & 1) order[end++] = axis;
    return view_reshape(reduce_adjacent(formula, view_permute(x, order), first, last + 1), &kept);
}

struct node *graph_reduce(enum formula formula, struct node *x, unsigned axes) {
    if (!complex_formula_table[formula].text) graph_refuse_complex(x);
    if (!channels_lie_last(INPUTS(x))) return reduce(formula, x, axes);
    return channels_to_first(
        reduce(formula, channels_to_last(x), channels_last_axes(axes, x->is.shape.rank)));
}

static struct node *concat(struct node *const *pieces, int count, int axis) {
    struct graph *g = pieces[0]->graph;
    struct node_identity is = {NODE_BLANK, pieces[0]->is.dtype, .shape = pieces[0]->is.shape,
                               .serial = g->nodes.count};
    if (count == 1) return pieces[0];
    is.shape.dim[axis] = 0;
    for (int i = 0; i < count; i++) {
        is.shape.dim[axis] += pieces[i]->is.shape.dim[axis];
        is.per_request |= pieces[i]->is.per_request;
        graph_check_shape(g, &is.shape);
    }
    struct node *whole = graph_add(g, is, NO_INPUTS);
    struct layout at = layout_dense(&is.shape);
    for (int i = 0; i < count; i++) {
        whole = graph_insert(whole, &at, pieces[i]);
        at.offset += pieces[i]->is.shape.dim[axis] * at.stride[axis];
    }
    return whole;
}

struct node *graph_concat(struct node *const *pieces, int count, int axis) {
    if (!channels_lie_last((struct inputs){pieces, count})) return concat(pieces, count, axis);
    struct node **turned = GRAPH_ARRAY(pieces[0]->graph, count, struct node *);
    for (int i = 0; i < count; i++) turned[i] = channels_to_last(pieces[i]);
    return channels_to_first(concat(turned, count, channels_last_axis(axis, pieces[0]->is.shape.rank)));
}

struct node *graph_sort_keys(struct node *x, bool descending) {
    struct node *keys = graph_map(F_SORT_KEY, x, graph_whole(x, descending), NULL);
    return graph_cast(keys, dtype_size(x->is.dtype) == 8 ? DT_U64 : DT_U32);
}

struct node *graph_take_along(struct node *x, struct node *indices, int axis) {
    struct view from = view_of(x);
    int64_t step = from.layout.stride[axis];
    from.layout.stride[axis] = 0;
    from.shape = indices->is.shape;
    return graph_gather(&from, indices, step, x->is.shape.dim[axis]);
}

/* Each chunk keeps its k best, and the best of those are the answer. Among equal keys, candidates stand in
 * the order of their positions, so the lower position still wins. */
struct node *graph_top(struct node *x, int64_t k, bool descending, struct node *count) {
    int axis = (int)x->is.shape.rank - 1;
    struct node *worst = graph_last_in_order(x->graph, x->is.dtype, descending);
    struct node *keys = graph_sort_keys(count ? padding_fill(x, axis, count, worst) : x, descending);
    int64_t extent = node_row_length(x), chunks = GREATER(extent / TOP_CHUNK, 1);
    struct node_identity is = {NODE_TOP, DT_I64, .shape = x->is.shape,           .step = k,
                               extent,   1,      chunks > 1 ? TOP_CHUNK : extent};
    is.shape.dim[axis] = chunks * k;
    struct node *candidates = graph_add(x->graph, is, INPUTS(keys));
    if (chunks == 1) return candidates;
    struct node *values =
        graph_take_along(x, candidates, axis); /* not of the filled x, which is never written */
    if (count)
        values = graph_map(F_WHERE, graph_map(F_LESS, candidates, view_broadcast(count, &is.shape), NULL),
                           values, view_broadcast(worst, &is.shape));
    return graph_take_along(candidates, graph_top(values, k, descending, NULL), axis);
}

struct node *graph_last_in_order(struct graph *g, enum dtype dtype, bool descending) {
    return dtype_is_inexact(dtype) ? graph_number(g, number_from_real(NAN), (struct reading){dtype})
                                   : graph_extreme(g, dtype, !descending);
}
