/* LU with partial pivoting, of square matrices. The pivots count from 1. */
#include "kernels/routines/factorisations.h"

static void infer(struct routine_call *call) {
    matrices_infer(call);
    call->outputs[1].type = matrices_vectors(call, DT_I32, matrices_rows(call));
}

static struct work cost(const struct routine_call *call) {
    return matrices_cubic_work(call, 2.0 / 3);
}

const struct routine lu_routine = {"lu",           "a",  "factors, pivots, status",
                                   .infer = infer, cost, FACTORISATION(matrices_are_allowed)};
