/* Each kind of step on the CPU looks at the deadline by itself, so that none runs on for long. */
#include "tests/support/harness.h"
#include "tests/support/testing.h"

#include <sched.h>

static struct harness *harness;
static const struct backend_vtable *cpu;

/* Runs a plan in time up to its last routine, or else its last step, and that one too late. */
static bool submit_last_step_late(struct backend *backend, int stream, const struct run *run, int first,
                                  int end, struct error *err) {
    static struct run late;
    enum stream_state state = STREAM_BUSY;
    int last = end - 1;
    while (last >= first && !run->plan->steps.items[last].implementation) last--;
    if (last < first) last = end - 1;
    bool ok = cpu->submit(backend, stream, run, first, last, err);
    while (ok && (ok = cpu->poll(backend, stream, &state, err)) && state != STREAM_DONE) sched_yield();
    late = *run;
    late.deadline = 1e-9;
    return ok && cpu->submit(backend, stream, &late, last, last + 1, err);
}

static void every_kind_of_step_stops(void **state) {
    static const char *const programs[] = {
        "exp(arange(100000))",
        "sum(exp(ones([500, 2000])), 0)",
        "sum(exp(arange(30000)))",
        "topk(sin(arange(16000)), 3)[1]",
        "a = ones([300, 300], 'float64'); a @ a",
        "a = ones([8, 100000], 'float16'); a @ a.T",
        "a = ones([3000, 4, 4]); a @ a",
        "conv(ones([1, 32, 500]), ones([8, 32, 3])).mT",
        "conv(ones([1, 1, 5000]), ones([1, 1, 300]))",
        "a = ones([300, 8]); attention(a, a, a)",
        "a = ones([900, 8]); b = eye(8); grad(sum(attention(a, b, b)), a)",
        "argsort(sin(arange(100000)))",
        "argsort(ones([1000, 100]))",
        "topk(arange(300000), 100)[1]",
        "median(arange(100000))",
        "histogram(arange(100000) * 1.0, [0, 2])",
        "fft(ones([100000]))",
        "rfft(ones([1000, 100]))",
        "ifft(ones([10007]))",
        "cumsum(arange(100000))",
        "cumsum(ones([1000, 100]), 0)",
        "index_add(zeros([7]), arange(100000) % 7, 1)",
        "index_add(zeros([7, 100]), arange(1000) % 7, 1)",
        "index_copy(zeros([7, 10000]), [1], 1)",
    };
    struct backend_vtable late = *(cpu = harness->backend->vtable);
    (void)state;
    late.submit = submit_last_step_late;
    harness->backend->vtable = &late;
    EACH_ROW (program, programs) {
        struct test_reply reply;
        harness_run(harness, &(struct test_program){*program}, &(struct test_request){0}, 1, &reply);
        EXPECT(*program, reply.err.code == ERR_TIMEOUT);
    }
    harness->backend->vtable = cpu;
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_kind_of_step_stops)};
    harness = harness_open(false);
    int failed = cmocka_run_group_tests_name("deadlines", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
