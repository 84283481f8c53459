/* /openapi.json is proto/openapi.json with what the daemon's tables know added to it: a path for each op, the
 * names of dtypes, ops and errors, and the refusals that any route may give.
 *
 * jansson passes a NULL on as a failure, so running out of memory needs a check only where a value is set. */
#include "server/api/assets.h"
#include "server/api/handlers.h"
#include "server/http/router.h"

#include <stdio.h>
#include <string.h>

enum { DOCUMENT_BYTES = 8 << 20 }; /* about what its tree and its text take */

static json_t *reference(const char *kind, const char *name) {
    return json_pack("{ss+++}", "$ref", "#/components/", kind, "/", name);
}

static json_t *component(const json_t *document, const char *kind, const char *name) {
    return json_object_get(json_object_get(json_object_get(document, "components"), kind), name);
}

static bool put(json_t *object, const char *key, json_t *value) {
    return !json_object_set_new(object, key, value);
}

static json_t *if_ok(bool ok, json_t *value) {
    return ok ? value : (json_decref(value), NULL);
}

static bool add_name(json_t *document, const char *schema_name, const char *name) {
    json_t *schema = component(document, "schemas", schema_name);
    return (json_object_get(schema, "enum") || put(schema, "enum", json_array())) &&
           !json_array_append_new(json_object_get(schema, "enum"), json_string(name));
}

static json_t *parameter_schema(enum parameter_type type, json_t *fallback) {
    static const char *const schemas[PARAMETER_TYPE_COUNT] = {
        [PARAMETER_TENSOR] = "Tensor",
        [PARAMETER_FLOAT] = "Tensor",
        [PARAMETER_INEXACT] = "Tensor",
        [PARAMETER_TENSORS] = "Tensors",
        [PARAMETER_NUMBER] = "Number",
        [PARAMETER_INT] = "Integer",
        [PARAMETER_WHOLE] = "Integer",
        [PARAMETER_INTS] = "Integers",
        [PARAMETER_FLAG] = "Flag",
        [PARAMETER_DTYPE] = "Dtype",
        [PARAMETER_WORD] = "Word",
        [PARAMETER_PAIRS] = "Pairs",
        [PARAMETER_NUMBER_OR_WORD] = "NumberOrWord",
    };
    json_t *schema = reference("schemas", schemas[type]);
    return fallback ? json_pack("{s[o{ss}]sO}", "anyOf", schema, "type", "null", "default", fallback)
                    : schema;
}

/* `described` is the op as /v1/ops has it. */
static json_t *arguments_schema(const struct op *op, const json_t *described) {
    json_t *properties = json_object(), *required = json_array();
    bool ok = true;
    for (int i = 0; ok && i < op->parameter_count; i++) {
        const struct parameter *p = &op->parameters[i];
        json_t *fallback =
            json_object_get(json_array_get(json_object_get(described, "parameters"), i), "default");
        ok = put(properties, p->name, parameter_schema(p->type, fallback)) &&
             (fallback || !json_array_append_new(required, json_string(p->name)));
    }
    ok = ok && put(properties, "batch", reference("schemas", "Batch")) &&
         put(properties, "default_float", reference("schemas", "DefaultFloat"));
    return if_ok(ok, json_pack("{ss so so sb}", "type", "object", "required", required, "properties",
                               properties, "additionalProperties", false));
}

static json_t *outputs_schema(const struct op *op, const json_t *described) {
    if (op->row.is_numbered)
        return json_pack("{ss so}", "type", "object", "additionalProperties", reference("schemas", "Output"));
    json_t *properties = json_object();
    bool ok = true;
    for (int i = 0; ok && i < op->output_count; i++)
        ok = put(properties, op->outputs[i], reference("schemas", "Output"));
    return if_ok(ok, json_pack("{ss sO so}", "type", "object", "required",
                               json_object_get(described, "outputs"), "properties", properties));
}

/* A copy of a request body or a response, with another account of its JSON. */
static json_t *with_json(const json_t *general, json_t *media) {
    json_t *copy = json_deep_copy(general);
    return if_ok(put(json_object_get(copy, "content"), "application/json", media), copy);
}

/* An op's own path is /v1/ops/{op} made particular. It hides that one, and so needs both of its methods. */
static json_t *particular(const json_t *document, const char *method, const char *prefix,
                          const struct op *op) {
    const json_t *general = json_object_get(json_object_get(document, "paths"), "/v1/ops/{op}");
    json_t *operation = json_deep_copy(json_object_get(general, method));
    json_object_del(operation, "description");
    json_object_del(json_object_get(operation, "responses"), "404");
    return if_ok(put(operation, "operationId", json_pack("s+", prefix, op->row.name)), operation);
}

static json_t *describe_call(const json_t *document, const struct op *op, const json_t *described) {
    json_t *call = particular(document, "post", "op_", op);
    bool ok = put(call, "tags", json_pack("[s]", op->group)) &&
              put(call, "summary", json_string(op->row.summary)) &&
              put(call, "requestBody",
                  with_json(component(document, "requestBodies", "Arguments"),
                            json_pack("{so sO}", "schema", arguments_schema(op, described), "example",
                                      json_object_get(described, "example")))) &&
              put(json_object_get(call, "responses"), "200",
                  with_json(component(document, "responses", "Results"),
                            json_pack("{so}", "schema", outputs_schema(op, described))));
    return if_ok(ok, call);
}

static bool add_op(json_t *document, const struct op *op) {
    char path[MAX_LABEL + 16];
    struct text text = {0};
    snprintf(path, sizeof path, "/v1/ops/%s", op->row.name);
    describe_op(&text, op);
    json_t *described = text.failed ? NULL : json_loadb(text.data, text.length, 0, NULL);
    bool ok = described && add_name(document, "OpName", op->row.name) &&
              put(json_object_get(document, "paths"), path,
                  json_pack("{so so}", "post", describe_call(document, op, described), "get",
                            particular(document, "get", "get_op_", op)));
    json_decref(described);
    text_clear(&text);
    return ok;
}

/* They come from the router and the server, before or after any handler. */
static bool add_refusals(json_t *operation, const char *response) {
    static const char *const statuses[] = {"400", "403", "413", "415", "500", "503"};
    json_t *responses = json_object_get(operation, "responses");
    bool ok =
        json_object_get(operation, "security") || put(responses, "401", reference("responses", response));
    for (size_t i = 0; i < COUNT(statuses); i++)
        ok = ok && put(responses, statuses[i], reference("responses", response));
    return ok;
}

static bool complete(json_t *document) {
    const char *path, *method;
    json_t *item, *operation;
    bool ok = put(json_object_get(document, "info"), "version", json_string(TENSORD_VERSION));
    for (enum dtype dtype = 0; dtype < DT_COUNT; dtype++)
        ok = ok && add_name(document, "Dtype", dtype_name(dtype)) &&
             add_name(document, "Datatype", dtype_table[dtype].datatype);
    for (enum error_code code = ERR_NONE + 1; code < ERR_COUNT; code++)
        ok = ok && add_name(document, "ErrorCode", error_table[code].name);
    json_object_foreach (json_object_get(document, "paths"), path, item)
        json_object_foreach (item, method, operation)
            ok = ok && (!strcmp(method, "parameters") ||
                        add_refusals(operation, is_inference_path(path) ? "InferenceError" : "Problem"));
    for (int i = 0; i < catalogue_count(); i++)
        ok = ok && (!op_is_public(catalogue_op(i)) || add_op(document, catalogue_op(i)));
    return ok;
}

static bool send_description(struct request *req) {
    const char *file = embedded_text(&assets, "proto/openapi.json");
    if (!request_charge(req, DOCUMENT_BYTES)) return true;
    json_t *document = json_loads(file, 0, NULL);
    return reply_take_json(req, MHD_HTTP_OK, if_ok(complete(document), document));
}

bool get_openapi(struct request *req) {
    return request_then(req, send_description, true);
}
