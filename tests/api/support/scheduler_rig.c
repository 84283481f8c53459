#include "tests/api/support/scheduler_rig.h"

#include "kernels/plan/payload.h"

#include <math.h>

struct rig rig;

struct operand rig_input(const int64_t *input) {
    return (struct operand){OPERAND_INLINE, {DT_I64, {1, {1}}}, .bytes = input};
}

void rig_start(const char *program, int streams, double step_seconds, int max_batch, int max_queue) {
    struct config config = {
        .memory_limit = GIB, .worker_threads = 1, .max_batch = max_batch, .max_queue = max_queue};
    struct error err;
    memset(&rig, 0, sizeof rig);
    rig.device = puppet_open(streams, step_seconds);
    EXPECT(err.message, (rig.service = service_create(&config, rig.device, &err)));
    struct program_source source = {program, strlen(program), .default_outputs = true};
    EXPECT(err.message, (rig.program = engine_program(&rig.service->engine, &source, true, &err)));
    struct operand operand = rig_input(&(int64_t){0});
    struct trace_request trace = {&rig.program->program, &operand};
    struct fitted_plan fitted = {0};
    EXPECT(err.message, engine_plan(&rig.service->engine, rig.program, &trace, true, &fitted, &err));
    rig.ready = fitted.ready;
    EACH_ROW (session, rig.sessions)
        *session = account_create(rig.service->default_tenant->sessions.account, "session", GIB);
}

int rig_stop(void **state) {
    (void)state;
    puppet_let_go(rig.device);
    for (int i = 0; i < rig.count; i++) AWAIT(rig.jobs[i].completions);
    for (int i = 0; i < rig.count; i++)
        if (rig.jobs[i].job.kept_count) tensor_release(rig.jobs[i].job.kept[0]);
    size_t used = rig.service->memory->used;
    EACH_ROW (session, rig.sessions) account_release(*session);
    cached_release(&rig.ready->cached);
    if (rig.large) cached_release(&rig.large->cached);
    cached_release(&rig.program->cached);
    service_destroy(rig.service);
    arena_clear(&rig.arena);
    assert_int_equal(used, 0);
    for (int i = 0; i < rig.count; i++) assert_int_equal(rig.jobs[i].completions, 1);
    return 0;
}

void rig_note_done(struct job *job) {
    CONTAINER_OF(job, struct test_job, job)->completions++;
}

static bool is_abandoned(struct job *job) {
    return CONTAINER_OF(job, struct test_job, job)->abandoned;
}

/* The input is written only now, so a right answer shows that the payload was read afterwards. */
static void place_input(struct job *job) {
    struct test_job *test = CONTAINER_OF(job, struct test_job, job);
    struct operand operand = rig_input(&test->input);
    if (!job->kept_count || job->kept[0])
        payload_write_inputs(&job->key->ready->plan, &operand, NULL, job->payload, job->err);
}

struct test_job *rig_prepare(struct order order) {
    assert_in_range(rig.count, 0, MOST_JOBS - 1);
    struct test_job *test = &rig.jobs[rig.count++];
    struct job *job = &test->job;
    test->input = order.input;
    assert_true(
        job_init(job, &rig.arena, order.large ? rig.large : rig.ready, rig.sessions[order.session], 1, 1));
    *job->shared = order.shared;
    if (order.alone) job->key->most_together = 1;
    if (order.keeps) job->kept_types[0] = (struct tensor_type){DT_U8, {1, {order.keeps}}};
    if (order.kept) job->kept[0] = order.kept;
    job->deadline = order.overdue ? 0 : INFINITY;
    job->abandoned = is_abandoned;
    job->placed = place_input;
    job->done = rig_note_done;
    job->err = &test->err;
    return test;
}

struct test_job *rig_submit(struct order order) {
    struct test_job *test = rig_prepare(order);
    scheduler_submit(rig.service->scheduler, &test->job);
    return test;
}

struct test_job *rig_occupy(int streams, struct order order) {
    struct test_job *job = rig_submit(order);
    puppet_expect_held(rig.device, streams);
    return job;
}

void rig_expect_end(const struct test_job *test, enum error_code code) {
    const struct plan *plan = &test->job.key->ready->plan;
    int64_t output;
    AWAIT(test->completions);
    assert_int_equal(test->err.code, code);
    memcpy(&output, test->job.payload + payload_offset(plan, plan->results.items[0].data), sizeof output);
    if (!code) assert_int_equal(output, 3 * test->input);
}

void rig_expect_answers(int first) {
    puppet_let_go(rig.device);
    for (int i = first; i < rig.count; i++)
        rig_expect_end(&rig.jobs[i], rig.jobs[i].input == OUT_OF_RANGE ? ERR_INDEX : ERR_NONE);
}

size_t rig_working_bytes(int64_t batch) {
    return plan_region_bytes(&rig.ready->plan, REGION_SCRATCH, batch);
}
