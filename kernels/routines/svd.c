/* The descending singular values of finite square matrices, and if wanted the vectors. */
#include "kernels/routines/factorisations.h"

static void infer(struct routine_call *call) {
    matrices_infer(call);
    call->outputs[1].type = matrices_vectors(call, dtype_part(call->inputs->type.dtype), matrices_rows(call));
    call->outputs[2].type = call->outputs[3].type = matrices_if_wanted(call);
}

static struct work cost(const struct routine_call *call) {
    return matrices_cubic_work(call, call->settings->dim[0] ? 28.0 / 3 : 8.0 / 3);
}

const struct routine svd_routine = {
    "svd", "a, wants_vectors: flag",          "remains, s, u, vh, status", .infer = infer,
    cost,  FACTORISATION(spectra_are_allowed)};
