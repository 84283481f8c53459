#include "server/inference/envelope.h"

#include "proto/json_tensor.h"
#include "proto/names.h"

#include <string.h>

struct reader {
    struct envelope *envelope;
    const struct document *document;
    const char *binary; /* what no input has taken yet */
    size_t binary_length;
    struct arena *arena;
    struct error *err;
};

#define refuse(r, ...) error_set((r)->err, ERR_INVALID_REQUEST, __VA_ARGS__)

/* Clients that are generated from the protocol's schema write null for what is absent. */
static json_t *member(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static bool read_flag(struct reader *r, const json_t *parameters, const char *key, bool *flag) {
    const json_t *value = member(parameters, key);
    return !value || document_flag(r->document, value, key, flag, r->err);
}

/* To ignore these would be to answer something other than what was asked. */
static bool read_parameters(struct reader *r, const json_t *owner, const json_t **parameters) {
    static const char *const unsupported[] = {"shared_memory_region", "classification"};
    *parameters = member(owner, "parameters");
    if (!json_is_object(*parameters) && !document_is_empty(r->document, *parameters))
        return refuse(r, "parameters must be an object");
    for (size_t i = 0; i < COUNT(unsupported); i++)
        if (member(*parameters, unsupported[i]))
            return refuse(r, "this server has no extension for the parameter %s", unsupported[i]);
    return true;
}

static bool read_type(struct reader *r, const json_t *input, struct tensor_type *type) {
    const char *datatype = json_string_value(member(input, "datatype"));
    if (!datatype) return refuse(r, "an input needs a datatype, such as \"FP32\"");
    struct hint hint = {.wanted = datatype};
    for (type->dtype = 0; type->dtype < DT_COUNT; type->dtype++)
        if (!strcmp(datatype, dtype_table[type->dtype].datatype))
            return document_shape(r->document, member(input, "shape"), &type->shape, r->err) &&
                   shape_check(&type->shape, r->err);
    for (enum dtype dtype = 0; dtype < DT_COUNT; dtype++) hint_offer(&hint, dtype_table[dtype].datatype);
    return refuse(
        r,
        "the datatype '%.40s' is none of BOOL, INT8 to INT64, UINT8 to UINT64, FP16 to FP64, BF16, COMPLEX64 and COMPLEX128%s",
        datatype, hint.advice);
}

static bool take_binary(struct reader *r, const json_t *size, struct operand *operand) {
    size_t bytes = tensor_type_bytes(&operand->type);
    struct number stated;
    if (!document_number(r->document, size, "binary_data_size", &stated, r->err)) return false;
    if (!stated.integral || stated.whole != (int128)bytes)
        return refuse(r, "binary_data_size is %.17g, but %s of shape %s takes %zu bytes", stated.real,
                      dtype_table[operand->type.dtype].datatype, SHAPE_TEXT(&operand->type.shape), bytes);
    if (bytes > r->binary_length)
        return refuse(r,
                      "it needs %zu bytes, but the body has %zu left; " JSON_LENGTH_HEADER
                      " must be the length of the JSON alone",
                      bytes, r->binary_length);
    operand->bytes = r->binary;
    r->binary += bytes;
    r->binary_length -= bytes;
    return true;
}

static bool take_json(struct reader *r, json_t *shape, json_t *data, struct operand *operand) {
    json_t *object = json_pack("{sOsO}", "shape", shape, "data", data);
    struct json_tensor tensor;
    bool ok = object ? json_tensor_read_as(r->document, object, operand->type.dtype, &tensor, r->err)
                     : error_no_memory(r->err);
    json_decref(object);
    if (ok) operand->span = tensor.data;
    return ok;
}

static bool read_input(struct reader *r, const json_t *input, struct operand *operand) {
    const json_t *parameters;
    operand->kind = OPERAND_INLINE;
    if (!read_type(r, input, &operand->type) || !read_parameters(r, input, &parameters)) return false;
    json_t *data = member(input, "data"), *size = member(parameters, "binary_data_size");
    if (!data == !size) return refuse(r, "an input needs either data or parameters.binary_data_size");
    return data ? take_json(r, member(input, "shape"), data, operand) : take_binary(r, size, operand);
}

/* Checks that the list holds objects with names, and makes room for as many items. */
static void *expect_named(struct reader *r, const char *key, size_t item_size, size_t *count) {
    const json_t *list = member(r->document->root, key);
    bool ok = json_is_array(list) || document_is_empty(r->document, list);
    *count = json_array_size(list);
    for (size_t i = 0; ok && i < *count; i++) ok = json_is_string(member(json_array_get(list, i), "name"));
    if (!ok) return (void)refuse(r, "%s must be a list of objects that each have a name", key), NULL;
    void *items = arena_array(r->arena, *count, item_size);
    if (!items) (void)error_no_memory(r->err);
    return items;
}

static bool read_inputs(struct reader *r) {
    struct envelope *e = r->envelope;
    if (!(e->inputs = expect_named(r, "inputs", sizeof *e->inputs, &e->input_count))) return false;
    for (size_t i = 0; i < e->input_count; i++) {
        const json_t *input = json_array_get(member(r->document->root, "inputs"), i);
        e->inputs[i].name = json_string_value(member(input, "name"));
        if (!read_input(r, input, &e->inputs[i].operand))
            return error_prefix(r->err, e->inputs[i].name), false;
    }
    return !r->binary_length ||
           refuse(r, "the body has %zu bytes past its last binary input", r->binary_length);
}

static bool read_outputs(struct reader *r) {
    struct envelope *e = r->envelope;
    if (!(e->outputs = expect_named(r, "outputs", sizeof *e->outputs, &e->output_count))) return false;
    for (size_t i = 0; i < e->output_count; i++) {
        const json_t *output = json_array_get(member(r->document->root, "outputs"), i), *parameters;
        e->outputs[i] =
            (struct wanted_output){json_string_value(member(output, "name")), e->binary_by_default};
        if (!read_parameters(r, output, &parameters) ||
            !read_flag(r, parameters, "binary_data", &e->outputs[i].binary))
            return error_prefix(r->err, e->outputs[i].name), false;
    }
    return true;
}

bool envelope_read(struct envelope *envelope, const struct document *document, const char *binary,
                   size_t binary_length, struct arena *arena, struct error *err) {
    struct reader r = {envelope, document, binary, binary_length, arena, err};
    *envelope = (struct envelope){member(document->root, "id")};
    const struct span *id_span = document_span(document, envelope->id); /* as "NaN" is */
    const json_t *parameters;
    bool batch = true;
    if (!member(document->root, "inputs"))
        return refuse(&r,
                      "the body must be a JSON object with \"inputs\", as in {\"inputs\": [{\"name\": \"x\", "
                      "\"datatype\": \"FP32\", \"shape\": [2], \"data\": [1, 2]}]}");
    if (envelope->id && !json_is_string(envelope->id) && !(id_span && *id_span->text == '"'))
        return refuse(&r, "id must be a string");
    if (!read_parameters(&r, document->root, &parameters) || !read_flag(&r, parameters, "batch", &batch) ||
        !read_flag(&r, parameters, "binary_data_output", &envelope->binary_by_default))
        return false;
    envelope->alone = !batch;
    return read_inputs(&r) && read_outputs(&r);
}
