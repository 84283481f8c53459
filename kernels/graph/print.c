#include "kernels/graph/print.h"

#include "kernels/graph/routine.h"
#include "proto/json_tensor.h"

#include <inttypes.h>

static const char *const kind_names[NODE_KINDS] = {
    [NODE_STORED] = "stored",     [NODE_INPUT] = "input",  [NODE_LITERAL] = "literal",
    [NODE_CONSTANT] = "constant", [NODE_IOTA] = "iota",    [NODE_VIEW] = "view",
    [NODE_CAST] = "cast",         [NODE_CHECK] = "check",  [NODE_GATHER] = "gather",
    [NODE_SEARCH] = "search",     [NODE_BLANK] = "blank",  [NODE_INSERT] = "insert",
    [NODE_REDUCE] = "reduce",     [NODE_TOP] = "top",      [NODE_SCAN] = "scan",
    [NODE_CALL] = "call",         [NODE_OUTPUT] = "output"};

void layout_print(struct text *out, int64_t offset, const int64_t *strides, int64_t rank) {
    if (offset) text_printf(out, " offset %" PRId64, offset);
    text_put(out, " strides [");
    for (int axis = 0; axis < rank; axis++) text_printf(out, axis ? ", %" PRId64 : "%" PRId64, strides[axis]);
    text_put(out, "]");
}

void constant_print(struct text *out, enum dtype dtype, const void *element) {
    char digits[MAX_JSON_ELEMENT_TEXT];
    text_put(out, " ");
    text_append(out, digits, (size_t)(json_element_print(digits, dtype, element) - digits));
}

static void print_details(struct text *out, const struct node *node) {
    const struct node_identity *is = &node->is;
    switch (is->kind) {
    case NODE_STORED:
    case NODE_INPUT:
    case NODE_LITERAL:
    case NODE_OUTPUT: text_printf(out, " #%" PRId64, is->index); break;
    case NODE_CONSTANT: constant_print(out, is->dtype, is->element); break;
    case NODE_VIEW:
    case NODE_GATHER: layout_print(out, is->layout.offset, is->layout.stride, is->shape.rank); break;
    case NODE_INSERT:
        if (node->in[1]) layout_print(out, is->layout.offset, is->layout.stride, node->in[1]->is.shape.rank);
        break;
    case NODE_REDUCE:
    case NODE_SCAN:
    case NODE_TOP: text_printf(out, " along %" PRId64, is->extent); break;
    default: break;
    }
    if (is->inner > 1) text_printf(out, " across %" PRId64, is->inner);
    if (is->chunk < is->extent && is->chunk) text_printf(out, " in chunks of %" PRId64, is->chunk);
    if (is->step) text_printf(out, is->kind == NODE_TOP ? " k %" PRId64 : " step %" PRId64, is->step);
    for (int i = 0; is->kind == NODE_CALL && i < node->call->setting_count; i++) {
        text_put(out, " ");
        shape_print(out, &node->call->settings[i]);
    }
}

void node_print(struct text *out, const struct node *node) {
    const struct node_identity *is = &node->is;
    text_printf(out, "%%%d = %s", node->id,
                is->kind == NODE_MAP ? formula_table[is->formula].name : kind_names[is->kind]);
    if (is->kind == NODE_REDUCE) text_printf(out, " %s", formula_table[is->formula].name);
    if (is->kind == NODE_CALL) text_printf(out, " %s", is->routine->name);
    for (int i = 0; i < node->input_count; i++) {
        if (node->in[i])
            text_printf(out, " %%%d", node->in[i]->id);
        else
            text_put(out, " None");
    }
    print_details(out, node);
    if (is->kind != NODE_CALL) {
        text_put(out, " : ");
        tensor_type_print(out, &(struct tensor_type){is->dtype, is->shape});
    }
    if (is->per_request) text_put(out, " per request");
}

void graph_print(struct text *out, const struct graph *g) {
    for (int id = 0; id < g->nodes.count; id++) {
        node_print(out, g->nodes.items[id]);
        text_put(out, "\n");
    }
}
