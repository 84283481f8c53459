/* Requests as proxies, probes and curl send them, and refusals of bodies that are still to come. */
#include "tests/api/support/daemon.h"
#include "tests/api/support/files.h"
#include "tests/api/support/wire.h"

#define X SESSION "/tensors/x"
#define ASKS "Expect: 100-continue\r\n"
#define CURLS_TYPE "Content-Type: application/x-www-form-urlencoded"

static void only_v1_minds_unknown_query_keys(void **state) {
    (void)state;
    static const struct exchange rows[] = {
        {"liveness", "GET /healthz?t=1&t=2", NULL, 200},
        {"readiness", "GET /readyz?verbose", NULL, 200},
        {"metrics", "GET /metrics?format=prometheus", NULL, 200},
        {"the console", "GET /?utm_source=mail", NULL, 200},
        {"its files", "GET /console/index.html?v=3", NULL, 200},
        {"the description", "GET /openapi.json?v=3", NULL, 200},
        {"models", "POST /v2/repository/index?x=%00", NULL, 200},
        {"a run", "POST /v1/run?t=1", "1", 400, PROBLEM(invalid_request, "unknown query key")},
    };
    daemon_start("");
    EXCHANGE_ALL(rows);
}

static void a_whole_url_is_served_and_gives_the_host(void **state) {
    (void)state;
    static const struct {
        const char *line, *headers;
        long status;
        const char *pattern;
    } rows[] = {
        {"GET HTTP://127.0.0.1:1/v1/sessions/s?", "", 200, "{'name':'s',*"},
        {"GET https://[::1]/v1/sessions/s/tensors?format=npz", "", 200, "PK*"},
        {"GET http://localhost?a=/b", "", 200, "<!*"},
        {"GET http://localhost/v2/absent", "", 404, "{'error':*}"},
        {"GET http://localhost:7/healthz", "Origin: http://localhost:7\r\n", 200},
        {"GET http://localhost:7/healthz", "Origin: http://localhost\r\n", 403},
        {"GET http://rebound.example/healthz", "", 403, PROBLEM(forbidden, "rebound.example")},
        {"GET http://localhost:1@rebound.example/healthz", "", 400},
        {"GET http:///healthz", "", 400},
    };
    daemon_start_with_session("");
    EACH_ROW (row, rows) {
        struct reply reply = wire_finish(wire_open_with(row->line, 0, row->headers));
        EXPECT(row->line, reply.status == row->status &&
                              (!row->pattern || pattern_matches(row->pattern, reply.body.data)));
        reply_clear(&reply);
    }
}

static void a_program_without_its_newlines_is_told_why(void **state) {
    (void)state;
    static const struct {
        const char *program;
        bool told;
    } rows[] = {
        {"# doublesy = 2y", true},
        {"x = ones(3)y = x", true},
        {"x = 1y = 2", true},
        {"x = 1.5sum(x)", true},
        {"x = wy = x", true},
        {"x = w    y = x", true},
        {"x = wa, b = topk(x, 1)", true},
        {"x = wsum(x)", true},
        {"y = wy + 1", true},
        {"x = sum(w, # all of it 0)x", true},
        {"x = w + \\ 1", true},
        {"{'program': 'x = ones(3)x + 1'}", true},
        {"# nothing\n", false},
        {"x = 1\ny = ones(3)z = 2", false},
        {"x = sum(w w)", false},
        {"x = (w", false},
        {"x = w if w", false},
        {"x = softmx(x)", false},
        {"x = absent", false},
        {"w == 2w", false},
        {" ", false},
    };
    daemon_start_with_session("");
    EXCHANGE("a tensor", "PUT " SESSION "/tensors/w", "[1]", 201);
    EACH_ROW (row, rows) {
        struct text body = {0};
        put_unquoted(&body, row->program);
        struct reply reply =
            client_send((struct http_call){"POST " SESSION "/run", body.data, body.length, CURLS_TYPE});
        EXPECT(row->program, reply.status == 422 && row->told == !!strstr(reply.body.data, "--data-binary"));
        reply_clear(&reply);
        text_clear(&body);
    }
    EXCHANGE("a stored one", "PUT " SESSION "/programs/p", "# onex = 1", 422, "*curl -d*", CURLS_TYPE);
    EXCHANGE("a comment is no fault", "POST /v1/run", "1 # x = 2", 200, RESULT(int64, "[]", "1"), CURLS_TYPE);
}

static void a_client_that_asks_first_is_refused_if_the_head_tells(void **state) {
    (void)state;
    static const struct {
        const char *line;
        size_t length;
        const char *headers, *reply;
    } rows[] = {
        {"PUT " X "?dtype=int8&shape=104857600", 100 * MIB, ASKS, "HTTP/1.1 507 *"},
        {"PUT " X "?dtype=int8&shape=104857600", WIRE_CHUNKED, ASKS, "HTTP/1.1 507 *"},
        {"PUT " X "?dtype=int8&shape=20971520&as=float32", 20 * MIB, ASKS, "HTTP/1.1 507 *"},
        {"PUT " X "?dtype=float32&shape=26214400&as=float16", 100 * MIB, ASKS, "HTTP/1.1 100 *"},
        {"PUT " X, 65 * MIB, ASKS "Content-Type: application/x-npy\r\n", "HTTP/1.1 507 *"},
        {"PUT " X, 64 * MIB + 128, ASKS "Content-Type: application/x-npy\r\n", "HTTP/1.1 100 *"},
        {"PUT " X, 100 * MIB, ASKS, "HTTP/1.1 100 *"}, /* it may be JSON */
        {"PUT " X, 300 * MIB, ASKS, "HTTP/1.1 507 *"},
        {"PUT " SESSION "/tensors", 300 * MIB, ASKS, "HTTP/1.1 507 *"},
        {"PUT " SESSION "/tensors?as=float16", 300 * MIB, ASKS, "HTTP/1.1 100 *"},
        {"PUT " X "?as=half", 10, ASKS, "HTTP/1.1 400 *"},
        {"POST /v1/run", 200 * MIB, ASKS, "HTTP/1.1 413 *"},
    };
    daemon_start_with_session("--memory-limit 64MiB --host-memory-limit 128MiB");
    EACH_ROW (row, rows) {
        int wire = wire_open_with(row->line, row->length, row->headers);
        char opening[sizeof "HTTP/1.1 100 "] = "";
        recv(wire, opening, sizeof opening - 1, MSG_WAITALL);
        EXPECT(row->line, pattern_matches(row->reply, opening));
        close(wire);
    }
    AWAIT(memory_used() == 0);
}

static void a_long_body_is_refused_while_it_comes(void **state) {
    (void)state;
    static const char zeros[MIB];
    struct text header = npy_file(1, "|u1", false, "(1610612736,)", "", 0);
    daemon_start_with_session("--memory-limit 256MiB");
    int wire = wire_open("PUT " X, header.length + 1536 * MIB);
    wire_send(wire, header.data, header.length);
    AWAIT(wire_has_reply(wire));
    for (int i = 0; i < 32; i++) wire_send(wire, zeros, sizeof zeros); /* it need not look yet */
    wire_expect(wire, 507, PROBLEM(out_of_memory, "1610612736"));
    text_clear(&header);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(only_v1_minds_unknown_query_keys),
        DAEMON_TEST(a_whole_url_is_served_and_gives_the_host),
        DAEMON_TEST(a_program_without_its_newlines_is_told_why),
        DAEMON_TEST(a_client_that_asks_first_is_refused_if_the_head_tells),
        DAEMON_TEST(a_long_body_is_refused_while_it_comes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
