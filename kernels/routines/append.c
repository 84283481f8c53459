/* A deposit into the routine's own output, which is a stored tensor that holds its earlier rows already. */
#include "kernels/routines/places.h"

static void arrange(struct node **inputs) {
    inputs[DEPOSIT_PLACE] = place_with_dense_row(inputs[DEPOSIT_PLACE]);
}

static struct work cost(const struct routine_call *call) {
    return deposit_routine.cost(call);
}

static void summarise(struct text *out, const struct routine_call *call) {
    deposit_routine.summarise(out, call);
    text_put(out, " to ");
    shape_print(out, &call->outputs->type.shape);
}

const struct routine append_routine = {"append",
                                       "x, place, dtype: int, shape: ints",
                                       .arrange = arrange,
                                       place_infer_from_settings,
                                       cost,
                                       .summarise = summarise,
                                       .takes_complex = true};

struct node *place_append(struct node *x, struct node *place, const struct tensor_type *whole) {
    if (!shape_count(&whole->shape)) return graph_fill(x->graph, whole->dtype, 0, &whole->shape);
    return *routine_call(x->graph, &append_routine, INPUTS(x, place),
                         SETTINGS(*SHAPE(whole->dtype), whole->shape));
}
