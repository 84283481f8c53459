/* What a plan spends that its program's writer may not expect. */
#include "kernels/plan/planner.h"

static const char *operand_name(const struct trace *t, int64_t operand) {
    return program_operand_name(t->request->program, (int)operand);
}

/* The input that a node writes out again with no arithmetic, or NULL. */
static struct node *copied_input(const struct planner *p, const struct node *node) {
    bool is_map = node->is.kind == NODE_MAP;
    if (node->is.kind == NODE_CAST || (is_map && node->is.formula == F_COPY)) return node->in[0];
    if (is_map && node->is.formula == F_WHERE && p->notes[node->id].is_result) return node->in[2];
    return node->is.kind == NODE_INSERT ? node->in[1] : NULL;
}

static const char *advice_on_copy(const struct planner *p, const struct node *copy) {
    if (copy->is.kind == NODE_CAST) return "store it in the dtype that is wanted";
    bool is_copy = copy->is.kind == NODE_MAP && copy->is.formula == F_COPY;
    if (is_copy && p->notes[copy->id].is_result)
        return "a result is always a copy, so ask only for the part that is needed";
    if (is_copy && !copy->is.serial) return "store it in the layout that is wanted";
    return "to add or change a few rows in place, use concat along the first axis, assignment or index_add, and store the "
           "result under the same name";
}

static void remark_on_copies(struct planner *p) {
    struct trace *t = p->t;
    int operands = program_operand_count(t->request->program);
    int64_t *copied = TRACE_ARRAY(t, operands, int64_t);
    for (int id = 0; id < t->graph.nodes.count; id++) {
        const struct node *node = t->graph.nodes.items[id];
        struct node *input = p->notes[id].writer ? copied_input(p, node) : NULL;
        const struct node *source = input ? node_source(input) : NULL;
        if (!source || source->is.kind != NODE_STORED || source->is.index >= operands) continue;
        int64_t *elements = &copied[source->is.index];
        if (*elements >= node_count(source) || (*elements += node_count(input)) < node_count(source))
            continue;
        t->graph.attempt.at = node->at;
        graph_remark(&t->graph,
                     "the stored tensor '%.60s' is copied whole in each run, which is %zu bytes; %s",
                     operand_name(t, source->is.index),
                     (size_t)node_count(source) * dtype_size(source->is.dtype), advice_on_copy(p, node));
    }
}

void planner_remark(struct planner *p) {
    remark_on_copies(p);
    p->t->graph.attempt.at = (struct location){0};
}
