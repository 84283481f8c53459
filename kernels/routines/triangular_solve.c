/* Solves for the columns of b, with one triangle of a or with its transpose. */
#include "kernels/routines/factorisations.h"

static void arrange(struct node **inputs) {
    matrices_arrange_with(inputs, 2);
}

static struct work cost(const struct routine_call *call) {
    return matrices_cubic_work(call, 1);
}

const struct routine triangular_solve_routine = {"triangular_solve",
                                                 "b, a, transposed: flag, lower: flag, unit_diagonal: flag",
                                                 "x, status",
                                                 arrange,
                                                 matrices_infer,
                                                 cost,
                                                 FACTORISATION(matrices_are_allowed)};
