/* Lengths and scalars that vary are not planned for one by one, and their padding never shows. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/operator.h"

#define RUN "POST " SESSION "/run"
#define STORE_DB(program) "{'program': '" program "', 'store': 'db'}"

/* Each of the tests' ranges has 16 to 40 values, in a few buckets. */
enum { FEW_PLANS = 8 };

static int plans_made(void) {
    return (int)metric_value("tensord_plan_cache_misses_total");
}

static bool made_few_plans(const char *label, int made) {
    if (made > FEW_PLANS) print_error("%s: %d plans\n", label, made);
    return made <= FEW_PLANS;
}

/* 1, 2, ... n */
static const char *counting(int n) {
    struct text list = {0};
    for (int i = 1; i <= n; i++) text_printf(&list, "%c%d", i > 1 ? ',' : '[', i);
    const char *whole = formatted("%s]", list.data);
    text_clear(&list);
    return whole;
}

static void run_at_many_lengths(const char *inputs, int plans) {
    daemon_start_with_session("");
    EXCHANGE(
        inputs, "PUT " SESSION "/programs/p",
        formatted("{'program': 'astype(round(x - mean(x) * 2 + x[-1] + 1), `int32`)', 'inputs': %s}", inputs),
        201);
    for (int n = 17; n <= 48; n++)
        EXCHANGE(inputs, "POST " SESSION "/programs/p/run", formatted("{'inputs': {'x': %s}}", counting(n)),
                 200, formatted(RESULT(int32, "[%d]", "%s"), n, counting(n)));
    assert_int_equal(plans_made(), plans);
}

/* They fall in two buckets. Unless it is declared to vary, the first length is planned for exactly. */
static void inputs_of_many_lengths_share_plans(void **state) {
    run_at_many_lengths("{'x': {'dtype': 'float32', 'shape': [-1]}}", 2);
    daemon_stop(state);
    run_at_many_lengths("{'x': {'dtype': 'float32'}}", 3);
}

static void scalars_of_many_values_share_plans(void **state) {
    static const char *const programs[] = {
        "sum(arange(n)) == n * (n - 1) // 2",
        "sum(arange(n, n + 3)) == 3 * n + 3",
        "sum(table[:n]) == n * (n - 1) // 2",
        "sum(table[n:n + 2]) == 2 * n + 1",
        "sum(table[-n:]) == n * (199 - n) // 2",
        "table[n] == n",
        "sum(ones([n, 2])) == 2 * n",
        "any(random_uniform([8], n) != random_uniform([8], n + 1))",
    };
    size_t failed = 0;
    (void)state;
    daemon_start_with_session("");
    EXCHANGE("a table", RUN, "{'program': 'table = arange(100)', 'store': 'table'}", 200);
    EACH_ROW (program, programs) {
        int before = plans_made();
        for (int n = 8; n < 48; n++)
            EXCHANGE(*program, RUN, formatted("{'program': '%s', 'inputs': {'n': %d}}", *program, n), 200,
                     YES);
        failed += !made_few_plans(*program, plans_made() - before);
    }
    assert_int_equal(failed, 0);
}

/* Row i of db has 256 copies of i % 7 - 7, but for the last of its n rows, which has n. So zeros in the
 * padding would win a search, as would NaN. `column` is any of its columns. */
static const char *const readers[] = {
    "all(db @ ones([256]) == 256 * column)",
    "all(ones([n]) @ db == sum(column))",
    "all(db.T @ ones([n, 2]) == sum(column))",
    "all(sum(db, 0) == sum(column)) & (abs(mean(db[:, 3]) - sum(column) / n) < 0.01)",
    "(max(db[:-1]) == -1) & (argmin(-db[:, 5]) == n - 1)",
    "s, i = topk(db @ ones([256]), 3); (i[0] == n - 1) & (i[1] == 6) & (s[1] == -256)",
    "(db[-1, 0] == n) & all(db[[-1, 0], 9] == stack([column[-1], column[0]]))",
    "all(db[-3:, 1] == column[-3:]) & all(db[::-1][0] == n) & all(db[n // 2] == column[n // 2])",
    "q = ones([256]); all(grad(sum(db @ q), q) == sum(column))",
    "abs(sum(softmax(db[:, 0] / n)) - 1) < 0.001",
    "all(sort(db[:, 0]) == sort(column)) & (cumsum(db[:, 0])[-1] == sum(column))",
};

#define COLUMN "column = astype(where(arange(n) == n - 1, n, arange(n) % 7 - 7), `float32`)"

/* Adds up the plans that each makes. */
static void read_in_every_way(int *made) {
    EACH_ROW (reader, readers) {
        int before = plans_made();
        EXCHANGE(*reader, RUN, formatted("n = db.shape[0]; %s; %s", COLUMN, *reader), 200, YES);
        made[reader - readers] += plans_made() - before;
    }
}

static void expect_few_plans_of_readers(const int *made) {
    size_t failed = 0;
    EACH_ROW (reader, readers) failed += !made_few_plans(*reader, made[reader - readers]);
    assert_int_equal(failed, 0);
}

static void store_rows(int n) {
    EXCHANGE(
        "rows", RUN,
        formatted("{'program': '%s; db = column[:, None] * ones([256])', 'inputs': {'n': %d}, 'store': 'db'}",
                  COLUMN, n),
        200);
}

static void read_while_it_grows(int first) {
    int made[COUNT(readers)] = {0}, made_to_append = 0;
    store_rows(first);
    for (int n = first; n < first + 20; n++) {
        EXCHANGE("the last row", RUN, STORE_DB("db = index_copy(db, -1, (db.shape[0] - 1) % 7 - 7)"), 200);
        int before = plans_made();
        EXCHANGE("an append", RUN, STORE_DB("db = concat([db, ones([1, 256]) * (db.shape[0] + 1)])"), 200);
        made_to_append += plans_made() - before;
        EXCHANGE("NaN in the spare room", RUN,
                 STORE_DB("db = concat([db, ones([40, 256]) * nan]); arange(2)[arange(3)]"), 422);
        read_in_every_way(made);
    }
    assert_true(made_few_plans("appends", made_to_append));
    expect_few_plans_of_readers(made);
}

static void readers_of_a_growing_tensor_share_plans(void **state) {
    static const int sizes[] = {20, 2000, 5110};
    EACH_ROW (first, sizes) {
        daemon_start_with_session("");
        read_while_it_grows(*first);
        if (first + 1 < sizes + COUNT(sizes)) daemon_stop(state);
    }
}

static void readers_of_a_sessions_own_tensor_over_a_base_share_plans(void **state) {
    (void)state;
    daemon_start("");
    EXCHANGE("a base", "PUT /v1/sessions/model", NULL, 201);
    EXCHANGE("over it", "PUT " SESSION, "{'base': 'model'}", 201);
    read_while_it_grows(20);
    read_while_it_grows(1015);
}

static void readers_of_an_uploaded_tensor_share_plans(void **state) {
    static float rows[40][256];
    int made[COUNT(readers)] = {0};
    (void)state;
    daemon_start_with_session("");
    for (int n = 40; n > 20; n--) {
        for (int i = 0; i < n * 256; i++)
            rows[i / 256][i % 256] = (float)(i / 256 == n - 1 ? n : i / 256 % 7 - 7);
        EXCHANGE("an upload", formatted("PUT " SESSION "/tensors/db?dtype=float32&shape=%d,256", n),
                 (char *)rows, n == 40 ? 201 : 200, .header = "Content-Type: application/octet-stream",
                 .length = (size_t)n * sizeof *rows);
        read_in_every_way(made);
    }
    expect_few_plans_of_readers(made);
}

/* None of these is an append. */
static void a_tensor_that_is_rewritten_longer_shares_plans(void **state) {
    static const struct {
        const char *shape, *program;
    } cases[] = {
        {"[4, %d, 64]", "db = concat([db, ones([4, 1, 64])], 1)"},
        {"[%d, 256]", "db = concat([ones([1, 256]), db])"},
        {"[%d, 256]", "db = concat([db[1:], ones([2, 256])])"},
    };
    static const int sizes[] = {40, 1100, 4200};
    size_t failed = 0;
    (void)state;
    daemon_start_with_session("");
    EACH_ROW (first, sizes)
        EACH_ROW (row, cases) {
            EXCHANGE("zeros", RUN, formatted(STORE_DB("db = zeros(%s)"), formatted(row->shape, *first)), 200);
            int before = plans_made(), ones = 0;
            for (int round = 0; round < 16; round++)
                EXCHANGE(
                    row->program, RUN,
                    formatted("{'program': '%s; s = sum(db)', 'store': 'db', 'outputs': 's'}", row->program),
                    200, formatted("*'data':%d.0}}", ones += row == cases + 2 ? 512 : 256));
            failed += !made_few_plans(formatted("%s from %d", row->program, *first), plans_made() - before);
        }
    assert_int_equal(failed, 0);
}

static void sum_counting(int n, const char *options) {
    EXCHANGE("a sum", RUN, formatted("{'program': 'sum(x)', 'inputs': {'x': %s}%s}", counting(n), options),
             200, formatted(RESULT(float32, "[]", "%d.0"), n * (n + 1) / 2));
}

static void a_length_that_stops_varying_gets_an_exact_plan(void **state) {
    (void)state;
    daemon_start_with_session("");
    for (int n = 17; n < 21; n++) sum_counting(n, "");
    int before = plans_made();
    for (int i = 0; i < 100; i++) sum_counting(20, "");
    assert_int_equal(plans_made(), before + 1);
    for (int n = 21; n < 32; n++) sum_counting(n, "");
    assert_in_range(plans_made(), before + 1, before + 2);
}

static bool deposits(const char *quoted) {
    struct text body = {0};
    put_unquoted(&body, quoted);
    struct reply reply = client_send((struct http_call){"POST " SESSION "/explain", body.data, body.length});
    assert_int_equal(reply.status, 200);
    bool found = pattern_matches("*'kind':'deposit'*", reply.body.data);
    reply_clear(&reply);
    text_clear(&body);
    return found;
}

static void a_tensor_without_spare_room_is_not_padded(void **state) {
    static const char body[] = "{'program': 'y = db * 2', 'store': 'y'}";
    (void)state;
    daemon_start_with_session("");
    for (int n = 1100; n < 1108; n++) {
        store_rows(n);
        EXCHANGE("a store", RUN, body, 200, formatted("*[%d,256]*", n));
        assert_false(deposits(body));
    }
}

static void sessions_whose_tensors_differ_but_never_change_are_not_padded(void **state) {
    static const char body[] = "{'program': 'db = db * 2', 'store': 'db'}";
    (void)state;
    daemon_start_with_session("");
    for (int n = 20; n < 28; n++) {
        EXCHANGE("an end", "DELETE " SESSION, NULL, 204);
        EXCHANGE("another session", "PUT " SESSION, NULL, 201);
        store_rows(n);
        for (int i = 0; i < 2; i++) EXCHANGE("a step", RUN, body, 200);
        assert_false(deposits(body));
    }
}

/* The last length fills its bucket, so only the copy is a waste. */
static void a_large_result_stops_being_copied_once_its_length_is_steady(void **state) {
    static const char form[] =
        "{'program': 'y = x[:, None] * ones([40000])', 'inputs': {'x': %s}, 'store': 'y'}";
    (void)state;
    daemon_start_with_session("");
    for (int n = 29; n <= 32; n++) EXCHANGE("a new length", RUN, formatted(form, counting(n)), 200);
    assert_true(deposits(formatted(form, counting(32))));
    for (int i = 0; i < 70; i++) EXCHANGE("the same", RUN, formatted(form, counting(32)), 200);
    assert_false(deposits(formatted(form, counting(32))));
    EXCHANGE("its values", RUN, "all(y == arange(1, 33)[:, None])", 200, YES);
}

static void a_request_that_runs_alone_is_not_padded(void **state) {
    (void)state;
    daemon_start_with_session("");
    for (int n = 17; n < 21; n++) sum_counting(n, "");
    int before = plans_made();
    for (int n = 21; n < 25; n++) sum_counting(n, ", 'batch': false");
    assert_int_equal(plans_made(), before + 4);
}

/* Its working memory is n MiB, and the bucket of 17 is 32. */
static void padding_never_makes_a_request_too_large(void **state) {
    static const int lengths[] = {3, 4, 17, 18, 5};
    (void)state;
    daemon_start_with_session("--memory-limit 20MiB");
    EXCHANGE("a row", RUN, "{'program': 'w = ones([1, 262144])', 'store': 'w'}", 200);
    EACH_ROW (n, lengths) {
        EXCHANGE(
            "working memory", RUN,
            formatted("{'program': 'max(cumsum(x[:, None] * w, 0) @ w.T) / 262144', 'inputs': {'x': %s}}",
                      counting(*n)),
            200, formatted(RESULT(float32, "[]", "%d.0"), *n * (*n + 1) / 2));
        EXCHANGE(
            "a store", RUN,
            formatted("{'program': 'y = x[:, None] * w', 'inputs': {'x': %s}, 'store': 'y'}", counting(*n)),
            200, formatted("*[%d,262144]*", *n));
        EXCHANGE("deleting it", "DELETE " SESSION "/tensors/y", NULL, 204);
        EXCHANGE("a reply", RUN "?format=raw",
                 formatted("{'program': 'x[:, None] * w', 'inputs': {'x': %s}}", counting(*n)), 200);
    }
}

static void a_mismatch_is_told_in_true_lengths(void **state) {
    static const char *const programs[] = {"sort_by_key(ones([2, 99]), x)", "x + ones([99])",
                                           "ones([2, 99]) @ x", "ones([99])[x > 0]"};
    (void)state;
    daemon_start_with_session("");
    EACH_ROW (program, programs) {
        EXCHANGE(*program, "PUT " SESSION "/programs/p",
                 formatted("{'program': '%s', 'inputs': {'x': {'shape': [-1]}}}", *program),
                 program == programs ? 201 : 200);
        EXCHANGE(*program, "POST " SESSION "/programs/p/run", "{'inputs': {'x': [1, 2, 3]}}", 422,
                 "*'shape_mismatch'*[3]*");
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(inputs_of_many_lengths_share_plans),
        DAEMON_TEST(scalars_of_many_values_share_plans),
        DAEMON_TEST(readers_of_a_growing_tensor_share_plans),
        DAEMON_TEST(readers_of_a_sessions_own_tensor_over_a_base_share_plans),
        DAEMON_TEST(readers_of_an_uploaded_tensor_share_plans),
        DAEMON_TEST(a_tensor_that_is_rewritten_longer_shares_plans),
        DAEMON_TEST(a_length_that_stops_varying_gets_an_exact_plan),
        DAEMON_TEST(a_tensor_without_spare_room_is_not_padded),
        DAEMON_TEST(sessions_whose_tensors_differ_but_never_change_are_not_padded),
        DAEMON_TEST(a_large_result_stops_being_copied_once_its_length_is_steady),
        DAEMON_TEST(a_request_that_runs_alone_is_not_padded),
        DAEMON_TEST(a_mismatch_is_told_in_true_lengths),
        DAEMON_TEST(padding_never_makes_a_request_too_large),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
