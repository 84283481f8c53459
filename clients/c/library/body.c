#include "clients/c/library/body.h"

#include "clients/c/library/bundle.h"
#include "proto/safetensors.h"

#include <string.h>
#include <sys/stat.h>

static bool describe(const struct tensord_tensor *tensor, struct safetensors_entry *entry,
                     struct error *err) {
    if (!tensor->name) return error_set(err, ERR_ARGUMENT, "it needs a name");
    entry->name = tensor->name;
    if (!tensor_read_type(tensor, &entry->type, err)) return false;
    size_t needed = tensor_type_bytes(&entry->type), given = tensor->data ? tensor->bytes : 0;
    return given == needed || error_set(err, ERR_ARGUMENT, "%s %s needs %zu bytes, but has %zu",
                                        tensor->dtype, SHAPE_TEXT(&entry->type.shape), needed, given);
}

bool body_of_tensors(struct body *body, const struct tensord_tensor *tensors, size_t count,
                     const char *metadata, struct failure *failure) {
    *body = (struct body){.tensors = tensors, .count = count, .media_type = "application/x-safetensors"};
    struct safetensors_entry *entries = host_zalloc(count, sizeof *entries);
    if (!entries) return failure_no_memory(failure);
    struct error err;
    size_t sound = 0;
    while (sound < count && describe(&tensors[sound], &entries[sound], &err)) sound++;
    safetensors_place_in_order(entries, sound);
    if (sound == count)
        safetensors_header_write(&body->head, entries, count, metadata);
    else
        failure_from_error(failure, INVALID_CALL, tensors[sound].name ? tensors[sound].name : "a tensor",
                           &err);
    free(entries);
    return sound == count && (!body->head.failed || failure_no_memory(failure));
}

static size_t data_bytes(const struct tensord_tensor *tensor) {
    return tensor->data ? tensor->bytes : 0;
}

int64_t body_length(const struct body *body) {
    if (body->file) {
        struct stat about;
        off_t at = ftello(body->file);
        return at >= 0 && !fstat(fileno(body->file), &about) && S_ISREG(about.st_mode) && about.st_size > at
                   ? about.st_size - at
                   : -1;
    }
    size_t length = body->head.length;
    for (size_t i = 0; i < body->count; i++) length += data_bytes(&body->tensors[i]);
    return (int64_t)length;
}

size_t body_read(struct body *body, char *out, size_t room) {
    if (body->file) return fread(out, 1, room, body->file);
    size_t given = 0;
    while (given < room && body->piece <= body->count) {
        const char *bytes = body->piece ? body->tensors[body->piece - 1].data : body->head.data;
        size_t length = body->piece ? data_bytes(&body->tensors[body->piece - 1]) : body->head.length;
        size_t step = LESSER(room - given, length - body->offset);
        if (step) memcpy(out + given, bytes + body->offset, step);
        given += step;
        body->offset += step;
        if (body->offset == length) body->piece++, body->offset = 0;
    }
    return given;
}
