/* What --state-dir keeps, and what happens when it cannot. Runs from the repository's root. */
#include "server/base/files.h"
#include "tests/api/support/operator.h"
#include "tests/api/support/state_folder.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define FORMAT_1_SAMPLE "tests/api/saved/format-1.safetensors"
#define FORMAT_2_SAMPLE "tests/api/saved/format-2.safetensors"
#define FORMAT_3_SAMPLE "tests/api/saved/format-3.safetensors"
#define FORMAT_4_SAMPLE "tests/api/saved/format-4.safetensors"
#define SAVE "POST " SESSION "/save"
#define X SESSION "/tensors/x"
#define X_IS(value) TENSOR(int64, "[]", #value)

/* These, with what fill_session adds, are what the sample of format 1 holds. */
static const struct {
    const char *name, *json;
} tensors[] = {
    {"bool", TENSOR(bool, "[3]", "[true,false,true]")},
    {"int8", TENSOR(int8, "[3]", "[-128,0,127]")},
    {"int16", TENSOR(int16, "[1]", "[-32768]")},
    {"int32", TENSOR(int32, "[2,2]", "[[1,2],[3,-2147483648]]")},
    {"int64", TENSOR(int64, "[1]", "[-9007199254740993]")},
    {"uint8", TENSOR(uint8, "[1]", "[255]")},
    {"uint16", TENSOR(uint16, "[1]", "[65535]")},
    {"uint32", TENSOR(uint32, "[1]", "[4294967295]")},
    {"uint64", TENSOR(uint64, "[1]", "[18446744073709551615]")},
    {"float16", TENSOR(float16, "[2]", "[0.5,-1.25]")},
    {"bfloat16", TENSOR(bfloat16, "[2]", "[1.5,'Infinity']")},
    {"float32", TENSOR(float32, "[3]", "[0.1,-0.0,'NaN']")},
    {"float64", TENSOR(float64, "[1]", "[0.30000000000000004]")},
    {"empty", TENSOR(float32, "[0,3]", "[]")},
    {"h.0%2Frank:0", TENSOR(int32, "[]", "7")},
};

static void fill_session(void) {
    char line[128];
    EXCHANGE("settings", "PUT " SESSION, "{'ttl_seconds': 86400.5, 'memory_limit': 1048576}", 201);
    EXCHANGE("a program", "PUT " SESSION "/programs/shift",
             "{'program': 'int32[0] + by', 'inputs': {'by': {}}}", 201);
    EACH_ROW (row, tensors) {
        snprintf(line, sizeof line, "PUT " SESSION "/tensors/%s", row->name);
        EXCHANGE(row->name, line, row->json, 201);
    }
}

static void expect_filled_session(void) {
    char line[128];
    EXCHANGE("settings", "GET " SESSION, NULL, 200,
             "*'tensors':15,'programs':1,'ttl_seconds':86400.5,'memory_limit':1048576*");
    EXCHANGE("the program", "POST " SESSION "/programs/shift/run", "{'inputs': {'by': 10}}", 200,
             RESULT(int32, "[2]", "[11,12]"));
    EACH_ROW (row, tensors) {
        snprintf(line, sizeof line, "GET " SESSION "/tensors/%s", row->name);
        EXCHANGE(row->name, line, NULL, 200, row->json);
    }
}

static void restart_after(int signal_number) {
    assert_int_equal(daemon_end_with(signal_number), signal_number == SIGKILL ? 128 + SIGKILL : EXIT_SUCCESS);
    daemon_start(state_flags(""));
}

static void start_with_saved_x(void) {
    daemon_start_with_session(state_flags(""));
    EXCHANGE("x", "PUT " X, X_IS(1), 201);
    EXCHANGE("saving", SAVE, NULL, 204);
}

/* The folder has a session that does not load, and the log must say why. */
static void expect_report(const char *other_flags, const char *reason) {
    struct text log = {0};
    char pattern[160];
    snprintf(pattern, sizeof pattern, "*cannot restore a session*s.safetensors*%s*", reason);
    assert_int_equal(daemon_run(state_flags(other_flags), &log), EXIT_SUCCESS);
    if (!pattern_matches(pattern, log.data)) fail_msg("no '%s' in %s", reason, log.data);
    text_clear(&log);
}

static void a_crash_goes_back_to_the_last_save(void **state) {
    (void)state;
    daemon_start(state_flags(""));
    fill_session();
    EXCHANGE("saving", SAVE, NULL, 204);
    EXCHANGE("a later change", "DELETE " SESSION "/tensors/int8", NULL, 204);
    EXCHANGE("a later session", "PUT /v1/sessions/later", NULL, 201);
    json_t *before = fetch_json("GET /v1/info");
    restart_after(SIGKILL);
    json_t *after = fetch_json("GET /v1/info");
    expect_filled_session();
    EXCHANGE("never saved", "GET /v1/sessions/later", NULL, 404);
    assert_string_not_equal(json_string_value(json_object_get(before, "instance")),
                            json_string_value(json_object_get(after, "instance")));
    json_decref(before);
    json_decref(after);
}

static void place_sample(const char *path, const char *file) {
    struct text sample = {0};
    struct error err;
    EXPECT(err.message, file_read_whole(path, &sample, &err));
    state_write(file, &sample);
    text_clear(&sample);
}

static void a_save_of_each_format_opens(void **state) {
    (void)state;
    place_sample(FORMAT_1_SAMPLE, SAVED("s"));
    place_sample(FORMAT_2_SAMPLE, SAVED("s:user"));
    place_sample(FORMAT_3_SAMPLE, SAVED("s:model"));
    place_sample(FORMAT_4_SAMPLE, SAVED("s:doubles"));
    daemon_start(state_flags(""));
    expect_filled_session();
    EXCHANGE("the one with a base", "POST " SESSION ":user/run", "own + int32[0]", 200,
             RESULT(int32, "[2]", "[101,202]"));
    EXCHANGE("the one with a model", "POST " SESSION ":model/run", "call(`m`, x=ones(3000))[-1]", 200,
             RESULT(float32, "[]", "3000.0"));
    EXCHANGE("which goes", "DELETE " SESSION ":model/programs/m", NULL, 204);
    EXCHANGE("with its weight", "GET " SESSION ":model/tensors", NULL, 200, "{}");
    EXCHANGE("the one in doubles", "POST " SESSION ":doubles/run", "ones(1)", 200,
             RESULT(float64, "[1]", "[1.0]"));
    EXCHANGE("and its program", "POST " SESSION ":doubles/programs/half/run", "{}", 200,
             RESULT(float64, "[]", "0.5"));
}

static void sessions_return_to_their_owners(void **state) {
    (void)state;
#define AS_ANN .header = "Authorization: Bearer key-of-ann"
#define AS_BOB .header = "Authorization: Bearer key-of-bob"
    static const struct exchange before[] = {
        {"Ann's", "PUT " SESSION, NULL, 201, AS_ANN},
        {"her x", "PUT " X, X_IS(1), 201, AS_ANN},
        {"Bob's", "PUT " SESSION, NULL, 201, AS_BOB},
        {"his x", "PUT " X, X_IS(2), 201, AS_BOB},
        {"hers alone", "PUT /v1/sessions/diary", NULL, 201, AS_ANN},
    };
    static const struct exchange after[] = {
        {"her x", "GET " X, NULL, 200, X_IS(1), AS_ANN},
        {"his x", "GET " X, NULL, 200, X_IS(2), AS_BOB},
        {"hers", "GET /v1/sessions/diary", NULL, 200, AS_ANN},
        {"not his", "GET /v1/sessions/diary", NULL, 404, AS_BOB},
    };
    char keys[] = "ann:key-of-ann\nbob:key-of-bob\n", flag[128];
    state_write("keys", &(struct text){keys, strlen(keys)});
    snprintf(flag, sizeof flag, "--keys-file=%s", state_path("keys"));
    daemon_start(state_flags(flag));
    EXCHANGE_ALL(before);
    daemon_stop(NULL);
    daemon_start(state_flags(flag));
    EXCHANGE_ALL(after);
}

/* A save is a new file, made while the last one still exists. */
static ino_t inode_of(const char *file) {
    struct stat status;
    assert_return_code(stat(state_path(file), &status), 0);
    return status.st_ino;
}

static void stopping_saves_what_changed_and_only_that(void **state) {
    (void)state;
    static const struct {
        struct exchange request, afterwards;
        bool changes;
    } cases[] = {
        {{"an upload", "PUT " X, X_IS(2), 200}, {"x", "GET " X, NULL, 200, X_IS(2)}, true},
        {{"a read", "POST " SESSION "/run", "x + 1", 200}, {"x", "GET " X, NULL, 200, X_IS(2)}, false},
        {{"a store", "POST " SESSION "/run", "{'program': 'x += 1', 'store': 'x'}", 200},
         {"x", "GET " X, NULL, 200, X_IS(3)},
         true},
        {{"a refusal", "PUT " X, "[1,", 400}, {"x", "GET " X, NULL, 200, X_IS(3)}, false},
        {{"a program", "PUT " SESSION "/programs/p", "{'program': 'x'}", 201},
         {"p", "GET " SESSION "/programs/p", NULL, 200},
         true},
        {{"a setting", "PUT " SESSION, "{'ttl_seconds': 9000}", 200},
         {"ttl", "GET " SESSION, NULL, 200, "*'ttl_seconds':9000,*"},
         true},
        {{"the same setting", "PUT " SESSION, "{'ttl_seconds': 9000}", 200},
         {"ttl", "GET " SESSION, NULL, 200, "*'ttl_seconds':9000,*"},
         false},
        {{"a deletion", "DELETE " X, NULL, 204}, {"x", "GET " X, NULL, 404}, true},
        {{"deleting nothing", "DELETE " X, NULL, 404}, {"x", "GET " X, NULL, 404}, false},
        {{"deleting no program", "DELETE " SESSION "/programs/q", NULL, 404},
         {"p", "GET " SESSION "/programs/p", NULL, 200},
         false},
    };
    start_with_saved_x();
    EACH_ROW (row, cases) {
        ino_t before = inode_of(SAVED("s"));
        exchange_all(&row->request, 1);
        restart_after(SIGTERM);
        exchange_all(&row->afterwards, 1);
        EXPECT(row->request.label, (inode_of(SAVED("s")) != before) == row->changes);
    }
}

static void a_save_goes_with_its_session(void **state) {
    (void)state;
    start_with_saved_x();
    EXCHANGE("another", "PUT /v1/sessions/brief", NULL, 201);
    restart_after(SIGTERM);
    assert_int_equal(state_count(SAVED("*")), 2);
    EXCHANGE("deleting", "DELETE " SESSION, NULL, 204);
    assert_int_equal(state_count(SAVED("s")), 0);
    EXCHANGE("expiring", "PUT /v1/sessions/brief", "{'ttl_seconds': 0.001}", 200);
    AWAIT(!state_count(SAVED("brief")));
    restart_after(SIGTERM);
    EXCHANGE("both stay gone", "GET /v1/sessions", NULL, 200, "{'sessions':[]}");
}

static void saving_needs_a_folder(void **state) {
    (void)state;
    daemon_start_with_session("");
    EXCHANGE("nowhere", SAVE, NULL, 422, PROBLEM(invalid_argument, "--state-dir"));
}

static void overwrite(struct text *file, const char *old, const char *replacement) {
    char *place = memmem(file->data, file->length, old, strlen(old));
    assert_non_null(place);
    for (; *replacement; replacement++) *place++ = *replacement;
}

static void a_damaged_file_is_reported_and_kept(void **state) {
    (void)state;
    static const struct {
        const char *reason;
        size_t cut; /* from the end */
        const char *old, *replacement;
    } cases[] = {
        {"but its header needs", 1},
        {"does not open as a saved session", 100},
        {"cut short", SIZE_MAX},
        {"checksum", 0, "*+", "**"}, /* a bit of x's data */
        {"checksum", 0, "\"x\"", "\"y\""},
        {"does not open as a saved session", 0, "", "This is a shopping list."},
        {"its format is `9`", 0, "format\":\"1", "format\":\"9"},
    };
    daemon_start_with_session(state_flags(""));
    EXCHANGE("x, whose bytes are *+", "PUT " X, TENSOR(uint8, "[2]", "[42,43]"), 201);
    EXCHANGE("a session that loads later", "PUT /v1/sessions/whole", NULL, 201);
    daemon_stop(NULL);
    struct text whole = state_read(SAVED("s"));
    EACH_ROW (row, cases) {
        struct text damaged = {0};
        text_append(&damaged, whole.data, whole.length);
        damaged.length -= LESSER(row->cut, whole.length);
        if (row->old) overwrite(&damaged, row->old, row->replacement);
        state_write(SAVED("s"), &damaged);
        expect_report("", row->reason);
        daemon_start(state_flags(""));
        char pattern[128];
        snprintf(pattern, sizeof pattern, PROBLEM(not_found, "save did not load*%s"), row->reason);
        EXCHANGE(row->reason, "GET " SESSION, NULL, 404, pattern);
        EXCHANGE(row->reason, "GET /v1/sessions/whole", NULL, 200);
        EXPECT(row->reason, memory_used() == 0);
        daemon_stop(NULL);
        EXPECT(row->reason, state_holds(SAVED("s"), &damaged));
        text_clear(&damaged);
    }
    text_clear(&whole);
}

static void a_namesake_spares_a_damaged_file(void **state) {
    (void)state;
    struct text damaged = {(char[]){"damaged"}, 7};
    state_write(SAVED("s"), &damaged);
    daemon_start_with_session(state_flags(""));
    EXCHANGE("deleting the namesake", "DELETE " SESSION, NULL, 204);
    assert_true(state_holds(SAVED("s"), &damaged));
    EXCHANGE("another", "PUT " SESSION, NULL, 201);
    restart_after(SIGTERM);
    EXCHANGE("it was saved", "DELETE " SESSION, NULL, 204);
    assert_true(state_holds(SAVED("s") ".kept-*", &damaged));
}

#define TOLD "*save did not load*"
#define PLAIN "*'memory_limit':1000}"

static void clients_hear_of_a_damaged_save_until_one_saves_anew(void **state) {
    (void)state;
    static const struct exchange without_a_namesake[] = {
        {"the list", "GET /v1/sessions", NULL, 200,
         "{'sessions':[],'unrestored':[{'name':'s','warning':'" TOLD "cut short*'}]}"},
        {"a tensor", "GET " X, NULL, 404, TOLD},
        {"a model", "GET /v2/models/s.p/ready", NULL, 404, TOLD},
        {"deleting", "DELETE " SESSION, NULL, 404, TOLD},
        {"creating", "PUT " SESSION, "{'memory_limit': 1000}", 201, "*'warning':'" TOLD "cut short*'}"},
    };
    static const struct exchange with_one[] = {
        {"finding", "PUT " SESSION, NULL, 200, "*'warning':'" TOLD},
        {"describing", "GET " SESSION, NULL, 200, "*'warning':'" TOLD},
        {"the list", "GET /v1/sessions", NULL, 200, "{'sessions':[{'name':'s',*'warning':'" TOLD "'}]}"},
        {"a tensor", "GET " X, NULL, 404, TOLD},
        {"a variable", "POST " SESSION "/run", "y = 1; x", 422, TOLD},
        {"an input", "POST " SESSION "/ops/relu", "{'x': 'x'}", 422, TOLD},
        {"a program", "POST " SESSION "/programs/p/run", NULL, 404, TOLD},
    };
    struct text damaged = {(char[]){"damaged"}, 7};
    state_write(SAVED("s"), &damaged);
    daemon_start(state_flags(""));
    EXCHANGE_ALL(without_a_namesake);
    EXCHANGE("deleting the namesake settles nothing", "DELETE " SESSION, NULL, 204);
    EXCHANGE_ALL(without_a_namesake);
    EXCHANGE_ALL(with_one);
    restart_after(SIGTERM);
    EXCHANGE_ALL(with_one);
    EXCHANGE("saving", SAVE, NULL, 204);
    EXCHANGE("that settles it", "GET " SESSION, NULL, 200, PLAIN);
    restart_after(SIGKILL);
    EXCHANGE("for good", "GET " SESSION, NULL, 200, PLAIN);
    assert_true(state_holds(SAVED("s") ".kept-*", &damaged));
}

static void a_damaged_save_is_told_only_to_its_tenant(void **state) {
    (void)state;
    state_write(SAVED("s"), &(struct text){(char[]){"damaged"}, 7});
    daemon_start(state_flags(keys_flag("default:" ALICE "\nbob:" BOB, "")));
    client_use_key(BOB);
    EXCHANGE("another's list", "GET /v1/sessions", NULL, 200, "{'sessions':[]}");
    EXCHANGE("and namesake", "PUT " SESSION, "{'memory_limit': 1000}", 201, PLAIN);
    client_use_key(ALICE);
    EXCHANGE("its own", "PUT " SESSION, NULL, 201, TOLD);
    EXCHANGE("saving", SAVE, NULL, 204);
    EXCHANGE("deleting", "DELETE " SESSION, NULL, 204);
    EXCHANGE("the name is free of it", "PUT " SESSION, "{'memory_limit': 1000}", 201, PLAIN);
}

static void a_session_past_the_limit_waits_for_a_larger_one(void **state) {
    (void)state;
    daemon_start_with_session(state_flags(""));
    EXCHANGE("three blocks", "POST " SESSION "/run", "{'program': 'x = arange(1200000)', 'store': 'x'}", 200);
    daemon_stop(NULL);
    expect_report("--memory-limit=1MiB", "bytes are wanted");
    daemon_start(state_flags(""));
    EXCHANGE("all there", "POST " SESSION "/run", "sum(x == arange(1200000))", 200,
             RESULT(int64, "[]", "1200000"));
}

static void limit_file_size(rlim_t bytes) {
    struct rlimit limit;
    assert_return_code(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = LESSER(bytes, limit.rlim_max);
    assert_return_code(prlimit(daemon_pid(), RLIMIT_FSIZE, &limit, NULL), 0);
}

static void overfill_disk(void) {
    start_with_saved_x();
    limit_file_size(MIB);
    EXCHANGE("growing", "POST " SESSION "/run", "{'program': 'x = arange(200000)', 'store': 'x'}", 200);
}

static void a_full_disk_fails_the_save_and_leaves_the_last(void **state) {
    (void)state;
    overfill_disk();
    struct text last = state_read(SAVED("s"));
    EXCHANGE("no room", SAVE, NULL, 507, PROBLEM(storage_failed, "earlier save stands"));
    assert_true(state_holds(SAVED("s"), &last));
    assert_int_equal(state_count("default/.unfinished-*"), 0);
    text_clear(&last);
    limit_file_size(RLIM_INFINITY);
    EXCHANGE("room again", SAVE, NULL, 204);
    restart_after(SIGKILL);
    EXCHANGE("the new state", "POST " SESSION "/run", "x[-1]", 200, RESULT(int64, "[]", "199999"));
}

static void a_full_disk_at_shutdown_is_a_failure_but_others_are_saved(void **state) {
    (void)state;
    overfill_disk();
    EXCHANGE("a small session", "PUT /v1/sessions/small", NULL, 201);
    assert_int_equal(daemon_end_with(SIGTERM), EXIT_FAILURE);
    daemon_start(state_flags(""));
    EXCHANGE("the last save", "GET " X, NULL, 200, X_IS(1));
    EXCHANGE("the other", "GET /v1/sessions/small", NULL, 200);
}

static void a_folder_serves_one_daemon(void **state) {
    (void)state;
    struct text output = {0};
    start_with_saved_x();
    assert_int_equal(daemon_run(state_flags(""), &output), EXIT_FAILURE);
    EXPECT(output.data, strstr(output.data, "another daemon has it"));
    text_clear(&output);
    EXCHANGE("the first goes on", "GET " X, NULL, 200, X_IS(1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STATE_TEST(a_crash_goes_back_to_the_last_save),
        STATE_TEST(a_save_of_each_format_opens),
        STATE_TEST(sessions_return_to_their_owners),
        STATE_TEST(stopping_saves_what_changed_and_only_that),
        STATE_TEST(a_save_goes_with_its_session),
        DAEMON_TEST(saving_needs_a_folder),
        STATE_TEST(a_damaged_file_is_reported_and_kept),
        STATE_TEST(a_namesake_spares_a_damaged_file),
        STATE_TEST(clients_hear_of_a_damaged_save_until_one_saves_anew),
        STATE_TEST(a_damaged_save_is_told_only_to_its_tenant),
        STATE_TEST(a_session_past_the_limit_waits_for_a_larger_one),
        STATE_TEST(a_full_disk_fails_the_save_and_leaves_the_last),
        STATE_TEST(a_full_disk_at_shutdown_is_a_failure_but_others_are_saved),
        STATE_TEST(a_folder_serves_one_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
