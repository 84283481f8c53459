/* Jobs, with the whole server in this process and a device that the test can hold. */
#include "tests/api/support/embedded.h"
#include "tests/api/support/files.h"
#include "tests/api/support/operator.h"
#include "tests/api/support/puppet.h"
#include "tests/api/support/wire.h"

#include <stdio.h>

#define JOBS SESSION "/jobs"
#define JOB JOBS "/j"
#define GET_N "GET " SESSION "/tensors/n"
#define INCREMENT "{'program': 'n = n + 1', 'store': 'n', 'outputs': 'n'}"
#define N_IS(value) TENSOR(int64, "[]", #value)
#define REPORT(name, state, error) \
    "{'name':'" #name "','state':'" #state "','progress':null,'error':" error "}"

static struct service *service;
static struct backend *device;

/* With n = 0 in a session. */
static void start(char *flag) {
    device = puppet_open(1, 1e-6);
    service = embedded_start(device, flag);
    EXCHANGE("a session", "PUT " SESSION, NULL, 201);
    EXCHANGE("a counter", "PUT " SESSION "/tensors/n", N_IS(0), 201);
}

static int stop(void **state) {
    (void)state;
    puppet_let_go(device);
    embedded_stop();
    return 0;
}

static void hold_an_increment(void) {
    EXCHANGE("a job", "PUT " JOB, INCREMENT, 202);
    puppet_expect_held(device, 1);
}

/* The daemon has taken it once it has numbered it. */
static int send_and_await_arrival(const char *line) {
    unsigned long before = service->requests_numbered;
    int wire = wire_request(line, "");
    AWAIT(service->requests_numbered > before);
    return wire;
}

static void a_job_is_started_followed_and_deleted(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"none yet", "GET " JOBS, NULL, 200, "{'jobs':[]}"},
        {"starting", "PUT " JOB, "{'program': 'n += k; y = [1, 2] * n', 'inputs': {'k': 3}, 'store': 'n'}",
         202, REPORT(j, queued, "null"), .reply_header = "Location: " JOB},
        {"its end", "GET " JOB "?wait=100", NULL, 200, REPORT(j, done, "null")},
        {"its store", GET_N, NULL, 200, N_IS(3)},
        {"its result", "GET " JOB "/result", NULL, 200,
         "{'n':" TYPE(int64, "[]") ",'y':" TENSOR(int64, "[2]", "[3,6]") "}"},
        {"again, raw", "GET " JOB "/result?format=raw", NULL, 200, .reply_header = "Tensord-Shape: 2"},
        {"as npy", "GET " JOB "/result", NULL, 200, NULL, "Accept: application/x-npy",
         "Content-Type: application/x-npy"},
        {"a taken name", "PUT " JOB, "1", 409, PROBLEM(conflict, "has a job `j` already")},
        {"a plain text", "PUT " JOBS "/k", "a, b = 1, zeros(0)", 202},
        {"two outputs", "GET " JOBS "/k/result?wait=100", NULL, 200,
         "{'a':" N_IS(1) ",'b':" TENSOR(float32, "[0]", "[]") "}"},
        {"which npy cannot hold", "GET " JOBS "/k/result?format=npy", NULL, 406},
        {"both", "GET " JOBS, NULL, 200,
         "{'jobs':[" REPORT(j, done, "null") "," REPORT(k, done, "null") "]}"},
        {"deleting", "DELETE " JOB, NULL, 204},
        {"gone", "GET " JOB, NULL, 404, PROBLEM(not_found, "has no job `j`")},
        {"with its result", "GET " JOB "/result", NULL, 404},
        {"twice", "DELETE " JOB, NULL, 404},
        {"its store stays", GET_N, NULL, 200, N_IS(3)},

        {"a program", "PUT " SESSION "/programs/p", "{'program': 'y = n * k', 'inputs': {'k': {}}}", 201},
        {"as a job", "PUT " JOB, "{'stored': 'p', 'inputs': {'k': 5}, 'store': {'y': 'n'}}", 202},
        {"its reply", "GET " JOB "/result?wait=100", NULL, 200, "{'n':" TYPE(int64, "[]") "}"},
        {"what it stored", GET_N, NULL, 200, N_IS(15)},

        {"one that fails", "PUT " JOBS "/f", "{'program': 'n = arange(3)[n]', 'store': 'n'}", 202},
        {"its error", "GET " JOBS "/f?wait=100", NULL, 200,
         REPORT(f, failed, PROBLEM_AT(index_out_of_range, "15", 1, *))},
        {"in place of a result", "GET " JOBS "/f/result", NULL, 422,
         PROBLEM_AT(index_out_of_range, "15", 1, *)},
        {"nothing stored", GET_N, NULL, 200, N_IS(15)},
    };
    start("--max-queue=8");
    puppet_let_go(device);
    EXCHANGE_ALL(rows);
    assert_true(metric_value("tensord_jobs") == 0 && metric_value("tensord_jobs_done_total") == 3 &&
                metric_value("tensord_jobs_failed_total") == 1);
    assert_true(metric_value("tensord_requests_total{method='PUT',route='/v1/sessions/{session}/jobs/{job}',"
                             "status='202'}") == 4);
}

static void what_is_plainly_wrong_is_refused_at_once(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"syntax", "PUT " JOB, "1 +* 2", 422, PROBLEM_AT(syntax_error, "", 1, *)},
        {"no program", "PUT " JOB, "{}", 422, PROBLEM(invalid_argument, "is missing")},
        {"an unread input", "PUT " JOB, "{'program': '1', 'inputs': {'x': 1}}", 422},
        {"no such program", "PUT " JOB, "{'stored': 'p'}", 404, PROBLEM(not_found, "no program `p`")},
        {"no name", "PUT " JOB, "{'stored': 1}", 422, PROBLEM(invalid_argument, "stored must be")},
        {"both", "PUT " JOB, "{'stored': 'p', 'program': '1'}", 422, PROBLEM(invalid_argument, "not both")},
        {"a bad name", "PUT " JOBS "/a.b", "1", 400},
        {"no session", "PUT /v1/sessions/t/jobs/j", "1", 404},
        {"a negative wait", "GET " JOB "?wait=-1", NULL, 400, PROBLEM(invalid_request, "wait must be")},
        {"a wait in words", "GET " JOB "/result?wait=nan", NULL, 400},
        {"an empty wait", "GET " JOB "?wait=", NULL, 400},
        {"none was left", "GET " JOBS, NULL, 200, "{'jobs':[]}"},
    };
    start("--max-queue=8");
    EXCHANGE_ALL(rows);
}

static void a_session_has_a_hundred_jobs_at_most(void **state) {
    (void)state;
    start("--max-queue=200");
    puppet_let_go(device);
    for (int i = 0; i < MAX_SESSION_JOBS; i++) {
        char line[64];
        snprintf(line, sizeof line, "PUT " JOBS "/j%d", i);
        EXCHANGE("one of them", line, INCREMENT, 202);
    }
    EXCHANGE("one more", "PUT " JOB, "1", 413, PROBLEM(too_large, "100 jobs"));
    EXCHANGE("they ran in order", "GET " JOBS "/j99/result?wait=100", NULL, 200, "{'n':" N_IS(100) "}");
    EXCHANGE("making room", "DELETE " JOBS "/j7", NULL, 204);
    EXCHANGE("now", "PUT " JOB, "1", 202);
}

static void accepted_jobs_are_bounded_and_no_queue_refuses_them(void **state) {
    (void)state;
    start("--max-queue=1");
    int other = wire_request("POST /v1/run", "arange(2)");
    puppet_expect_held(device, 1);
    EXCHANGE("one", "PUT " JOB, "n + 1", 202);
    EXCHANGE("two", "PUT " JOBS "/k", "n + 1", 503, PROBLEM(overloaded, "queued or running"));
    AWAIT(scheduler_depth(service->scheduler) == 2);
    puppet_let_go(device);
    wire_expect(other, 200, NULL);
    EXCHANGE("its result", "GET " JOB "/result?wait=100", NULL, 200, "{'result':" N_IS(1) "}");
}

static void a_job_reads_its_session_as_it_starts(void **state) {
    (void)state;
    start("--max-queue=8");
    EXCHANGE("a reader", "PUT " JOB, "n + 1", 202);
    EXCHANGE("a callee", "PUT " SESSION "/programs/p", "n + 2", 201);
    EXCHANGE("a caller", "PUT " JOBS "/k", "call(`p`)", 202);
    EXCHANGE("a change", "PUT " SESSION "/tensors/n", N_IS(10), 200);
    puppet_let_go(device);
    EXCHANGE("unseen by one", "GET " JOBS "/k/result?wait=100", NULL, 200, "{'result':" N_IS(2) "}");
    EXCHANGE("or the other", "GET " JOB "/result?wait=100", NULL, 200, "{'result':" N_IS(1) "}");
}

static void waiting_takes_no_thread(void **state) {
    (void)state;
    int waiters[16];
    start("--worker-threads=1");
    hold_an_increment();
    for (size_t i = 0; i < COUNT(waiters); i++)
        waiters[i] = send_and_await_arrival("GET " JOB "/result?wait=1e9");
    close(send_and_await_arrival("GET " JOB "?wait=1e9"));
    AWAIT(metric_value("tensord_requests_total{method='GET',route='/v1/sessions/{session}/jobs/{job}',"
                       "status='499'}") == 1);
    EXCHANGE("a short wait", "GET " JOB "?wait=0.01", NULL, 200, REPORT(j, running, "null"));
    EXCHANGE("no result yet", "GET " JOB "/result?wait=0.01", NULL, 409, PROBLEM(conflict, "has not ended"));
    EXCHANGE("work for a worker", "GET /v1/sessions", NULL, 200);
    assert_true(metric_value("tensord_jobs") == 1);
    puppet_let_go(device);
    EACH_ROW (waiter, waiters) wire_expect(*waiter, 200, "{'n':" N_IS(1) "}");
}

static void a_deleted_job_stores_nothing(void **state) {
    (void)state;
    start("--max-queue=8");
    hold_an_increment();
    EXCHANGE("one behind it", "PUT " JOBS "/k", INCREMENT, 202);
    EXCHANGE("which is queued", "GET " JOBS "/k", NULL, 200, REPORT(k, queued, "null"));
    EXCHANGE("and leaves the line", "DELETE " JOBS "/k", NULL, 204);
    assert_int_equal(service->default_tenant->waiting_turns, 0);
    int waiter = send_and_await_arrival("GET " JOB "?wait=100"), deletion = wire_request("DELETE " JOB, "");
    AWAIT(status_of("GET " JOB) == 404);
    puppet_let_go(device);
    wire_expect(deletion, 204, NULL);
    wire_expect(waiter, 404, NULL);
    EXCHANGE("the turn is free", "POST " SESSION "/run", INCREMENT, 200, "{'n':" N_IS(1) "}");
}

static void a_job_has_its_own_timeout(void **state) {
    (void)state;
    start("--request-timeout=0.2");
    hold_an_increment();
    EXCHANGE("a store behind it", "PUT " SESSION "/tensors/n", N_IS(7), 503,
             PROBLEM(timeout, "finish storing"));
    EXCHANGE("a wait is a request", "GET " JOB "?wait=1000", NULL, 200, REPORT(j, running, "null"));
    puppet_let_go(device);
    AWAIT(!service->detached);
    EXCHANGE("its result", "GET " JOB "/result", NULL, 200, "{'n':" N_IS(1) "}");
}

static void a_job_past_its_timeout_stores_nothing(void **state) {
    (void)state;
    start("--job-timeout=0");
    puppet_let_go(device);
    EXCHANGE("a job", "PUT " JOB, INCREMENT, 202);
    EXCHANGE("its end", "GET " JOB "?wait=100", NULL, 200, REPORT(j, failed, PROBLEM(timeout, "")));
    EXCHANGE("as it was", GET_N, NULL, 200, N_IS(0));
}

static void results_are_charged_to_the_session(void **state) {
    (void)state;
    static const struct {
        const char *program;
        json_int_t bytes;
    } rows[] = {{"arange(1000)", 8000}, {"arange(2**17)", 1 << 20}};
    start("--max-queue=8");
    puppet_let_go(device);
    json_int_t before = memory_used();
    EACH_ROW (row, rows) {
        EXCHANGE("a job", "PUT " JOB, row->program, 202);
        EXCHANGE("its result", "GET " JOB "/result?wait=100", NULL, 200, "*'data':[0,1,2,*,999*");
        assert_in_range(memory_used() - before, row->bytes, row->bytes + 4 * KIB);
        AWAIT(!host_share_total(&service->tenants));
        EXCHANGE("freeing it", "DELETE " JOB, NULL, 204);
        AWAIT(memory_used() == before);
    }
    EXCHANGE("a limit", "PUT " SESSION, "{'memory_limit': 20000}", 200);
    EXCHANGE("one that fits", "PUT " JOB, "arange(2000)", 202);
    EXCHANGE("its end", "GET " JOB "?wait=100", NULL, 200, REPORT(j, done, "null"));
    EXCHANGE("one beside it", "PUT " JOBS "/k", "{'program': 'n += 1; y = arange(2000)', 'store': 'n'}", 202);
    EXCHANGE("has no room", "GET " JOBS "/k/result?wait=100", NULL, 507,
             PROBLEM(out_of_memory, "session`s limit"));
    EXCHANGE("and stored nothing", GET_N, NULL, 200, N_IS(0));
}

static void a_result_does_not_keep_large_inputs(void **state) {
    (void)state;
    static const char zeros[MIB];
    struct text file =
        safetensors_file("{'x': {'dtype': 'U8', 'shape': [1048576], 'data_offsets': [0, 1048576]},"
                         " '__metadata__': {'request': '{\\'program\\': \\'x[:2] + 7\\'}'}}",
                         zeros, sizeof zeros);
    start("--max-queue=8");
    puppet_let_go(device);
    EXCHANGE("a job", "PUT " JOB, file.data, 202, .length = file.length);
    EXCHANGE("its result", "GET " JOB "/result?wait=100", NULL, 200, RESULT(uint8, "[2]", "[7,7]"));
    assert_int_equal(memory_used(), sizeof(int64_t) + 2);
    text_clear(&file);
}

static void expire_sessions(void) {
    usleep(2000);
    store_expire_sessions(NULL, service->default_tenant);
}

static void a_session_outlives_a_running_job_and_no_other(void **state) {
    (void)state;
    start("--max-queue=8");
    hold_an_increment();
    EXCHANGE("a short life", "PUT " SESSION, "{'ttl_seconds': 0.001}", 200);
    EXCHANGE("so that the last has let go", "GET /healthz", NULL, 200);
    expire_sessions();
    assert_int_equal(registry_count(&service->default_tenant->sessions), 1);
    puppet_let_go(device);
    AWAIT((expire_sessions(), !service->memory->used && !service->default_tenant->sessions.account->records));
}

static void deleting_the_session_stops_its_jobs(void **state) {
    (void)state;
    start("--max-queue=8");
    hold_an_increment();
    EXCHANGE("one behind it", "PUT " JOBS "/k", INCREMENT, 202);
    int waiter = send_and_await_arrival("GET " JOBS "/k/result?wait=100");
    EXCHANGE("deleting", "DELETE " SESSION, NULL, 204);
    wire_expect(waiter, 404, NULL);
    puppet_let_go(device);
    AWAIT(!service->detached && !service->memory->used &&
          !service->default_tenant->sessions.account->records);
}

static void a_drain_waits_for_jobs(void **state) {
    (void)state;
    start("--drain-timeout=1000");
    hold_an_increment();
    embedded_drain();
    AWAIT(service->draining);
    EXCHANGE("no new one", "PUT " JOBS "/k", "1", 503, PROBLEM(unavailable, "stopping"));
    puppet_let_go(device);
    AWAIT(service->closing);
    assert_int_equal(service->traffic.jobs_done, 1);
}

static void the_end_of_a_drain_stops_them(void **state) {
    (void)state;
    start("--drain-timeout=0");
    hold_an_increment();
    EXCHANGE("one behind it", "PUT " JOBS "/k", INCREMENT, 202);
    embedded_drain();
    AWAIT(service->traffic.jobs_failed == 1);
}

#define TEST(test) cmocka_unit_test_teardown(test, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_job_is_started_followed_and_deleted),
        TEST(what_is_plainly_wrong_is_refused_at_once),
        TEST(a_session_has_a_hundred_jobs_at_most),
        TEST(accepted_jobs_are_bounded_and_no_queue_refuses_them),
        TEST(a_job_reads_its_session_as_it_starts),
        TEST(waiting_takes_no_thread),
        TEST(a_deleted_job_stores_nothing),
        TEST(a_job_has_its_own_timeout),
        TEST(a_job_past_its_timeout_stores_nothing),
        TEST(results_are_charged_to_the_session),
        TEST(a_result_does_not_keep_large_inputs),
        TEST(a_session_outlives_a_running_job_and_no_other),
        TEST(deleting_the_session_stops_its_jobs),
        TEST(a_drain_waits_for_jobs),
        TEST(the_end_of_a_drain_stops_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
