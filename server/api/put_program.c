/* The request that stores a program. An ONNX model in its place is left to import.h. */
#include "server/api/default_float.h"
#include "server/api/handlers.h"
#include "server/api/import.h"
#include "server/api/stored_programs.h"
#include "server/api/warm_up.h"

#include <string.h>

#define MAX_STORED_BYTES (4 * MIB)
#define ONNX_MEDIA_TYPE "application/onnx"
enum { ONNX_FIRST_BYTE = 8 }; /* the tag of its version */

static bool reads(const struct program *program, const char *name) {
    const struct symbol *symbol = syntax_find(&program->syntax, name);
    return symbol && symbol->operand >= 0;
}

static bool check_declarations(struct execution *x, const struct program *program) {
    const struct document *document = &x->body.document;
    json_t *inputs = json_object_get(document->root, "inputs"), *value;
    struct error *err = &x->req->err;
    const char *name;
    if (!json_is_object(inputs) && !document_is_empty(document, inputs))
        return error_set(err, ERR_ARGUMENT, "inputs must be an object of names and declarations");
    json_object_foreach (inputs, name, value) {
        struct declaration declared;
        if (!declaration_read(document, value, &declared, err)) return error_prefix(err, name), false;
        if (declared.is_ignored && reads(program, name))
            return error_set(err, ERR_ARGUMENT,
                             "the program reads the input '%.80s', so that cannot be ignored", name);
        if (!declared.is_ignored && !syntax_find(&program->syntax, name) && !link_may_reach(program, name))
            return error_set(err, ERR_ARGUMENT, "the program never mentions the input '%.80s'", name);
    }
    return true;
}

/* A body that is only a program's text is kept as the object that says the same. */
static char *wrap_text(struct request *req, const struct program_source *source) {
    json_error_t problem = {0};
    json_t *object = json_pack_ex(&problem, 0, "{ss%}", "program", source->text, source->length);
    char *json = object ? json_dumps(object, JSON_COMPACT) : NULL;
    json_decref(object);
    if (json_error_code(&problem) == json_error_invalid_utf8)
        error_format(&req->err, ERR_INVALID_REQUEST, "the program is not UTF-8");
    else if (!json)
        (void)error_no_memory(&req->err);
    return json;
}

static bool mark_ignored(struct request *req, json_t *program) {
    struct execution *x = execution_create(req);
    const char *name;
    json_t *declaration;
    if (!x) return false;
    x->is_translated = true;
    if (!call_read_text(req, &(struct document){.root = program}, &x->built_text, &x->source) ||
        !link_parse(x, true))
        return false;
    json_object_foreach (json_object_get(program, "inputs"), name, declaration)
        if (!reads(&x->program->program, name) && json_object_set_new(declaration, "ignored", json_true()))
            return error_no_memory(&req->err);
    return true;
}

bool put_program_complete(struct request *req, json_t *program) {
    void *state = req->state, (*release_state)(void *) = req->release_state;
    req->release_state = NULL;
    bool ok = mark_ignored(req, program);
    request_release_state(req);
    req->state = state;
    req->release_state = release_state;
    return ok;
}

bool put_program_reply(struct request *req) {
    reply_take_json(req, MHD_HTTP_OK, json_pack("{ss}", "name", req->name));
    return !req->err.code;
}

void put_program_end(struct request *req, bool existed) {
    if (!existed) req->status = MHD_HTTP_CREATED;
    warm_up_program(req->service, req->tenant, req->session, req->name);
}

/* The session's default float is written into the JSON, which thus holds all that the program means. */
static bool store_json(struct execution *x, const char *json, bool *existed) {
    struct request *req = x->req;
    const json_t *own = json_object_get(x->body.document.root, DEFAULT_FLOAT_KEY);
    if (!x->source.in_doubles || json_is_string(own))
        return session_put_program(req->session, req->name, json, existed, &req->err);
    if (own)
        return error_set(&req->err, ERR_ARGUMENT,
                         "for the session's " DEFAULT_FLOAT_KEY
                         ", leave it out; it cannot be stored as null");
    struct text text = {0};
    text_put(&text, "{\"" DEFAULT_FLOAT_KEY "\":\"float64\",");
    text_put(&text, strchr(json, '{') + 1);
    bool ok = text.failed ? error_no_memory(&req->err)
                          : session_put_program(req->session, req->name, text.data, existed, &req->err);
    text_clear(&text);
    return ok;
}

static bool store_program(struct request *req) {
    struct execution *x = execution_create(req);
    if (!x || !call_read_body(x, true)) return true;
    if (x->body.tensor_data)
        return request_fail(req, ERR_MEDIA_TYPE,
                            "a stored program is JSON or text; upload its tensors to the session");
    if (!call_read_program(x, &x->body.document) || !link_parse(x, true) ||
        !check_declarations(x, &x->program->program))
        return true;
    char *wrapped = x->body.document.root ? NULL : wrap_text(req, &x->source);
    bool existed;
    if (!req->err.code && put_program_reply(req) &&
        store_json(x, wrapped ? wrapped : skip_byte_order_mark(req->body.data), &existed))
        put_program_end(req, existed);
    free(wrapped);
    return true;
}

/* Until the body has ended, only an import has a state. */
static bool is_import(const struct request *req) {
    return req->state;
}

static bool gather_text(struct request *req, const char *bytes, size_t length) {
    if (req->body.length + length <= MAX_STORED_BYTES) return request_gather(req, bytes, length, INT64_MAX);
    return request_check_foreign(req) &&
           error_set(&req->err, ERR_TOO_LARGE, "a stored program's JSON is past the limit of 4 MiB");
}

bool receive_program(struct request *req, const char *bytes, size_t length) {
    bool opens_model = !is_import(req) && !req->body.length &&
                       (*bytes == ONNX_FIRST_BYTE || request_has_media_type(req, ONNX_MEDIA_TYPE));
    if (opens_model && !import_begin(req)) return false;
    return (is_import(req) ? import_receive : gather_text)(req, bytes, length);
}

bool check_program(struct request *req) {
    return req->declared_length <= (int64_t)MAX_STORED_BYTES ||
           import_check_length(req, (size_t)req->declared_length);
}

bool put_program(struct request *req) {
    if (is_import(req)) return import_finish(req);
    if (request_has_media_type(req, ONNX_MEDIA_TYPE))
        return request_fail(req, ERR_INVALID_REQUEST, "the body is empty; with curl, send the model with -T");
    if (req->query[QUERY_AS])
        return request_fail(req, ERR_INVALID_REQUEST, "?as= converts an ONNX model, but the body is not one");
    return request_then(req, store_program, true);
}
