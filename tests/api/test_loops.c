/* What loops, prefixes and calls need of the daemon. tests/language has their meaning. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/operator.h"
#include "tests/api/support/wire.h"

#include <pthread.h>
#include <stdio.h>

#define RUN "POST " SESSION "/run"
#define INT(value) RESULT(int64, "[]", #value)
#define PROGRAM(name) "PUT " SESSION "/programs/" name
#define TENSOR_AT(name) SESSION "/tensors/" name

static void a_prefix_means_the_names_of_the_moment(void **state) {
    (void)state;
#define TOTAL "sum(stack([p.w for p in m]))"
    static const struct exchange rows[] = {
        {"no such names", RUN, TOTAL, 422, PROBLEM_AT(unknown_name, "`m`", 1, *)},
        {"one", "PUT " TENSOR_AT("m.2.w"), TENSOR(int64, "[]", "1"), 201},
        {"is seen", RUN, TOTAL, 200, INT(1)},
        {"another", "PUT " TENSOR_AT("m.10.w"), TENSOR(int64, "[]", "10"), 201},
        {"is seen too", RUN, TOTAL, 200, INT(11)},
        {"in numeric order", RUN, "stack([p.w for p in m])", 200, RESULT(int64, "[2]", "[1,10]")},
        {"with an input", RUN, "{'program': '" TOTAL "', 'inputs': {'m.3.w': 100}}", 200, INT(111)},
        {"which does not last", RUN, TOTAL, 200, INT(11)},
        {"an input under a tensor's name", RUN, "{'program': 'x', 'inputs': {'x': 1, 'x.y': 2}}", 422,
         PROBLEM(invalid_argument, "never reads the input `x.y`")},
        {"a user", "PUT " SESSION ":u", "{'base': 's'}", 201},
        {"sees the base's", "POST " SESSION ":u/run", TOTAL, 200, INT(11)},
        {"one goes", "DELETE " TENSOR_AT("m.2.w"), NULL, 204},
        {"for the user too", "POST " SESSION ":u/run", TOTAL, 200, INT(10)},
        {"a pattern stores what is assigned", "POST " SESSION ":u/run",
         "{'program': 'for n in range(2):\\n m[n].w = m[10].w + n', 'store': 'm.*'}", 200,
         "{'m.0.w':" TYPE(int64, "[]") ",'m.1.w':" TYPE(int64, "[]") "}"},
        {"in the user's session", "POST " SESSION ":u/run", TOTAL, 200, INT(31)},
        {"alone", RUN, TOTAL, 200, INT(10)},
        {"a pattern keeps its names", RUN, "{'program': 'a.b = 1', 'store': {'a.*': 'c.*'}}", 422,
         PROBLEM(invalid_argument, "own names")},
        {"two stores of one name", RUN, "{'program': 'a.b = 1; c = 2', 'store': {'a.*': 'a.*', 'c': 'a.b'}}",
         422},
    };
    daemon_start_with_session("");
    EXCHANGE_ALL(rows);
}

static void a_call_runs_the_program_of_the_moment(void **state) {
    (void)state;
#define CALLER "call(`outer`, x=3)"
#define TAKING_X(text) "{'program': '" text "', 'inputs': {'x': {}}}"
    static const struct exchange rows[] = {
        {"none yet", RUN, CALLER, 422, "*outer*"},
        {"the outer", PROGRAM("outer"), TAKING_X("call(`inner`, x=x) + 1"), 201},
        {"the inner", PROGRAM("inner"), TAKING_X("x * 10"), 201},
        {"both run", RUN, CALLER, 200, INT(31)},
        {"a new inner", PROGRAM("inner"), TAKING_X("x * len(m)"), 200},
        {"with a prefix", "PUT " TENSOR_AT("m.0"), "1", 201},
        {"runs at once", RUN, CALLER, 200, INT(4)},
        {"a circle", PROGRAM("inner"), TAKING_X("call(`outer`, x=x)"), 200},
        {"is refused", RUN, CALLER, 422, "*'invalid_argument'*circle*"},
    };
    daemon_start_with_session("");
    EXCHANGE_ALL(rows);
}

static void any_name_stays_text_in_a_reply(void **state) {
    (void)state;
    static const char text[] = "`a\"\\b` = 1";
    daemon_start_with_session("");
    EXCHANGE("JSON", RUN, text, 200, "{'a\\'\\\\b':*", .length = sizeof text - 1);
    EXCHANGE("npz", RUN "?format=npz", text, 406, "*npz*", .length = sizeof text - 1);
    EXCHANGE("not UTF-8", RUN, "`\xff` = 1", 422, "*UTF-8*", .length = 7);
}

static void large_tensors_change_in_place_but_never_the_sessions(void **state) {
    (void)state;
#define FILL "for i in range(1, 100):\\n y = x\\n x[i] = x[i - 1] + 1\\n"
    static const struct exchange rows[] = {
        {"16 MiB", RUN, "{'program': 'x = zeros([2048, 1024], `int64`)', 'store': 'x'}", 200},
        {"a row a round", RUN, "{'program': '" FILL "sum(x[:, 0])'}", 200, INT(4950)},
        {"read at once", RUN, "s = 0\nfor i in range(1, 100):\n x[i] = x[i - 1] + 1\n s += x[i, 5]\ns", 200,
         INT(4950)},
        {"an older value lasts", RUN, "{'program': '" FILL "sum(x[:, 0] - y[:, 0])'}", 200, INT(99)},
        {"after an append", RUN,
         "{'program': 'x = concat([x, x[:1]])\\n" FILL "assert x[99, 0] < 0', 'store': 'x'}", 422},
        {"nothing has changed", RUN, "sum(x) + len(x)", 200, INT(2048)},
        {"until it is stored", RUN, "{'program': '" FILL "', 'store': 'x'}", 200},
        {"then it has", RUN, "sum(x[:, 7])", 200, INT(4950)},
    };
    daemon_start_with_session("");
    EXCHANGE_ALL(rows);
    AWAIT(memory_used() == 16 * MIB);
}

static double plans_for(int rounds) {
    double before = metric_value("tensord_plan_cache_misses_total");
    EXCHANGE("a loop", RUN,
             formatted("x = zeros(3, `int64`)\nfor i in range(%d):\n x += i\nx[0] == %d", rounds,
                       rounds * (rounds - 1) / 2),
             200, YES);
    return metric_value("tensord_plan_cache_misses_total") - before;
}

static void planning_does_not_grow_with_rounds(void **state) {
    (void)state;
    daemon_start_with_session("");
    double few = plans_for(200);
    assert_true(few > 0 && plans_for(20000) <= few);
}

static void a_round_gives_back_its_memory(void **state) {
    (void)state;
    daemon_start_with_session("--host-memory-limit 8MiB --memory-limit 8MiB");
    EXCHANGE("far more than either in all", RUN,
             "x, y = zeros(1000), zeros(2**14)\nwhile x[0] + y[0] < 6000:\n x += 1\n y += 1\nx[0] == 3000",
             200, YES);
}

static void deleting_its_session_ends_a_loop(void **state) {
    (void)state;
    daemon_start_with_session("");
    int wire = wire_request(RUN, "x = ones(2**14)\nwhile True:\n x = -x");
    AWAIT(memory_used());
    EXCHANGE("deleting", "DELETE " SESSION, NULL, 204);
    wire_expect(wire, 404, PROBLEM(not_found, "deleted"));
    AWAIT(!memory_used());
}

static void what_explodes_is_refused(void **state) {
    (void)state;
    struct text doubling = {0};
    text_put(&doubling, "def f0(x): return x\n");
    for (int i = 1; i < 60; i++) text_printf(&doubling, "def f%d(x): return f%d(f%d(x))\n", i, i - 1, i - 1);
    text_put(&doubling, "f59(1)");
    daemon_start_with_session("");
    EXCHANGE("calls", RUN, doubling.data, 413, "*operations*called at line*");
    EXCHANGE("a comprehension", RUN, "[i for i in range(10**12)]", 413);
    EXCHANGE("two", RUN, "[[j for j in range(10000)] for i in range(10000)]", 413);
    EXCHANGE("a list", RUN, "a = [1]\nfor i in range(60):\n a = [*a, *a]", 413);
    text_clear(&doubling);
}

enum { USERS = 8 };

static void *run_as_user(void *number) {
    int n = *(int *)number;
    bool ok = exchange_holds(&(struct exchange){
        "a user's loop", formatted("POST " SESSION ":%d/run", n),
        "{'program': 'while len(log) < 60:\\n x = (x @ w)[::-1] % 7 + 1\\n if x[0] > 0:\\n  log = concat([log, own])\\nsum(log) == 59 * own[0]', 'store': 'log'}",
        200, "{'log':*true}}"});
    client_close();
    return ok ? number : NULL;
}

static void users_loops_share_batches_and_nothing_else(void **state) {
    (void)state;
    pthread_t threads[USERS];
    int numbers[USERS];
    daemon_start_with_session("");
    EXCHANGE(
        "a model", RUN,
        "{'program': 'w, x, log = ones([2048, 2048]), ones(2048), zeros(1)', 'store': ['w', 'x', 'log']}",
        200);
    for (int n = 0; n < USERS; n++) {
        EXCHANGE("a user", formatted("PUT " SESSION ":%d", n), "{'base': 's'}", 201);
        EXCHANGE("its own", formatted("PUT " SESSION ":%d/tensors/own", n),
                 formatted("[%d.0]", numbers[n] = n), 201);
    }
    for (int n = 0; n < USERS; n++)
        assert_int_equal(pthread_create(&threads[n], NULL, run_as_user, &numbers[n]), 0);
    for (int n = 0; n < USERS; n++) {
        void *result;
        pthread_join(threads[n], &result);
        assert_non_null(result);
    }
    assert_true(metric_value("tensord_batch_size_sum") > metric_value("tensord_batch_size_count"));
}

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_prefix_means_the_names_of_the_moment),
        DAEMON_TEST(a_call_runs_the_program_of_the_moment),
        DAEMON_TEST(any_name_stays_text_in_a_reply),
        DAEMON_TEST(large_tensors_change_in_place_but_never_the_sessions),
        DAEMON_TEST(planning_does_not_grow_with_rounds),
        DAEMON_TEST(a_round_gives_back_its_memory),
        DAEMON_TEST(deleting_its_session_ends_a_loop),
        DAEMON_TEST(what_explodes_is_refused),
        DAEMON_TEST(users_loops_share_batches_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
