#include "kernels/graph/graph.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_NODES = 500000 }; /* an operation brings a few views along */
enum { MAX_REMARKS = 16, LONGEST_REMARK = 400 };

void graph_check_shape(struct graph *g, const struct shape *shape) {
    if (!shape_valid(shape))
        attempt_fail(&g->attempt, ERR_TOO_LARGE, "shape %s is past the limit of 2^56 elements",
                     SHAPE_TEXT(shape));
}

static struct node *blank_node(struct graph *g, size_t bytes) {
    if (g->spare_bytes != bytes) return attempt_array(&g->attempt, 1, bytes);
    g->spare_bytes = 0;
    return memset(g->spare, 0, bytes);
}

static void copy_shape(struct shape *blank, const struct shape *shape) {
    memcpy(blank, shape, offsetof(struct shape, dim) + (size_t)shape->rank * sizeof *shape->dim);
}

struct node *graph_add_with_settings(struct graph *g, struct node_identity is, struct inputs inputs,
                                     const struct shape *settings, int setting_count) {
    graph_check_shape(g, &is.shape);
    if (is.kind != NODE_VIEW && !shape_count(&is.shape)) return graph_fill(g, is.dtype, 0, &is.shape);
    size_t bytes = sizeof(struct node) + (size_t)inputs.count * sizeof(struct node *) +
                   (size_t)setting_count * sizeof *settings,
           key_bytes = bytes - offsetof(struct node, is);
    struct node *node = blank_node(g, bytes);
    node->is = is;
    node->is.shape = *RANK_ZERO;
    copy_shape(&node->is.shape, &is.shape);
    for (; node->input_count < inputs.count; node->input_count++) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only an empty list has no items
        struct node *input = node->in[node->input_count] = inputs.items[node->input_count];
        node->is.per_request |= input && input->is.per_request;
    }
    for (int i = 0; i < setting_count; i++) copy_shape((struct shape *)node_settings(node) + i, &settings[i]);

    struct table_entry *equal = table_find(&g->merged, &node->is, key_bytes);
    if (equal) {
        g->spare = node;
        g->spare_bytes = bytes;
        return CONTAINER_OF(equal, struct node, entry);
    }
    if (g->nodes.count == MAX_NODES && !g->is_traced)
        attempt_fail(&g->attempt, ERR_TOO_LARGE, "the program is past the limit on operations once expanded");
    g->has_formula[is.formula] = true;
    node->graph = g;
    node->op = g->attempt.subject;
    node->at = g->attempt.at;
    node->id = VECTOR_PUSH(&g->attempt, g->nodes, node);
    if (!table_add(&g->merged, &node->entry, &node->is, key_bytes)) {
        (void)error_no_memory(g->attempt.err);
        attempt_rethrow(&g->attempt);
    }
    return node;
}

struct node *graph_add(struct graph *g, struct node_identity is, struct inputs inputs) {
    return graph_add_with_settings(g, is, inputs, NULL, 0);
}

void graph_remark(struct graph *g, const char *format, ...) {
    char text[LONGEST_REMARK];
    va_list args;
    if (g->remarks.count == MAX_REMARKS) return;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    for (int i = 0; i < g->remarks.count; i++)
        if (!strcmp(g->remarks.items[i].text, text)) return;
    VECTOR_PUSH(&g->attempt, g->remarks,
                (struct remark){attempt_string(&g->attempt, text, strlen(text)), g->attempt.at});
}

void graph_refuse_complex(const struct node *x) {
    if (dtype_is_complex(x->is.dtype) && !refuse_complex(x->graph->attempt.err))
        attempt_rethrow(&x->graph->attempt);
}

struct node *graph_fill_with(struct graph *g, enum dtype dtype, const void *element,
                             const struct shape *shape) {
    struct node_identity is = {NODE_CONSTANT, dtype, .element = {0}};
    memcpy(is.element, element, dtype_size(dtype));
    struct node *constant = graph_add(g, is, NO_INPUTS);
    if (!shape->rank) return constant;
    return graph_add(g, (struct node_identity){NODE_VIEW, dtype, .shape = *shape}, INPUTS(constant));
}

struct node *graph_fill(struct graph *g, enum dtype dtype, uint64_t bits, const struct shape *shape) {
    return graph_fill_with(g, dtype, (uint64_t[]){bits, 0}, shape);
}

struct node *graph_number(struct graph *g, struct number number, struct reading as) {
    char element[WIDEST_ELEMENT];
    if (!number_store(&number, as, element, g->attempt.err)) attempt_rethrow(&g->attempt);
    return graph_fill_with(g, as.dtype, element, RANK_ZERO);
}

struct node *graph_whole(const struct node *like, int64_t value) {
    struct node *element =
        graph_number(like->graph, number_from_whole(value), (struct reading){like->is.dtype});
    return view_broadcast(element, &like->is.shape);
}

struct node *graph_extreme(struct graph *g, enum dtype dtype, bool greatest) {
    if (dtype_is_inexact(dtype))
        return graph_number(g, number_from_real(greatest ? INFINITY : -INFINITY), (struct reading){dtype});
    uint64_t ones = dtype == DT_BOOL ? 1 : UINT64_MAX >> (64 - 8 * dtype_size(dtype)),
             least = dtype_table[dtype].kind == KIND_SIGNED ? ones ^ ones >> 1 : 0;
    return graph_fill(g, dtype, greatest ? ones ^ least : least, RANK_ZERO);
}

struct node *graph_iota(struct graph *g, int64_t count) {
    return graph_add(g, (struct node_identity){NODE_IOTA, DT_I64, .shape = *SHAPE(count)}, NO_INPUTS);
}

struct node *graph_positions(struct graph *g, const struct shape *shape, int axis) {
    struct view view = {graph_iota(g, shape->dim[axis]), *shape};
    view.layout.stride[axis] = 1;
    return view_node(&view);
}

struct node *graph_map(enum formula formula, struct node *a, struct node *b, struct node *c) {
    assert((!b || shape_equal(&a->is.shape, &b->is.shape)) && (!c || (b && c->is.dtype == b->is.dtype)));
    enum dtype dtype = formula_result_dtype(formula, (b ? b : a)->is.dtype);
    if (!complex_formula_table[formula].text) graph_refuse_complex(b ? b : a);
    if ((formula == F_REAL || formula == F_CONJ) && !dtype_is_complex(a->is.dtype)) return a;
    struct inputs inputs = INPUTS(a, b, c);
    inputs.count -= !b + !c;
    struct node_identity is = {NODE_MAP, dtype, formula, .shape = a->is.shape};
    return (formula == F_COPY ? graph_add : channels_add)(a->graph, is, inputs);
}

struct node *graph_only_where(struct node *condition, struct node *x) {
    return condition ? graph_map(F_WHERE, condition, x, graph_whole(x, 0)) : x;
}

struct node *graph_cast(struct node *x, enum dtype dtype) {
    if (x->is.dtype == dtype) return x;
    if (dtype_is_complex(x->is.dtype) && !dtype_is_complex(dtype) && dtype != DT_BOOL)
        attempt_fail(&x->graph->attempt, ERR_DTYPE, "complex numbers cannot become %s; " COMPLEX_ADVICE,
                     dtype_name(dtype));
    return channels_add(x->graph, (struct node_identity){NODE_CAST, dtype, .shape = x->is.shape}, INPUTS(x));
}

struct node *graph_widen(struct node *x) {
    return graph_cast(x, dtype_widened(x->is.dtype));
}

struct node *graph_distinct_copy(struct node *x, bool per_request) {
    struct node_identity is = {NODE_MAP,    x->is.dtype, F_COPY,
                               per_request, x->is.shape, .serial = x->graph->nodes.count};
    return graph_add(x->graph, is, INPUTS(x));
}

struct node *graph_check(struct node *value, struct node *holds, struct check check) {
    struct graph *g = value->graph;
    struct node *node =
        graph_add(g, (struct node_identity){NODE_CHECK, value->is.dtype, .shape = value->is.shape},
                  INPUTS(value, holds));
    if (node->is.kind == NODE_CHECK && !node->check) {
        check.op = node->op;
        check.at = node->at;
        if (!check.calls) check.calls = g->calls;
        node->check = memcpy(attempt_array(&g->attempt, 1, sizeof check), &check, sizeof check);
    }
    return node;
}

struct node *graph_gather(const struct view *from, struct node *indices, int64_t step, int64_t extent) {
    struct node_identity is = {NODE_GATHER, from->source->is.dtype, .shape = from->shape, .step = step,
                               .extent = extent};
    is.layout.offset = from->layout.offset;
    memcpy(is.layout.stride, from->layout.stride, (size_t)from->shape.rank * sizeof *is.layout.stride);
    return graph_add(indices->graph, is, INPUTS(from->source, indices));
}

struct node *graph_search(struct node *sorted, struct node *values) {
    struct view dense = view_of(view_dense(sorted, false));
    struct node_identity is = {
        NODE_SEARCH, DT_I64, .shape = values->is.shape, {dense.layout.offset}, node_count(sorted)};
    return graph_add(values->graph, is, INPUTS(dense.source, values));
}

/* Only a buffer that began blank counts its pieces. */
static int64_t pieces_with_one_more(const struct node *buffer) {
    if (buffer->is.kind == NODE_BLANK) return 1;
    return buffer->is.kind == NODE_INSERT && buffer->is.index ? buffer->is.index + 1 : 0;
}

struct node *graph_insert(struct node *buffer, const struct layout *at, struct node *piece) {
    if (!node_count(piece)) return buffer;
    assert(buffer->is.per_request || !piece->is.per_request);
    struct node_identity is = {NODE_INSERT, buffer->is.dtype, .shape = buffer->is.shape, *at};
    is.index = pieces_with_one_more(buffer);
    return graph_add(buffer->graph, is, INPUTS(buffer, piece));
}

void graph_mark_inputs(const struct graph *g, bool *marked) {
    for (int id = g->nodes.count; id--;) {
        const struct node *node = g->nodes.items[id];
        for (int i = 0; marked[id] && i < node->input_count; i++)
            if (node->in[i]) marked[node->in[i]->id] = true;
    }
}
