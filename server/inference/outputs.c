/* The reply to an inference. Outputs are chosen from the program's results and not before it is planned, so
 * requests that want different ones still share a batch. */
#include "server/inference/inference.h"

#include "proto/charconv.h"
#include "proto/json_tensor.h"
#include "server/api/download.h"

#include <string.h>

enum { JSON_BYTES_PER_OUTPUT = 400 }; /* near the most */

struct inference_reply {
    struct reply_form form;
    struct envelope asked;
    struct output {
        const struct shown_tensor *tensor;
        bool binary, taken;
    } * outputs;
    size_t count;
};

static struct inference_reply *reply_of(const struct execution *x) {
    return CONTAINER_OF(x->form, struct inference_reply, form);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct output *)a)->tensor->name, ((const struct output *)b)->tensor->name);
}

static bool refuse_unknown(struct request *req, const struct inference_reply *reply, const char *name) {
    struct hint hint = {.wanted = name};
    for (size_t i = 0; i < reply->count; i++) hint_offer(&hint, reply->outputs[i].tensor->name);
    return error_set(&req->err, ERR_ARGUMENT, "the model has no output '%.80s'%s", name, hint.advice);
}

static bool keep_those_asked(struct request *req, struct inference_reply *reply) {
    struct output *kept = request_array(req, reply->asked.output_count, sizeof *kept);
    if (!kept) return false;
    qsort(reply->outputs, reply->count, sizeof *reply->outputs, by_name);
    for (size_t i = 0; i < reply->asked.output_count; i++) {
        const struct wanted_output *wanted = &reply->asked.outputs[i];
        struct output key = {&(struct shown_tensor){wanted->name}};
        struct output *found = bsearch(&key, reply->outputs, reply->count, sizeof key, by_name);
        if (!found) return refuse_unknown(req, reply, wanted->name);
        if (found->taken) return error_set(&req->err, ERR_ARGUMENT, "outputs names '%s' twice", wanted->name);
        found->taken = true;
        kept[i] = (struct output){found->tensor, wanted->binary};
    }
    reply->outputs = kept;
    reply->count = reply->asked.output_count;
    return true;
}

static double json_elements(const struct inference_reply *reply) {
    double elements = 0;
    for (const struct output *output = reply->outputs; output < reply->outputs + reply->count; output++)
        elements += output->binary ? 0
                                   : (double)shape_count(&output->tensor->type.shape) *
                                         (double)dtype_part_count(output->tensor->type.dtype);
    return elements;
}

static size_t json_bytes(const struct inference_reply *reply) {
    return (size_t)json_elements(reply) * JSON_BYTES_PER_ELEMENT + reply->count * JSON_BYTES_PER_OUTPUT +
           json_string_length(reply->asked.id);
}

static bool check_size(struct request *req, const struct inference_reply *reply) {
    return bundle_check_json_elements(req, json_elements(reply), "set the parameter binary_data_output");
}

static bool choose_outputs(struct execution *x) {
    struct inference_reply *reply = reply_of(x);
    if (!(reply->outputs = request_array(x->req, x->reply.count, sizeof *reply->outputs))) return false;
    for (const struct shown_tensor *item = x->reply.items; item < x->reply.items + x->reply.count; item++)
        if (item->with_data)
            reply->outputs[reply->count++] = (struct output){item, reply->asked.binary_by_default};
    return (!reply->asked.output_count || keep_those_asked(x->req, reply)) && check_size(x->req, reply);
}

static bool is_slow(const struct execution *x) {
    return json_bytes(reply_of(x)) > QUICK_REPLY_BYTES;
}

static bool write_flat_data(struct request *req, struct text *out, const struct shown_tensor *tensor) {
    size_t bytes = tensor_type_bytes(&tensor->type), step = dtype_size(tensor->type.dtype);
    const char *elements = tensor->elements;
    if (!elements) {
        char *fetched = request_charge(req, bytes) ? request_array(req, bytes, 1) : NULL;
        if (!fetched || !tensor_read(tensor->tensor, tensor->offset, fetched, bytes, &req->err)) return false;
        elements = fetched;
    }
    char *room;
    for (size_t at = 0; at < bytes && (room = text_reserve(out, MAX_JSON_ELEMENT_TEXT + 1)); at += step) {
        *room = ',';
        text_advance(out,
                     (size_t)(json_element_print(room + (at > 0), tensor->type.dtype, elements + at) - room));
    }
    return true;
}

static bool write_output(struct request *req, struct text *out, const struct output *output) {
    const struct tensor_type *type = &output->tensor->type;
    text_put(out, "{\"name\":");
    name_write_json(out, output->tensor->name);
    text_printf(out, ",\"datatype\":\"%s\",\"shape\":%s,", dtype_table[type->dtype].datatype,
                SHAPE_TEXT(&type->shape));
    if (output->binary)
        return text_printf(out, "\"parameters\":{\"binary_data_size\":%zu}}", tensor_type_bytes(type)), true;
    text_put(out, "\"data\":[");
    return write_flat_data(req, out, output->tensor) && (text_put(out, "]}"), true);
}

static void write_id(struct text *out, const struct document *document, const json_t *id) {
    const struct span *span = document_span(document, id);
    char *quoted = span ? NULL : json_dumps(id, JSON_ENCODE_ANY);
    text_put(out, ",\"id\":");
    if (span) text_append(out, span->text, (size_t)(span->end - span->text));
    if (quoted) text_put(out, quoted);
    out->failed |= !span && !quoted;
    free(quoted);
}

static bool write_json(struct execution *x, struct text *out) {
    const struct inference_reply *reply = reply_of(x);
    text_printf(out, "{\"model_name\":\"%s.%s\",\"model_version\":\"" MODEL_VERSION "\"",
                x->req->session->name, x->req->name);
    if (reply->asked.id) write_id(out, &x->body.document, reply->asked.id);
    text_put(out, ",\"outputs\":[");
    for (size_t i = 0; i < reply->count; i++) {
        if (i) text_put(out, ",");
        if (!write_output(x->req, out, &reply->outputs[i])) return false;
    }
    text_put(out, "]}");
    return true;
}

static void write_reply(struct execution *x) {
    struct request *req = x->req;
    const struct inference_reply *reply = reply_of(x);
    const struct shown_tensor **binary = request_array(req, reply->count, sizeof(struct shown_tensor *));
    struct text json = {0};
    size_t count = 0;
    if (!binary || !check_size(req, reply) || !request_charge(req, json_bytes(reply)) ||
        !write_json(x, &json)) {
        text_clear(&json);
        return;
    }
    for (size_t i = 0; i < reply->count; i++)
        if (reply->outputs[i].binary) binary[count++] = reply->outputs[i].tensor;
    if (!count) {
        reply_take_json_text(req, MHD_HTTP_OK, &json);
        return;
    }
    char length[MAX_NUMBER_TEXT];
    *print_uint64(length, json.length) = '\0';
    download_take_header(req, MHD_HTTP_OK, format_table[FORMAT_RAW].media_type, &json, binary, count);
    reply_add_header(req, JSON_LENGTH_HEADER, length);
}

bool outputs_expect(struct execution *x, const struct envelope *envelope) {
    struct inference_reply *reply = request_array(x->req, 1, sizeof *reply);
    if (!reply) return false;
    *reply = (struct inference_reply){{choose_outputs, is_slow, write_reply}, *envelope};
    x->form = &reply->form;
    return true;
}
