/* Fails each allocation, compilation and launch of a request in turn. The sanitizers find what that leaks. */
#include "proto/fault.h"
#include "tests/support/harness.h"
#include "tests/support/testing.h"

/* It parses, plans, stages a mask, multiplies, sorts, differentiates and transforms. */
#define PROGRAM "y = x[x > s]; h = sort(y) @ [[1, 0], [0, 2]]; grad(sum(h * h), x) * " ONE
#define ONE "astype(irfft(rfft(ones([514])))[0], 'float16')"
#define OPERANDS "x = stored float16 [3, 0, 2]; s = 1"
#define GRADIENT "float16 [24, 0, 4]"

static struct harness *harness;
static struct test_request request;
static struct test_tensor gradient;

static enum error_code attempt_request(void) {
    struct test_reply reply;
    struct text why = {0};
    harness_run(harness, &(struct test_program){PROGRAM}, &request, 1, &reply);
    assert_true(reply.err.code ||
                test_tensor_agrees(&reply.results->tensor, &gradient, (struct tolerance){0}, &why));
    test_reply_clear(&reply);
    return reply.err.code;
}

static void every_failure_is_reported_and_passes(void **state) {
    (void)state;
    static const struct {
        const char *label;
        enum fault_kind kind;
        bool persist;
        enum error_code want;
    } rows[] = {
        {"host memory, once", FAULT_HOST_ALLOC, false, ERR_OVERLOADED},
        {"host memory, from then on", FAULT_HOST_ALLOC, true, ERR_OVERLOADED},
        {"device memory", FAULT_DEVICE_ALLOC, false, ERR_OUT_OF_MEMORY},
        {"compiling", FAULT_COMPILE, false, ERR_INTERNAL},
        {"launching", FAULT_LAUNCH, false, ERR_INTERNAL},
    };
    EACH_ROW (row, rows) {
        int failures = 0;
        for (long nth = 1, fired = true; fired; nth++) {
            engine_clear(harness->engines); /* so that every round takes the same path */
            fault_arm(row->kind, nth, row->persist);
            enum error_code code = attempt_request();
            fired = fault_disarm();
            failures += code != ERR_NONE;
            EXPECT(row->label, !code || (fired && code == row->want));
            EXPECT(row->label, !attempt_request());
        }
        EXPECT(row->label, failures > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_failure_is_reported_and_passes)};
    harness = harness_open(false);
    request = test_request_parse(OPERANDS);
    test_tensor_parse(GRADIENT, &gradient);
    int failed = cmocka_run_group_tests_name("failures", tests, NULL, NULL);
    test_tensor_clear(&gradient);
    test_request_clear(&request);
    harness_close(harness);
    return failed;
}
