#include "kernels/graph/graph.h"

#include <assert.h>
#include <string.h>

enum { MAX_NODES = 400000 }; /* an operation brings a few views along */

void graph_check_shape(struct graph *g, const struct shape *shape) {
    if (!shape_valid(shape))
        attempt_fail(&g->attempt, ERR_TOO_LARGE, "shape %s is past the limit of 2^56 elements",
                     SHAPE_TEXT(shape));
}

struct node *graph_add(struct graph *g, struct node_identity is) {
    graph_check_shape(g, &is.shape);
    if (is.kind != NODE_VIEW && !shape_count(&is.shape)) return graph_fill(g, is.dtype, 0, &is.shape);
    for (int i = 0; i < 3; i++) is.per_request |= is.in[i] && is.in[i]->is.per_request;
    for (int64_t axis = is.shape.rank; axis < MAX_RANK; axis++) is.shape.dim[axis] = 0;

    struct table_entry *equal = table_find(&g->merged, &is, sizeof is);
    if (equal) return CONTAINER_OF(equal, struct node, entry);
    if (g->nodes.count == MAX_NODES)
        attempt_fail(&g->attempt, ERR_TOO_LARGE, "the program is past the limit on operations once expanded");
    struct node *node = attempt_array(&g->attempt, 1, sizeof *node);
    *node = (struct node){is, .graph = g, .op = g->attempt.subject, .at = g->attempt.at};
    node->id = VECTOR_PUSH(&g->attempt, g->nodes, node);
    if (!table_add(&g->merged, &node->entry, &node->is, sizeof is)) {
        (void)error_no_memory(g->attempt.err);
        attempt_rethrow(&g->attempt);
    }
    return node;
}

struct node *graph_fill(struct graph *g, enum dtype dtype, uint64_t bits, const struct shape *shape) {
    struct node *element = graph_add(g, (struct node_identity){NODE_CONSTANT, dtype, .bits = bits});
    if (!shape->rank) return element;
    return graph_add(g, (struct node_identity){NODE_VIEW, dtype, .in = {element}, .shape = *shape});
}

struct node *graph_number(struct graph *g, struct number number, struct reading as) {
    uint64_t bits = 0;
    if (!number_store(&number, as, &bits, g->attempt.err)) attempt_rethrow(&g->attempt);
    return graph_fill(g, as.dtype, bits, RANK_ZERO);
}

struct node *graph_whole(const struct node *like, int64_t value) {
    struct node *element =
        graph_number(like->graph, number_from_whole(value), (struct reading){like->is.dtype});
    return view_broadcast(element, &like->is.shape);
}

struct node *graph_iota(struct graph *g, int64_t count) {
    return graph_add(g, (struct node_identity){NODE_IOTA, DT_I64, .shape = *SHAPE(count)});
}

struct node *graph_positions(struct graph *g, const struct shape *shape, int axis) {
    struct view view = {graph_iota(g, shape->dim[axis]), *shape};
    view.layout.stride[axis] = 1;
    return view_node(&view);
}

struct node *graph_map(enum formula formula, struct node *a, struct node *b, struct node *c) {
    assert((!b || shape_equal(&a->is.shape, &b->is.shape)) && (!c || (b && c->is.dtype == b->is.dtype)));
    enum dtype dtype = formula_result_dtype(formula, (b ? b : a)->is.dtype);
    return graph_add(a->graph,
                     (struct node_identity){NODE_MAP, dtype, formula, .in = {a, b, c}, a->is.shape});
}

struct node *graph_cast(struct node *x, enum dtype dtype) {
    if (x->is.dtype == dtype) return x;
    return graph_add(x->graph, (struct node_identity){NODE_CAST, dtype, .in = {x}, x->is.shape});
}

struct node *graph_distinct_copy(struct node *x, bool per_request) {
    return graph_add(
        x->graph,
        (struct node_identity){
            NODE_MAP, x->is.dtype, F_COPY, per_request, {x}, x->is.shape, .serial = x->graph->nodes.count});
}

struct node *graph_check(struct node *value, struct node *holds, struct check check) {
    struct graph *g = value->graph;
    struct node *node = graph_add(
        g, (struct node_identity){NODE_CHECK, value->is.dtype, .in = {value, holds}, value->is.shape});
    if (node->is.kind == NODE_CHECK && !node->check) {
        check.op = node->op;
        check.at = node->at;
        node->check = memcpy(attempt_array(&g->attempt, 1, sizeof check), &check, sizeof check);
    }
    return node;
}

/* Expanding a mask can fetch the elements itself, which saves writing their positions and reading them back.
 */
static bool expansion_can_gather(const struct view *from, const struct node *indices, int64_t step) {
    return indices->is.kind == NODE_NONZERO && !indices->is.in[2] && step == 1 && !from->layout.offset &&
           !from->layout.stride[0] && from->source->is.per_request == indices->is.per_request;
}

struct node *graph_gather(const struct view *from, struct node *indices, int64_t step, int64_t extent) {
    if (expansion_can_gather(from, indices, step)) {
        struct node_identity chosen = indices->is;
        chosen.in[2] = from->source;
        chosen.dtype = from->source->is.dtype;
        return graph_add(indices->graph, chosen);
    }
    struct node_identity is = {NODE_GATHER, from->source->is.dtype, .in = {from->source, indices},
                               from->shape, .step = step,           .extent = extent};
    is.layout.offset = from->layout.offset;
    memcpy(is.layout.stride, from->layout.stride, (size_t)from->shape.rank * sizeof *is.layout.stride);
    return graph_add(indices->graph, is);
}

struct node *graph_search(struct node *sorted, struct node *values) {
    struct view dense = view_of(view_dense(sorted, false));
    return graph_add(values->graph, (struct node_identity){NODE_SEARCH,
                                                           DT_I64,
                                                           .in = {dense.source, values},
                                                           values->is.shape,
                                                           {dense.layout.offset},
                                                           .step = node_count(sorted)});
}

struct node *graph_place(struct node *buffer, const struct layout *at, struct node *piece) {
    if (!node_count(piece)) return buffer;
    assert(buffer->is.per_request || !piece->is.per_request);
    return graph_add(buffer->graph, (struct node_identity){NODE_PLACE, buffer->is.dtype,
                                                           .in = {buffer, piece}, buffer->is.shape, *at});
}
