/* What the engine promises across requests: shared plans, batches, stores, pieces and working memory. */
#include "tests/support/harness.h"
#include "tests/support/testing.h"

enum { BATCH = 3 };

static struct harness *harness;

static void expect_tensor(const char *label, const struct test_tensor *got, const char *text) {
    struct test_tensor want;
    struct text why = {0};
    test_tensor_parse(text, &want);
    if (!test_tensor_agrees(got, &want, (struct tolerance){0}, &why)) fail_msg("%s: %s", label, why.data);
    test_tensor_clear(&want);
}

/* `want` is the first result, or an error's message. Clears the reply. */
static void expect_reply(const char *label, struct test_reply *reply, const char *want) {
    if (reply->err.code)
        EXPECT_TEXT(label, reply->err.message, want);
    else
        expect_tensor(label, &reply->results->tensor, want);
    test_reply_clear(reply);
}

static struct test_reply run(struct test_program program, const char *inputs) {
    struct test_request request = test_request_parse(inputs);
    struct test_reply reply;
    harness_run(harness, &program, &request, 1, &reply);
    test_request_clear(&request);
    return reply;
}

static void plans_depend_only_on_what_shapes_them(void **state) {
    (void)state;
    static const struct {
        const char *label, *program, *first, *second, *want;
        unsigned long new_plans;
    } rows[] = {
        {"a new rate", "x - rate * x", "x = float32 [8]; rate = 0.5", "x = float32 [4]; rate = 0.25",
         "float32 [3]", 0},
        {"arithmetic on scalars", "x * (1 - b ** t)", "x = float32 [8]; b = 0.9; t = 1",
         "x = float32 [8]; b = 0.5; t = 2", "float32 [6]", 0},
        {"a new index", "x[i]", "x = int8 [4, 5]; i = 0", "x = int8 [4, 5]; i = 1", "int8 5", 0},
        {"a new seed", "random_integers([1], 7, 8, s)", "s = 1", "s = 2", "int64 [7]", 0},
        {"a new k", "topk(x, k)", "x = int8 [4, 5]; k = 1", "x = int8 [4, 5]; k = 2", "int8 [5, 4]", 1},
        {"an extent by arithmetic", "ones([n + 1]) * m", "n = 0; m = 3", "n = 1; m = 3", "float32 [3, 3]", 1},
        {"a scalar beside a pinned one", "ones([n]) * m", "n = 2; m = 3", "n = 2; m = 4", "float32 [4, 4]",
         0},
        {"whole, then with a point", "x + s", "x = int8 [1]; s = 1", "x = int8 [1]; s = 1.5", "float32 [2.5]",
         1},
        {"a scalar that no longer fits", "s + x", "x = int8 [1]; s = 1", "x = int8 [1]; s = 300",
         "int8 cannot hold 300; use another dtype", 0},
        {"a scalar that need not fit", "s > x", "x = int8 [1]; s = 1", "x = int8 [1]; s = 300", "bool [true]",
         0},
        {"a new bound", "clip(x, max=s)", "x = int8 [9]; s = 1", "x = int8 [9]; s = 300", "int8 [9]", 0},
        {"a new shape", "-x", "x = int8 [1]", "x = int8 [[1]]", "int8 [[-1]]", 1},
    };
    EACH_ROW (row, rows) {
        struct test_reply reply = run((struct test_program){row->program}, row->first);
        EXPECT(row->label, !reply.err.code);
        test_reply_clear(&reply);
        unsigned long before = harness->engines->plans.misses;
        reply = run((struct test_program){row->program}, row->second);
        expect_reply(row->label, &reply, row->want);
        EXPECT(row->label, harness->engines->plans.misses - before == row->new_plans);
    }
}

static void each_request_of_a_batch_has_its_own_fate(void **state) {
#define DB "db = stored float32 [[1, 2], [3, 4], [5, 6]]; "
    (void)state;
    static const struct {
        const char *label, *program, *inputs[BATCH], *want[BATCH];
    } rows[] = {
        {"a bad index",
         "db[i]",
         {DB "i = [2]", DB "i = [3]", DB "i = [0]"},
         {"float32 [[5, 6]]", "index 3 is out of range for an axis of 3", "float32 [[1, 2]]"}},
        {"the earliest check speaks",
         "one_hot(i, 2) + db[j]",
         {DB "i = 7; j = 9", DB "i = 1; j = 0", DB "i = 0; j = -4"},
         {"one_hot: label 7 is out of range for 2 classes", "float32 [1, 3]",
          "index -4 is out of range for an axis of 3"}},
        {"a shared bad index fails all",
         "db[[3]] + s",
         {DB "s = 1", DB "s = 2", DB "s = 3"},
         {"index 3 is out of range for an axis of 3", "index 3 is out of range for an axis of 3",
          "index 3 is out of range for an axis of 3"}},
        {"queries fold into one product",
         "db @ q",
         {DB "q = [1.0, 0.0]", DB "q = [NaN, 1]", DB "q = [1.0, 1.0]"},
         {"float32 [1, 3, 5]", "float32 [NaN, NaN, NaN]", "float32 [3, 7, 11]"}},
        {"and so do parts of queries",
         "db @ q[1:]",
         {DB "q = [9, 1, 0]", DB "q = [9, 0, 1]", DB "q = [9, 1, 1]"},
         {"float32 [1, 3, 5]", "float32 [2, 4, 6]", "float32 [3, 7, 11]"}},
        {"integers beside different reals",
         "x >= s",
         {"x = int8 [1, 2]; s = 1.5", "x = int8 [1, 2]; s = NaN", "x = int8 [1, 2]; s = -1e99"},
         {"bool [false, true]", "bool [false, false]", "bool [true, true]"}},
        {"masks of different counts",
         "db[db > s]",
         {DB "s = 4", DB "s = 9", DB "s = 1"},
         {"float32 [5, 6]", "float32 []", "float32 [2, 3, 4, 5, 6]"}},
    };
    EACH_ROW (row, rows) {
        struct test_request requests[BATCH];
        struct test_reply replies[BATCH];
        for (int i = 0; i < BATCH; i++) requests[i] = test_request_parse(row->inputs[i]);
        harness_run(harness, &(struct test_program){row->program}, requests, BATCH, replies);
        for (int i = 0; i < BATCH; i++) {
            EXPECT(row->label, replies[i].batch == BATCH);
            expect_reply(row->label, &replies[i], row->want[i]);
            test_request_clear(&requests[i]);
        }
    }
}

static void errors_name_their_place(void **state) {
    (void)state;
    static const struct {
        const char *label, *program;
        struct location at;
    } rows[] = {
        {"a name", "a = 1\nb = a + c", {2, 9}},
        {"an operator", "a = x\n\nb = a + [1, 2, 3]", {3, 7}},
        {"within a definition", "y =  softmax(x, 4)", {1, 6}},
        {"a check on the device", "a = x + 1\nb = take(a, x)", {2, 5}},
        {"the op with no derivative", "z = zeta(w, 1)\ngrad(sum(z), w)", {1, 5}},
    };
    EACH_ROW (row, rows) {
        struct test_reply reply =
            run((struct test_program){row->program}, "x = int8 [1, 9]; w = float32 [2]");
        EXPECT(row->label,
               reply.err.code && reply.err.at.line == row->at.line && reply.err.at.column == row->at.column);
    }
}

static void results_are_stored_and_shown(void **state) {
    (void)state;
    const char *outputs[] = {"b", "c"}, *stores[] = {"x", "b", "kept"};
    struct test_reply reply =
        run((struct test_program){"b = x.T + 1; c = sum(b); kept = b[b > 3]", {outputs, 2}, {stores, 3}},
            "x = stored int8 [[1, 2], [3, 4]]");
    static const struct {
        const char *name, *want;
    } rows[] = {{"x", "int8 [[1, 2], [3, 4]]"},
                {"b", "int8 [[2, 4], [3, 5]]"},
                {"kept", "int8 [4, 5]"},
                {"c", "int64 14"}};
    assert_int_equal(reply.count, COUNT(rows));
    EACH_ROW (row, rows) {
        EXPECT_TEXT(row->name, reply.results[row - rows].name, row->name);
        expect_tensor(row->name, &reply.results[row - rows].tensor, row->want);
    }
    test_reply_clear(&reply);
}

static void only_masks_that_set_a_shape_cost_a_piece(void **state) {
    (void)state;
    static const struct {
        const char *program, *want;
        int pieces;
    } rows[] = {
        {"x[x > 1]", "int8 [2, 3]", 1},
        {"x[x > 1] * 2", "int8 [4, 6]", 2},
        {"a = x[x > 1]; b = x[x < 3]; a + b", "int8 [3, 5]", 2},
        {"a = x[x > 1]; sum(a[a > 2])", "int64 3", 3},
    };
    EACH_ROW (row, rows) {
        struct test_reply reply = run((struct test_program){row->program}, "x = int8 [1, 2, 3]");
        EXPECT(row->program, reply.pieces == row->pieces);
        expect_reply(row->program, &reply, row->want);
    }
}

static void a_block_too_large_for_the_staging(void **state) {
    (void)state;
    enum { LENGTH = STAGING_BYTES / sizeof(int64_t) + 1 };
    struct test_request request = {0};
    struct test_reply reply;
    test_request_add(&request, "i", test_tensor_create(DT_I64, SHAPE(LENGTH)), false);
    int64_t *indices = request.inputs->tensor.elements;
    for (int64_t i = 0; i < LENGTH; i++) indices[i] = LENGTH - 1 - i;
    harness_run(harness, &(struct test_program){"i[i]"}, &request, 1, &reply);
    assert_int_equal(reply.err.code, ERR_NONE);
    for (int64_t i = 0; i < LENGTH; i++)
        assert_int_equal(test_tensor_get(&reply.results->tensor, i).whole, i);
    test_reply_clear(&reply);

    indices[LENGTH - 1] = LENGTH;
    harness_run(harness, &(struct test_program){"i[i]"}, &request, 1, &reply);
    assert_int_equal(reply.err.code, ERR_INDEX);
    test_request_clear(&request);
}

static struct ready_plan *plan_for(const char *program, const struct operand *x) {
    struct error err;
    struct known_program *known = engine_program(
        harness->engines, &(struct program_source){program, strlen(program), .default_outputs = true}, true,
        &err);
    assert_non_null(known);
    struct fitted_plan fitted = {0};
    engine_plan(harness->engines, known, &(struct trace_request){&known->program, x}, true, &fitted, &err);
    struct ready_plan *ready = fitted.ready;
    free(fitted.cells);
    assert_non_null(ready);
    cached_release(&known->cached);
    return ready;
}

static void dead_buffers_give_up_their_room(void **state) {
    (void)state;
    static const struct {
        const char *program;
        size_t matrices; /* of x's size, that its working memory holds */
    } rows[] = {
        {"softmax(x) * x + 1", 0},
        {"(x @ x) @ x", 1},
        {"x @ x @ x @ x @ x @ x @ x", 2},
        {"a = x @ x; a @ x @ x @ x @ a", 3},
    };
    struct operand x = {OPERAND_STORED, {DT_F32, {2, {256, 256}}}};
    EACH_ROW (row, rows) {
        struct ready_plan *ready = plan_for(row->program, &x);
        EXPECT(row->program, plan_region_bytes(&ready->plan, REGION_SCRATCH, 1) ==
                                 row->matrices * tensor_type_bytes(&x.type));
        cached_release(&ready->cached);
    }
}

static void slow_values_are_scheduled_for_but_not_refused(void **state) {
    (void)state;
    static const struct {
        const char *program;
        enum formula formula;
    } rows[] = {{"sum(zeta(x, 2))", F_ZETA},
                {"sum(polygamma(3, x))", F_POLYGAMMA},
                {"sum(x % 3)", F_REMAINDER},
                {"sum(sin(x))", F_SIN}};
    double operations = harness->engines->backend->speed.operations;
    EACH_ROW (row, rows) {
        double elements = MAX_WORK_SECONDS / 4 * operations / formula_table[row->formula].cost;
        struct operand x = {OPERAND_STORED, {DT_F64, {1, {(int64_t)elements}}}};
        struct ready_plan *ready = plan_for(row->program, &x);
        EXPECT(row->program, cost_seconds(ready->plan.cost, 1) > MAX_WORK_SECONDS);
        cached_release(&ready->cached);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_depend_only_on_what_shapes_them),
        cmocka_unit_test(each_request_of_a_batch_has_its_own_fate),
        cmocka_unit_test(errors_name_their_place),
        cmocka_unit_test(results_are_stored_and_shown),
        cmocka_unit_test(only_masks_that_set_a_shape_cost_a_piece),
        cmocka_unit_test(a_block_too_large_for_the_staging),
        cmocka_unit_test(dead_buffers_give_up_their_room),
        cmocka_unit_test(slow_values_are_scheduled_for_but_not_refused),
    };
    harness = harness_open(harness_wants_gpu(argc, argv));
    int failed = cmocka_run_group_tests_name("engine", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
