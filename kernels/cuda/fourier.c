/* The routine over cuFFT. Preparing plans for batches of a few sizes, and a batch is covered with those, so
 * that the scheduler does not wait for a plan. */
#include "kernels/cuda/routines.h"
#include "kernels/cuda/rows/rows.h"

#include <string.h>

enum {
    FOLDING_STEP = 4,
    MOST_FOLDED = 64,
    FILLING_ELEMENTS = 1 << 22, /* that keep the device busy, so that more requests would gain nothing */
};

static struct fft_problem problem_of(const struct routine_call *call, int64_t requests) {
    const struct shape *lengths = fourier_lengths(call);
    struct fft_problem problem = {lengths->rank, .count = call->inputs->type.shape.dim[0] * requests,
                                  fourier_kind_of(call), dtype_part(call->inputs->type.dtype) == DT_F64};
    memcpy(problem.lengths, lengths->dim, (size_t)lengths->rank * sizeof *lengths->dim);
    return problem;
}

static bool supports(const struct target *target, const struct routine_call *call) {
    struct fft_problem one = problem_of(call, 1);
    (void)target;
    return fft_is_modest(&one);
}

/* None, if the stream's own will do. */
static size_t workspace(const struct target *target, const struct routine_call *call) {
    struct libraries *libraries = libraries_of(target);
    struct fft_problem one = problem_of(call, 1);
    int64_t bytes = fft_plan(&libraries->fft, &one, &(struct error){0});
    return bytes > (int64_t)libraries->blas.workspace_bytes ? ROUND_UP((size_t)bytes, 256) : 0;
}

static const char *missing(const struct target *target) {
    return fft_missing(&libraries_of(target)->fft);
}

static bool is_worth_folding(const struct routine_call *call, int64_t requests) {
    return call->per_request && requests <= MOST_FOLDED &&
           argument_count(call->outputs) <= FILLING_ELEMENTS / requests;
}

static bool prepare(struct libraries *libraries, const struct routine_call *call, struct error *err) {
    struct fft_problem problem = problem_of(call, 1);
    if (fft_plan(&libraries->fft, &problem, err) < 0) return false;
    for (int64_t requests = FOLDING_STEP; is_worth_folding(call, requests); requests *= FOLDING_STEP) {
        problem = problem_of(call, requests);
        fft_plan(&libraries->fft, &problem, &(struct error){0}); /* smaller pieces stand in if it fails */
    }
    return true;
}

static int64_t next_piece(const struct launch *launch, const struct routine_call *call, int64_t left,
                          size_t room) {
    for (int64_t requests = MOST_FOLDED; requests > 1; requests /= FOLDING_STEP) {
        struct fft_problem problem = problem_of(call, requests);
        int64_t bytes = requests <= left && is_worth_folding(call, requests)
                            ? fft_planned(&launch->libraries->fft, &problem)
                            : -1;
        if (bytes >= 0 && (size_t)bytes <= room) return requests;
    }
    return 1;
}

static bool mirror(const struct launch *launch, const struct routine_call *call, int64_t requests,
                   struct error *err) {
    const struct tensor_type *type = &call->inputs->type;
    const int64_t *dim = type->shape.dim, rank = type->shape.rank;
    struct mirror_job job = {
        launch_argument(launch, call->inputs), type->dtype == DT_C128,       dim[0] * requests,
        rank > 3 ? dim[rank - 3] : 1,          rank > 2 ? dim[rank - 2] : 1, dim[rank - 1]};
    return driver_ok(rows_mirror(&job, launch->stream), "launch a transform", err);
}

static bool launch_fourier(const struct launch *launch, const struct step *step, struct error *err) {
    const struct routine_call *call = &step->call;
    int64_t total = run_requests(launch->run, step);
    bool has_own = step->workspace >= 0;
    size_t room = has_own ? (size_t)total * launch->run->plan->buffers.items[step->workspace].bytes
                          : launch->libraries->blas.workspace_bytes;
    bool ok = fourier_kind_of(call) != FOURIER_TO_REAL || mirror(launch, call, total, err);
    for (int64_t first = 0, requests; ok && first < total; first += requests) {
        requests = next_piece(launch, call, total - first, room);
        struct fft_problem problem = problem_of(call, requests);
        struct fft_addresses at = {
            launch_argument(launch, call->inputs) + (size_t)first * argument_bytes(call->inputs),
            launch_argument(launch, call->outputs) + (size_t)first * argument_bytes(call->outputs),
            has_own ? launch_address(launch, step->workspace) : launch->library_workspace, room};
        ok = fft_launch(&launch->libraries->fft, &problem, at, launch->stream, err);
    }
    return ok;
}

const struct cuda_routine cuda_fourier = {{"fourier", supports, workspace, missing}, prepare, launch_fourier};
