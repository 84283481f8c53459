/* Rows of a stored tensor that change in place, and the cases in which it is copied. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/wire.h"

#include <stdio.h>

#define RUN "POST " SESSION "/run"
#define EXPLAIN "POST " SESSION "/explain"
#define STORE_DB(program) "{'program': '" program "', 'store': 'db'}"
#define WITH_K(program, name) "{'program': 'k; " program "', 'inputs': {'k': %d}, 'store': '" name "'}"
#define YES RESULT(bool, "[]", "true")

/* The oracle is the same change with its result read, which is an ordinary scatter. */
static void a_change_in_place_equals_one_to_a_copy(void **state) {
    static const struct {
        const char *label, *dtype, *shape, *change;
    } cases[] = {
        {"one row", "float32", "[500, 64]", "index_copy(db, 7, -1)"},
        {"the ends", "float32", "[500, 64]", "index_copy(db, [-1, 0], [[1], [2]])"},
        {"the last of repeats", "float64", "[5000, 3]",
         "index_copy(db, [9, 4, 9, 9, 4], arange(5)[:, None] * 1.5)"},
        {"repeats add up", "int32", "[5000, 5]", "index_add(db, [9, 4, 9, 9], [[1], [2], [3], [4]])"},
        {"halves", "float16", "[5000, 7]", "index_add(db, [3, 3, 1], 2)"},
        {"single bytes", "int8", "[70001]", "index_copy(db, [70000, 5, 6], [1, 2, 3])"},
        {"bools", "bool", "[30000, 3]", "index_copy(db, [0, 50], [True, False, True])"},
        {"a middle axis", "float32", "[3, 700, 9]", "index_add(db, [699, 2, 2], [[1], [2], [3]], axis=1)"},
        {"the last axis", "int64", "[30, 400]", "index_copy(db, [8, 1], [-1, -2], axis=-1)"},
        {"a matrix of indices", "float32", "[500, 64]", "index_add(db, [[1, 2], [2, 3]], 1)"},
        {"many", "int32", "[90000, 4]", "index_add(db, arange(20000) * 7919 % 9001, db[:20000])"},
        {"rows that swap", "float32", "[500, 64]", "index_copy(db, [1, 2], db[[2, 1]])"},
        {"a chain", "float32", "[500, 64]",
         "index_copy(index_add(index_copy(db, [5, 6], 9), [6, 7, 6], 1), 7, 0)"},
        {"after a mask", "int32", "[9000, 4]", "index_add(db, arange(100)[db[:100, 0] > 50], 1)"},
    };
    char body[512];
    (void)state;
    daemon_start_with_session("");
    EACH_ROW (row, cases) {
        snprintf(
            body, sizeof body,
            "{'program': 'db = zeros(%s); db = astype(reshape(arange(reshape(db, -1).shape[0]), db.shape) %% 61, `%s`)', 'store': 'db'}",
            row->shape, row->dtype);
        EXCHANGE(row->label, RUN, body, 200);
        snprintf(body, sizeof body, "{'program': 'want = %s; any(want != db)', 'store': 'want'}",
                 row->change);
        EXCHANGE(row->label, RUN, body, 200, "{'want':*'data':true}}");
        EXCHANGE(row->label, EXPLAIN, body, 200, "*`db` is copied whole*did not read the result*");
        snprintf(body, sizeof body, STORE_DB("db = %s"), row->change);
        struct reply plan = wire_finish(wire_request(EXPLAIN, body));
        EXPECT(row->label, plan.status == 200 && !strstr(plan.body.data, "copied"));
        reply_clear(&plan);
        EXCHANGE(row->label, RUN, body, 200, "{'db':{'dtype':'*','shape':[*]}}");
        EXCHANGE(row->label, RUN, "all(db == want)", 200, YES);
    }
}

/* The oracle is the same assignment to a copy. */
static void assignments_change_rows_in_place(void **state) {
    static const char *const changes[] = {
        "db[7] = -1",
        "db[k] += db[0]",
        "db[k:k + 9:2] *= 2",
        "db[-3:, 5] = [1, 2, 3]",
        "db[:, k] -= 1",
        "db[[9, 4, 9]] += [[1], [2], [3]]",
        "db[[9, 4], [k, 0]] = 5",
        "db[3, db[k] > 30] = 0",
        "db[k] += 1; db[5:2:-1] *= 3; db[[k, 4]] -= 2",
    };
    char body[256];
    (void)state;
    daemon_start_with_session("");
    EXCHANGE("the tensor", RUN, STORE_DB("db = arange(500 * 64).reshape(500, 64) % 61"), 200);
    EACH_ROW (change, changes)
        for (int k = 1; k < 5; k++) {
            snprintf(body, sizeof body, WITH_K("%s; want = db", "want"), *change, k);
            EXCHANGE(*change, RUN, body, 200);
            snprintf(body, sizeof body, WITH_K("%s", "db"), *change, k);
            struct reply plan = wire_finish(wire_request(EXPLAIN, body));
            EXPECT(*change, plan.status == 200 && !strstr(plan.body.data, "copied"));
            reply_clear(&plan);
            EXCHANGE(*change, RUN, body, 200);
            EXCHANGE(*change, RUN, "all(db == want)", 200, YES);
        }
}

/* 70% of the limit, so there is no room for a copy. */
static void start_nearly_full(void) {
    daemon_start_with_session("--memory-limit 100MiB");
    EXCHANGE("70 MiB", RUN, STORE_DB("db = zeros([70 * 1024, 256])"), 200);
}

static void it_takes_memory_for_the_rows_alone(void **state) {
    static const struct exchange rows[] = {
        {"a program", RUN, STORE_DB("db = index_copy(db, [3, 4], 1)"), 200,
         "{'db':" TYPE(float32, "[71680,256]") "}"},
        {"an op", "POST " SESSION "/ops/index_add", "{'x': 'db', 'indices': [4], 'values': 2, 'store': 'db'}",
         200, "{'db':" TYPE(float32, "[71680,256]") "}"},
        {"beside other results", RUN,
         "{'program': 'old = db[4, 0]; n = 1; db = index_copy(db, i, 5)', 'inputs': {'i': [4]}, 'store': ['n', 'db'],"
         " 'outputs': 'old'}",
         200, "{'n':*,'db':" TYPE(float32, "[71680,256]") ",'old':" TENSOR(float32, "[]", "3.0") "}"},
        {"a bad index", RUN, STORE_DB("db = index_copy(db, arange(2) + 71679, 7)"), 422,
         "*index_out_of_range*"},
        {"a fault beside it", RUN, STORE_DB("db = index_copy(db, [0], 7); arange(2)[arange(3)]"), 422,
         "*index_out_of_range*"},
        {"a result that is read", RUN, STORE_DB("db = index_copy(db, [0], 7); sum(db)"), 507},
        {"another name", RUN, "{'program': 'b = index_copy(db, [0], 7)', 'store': 'b'}", 507},
        {"what is left", RUN, "sum(db)", 200, RESULT(float32, "[]", "1536.0")},
        {"deleting n", "DELETE " SESSION "/tensors/n", NULL, 204},
    };
    (void)state;
    start_nearly_full();
    EXCHANGE_ALL(rows);
    AWAIT(memory_used() == 70 * MIB);
}

static void other_names_and_bases_keep_the_old_rows(void **state) {
    static const struct exchange rows[] = {
        {"zeros", RUN, STORE_DB("db = zeros([500, 64])"), 200},
        {"two stores from one tensor", RUN,
         "{'program': 'b = index_add(db, 1, 2); db = index_add(db, 2, 1)', 'store': ['db', 'b']}", 200},
        {"neither has the other's row", RUN, "stack([sum(db), sum(b)])", 200,
         RESULT(float32, "[2]", "[64.0,128.0]")},
        {"two that swap names", RUN,
         "{'program': 'db, b = index_add(b, 3, 1), index_add(db, 3, 3)', 'store': ['db', 'b']}", 200},
        {"each has the other's", RUN, "stack([sum(db), sum(b)])", 200,
         RESULT(float32, "[2]", "[192.0,256.0]")},
        {"an heir", "PUT " SESSION ":heir", "{'base': 's'}", 201},
        {"its plan", "POST " SESSION ":heir/explain", STORE_DB("db = index_add(db, 4, 1)"), 200,
         "*line 1: the stored tensor `db` is copied whole, which is 128000 bytes*"},
        {"its change", "POST " SESSION ":heir/run", STORE_DB("db = index_add(db, 4, 1)"), 200},
        {"its own", "POST " SESSION ":heir/run", "sum(db)", 200, RESULT(float32, "[]", "256.0")},
        {"the base's", RUN, "sum(db)", 200, RESULT(float32, "[]", "192.0")},
    };
    (void)state;
    daemon_start_with_session("");
    EXCHANGE_ALL(rows);
    AWAIT(memory_used() == 3LL * 128000);
}

/* The tensor is more than the sockets' buffers take. */
static void a_download_keeps_the_rows_that_it_began_with(void **state) {
    (void)state;
    start_nearly_full();
    int wire = wire_request("GET " SESSION "/tensors/db?format=raw", "");
    AWAIT(wire_has_reply(wire));
    EXCHANGE("no room for a copy", RUN, STORE_DB("db = index_copy(db, -1, 1)"), 507);
    close(wire);
    EXCHANGE("deleting", "DELETE " SESSION "/tensors/db", NULL, 204);
    AWAIT(memory_used() == 0);

    EXCHANGE("a smaller one", RUN, STORE_DB("db = zeros([45 * 1024, 256])"), 200);
    wire = wire_request("GET " SESSION "/tensors/db?format=raw", "");
    AWAIT(wire_has_reply(wire));
    EXCHANGE("a copy", RUN, STORE_DB("db = index_copy(db, -1, 1)"), 200);
    EXCHANGE("the new row", RUN, "sum(db) == 256", 200, YES);
    struct reply reply = wire_finish(wire);
    assert_int_equal(reply.body.length, 45 * MIB);
    assert_true(!*reply.body.data && !memcmp(reply.body.data, reply.body.data + 1, 45 * MIB - 1));
    reply_clear(&reply);
    AWAIT(memory_used() == 45 * MIB);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_change_in_place_equals_one_to_a_copy),
        DAEMON_TEST(assignments_change_rows_in_place),
        DAEMON_TEST(it_takes_memory_for_the_rows_alone),
        DAEMON_TEST(other_names_and_bases_keep_the_old_rows),
        DAEMON_TEST(a_download_keeps_the_rows_that_it_began_with),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
