/* The routine `attention`, as its callers and the back ends see it. q, k and v have the axes
 * [batch, heads, length, width], and the mask's are [batch, heads, queries, keys], of which any may be 1.
 *
 * A count is an int64 of rank 0, from 1 to the extent of its axis, and says how much of that is real. The
 * rest is padding, which may hold anything and is never used. The results of padded queries may be anything.
 */
#pragma once

#include "kernels/graph/routine.h"

#include <math.h>
#include <string.h>

enum attention_input {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_MASK,
    ATTENTION_SCALE,
    ATTENTION_QUERY_COUNT,
    ATTENTION_KEY_COUNT,
    ATTENTION_INPUTS
};

/* attention_gradient has the same inputs and settings, and two inputs more: the gradient of the result, and
 * for each query the sum of that times the result. Its outputs are the gradients of q, k and v.
 * The padding of all its inputs but the mask must be zeros, and that of its outputs may be anything. */
enum { ATTENTION_FLOW = ATTENTION_INPUTS, ATTENTION_PULL };

/* placed_attention has the same inputs and settings too, but k or v may be a place. Two more settings each
 * then give its shape and its layout, as an offset and strides from the place's address. Before reading, it
 * may do a deposit for each: of a dense x, in whole and aligned chunks of 16 bytes. Two more outputs stand
 * for those deposits, and are not written. */
enum {
    ATTENTION_NEW_K = ATTENTION_INPUTS,
    ATTENTION_K_TAIL,
    ATTENTION_NEW_V,
    ATTENTION_V_TAIL,
    PLACED_ATTENTION_INPUTS
};
enum {
    ATTENTION_K_SHAPE = 5,
    ATTENTION_K_LAYOUT,
    ATTENTION_V_SHAPE,
    ATTENTION_V_LAYOUT,
    PLACED_ATTENTION_SETTINGS
};
enum { MOST_DEPOSITED_AXES = 4, MOST_DEPOSITED_BYTES = 8192 };

#define ATTENTION_TENSORS "q, k, v, mask = None, scale = None, query_count = None, key_count = None, "
#define ATTENTION_SETTINGS "factor: int, fill: int, causal: flag, strict: flag, interleaved: flag"

/* The settings, in the signature's order. A constant is a setting, since an input would need a step to write
 * it. */
struct attention_form {
    double factor;    /* on the scores, as is the input `scale`, which has rank 0 */
    double fill;      /* the score where a mask of bools is false; only -inf hides the key */
    bool causal;      /* the last real query sees every real key, and each before it one fewer */
    bool strict;      /* a query that sees no key gives NaN, as a softmax does, and not zeros */
    bool interleaved; /* outputs are [batch, length, heads, width] */
};

extern const struct routine attention_routine, attention_gradient_routine, placed_attention_routine;

/* The rules that they share. */
struct node *attention_with_dense_rows(struct node *x);
struct tensor_type attention_output_type(const struct routine_call *call, enum attention_input like,
                                         int64_t width);
struct work attention_cost(const struct routine_call *call);
void attention_summarise(struct text *out, const struct routine_call *call);
void attention_derivative(const struct node *call, const struct flow *out, const bool *wanted,
                          struct flow *in);

/* Bools of x's shape: whether the position along the axis is below the count. NULL if nothing is padded. */
struct node *attention_is_real(struct node *count, const struct node *x, int axis);
/* Bools of the shape [1, 1, queries, keys]: whether the causal rule lets the query see the key. */
struct node *attention_causal_pairs(struct node *const inputs[ATTENTION_INPUTS]);

/* The operands have any leading axes, which broadcast, and none is empty. Any but q, k and v may be NULL.
 * It chooses `interleaved` itself. */
struct node *attention_of(struct node *const inputs[ATTENTION_INPUTS], struct attention_form form);
struct node *attention_if_implemented(struct node *const inputs[ATTENTION_INPUTS],
                                      struct attention_form form);

static inline double attention_real_setting(int64_t bits) {
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static inline struct attention_form attention_form_of(const struct shape *settings) {
    return (struct attention_form){attention_real_setting(*settings[0].dim),
                                   attention_real_setting(*settings[1].dim), *settings[2].dim,
                                   *settings[3].dim, *settings[4].dim};
}

static inline bool attention_is_gradient(const struct routine_call *call) {
    return call->input_count == ATTENTION_PULL + 1;
}

static inline bool attention_is_placed(const struct routine_call *call, int which) {
    return call->setting_count == PLACED_ATTENTION_SETTINGS &&
           (which == ATTENTION_K || which == ATTENTION_V) &&
           call->settings[which == ATTENTION_K ? ATTENTION_K_SHAPE : ATTENTION_V_SHAPE].rank;
}

/* The input, or the tensor that is read through it if it is a place. */
static inline struct argument attention_operand(const struct routine_call *call, int which) {
    if (!attention_is_placed(call, which)) return call->inputs[which];
    const struct shape *shape = &call->settings[which == ATTENTION_K ? ATTENTION_K_SHAPE : ATTENTION_V_SHAPE];
    const int64_t *at = shape[1].dim;
    return (struct argument){
        {call->inputs->type.dtype, *shape}, {at[0], {at[1], at[2], at[3], at[4]}}, .buffer = -1};
}

/* For k or v: x and its place, or NULL if the call deposits none. */
static inline const struct argument *attention_deposit_of(const struct routine_call *call, int which) {
    if (!attention_is_placed(call, which)) return NULL;
    const struct argument *x = &call->inputs[which == ATTENTION_K ? ATTENTION_NEW_K : ATTENTION_NEW_V];
    return argument_is_given(x) ? x : NULL;
}

struct attention_sizes {
    int64_t batch, key_heads, group; /* a group is the query heads that one head of keys serves */
    int64_t queries, keys, width, value_width;
};

static inline struct attention_sizes attention_sizes_of(const struct routine_call *call) {
    struct argument values = attention_operand(call, ATTENTION_V);
    const int64_t *q = call->inputs[ATTENTION_Q].type.shape.dim, *v = values.type.shape.dim;
    return (struct attention_sizes){q[0], v[1], q[1] / v[1], q[2], v[2], q[3], v[3]};
}

/* In elements, and 0 along an axis of extent 1. */
struct attention_strides {
    int64_t request, batch, head, row, column;
};

static inline struct attention_strides attention_strides_of(const struct argument *x, bool interleaved) {
    int64_t stride[4];
    for (int axis = 0; axis < 4; axis++)
        stride[axis] = x->type.shape.dim[axis] > 1 ? x->layout.stride[axis] : 0;
    return (struct attention_strides){x->request_stride, stride[0], stride[1 + interleaved],
                                      stride[2 - interleaved], stride[3]};
}
