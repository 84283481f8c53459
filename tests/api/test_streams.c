/* Programs that yield, or that never end: as streams, and as jobs. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/operator.h"
#include "tests/api/support/wire.h"

#include <stdio.h>

#define RUN "POST " SESSION "/run"
#define JOB SESSION "/jobs/j"
#define GET_N "GET " SESSION "/tensors/n"
#define INT(value) TENSOR(int64, "[]", #value)
#define YIELD(name, value) "{'yield':{'" #name "':" INT(value) "}}\n"
#define COUNTING "'for i in range(k):\\n n += 1\\n yield n\\ny = -n'"
#define COUNT_TO(k) "{'program': " COUNTING ", 'inputs': {'k': " #k "}}"
#define ENDS_IN(code) "{'yield':*\n{'error':{'status':*,'code':'" #code "',*}}"
#define EVENTS "Accept: text/event-stream"

/* Each holds a megabyte, changes n and would store it. The first says nothing after its first line. */
#define ENDLESS(body) "{'program': 'x = arange(2**17) + n\\n" body "', 'store': ['n', 'x']}"
#define SILENT ENDLESS("yield n\\nwhile n >= 0:\\n n += 1")
#define TALKATIVE ENDLESS("while True:\\n n += 1\\n y = x[:1000] + n\\n yield n, y")

static void start(const char *flags) {
    daemon_start_with_session(flags);
    EXCHANGE("a counter", "PUT " SESSION "/tensors/n", INT(0), 201);
}

static void expect_nothing_left(void) {
    AWAIT(memory_used() == sizeof(int64_t) && !metric_value("tensord_host_memory_used_bytes"));
    EXCHANGE("nothing stored, and the turn is free", RUN,
             "{'program': 'n += 1', 'store': 'n', 'outputs': 'n'}", 200, "{'n':" INT(1) "}");
}

static bool has_a_line(int wire) {
    char start[KIB] = "";
    return recv(wire, start, sizeof start - 1, MSG_PEEK) > 0 && strstr(start, "{\"yield\":");
}

static int start_stream(const char *body) {
    int wire = wire_request(RUN, body);
    AWAIT(has_a_line(wire));
    return wire;
}

static void yields_come_as_lines_or_events(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"lines", RUN, COUNT_TO(2), 200, YIELD(n, 1) YIELD(n, 2) "{'done':{'y':" INT(-2) "}}",
         .reply_header = "Content-Type: application/x-ndjson"},
        {"with an id", RUN, COUNT_TO(1), 200, NULL, "X-Request-Id: mine", "X-Request-Id: mine"},
        {"none", RUN, COUNT_TO(0), 200, "{'done':{'y':" INT(0) "}}",
         .reply_header = "Content-Type: application/x-ndjson"},
        {"events", RUN, COUNT_TO(1), 200,
         "event: yield\ndata: {'n':" INT(1) "}\n\nevent: done\ndata: {'y':" INT(-1) "}\n", EVENTS,
         "Content-Type: text/event-stream"},
        {"events of a program without a yield", RUN, "n", 200, "event: done\ndata: {'result':" INT(0) "}\n",
         EVENTS},
        {"which is plain if it may be", RUN, "n", 200, "{'result':" INT(0) "}", EVENTS ", application/json"},
        {"JSON will do", RUN, COUNT_TO(1), 200, YIELD(n, 1) "*", "Accept: application/json"},
        {"so will a second choice", RUN, COUNT_TO(1), 200, YIELD(n, 1) "*",
         "Accept: application/x-npy, application/x-ndjson;q=0.5"},
        {"the better framing", RUN, COUNT_TO(1), 200, YIELD(n, 1) "*", EVENTS ";q=0.5, application/x-ndjson"},
        {"a binary format", RUN "?format=npy", COUNT_TO(1), 406, PROBLEM(not_acceptable, "yields")},
        {"by Accept", RUN, COUNT_TO(1), 406, NULL, "Accept: application/x-safetensors"},
        {"only runs stream", GET_N, NULL, 406, NULL, EVENTS},
        {"without a session", "POST /v1/run", "for i in range(1):\n yield i", 200, YIELD(i, 0) "{'done':{}}"},
        {"large", RUN, "for i in range(2):\n x = arange(100000) + i\n yield x", 200,
         "{'yield':*[0,1,*,99999]}}}\n{'yield':*[1,2,*,100000]}}}\n{'done':{}}"},
        {"an early error", RUN, "assert n > 0, `no`\nyield n", 422, "*'invalid_argument'*"},
        {"a late one", RUN, "{'program': 'n += 1\\nyield n\\nassert n < 0, `no`', 'store': 'n'}", 200,
         YIELD(n, 1) "{'error':" PROBLEM_AT(invalid_argument, "no", 3, *) "}"},
        {"as an event", RUN, "yield n\nassert n < 0, `no`", 200,
         "*\n\nevent: error\ndata: {'status':422,*}\n", EVENTS},
        {"it stored nothing", GET_N, NULL, 200, INT(0)},

        {"a stored program", "PUT " SESSION "/programs/p", "{'program': " COUNTING ", 'inputs': {'k': {}}}",
         201},
        {"under /v2", "POST /v2/models/s.p/infer",
         "{'inputs': [{'name': 'k', 'datatype': 'INT8', 'shape': [1], 'data': [2]}]}", 200,
         "{'model_name':*,'outputs':[{'name':'y',*'data':[-2]}]}"},
        {"explained", "POST " SESSION "/programs/p/explain", "{'inputs': {'k': 2}}", 200, "{'outputs':*"},
        {"storing", "POST " SESSION "/programs/p/run", "{'inputs': {'k': 1}, 'store': 'n'}", 200,
         YIELD(n, 1) "{'done':{'n':" TYPE(int64, "[]") ",'y':" INT(-1) "}}"},
        {"before done", GET_N, NULL, 200, INT(1)},
        {"as a job", "PUT " JOB, "{'stored': 'p', 'inputs': {'k': 3}}", 202},
        {"its last yield", "GET " JOB "?wait=100", NULL, 200,
         "{'name':'j','state':'done','progress':{'n':" INT(4) "},'error':null}"},
        {"its outputs alone", "GET " JOB "/result", NULL, 200, "{'y':" INT(-4) "}"},
        {"a job with large yields", "PUT " JOB "2",
         "for i in range(2):\n x = arange(100000) + i\n yield i, x", 202},
        {"their last", "GET " JOB "2?wait=100", NULL, 200,
         "*'progress':{'i':" INT(1) ",'x':*[1,2,*,100000]}},'error':null}"},
    };
    start("");
    EXCHANGE_ALL(rows);
    assert_true(
        metric_value(
            "tensord_requests_total{method='POST',route='/v1/sessions/{session}/run',status='422'}") == 3);
}

static void a_line_comes_at_once_and_a_hang_up_stops_the_program(void **state) {
    (void)state;
    start("");
    close(start_stream(SILENT));
    expect_nothing_left();
}

static double batches(void) {
    return metric_value("tensord_batch_size_count");
}

static void await_pause(void) {
    double before;
    AWAIT((before = batches(), usleep(100000), batches() == before && !metric_value("tensord_queue_depth")));
}

static void a_reader_that_does_not_read_pauses_its_program(void **state) {
    (void)state;
    int wires[4];
    start("--worker-threads 1 --http-threads 1");
    for (size_t i = 0; i < COUNT(wires); i++)
        wires[i] = start_stream("while True:\n n += 1\n y = arange(1000) + n * 10**12\n yield y");
    await_pause();
    assert_true(metric_value("tensord_host_memory_used_bytes") < MIB);
    EXCHANGE("a new program is planned and run", RUN, "n - 7", 200, "{'result':" INT(-7) "}");
    double paused_at = batches();
    char block[16 * KIB];
    while (batches() == paused_at) EXPECT("more lines", read(*wires, block, sizeof block) > 0);
    EACH_ROW (wire, wires) close(*wire);
    expect_nothing_left();
}

static void a_slow_reader_misses_nothing(void **state) {
    (void)state;
    enum { LINES = 1000 };
    start("");
    int wire = start_stream("for i in range(1000):\n y = arange(500) + 10**15\n yield i, y");
    await_pause();
    struct reply reply = wire_finish(wire);
    const char *line = reply.body.data;
    for (int i = 0; i < LINES; i++, line = strchr(line, '\n') + 1) {
        json_t *item = json_loadb(line, strcspn(line, "\n"), 0, NULL);
        int number = -1;
        json_unpack(item, "{s{s{si}}}", "yield", "i", "data", &number);
        json_decref(item);
        assert_int_equal(number, i);
    }
    assert_string_equal(line, "{\"done\":{}}\n");
    reply_clear(&reply);
}

static void a_timeout_stops_it_whether_it_runs_or_pauses(void **state) {
    (void)state;
    static const char *const bodies[] = {SILENT, TALKATIVE};
    start("--request-timeout 1.5");
    EACH_ROW (body, bodies) {
        int wire = start_stream(*body);
        AWAIT(memory_used() == sizeof(int64_t));
        wire_expect(wire, 200, ENDS_IN(timeout));
    }
    expect_nothing_left();
}

static void deleting_its_session_stops_it(void **state) {
    (void)state;
    start("");
    int wire = start_stream(TALKATIVE);
    await_pause();
    EXCHANGE("deleting", "DELETE " SESSION, NULL, 204);
    AWAIT(!memory_used());
    wire_expect(wire, 200, ENDS_IN(not_found));
}

static void the_end_of_a_drain_stops_streams_and_jobs(void **state) {
    start("--drain-timeout 0");
    int running = start_stream(SILENT), paused = start_stream("while True:\n y = arange(1000) + n\n yield y");
    EXCHANGE("a job", "PUT " JOB, "while n >= 0:\n n += 1", 202);
    daemon_stop(state);
    wire_expect(running, 200, ENDS_IN(unavailable));
    close(paused);
}

static bool has_progress(void) {
    json_t *job = fetch_json("GET " JOB);
    bool has = json_is_object(json_object_get(job, "progress"));
    json_decref(job);
    return has;
}

static void an_endless_job_runs_until_it_is_deleted(void **state) {
    (void)state;
    start("--request-timeout 100");
    EXCHANGE("a job", "PUT " JOB, TALKATIVE, 202);
    AWAIT(has_progress());
    for (int i = 0; i < 20; i++)
        EXCHANGE("its progress", "GET " SESSION "/jobs", NULL, 200,
                 "{'jobs':[{'name':'j','state':'running','progress':{'n':*");
    EXCHANGE("deleting", "DELETE " JOB, NULL, 204);
    assert_int_equal(memory_used(), sizeof(int64_t));
    expect_nothing_left();
}

static void an_endless_job_ends_at_its_timeout_and_is_logged(void **state) {
    (void)state;
    daemon_start_logged("--job-timeout 0.3 --log-requests");
    EXCHANGE("a session", "PUT " SESSION, NULL, 201);
    EXCHANGE("a counter", "PUT " SESSION "/tensors/n", INT(0), 201);
    EXCHANGE("a job", "PUT " JOB, SILENT, 202, .header = "X-Request-Id: mine");
    EXCHANGE("its error", "GET " JOB "/result?wait=100", NULL, 503, "*'timeout'*");
    EXPECT(daemon_log(), pattern_matches("* info job id=\"mine\" tenant=\"default\" session=\"s\" name=\"j\" "
                                         "state=\"failed\" ms=* code=\"timeout\"*",
                                         daemon_log()));
    expect_nothing_left();
}

static void endless_loops_leave_room_for_another_tenant(void **state) {
    (void)state;
    static const char *const bodies[] = {"while True:\n pass", "i = 0\nwhile True:\n i += 1\n yield i",
                                         "x = ones(9)\nwhile x[0] > 0:\n x += 1"};
    daemon_start(keys_flag(BOTH_KEYS, "--worker-threads 2 --drain-timeout 0"));
    client_use_key(ALICE);
    EXCHANGE("a session", "PUT " SESSION, NULL, 201);
    for (size_t i = 0; i < 12; i++) {
        char line[64];
        snprintf(line, sizeof line, "PUT " JOB "%zu", i);
        EXCHANGE("a loop", line, bodies[i % COUNT(bodies)], 202);
    }
    client_use_key(BOB);
    EXCHANGE("the other's loop", "POST /v1/run", "x = arange(1)\nwhile x < 50:\n x += 1\nx", 200,
             RESULT(int64, "[1]", "[50]"));
    assert_true(metric_value("tensord_jobs") == 12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(yields_come_as_lines_or_events),
        DAEMON_TEST(a_line_comes_at_once_and_a_hang_up_stops_the_program),
        DAEMON_TEST(a_reader_that_does_not_read_pauses_its_program),
        DAEMON_TEST(a_slow_reader_misses_nothing),
        DAEMON_TEST(a_timeout_stops_it_whether_it_runs_or_pauses),
        DAEMON_TEST(deleting_its_session_stops_it),
        DAEMON_TEST(the_end_of_a_drain_stops_streams_and_jobs),
        DAEMON_TEST(an_endless_job_runs_until_it_is_deleted),
        DAEMON_TEST(an_endless_job_ends_at_its_timeout_and_is_logged),
        DAEMON_TEST(endless_loops_leave_room_for_another_tenant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
