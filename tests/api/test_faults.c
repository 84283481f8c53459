/* Fails each allocation, compilation and launch of a request in turn, once and then for good. */
#include "proto/fault.h"
#include "tests/api/support/embedded.h"
#include "tests/api/support/files.h"
#include "tests/api/support/wire.h"

#include <sys/socket.h>

#define JOB SESSION "/jobs/j"
#define YIELDS "{'program': 'while x[0] < 5:\\n x += 1\\n yield x\\ny = -x', 'store': 'x'}"
#define HEIR SESSION ":heir"

struct trial {
    const char *line;
    struct text body;
    bool needs_heir, needs_rows;
};

static struct text quoted(const char *body) {
    struct text text = {0};
    put_unquoted(&text, body);
    return text;
}

static struct service *service;

/* Every round starts from the same sessions and from cold caches, so that it takes the same path. */
static void reset(const struct trial *trial) {
    status_of("DELETE /v1/sessions/t");
    status_of("DELETE " HEIR);
    status_of("DELETE " SESSION);
    AWAIT(!service->memory->used && !host_share_total(&service->tenants) &&
          !service->default_tenant->sessions.account->records);
    EXCHANGE("a session", "PUT " SESSION, NULL, 201);
    EXCHANGE("a tensor", "PUT " SESSION "/tensors/x", "[3, 1, 2]", 201);
    EXCHANGE("a program", "PUT " SESSION "/programs/p",
             "{'program': 'x = x * k', 'inputs': {'k': {}}, 'store': 'x'}", 201);
    if (trial->needs_rows)
        EXCHANGE("rows", "POST " SESSION "/run", "{'program': 'db = zeros([256, 64])', 'store': 'db'}", 200);
    if (trial->needs_heir) EXCHANGE("a session on it", "PUT " HEIR, "{'base': 's'}", 201);
    AWAIT(!host_share_total(&service->tenants));
    engine_clear(&service->engine);
    engine_init(&service->engine, service->backend, MAX_CACHE_BYTES);
}

/* All that a client could see of the sessions. */
static struct text observe(void) {
    static const char *const lines[] = {"GET /v1/sessions", "GET " SESSION "/tensors?format=safetensors",
                                        "GET " SESSION "/programs/p", "GET " SESSION "/jobs"};
    struct text all = {0};
    EACH_ROW (line, lines) {
        struct reply reply = client_send((struct http_call){*line});
        text_append(&all, reply.body.data, reply.body.length);
        reply_clear(&reply);
    }
    return all;
}

static bool same(const struct text *a, const struct text *b) {
    return a->length == b->length && !memcmp(a->data, b->data, a->length);
}

/* Returns once the server has answered or hung up. It allocates nothing, since faults may be armed. */
static int send_trial(const struct trial *trial) {
    int wire = wire_open(trial->line, trial->body.length);
    send(wire, trial->body.data, trial->body.length, MSG_NOSIGNAL);
    AWAIT(wire_has_reply(wire) && !service->detached);
    return wire;
}

/* That of its run, for a job and for a stream that ends in an error. */
static struct reply await_outcome(int wire) {
    static const char error_line[] = "{\"error\":{\"status\":";
    struct reply reply = wire_finish(wire);
    const char *error = reply.body.data ? strstr(reply.body.data, error_line) : NULL;
    if (error) reply.status = strtol(error + strlen(error_line), NULL, 10);
    if (reply.status != 202) return reply;
    reply_clear(&reply);
    reply = client_send((struct http_call){"GET " JOB "/result"});
    EXCHANGE("freeing its name", "DELETE " JOB, NULL, 204);
    return reply;
}

/* A profile's times differ from run to run. */
static struct reply finish_trial(int wire) {
    struct reply reply = await_outcome(wire);
    for (char *time = reply.body.data; time && (time = strstr(time, "\"ms\":"));) {
        size_t length = strcspn(time, "}");
        reply.body.length -= length;
        memmove(time, time + length, strlen(time + length) + 1);
    }
    return reply;
}

struct outcome {
    struct reply reply;
    struct text before, after;
};

static void outcome_clear(struct outcome *outcome) {
    reply_clear(&outcome->reply);
    text_clear(&outcome->before);
    text_clear(&outcome->after);
}

/* After a failure nothing has changed and a second try works. Returns whether the fault was reached. */
static bool play_round(const struct trial *trial, const struct outcome *sound, enum fault_kind kind, long nth,
                       bool persist) {
    reset(trial);
    fault_arm(kind, nth, persist);
    int wire = send_trial(trial);
    bool fired = fault_disarm();
    struct outcome got = {finish_trial(wire)};
    if (got.reply.status != sound->reply.status) {
        got.before = observe();
        if (!fired || (got.reply.status && got.reply.status < 500) || !same(&got.before, &sound->before))
            fail_msg("%s, fault %ld of kind %d: %ld %s, with %s", trial->line, nth, kind, got.reply.status,
                     got.reply.body.data, got.before.data);
        reply_clear(&got.reply);
        got.reply = finish_trial(send_trial(trial));
    }
    got.after = observe();
    if (!same(&got.reply.body, &sound->reply.body) || !same(&got.after, &sound->after))
        fail_msg("%s, after fault %ld of kind %d: %s", trial->line, nth, kind, got.reply.body.data);
    outcome_clear(&got);
    return fired;
}

static void sweep(const struct trial *trial) {
    reset(trial);
    struct outcome sound = {.before = observe()};
    sound.reply = finish_trial(send_trial(trial));
    sound.after = observe();
    EXPECT(trial->line, sound.reply.status / 100 == 2);
    long fired = 0;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        for (int persist = 0; persist < 2; persist++)
            for (long nth = 1; play_round(trial, &sound, kind, nth, persist); nth++) fired++;
    EXPECT(trial->line, fired);
    outcome_clear(&sound);
}

static void a_request_that_fails_changes_nothing(void **state) {
    (void)state;
    struct trial trials[] = {
        {"PUT /v1/sessions/t", quoted("{'memory_limit': 100}")},
        {"PUT " SESSION, quoted("{'ttl_seconds': 9000}")},
        {"GET /v1/sessions"},
        {"DELETE " SESSION},
        {"POST " SESSION "/tensors", quoted("{'x': [5], 'y': [true]}")},
        {"PUT " SESSION "/tensors/x", npy_file(1, "|u1", true, "(2, 3)", "abcdef", 6)},
        {"POST " SESSION "/tensors",
         safetensors_file("{'y': {'dtype': 'U8', 'shape': [2], 'data_offsets': [0, 2]}}", "ab", 2)},
        {"GET " SESSION "/tensors/x"},
        {"GET " SESSION "/tensors?format=safetensors"},
        {"DELETE " SESSION "/tensors/x"},
        {"POST " SESSION "/ops/topk", quoted("{'x': 'x', 'k': 2, 'store': ['x', 'i']}")},
        {"POST " SESSION "/run",
         quoted("{'program': 'x = sort(x[x > k])', 'inputs': {'k': 1}, 'store': 'x'}")},
        {"POST " SESSION "/run",
         quoted("{'program': 'b = index_copy(db, 1, 2); db = index_add(db, [5, 5], 1); x += 1',"
                " 'store': ['db', 'x', 'b']}"),
         .needs_rows = true},
        {"POST " SESSION "/run",
         quoted("{'program': 'x = concat([x, v]); sum(x)', 'inputs': {'v': [4, 5]}, 'store': 'x'}")},
        {"POST " SESSION "/run", quoted("{'program': 'x = concat([x, [4]]); sort(x[x > 1])', 'store': 'x'}")},
        {"POST " HEIR "/run",
         quoted("{'program': 'x = concat([x, [4]]); y = x * 2; sum(y)', 'store': ['x', 'y']}"), true},
        {"POST /v1/run?format=raw", quoted("zeros(600000, `int8`)")},
        {"PUT " SESSION "/programs/p", quoted("x + 1")},
        {"PUT " SESSION "/programs/p", onnx_file()},
        {"POST " SESSION "/programs/p/run", quoted("{'inputs': {'k': 2}}")},
        {"POST " SESSION "/programs/p/explain", quoted("{'inputs': {'k': 2}}")},
        {"POST " SESSION "/explain",
         quoted("{'program': 'sort(x[x > y])', 'inputs': {'y': {'shape': [3]}}}")},
        {"POST " SESSION "/explain?profile=true", quoted("{'program': 'x = x[x > 1]', 'store': 'x'}")},
        {"GET " SESSION "/programs"},
        {"POST " SESSION "/run", quoted(YIELDS)},
        {"PUT " JOB, quoted(YIELDS)},
        {"PUT " JOB, quoted("{'stored': 'p', 'inputs': {'k': 2}}")},
        {"GET /v2/models/s.p"},
        {"POST /v2/repository/index"},
        {"POST /v2/models/s.p/infer",
         quoted("{'id': 'a', 'inputs': [{'name': 'k', 'datatype': 'INT8', 'shape': [1], 'data': [2]}]}")},
        {"DELETE " SESSION "/programs/p"},
        {"PUT /v1/sessions/t", quoted("{'base': 's'}")},
        {"PUT " HEIR, quoted("{'base': null, 'ttl_seconds': 9000}"), true},
        {"POST " HEIR "/programs/p/run", quoted("{'inputs': {'k': 2}}"), true},
        {"GET /v2/models/s:heir.p/ready", .needs_heir = true},
        {"DELETE " HEIR, .needs_heir = true},
    };
    struct error err;
    service = embedded_start(cpu_backend_open(&(struct backend_options){1, 1}, &err), "--worker-threads=1");
    EACH_ROW (trial, trials) {
        sweep(trial);
        text_clear(&trial->body);
    }
    embedded_stop();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_request_that_fails_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
