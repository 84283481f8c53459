/* Connections: too slow, and many at one instant. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/wire.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#define HEALTH "GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
#define HEALTHY "{'status':'ok'}"

/* Well short of the daemon's own 120 s for an idle connection, which would hide a stall. */
static bool stirs_soon(int wire) {
    return poll(&(struct pollfd){wire, POLLIN}, 1, 60000) > 0;
}

static void send_last_request(int wire) {
    static const char request[] = HEALTH "Connection: close\r\n\r\n";
    wire_send(wire, request, strlen(request));
}

/* libmicrohttpd reads events 128 at a time, and its own threads then wait for more before they serve any. */
static void requests_that_arrive_at_one_instant_are_all_answered(void **state) {
    (void)state;
    int wires[128];
    daemon_start("--http-threads 1");
    EACH_ROW (wire, wires) *wire = wire_keep_alive("GET /healthz");
    daemon_signal(SIGSTOP);
    assert_return_code(waitid(P_ALL, 0, &(siginfo_t){0}, WSTOPPED), 0);
    EACH_ROW (wire, wires) send_last_request(*wire);
    daemon_signal(SIGCONT);
    EACH_ROW (wire, wires) {
        assert_true(stirs_soon(*wire));
        wire_expect(*wire, 200, HEALTHY);
    }
}

/* At 20 bytes a second, headers cannot outgrow their buffer before the test's patience ends. */
static bool trickle_fails(int wire) {
    usleep(25000);
    return send(wire, "a", 1, MSG_NOSIGNAL) < 0;
}

#define UPLOAD(name) "PUT " SESSION "/tensors/" name "?dtype=uint8&shape=2097152"

static void slow_requests_are_cut_and_keep_nothing(void **state) {
    (void)state;
    static const char zeros[2 * MIB];
    daemon_start_with_session("");
    EXCHANGE("an old tensor", "PUT " SESSION "/tensors/trickling", "[1]", 201);
    int idle = wire_keep_alive("GET /healthz");
    int ahead = wire_open(UPLOAD("ahead"), sizeof zeros), silent = wire_open(UPLOAD("silent"), sizeof zeros),
        trickling = wire_open(UPLOAD("trickling"), sizeof zeros);
    int bodiless = wire_open(UPLOAD("bodiless"), sizeof zeros);
    int headless = wire_connect(), wordy = wire_keep_alive("GET /healthz");
    wire_send(headless, HEALTH, strlen(HEALTH));
    wire_send(wordy, HEALTH "X: ", strlen(HEALTH "X: "));
    wire_send(ahead, zeros, sizeof zeros - 1);
    wire_send(silent, zeros, KIB);
    wire_send(trickling, zeros, KIB);
    AWAIT(memory_used() == 4 + 3 * sizeof zeros);

    AWAIT(trickle_fails(trickling) + trickle_fails(wordy) == 2);
    assert_true(stirs_soon(silent) && stirs_soon(bodiless) && stirs_soon(headless));
    close(headless);
    close(wordy);
    close(trickling);
    close(silent);
    close(bodiless);
    send_last_request(idle); /* between requests, silence is no transfer */
    wire_expect(idle, 200, HEALTHY);
    wire_send(ahead, zeros, 1); /* its average is still good */
    wire_expect(ahead, 201, TYPE(uint8, "[2097152]"));
    AWAIT(memory_used() == 4 + sizeof zeros);
    EXCHANGE("no part of one", "GET " SESSION "/tensors/silent", NULL, 404);
    EXCHANGE("nor of the other", "GET " SESSION "/tensors/trickling", NULL, 200,
             TENSOR(float32, "[1]", "[1.0]"));
}

/* Reads what is due by now at that rate, so that a pause of this process is made up for. */
static void read_at(int wire, size_t bytes_per_second, double began_at, size_t *taken) {
    static char block[64 * KIB];
    size_t due = (size_t)((clock_now() - began_at) * (double)bytes_per_second);
    if (due <= *taken) return;
    ssize_t got = recv(wire, block, LESSER(due - *taken, sizeof block), MSG_DONTWAIT);
    *taken += (size_t)GREATER(got, 0);
}

#define DOWNLOAD(name) "GET " SESSION "/tensors/" name

/* Each tensor is far more than the sockets' buffers take. */
static void slow_readers_are_cut_and_pin_nothing(void **state) {
    (void)state;
    static char first_part[8 * MIB];
    size_t trickled = 0, steadily_read = 0;
    daemon_start_with_session("");
    EXCHANGE("32 MiB each", "POST " SESSION "/run",
             "{'program': 'x = arange(2**22); kept = -x', 'store': ['x', 'kept']}", 200);
    int cut[] = {wire_request(DOWNLOAD("x?format=npy"), ""), wire_request(DOWNLOAD("x?format=raw"), ""),
                 wire_request(DOWNLOAD("x"), ""), wire_request("POST " SESSION "/run?format=raw", "x + 1")};
    int trickling = cut[0], stalling_later = cut[1], steady = wire_request(DOWNLOAD("kept?format=raw"), "");
    EACH_ROW (wire, cut) AWAIT(wire_has_reply(*wire));
    AWAIT(wire_has_reply(steady));
    EXCHANGE("deleting", "DELETE " SESSION, NULL, 204);
    assert_int_equal(recv(stalling_later, first_part, sizeof first_part, MSG_WAITALL), sizeof first_part);
    double began_at = clock_now();
    while (wire_count_cut(cut, COUNT(cut)) < COUNT(cut)) {
        EXPECT("the idle timeout is not what cuts them", clock_now() - began_at < 100);
        read_at(trickling, 4 * KIB, began_at, &trickled);
        read_at(steady, 48 * KIB, began_at, &steadily_read);
        usleep(10000);
    }
    AWAIT(memory_used() == 32 * MIB);
    for (ssize_t got; (got = read(steady, first_part, sizeof first_part)) > 0;) steadily_read += (size_t)got;
    assert_in_range(steadily_read, 32 * MIB, 32 * MIB + KIB); /* with its headers */
    AWAIT(memory_used() == 0);
    EACH_ROW (wire, cut) close(*wire);
    close(steady);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(requests_that_arrive_at_one_instant_are_all_answered),
        DAEMON_TEST(slow_requests_are_cut_and_keep_nothing),
        DAEMON_TEST(slow_readers_are_cut_and_pin_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
