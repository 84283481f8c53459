/* Finds the plan that serves the most lengths without being slow for it. */
#pragma once

#include "kernels/history.h"
#include "kernels/plan/build.h"

/* Plans the request with those axes as data, and perhaps more: `treatments`, one for each operand, then says
 * which. Clear the plan whatever the result. */
bool fitting_plan(struct plan *plan, const struct trace_request *request, struct treatment *treatments,
                  struct history *history, const struct target *target, const struct plan_options *options,
                  struct error *err);

/* Whether it copies a large tensor into or out of its padding. */
bool fitting_copies_much(const struct plan *plan);
