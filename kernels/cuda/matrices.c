/* Factorisations: through cuSOLVER and cuBLAS, but for eig, which goes to LAPACK on the host. */
#include "kernels/cuda/routines.h"
#include "kernels/matrices/helpers.h"
#include "kernels/matrices/lapack.h"
#include "proto/machine.h"

/* One call cannot be stopped, so it does not begin if it would end this long past the deadline. */
#define MOST_OVERRUN_SECONDS 1.0

enum { FEWEST_REFLECTIONS = 2048 };
enum { HOST_SPEEDUP = 4 }; /* at most, from all its cores */

/* A call for one matrix spends some seconds on each column, in launches and waits, and passes over the matrix
 * some times. Its flops reach a share of a product's rate, and so do those of a batched call. */
static const struct pace {
    double each_column, passes, efficiency, batched_efficiency;
} paces[FACTORISATION_COUNT] = {[MATRIX_LU] = {2e-6, 0, 0.5, 0.02},
                                [MATRIX_LU_SOLVE] = {2e-7, 0, 0.7, 0.005},
                                [MATRIX_CHOLESKY] = {3e-7, 0, 0.6, 0.01},
                                [MATRIX_TRIANGULAR_SOLVE] = {1e-7, 0, 0.7, 0.02},
                                [MATRIX_HOUSEHOLDER] = {4e-6, 128, 0.5, 0.005},
                                [MATRIX_REFLECTIONS] = {1e-6, 0, 0.5},
                                [MATRIX_EIGH] = {1e-5, 0, 0.15, 0.003},
                                [MATRIX_SVD] = {1e-4, 0, 0.015, 0.001}};

/* What keeps a call far below a product's rate is memory, so slow doubles do not make it slower still. */
static double seconds_of_one(const struct routine_call *call, const struct speed *speed) {
    struct matrix_job job = matrix_job_of(call);
    const struct pace *pace = &paces[job.kind];
    enum dtype part = dtype_part(job.dtype);
    if (job.kind == MATRIX_EIG)
        return lapack_seconds(call, &one_core) / LESSER(machine_cores(), HOST_SPEEDUP);
    double products = matrix_product_seconds(call, speed);
    double as_floats = products * speed->flops[part] / speed->flops[DT_F32] * (part == DT_F64 ? 2 : 1);
    if (solver_batches(&job)) return GREATER(products, as_floats / pace->batched_efficiency);
    return LESSER(job.rows, job.columns) * pace->each_column +
           pace->passes * (double)job.arrays->bytes / speed->bytes +
           GREATER(products, as_floats / pace->efficiency);
}

static double seconds(const struct routine_call *call, const struct speed *speed) {
    return (double)matrices_count(call) * seconds_of_one(call, speed);
}

static size_t workspace(const struct target *target, const struct routine_call *call) {
    struct matrix_job job = matrix_job_of(call);
    return job.kind == MATRIX_EIG ? 0 : solver_workspace(&libraries_of(target)->solver, &job);
}

/* For all but the longest products of reflections, the definition is quicker. */
static bool supports(const struct target *target, const struct routine_call *call) {
    struct matrix_job job = matrix_job_of(call);
    (void)target;
    return job.kind != MATRIX_REFLECTIONS || job.reflections >= FEWEST_REFLECTIONS;
}

static bool prepare(struct libraries *libraries, const struct routine_call *call, struct error *err) {
    return matrix_job_of(call).kind == MATRIX_EIG ? helpers_are_installed(err)
                                                  : solver_load(&libraries->solver, err);
}

static char *address_of(const void *launch, const struct argument *argument) {
    return launch_argument(launch, argument);
}

static struct matrix_job share_of(const struct launch *launch, const struct step *step) {
    struct matrix_job job = matrix_job_of_run(launch->run, step, address_of, launch);
    int64_t count = job.count, first = launch_share(launch, &count, 1);
    return matrix_job_part(&job, first, count);
}

static bool blocks(const struct launch *launch, const struct step *step) {
    struct matrix_job job = share_of(launch, step);
    return job.count && !solver_is_brief(&job);
}

static bool fetch(const void *launch, void *host, const void *address, size_t bytes) {
    CUstream stream = ((const struct launch *)launch)->stream;
    return !cuMemcpyDtoHAsync(host, device_pointer(address), bytes, stream) && !cuStreamSynchronize(stream);
}

/* Pageable memory has been read by when the call returns. */
static bool deliver(const void *launch, void *address, const void *host, size_t bytes) {
    return !cuMemcpyHtoDAsync(device_pointer(address), host, bytes, ((const struct launch *)launch)->stream);
}

static bool run_on_host(const struct launch *launch, const struct matrix_job *job, struct error *err) {
    return helpers_run(job, machine_cores(), launch->run, (struct job_transport){fetch, deliver, launch}) ||
           (run_is_in_time(launch->run, err) && error_no_memory(err));
}

static bool fits_deadline(const struct run *run, const struct step *step, int64_t count, struct error *err) {
    double all = (double)(matrices_count(&step->call) * run_requests(run, step));
    double needed = cost_seconds(step->cost, run->batch) * (double)count / all;
    return run->deadline == 0 || clock_now() + needed < run->deadline + MOST_OVERRUN_SECONDS ||
           error_set(err, ERR_TIMEOUT, "a factorisation of about %.2g s would run past the request's timeout",
                     needed);
}

static bool launch_job(const struct launch *launch, const struct step *step, struct error *err) {
    struct matrix_job job = share_of(launch, step);
    if (!job.count) return true;
    if (job.kind == MATRIX_EIG) return run_on_host(launch, &job, err);
    const struct run *run = launch->run;
    struct solver_place place = {
        launch->stream, launch_address(launch, step->workspace), launch->library_workspace,
        run->plan->buffers.items[step->workspace].bytes * (size_t)run_requests(run, step),
        launch->libraries->blas.workspace_bytes};
    return fits_deadline(run, step, job.count, err) &&
           solver_run(&launch->libraries->solver, &job, &place, err);
}

#define AS_CUDA_ROUTINE(id, name)                                                              \
    const struct cuda_routine cuda_##name = {{#name, supports, workspace, .seconds = seconds}, \
                                             prepare,                                          \
                                             launch_job,                                       \
                                             .splits = true,                                   \
                                             .blocks = blocks};
FACTORISATIONS(AS_CUDA_ROUTINE)
