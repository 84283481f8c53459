#include "proto/safetensors.h"

#include "proto/names.h"

#include <string.h>

static uint64_t declared_length(const char *bytes) {
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    return length;
}

bool safetensors_has_magic(const char *bytes, size_t length) {
    return length >= SAFETENSORS_PREFIX && declared_length(bytes) <= UINT32_MAX && bytes[8] == '{';
}

bool safetensors_header_size(const char *bytes, size_t *size, struct error *err) {
    if (!safetensors_has_magic(bytes, SAFETENSORS_PREFIX) || declared_length(bytes) < 2)
        return error_set(err, ERR_INVALID_REQUEST,
                         "the body is not a safetensors file; with curl, send it with -T or --data-binary");
    *size = sizeof(uint64_t) + declared_length(bytes);
    return *size <= MAX_BUNDLE_STRUCTURE ||
           error_set(err, ERR_TOO_LARGE, "the safetensors header is past the limit of %zu MiB",
                     MAX_BUNDLE_STRUCTURE / MIB);
}

static bool read_entry(const struct document *document, json_t *value, struct safetensors_entry *entry,
                       struct error *err) {
    const char *code = json_string_value(json_object_get(value, "dtype"));
    enum dtype dtype = 0;
    while (code && dtype < DT_COUNT && strcmp(code, dtype_table[dtype].safetensors) != 0) dtype++;
    if (dtype == DT_COUNT && (entry->float8 = float8_find(code))) dtype = DT_U8;
    if (!code || dtype == DT_COUNT)
        return error_set(
            err, ERR_INVALID_REQUEST,
            "the safetensors dtype '%.20s' is not one that tensord has; save it as a float of 8 to 64 bits",
            code ? code : "");
    entry->type.dtype = dtype;
    if (!document_shape(document, json_object_get(value, "shape"), &entry->type.shape, err) ||
        !shape_check(&entry->type.shape, err))
        return false;
    struct shape range;
    size_t bytes = tensor_type_bytes(&entry->type);
    if (!document_shape(document, json_object_get(value, "data_offsets"), &range, err) || range.rank != 2 ||
        range.dim[0] < 0 || range.dim[1] < range.dim[0] || (size_t)(range.dim[1] - range.dim[0]) != bytes)
        return error_set(err, ERR_INVALID_REQUEST, "data_offsets must be a start and an end %zu bytes apart",
                         bytes);
    entry->offset = (size_t)range.dim[0];
    return true;
}

static int by_position(const void *left, const void *right) {
    const struct safetensors_entry *a = left, *b = right;
    if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
    return (shape_count(&a->type.shape) > 0) - (shape_count(&b->type.shape) > 0);
}

static bool read_header(const char *bytes, size_t size, struct meter *meter,
                        struct safetensors_header *header, struct error *err) {
    *header = (struct safetensors_header){0};
    size_t length = size - sizeof(uint64_t);
    if (meter && !meter->charge(meter, length, err)) return false;
    const char *text = arena_string(&header->arena, bytes + sizeof(uint64_t), length), *name;
    if (!text) return error_no_memory(err);
    if (!document_parse_charged(&header->document, text, length, MAX_BUNDLE_STRUCTURE, meter, err))
        return false;
    json_t *root = header->document.root, *value;
    header->entries = arena_array(&header->arena, json_object_size(root), sizeof *header->entries);
    if (!header->entries) return error_no_memory(err);
    json_object_foreach (root, name, value) {
        if (!strcmp(name, "__metadata__")) {
            header->metadata = value;
            continue;
        }
        struct safetensors_entry *entry = &header->entries[header->count++];
        entry->name = name;

        if (!read_entry(&header->document, value, entry, err)) return error_prefix(err, name), false;
    }
    qsort(header->entries, header->count, sizeof *header->entries, by_position);
    for (size_t i = 0; i < header->count; i++) {
        if (header->entries[i].offset != header->data_bytes)
            return error_set(err, ERR_INVALID_REQUEST,
                             "the data of '%s' overlaps another tensor's or leaves a gap",
                             header->entries[i].name);
        header->data_bytes += tensor_type_bytes(&header->entries[i].type);
    }
    return true;
}

bool safetensors_header_read(const char *bytes, size_t size, struct meter *meter,
                             struct safetensors_header *header, struct error *err) {
    if (!read_header(bytes, size, meter, header, err)) return false;
    bool is_save = json_object_get(header->metadata, "tensord_format");
    size_t kept = 0;
    for (size_t i = 0; i < header->count; i++) {
        if (is_save && *header->entries[i].name == '@') continue;
        header->entries[kept++] = header->entries[i];
    }
    header->count = kept;
    return true;
}

bool safetensors_own_header_read(const char *bytes, size_t size, struct safetensors_header *header,
                                 struct error *err) {
    return read_header(bytes, size, NULL, header, err);
}

void safetensors_header_clear(struct safetensors_header *header) {
    document_clear(&header->document);
    arena_clear(&header->arena);
    *header = (struct safetensors_header){0};
}

void safetensors_place_in_order(struct safetensors_entry *entries, size_t count) {
    for (size_t i = 0, offset = 0; i < count; offset += tensor_type_bytes(&entries[i++].type))
        entries[i].offset = offset;
}

void safetensors_header_write(struct text *out, const struct safetensors_entry *entries, size_t count,
                              const char *metadata) {
    size_t start = out->length;
    uint64_t length = 0;
    text_append(out, &length, sizeof length);
    text_put(out, "{");
    if (metadata) text_printf(out, "\"__metadata__\":%s", metadata);
    for (size_t i = 0; i < count; i++) {
        const struct tensor_type *type = &entries[i].type;
        size_t offset = entries[i].offset, end = offset + tensor_type_bytes(type);
        if (i || metadata) text_put(out, ",");
        name_write_json(out, entries[i].name);
        text_printf(out, ":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                    dtype_table[type->dtype].safetensors, SHAPE_TEXT(&type->shape), offset, end);
    }
    text_printf(out, "%-*s", (int)(8 - (out->length - start) % 8), "}");
    length = out->length - start - sizeof length;
    if (!out->failed) memcpy(out->data + start, &length, sizeof length);
}
