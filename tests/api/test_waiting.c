/* What happens to requests while the device is busy: the whole server in this process, on a held device. */
#include "server/sessions/gate.h"
#include "tests/api/support/embedded.h"
#include "tests/api/support/files.h"
#include "tests/api/support/puppet.h"
#include "tests/api/support/wire.h"

#define RUN "POST " SESSION "/run"
#define GET_N "GET " SESSION "/tensors/n"
#define INCREMENT "{'program': 'n = n + 1', 'store': 'n', 'outputs': 'n'}"
#define N_IS(value) TENSOR(int64, "[]", #value)

static struct service *service;
static struct backend *device;

/* With n = 0 in a session. */
static void start_with_streams(int streams, char *flag) {
    device = puppet_open(streams, 1e-6);
    service = embedded_start(device, flag);
    EXCHANGE("a session", "PUT " SESSION, NULL, 201);
    EXCHANGE("a counter", "PUT " SESSION "/tensors/n", N_IS(0), 201);
}

static void start(char *flag) {
    start_with_streams(1, flag);
}

static int stop(void **state) {
    (void)state;
    puppet_let_go(device);
    embedded_stop();
    return 0;
}

static int run_and_hold(const char *body) {
    int wire = wire_request(RUN, body);
    puppet_expect_held(device, 1);
    return wire;
}

static int queue_for_turn(const char *line, const char *body) {
    int before = service->default_tenant->waiting_turns, wire = wire_request(line, body);
    AWAIT(service->default_tenant->waiting_turns > before);
    return wire;
}

static void outlast_a_short_wait(void) {
    usleep((useconds_t)(2e6 * SHORT_WAIT_SECONDS));
}

static void writers_take_turns_and_readers_do_not_wait(void **state) {
    (void)state;
    start("--max-queue=2");
    int first = run_and_hold(INCREMENT);
    int upload = queue_for_turn("PUT " SESSION "/tensors/n", N_IS(10)), last = queue_for_turn(RUN, INCREMENT);
    EXCHANGE("a reader", GET_N, NULL, 200, N_IS(0));
    EXCHANGE("a writer too many", RUN, INCREMENT, 503, PROBLEM(overloaded, "wait to store"));
    puppet_let_go(device);
    wire_expect(first, 200, "{'n':" N_IS(1) "}");
    wire_expect(upload, 200, TYPE(int64, "[]"));
    wire_expect(last, 200, "{'n':" N_IS(11) "}");
}

static void an_explanation_takes_no_turn(void **state) {
    (void)state;
    start("--max-queue=2");
    int writer = run_and_hold(INCREMENT);
    EXCHANGE("a plan needs no device", "POST " SESSION "/explain", INCREMENT, 200, "*it stores*");
    int profile = wire_request("POST " SESSION "/explain?profile=true", INCREMENT);
    AWAIT(service->default_tenant->sessions.account->jobs == 2);
    assert_int_equal(service->default_tenant->waiting_turns, 0);
    puppet_let_go(device);
    wire_expect(writer, 200, "{'n':" N_IS(1) "}");
    wire_expect(profile, 200, "*'ms':*");
    EXCHANGE("only the writer counted", GET_N, NULL, 200, N_IS(1));
}

static void a_reader_keeps_what_is_replaced_under_it(void **state) {
    (void)state;
    start("--max-queue=8");
    int reader = run_and_hold("n + 5");
    EXCHANGE("replacing", "PUT " SESSION "/tensors/n", N_IS(100), 200);
    EXCHANGE("deleting", "DELETE " SESSION "/tensors/n", NULL, 204);
    puppet_let_go(device);
    wire_expect(reader, 200, RESULT(int64, "[]", "5"));
}

/* The second run has decoded the old base's program when the swap comes. */
static void a_run_that_waits_through_a_swap_takes_the_new_base_whole(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"the old base", "PUT /v1/sessions/old", NULL, 201},
        {"its step", "PUT /v1/sessions/old/tensors/step", N_IS(1), 201},
        {"its program", "PUT /v1/sessions/old/programs/p", "{'program': 'n += step', 'store': 'n'}", 201},
        {"the new base", "PUT /v1/sessions/new", NULL, 201},
        {"its step", "PUT /v1/sessions/new/tensors/step", N_IS(7), 201},
        {"its program", "PUT /v1/sessions/new/programs/p", "{'program': 'n += 10 * step', 'store': 'n'}",
         201},
        {"starting on the old", "PUT " SESSION, "{'base': 'old'}", 200},
    };
    start("--max-queue=8");
    EXCHANGE_ALL(rows);
    int running = wire_request("POST " SESSION "/programs/p/run", "{}");
    puppet_expect_held(device, 1);
    int waiting = queue_for_turn("POST " SESSION "/programs/p/run", "{}");
    EXCHANGE("the swap", "PUT " SESSION, "{'base': 'new'}", 200);
    EXCHANGE("the old base can go", "DELETE /v1/sessions/old", NULL, 204);
    puppet_let_go(device);
    wire_expect(running, 200, "*");
    wire_expect(waiting, 200, "*");
    EXCHANGE("one of each", GET_N, NULL, 200, N_IS(71));
}

static void a_deleted_session_takes_no_more_writes(void **state) {
    (void)state;
    start("--max-queue=8");
    int running = run_and_hold(INCREMENT), waiting = queue_for_turn(RUN, INCREMENT);
    EXCHANGE("deleting", "DELETE " SESSION, NULL, 204);
    EXCHANGE("its namesake", "PUT " SESSION, NULL, 201);
    puppet_let_go(device);
    wire_expect(running, 404, PROBLEM(not_found, "deleted"));
    wire_expect(waiting, 404, PROBLEM(not_found, "deleted"));
    EXCHANGE("stays empty", "GET " SESSION "/tensors", NULL, 200, "{}");
}

static void a_timeout_stores_nothing(void **state) {
    (void)state;
    start("--request-timeout=2");
    int running = run_and_hold(INCREMENT), waiting = queue_for_turn(RUN, INCREMENT);
    EXCHANGE("behind them", RUN, "n * 2", 503, PROBLEM(timeout, "waited"));
    puppet_let_go(device);
    wire_expect(running, 503, PROBLEM(timeout, "stored nothing"));
    wire_expect(waiting, 503, PROBLEM(timeout, ""));
    EXCHANGE("unchanged", GET_N, NULL, 200, N_IS(0));
}

static void a_failed_or_departed_writer_passes_the_turn_on(void **state) {
    (void)state;
    start("--max-queue=8");
    int failing = run_and_hold(INCREMENT);
    close(queue_for_turn("PUT " SESSION "/tensors/m", "1"));
    outlast_a_short_wait();
    int last = queue_for_turn(RUN, INCREMENT);
    puppet_release(device, 0, ERR_INTERNAL);
    wire_expect(failing, 500, PROBLEM(internal, "injected"));
    puppet_let_go(device);
    wire_expect(last, 200, "{'n':" N_IS(1) "}");
    EXCHANGE("its work was dropped", "GET " SESSION "/tensors/m", NULL, 404);
}

static atomic_bool chore_started, chore_may_end;

static void do_chore(struct task *task) {
    (void)task;
    for (chore_started = true; !chore_may_end;) usleep(1000);
}

static void no_worker_serves_a_client_that_has_gone(void **state) {
    (void)state;
    static struct task chore = {.run = do_chore};
    start("--worker-threads=1");
    workers_submit(service->workers, &service->default_tenant->tasks, &chore);
    AWAIT(chore_started);
    close(wire_request("PUT " SESSION "/programs/p", "n + 1"));
    AWAIT(service->default_tenant->tasks.queued == 1);
    outlast_a_short_wait();
    chore_may_end = true;
    EXCHANGE("the next in line", "PUT " SESSION "/programs/q", "n + 2", 201);
    EXCHANGE("its work was dropped", "GET " SESSION "/programs/p", NULL, 404);
}

#define RAW_UPLOAD(name, bytes) "PUT " SESSION "/tensors/" name "?dtype=uint8&shape=" #bytes

static void uploads_wait_for_working_memory_without_a_thread(void **state) {
    (void)state;
    static const char chunks[] = "d\r\n0123456789abc\r\n2\r\nde\r\n1\r\nf\r\n0\r\n\r\n", zeros[50000];
    start("--worker-threads=1");
    int running = run_and_hold("sum(sort(arange(100000) + n))");
    service->memory->limit = service->memory->used;
    int uploads[] = {wire_request("PUT " SESSION "/tensors/json", "[1, 2, 3, 4]"),
                     wire_request(RAW_UPLOAD("tiny", 2), "01"),
                     wire_request(RAW_UPLOAD("whole", 16), "0123456789abcdef"),
                     wire_open(RAW_UPLOAD("chunked", 16), WIRE_CHUNKED),
                     wire_open(RAW_UPLOAD("long", 50000), sizeof zeros)};
    wire_send(uploads[3], chunks, strlen(chunks));
    wire_send(uploads[4], zeros, sizeof zeros);
    int departed = wire_request(RAW_UPLOAD("departed", 2), "01");
    AWAIT(scheduler_depth(service->scheduler) == 2 + COUNT(uploads));
    close(departed);
    AWAIT(scheduler_depth(service->scheduler) == 1 + COUNT(uploads));
    EXCHANGE("the only worker is free", "GET " SESSION "/tensors", NULL, 200, "{'n':" TYPE(int64, "[]") "}");
    EACH_ROW (upload, uploads) assert_false(wire_has_reply(*upload));
    puppet_let_go(device);
    wire_expect(running, 200, RESULT(int64, "[]", "4999950000"));
    EACH_ROW (upload, uploads) wire_expect(*upload, 201, NULL);
    EXCHANGE("whole", "GET " SESSION "/tensors/whole?format=raw", NULL, 200, "0123456789abcdef");
    EXCHANGE("chunked", "GET " SESSION "/tensors/chunked?format=raw", NULL, 200, "0123456789abcdef");
}

static void an_upload_waits_for_memory_no_longer_than_its_timeout(void **state) {
    (void)state;
    static const char zeros[50000];
    start("--request-timeout=1");
    int running = run_and_hold("sum(sort(arange(100000) + n))");
    service->memory->limit = service->memory->used;
    EXCHANGE("streaming", RAW_UPLOAD("x", 50000), zeros, 503, PROBLEM(timeout, "waited"),
             "Content-Type: application/octet-stream", .length = sizeof zeros);
    close(running);
}

static void a_large_result_waits_for_its_room_without_a_thread(void **state) {
    (void)state;
    start("--worker-threads=1");
    int running = run_and_hold("sum(sort(arange(100000) + n))");
    service->memory->limit = service->memory->used;
    int large = wire_request(RUN "?format=raw", "ones(600000, `uint8`)");
    AWAIT(scheduler_depth(service->scheduler) == 2);
    EXCHANGE("the only worker is free", "GET " SESSION "/tensors", NULL, 200, "{'n':" TYPE(int64, "[]") "}");
    puppet_let_go(device);
    wire_expect(running, 200, RESULT(int64, "[]", "4999950000"));
    wire_expect(large, 200, "\1*\1");
}

static void an_upload_waits_to_be_transposed_without_a_thread(void **state) {
    (void)state;
    start("--worker-threads=1");
    struct text file = npy_file(1, "|u1", true, "(2, 3)", "adbecf", 6);
    int upload = wire_open("PUT " SESSION "/tensors/x", file.length);
    wire_send(upload, file.data, file.length);
    text_clear(&file);
    puppet_expect_held(device, 1);
    EXCHANGE("the only worker is free", "GET " SESSION "/tensors", NULL, 200, "{'n':" TYPE(int64, "[]") "}");
    puppet_let_go(device);
    wire_expect(upload, 201, TYPE(uint8, "[2,3]"));
    EXCHANGE("in order", "GET " SESSION "/tensors/x?format=raw", NULL, 200, "abcdef");
}

#define AUDIT "astype(max(db), `int64`) + n"
enum { DB_BYTES = 1000000 };

struct contest {
    int reader, writer;
};

/* A reader of db is held on the device, and the plan of an overwrite has run beside it. */
static struct contest overwrite_under_a_reader(char *flag, bool has_room_to_copy) {
    static char zeros[DB_BYTES];
    start_with_streams(2, flag);
    EXCHANGE("db", RAW_UPLOAD("db", 1000000), zeros, 201, NULL, "Content-Type: application/octet-stream",
             .length = sizeof zeros);
    if (!has_room_to_copy) service->memory->limit = DB_BYTES * 3 / 2;
    struct contest wires = {run_and_hold(AUDIT)};
    int free_stream = puppet_batch(device, 0) > 0;
    wires.writer =
        wire_request(RUN, "{'program': 'db = index_copy(db, 5, 1); n += 10', 'store': ['db', 'n']}");
    puppet_expect_held(device, 2);
    puppet_release(device, free_stream, ERR_NONE);
    return wires;
}

static int wait_at_gate(const char *body) {
    struct binding db = {"db"};
    struct session *session = registry_find(&service->default_tenant->sessions, "s", &(struct error){0});
    assert_true(session_read(session, &db, 1, &(struct error){0}));
    session_release(session);
    tensor_release(db.tensor); /* its name keeps it */
    AWAIT(!gate_is_open(db.tensor));
    int wire = wire_request(RUN, body);
    AWAIT(scheduler_depth(service->scheduler) == 3);
    return wire;
}

static void an_overwrite_waits_for_earlier_readers_and_later_ones_wait_for_it(void **state) {
    (void)state;
    struct contest wires = overwrite_under_a_reader("--worker-threads=1", false);
    int later = wait_at_gate(AUDIT);
    EXCHANGE("the only worker is free", "GET " SESSION "/tensors", NULL, 200);
    EXCHANGE("nothing is stored yet", GET_N, NULL, 200, N_IS(0));
    puppet_let_go(device);
    wire_expect(wires.reader, 200, RESULT(int64, "[]", "0"));
    wire_expect(wires.writer, 200, NULL);
    wire_expect(later, 200, RESULT(int64, "[]", "11"));
}

static void an_overwrite_copies_rather_than_wait_for_a_long_reader(void **state) {
    (void)state;
    struct contest wires = overwrite_under_a_reader("--worker-threads=1", true);
    wire_expect(wires.writer, 200, NULL);
    puppet_let_go(device);
    wire_expect(wires.reader, 200, RESULT(int64, "[]", "0"));
    EXCHANGE("the new rows", RUN, AUDIT, 200, RESULT(int64, "[]", "11"));
}

static void an_overwrite_that_is_given_up_opens_the_gate(void **state) {
    (void)state;
    struct contest wires = overwrite_under_a_reader("--worker-threads=1", false);
    int later = wait_at_gate("db[5] + n"); /* short work, which any stream takes */
    close(wires.writer);
    puppet_expect_held(device, 2);
    puppet_let_go(device);
    wire_expect(later, 200, RESULT(int64, "[]", "0"));
    wire_expect(wires.reader, 200, RESULT(int64, "[]", "0"));
}

static void an_overwrite_that_times_out_changes_nothing(void **state) {
    (void)state;
    struct contest wires = overwrite_under_a_reader("--request-timeout=1", false);
    wire_expect(wires.writer, 503, PROBLEM(timeout, ""));
    close(wires.reader);
    puppet_let_go(device);
    EXCHANGE("the old rows", RUN, AUDIT, 200, RESULT(int64, "[]", "0"));
}

static void draining_lets_running_requests_finish(void **state) {
    (void)state;
    start("--drain-timeout=1000");
    int running = run_and_hold(INCREMENT), waiting = queue_for_turn(RUN, INCREMENT);
    embedded_drain();
    AWAIT(status_of("GET /readyz") == 503);
    puppet_let_go(device);
    wire_expect(running, 200, "{'n':" N_IS(1) "}");
    wire_expect(waiting, 200, "{'n':" N_IS(2) "}");
}

static void past_the_drain_timeout_what_has_not_started_is_refused(void **state) {
    (void)state;
    start("--drain-timeout=0");
    int running = run_and_hold("n + 1");
    size_t held = host_share_total(&service->tenants);
    int queued = wire_request(RUN, "n + 2");
    AWAIT(host_share_total(&service->tenants) > held);
    embedded_drain();
    wire_expect(queued, 503, PROBLEM(unavailable, "stopping"));
    puppet_let_go(device);
    wire_expect(running, 200, RESULT(int64, "[]", "1"));
}

static void a_lost_device_fails_requests_and_health_checks(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"a later request", RUN, "n + 2", 503, PROBLEM(unavailable, "injected")},
        {"liveness", "GET /healthz", NULL, 503, PROBLEM(unavailable, "injected")},
        {"readiness", "GET /readyz", NULL, 503, PROBLEM(unavailable, "injected")},
    };
    start("--max-queue=8");
    int running = run_and_hold(INCREMENT);
    puppet_release(device, 0, ERR_UNAVAILABLE);
    wire_expect(running, 503, PROBLEM(unavailable, "injected"));
    EXCHANGE_ALL(rows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(writers_take_turns_and_readers_do_not_wait, stop),
        cmocka_unit_test_teardown(an_explanation_takes_no_turn, stop),
        cmocka_unit_test_teardown(a_reader_keeps_what_is_replaced_under_it, stop),
        cmocka_unit_test_teardown(a_run_that_waits_through_a_swap_takes_the_new_base_whole, stop),
        cmocka_unit_test_teardown(a_deleted_session_takes_no_more_writes, stop),
        cmocka_unit_test_teardown(a_timeout_stores_nothing, stop),
        cmocka_unit_test_teardown(a_failed_or_departed_writer_passes_the_turn_on, stop),
        cmocka_unit_test_teardown(no_worker_serves_a_client_that_has_gone, stop),
        cmocka_unit_test_teardown(uploads_wait_for_working_memory_without_a_thread, stop),
        cmocka_unit_test_teardown(an_upload_waits_for_memory_no_longer_than_its_timeout, stop),
        cmocka_unit_test_teardown(a_large_result_waits_for_its_room_without_a_thread, stop),
        cmocka_unit_test_teardown(an_upload_waits_to_be_transposed_without_a_thread, stop),
        cmocka_unit_test_teardown(an_overwrite_waits_for_earlier_readers_and_later_ones_wait_for_it, stop),
        cmocka_unit_test_teardown(an_overwrite_copies_rather_than_wait_for_a_long_reader, stop),
        cmocka_unit_test_teardown(an_overwrite_that_is_given_up_opens_the_gate, stop),
        cmocka_unit_test_teardown(an_overwrite_that_times_out_changes_nothing, stop),
        cmocka_unit_test_teardown(draining_lets_running_requests_finish, stop),
        cmocka_unit_test_teardown(past_the_drain_timeout_what_has_not_started_is_refused, stop),
        cmocka_unit_test_teardown(a_lost_device_fails_requests_and_health_checks, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
