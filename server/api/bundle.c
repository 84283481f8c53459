#include "server/api/bundle.h"

#include "proto/json_tensor.h"
#include "proto/npy.h"
#include "proto/safetensors.h"
#include "server/api/csv_reply.h"
#include "server/api/download.h"
#include "server/api/npz_reply.h"

#include <string.h>

enum { JSON_BYTES_PER_TENSOR = 80 }; /* near the most */
#define TINY_JSON_BYTES (4 * KIB)

static double json_elements(const struct bundle *bundle) {
    double elements = 0;
    for (size_t i = 0; i < bundle->count; i++)
        elements += bundle->items[i].with_data ? (double)json_tensor_weight(&bundle->items[i].type) : 0;
    return elements;
}

size_t bundle_json_bytes(const struct bundle *bundle) {
    return (size_t)json_elements(bundle) * JSON_BYTES_PER_ELEMENT + bundle->count * JSON_BYTES_PER_TENSOR;
}

bool bundle_check_json_elements(struct request *req, double elements, const char *remedy) {
    return elements <= MAX_JSON_ELEMENTS ||
           error_set(&req->err, ERR_TOO_LARGE, "%.0f elements are past the limit of 2^24 in a JSON reply; %s",
                     elements, remedy);
}

bool bundle_check(struct request *req, const struct bundle *bundle) {
    enum format format = req->reply_format;
    if (format == FORMAT_SAFETENSORS) return true;
    if (format == FORMAT_JSON)
        return bundle_check_json_elements(req, json_elements(bundle),
                                          "ask for ?format=npy or safetensors, or store the result");
    size_t outputs = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        if (!bundle->items[i].with_data) continue;
        outputs++;
        if (format == FORMAT_NPZ && !name_check_tensor(bundle->items[i].name, &req->err))
            return error_set(&req->err, ERR_NOT_ACCEPTABLE,
                             "npz cannot name a file after '%.80s'; ask for safetensors or json",
                             bundle->items[i].name);
        if (format == FORMAT_CSV && bundle->items[i].type.shape.rank > 2)
            return error_set(&req->err, ERR_NOT_ACCEPTABLE,
                             "csv holds up to two axes, but '%.80s' has shape %s; reshape it, or ask for npy",
                             bundle->items[i].name, SHAPE_TEXT(&bundle->items[i].type.shape));
        if (format == FORMAT_CSV && dtype_is_complex(bundle->items[i].type.dtype))
            return error_set(&req->err, ERR_NOT_ACCEPTABLE,
                             "csv holds no complex numbers, which '%.80s' is; " COMPLEX_ADVICE
                             ", or ask for npy",
                             bundle->items[i].name);
        if ((format == FORMAT_NPY || format == FORMAT_NPZ) && !dtype_table[bundle->items[i].type.dtype].npy)
            return error_set(
                &req->err, ERR_NOT_ACCEPTABLE,
                "%s has no bfloat16, which '%s' is; ask for safetensors or raw, or convert it with astype",
                format_table[format].name, bundle->items[i].name);
    }
    return outputs == 1 || format == FORMAT_NPZ ||
           error_set(&req->err, ERR_NOT_ACCEPTABLE,
                     "%s holds exactly one tensor, but there are %zu; ask for safetensors, npz or json",
                     format_table[format].name, outputs);
}

bool bundle_check_as_item(struct request *req, const struct bundle *bundle) {
    return bundle_check_json_elements(req, json_elements(bundle),
                                      "yield less, or store it and download that");
}

bool bundle_is_slow(const struct request *req, const struct bundle *bundle) {
    return req->reply_format == FORMAT_NPZ || req->reply_format == FORMAT_CSV ||
           (req->reply_format == FORMAT_JSON ? bundle_json_bytes(bundle)
                                             : bundle->count * JSON_BYTES_PER_TENSOR) > QUICK_REPLY_BYTES;
}

bool bundle_is_tiny(const struct bundle *bundle) {
    for (size_t i = 0; i < bundle->count; i++)
        if (bundle->items[i].with_data && !bundle->items[i].elements) return false;
    return bundle_json_bytes(bundle) <= TINY_JSON_BYTES;
}

static bool write_json_tensor(struct request *req, struct text *out, const struct shown_tensor *item) {
    size_t bytes = tensor_type_bytes(&item->type);
    bool on_device = item->with_data && !item->elements;
    char *fetched = on_device ? host_alloc(bytes) : NULL;
    bool ok = !on_device || (fetched ? tensor_read(item->tensor, item->offset, fetched, bytes, &req->err)
                                     : error_no_memory(&req->err));
    if (ok) json_tensor_write(out, &item->type, on_device ? fetched : item->elements);
    free(fetched);
    return ok;
}

bool bundle_write_json(struct request *req, struct text *out, const struct bundle *bundle) {
    if (!bundle->bare) text_put(out, "{");
    for (size_t i = 0; i < bundle->count; i++) {
        if (!bundle->bare) {
            if (i) text_put(out, ",");
            name_write_json(out, bundle->items[i].name);
            text_put(out, ":");
        }
        if (!write_json_tensor(req, out, &bundle->items[i])) return false;
    }
    if (!bundle->bare) text_put(out, "}");
    return true;
}

static bool reply_in_json(struct request *req, unsigned status, const struct bundle *bundle) {
    struct text out = {0};
    if (!request_charge(req, bundle_json_bytes(bundle)) || !bundle_write_json(req, &out, bundle))
        return text_clear(&out), true;
    return reply_take_json_text(req, status, &out);
}

static bool reply_in_binary(struct request *req, unsigned status, const struct bundle *bundle) {
    const struct shown_tensor **items = request_array(req, bundle->count, sizeof(struct shown_tensor *));
    struct safetensors_entry *entries = request_array(req, bundle->count, sizeof *entries);
    struct text header = {0};
    size_t count = 0, offset = 0;
    if (!items || !entries) return true;
    /* Wider data comes first, so that every tensor is aligned. The header keeps the bundle's order. */
    for (size_t width = WIDEST_ELEMENT; width; width /= 2) {
        struct safetensors_entry *entry = entries;
        for (const struct shown_tensor *item = bundle->items; item < bundle->items + bundle->count; item++) {
            if (item->with_data && dtype_size(item->type.dtype) == width) {
                items[count++] = item;
                *entry = (struct safetensors_entry){item->name, item->type, offset};
                offset += tensor_type_bytes(&item->type);
            }
            entry += item->with_data;
        }
    }
    if (req->reply_format == FORMAT_NPY) npy_header_write(&header, &items[0]->type);
    if (req->reply_format == FORMAT_SAFETENSORS) safetensors_header_write(&header, entries, count, NULL);
    download_take_header(req, status, format_table[req->reply_format].media_type, &header, items, count);
    if (req->reply_format != FORMAT_RAW) return true;
    struct shape_text shape = shape_format(&items[0]->type.shape);
    bool has_axes = items[0]->type.shape.rank; /* a header cannot be empty, so rank 0 keeps its brackets */
    if (has_axes) shape.text[strlen(shape.text) - 1] = '\0';
    reply_add_header(req, "Tensord-Dtype", dtype_name(items[0]->type.dtype));
    reply_add_header(req, "Tensord-Shape", shape.text + has_axes);
    return true;
}

bool bundle_reply(struct request *req, unsigned status, const struct bundle *bundle) {
    if (!bundle_check(req, bundle)) return true;
    if (req->reply_format == FORMAT_NPZ) return npz_reply(req, status, bundle);
    if (req->reply_format == FORMAT_CSV) return csv_reply(req, status, bundle);
    return (req->reply_format == FORMAT_JSON ? reply_in_json : reply_in_binary)(req, status, bundle);
}
