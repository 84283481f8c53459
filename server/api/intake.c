#include "server/api/intake.h"

#include "proto/npy.h"
#include "server/api/conversion.h"

#include <string.h>

static bool convert(const struct intake *in, enum dtype to, size_t count, struct error *err) {
    const struct safetensors_entry *entry = &in->entries[in->current];
    const struct intake_block *block = &in->block;
    if (entry->float8) return convert_float8(block->converted, to, block->bytes, entry->float8, count, err);
    if (!in->saturates || !dtype_is_float(to))
        return convert_elements(block->converted, to, block->bytes, entry->type.dtype, count, err);
    convert_saturating(block->converted, to, block->bytes, entry->type.dtype, count);
    return true;
}

static bool flush(struct intake *in, struct error *err) {
    const struct safetensors_entry *entry = &in->entries[in->current];
    const struct binding *binding = &in->bindings[in->current];
    enum dtype from = entry->type.dtype, to = binding->tensor->type.dtype;
    size_t count = in->filled / dtype_size(from), first = in->taken / dtype_size(from);
    char *sent = in->block.bytes, *stored = entry->float8 || from != to ? in->block.converted : sent;
    if (in->big_endian) npy_swap_bytes(sent, count, from);
    for (size_t i = 0; from == DT_BOOL && i < count; i++) sent[i] = (char)(sent[i] != 0);
    if (stored != sent && !convert(in, to, count, err)) return error_prefix(err, binding->name), false;
    in->taken += in->filled;
    in->filled = 0;
    return tensor_write(binding->tensor, first * dtype_size(to), stored, count * dtype_size(to), err);
}

/* Moves past the complete entries. Returns the bytes that the next one lacks, or 0 after the last. */
static size_t bytes_wanted(struct intake *in) {
    for (; in->current < in->count; in->current++, in->taken = 0) {
        size_t lacking = tensor_type_bytes(&in->entries[in->current].type) - in->taken - in->filled;
        if (lacking) return lacking;
    }
    return 0;
}

bool intake_feed(struct intake *in, const char *bytes, size_t length, struct error *err) {
    if (length > in->data_bytes - in->position)
        return error_set(err, ERR_INVALID_REQUEST, "the body has more data than its dtype and shape need");
    for (size_t part; length; bytes += part, length -= part, in->position += part) {
        size_t wanted = bytes_wanted(in), room = in->block.size - in->filled;
        size_t start = wanted ? in->entries[in->current].offset : in->data_bytes;
        if (in->position < start) {
            part = LESSER(length, start - in->position);
            continue;
        }
        part = LESSER(length, LESSER(wanted, room));
        memcpy(in->block.bytes + in->filled, bytes, part);
        in->filled += part;
        if ((part == wanted || part == room) && !flush(in, err)) return false;
    }
    return true;
}

bool intake_finish(struct intake *in, struct error *err) {
    size_t lacking = bytes_wanted(in);
    if (!lacking)
        return in->position == in->data_bytes ||
               error_set(err, ERR_INVALID_REQUEST, "the body ends %zu bytes short",
                         in->data_bytes - in->position);
    const struct safetensors_entry *entry = &in->entries[in->current];
    return error_set(
        err, ERR_INVALID_REQUEST,
        "the body ends %zu bytes short of '%s', which is %s of shape %s; with curl, send files with -T or --data-binary",
        lacking, entry->name, entry->float8 ? float8_code(entry->float8) : dtype_name(entry->type.dtype),
        SHAPE_TEXT(&entry->type.shape));
}
