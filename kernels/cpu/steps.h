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

/* Below these, waking a thread costs more than it saves. A long plan keeps the threads awake. */
enum { ELEMENTS_PER_THREAD = 32768 };

static inline double flops_per_thread(const struct cpu_context *cpu) {
    return cost_seconds(cpu->run->plan->cost, cpu->run->batch) > 1e-3 ? 1 << 20 : 1 << 22;
}

/* Every long loop reports to a watch, which looks at the clock only now and then. */
struct watch {
    const struct run *run;
    int64_t elements; /* since it last looked */
    bool overdue;
};
enum { WATCHED_ELEMENTS = 4096 };

/* False once the run is past its deadline, and from then on. */
static inline bool watch_allows(struct watch *watch, int64_t elements) {
    watch->elements += elements;
    if (watch->elements >= WATCHED_ELEMENTS)
        *watch = (struct watch){watch->run, 0, run_is_overdue(watch->run)};
    return !watch->overdue;
}

/* A loop from 0 to below `count`, which ends early if the watch says so. */
#define WATCHED_FOR(i, count, watch)                                                                      \
    for (int64_t i = 0, i##_end;                                                                          \
         i##_end = LESSER(i + WATCHED_ELEMENTS, count), i < i##_end && watch_allows(watch, i##_end - i);) \
        for (; i < i##_end; i++)

static inline char *cpu_argument(const struct cpu_context *cpu, const struct argument *argument) {
    return run_argument(cpu->run, cpu->block, argument);
}

bool cpu_run_kernel(const struct cpu_context *cpu, const struct step *step);

struct cpu_routine {
    struct implementation is;
    bool (*run)(const struct cpu_context *cpu, const struct step *step);
    bool (*prepare)(const struct step *step, struct error *err); /* it may refuse; may be NULL */
};

/* Writes each request's x at its place. False at the deadline. */
bool cpu_write_at_places(const struct cpu_context *cpu, const struct step *step, const struct argument *x,
                         const struct argument *place);

/* Each is defined as cpu_NAME. */
#define CPU_ROUTINES(X)   \
    X(matmul)             \
    X(depthwise)          \
    X(conv_panels)        \
    X(conv)               \
    X(attention)          \
    X(attention_gradient) \
    X(placed_attention)   \
    X(count_bins)         \
    X(select)             \
    X(sort)               \
    X(fourier)            \
    X(scan)               \
    X(scatter)            \
    X(fetch)              \
    X(deposit)            \
    X(append)             \
    X(expand)             \
    X(lu)                 \
    X(lu_solve)           \
    X(cholesky)           \
    X(triangular_solve)   \
    X(householder)        \
    X(reflections)        \
    X(eigh)               \
    X(svd)                \
    X(eig)
#define AS_CPU_DECLARATION(name) extern const struct cpu_routine cpu_##name;
CPU_ROUTINES(AS_CPU_DECLARATION)
