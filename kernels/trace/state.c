#include "kernels/trace/state.h"

void trace_await_counts(struct trace *t) {
    t->is_cut = true;
    trace_without_padding(t); /* the pieces must agree on the mask's shape */
    graph_remark(&t->graph,
                 "the count of a mask sets a shape, so the program stops here to read it, is planned "
                 "anew for each count, and cannot batch; `where` keeps shapes fixed");
    trace_fail(t, ERR_INTERNAL, "a mask's count is not known yet");
}

void trace_without_padding(struct trace *t) {
    for (int i = 0; i < program_operand_count(t->request->program); i++)
        t->latitude->is_revised |= t->latitude->operands[i].varying && t->latitude->grain != GRAIN_EXACT;
    t->latitude->grain = GRAIN_EXACT;
}

struct node *trace_slot(struct trace *t, struct slot slot, bool per_request) {
    slot.at = t->graph.attempt.at;
    struct node_identity is = {NODE_INPUT, slot.as.dtype, .per_request = per_request, .shape = slot.shape};
    is.index = TRACE_PUSH(t, t->slots, slot);
    return graph_add(&t->graph, is, NO_INPUTS);
}
