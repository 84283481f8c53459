/* Attention that reads k, v or both through places, as attention.h describes. Only a rewrite makes it. */
#include "kernels/routines/attention.h"

#define USUAL_SHARE 0.125

static void arrange(struct node **inputs) {
    (void)inputs; /* attention, fetch and deposit have done so */
}

static void infer(struct routine_call *call) {
    attention_routine.infer(call);
    for (enum attention_input i = ATTENTION_K; i <= ATTENTION_V; i++)
        call->outputs[i].type =
            attention_deposit_of(call, i) ? call->inputs[i].type : (struct tensor_type){DT_BOOL};
}

/* The capacity of keys that are read in place costs nothing, and so is far above their usual count. */
static struct work cost(const struct routine_call *call) {
    struct work work = attention_cost(call);
    double share = argument_is_given(&call->inputs[ATTENTION_KEY_COUNT]) ? USUAL_SHARE : 1;
    return (struct work){share * work.bytes, work.shared_bytes, share * work.flops};
}

static void summarise(struct text *out, const struct routine_call *call) {
    attention_summarise(out, call);
    for (enum attention_input i = ATTENTION_K; i <= ATTENTION_V; i++)
        if (attention_deposit_of(call, i)) text_printf(out, ", deposits %c", "qkv"[i]);
}

const struct routine placed_attention_routine = {
    "placed_attention",
    ATTENTION_TENSORS "new_k = None, k_tail = None, new_v = None, v_tail = None, " ATTENTION_SETTINGS
                      ", k_shape: ints, k_layout: ints, v_shape: ints, v_layout: ints",
    "result, k_deposit, v_deposit",
    arrange,
    infer,
    cost,
    .summarise = summarise};
