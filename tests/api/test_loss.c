/* A daemon's whole life on a thread of this process, with a device that the test can lose. */
#include "server/lifecycle.h"
#include "tests/api/support/puppet.h"
#include "tests/api/support/state_folder.h"
#include "tests/api/support/wire.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#define RUN "POST " SESSION "/run"
#define X SESSION "/tensors/x"
#define X_IS(value) TENSOR(int64, "[]", #value)
#define LOST PROBLEM(unavailable, "an injected failure")

static struct backend *device;
static const struct backend_vtable *sound;
static atomic_bool broken;
static struct config config;
static pthread_t life;
static int exit_status;

static bool is_sound(struct error *err) {
    return !broken || error_set(err, ERR_UNAVAILABLE, "an injected failure");
}

static bool frail_alloc(struct backend *backend, size_t bytes, void **address, struct error *err) {
    return is_sound(err) && sound->alloc(backend, bytes, address, err);
}

static bool frail_read(struct backend *backend, void *to, const void *from, size_t bytes, struct error *err) {
    return is_sound(err) && sound->read(backend, to, from, bytes, err);
}

static void open_frail_device(void) {
    static struct backend_vtable frail;
    device = puppet_open(1, 1e-6);
    frail = *(sound = device->vtable);
    frail.alloc = frail_alloc;
    frail.read = frail_read;
    device->vtable = &frail;
    broken = false;
}

/* A bound socket keeps its port from others, but lets the daemon listen there. */
static int reserve_port(int *port) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(holder, 0);
    assert_return_code(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    assert_return_code(bind(holder, (struct sockaddr *)&address, sizeof address), 0);
    assert_return_code(getsockname(holder, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    *port = ntohs(address.sin_port);
    return holder;
}

static void *live(void *unused) {
    lifecycle_catch_signals();
    exit_status = lifecycle_run(&config, device);
    return unused;
}

static void begin_life(void) {
    static char url[64];
    struct error err;
    int port, holder = reserve_port(&port);
    snprintf(url, sizeof url, "http://127.0.0.1:%d", port);
    char *flags[] = {"tensord", "--listen", url + strlen("http://"), (char *)state_flags("")};
    EXPECT(err.message, config_read(&config, COUNT(flags), flags, &err));
    open_frail_device();
    assert_int_equal(pthread_create(&life, NULL, live, NULL), 0);
    client_aim(url);
    AWAIT(status_of("GET /healthz") == 200);
    close(holder);
}

static int await_end(void) {
    client_close();
    assert_int_equal(pthread_join(life, NULL), 0);
    return exit_status;
}

/* Saves x = 1, then changes it and adds a session, so that a clean stop would have two to save. */
static struct text begin_with_unsaved_changes(void) {
    begin_life();
    AWAIT(status_of("GET /readyz") == 200);
    EXCHANGE("a session", "PUT " SESSION, NULL, 201);
    EXCHANGE("x", "PUT " X, X_IS(1), 201);
    EXCHANGE("saving", "POST " SESSION "/save", NULL, 204);
    EXCHANGE("a change", "PUT " X, X_IS(2), 200);
    EXCHANGE("an empty session", "PUT /v1/sessions/empty", NULL, 201);
    return state_read(SAVED("s"));
}

static bool metrics_show(const char *line) {
    struct reply reply = client_send((struct http_call){"GET /metrics"});
    bool shown = strstr(reply.body.data, line);
    reply_clear(&reply);
    return shown;
}

/* A daemon that has lost its device stops listening once no request is open, so this keeps one open. */
static int linger(void) {
    int wire = wire_open("POST /v1/run", 2);
    wire_send(wire, "1", 1);
    AWAIT(!metrics_show("\ntensord_host_memory_used_bytes 0\n"));
    return wire;
}

static void expect_red_health_and_failure(int lingering, struct text *save) {
    EXCHANGE("health", "GET /healthz", NULL, 503, LOST);
    EXCHANGE("readiness", "GET /readyz", NULL, 503, LOST);
    EXCHANGE("a new request", "GET " X, NULL, 503, LOST);
    EXCHANGE("saving", "POST " SESSION "/save", NULL, 503, LOST);
    close(lingering);
    assert_int_equal(await_end(), EXIT_FAILURE);
    assert_true(state_holds(SAVED("s"), save));
    assert_int_equal(state_count(SAVED("*")), 1);
    assert_int_equal(state_count("default/.unfinished-*"), 0);
    text_clear(save);
}

static void a_loss_under_a_kernel_fails_all_who_wait(void **state) {
    (void)state;
    struct text save = begin_with_unsaved_changes();
    int lingering = linger(), running = wire_request(RUN, "{'program': 'x += 1', 'store': 'x'}");
    puppet_expect_held(device, 1);
    int queued = wire_request(RUN, "x * 2"),
        writer = wire_request(RUN, "{'program': 'x += 2', 'store': 'x'}");
    AWAIT(metrics_show("\ntensord_queue_depth 2\n") && metrics_show("\ntensord_waiting_stores 1\n"));
    puppet_release(device, 0, ERR_UNAVAILABLE);
    wire_expect(running, 503, LOST);
    wire_expect(queued, 503, LOST);
    wire_expect(writer, 503, LOST);
    expect_red_health_and_failure(lingering, &save);
}

static void a_loss_is_noticed_without_a_kernel(void **state) {
    (void)state;
    struct text save = begin_with_unsaved_changes();
    int lingering = linger();
    broken = true;
    EXCHANGE("a save that cannot read", "POST " SESSION "/save", NULL, 503, LOST);
    AWAIT(status_of("GET /healthz") == 503);
    expect_red_health_and_failure(lingering, &save);
}

static void it_is_alive_but_not_ready_while_it_restores(void **state) {
    (void)state;
    assert_return_code(mkfifo(state_path(SAVED("slow")), 0600), 0); /* opening it waits for a writer */
    begin_life();
    EXCHANGE("readiness", "GET /readyz", NULL, 503, PROBLEM(unavailable, "restoring"));
    EXCHANGE("a request", "PUT " SESSION, NULL, 503, PROBLEM(unavailable, "restoring"));
    assert_return_code(close(open(state_path(SAVED("slow")), O_WRONLY | O_CLOEXEC)), 0);
    AWAIT(status_of("GET /readyz") == 200);
    assert_return_code(raise(SIGTERM), 0);
    assert_int_equal(await_end(), EXIT_SUCCESS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STATE_TEST(a_loss_under_a_kernel_fails_all_who_wait),
        STATE_TEST(a_loss_is_noticed_without_a_kernel),
        STATE_TEST(it_is_alive_but_not_ready_while_it_restores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
