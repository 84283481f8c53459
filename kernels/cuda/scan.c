#include "kernels/cuda/routines.h"
#include "kernels/cuda/rows/rows.h"

static struct scan_job job_of(const struct routine_call *call) {
    const struct tensor_type *x = &call->inputs->type;
    return (struct scan_job){.dtype = x->dtype,
                             call->settings->dim[0],
                             .outer = x->shape.dim[0],
                             x->shape.dim[1],
                             x->shape.dim[2]};
}

static size_t workspace(const struct target *target, const struct routine_call *call) {
    struct scan_job job = job_of(call);
    (void)target;
    return rows_scan_workspace(&job);
}

static bool launch_scan(const struct launch *launch, const struct step *step, struct error *err) {
    struct scan_job job = job_of(&step->call);
    job.x = launch_argument(launch, &step->call.inputs[0]);
    job.segments = (const int64_t *)launch_argument(launch, &step->call.inputs[1]);
    job.out = launch_argument(launch, step->call.outputs);
    job.workspace = launch_address(launch, step->workspace);
    job.requests = run_requests(launch->run, step);
    return driver_ok(rows_scan(&job, launch->stream), "launch a scan", err);
}

const struct cuda_routine cuda_scan = {{"scan", .workspace = workspace}, .launch = launch_scan};
