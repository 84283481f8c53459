/* An upload in JSON. Its numbers are converted on the host, before the tensors are created. */
#include "proto/json_tensor.h"
#include "server/api/conversion.h"
#include "server/api/upload.h"

/* Untyped data is read straight as its final dtype; typed data is converted, as binary data is. */
static bool read_tensor(struct request *req, struct upload *up, json_t *value, struct wanted_tensor *wanted) {
    struct json_tensor given;
    if (!json_tensor_read_as(&up->document, value, up->dtype, &given, &req->err)) return false;
    struct reading as = {given.type.dtype};
    if (as.dtype == DT_NONE) {
        as = span_default_reading(given.data, upload_default_float(req));
        if (upload_stored_dtype(req, up, as.dtype) == up->as) as = (struct reading){dtype_part(up->as)};
    }
    struct tensor_type type = {upload_stored_dtype(req, up, as.dtype), given.type.shape};
    size_t count = (size_t)shape_count(&type.shape), read_bytes = count * dtype_size(as.dtype);
    size_t bytes = read_bytes + (type.dtype != as.dtype ? tensor_type_bytes(&type) : 0);
    char *elements = request_charge(req, bytes) ? request_array(req, bytes, 1) : NULL;
    if (!elements || !span_store(given.data, as, elements, &req->err)) return false;
    if (type.dtype != as.dtype) {
        if (!convert_elements(elements + read_bytes, type.dtype, elements, as.dtype, count, &req->err))
            return false;
        elements += read_bytes;
    }
    *wanted = (struct wanted_tensor){type, .elements = elements};
    return true;
}

static bool read_named(struct request *req, struct upload *up) {
    if (!request_parse(req, &up->document, req->body.data, req->body.length) || !upload_expect(req, up, 1))
        return false;
    up->bindings->name = req->name;
    return read_tensor(req, up, up->document.root, up->wanted);
}

static bool read_bundle(struct request *req, struct upload *up) {
    if (!document_parse_charged(&up->document, req->body.length ? req->body.data : "", req->body.length,
                                MAX_BUNDLE_STRUCTURE, request_meter(req), &req->err))
        return false;
    json_t *root = up->document.root, *value;
    if (!json_is_object(root) && !document_is_empty(&up->document, root))
        return error_set(&req->err, ERR_INVALID_REQUEST,
                         "a bundle is an object of names and tensors, as in {\"w\": [1, 2]}");
    if (!upload_expect(req, up, json_object_size(root))) return false;
    size_t nth = 0;
    const char *name;
    json_object_foreach (root, name, value) {
        up->bindings[nth].name = name;
        if (!name_check_tensor(name, &req->err)) return false;
        if (!read_tensor(req, up, value, &up->wanted[nth++])) return error_prefix(&req->err, name), false;
    }
    return true;
}

bool upload_read_json(struct request *req) {
    struct upload *up = req->state;
    up->fill = upload_write_elements;
    return !(req->name ? read_named : read_bundle)(req, up) || upload_create(req);
}
