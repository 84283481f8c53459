/* Sessions, and the names in them. */
#include "tests/api/support/daemon.h"

#define NAME_OF_64 "0123456789abcdef0123456789ABCDEF0123456789abcdef0123456789ab_-cd"

static void sessions_are_made_found_listed_and_deleted(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"none at first", "GET /v1/sessions", NULL, 200, "{'sessions':[]}"},
        {"new", "PUT " SESSION, NULL, 201, "{'name':'s','bytes':0,*'ttl_seconds':0,*"},
        {"found, and changed", "PUT " SESSION, "{'ttl_seconds': 900.5}", 200, "*'ttl_seconds':900.5,*"},
        {"settings stay", "PUT " SESSION, "{'memory_limit': 64}", 200, "*900.5,'memory_limit':64}"},
        {"a tensor", "PUT " SESSION "/tensors/x", "[1, 2, 3]", 201},
        {"its bytes", "GET " SESSION, NULL, 200, "*'bytes':12,'tensors':1,*"},
        {"another", "PUT /v1/sessions/t", "[]", 201},
        {"with its own names", "GET /v1/sessions/t/tensors/x", NULL, 404, PROBLEM(not_found, "`x`")},
        {"both", "GET /v1/sessions/", NULL, 200, "{'sessions':[{'name':'s',*},{'name':'t',*}]}"},
        {"deleted", "DELETE " SESSION, NULL, 204, ""},
        {"gone", "GET " SESSION, NULL, 404, PROBLEM(not_found, "PUT /v1/sessions/s")},
        {"gone twice", "DELETE " SESSION, NULL, 404},
        {"empty when made again", "PUT " SESSION, NULL, 201, "*'bytes':0,*"},
        {"the longest name", "PUT /v1/sessions/" NAME_OF_64 NAME_OF_64, NULL, 201},
        {"a longer name", "PUT /v1/sessions/" NAME_OF_64 NAME_OF_64 "x", NULL, 400,
         PROBLEM(invalid_request, "128")},
        {"a colon first", "PUT /v1/sessions/:a", NULL, 400},
        {"a dot", "PUT /v1/sessions/a.b", NULL, 400},
        {"an escaped slash", "PUT /v1/sessions/a%2Fb", NULL, 400},
        {"an escaped NUL", "PUT /v1/sessions/s%00x", NULL, 400},
        {"a misspelt setting", "PUT /v1/sessions/u", "{'ttl': 5}", 422,
         PROBLEM(invalid_argument, "ttl_seconds")},
        {"a negative setting", "PUT /v1/sessions/u", "{'ttl_seconds': -1}", 422},
        {"a quoted setting", "PUT /v1/sessions/u", "{'memory_limit': '1GiB'}", 422},
        {"broken settings", "PUT /v1/sessions/u", "{'ttl_seconds'", 400},
        {"a refusal makes nothing", "GET /v1/sessions/u", NULL, 404},
        {"the last that fits", "POST /v1/sessions", NULL, 201},
        {"one too many", "PUT /v1/sessions/v", NULL, 503, PROBLEM(overloaded, "4 sessions")},
        {"old ones are still found", "PUT " SESSION, NULL, 200},
    };
    daemon_start("--max-sessions 4");
    EXCHANGE_ALL(rows);
    AWAIT(memory_used() == 0);
}

/* Listing is no request to a session, so it does not restart their clocks. */
static size_t count_sessions(void) {
    json_t *list = fetch_json("GET /v1/sessions");
    size_t count = json_array_size(json_object_get(list, "sessions"));
    json_decref(list);
    return count;
}

static void only_sessions_with_a_time_to_live_expire(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"random", "POST /v1/sessions", NULL, 201, "*'ttl_seconds':0.1,*",
         .reply_header = "Location: /v1/sessions/*"},
        {"random, for good", "POST /v1/sessions", "{'ttl_seconds': 0}", 201},
        {"named", "PUT /v1/sessions/brief", NULL, 201},
        {"with a tensor", "PUT /v1/sessions/brief/tensors/x", "[1, 2]", 201},
        {"and a time", "PUT /v1/sessions/brief", "{'ttl_seconds': 0.1}", 200},
    };
    daemon_start_with_session("--session-ttl 0.1");
    EXCHANGE_ALL(rows);
    AWAIT(count_sessions() <= 2 && memory_used() == 0);
    assert_int_equal(count_sessions(), 2);
    EXCHANGE("the named one", "GET " SESSION, NULL, 200);
}

static void tensors_are_named_listed_and_deleted(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"new", "PUT " SESSION "/tensors/h.0%2Fw:1", "[1]", 201, TYPE(float32, "[1]")},
        {"replaced, with a bare slash", "PUT " SESSION "/tensors/h.0/w:1", "[true]", 200, TYPE(bool, "[1]")},
        {"a bundle", "POST " SESSION "/tensors", "{'a': 1, 'b': {'dtype': 'int8', 'data': [[1], [2]]}}", 200,
         "{'a':" TYPE(float32, "[]") ",'b':" TYPE(int8, "[2,1]") "}"},
        {"a bad bundle", "PUT " SESSION "/tensors", "{'a': [5, 6], 'c': [[1], [2, 3]]}", 400,
         PROBLEM(invalid_request, "c: ")},
        {"stores nothing", "GET " SESSION "/tensors", NULL, 200,
         "{'h.0/w:1':" TYPE(bool, "[1]") ",'a':" TYPE(float32, "[]") ",'b':" TYPE(int8, "[2,1]") "}"},
        {"HEAD", "HEAD " SESSION "/tensors/b?format=raw", NULL, 200, "", .reply_header = "Content-Length: 2"},
        {"misspelt", "GET " SESSION "/tensors/h.0/w:2", NULL, 404,
         PROBLEM(not_found, "did you mean `h.0/w:1`")},
        {"deleted", "DELETE " SESSION "/tensors/b", NULL, 204},
        {"deleted twice", "DELETE " SESSION "/tensors/b", NULL, 404},
        {"what is left", "GET " SESSION, NULL, 200, "*'bytes':5,'tensors':2,*"},
        {"dots", "PUT " SESSION "/tensors/..", "1", 400},
        {"safetensors' key", "PUT " SESSION "/tensors/__metadata__", "1", 400},
        {"a number's name", "PUT " SESSION "/tensors/NaN", "1", 400},
        {"a space", "POST " SESSION "/tensors", "{'a b': 1}", 400},
        {"no session", "PUT /v1/sessions/none/tensors/x", "1", 404},
    };
    daemon_start_with_session("");
    EXCHANGE_ALL(rows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(sessions_are_made_found_listed_and_deleted),
        DAEMON_TEST(only_sessions_with_a_time_to_live_expire),
        DAEMON_TEST(tensors_are_named_listed_and_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
