/* Tensors that grow in place, and the cases in which they are copied. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/operator.h"

#define RUN "POST " SESSION "/run"
#define HEIR SESSION ":heir"
#define STORE_DB(program) "{'program': '" program "', 'store': 'db'}"
#define APPEND_ROW "db = concat([db, ones([1, 256])])"

/* Rows of 1 KiB that take 70% of the limit, so there is no room for a copy. */
#define LIMIT "40MiB"
enum { ROWS = 28 * 1024 };

static void store_zeros(const char *shape) {
    status_of("DELETE " SESSION "/tensors/db");
    EXCHANGE(shape, RUN, formatted(STORE_DB("db = zeros(%s)"), shape), 200);
}

static void start_nearly_full(void) {
    daemon_start_with_session("--memory-limit " LIMIT);
    store_zeros("[28 * 1024, 256]");
}

static void every_limit_leaves_room_to_append(void **state) {
    static const struct {
        const char *flags, *settings;
    } limits[] = {
        {"--memory-limit " LIMIT, "{}"},
        {"--tenant-memory-limit " LIMIT, "{}"},
        {"", "{'memory_limit': 41943040}"},
    };
    EACH_ROW (limit, limits) {
        daemon_start(keys_flag(BOTH_KEYS, limit->flags));
        client_use_key(ALICE);
        EXCHANGE("a session", "PUT " SESSION, limit->settings, 201);
        store_zeros("[28 * 1024, 256]");
        EXCHANGE("a copy", RUN, STORE_DB("db = concat([ones([1, 256]), db])"), 507);
        for (int rows = ROWS + 100; rows < 39 * 1024; rows += 100)
            EXCHANGE(limit->flags, RUN, STORE_DB("db = concat([db, ones([100, 256])])"), 200,
                     formatted("{'db':" TYPE(float32, "[%d,256]") "}", rows));
        EXCHANGE("past the limit", RUN, STORE_DB("db = concat([db, ones([2000, 256])])"), 507);
        EXCHANGE("spare room is not in its bytes", "GET " SESSION, NULL, 200, "*'bytes':40828928*");
        EXCHANGE("its rows", RUN, "sum(db[:, 255]) == 11200", 200, YES);
        if (limit + 1 < limits + COUNT(limits)) daemon_stop(state);
    }
}

/* Each adds the rows in `new`, which are all of one value, greater than any before. `ok` must be true. */
static const struct form {
    const char *label, *shape, *program;
    bool copies; /* since it reads the tensor between two appends */
} forms[] = {
    {"plainly", "[%d, 256]", "db = concat([db, new]); ok = True"},
    {"then a search", "[%d, 256]",
     "db = concat([db, new]); ok = max(concat([db @ ones([256]), [0]])) == 256 * top"},
    {"then its last rows", "[%d, 256]",
     "n = db.shape[0]; db = concat([db, new]); ok = sum(db[n:, 0]) == sum(v)"},
    {"after a search", "[%d, 256]", "ok = sum(db[:, 0]) == total; db = concat([db, new])"},
    {"with both read", "[%d, 256]",
     "old = db; db = concat([db, new]); ok = sum(db[:, 0]) - sum(old[:, 1]) == sum(v)"},
    {"after extents of 1", "[1, 1, %d, 256]", "db = concat([db, new[None, None]], axis=2); ok = True"},
    {"there, and read", "[1, %d, 256]",
     "db = concat([db, new[None]], axis=-2); ok = sum(db[0, :, 0]) == total + sum(v)"},
    {"to a vector", "[%d * 256]", "db = concat([db, reshape(new, -1)]); ok = True"},
    {"in pieces", "[%d, 256]", "db = concat([db, new[:1], new[1:]]); ok = True"},
    {"twice", "[%d, 256]", "db = concat([db, new[:1]]); db = concat([db, new[1:]]); ok = True"},
    {"twice, and read", "[%d, 256]",
     "db = concat([db, new[:1]]); db = concat([db, new[1:]]); ok = sum(db[:, 0]) == total + sum(v)"},
    {"twice, and read between", "[%d, 256]",
     "db = concat([db, new[:1]]); ok = sum(db[:, 0]) == total + sum(v[:1]); db = concat([db, new[1:]])",
     true},
    {"rows made from its own", "[%d, 256]", "db = concat([db, new + db[0]]); ok = True"},
    {"beside a gradient", "[%d, 256]", "db = concat([db, grad(sum(new * new), new) / 2]); ok = True"},
    {"read beside a gradient", "[%d, 256]",
     "db = concat([db, new]); q = ones([256]); ok = grad(sum(db @ q), q)[0] == total + sum(v)"},
    {"read by two masks", "[%d, 256]",
     "db = concat([db, new]); s = db[:, 0]; s = s[s > 0] + db[-1, 0]; ok = sum(s[s > 0] - top) == total + sum(v)"},
    {"on both sides of a mask", "[%d, 256]",
     "db = concat([db, new[:1]]); s = db[:, 0]; ok = sum(sort(s[s > 0])) == total + sum(v[:1]);"
     " db = concat([db, new[1:]])",
     true},
    {"after a mask", "[%d, 256]", "db = concat([db, new[v > 0]]); ok = True"},
    {"before a mask", "[%d, 256]", "db = concat([db, new]); ok = sum(sort(v[v > 0])) == sum(v)"},
    {"read before a mask", "[%d, 256]",
     "db = concat([db, new]); s = db[:, 0]; ok = sum(sort(s[s > 0])) == total + sum(v)"},
};

/* Returns whether all went well. */
static bool append_in_form(const struct form *form, int rows) {
    static const int counts[] = {1, 3, 0, 2, 17, 1, 0, 5};
    int total = 0, top = 0;
    store_zeros(formatted(form->shape, rows));
    EACH_ROW (count, counts) {
        struct text values = {0};
        top += *count > 0;
        text_put(&values, "");
        for (int i = 0; i < *count; i++) text_printf(&values, "%s%d", i ? "," : "", top);
        const char *body = formatted(
            "{'program': 'top, total = known[0], known[1]; new = v[:, None] * ones([256]); %s', 'store': 'db',"
            " 'outputs': 'ok', 'inputs': {'known': [%d, %d], 'v': " TENSOR(float32, "[%d]", "[%s]") "}}",
            form->program, top, total, *count, values.data);
        text_clear(&values);
        if (!exchange_holds(&(struct exchange){formatted("%s, %d rows after %d", form->label, *count, rows),
                                               RUN, body, 200, "*'data':true}}"}))
            return false;
        total += *count * top;
        rows += *count;
    }
    return exchange_holds(&(struct exchange){
        form->label, RUN,
        formatted("db = reshape(db, [-1, 256]); all(sum(db, 0) == %d) & all(db[1:, 9] >= db[:-1, 0]) & "
                  "(db.shape[0] == %d)",
                  total, rows),
        200, YES});
}

static void each_form_needs_memory_for_the_new_rows_alone(void **state) {
    size_t failed = 0;
    (void)state;
    daemon_start_with_session("--memory-limit " LIMIT);
    EACH_ROW (form, forms) failed += !append_in_form(form, form->copies ? ROWS / 4 : ROWS);
    assert_int_equal(failed, 0);
}

static void each_form_works_on_small_tensors_and_over_a_base(void **state) {
    size_t failed = 0;
    (void)state;
    daemon_start_with_session("");
    EACH_ROW (form, forms) failed += !append_in_form(form, 1);
    EXCHANGE("a base", "PUT /v1/sessions/model", NULL, 201);
    EXCHANGE("over it", "PUT " SESSION, "{'base': 'model'}", 200);
    EACH_ROW (form, forms) failed += !append_in_form(form, 1) + !append_in_form(form, 4090);
    assert_int_equal(failed, 0);
}

static void an_op_call_appends(void **state) {
    static const struct exchange rows[] = {
        {"a row", RUN, "{'program': 'row = ones([1, 256])', 'store': 'row'}", 200},
        {"once", "POST " SESSION "/ops/concat", "{'tensors': ['db', 'row'], 'store': 'db'}", 200,
         "*[28673,256]*"},
        {"twice", "POST " SESSION "/ops/concat", "{'tensors': ['db', 'row', 'row'], 'store': 'db'}", 200,
         "*[28675,256]*"},
        {"under another variable", RUN, "{'program': 'b = concat([db, row])', 'store': {'b': 'db'}}", 200},
        {"as an input", RUN,
         "{'program': 'x = concat([x, row])', 'inputs': {'x': 'db'}, 'store': {'x': 'db'}}", 200},
        {"alone", RUN, "{'program': 'db = concat([db, row])', 'store': 'db', 'batch': false}", 200},
        {"under another name", "POST " SESSION "/ops/concat", "{'tensors': ['db', 'row'], 'store': 'b'}",
         507},
        {"in another dtype", RUN, STORE_DB("db = concat([db, astype(row, `float64`)])"), 507},
        {"what came", RUN, "sum(db) == 6 * 256", 200, YES},
    };
    (void)state;
    start_nearly_full();
    EXCHANGE_ALL(rows);
}

static void a_tensor_grows_from_nothing(void **state) {
    static const char *const shapes[] = {"[%s, 256]", "[1, %s, 256]", "[2, %s, 128]"};
    (void)state;
    daemon_start_with_session("");
    EACH_ROW (shape, shapes) {
        store_zeros(formatted(*shape, "0"));
        for (int round = 0, rows = 0; round < 26; round++)
            EXCHANGE(*shape, RUN,
                     formatted("{'program': 'db = concat([db, ones(%s)], -2); s = sum(db)',"
                               " 'inputs': {'n': %d}, 'store': 'db', 'outputs': 's'}",
                               formatted(*shape, "n"), round * round),
                     200, formatted("*'data':%d.0}}", (rows += round * round) * 256));
    }
}

static void a_copy_is_made_where_another_name_needs_one(void **state) {
    static const struct exchange rows[] = {
        {"two longer ones", RUN,
         "{'program': 'b = concat([db, [[2]]]); db = concat([db, [[3]]])', 'store': ['db', 'b']}", 200},
        {"each has its row", RUN, "(sum(b) == 2) & (sum(db) == 3)", 200, YES},
        {"one under two names", RUN, "{'program': 'db = concat([db, [[4]]]); b = db', 'store': ['db', 'b']}",
         200},
        {"both grow", RUN,
         "{'program': 'b = concat([b, [[5]]]); db = concat([db, [[6]]])', 'store': ['db', 'b']}", 200},
        {"apart", RUN, "(sum(b) == 12) & (sum(db) == 13)", 200, YES},
        {"two that swap names", RUN,
         "{'program': 'db, b = concat([b, [[1]]]), concat([db, [[2]]])', 'store': ['db', 'b']}", 200},
        {"each has the other's", RUN, "(sum(b) == 15) & (sum(db) == 13)", 200, YES},
        {"a branch that is only read", RUN,
         "{'program': 's = sum(concat([db, [[100]]])); db = concat([db, [[1]]])', 'store': 'db', 'outputs': 's'}",
         200, "*'data':113.0}}"},
        {"one after the append", RUN,
         "{'program': 'db = concat([db, [[1]]]); s = sum(concat([db, [[100]]]))', 'store': 'db', 'outputs': 's'}",
         200, "*'data':115.0}}"},
        {"an append that is then changed", RUN, STORE_DB("db = index_add(concat([db, [[1]]]), [0, -1], 1)"),
         200},
        {"its rows", RUN, "(sum(db) == 18) & (db[-1, 0] == 2)", 200, YES},
        {"a gradient that passes through new rows", RUN,
         "{'program': 'x = ones([1, 1]); db = concat([db, x * 0, x, -x]); g = grad(db[-2, 0] * 7, x); db = concat([db, x * 0])',"
         " 'store': 'db', 'outputs': 'g'}",
         200, "*'data':[[7.0]]}}"},
        {"two that a mask reads", RUN,
         "{'program': 'b = concat([b, [[50]]]); db = concat([db, [[0]]]); x = concat([db[-1], b[-1]]); s = sum(x[x > 0])',"
         " 'store': ['db', 'b'], 'outputs': 's'}",
         200, "*'data':50.0}}"},
        {"an heir's append", "POST " HEIR "/run", STORE_DB("db = concat([db, [[10]]])"), 200},
        {"the base's", RUN, STORE_DB("db = concat([db, [[20]]])"), 200},
        {"the heir's next", "POST " HEIR "/run", STORE_DB("db = concat([db, [[30]]])"), 200},
        {"what the heir has", "POST " HEIR "/run", "sum(db) == 58", 200, YES},
        {"what the base has", RUN, "sum(db) == 38", 200, YES},
        {"uncovering", "DELETE " HEIR "/tensors/db", NULL, 204},
    };
    (void)state;
    daemon_start_with_session("");
    EXCHANGE("an heir", "PUT " HEIR, "{'base': 's'}", 201);
    store_zeros("[3, 1]");
    EXCHANGE_ALL(rows);
    store_zeros("[2000000, 1]");
    EXCHANGE_ALL(rows);
}

static void a_failed_append_leaves_nothing(void **state) {
    static const struct exchange rows[] = {
        {"a bad index", RUN, STORE_DB("db = concat([db, ones([3000, 256])]); db[arange(2) + 31671]"), 422,
         "*index_out_of_range*31672*"},
        {"a bad index after a mask", RUN, STORE_DB(APPEND_ROW "; s = db[:, 0]; sort(s[s > 0])[arange(2)]"),
         422, "*index_out_of_range*"},
        {"a bad shape", RUN, STORE_DB("db = concat([db, ones([1, 255])])"), 422, "*[28672,256]*"},
        {"too many rows", RUN, STORE_DB("db = concat([db, ones([13000, 256])])"), 507},
        {"a reply that cannot be sent", RUN "?format=npy",
         "{'program': '" APPEND_ROW "; a = 1; b = 2', 'store': 'db', 'outputs': ['a', 'b']}", 406},
        {"what is left", RUN, "(db.shape[0] == 28672) & (sum(db) == 0)", 200, YES},
    };
    (void)state;
    start_nearly_full();
    EXCHANGE_ALL(rows);
    AWAIT(memory_used() == ROWS * KIB);
    EXCHANGE("the next is in place", RUN, STORE_DB(APPEND_ROW), 200, "*[28673,256]*");
}

static void an_explanation_counts_the_new_rows_and_keeps_none(void **state) {
    static const char *const bodies[] = {STORE_DB(APPEND_ROW), STORE_DB(APPEND_ROW "; argmax(db @ db[-1])")};
    static const char *const lines[] = {"POST " SESSION "/explain", "POST " SESSION "/explain?profile=true"};
    (void)state;
    start_nearly_full();
    EACH_ROW (body, bodies)
        EACH_ROW (line, lines) {
            struct text sent = {0};
            put_unquoted(&sent, *body);
            struct reply reply = client_send((struct http_call){*line, sent.data, sent.length});
            assert_true(reply_is(&reply, &(struct exchange){*body, *line, NULL, 200, "*[28673,256]*"}));
            json_t *plan = json_loads(reply.body.data, 0, NULL);
            assert_in_range(json_integer_value(json_object_get(plan, "memory_bytes")), KIB, 256 * KIB);
            json_decref(plan);
            reply_clear(&reply);
            text_clear(&sent);
            AWAIT(memory_used() == ROWS * KIB);
        }
    EXCHANGE("the next is in place", RUN, STORE_DB(APPEND_ROW), 200, "*[28673,256]*");
}

static void spare_room_is_at_most_an_eighth(void **state) {
    (void)state;
    daemon_start_with_session("");
    store_zeros("[2048, 256]");
    for (json_int_t rows = 2048 + 97; rows < 12000; rows += 97) {
        EXCHANGE("an append", RUN, STORE_DB("db = concat([db, ones([97, 256])])"), 200);
        AWAIT(memory_used() <= rows * 1024 * 9 / 8);
    }
    EXCHANGE("deleting", "DELETE " SESSION "/tensors/db", NULL, 204);
    AWAIT(memory_used() == 0);
}

/* Bob's tensors are likely to get the memory that Alice's had. */
static void spare_room_shows_nothing_of_another_tenant(void **state) {
    static const int sizes[] = {3, 900, 5000};
    (void)state;
    daemon_start(keys_flag(BOTH_KEYS, ""));
    EACH_ROW (rows, sizes) {
        for (int is_bob = 0; is_bob < 2; is_bob++) {
            client_use_key(is_bob ? BOB : ALICE);
            EXCHANGE("a session", "PUT " SESSION, NULL, 201);
            const char *value = is_bob ? "1" : "nan";
            EXCHANGE("rows", RUN, formatted(STORE_DB("db = ones([%d, 256]) * %s"), *rows, value), 200);
            for (int added = 1; added <= (is_bob ? 6 : 40); added++) {
                EXCHANGE("a row", RUN, formatted(STORE_DB("db = concat([db, ones([1, 256]) * %s])"), value),
                         200);
                if (!is_bob) continue;
                EXCHANGE("all of it", RUN, "all(ones([db.shape[0]]) @ db == db.shape[0])", 200, YES);
                EXCHANGE("past its end", RUN, "db[arange(2) * db.shape[0]]", 422,
                         formatted("*index_out_of_range*%d*%d*", *rows + added, *rows + added));
                EXCHANGE("a slice past its end", RUN, "sum(db[db.shape[0] - 1:db.shape[0] + 5]) == 256", 200,
                         YES);
            }
            EXCHANGE("leaving", "DELETE " SESSION, NULL, 204);
        }
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(every_limit_leaves_room_to_append),
        DAEMON_TEST(each_form_needs_memory_for_the_new_rows_alone),
        DAEMON_TEST(each_form_works_on_small_tensors_and_over_a_base),
        DAEMON_TEST(an_op_call_appends),
        DAEMON_TEST(a_tensor_grows_from_nothing),
        DAEMON_TEST(a_copy_is_made_where_another_name_needs_one),
        DAEMON_TEST(a_failed_append_leaves_nothing),
        DAEMON_TEST(an_explanation_counts_the_new_rows_and_keeps_none),
        DAEMON_TEST(spare_room_is_at_most_an_eighth),
        DAEMON_TEST(spare_room_shows_nothing_of_another_tenant),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
