/* Finds softmax(q @ k.mT * scale + mask) @ v. Products have stacked their operands by then, so this goes back
 * behind the copies that took, to the tensors as they lie. */
#include "kernels/rewrite/scores.h"

#include "kernels/graph/padding.h"
#include "kernels/routines/routines.h"

enum {
    FEW_ROWS = 64,       /* for each head of keys: reading those then takes longer than the products */
    MANY_KEYS = 1 << 18, /* in elements */
};

/* The input of the map that x views, seen as x sees the map, but perhaps with other leading axes; or NULL. */
static struct node *input_seen_as(struct node *x, struct node *input) {
    int last = (int)x->is.shape.rank - 1, input_last = (int)input->is.shape.rank - 1;
    struct view view = view_of(x), turned = view_of(view_move_axis(x, last, last - 1)),
                inner = view_of(input);
    if (input_last > 0 && view_is_whole(&view) && node_row_length(input) == view.shape.dim[last])
        return input;
    if (input_last > 0 && view_is_whole(&turned) && node_row_length(input) == view.shape.dim[last - 1] &&
        inner.shape.dim[input_last - 1] == view.shape.dim[last])
        return view_move_axis(input, input_last, input_last - 1);
    return view_compose(&view, &inner) ? view_node(&view) : NULL;
}

/* The same rows in the same order, from behind copies and casts of `dtype`. Given a factor, it also takes a
 * constant scale into that. */
static struct node *as_it_lies(const struct rewriter *r, struct node *x, enum dtype dtype, double *factor) {
    for (;;) {
        struct node *source = node_source(x), *input = NULL;
        double scale = 1;
        if (node_is_plain_copy(source) ||
            (source->is.kind == NODE_CAST && source->in[0]->is.dtype == dtype && source->is.dtype == DT_F32))
            input = source->in[0];
        else if (factor && rewriter_readers(r, source) == 1)
            input = scaled_input(source, &scale);
        if (!input || !(input = input_seen_as(x, input))) return x;
        if (factor) *factor *= scale;
        x = input;
    }
}

/* The product has cleared the padding of its values, which attention never reads. */
static struct node *values_of(const struct rewriter *r, const struct node *product,
                              const struct scores *scores) {
    enum dtype dtype = product->in[1]->is.dtype;
    struct node *v = as_it_lies(r, product->in[1], dtype, NULL), *source = node_source(v);
    struct node *whole =
        scores->key_count && padding_is_filled(source) ? input_seen_as(v, source->in[1]) : NULL;
    return whole ? as_it_lies(r, whole, dtype, NULL) : v;
}

/* Without the last of its leading axes, as far as they only repeat a matrix of `keys` rows. */
static struct node *without_repeated_heads(struct node *x, int64_t keys) {
    struct view view = view_of(x);
    while (view.shape.rank > 2 && view.shape.dim[view.shape.rank - 2] == keys &&
           !view.layout.stride[view.shape.rank - 3])
        view_remove_axis(&view, (int)view.shape.rank - 3);
    return view_node(&view);
}

static int64_t row_count(const struct node *x) {
    return node_count(x) / node_row_length(x);
}

static bool needs_copy(struct node *x) {
    return node_row_length(x) > 1 && view_of(x).layout.stride[x->is.shape.rank - 1] != 1;
}

/* Few rows gain little, and would lose more by a copy of the keys, or by not sharing them with their batch.
 */
static bool is_worthwhile(struct node *const *inputs, int64_t rows) {
    struct node *q = inputs[ATTENTION_Q], *k = inputs[ATTENTION_K], *v = inputs[ATTENTION_V];
    return rows >= FEW_ROWS || node_count(k) < MANY_KEYS ||
           !(needs_copy(k) || needs_copy(v) || q->is.per_request > k->is.per_request);
}

/* [batch, heads, queries, keys], with 1 wherever it only repeats. */
static struct node *mask_for_heads(struct node *mask, const struct shape *scores, int64_t batch,
                                   int64_t heads) {
    struct shape shape = *scores;
    int64_t *last = shape.dim + shape.rank - 2;
    memcpy(last, mask->is.shape.dim + shape.rank - 2, 2 * sizeof *last);
    if (node_count(mask) == last[0] * last[1]) return view_reshape(mask, SHAPE(1, 1, last[0], last[1]));
    return without_repeats(view_reshape(view_broadcast(mask, &shape), SHAPE(batch, heads, last[0], last[1])));
}

/* Gives the operands their four axes. False if a head of keys does not serve whole heads of queries. */
static bool shape_inputs(struct node **inputs, const struct scores *scores) {
    const struct shape *shape = &scores->shape;
    int64_t queries = shape->dim[shape->rank - 2], keys = shape->dim[shape->rank - 1];
    struct node *k = without_repeated_heads(inputs[ATTENTION_K], keys),
                *v = without_repeated_heads(inputs[ATTENTION_V], keys);
    if (row_count(k) == row_count(v)) inputs[ATTENTION_K] = k, inputs[ATTENTION_V] = v;
    int64_t heads = row_count(inputs[ATTENTION_Q]) / queries,
            key_heads = row_count(inputs[ATTENTION_K]) / keys;
    if (row_count(inputs[ATTENTION_K]) != row_count(inputs[ATTENTION_V]) || heads % key_heads ||
        !is_worthwhile(inputs, heads / key_heads * queries))
        return false;
    int64_t batch = shape->rank > 3 && key_heads % shape->dim[0] == 0 ? shape->dim[0] : 1;
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        inputs[i] = view_reshape(inputs[i], SHAPE(batch, (i ? key_heads : heads) / batch, i ? keys : queries,
                                                  node_row_length(inputs[i])));
    if (scores->mask) inputs[ATTENTION_MASK] = mask_for_heads(scores->mask, shape, batch, heads / batch);
    return true;
}

static void promote_inputs(struct node **inputs, enum dtype dtype) {
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        if (inputs[i]->is.dtype != dtype)
            dtype = GREATER(dtype_widened(dtype), dtype_widened(inputs[i]->is.dtype));
    for (int i = ATTENTION_Q; i <= ATTENTION_SCALE; i++) {
        bool stays = !inputs[i] || (i == ATTENTION_MASK &&
                                    (inputs[i]->is.dtype == DT_BOOL || inputs[i]->is.dtype == dtype));
        if (!stays) inputs[i] = graph_cast(inputs[i], i <= ATTENTION_V ? dtype : dtype_widened(dtype));
    }
}

struct node *rewrite_attention(const struct rewriter *r, struct node *node) {
    const struct node *product = matmul_behind(node);
    struct scores scores;
    if (!product || !scores_behind(r, product->in[0], &scores)) return NULL;
    if (node_settings(product)->dim[0] || node_settings(scores.product)->dim[0])
        return NULL; /* TF32 is faster */
    enum dtype dtype = node->is.dtype;
    struct node *inputs[ATTENTION_INPUTS] = {
        as_it_lies(r, scores.product->in[0], dtype, &scores.form.factor),
        as_it_lies(r, view_move_axis(scores.product->in[1], 2, 1), dtype, &scores.form.factor),
        values_of(r, product, &scores),
        [ATTENTION_SCALE] = scores.scale,
        scores.query_count,
        scores.key_count};
    if (!shape_inputs(inputs, &scores)) return NULL;
    promote_inputs(inputs, dtype);
    struct node *result = attention_if_implemented(inputs, scores.form);
    if (!result) return NULL;
    result = graph_cast(result, dtype);
    if (scores.cleared) {
        struct shape rows = result->is.shape;
        rows.dim[rows.rank - 1] = 1;
        struct node *cleared = view_broadcast(view_reshape(scores.cleared, &rows), &result->is.shape);
        result = graph_map(F_WHERE, cleared, graph_whole(result, 0), result);
    }
    return view_reshape(result, &node->is.shape);
}
