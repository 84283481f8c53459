/* How the CPU runs each kind of step. They block, and fail only for want of host memory or of time. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/loops.h"
#include "kernels/cpu/pool.h"

struct cpu_context {
    struct pool *pool;
    const struct loops *loops;
    const struct run *run;
    char *block;
};

enum { ELEMENTS_PER_THREAD = 32768 }; /* below this, waking a thread costs more than it saves */

bool cpu_run_kernel(const struct cpu_context *cpu, const struct step *step);
bool cpu_run_matmul(const struct cpu_context *cpu, const struct step *step);
bool cpu_run_rows(const struct cpu_context *cpu, const struct step *step);
