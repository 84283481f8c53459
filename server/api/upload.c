/* Uploads of one tensor or a bundle, as their bytes come. The first ones tell the format. JSON, CSV and npz
 * are gathered and read at the end; other binary data streams to the device. */
#include "server/api/upload.h"

#include "proto/foreign.h"
#include "server/api/handlers.h"

/* Of the formats that are gathered. */
static stage_fn *const whole_readers[FORMAT_UNKNOWN + 1] = {
    [FORMAT_JSON] = upload_read_json, [FORMAT_NPZ] = upload_read_npz, [FORMAT_CSV] = upload_read_csv};

static void release_upload(void *state) {
    struct upload *up = state;
    for (size_t i = 0; i < up->count; i++) tensor_release(up->bindings[i].tensor);
    reordering_clear(&up->reordering);
    safetensors_header_clear(&up->header);
    document_clear(&up->document);
    npz_body_clear(&up->npz);
    free(up->csv.elements);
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

static bool is_described(const struct request *req) {
    return req->query[QUERY_SHAPE] && (req->body_format == FORMAT_RAW || req->body_format == FORMAT_UNSTATED);
}

/* Raw elements may open with any bytes, but an npy of the described tensor is longer than they are. */
static bool has_raw_length(const struct request *req, const struct upload *up) {
    struct tensor_type type;
    return is_described(req) && upload_raw_type(req, up, &type, &(struct error){0}) &&
           req->declared_length == (int64_t)tensor_type_bytes(&type);
}

/* One of the formats that stream, or FORMAT_UNKNOWN. */
static enum format sniff_stream(const struct request *req, const struct upload *up) {
    if (npy_has_magic(req->body.data, req->body.length) && !has_raw_length(req, up)) return FORMAT_NPY;
    if (is_described(req)) return FORMAT_RAW;
    return safetensors_has_magic(req->body.data, req->body.length) ? FORMAT_SAFETENSORS : FORMAT_UNKNOWN;
}

static bool check_format(struct request *req, const struct upload *up) {
    bool is_csv = up->format == FORMAT_CSV;
    if (is_csv && req->query[QUERY_SHAPE])
        return error_set(
            &req->err, ERR_MEDIA_TYPE,
            "?shape describes raw bytes, which need Content-Type: application/octet-stream; CSV has its own shape");
    if (!is_csv && req->query[QUERY_SKIP])
        return error_set(&req->err, ERR_INVALID_REQUEST,
                         "?skip is for CSV, which needs ?format=csv or Content-Type: text/csv");
    if (up->format == FORMAT_UNKNOWN ||
        (!req->name && (up->format == FORMAT_NPY || up->format == FORMAT_RAW || is_csv)))
        return error_set(
            &req->err, ERR_MEDIA_TYPE,
            req->name
                ? "send JSON, CSV, npy, npz, safetensors or raw bytes as the body itself; with curl, use -T, not -F"
                : "a bundle is a JSON object, or a safetensors or npz file; PUT one tensor to /tensors/NAME");
    if (up->format != FORMAT_RAW &&
        (req->query[QUERY_SHAPE] || (up->format != FORMAT_JSON && !is_csv && up->dtype != DT_NONE)))
        return error_set(
            &req->err, ERR_INVALID_REQUEST,
            "?dtype and ?shape describe raw bytes, which need Content-Type: application/octet-stream, "
            "but this body is read as %s; to convert it, use ?as=",
            format_table[up->format].name);
    return true;
}

static bool measure_header(struct request *req, struct upload *up) {
    if (up->format == FORMAT_RAW) return true;
    if (req->body.length < (up->format == FORMAT_NPY ? NPY_PREFIX : SAFETENSORS_PREFIX))
        return error_set(&req->err, ERR_INVALID_REQUEST, "the body is too short for %s",
                         format_table[up->format].name);
    return (up->format == FORMAT_NPY ? npy_header_size
                                     : safetensors_header_size)(req->body.data, &up->header_bytes, &req->err);
}

/* Leaves the phase as it is if more of the body is needed to tell. */
static bool choose_format(struct request *req, struct upload *up) {
    const struct text *body = &req->body;
    if (!up->body_ended && body->length < NPY_PREFIX) return true;
    up->format = sniff_stream(req, up);
    if (up->format == FORMAT_UNKNOWN) {
        if (!up->body_ended && body->length < FOREIGN_PREFIX) return true;
        if (!req->query[QUERY_SHAPE] && !request_check_foreign(req)) return false;
        up->format = npz_has_magic(body->data, body->length) ? FORMAT_NPZ
                     : req->body_format == FORMAT_UNSTATED   ? FORMAT_JSON
                                                             : req->body_format;
    }
    up->phase = whole_readers[up->format] ? GATHERING_ALL : GATHERING_HEADER;
    return check_format(req, up) && (up->phase == GATHERING_ALL || measure_header(req, up));
}

static bool advance(struct request *req, struct upload *up) {
    if (up->phase == SNIFFING && !choose_format(req, up)) return false;
    if (up->phase != GATHERING_HEADER) return true;
    if (req->body.length >= up->header_bytes) return up->phase = HEADER_GATHERED, true;
    return !up->body_ended ||
           error_set(&req->err, ERR_INVALID_REQUEST,
                     "the body ends within its %s header; with curl, send files with -T or --data-binary",
                     format_table[up->format].name);
}

static bool take_header(struct request *req) {
    const struct upload *up = req->state;
    return request_then(req, upload_read_header, up->header_bytes > QUICK_BYTES);
}

static bool gather(struct request *req, const struct upload *up, const char *bytes, size_t length) {
    bool is_all = up->phase == GATHERING_ALL;
    if (is_all && up->format == FORMAT_NPZ && !request_check_gathering(req, INT64_MAX))
        return error_prefix(&req->err, "unlike safetensors, npz is read from host memory"), false;
    return request_gather(req, bytes, length,
                          is_all && up->format == FORMAT_JSON ? MAX_JSON_BODY : INT64_MAX);
}

bool receive_upload(struct request *req, const char *bytes, size_t length) {
    struct upload *up = upload_of(req);
    if (!up) return false;
    if (up->phase == STREAMING) return intake_feed(&up->intake, bytes, length, &req->err);
    if (!gather(req, up, bytes, length) || !advance(req, up)) return false;
    if (up->phase == HEADER_GATHERED) req->next = take_header;
    return true;
}

bool finish_upload(struct request *req) {
    struct upload *up = upload_of(req);
    if (!up) return true;
    up->body_ended = true;
    if (!advance(req, up)) return true;
    if (up->phase == GATHERING_ALL) return request_then(req, whole_readers[up->format], true);
    return up->phase == HEADER_GATHERED ? take_header(req) : upload_store(req);
}

/* The least device memory that a body of the declared length takes, whatever its first bytes turn out to be.
 */
static size_t least_memory(const struct request *req, const struct upload *up) {
    size_t length = (size_t)GREATER(req->declared_length, 0);
    size_t longest_json = LESSER(MAX_JSON_BODY, req->service->config.host_memory_limit);
    bool is_binary = req->body_format != FORMAT_JSON && req->body_format != FORMAT_UNSTATED;
    if (req->body_format == FORMAT_CSV || (!is_binary && length <= longest_json)) return 0;
    size_t header = req->body_format == FORMAT_NPY ? NPY_PREFIX + NPY_LONGEST_HEADER
                    : req->name                    ? MAX_JSON_STRUCTURE
                                                   : MAX_BUNDLE_STRUCTURE;
    size_t data = length - LESSER(length, header);
    return up->as == DT_NONE
               ? data
               : data / (dtype_is_complex(up->as) ? WIDEST_ELEMENT : sizeof(double)) * dtype_size(up->as);
}

bool check_upload(struct request *req) {
    struct upload *up = upload_of(req);
    if (!up) return false;
    bool is_gathered = req->body_format == FORMAT_NPZ || req->body_format == FORMAT_CSV;
    if (is_gathered && !request_check_gathering(req, INT64_MAX)) return false;
    if (!is_described(req)) return request_check_memory(req, least_memory(req, up));
    struct tensor_type type;
    if (!upload_raw_type(req, up, &type, &req->err)) return false;
    type.dtype = upload_stored_dtype(req, up, type.dtype);
    return request_check_memory(req, tensor_type_bytes(&type));
}
