#include "server/api/npz_body.h"

#include <string.h>

#define PIECE (64 * KIB)

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct npz_array *)a)->member.name, ((const struct npz_array *)b)->member.name);
}

static int by_index(const void *a, const void *b) {
    size_t first = ((const struct npz_array *)a)->index, second = ((const struct npz_array *)b)->index;
    return (first > second) - (first < second);
}

static bool check_distinct(struct npz_body *npz, struct error *err) {
    qsort(npz->arrays, npz->count, sizeof *npz->arrays, by_name);
    for (size_t i = 1; i < npz->count; i++)
        if (!by_name(&npz->arrays[i - 1], &npz->arrays[i]))
            return error_set(err, ERR_INVALID_REQUEST, "the npz holds '%s' twice",
                             npz->arrays[i].member.name);
    qsort(npz->arrays, npz->count, sizeof *npz->arrays, by_index);
    return true;
}

bool npz_body_open(struct request *req, struct npz_body *npz) {
    const char *bytes = req->body.length ? req->body.data : "";
    struct npz_reader *reader = &npz->reader;
    if (!request_charge(req, npz_reader_bytes(bytes, req->body.length)) ||
        !npz_open(reader, bytes, req->body.length, &req->err) ||
        !request_charge(req, reader->count * sizeof *npz->arrays) ||
        !(npz->arrays = request_array(req, reader->count, sizeof *npz->arrays)))
        return false;
    for (size_t index = 0; index < reader->count; index++) {
        struct npz_member member;
        if (!request_goes_on(req) || !npz_open_member(reader, index, &member, &req->err)) return false;
        if (!member.name) continue;
        npz->arrays[npz->count++] = (struct npz_array){member, index};
    }
    return check_distinct(npz, &req->err);
}

void npz_body_clear(struct npz_body *npz) {
    npz_reader_clear(&npz->reader);
}

bool npz_body_inflate(struct request *req, struct npz_body *npz, size_t nth, npz_piece_fn *take,
                      void *context) {
    const struct npz_array *array = &npz->arrays[nth];
    if (!npz_open_member(&npz->reader, array->index, &(struct npz_member){0}, &req->err)) return false;
    do {
        char piece[PIECE];
        size_t length = LESSER(npz->reader.unread, sizeof piece);
        if (!npz_read(&npz->reader, piece, length, &req->err))
            return error_prefix(&req->err, array->member.name), false;
        if (!take(context, piece, length, &req->err) || !request_goes_on(req)) return false;
    } while (npz->reader.unread);
    return true;
}

struct unpacking {
    const struct npy_header *header;
    char *elements;
    size_t done; /* elements */
};

static size_t row_major_place(const struct shape *shape, size_t fortran_place) {
    size_t place = 0;
    for (int axis = 0; axis < shape->rank; fortran_place /= (size_t)shape->dim[axis++])
        place = place * (size_t)shape->dim[axis] + fortran_place % (size_t)shape->dim[axis];
    return place;
}

static bool unpack_piece(void *context, char *piece, size_t length, struct error *err) {
    struct unpacking *u = context;
    const struct tensor_type *type = &u->header->type;
    size_t size = dtype_size(type->dtype), count = length / size;
    (void)err;
    if (u->header->big_endian) npy_swap_bytes(piece, count, type->dtype);
    if (u->header->fortran_order)
        for (size_t i = 0; i < count; i++)
            memcpy(u->elements + row_major_place(&type->shape, u->done + i) * size, piece + i * size, size);
    else
        memcpy(u->elements + u->done * size, piece, length);
    u->done += count;
    return true;
}

bool npz_body_unpack(struct request *req, struct npz_body *npz, struct safetensors_header *header,
                     const char **data) {
    if (!(header->entries = request_array(req, npz->count, sizeof *header->entries))) return false;
    for (; header->count < npz->count; header->count++) {
        const struct npz_member *member = &npz->arrays[header->count].member;
        const char *name = arena_string(&req->arena, member->name, strlen(member->name));
        size_t bytes = tensor_type_bytes(&member->header.type);
        if (!name) return error_no_memory(&req->err);
        if (!request_charge(req, bytes)) return false;
        header->entries[header->count] =
            (struct safetensors_entry){name, member->header.type, header->data_bytes};
        header->data_bytes += bytes;
    }
    char *elements = request_array(req, header->data_bytes, 1);
    *data = elements;
    for (size_t i = 0; elements && i < npz->count; i++) {
        struct unpacking unpacking = {&npz->arrays[i].member.header, elements + header->entries[i].offset};
        if (!npz_body_inflate(req, npz, i, unpack_piece, &unpacking)) return false;
    }
    return elements;
}
