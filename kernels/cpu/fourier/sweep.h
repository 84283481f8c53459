/* Work on each element of some lines, on all threads. */
#pragma once

#include "kernels/cpu/steps.h"

typedef void sweep_stretch(const void *context, int64_t line, int64_t first, int64_t end);

/* False at the deadline. */
bool sweep_lines(const struct cpu_context *cpu, int64_t count, int64_t length, sweep_stretch *stretch,
                 const void *context);
