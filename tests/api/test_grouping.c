/* Which jobs the scheduler puts in one batch, and what each pays for it. */
#include "kernels/plan/payload.h"
#include "proto/fault.h"
#include "server/scheduler/batch.h"
#include "tests/api/support/scheduler_rig.h"

static void batches_grow_while_two_are_in_flight(void **state) {
    (void)state;
    rig_start(LOOKUP, 4, SHORT_STEP, 8, 100);
    rig_occupy(1, (struct order){1});
    rig_occupy(2, (struct order){2});
    for (int i = 0; i < 11; i++) SUBMIT(i == 3 ? OUT_OF_RANGE : 10 + i);
    puppet_expect_held(rig.device, 2);
    puppet_release(rig.device, 0, ERR_NONE);
    puppet_expect_held(rig.device, 2);
    rig_expect_answers(0);
    for (int i = 0; i < rig.count; i++) assert_int_equal(rig.jobs[i].job.batch, i < 2 ? 1 : i < 10 ? 8 : 3);
}

static void sessions_share_a_batch_if_their_keys_agree(void **state) {
    (void)state;
    rig_start(LOOKUP, 1, SHORT_STEP, 8, 100);
    rig_occupy(1, (struct order){0});
    for (int i = 1; i <= 9; i++) SUBMIT(i, .session = i, .shared = i % 3 == 1, .alone = i % 3 == 2);
    rig_expect_answers(0);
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
    rig_start(LOOKUP, 1, SHORT_STEP, 8, 100);
    rig_occupy(1, (struct order){0, .session = 3});
    for (int i = 0; i < 40; i++) SUBMIT(i);
    for (int i = 0; i < 20; i++) SUBMIT(i, .session = 1);
    SUBMIT(7, .session = 2);
    run_batches(2);
    assert_int_equal(completed_of(0) + completed_of(1), 7);
    assert_in_range(completed_of(1), 3, 4);
    assert_int_equal(completed_of(2), 1);
    rig_expect_answers(0);
}

static void sessions_that_outnumber_the_places_take_turns(void **state) {
    (void)state;
    rig_start(LOOKUP, 1, SHORT_STEP, 4, 100);
    rig_occupy(1, (struct order){0, .session = SESSIONS - 1});
    for (int i = 0; i < 8 * 6; i++) SUBMIT(i, .session = i / 6);
    run_batches(1 + 4);
    for (int session = 0; session < 8; session++) assert_in_range(completed_of(session), 1, 3);
    rig_expect_answers(0);
}

static void sharing_batches_does_not_crowd_out_other_work(void **state) {
    (void)state;
    rig_start(LOOKUP, 1, SHORT_STEP, 8, 200);
    rig.ready->plan.cost = (struct cost){1e-5, 0};
    rig_occupy(1, (struct order){0, .session = 3});
    for (int i = 0; i < 100; i++) SUBMIT(i, .session = i % 2);
    for (int i = 0; i < 5; i++) SUBMIT(i, .session = 2, .alone = true);
    run_batches(1 + 9);
    assert_int_equal(completed_of(2), 3);
    rig_expect_answers(0);
}

/* The plan comes to keep a result, which none of its steps writes. */
static void start_keeping(void) {
    rig_start(SORTED_LOOKUP, 1, SHORT_STEP, 8, 100);
    rig.ready->plan.kept_count = 1;
    rig.ready->plan.results.items[0].kept = 0;
    rig_occupy(1, (struct order){0, .session = SESSIONS - 1});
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
        assert_int_equal(rig.sessions[i]->used,
                         kept[i] + rig_working_bytes(i + 1) - (i ? rig_working_bytes(i) : 0));
    rig_expect_answers(0);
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
        rig_expect_end(&rig.jobs[1 + i], i == 1 ? ERR_OUT_OF_MEMORY : ERR_NONE);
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
        for (int i = 1; i <= 4; i++) rig_expect_end(&rig.jobs[i], i == nth ? ERR_OUT_OF_MEMORY : ERR_NONE);
        rig_stop(state);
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
        rig_start(LOOKUP, 4, SHORT_STEP, 8, 100);
        rig.ready->plan.cost = row->cost;
        rig_occupy(1, (struct order){0});
        for (int i = 1; i <= row->waiting; i++) SUBMIT(i, .session = i);
        puppet_expect_held(rig.device, row->in_flight);
        rig_expect_answers(0);
        rig_stop(state);
    }
}

/* For a queue of the test's own, whose clock is what the test says. */
static void arrive_at(struct queue *queue, int count, double now) {
    for (int i = 0; i < count; i++) {
        struct job *job = &rig_prepare((struct order){.session = i})->job;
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
    for (struct job *job = batch.jobs; job; job = job->next) rig_note_done(job);
    return batch.count;
}

static void clients_that_come_straight_back_end_up_in_one_batch(void **state) {
    (void)state;
    struct queue queue = {.largest_batch = 64, .epoch = 1};
    rig_start(LOOKUP, 1, SHORT_STEP, 8, 100);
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
    rig_start(LOOKUP, 1, SHORT_STEP, 8, 100);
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
        rig_start(LOOKUP, 1, SHORT_STEP, 8, 100);
        rig.device->replays = row->replays;
        rig.ready->plan.steps.count = row->steps; /* none of them runs */
        rig.ready->plan.cost = (struct cost){row->fixed, 1e-6};
        arrive_at(&queue, 11, 0);
        for (int i = 0; i < 3; i++)
            if (serve(&queue, i, 0, i + 0.5) != row->batches[i]) fail_msg("%s", row->label);
        queue_clear(&queue);
        rig_stop(state);
    }
}

/* Each fills its output with three times its input, in a payload that is too large to stage. */
static void payloads_on_the_device_share_a_batch(void **state) {
    (void)state;
    enum { JOBS = 5, DOOMED = 2, LENGTH = 70001 };
    struct error err;
    rig_start(LOOKUP " + zeros([70001], 'int64')", 1, SHORT_STEP, 8, 100);
    const struct plan *plan = &rig.ready->plan;
    struct tensor_type type = {DT_U8, {1, {(int64_t)payload_bytes(plan)}}};
    char *payload = arena_array(&rig.arena, payload_bytes(plan), 1);
    for (int i = 0; i < JOBS; i++) {
        struct test_job *test = rig_prepare((struct order){i == DOOMED ? OUT_OF_RANGE : i + 1, .session = i});
        struct operand operand = rig_input(&test->input);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(batches_grow_while_two_are_in_flight, rig_stop),
        cmocka_unit_test_teardown(sessions_share_a_batch_if_their_keys_agree, rig_stop),
        cmocka_unit_test_teardown(a_deep_queue_leaves_others_their_places_in_a_batch, rig_stop),
        cmocka_unit_test_teardown(sessions_that_outnumber_the_places_take_turns, rig_stop),
        cmocka_unit_test_teardown(sharing_batches_does_not_crowd_out_other_work, rig_stop),
        cmocka_unit_test_teardown(each_session_pays_for_its_own_part_of_a_batch, rig_stop),
        cmocka_unit_test_teardown(a_session_without_room_fails_alone, rig_stop),
        cmocka_unit_test(a_result_that_cannot_be_made_fails_its_own_job),
        cmocka_unit_test(only_work_that_is_mostly_its_own_overlaps_a_batch),
        cmocka_unit_test_teardown(clients_that_come_straight_back_end_up_in_one_batch, rig_stop),
        cmocka_unit_test_teardown(clients_that_are_slow_to_return_take_turns_in_two_groups, rig_stop),
        cmocka_unit_test(batches_that_are_replayed_keep_to_round_sizes),
        cmocka_unit_test_teardown(payloads_on_the_device_share_a_batch, rig_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
