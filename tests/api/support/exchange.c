#include "tests/api/support/exchange.h"

#include <assert.h>
#include <stdio.h>

static int unquoted(char c) {
    return c == '\'' ? '"' : c == '`' ? '\'' : c;
}

void put_unquoted(struct text *out, const char *quoted) {
    size_t start = out->length;
    text_put(out, quoted);
    for (char *c = out->data + start; *c; c++) *c = (char)unquoted(*c);
}

const char *formatted(const char *format, ...) {
    static _Thread_local char texts[8][2048];
    static _Thread_local size_t made;
    char *text = texts[made++ % COUNT(texts)];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof *texts, format, arguments);
    va_end(arguments);
    assert(length < (int)sizeof *texts);
    return text;
}

bool pattern_matches(const char *pattern, const char *text) {
    const char *after_star = NULL, *retry = NULL;
    while (*pattern || (*text && strcmp(text, "\n") != 0)) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*text && unquoted(*pattern) == *text) {
            pattern++;
            text++;
        } else if (after_star && *retry) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return true;
}

static bool has_header(const struct reply *reply, const char *pattern) {
    char line[256];
    snprintf(line, sizeof line, "*\n%s\r*", pattern);
    return pattern_matches(line, reply->head.data);
}

static bool is_well_formed(const struct reply *reply, const char *line) {
    bool problem = has_header(reply, "Content-Type: application/problem+json");
    const char *protocol = strstr(line, " /v2");
    bool plain_error = reply->status >= 400 && protocol && strchr("/?", protocol[strlen(" /v2")]);
    if (problem != (reply->status >= 400 && !plain_error)) return false;
    if (plain_error && !(has_header(reply, "Content-Type: application/json") &&
                         pattern_matches("{'error':'*'}", reply->body.data)))
        return false;
    if (reply->status == 503 && !has_header(reply, "Retry-After: *")) return false;
    if (!reply->body.length || !(problem || has_header(reply, "Content-Type: application/json"))) return true;
    json_t *strict = json_loadb(reply->body.data, reply->body.length, JSON_DECODE_INT_AS_REAL, NULL);
    bool ok =
        strict && (!problem || json_real_value(json_object_get(strict, "status")) == (double)reply->status);
    json_decref(strict);
    return ok;
}

bool reply_is(const struct reply *reply, const struct exchange *row) {
    if (reply->status == row->status && is_well_formed(reply, row->line) &&
        (!row->pattern || pattern_matches(row->pattern, reply->body.data)) &&
        (!row->reply_header || has_header(reply, row->reply_header)))
        return true;
    fprintf(stderr, "%s: %s\n  wanted %ld %.500s %s\n  got    %ld %.500s\n%s", row->label, row->line,
            row->status, row->pattern ? row->pattern : "", row->reply_header ? row->reply_header : "",
            reply->status, reply->body.data, row->reply_header ? reply->head.data : "");
    return false;
}

bool exchange_holds(const struct exchange *row) {
    struct text body = {0};
    struct http_call call = {row->line, row->body, row->length, row->header};
    if (row->body && !row->length) {
        put_unquoted(&body, row->body);
        call.body = body.data;
        call.length = body.length;
    }
    struct reply reply = client_send(call);
    bool ok = reply_is(&reply, row);
    reply_clear(&reply);
    text_clear(&body);
    return ok;
}

void exchange_all(const struct exchange *rows, size_t count) {
    size_t failed = 0;
    for (size_t i = 0; i < count; i++) failed += !exchange_holds(&rows[i]);
    if (failed) fail_msg("%zu of %zu exchanges went wrong", failed, count);
}

long status_of(const char *line) {
    struct reply reply = client_send((struct http_call){line});
    reply_clear(&reply);
    return reply.status;
}

json_t *fetch_json(const char *line) {
    struct reply reply = client_send((struct http_call){line});
    assert_true(reply_is(&reply, &(struct exchange){"JSON", line, NULL, 200}));
    json_t *value = json_loadb(reply.body.data, reply.body.length, 0, NULL);
    reply_clear(&reply);
    assert_non_null(value);
    return value;
}

json_int_t memory_used(void) {
    json_t *info = fetch_json("GET /v1/info");
    json_int_t used = -1;
    assert_return_code(json_unpack(info, "{s{sI}}", "memory", "used", &used), 0);
    json_decref(info);
    return used;
}
