#include "clients/c/library/stream.h"

#include "clients/c/library/bundle.h"

#include <string.h>

bool listener_tell(struct listener listener, const tensord_bundle *values, struct failure *failure) {
    return !listener.hear || listener.hear(listener.context, values) ||
           failure_set(failure, CANCELLED, "the callback asked to stop");
}

bool reply_is_stream(CURL *curl) {
    const char *type = NULL;
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    return type && !strncmp(type, JSON_LINES, strlen(JSON_LINES));
}

static bool is_whole_line(const struct text *text) {
    return text->length >= 2 && !strcmp(text->data + text->length - 2, "}\n");
}

/* If the line has that opening, cuts it down to its one value. */
static bool unwrap(struct text *line, const char *opening) {
    size_t length = strlen(opening);
    if (!is_whole_line(line) || strncmp(line->data, opening, length) != 0) return false;
    line->length -= length + 2;
    memmove(line->data, line->data + length, line->length);
    line->data[line->length] = '\0';
    return true;
}

static bool take_yield(struct text *json, struct listener listener, struct failure *failure) {
    if (!listener.hear) return json->length = 0, true;
    struct error err;
    tensord_bundle *values = bundle_take(json, BUNDLE_JSON, &err);
    if (!values) return failure_from_error(failure, BAD_REPLY, NOT_TENSORDS, &err), false;
    bool goes_on = listener_tell(listener, values, failure);
    tensord_bundle_destroy(values);
    return goes_on;
}

bool stream_take(struct text *rest, const char *bytes, size_t length, struct listener listener,
                 struct failure *failure) {
    for (const char *end = bytes + length, *next; bytes < end; bytes = next) {
        next = memchr(bytes, '\n', (size_t)(end - bytes));
        next = next ? next + 1 : end;
        text_append(rest, bytes, (size_t)(next - bytes));
        if (rest->failed) return failure_no_memory(failure);
        if (unwrap(rest, "{\"yield\":") && !take_yield(rest, listener, failure)) return false;
    }
    return true;
}

bool stream_conclude(struct text *rest, struct failure *failure) {
    if (unwrap(rest, "{\"done\":")) return true;
    if (unwrap(rest, "{\"error\":")) return failure_from_reply(failure, 200, rest), false;
    if (is_whole_line(rest)) return failure_set(failure, BAD_REPLY, NOT_TENSORDS ": it has a strange line");
    return failure_set(failure, CONNECTION_FAILED, "the stream broke off before its last line");
}
