#include "kernels/routines/places.h"
#include "kernels/cuda/routines.h"
#include "kernels/cuda/rows/rows.h"

static struct each_request each_of(const struct launch *launch, const struct argument *x) {
    return (struct each_request){launch_argument(launch, x),
                                 x->request_stride * (int64_t)dtype_size(x->type.dtype)};
}

static struct place_job job_of(const struct launch *launch, const struct step *step,
                               const struct argument *padded, const struct argument *place) {
    struct place_job job = {each_of(launch, padded),
                            each_of(launch, place),
                            .shape = padded->type.shape,
                            .element_size = (int64_t)dtype_size(padded->type.dtype),
                            .requests = run_requests(launch->run, step),
                            .overlaps = launch->overlaps};
    for (int axis = 0; axis < job.shape.rank; axis++)
        job.stride[axis] = padded->layout.stride[axis] * job.element_size;
    return job;
}

static bool launch_fetch(const struct launch *launch, const struct step *step, struct error *err) {
    struct place_job job = job_of(launch, step, step->call.outputs, step->call.inputs);
    return driver_ok(rows_fetch(&job, launch->stream), "fetch a tensor", err);
}

static bool launch_deposit(const struct launch *launch, const struct step *step, struct error *err) {
    const struct argument *in = step->call.inputs;
    struct place_job job = job_of(launch, step, &in[DEPOSIT_X], &in[DEPOSIT_PLACE]);
    job.then = each_of(launch, &in[DEPOSIT_THEN]);
    job.then_copy = each_of(launch, step->call.outputs);
    job.then_length = argument_count(step->call.outputs);
    return driver_ok(rows_deposit(&job, launch->stream), "deposit a tensor", err);
}

static bool launch_append(const struct launch *launch, const struct step *step, struct error *err) {
    const struct argument *in = step->call.inputs;
    struct place_job job = job_of(launch, step, &in[DEPOSIT_X], &in[DEPOSIT_PLACE]);
    job.origin = each_of(launch, step->call.outputs);
    return driver_ok(rows_deposit(&job, launch->stream), "append to a tensor", err);
}

const struct cuda_routine cuda_fetch = {{"fetch"}, .launch = launch_fetch};
const struct cuda_routine cuda_deposit = {{"deposit"}, .launch = launch_deposit};
const struct cuda_routine cuda_append = {{"append"}, .launch = launch_append};
