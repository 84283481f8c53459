/* The types of a program's results, as far as they can be known without running it. */
#pragma once

#include "kernels/trace/state.h"

struct outline {
    struct outlined_result {
        const char *name;        /* the program's own */
        struct tensor_type type; /* an extent that values decide is -1 */
        int store;               /* as in traced_result */
    } * results;
    int count;
    int64_t guess;        /* at the values that cut the program, under which it traces */
    struct survey survey; /* likewise */
};

/* The results are in the arena. If `found` has values, they are tried before any guess. Blocks. */
bool outline_find(struct outline *outline, struct trace_request request, struct resolved_counts found,
                  struct arena *arena, struct error *err);
