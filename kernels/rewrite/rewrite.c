/* Nodes never change, so a pass makes again whatever follows from a replacement, and leaves the old ones
 * dead. */
#include "kernels/rewrite/rewrite.h"

#include "kernels/graph/routine.h"

#include <assert.h>
#include <string.h>

struct usage {
    int readers;
    bool is_live, needs_memory, is_result;
    struct node *successor; /* that stands for it from now on */
    struct node *stand_in;  /* among the results */
    const struct node *first_call, *next_call;
};

struct rewriter {
    struct graph *graph;
    VECTOR(struct usage) usage; /* by node id */
    const struct node *original;
};

static struct usage usage_of(const struct rewriter *r, struct node *node) {
    int id = node_source(node)->id;
    return id < r->usage.count ? r->usage.items[id] : (struct usage){0};
}

int rewriter_readers(const struct rewriter *r, struct node *node) {
    return usage_of(r, node).readers;
}

bool rewriter_needs_memory(const struct rewriter *r, struct node *node) {
    return usage_of(r, node).needs_memory;
}

bool rewriter_is_result(const struct rewriter *r, struct node *node) {
    return usage_of(r, node).is_result;
}

void rewriter_stand_in(const struct rewriter *r, struct node *result, struct node *other) {
    r->usage.items[result->id].stand_in = other;
}

const struct node *rewriter_original(const struct rewriter *r) {
    return r->original;
}

const struct node *rewriter_first_call(const struct rewriter *r, const struct node *input) {
    return r->usage.items[input->id].first_call;
}

const struct node *rewriter_next_call(const struct rewriter *r, const struct node *call) {
    return r->usage.items[call->id].next_call;
}

static void cover_new_nodes(struct rewriter *r) {
    while (r->usage.count < r->graph->nodes.count)
        VECTOR_PUSH(&r->graph->attempt, r->usage, (struct usage){0});
}

static void note_read(struct rewriter *r, struct node *node, bool from_memory) {
    if (!node) return;
    assert(r->usage.items);
    struct usage *source = &r->usage.items[node_source(node)->id];
    r->usage.items[node->id].is_live = source->is_live = true;
    source->readers++;
    source->needs_memory |= from_memory;
}

static void note_call(struct rewriter *r, const struct node *call) {
    struct usage *input = &r->usage.items[call->in[0]->id];
    r->usage.items[call->id].next_call = input->first_call;
    input->first_call = call;
}

static void count_readers(struct rewriter *r, struct node *const *results, int count) {
    r->usage.count = 0;
    cover_new_nodes(r);
    for (int i = 0; i < count; i++) {
        note_read(r, results[i], true);
        if (results[i]) r->usage.items[results[i]->id].is_result = true;
    }
    for (int id = r->usage.count; id--;) {
        const struct node *node = r->graph->nodes.items[id];
        if (!r->usage.items[id].is_live || node->is.kind == NODE_VIEW) continue;
        for (int i = 0; i < node->input_count; i++) note_read(r, node->in[i], node->is.kind == NODE_CALL);
        if (node->is.kind == NODE_CALL && node->input_count && node->in[0]) note_call(r, node);
    }
}

static struct node *in_memory(struct node *x) {
    return node_source(view_dense(x, false));
}

/* A replacement that lies in another order than the old node may be a copy, which a later view undoes. */
static bool undoes_copy(struct view *outer, const struct view *inner) {
    if (!view_is_whole(inner) || !node_is_plain_copy(inner->source)) return false;
    struct view through = *outer, original = view_of(inner->source->in[0]);
    if (!view_compose(&through, &original) || !view_is_whole(&through)) return false;
    *outer = through;
    return true;
}

static struct node *remake_view(struct node *node, struct node *source) {
    struct view outer = view_of(node), inner = view_of(source);
    return undoes_copy(&outer, &inner) ? view_node(&outer) : view_with_source(node, source);
}

static bool is_needless_copy(const struct node *node, struct node *input) {
    struct view view = view_of(input);
    return node_is_plain_copy(node) && view_is_whole(&view) && node->is.per_request == input->is.per_request;
}

/* A call is made again when one of its outputs is asked for, so this gives NULL for the call itself. */
static struct node *remake(const struct rewriter *r, struct node *node) {
    const struct node *reader = node->is.kind == NODE_OUTPUT ? node->in[0] : node;
    struct node *inputs[reader->input_count + 1];
    bool changed = false;
    memset(inputs, 0, sizeof inputs);
    for (int i = 0; i < reader->input_count; i++) {
        inputs[i] = reader->in[i] ? r->usage.items[reader->in[i]->id].successor : NULL;
        changed |= inputs[i] != reader->in[i];
    }
    if (!changed) return node;
    assert(reader->input_count > 0 && (reader != node || (inputs[0] && node->in[0])));
    struct inputs given = {inputs, (int)reader->input_count};
    switch (node->is.kind) {
    case NODE_VIEW: return remake_view(node, inputs[0]);
    case NODE_CHECK: return graph_check(inputs[0], inputs[1], *node->check);
    case NODE_OUTPUT:
        return routine_call(
            r->graph, reader->is.routine, given,
            (struct settings){node_settings(reader), reader->call->setting_count})[node->is.index];
    case NODE_GATHER:
    case NODE_SEARCH: inputs[0] = in_memory(inputs[0]); break;
    default: break;
    }
    return is_needless_copy(node, inputs[0]) ? inputs[0] : graph_add(r->graph, node->is, given);
}

static bool keeps_its_identity(const struct node *node) {
    return node->is.kind == NODE_MAP && node->is.serial;
}

static void pass_on_usage(struct rewriter *r, const struct node *old, struct node *successor) {
    cover_new_nodes(r);
    struct usage *from = &r->usage.items[old->id], *to = &r->usage.items[node_source(successor)->id];
    from->successor = successor;
    if (from == to || old->is.kind == NODE_VIEW) return;
    to->readers += from->readers;
    to->needs_memory |= from->needs_memory;
    to->is_result |= from->is_result;
}

/* Returns whether anything changed. */
static bool run_pass(struct rewriter *r, rewrite_rule *rule) {
    struct graph *g = r->graph;
    bool changed = false;
    for (int id = 0, count = g->nodes.count; id < count; id++) {
        struct node *old = g->nodes.items[id];
        if (!r->usage.items[id].is_live || old->is.kind == NODE_CALL) continue;
        g->attempt.subject = old->op;
        g->attempt.at = old->at;
        r->original = old;
        struct node *node = changed ? remake(r, old) : old;
        pass_on_usage(r, old, node);
        struct node *better = node->is.kind == NODE_VIEW || keeps_its_identity(node) ? NULL : rule(r, node);
        if (!better) continue;
        assert(better->is.dtype == old->is.dtype && shape_equal(&better->is.shape, &old->is.shape));
        pass_on_usage(r, old, better);
        changed = true;
    }
    g->attempt.subject = NULL;
    g->attempt.at = (struct location){0};
    return changed;
}

static struct node *next_result(const struct rewriter *r, const struct node *result) {
    struct node *successor = r->usage.items[result->id].successor;
    struct node *stand_in = r->usage.items[successor->id].stand_in;
    return stand_in ? stand_in : successor;
}

void rewrite_graph(struct graph *g, struct node **results, int count) {
#define AS_RULE(name) rewrite_##name,
    static rewrite_rule *const rules[] = {REWRITES(AS_RULE)};
    struct rewriter r = {g};
    bool changed = true;
    g->is_traced = true;
    for (size_t rule = 0; rule < COUNT(rules); rule++) {
        if (changed) count_readers(&r, results, count);
        changed = run_pass(&r, rules[rule]);
        for (int i = 0; changed && i < count; i++)
            if (results[i]) results[i] = next_result(&r, results[i]);
    }
}
