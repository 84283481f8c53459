/* A model's external data. A file is the session's uint8 tensor of that name, and never one on our disk. */
#include "server/api/import.h"
#include "server/sessions/gate.h"

#define COPIED_AT_ONCE (4 * MIB)

static bool check_file(const struct onnx_tensor *tensor, const struct binding *file, struct error *err) {
    if (!file->tensor || file->tensor->type.dtype != DT_U8)
        return error_set(
            err, ERR_INVALID_REQUEST,
            "the model has external data in '%.200s'; first upload that file as a uint8 tensor of "
            "the same name, or import both with tensorctl",
            file->name);
    size_t length = tensor_type_bytes(&file->tensor->type);
    size_t needed = (size_t)tensor->offset + tensor_type_bytes(&tensor->type);
    return needed <= length ||
           error_set(err, ERR_INVALID_REQUEST, "the external data '%s' has %zu bytes, but '%.80s' needs %zu",
                     file->name, length, tensor->name, needed);
}

static bool read_if_small(struct request *req, struct onnx_tensor *tensor, const struct tensor *file) {
    size_t bytes = tensor_type_bytes(&tensor->type);
    if (shape_count(&tensor->type.shape) > ONNX_SMALL_ELEMENTS) return true;
    char *elements = request_charge(req, bytes) ? request_array(req, bytes, 1) : NULL;
    if (!elements || !tensor_read(file, (size_t)tensor->offset, elements, bytes, &req->err)) return false;
    for (size_t i = 0; tensor->type.dtype == DT_BOOL && i < bytes; i++)
        elements[i] = (char)(elements[i] != 0);
    tensor->elements = elements;
    return request_goes_on(req);
}

bool import_open_files(struct request *req, struct import *im) {
    struct onnx_tensor **tensors = im->model->tensors.items;
    size_t count = (size_t)im->model->tensors.count;
    if (!(im->files = request_array(req, count, sizeof *im->files))) return false;
    for (size_t i = 0; i < count; i++) im->files[i].name = tensors[i]->location;
    if (!session_read(req->session, im->files, count, &req->err)) return false;
    for (size_t i = 0; i < count; i++) {
        if (!im->files[i].tensor) continue;
        gate_begin_export(im->files[i].tensor);
        gate_await_writing(im->files[i].tensor);
    }
    for (size_t i = 0; i < count; i++)
        if (tensors[i]->location && (!check_file(tensors[i], &im->files[i], &req->err) ||
                                     !read_if_small(req, tensors[i], im->files[i].tensor)))
            return false;
    return true;
}

bool import_copy_external(struct request *req, struct import *im, int nth) {
    const struct onnx_tensor *tensor = im->model->tensors.items[nth];
    size_t bytes = tensor_type_bytes(&tensor->type);
    char *block = host_alloc(LESSER(bytes, COPIED_AT_ONCE));
    bool ok = block || error_no_memory(&req->err);
    for (size_t done = 0; ok && done < bytes; done += COPIED_AT_ONCE) {
        size_t length = LESSER(bytes - done, COPIED_AT_ONCE);
        ok = request_goes_on(req) &&
             tensor_read(im->files[nth].tensor, (size_t)tensor->offset + done, block, length, &req->err) &&
             intake_feed(&im->intake, block, length, &req->err);
    }
    free(block);
    return ok;
}

void import_close_files(struct import *im) {
    for (int i = 0; im->files && i < im->model->tensors.count; i++) {
        if (im->files[i].tensor) gate_end_export(im->files[i].tensor);
        tensor_release(im->files[i].tensor);
    }
    im->files = NULL;
}
