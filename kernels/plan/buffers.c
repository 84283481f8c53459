/* A buffer for each result, each leaf that is read, and each node that a step writes. */
#include "kernels/plan/planner.h"

#include <string.h>

void *planner_keep(struct planner *p, const void *items, size_t bytes) {
    struct attempt *attempt = &p->t->graph.attempt;
    struct arena *scratch = attempt->arena;
    attempt->arena = &p->plan->arena;
    void *kept = attempt_array(attempt, bytes, 1);
    attempt->arena = scratch;
    return bytes ? memcpy(kept, items, bytes) : kept;
}

static size_t node_bytes(const struct node *node) {
    return (size_t)node_count(node) * dtype_size(node->is.dtype);
}

int planner_add_buffer(struct planner *p, enum region region, bool per_request, size_t bytes, size_t offset) {
    return TRACE_PUSH(p->t, p->plan->buffers, (struct buffer){region, per_request, bytes, offset, -1, -1});
}

/* A result's buffer is written by a step, and serves no other result. */
static struct node *own_node(struct node *result, bool *claimed, int claimable) {
    if (!result || !node_count(result)) return NULL;
    struct view view = view_of(result);
    struct node *source = view.source;
    if (!view_is_whole(&view) || node_is_leaf(source) || source->id >= claimable || claimed[source->id]) {
        result->graph->attempt.at = result->at;
        struct node *copy = graph_distinct_copy(result, false);
        result->graph->attempt.at = (struct location){0};
        return copy;
    }
    claimed[source->id] = true;
    return source;
}

static int add_result_buffer(struct planner *p, struct node *node, enum region region, int kept) {
    if (!node) return planner_add_buffer(p, region, false, 0, (size_t)kept);
    p->notes[node->id].is_result = true;
    return p->notes[node->id].buffer =
               planner_add_buffer(p, region, node->is.per_request, node_bytes(node), (size_t)kept);
}

void planner_add_results(struct planner *p) {
    struct trace *t = p->t;
    int traced_nodes = t->graph.nodes.count;
    bool *claimed = TRACE_ARRAY(t, traced_nodes, bool);
    struct owned {
        struct node *kept, *data, *count;
    } *owned = TRACE_ARRAY(t, t->results.count, struct owned);
    for (int i = 0; i < t->results.count; i++) {
        const struct traced_result *result = &t->results.items[i];
        owned[i].kept = own_node(result->keeps, claimed, traced_nodes);
        owned[i].data = own_node(result->node, claimed, traced_nodes);
        owned[i].count = own_node(result->count, claimed, traced_nodes);
    }
    for (int i = 0; i < t->effects.count; i++)
        t->effects.items[i] = own_node(t->effects.items[i], claimed, traced_nodes);
    p->notes = TRACE_ARRAY(t, t->graph.nodes.count, struct node_notes);
    for (int id = 0; id < t->graph.nodes.count; id++) p->notes[id].buffer = -1;
    for (int i = 0; i < t->results.count; i++) {
        const struct traced_result *traced = &t->results.items[i];
        struct result result = {planner_keep(p, traced->name, strlen(traced->name) + 1),
                                traced->type,
                                .data = -1,
                                -1,
                                traced->kept,
                                traced->store,
                                traced->extends};
        memcpy(result.lengths, traced->lengths, sizeof result.lengths);
        if (traced->node) result.data = add_result_buffer(p, owned[i].data, REGION_OUT, 0);
        if (traced->count) result.count = add_result_buffer(p, owned[i].count, REGION_OUT, 0);
        p->plan->kept_count += traced->kept >= 0;
        if (owned[i].kept && !traced->is_deposited) {
            add_result_buffer(p, owned[i].kept, REGION_KEPT, traced->kept);
            p->plan->largest_batch = 1;
            if (traced->extends >= 0) result.room = node_bytes(owned[i].kept);
        }
        TRACE_PUSH(t, p->plan->results, result);
    }
    for (int i = 0; i < t->effects.count; i++)
        if (t->effects.items[i]) p->notes[t->effects.items[i]->id].is_result = true;
    for (int i = 0; i < t->results.count; i++) /* a deposit is wanted for what it does */
        if (owned[i].kept && t->results.items[i].is_deposited) p->notes[owned[i].kept->id].is_result = true;
}

static void add_leaf_buffer(struct planner *p, const struct node *node) {
    struct trace *t = p->t;
    bool stored = node->is.kind == NODE_STORED;
    int buffer = planner_add_buffer(p, stored ? REGION_OPERAND : REGION_IN, node->is.per_request,
                                    node_bytes(node), (size_t)node->is.index);
    p->notes[node->id].buffer = buffer;
    if (node->is.kind == NODE_INPUT) {
        t->slots.items[node->is.index].buffer = buffer;
        TRACE_PUSH(t, p->plan->slots, t->slots.items[node->is.index]);
        if (t->batchable && !node->is.per_request) p->plan->shared_bytes += node_bytes(node);
    } else if (stored) {
        TRACE_PUSH(t, p->plan->operands, (int)node->is.index);
    } else {
        TRACE_PUSH(
            t, p->plan->literals,
            (struct literal){buffer, planner_keep(p, t->literals.items[node->is.index], node_bytes(node))});
    }
}

void planner_add_buffers(struct planner *p) {
    struct graph *g = &p->t->graph;
    for (int id = g->nodes.count; id--;) {
        const struct node *node = g->nodes.items[id];
        if (p->notes[id].uses && node_is_leaf(node)) add_leaf_buffer(p, node);
        if (node->is.kind == NODE_CHECK && (p->notes[id].uses || p->notes[id].is_result))
            p->notes[id].check_rank = 1 + TRACE_PUSH(p->t, p->plan->checks, *node->check);
    }
    for (int per_request = 0; p->plan->checks.count && per_request < 2; per_request++)
        p->faults[per_request] = planner_add_buffer(p, REGION_FAULTS, per_request, sizeof(uint64_t), 0);
    p->plan->io_buffers = p->plan->buffers.count;
    for (int id = g->nodes.count; id--;) {
        const struct node *node = g->nodes.items[id];
        struct node_notes *notes = &p->notes[id];
        if (notes->writer && notes->buffer < 0)
            notes->buffer = planner_add_buffer(p, REGION_SCRATCH, node->is.per_request, node_bytes(node), 0);
        if (notes->writer && node->is.kind == NODE_INSERT) p->notes[node->in[0]->id].buffer = notes->buffer;
    }
}
