/* The figures of a load test, against ones worked out exactly. */
#include "clients/c/tensorctl/load/tally.h"
#include "tests/support/testing.h"

#include <math.h>

enum { SAMPLES = 10000 };

static double nth_latency(double n) { /* from a microsecond to minutes */
    return 1e-6 * exp(n / 500);
}

static void percentiles_are_never_low_and_barely_high(void **state) {
    (void)state;
    static struct tally halves[2], total;
    for (int n = 1; n <= SAMPLES; n++) tally_add_latency(&halves[n % 2], nth_latency(n), 3);
    EACH_ROW (half, halves) tally_merge(&total, half);
    for (int n = 1; n <= SAMPLES; n++) {
        double ratio = tally_percentile(&total, (n - 0.5) / SAMPLES) / nth_latency(n);
        if (ratio < 1 || ratio > 1.004) fail_msg("sample %d is off by a factor of %f", n, ratio);
    }
    assert_true(tally_percentile(&total, 1) == nth_latency(SAMPLES));
}

static void any_latency_has_a_bucket(void **state) {
    (void)state;
    static struct tally tally;
    tally_add_latency(&tally, -1, 1);
    tally_add_latency(&tally, 1e30, 1);
    assert_int_equal(tally.latencies[0], 1);
    assert_int_equal(tally.latencies[LATENCY_BUCKETS - 1], 1);
}

static void codes_past_the_room_are_counted_together(void **state) {
    (void)state;
    static struct tally tally;
    for (int i = 0; i < 200; i++) {
        char code[16];
        snprintf(code, sizeof code, "code%d", i % 100);
        tally_add_error(&tally, code, 1);
    }
    assert_int_equal(tally.failed, 200);
    assert_int_equal(tally.code_count, MAX_CODES);
    assert_int_equal(tally.errors[0].count, 2);
    assert_string_equal(tally.errors[MAX_CODES - 1].code, "other");
    assert_int_equal(tally.errors[MAX_CODES - 1].count, 200 - 2 * (MAX_CODES - 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_never_low_and_barely_high),
        cmocka_unit_test(any_latency_has_a_bucket),
        cmocka_unit_test(codes_past_the_room_are_counted_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
