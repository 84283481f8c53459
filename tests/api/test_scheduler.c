/* Streams, turns, deadlines and failures of the device. */
#include "tests/api/support/scheduler_rig.h"
#include "tests/support/random.h"

static void long_work_leaves_the_first_stream_free(void **state) {
    (void)state;
    rig_start(LOOKUP, 3, LONG_STEP, 8, 100);
    for (int i = 0; i < 4; i++) SUBMIT(i, .alone = true);
    puppet_expect_held(rig.device, 2);
    assert_int_equal(puppet_batch(rig.device, 0), 0);
    rig_expect_answers(0);
}

static void a_failed_launch_stays_in_its_batch(void **state) {
    (void)state;
    rig_start(LOOKUP, 2, SHORT_STEP, 8, 100);
    struct test_job *doomed = rig_occupy(1, (struct order){1});
    rig_occupy(2, (struct order){2});
    SUBMIT(3);
    puppet_release(rig.device, 0, ERR_INTERNAL);
    rig_expect_end(doomed, ERR_INTERNAL);
    rig_expect_answers(1);
    assert_null(scheduler_lost(rig.service->scheduler));
}

static void a_flood_from_one_session_does_not_hold_up_another(void **state) {
    (void)state;
    rig_start(LOOKUP, 1, SHORT_STEP, 8, 100);
    rig_occupy(1, (struct order){0, .alone = true});
    for (int i = 0; i < 20; i++) SUBMIT(i, .alone = true);
    for (int i = 0; i < 3; i++) SUBMIT(i, .session = 1, .alone = true);
    for (int i = 0; i < 1 + 2 * 3; i++) {
        puppet_release(rig.device, 0, ERR_NONE);
        puppet_expect_held(rig.device, 1);
    }
    for (int i = 21; i < rig.count; i++) assert_int_equal(rig.jobs[i].completions, 1);
    rig_expect_answers(0);
}

static void waiting_ends_at_the_deadline_or_when_the_client_leaves(void **state) {
    (void)state;
    rig_start(LOOKUP, 1, SHORT_STEP, 8, 100);
    struct test_job *running = rig_occupy(1, (struct order){1});
    struct test_job *overdue = SUBMIT(2, .overdue = true), *left = SUBMIT(3), *patient = SUBMIT(4);
    left->abandoned = true;
    rig_expect_end(overdue, ERR_TIMEOUT);
    rig_expect_end(left, ERR_UNAVAILABLE);
    puppet_let_go(rig.device);
    rig_expect_end(running, ERR_NONE);
    rig_expect_end(patient, ERR_NONE);
}

static void a_long_plan_stops_between_slices_once_nobody_waits(void **state) {
    (void)state;
    rig_start(SORTED_LOOKUP, 1, LONG_STEP, 8, 100);
    struct test_job *left = rig_occupy(1, (struct order){1});
    puppet_release(rig.device, 0, ERR_NONE);
    puppet_expect_held(rig.device, 1);
    left->abandoned = true;
    puppet_release(rig.device, 0, ERR_NONE);
    rig_expect_end(left, ERR_TIMEOUT);
    SUBMIT(2);
    rig_expect_answers(1);
}

static void a_full_queue_refuses_at_once(void **state) {
    (void)state;
    rig_start(LOOKUP, 1, SHORT_STEP, 8, 2);
    struct test_job *running = rig_occupy(1, (struct order){1}), *queued = SUBMIT(2), *refused = SUBMIT(3);
    assert_int_equal(refused->completions, 1);
    rig_expect_end(refused, ERR_OVERLOADED);
    puppet_let_go(rig.device);
    rig_expect_end(running, ERR_NONE);
    rig_expect_end(queued, ERR_NONE);
    rig_expect_end(SUBMIT(4), ERR_NONE);
}

static void a_lost_device_fails_everything_from_then_on(void **state) {
    (void)state;
    rig_start(LOOKUP, 1, SHORT_STEP, 8, 100);
    struct test_job *running = rig_occupy(1, (struct order){1}), *queued = SUBMIT(2);
    puppet_release(rig.device, 0, ERR_UNAVAILABLE);
    rig_expect_end(running, ERR_UNAVAILABLE);
    rig_expect_end(queued, ERR_UNAVAILABLE);
    rig_expect_end(SUBMIT(3), ERR_UNAVAILABLE);
    assert_string_equal(queued->err.message, "an injected failure");
    assert_non_null(scheduler_lost(rig.service->scheduler));
}

static void streams_may_finish_and_fail_in_any_order(void **state) {
    (void)state;
    uint64_t seed = 1;
    int64_t doomed = 0, failed = 0, largest = 0;
    rig_start(SORTED_LOOKUP, 4, LONG_STEP, 8, MOST_JOBS);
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
            rig_expect_end(test, test->input == OUT_OF_RANGE ? ERR_INDEX : ERR_NONE);
    }
    assert_int_equal(failed, doomed);
    assert_int_equal(largest, 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(long_work_leaves_the_first_stream_free, rig_stop),
        cmocka_unit_test_teardown(a_failed_launch_stays_in_its_batch, rig_stop),
        cmocka_unit_test_teardown(a_flood_from_one_session_does_not_hold_up_another, rig_stop),
        cmocka_unit_test_teardown(waiting_ends_at_the_deadline_or_when_the_client_leaves, rig_stop),
        cmocka_unit_test_teardown(a_long_plan_stops_between_slices_once_nobody_waits, rig_stop),
        cmocka_unit_test_teardown(a_full_queue_refuses_at_once, rig_stop),
        cmocka_unit_test_teardown(a_lost_device_fails_everything_from_then_on, rig_stop),
        cmocka_unit_test_teardown(streams_may_finish_and_fail_in_any_order, rig_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
