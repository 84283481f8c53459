/* The ascending eigenvalues of finite Hermitian matrices, from their lower triangles, and if wanted the
 * vectors. */
#include "kernels/routines/factorisations.h"

static void infer(struct routine_call *call) {
    matrices_infer(call);
    call->outputs[1].type = matrices_vectors(call, dtype_part(call->inputs->type.dtype), matrices_rows(call));
}

static struct work cost(const struct routine_call *call) {
    return matrices_cubic_work(call, call->settings->dim[0] ? 14.0 / 3 : 4.0 / 3);
}

const struct routine eigh_routine = {
    "eigh", "a, wants_vectors: flag",          "vectors, values, status", .infer = infer,
    cost,   FACTORISATION(spectra_are_allowed)};
