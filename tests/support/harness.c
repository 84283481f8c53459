#include "tests/support/harness.h"

#include "kernels/ops/ops.h"
#include "proto/document.h"
#include "proto/machine.h"
#include "tests/support/testing.h"

#include <assert.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

struct harness *harness_open(bool gpu) {
    struct backend_options options = {
        .streams = 1, .threads = gpu ? machine_cores() : GREATER(LESSER(machine_cores(), 4), 2)};
    struct error err;
    document_setup();
    if (!ops_load(&err)) errx(EXIT_FAILURE, "%s", err.message);
    struct backend *backend = (gpu ? cuda_backend_load : cpu_backend_open)(&options, &err);
    if (!backend && gpu && !getenv("TENSORD_REQUIRE_GPU"))
        errx(EXIT_SKIPPED, "[  SKIPPED ] no GPU: %s", err.message);
    if (!backend) errx(EXIT_FAILURE, "%s", err.message);

    struct harness *harness = must_alloc(1, sizeof *harness);
    *harness = (struct harness){backend, .stream_lock = PTHREAD_MUTEX_INITIALIZER};
    for (int unfused = 0; unfused < 2; unfused++) {
        engine_init(&harness->engines[unfused], backend, MAX_CACHE_BYTES);
        harness->engines[unfused].unfused = unfused;
        harness->engines[unfused].verifies = true;
    }
    return harness;
}

struct harness *harness_open_without(const char *word) {
    struct harness *harness = harness_open(false);
    struct target *target = &harness->backend->target;
    for (int all = 0, kept = 0; target->implementations[all]; all++) {
        assert(kept < MAX_TEST_ROUTINES - 1);
        if (!strstr(target->implementations[all]->routine, word))
            harness->implementations[kept++] = target->implementations[all];
    }
    target->implementations = harness->implementations;
    return harness;
}

void harness_close(struct harness *harness) {
    if (!harness) return;
    for (int unfused = 0; unfused < 2; unfused++) engine_clear(&harness->engines[unfused]);
    harness->backend->vtable->destroy(harness->backend);
    free(harness);
}

bool harness_wants_gpu(int argc, char **argv) {
    if (argc > 3 || (argc > 1 && strcmp(argv[1], "gpu") != 0))
        errx(EXIT_FAILURE, "usage: %s [gpu [PATTERN]]", argv[0]);
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    return argc > 1;
}

void test_request_add(struct test_request *request, const char *name, struct test_tensor tensor,
                      bool stored) {
    assert(request->count < MAX_TEST_INPUTS);
    struct test_input *input = &request->inputs[request->count++];
    *input = (struct test_input){.tensor = tensor, .stored = stored};
    snprintf(input->name, sizeof input->name, "%.*s", (int)strcspn(name, " ="), name);
}

struct test_request test_request_parse(const char *text) {
    struct test_request request = {0};
    while (text && *text) {
        const char *value = json_skip_space(strchr(text, '=') + 1);
        bool stored = !strncmp(value, "stored ", strlen("stored "));
        struct test_tensor tensor;
        const char *end = test_tensor_parse(stored ? value + strlen("stored ") : value, &tensor);
        test_request_add(&request, text, tensor, stored);
        text = json_skip_space(end + (*end == ';'));
    }
    return request;
}

void test_request_clear(struct test_request *request) {
    while (request->count) test_tensor_clear(&request->inputs[--request->count].tensor);
}

void test_reply_clear(struct test_reply *reply) {
    while (reply->count) test_tensor_clear(&reply->results[--reply->count].tensor);
}
