/* An upload of raw bytes, npy, safetensors or npz. Its elements go through the intake. */
#include "server/api/conversion.h"
#include "server/api/upload.h"

#include <string.h>

#define INTAKE_BLOCK MIB

/* What the intake's block must be ready for. */
struct demand {
    size_t largest_tensor; /* in bytes, as it is sent */
    size_t growth;         /* the most that a conversion multiplies bytes by; 0 without any */
};

static bool want_tensor(struct request *req, struct upload *up, size_t nth,
                        const struct safetensors_entry *sent, struct demand *demand) {
    if (sent->float8 && up->as == DT_NONE)
        return error_set(
            &req->err, ERR_INVALID_REQUEST,
            "'%s' holds 8-bit floats (%s), which no tensor can have; widen them with ?as=bfloat16, "
            "float16 or float32",
            sent->name, float8_code(sent->float8));
    enum dtype stored = sent->float8 ? up->as : upload_stored_dtype(req, up, sent->type.dtype);
    if (!conversion_check(stored, sent->type.dtype, &req->err)) return false;
    if (sent->float8 || stored != sent->type.dtype)
        demand->growth = GREATER(demand->growth, CEIL_DIV(dtype_size(stored), dtype_size(sent->type.dtype)));
    demand->largest_tensor = GREATER(demand->largest_tensor, tensor_type_bytes(&sent->type));
    up->bindings[nth].name = req->name ? req->name : sent->name;
    up->wanted[nth].type = (struct tensor_type){stored, sent->type.shape};
    return true;
}

static bool want_array(struct request *req, struct upload *up, size_t nth, const char *name,
                       const struct npy_header *npy, struct demand *demand) {
    struct safetensors_entry sent = {name, npy->type};
    struct shape *shape = &sent.type.shape;
    up->wanted[nth].reversed = npy->fortran_order && shape->rank > 1;
    for (int axis = 0; up->wanted[nth].reversed && axis < shape->rank; axis++)
        shape->dim[axis] = npy->type.shape.dim[shape->rank - 1 - axis];
    return want_tensor(req, up, nth, &sent, demand);
}

static bool make_block(struct request *req, struct intake_block *block, struct demand demand) {
    block->size = LESSER(ROUND_UP(demand.largest_tensor, WIDEST_ELEMENT), INTAKE_BLOCK);
    if (!request_charge(req, block->size * (1 + demand.growth)) ||
        !(block->bytes = request_array(req, block->size, 1 + demand.growth)))
        return false;
    block->converted = block->bytes + block->size;
    return true;
}

static void aim_at_array(struct upload *up, size_t nth, const struct npy_header *npy) {
    up->single = (struct safetensors_entry){up->bindings[nth].name, npy->type};
    up->intake = (struct intake){&up->single,     &up->bindings[nth], 1, tensor_type_bytes(&npy->type),
                                 npy->big_endian, up->intake.block};
}

bool upload_raw_type(const struct request *req, const struct upload *up, struct tensor_type *type,
                     struct error *err) {
    const char *shape = req->query[QUERY_SHAPE];
    if (!shape || up->dtype == DT_NONE)
        return error_set(
            err, ERR_INVALID_REQUEST,
            "raw bytes need a dtype and a shape, as in ?dtype=float32&shape=2,3; send JSON as application/json");
    type->dtype = up->dtype;
    return shape_parse(shape, strlen(shape), &type->shape, err);
}

static bool list_array(struct request *req, struct upload *up, struct demand *demand) {
    struct npy_header npy = {0};
    bool ok = up->format == FORMAT_RAW ? upload_raw_type(req, up, &npy.type, &req->err)
                                       : npy_header_read(req->body.data, up->header_bytes, &npy, &req->err);
    if (!ok || !upload_expect(req, up, 1) || !want_array(req, up, 0, req->name, &npy, demand)) return false;
    aim_at_array(up, 0, &npy);
    return true;
}

static bool list_safetensors(struct request *req, struct upload *up, struct demand *demand) {
    struct safetensors_header *header = &up->header;
    if (!safetensors_header_read(req->body.data, up->header_bytes, request_meter(req), header, &req->err) ||
        !upload_expect(req, up, header->count))
        return false;
    for (size_t i = 0; i < header->count; i++)
        if (!name_check_tensor(header->entries[i].name, &req->err) ||
            !want_tensor(req, up, i, &header->entries[i], demand))
            return false;
    up->intake = (struct intake){header->entries, up->bindings, header->count, header->data_bytes};
    return true;
}

static bool check_declared_length(struct request *req, const struct upload *up) {
    return req->declared_length < 0 ||
           (size_t)req->declared_length == up->header_bytes + up->intake.data_bytes ||
           error_set(
               &req->err, ERR_INVALID_REQUEST,
               "the body has %lld bytes of data, but its dtype and shape need %zu; with curl, send files with -T or --data-binary",
               (long long)req->declared_length - (long long)up->header_bytes, up->intake.data_bytes);
}

/* With what came along with the header. */
static bool start_streaming(struct request *req, struct upload *up) {
    size_t early = req->body.length - up->header_bytes;
    up->phase = STREAMING;
    return !early || intake_feed(&up->intake, req->body.data + up->header_bytes, early, &req->err);
}

bool upload_read_header(struct request *req) {
    struct upload *up = req->state;
    struct demand demand = {0};
    up->fill = start_streaming;
    return !(up->format == FORMAT_SAFETENSORS ? list_safetensors : list_array)(req, up, &demand) ||
           !check_declared_length(req, up) || !make_block(req, &up->intake.block, demand) ||
           upload_create(req);
}

static bool feed_piece(void *intake, char *piece, size_t length, struct error *err) {
    return intake_feed(intake, piece, length, err);
}

static bool inflate_arrays(struct request *req, struct upload *up) {
    for (size_t i = 0; i < up->count; i++) {
        aim_at_array(up, i, &up->npz.arrays[i].member.header);
        if (!npz_body_inflate(req, &up->npz, i, feed_piece, &up->intake)) return false;
    }
    return true;
}

bool upload_read_npz(struct request *req) {
    struct upload *up = req->state;
    struct demand demand = {0};
    up->fill = inflate_arrays;
    if (!npz_body_open(req, &up->npz) || !upload_expect(req, up, up->npz.count)) return true;
    for (size_t i = 0; i < up->count; i++) {
        const struct npz_member *member = &up->npz.arrays[i].member;
        if (!name_check_tensor(member->name, &req->err) ||
            !want_array(req, up, i, member->name, &member->header, &demand))
            return true;
    }
    return !make_block(req, &up->intake.block, demand) || upload_create(req);
}
