#include "kernels/cuda/stream.h"

#include "kernels/cuda/arguments.h"
#include "kernels/plan/payload.h"
#include "proto/fault.h"

#include <math.h>

/* Up to this many elements, kernels reach across the bus sooner than a copy starts. */
enum { MOST_DIRECT_TRAFFIC = 16384 };

CUresult cuda_stream_open(struct cuda_stream *stream, CUstream handle, struct libraries *libraries,
                          struct replays *replays) {
    CUdeviceptr mirror = 0;
    void *staging = NULL;
    CUresult result = cuEventCreate(&stream->done, CU_EVENT_DISABLE_TIMING);
    for (int i = 0; !result && i < 2; i++) result = cuEventCreate(&stream->timers[i], CU_EVENT_DEFAULT);
    if (!result) result = cuMemHostAlloc(&staging, STAGING_BYTES, CU_MEMHOSTALLOC_DEVICEMAP);
    if (!result) result = cuMemAlloc(&mirror, STAGING_BYTES + libraries->blas.workspace_bytes);
    if (!result) result = cuMemAlloc(&stream->tickets, TICKETS * sizeof(uint32_t));
    if (!result) result = cuMemsetD32Async(stream->tickets, 0, TICKETS, handle);
    stream->handle = handle;
    stream->staging = staging;
    stream->mirror = device_address(mirror);
    stream->libraries = libraries;
    stream->replays = replays;
    return result;
}

void cuda_stream_close(struct cuda_stream *stream) {
    if (!stream->handle) return;
    aside_collect(&stream->aside, &(struct error){0});
    cuStreamSynchronize(stream->handle);
    if (stream->mirror) cuMemFree(device_pointer(stream->mirror));
    if (stream->tickets) cuMemFree(stream->tickets);
    if (stream->staging) cuMemFreeHost(stream->staging);
    if (stream->done) cuEventDestroy(stream->done);
    for (int i = 0; i < 2 && stream->timers[i]; i++) cuEventDestroy(stream->timers[i]);
}

static void add_traffic(struct prepared_plan *prepared, const struct plan *plan, int buffer,
                        double elements) {
    enum region region = buffer < 0 ? REGION_SCRATCH : plan->buffers.items[buffer].region;
    if (region < REGION_SCRATCH) prepared->traffic[region] += elements;
}

static void add_kernel_traffic(struct prepared_plan *prepared, const struct plan *plan,
                               const struct kernel *kernel) {
    for (int i = 0; i < kernel->instruction_count; i++) {
        const struct instruction *instruction = &kernel->instructions[i];
        if (instruction->access < 0) continue;
        double each = instruction->code == DO_TOP ? (double)kernel->k : 1;
        double elements = (double)kernel->rows *
                          (instruction->full ? (double)kernel->extent : (double)kernel->chunks * each);
        bool one_by_one = instruction->code == DO_SEARCH;
        add_traffic(prepared, plan, kernel->accesses[instruction->access].buffer,
                    one_by_one ? (double)INFINITY : elements);
    }
}

void cuda_stream_measure_traffic(struct prepared_plan *prepared, const struct plan *plan) {
    for (const struct step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++) {
        if (!step->implementation) {
            add_kernel_traffic(prepared, plan, &step->kernel);
            continue;
        }
        const struct routine_call *call = &step->call; /* it may read its arguments many times over */
        for (int i = 0; i < call->input_count; i++)
            add_traffic(prepared, plan, call->inputs[i].buffer, INFINITY);
        for (int i = 0; i < call->output_count; i++)
            add_traffic(prepared, plan, call->outputs[i].buffer, INFINITY);
    }
}

/* The block in which kernels find a region. The faults need atomic operations, so they stay on the device. */
static char *block_for(const struct cuda_stream *stream, const struct run *run, enum region region) {
    const struct prepared_plan *prepared = run->prepared;
    if (run->block) return run->block;
    return region != REGION_FAULTS && prepared->traffic[region] * (double)run->batch <= MOST_DIRECT_TRAFFIC
               ? stream->staging
               : stream->mirror;
}

/* Moves the faults, and their neighbour IN or OUT unless kernels use that in place. */
static bool move_block(const struct cuda_stream *stream, enum region neighbour, struct error *err) {
    const struct run *run = stream->launch.run;
    enum region moved = stream->launch.blocks[neighbour] == stream->mirror ? neighbour : REGION_FAULTS;
    size_t start = plan_region_start(run->plan, LESSER(moved, REGION_FAULTS), run->batch);
    size_t bytes = plan_region_start(run->plan, GREATER(moved, REGION_FAULTS) + 1, run->batch) - start;
    CUdeviceptr mirror = device_pointer(stream->mirror) + start;
    if (!bytes) return true;
    if (neighbour == REGION_IN)
        return driver_ok(cuMemcpyHtoDAsync(mirror, stream->staging + start, bytes, stream->handle),
                         "take inputs", err);
    return driver_ok(cuMemcpyDtoHAsync(stream->staging + start, mirror, bytes, stream->handle),
                     "return outputs", err);
}

static bool fetch_faults(const struct cuda_stream *stream, const struct run *run, struct error *err) {
    size_t bytes = plan_region_bytes(run->plan, REGION_FAULTS, run->batch);
    CUdeviceptr faults = device_pointer(run->block) + plan_region_start(run->plan, REGION_FAULTS, run->batch);
    return !bytes || driver_ok(cuMemcpyDtoHAsync(stream->staging, faults, bytes, stream->handle),
                               "return outputs", err);
}

static int64_t part_count(const struct run *run, const struct step *step) {
    if (step->implementation && !cuda_routine_of(step)->splits) return 1;
    return GREATER((int64_t)(cost_seconds(step->cost, run->batch) / PART_SECONDS), 1);
}

static bool blocks(const struct launch *launch, const struct step *step) {
    return step->implementation && cuda_routine_of(step)->blocks &&
           cuda_routine_of(step)->blocks(launch, step);
}

/* It is called again once the aside has ended. Where all streams are one, nothing may be launched meanwhile.
 */
static bool launch_aside(struct cuda_stream *stream, const struct step *step, struct error *err) {
    if (stream->aside.state) return aside_collect(&stream->aside, err);
    return aside_begin(&stream->aside, cuda_routine_of(step)->launch, &stream->launch, step, err) &&
           (!stream->libraries->blas.defects.concurrent_streams || aside_collect(&stream->aside, err));
}

/* Launches the next part of the step that is due, and moves on. */
static bool launch_part(struct cuda_stream *stream, struct error *err) {
    struct launch *launch = &stream->launch;
    const struct prepared_plan *prepared = launch->run->prepared;
    const struct step *step = &launch->run->plan->steps.items[stream->step];
    launch->bound = &prepared->steps[stream->step];
    launch->parts = part_count(launch->run, step);
    launch->overlaps = launch_may_overlap(launch, step);
    if (fault_fires(FAULT_LAUNCH)) return error_set(err, ERR_INTERNAL, "a launch failed");
    bool ok = blocks(launch, step)
                  ? launch_aside(stream, step, err)
                  : (step->implementation ? cuda_routine_of(step)->launch : launch_kernel)(launch, step, err);
    if (stream->aside.state) return ok;
    launch->part = (launch->part + 1) % launch->parts;
    stream->step += !launch->part;
    return ok;
}

static bool launch_timed_part(struct cuda_stream *stream, struct error *err) {
    stream->timed_step = stream->step;
    return driver_ok(cuEventRecord(stream->timers[0], stream->handle), "time a step", err) &&
           launch_part(stream, err) &&
           driver_ok(cuEventRecord(stream->timers[1], stream->handle), "time a step", err);
}

static CUresult read_timers(struct cuda_stream *stream) {
    float milliseconds = 0;
    CUresult result = cuEventElapsedTime(&milliseconds, stream->timers[0], stream->timers[1]);
    stream->launch.run->step_seconds[stream->timed_step] += milliseconds / 1e3;
    stream->timed_step = -1;
    return result;
}

/* Launches the steps that are left, but stops after a part of a long one, and after any that is timed. */
static bool enqueue(struct cuda_stream *stream, struct error *err) {
    const struct run *run = stream->launch.run;
    while (stream->step < stream->end) {
        if (!(run->step_seconds ? launch_timed_part : launch_part)(stream, err)) return false;
        if (stream->launch.part || stream->aside.state || (run->step_seconds && stream->step < stream->end))
            return true;
    }
    if (run->block) return fetch_faults(stream, run, err);
    return stream->end < run->plan->steps.count || move_block(stream, REGION_OUT, err);
}

static bool enqueue_slice(void *context, struct error *err) {
    struct cuda_stream *stream = context;
    stream->step = stream->first;
    stream->launch.part = 0; /* a recording may have come first */
    return (stream->first || stream->launch.run->block || move_block(stream, REGION_IN, err)) &&
           enqueue(stream, err);
}

/* A graph must hold all of a slice, so none of its steps may be in parts, aside or timed. */
static bool is_launched_at_once(struct launch whole, int first, int end) {
    const struct run *run = whole.run;
    whole.parts = 1;
    for (int i = first; i < end; i++)
        if (blocks(&whole, &run->plan->steps.items[i])) return false;
    for (int i = first; i < end && cost_seconds(run->plan->cost, run->batch) > PART_SECONDS; i++)
        if (part_count(run, &run->plan->steps.items[i]) > 1) return false;
    return !run->step_seconds;
}

static bool begin_slice(struct cuda_stream *stream, struct error *err) {
    struct slice slice = {stream->launch.run, stream->first, stream->end,
                          stream->handle,     enqueue_slice, stream};
    if (!is_launched_at_once(stream->launch, slice.first, slice.end)) return enqueue_slice(stream, err);
    bool ok = replay_or_enqueue(stream->replays, &slice, err);
    stream->step = stream->end;
    return ok;
}

struct copying {
    CUstream stream;
    struct error *err;
};

static bool copy_on_device(void *context, char *to, const char *from, size_t bytes) {
    const struct copying *copying = context;
    return !bytes ||
           driver_ok(cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), bytes, copying->stream),
                     "gather a batch", copying->err);
}

/* Payloads on the device lie somewhere new each time, so these copies are no part of a graph. */
static bool pack_payloads(const struct cuda_stream *stream, struct error *err) {
    const struct run *run = stream->launch.run;
    struct copier copier = {copy_on_device, &(struct copying){stream->handle, err}};
    for (int64_t nth = 0; run->payloads && !stream->first && nth < run->batch; nth++)
        if (!payload_pack_with(copier, run->plan, run->payloads[nth], run->block, run->batch, nth))
            return false;
    return true;
}

static bool unpack_payloads(const struct cuda_stream *stream, struct error *err) {
    const struct run *run = stream->launch.run;
    struct copier copier = {copy_on_device, &(struct copying){stream->handle, err}};
    for (int64_t nth = 0; run->payloads && stream->step == run->plan->steps.count && nth < run->batch; nth++)
        if (!payload_unpack_with(copier, run->plan, run->payloads[nth], run->block, run->batch, nth))
            return false;
    return true;
}

/* Marks the end of what was enqueued. After a failure it waits instead, since the steps that did start still
 * use the run's memory; a lost device is then the error to report. */
static bool conclude(struct cuda_stream *stream, bool enqueued, struct error *err) {
    if (enqueued && unpack_payloads(stream, err) &&
        driver_ok(cuEventRecord(stream->done, stream->handle), "take work", err))
        return true;
    aside_collect(&stream->aside, &(struct error){0});
    driver_ok(cuStreamSynchronize(stream->handle), "finish its work", err);
    stream->step = stream->end;
    return false;
}

bool cuda_stream_submit(struct cuda_stream *stream, const struct run *run, int first, int end,
                        struct error *err) {
    stream->launch =
        (struct launch){run, .stream = stream->handle, stream->libraries, stream->mirror + STAGING_BYTES};
    stream->launch.tickets = (uint32_t *)device_address(stream->tickets);
    for (enum region region = REGION_IN; region < REGION_SCRATCH; region++)
        stream->launch.blocks[region] = block_for(stream, run, region);
    stream->first = first;
    stream->end = end;
    stream->timed_step = -1;
    return conclude(stream, pack_payloads(stream, err) && begin_slice(stream, err), err);
}

bool cuda_stream_poll(struct cuda_stream *stream, enum stream_state *state, struct error *err) {
    CUresult result = aside_is_running(&stream->aside) ? CUDA_ERROR_NOT_READY : cuEventQuery(stream->done);
    *state =
        result == CUDA_ERROR_NOT_READY || (!result && stream->step < stream->end) ? STREAM_BUSY : STREAM_DONE;
    if (result == CUDA_ERROR_NOT_READY) return true;
    if (!result && stream->timed_step >= 0) result = read_timers(stream);
    return driver_ok(result, "finish its work", err) &&
           (*state == STREAM_DONE ||
            conclude(stream, run_is_in_time(stream->launch.run, err) && enqueue(stream, err), err));
}
