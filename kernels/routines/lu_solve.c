/* Solves for the columns of b, with the matrices that lu has factored or with their transposes. */
#include "kernels/routines/factorisations.h"

static void arrange(struct node **inputs) {
    matrices_arrange_with(inputs, 3);
}

static struct work cost(const struct routine_call *call) {
    return matrices_cubic_work(call, 2);
}

const struct routine lu_solve_routine = {
    "lu_solve", "b, factors, pivots, transposed: flag", "x, status", arrange, matrices_infer,
    cost,       FACTORISATION(matrices_are_allowed)};
