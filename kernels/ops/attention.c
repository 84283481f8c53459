/* The op attention, and the plain steps that define its routines. */
#include "kernels/routines/attention.h"
#include "kernels/trace/trace.h"

/* Counted from the end; 1 if there is no such axis. */
static long long extent(const struct node *x, int from_end) {
    return x->is.shape.rank < from_end ? 1 : x->is.shape.dim[x->is.shape.rank - from_end];
}

static void check_operands(struct trace *t, struct node *const *inputs) {
    const struct node *q = inputs[ATTENTION_Q], *k = inputs[ATTENTION_K], *v = inputs[ATTENTION_V];
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        if (inputs[i]->is.shape.rank < 2)
            trace_fail(t, ERR_SHAPE, "%c has shape %s, but needs the axes [..., heads, length, width]",
                       "qkv"[i], SHAPE_TEXT(&inputs[i]->is.shape));
    if (extent(q, 1) != extent(k, 1))
        trace_fail(t, ERR_SHAPE, "q has width %lld, but k has width %lld", extent(q, 1), extent(k, 1));
    if (extent(k, 2) != extent(v, 2))
        trace_fail(t, ERR_SHAPE, "k has length %lld, but v has length %lld", extent(k, 2), extent(v, 2));
    if (extent(k, 3) != extent(v, 3))
        trace_fail(t, ERR_SHAPE, "k has %lld heads, but v has %lld", extent(k, 3), extent(v, 3));
    if (extent(q, 3) && (!extent(k, 3) || extent(q, 3) % extent(k, 3)))
        trace_fail(t, ERR_SHAPE, "q has %lld heads, which is no multiple of the %lld of k and v",
                   extent(q, 3), extent(k, 3));
}

/* [..., heads, queries, columns] */
static struct shape shape_with_columns(struct trace *t, struct node *const *inputs, int64_t columns) {
    struct shape shape = inputs[ATTENTION_Q]->is.shape;
    for (int i = ATTENTION_K; i <= ATTENTION_V; i++) {
        struct shape own = inputs[i]->is.shape, others = shape;
        for (int64_t axis = GREATER(own.rank - 3, 0); axis < own.rank; axis++) own.dim[axis] = 1;
        if (!shape_broadcast(&own, &others, &shape))
            trace_fail(t, ERR_SHAPE,
                       "the axes before the heads do not broadcast: q has shape %s, k %s and v %s",
                       SHAPE_TEXT(&inputs[ATTENTION_Q]->is.shape), SHAPE_TEXT(&inputs[ATTENTION_K]->is.shape),
                       SHAPE_TEXT(&inputs[ATTENTION_V]->is.shape));
    }
    shape.dim[shape.rank - 1] = columns;
    return shape;
}

static struct node *read_mask(struct trace *t, struct value given, struct node *const *inputs) {
    if (given.kind == VALUE_NONE) return NULL;
    enum dtype wide = dtype_widened(inputs[ATTENTION_Q]->is.dtype);
    struct node *mask = value_tensor(t, given);
    if (dtype_is_float(mask->is.dtype))
        mask = value_read(t, given, (struct reading){wide});
    else if (mask->is.dtype != DT_BOOL && node_count(mask))
        trace_fail(t, ERR_DTYPE,
                   "the mask must be bools, which keep, or floats, which are added, not %s; "
                   "for ones and zeros, pass mask != 0",
                   dtype_name(mask->is.dtype));
    struct shape scores = shape_with_columns(t, inputs, extent(inputs[ATTENTION_K], 2)), both;
    if (!shape_broadcast(&mask->is.shape, &scores, &both) || !shape_equal(&both, &scores))
        trace_fail(t, ERR_SHAPE,
                   "the mask's shape %s does not broadcast to [..., heads, queries, keys], which is %s",
                   SHAPE_TEXT(&mask->is.shape), SHAPE_TEXT(&scores));
    return mask->is.dtype == DT_BOOL || mask->is.dtype == inputs[ATTENTION_Q]->is.dtype
               ? mask
               : graph_cast(mask, wide);
}

/* `inputs` has the counts, if there are any. */
static struct value attend(struct trace *t, const struct value *args, struct node **inputs) {
    struct reading as = value_common_float(t, args, 3);
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++) inputs[i] = value_cast(t, args[i], as);
    check_operands(t, inputs);
    struct shape shape = shape_with_columns(t, inputs, extent(inputs[ATTENTION_V], 1));
    graph_check_shape(&t->graph, &shape);
    inputs[ATTENTION_MASK] = read_mask(t, args[3], inputs);

    struct attention_form form = {1, -INFINITY, args[4].kind != VALUE_NONE && arg_int(args[4])};
    struct value scale = args[5];
    if (scale.kind == VALUE_NONE) {
        form.factor = 1 / sqrt((double)GREATER(extent(inputs[ATTENTION_Q], 1), 1));
    } else if (scale.kind == VALUE_SCALAR && scale.scalar->cell < 0) {
        form.factor = scale.scalar->number.real;
    } else {
        struct node *tensor = value_cast(t, scale, (struct reading){dtype_widened(as.dtype)});
        if (node_count(tensor) != 1)
            trace_fail(t, ERR_SHAPE, "scale must be one number, not of shape %s",
                       SHAPE_TEXT(&tensor->is.shape));
        inputs[ATTENTION_SCALE] = view_reshape(tensor, RANK_ZERO);
    }

    if (!shape_count(&shape) || !extent(inputs[ATTENTION_K], 2))
        return value_of(graph_fill(&t->graph, as.dtype, 0, &shape));
    for (int i = ATTENTION_Q; i <= ATTENTION_K && !extent(inputs[i], 1); i++) { /* then every score is 0 */
        struct shape one_wide = inputs[i]->is.shape;
        one_wide.dim[one_wide.rank - 1] = 1;
        inputs[i] = graph_fill(&t->graph, as.dtype, 0, &one_wide);
    }
    return value_of(attention_of(inputs, form));
}

static struct value build_attention(struct trace *t, const struct value *args) {
    return attend(t, args, (struct node *[ATTENTION_INPUTS]){0});
}

/* Counted from the end. */
static struct extent *axis_of(struct extents *extents, int from_end) {
    return &extents->axis[extents->rank - from_end];
}

/* Widths are tied, and so are heads that are grouped. Returns the result's extents. */
static struct extents conform_operands(struct trace *t, struct value *args, struct extent *keys) {
    struct extents own[ATTENTION_V + 1], all = {0};
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++) {
        if ((own[i] = value_extents(t, args[i])).rank < 2) lengths_refuse(t);
        struct extent *width = axis_of(&own[i], 1), *heads = axis_of(&own[i], LESSER(own[i].rank, 3));
        *width = extent_fixed(t, *width);
        struct extents leading = own[i];
        leading.rank -= 2;
        if (i && leading.rank &&
            (!all.rank ||
             !scalar_decide(t, extent_length(t, *heads), F_EQUAL, extent_length(t, *axis_of(&all, 1))))) {
            *heads = extent_tied(t, *heads);
            *axis_of(&leading, 1) = (struct extent){1};
            if (all.rank && heads->capacity > 1) *axis_of(&all, 1) = extent_tied(t, *axis_of(&all, 1));
        }
        all = extents_broadcast(t, &all, &leading);
        args[i] = value_with(t, args[i], &own[i]);
    }
    *keys = extent_agree(t, *axis_of(&own[ATTENTION_K], 2), *axis_of(&own[ATTENTION_V], 2));
    extents_insert(t, &all, all.rank, *axis_of(&own[ATTENTION_Q], 2));
    extents_insert(t, &all, all.rank, *keys);
    if (args[ATTENTION_MASK].kind != VALUE_NONE) {
        struct extents mask = value_extents(t, args[ATTENTION_MASK]),
                       both = extents_broadcast(t, &all, &mask);
        for (int back = 1; back <= all.rank; back++)
            if (axis_of(&all, back)->length) *axis_of(&all, back) = *axis_of(&both, back);
        args[ATTENTION_MASK] = value_conform(t, args[ATTENTION_MASK], &both);
        *keys = *axis_of(&all, 1);
    }
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++) {
        struct extents agreed = all;
        if (i != ATTENTION_Q) *axis_of(&agreed, 2) = *keys;
        args[i] = value_conform(t, args[i], &agreed);
    }
    *axis_of(&all, 1) = *axis_of(&own[ATTENTION_V], 1);
    return all;
}

static struct value padded_attention(struct trace *t, const struct op *op, struct value *args) {
    struct extent keys;
    struct extents result = conform_operands(t, args, &keys);
    struct reading as = value_common_float(t, args, 3);
    bool per_request = false;
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++) {
        struct extents own = value_extents(t, args[i]);
        struct node *x = value_read(t, args[i], as);
        args[i] = value_of(t->has_grad ? extents_clear(t, x, &own, (1U << (own.rank - 2)) - 1) : x);
        per_request |= x->is.per_request;
    }
    args[ATTENTION_MASK] = value_bare(t, args[ATTENTION_MASK]);
    args[op->parameter_count - 1] = value_tied(t, args[op->parameter_count - 1], ALL_AXES);
    struct node *inputs[ATTENTION_INPUTS] = {[ATTENTION_QUERY_COUNT] =
                                                 extent_count(t, *axis_of(&result, 2), per_request),
                                             [ATTENTION_KEY_COUNT] = extent_count(t, keys, per_request)};
    return value_with(t, attend(t, args, inputs), &result);
}

/* A call of either routine, as its definition gets it, but with zeros in all padding. */
struct steps {
    struct trace *t;
    struct node *inputs[ATTENTION_PULL + 1];
    struct attention_form form;
};

static void clear_padding(struct steps *s, enum attention_input which, enum attention_input count, int axis) {
    struct node *x = s->inputs[which];
    if (x) s->inputs[which] = graph_only_where(attention_is_real(s->inputs[count], x, axis), x);
}

static struct steps steps_of(struct trace *t, const struct value *args, int input_count) {
    struct shape settings[5];
    for (size_t i = 0; i < COUNT(settings); i++) settings[i] = *SHAPE(arg_int(args[input_count + (int)i]));
    struct steps s = {t, .form = attention_form_of(settings)};
    for (int i = 0; i < input_count; i++) s.inputs[i] = args[i].kind == VALUE_NONE ? NULL : args[i].node;
    clear_padding(&s, ATTENTION_Q, ATTENTION_QUERY_COUNT, 2);
    clear_padding(&s, ATTENTION_K, ATTENTION_KEY_COUNT, 2);
    clear_padding(&s, ATTENTION_V, ATTENTION_KEY_COUNT, 2);
    clear_padding(&s, ATTENTION_MASK, ATTENTION_QUERY_COUNT, 2);
    clear_padding(&s, ATTENTION_MASK, ATTENTION_KEY_COUNT, 3);
    return s;
}

static struct value widened(const struct steps *s, int input) {
    return value_of(graph_widen(s->inputs[input]));
}

static struct value scaled(const struct steps *s, struct value x) {
    struct node *scale = s->inputs[ATTENTION_SCALE];
    x = CALL(s->t, "multiply", x, value_from_number(s->t, number_from_real(s->form.factor)));
    return scale ? CALL(s->t, "multiply", x, value_of(scale)) : x;
}

/* With no condition, all are kept. */
static struct value kept_where(struct trace *t, struct node *condition, struct value scores, double fill) {
    if (!condition) return scores;
    return CALL(t, "where", value_of(condition), scores, value_from_number(t, number_from_real(fill)));
}

static struct value scores_of(const struct steps *s) {
    struct trace *t = s->t;
    struct node *mask = s->inputs[ATTENTION_MASK];
    struct value scores =
        scaled(s, CALL(t, "_grouped_dots", widened(s, ATTENTION_Q), widened(s, ATTENTION_K)));
    scores = mask && mask->is.dtype != DT_BOOL ? CALL(t, "_with_added_mask", scores, value_of(mask))
                                               : kept_where(t, mask, scores, s->form.fill);
    if (s->form.causal) scores = kept_where(t, attention_causal_pairs(s->inputs), scores, -INFINITY);
    return kept_where(t, attention_is_real(s->inputs[ATTENTION_KEY_COUNT], scores.node, 3), scores,
                      -INFINITY);
}

static struct value as_output(const struct steps *s, struct value x) {
    struct node *output = s->form.interleaved ? view_move_axis(x.node, 1, 2) : x.node;
    return value_of(graph_cast(output, s->inputs[ATTENTION_Q]->is.dtype));
}

static struct value build_by_steps(struct trace *t, const struct value *args) {
    struct steps s = steps_of(t, args, ATTENTION_INPUTS);
    struct value scores = scores_of(&s), v = widened(&s, ATTENTION_V);
    struct value weights = CALL(t, s.form.strict ? "softmax" : "_softmax_or_zeros", scores);
    bool hides = s.form.causal || args[ATTENTION_MASK].kind != VALUE_NONE;
    return as_output(&s, hides ? CALL(t, "_mix_seen", weights, v, scores)
                               : CALL(t, "_grouped_product", weights, v));
}

static struct value build_gradient_by_steps(struct trace *t, const struct value *args) {
    struct steps s = steps_of(t, args, ATTENTION_PULL + 1);
    struct value q = widened(&s, ATTENTION_Q), k = widened(&s, ATTENTION_K),
                 flow = widened(&s, ATTENTION_FLOW);
    struct value weights = CALL(t, "_softmax_or_zeros", scores_of(&s));
    struct value slopes =
        scaled(&s, CALL(t, "_score_slopes", weights, flow, widened(&s, ATTENTION_V), args[ATTENTION_PULL]));
    struct value gradients[] = {as_output(&s, CALL(t, "_grouped_product", slopes, k)),
                                as_output(&s, CALL(t, "_summed_for_keys", slopes, q, k)),
                                as_output(&s, CALL(t, "_summed_for_keys", weights, flow, k))};
    return value_from_items(t, gradients, COUNT(gradients));
}

const struct op_row attention_ops[] = {
    {"attention", "q, k, v, mask = None, causal: flag = False, scale: number = None",
     "softmax(q @ k.mT * scale + mask) @ v, on [..., heads, length, width], without holding the scores. A head of k "
     "and v may serve several neighbouring heads of q. A mask of bools keeps the keys where it is true. With causal, "
     "the last query sees every key, and each before it one fewer. A query that sees no key gives zeros. The scale "
     "is 1 / sqrt(width) unless it is given.",
     "{\"q\": [[[1, 0], [0, 1]]], \"k\": [[[1, 0], [0, 1]]], \"v\": [[[1, 2], [3, 4]]], \"causal\": true}",
     .build = build_attention, .padded = padded_attention},
    {"_attention_by_steps", ATTENTION_TENSORS ATTENTION_SETTINGS, .build = build_by_steps},
    {"_attention_gradient_by_steps", ATTENTION_TENSORS "flow, pull, " ATTENTION_SETTINGS,
     .build = build_gradient_by_steps},
    {"_by_groups", "x, k", .definition = "n = x.shape; x.reshape(n[0], k.shape[1], -1, n[3])"},
    {"_grouped_product", "x, y",
     .definition = "n = x.shape; (_by_groups(x, y) @ y).reshape(n[0], n[1], n[2], -1)"},
    {"_grouped_dots", "x, y", .definition = "_grouped_product(x, y.mT)"},
    {"_summed_for_keys", "pairs, x, k", .definition = "_by_groups(pairs, k).mT @ _by_groups(x, k)"},
    {"_score_slopes", "weights, flow, v, pull", .definition = "weights * (_grouped_dots(flow, v) - pull)"},
    {"_with_added_mask", "scores, mask", .definition = "where(mask == -inf, -inf, scores + mask)"},
    {"_softmax_or_zeros", "x",
     .definition =
         "m = _peak(x, -1); e = exp(x - where(m == -inf, 0, m)); s = sum(e, -1, True); e / where(s == 0, 1, s)"},
    /* A weight of 0 would not stop a hidden key's NaN or infinity, so those are counted apart. */
    {"_mix_seen", "weights, v, scores",
     .definition = "seen = _like(scores != -inf, v)\n"
                   "up = _grouped_product(seen, _like(~(v < inf), v)) > 0\n"
                   "down = _grouped_product(seen, _like(~(v > -inf), v)) > 0\n"
                   "finite = _grouped_product(weights, where(isfinite(v), v, 0))\n"
                   "finite + _like(where(up, inf, 0) - where(down, inf, 0), v)"},
    {0},
};
