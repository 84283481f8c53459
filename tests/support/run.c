/* The way from requests to replies: bind, plan, pack, launch, unpack, and again for each piece. */
#include "tests/support/harness.h"

#include "kernels/evaluation.h"
#include "kernels/plan/cells.h"
#include "kernels/plan/payload.h"
#include "kernels/plan/print.h"

#include <assert.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#define POISON 0xa5 /* fills memory that a plan must write before it reads */
#define MOST_POISONED (8 * MIB)
enum { MAX_OPERANDS = 256, MAX_ALLOCATIONS = 1024 };

struct job {
    struct operand operands[MAX_OPERANDS];
    struct evaluation evaluation;
    void *kept[MAX_TEST_RESULTS];
    size_t rooms[MAX_TEST_RESULTS];
    char *payload;
    struct test_reply *reply;
};

struct runner {
    struct harness *harness;
    const struct test_program *program;
    struct known_program *known;
    void *addresses[MAX_OPERANDS];
    void *allocations[MAX_ALLOCATIONS];
    int allocation_count;
};

/* Device memory that lasts as long as the runner, with the host's bytes in it, or poison. */
static bool allocate(struct runner *r, size_t bytes, const void *host, void **address, struct error *err) {
    struct backend *backend = r->harness->backend;
    *address = NULL;
    if (!bytes) return true;
    if (!backend->vtable->alloc(backend, bytes, address, err)) return false;
    assert(r->allocation_count < MAX_ALLOCATIONS);
    r->allocations[r->allocation_count++] = *address;
    if (host) return backend->vtable->write(backend, *address, host, bytes, err);
    bytes = LESSER(bytes, MOST_POISONED);
    char *poison = memset(must_alloc(bytes, 1), POISON, bytes);
    bool ok = backend->vtable->write(backend, *address, poison, bytes, err);
    free(poison);
    return ok;
}

static void disown(struct runner *r, const void *address) {
    for (int i = 0; i < r->allocation_count; i++)
        if (r->allocations[i] == address) r->allocations[i] = r->allocations[--r->allocation_count];
}

/* Device memory with those bytes first, and poison in the rest. */
static bool allocate_with_room(struct runner *r, size_t room, const void *host, size_t bytes, void **address,
                               struct error *err) {
    struct backend *backend = r->harness->backend;
    if (room == bytes) return allocate(r, bytes, host, address, err);
    return allocate(r, room, NULL, address, err) &&
           (!bytes || backend->vtable->write(backend, *address, host, bytes, err));
}

static bool bind_stored(struct runner *r, struct job *job, int index, const struct test_input *input) {
    const struct test_program *program = r->program;
    struct operand *operand = &job->operands[index];
    size_t bytes = tensor_type_bytes(&operand->type);
    operand->room = program->is_served && input->may_vary ? bytes + bytes / 8 : bytes;
    operand->is_own = program->is_served && input->is_own;
    for (int store = 0; program->is_served && store < program->stores.count; store++)
        if (!strcmp(program->stores.names[store], input->name)) operand->stored_as = 1 + store;
    operand->address = input->is_own || !r->addresses[index] ? input->tensor.address : r->addresses[index];
    if (!operand->address && !allocate_with_room(r, operand->room, input->tensor.elements, bytes,
                                                 &operand->address, &job->reply->err))
        return false;
    r->addresses[index] = operand->address;
    return true;
}

static bool bind_operands(struct runner *r, struct job *job, const struct test_request *request) {
    const struct program *program = &r->known->program;
    assert(program_operand_count(program) <= MAX_OPERANDS);
    for (int i = 0; i < program_operand_count(program); i++) {
        const struct test_input *input = request->inputs, *end = input + request->count;
        while (input < end && strcmp(input->name, program_operand_name(program, i)) != 0) input++;
        if (input == end) continue;
        const struct test_tensor *tensor = &input->tensor;
        job->operands[i] = (struct operand){input->stored ? OPERAND_STORED : OPERAND_INLINE, tensor->type,
                                            tensor->type.dtype == DT_NONE ? &tensor->span : NULL,
                                            tensor->elements, .may_vary = input->may_vary};
        if (input->stored && !bind_stored(r, job, i, input)) return false;
    }
    return true;
}

static bool has_room(const struct runner *r, const struct job *job) {
    const struct plan *plan = &job->evaluation.piece->plan;
    bool fits = plan->results.count <= MAX_TEST_RESULTS &&
                trace_operand_total(&job->evaluation.request) <= MAX_OPERANDS &&
                (!r->program->most_pieces || job->reply->pieces < r->program->most_pieces);
    return fits ||
           error_set(&job->reply->err, ERR_TOO_LARGE, "the run is past the limits of the test harness");
}

/* Leaves the job with a piece and its payload, or with neither and an error. */
static bool plan_job(const struct runner *r, struct job *job) {
    struct evaluation *e = &job->evaluation;
    if (!evaluation_plan(e, true, &job->reply->err)) return false;
    job->payload = must_alloc(payload_bytes(&e->piece->plan), 1);
    if (has_room(r, job) &&
        payload_write_inputs(&e->piece->plan, e->request.operands, e->cells, job->payload, &job->reply->err))
        return true;
    evaluation_clear(e);
    free(job->payload);
    return false;
}

static bool submit_and_wait(struct backend *backend, const struct run *run, struct error *err) {
    enum stream_state state = STREAM_BUSY;
    bool ok = backend->vtable->submit(backend, 0, run, 0, run->plan->steps.count, err);
    while (ok && (ok = backend->vtable->poll(backend, 0, &state, err)) && state != STREAM_DONE) sched_yield();
    return ok;
}

/* Runs the host's block in the stream's staging if it fits, else on the device. */
static bool launch(struct runner *r, struct run *run, char *block, size_t bytes, struct error *err) {
    struct backend *backend = r->harness->backend;
    if (bytes > STAGING_BYTES && !allocate(r, bytes, block, (void **)&run->block, err)) return false;
    pthread_mutex_lock(&r->harness->stream_lock);
    if (!run->block) memcpy(backend->staging[0], block, bytes);
    bool ok = submit_and_wait(backend, run, err) &&
              (!run->block || backend->vtable->read(backend, block, run->block, bytes, err));
    if (!run->block)
        memcpy(block, backend->staging[0], bytes);
    else
        memcpy(block + plan_region_start(run->plan, REGION_FAULTS, run->batch), backend->staging[0],
               plan_region_bytes(run->plan, REGION_FAULTS, run->batch));
    pthread_mutex_unlock(&r->harness->stream_lock);
    return ok;
}

static bool pass_to_next_piece(struct job *job) {
    struct evaluation *e = &job->evaluation;
    struct kept_tensor carried[MAX_TEST_RESULTS];
    for (int i = 0; i < e->piece->plan.kept_count; i++)
        carried[i] = (struct kept_tensor){job->kept[i], job->rooms[i]};
    return evaluation_advance(e, (struct payload){job->payload}, carried, &job->reply->err);
}

static void take_results(struct runner *r, const struct job *job, void *const *kept) {
    const struct plan *plan = &job->evaluation.piece->plan;
    struct backend *backend = r->harness->backend;
    struct test_reply *reply = job->reply;
    for (int i = 0; i < plan->results.count; i++) {
        const struct result *result = &plan->results.items[i];
        struct test_result *out = &reply->results[reply->count++];
        struct tensor_type type;
        snprintf(out->name, sizeof out->name, "%s", result->name);
        evaluation_result_type(&job->evaluation, (struct payload){job->payload}, result, &type, &reply->err);
        if (result->kept >= 0 && r->program->leave_on_device) {
            out->tensor = (struct test_tensor){type, .address = kept[result->kept]};
            disown(r, out->tensor.address);
            continue;
        }
        out->tensor = test_tensor_create(type.dtype, &type.shape);
        size_t bytes = tensor_type_bytes(&type);
        if (result->data >= 0)
            memcpy(out->tensor.elements, job->payload + payload_offset(plan, result->data), bytes);
        else if (bytes)
            backend->vtable->read(backend, out->tensor.elements, kept[result->kept], bytes, &reply->err);
    }
}

static bool make_kept(struct runner *r, struct job *job, struct error *err) {
    const struct plan *plan = &job->evaluation.piece->plan;
    struct backend *backend = r->harness->backend;
    for (int i = 0; i < plan->results.count; i++) {
        const struct result *result = &plan->results.items[i];
        struct tensor_type type = cells_result_type(result, job->evaluation.cells);
        if (result->kept < 0) continue;
        const struct operand *old =
            result->extends < 0 ? NULL : &job->evaluation.request.operands[result->extends];
        size_t old_bytes = old ? tensor_type_bytes(&old->type) : 0;
        char *elements = must_alloc(old_bytes, 1);
        job->rooms[result->kept] = GREATER(tensor_type_bytes(&type), result->room);
        bool ok = (!old_bytes || backend->vtable->read(backend, elements, old->address, old_bytes, err)) &&
                  allocate_with_room(r, job->rooms[result->kept], old ? elements : NULL, old_bytes,
                                     &job->kept[result->kept], err);
        free(elements);
        if (!ok) return false;
    }
    payload_place_kept(plan, job->kept, job->evaluation.cells, job->payload);
    return true;
}

/* Runs jobs that have one plan. Those with more to do are left without a piece. */
static void run_piece(struct runner *r, struct job *jobs, int batch) {
    const struct ready_plan *ready = jobs->evaluation.piece;
    const struct plan *plan = &ready->plan;
    if (r->program->listing) plan_print(r->program->listing, plan);
    struct run run = {plan, ready->prepared, batch, .operands = r->addresses, .kept = jobs->kept};
    size_t bytes = plan_region_start(plan, REGION_SCRATCH, batch);
    char *block = memset(must_alloc(bytes, 1), POISON, bytes);
    struct error err = {0};
    bool ok = allocate(r, plan_region_bytes(plan, REGION_SCRATCH, batch), NULL, (void **)&run.scratch, &err);
    const struct trace_request *request = &jobs->evaluation.request;
    for (int i = 0; i < trace_operand_total(request); i++) r->addresses[i] = request->operands[i].address;
    for (int nth = 0; ok && nth < batch && (ok = make_kept(r, &jobs[nth], &err)); nth++)
        payload_pack(plan, jobs[nth].payload, block, batch, nth);
    ok = ok && launch(r, &run, block, bytes, &err);

    for (int nth = 0; nth < batch; nth++) {
        struct test_reply *reply = jobs[nth].reply;
        *reply = (struct test_reply){err, .steps = reply->steps + plan->steps.count,
                                     .pieces = reply->pieces + 1, .batch = batch};
        if (ok && plan_passed_checks(plan, block + plan_region_start(plan, REGION_FAULTS, batch), batch, nth,
                                     jobs[nth].evaluation.cells, &reply->err)) {
            payload_unpack(plan, jobs[nth].payload, block, batch, nth);
            if (evaluation_is_at_end(&jobs[nth].evaluation))
                take_results(r, &jobs[nth], jobs[nth].kept);
            else
                pass_to_next_piece(&jobs[nth]);
        }
        free(jobs[nth].payload);
    }
    free(block);
}

void harness_run(struct harness *harness, const struct test_program *program,
                 const struct test_request *requests, int count, struct test_reply *replies) {
    struct program_source source = {program->text, strlen(program->text), program->outputs, program->stores,
                                    !program->outputs.count};
    struct error err;
    struct runner r = {harness, program,
                       engine_program(&harness->engines[program->unfused], &source, true, &err)};
    struct job *jobs = must_alloc((size_t)count, sizeof *jobs);
    for (int i = 0; i < count; i++) {
        *(jobs[i].reply = &replies[i]) = (struct test_reply){.err = r.known ? (struct error){0} : err};
        if (!r.known || !bind_operands(&r, &jobs[i], &requests[i])) continue;
        jobs[i].evaluation =
            (struct evaluation){&harness->engines[program->unfused],
                                r.known,
                                {&r.known->program, jobs[i].operands, .batches_stores = program->is_served,
                                 .is_exact = !program->is_served}};
        plan_job(&r, &jobs[i]);
    }
    for (int first = 0, batch; r.known && first < count; first += batch) {
        const struct ready_plan *ready = jobs[first].evaluation.piece;
        for (batch = 1; ready && first + batch < count && jobs[first + batch].evaluation.piece == ready &&
                        batch < ready->plan.largest_batch;)
            batch++;
        if (ready) run_piece(&r, &jobs[first], batch);
        for (struct job *job = jobs + first; ready && job < jobs + first + batch; job++)
            while (!job->evaluation.piece && plan_job(&r, job)) run_piece(&r, job, 1);
    }
    for (int i = 0; i < count; i++) evaluation_clear(&jobs[i].evaluation);
    while (r.allocation_count)
        harness->backend->vtable->free(harness->backend, r.allocations[--r.allocation_count]);
    if (r.known) cached_release(&r.known->cached);
    free(jobs);
}
