#include "server/api/intake.h"

#include "kernels/cpu/loops.h"

#include <string.h>

static void swap_bytes(char *elements, size_t count, size_t size) {
    for (char *element = elements; count--; element += size)
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
}

static bool flush(struct intake *in, struct error *err) {
    struct tensor *tensor = in->bindings[in->current].tensor;
    enum dtype from = in->entries[in->current].type.dtype, to = tensor->type.dtype;
    size_t count = in->filled / dtype_size(from), first = in->taken / dtype_size(from);
    if (in->big_endian) swap_bytes(in->block, count, dtype_size(from));
    for (size_t i = 0; from == DT_BOOL && i < count; i++) in->block[i] = (char)(in->block[i] != 0);
    if (from != to) cpu_convert(in->converted, to, in->block, from, count);
    in->taken += in->filled;
    in->filled = 0;
    return tensor_write(tensor, first * dtype_size(to), from != to ? in->converted : in->block,
                        count * dtype_size(to), err);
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
    while (length) {
        size_t wanted = bytes_wanted(in), room = in->block_bytes - in->filled,
               part = LESSER(length, LESSER(wanted, room));
        if (!wanted)
            return error_set(err, ERR_INVALID_REQUEST,
                             "the body has more data than its dtype and shape need");
        memcpy(in->block + in->filled, bytes, part);
        in->filled += part;
        bytes += part;
        length -= part;
        if ((part == wanted || part == room) && !flush(in, err)) return false;
    }
    return true;
}

bool intake_finish(struct intake *in, struct error *err) {
    size_t lacking = bytes_wanted(in);
    const struct safetensors_entry *entry = &in->entries[in->current];
    return !lacking ||
           error_set(
               err, ERR_INVALID_REQUEST,
               "the body ends %zu bytes short of '%s', which is %s of shape %s; with curl, send files with -T or --data-binary",
               lacking, entry->name, dtype_name(entry->type.dtype), SHAPE_TEXT(&entry->type.shape));
}
