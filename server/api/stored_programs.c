/* A stored program is kept as the JSON that it came in. What is made of that is in caches, and its syntax
 * and its plans are in the engine's like any other's. */
#include "server/api/stored_programs.h"

#include "proto/json_tensor.h"
#include "server/api/handlers.h"

#include <string.h>

bool declaration_read(const struct document *document, json_t *value, struct declaration *declared,
                      struct error *err) {
    static const char *const keys[] = {"dtype", "shape", "ignored", NULL};
    json_t *dtype = json_object_get(value, "dtype"), *shape = json_object_get(value, "shape");
    json_t *ignored = json_object_get(value, "ignored");
    *declared = (struct declaration){DT_NONE, .has_shape = shape || !dtype};
    if ((!json_is_object(value) && !document_is_empty(document, value)) || (dtype && !document_string(dtype)))
        return error_set(
            err, ERR_ARGUMENT,
            "declare it as {\"dtype\": \"float32\", \"shape\": [-1, 3]}, or as {} if it is a scalar");
    if (!document_check_keys(value, keys, ERR_ARGUMENT, err) ||
        (dtype && !dtype_parse(document_string(dtype), &declared->dtype, err)) ||
        (ignored && !document_flag(document, ignored, "ignored", &declared->is_ignored, err)) ||
        (shape && !document_shape(document, shape, &declared->shape, err)))
        return false;
    for (int axis = 0; axis < declared->shape.rank; axis++)
        if (declared->shape.dim[axis] < -1)
            return error_set(err, ERR_INVALID_REQUEST, "an extent must be from 0 up, or -1 for any");
    return true;
}

/* A request keeps the text though the session may drop it. A short one costs no more than a connection. */
static bool charge_text(struct request *req, const struct stored_program *program) {
    return program->length <= QUICK_BYTES || request_charge(req, program->length);
}

bool get_program(struct request *req) {
    struct text out = {0};
    struct stored_program *program = session_read_program(req->session, req->name, &req->err);
    if (program && charge_text(req, program)) text_append(&out, program->text, program->length);
    stored_program_release(program);
    return req->err.code || reply_take_json_text(req, MHD_HTTP_OK, &out);
}

bool list_programs(struct request *req) {
    struct stored_program *programs[MAX_SESSION_PROGRAMS];
    struct text out = {0};
    text_put(&out, "{\"programs\":[");
    for (size_t i = 0, count = session_read_programs(req->session, programs); i < count; i++) {
        text_printf(&out, "%s{\"name\":\"%s\"}", i ? "," : "", programs[i]->name);
        stored_program_release(programs[i]);
    }
    text_put(&out, "]}");
    return reply_take_json_text(req, MHD_HTTP_OK, &out);
}

static bool delete_with_weights(struct request *req) {
    session_delete_program(req->session, req->name, true, &req->err);
    request_end_turn(req);
    return true;
}

static bool delete_on_worker(struct request *req) {
    return request_then(req, delete_with_weights, true);
}

bool delete_program(struct request *req) {
    reply_no_content(req);
    return req->err.code || session_delete_program(req->session, req->name, false, &req->err) ||
           req->err.code || request_then_with_turn(req, delete_on_worker);
}

struct execution *stored_program_open(struct request *req, struct stored_program *program) {
    struct execution *x = execution_create(req);
    if (!x || !charge_text(req, program)) return NULL;
    x->stored = stored_program_retain(program);
    return x;
}

bool stored_program_choose(struct execution *x, const char *name) {
    return (x->stored = session_read_program(x->req->session, name, &x->req->err)) &&
           charge_text(x->req, x->stored);
}

struct execution *stored_program_find(struct request *req) {
    struct execution *x = execution_create(req);
    return x && stored_program_choose(x, req->name) ? x : NULL;
}

size_t stored_program_weight(struct execution *x) {
    size_t length = x->stored->length;
    if (!(x->stored_json = stored_json_recall(x->req, x->stored))) return length;
    return length - json_string_length(json_object_get(x->stored_json->document.root, "program"));
}

bool stored_program_read(struct execution *x) {
    if (!x->stored_json && !(x->stored_json = stored_json_find(x->req, x->stored))) return false;
    x->source.ticket = &x->stored_json->program_ticket;
    json_t *declarations = json_object_get(x->stored_json->document.root, "inputs");
    if (json_is_object(declarations)) x->unmatched = json_copy(declarations);
    if (json_object_size(x->unmatched) != json_object_size(declarations))
        return error_no_memory(&x->req->err);
    x->source.in_doubles = false; /* unless its JSON says so, whatever the session's setting is by now */
    return call_read_program(x, &x->stored_json->document);
}

static bool refuse_undeclared(struct execution *x, const struct input *input, json_t *unmatched) {
    struct hint hint = {.wanted = input->name};
    const char *name;
    json_t *value;
    for (const struct input *earlier = x->inputs; earlier < input; earlier++)
        if (!strcmp(earlier->name, input->name))
            return error_set(&x->req->err, ERR_ARGUMENT, "the input '%.80s' is given twice", input->name);
    json_object_foreach (unmatched, name, value) hint_offer(&hint, name);
    return error_set(&x->req->err, ERR_ARGUMENT, "the program declares no input '%.80s'%s", input->name,
                     hint.advice);
}

static bool may_be_left_out(const struct execution *x, const struct declaration *declared) {
    return declared->is_ignored ||
           (x->rehearsal && declared->dtype != DT_NONE && declaration_is_fixed(declared));
}

bool stored_program_match_inputs(struct execution *x) {
    json_t *declarations = x->unmatched;
    struct declaration *declared = request_array(x->req, x->input_count, sizeof *declared);
    struct error *err = &x->req->err;
    if (!declared) return false;
    for (size_t i = 0; i < x->input_count; i++) {
        struct input *input = &x->inputs[i];
        json_t *value = json_object_get(declarations, input->name);
        if (!value) return refuse_undeclared(x, input, declarations);
        if (!declaration_read(&x->stored_json->document, value, &declared[i], err)) return false;
        input->declared = &declared[i];
        bool is_untyped = !input->stored && input->operand.type.dtype == DT_NONE;
        if (is_untyped && input->operand.span && dtype_is_complex(declared[i].dtype) &&
            !json_shape_of_pairs(&input->operand.type.shape, err))
            return error_prefix(err, input->name), false;
        if (is_untyped)
            input->operand.type.dtype = declared[i].dtype == DT_NONE && !input->operand.span
                                            ? default_float_of(x->source.in_doubles)
                                            : declared[i].dtype;
        json_object_del(declarations, input->name);
    }
    size_t given = x->input_count;
    if (json_object_size(declarations) && !stored_program_list_inputs(x)) return false;
    for (const struct input *left_out = x->inputs + given; left_out < x->inputs + x->input_count; left_out++)
        if (!may_be_left_out(x, left_out->declared))
            return error_set(err, ERR_ARGUMENT, "the input '%.80s' is missing%s", left_out->name,
                             x->rehearsal ? ", and its declaration lacks a dtype or an extent" : "");
    return true;
}

bool stored_program_list_inputs(struct execution *x) {
    json_t *declarations = x->unmatched, *value;
    struct declaration *declared = request_array(x->req, json_object_size(declarations), sizeof *declared);
    struct input *inputs =
        request_array(x->req, x->input_count + json_object_size(declarations), sizeof *inputs);
    const char *name;
    if (!declared || !inputs) return false;
    x->inputs = x->input_count ? memcpy(inputs, x->inputs, x->input_count * sizeof *inputs) : inputs;
    json_object_foreach (declarations, name, value) {
        if (!declaration_read(&x->stored_json->document, value, declared, &x->req->err)) return false;
        x->inputs[x->input_count++] =
            (struct input){name, {OPERAND_INLINE, {declared->dtype, declared->shape}}, .declared = declared};
        declared++;
    }
    return true;
}

bool stored_program_bind(struct execution *x) {
    return stored_program_read(x) && stored_program_list_inputs(x) && link_parse(x, true) &&
           inputs_assign(x) && link_and_hold(x, true) == LINK_HELD;
}

bool stored_program_read_call(struct execution *x) {
    static const char *const keys[] = {"inputs", "store", "batch", NULL};
    const struct document *body = &x->body.document;
    if (!document_check_keys(body->root, keys, ERR_ARGUMENT, &x->req->err)) return false;
    json_t *store = json_object_get(body->root, "store");
    if (store && !json_is_null(store) && !call_read_stores(x, body)) return false;
    return call_read_batch_flag(x, body) && call_read_inputs(x) && stored_program_match_inputs(x);
}

bool stored_program_decode_call(struct execution *x) {
    return stored_program_read(x) && call_read_body(x, false) && stored_program_read_call(x);
}

static bool decode_stored_call(struct request *req) {
    return !stored_program_decode_call(req->state) || execution_start(req);
}

bool run_stored_program(struct request *req) {
    struct execution *x = stored_program_find(req);
    return !x || request_then(req, decode_stored_call,
                              request_body_weight(req) + stored_program_weight(x) > QUICK_BYTES);
}
