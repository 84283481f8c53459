#include "kernels/cuda/routines.h"
#include "kernels/cuda/rows/rows.h"

enum { X, RANKS };
enum { SHORTEST_ROW = 2049, MOST_RANKS = 48 }; /* beyond these, sorting is quicker */

static struct rank_job job_of(const struct routine_call *call) {
    const struct argument *x = &call->inputs[X], *ranks = &call->inputs[RANKS];
    return (struct rank_job){.dtype = x->type.dtype,
                             .x_stride = x->request_stride,
                             ranks->request_stride,
                             .rows = x->type.shape.dim[0],
                             argument_row_length(x),
                             argument_count(ranks)};
}

static bool supports(const struct target *target, const struct routine_call *call) {
    struct rank_job job = job_of(call);
    (void)target;
    return dtype_size(job.dtype) >= 4 && job.extent >= SHORTEST_ROW && job.extent <= LONGEST_SORTED_ROW &&
           job.count <= MOST_RANKS;
}

static size_t workspace(const struct target *target, const struct routine_call *call) {
    struct rank_job job = job_of(call);
    (void)target;
    return rows_ranks_workspace(&job);
}

static bool launch_select(const struct launch *launch, const struct step *step, struct error *err) {
    struct rank_job job = job_of(&step->call);
    job.x = launch_argument(launch, &step->call.inputs[X]);
    job.ranks = (const int64_t *)launch_argument(launch, &step->call.inputs[RANKS]);
    job.out = launch_argument(launch, step->call.outputs);
    job.workspace = launch_address(launch, step->workspace);
    job.requests = run_requests(launch->run, step);
    return driver_ok(rows_ranks(&job, launch->stream), "launch a selection", err);
}

const struct cuda_routine cuda_select = {{"select", supports, workspace}, .launch = launch_select};
