#include "server/scheduler/stream.h"

#include "kernels/plan/payload.h"
#include "proto/machine.h"

#include <assert.h>

#define SMALL_SCRATCH (16 * MIB)
enum { LARGE_SCRATCH_SHARE = 512 }; /* of the memory limit, beyond which it lies */

#define SLICE_SECONDS 0.02
enum { SLICE_STEPS = 256 }; /* launching more at once would keep the scheduler from other streams */

bool stream_init(struct stream *stream, struct backend *backend, int index, size_t memory_limit,
                 struct error *err) {
    *stream = (struct stream){
        backend, index, {{SMALL_SCRATCH}, {backend->replays ? memory_limit / LARGE_SCRATCH_SHARE : 0}}};
    return backend->vtable->alloc(backend, SMALL_SCRATCH, &stream->standing[0].address, err);
}

static void free_scratch(const struct stream *stream, void **address) {
    if (*address) stream->backend->vtable->free(stream->backend, *address);
    *address = NULL;
}

void stream_clear(struct stream *stream) {
    for (size_t i = 0; i < COUNT(stream->standing); i++) free_scratch(stream, &stream->standing[i].address);
}

static bool find_scratch(struct stream *stream, size_t bytes, struct error *err) {
    void **address = &stream->own_scratch;
    struct standing_scratch *fitting = stream->standing + (bytes > SMALL_SCRATCH);
    if (bytes <= fitting->bytes) address = &fitting->address, bytes = fitting->bytes;
    if (!*address && !stream->backend->vtable->alloc(stream->backend, bytes, address, err)) return false;
    stream->run.scratch = *address;
    return true;
}

static bool submit_slice(struct stream *stream, struct error *err) {
    const struct plan *plan = stream->run.plan;
    int first = stream->next_step, most = LESSER(plan->steps.count, first + SLICE_STEPS);
    for (double seconds = 0; stream->next_step < most && seconds < SLICE_SECONDS; stream->next_step++)
        seconds += cost_seconds(plan->steps.items[stream->next_step].cost, stream->run.batch);
    return stream->backend->vtable->submit(stream->backend, stream->index, &stream->run, first,
                                           stream->next_step, err);
}

bool stream_start(struct stream *stream, struct batch batch, struct error *err) {
    struct backend *backend = stream->backend;
    const struct job *first = batch.jobs;
    const struct ready_plan *ready = first->key->ready;
    stream->batch = batch;
    stream->next_step = 0;
    stream->run = (struct run){&ready->plan,
                               ready->prepared,
                               batch.count,
                               first->block ? first->block->address : NULL,
                               .operands = first->key->operands,
                               first->kept_addresses,
                               .step_seconds = first->step_seconds};
    double now = clock_now();
    int64_t nth = 0;
    for (struct job *job = batch.jobs; job; job = job->next) {
        job->started_at = now;
        job->batch = batch.count;
        stream->run.deadline = GREATER(stream->run.deadline, job->deadline);
        if (job->placed) job->placed(job);
        if (job->block)
            stream->payloads[nth++] = job->block->address;
        else
            payload_pack(&ready->plan, job->payload, backend->staging[stream->index], batch.count, nth++);
    }
    if (!find_scratch(stream, job_working_bytes(first, batch.count), err)) return false;
    if (first->block && batch.count > 1) {
        stream->run.block =
            stream->run.scratch + plan_region_bytes(&ready->plan, REGION_SCRATCH, batch.count);
        stream->run.payloads = stream->payloads;
    }
    return submit_slice(stream, err);
}

/* A batch goes on until its last deadline, as long as one of its clients waits. */
static bool is_still_wanted(struct stream *stream, struct error *err) {
    stream->run.deadline = 0;
    for (struct job *job = stream->batch.jobs; job; job = job->next)
        if (!job->abandoned || !job->abandoned(job))
            stream->run.deadline = GREATER(stream->run.deadline, job->deadline);
    return stream->run.deadline > 0
               ? run_is_in_time(&stream->run, err)
               : error_set(err, ERR_TIMEOUT, "the request's client has gone, so it was stopped");
}

bool stream_advance(struct stream *stream, enum stream_state *state, struct error *err) {
    if (!stream->backend->vtable->poll(stream->backend, stream->index, state, err)) return false;
    if (*state != STREAM_DONE || stream->next_step == stream->run.plan->steps.count) return true;
    *state = STREAM_BUSY;
    return is_still_wanted(stream, err) && submit_slice(stream, err);
}

struct job *stream_finish(struct stream *stream, const struct error *failure) {
    const struct run *run = &stream->run;
    const char *staging = stream->backend->staging[stream->index];
    const char *faults = staging + (run->block ? 0 : plan_region_start(run->plan, REGION_FAULTS, run->batch));
    struct job *jobs = stream->batch.jobs;
    assert(jobs);
    double now = clock_now();
    int64_t nth = 0;
    for (struct job *job = jobs; job; job = job->next, nth++) {
        job->ended_at = now;
        job->err->code = ERR_NONE;
        if (failure)
            *job->err = *failure;
        else if (plan_passed_checks(run->plan, faults, run->batch, nth, job->cells, job->err) && job->payload)
            payload_unpack(run->plan, job->payload, staging, run->batch, nth);
    }
    free_scratch(stream, &stream->own_scratch);
    batch_refund(&stream->batch);
    stream->batch.jobs = NULL;
    return jobs;
}
