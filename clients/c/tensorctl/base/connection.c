#include "clients/c/tensorctl/base/connection.h"

#include "clients/c/tensorctl/base/files.h"

#include <string.h>

#define SPACES " \t\r\n"

/* Values that come from files and scripts often keep their line ending. */
static const char *trimmed(struct invocation *in, const char *text) {
    if (!text) return NULL;
    text += strspn(text, SPACES);
    size_t length = strlen(text);
    while (length && strchr(SPACES, text[length - 1])) length--;
    return invocation_string(in, text, length);
}

static const char *find_key(struct invocation *in) {
    const char *key = flag_text(in, FLAG_KEY), *file = flag_text(in, FLAG_KEY_FILE);
    if (key && file && flag_is_given(in, FLAG_KEY) == flag_is_given(in, FLAG_KEY_FILE))
        fail(STATUS_USAGE, "there is both a key and a key file; give one of them");
    return trimmed(in, file && !flag_is_given(in, FLAG_KEY) ? file_read_text(in, file) : key);
}

void connection_open(struct invocation *in, double default_timeout) {
    in->client = needed(tensord_client_create(trimmed(in, flag_text(in, FLAG_URL))));
    tensord_set_timeout(in->client, flag_number(in, FLAG_TIMEOUT, default_timeout, 0, 1e6));
    if (!tensord_set_key(in->client, find_key(in)) ||
        !tensord_set_ca_file(in->client, flag_text(in, FLAG_CA_FILE)))
        fail_request(in->client, NULL);
}

json_t *reply_take_object(char *text) {
    json_t *reply = json_loads(text, 0, NULL);
    free(text);
    if (!json_is_object(reply)) fail(STATUS_BROKEN, BAD_REPLY ": " NOT_TENSORDS ": it is not a JSON object");
    return reply;
}

json_t *fetch_json(const struct invocation *in, struct exchange *exchange) {
    char *text = exchange_for_text(in->client, exchange);
    if (!text) fail_request(in->client, NULL);
    return reply_take_object(text);
}

const char *string_at(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "?";
}

double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}
