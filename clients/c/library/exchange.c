#include "clients/c/library/exchange.h"

#include <errno.h>
#include <string.h>

#define BLOCK_BYTES (512L * 1024)

struct transfer {
    tensord_client *client;
    struct exchange *exchange;
    off_t file_start;
    int file_errno;
    bool stream_failed; /* and has told the client why */
    char message[CURL_ERROR_SIZE];
};

static void put_escaped(struct text *url, const char *name) {
    char *escaped = curl_easy_escape(NULL, name, 0);
    if (escaped) text_put(url, escaped);
    url->failed |= !escaped;
    curl_free(escaped);
}

static bool write_url(tensord_client *client, struct exchange *x) {
    if (!client->url)
        return failure_set(
            &client->failure, INVALID_CALL,
            "the URL must be like http://HOST:PORT or https://HOST:PORT, with no spaces or query");
    text_put(&x->url, client->url);
    const char *rest = x->route;
    for (const char *blank; (blank = strchr(rest, '{'));) {
        int length = (int)strcspn(blank + 1, "}");
        const char *name = strncmp(blank, "{session}", 9) ? x->name : x->session;
        if (!name || !*name)
            return failure_set(&client->failure, INVALID_CALL, "the %.*s needs a name", length, blank + 1);
        text_append(&x->url, rest, (size_t)(blank - rest));
        put_escaped(&x->url, name);
        rest = blank + length + 2;
    }
    text_put(&x->url, rest);
    if (x->format) text_put(&x->url, "?format="), put_escaped(&x->url, x->format);
    if (x->query) text_printf(&x->url, "?%s", x->query);
    return !x->url.failed || failure_no_memory(&client->failure);
}

/* A header with no value takes libcurl's own away. */
static bool add_header(struct exchange *x, const char *start, const char *value) {
    struct text line = {0};
    text_printf(&line, "%s %s", start, value ? value : "");
    struct curl_slist *headers = line.failed ? NULL : curl_slist_append(x->headers, line.data);
    text_clear(&line);
    if (headers) x->headers = headers;
    return headers;
}

bool exchange_prepare(tensord_client *client, struct exchange *x) {
    return write_url(client, x) &&
           ((!x->body.head.failed && add_header(x, "Content-Type:", x->body.media_type) &&
             (!x->accept || add_header(x, "Accept:", x->accept)) &&
             (!client->key || add_header(x, "Authorization: Bearer", client->key))) ||
            failure_no_memory(&client->failure));
}

void exchange_clear(struct exchange *x) {
    text_clear(&x->body.head);
    text_clear(&x->reply);
    text_clear(&x->url);
    curl_slist_free_all(x->headers);
    x->headers = NULL;
}

static size_t give(char *out, size_t size, size_t count, void *context) {
    struct transfer *t = context;
    struct body *body = &t->exchange->body;
    size_t given = body_read(body, out, size * count);
    if (!body->file || !ferror(body->file)) return given;
    t->file_errno = errno ? errno : EIO;
    return CURL_READFUNC_ABORT;
}

/* libcurl starts again if the daemon had closed the idle connection. */
static int start_again(void *context, curl_off_t offset, int origin) {
    struct transfer *t = context;
    struct body *body = &t->exchange->body;
    if (offset || origin != SEEK_SET || (body->file && fseeko(body->file, t->file_start, SEEK_SET)))
        return CURL_SEEKFUNC_CANTSEEK;
    body->piece = body->offset = 0;
    return CURL_SEEKFUNC_OK;
}

long reply_status(CURL *curl) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t take(char *bytes, size_t size, size_t count, void *context) {
    struct transfer *t = context;
    struct exchange *x = t->exchange;
    size_t length = size * count;
    bool is_success = reply_status(t->client->curl) / 100 == 2;
    if (is_success && !x->wants_all_text && reply_is_stream(t->client->curl)) {
        x->is_stream = true;
        t->stream_failed = !stream_take(&x->reply, bytes, length, x->listener, &t->client->failure);
        return t->stream_failed ? 0 : length;
    }
    if (is_success && x->sink) {
        if (fwrite(bytes, 1, length, x->sink) == length) return length;
        t->file_errno = errno ? errno : EIO;
        return 0;
    }
    if (!is_success && x->reply.length > MAX_PROBLEM_BYTES) return 0;
    text_append(&x->reply, bytes, length);
    return x->reply.failed ? 0 : length;
}

static int report(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                  curl_off_t sent) {
    const struct transfer *t = context;
    bool up = t->exchange->is_upload;
    return !t->client->progress(t->client->progress_context, (uint64_t)(up ? sent : received),
                                (uint64_t)(up ? to_send : to_receive));
}

static CURLcode perform(struct transfer *t) {
    CURL *curl = t->client->curl;
    const struct exchange *x = t->exchange;
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, t->message);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, x->headers);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, BLOCK_BYTES);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, t);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)!t->client->progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, report);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, t);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)!strcmp(x->method, "HEAD"));
    if (*x->method == 'P' || x->body.head.length) { /* proxies want a length of every PUT and POST */
        t->file_start = x->body.file ? ftello(x->body.file) : 0;
        curl_easy_setopt(curl, CURLOPT_POST, 1L);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body_length(&x->body));
        curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, x->is_upload ? BLOCK_BYTES : 64L * 1024);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, give);
        curl_easy_setopt(curl, CURLOPT_READDATA, t);
        curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, start_again);
        curl_easy_setopt(curl, CURLOPT_SEEKDATA, t);
    }
    CURLcode result = client_configure(t->client, curl);
    if (!result) result = curl_easy_setopt(curl, CURLOPT_URL, x->url.data);
    if (!result) result = curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, x->method);
    return result ? result : curl_easy_perform(curl);
}

static bool carry_out(tensord_client *client, struct exchange *x) {
    if (!exchange_prepare(client, x)) return false;
    struct failure *failure = &client->failure;
    struct transfer t = {client, x};
    CURLcode result = perform(&t);
    long status = reply_status(client->curl);
    curl_easy_reset(client->curl); /* it keeps the connection */
    if (t.stream_failed || (!result && x->is_stream && !stream_conclude(&x->reply, failure))) return false;
    if (!result && x->sink && ((x->is_stream && fputs(x->reply.data, x->sink) < 0) || fflush(x->sink)))
        t.file_errno = errno;
    if (t.file_errno)
        return failure_set(failure, FILE_FAILED, "cannot %s the file: %s", x->sink ? "write" : "read",
                           strerror(t.file_errno));
    if (x->reply.failed) return failure_no_memory(failure);
    if (status >= 300) return failure_from_reply(failure, status, &x->reply), false;
    if (result) failure_from_curl(failure, result, t.message);
    return !result;
}

bool exchange_send(tensord_client *client, struct exchange *x) {
    bool ok = carry_out(client, x);
    exchange_clear(x);
    return ok;
}

char *exchange_for_text(tensord_client *client, struct exchange *x) {
    char *text = NULL;
    x->wants_all_text = true;
    text_put(&x->reply, "");
    if (carry_out(client, x)) {
        text = x->reply.data;
        x->reply = (struct text){0};
    }
    exchange_clear(x);
    return text;
}

tensord_bundle *exchange_for_bundle(tensord_client *client, struct exchange *x, enum bundle_form form) {
    tensord_bundle *bundle = NULL;
    struct error err;
    if (carry_out(client, x) && !(bundle = bundle_take(&x->reply, x->is_stream ? BUNDLE_JSON : form, &err)))
        failure_from_error(&client->failure, BAD_REPLY, NOT_TENSORDS, &err);
    exchange_clear(x);
    return bundle;
}
