#include "server/api/import.h"

#include "proto/onnx/translate.h"
#include "proto/onnx/turning.h"

#define BEYOND_ANY_MEMORY ((size_t)1 << 62) /* where a sum of sizes stops, short of overflowing */

static bool commit_model(struct request *req) {
    struct import *im = req->state;
    struct model_parts parts = {req->name, req->body.data, im->weights, im->weight_count};
    bool existed;
    if (request_goes_on(req) && session_put_model(req->session, &parts, &existed, &req->err)) {
        request_end_turn(req);
        put_program_end(req, existed);
    }
    request_release_state(req);
    return true;
}

static bool commit_on_worker(struct request *req) {
    return request_then(req, commit_model, true);
}

/* Those that did not stream: the small and the external. */
static bool fill_weight(struct request *req, struct import *im, int nth) {
    struct onnx_tensor *tensor = im->model->tensors.items[nth];
    if (!import_create_weight(req, im, tensor)) return false;
    return tensor->elements
               ? intake_feed(&im->intake, tensor->elements, tensor_type_bytes(&tensor->type), &req->err)
               : import_copy_external(req, im, nth);
}

/* Which op reads a weight is known only once it has gone to the device. Nobody else can see it yet. */
static bool turn_weight(struct request *req, const struct onnx_tensor *tensor) {
    struct tensor *weight = tensor->weight;
    size_t bytes = tensor_type_bytes(&weight->type), step = onnx_turning_bytes(tensor);
    if (!request_charge(req, 2 * step)) return false;
    char *block = host_alloc(2 * step);
    bool ok = block || error_no_memory(&req->err);
    for (size_t done = 0; ok && done < bytes; done += step) {
        size_t length = LESSER(bytes - done, step);
        ok = request_goes_on(req) && tensor_read(weight, done, block, length, &req->err);
        if (ok) onnx_turn_elements(tensor, block, length, block + step);
        ok = ok && tensor_write(weight, done, block + step, length, &req->err);
    }
    weight->type.shape = onnx_turned_shape(tensor);
    free(block);
    request_refund(req, 2 * step);
    return ok;
}

static bool gather_weights(struct request *req) {
    struct import *im = req->state;
    if (!(im->weights = request_array(req, (size_t)im->model->tensors.count, sizeof *im->weights)))
        return true;
    for (int i = 0; i < im->model->tensors.count; i++) {
        struct onnx_tensor *tensor = im->model->tensors.items[i];
        if (!tensor->is_wanted) continue;
        if (!tensor->weight && !fill_weight(req, im, i)) return true;
        if (tensor->is_turned && !turn_weight(req, tensor)) return true;
        im->weights[im->weight_count++] = (struct binding){tensor->stored_name, tensor->weight};
        tensor->weight = NULL;
    }
    import_close_files(im);
    return !put_program_reply(req) || request_then_with_turn(req, commit_on_worker);
}

static size_t bytes_to_reserve(const struct onnx_model *model) {
    size_t bytes = 0;
    for (int i = 0; i < model->tensors.count; i++) {
        const struct onnx_tensor *tensor = model->tensors.items[i];
        struct tensor_type stored = {tensor->stored_dtype, tensor->type.shape};
        if (tensor->is_wanted && !tensor->weight)
            bytes = LESSER(bytes + tensor_type_bytes(&stored), BEYOND_ANY_MEMORY);
    }
    return bytes;
}

static int add_to_body(const char *bytes, size_t length, void *req) {
    return request_gather(req, bytes, length, INT64_MAX) ? 0 : -1;
}

/* From here on the body is the program, as if that had been sent. */
static bool write_program(struct request *req, struct import *im) {
    json_t *program = onnx_translate(im->model, req->name, im->as, &req->err);
    req->body.length = 0;
    bool ok = program && put_program_complete(req, program) &&
              !json_dump_callback(program, add_to_body, req, JSON_COMPACT);
    json_decref(program);
    if (ok && req->body.length > MAX_JSON_STRUCTURE)
        return error_set(&req->err, ERR_TOO_LARGE, "the model's program is past the limit of 4 MiB");
    return ok || (!req->err.code && error_no_memory(&req->err));
}

static bool translate_model(struct request *req) {
    struct import *im = req->state;
    return !(im->model = onnx_decoder_finish(im->decoder, req->name, im->as)) ||
           !import_open_files(req, im) || !write_program(req, im) ||
           request_then_with_memory(req, bytes_to_reserve(im->model), gather_weights);
}

bool import_finish(struct request *req) {
    return request_then(req, translate_model, true);
}
