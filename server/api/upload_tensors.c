/* An upload's tensors, from their memory to their names. Nothing is bound to a name until all has come. */
#include "server/api/bundle.h"
#include "server/api/default_float.h"
#include "server/api/upload.h"

#define BEYOND_ANY_MEMORY ((size_t)1 << 62) /* where a sum of sizes stops, short of overflowing */

bool upload_expect(struct request *req, struct upload *up, size_t count) {
    if (req->name && count != 1)
        return error_set(&req->err, ERR_INVALID_REQUEST,
                         "the file holds %zu tensors; upload a bundle to the session's /tensors", count);
    if (count > MAX_SESSION_TENSORS)
        return error_set(&req->err, ERR_TOO_LARGE, "the bundle is past the limit of %d tensors",
                         MAX_SESSION_TENSORS);
    up->bindings = request_array(req, count, sizeof *up->bindings);
    up->wanted = up->bindings ? request_array(req, count, sizeof *up->wanted) : NULL;
    up->count = up->wanted ? count : 0;
    return up->wanted;
}

enum dtype upload_default_float(const struct request *req) {
    return default_float_is_double(req) ? DT_F64 : DT_F32;
}

/* In a bundle only floats are converted, and complex numbers to complex ones, so that a checkpoint keeps its
 * ids and masks. */
enum dtype upload_stored_dtype(const struct request *req, const struct upload *up, enum dtype sent) {
    bool is_converted =
        req->name || dtype_is_float(sent) || (dtype_is_complex(sent) && dtype_is_complex(up->as));
    return up->as != DT_NONE && is_converted ? up->as : sent;
}

bool upload_write_elements(struct request *req, struct upload *up) {
    for (size_t i = 0; i < up->count; i++) {
        const struct wanted_tensor *wanted = &up->wanted[i];
        if (!tensor_write(up->bindings[i].tensor, 0, wanted->elements, tensor_type_bytes(&wanted->type),
                          &req->err))
            return false;
    }
    return true;
}

static bool create_tensors(struct request *req) {
    struct upload *up = req->state;
    for (size_t i = 0; i < up->count; i++)
        if (!(up->bindings[i].tensor = request_create_tensor(req, &up->wanted[i].type))) return true;
    return !up->fill(req, up) || !up->body_ended || upload_store(req);
}

bool upload_create(struct request *req) {
    const struct upload *up = req->state;
    size_t bytes = 0;
    for (size_t i = 0; i < up->count; i++)
        bytes = LESSER(bytes + tensor_type_bytes(&up->wanted[i].type), BEYOND_ANY_MEMORY);
    return request_then_with_memory(req, bytes, create_tensors);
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

static stage_fn put_axes_in_order;

static bool take_transpose(struct request *req) {
    struct upload *up = req->state;
    struct binding *binding = &up->bindings[up->reordered++];
    struct tensor *as_it_came = binding->tensor;
    binding->tensor = up->reordering.job.kept[0];
    up->reordering.job.kept[0] = as_it_came;
    reordering_clear(&up->reordering);
    return put_axes_in_order(req);
}

static bool transpose(struct request *req) {
    struct upload *up = req->state;
    return reorder_axes(req, &up->reordering, up->bindings[up->reordered].tensor, take_transpose);
}

static bool put_axes_in_order(struct request *req) {
    struct upload *up = req->state;
    while (up->reordered < up->count && !up->wanted[up->reordered].reversed) up->reordered++;
    return up->reordered < up->count ? request_then(req, transpose, true)
                                     : request_then(req, describe_tensors, up->count > 1);
}

bool upload_store(struct request *req) {
    struct upload *up = req->state;
    return (up->phase == STREAMING && !intake_finish(&up->intake, &req->err)) || put_axes_in_order(req);
}
