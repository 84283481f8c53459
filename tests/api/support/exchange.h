/* A request and the reply that it must get, as a row of a table.
 *
 * So that JSON can be read in C, ' stands for " and ` for ' in bodies and patterns. A pattern must match all
 * of the reply's body, less a closing newline, and * in it matches anything. */
#pragma once

#include "tests/api/support/await.h"
#include "tests/api/support/client.h"

#include <jansson.h>

#define SESSION "/v1/sessions/s"

#define TYPE(dtype, shape) "{'dtype':'" #dtype "','shape':" shape "}"
#define TENSOR(dtype, shape, data) "{'dtype':'" #dtype "','shape':" shape ",'data':" data "}"
#define RESULT(dtype, shape, data) "{'result':{'dtype':'" #dtype "','shape':" shape ",'data':" data "}}"
#define YES RESULT(bool, "[]", "true")
#define PROBLEM_OPENING(code, words) "{'status':*,'title':'*','code':'" #code "','detail':'*" words "*'"
#define PROBLEM(code, words) PROBLEM_OPENING(code, words) "}"
#define PROBLEM_AT(code, words, line, column) \
    PROBLEM_OPENING(code, words) ",'line':" #line ",'column':" #column "}"

struct exchange {
    const char *label, *line, *body;
    long status;
    const char *pattern;      /* NULL for any body */
    const char *header;       /* to send */
    const char *reply_header; /* a pattern for one of the reply's */
    size_t length;            /* if set, the body is that many bytes, to be sent as they are */
};

/* Threads: any. Each prints what is wrong. */
bool reply_is(const struct reply *reply, const struct exchange *row);
bool exchange_holds(const struct exchange *row);

/* Goes through all the rows in order, and then fails the test if one did not hold. */
void exchange_all(const struct exchange *rows, size_t count);
#define EXCHANGE_ALL(rows) exchange_all(rows, COUNT(rows))
#define EXCHANGE(...) exchange_all(&(struct exchange){__VA_ARGS__}, 1)

/* For the parts of a row. The text lasts until its thread has made seven more. */
const char *formatted(const char *format, ...) PRINTF_LIKE(1);

bool pattern_matches(const char *pattern, const char *text);
void put_unquoted(struct text *out, const char *quoted);

long status_of(const char *line);
json_t *fetch_json(const char *line); /* must get a 200 with strict JSON */
json_int_t memory_used(void);
