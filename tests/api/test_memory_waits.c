/* Jobs that wait for memory, and those that may pass them. */
#include "tests/api/support/scheduler_rig.h"

static void a_job_waits_for_memory_that_running_work_holds(void **state) {
    (void)state;
    rig_start(SORTED_LOOKUP, 4, SHORT_STEP, 8, 100);
    rig.sessions[0]->limit = rig_working_bytes(1);
    rig.sessions[1]->limit = rig_working_bytes(1) - 1;
    rig_occupy(1, (struct order){1});
    struct test_job *waiting = SUBMIT(2), *hopeless = SUBMIT(3, .session = 1),
                    *other = SUBMIT(4, .session = 2);
    rig_expect_end(hopeless, ERR_OUT_OF_MEMORY);
    puppet_expect_held(rig.device, 2);
    assert_int_equal(waiting->completions, 0);
    puppet_let_go(rig.device);
    rig_expect_end(waiting, ERR_NONE);
    rig_expect_end(other, ERR_NONE);
}

/* The daemon's limit becomes what the large plan needs, and that many of the usual one. */
static void add_large_plan(size_t spare) {
    static const char text[] = "take(sort(arange(100000) * 3 + i * 0), i)";
    struct error err;
    struct program_source source = {text, strlen(text), .default_outputs = true};
    struct known_program *program = engine_program(&rig.service->engine, &source, true, &err);
    struct operand operand = rig_input(&(int64_t){0});
    struct trace_request trace = {&program->program, &operand};
    struct fitted_plan fitted = {0};
    EXPECT(err.message, engine_plan(&rig.service->engine, program, &trace, true, &fitted, &err));
    rig.large = fitted.ready;
    cached_release(&program->cached);
    rig.service->memory->limit =
        plan_region_bytes(&rig.large->plan, REGION_SCRATCH, 1) + spare * rig_working_bytes(1);
}

static void small_jobs_cannot_keep_a_large_one_from_its_memory(void **state) {
    (void)state;
    rig_start(SORTED_LOOKUP, 4, SHORT_STEP, 8, 100);
    add_large_plan(0);
    rig_occupy(1, (struct order){1, .alone = true});
    struct test_job *large = rig_occupy(1, (struct order){2, .session = 1, .large = true});
    for (int i = 0; i < 6; i++) SUBMIT(i, .session = i % SESSIONS, .alone = true);
    puppet_expect_held(rig.device, 1); /* though they would fit */
    assert_int_equal(account_reserve(rig.sessions[2], (struct charge){1}, &(struct error){0}), FITS_LATER);
    rig_expect_answers(0);
    for (int i = 2; i < rig.count; i++) assert_true(rig.jobs[i].job.started_at >= large->job.ended_at);
}

static void small_jobs_that_leave_it_room_go_first(void **state) {
    (void)state;
    rig_start(SORTED_LOOKUP, 4, SHORT_STEP, 8, 100);
    add_large_plan(4);
    rig_occupy(1, (struct order){1, .large = true});
    rig_occupy(1, (struct order){2, .session = 1, .large = true});
    rig_occupy(2, (struct order){3, .session = 2});
    rig_expect_answers(0);
}

static void many_small_parts_of_one_batch_leave_it_room_too(void **state) {
    (void)state;
    rig_start(SORTED_LOOKUP, 3, SHORT_STEP, 8, 100);
    add_large_plan(7);
    rig_occupy(1, (struct order){1, .large = true});
    rig_occupy(1, (struct order){2, .session = 1, .large = true});
    rig_occupy(2, (struct order){3, .session = 2});
    rig_occupy(3, (struct order){4, .session = 2});
    for (int i = 3; i < 11; i++) SUBMIT(i, .session = i);
    puppet_release(rig.device, 0, ERR_NONE); /* the stream for short work */
    puppet_expect_held(rig.device, 3);
    assert_int_equal(puppet_batch(rig.device, 0), 2); /* that on each of the 3 streams is within the 7 */
    rig_expect_answers(0);
}

static void a_claim_on_memory_ends_with_its_job(void **state) {
    (void)state;
    rig_start(SORTED_LOOKUP, 4, SHORT_STEP, 8, 100);
    add_large_plan(0);
    rig_occupy(1, (struct order){1, .alone = true});
    struct test_job *large = rig_occupy(1, (struct order){2, .session = 1, .large = true});
    rig_occupy(1, (struct order){3, .alone = true});
    large->abandoned = true;
    rig_expect_end(large, ERR_UNAVAILABLE);
    puppet_expect_held(rig.device, 2);
}

static void a_batch_shrinks_to_the_memory_that_there_is(void **state) {
    (void)state;
    rig_start(SORTED_LOOKUP, 1, SHORT_STEP, 64, 100);
    rig.sessions[0]->limit = rig_working_bytes(4);
    rig_occupy(1, (struct order){0});
    for (int i = 1; i <= 20; i++) SUBMIT(i);
    rig_expect_answers(0);
    assert_in_range(rig.jobs[1].job.batch, 2, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_job_waits_for_memory_that_running_work_holds, rig_stop),
        cmocka_unit_test_teardown(small_jobs_cannot_keep_a_large_one_from_its_memory, rig_stop),
        cmocka_unit_test_teardown(small_jobs_that_leave_it_room_go_first, rig_stop),
        cmocka_unit_test_teardown(many_small_parts_of_one_batch_leave_it_room_too, rig_stop),
        cmocka_unit_test_teardown(a_claim_on_memory_ends_with_its_job, rig_stop),
        cmocka_unit_test_teardown(a_batch_shrinks_to_the_memory_that_there_is, rig_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
