/* The scheduler, on a device whose streams finish when and how the test says. */
#include "kernels/plan/payload.h"
#include "proto/fault.h"
#include "server/scheduler/batch.h"
#include "server/service/service.h"
#include "tests/api/support/await.h"
#include "tests/api/support/puppet.h"
#include "tests/support/random.h"

#include <math.h>

/* Each program triples its input, and fails unless that is from 0 to 999. */
#define LOOKUP "take(arange(1000) * 3, i)"
#define SORTED_LOOKUP "take(sort(arange(1000) * 3 + i * 0), i)" /* in several steps, with working memory */
enum { OUT_OF_RANGE = 1000, MOST_JOBS = 400, SESSIONS = 12 };

/* The first stream only takes short work, and a long plan is submitted in slices. */
#define SHORT_STEP 1e-6
#define LONG_STEP 0.1

struct test_job {
    struct job job;
    int64_t input;
    struct error err;
    atomic_int completions;
    atomic_bool abandoned;
};

static struct {
    struct service *service;
    struct backend *device;
    struct known_program *program;
    struct ready_plan *ready, *large; /* the second, if any, needs far more working memory */
    struct account *sessions[SESSIONS];
    struct arena arena;
    struct test_job jobs[MOST_JOBS];
    int count;
} rig;

static struct operand input_operand(const int64_t *input) {
    return (struct operand){OPERAND_INLINE, {DT_I64, {1, {1}}}, .bytes = input};
}

static void start(const char *program, int streams, double step_seconds, int max_batch, int max_queue) {
    struct config config = {
        .memory_limit = GIB, .worker_threads = 1, .max_batch = max_batch, .max_queue = max_queue};
    struct error err;
    memset(&rig, 0, sizeof rig);
    rig.device = puppet_open(streams, step_seconds);
    EXPECT(err.message, (rig.service = service_create(&config, rig.device, &err)));
    struct program_source source = {program, strlen(program), .default_outputs = true};
    EXPECT(err.message, (rig.program = engine_program(&rig.service->engine, &source, true, &err)));
    struct operand operand = input_operand(&(int64_t){0});
    struct trace_request trace = {&rig.program->program, &operand};
    struct fitted_plan fitted = {0};
    EXPECT(err.message, engine_plan(&rig.service->engine, rig.program, &trace, true, &fitted, &err));
    rig.ready = fitted.ready;
    EACH_ROW (session, rig.sessions)
        *session = account_create(rig.service->default_tenant->sessions.account, "session", GIB);
}

static int stop(void **state) {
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

static void note_done(struct job *job) {
    CONTAINER_OF(job, struct test_job, job)->completions++;
}

static bool is_abandoned(struct job *job) {
    return CONTAINER_OF(job, struct test_job, job)->abandoned;
}

/* The input is written only now, so a right answer shows that the payload was read afterwards. */
static void place_input(struct job *job) {
    struct test_job *test = CONTAINER_OF(job, struct test_job, job);
    struct operand operand = input_operand(&test->input);
    if (!job->kept_count || job->kept[0])
        payload_write_inputs(&job->key->ready->plan, &operand, NULL, job->payload, job->err);
}

struct order {
    int64_t input;
    int session;
    bool alone, overdue, large;
    char shared;
    int64_t keeps; /* bytes, if the plan keeps a result */
    struct tensor *kept;
};

static struct test_job *prepare(struct order order) {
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
    job->done = note_done;
    job->err = &test->err;
    return test;
}

static struct test_job *submit(struct order order) {
    struct test_job *test = prepare(order);
    scheduler_submit(rig.service->scheduler, &test->job);
    return test;
}
#define SUBMIT(...) submit((struct order){__VA_ARGS__})

/* Submits a job that is to start at once, after which that many streams are busy. */
static struct test_job *occupy(int streams, struct order order) {
    struct test_job *job = submit(order);
    puppet_expect_held(rig.device, streams);
    return job;
}

static void expect_end(const struct test_job *test, enum error_code code) {
    const struct plan *plan = &test->job.key->ready->plan;
    int64_t output;
    AWAIT(test->completions);
    assert_int_equal(test->err.code, code);
    memcpy(&output, test->job.payload + payload_offset(plan, plan->results.items[0].data), sizeof output);
    if (!code) assert_int_equal(output, 3 * test->input);
}

static void expect_own_answers(int first) {
    puppet_let_go(rig.device);
    for (int i = first; i < rig.count; i++)
        expect_end(&rig.jobs[i], rig.jobs[i].input == OUT_OF_RANGE ? ERR_INDEX : ERR_NONE);
}

static size_t working_bytes(int64_t batch) {
    return plan_region_bytes(&rig.ready->plan, REGION_SCRATCH, batch);
}

static void batches_grow_while_two_are_in_flight(void **state) {
    (void)state;
    start(LOOKUP, 4, SHORT_STEP, 8, 100);
    occupy(1, (struct order){1});
    occupy(2, (struct order){2});
    for (int i = 0; i < 11; i++) SUBMIT(i == 3 ? OUT_OF_RANGE : 10 + i);
    puppet_expect_held(rig.device, 2);
    puppet_release(rig.device, 0, ERR_NONE);
    puppet_expect_held(rig.device, 2);
    expect_own_answers(0);
    for (int i = 0; i < rig.count; i++) assert_int_equal(rig.jobs[i].job.batch, i < 2 ? 1 : i < 10 ? 8 : 3);
}

static void sessions_share_a_batch_if_their_keys_agree(void **state) {
    (void)state;
    start(LOOKUP, 1, SHORT_STEP, 8, 100);
    occupy(1, (struct order){0});
    for (int i = 1; i <= 9; i++) SUBMIT(i, .session = i, .shared = i % 3 == 1, .alone = i % 3 == 2);
    expect_own_answers(0);
    for (int i = 1; i <= 9; i++) assert_int_equal(rig.jobs[i].job.batch, i % 3 == 2 ? 1 : 3);
}

static void run_batches(int count) {
    for (int i = 0; i < count; i++) {
        puppet_expect_held(rig.device, 1);
        puppet_release(rig.device, 0, ERR_NONE);
    }
    puppet_expect_held(rig.device, 1);
}

static int completed_of(int session) {
    int count = 0;
    for (int i = 0; i < rig.count; i++)
        if (rig.jobs[i].job.account == rig.sessions[session]) count += rig.jobs[i].completions;
    return count;
}

static void a_deep_queue_leaves_others_their_places_in_a_batch(void **state) {
    (void)state;
    start(LOOKUP, 1, SHORT_STEP, 8, 100);
    occupy(1, (struct order){0, .session = 3});
    for (int i = 0; i < 40; i++) SUBMIT(i);
    for (int i = 0; i < 20; i++) SUBMIT(i, .session = 1);
    SUBMIT(7, .session = 2);
    run_batches(2);
    assert_int_equal(completed_of(0) + completed_of(1), 7);
    assert_in_range(completed_of(1), 3, 4);
    assert_int_equal(completed_of(2), 1);
    expect_own_answers(0);
}

static void sessions_that_outnumber_the_places_take_turns(void **state) {
    (void)state;
    start(LOOKUP, 1, SHORT_STEP, 4, 100);
    occupy(1, (struct order){0, .session = SESSIONS - 1});
    for (int i = 0; i < 8 * 6; i++) SUBMIT(i, .session = i / 6);
    run_batches(1 + 4);
    for (int session = 0; session < 8; session++) assert_in_range(completed_of(session), 1, 3);
    expect_own_answers(0);
}

static void sharing_batches_does_not_crowd_out_other_work(void **state) {
    (void)state;
    start(LOOKUP, 1, SHORT_STEP, 8, 200);
    rig.ready->plan.cost = (struct cost){1e-5, 0};
    occupy(1, (struct order){0, .session = 3});
    for (int i = 0; i < 100; i++) SUBMIT(i, .session = i % 2);
    for (int i = 0; i < 5; i++) SUBMIT(i, .session = 2, .alone = true);
    run_batches(1 + 9);
    assert_int_equal(completed_of(2), 3);
    expect_own_answers(0);
}

/* The plan comes to keep a result, which none of its steps writes. */
static void start_keeping(void) {
    start(SORTED_LOOKUP, 1, SHORT_STEP, 8, 100);
    rig.ready->plan.kept_count = 1;
    rig.ready->plan.results.items[0].kept = 0;
    occupy(1, (struct order){0, .session = SESSIONS - 1});
}

static void each_session_pays_for_its_own_part_of_a_batch(void **state) {
    (void)state;
    start_keeping();
    struct tensor_type type = {DT_U8, {1, {50}}};
    assert_int_equal(account_reserve(rig.sessions[2], (struct charge){50}, &(struct error){0}), RESERVED);
    struct tensor *own = tensor_create_reserved(rig.sessions[2], &type, &(struct error){0});
    const size_t kept[] = {100, 200, 50};
    for (int i = 0; i < 3; i++)
        SUBMIT(i + 1, .session = i, .keeps = 100L * (i + 1), .kept = i == 2 ? own : NULL);
    run_batches(1);
    assert_int_equal(puppet_batch(rig.device, 0), 3);
    for (int i = 0; i < 3; i++)
        assert_int_equal(rig.sessions[i]->used, kept[i] + working_bytes(i + 1) - (i ? working_bytes(i) : 0));
    expect_own_answers(0);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(rig.sessions[i]->used, kept[i]);
        assert_int_equal(tensor_type_bytes(&rig.jobs[1 + i].job.kept[0]->type), kept[i]);
    }
}

static void a_session_without_room_fails_alone(void **state) {
    (void)state;
    start_keeping();
    rig.sessions[1]->limit = MIB;
    for (int i = 0; i < 4; i++) SUBMIT(i + 1, .session = i, .keeps = MIB);
    puppet_let_go(rig.device);
    for (int i = 0; i < 4; i++) {
        expect_end(&rig.jobs[1 + i], i == 1 ? ERR_OUT_OF_MEMORY : ERR_NONE);
        if (i != 1) assert_int_equal(rig.jobs[1 + i].job.batch, 3);
    }
}

static void a_result_that_cannot_be_made_fails_its_own_job(void **state) {
    for (long nth = 1; nth <= 4; nth++) {
        start_keeping();
        for (int i = 0; i < 4; i++) SUBMIT(i + 1, .session = i, .keeps = 100);
        fault_arm(FAULT_DEVICE_ALLOC, nth, false);
        run_batches(1);
        assert_true(fault_disarm());
        assert_int_equal(puppet_batch(rig.device, 0), 3);
        puppet_let_go(rig.device);
        for (int i = 1; i <= 4; i++) expect_end(&rig.jobs[i], i == nth ? ERR_OUT_OF_MEMORY : ERR_NONE);
        stop(state);
    }
}

static void only_work_that_is_mostly_its_own_overlaps_a_batch(void **state) {
    static const struct {
        struct cost cost;
        int waiting, in_flight;
    } rows[] = {
        {{1e-3, 1e-6}, 7, 1}, /* it would read the weights a second time */
        {{1e-3, 1e-6}, 8, 2}, /* but no more could join it */
        {{1e-3, 1e-3}, 3, 2},
        {{1e-4, 1e-6}, 1, 2}, /* reading again takes less than replies do */
    };
    EACH_ROW (row, rows) {
        start(LOOKUP, 4, SHORT_STEP, 8, 100);
        rig.ready->plan.cost = row->cost;
        occupy(1, (struct order){0});
        for (int i = 1; i <= row->waiting; i++) SUBMIT(i, .session = i);
        puppet_expect_held(rig.device, row->in_flight);
        expect_own_answers(0);
        stop(state);
    }
}

/* For a queue of the test's own, whose clock is what the test says. */
static void arrive_at(struct queue *queue, int count, double now) {
    for (int i = 0; i < count; i++) {
        struct job *job = &prepare((struct order){.session = i})->job;
        job->queued_at = now;
        assert_true(queue_add(queue, job));
    }
}

/* Returns the size of the batch that starts at that time, or 0. Others arrive before it ends. */
static int64_t serve(struct queue *queue, double now, int arrivals, double end) {
    struct line *first = queue_choose(queue, FOR_ANY_WORK, now);
    if (!first) return 0;
    struct pending_batch *pending = first->pending;
    struct batch batch = batch_assemble(queue, first);
    queue_note_start(queue, pending, batch.jobs->account, batch.count);
    arrive_at(queue, arrivals, now);
    batch.jobs->batch = batch.count;
    batch.jobs->started_at = now;
    batch.jobs->ended_at = end;
    queue_note_end(queue, pending, batch.jobs, true);
    queue_tidy(queue, pending, end);
    batch_refund(&batch);
    for (struct job *job = batch.jobs; job; job = job->next) note_done(job);
    return batch.count;
}

static void clients_that_come_straight_back_end_up_in_one_batch(void **state) {
    (void)state;
    struct queue queue = {.largest_batch = 64, .epoch = 1};
    start(LOOKUP, 1, SHORT_STEP, 8, 100);
    rig.ready->plan.cost = (struct cost){0.004, 1e-6};
    arrive_at(&queue, 5, 0);
    assert_int_equal(serve(&queue, 0, 7, 1), 5);
    assert_int_equal(serve(&queue, 1, 0, 2), 0);
    assert_true(queue_next_due(&queue, 1) == 1.004);
    arrive_at(&queue, 4, 1.001);
    assert_int_equal(serve(&queue, 1.001, 0, 2), 0);
    arrive_at(&queue, 1, 1.001);
    assert_int_equal(serve(&queue, 1.001, 0, 2), 12);

    arrive_at(&queue, 1, 2.001); /* the others have gone */
    assert_int_equal(serve(&queue, 2.0039, 0, 3), 0);
    assert_int_equal(serve(&queue, 2.0041, 0, 3), 1);
    arrive_at(&queue, 1, 3.0001);
    assert_int_equal(serve(&queue, 3.0001, 0, 4), 1);
    queue_clear(&queue);
}

/* Half of each batch comes back too late to be waited for. */
static void clients_that_are_slow_to_return_take_turns_in_two_groups(void **state) {
    (void)state;
    struct queue queue = {.largest_batch = 64, .epoch = 1};
    int round = 0;
    start(LOOKUP, 1, SHORT_STEP, 8, 100);
    rig.ready->plan.cost = (struct cost){0.004, 1e-6};
    arrive_at(&queue, 4, 0);
    assert_int_equal(serve(&queue, 0, 0, 1), 4);
    while (++round < 6) {
        arrive_at(&queue, 2, round + 0.001);
        if (serve(&queue, round + 0.001, 2, round + 1)) break;
        arrive_at(&queue, 2, round + 0.01);
        assert_int_equal(serve(&queue, round + 0.01, 0, round + 1), 4);
    }
    assert_in_range(round, 2, 5);
    assert_int_equal(serve(&queue, round + 1, 0, round + 2), 2);
    queue_clear(&queue);
}

static void batches_that_are_replayed_keep_to_round_sizes(void **state) {
    static const struct {
        const char *label;
        bool replays;
        int steps;
        double fixed;
        int64_t batches[3];
    } rows[] = {
        {"many steps", true, 60, 1e-4, {10, 1}},
        {"few steps", true, 3, 1e-4, {11}},
        {"no replays", false, 60, 1e-4, {11}},
        {"mostly shared work", true, 60, 1e-2, {11}},
    };
    EACH_ROW (row, rows) {
        struct queue queue = {.largest_batch = 64, .epoch = 1};
        start(LOOKUP, 1, SHORT_STEP, 8, 100);
        rig.device->replays = row->replays;
        rig.ready->plan.steps.count = row->steps; /* none of them runs */
        rig.ready->plan.cost = (struct cost){row->fixed, 1e-6};
        arrive_at(&queue, 11, 0);
        for (int i = 0; i < 3; i++)
            if (serve(&queue, i, 0, i + 0.5) != row->batches[i]) fail_msg("%s", row->label);
        queue_clear(&queue);
        stop(state);
    }
}

/* Each fills its output with three times its input, in a payload that is too large to stage. */
static void payloads_on_the_device_share_a_batch(void **state) {
    (void)state;
    enum { JOBS = 5, DOOMED = 2, LENGTH = 70001 };
    struct error err;
    start(LOOKUP " + zeros([70001], 'int64')", 1, SHORT_STEP, 8, 100);
    const struct plan *plan = &rig.ready->plan;
    struct tensor_type type = {DT_U8, {1, {(int64_t)payload_bytes(plan)}}};
    char *payload = arena_array(&rig.arena, payload_bytes(plan), 1);
    for (int i = 0; i < JOBS; i++) {
        struct test_job *test = prepare((struct order){i == DOOMED ? OUT_OF_RANGE : i + 1, .session = i});
        struct operand operand = input_operand(&test->input);
        assert_null(test->job.payload);
        assert_int_equal(account_reserve(rig.sessions[i], (struct charge){payload_bytes(plan)}, &err),
                         RESERVED);
        EXPECT(err.message, (test->job.block = tensor_create_reserved(rig.sessions[i], &type, &err)) &&
                                payload_write_inputs(plan, &operand, NULL, payload, &err) &&
                                tensor_write(test->job.block, 0, payload, payload_bytes(plan), &err));
        test->job.placed = NULL;
        scheduler_submit(rig.service->scheduler, &test->job);
        puppet_expect_held(rig.device, 1);
    }
    run_batches(1);
    assert_int_equal(puppet_batch(rig.device, 0), JOBS - 1);
    assert_true(rig.service->memory->used > sizeof(int64_t) * LENGTH * (2 * JOBS - 1));
    puppet_let_go(rig.device);
    for (int i = 0; i < JOBS; i++) {
        struct test_job *test = &rig.jobs[i];
        int64_t *output = (int64_t *)(void *)payload;
        AWAIT(test->completions);
        assert_int_equal(test->err.code, i == DOOMED ? ERR_INDEX : ERR_NONE);
        EXPECT(err.message, tensor_read(test->job.block, payload_offset(plan, plan->results.items[0].data),
                                        output, LENGTH * sizeof *output, &err));
        for (int j = 0; i != DOOMED && j < LENGTH; j++) assert_int_equal(output[j], 3 * test->input);
        tensor_release(test->job.block);
    }
}

static void long_work_leaves_the_first_stream_free(void **state) {
    (void)state;
    start(LOOKUP, 3, LONG_STEP, 8, 100);
    for (int i = 0; i < 4; i++) SUBMIT(i, .alone = true);
    puppet_expect_held(rig.device, 2);
    assert_int_equal(puppet_batch(rig.device, 0), 0);
    expect_own_answers(0);
}

static void a_failed_launch_stays_in_its_batch(void **state) {
    (void)state;
    start(LOOKUP, 2, SHORT_STEP, 8, 100);
    struct test_job *doomed = occupy(1, (struct order){1});
    occupy(2, (struct order){2});
    SUBMIT(3);
    puppet_release(rig.device, 0, ERR_INTERNAL);
    expect_end(doomed, ERR_INTERNAL);
    expect_own_answers(1);
    assert_null(scheduler_lost(rig.service->scheduler));
}

static void a_flood_from_one_session_does_not_hold_up_another(void **state) {
    (void)state;
    start(LOOKUP, 1, SHORT_STEP, 8, 100);
    occupy(1, (struct order){0, .alone = true});
    for (int i = 0; i < 20; i++) SUBMIT(i, .alone = true);
    for (int i = 0; i < 3; i++) SUBMIT(i, .session = 1, .alone = true);
    for (int i = 0; i < 1 + 2 * 3; i++) {
        puppet_release(rig.device, 0, ERR_NONE);
        puppet_expect_held(rig.device, 1);
    }
    for (int i = 21; i < rig.count; i++) assert_int_equal(rig.jobs[i].completions, 1);
    expect_own_answers(0);
}

static void waiting_ends_at_the_deadline_or_when_the_client_leaves(void **state) {
    (void)state;
    start(LOOKUP, 1, SHORT_STEP, 8, 100);
    struct test_job *running = occupy(1, (struct order){1});
    struct test_job *overdue = SUBMIT(2, .overdue = true), *left = SUBMIT(3), *patient = SUBMIT(4);
    left->abandoned = true;
    expect_end(overdue, ERR_TIMEOUT);
    expect_end(left, ERR_UNAVAILABLE);
    puppet_let_go(rig.device);
    expect_end(running, ERR_NONE);
    expect_end(patient, ERR_NONE);
}

static void a_long_plan_stops_between_slices_once_nobody_waits(void **state) {
    (void)state;
    start(SORTED_LOOKUP, 1, LONG_STEP, 8, 100);
    struct test_job *left = occupy(1, (struct order){1});
    puppet_release(rig.device, 0, ERR_NONE);
    puppet_expect_held(rig.device, 1);
    left->abandoned = true;
    puppet_release(rig.device, 0, ERR_NONE);
    expect_end(left, ERR_TIMEOUT);
    SUBMIT(2);
    expect_own_answers(1);
}

static void a_full_queue_refuses_at_once(void **state) {
    (void)state;
    start(LOOKUP, 1, SHORT_STEP, 8, 2);
    struct test_job *running = occupy(1, (struct order){1}), *queued = SUBMIT(2), *refused = SUBMIT(3);
    assert_int_equal(refused->completions, 1);
    expect_end(refused, ERR_OVERLOADED);
    puppet_let_go(rig.device);
    expect_end(running, ERR_NONE);
    expect_end(queued, ERR_NONE);
    expect_end(SUBMIT(4), ERR_NONE);
}

static void a_job_waits_for_memory_that_running_work_holds(void **state) {
    (void)state;
    start(SORTED_LOOKUP, 4, SHORT_STEP, 8, 100);
    rig.sessions[0]->limit = working_bytes(1);
    rig.sessions[1]->limit = working_bytes(1) - 1;
    occupy(1, (struct order){1});
    struct test_job *waiting = SUBMIT(2), *hopeless = SUBMIT(3, .session = 1),
                    *other = SUBMIT(4, .session = 2);
    expect_end(hopeless, ERR_OUT_OF_MEMORY);
    puppet_expect_held(rig.device, 2);
    assert_int_equal(waiting->completions, 0);
    puppet_let_go(rig.device);
    expect_end(waiting, ERR_NONE);
    expect_end(other, ERR_NONE);
}

/* The daemon's limit becomes what the large plan needs, and that many of the usual one. */
static void add_large_plan(size_t spare) {
    static const char text[] = "take(sort(arange(100000) * 3 + i * 0), i)";
    struct error err;
    struct program_source source = {text, strlen(text), .default_outputs = true};
    struct known_program *program = engine_program(&rig.service->engine, &source, true, &err);
    struct operand operand = input_operand(&(int64_t){0});
    struct trace_request trace = {&program->program, &operand};
    struct fitted_plan fitted = {0};
    EXPECT(err.message, engine_plan(&rig.service->engine, program, &trace, true, &fitted, &err));
    rig.large = fitted.ready;
    cached_release(&program->cached);
    rig.service->memory->limit =
        plan_region_bytes(&rig.large->plan, REGION_SCRATCH, 1) + spare * working_bytes(1);
}

static void small_jobs_cannot_keep_a_large_one_from_its_memory(void **state) {
    (void)state;
    start(SORTED_LOOKUP, 4, SHORT_STEP, 8, 100);
    add_large_plan(0);
    occupy(1, (struct order){1, .alone = true});
    struct test_job *large = occupy(1, (struct order){2, .session = 1, .large = true});
    for (int i = 0; i < 6; i++) SUBMIT(i, .session = i % SESSIONS, .alone = true);
    puppet_expect_held(rig.device, 1); /* though they would fit */
    assert_int_equal(account_reserve(rig.sessions[2], (struct charge){1}, &(struct error){0}), FITS_LATER);
    expect_own_answers(0);
    for (int i = 2; i < rig.count; i++) assert_true(rig.jobs[i].job.started_at >= large->job.ended_at);
}

static void small_jobs_that_leave_it_room_go_first(void **state) {
    (void)state;
    start(SORTED_LOOKUP, 4, SHORT_STEP, 8, 100);
    add_large_plan(4);
    occupy(1, (struct order){1, .large = true});
    occupy(1, (struct order){2, .session = 1, .large = true});
    occupy(2, (struct order){3, .session = 2});
    expect_own_answers(0);
}

static void many_small_parts_of_one_batch_leave_it_room_too(void **state) {
    (void)state;
    start(SORTED_LOOKUP, 3, SHORT_STEP, 8, 100);
    add_large_plan(7);
    occupy(1, (struct order){1, .large = true});
    occupy(1, (struct order){2, .session = 1, .large = true});
    occupy(2, (struct order){3, .session = 2});
    occupy(3, (struct order){4, .session = 2});
    for (int i = 3; i < 11; i++) SUBMIT(i, .session = i);
    puppet_release(rig.device, 0, ERR_NONE); /* the stream for short work */
    puppet_expect_held(rig.device, 3);
    assert_int_equal(puppet_batch(rig.device, 0), 2); /* that on each of the 3 streams is within the 7 */
    expect_own_answers(0);
}

static void a_claim_on_memory_ends_with_its_job(void **state) {
    (void)state;
    start(SORTED_LOOKUP, 4, SHORT_STEP, 8, 100);
    add_large_plan(0);
    occupy(1, (struct order){1, .alone = true});
    struct test_job *large = occupy(1, (struct order){2, .session = 1, .large = true});
    occupy(1, (struct order){3, .alone = true});
    large->abandoned = true;
    expect_end(large, ERR_UNAVAILABLE);
    puppet_expect_held(rig.device, 2);
}

static void a_batch_shrinks_to_the_memory_that_there_is(void **state) {
    (void)state;
    start(SORTED_LOOKUP, 1, SHORT_STEP, 64, 100);
    rig.sessions[0]->limit = working_bytes(4);
    occupy(1, (struct order){0});
    for (int i = 1; i <= 20; i++) SUBMIT(i);
    expect_own_answers(0);
    assert_in_range(rig.jobs[1].job.batch, 2, 4);
}

static void a_lost_device_fails_everything_from_then_on(void **state) {
    (void)state;
    start(LOOKUP, 1, SHORT_STEP, 8, 100);
    struct test_job *running = occupy(1, (struct order){1}), *queued = SUBMIT(2);
    puppet_release(rig.device, 0, ERR_UNAVAILABLE);
    expect_end(running, ERR_UNAVAILABLE);
    expect_end(queued, ERR_UNAVAILABLE);
    expect_end(SUBMIT(3), ERR_UNAVAILABLE);
    assert_string_equal(queued->err.message, "an injected failure");
    assert_non_null(scheduler_lost(rig.service->scheduler));
}

static void streams_may_finish_and_fail_in_any_order(void **state) {
    (void)state;
    uint64_t seed = 1;
    int64_t doomed = 0, failed = 0, largest = 0;
    start(SORTED_LOOKUP, 4, LONG_STEP, 8, MOST_JOBS);
    while (rig.count < MOST_JOBS) {
        uint64_t dice = random_next(&seed);
        int stream = (int)(random_next(&seed) % 4);
        SUBMIT(dice % 13 ? (int64_t)(dice % 1000) : OUT_OF_RANGE, (int)(dice % SESSIONS), dice % 7 == 0);
        int64_t batch = puppet_batch(rig.device, stream);
        bool fails = dice % 11 == 0;
        if (batch) puppet_release(rig.device, stream, fails ? ERR_INTERNAL : ERR_NONE);
        if (fails) doomed += batch;
    }
    puppet_let_go(rig.device);
    EACH_ROW (test, rig.jobs) {
        AWAIT(test->completions);
        largest = GREATER(largest, test->job.batch);
        if (test->err.code == ERR_INTERNAL)
            failed++;
        else
            expect_end(test, test->input == OUT_OF_RANGE ? ERR_INDEX : ERR_NONE);
    }
    assert_int_equal(failed, doomed);
    assert_int_equal(largest, 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(batches_grow_while_two_are_in_flight, stop),
        cmocka_unit_test_teardown(sessions_share_a_batch_if_their_keys_agree, stop),
        cmocka_unit_test_teardown(a_deep_queue_leaves_others_their_places_in_a_batch, stop),
        cmocka_unit_test_teardown(sessions_that_outnumber_the_places_take_turns, stop),
        cmocka_unit_test_teardown(sharing_batches_does_not_crowd_out_other_work, stop),
        cmocka_unit_test_teardown(each_session_pays_for_its_own_part_of_a_batch, stop),
        cmocka_unit_test_teardown(a_session_without_room_fails_alone, stop),
        cmocka_unit_test(a_result_that_cannot_be_made_fails_its_own_job),
        cmocka_unit_test(only_work_that_is_mostly_its_own_overlaps_a_batch),
        cmocka_unit_test_teardown(clients_that_come_straight_back_end_up_in_one_batch, stop),
        cmocka_unit_test_teardown(clients_that_are_slow_to_return_take_turns_in_two_groups, stop),
        cmocka_unit_test(batches_that_are_replayed_keep_to_round_sizes),
        cmocka_unit_test_teardown(payloads_on_the_device_share_a_batch, stop),
        cmocka_unit_test_teardown(long_work_leaves_the_first_stream_free, stop),
        cmocka_unit_test_teardown(a_failed_launch_stays_in_its_batch, stop),
        cmocka_unit_test_teardown(a_flood_from_one_session_does_not_hold_up_another, stop),
        cmocka_unit_test_teardown(waiting_ends_at_the_deadline_or_when_the_client_leaves, stop),
        cmocka_unit_test_teardown(a_long_plan_stops_between_slices_once_nobody_waits, stop),
        cmocka_unit_test_teardown(a_full_queue_refuses_at_once, stop),
        cmocka_unit_test_teardown(a_job_waits_for_memory_that_running_work_holds, stop),
        cmocka_unit_test_teardown(small_jobs_cannot_keep_a_large_one_from_its_memory, stop),
        cmocka_unit_test_teardown(small_jobs_that_leave_it_room_go_first, stop),
        cmocka_unit_test_teardown(many_small_parts_of_one_batch_leave_it_room_too, stop),
        cmocka_unit_test_teardown(a_claim_on_memory_ends_with_its_job, stop),
        cmocka_unit_test_teardown(a_batch_shrinks_to_the_memory_that_there_is, stop),
        cmocka_unit_test_teardown(a_lost_device_fails_everything_from_then_on, stop),
        cmocka_unit_test_teardown(streams_may_finish_and_fail_in_any_order, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
