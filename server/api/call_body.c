#include "server/api/execution.h"

#include "proto/json_tensor.h"
#include "server/api/npz_body.h"

#include <string.h>

static bool parse_object(struct request *req, struct document *document, const char *text, size_t length) {
    if (!request_parse(req, document, text, length)) return false;
    return json_is_object(document->root) || document_is_empty(document, document->root) ||
           error_set(&req->err, ERR_INVALID_REQUEST, "the body must be a JSON object, as in {\"x\": [1, 2]}");
}

static bool read_safetensors(struct request *req, struct call_body *body) {
    size_t size;
    if (!safetensors_header_size(req->body.data, &size, &req->err)) return false;
    if (size > req->body.length)
        return error_set(&req->err, ERR_INVALID_REQUEST, "the body ends within its safetensors header");
    if (!safetensors_header_read(req->body.data, size, request_meter(req), &body->tensors, &req->err))
        return false;
    if (req->body.length - size != body->tensors.data_bytes)
        return error_set(&req->err, ERR_INVALID_REQUEST,
                         "the body has %zu bytes of data, but its tensors need %zu", req->body.length - size,
                         body->tensors.data_bytes);
    for (const struct safetensors_entry *entry = body->tensors.entries;
         entry < body->tensors.entries + body->tensors.count; entry++)
        if (entry->float8)
            return error_set(&req->err, ERR_INVALID_REQUEST,
                             "'%s' is %s, which a call cannot take; upload it to a session with ?as=bfloat16",
                             entry->name, float8_code(entry->float8));
    body->tensor_data = req->body.data + size;
    json_t *request = json_object_get(body->tensors.metadata, "request");
    return !json_is_string(request) ||
           parse_object(req, &body->document, json_string_value(request), json_string_length(request));
}

static bool read_npz(struct request *req, struct call_body *body, bool needs_program) {
    struct npz_body npz = {0};
    bool ok =
        npz_body_open(req, &npz) &&
        (!needs_program ||
         error_set(&req->err, ERR_MEDIA_TYPE,
                   "an npz has no place for a program; upload it to a session's /tensors, or send it as "
                   "the inputs of an op or a stored program")) &&
        npz_body_unpack(req, &npz, &body->tensors, &body->tensor_data);
    npz_body_clear(&npz);
    return ok;
}

bool call_read_body(struct execution *x, bool may_be_text) {
    struct request *req = x->req;
    const char *text = req->body.length ? skip_byte_order_mark(req->body.data) : "";
    if (!request_check_foreign(req)) return false;
    if (npz_has_magic(req->body.data, req->body.length)) return read_npz(req, &x->body, may_be_text);
    if (safetensors_has_magic(req->body.data, req->body.length) ||
        (req->body_format == FORMAT_SAFETENSORS && req->body.length >= SAFETENSORS_PREFIX))
        return read_safetensors(req, &x->body);
    if (npy_has_magic(req->body.data, req->body.length) ||
        (req->body_format != FORMAT_JSON && req->body_format != FORMAT_UNSTATED))
        return error_set(&req->err, ERR_MEDIA_TYPE,
                         "send application/json, or a safetensors or npz file for binary inputs");
    if (!req->body.length) return true;
    if (!may_be_text || *json_skip_space(text) == '{' ||
        memchr(text, '\0', LESSER(req->body.length - (size_t)(text - req->body.data), 4)))
        return parse_object(req, &x->body.document, req->body.data, req->body.length);
    x->source.text = text;
    x->source.length = req->body.length - (size_t)(text - req->body.data);
    return true;
}

bool call_expect_inputs(struct execution *x, size_t count) {
    const struct safetensors_header *tensors = &x->body.tensors;
    if (!(x->inputs = request_array(x->req, count + tensors->count, sizeof *x->inputs))) return false;
    for (const struct safetensors_entry *entry = tensors->entries; x->input_count < tensors->count; entry++)
        x->inputs[x->input_count++] = (struct input){
            entry->name, {OPERAND_INLINE, entry->type, .bytes = x->body.tensor_data + entry->offset}};
    return true;
}

bool call_add_data(struct execution *x, const char *name, const struct span *data) {
    x->inputs[x->input_count++] = (struct input){name, {OPERAND_INLINE, {DT_NONE, data->shape}, data}};
    return span_check(data, &x->req->err) || (error_prefix(&x->req->err, name), false);
}

/* An untyped one takes its declaration's dtype, if it has one. */
static bool read_shape_alone(struct execution *x, json_t *value, struct operand *operand) {
    static const char *const keys[] = {"dtype", "shape", NULL};
    struct error *err = &x->req->err;
    json_t *dtype = json_object_get(value, "dtype"), *shape = json_object_get(value, "shape");
    *operand =
        (struct operand){OPERAND_INLINE, {x->stored ? DT_NONE : default_float_of(x->source.in_doubles)}};
    if (!shape || (dtype && !document_string(dtype)))
        return error_set(err, ERR_INVALID_REQUEST,
                         "give its data, or its type as in {\"dtype\": \"float32\", \"shape\": [2, 3]}");
    return document_check_keys(value, keys, ERR_INVALID_REQUEST, err) &&
           (!dtype || dtype_parse(document_string(dtype), &operand->type.dtype, err)) &&
           document_shape(&x->body.document, shape, &operand->type.shape, err) &&
           shape_check(&operand->type.shape, err);
}

bool call_add_input(struct execution *x, const char *name, json_t *value) {
    struct input *input = &x->inputs[x->input_count++];
    struct json_tensor tensor;
    *input = (struct input){name, .stored = json_string_value(value)};
    if (input->stored) return name_check_tensor(input->stored, &x->req->err);
    if (x->rehearsal && json_is_object(value) && !json_object_get(value, "data"))
        return read_shape_alone(x, value, &input->operand) || (error_prefix(&x->req->err, name), false);
    if (!json_tensor_read(&x->body.document, value, &tensor, &x->req->err))
        return error_prefix(&x->req->err, name), false;
    input->operand = (struct operand){OPERAND_INLINE, tensor.type, tensor.data};
    return true;
}

bool call_read_names(struct request *req, const struct document *document, json_t *value, const char *what,
                     struct name_list *names) {
    size_t count = document_is_empty(document, value) ? 0 : json_is_array(value) ? json_array_size(value) : 1;
    *names = (struct name_list){count ? request_array(req, count, sizeof(char *)) : NULL, (int)count};
    for (size_t i = 0; names->names && i < count; i++)
        if (!(names->names[i] = json_string_value(json_is_array(value) ? json_array_get(value, i) : value)))
            return error_set(&req->err, ERR_ARGUMENT, "%s must be a string or a list of strings", what);
    return !count || names->names;
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool check_store(const char *variable, const char *name, struct error *err) {
    char prefix[MAX_TENSOR_NAME + 1];
    if (!program_is_store_pattern(variable) || strlen(name) > MAX_TENSOR_NAME)
        return name_check_tensor(name, err);
    if (strcmp(variable, name) != 0)
        return error_set(err, ERR_ARGUMENT,
                         "the variables of '%.80s' can be stored only under their own names", variable);
    *(char *)mempcpy(prefix, name, strlen(name) - strlen(".*")) = '\0';
    return name_check_tensor(prefix, err);
}

bool call_check_store_names(struct execution *x) {
    size_t count = (size_t)x->source.stores.count;
    struct error *err = &x->req->err;
    if (!count) return true;
    if (!x->req->session)
        return error_set(err, ERR_ARGUMENT, "store needs a session; call this under /v1/sessions/NAME");
    const char **sorted = request_array(x->req, count, sizeof *sorted);
    if (!sorted) return false;
    qsort(memcpy(sorted, x->store_names, count * sizeof *sorted), count, sizeof *sorted, by_name);
    for (size_t i = 0; i < count; i++) {
        if (!check_store(x->source.stores.names[i], x->store_names[i], err)) return false;
        if (i && !strcmp(sorted[i - 1], sorted[i]))
            return error_set(err, ERR_ARGUMENT, "store names '%s' twice", sorted[i]);
    }
    return true;
}

bool call_read_batch_flag(struct execution *x, const struct document *document) {
    json_t *value = json_object_get(document->root, "batch");
    bool batch = true;
    if (!value || json_is_null(value)) return true;
    if (!document_flag(document, value, "batch", &batch, &x->req->err)) return false;
    x->alone = !batch;
    return true;
}
