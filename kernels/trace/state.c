#include "kernels/trace/state.h"

void trace_without_padding(struct trace *t) {
    for (int i = 0; i < t->operand_count; i++)
        t->latitude->is_revised |= t->latitude->operands[i].varying && t->latitude->grain != GRAIN_EXACT;
    t->latitude->grain = GRAIN_EXACT;
}

struct node *trace_slot(struct trace *t, struct slot slot, bool per_request) {
    slot.at = t->graph.attempt.at;
    struct node_identity is = {NODE_INPUT, slot.as.dtype, .per_request = per_request, .shape = slot.shape};
    is.index = TRACE_PUSH(t, t->slots, slot);
    return graph_add(&t->graph, is, NO_INPUTS);
}
