/* Writes a tensor at a place. x is read where it lies. */
#include "kernels/routines/places.h"

static void arrange(struct node **inputs) {
    for (int i = DEPOSIT_PLACE; i <= DEPOSIT_THEN; i++) inputs[i] = place_with_dense_row(inputs[i]);
}

static void infer(struct routine_call *call) {
    call->outputs->type = call->inputs[DEPOSIT_THEN].type;
}

static struct work cost(const struct routine_call *call) {
    return (struct work){2 * (double)argument_bytes(&call->inputs[DEPOSIT_X])};
}

static void summarise(struct text *out, const struct routine_call *call) {
    tensor_type_print(out, &call->inputs[DEPOSIT_X].type);
}

const struct routine deposit_routine = {"deposit", "x, place, then",       .arrange = arrange,   infer,
                                        cost,      .summarise = summarise, .takes_complex = true};

struct node *place_deposit(struct node *x, struct node *place, struct node *then) {
    if (!node_count(x)) return then;
    return *routine_call(x->graph, &deposit_routine, INPUTS(x, place, then), NO_SETTINGS);
}
