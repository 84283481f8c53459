/* How many elements of a vector lie between each two of some float64 edges, as bins.h places them. */
#include "kernels/routines/routines.h"

enum { X, EDGES };
enum { BYTES_FOR_A_SEARCH = 16 }; /* what placing an element costs */

/* Each request may have its own edges for a tensor that all share. */
static void arrange(struct node **inputs) {
    for (int i = X; i <= EDGES; i++) inputs[i] = view_dense(inputs[i], false);
}

static void infer(struct routine_call *call) {
    call->outputs->type = (struct tensor_type){DT_I64, *SHAPE(argument_count(&call->inputs[EDGES]) - 1)};
}

static struct work cost(const struct routine_call *call) {
    return (struct work){BYTES_FOR_A_SEARCH * (double)argument_count(&call->inputs[X]) +
                         2 * (double)argument_bytes(call->outputs)};
}

const struct routine count_bins_routine = {"count_bins", "x, edges", .arrange = arrange, infer, cost};

struct node *count_into_bins(struct node *x, struct node *edges) {
    if (!node_count(x)) return graph_fill(x->graph, DT_I64, 0, SHAPE(node_count(edges) - 1));
    return *routine_call(x->graph, &count_bins_routine, INPUTS(view_flatten(x), graph_cast(edges, DT_F64)),
                         NO_SETTINGS);
}
