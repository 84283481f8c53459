/* Sessions that see the tensors and programs of a base. */
#include "tests/api/support/operator.h"
#include "tests/api/support/state_folder.h"

#include <signal.h>

#define AT(name) "/v1/sessions/" name
#define ON(base) "{'base': '" base "'}"
#define USER AT("s:user")
#define VALUE(number) TENSOR(float32, "[]", #number)
#define NAME_OF_32 "0123456789abcdef0123456789abcdef"
#define NAME_OF_96 NAME_OF_32 NAME_OF_32 NAME_OF_32

static void start_with_user(const char *flags) {
    daemon_start_with_session(flags);
    EXCHANGE("the base's tensors", "POST " SESSION "/tensors", "{'weight': 2, 'total': 10}", 200);
    EXCHANGE("its program", "PUT " SESSION "/programs/add",
             "{'program': 'total += weight', 'store': 'total'}", 201);
    EXCHANGE("a user", "PUT " USER, ON("s"), 201,
             "{'name':'s:user','base':'s','bytes':0,'tensors':0,'programs':0,*");
}

static void reads_reach_the_base_and_writes_do_not(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"a download", "GET " USER "/tensors/weight", NULL, 200, VALUE(2.0)},
        {"an op", "POST " USER "/ops/add", "{'x': 'weight', 'y': 1}", 200, RESULT(float32, "[]", "3.0")},
        {"a program's text", "GET " USER "/programs/add", NULL, 200, "*total += weight*"},
        {"a small limit", "PUT " USER, "{'memory_limit': 1024}", 200, "*'base':'s',*"},
        {"a large base", "POST " SESSION "/run", "{'program': 'big = ones(9000)', 'store': 'big'}", 200},
        {"is not charged", "POST " USER "/run", "big[7]", 200, RESULT(float32, "[]", "1.0")},
        {"a store", "POST " USER "/programs/add/run", NULL, 200},
        {"hides the base's", "GET " USER "/tensors/total", NULL, 200, VALUE(12.0)},
        {"which stays", "GET " SESSION "/tensors/total", NULL, 200, VALUE(10.0)},
        {"counts", "GET " USER, NULL, 200, "*'base':'s','bytes':4,'tensors':1,'programs':0,*"},
        {"its tensors", "GET " USER "/tensors", NULL, 200, "{'total':" TYPE(float32, "[]") "}"},
        {"its programs", "GET " USER "/programs", NULL, 200, "{'programs':[]}"},
        {"deleting its own", "DELETE " USER "/tensors/total", NULL, 204},
        {"uncovers the base's", "GET " USER "/tensors/total", NULL, 200, VALUE(10.0)},
        {"which it cannot delete", "DELETE " USER "/tensors/total", NULL, 404,
         PROBLEM(not_found, "a base`s")},
        {"a change in the base", "PUT " SESSION "/tensors/weight", "5", 200},
        {"shows", "GET " USER "/tensors/weight", NULL, 200, VALUE(5.0)},
        {"an upload over it is new", "PUT " USER "/tensors/weight", "7", 201},
        {"and so is a program", "PUT " USER "/programs/add", "weight + 1", 201},
        {"which hides the base's", "POST " USER "/programs/add/run", NULL, 200, RESULT(float32, "[]", "8.0")},
        {"until it goes", "DELETE " USER "/programs/add", NULL, 204},
        {"the base's does not go", "DELETE " USER "/programs/add", NULL, 404, PROBLEM(not_found, "a base`s")},
        {"and is back", "GET " USER "/programs/add", NULL, 200, "*total += weight*"},
    };
    start_with_user("");
    EXCHANGE_ALL(rows);
}

static void hints_plans_and_models_know_inherited_names(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"in a program", "POST " USER "/run", "wieght + 1", 422, "*did you mean `weight`*"},
        {"in an op", "POST " USER "/ops/abs", "{'x': 'wieght'}", 422, "*did you mean `weight`*"},
        {"in a download", "GET " USER "/tensors/wieght", NULL, 404, "*did you mean `weight`*"},
        {"a program's name", "POST " USER "/programs/addd/run", NULL, 404, "*did you mean `add`*"},
        {"a plan", "POST " USER "/explain", "y = weight", 200, "{'outputs':{'y':" TYPE(float32, "[]") "}*"},
        {"a profile", "POST " USER "/programs/add/explain?profile=true", NULL, 200, "*'total'*'ms'*"},
        {"a model that lacks a tensor", "PUT " SESSION "/programs/p", "y = weight * own", 201},
        {"is not ready", "GET /v2/models/s:user.p/ready", NULL, 400, "*`own`*"},
        {"until the user has it", "PUT " USER "/tensors/own", "4", 201},
        {"readiness", "GET /v2/models/s:user.p/ready", NULL, 200, "{'name':'s:user.p','ready':true}"},
        {"metadata", "GET /v2/models/s:user.p", NULL, 200, "*'outputs':[{'name':'y',*"},
        {"an inference", "POST /v2/models/s:user.p/infer", "{'inputs': []}", 200, "*'data':[8.0]*"},
        {"the user's own model", "PUT " USER "/programs/q", "weight * own", 201},
        {"the index", "POST /v2/repository/index", "{'ready': true}", 200,
         "[{'name':'s.add','version':'1','state':'READY'},{'name':'s:user.q','version':'1','state':'READY'}]"},
    };
    start_with_user("");
    EXCHANGE_ALL(rows);
}

static void links_make_short_chains_without_circles(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"a missing base", "PUT " AT("a"), ON("none"), 422, PROBLEM(invalid_argument, "no session `none`")},
        {"a bad name", "PUT " AT("a"), ON("a.b"), 422, PROBLEM(invalid_argument, "a.b")},
        {"a number", "PUT " AT("a"), "{'base': 1}", 422, PROBLEM(invalid_argument, "or null")},
        {"itself, while new", "PUT " AT("a"), ON("a"), 422},
        {"a refusal makes nothing", "GET " AT("a"), NULL, 404},
        {"itself", "PUT " SESSION, ON("s"), 422, PROBLEM(invalid_argument, "its own base")},
        {"a circle", "PUT " SESSION, "{'base': 's:user', 'ttl_seconds': 99}", 422},
        {"changes no setting", "GET " SESSION, NULL, 200, "{'name':'s','bytes':*'ttl_seconds':0,*"},
        {"a third", "PUT " AT("third"), ON("s:user"), 201},
        {"a fourth", "PUT " AT("fourth"), ON("third"), 201},
        {"a nearer name", "PUT " USER "/tensors/total", "30", 201},
        {"wins", "POST " AT("fourth") "/run", "total + weight", 200, RESULT(float32, "[]", "32.0")},
        {"no fifth", "PUT " AT("a"), ON("fourth"), 422, PROBLEM(invalid_argument, "chain of 5")},
        {"a spare", "PUT " AT("a"), "{'base': null}", 201},
        {"nor at the far end", "PUT " SESSION, ON("a"), 422, PROBLEM(invalid_argument, "chain of 5")},
        {"a base stays", "DELETE " USER, NULL, 409, PROBLEM(conflict, "base of 1 other")},
        {"half of the chain moves", "PUT " AT("third"), ON("a"), 200, "*'base':'a',*"},
        {"and loses the old names", "GET " AT("fourth") "/tensors/weight", NULL, 404},
        {"which leaves room", "PUT " SESSION, ON("third"), 200},
        {"but no more", "PUT " SESSION, ON("fourth"), 422},
        {"no base", "PUT " SESSION, "{'base': null}", 200, "{'name':'s','bytes':*"},
        {"the user goes", "DELETE " USER, NULL, 204},
        {"and so can its base", "DELETE " SESSION, NULL, 204},
    };
    start_with_user("");
    EXCHANGE_ALL(rows);
    AWAIT(memory_used() == 0);
    AWAIT(metric_value(
              "tensord_requests_total{method='DELETE',route='/v1/sessions/{session}',status='409'}") == 1);
}

static void a_random_name_opens_as_its_base_does(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"a plain base", "POST /v1/sessions", ON("s"), 201, "{'name':'s:*','base':'s',*"},
        {"a base with a colon", "POST /v1/sessions", ON("s:user"), 201,
         .reply_header = "Location: " SESSION ":*"},
        {"a long name", "PUT " AT(NAME_OF_96), NULL, 201},
        {"leaves no room", "POST /v1/sessions", ON(NAME_OF_96), 422, PROBLEM(invalid_argument, "use PUT")},
    };
    start_with_user("");
    EXCHANGE_ALL(rows);
}

static void a_base_expires_only_after_its_last_user(void **state) {
    (void)state;
    start_with_user(state_flags(""));
    EXCHANGE("a witness", "PUT " AT("witness"), NULL, 201);
    EXCHANGE("whose save shows that it lives", "POST " AT("witness") "/save", NULL, 204);
    EXCHANGE("a brief base", "PUT " SESSION, "{'ttl_seconds': 0.001}", 200);
    EXCHANGE("as brief a witness", "PUT " AT("witness"), "{'ttl_seconds': 0.001}", 200);
    AWAIT(!state_count(SAVED("witness")));
    EXCHANGE("the base is left", "GET " USER "/tensors/weight", NULL, 200, VALUE(2.0));
    EXCHANGE("the user goes", "DELETE " USER, NULL, 204);
    AWAIT(memory_used() == 0);
}

static void restart_after(int signal_number) {
    assert_int_equal(daemon_end_with(signal_number), signal_number == SIGKILL ? 128 + SIGKILL : 0);
    daemon_start(state_flags(""));
}

/* Files are read in the order of their names, in which each of these comes before its base. */
static void saves_keep_a_chain(void **state) {
    (void)state;
    start_with_user(state_flags(""));
    EXCHANGE("a second", "PUT " AT("c"), ON("s"), 201);
    EXCHANGE("a third", "PUT " AT("b"), ON("c"), 201);
    EXCHANGE("a fourth", "PUT " AT("a"), ON("b"), 201);
    EXCHANGE("with its own total", "POST " AT("a") "/programs/add/run", NULL, 200);
    EXCHANGE("the longest name", "PUT " AT(NAME_OF_96 NAME_OF_32), ON("s"), 201);
    EXCHANGE("as a base", "PUT " USER, ON(NAME_OF_96 NAME_OF_32), 200);
    restart_after(SIGTERM);
    EXCHANGE("the fourth", "GET " AT("a"), NULL, 200, "*'base':'b','bytes':4,'tensors':1,'programs':0,*");
    EXCHANGE("reads all", "POST " AT("a") "/run", "total + weight", 200, RESULT(float32, "[]", "14.0"));
    EXCHANGE("through the longest name", "GET " USER "/tensors/weight", NULL, 200, VALUE(2.0));
    assert_int_equal(memory_used(), 3 * sizeof(float));

    EXCHANGE("a base stays", "DELETE " SESSION, NULL, 409);
    EXCHANGE("a change of base alone", "PUT " AT("a"), "{'base': null}", 200);
    EXCHANGE("is saved", "POST " AT("a") "/save", NULL, 204);
    restart_after(SIGKILL);
    EXCHANGE("and kept", "GET " AT("a"), NULL, 200, "{'name':'a','bytes':4,*");
    EXCHANGE("as is the base's save", "GET " USER "/tensors/weight", NULL, 200, VALUE(2.0));
}

static void a_session_is_not_restored_without_its_base(void **state) {
    (void)state;
    start_with_user(state_flags(""));
    EXCHANGE("its own total", "POST " USER "/programs/add/run", NULL, 200);
    EXCHANGE("a third", "PUT " AT("a"), ON("s:user"), 201);
    daemon_stop(NULL);
    struct text base = state_read(SAVED("s")), user = state_read(SAVED("s:user"));
    state_write(SAVED("s"), &(struct text){base.data, base.length - 1});
    daemon_start(state_flags(""));
    EXCHANGE("the user", "GET " USER, NULL, 404,
             PROBLEM(not_found, "`s` to be the base: its save did not load"));
    EXCHANGE("the third", "GET " AT("a"), NULL, 404, PROBLEM(not_found, "`s:user` to be the base"));
    EXCHANGE("the list", "GET /v1/sessions", NULL, 200, "{'sessions':[],'unrestored':[{*},{*},{*}]}");
    assert_int_equal(memory_used(), 0);
    daemon_stop(NULL);
    assert_true(state_holds(SAVED("s:user"), &user));

    state_write(SAVED("s"), &base);
    daemon_start(state_flags(""));
    EXCHANGE("all are back", "POST " AT("a") "/run", "total + weight", 200, RESULT(float32, "[]", "14.0"));
    text_clear(&base);
    text_clear(&user);
}

/* Each names the other, since they were saved at different times. */
static void saves_that_make_a_circle_are_not_restored(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"one way", "POST " USER "/save", NULL, 204},
        {"undone", "PUT " USER, "{'base': null}", 200},
        {"the other way", "PUT " SESSION, ON("s:user"), 200},
        {"saved too", "POST " SESSION "/save", NULL, 204},
    };
    start_with_user(state_flags(""));
    EXCHANGE_ALL(rows);
    restart_after(SIGKILL);
    EXCHANGE("neither", "GET /v1/sessions", NULL, 200, "{'sessions':[],'unrestored':[{*},{*}]}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(reads_reach_the_base_and_writes_do_not),
        DAEMON_TEST(hints_plans_and_models_know_inherited_names),
        DAEMON_TEST(links_make_short_chains_without_circles),
        DAEMON_TEST(a_random_name_opens_as_its_base_does),
        STATE_TEST(a_base_expires_only_after_its_last_user),
        STATE_TEST(saves_keep_a_chain),
        STATE_TEST(a_session_is_not_restored_without_its_base),
        STATE_TEST(saves_that_make_a_circle_are_not_restored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
