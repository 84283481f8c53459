/* Refusals: each has its code, and says what to mend and where. */
#include "tests/api/support/daemon.h"

#include <stdio.h>

#define RUN "POST " SESSION "/run"
#define OP "POST " SESSION "/ops/"

static void start_with_weights(void) {
    daemon_start_with_session("");
    EXCHANGE("a tensor", "PUT " SESSION "/tensors/weights", "[[1, 2, 3], [4, 5, 6]]", 201);
}

static void requests_and_op_calls_are_checked(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"no route", "GET /v1/tensors", NULL, 404, PROBLEM(not_found, "/v1/info")},
        {"a wrong method", "GET /v1/run", NULL, 405, PROBLEM(method_not_allowed, "POST"),
         .reply_header = "Allow: POST"},
        {"an unknown query key", RUN "?fmt=npy", "1", 400, PROBLEM(invalid_request, "`fmt`*format")},
        {"a repeated query key", RUN "?format=npy&format=raw", "1", 400, PROBLEM(invalid_request, "twice")},
        {"a misspelt op", OP "sofmax", "{}", 404, PROBLEM(not_found, "did you mean `softmax`")},
        {"XML", OP "relu", "<x/>", 415, PROBLEM(unsupported_media_type, "json"), "Content-Type: text/xml"},
        {"broken JSON", OP "relu", "{'x': [1,]}", 400, PROBLEM(invalid_request, "")},
        {"trailing text", OP "relu", "{'x': 1} {'x': 2}", 400},
        {"a repeated key", OP "relu", "{'x': 1, 'x': 2}", 400},
        {"bytes that are not UTF-8", OP "relu", "{'\xff\\'': 1}", 400},
        {"a NUL", OP "relu", "{'x': 'a\\u0000'}", 400, "*is not allowed'}"},
        {"no object", OP "relu", "[1, 2]", 400, PROBLEM(invalid_request, "object")},
        {"no body", OP "relu", "", 422, PROBLEM(invalid_argument, "x is missing")},
        {"a misspelt parameter", OP "sum", "{'x': 1, 'axes': 0}", 422,
         PROBLEM(invalid_argument, "`axes`*axis")},
        {"a quoted number", OP "topk", "{'x': [1], 'k': '1'}", 422, PROBLEM(invalid_argument, "quotes")},
        {"a bad axis", OP "sum", "{'x': 'weights', 'axis': 2}", 422, PROBLEM(invalid_argument, "axis 2")},
        {"a misspelt tensor", OP "relu", "{'x': 'wieghts'}", 422,
         PROBLEM(unknown_name, "did you mean `weights`")},
        {"a name without a session", "POST /v1/ops/relu", "{'x': 'weights'}", 422,
         PROBLEM(unknown_name, "session")},
        {"a store without a session", "POST /v1/ops/relu", "{'x': 1, 'store': 'y'}", 422,
         PROBLEM(invalid_argument, "session")},
        {"too few names", OP "topk", "{'x': [1], 'k': 1, 'store': 'y'}", 422,
         PROBLEM(invalid_argument, "2 outputs")},
        {"one name twice", OP "topk", "{'x': [1], 'k': 1, 'store': ['y', 'y']}", 422,
         PROBLEM(invalid_argument, "twice")},
        {"an index, with no place", OP "take", "{'x': [1, 2], 'indices': [7]}", 422,
         PROBLEM(index_out_of_range, "7")},
    };
    start_with_weights();
    EXCHANGE_ALL(rows);
}

static void errors_in_programs_have_a_place(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"a stray token", RUN, "a = 1\nb = a +* 2", 422, PROBLEM_AT(syntax_error, "", 2, 8)},
        {"an outer name that a function assigns", RUN, "n = 1\ndef f():\n n += 1\nf()", 422,
         PROBLEM_AT(unknown_name, "pass the value in", 3, 2)},
        {"in a list of lines", RUN, "{'program': ['a = 1', '', 'b =   $']}", 422,
         PROBLEM_AT(syntax_error, "", 3, 7)},
        {"a misspelt op", RUN, "y = sigmod(1)", 422,
         PROBLEM_AT(unknown_name, "did you mean `sigmoid`", 1, 5)},
        {"a habit from Python", RUN, "a = []; a.append(1)", 422, "*extend a list as a = *"},
        {"a tensor as a shape", RUN, "ones(sum(arange(3)))", 422, "*or int(x)*"},
        {"a misspelt tensor", RUN, "1 + weigths", 422,
         PROBLEM_AT(unknown_name, "did you mean `weights`", 1, 5)},
        {"a misspelt variable", RUN, "total = 1; totl", 422,
         PROBLEM_AT(unknown_name, "did you mean `total`", 1, 12)},
        {"a misspelt keyword", RUN, "sum(weights, axsi=0)", 422, "*'invalid_argument'*axis*'line':1,*"},
        {"shapes", RUN, "weights @ weights", 422, PROBLEM_AT(shape_mismatch, "[2,3]", 1, 9)},
        {"dtypes", RUN, "weights & 1", 422, PROBLEM_AT(dtype_mismatch, "float32", 1, 9)},
        {"max for maximum", RUN, "max(weights, 0.0)", 422, PROBLEM_AT(invalid_argument, "maximum", 1, 1)},
        {"found on the device", RUN, "i = arange(3)\nweights[i]", 422, "*'index_out_of_range'*2*'line':2,*"},
        {"a null program", RUN, "{'program': null}", 422, PROBLEM(invalid_argument, "missing")},
        {"no program", RUN, "{'inputs': {}}", 422, PROBLEM(invalid_argument, "program")},
        {"a misspelt key", RUN, "{'program': '1', 'output': 'y'}", 422, PROBLEM(invalid_argument, "outputs")},
        {"an unused input", RUN, "{'program': 'query', 'inputs': {'qeury': 1}}", 422,
         PROBLEM(invalid_argument, "did you mean `query`")},
        {"an unknown output", RUN, "{'program': 'y = 1', 'outputs': 'z'}", 422, PROBLEM(unknown_name, "`z`")},
    };
    start_with_weights();
    EXCHANGE_ALL(rows);
}

/* Only the headers vary: every request goes to the test's own daemon. */
static void web_pages_of_other_origins_are_refused(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"another origin", "PUT " SESSION, NULL, 403, PROBLEM(forbidden, "page.example"),
         "Origin: https://page.example"},
        {"a sandboxed page", "PUT " SESSION, NULL, 403, NULL, "Origin: null"},
        {"another port", "PUT " SESSION, NULL, 403, NULL, "Origin: http://127.0.0.1:1"},
        {"a rebound name", "PUT " SESSION, NULL, 403, PROBLEM(forbidden, "Host"), "Host: page.example"},
        {"a name that starts well", "PUT " SESSION, NULL, 403, NULL, "Host: localhost.page.example"},
        {"an address that starts well", "PUT " SESSION, NULL, 403, NULL, "Host: 127.0.0.1.page.example"},
        {"none had an effect", "GET " SESSION, NULL, 404},
        {"localhost", "GET /v1/info", NULL, 200, NULL, "Host: LocalHost:8642"},
        {"IPv6", "GET /v1/info", NULL, 200, NULL, "Host: [::1]:8642"},
    };
    char own[96];
    daemon_start("");
    EXCHANGE_ALL(rows);
    snprintf(own, sizeof own, "Origin: %s", client_url());
    EXCHANGE("its own origin", "PUT " SESSION, NULL, 201, NULL, own);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(requests_and_op_calls_are_checked),
        DAEMON_TEST(errors_in_programs_have_a_place),
        DAEMON_TEST(web_pages_of_other_origins_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
