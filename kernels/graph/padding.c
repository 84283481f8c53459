#include "kernels/graph/padding.h"

struct node *padding_is_real(struct node *count, const struct shape *shape, int axis) {
    return graph_map(F_LESS, graph_positions(count->graph, shape, axis), view_broadcast(count, shape), NULL);
}

struct node *padding_fill(struct node *x, int axis, struct node *count, struct node *filler) {
    const struct shape *shape = &x->is.shape;
    return graph_map(F_WHERE, padding_is_real(count, shape, axis), x, view_broadcast(filler, shape));
}

bool padding_is_filled(const struct node *node) {
    if (node->is.kind != NODE_MAP || node->is.formula != F_WHERE) return false;
    const struct node *test = node_source(node->in[0]);
    return test->is.kind == NODE_MAP && test->is.formula == F_LESS && node_source(test->in[1])->is_length &&
           node_source(test->in[0])->is.kind == NODE_IOTA;
}

struct node *padding_count_behind(const struct node *node, int axis) {
    if (!padding_is_filled(node) || node->in[0]->is.kind != NODE_MAP) return NULL;
    struct node *const *compared = node->in[0]->in;
    return view_of(compared[0]).layout.stride[axis] ? node_source(compared[1]) : NULL;
}
