#include "server/http/router.h"

#include <string.h>

void reply_add_header(struct request *req, const char *name, const char *value) {
    if (req->response && MHD_add_response_header(req->response, name, value) != MHD_YES)
        (void)error_no_memory(&req->err);
}

bool reply_take_response(struct request *req, unsigned status, const char *media_type,
                         struct MHD_Response *response) {
    if (req->response) MHD_destroy_response(req->response);
    req->response = response;
    req->status = status;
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

/* An error's body is written in place, since the error may be that there is no memory. */
#define MOST_QUOTED (2 * sizeof((struct error *)0)->message)

static void reply_with_copy(struct request *req, unsigned status, const char *media_type, char *body) {
    reply_take_response(req, status, media_type,
                        MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY));
}

static void reply_with_problem(struct request *req, const char *detail) {
    const struct error *err = &req->err;
    const struct error_info *info = &error_table[err->code];
    char place[64] = "", body[MOST_QUOTED + 256];
    if (err->at.line)
        snprintf(place, sizeof place, ",\"line\":%d,\"column\":%d", err->at.line, err->at.column);
    snprintf(body, sizeof body, "{\"status\":%u,\"title\":\"%s\",\"code\":\"%s\",\"detail\":\"%s\"%s}\n",
             info->status, info->title, info->name, detail, place);
    reply_with_copy(req, info->status, "application/problem+json", body);
}

/* The Open Inference Protocol has only a text, and 400 for all bad input. */
static void reply_with_inference_error(struct request *req, const char *detail) {
    const struct error *err = &req->err;
    unsigned status = error_table[err->code].status;
    char place[64] = "", body[MOST_QUOTED + 128];
    if (err->at.line) snprintf(place, sizeof place, " (line %d, column %d)", err->at.line, err->at.column);
    snprintf(body, sizeof body, "{\"error\":\"%s%s\"}\n", detail, place);
    reply_with_copy(req, status == MHD_HTTP_UNPROCESSABLE_CONTENT ? MHD_HTTP_BAD_REQUEST : status,
                    format_table[FORMAT_JSON].media_type, body);
}

void reply_with_error(struct request *req) {
    const struct error_info *info = &error_table[req->err.code];
    char detail[MOST_QUOTED], *end = detail;
    for (const char *c = req->err.message; *c; *end++ = *c++) /* it is printable ASCII */
        if (*c == '"' || *c == '\\') *end++ = '\\';
    *end = '\0';
    (is_inference_path(req->path) ? reply_with_inference_error : reply_with_problem)(req, detail);
    if (info->status == MHD_HTTP_SERVICE_UNAVAILABLE) reply_add_header(req, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (info->status == MHD_HTTP_UNAUTHORIZED)
        reply_add_header(req, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (info->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        reply_add_header(req, MHD_HTTP_HEADER_ALLOW, req->allowed_methods);
}
