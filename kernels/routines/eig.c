/* The eigenvalues of finite square matrices, and if wanted the vectors. Of a real matrix it gives all the
 * real parts of the values and then the imaginary ones, and a conjugate pair of vectors as the first's two
 * parts. */
#include "kernels/routines/factorisations.h"

static void infer(struct routine_call *call) {
    enum dtype dtype = call->inputs->type.dtype;
    matrices_infer(call);
    call->outputs[1].type =
        matrices_vectors(call, dtype, (dtype_is_complex(dtype) ? 1 : 2) * matrices_rows(call));
    call->outputs[2].type = matrices_if_wanted(call);
}

static struct work cost(const struct routine_call *call) {
    return matrices_cubic_work(call, call->settings->dim[0] ? 25 : 10);
}

const struct routine eig_routine = {
    "eig", "a, wants_vectors: flag",          "remains, values, vectors, status", .infer = infer,
    cost,  FACTORISATION(spectra_are_allowed)};
