/* The limit on connections: who is refused, and who gives way. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/operator.h"
#include "tests/api/support/wire.h"

#include <sys/resource.h>

#define INFO "GET /v1/info"
#define FULL PROBLEM(overloaded, "limit of 4 connections")
#define SEVEN RESULT(int64, "[]", "7")

/* A request whose one byte of body has yet to come, once the daemon has let it in. */
static int park(void) {
    int wire = wire_open_with("POST /v1/run", 1, "Expect: 100-continue\r\n");
    wire_await(wire, "HTTP/1.1 100 *\r\n\r\n");
    return wire;
}

static void unpark(int wire) {
    wire_send(wire, "7", 1);
    wire_expect(wire, 200, SEVEN);
}

static void expect_full(void) {
    client_close();
    EXCHANGE("one more", "POST /v1/run", "1", 503, FULL, NULL, "Retry-After: 1");
    EXCHANGE("liveness", "GET /healthz", NULL, 200);
    client_close();
    EXCHANGE("readiness", "GET /readyz", NULL, 200);
}

static void past_the_limit_only_health_checks_are_served(void **state) {
    (void)state;
    int wires[4];
    daemon_start("--max-connections 4 --http-threads 2");
    EACH_ROW (wire, wires) *wire = park();
    for (int i = 0; i < 50; i++) expect_full();
    EACH_ROW (wire, wires) unpark(*wire);
    AWAIT(status_of(INFO) == 200);
}

static void the_longest_idle_connection_gives_way(void **state) {
    (void)state;
    daemon_start("--max-connections 4 --http-threads 1");
    int busy = park(), used_again = wire_keep_alive(INFO), longest_idle = wire_keep_alive(INFO),
        idle = wire_keep_alive(INFO);
    wire_ask(used_again, INFO);
    AWAIT(status_of(INFO) == 200);
    AWAIT(wire_was_cut(longest_idle));
    wire_ask(used_again, INFO);
    wire_ask(idle, INFO);
    unpark(busy);
    assert_true(metric_value("tensord_connections_displaced_total") == 1);
    close(used_again), close(longest_idle), close(idle);
}

static void a_tenant_gets_its_share_from_one_that_has_more(void **state) {
    (void)state;
    int hers[4], his[2], cut = 0;
    daemon_start(keys_flag(BOTH_KEYS, "--max-connections 4 --http-threads 2"));
    client_use_key(ALICE);
    EACH_ROW (wire, hers) *wire = park();
    expect_full();
    client_use_key(BOB);
    EACH_ROW (wire, his) *wire = park();
    expect_full();
    client_use_key(ALICE);
    expect_full();
    EACH_ROW (wire, his) unpark(*wire);
    EACH_ROW (wire, hers) {
        if (wire_was_cut(*wire))
            cut++, close(*wire);
        else
            unpark(*wire);
    }
    assert_int_equal(cut, 2);
}

static void strangers_displace_only_each_other(void **state) {
    (void)state;
    static const char *const openings[] = {
        "", "GET /hea", "GET /healthz HTTP/1.1\r\nHost: l",
        "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
        "PUT /v1/sessions/s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer guesswork\r\nContent-Length: 9\r\n\r\n"};
    int strangers[200];
    daemon_start(keys_flag(BOTH_KEYS, "--max-connections 4 --http-threads 2"));
    client_use_key(ALICE);
    int idle = wire_keep_alive(INFO);
    for (size_t i = 0; i < COUNT(strangers); i++) {
        const char *opening = openings[i % COUNT(openings)];
        strangers[i] = wire_connect();
        send(strangers[i], opening, strlen(opening), MSG_NOSIGNAL);
    }
    /* Of the 20 places, one is hers. */
    AWAIT((wire_ask(idle, INFO), wire_count_cut(strangers, COUNT(strangers)) == COUNT(strangers) - 19));
    client_use_key(BOB);
    EXCHANGE("a health check", "GET /healthz", NULL, 200);
    EXCHANGE("a tenant", "POST /v1/run", "7", 200, SEVEN);
    assert_true(metric_value("tensord_connections") == 20);
    EACH_ROW (wire, strangers) close(*wire);
    AWAIT(metric_value("tensord_connections") == 2);
    close(idle);
}

/* It comes last, since this process cannot raise its limit again. */
static void the_limit_stays_within_the_open_files(void **state) {
    (void)state;
    int strangers[380];
    assert_return_code(setrlimit(RLIMIT_NOFILE, &(struct rlimit){400, 400}), 0);
    daemon_start_logged("--http-threads 1");
    EXPECT(daemon_log(), pattern_matches("*open files lowers --max-connections*224*", daemon_log()));
    EACH_ROW (wire, strangers) *wire = wire_connect();
    EXCHANGE("as reported", INFO, NULL, 200, "*'connections':224*");
    EACH_ROW (wire, strangers) close(*wire);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(past_the_limit_only_health_checks_are_served),
        DAEMON_TEST(the_longest_idle_connection_gives_way),
        DAEMON_TEST(a_tenant_gets_its_share_from_one_that_has_more),
        DAEMON_TEST(strangers_displace_only_each_other),
        DAEMON_TEST(the_limit_stays_within_the_open_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
