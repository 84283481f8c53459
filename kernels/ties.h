/* What would keep a program's requests apart if their lengths and scalars differed. */
#pragma once

#include "kernels/trace/state.h"

struct ties {
    struct pin value;
    struct pin lengths[MAX_RANK];
};

/* Fills in one for each operand, given the axes that could vary. Masks' counts are taken to be `guess`. */
bool ties_find(struct ties *ties, struct trace_request request, const unsigned char *axes, int64_t guess,
               struct error *err);
