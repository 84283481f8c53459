/* The first call of a stored program finds its plan ready. */
#include "tests/api/support/operator.h"
#include "tests/api/support/state_folder.h"

#define PUT_P "PUT " SESSION "/programs/p"
#define RUN_P "POST " SESSION "/programs/p/run"
#define PRODUCT "{'program': 'y = x @ w', 'inputs': {'x': " TYPE(float32, "[2]") "}}"

static int plans_made(void) {
    return (int)metric_value("tensord_plan_cache_misses_total");
}

static void expect_no_planning(int plans, const struct exchange *call) {
    AWAIT(plans_made() >= plans);
    double hits = metric_value("tensord_plan_cache_hits_total");
    exchange_all(call, 1);
    EXPECT(call->label, plans_made() == plans && metric_value("tensord_plan_cache_hits_total") == hits + 1);
}

static void add_weights(void) {
    EXCHANGE("weights", "PUT " SESSION "/tensors/w", "[[1, 2], [3, 4]]", 201);
}

static void the_first_call_makes_no_plan(void **state) {
    (void)state;
    static const struct {
        const char *label, *program;
        int plans;
        const char *call, *reply;
    } cases[] = {
        {"a fixed shape", PRODUCT, 1, "{'inputs': {'x': [1, 1]}}", "*[4.0,6.0]*"},
        {"no inputs", "sum(w)", 1, NULL, "*10.0*"},
        {"no dtype", "{'program': '-x', 'inputs': {'x': {'shape': [1]}}}", 1,
         "{'inputs': {'x': " TENSOR(float32, "[1]", "[3]") "}}", "*[-3.0]*"},
        {"a whole scalar", "{'program': 'w[0] * k', 'inputs': {'k': {}}}", 2, "{'inputs': {'k': 3}}",
         "*[3.0,6.0]*"},
        {"a fraction", "{'program': 'w[0] + k', 'inputs': {'k': {}}}", 2, "{'inputs': {'k': 0.25}}",
         "*[1.25,2.25]*"},
        {"a store", "{'program': 'w = w + 1', 'store': 'w', 'outputs': 'w'}", 1, NULL,
         "*[[2.0,3.0],[4.0,5.0]]*"},
    };
    daemon_start_with_session("");
    add_weights();
    int plans = 0;
    EACH_ROW (row, cases) {
        EXCHANGE(row->label, PUT_P, row->program, plans ? 200 : 201);
        expect_no_planning(plans += row->plans,
                           &(struct exchange){row->label, RUN_P, row->call, 200, row->reply});
    }
    AWAIT(metric_value("tensord_host_memory_used_bytes") == 0);
}

static void nor_does_the_first_after_a_restart(void **state) {
    (void)state;
    daemon_start_with_session(state_flags(""));
    add_weights();
    EXCHANGE("a program", PUT_P, PRODUCT, 201);
    EXCHANGE("another", "PUT " SESSION "/programs/q", "sum(w)", 201);
    daemon_stop(NULL);
    daemon_start(state_flags(""));
    expect_no_planning(2, &(struct exchange){"one", RUN_P, "{'inputs': {'x': [1, 1]}}", 200, "*[4.0,6.0]*"});
    expect_no_planning(
        2, &(struct exchange){"the other", "POST " SESSION "/programs/q/run", NULL, 200, "*10.0*"});
}

static void nor_does_one_that_reads_a_base(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"one base", "PUT /v1/sessions/v1", NULL, 201},
        {"its weights", "PUT /v1/sessions/v1/tensors/w", "[[1, 2], [3, 4]]", 201},
        {"another", "PUT /v1/sessions/v2", NULL, 201},
        {"with narrower ones", "PUT /v1/sessions/v2/tensors/w", "[[5], [6]]", 201},
        {"a session on the first", "PUT " SESSION, "{'base': 'v1'}", 201},
        {"its program", PUT_P, PRODUCT, 201},
    };
    static const char call[] = "{'inputs': {'x': [1, 1]}}";
    daemon_start(state_flags(""));
    EXCHANGE_ALL(rows);
    expect_no_planning(1, &(struct exchange){"once stored", RUN_P, call, 200, "*[4.0,6.0]*"});
    EXCHANGE("a swap", "PUT " SESSION, "{'base': 'v2'}", 200);
    expect_no_planning(2, &(struct exchange){"after the swap", RUN_P, call, 200, "*[11.0]*"});
    daemon_stop(NULL);
    daemon_start(state_flags(""));
    expect_no_planning(1, &(struct exchange){"after a restart", RUN_P, call, 200, "*[11.0]*"});
}

/* They are taken in order, so the last one's plan shows that the others have had their turns. */
static void what_cannot_be_planned_is_left_to_its_caller(void **state) {
    (void)state;
    daemon_start_with_session("");
    EXCHANGE("no weights yet", PUT_P, PRODUCT, 201);
    EXCHANGE("an open shape", "PUT " SESSION "/programs/open",
             "{'program': '-x', 'inputs': {'x': {'shape': [-1]}}}", 201);
    EXCHANGE("a fault", "PUT " SESSION "/programs/faulty", "ones(2) + ones(3)", 201);
    EXCHANGE("the last", "PUT " SESSION "/programs/last", "arange(2)", 201);
    expect_no_planning(1, &(struct exchange){"the last", "POST " SESSION "/programs/last/run", NULL, 200});
    add_weights();
    EXCHANGE("it runs now", RUN_P, "{'inputs': {'x': [1, 1]}}", 200, "*[4.0,6.0]*");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(the_first_call_makes_no_plan),
        STATE_TEST(nor_does_the_first_after_a_restart),
        STATE_TEST(nor_does_one_that_reads_a_base),
        DAEMON_TEST(what_cannot_be_planned_is_left_to_its_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
