/* What explain says of a program, and that it changes nothing. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/files.h"
#include "tests/api/support/operator.h"

#define EXPLAIN "POST " SESSION "/explain"
#define PROFILE EXPLAIN "?profile=true"
#define STORED "POST " SESSION "/programs/p/explain"

#define ON_X(program, x) "{'program': '" program "', 'inputs': {'x': " x "}}"
#define FLOATS(shape) TYPE(float32, shape)

#define PLAN(outputs, batches, steps, notes) \
    "{'outputs':" outputs ",'memory_bytes':*,'batches':" batches ",'steps':[" steps "],'notes':[" notes "]}"
#define GIVES(outputs) PLAN(outputs, "*", "*", "*")
#define NOTES(batches, words) PLAN("*", #batches, "*", "*" words "*")

static void start(const char *flags) {
    daemon_start_with_session(flags);
    EXCHANGE("weights", "POST " SESSION "/run",
             "{'program': 'w = ones([64, 10]); n = arange(3)', 'store': ['w', 'n']}", 200);
}

static json_t *explain(const char *line, const char *quoted) {
    struct text body = {0};
    put_unquoted(&body, quoted);
    struct reply reply = client_send((struct http_call){line, body.data, body.length});
    EXPECT(reply.body.data, reply.status == 200);
    json_t *explanation = json_loads(reply.body.data, 0, NULL);
    reply_clear(&reply);
    text_clear(&body);
    return explanation;
}

static void steps_have_their_lines_and_costs(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"a product", EXPLAIN, ON_X("\\n\\ny = x @ w", FLOATS("[2,64]")), 200,
         PLAN("{'y':" FLOATS("[2,10]") "}", "true",
              "{'kind':'matmul','lines':[3],'summary':'*[2, 64] @ [64, 10]*','bytes':3152,'flops':2560}",
              "")},
        {"lines that fuse, and one that is not needed", "POST /v1/explain",
         ON_X("a = x + 1\\nunused = x - 1\\nb = a * a", TYPE(int16, "[100]")), 200,
         PLAN("{'b':" TYPE(int16, "[100]") "}", "true",
              "{'kind':'kernel','lines':[1,3],'summary':'add, multiply*','bytes':400,'flops':200}", "")},
        {"no work", EXPLAIN, "{'program': 'a = w', 'outputs': []}", 200, PLAN("{}", "true", "", "")},
        {"plain text", "POST /v1/explain", "arange(4)", 200, GIVES("{'result':" TYPE(int64, "[4]") "}")},
        {"data", EXPLAIN, ON_X("y = x", "[true]"), 200, GIVES("{'y':" TYPE(bool, "[1]") "}")},
        {"a stored name", EXPLAIN, ON_X("y = x.T", "'w'"), 200, GIVES("{'y':" FLOATS("[10,64]") "}")},
        {"a shape alone", EXPLAIN, ON_X("y = x", "{'shape': [0]}"), 200, GIVES("{'y':" FLOATS("[0]") "}")},
    };
    start("");
    EXCHANGE_ALL(rows);
}

static void notes_say_what_costs_time(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"a store", EXPLAIN, "{'program': 'n += 1', 'store': 'n'}", 200, NOTES(false, "it stores")},
        {"asked to run alone", EXPLAIN, "{'program': 'n + 1', 'batch': false}", 200,
         NOTES(false, "the request says")},
        {"a large input", EXPLAIN, ON_X("sum(x)", FLOATS("[1000000]")), 200, "{*'batches':true,*'notes':[]}"},
        {"much work", EXPLAIN, ON_X("sum(exp(x * arange(4000000000)))", "0.5"), 200,
         NOTES(false, "fill the device")},
        {"a value that sets a shape", EXPLAIN, ON_X("a = w + 1\\ntopk(a, k=x)", "3"), 200,
         NOTES(true, "line 2: the value of the input `x`")},
        {"a mask's count", EXPLAIN, ON_X("y = x[x > 0]\\nsort(y)", FLOATS("[9]")), 200,
         NOTES(false, "line 2: the count of a mask")},
        {"a conversion", EXPLAIN, ON_X("x @ astype(w, `float64`)", TYPE(float64, "[2,64]")), 200,
         NOTES(true, "`w` is copied whole in each run, which is 2560 bytes; store it in the dtype")},
        {"a stored tensor as a result", EXPLAIN, "w", 200,
         NOTES(true, "`w` is copied whole*only for the part")},
        {"a longer copy", EXPLAIN, ON_X("concat([w, x])", FLOATS("[1,10]")), 200,
         NOTES(true, "`w` is copied whole*rows in place")},
        {"work on no input", EXPLAIN, ON_X("a = sort(sin(arange(4000000)))\\na[x]", TYPE(int64, "[1]")), 200,
         NOTES(*, "line 1: this * reads no input")},
        {"no fast path", EXPLAIN, ON_X("x @ x", TYPE(int64, "[3,3]")), 200,
         NOTES(true, "no fast path for this matmul of int64")},
        {"too much memory", EXPLAIN, ON_X("x + 1", FLOATS("[100000000]")), 200,
         NOTES(false, "it cannot run*memory limit is 268435456")},
    };
    start("--memory-limit 256MiB");
    EXCHANGE_ALL(rows);
    EXCHANGE("a user", "PUT " SESSION ":u", "{'base': 's'}", 201);
    for (int extra = 0; extra < 2; extra++) {
        EXCHANGE("its own", "POST " SESSION ":u/run",
                 formatted("{'program': 'own = ones(2**20 + %d)', 'store': 'own'}", extra), 200);
        EXCHANGE("a run", "POST " SESSION ":u/run", ON_X("max(own * x)", "2.5"), 200);
    }
    EXCHANGE("a large tensor of a user's", "POST " SESSION ":u/explain", ON_X("max(own * x)", "2.5"), 200,
             NOTES(true, "only within its session*`own` has no spare room"));
    daemon_stop(NULL);
    start("--max-batch 1");
    EXCHANGE("no batches at all", EXPLAIN, "n + 1", 200, NOTES(false, "--max-batch is 1"));
}

static void an_extent_that_values_decide_is_minus_one(void **state) {
    (void)state;
    static const struct {
        const char *body, *pattern;
    } cases[] = {
        {ON_X("y = x[x[:, 1] > 0]", FLOATS("[50,4]")), GIVES("{'y':" FLOATS("[-1,4]") "}")},
        {ON_X("y = x[x[:, 1] > 0].T", FLOATS("[50,4]")), GIVES("{'y':" FLOATS("[4,-1]") "}")},
        {ON_X("y = sum(x[x[:, 1] > 0], axis=0)", FLOATS("[50,4]")), GIVES("{'y':" FLOATS("[4]") "}")},
        {ON_X("y = x[x > 0].reshape(-1, 7)", FLOATS("[50]")), GIVES("{'y':" FLOATS("[-1,7]") "}")},
        {ON_X("y = x[x > 0][:5]", FLOATS("[50]")), GIVES("{'y':" FLOATS("[-1]") "}")},
        {ON_X("y = x[x == 0]", FLOATS("[100000]")), GIVES("{'y':" FLOATS("[-1]") "}")},
        {ON_X("y = x[x > 0]", FLOATS("[0]")), GIVES("{'y':" FLOATS("[0]") "}")},
        {ON_X("a = sort(x[x >= 0])\\nb = a[a < 1]\\ny = cumsum(b)", FLOATS("[50]")),
         PLAN("{'y':" FLOATS("[-1]") "}", "false", "*'lines':[1]*'lines':[2]*'lines':[3]*",
              "'line 1: the count*','line 3: the count*'")},
    };
    start("");
    EACH_ROW (row, cases) {
        EXCHANGE(row->body, EXPLAIN, row->body, 200, row->pattern);
        EXCHANGE(row->body, PROFILE, row->body, 200, row->pattern);
    }
}

static void only_a_profile_runs_and_times_the_steps(void **state) {
    (void)state;
    static const char *const lines[] = {EXPLAIN, EXPLAIN "?profile=false", PROFILE, EXPLAIN "?profile"};
    start("");
    for (size_t i = 0, at; i < COUNT(lines); i++) {
        double plans = metric_value("tensord_plan_cache_misses_total");
        json_t *explanation = explain(lines[i], ON_X("h = x @ w\\nsort(h[h >= 0])", FLOATS("[500,64]"))),
               *step;
        json_t *steps = json_object_get(explanation, "steps");
        bool is_profile = i >= 2;
        double ms = 0;
        json_array_foreach (steps, at, step) {
            EXPECT(lines[i], json_is_number(json_object_get(step, "ms")) == is_profile);
            ms += json_number_value(json_object_get(step, "ms"));
        }
        EXPECT(lines[i], json_array_size(steps) > 2 && (ms > 0) == is_profile);
        EXPECT(lines[i], is_profile || metric_value("tensord_plan_cache_misses_total") == plans);
        json_decref(explanation);
    }
    EXCHANGE("values are not looked at", EXPLAIN, ON_X("n[x]", "[3]"), 200);
    EXCHANGE("but they are in a profile", PROFILE, ON_X("n[x]", "[3]"), 422,
             PROBLEM_AT(index_out_of_range, "3", 1, *));
    EXCHANGE("no data is zeros", PROFILE, ON_X("n[x + 7]", TYPE(int64, "[2]")), 422,
             PROBLEM_AT(index_out_of_range, " 7 ", 1, *));
}

static void nothing_is_stored_or_kept(void **state) {
    (void)state;
    static const char body[] = "{'program': 'n = sort(n[n > 0]); m = x + 1', 'store': {'n': 'n', 'm': 'new'},"
                               " 'inputs': {'x': " FLOATS("[300000]") "}}";
    start("");
    json_int_t before = memory_used();
    for (int profile = 0; profile < 2; profile++)
        EXCHANGE("stores", profile ? PROFILE : EXPLAIN, body, 200,
                 GIVES("{'n':" TYPE(int64, "[-1]") ",'new':" FLOATS("[300000]") "}"));
    EXCHANGE("as it was", "GET " SESSION "/tensors/n", NULL, 200, TENSOR(int64, "[3]", "[0,1,2]"));
    EXCHANGE("not there", "GET " SESSION "/tensors/new", NULL, 404);
    AWAIT(memory_used() == before && metric_value("tensord_host_memory_used_bytes") == 0);
}

static void huge_shapes_cost_nothing_or_are_refused(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"40 GB", EXPLAIN, ON_X("y = x * 2", FLOATS("[100000,100000]")), 200,
         "{'outputs':{'y':" FLOATS("[100000,100000]") "},'memory_bytes':80000000000,*"},
        {"its profile", PROFILE, ON_X("y = x * 2", FLOATS("[100000,100000]")), 507,
         PROBLEM(out_of_memory, "")},
        {"more zeros than the host may hold", PROFILE, ON_X("sum(x)", FLOATS("[20000000]")), 413,
         PROBLEM(too_large, "host memory")},
        {"too much work", EXPLAIN, ON_X("x @ x", FLOATS("[10000000,10000000]")), 413, "*too_large*"},
        {"too many elements", EXPLAIN, ON_X("x", FLOATS("[4294967296,4294967296]")), 400,
         PROBLEM(invalid_request, "x: shape")},
    };
    start("--memory-limit 256MiB --host-memory-limit 16MiB");
    json_int_t before = memory_used();
    EXCHANGE_ALL(rows);
    AWAIT(memory_used() == before && metric_value("tensord_host_memory_used_bytes") == 0);
}

static void faults_are_a_runs(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"shapes", EXPLAIN, ON_X("\\nx @ w", FLOATS("[3]")), 422, PROBLEM_AT(shape_mismatch, "matmul", 2, *)},
        {"after a mask", EXPLAIN, ON_X("sort(x[x > 0]) @ nothing", FLOATS("[3]")), 422,
         PROBLEM_AT(unknown_name, "nothing", 1, 18)},
        {"no session", "POST /v1/explain", "{'program': 'a = 1', 'store': 'a'}", 422,
         PROBLEM(invalid_argument, "store needs a session")},
        {"two results of one name", EXPLAIN, "{'program': 'a = n; b = w', 'store': {'a': 'b'}}", 422,
         PROBLEM(invalid_argument, "would name both")},
        {"no shape", EXPLAIN, ON_X("x", "{'dtype': 'int8'}"), 400,
         PROBLEM(invalid_request, "x: give its data")},
        {"an open extent", EXPLAIN, ON_X("x", FLOATS("[-1]")), 400, PROBLEM(invalid_request, "negative")},
        {"a misspelt key", EXPLAIN, ON_X("x", "{'shape': [1], 'dtyp': 'int8'}"), 400, "*dtyp*"},
        {"a run needs data", "POST " SESSION "/run", ON_X("x", FLOATS("[1]")), 400},
        {"an unclear flag", EXPLAIN "?profile=maybe", "1", 400, PROBLEM(invalid_request, "true or false")},
    };
    start("");
    EXCHANGE_ALL(rows);
}

static void a_stored_program_needs_only_what_it_does_not_declare(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"none yet", STORED, NULL, 404},
        {"fixed", "PUT " SESSION "/programs/p", ON_X("y = x @ w", FLOATS("[2,64]")), 201},
        {"no body", STORED, NULL, 200, PLAN("{'y':" FLOATS("[2,10]") "}", "true", "*", "")},
        {"its profile", STORED "?profile=1", "{}", 200, "*'ms':*"},
        {"another store", STORED, "{'store': {'y': 'z'}}", 200,
         PLAN("{'z':*}", "false", "*", "'it stores*'")},
        {"not as declared", STORED, "{'inputs': {'x': {'shape': [3, 64]}}}", 422,
         PROBLEM(shape_mismatch, "declares")},
        {"open", "PUT " SESSION "/programs/p", ON_X("y = x + 1", TYPE(int8, "[-1]")), 200},
        {"left out", STORED, NULL, 422, PROBLEM(invalid_argument, "`x` is missing, and its declaration")},
        {"the declared dtype", STORED, "{'inputs': {'x': {'shape': [5]}}}", 200,
         PLAN("{'y':" TYPE(int8, "[5]") "}", "true", "*", "")},
        {"a length that is tied", "PUT " SESSION "/programs/p",
         ON_X("y = x + 1\\nz = pad(y, 1, `edge`)", TYPE(int8, "[-1]")), 200},
        {"is named", STORED, "{'inputs': {'x': {'shape': [5]}}}", 200,
         PLAN("*", "true", "*", "'line 2: pad ties the plan to the length of `x` along axis 0*'")},
    };
    start("");
    EXCHANGE_ALL(rows);
}

static void inputs_may_be_safetensors(void **state) {
    (void)state;
    struct text file = safetensors_file(
        "{'__metadata__': {'request': '{\\'program\\': \\'y = n[i] + x\\', \\'inputs\\': {\\'x\\': {\\'shape\\': [4, 1]}}}'},"
        " 'i': {'dtype': 'U8', 'shape': [2], 'data_offsets': [0, 2]}}",
        "\1\11", 2);
    start("");
    EXCHANGE("a plan", EXPLAIN, file.data, 200, GIVES("{'y':" FLOATS("[4,2]") "}"), .length = file.length);
    EXCHANGE("its data is used", PROFILE, file.data, 422, "*index_out_of_range* 9 *", .length = file.length);
    text_clear(&file);
}

static void other_tenants_see_nothing(void **state) {
    (void)state;
    daemon_start(keys_flag(BOTH_KEYS, ""));
    EXCHANGE("no key", "POST /v1/explain", "1", 401);
    client_use_key(ALICE);
    EXCHANGE("hers", "PUT " SESSION, NULL, 201);
    EXCHANGE("her tensor", "PUT " SESSION "/tensors/secret", "[1]", 201);
    EXCHANGE("her program", "PUT " SESSION "/programs/p", "secret + 1", 201);
    EXCHANGE("her plan", STORED, NULL, 200);
    client_use_key(BOB);
    EXCHANGE("no such session", EXPLAIN, "secret + 1", 404);
    EXCHANGE("his", "PUT " SESSION, NULL, 201);
    EXCHANGE("no such tensor", PROFILE, "secret + 1", 422, "*unknown_name*");
    EXCHANGE("no such program", STORED, NULL, 404);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(steps_have_their_lines_and_costs),
        DAEMON_TEST(notes_say_what_costs_time),
        DAEMON_TEST(an_extent_that_values_decide_is_minus_one),
        DAEMON_TEST(only_a_profile_runs_and_times_the_steps),
        DAEMON_TEST(nothing_is_stored_or_kept),
        DAEMON_TEST(huge_shapes_cost_nothing_or_are_refused),
        DAEMON_TEST(faults_are_a_runs),
        DAEMON_TEST(a_stored_program_needs_only_what_it_does_not_declare),
        DAEMON_TEST(inputs_may_be_safetensors),
        DAEMON_TEST(other_tenants_see_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
