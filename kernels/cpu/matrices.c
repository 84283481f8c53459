/* Factorisations. The pool shares out small matrices, and large ones go to a helper one by one. */
#include "kernels/cpu/blas.h"
#include "kernels/cpu/steps.h"
#include "kernels/matrices/helpers.h"
#include "kernels/matrices/lapack.h"

#include <math.h>
#include <string.h>

/* A matrix's seconds on one thread: from when on more threads repay the trip to a helper, and from when on it
 * must be possible to stop. */
#define WORTH_A_TRIP 2e-3
#define LONGEST_IN_PROCESS 0.05

#define SHORTEST_SHARE 50e-6 /* below this, waking a thread costs more than it saves */
#define TURN_AT_LOCK 1e-6    /* OpenBLAS's calls all take one lock, so tiny matrices keep few threads busy */

static double seconds(const struct routine_call *call, const struct speed *speed) {
    return (double)matrices_count(call) * lapack_seconds(call, speed);
}

/* It is not touched, but accounts for what a helper takes. */
static size_t workspace(const struct target *target, const struct routine_call *call) {
    struct matrix_job job = matrix_job_of(call);
    (void)target;
    return lapack_seconds(call, &one_core) > WORTH_A_TRIP ? helper_bytes(&job) : 0;
}

static bool prepare(const struct step *step, struct error *err) {
    return step->workspace < 0 || helpers_are_installed(err);
}

struct matrix_work {
    struct matrix_job job;
    const struct run *run;
};

static bool run_in_process(void *context, int64_t first, int64_t end) {
    const struct matrix_work *work = context;
    struct watch watch = {work->run};
    char *scratch = host_alloc(GREATER(lapack_scratch_bytes(&work->job), 1));
    if (!scratch) return false;
    cpu_blas_enter();
    for (int64_t i = first; i < end && watch_allows(&watch, (int64_t)work->job.arrays->bytes); i++) {
        struct matrix_job one = matrix_job_part(&work->job, i, 1);
        memcpy(one.arrays->address, one.source, one.arrays->bytes);
        lapack_run(&one, scratch);
    }
    cpu_blas_leave();
    free(scratch);
    return !watch.overdue;
}

static bool copy(const void *context, void *to, const void *from, size_t bytes) {
    (void)context;
    return memcpy(to, from, bytes);
}

static char *address_of(const void *cpu, const struct argument *argument) {
    return cpu_argument(cpu, argument);
}

static bool run(const struct cpu_context *cpu, const struct step *step) {
    struct matrix_work work = {matrix_job_of_run(cpu->run, step, address_of, cpu), cpu->run};
    int threads = pool_threads(cpu->pool);
    int64_t own = matrices_count(&step->call), joined = own * run_requests(cpu->run, step) / work.job.count;
    double each = lapack_seconds(&step->call, &one_core) * (double)joined;
    double grain =
        GREATER(SHORTEST_SHARE / each, (double)work.job.count / GREATER(floor(each / TURN_AT_LOCK), 1));
    if (each <= (own < threads ? WORTH_A_TRIP : LONGEST_IN_PROCESS))
        return pool_run(cpu->pool, work.job.count, (int64_t)ceil(grain), run_in_process, &work);
    return helpers_run(&work.job, threads, cpu->run, (struct job_transport){copy, copy});
}

#define AS_CPU_ROUTINE(id, name) \
    const struct cpu_routine cpu_##name = {{#name, .workspace = workspace, .seconds = seconds}, run, prepare};
FACTORISATIONS(AS_CPU_ROUTINE)
