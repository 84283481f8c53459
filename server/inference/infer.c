/* An inference request becomes a call of a stored program, and goes the way of any other from there. */
#include "server/inference/inference.h"

#include "proto/charconv.h"
#include "proto/json_tensor.h"
#include "server/api/stored_programs.h"

#include <string.h>

bool receive_inference(struct request *req, const char *bytes, size_t length) {
    size_t most_binary = request_header(req, JSON_LENGTH_HEADER) ? req->service->config.memory_limit : 0;
    return request_gather(req, bytes, length, GREATER(most_binary, MAX_JSON_BODY));
}

static bool read_json_length(struct request *req, size_t *length) {
    const char *stated = request_header(req, JSON_LENGTH_HEADER);
    *length = req->body.length;
    if (!stated) return true;
    size_t digits = strspn(stated, "0123456789");
    *length = strtoull(stated, NULL, 10);
    if (!digits || stated[digits + strspn(stated + digits, " \t")] || *length > req->body.length)
        return error_set(&req->err, ERR_INVALID_REQUEST,
                         JSON_LENGTH_HEADER " is '%.40s', but must be a number up to the body's %zu bytes",
                         stated, req->body.length);
    return *length <= MAX_JSON_BODY ||
           error_set(&req->err, ERR_TOO_LARGE, "the JSON is past the limit of %zu MiB", MAX_JSON_BODY / MIB);
}

static bool read_envelope(struct execution *x, size_t json_length, struct envelope *envelope) {
    struct request *req = x->req;
    const char *body = req->body.length ? req->body.data : "", *json = body;
    if (json_length < req->body.length) { /* a document ends in a NUL */
        if (!request_charge(req, json_length)) return false;
        if (!(json = arena_string(&req->arena, body, json_length))) return error_no_memory(&req->err);
    }
    if (!request_parse(req, &x->body.document, json, json_length) ||
        !envelope_read(envelope, &x->body.document, body + json_length, req->body.length - json_length,
                       &req->arena, &req->err) ||
        !call_expect_inputs(x, envelope->input_count))
        return false;
    for (const struct sent_input *input = envelope->inputs; x->input_count < envelope->input_count; input++)
        x->inputs[x->input_count++] = (struct input){input->name, input->operand};
    x->alone |= envelope->alone;
    return true;
}

/* The body is the elements of the model's only input, and its length gives the one extent that may vary. */
static bool read_raw(struct execution *x, struct envelope *envelope) {
    struct request *req = x->req;
    if (!stored_program_list_inputs(x)) return false;
    struct tensor_type *type = &x->inputs->operand.type;
    int64_t variable = 0, one, *extent = &one;
    for (int axis = 0; x->input_count == 1 && axis < type->shape.rank; axis++)
        if (type->shape.dim[axis] < 0) variable++, *(extent = &type->shape.dim[axis]) = 1;
    if (x->input_count != 1 || variable > 1 || type->dtype == DT_NONE || !x->inputs->declared->has_shape)
        return error_set(&req->err, ERR_INVALID_REQUEST,
                         JSON_LENGTH_HEADER
                         " is 0, which needs a model of one input, declared with a dtype and a "
                         "shape that has at most one -1");
    if (!shape_check(&type->shape, &req->err)) return false;
    size_t step = tensor_type_bytes(type);
    *extent = step ? (int64_t)(req->body.length / step) : 0;
    if (tensor_type_bytes(type) != req->body.length)
        return error_set(&req->err, ERR_INVALID_REQUEST, "%zu bytes do not make %s of shape %s",
                         req->body.length, dtype_table[type->dtype].datatype,
                         SHAPE_TEXT(&x->inputs->declared->shape));
    x->inputs->operand.bytes = req->body.length ? req->body.data : "";
    *envelope = (struct envelope){.binary_by_default = true};
    return true;
}

/* The protocol has only typed tensors. A scalar is untyped, so that it can be an axis or a count. */
static bool make_scalar(struct request *req, struct operand *operand) {
    struct {
        struct span span;
        char text[MAX_NUMBER_TEXT + 3];
    } *scalar = request_array(req, 1, sizeof *scalar);
    char element[sizeof(double)];
    if (!scalar || (operand->span &&
                    !span_store(operand->span, (struct reading){operand->type.dtype}, element, &req->err)))
        return false;
    *json_element_print(scalar->text, operand->type.dtype, operand->span ? element : operand->bytes) = '\0';
    span_scan(scalar->text, &scalar->span);
    *operand = (struct operand){OPERAND_INLINE, {DT_NONE}, &scalar->span};
    return true;
}

/* An input without axes may come with the shape [1], which is how the model's metadata shows it. */
static bool read_lone_values(struct execution *x) {
    for (struct input *input = x->inputs; input < x->inputs + x->input_count; input++) {
        struct shape *shape = &input->operand.type.shape;
        if (input->declared->is_ignored || !input->declared->has_shape || input->declared->shape.rank ||
            shape->rank > 1 || shape_count(shape) != 1)
            continue;
        *shape = (struct shape){0};
        if (input->declared->dtype == DT_NONE && !dtype_is_complex(input->operand.type.dtype) &&
            !make_scalar(x->req, &input->operand))
            return error_prefix(&x->req->err, input->name), false;
    }
    return true;
}

static bool decode_inference(struct request *req) {
    struct execution *x = req->state;
    struct envelope envelope;
    size_t json_length;
    if (!read_json_length(req, &json_length) || !stored_program_read(x)) return true;
    bool is_raw = !json_length && request_header(req, JSON_LENGTH_HEADER);
    if (is_raw ? !read_raw(x, &envelope)
               : !read_envelope(x, json_length, &envelope) || !stored_program_match_inputs(x))
        return true;
    return !read_lone_values(x) || !outputs_expect(x, &envelope) || execution_start(req);
}

bool run_model(struct request *req) {
    size_t json_length;
    struct execution *x = stored_program_find(req);
    return !x || !read_json_length(req, &json_length) ||
           request_then(req, decode_inference, json_length + stored_program_weight(x) > QUICK_BYTES);
}
