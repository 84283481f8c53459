#include "kernels/routines/attention.h"

#include "kernels/graph/padding.h"

struct node *attention_with_dense_rows(struct node *x) {
    return node_row_length(x) == 1 || view_of(x).layout.stride[3] == 1 ? x : graph_map(F_COPY, x, NULL, NULL);
}

static void arrange(struct node **inputs) {
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++) inputs[i] = attention_with_dense_rows(inputs[i]);
}

struct tensor_type attention_output_type(const struct routine_call *call, enum attention_input like,
                                         int64_t width) {
    const int64_t *dim = call->inputs[like].type.shape.dim;
    bool interleaved = attention_form_of(call->settings).interleaved;
    return (struct tensor_type){call->inputs->type.dtype,
                                *SHAPE(dim[0], dim[1 + interleaved], dim[2 - interleaved], width)};
}

static void infer(struct routine_call *call) {
    call->outputs->type = attention_output_type(call, ATTENTION_Q, attention_sizes_of(call).value_width);
}

struct work attention_cost(const struct routine_call *call) {
    struct attention_sizes n = attention_sizes_of(call);
    double pairs = (double)n.queries * (double)n.keys, diagonal = (double)LESSER(n.queries, n.keys);
    if (attention_form_of(call->settings).causal) pairs = diagonal * ((double)n.keys - (diagonal - 1) / 2);
    struct work work = {(double)argument_bytes(call->outputs),
                        .flops = 2 * pairs * (double)(n.batch * n.key_heads * n.group) *
                                 (double)(n.width + n.value_width)};
    for (int i = 0; i < call->input_count; i++) {
        struct argument x = attention_operand(call, i);
        work.bytes += (double)argument_bytes(&x);
    }
    return work;
}

void attention_summarise(struct text *out, const struct routine_call *call) {
    const struct argument *mask = &call->inputs[ATTENTION_MASK];
    struct argument v = attention_operand(call, ATTENTION_V);
    tensor_type_print(out, &call->inputs[ATTENTION_Q].type);
    text_put(out, " on ");
    shape_print(out, &v.type.shape);
    if (attention_form_of(call->settings).causal) text_put(out, ", causal");
    if (!argument_is_given(mask)) return;
    text_put(out, ", mask ");
    tensor_type_print(out, &mask->type);
}

const struct routine attention_routine = {
    "attention",
    ATTENTION_TENSORS ATTENTION_SETTINGS,
    .arrange = arrange,
    infer,
    attention_cost,
    attention_derivative,
    "_attention_by_steps(q, k, v, mask, scale, query_count, key_count, factor, fill, causal, strict, interleaved)",
    attention_summarise};

struct node *attention_is_real(struct node *count, const struct node *x, int axis) {
    return count && x->is.shape.dim[axis] > 1 ? padding_is_real(count, &x->is.shape, axis) : NULL;
}

/* How far a position is before the end of what is real. */
static struct node *distance_to_end(struct graph *g, struct node *count, const struct shape *pairs,
                                    int axis) {
    struct node *positions = graph_positions(g, pairs, axis);
    return graph_map(F_SUBTRACT,
                     count ? view_broadcast(count, pairs) : graph_whole(positions, pairs->dim[axis]),
                     positions, NULL);
}

struct node *attention_causal_pairs(struct node *const inputs[ATTENTION_INPUTS]) {
    struct graph *g = inputs[ATTENTION_Q]->graph;
    const struct shape *pairs =
        SHAPE(1, 1, inputs[ATTENTION_Q]->is.shape.dim[2], inputs[ATTENTION_K]->is.shape.dim[2]);
    return graph_map(F_LESS_EQUAL, distance_to_end(g, inputs[ATTENTION_QUERY_COUNT], pairs, 2),
                     distance_to_end(g, inputs[ATTENTION_KEY_COUNT], pairs, 3), NULL);
}

/* Without the last three axes, of which an operand may lack some. */
static struct shape leading_axes(const struct node *x) {
    struct shape leading = x->is.shape;
    leading.rank = GREATER(leading.rank - 3, 0);
    return leading;
}

/* With the leading axes as one, which stays 1 if it `may_broadcast`. */
static struct node *with_four_axes(struct node *x, const struct shape *leading, bool may_broadcast) {
    struct view view = view_of(x);
    while (view.shape.rank < leading->rank + 3) view_insert_axis(&view, 0, 1, 0);
    const int64_t *last = view.shape.dim + leading->rank;
    struct shape full = view.shape;
    if (!may_broadcast || node_count(x) > last[0] * last[1] * last[2])
        memcpy(full.dim, leading->dim, (size_t)leading->rank * sizeof *full.dim);
    return view_reshape(view_broadcast(view_node(&view), &full),
                        SHAPE(shape_count(&full) / (last[0] * last[1] * last[2]), last[0], last[1], last[2]));
}

static bool is_interleaved(struct node *x) {
    struct view view = view_of(x);
    return view.shape.dim[1] > 1 && view.shape.dim[2] > 1 && view.layout.stride[1] < view.layout.stride[2];
}

static struct shape real_setting(double real) {
    struct shape setting = {1};
    memcpy(setting.dim, &real, sizeof real);
    return setting;
}

static struct node *attend(struct node *const *given, struct attention_form form, bool may_define) {
    struct shape shape = {0};
    int64_t rank = 0;
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++) {
        struct shape own = leading_axes(given[i]), others = shape;
        shape_broadcast(&own, &others, &shape);
        rank = GREATER(rank, given[i]->is.shape.rank);
    }
    struct node *inputs[ATTENTION_INPUTS];
    memcpy(inputs, given, sizeof inputs);
    for (int i = ATTENTION_Q; i <= ATTENTION_MASK; i++)
        if (given[i]) inputs[i] = with_four_axes(given[i], &shape, i == ATTENTION_MASK);
    /* Heads that were cut from rows will be joined into rows again, which then takes no copy. */
    form.interleaved = is_interleaved(inputs[ATTENTION_Q]) || is_interleaved(inputs[ATTENTION_V]);
    struct node **outputs = (may_define ? routine_call : routine_try)(
        given[0]->graph, &attention_routine, (struct inputs){inputs, ATTENTION_INPUTS},
        SETTINGS(real_setting(form.factor), real_setting(form.fill), *SHAPE(form.causal), *SHAPE(form.strict),
                 *SHAPE(form.interleaved)));
    if (!outputs) return NULL;
    struct node *result = form.interleaved ? view_move_axis(*outputs, 1, 2) : *outputs;
    for (int axis = rank > 2 ? 1 : 2; axis < 4; axis++) shape.dim[shape.rank++] = result->is.shape.dim[axis];
    return view_reshape(result, &shape);
}

struct node *attention_of(struct node *const inputs[ATTENTION_INPUTS], struct attention_form form) {
    return attend(inputs, form, true);
}

struct node *attention_if_implemented(struct node *const inputs[ATTENTION_INPUTS],
                                      struct attention_form form) {
    return attend(inputs, form, false);
}
