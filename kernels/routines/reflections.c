/* The first columns of the product of householder's reflections, as many as `packed` has. */
#include "kernels/routines/factorisations.h"

static void arrange(struct node **inputs) {
    matrices_arrange_with(inputs, 2);
}

/* No library has a batched call. The product is I - V T V^H, where T's inverse is the upper triangle of V^H V
 * with 1 / tau on its diagonal. */
static const char definition[] =
    "k, columns, rows, dtype = tau.shape[1], packed.shape[1], packed.shape[2], packed.dtype\n"
    "v = triu(packed[:, :k], 1) + eye(k, dtype, n_cols=rows)\n"
    "b, a = conj(v.mT[:, :columns]) * tau[:, None], (v @ conj(v.mT)) * tau[:, None]\n"
    "z, status = _triangular_solve(b, a, False, False, True)\n"
    "eye(columns, dtype, n_cols=rows) - z @ v, status";

const struct routine reflections_routine = {"reflections",
                                            "packed, tau",
                                            "q, status",
                                            arrange,
                                            matrices_infer,
                                            matrices_reflection_work,
                                            FACTORISATION(matrices_are_allowed),
                                            .definition = definition};
