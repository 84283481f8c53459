/* The gradients of q, k and v, for which the weights are computed again rather than kept. */
#include "kernels/routines/attention.h"

enum { PASSES = 4 }; /* it takes about so many times the work of attention itself */

static void arrange(struct node **inputs) {
    attention_routine.arrange(inputs);
    inputs[ATTENTION_FLOW] = attention_with_dense_rows(inputs[ATTENTION_FLOW]);
}

static void infer(struct routine_call *call) {
    for (enum attention_input i = ATTENTION_Q; i <= ATTENTION_V; i++)
        call->outputs[i].type = attention_output_type(call, i, argument_row_length(&call->inputs[i]));
}

static struct work cost(const struct routine_call *call) {
    struct work work = attention_cost(call);
    return (struct work){2 * work.bytes, .flops = PASSES * work.flops};
}

const struct routine attention_gradient_routine = {
    "attention_gradient",
    ATTENTION_TENSORS "flow, pull, " ATTENTION_SETTINGS,
    "dq, dk, dv",
    arrange,
    infer,
    cost,
    .definition =
        "_attention_gradient_by_steps(q, k, v, mask, scale, query_count, key_count, flow, pull, factor, fill, "
        "causal, strict, interleaved)",
    attention_summarise};

static struct node *by_heads(struct node *x, struct attention_form form) {
    return x && form.interleaved ? view_move_axis(x, 1, 2) : x;
}

/* Either may be NULL, for true. */
static struct node *both(struct node *a, struct node *b) {
    struct shape shape;
    if (!a || !b) return a ? a : b;
    shape_broadcast(&a->is.shape, &b->is.shape, &shape);
    return graph_map(F_LOGICAL_AND, view_broadcast(a, &shape), view_broadcast(b, &shape), NULL);
}

static struct node *spread_over(struct node *used, const struct node *x) {
    return used ? view_broadcast(used, &x->is.shape) : NULL;
}

/* [batch, key heads, keys, 1]: whether any of the used queries sees the key. NULL if all are seen. */
static struct node *seen_keys(const struct node *call, struct node *queries) {
    struct attention_sizes n = attention_sizes_of(call->call);
    struct node *mask = call->in[ATTENTION_MASK];
    if (mask && mask->is.dtype != DT_BOOL) {
        struct node *hidden =
            graph_number(call->graph, number_from_real(-INFINITY), (struct reading){mask->is.dtype});
        mask = graph_map(F_NOT_EQUAL, mask, spread_over(hidden, mask), NULL);
    }
    struct node *seen = both(mask, queries);
    if (!seen) return NULL;
    seen = both(seen, attention_is_real(call->in[ATTENTION_QUERY_COUNT], seen, 2));
    if (attention_form_of(node_settings(call)).causal && seen->is.shape.dim[2] > 1)
        seen = both(seen, attention_causal_pairs(call->in));
    seen = view_broadcast(graph_reduce(F_MAXIMUM, seen, 1U << 2),
                          SHAPE(n.batch, n.key_heads * n.group, 1, n.keys));
    return view_move_axis(
        graph_reduce(F_MAXIMUM, view_reshape(seen, SHAPE(n.batch, n.key_heads, n.group, n.keys)), 1U << 2), 2,
        3);
}

/* For q, k or v. */
static struct node *real_rows(const struct node *call, enum attention_input which) {
    return attention_is_real(call->in[which == ATTENTION_Q ? ATTENTION_QUERY_COUNT : ATTENTION_KEY_COUNT],
                             call->in[which], 2);
}

/* It leaves the gradients of a mask and of a scale to the definition. A key that matters and is not finite
 * has spoiled the result already, and through that spoils the gradients; any other must not, so all are
 * cleared. */
void attention_derivative(const struct node *call, const struct flow *out, const bool *wanted,
                          struct flow *in) {
    if (wanted[ATTENTION_MASK] || wanted[ATTENTION_SCALE]) return;
    struct attention_form form = attention_form_of(node_settings(call));
    struct node *q = call->in[ATTENTION_Q], *used = by_heads(out->used, form), *inputs[ATTENTION_PULL + 1];
    struct node *queries = used ? graph_reduce(F_MAXIMUM, used, 1U << 3) : NULL;
    struct node *terms = graph_map(F_MULTIPLY, graph_widen(out->gradient), graph_widen(*call->outputs), NULL);
    struct node *pull = by_heads(graph_reduce(F_ADD, graph_only_where(out->used, terms), 1U << 3), form);
    memcpy(inputs, call->in, ATTENTION_INPUTS * sizeof(struct node *));
    inputs[ATTENTION_Q] = graph_only_where(both(spread_over(queries, q), real_rows(call, ATTENTION_Q)), q);
    for (enum attention_input i = ATTENTION_K; i <= ATTENTION_V; i++) {
        bool hides = used || call->in[ATTENTION_MASK] || form.causal;
        struct node *finite = hides ? graph_map(F_ISFINITE, inputs[i], NULL, NULL) : NULL;
        inputs[i] = graph_only_where(both(finite, real_rows(call, i)), inputs[i]);
    }
    struct node *flow = by_heads(out->gradient, form);
    inputs[ATTENTION_FLOW] =
        graph_only_where(attention_is_real(inputs[ATTENTION_QUERY_COUNT], flow, 2), flow);
    inputs[ATTENTION_PULL] =
        graph_only_where(attention_is_real(inputs[ATTENTION_QUERY_COUNT], pull, 2), pull);
    struct node **gradients =
        routine_call(call->graph, &attention_gradient_routine, (struct inputs){inputs, COUNT(inputs)},
                     (struct settings){node_settings(call), call->call->setting_count});
    struct node *seen = seen_keys(call, queries);
    for (enum attention_input i = ATTENTION_Q; i <= ATTENTION_V; i++)
        if (wanted[i])
            in[i] = (struct flow){
                graph_only_where(real_rows(call, i), by_heads(gradients[i], form)),
                both(spread_over(i == ATTENTION_Q ? queries : seen, call->in[i]), real_rows(call, i))};
}
