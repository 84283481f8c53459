/* Many clients at once. */
#include "tests/api/support/state_folder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define RUN "POST " SESSION "/run"
enum { MOST_CLIENTS = 64 };

/* One request of one client. Returns whether its reply was right. */
typedef bool round_fn(int client, int round);

struct crowd {
    round_fn *play;
    int rounds;
    pthread_barrier_t start;
    atomic_int joined, failed;
};

static void *run_client(void *context) {
    struct crowd *crowd = context;
    int client = crowd->joined++;
    pthread_barrier_wait(&crowd->start);
    for (int round = 0; round < crowd->rounds && !crowd->failed; round++)
        crowd->failed += !crowd->play(client, round);
    client_close();
    return NULL;
}

static void run_crowd(int clients, int rounds, round_fn *play) {
    struct crowd crowd = {play, rounds};
    pthread_t threads[MOST_CLIENTS];
    pthread_barrier_init(&crowd.start, NULL, (unsigned)clients);
    for (int i = 0; i < clients; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_client, &crowd), 0);
    for (int i = 0; i < clients; i++) pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&crowd.start);
    assert_int_equal(crowd.failed, 0);
}

static bool increment(int client, int round) {
    (void)client, (void)round;
    return exchange_holds(
        &(struct exchange){"increment", RUN, "{'program': 'n = n + 1', 'store': 'n'}", 200});
}

static void no_update_is_lost(void **state) {
    (void)state;
    daemon_start_with_session("");
    EXCHANGE("zero", "PUT " SESSION "/tensors/n", TENSOR(int64, "[]", "0"), 201);
    run_crowd(64, 100, increment);
    EXCHANGE("the total", "GET " SESSION "/tensors/n", NULL, 200, TENSOR(int64, "[]", "6400"));
    AWAIT(memory_used() == sizeof(int64_t));
}

/* A GPU replays a plan of this many steps as a graph, while the tensors that it reads and stores move. */
static bool rotate(int client, int round) {
    (void)client, (void)round;
    return exchange_holds(&(struct exchange){
        "rotate", RUN,
        "{'program': 'v = (v @ turn * 2) @ eye(3) / 2; n += cumsum(v)[-1] / 2', 'store': ['v', 'n']}", 200});
}

static void a_long_plan_that_stores_reads_what_it_stored(void **state) {
    (void)state;
    daemon_start_with_session("");
    EXCHANGE("the start", "PUT " SESSION "/tensors",
             "{'v': [1, 2, 3], 'n': 0, 'turn': [[0, 1, 0], [0, 0, 1], [1, 0, 0]]}", 200);
    run_crowd(1, 60, rotate);
    run_crowd(4, 10, rotate);
    EXCHANGE("after 100 turns", RUN, "v + n", 200, RESULT(float32, "[3]", "[303.0,301.0,302.0]"));
}

static bool transfer_or_audit(int client, int round) {
    static const struct exchange rows[] = {
        {"transfer", RUN, "{'program': 'a -= 7; b += 7', 'store': ['a', 'b']}", 200},
        {"reset", "POST " SESSION "/tensors", "{'a': 60, 'b': 40}", 200},
        {"failed transfer", RUN, "{'program': 'a -= 7; b = arange(2)[[5]] + b', 'store': ['a', 'b']}", 422},
        {"audit", RUN, "astype(a + b, `int32`)", 200, RESULT(int32, "[]", "100")},
    };
    return exchange_holds(&rows[(size_t)(client + round) % COUNT(rows)]);
}

static void readers_see_whole_writes(void **state) {
    (void)state;
    daemon_start_with_session("");
    EXCHANGE("opening balance", "POST " SESSION "/tensors", "{'a': 100, 'b': 0}", 200);
    run_crowd(16, 60, transfer_or_audit);
}

static atomic_long largest_batch;

static void note_batch(const struct reply *reply) {
    const char *header = strstr(reply->head.data, "Tensord-Batch-Size:");
    long batch = header ? strtol(strchr(header, ' '), NULL, 10) : 0;
    if (batch > largest_batch) largest_batch = batch;
}

/* Row r of the matrix is at an angle of r / 1024 turns, so it is the nearest to its own direction. */
static bool query(int client, int round) {
    int row = (client * 131 + round * 17) % 1024;
    bool bad = (client + round) % 9 == 0, alone = client % 16 == 0;
    char body[256], answer[128];
    snprintf(body, sizeof body,
             "{\"program\": \"argmax(db @ db[row][0]) * 1000 + tag\", \"batch\": %s,"
             " \"inputs\": {\"row\": [%d], \"tag\": %d}}",
             alone ? "false" : "true", bad ? 1024 + row : row, client);
    if (bad)
        snprintf(answer, sizeof answer, PROBLEM_OPENING(index_out_of_range, "%d") "*", 1024 + row);
    else
        snprintf(answer, sizeof answer, RESULT(int64, "[]", "%d"), row * 1000 + client);
    struct reply reply = client_send((struct http_call){RUN, body, strlen(body)});
    bool ok =
        reply_is(&reply, &(struct exchange){body, RUN, NULL, bad ? 422 : 200, answer,
                                            .reply_header = alone && !bad ? "Tensord-Batch-Size: 1" : NULL});
    note_batch(&reply);
    reply_clear(&reply);
    return ok;
}

static void each_query_gets_its_own_answer(void **state) {
    (void)state;
    daemon_start_with_session("");
    EXCHANGE(
        "the matrix", RUN,
        "{'program': ['t = astype(arange(1024), `float64`) * (2 * pi / 1024)',"
        " 'db = concat([stack([cos(t), sin(t)], axis=1), zeros([1024, 126], `float64`)], axis=1)'], 'store': 'db'}",
        200, "{'db':" TYPE(float64, "[1024,128]") "}");
    run_crowd(64, 20, query);
    print_message("the largest batch had %ld requests\n", (long)largest_batch);
}

/* The table is an input, and so large that it goes to the device ahead of its batch. */
static bool look_up_in_large_input(int client, int round) {
    enum { ENTRIES = 70000 };
    bool bad = (client + round) % 5 == 0;
    struct text body = {0};
    char answer[128];
    text_printf(&body,
                "{\"program\": \"sum(sort(table)[i]) + astype(max(w @ w), 'int64')\", \"inputs\": "
                "{\"i\": [%d], \"table\": {\"dtype\": \"int64\", \"data\": [%d",
                bad ? ENTRIES : ENTRIES - 1, 100 * client + round);
    for (int i = 1; i < ENTRIES; i++) text_put(&body, ",0");
    text_put(&body, "]}}}");
    snprintf(answer, sizeof answer, RESULT(int64, "[]", "%d"), 100 * client + round + 512);
    struct reply reply = client_send((struct http_call){RUN, body.data, body.length});
    bool ok = reply_is(&reply, &(struct exchange){"a large input", RUN, NULL, bad ? 422 : 200,
                                                  bad ? "*'index_out_of_range'*" : answer});
    note_batch(&reply);
    reply_clear(&reply);
    text_clear(&body);
    return ok;
}

static void each_large_input_gets_its_own_answer(void **state) {
    (void)state;
    largest_batch = 0;
    daemon_start_with_session("--streams 1");
    EXCHANGE("the matrix", RUN, "{'program': 'w = ones([512, 512])', 'store': 'w'}", 200);
    run_crowd(16, 6, look_up_in_large_input);
    print_message("the largest batch had %ld requests\n", (long)largest_batch);
}

/* Whatever comes first, each request either succeeds or finds something gone. */
static bool use_or_delete(int client, int round) {
    static const struct http_call calls[] = {
        {"PUT " SESSION},
        {"PUT " SESSION "/tensors/x", "[3, 1, 2]"},
        {RUN, "{\"program\": \"x = sort(x) + sum(ones([50000]))\", \"store\": \"x\"}"},
        {"PUT " SESSION "/programs/p", "x[x > 1] * 2"},
        {"POST " SESSION "/programs/p/run"},
        {"GET " SESSION "/tensors?format=safetensors"},
        {"GET /v1/sessions"},
        {"DELETE " SESSION "/tensors/x"},
        {"DELETE " SESSION},
    };
    struct http_call call = calls[(size_t)(client + round) % COUNT(calls)];
    call.length = call.body ? strlen(call.body) : 0;
    struct reply reply = client_send(call);
    bool ok = reply.status / 100 == 2 || reply.status == 404 ||
              reply_is(&reply, &(struct exchange){"x is gone", call.line, NULL, 422, "*'unknown_name'*"});
    reply_clear(&reply);
    return ok;
}

static void sessions_can_be_deleted_under_running_requests(void **state) {
    (void)state;
    daemon_start("");
    run_crowd(12, 150, use_or_delete);
    status_of("DELETE " SESSION);
    AWAIT(memory_used() == 0);
}

enum { LEDGER_ROWS = 8192, LEDGER_ELEMENTS = LEDGER_ROWS * 64 };
#define LEDGERS(program) "{'program': '" program "', 'store': ['db', 'n']}"

/* A safetensors file with db and then n, where both ends of db must equal n. */
static bool is_whole_ledger(const char *file, size_t length) {
    uint64_t header;
    int32_t first, last, n;
    memcpy(&header, file, sizeof header);
    const char *data = file + sizeof header + header;
    if (length < sizeof header + header + (LEDGER_ELEMENTS + 1) * sizeof n) return false;
    memcpy(&first, data, sizeof n);
    memcpy(&last, data + (LEDGER_ELEMENTS - 1) * sizeof n, sizeof n);
    memcpy(&n, data + LEDGER_ELEMENTS * sizeof n, sizeof n);
    return first == n && last == n;
}

static bool download_is(bool (*is_whole)(const char *file, size_t length)) {
    struct reply reply = client_send((struct http_call){"GET " SESSION "/tensors?format=safetensors"});
    bool ok = reply.status == 200 && is_whole(reply.body.data, reply.body.length);
    reply_clear(&reply);
    return ok;
}

static bool save_is(bool (*is_whole)(const char *file, size_t length)) {
    if (status_of("POST " SESSION "/save") != 204) return false;
    struct text file = state_read(SAVED("s"));
    bool ok = is_whole(file.data, file.length);
    text_clear(&file);
    return ok;
}

static bool post_or_audit(int client, int round) {
    static const struct exchange rows[] = {
        {"a posting", RUN, LEDGERS("db = index_add(db, [0, -1], 1); n += 1"), 200},
        {"an audit", RUN, "sum(db) == 128 * n", 200, RESULT(bool, "[]", "true")},
        {"a bad posting", RUN, LEDGERS("db = index_add(db, arange(2) * 9999, 1); n += 1"), 422},
        {"an heir's audit", "POST " SESSION ":heir/run", "sum(db) == 128 * n", 200,
         RESULT(bool, "[]", "true")},
        {"an heir's copy", "POST " SESSION ":heir/run",
         "{'program': 'mine = index_add(db, [0, -1], -n)', 'store': 'mine'}", 200},
        {"what it copied", "POST " SESSION ":heir/run", "any(mine)", 200, RESULT(bool, "[]", "false")},
    };
    if (client >= 4) return exchange_holds(&rows[(size_t)round % COUNT(rows)]);
    if (client >= 2) return exchange_holds(&rows[0]);
    return round % 4 ? exchange_holds(&rows[1])
           : client  ? download_is(is_whole_ledger)
                     : save_is(is_whole_ledger);
}

static void nobody_sees_half_an_overwrite(void **state) {
    (void)state;
    daemon_start_with_session(state_flags(""));
    EXCHANGE("zeros", RUN, LEDGERS("db = zeros([8192, 64], `int32`); n = zeros([], `int32`)"), 200);
    EXCHANGE("an heir", "PUT " SESSION ":heir", "{'base': 's'}", 201);
    run_crowd(8, 60, post_or_audit);
    EXCHANGE("none was lost", RUN, "db[-1, -1]", 200, RESULT(int32, "[]", "160"));
    AWAIT(memory_used() == (2 * LEDGER_ELEMENTS + 1) * sizeof(int32_t));
}

/* Row r of the log holds r, and n counts its rows. */
#define LOGGING(program) "{'program': 'at = db.shape[0]; " program "', 'store': ['db', 'n']}"
#define NEW_ROWS(count) "astype(at + arange(" count ")[:, None] + zeros([64], `int64`), `int32`)"
#define LOG_IS_WHOLE "(db.shape[0] == n) & all(db[:, 0] == arange(db.shape[0])) & (max(db[:, -1]) == n - 1)"

/* A safetensors file with db and then n. */
static bool is_whole_log(const char *file, size_t length) {
    uint64_t header;
    int32_t last[2];
    memcpy(&header, file, sizeof header);
    size_t rows = (length - sizeof header - header) / (64 * sizeof *last);
    memcpy(last, file + sizeof header + header + (rows * 64 - 1) * sizeof *last, sizeof last);
    return last[0] == (int32_t)rows - 1 && last[1] == (int32_t)rows;
}

static bool log_or_audit(int client, int round) {
    static const struct exchange rows[] = {
        {"a row", RUN, LOGGING("db = concat([db, " NEW_ROWS("1") "]); n += 1"), 200},
        {"an audit", RUN, LOG_IS_WHOLE, 200, YES},
        {"rows that are read", RUN, LOGGING("db = concat([db, " NEW_ROWS("40") "]); n = max(db[:, 9]) + 1"),
         200},
        {"a bad append", RUN,
         LOGGING("db = concat([db, -" NEW_ROWS("900") "]); n += arange(2)[arange(3)][0]"), 422},
        {"an overwrite", RUN, LOGGING("db = index_copy(db, -1, at - 1); n += 0"), 200},
        {"an heir's audit", "POST " SESSION ":heir/run", LOG_IS_WHOLE, 200, YES},
        {"a profile", "POST " SESSION "/explain?profile=true", LOGGING("db = concat([db, -db[:2]]); n += 2"),
         200},
        {"the audit of a swapped session", "POST " SESSION ":swapped/run", LOG_IS_WHOLE, 200, YES},
    };
    if (client >= 2) return exchange_holds(&rows[(size_t)(client + round) % COUNT(rows)]);
    if (round % 4 == 0) return client ? download_is(is_whole_log) : save_is(is_whole_log);
    return exchange_holds(&(struct exchange){"a swap", "PUT " SESSION ":swapped",
                                             round % 2 ? "{'base': 's:heir'}" : "{'base': 's'}", 200});
}

/* The first log moves as it grows, and the second is read where it lies. */
static void nobody_sees_half_an_append(void **state) {
    static const int sizes[] = {2, 16400};
    (void)state;
    daemon_start_with_session(state_flags(""));
    EXCHANGE("an heir", "PUT " SESSION ":heir", "{'base': 's'}", 201);
    EXCHANGE("another", "PUT " SESSION ":swapped", "{'base': 's'}", 201);
    EACH_ROW (first, sizes) {
        EXCHANGE(
            "a log", RUN,
            formatted("{'program': 'at = 0; db = " NEW_ROWS("%d") "; n = max(db) + 1', 'store': ['db', 'n']}",
                      *first),
            200);
        run_crowd(8, 24, log_or_audit);
        EXCHANGE("none was lost", RUN, formatted("n == %d", *first + 6 * 3 * 41), 200, YES);
    }
    EXCHANGE("deleting", "DELETE " SESSION "/tensors/db", NULL, 204);
    AWAIT(memory_used() == sizeof(int32_t));
}

/* Each user's cache has its own number in every element, and grows by its own steps. */
static bool take_step(int client, int round) {
    const char *path = formatted(SESSION ":%d", client);
    int rows = 1 + client % 2;
    if (!round &&
        !exchange_holds(&(struct exchange){"a user", formatted("PUT %s", path), "{'base': 's'}", 201}))
        return false;
    return exchange_holds(&(struct exchange){
        "a step", formatted("POST %s/run", path),
        formatted(
            "{'program': 'cache = concat([cache, table[i]]); y = sum(attention(table[:1][None], cache[None],"
            " cache[None])); y = astype(round(y + sum(cache)), `int32`)', 'store': 'cache', 'outputs': 'y',"
            " 'inputs': {'i': [%d%s]}}",
            client, client % 2 ? formatted(", %d", client) : ""),
        200, formatted("*'data':%d}}", 8 * client * (1 + rows * (round + 1)))});
}

static void each_user_of_a_base_keeps_its_own_cache(void **state) {
    (void)state;
    daemon_start_with_session("");
    EXCHANGE(
        "a model", RUN,
        "{'program': 'table = arange(64)[:, None] * ones([8]); cache = zeros([0, 8])', 'store': ['table', 'cache']}",
        200);
    run_crowd(24, 30, take_step);
}

#define PROD SESSION ":prod"

/* Version n has a weight of n and a program that takes n away, so only a whole version gives 0. */
static bool roll_out(int version) {
    enum { PUT_NEW, PUT_WEIGHT, PUT_PROGRAM, SWAP, DELETE_OLD, STEPS };
    char lines[STEPS][64], weight[16], program[128], base[32];
    snprintf(lines[PUT_NEW], sizeof *lines, "PUT " SESSION ":%d", version);
    snprintf(lines[PUT_WEIGHT], sizeof *lines, "PUT " SESSION ":%d/tensors/w", version);
    snprintf(lines[PUT_PROGRAM], sizeof *lines, "PUT " SESSION ":%d/programs/p", version);
    snprintf(lines[DELETE_OLD], sizeof *lines, "DELETE " SESSION ":%d", version - 1);
    snprintf(weight, sizeof weight, "%d", version % 3);
    snprintf(program, sizeof program, "y = w - %d", version % 3);
    snprintf(base, sizeof base, "{'base': 's:%d'}", version);
    const struct exchange rows[] = {
        {"a version", lines[PUT_NEW], NULL, 201},
        {"its weight", lines[PUT_WEIGHT], weight, 201},
        {"its program", lines[PUT_PROGRAM], program, 201},
        {"the swap", "PUT " PROD, base, version ? 200 : 201},
        {"the old version", lines[DELETE_OLD], NULL, version ? 204 : 404},
    };
    EACH_ROW (row, rows)
        if (!exchange_holds(row)) return false;
    return true;
}

static bool swap_or_call(int client, int round) {
    static const struct exchange rows[] = {
        {"a run", "POST " PROD "/programs/p/run", NULL, 200, "{'y':*'data':0.0}}"},
        {"one that stores", "POST " SESSION "/programs/p/run", "{'store': {'y': 'last'}}", 200},
        {"what it stored", "GET " SESSION "/tensors/last", NULL, 200, "*'data':0.0}"},
        {"an inference", "POST /v2/models/s.p/infer", "{'inputs': []}", 200, "*'data':[0.0]*"},
        {"readiness", "GET /v2/models/s.p/ready", NULL, 200},
        {"metadata", "GET /v2/models/s.p", NULL, 200},
        {"a plan", "POST " SESSION "/programs/p/explain", NULL, 200},
        {"a hint", RUN, "ww", 422, "*did you mean `w`*"},
        {"a save", "POST " PROD "/save", NULL, 204},
        {"the list", "GET /v1/sessions", NULL, 200},
    };
    if (!client) return roll_out(round + 1);
    EACH_ROW (row, rows)
        if (!exchange_holds(row)) return false;
    return true;
}

static void a_swap_of_bases_fails_and_mixes_no_request(void **state) {
    (void)state;
    daemon_start(state_flags(""));
    assert_true(roll_out(0));
    EXCHANGE("a user", "PUT " SESSION, "{'base': 's:prod'}", 201);
    run_crowd(8, 100, swap_or_call);
    AWAIT(memory_used() == 2 * sizeof(float));
}

/* Once a session has the base, that can be read until the session lets go. */
static bool adopt_or_delete(int client, int round) {
    (void)round;
    if (client < 2) return status_of("PUT " SESSION) / 100 == 2 && status_of("DELETE " SESSION) < 500;
    static const char settings[] = "{\"base\": \"s\"}";
    char put[64], delete[64];
    snprintf(put, sizeof put, "PUT " SESSION ":%d", client);
    snprintf(delete, sizeof delete, "DELETE " SESSION ":%d", client);
    struct reply reply = client_send((struct http_call){put, settings, strlen(settings)});
    long status = reply.status;
    reply_clear(&reply);
    if (status == 422) return status_of(delete) == 404;
    return status == 201 && status_of("GET " SESSION) == 200 && status_of(delete) == 204;
}

static void a_session_is_deleted_or_becomes_a_base_but_not_both(void **state) {
    (void)state;
    daemon_start("");
    run_crowd(4, 200, adopt_or_delete);
    EXPECT("no link is left", status_of("DELETE " SESSION) != 409);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(no_update_is_lost),
        DAEMON_TEST(a_long_plan_that_stores_reads_what_it_stored),
        DAEMON_TEST(readers_see_whole_writes),
        DAEMON_TEST(each_query_gets_its_own_answer),
        DAEMON_TEST(each_large_input_gets_its_own_answer),
        DAEMON_TEST(sessions_can_be_deleted_under_running_requests),
        STATE_TEST(nobody_sees_half_an_overwrite),
        STATE_TEST(nobody_sees_half_an_append),
        DAEMON_TEST(each_user_of_a_base_keeps_its_own_cache),
        STATE_TEST(a_swap_of_bases_fails_and_mixes_no_request),
        DAEMON_TEST(a_session_is_deleted_or_becomes_a_base_but_not_both),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
