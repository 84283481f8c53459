/* Eigenvalues and singular values are several times quicker to find without their vectors. Those of `eig` are
 * left, since their order could change. */
#include "kernels/rewrite/rewrite.h"
#include "kernels/routines/routines.h"

static bool reads_vectors(const struct rewriter *r, const struct node *call) {
    if (call->is.routine == &eigh_routine) return rewriter_readers(r, call->outputs[0]);
    return rewriter_readers(r, call->outputs[2]) || rewriter_readers(r, call->outputs[3]);
}

struct node *rewrite_values_alone(const struct rewriter *r, struct node *node) {
    if (node->is.kind != NODE_OUTPUT) return NULL;
    const struct node *call = node->in[0];
    if ((call->is.routine != &eigh_routine && call->is.routine != &svd_routine) ||
        reads_vectors(r, rewriter_original(r)->in[0]))
        return NULL;
    return routine_call(node->graph, call->is.routine, INPUTS(call->in[0]),
                        SETTINGS(*SHAPE(false)))[node->is.index];
}
