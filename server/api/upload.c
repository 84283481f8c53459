/* Uploads of one tensor or a bundle. The first bytes tell the format. JSON is gathered and converted at the
 * end; binary data streams to the device. Nothing is bound to a name until all has come. */
#include "server/api/bundle.h"
#include "server/api/handlers.h"
#include "server/api/intake.h"
#include "server/api/reorder.h"

#include "kernels/cpu/loops.h"
#include "proto/json_tensor.h"
#include "proto/npy.h"

#include <string.h>

#define INTAKE_BLOCK MIB
#define BEYOND_ANY_MEMORY ((size_t)1 << 62) /* where a sum of sizes stops, short of overflowing */

struct upload {
    enum { SNIFFING, GATHERING_JSON, GATHERING_HEADER, AWAITING_MEMORY, STREAMING } phase;
    enum format format;
    size_t header_bytes;
    enum dtype as, dtype; /* from the query, or DT_NONE */
    struct safetensors_entry single;
    struct safetensors_header header;
    bool fortran_order, body_ended;
    struct intake intake;
    struct reordering reordering;
    struct document document;
    struct binding *bindings;
    struct wanted_tensor { /* for each binding */
        struct tensor_type type;
        const char *elements; /* if they came as JSON */
    } * wanted;
    size_t count;
};

static stage_fn after_filling;

static void release_upload(void *state) {
    struct upload *up = state;
    for (size_t i = 0; i < up->count; i++) tensor_release(up->bindings[i].tensor);
    reordering_clear(&up->reordering);
    safetensors_header_clear(&up->header);
    document_clear(&up->document);
}

static bool read_dtype_query(struct request *req, enum query_key key, enum dtype *dtype) {
    *dtype = DT_NONE;
    return !req->query[key] || dtype_parse(req->query[key], dtype, &req->err);
}

static struct upload *upload_of(struct request *req) {
    if (req->state) return req->state;
    struct upload *up = request_keep_state(req, sizeof *up, release_upload);
    return up && read_dtype_query(req, QUERY_AS, &up->as) && read_dtype_query(req, QUERY_DTYPE, &up->dtype)
               ? up
               : NULL;
}

/* In a bundle only floats are converted, so that a checkpoint keeps its ids and masks. */
static enum dtype stored_dtype(const struct request *req, const struct upload *up, enum dtype sent) {
    return up->as != DT_NONE && (req->name || dtype_is_float(sent)) ? up->as : sent;
}

static bool add_bindings(struct request *req, struct upload *up, size_t count) {
    if (count > MAX_SESSION_TENSORS)
        return error_set(&req->err, ERR_TOO_LARGE, "the bundle is past the limit of %d tensors",
                         MAX_SESSION_TENSORS);
    up->bindings = request_array(req, count, sizeof *up->bindings);
    up->wanted = up->bindings ? request_array(req, count, sizeof *up->wanted) : NULL;
    up->count = up->wanted ? count : 0;
    return up->wanted;
}

/* Each gets what has come of it so far: all if it is JSON, or else what came along with the header. */
static bool create_tensors(struct request *req) {
    struct upload *up = req->state;
    for (size_t i = 0; i < up->count; i++) {
        const struct wanted_tensor *wanted = &up->wanted[i];
        struct tensor *tensor = up->bindings[i].tensor = request_create_tensor(req, &wanted->type);
        if (!tensor || (wanted->elements && !tensor_write(tensor, 0, wanted->elements,
                                                          tensor_type_bytes(&wanted->type), &req->err)))
            return true;
    }
    if (up->format != FORMAT_JSON) {
        size_t early = req->body.length - up->header_bytes;
        up->phase = STREAMING;
        if (early && !intake_feed(&up->intake, req->body.data + up->header_bytes, early, &req->err))
            return true;
    }
    return !up->body_ended || after_filling(req);
}

static bool reserve_memory(struct request *req) {
    const struct upload *up = req->state;
    size_t bytes = 0;
    for (size_t i = 0; i < up->count; i++)
        bytes = LESSER(bytes + tensor_type_bytes(&up->wanted[i].type), BEYOND_ANY_MEMORY);
    return request_then_with_memory(req, bytes, create_tensors);
}

static bool start_streaming(struct request *req, struct upload *up, const struct safetensors_entry *entries,
                            size_t count) {
    size_t total = 0, growth = 0;
    for (size_t i = 0; i < count; i++) total += tensor_type_bytes(&entries[i].type);
    if (req->declared_length >= 0 && (size_t)req->declared_length != up->header_bytes + total)
        return error_set(
            &req->err, ERR_INVALID_REQUEST,
            "the body has %lld bytes of data, but its dtype and shape need %zu; with curl, send files with -T or --data-binary",
            (long long)req->declared_length - (long long)up->header_bytes, total);
    if (!add_bindings(req, up, count)) return false;
    for (size_t i = 0; i < count; i++) {
        enum dtype sent = entries[i].type.dtype, stored = stored_dtype(req, up, sent);
        if (stored != sent) growth = GREATER(growth, CEIL_DIV(dtype_size(stored), dtype_size(sent)));
        up->bindings[i].name = req->name ? req->name : entries[i].name;
        up->wanted[i].type = (struct tensor_type){stored, entries[i].type.shape};
    }
    size_t block = LESSER(ROUND_UP(total, 8), INTAKE_BLOCK);
    up->intake = (struct intake){entries, up->bindings, count, up->intake.big_endian, .block_bytes = block};
    if (!request_charge(req, block * (1 + growth)) ||
        !(up->intake.block = request_array(req, block, 1 + growth)))
        return false;
    up->intake.converted = up->intake.block + block;
    up->phase = AWAITING_MEMORY;
    return true;
}

static bool read_header(struct request *req, struct upload *up) {
    if (up->format == FORMAT_SAFETENSORS) {
        if (!safetensors_header_read(req->body.data, up->header_bytes, &up->header, &req->err)) return false;
        if (req->name && up->header.count != 1)
            return error_set(&req->err, ERR_INVALID_REQUEST,
                             "the file holds %zu tensors; upload a bundle to the session's /tensors",
                             up->header.count);
        return start_streaming(req, up, up->header.entries, up->header.count);
    }
    struct npy_header npy;
    if (!npy_header_read(req->body.data, up->header_bytes, &npy, &req->err)) return false;
    struct shape *shape = &up->single.type.shape;
    up->single = (struct safetensors_entry){req->name, npy.type};
    up->intake.big_endian = npy.big_endian;
    up->fortran_order = npy.fortran_order && shape->rank > 1;
    for (int axis = 0; up->fortran_order && axis < shape->rank; axis++)
        shape->dim[axis] = npy.type.shape.dim[shape->rank - 1 - axis];
    return start_streaming(req, up, &up->single, 1);
}

static bool start_raw(struct request *req, struct upload *up) {
    const char *shape = req->query[QUERY_SHAPE];
    if (!shape || up->dtype == DT_NONE)
        return error_set(
            &req->err, ERR_INVALID_REQUEST,
            "raw bytes need a dtype and a shape, as in ?dtype=float32&shape=2,3; send JSON as application/json");
    up->single = (struct safetensors_entry){req->name, {up->dtype}};
    return shape_parse(shape, strlen(shape), &up->single.type.shape, &req->err) &&
           start_streaming(req, up, &up->single, 1);
}

static enum format sniff(const struct request *req) {
    bool described =
        req->query[QUERY_SHAPE] && (req->body_format == FORMAT_RAW || req->body_format == FORMAT_UNSTATED);
    if (npy_has_magic(req->body.data, req->body.length)) return FORMAT_NPY;
    if (described) return FORMAT_RAW;
    if (safetensors_has_magic(req->body.data, req->body.length)) return FORMAT_SAFETENSORS;
    return req->body_format == FORMAT_UNSTATED ? FORMAT_JSON : req->body_format;
}

static bool choose_format(struct request *req, struct upload *up) {
    up->format = sniff(req);
    if (up->format == FORMAT_UNKNOWN ||
        (!req->name && (up->format == FORMAT_NPY || up->format == FORMAT_RAW)))
        return error_set(
            &req->err, ERR_MEDIA_TYPE,
            req->name
                ? "send JSON, npy, safetensors or raw bytes as the body itself; with curl, use -T, not -F"
                : "a bundle is a JSON object or a safetensors file; PUT one tensor to /tensors/NAME");
    if (up->format == FORMAT_RAW) return start_raw(req, up);
    if (req->query[QUERY_SHAPE] || (up->format != FORMAT_JSON && up->dtype != DT_NONE))
        return error_set(
            &req->err, ERR_INVALID_REQUEST,
            "?dtype and ?shape describe raw bytes, which need Content-Type: application/octet-stream, "
            "but this body is read as %s; to convert it, use ?as=",
            format_table[up->format].name);
    up->phase = up->format == FORMAT_JSON ? GATHERING_JSON : GATHERING_HEADER;
    if (up->format == FORMAT_JSON) return true;
    if (req->body.length < (up->format == FORMAT_NPY ? NPY_PREFIX : SAFETENSORS_PREFIX))
        return error_set(&req->err, ERR_INVALID_REQUEST, "the body is too short for %s",
                         format_table[up->format].name);
    return (up->format == FORMAT_NPY ? npy_header_size
                                     : safetensors_header_size)(req->body.data, &up->header_bytes, &req->err);
}

static bool advance(struct request *req, struct upload *up, bool at_end) {
    if (up->phase == SNIFFING && (at_end || req->body.length >= NPY_PREFIX) && !choose_format(req, up))
        return false;
    if (up->phase != GATHERING_HEADER) return true;
    if (req->body.length >= up->header_bytes) return read_header(req, up);
    return !at_end ||
           error_set(&req->err, ERR_INVALID_REQUEST,
                     "the body ends within its %s header; with curl, send files with -T or --data-binary",
                     format_table[up->format].name);
}

bool receive_upload(struct request *req, const char *bytes, size_t length) {
    struct upload *up = upload_of(req);
    bool ok = up && (up->phase == STREAMING
                         ? intake_feed(&up->intake, bytes, length, &req->err)
                         : request_gather(req, bytes, length,
                                          up->phase == GATHERING_JSON ? MAX_JSON_BODY : INT64_MAX) &&
                               advance(req, up, false));
    if (ok && up->phase == AWAITING_MEMORY) req->next = reserve_memory;
    return ok;
}

/* Untyped data is read straight as its final dtype; typed data is converted, as binary data is. */
static bool read_json_tensor(struct request *req, struct upload *up, json_t *value,
                             struct wanted_tensor *wanted) {
    struct json_tensor given;
    if (!json_tensor_read(&up->document, value, &given, &req->err)) return false;
    struct reading as = {given.type.dtype != DT_NONE ? given.type.dtype : up->dtype};
    if (as.dtype == DT_NONE) {
        as = span_default_reading(given.data);
        if (stored_dtype(req, up, as.dtype) != as.dtype || up->as == as.dtype) as = (struct reading){up->as};
    }
    struct tensor_type type = {stored_dtype(req, up, as.dtype), given.type.shape};
    size_t count = (size_t)shape_count(&type.shape), read_bytes = count * dtype_size(as.dtype);
    size_t bytes = read_bytes + (type.dtype != as.dtype ? tensor_type_bytes(&type) : 0);
    char *elements = request_charge(req, bytes) ? request_array(req, bytes, 1) : NULL;
    if (!elements || !span_store(given.data, as, elements, &req->err)) return false;
    if (type.dtype != as.dtype) {
        cpu_convert(elements + read_bytes, type.dtype, elements, as.dtype, count);
        elements += read_bytes;
    }
    *wanted = (struct wanted_tensor){type, elements};
    return true;
}

static bool read_json(struct request *req, struct upload *up) {
    if (!request_parse(req, &up->document, req->body.data, req->body.length)) return false;
    json_t *root = up->document.root, *value;
    if (req->name)
        return add_bindings(req, up, 1) &&
               (up->bindings->name = req->name, read_json_tensor(req, up, root, up->wanted));
    if (!json_is_object(root) && !document_is_empty(&up->document, root))
        return error_set(&req->err, ERR_INVALID_REQUEST,
                         "a bundle is an object of names and tensors, as in {\"w\": [1, 2]}");
    if (!add_bindings(req, up, json_object_size(root))) return false;
    size_t nth = 0;
    const char *name;
    json_object_foreach (root, name, value) {
        up->bindings[nth].name = name;
        if (!name_check_tensor(name, &req->err)) return false;
        if (!read_json_tensor(req, up, value, &up->wanted[nth++]))
            return error_prefix(&req->err, name), false;
    }
    return true;
}

static bool commit_upload(struct request *req) {
    struct upload *up = req->state;
    if (request_commit(req, up->bindings, up->count) && req->name && !up->bindings->tensor)
        req->status = MHD_HTTP_CREATED;
    request_release_state(req);
    return true;
}

static bool describe_tensors(struct request *req) {
    struct upload *up = req->state;
    struct bundle bundle = {request_array(req, up->count, sizeof *bundle.items), up->count,
                            .bare = req->name};
    if (!bundle.items) return true;
    for (size_t i = 0; i < up->count; i++)
        bundle.items[i] = (struct shown_tensor){up->bindings[i].name, up->bindings[i].tensor->type};
    bundle_reply(req, MHD_HTTP_OK, &bundle); /* first, since nothing may fail once the tensors are stored */
    return req->err.code || request_then_with_turn(req, commit_upload);
}

static bool take_transpose(struct request *req) {
    struct upload *up = req->state;
    struct tensor *as_it_came = up->bindings->tensor;
    up->bindings->tensor = up->reordering.job.kept[0];
    up->reordering.job.kept[0] = as_it_came;
    return describe_tensors(req);
}

static bool transpose(struct request *req) {
    struct upload *up = req->state;
    return reorder_axes(req, &up->reordering, up->bindings->tensor, take_transpose);
}

static bool after_filling(struct request *req) {
    struct upload *up = req->state;
    if (up->phase == STREAMING && !intake_finish(&up->intake, &req->err)) return true;
    return up->fortran_order ? request_then(req, transpose, true)
                             : request_then(req, describe_tensors, up->count > 1);
}

static bool convert_json(struct request *req) {
    return !read_json(req, req->state) || reserve_memory(req);
}

bool finish_upload(struct request *req) {
    struct upload *up = upload_of(req);
    if (!up || !advance(req, up, true)) return true;
    up->body_ended = true;
    if (up->phase == GATHERING_JSON) return request_then(req, convert_json, true);
    return up->phase == AWAITING_MEMORY ? reserve_memory(req) : after_filling(req);
}
