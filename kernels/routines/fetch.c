/* From a place to a padded copy of the tensor there. */
#include "kernels/routines/places.h"

static void arrange(struct node **inputs) {
    *inputs = place_with_dense_row(*inputs);
}

static struct work cost(const struct routine_call *call) {
    return (struct work){2 * (double)argument_bytes(call->outputs)};
}

static void summarise(struct text *out, const struct routine_call *call) {
    tensor_type_print(out, &call->outputs->type);
}

const struct routine fetch_routine = {"fetch",
                                      "place, dtype: int, shape: ints, short_axes: int",
                                      .arrange = arrange,
                                      place_infer_from_settings,
                                      cost,
                                      .summarise = summarise};

struct node *place_fetch(struct node *place, const struct tensor_type *padded, unsigned short_axes) {
    if (!shape_count(&padded->shape)) return graph_fill(place->graph, padded->dtype, 0, &padded->shape);
    return *routine_call(place->graph, &fetch_routine, INPUTS(place),
                         SETTINGS(*SHAPE(padded->dtype), padded->shape, *SHAPE(short_axes)));
}
