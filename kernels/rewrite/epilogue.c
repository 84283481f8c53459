/* A library can add a bias to a product and apply an activation as it writes the result. That saves a kernel,
 * unless one follows anyway. */
#include "kernels/rewrite/rewrite.h"
#include "kernels/routines/routines.h"

/* The product that the node is all of, if nothing else reads it. */
static const struct node *whole_product(struct node *node) {
    struct view view = view_of(node);
    return view_is_whole(&view) ? matmul_behind(view.source) : NULL;
}

/* The vector that the node repeats for each row of that length, or NULL. */
static struct node *repeated_row(struct node *node, int64_t length) {
    struct view view = view_of(node);
    struct runs runs = layout_runs(&view.shape, &view.layout);
    bool is_one_row = runs.count == 1 && node_count(node) == length;
    if (length == 1 || runs.stride[0] != 1 ||
        !(is_one_row || (runs.count == 2 && runs.start[1] == length && !runs.stride[1])))
        return NULL;
    return view_node(&(struct view){view.source, *SHAPE(length), {view.layout.offset, {1}}});
}

struct biased {
    const struct node *product;
    struct node *bias;
};

static struct biased biased_product(const struct rewriter *r, struct node *node) {
    struct view view = view_of(node);
    const struct node *sum = view.source;
    if (!view_is_whole(&view) || sum->is.kind != NODE_MAP || sum->is.formula != F_ADD)
        return (struct biased){whole_product(node)};
    for (int i = 0; i < 2; i++) {
        const struct node *product = rewriter_readers(r, sum->in[i]) == 1 ? whole_product(sum->in[i]) : NULL;
        struct node *bias = product ? repeated_row(sum->in[!i], node_row_length(product->in[1])) : NULL;
        if (bias) return (struct biased){product, bias};
    }
    return (struct biased){0};
}

/* What the map applies relu or gelu to, if nothing else reads that. */
static struct node *activated(const struct rewriter *r, const struct node *map) {
    enum formula formula = map->is.formula;
    struct node *x = formula == F_RELU || formula == F_GELU_TANH ? map->in[0] : NULL;
    if (formula == F_MAXIMUM && (node_is_zero(map->in[0]) || node_is_zero(map->in[1])))
        x = map->in[node_is_zero(map->in[0])];
    return x && dtype_is_float(x->is.dtype) && rewriter_readers(r, x) == 1 ? x : NULL;
}

struct node *rewrite_epilogue(const struct rewriter *r, struct node *node) {
    if (node->is.kind != NODE_MAP || !rewriter_needs_memory(r, node)) return NULL;
    struct node *x = activated(r, node);
    struct biased biased = biased_product(r, x ? x : node);
    if (!biased.product) return NULL;
    enum linear_activation kind = !x                                ? LINEAR_PLAIN
                                  : node->is.formula == F_GELU_TANH ? LINEAR_GELU
                                                                    : LINEAR_RELU;
    struct node *fused = linear_if_implemented(biased.product, biased.bias, kind);
    return fused ? view_reshape(fused, &node->is.shape) : NULL;
}
