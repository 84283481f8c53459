#include "kernels/cuda/routines.h"
#include "kernels/cuda/rows/rows.h"

static bool prepare(struct libraries *libraries, const struct routine_call *call, struct error *err) {
    (void)libraries;
    return argument_count(call->outputs) < INT32_MAX ||
           error_set(err, ERR_TOO_LARGE, "a histogram on a GPU must have fewer than %d bins", INT32_MAX);
}

static bool launch_count_bins(const struct launch *launch, const struct step *step, struct error *err) {
    const struct argument *x = &step->call.inputs[0], *edges = &step->call.inputs[1];
    struct bin_job job = {launch_argument(launch, x),
                          (const double *)launch_argument(launch, edges),
                          (int64_t *)launch_argument(launch, step->call.outputs),
                          x->type.dtype,
                          run_requests(launch->run, step),
                          x->request_stride,
                          edges->request_stride,
                          argument_count(x),
                          argument_count(step->call.outputs)};
    return driver_ok(rows_count_bins(&job, launch->stream), "launch a histogram", err);
}

const struct cuda_routine cuda_count_bins = {{"count_bins"}, prepare, launch_count_bins};
