/* Who shares a batch: the whole server in this process, on a device that is held until all have queued. */
#include "tests/api/support/embedded.h"
#include "tests/api/support/operator.h"
#include "tests/api/support/puppet.h"
#include "tests/api/support/wire.h"

#include <math.h>

#define RUN "POST " SESSION "/run"
#define APPEND(rows) "{'program': 'db = concat([db, ones([" #rows ", 256])])', 'store': 'db'}"
enum { USERS = 4 };

static struct service *service;
static struct backend *device;
static int blocker, queued;

static void start(char *flag) {
    device = puppet_open(1, 1e-6);
    service = embedded_start(device, flag);
    puppet_let_go(device);
}

static int stop(void **state) {
    (void)state;
    puppet_hold_plans(device, false);
    puppet_let_go(device);
    embedded_stop();
    return 0;
}

static int jobs(void) {
    int count = 0;
    for (struct tenant *tenant = service->tenants.first; tenant; tenant = tenant->next)
        count += tenant->sessions.account->jobs;
    return count;
}

static void hold_device(void) {
    AWAIT(!jobs());
    puppet_hold_again(device);
    blocker = wire_request("POST /v1/run", "arange(3)");
    puppet_expect_held(device, 1);
    queued = 1;
}

static int queue(const char *line, const char *body) {
    int wire = wire_request(line, body);
    queued++;
    AWAIT(jobs() == queued || wire_has_reply(wire));
    return wire;
}

static void free_device(void) {
    puppet_let_go(device);
    wire_expect(blocker, 200, "*");
}

static struct reply finish_in_batch(int wire, const char *pattern, int batch) {
    struct reply reply = wire_finish(wire);
    assert_true(
        reply_is(&reply, &(struct exchange){"in a batch", "POST", NULL, 200, pattern,
                                            .reply_header = formatted("Tensord-Batch-Size: %d", batch)}));
    return reply;
}

static void expect_in_batch(int wire, const char *pattern, int batch) {
    struct reply reply = finish_in_batch(wire, pattern, batch);
    reply_clear(&reply);
}

static const char *user(const char *method, int number, const char *rest) {
    return formatted("%s " SESSION ":%d%s", method, number, rest);
}

#define LOOK_UP "POST " SESSION "/programs/look_up/run"

static void store_look_up(void) {
    EXCHANGE("a session", "PUT " SESSION, NULL, 201);
    EXCHANGE(
        "a program", "PUT " SESSION "/programs/look_up",
        "{'program': 'x[i] + sum(x) * x', 'inputs': {'x': {'dtype': 'float32', 'shape': [-1]}, 'i': {'shape': [1]}}}",
        201);
}

static void lengths_share_a_batch_and_a_bad_index_fails_alone(void **state) {
    (void)state;
    start("--max-queue=16");
    store_look_up();
    hold_device();
    int two = queue(LOOK_UP, "{'inputs': {'x': [1, 2], 'i': [-1]}}"),
        spoiled = queue(LOOK_UP, "{'inputs': {'x': [NaN, NaN, NaN, NaN, NaN], 'i': [0]}}"),
        in_padding = queue(LOOK_UP, "{'inputs': {'x': [1, 2, 3], 'i': [3]}}"),
        four = queue(LOOK_UP, "{'inputs': {'x': [1, 2, 3, 4], 'i': [2]}}");
    free_device();
    expect_in_batch(two, RESULT(float32, "[2]", "[5.0,8.0]"), 4);
    expect_in_batch(spoiled, "*'shape':[5]*", 4);
    wire_expect(in_padding, 422, PROBLEM_AT(index_out_of_range, "index 3 * 3", 1, 2));
    expect_in_batch(four, RESULT(float32, "[4]", "[13.0,23.0,33.0,43.0]"), 4);
}

static void tenants_never_share_a_batch(void **state) {
    static const char *const keys[] = {ALICE, BOB, ALICE};
    int wires[COUNT(keys)];
    (void)state;
    start(keys_flag(BOTH_KEYS, ""));
    for (int i = 0; i < 2; i++) client_use_key(keys[i]), store_look_up();
    hold_device();
    for (int i = 0; i < 3; i++) {
        client_use_key(keys[i]);
        wires[i] = queue(LOOK_UP, formatted("{'inputs': {'x': [1, 2%s], 'i': [0]}}", i ? ", 0" : ""));
    }
    free_device();
    for (int i = 0; i < 3; i++) expect_in_batch(wires[i], "*[4.0,7.0*", i == 1 ? 1 : 2);
}

/* One layer with two heads of width 8. Its caches grow along the axis that the form says. */
#define PROJECTIONS \
    "x = table[token] + sin(arange(16) * astype(%s, `float32`)); q = x @ wq; k = x @ wk; v = x @ wv;"
#define POSITIONS_FIRST                                                                               \
    "keys = concat([keys, reshape(k, [1, 2, 8])]); values = concat([values, reshape(v, [1, 2, 8])]);" \
    "k = transpose(keys, [1, 0, 2]); v = transpose(values, [1, 0, 2]); q = reshape(q, [2, 1, 8]);"
#define HEADS_FIRST                                                                                         \
    "keys = concat([keys, reshape(k, [2, 1, 8])], 1); values = concat([values, reshape(v, [2, 1, 8])], 1);" \
    "k = keys; v = values; q = reshape(q, [2, 1, 8]);"
#define AS_THE_OP "y = sum(attention(q, k, v, causal=True) * arange(8))"
#define WRITTEN_OUT "y = sum(softmax(q @ k.mT / sqrt(8)) @ v * arange(8))"

static const struct decoder {
    const char *cache, *position, *layer;
} decoders[] = {
    {"[%d, 2, 8]", "keys.shape[0]", POSITIONS_FIRST AS_THE_OP},
    {"[%d, 2, 8]", "keys.shape[0]", POSITIONS_FIRST WRITTEN_OUT},
    {"[2, %d, 8]", "keys.shape[1]", HEADS_FIRST AS_THE_OP},
    {"[2, %d, 8]", "keys.shape[1]", HEADS_FIRST WRITTEN_OUT},
};

static void store_decoder(const struct decoder *decoder) {
    EXCHANGE("a base", "PUT " SESSION, NULL, 201);
    EXCHANGE("weights", RUN,
             "{'program': 'table = random_normal([5000, 16], 1); w = random_normal([3, 16, 16], 2) / 4;"
             " wq, wk, wv = w[0], w[1], w[2]', 'store': ['table', 'wq', 'wk', 'wv']}",
             200);
    EXCHANGE("a step", "PUT " SESSION "/programs/step",
             formatted("{'program': '" PROJECTIONS "%s', 'store': ['keys', 'values'], 'outputs': 'y',"
                       " 'inputs': {'token': {'shape': [1]}}}",
                       decoder->position, decoder->layer),
             201);
}

/* Each user has a twin, USERS further on, who takes the same steps alone. */
static void add_users(const struct decoder *decoder) {
    for (int i = 0; i < 2 * USERS; i++) {
        EXCHANGE("a user", user("PUT", i, ""), "{'base': 's'}", 201);
        EXCHANGE("its caches", user("POST", i, "/run"),
                 formatted("{'program': 'keys = random_normal(%s, %d); values = cos(keys)',"
                           " 'store': ['keys', 'values']}",
                           formatted(decoder->cache, 18 + 2 * (i % USERS)), i % USERS),
                 200);
    }
}

static double take_number(struct reply reply, const char *name) {
    json_t *all = json_loads(reply.body.data, 0, NULL);
    double number = NAN;
    EXPECT(reply.body.data, !json_unpack(all, "{s{sF}}", name, "data", &number));
    json_decref(all);
    reply_clear(&reply);
    return number;
}

static void expect_like_twin(int number, double got, const char *path, const char *body, const char *name) {
    double want = take_number(wire_finish(wire_request(user("POST", USERS + number, path), body)), name);
    if (!(fabs(got - want) < 1e-3))
        fail_msg("user %d has %g for %s, and its twin %g", number, got, name, want);
}

static const char *step(int number, int round, bool alone) {
    return formatted("{'inputs': {'token': [%d]}, 'batch': %s}", 100 * number + round,
                     alone ? "false" : "true");
}

/* In each round one user has a bad token. At first the plans have yet to learn what varies. */
static void decode_together(int round) {
    int wires[USERS], mistaken = round % USERS;
    hold_device();
    for (int i = 0; i < USERS; i++)
        wires[i] = queue(user("POST", i, "/programs/step/run"), step(i == mistaken ? 50 : i, round, false));
    free_device();
    for (int i = 0; i < USERS; i++) {
        if (i == mistaken) {
            wire_expect(wires[i], 422, "*index_out_of_range*");
            continue;
        }
        struct reply reply = round ? finish_in_batch(wires[i], NULL, USERS) : wire_finish(wires[i]);
        expect_like_twin(i, take_number(reply, "y"), "/programs/step/run", step(i, round, true), "y");
    }
}

static void users_of_one_base_step_together_with_their_own_caches(void **state) {
    static const char digest[] =
        "x = reshape(concat([keys, values]), -1); x.shape[0] + sum(x * cos(astype(arange(x.shape[0]), `float32`)))";
    EACH_ROW (decoder, decoders) {
        if (decoder > decoders) stop(state);
        start("--max-queue=16");
        store_decoder(decoder);
        add_users(decoder);
        for (int round = 0; round < 5; round++) decode_together(round);
        for (int i = 0; i < USERS; i++)
            expect_like_twin(
                i, take_number(wire_finish(wire_request(user("POST", i, "/run"), digest)), "result"), "/run",
                digest, "result");
    }
}

#define ADD_TO_N(amount) \
    formatted("{'program': 'n += k[0]', 'inputs': {'k': [%d]}, 'store': 'n', 'outputs': 'n'}", amount)

static void stores_of_one_session_take_turns_beside_a_batch(void **state) {
    int wires[USERS];
    (void)state;
    start("--max-queue=16");
    EXCHANGE("a base", "PUT " SESSION, NULL, 201);
    EXCHANGE("its count", "PUT " SESSION "/tensors/n", "100", 201);
    for (int i = 0; i < USERS; i++) EXCHANGE("a user", user("PUT", i, ""), "{'base': 's'}", 201);
    EXCHANGE("one with a count of its own", user("PUT", 1, "/tensors/n"), "100", 201);
    hold_device();
    for (int i = 0; i < USERS; i++) wires[i] = queue(user("POST", i, "/run"), ADD_TO_N(i + 1));
    int second = wire_request(user("POST", 0, "/run"), ADD_TO_N(10));
    AWAIT(service->default_tenant->waiting_turns == 1);
    free_device();
    for (int i = 0; i < USERS; i++) expect_in_batch(wires[i], formatted("*'data':%d.0}}", 101 + i), USERS);
    expect_in_batch(second, "*'data':111.0}}", 1);
    EXCHANGE("the base's count", RUN, "n == 100", 200, YES);
}

static void users_of_different_bases_get_their_own_weights(void **state) {
    int wires[USERS];
    (void)state;
    start("--max-queue=16");
    for (int i = USERS; i < USERS + 2; i++) {
        EXCHANGE("a base", user("PUT", i, ""), NULL, 201);
        EXCHANGE("its weights", user("POST", i, "/run"),
                 formatted("{'program': 'w = ones([500, 500]) * %d; n = w[0, :1]', 'store': ['w', 'n']}", i),
                 200);
    }
    for (int i = 0; i < USERS; i++)
        EXCHANGE("a user", user("PUT", i, ""), formatted("{'base': 's:%d'}", USERS + i % 2), 201);
    hold_device();
    for (int i = 0; i < USERS; i++)
        wires[i] = queue(user("POST", i, "/run"),
                         "{'program': 'n = concat([n, w[0, :1]]); s = sum(n)', 'store': 'n',"
                         " 'outputs': 's'}");
    free_device();
    for (int i = 0; i < USERS; i++)
        expect_in_batch(wires[i], formatted("*'data':%d.0}}", 2 * (USERS + i % 2)), 2);
}

static void start_with_rows(char *flag) {
    start(flag);
    EXCHANGE("a session", "PUT " SESSION, NULL, 201);
    EXCHANGE("rows", RUN, "{'program': 'db = zeros([5000, 256])', 'store': 'db'}", 200);
    EXCHANGE("a first append", RUN, APPEND(1), 200);
}

static void a_turn_is_not_held_while_a_plan_compiles(void **state) {
    (void)state;
    start_with_rows("--worker-threads=4");
    EXCHANGE("a second append", RUN, APPEND(1), 200);
    puppet_hold_plans(device, true);
    int compiling = wire_request(RUN, APPEND(2));
    AWAIT(puppet_held_plans(device) == 1);
    EXCHANGE("another store", RUN, APPEND(1), 200, "*[5003,256]*");
    puppet_hold_plans(device, false);
    wire_expect(compiling, 200, "*[5005,256]*");
    EXCHANGE("neither was lost", RUN, "sum(db) == 5 * 256", 200, YES);
}

static void an_append_that_times_out_or_fails_on_the_device_leaves_nothing(void **state) {
    (void)state;
    start_with_rows("--request-timeout=2");
    AWAIT(!jobs());
    size_t used = service->memory->used;
    puppet_hold_again(device);
    int failing = wire_request(RUN, APPEND(3000));
    puppet_expect_held(device, 1);
    puppet_release(device, 0, ERR_INTERNAL);
    wire_expect(failing, 500, "*an injected failure*");
    int running = wire_request(RUN, APPEND(3000));
    puppet_expect_held(device, 1);
    EXCHANGE("behind it", RUN, "arange(3)", 503, PROBLEM(timeout, "waited"));
    puppet_let_go(device);
    wire_expect(running, 503, PROBLEM(timeout, ""));
    AWAIT(service->memory->used == used);
    EXCHANGE("the next", RUN, APPEND(1), 200, "*[5002,256]*");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(lengths_share_a_batch_and_a_bad_index_fails_alone, stop),
        cmocka_unit_test_teardown(tenants_never_share_a_batch, stop),
        cmocka_unit_test_teardown(users_of_one_base_step_together_with_their_own_caches, stop),
        cmocka_unit_test_teardown(stores_of_one_session_take_turns_beside_a_batch, stop),
        cmocka_unit_test_teardown(users_of_different_bases_get_their_own_weights, stop),
        cmocka_unit_test_teardown(a_turn_is_not_held_while_a_plan_compiles, stop),
        cmocka_unit_test_teardown(an_append_that_times_out_or_fails_on_the_device_leaves_nothing, stop),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
