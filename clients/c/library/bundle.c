#include "clients/c/library/bundle.h"

#include "proto/json_tensor.h"
#include "proto/names.h"
#include "proto/safetensors.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static_assert(TENSORD_MAX_RANK == MAX_RANK, "the public header repeats the daemon's limit");

struct tensord_bundle {
    struct tensord_tensor *tensors;
    size_t count;
    struct text bytes; /* binary data stays where it came */
    struct arena arena;
};

bool tensor_read_type(const struct tensord_tensor *tensor, struct tensor_type *type, struct error *err) {
    if (tensor->rank < 0 || tensor->rank > MAX_RANK)
        return error_set(err, ERR_ARGUMENT, "the rank is %d, not from 0 to %d", tensor->rank, MAX_RANK);
    type->shape = (struct shape){tensor->rank};
    memcpy(type->shape.dim, tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    return dtype_parse(tensor->dtype ? tensor->dtype : "", &type->dtype, err) &&
           shape_check(&type->shape, err);
}

struct tensord_tensor tensor_of_type(const char *name, const struct tensor_type *type, const void *data) {
    struct tensord_tensor tensor = {name, dtype_name(type->dtype), (int)type->shape.rank, .data = data,
                                    .bytes = tensor_type_bytes(type)};
    memcpy(tensor.shape, type->shape.dim, (size_t)tensor.rank * sizeof *tensor.shape);
    return tensor;
}

static bool reserve(tensord_bundle *bundle, size_t count, struct error *err) {
    return (bundle->tensors = arena_array(&bundle->arena, count, sizeof *bundle->tensors)) ||
           error_no_memory(err);
}

static bool add(tensord_bundle *bundle, const char *name, const struct tensor_type *type, const void *data,
                struct error *err) {
    if (!(name = arena_string(&bundle->arena, name, strlen(name)))) return error_no_memory(err);
    bundle->tensors[bundle->count++] = tensor_of_type(name, type, data);
    return true;
}

static int by_name(const void *left, const void *right) {
    const struct safetensors_entry *a = left, *b = right;
    return strcmp(a->name, b->name);
}

/* The header has the outputs' order, whereas the entries come in that of their data. */
static bool add_in_header_order(tensord_bundle *bundle, struct safetensors_header *header, const char *data,
                                struct error *err) {
    struct safetensors_entry wanted;
    json_t *value;
    qsort(header->entries, header->count, sizeof wanted, by_name);
    json_object_foreach (header->document.root, wanted.name, value) {
        const struct safetensors_entry *entry =
            bsearch(&wanted, header->entries, header->count, sizeof wanted, by_name);
        if (entry && !add(bundle, entry->name, &entry->type, data + entry->offset, err)) return false;
    }
    return true;
}

static bool read_safetensors(tensord_bundle *bundle, struct error *err) {
    const struct text *bytes = &bundle->bytes;
    struct safetensors_header header;
    size_t size;
    if (!safetensors_has_magic(bytes->data, bytes->length))
        return error_set(err, ERR_INVALID_REQUEST, "it is not safetensors");
    if (!safetensors_header_size(bytes->data, &size, err)) return false;
    if (size > bytes->length) return error_set(err, ERR_INVALID_REQUEST, "it ends within its header");
    bool ok = safetensors_own_header_read(bytes->data, size, &header, err) &&
              (bytes->length - size == header.data_bytes ||
               error_set(err, ERR_INVALID_REQUEST, "it has %zu bytes of data, but its tensors need %zu",
                         bytes->length - size, header.data_bytes)) &&
              reserve(bundle, header.count, err) &&
              add_in_header_order(bundle, &header, bytes->data + size, err);
    safetensors_header_clear(&header);
    return ok;
}

static bool add_listed(tensord_bundle *bundle, const struct document *list, const char *name, json_t *value,
                       struct error *err) {
    struct tensor_type type;
    const char *dtype = json_string_value(json_object_get(value, "dtype"));
    if (!dtype) return error_set(err, ERR_INVALID_REQUEST, "'%.80s' is not a tensor", name);
    return dtype_parse(dtype, &type.dtype, err) &&
           document_shape(list, json_object_get(value, "shape"), &type.shape, err) &&
           shape_check(&type.shape, err) && add(bundle, name, &type, NULL, err);
}

static bool add_with_data(tensord_bundle *bundle, const struct document *document, const char *name,
                          json_t *value, struct error *err) {
    struct json_tensor tensor;
    if (json_is_object(value) && !json_object_get(value, "data")) return true;
    if (!json_tensor_read(document, value, &tensor, err)) return false;
    if (tensor.type.dtype == DT_NONE)
        return error_set(err, ERR_INVALID_REQUEST, "'%.80s' has no dtype", name);
    void *data = arena_array(&bundle->arena, tensor_type_bytes(&tensor.type), 1);
    if (!data) return error_no_memory(err);
    return span_store(tensor.data, (struct reading){tensor.type.dtype}, data, err) &&
           add(bundle, name, &tensor.type, data, err);
}

static bool add_members(tensord_bundle *bundle, const struct document *document, json_t *object,
                        enum bundle_form form, struct error *err) {
    if (!json_is_object(object)) return error_set(err, ERR_INVALID_REQUEST, "it is not a JSON object");
    const char *name;
    json_t *value;
    bool ok = reserve(bundle, json_object_size(object), err);
    json_object_foreach (object, name, value)
        ok = ok && (form == BUNDLE_LIST ? add_listed : add_with_data)(bundle, document, name, value, err);
    return ok;
}

static bool read_json(tensord_bundle *bundle, enum bundle_form form, struct error *err) {
    const struct text *bytes = &bundle->bytes;
    if (!bytes->length || *json_skip_space(bytes->data) != '{')
        return error_set(err, ERR_INVALID_REQUEST, "it is not a JSON object");
    struct document document;
    bool ok = document_parse_within(&document, bytes->data, bytes->length, MAX_OWN_HEADER, err) &&
              add_members(bundle, &document, document.root, form, err);
    document_clear(&document);
    text_clear(&bundle->bytes);
    return ok;
}

tensord_bundle *bundle_take(struct text *bytes, enum bundle_form form, struct error *err) {
    tensord_bundle *bundle = host_zalloc(1, sizeof *bundle);
    if (!bundle) return text_clear(bytes), (void)error_no_memory(err), NULL;
    bundle->bytes = *bytes;
    *bytes = (struct text){0};
    if (form == BUNDLE_SAFETENSORS ? read_safetensors(bundle, err) : read_json(bundle, form, err))
        return bundle;
    tensord_bundle_destroy(bundle);
    return NULL;
}

tensord_bundle *bundle_of_json(const struct document *document, json_t *object, struct error *err) {
    tensord_bundle *bundle = host_zalloc(1, sizeof *bundle);
    if (bundle ? add_members(bundle, document, object, BUNDLE_JSON, err) : error_no_memory(err))
        return bundle;
    tensord_bundle_destroy(bundle);
    return NULL;
}

static bool tensor_equal(const struct tensord_tensor *a, const struct tensord_tensor *b) {
    return !strcmp(a->name, b->name) && !strcmp(a->dtype, b->dtype) && a->rank == b->rank &&
           !memcmp(a->shape, b->shape, sizeof a->shape) && !memcmp(a->data, b->data, a->bytes);
}

bool bundle_equal(const tensord_bundle *a, const tensord_bundle *b) {
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) equal = tensor_equal(&a->tensors[i], &b->tensors[i]);
    return equal;
}

size_t tensord_bundle_count(const tensord_bundle *bundle) {
    return bundle->count;
}

const struct tensord_tensor *tensord_bundle_at(const tensord_bundle *bundle, size_t index) {
    return index < bundle->count ? &bundle->tensors[index] : NULL;
}

const struct tensord_tensor *tensord_bundle_find(const tensord_bundle *bundle, const char *name) {
    for (size_t i = 0; i < bundle->count; i++)
        if (!strcmp(bundle->tensors[i].name, name)) return &bundle->tensors[i];
    return NULL;
}

void tensord_bundle_destroy(tensord_bundle *bundle) {
    if (!bundle) return;
    text_clear(&bundle->bytes);
    arena_clear(&bundle->arena);
    free(bundle);
}
