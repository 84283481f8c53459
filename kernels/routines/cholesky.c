/* Replaces one triangle with its Cholesky factor, and the other with zeros. */
#include "kernels/routines/factorisations.h"

static struct work cost(const struct routine_call *call) {
    return matrices_cubic_work(call, 1.0 / 3);
}

const struct routine cholesky_routine = {"cholesky",
                                         "a, lower: flag",
                                         "factor, status",
                                         .infer = matrices_infer,
                                         cost,
                                         FACTORISATION(matrices_are_allowed)};
