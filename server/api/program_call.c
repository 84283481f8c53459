/* The request that runs a program. */
#include "server/api/default_float.h"
#include "server/api/execution.h"
#include "server/api/handlers.h"
#include "server/api/joined_lines.h"

static bool read_text(struct request *req, const struct document *document, struct text *joined,
                      struct program_source *source) {
    json_t *program = json_object_get(document->root, "program");
    struct name_list lines;
    if (!program || json_is_null(program))
        return error_set(&req->err, ERR_ARGUMENT,
                         "\"program\" is missing; send one, as in {\"program\": \"sum(arange(10))\"}");
    if (json_is_string(program)) {
        source->text = json_string_value(program);
        source->length = json_string_length(program);
        return true;
    }
    if (!call_read_names(req, document, program, "program", &lines)) return false;
    text_put(joined, "");
    for (int i = 0; i < lines.count; i++) {
        if (i) text_put(joined, "\n");
        text_put(joined, lines.names[i]);
    }
    source->text = joined->data;
    source->length = joined->length;
    return !joined->failed || error_no_memory(&req->err);
}

bool call_read_text(struct request *req, const struct document *document, struct text *lines,
                    struct program_source *source) {
    json_t *outputs = json_object_get(document->root, "outputs");
    source->default_outputs = !outputs || json_is_null(outputs);
    return default_float_read(document->root, &source->in_doubles, &req->err) &&
           read_text(req, document, lines, source) &&
           call_read_names(req, document, outputs, "outputs", &source->outputs);
}

bool call_read_stores(struct execution *x, const struct document *document) {
    json_t *store = json_object_get(document->root, "store"), *value;
    struct name_list *variables = &x->source.stores;
    if (!json_is_object(store)) {
        if (!call_read_names(x->req, document, store, "store", variables)) return false;
        x->store_names = variables->names;
        return call_check_store_names(x);
    }
    *variables = (struct name_list){request_array(x->req, json_object_size(store), sizeof(char *))};
    if (!variables->names ||
        !(x->store_names = request_array(x->req, json_object_size(store), sizeof(char *))))
        return false;
    const char *variable;
    json_object_foreach (store, variable, value) {
        variables->names[variables->count] = variable;
        if (!(x->store_names[variables->count++] = document_string(value)))
            return error_set(&x->req->err, ERR_ARGUMENT, "store must give '%.80s' a name, as a string",
                             variable);
    }
    return call_check_store_names(x);
}

static void advise_on_lines(struct request *req) {
    const struct execution *x = req->state;
    joined_lines_advise(req, x->source.text, x->source.length, x->body.document.root);
}

bool call_read_program(struct execution *x, const struct document *document) {
    static const char *const keys[] = {"program", "inputs",          "outputs", "store",
                                       "batch",   DEFAULT_FLOAT_KEY, NULL};
    x->source.default_outputs = true;
    if (document == &x->body.document) x->req->amend_error = advise_on_lines;
    if (x->source.text) return true; /* the body was only that */
    if (!document_check_keys(document->root, keys, ERR_ARGUMENT, &x->req->err) ||
        !call_read_text(x->req, document, &x->built_text, &x->source))
        return false;
    return call_read_stores(x, document) && call_read_batch_flag(x, document);
}

bool call_read_inputs(struct execution *x) {
    json_t *inputs = json_object_get(x->body.document.root, "inputs"), *value;
    const char *name;
    if (!json_is_object(inputs) && !document_is_empty(&x->body.document, inputs))
        return error_set(&x->req->err, ERR_ARGUMENT,
                         "inputs must be an object of names and values, as in {\"x\": [1, 2]}");
    if (!call_expect_inputs(x, json_object_size(inputs))) return false;
    json_object_foreach (inputs, name, value)
        if (!call_add_input(x, name, value)) return false;
    return true;
}

bool call_decode_program(struct execution *x) {
    return call_read_body(x, true) && call_read_program(x, &x->body.document) && call_read_inputs(x);
}

static bool decode_program_call(struct request *req) {
    struct execution *x = execution_create(req);
    return !x || !call_decode_program(x) || execution_start(req);
}

bool run_program(struct request *req) {
    return request_then(req, decode_program_call, request_body_weight(req) > QUICK_BYTES);
}
