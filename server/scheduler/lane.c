#include "server/scheduler/lane.h"

#include "kernels/graph/exchange.h"
#include "proto/machine.h"

#include <assert.h>
#include <utlist.h>

#define STANDING_SCRATCH (16 * MIB)
#define SLICE_SECONDS 0.02
enum { SLICE_STEPS = 256 }; /* launching more at once would keep the scheduler from other lanes */

bool lane_init(struct lane *lane, struct backend *backend, int index, struct error *err) {
    *lane = (struct lane){backend, index};
    return backend->vtable->alloc(backend, STANDING_SCRATCH, &lane->standing_scratch, err);
}

void lane_clear(struct lane *lane) {
    if (lane->standing_scratch) lane->backend->vtable->free(lane->backend, lane->standing_scratch);
    lane->standing_scratch = NULL;
}

enum reservation lane_reserve(struct lane *lane, const struct job *job, int64_t *batch, struct error *err) {
    const struct plan *plan = &job->key->ready->plan;
    for (;; *batch = *batch * 3 / 4) {
        if (*batch > 1 && plan_region_start(plan, REGION_SCRATCH, *batch) > LANE_STAGING) continue;
        lane->charge = (struct charge){plan->kept_bytes, plan_region_bytes(plan, REGION_SCRATCH, *batch)};
        enum reservation outcome = account_reserve(job->key->account, lane->charge, err);
        if (outcome == RESERVED || *batch == 1) return outcome;
    }
}

/* Each takes its part of the lane's charge along. A plan that keeps results runs for one job. */
static bool create_kept(struct lane *lane, struct error *err) {
    const struct plan *plan = lane->run.plan;
    struct job *job = lane->jobs;
    void **addresses = host_zalloc((size_t)plan->kept_count, sizeof *addresses);
    lane->run.kept = addresses;
    for (int i = 0; addresses && i < plan->results.count; i++) {
        const struct result *result = &plan->results.items[i];
        if (result->kept < 0) continue;
        lane->charge.lasting -= tensor_type_bytes(&result->type);
        if (!(job->kept[result->kept] = tensor_create_reserved(job->key->account, &result->type, err)))
            return false;
        addresses[result->kept] = job->kept[result->kept]->address;
    }
    return addresses || error_no_memory(err);
}

static bool submit_slice(struct lane *lane, struct error *err) {
    const struct plan *plan = lane->run.plan;
    int first = lane->next_step, most = LESSER(plan->steps.count, first + SLICE_STEPS);
    for (double seconds = 0; lane->next_step < most && seconds < SLICE_SECONDS; lane->next_step++)
        seconds += cost_seconds(plan->steps.items[lane->next_step].cost, lane->run.batch);
    return lane->backend->vtable->submit(lane->backend, lane->index, &lane->run, first, lane->next_step, err);
}

bool lane_start(struct lane *lane, struct job *jobs, int64_t batch, struct error *err) {
    struct backend *backend = lane->backend;
    const struct ready_plan *ready = jobs->key->ready;
    lane->jobs = jobs;
    lane->next_step = 0;
    lane->run = (struct run){
        &ready->plan,           ready->prepared,    batch, jobs->block ? jobs->block->address : NULL,
        lane->standing_scratch, jobs->key->operands};
    double now = clock_now();
    int64_t nth = 0;
    for (struct job *job = jobs; job; job = job->next) {
        job->started_at = now;
        job->batch = batch;
        lane->run.deadline = GREATER(lane->run.deadline, job->deadline);
        if (job->image) image_pack(&ready->plan, job->image, backend->staging[lane->index], batch, nth++);
    }
    if (lane->charge.working > STANDING_SCRATCH) {
        void *scratch;
        if (!backend->vtable->alloc(backend, lane->charge.working, &scratch, err)) return false;
        lane->run.scratch = scratch;
    }
    return (!ready->plan.kept_count || create_kept(lane, err)) && submit_slice(lane, err);
}

static bool someone_waits(const struct lane *lane) {
    double now = clock_now();
    for (struct job *job = lane->jobs; job; job = job->next)
        if (now < job->deadline && !(job->abandoned && job->abandoned(job))) return true;
    return false;
}

bool lane_advance(struct lane *lane, enum lane_state *state, struct error *err) {
    if (!lane->backend->vtable->poll(lane->backend, lane->index, state, err)) return false;
    if (*state != LANE_DONE || lane->next_step == lane->run.plan->steps.count) return true;
    *state = LANE_BUSY;
    return run_is_in_time(&lane->run, err) &&
           (someone_waits(lane) ||
            error_set(err, ERR_TIMEOUT, "the request's client has gone, so it was stopped")) &&
           submit_slice(lane, err);
}

struct job *lane_finish(struct lane *lane, const struct error *failure) {
    const struct run *run = &lane->run;
    const char *staging = lane->backend->staging[lane->index];
    const char *faults = staging + (run->block ? 0 : plan_region_start(run->plan, REGION_FAULTS, run->batch));
    struct job *jobs = lane->jobs;
    assert(jobs);
    double now = clock_now();
    int64_t nth = 0;
    for (struct job *job = jobs; job; job = job->next, nth++) {
        job->ended_at = now;
        job->err->code = ERR_NONE;
        if (failure)
            *job->err = *failure;
        else if (plan_passed_checks(run->plan, faults, run->batch, nth, job->err) && job->image)
            image_unpack(run->plan, job->image, staging, run->batch, nth);
    }
    if (run->scratch != lane->standing_scratch) lane->backend->vtable->free(lane->backend, run->scratch);
    free((void *)run->kept);
    account_refund(jobs->key->account, lane->charge);
    lane->jobs = NULL;
    return jobs;
}
