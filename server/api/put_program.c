/* The request that stores a program. */
#include "server/api/handlers.h"
#include "server/api/stored_programs.h"
#include "server/api/warm_up.h"

#define MAX_STORED_BYTES (4 * MIB)

static bool check_declarations(struct execution *x, const struct program *program) {
    const struct document *document = &x->body.document;
    json_t *inputs = json_object_get(document->root, "inputs"), *value;
    struct error *err = &x->req->err;
    const char *name;
    if (!json_is_object(inputs) && !document_is_empty(document, inputs))
        return error_set(err, ERR_ARGUMENT, "inputs must be an object of names and declarations");
    json_object_foreach (inputs, name, value) {
        if (!declaration_read(document, value, &(struct declaration){0}, err))
            return error_prefix(err, name), false;
        if (!syntax_find(&program->syntax, name) && !link_may_reach(program, name))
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
    if (!req->err.code) reply_take_json(req, MHD_HTTP_OK, json_pack("{ss}", "name", req->name));
    if (!req->err.code &&
        session_put_program(req->session, req->name, wrapped ? wrapped : skip_byte_order_mark(req->body.data),
                            &existed, &req->err) &&
        !existed)
        req->status = MHD_HTTP_CREATED;
    if (!req->err.code) warm_up_program(req->service, req->tenant, req->session, req->name);
    free(wrapped);
    return true;
}

bool put_program(struct request *req) {
    if (req->body.length > MAX_STORED_BYTES)
        return request_fail(req, ERR_TOO_LARGE, "a stored program's JSON is past the limit of 4 MiB");
    return request_then(req, store_program, true);
}
