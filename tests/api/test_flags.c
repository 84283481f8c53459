/* Flags, their environment variables, and starting up. */
#include "tests/api/support/daemon.h"

#include <stdio.h>
#include <stdlib.h>

static void expect_run(const char *flags, int status, const char *pattern) {
    struct text output = {0};
    text_put(&output, "");
    int got = daemon_run(flags, &output);
    if (got != status || !pattern_matches(pattern, output.data))
        fail_msg("%s: status %d and \"%s\", not %d and \"%s\"", flags, got, output.data, status, pattern);
    text_clear(&output);
}

static void command_lines_end_with_a_status_and_a_reason(void **state) {
    (void)state;
    static const struct {
        const char *flags;
        int status;
        const char *output;
    } rows[] = {
        {"--help", 0, "Usage: tensord*--memory-limit SIZE*"},
        {"--version", 0, "tensord " TENSORD_VERSION},
        {"--device cpu", 0, "tensord listening on http://127.0.0.1:*\ndevice: cpu*"},
        {"--device cpu --memory-limit=1.5GiB", 0, "*1536 MiB"},
        {"--device auto", 0, "*listening on*device: *"},
        {"--colour", 2, "*`--colour` is not a flag*"},
        {"serve", 2, "*`serve` is not a flag*"},
        {"--streams", 2, "*`--streams` needs a value"},
        {"--streams 0", 2, "*--streams needs a whole number*"},
        {"--streams 2.5", 2, "*--streams needs a whole number*"},
        {"--memory-limit 8GB", 2, "*--memory-limit needs*GiB*`8GB`"},
        {"--memory-limit -1", 2, "*--memory-limit needs*"},
        {"--session-ttl 5m", 2, "*--session-ttl needs a number of seconds*"},
        {"--device gpu", 2, "*auto, cpu or cuda:N*"},
        {"--device cuda:999", 1, "tensord: *"},
        {"--device cpu --listen 8642", 2, "*HOST:PORT*"},
        {"--device cpu --listen 127.0.0.1:65536", 2, "*HOST:PORT*"},
        {"--device cpu --listen 0.0.0.0:0", 2, "*beyond loopback*"},
    };
    EACH_ROW (row, rows) expect_run(row->flags, row->status, row->output);
}

static void a_flag_beats_its_variable_which_beats_the_default(void **state) {
    (void)state;
    setenv("TENSORD_MAX_BATCH", "7", 1);
    setenv("TENSORD_MAX_QUEUE", "8", 1);
    setenv("TENSORD_MAX_SESSIONS", "", 1);
    daemon_start("--max-queue 9 --memory-limit 3MiB");
    EXCHANGE("limits", "GET /v1/info", NULL, 200,
             "*'limit':3145728}*'batch':7,'queue':9,'queue_wait_seconds':2*,'sessions':10000,*");
    setenv("TENSORD_MAX_BATCH", "many", 1);
    expect_run("", 2, "*max-batch*`many`");
    unsetenv("TENSORD_MAX_BATCH");
    unsetenv("TENSORD_MAX_QUEUE");
}

static void it_tells_its_device_and_keeps_its_port(void **state) {
    (void)state;
    const char *device = getenv("TENSORD_TEST_DEVICE");
    char flags[96];
    daemon_start("");
    EXCHANGE("the device", "GET /v1/info", NULL, 200,
             device && !strncmp(device, "cuda", 4) ? "*'kind':'cuda'*" : "*'kind':'cpu'*");
    EXCHANGE("liveness", "GET /healthz", NULL, 200);
    EXCHANGE("readiness", "GET /readyz", NULL, 200);
    snprintf(flags, sizeof flags, "--device cpu --listen %s", client_url() + strlen("http://"));
    expect_run(flags, 1, "*cannot listen on*in use");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(command_lines_end_with_a_status_and_a_reason),
        DAEMON_TEST(a_flag_beats_its_variable_which_beats_the_default),
        DAEMON_TEST(it_tells_its_device_and_keeps_its_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
