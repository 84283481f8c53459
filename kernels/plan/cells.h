/* A plan's cells, as they come out for one request. */
#pragma once

#include "kernels/plan/plan.h"

/* Gives `values` a number for each cell, as far as the request passes the guards. `failed` is then the place
 * of the guard that it did not, or -1. False if the request's own arithmetic is at fault. */
bool cells_evaluate(const struct plan *plan, const struct operand *operands, struct number *values,
                    int *failed, struct error *err);

/* Without padding. */
struct tensor_type cells_result_type(const struct result *result, const struct number *values);
