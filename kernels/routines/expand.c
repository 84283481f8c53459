/* From a packed mask to the positions that it keeps, or to a source's elements there. */
#include "kernels/routines/routines.h"

enum { WORDS, ENDS, SOURCE };
enum { PASSES = 4 };

extern const struct routine expand_routine;

static void infer(struct routine_call *call) {
    const struct argument *source = &call->inputs[SOURCE];
    call->outputs->type =
        (struct tensor_type){argument_is_given(source) ? source->type.dtype : DT_I64, *call->settings};
}

static struct work cost(const struct routine_call *call) {
    int64_t elements = GREATER(argument_count(&call->inputs[WORDS]), argument_count(call->outputs));
    return (struct work){PASSES * (double)elements * (double)dtype_size(call->outputs->type.dtype)};
}

/* The positions rise, so each element of the source can search them for itself. */
static void derivative(const struct node *call, const struct flow *out, const bool *wanted, struct flow *in) {
    (void)wanted;
    struct node *positions = expand_positions(call->in[WORDS], call->in[ENDS], node_settings(call)->dim[0]);
    struct node *all = graph_iota(call->graph, node_count(call->in[SOURCE]));
    struct node *after = graph_search(graph_cast(positions, DT_U64), graph_cast(all, DT_U64));
    struct node *nearest =
        graph_map(F_RELU, graph_map(F_SUBTRACT, after, graph_whole(after, 1), NULL), NULL, NULL);
    struct node *used = graph_map(F_EQUAL, graph_take_along(positions, nearest, 0), all, NULL);
    if (out->used) used = graph_map(F_LOGICAL_AND, used, graph_take_along(out->used, nearest, 0), NULL);
    in[SOURCE] = (struct flow){graph_only_where(used, graph_take_along(out->gradient, nearest, 0)), used};
}

const struct routine expand_routine = {"expand", "words, ends, source = None, length: int", .infer = infer,
                                       cost, derivative};

struct node *expand_positions(struct node *words, struct node *ends, int64_t length) {
    if (!length) return graph_iota(words->graph, 0);
    return *routine_call(words->graph, &expand_routine, INPUTS(words, ends, NULL), SETTINGS(*SHAPE(length)));
}

struct node *expand_elements(struct node *positions, struct node *source) {
    const struct node *call = positions->is.kind == NODE_OUTPUT ? positions->in[0] : NULL;
    if (!call || call->is.routine != &expand_routine || call->in[SOURCE] ||
        dtype_is_complex(source->is.dtype) || source->is.per_request != positions->is.per_request)
        return NULL;
    return *routine_call(source->graph, &expand_routine, INPUTS(call->in[WORDS], call->in[ENDS], source),
                         SETTINGS(positions->is.shape));
}
