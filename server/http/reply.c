#include "server/http/router.h"

#include <string.h>

void reply_add_header(struct request *req, const char *name, const char *value) {
    if (req->response && MHD_add_response_header(req->response, name, value) != MHD_YES)
        (void)error_no_memory(&req->err);
}

void reply_add_last_headers(struct request *req) {
    if (req->has_last_headers) return;
    guard_add_headers(req);
    reply_add_header(req, "X-Request-Id", req->id);
    req->has_last_headers = true;
}

bool reply_take_response(struct request *req, unsigned status, const char *media_type,
                         struct MHD_Response *response) {
    if (req->response) MHD_destroy_response(req->response);
    req->response = response;
    req->status = status;
    req->has_last_headers = false;
    if (!response) (void)error_no_memory(&req->err);
    if (media_type) reply_add_header(req, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    return true;
}

bool reply_take_text(struct request *req, unsigned status, const char *media_type, struct text *text) {
    struct MHD_Response *response =
        text->failed ? NULL
                     : MHD_create_response_from_buffer(text->length, text->data, MHD_RESPMEM_MUST_FREE);
    if (!response) text_clear(text);
    return reply_take_response(req, status, media_type, response);
}

bool reply_no_content(struct request *req) {
    return reply_take_text(req, MHD_HTTP_NO_CONTENT, NULL, &(struct text){0});
}

static int append_json(const char *bytes, size_t length, void *text) {
    text_append(text, bytes, length);
    return 0;
}

bool reply_take_json_text(struct request *req, unsigned status, struct text *text) {
    text_put(text, "\n");
    return reply_take_text(req, status, format_table[FORMAT_JSON].media_type, text);
}

bool reply_take_json(struct request *req, unsigned status, json_t *value) {
    struct text text = {0};
    if (!value || json_dump_callback(value, append_json, &text, JSON_COMPACT | JSON_REAL_PRECISION(15)))
        text.failed = true;
    json_decref(value);
    return reply_take_json_text(req, status, &text);
}

json_t *json_plain_number(double value) {
    return value == (double)(json_int_t)value ? json_integer((json_int_t)value) : json_real(value);
}

static void describe_problem(const struct error *err, const char *detail, struct error_body *body) {
    const struct error_info *info = &error_table[err->code];
    char place[64] = "";
    if (err->at.line)
        snprintf(place, sizeof place, ",\"line\":%d,\"column\":%d", err->at.line, err->at.column);
    snprintf(body->text, sizeof body->text,
             "{\"status\":%u,\"title\":\"%s\",\"code\":\"%s\",\"detail\":\"%s\"%s}\n", info->status,
             info->title, info->name, detail, place);
    body->status = info->status;
    body->media_type = "application/problem+json";
}

/* The Open Inference Protocol has only a text, and 400 for all bad input. */
static void describe_inference_error(const struct error *err, const char *detail, struct error_body *body) {
    unsigned status = error_table[err->code].status;
    char place[64] = "";
    if (err->at.line) snprintf(place, sizeof place, " (line %d, column %d)", err->at.line, err->at.column);
    snprintf(body->text, sizeof body->text, "{\"error\":\"%s%s\"}\n", detail, place);
    body->status = status == MHD_HTTP_UNPROCESSABLE_CONTENT ? MHD_HTTP_BAD_REQUEST : status;
    body->media_type = format_table[FORMAT_JSON].media_type;
}

static void describe(const struct error *err, bool for_inference, struct error_body *body) {
    char detail[2 * sizeof err->message], *end = detail;
    for (const char *c = err->message; *c; *end++ = *c++) /* it is printable ASCII */
        if (*c == '"' || *c == '\\') *end++ = '\\';
    *end = '\0';
    (for_inference ? describe_inference_error : describe_problem)(err, detail, body);
}

void reply_describe_error(const struct request *req, struct error_body *body) {
    describe(&req->err, is_inference_path(req->path), body);
}

void reply_describe_problem(const struct error *err, struct error_body *body) {
    describe(err, false, body);
}

void reply_with_error(struct request *req) {
    const struct error_info *info = &error_table[req->err.code];
    struct error_body body;
    if (req->amend_error) req->amend_error(req);
    reply_describe_error(req, &body);
    reply_take_response(req, body.status, body.media_type,
                        MHD_create_response_from_buffer(strlen(body.text), body.text, MHD_RESPMEM_MUST_COPY));
    if (info->status == MHD_HTTP_SERVICE_UNAVAILABLE) reply_add_header(req, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (info->status == MHD_HTTP_UNAUTHORIZED)
        reply_add_header(req, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (info->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        reply_add_header(req, MHD_HTTP_HEADER_ALLOW, req->allowed_methods);
}
