/* What each row of a matrix would have at a few positions, the ranks, once it was sorted. The ranks are int64
 * and in range. A zero may lose its sign. */
#include "kernels/routines/routines.h"

enum { X, RANKS };
enum { PASSES = 4, RANKS_IN_A_PASS = 4 };

/* Each request may ask for other ranks of a tensor that all share. */
static void arrange(struct node **inputs) {
    for (int i = X; i <= RANKS; i++) inputs[i] = view_dense(inputs[i], false);
}

static void infer(struct routine_call *call) {
    call->outputs->type = call->inputs[X].type;
    call->outputs->type.shape.dim[1] = argument_count(&call->inputs[RANKS]);
}

static struct work cost(const struct routine_call *call) {
    int64_t groups = CEIL_DIV(argument_count(&call->inputs[RANKS]), RANKS_IN_A_PASS);
    return (struct work){PASSES * (double)groups * (double)argument_bytes(&call->inputs[X])};
}

const struct routine select_routine = {"select", "x, ranks", .arrange = arrange,
                                       infer,    cost,       .definition = "take(sort(x), ranks, 1)"};

/* Where no back end would select, sorting is the quicker, and deserves no remark. */
struct node *select_ranks(struct node *x, struct node *ranks) {
    if (!node_count(x) || !node_count(ranks))
        return graph_fill(x->graph, x->is.dtype, 0, SHAPE(x->is.shape.dim[0], node_count(ranks)));
    struct node **found = routine_try(x->graph, &select_routine, INPUTS(x, ranks), NO_SETTINGS);
    return *(found ? found : routine_define(x->graph, &select_routine, INPUTS(x, ranks), NO_SETTINGS));
}
