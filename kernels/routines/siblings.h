/* Products of one left operand, as one step. Each has the inputs, settings and output of a call of linear,
 * one product's after another's. A product that is left out has no inputs and an empty output. */
#pragma once

#include "kernels/routines/routines.h"

enum { MOST_SIBLINGS = 3, LINEAR_INPUTS = 3, LINEAR_SETTINGS = 2 };

/* These two also take a call of matmul or linear, as an only child. */
static inline int siblings_count(const struct routine_call *call) {
    int count = 0;
    while (count < call->output_count && argument_is_given(&call->inputs[(size_t)count * LINEAR_INPUTS]))
        count++;
    return count;
}

static inline struct routine_call siblings_member(const struct routine_call *call, int nth) {
    return (struct routine_call){call->routine,
                                 &call->settings[(size_t)nth * LINEAR_SETTINGS],
                                 &call->inputs[(size_t)nth * LINEAR_INPUTS],
                                 &call->outputs[nth],
                                 LESSER(call->setting_count, LINEAR_SETTINGS),
                                 LESSER(call->input_count, LINEAR_INPUTS),
                                 1,
                                 call->per_request};
}

/* The outputs of those calls of matmul or linear, had their left operand been `a`. NULL if the target cannot
 * do them together. */
struct node **siblings_if_implemented(struct node *a, const struct node *const *products, int count);
