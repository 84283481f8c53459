/* Factorisations: through cuSOLVER and cuBLAS, but for eig, which goes to LAPACK on the host. */
#include "kernels/cuda/routines.h"
#include "kernels/matrices/helpers.h"
#include "kernels/matrices/lapack.h"
#include "proto/machine.h"

/* One call cannot be stopped, so it does not begin if it would end this long past the deadline. */
#define MOST_OVERRUN_SECONDS 1.0

/* Of a call for one matrix: the seconds for each of its columns, which are launches and waits, and the share
 * of a product's rate that its flops reach. Then that share in a batched call. */
static const struct {
    double each_column, efficiency, batched_efficiency;
} paces[FACTORISATION_COUNT] = {
    [MATRIX_LU] = {2e-6, 0.5, 0.02},           [MATRIX_LU_SOLVE] = {2e-7, 0.7, 0.02},
    [MATRIX_CHOLESKY] = {3e-7, 0.6, 0.02},     [MATRIX_TRIANGULAR_SOLVE] = {1e-7, 0.7, 0.02},
    [MATRIX_HOUSEHOLDER] = {4e-6, 0.4, 0.002}, [MATRIX_REFLECTIONS] = {1e-6, 0.5},
    [MATRIX_EIGH] = {1e-5, 0.15, 0.002},       [MATRIX_SVD] = {1e-4, 0.01, 0.002}};

static double seconds(const struct routine_call *call, const struct speed *speed) {
    struct matrix_job job = matrix_job_of(call);
    double products = matrix_product_seconds(call, speed);
    double each = job.kind == MATRIX_EIG ? lapack_seconds(call, &one_core)
                  : solver_batches(&job) ? products / paces[job.kind].batched_efficiency
                                         : LESSER(job.rows, job.columns) * paces[job.kind].each_column +
                                               products / paces[job.kind].efficiency;
    return (double)job.count * each;
}

static size_t workspace(const struct target *target, const struct routine_call *call) {
    struct matrix_job job = matrix_job_of(call);
    return job.kind == MATRIX_EIG ? 0 : solver_workspace(&libraries_of(target)->solver, &job);
}

/* Small products of reflections are left to the definition, which is batched. */
static bool supports(const struct target *target, const struct routine_call *call) {
    struct matrix_job job = matrix_job_of(call);
    (void)target;
    return job.kind != MATRIX_REFLECTIONS;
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
