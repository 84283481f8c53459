/* How the console's files are served, and the listing that it needs. tests/console has the page itself. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/operator.h"

static void the_page_is_served_under_a_strict_policy(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"the page", "GET /", NULL, 200, "*<title>*",
         .reply_header = "Content-Type: text/html; charset=utf-8"},
        {"its own files only", "GET /", NULL, 200,
         .reply_header = "Content-Security-Policy: default-src `self`;*frame-ancestors `none`"},
        {"no sniffing", "GET /console/index.html", NULL, 200,
         .reply_header = "X-Content-Type-Options: nosniff"},
        {"a missing file", "GET /console/nothing.js", NULL, 404, PROBLEM(not_found, "nothing.js")},
        {"a file elsewhere", "GET /console/..%2F..%2Fproto%2Fopenapi.json", NULL, 404},
        {"another method", "POST /", NULL, 405},
    };
    daemon_start("");
    EXCHANGE_ALL(rows);
}

static void the_page_needs_no_key_but_its_figures_do(void **state) {
    (void)state;
    static const struct exchange without[] = {
        {"the page", "GET /", NULL, 200},
        {"a file", "GET /console/index.html", NULL, 200},
        {"metrics", "GET /metrics", NULL, 401},
        {"sessions", "GET /v1/sessions", NULL, 401},
    };
    daemon_start(keys_flag(BOTH_KEYS, ""));
    EXCHANGE_ALL(without);
    client_use_key(ALICE);
    EXCHANGE("a run", "POST /v1/run", "1 + 1", 200);
    EXCHANGE("its batch", "GET /metrics", NULL, 200, "*tensord_batch_size_sum 1*tensord_batch_size_count 1*");
}

static void programs_are_listed_oldest_first(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"none", "GET " SESSION "/programs", NULL, 200, "{'programs':[]}"},
        {"one", "PUT " SESSION "/programs/b", "1", 201},
        {"another", "PUT " SESSION "/programs/a", "2", 201},
        {"both", "GET " SESSION "/programs/", NULL, 200, "{'programs':[{'name':'b'},{'name':'a'}]}"},
        {"a deletion", "DELETE " SESSION "/programs/b", NULL, 204},
        {"what is left", "GET " SESSION "/programs", NULL, 200, "{'programs':[{'name':'a'}]}"},
        {"no session", "GET /v1/sessions/t/programs", NULL, 404},
    };
    daemon_start_with_session("");
    EXCHANGE_ALL(rows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(the_page_is_served_under_a_strict_policy),
        DAEMON_TEST(the_page_needs_no_key_but_its_figures_do),
        DAEMON_TEST(programs_are_listed_oldest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
