/* QR: R is in the upper triangle, and below it are the reflections I - tau v v^H whose product is Q. */
#include "kernels/routines/factorisations.h"

static void infer(struct routine_call *call) {
    matrices_infer(call);
    call->outputs[1].type =
        matrices_vectors(call, call->inputs->type.dtype, LESSER(matrices_rows(call), matrices_columns(call)));
}

const struct routine householder_routine = {"householder",
                                            "a",
                                            "packed, tau, status",
                                            .infer = infer,
                                            matrices_reflection_work,
                                            FACTORISATION(matrices_are_allowed)};
