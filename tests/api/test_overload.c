/* A queue that would keep a newcomer waiting too long refuses it, and serves all that it has admitted. */
#include "tests/api/support/embedded.h"
#include "tests/api/support/puppet.h"
#include "tests/api/support/wire.h"

#include <stdio.h>

#define ALONE "{'program': 'x + 1', 'inputs': {'x': [1]}, 'batch': false}"
#define TOGETHER "{'program': 'x + 1', 'inputs': {'x': [1]}}"
#define TWO "*[2.0]*"
enum { MOST_WIRES = 200 };

static struct service *service;
static struct backend *device;
static int wires[MOST_WIRES], wire_count;

/* With one stream, on which each batch is expected to take that long. */
static void start(double batch_seconds, char *flag) {
    device = puppet_open(1, batch_seconds);
    service = embedded_start(device, flag);
    wire_count = 0;
    EXCHANGE("a session", "PUT " SESSION, NULL, 201);
}

static int stop(void **state) {
    (void)state;
    puppet_let_go(device);
    for (int i = 0; i < wire_count; i++) wire_expect(wires[i], 200, TWO);
    embedded_stop();
    return 0;
}

/* Returns whether it was let into the queue for the device. */
static bool offer(const char *line, const char *body) {
    int before = scheduler_depth(service->scheduler), wire = wire_request(line, body);
    AWAIT(wire_has_reply(wire) || scheduler_depth(service->scheduler) > before);
    assert_int_equal(status_of("GET /healthz"), 200); /* so the one HTTP thread has handed it over */
    puppet_expect_held(device, 1);
    if (scheduler_depth(service->scheduler) > before) return wires[wire_count++] = wire, true;
    wire_expect(wire, 503, PROBLEM(overloaded, "queue for the device*limit of"));
    return false;
}

static int count_admitted(const char *body) {
    while (wire_count < 100 && offer("POST " SESSION "/run", body)) {
    }
    return wire_count;
}

static void the_queue_is_as_long_as_its_work_allows(void **state) {
    static const struct {
        const char *label, *body;
        char *flag;
        double batch_seconds;
        int admitted; /* of 100, with the one that runs */
    } rows[] = {
        {"2 s of work by default", ALONE, "--streams=1", 0.0399, 52},
        {"the flag", ALONE, "--max-queue-wait=3", 0.0399, 77},
        {"no bound", ALONE, "--max-queue-wait=0", 1, 100},
        {"a few, however long they take", ALONE, "--streams=1", 10, 33},
        {"a batch counts once", TOGETHER, "--streams=1", 1, 100},
        {"but many batches add up", TOGETHER, "--max-batch=20", 0.9, 42},
        {"short work", ALONE, "--max-queue-wait=0.0001", 100e-6, 100},
    };
    EACH_ROW (row, rows) {
        start(row->batch_seconds, row->flag);
        int admitted = count_admitted(row->body);
        stop(state);
        if (admitted != row->admitted) fail_msg("%s: %d were admitted", row->label, admitted);
    }
}

static void a_flood_from_one_session_does_not_refuse_another(void **state) {
    (void)state;
    start(0.1, "--streams=1");
    assert_int_equal(count_admitted(ALONE), 33);
    for (int i = 0; i < 5; i++) assert_true(offer("POST /v1/run", ALONE));
    assert_false(offer("POST " SESSION "/run", ALONE));
}

static bool offer_in_new_session(int number, const char *body) {
    char line[64];
    snprintf(line, sizeof line, "PUT " SESSION "%d", number);
    EXCHANGE("a session", line, NULL, 201);
    snprintf(line, sizeof line, "POST " SESSION "%d/run", number);
    return offer(line, body);
}

static void many_sessions_are_no_way_around_it(void **state) {
    (void)state;
    start(0.1, "--streams=1");
    for (int i = 0; i <= 33; i++) assert_int_equal(offer_in_new_session(i, ALONE), i < 33);
}

static void a_batch_that_sessions_share_counts_once(void **state) {
    (void)state;
    start(0.9, "--max-batch=20");
    for (int i = 0; i <= 42; i++) assert_int_equal(offer_in_new_session(i, TOGETHER), i < 42);
}

/* A slower machine only makes the batches look longer still. */
static void the_device_corrects_a_low_estimate(void **state) {
    (void)state;
    start(0.001, "--max-queue-wait=0.2");
    assert_int_equal(count_admitted(ALONE), 100);
    for (int i = 0; i < 3; i++) {
        usleep(20000);
        puppet_release(device, 0, ERR_NONE);
        puppet_expect_held(device, 1);
    }
    assert_false(offer("POST " SESSION "/run", ALONE));
}

static void writers_are_refused_when_turns_are_slow(void **state) {
    (void)state;
    static const char store[] =
        "{'program': 'y = x + 1', 'inputs': {'x': [1]}, 'store': 'y', 'outputs': 'y'}";
    start(1e-6, "--max-queue-wait=0.02");
    while (wire_count < 40) wires[wire_count++] = wire_request("POST " SESSION "/run", store);
    AWAIT(service->default_tenant->waiting_turns == 39);
    for (int i = 0; i < 3; i++) {
        puppet_expect_held(device, 1);
        usleep(5000);
        puppet_release(device, 0, ERR_NONE);
    }
    puppet_expect_held(device, 1);
    EXCHANGE("a writer", "POST " SESSION "/run", store, 503, PROBLEM(overloaded, "storing in this session"));
}

static atomic_int chores_allowed, chores_started;

static void do_chore(struct task *task) {
    (void)task;
    for (int nth = chores_started++; nth >= chores_allowed;) usleep(1000);
    usleep(5000);
}

static void new_programs_are_refused_when_the_workers_are_behind(void **state) {
    (void)state;
    static struct task chores[50];
    setenv("TENSORD_MAX_QUEUE_WAIT", "0.02", true);
    start(1e-6, "--worker-threads=1");
    unsetenv("TENSORD_MAX_QUEUE_WAIT");
    puppet_let_go(device);
    EXCHANGE("a program", "POST /v1/run", ALONE, 200, TWO);
    EACH_ROW (chore, chores) {
        chore->run = do_chore;
        workers_submit(service->workers, &service->default_tenant->tasks, chore);
    }
    chores_allowed = 3;
    AWAIT(chores_started == 4);
    bool as_expected =
        exchange_holds(
            &(struct exchange){"a new one", "POST /v1/run", "2", 503, PROBLEM(overloaded, "planning")}) &&
        exchange_holds(&(struct exchange){"the known one needs no worker", "POST /v1/run", ALONE, 200, TWO});
    chores_allowed = COUNT(chores);
    assert_true(as_expected);
    AWAIT(chores_started == COUNT(chores));
    EXCHANGE("afterwards", "POST /v1/run", "2", 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_queue_is_as_long_as_its_work_allows),
        cmocka_unit_test_teardown(a_flood_from_one_session_does_not_refuse_another, stop),
        cmocka_unit_test_teardown(many_sessions_are_no_way_around_it, stop),
        cmocka_unit_test_teardown(a_batch_that_sessions_share_counts_once, stop),
        cmocka_unit_test_teardown(the_device_corrects_a_low_estimate, stop),
        cmocka_unit_test_teardown(writers_are_refused_when_turns_are_slow, stop),
        cmocka_unit_test_teardown(new_programs_are_refused_when_the_workers_are_behind, stop),
    };
    setenv("TENSORD_HTTP_THREADS", "1", true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
