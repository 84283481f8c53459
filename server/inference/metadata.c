/* What the protocol's clients ask before they infer. No name here has a character that needs an escape. */
#include "server/inference/inference.h"

#include "server/api/stored_programs.h"
#include "server/inference/readiness.h"
#include "server/inference/signature.h"

#include <string.h>

bool get_server_liveness(struct request *req) {
    const struct error *loss = scheduler_lost(req->service->scheduler);
    if (loss) return request_fail(req, ERR_UNAVAILABLE, "%s", loss->message);
    return reply_take_json(req, MHD_HTTP_OK, json_pack("{sb}", "live", true));
}

bool get_server_readiness(struct request *req) {
    return !service_is_ready(req->service, &req->err) ||
           reply_take_json(req, MHD_HTTP_OK, json_pack("{sb}", "ready", true));
}

bool get_server_metadata(struct request *req) {
    return reply_take_json(req, MHD_HTTP_OK,
                           json_pack("{ss ss s[ss]}", "name", "tensord", "version", TENSORD_VERSION,
                                     "extensions", "binary_tensor_data", "model_configuration"));
}

static struct text open_model_object(const struct request *req) {
    struct text out = {0};
    text_printf(&out, "{\"name\":\"%s.%s\"", req->session->name, req->name);
    return out;
}

static bool send_readiness(struct request *req) {
    if (!stored_program_bind(req->state)) return req->err.code || request_start_over(req);
    if (!model_check_ready(req->state, true)) return true;
    struct text out = open_model_object(req);
    text_put(&out, ",\"ready\":true}");
    return reply_take_json_text(req, MHD_HTTP_OK, &out);
}

bool get_model_readiness(struct request *req) {
    struct execution *x = stored_program_find(req);
    return !x || request_then(req, send_readiness, x->stored->length > QUICK_BYTES);
}

/* `format` takes a port's name, datatype and shape. */
static void write_ports(struct text *out, const char *key, const struct port *ports, size_t count,
                        const char *format, bool without_first_axis) {
    text_printf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        struct shape shape = ports[i].type.shape;
        if (without_first_axis) memmove(shape.dim, shape.dim + 1, (size_t)--shape.rank * sizeof *shape.dim);
        text_put(out, i ? ",{\"name\":" : "{\"name\":");
        name_write_json(out, ports[i].name);
        text_printf(out, format, dtype_table[ports[i].type.dtype].datatype, SHAPE_TEXT(&shape));
    }
    text_put(out, "]");
}

static bool send_metadata(struct request *req) {
    static const char port[] = ",\"datatype\":\"%s\",\"shape\":%s}";
    struct signature is;
    if (!signature_find(req->state, &is)) return req->err.code || request_start_over(req);
    struct text out = open_model_object(req);
    text_put(&out, ",\"versions\":[\"" MODEL_VERSION "\"],\"platform\":\"tensord\"");
    write_ports(&out, "inputs", is.inputs, is.input_count, port, false);
    write_ports(&out, "outputs", is.outputs, is.output_count, port, false);
    text_put(&out, "}");
    return reply_take_json_text(req, MHD_HTTP_OK, &out);
}

/* A batch axis has no limit of its own, so max_batch_size is the most that the field holds. */
static bool send_config(struct request *req) {
    static const char port[] = ",\"data_type\":\"TYPE_%s\",\"dims\":%s}";
    struct signature is;
    if (!signature_find(req->state, &is)) return req->err.code || request_start_over(req);
    struct text out = open_model_object(req);
    text_printf(&out, ",\"platform\":\"tensord\",\"max_batch_size\":%d", is.has_batch_axis ? INT32_MAX : 0);
    write_ports(&out, "input", is.inputs, is.input_count, port, is.has_batch_axis);
    write_ports(&out, "output", is.outputs, is.output_count, port, is.has_batch_axis);
    text_put(&out, "}");
    return reply_take_json_text(req, MHD_HTTP_OK, &out);
}

bool get_model_metadata(struct request *req) {
    return !stored_program_find(req) || request_then(req, send_metadata, true);
}

bool get_model_config(struct request *req) {
    return !stored_program_find(req) || request_then(req, send_config, true);
}
