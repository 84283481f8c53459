/* Where a node's op comes from: one of the model's own functions, which is inlined, or else the table. */
#include "proto/onnx/translation.h"

#include <ctype.h>
#include <string.h>

enum { LAST_OPSET = 29 };

/* The model's function of that name, or an op that is lacking. */
struct callee {
    struct table_entry entry;
    const struct onnx_function *function;
    bool is_checked, is_open;
};

static const char *key_of(struct translation *t, const char *domain, const char *op, const char *overload) {
    return spell(t, "%s%s%s%s%s", domain, *domain ? "." : "", op, *overload ? ":" : "", overload);
}

static struct callee *find_callee(struct translation *t, const char *key) {
    struct table_entry *entry = table_find(&t->functions, key, strlen(key));
    return entry ? CONTAINER_OF(entry, struct callee, entry) : NULL;
}

static void add_callee(struct translation *t, const char *key, const struct onnx_function *function) {
    struct callee *callee = TRANSLATION_ARRAY(t, 1, struct callee);
    callee->function = function;
    if (!table_add(&t->functions, &callee->entry, key, strlen(key)) && !error_no_memory(t->attempt.err))
        attempt_rethrow(&t->attempt);
}

int64_t functions_opset(struct translation *t, const struct onnx_opset *opsets, int count) {
    for (int i = 0; i < count; i++) {
        if (*opsets[i].domain) continue;
        if (opsets[i].version < 1) refuse_broken(t, "there is no opset %lld", (long long)opsets[i].version);
        if (opsets[i].version > LAST_OPSET)
            refuse_lacking(t, "opset %lld is not supported; export the model with one up to %d",
                           (long long)opsets[i].version, LAST_OPSET);
        return opsets[i].version;
    }
    return t->frame ? t->frame->opset : 0;
}

struct onnx_row *functions_row(struct translation *t, const struct onnx_node *node, int64_t opset) {
    if (!strcmp(node->domain, "com.microsoft"))
        return onnx_rows_find(&t->rows, spell(t, "ms_%s", node->op), opset);
    return *node->domain || !isupper((unsigned char)*node->op) ? NULL
                                                               : onnx_rows_find(&t->rows, node->op, opset);
}

static bool is_known(struct translation *t, const struct onnx_node *node) {
    if (*node->domain) return functions_row(t, node, INT64_MAX);
    if (!t->frame->opset) refuse_broken(t, "the model names no opset");
    return flow_knows(node->op) || !strcmp(node->op, "Constant") || functions_row(t, node, INT64_MAX);
}

static void check_nodes(struct translation *t, const struct onnx_node *nodes, int count,
                        onnx_strings *lacking) {
    int entered = scope_enter(t);
    for (const struct onnx_node *node = nodes; count--; node++) {
        const char *key = key_of(t, node->domain, node->op, node->overload);
        struct callee *callee = find_callee(t, key);
        if (!*node->op) refuse_broken(t, "a node names no op");
        if (!callee && !is_known(t, node)) {
            add_callee(t, key, NULL);
            VECTOR_PUSH(&t->attempt, *lacking, key);
        }
        if (callee && callee->is_open) refuse_broken(t, "the function '%.100s' calls itself", key);
        if (callee && callee->function && !callee->is_checked) {
            callee->is_checked = callee->is_open = true;
            check_nodes(t, callee->function->nodes.items, callee->function->nodes.count, lacking);
            callee->is_open = false;
        }
        for (int i = 0; i < node->attributes.count; i++) {
            const struct onnx_graph *graph = node->attributes.items[i].g;
            if (graph) check_nodes(t, graph->nodes.items, graph->nodes.count, lacking);
        }
    }
    scope_leave(t, entered);
}

void functions_check_ops(struct translation *t) {
    onnx_strings lacking = {0};
    for (int i = 0; i < t->model->functions.count; i++) {
        const struct onnx_function *function = &t->model->functions.items[i];
        const char *key = key_of(t, function->domain, function->name, function->overload);
        if (find_callee(t, key)) refuse_broken(t, "the function '%.100s' is defined twice", key);
        add_callee(t, key, function);
        for (int j = 0; j < function->defaults.count; j++)
            if (function->defaults.items[j].g)
                refuse_lacking(t, "the function '%.100s' has a graph as a default, which is not supported",
                               key);
    }
    check_nodes(t, t->model->graph->nodes.items, t->model->graph->nodes.count, &lacking);
    if (lacking.count)
        refuse_lacking(t, "the model needs ops that are not supported: %s",
                       spell_items(t, lacking.items, lacking.count));
}

bool functions_translate(struct translation *t, const struct onnx_node *node) {
    const struct callee *callee = find_callee(t, key_of(t, node->domain, node->op, node->overload));
    if (!callee) return false;
    const struct onnx_function *function = callee->function;
    int inputs = function->inputs.count, outputs = node->outputs.count;
    if (node->inputs.count > inputs || outputs > function->outputs.count)
        refuse_broken(t, "it has more inputs or outputs than its function");
    struct binding *passed = TRANSLATION_ARRAY(t, GREATER(inputs, outputs), struct binding);
    for (int i = 0; i < inputs; i++)
        passed[i] = scope_find(t, i < node->inputs.count ? node->inputs.items[i] : "");

    struct frame frame = {t->frame, function, node,
                          functions_opset(t, function->opsets.items, function->opsets.count)};
    int entered = scope_enter(t);
    t->frame = &frame;
    for (int i = 0; i < inputs; i++) scope_bind(t, function->inputs.items[i], passed[i]);
    for (int i = 0; i < function->nodes.count; i++) node_translate(t, &function->nodes.items[i]);
    for (int i = 0; i < outputs; i++) passed[i] = scope_find(t, function->outputs.items[i]);
    t->frame = frame.caller;
    scope_leave(t, entered);
    for (int i = 0; i < outputs; i++) scope_bind(t, node->outputs.items[i], passed[i]);
    return true;
}
