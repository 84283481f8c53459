/* The shared library, through its public header, against the real daemon. */
#include "proto/dtype.h"
#include "tests/api/support/daemon.h"
#include "tests/api/support/operator.h"
#include "tests/api/support/state_folder.h"

#include <pthread.h>
#include <stdlib.h>
#include <tensord.h>

#define VECTOR_OF(name, dtype, array) \
    ((struct tensord_tensor){name, dtype, 1, {COUNT(array)}, array, sizeof(array)})

static tensord_client *client;

static void connect_to_daemon(const char *flags) {
    daemon_start(flags);
    client = tensord_client_create(client_url());
    assert_non_null(client);
}

static int start(void **state) {
    (void)state;
    connect_to_daemon("");
    return !tensord_session_create(client, "s");
}

static int stop(void **state) {
    tensord_client_destroy(client);
    return daemon_stop(state);
}

static void expect_error(const char *label, bool succeeded, const char *code, int status,
                         const char *detail) {
    const struct tensord_error *error = tensord_last_error(client);
    EXPECT(label, !succeeded);
    EXPECT_TEXT(label, error->code, code);
    EXPECT(label, error->status == status);
    if (!strstr(error->detail, detail)) fail_msg("%s: '%s' lacks '%s'", label, error->detail, detail);
}

static void expect_tensor(const tensord_bundle *bundle, struct tensord_tensor want) {
    if (!bundle) fail_msg("%s: %s", want.name, tensord_last_error(client)->detail);
    const struct tensord_tensor *got = tensord_bundle_find(bundle, want.name);
    EXPECT(want.name, got && got->rank == want.rank && got->bytes == want.bytes);
    EXPECT_TEXT(want.name, got->dtype, want.dtype);
    EXPECT(want.name, !memcmp(got->shape, want.shape, sizeof want.shape));
    EXPECT(want.name, !want.bytes || !memcmp(got->data, want.data, want.bytes));
}

static void expect_only(tensord_bundle *bundle, struct tensord_tensor want) {
    expect_tensor(bundle, want);
    assert_int_equal(tensord_bundle_count(bundle), 1);
    tensord_bundle_destroy(bundle);
}

/* Runs the call in the session, and destroys it. */
static tensord_bundle *run_once(tensord_call *call) {
    tensord_bundle *outputs = tensord_run(client, "s", call);
    tensord_call_destroy(call);
    return outputs;
}

static void every_dtype_comes_back_aligned_and_unchanged(void **state) {
    (void)state;
    static const char bytes[48] = "\x93NUMPY and other bytes, enough for three pairs";
    struct tensord_tensor tensors[DT_COUNT + 2] = {{"scalar", "bool", 0, {0}, "\1", 1},
                                                   {"a/empty", "int8", 2, {3, 0}}};
    for (enum dtype dtype = 0; dtype < DT_COUNT; dtype++)
        tensors[2 + dtype] = (struct tensord_tensor){
            dtype_name(dtype),    dtype_name(dtype), 2, {1, 3}, dtype == DT_BOOL ? "\1\0\1" : bytes,
            3 * dtype_size(dtype)};
    assert_true(tensord_put(client, "s", tensors, COUNT(tensors)));

    tensord_bundle *all = tensord_get(client, "s", NULL), *listed = tensord_list(client, "s");
    EACH_ROW (tensor, tensors) {
        expect_tensor(all, *tensor);
        expect_only(tensord_get(client, "s", tensor->name), *tensor);
        const struct tensord_tensor *described = tensord_bundle_find(listed, tensor->name);
        EXPECT(tensor->name, !described->data && described->bytes == tensor->bytes);
    }
    for (enum dtype dtype = 0; dtype < DT_COUNT; dtype++)
        assert_int_equal(
            (uintptr_t)tensord_bundle_find(all, dtype_name(dtype))->data % dtype_size(dtype_part(dtype)), 0);
    assert_non_null(tensord_bundle_at(all, COUNT(tensors) - 1));
    assert_null(tensord_bundle_at(all, COUNT(tensors)));
    assert_null(tensord_bundle_find(all, "absent"));
    tensord_bundle_destroy(all);
    tensord_bundle_destroy(listed);

    assert_true(tensord_delete(client, "s", "a/empty"));
    expect_error("deleted", tensord_get(client, "s", "a/empty"), "not_found", 404, "a/empty");
}

static void a_faulty_tensor_is_refused_before_anything_is_sent(void **state) {
    (void)state;
    static const struct {
        const char *detail;
        struct tensord_tensor tensor;
    } cases[] = {
        {"needs a name", {NULL, "int8", 0, {0}, "x", 1}},
        {"not a dtype", {"x", "float", 0, {0}, "x", 1}},
        {"not a dtype", {"x", NULL, 0, {0}, "x", 1}},
        {"rank is 9", {"x", "int8", 9, {0}, "x", 1}},
        {"rank is -1", {"x", "int8", -1, {0}, "x", 1}},
        {"negative extent", {"x", "int8", 1, {-1}, "x", 1}},
        {"2^56", {"x", "int8", 2, {INT64_MAX, 2}, "x", 1}},
        {"needs 8 bytes, but has 1", {"x", "int32", 1, {2}, "x", 1}},
        {"needs 1 bytes, but has 0", {"x", "int8", 0, {0}, NULL, 1}},
    };
    EACH_ROW (row, cases) {
        struct tensord_tensor pair[] = {{"sound", "int8", 0, {0}, "x", 1}, row->tensor};
        expect_error(row->detail, tensord_put(client, "s", pair, 2), "invalid_call", 0, row->detail);
        tensord_call *call = tensord_call_program("x");
        tensord_call_add_tensor(call, &row->tensor);
        expect_error(row->detail, run_once(call), "invalid_call", 0, row->detail);
    }
    struct tensord_tensor only_an_input = {"x\":", "int8", 0, {0}, "x", 1};
    expect_error("a bad name", tensord_put(client, "s", &only_an_input, 1), "invalid_call", 0, "x\":");
    expect_error("all or none", tensord_get(client, "s", "sound"), "not_found", 404, "sound");
}

static void a_call_mixes_binary_json_and_stored_inputs(void **state) {
    (void)state;
    int32_t w[] = {10, 20}, x[] = {1, 2};
    assert_true(tensord_put(client, "s", &VECTOR_OF("p/w", "int32", w), 1));
    tensord_call *call = tensord_call_program("y = w + x * k  # \"quoted\" \\ \xc3\xa9\n\tz = -y");
    tensord_call_add_tensor(call, &VECTOR_OF("x", "int32", x));
    tensord_call_add_json(call, "k", " 3\n");
    tensord_call_add_json(call, "w", "\"p/w\"");
    tensord_call_add_output(call, "y");
    tensord_call_add_store(call, "p/z", "z");
    tensord_call_set_batch(call, false);
    expect_only(tensord_run(client, "s", call), VECTOR_OF("y", "int32", ((int32_t[]){13, 26})));
    x[0] = 5; /* the call borrows it */
    expect_only(run_once(call), VECTOR_OF("y", "int32", ((int32_t[]){25, 26})));
    expect_only(tensord_get(client, "s", "p/z"), VECTOR_OF("p/z", "int32", ((int32_t[]){-25, -26})));
}

static void ops_and_stored_programs_run(void **state) {
    (void)state;
    float x[] = {3, 9, 1};
    tensord_call *call = tensord_call_op("topk");
    tensord_call_add_tensor(call, &VECTOR_OF("x", "float32", x));
    tensord_call_add_json(call, "k", "1");
    tensord_bundle *outputs = tensord_run(client, NULL, call);
    expect_tensor(outputs, VECTOR_OF("indices", "int64", ((int64_t[]){1})));
    tensord_bundle_destroy(outputs);
    tensord_call_add_store(call, "best", NULL);
    tensord_call_add_store(call, "at", NULL);
    outputs = run_once(call);
    assert_int_equal(tensord_bundle_count(outputs), 0);
    tensord_bundle_destroy(outputs);

    call = tensord_call_program("x - best");
    tensord_call_add_json(call, "x", "{\"dtype\": \"float32\", \"shape\": [-1]}");
    assert_true(tensord_program_put(client, "s", "gap", call));
    tensord_call_destroy(call);
    call = tensord_call_stored("gap");
    tensord_call_add_tensor(call, &VECTOR_OF("x", "float32", x));
    expect_only(tensord_run(client, "s", call), VECTOR_OF("result", "float32", ((float[]){-6, 0, -8})));
    expect_error("no session", tensord_run(client, NULL, call), "invalid_call", 0, "session needs a name");
    assert_true(tensord_program_delete(client, "s", "gap"));
    expect_error("deleted", run_once(call), "not_found", 404, "gap");
}

static void a_program_is_explained_from_types(void **state) {
    (void)state;
    tensord_call *call = tensord_call_program("y = x + 1"), *op = tensord_call_op("relu");
    tensord_call_add_json(call, "x", "{\"dtype\": \"int8\", \"shape\": [7]}");
    for (int profile = 0; profile < 2; profile++) {
        char *plan = tensord_explain(client, NULL, call, profile);
        assert_non_null(plan);
        assert_non_null(strstr(plan, "{\"y\":{\"dtype\":\"int8\",\"shape\":[7]}}"));
        assert_int_equal(strstr(plan, "\"ms\":") != NULL, profile);
        free(plan);
    }
    expect_error("an op", tensord_explain(client, NULL, op, false), "invalid_call", 0, "as a program");
    expect_error("no call", tensord_explain(client, NULL, NULL, false), "no_memory", 0, "");
    tensord_call_destroy(call);
    tensord_call_destroy(op);
}

static void errors_have_a_code_and_a_place(void **state) {
    (void)state;
    assert_string_equal(tensord_last_error(client)->code, "");
    expect_error("misspelt", run_once(tensord_call_program("a = 1\nb = softmx(a)")), "unknown_name", 422,
                 "softmax");
    assert_int_equal(tensord_last_error(client)->line, 2);
    assert_int_equal(tensord_last_error(client)->column, 5);
    expect_error("no program", run_once(tensord_call_program(NULL)), "invalid_call", 0, "NULL");
    assert_int_equal(tensord_last_error(client)->line, 0);

    tensord_call *call = tensord_call_op("relu");
    tensord_call_add_json(call, "x", "1, \"store\": \"x\"");
    tensord_call_add_output(call, "a second fault");
    expect_error("the first fault", run_once(call), "invalid_call", 0, "x: the JSON is broken");
    tensord_call_add_json(NULL, "x", "1");
    expect_error("no call", run_once(NULL), "no_memory", 0, "memory");
    expect_error("no state folder", tensord_session_save(client, "s"), "invalid_argument", 422,
                 "--state-dir");
    expect_error("bad method", tensord_request(client, "GET /\r\n", "/", NULL), "invalid_call", 0, "method");
    expect_error("bad path", tensord_request(client, "GET", "v1/info", NULL), "invalid_call", 0, "path");
}

static void a_temporary_session_has_a_name_and_settings(void **state) {
    (void)state;
    char *name = tensord_session_create_temporary(client), path[128];
    assert_non_null(name);
    snprintf(path, sizeof path, "/v1/sessions/%s", name);
    char *reply = tensord_request(client, "PUT", path, "{\"memory_limit\": 12345}");
    assert_non_null(strstr(reply, "\"ttl_seconds\":3600,\"memory_limit\":12345"));
    assert_true(tensord_session_delete(client, name));
    expect_error("deleted", tensord_list(client, name), "not_found", 404, name);
    free(reply);
    free(name);
}

static void a_session_sees_its_base(void **state) {
    (void)state;
    static const int32_t numbers[] = {4, 5};
    assert_true(tensord_put(client, "s", &VECTOR_OF("w", "int32", numbers), 1));
    assert_true(tensord_session_set_base(client, "s:prod", "s"));
    char *user = tensord_session_create_temporary_on(client, "s:prod");
    assert_non_null(user);
    assert_memory_equal(user, "s:", 2);
    tensord_bundle *inherited = tensord_get(client, user, "w");
    assert_non_null(inherited);
    assert_memory_equal(tensord_bundle_find(inherited, "w")->data, numbers, sizeof numbers);
    tensord_bundle_destroy(inherited);

    assert_false(tensord_session_delete(client, "s"));
    assert_string_equal(tensord_last_error(client)->code, "conflict");
    assert_null(tensord_session_create_temporary_on(client, "a\"b"));
    assert_string_equal(tensord_last_error(client)->code, "invalid_call");
    assert_true(tensord_session_set_base(client, "s:prod", NULL));
    expect_error("without the base", tensord_get(client, user, "w"), "not_found", 404, "'w'");
    free(user);
}

struct watcher {
    uint64_t done, total, cancel_after;
    bool went_back;
};

static bool watch(void *context, uint64_t done, uint64_t total) {
    struct watcher *watcher = context;
    *watcher =
        (struct watcher){done, total, watcher->cancel_after, watcher->went_back || done < watcher->done};
    return done <= watcher->cancel_after;
}

static void files_stream_with_progress_and_can_be_cancelled(void **state) {
    (void)state;
    static uint32_t words[4 * MIB];
    for (uint32_t i = 0; i < COUNT(words); i++) words[i] = i * 2654435761U;
    struct watcher watcher = {.cancel_after = UINT64_MAX};
    FILE *file = tmpfile();
    assert_true(tensord_put(client, "s", &VECTOR_OF("x", "uint32", words), 1));
    tensord_set_progress(client, watch, &watcher);

    fputs("skipped", file);
    assert_true(tensord_get_file(client, "s", "x", "raw", file));
    assert_true(watcher.done == sizeof words && watcher.total == sizeof words && !watcher.went_back);
    expect_error("a refusal", tensord_get_file(client, "s", "y", "raw", file), "not_found", 404, "'y'");

    const char *query = "dtype=uint32&shape=4194304";
    watcher = (struct watcher){.cancel_after = 0};
    fseek(file, strlen("skipped"), SEEK_SET);
    expect_error("cancelled", tensord_put_file(client, "s", "y", query, file), "cancelled", 0, "");
    watcher = (struct watcher){.cancel_after = UINT64_MAX};
    expect_error("nothing stored", tensord_get(client, "s", "y"), "not_found", 404, "'y'");

    watcher = (struct watcher){.cancel_after = UINT64_MAX};
    fseek(file, strlen("skipped"), SEEK_SET);
    assert_true(tensord_put_file(client, "s", "y", query, file));
    assert_true(watcher.done == sizeof words && watcher.total == sizeof words && !watcher.went_back);
    expect_only(tensord_get(client, "s", "y"), VECTOR_OF("y", "uint32", words));
    fclose(file);

    file = fopen("/dev/null", "w");
    expect_error("unreadable", tensord_put_file(client, "s", "y", NULL, file), "file_failed", 0,
                 "cannot read");
    fclose(file);
}

enum { THREADS = 4, RUNS = 25 };

static void *run_repeatedly(void *call) {
    tensord_client *own = tensord_client_create(client_url());
    for (int i = 0; i < RUNS; i++) tensord_bundle_destroy(tensord_run(own, "s", call));
    tensord_client_destroy(own);
    return NULL;
}

static void threads_share_a_call(void **state) {
    (void)state;
    int64_t one[] = {1};
    assert_true(tensord_put(client, "s", &VECTOR_OF("n", "int64", one), 1));
    tensord_call *call = tensord_call_program("n += step");
    tensord_call_add_tensor(call, &VECTOR_OF("step", "int64", one));
    tensord_call_add_store(call, "n", NULL);
    pthread_t threads[THREADS];
    EACH_ROW (thread, threads) assert_false(pthread_create(thread, NULL, run_repeatedly, call));
    EACH_ROW (thread, threads) pthread_join(*thread, NULL);
    tensord_call_destroy(call);
    expect_only(tensord_get(client, "s", "n"), VECTOR_OF("n", "int64", ((int64_t[]){1 + THREADS * RUNS})));
}

static void a_key_chooses_the_tenant(void **state) {
    (void)state;
    connect_to_daemon(keys_flag(BOTH_KEYS, ""));
    expect_error("no key", tensord_session_create(client, "s"), "unauthorized", 401, "");
    assert_true(tensord_set_key(client, ALICE) && tensord_session_create(client, "s"));
    assert_true(tensord_set_key(client, BOB));
    expect_error("a line break", tensord_set_key(client, ALICE "\r\n"), "invalid_call", 0, "one word");
    expect_error("another tenant", tensord_list(client, "s"), "not_found", 404, "");
    assert_true(tensord_set_key(client, NULL));
    expect_error("key withdrawn", tensord_list(client, "s"), "unauthorized", 401, "");
}

static void a_save_that_did_not_load_gives_a_warning(void **state) {
    (void)state;
    state_write(SAVED("s"), &(struct text){(char[]){"damaged"}, 7});
    connect_to_daemon(state_flags(""));
    assert_true(tensord_session_create(client, "s"));
    assert_non_null(tensord_session_warning(client));
    assert_non_null(strstr(tensord_session_warning(client), "did not load"));
    assert_true(tensord_session_create(client, "other"));
    assert_null(tensord_session_warning(client));
    tensord_client_destroy(client);
}

struct hearing {
    int64_t count, last, most;
};

static bool hear(void *context, const tensord_bundle *values) {
    struct hearing *hearing = context;
    hearing->last = *(const int64_t *)tensord_bundle_find(values, "i")->data;
    return ++hearing->count < hearing->most;
}

static tensord_call *count_to(const char *n) {
    tensord_call *call = tensord_call_program("for i in range(n):\n  yield i\ntotal = n * 10");
    tensord_call_add_json(call, "n", n);
    return call;
}

static void a_stream_is_heard_dropped_or_cancelled(void **state) {
    (void)state;
    struct tensord_tensor total = {"total", "int64", .data = &(int64_t){30}, sizeof(int64_t)};
    struct hearing all = {.most = 9}, two = {.most = 2};
    tensord_call *brief = count_to("3"), *endless = count_to("1000000000000");
    expect_only(tensord_stream(client, NULL, brief, hear, &all), total);
    assert_true(all.count == 3 && all.last == 2);
    expect_error("cancelled", tensord_stream(client, "s", endless, hear, &two), "cancelled", 0, "callback");
    assert_int_equal(two.count, 2);
    expect_only(run_once(brief), total);
    tensord_call_destroy(endless);
}

static void a_job_is_waited_for_and_outlives_a_cancelled_wait(void **state) {
    (void)state;
    struct tensord_tensor total = {"total", "int64", .data = &(int64_t){30}, sizeof(int64_t)};
    struct hearing all = {.most = 9}, one = {.most = 1};
    tensord_call *brief = count_to("3"), *endless = count_to("1000000000000"), *op = tensord_call_op("relu");
    assert_true(tensord_job_start(client, "s", "brief", brief));
    assert_true(tensord_job_wait(client, "s", "brief", hear, &all));
    assert_int_equal(all.last, 2);
    expect_only(tensord_job_result(client, "s", "brief"), total);

    assert_true(tensord_job_start(client, "s", "endless", endless));
    expect_error("cancelled", tensord_job_wait(client, "s", "endless", hear, &one), "cancelled", 0, "");
    expect_error("running", tensord_job_result(client, "s", "endless"), "conflict", 409, "not ended");
    assert_true(tensord_job_delete(client, "s", "endless"));
    expect_error("gone", tensord_job_wait(client, "s", "endless", NULL, NULL), "not_found", 404, "");
    expect_error("an op", tensord_job_start(client, "s", "op", op), "invalid_call", 0, "cannot be a job");
    tensord_call_destroy(brief);
    tensord_call_destroy(endless);
    tensord_call_destroy(op);
}

#define SESSION_TEST(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        SESSION_TEST(every_dtype_comes_back_aligned_and_unchanged),
        SESSION_TEST(a_faulty_tensor_is_refused_before_anything_is_sent),
        SESSION_TEST(a_call_mixes_binary_json_and_stored_inputs),
        SESSION_TEST(ops_and_stored_programs_run),
        SESSION_TEST(a_program_is_explained_from_types),
        SESSION_TEST(errors_have_a_code_and_a_place),
        SESSION_TEST(a_temporary_session_has_a_name_and_settings),
        SESSION_TEST(a_session_sees_its_base),
        SESSION_TEST(files_stream_with_progress_and_can_be_cancelled),
        SESSION_TEST(threads_share_a_call),
        SESSION_TEST(a_stream_is_heard_dropped_or_cancelled),
        SESSION_TEST(a_job_is_waited_for_and_outlives_a_cancelled_wait),
        cmocka_unit_test_teardown(a_key_chooses_the_tenant, stop),
        STATE_TEST(a_save_that_did_not_load_gives_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
