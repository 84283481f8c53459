#include "server/api/import.h"

#define BLOCK MIB

static void release_import(void *state) {
    struct import *im = state;
    const struct onnx_model *model = im->decoder ? onnx_decoder_model(im->decoder) : NULL;
    import_close_files(im);
    for (int i = 0; model && i < model->tensors.count; i++) tensor_release(model->tensors.items[i]->weight);
    for (size_t i = 0; i < im->weight_count; i++) tensor_release(im->weights[i].tensor);
}

static bool write_weight(struct onnx_sink *sink, const char *bytes, size_t length, struct error *err) {
    return intake_feed(&CONTAINER_OF(sink, struct import, sink)->intake, bytes, length, err);
}

static bool read_as(struct request *req, enum dtype *as) {
    *as = DT_NONE;
    if (!req->query[QUERY_AS]) return true;
    return dtype_parse(req->query[QUERY_AS], as, &req->err) &&
           (*as == DT_F16 || *as == DT_BF16 ||
            error_set(&req->err, ERR_INVALID_REQUEST,
                      "a model can be converted to float16 or bfloat16, not %s", dtype_name(*as)));
}

bool import_begin(struct request *req) {
    struct import *im = request_keep_state(req, sizeof *im, release_import);
    if (!im || !read_as(req, &im->as) || !import_check_length(req, (size_t)GREATER(req->declared_length, 0)))
        return false;
    im->attempt = (struct attempt){&req->arena, &req->err, .meter = request_meter(req)};
    im->sink.write = write_weight;
    return (im->decoder = onnx_decoder_create(&im->attempt, &im->sink, req->declared_length));
}

bool import_check_length(struct request *req, size_t length) {
    size_t limit = req->service->config.memory_limit;
    return length <= limit ||
           error_set(&req->err, ERR_TOO_LARGE, "the model is past the memory limit of %zu bytes", limit);
}

/* A small tensor may be widened, but then takes only a little of the block. */
static bool make_block(struct request *req, struct intake_block *block) {
    char *bytes = request_charge(req, 2 * BLOCK) ? request_array(req, 2, BLOCK) : NULL;
    if (bytes) *block = (struct intake_block){bytes, bytes + BLOCK, BLOCK};
    return bytes;
}

bool import_create_weight(struct request *req, struct import *im, struct onnx_tensor *weight) {
    if (!im->intake.block.size && !make_block(req, &im->intake.block)) return false;
    weight->weight =
        request_create_tensor(req, &(struct tensor_type){weight->stored_dtype, weight->type.shape});
    im->entry = (struct safetensors_entry){weight->name, weight->type};
    im->binding = (struct binding){weight->name, weight->weight};
    im->intake = (struct intake){
        &im->entry,       &im->binding, 1, tensor_type_bytes(&weight->type), .block = im->intake.block,
        .saturates = true};
    return weight->weight;
}

static bool decode_unread(struct import *im) {
    return onnx_decode(im->decoder, &im->unread, &im->unread_length, &im->weight);
}

static stage_fn reserve_weight;

static bool fill_weight(struct request *req) {
    struct import *im = req->state;
    return !import_create_weight(req, im, im->weight) || !decode_unread(im) || !im->weight ||
           reserve_weight(req);
}

static bool reserve_weight(struct request *req) {
    const struct import *im = req->state;
    struct onnx_tensor *weight = im->weight;
    weight->stored_dtype = onnx_stored_dtype(weight->type.dtype, im->as);
    return request_then_with_memory(
        req, tensor_type_bytes(&(struct tensor_type){weight->stored_dtype, weight->type.shape}), fill_weight);
}

/* The wait for memory may outlast the connection's buffer. */
static bool keep_unread(struct request *req, struct import *im) {
    request_refund(req, req->body.length);
    text_clear(&req->body);
    if (!request_gather(req, im->unread, im->unread_length, INT64_MAX)) return false;
    im->unread = req->body.data;
    return true;
}

bool import_receive(struct request *req, const char *bytes, size_t length) {
    struct import *im = req->state;
    im->unread = bytes;
    im->unread_length = length;
    if (!import_check_length(req, im->received += length) || !decode_unread(im)) return false;
    if (!im->weight) return true;
    if (!keep_unread(req, im)) return false;
    req->next = reserve_weight;
    return true;
}
