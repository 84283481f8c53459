/* Downloading, listing and deleting stored tensors. */
#include "server/api/bundle.h"
#include "server/api/handlers.h"
#include "server/sessions/gate.h"

struct held {
    struct binding one, *bindings;
    struct bundle bundle;
    size_t exported;
};

static void release_held(void *state) {
    struct held *held = state;
    for (size_t i = 0; i < held->exported; i++) gate_end_export(held->bindings[i].tensor);
    for (size_t i = 0; i < held->bundle.count; i++) tensor_release(held->bindings[i].tensor);
}

static struct held *hold_named(struct request *req) {
    struct held *held = request_keep_state(req, sizeof *held, release_held);
    if (!held) return NULL;
    *held = (struct held){{req->name}, &held->one, {.count = 1, .bare = true}};
    if (!session_read(req->session, &held->one, 1, &req->err)) return NULL;
    if (held->one.tensor) return held;
    struct hint hint = {.wanted = req->name};
    session_offer_tensors(req->session, &hint);
    error_format(&req->err, ERR_NOT_FOUND, "session '%s' has no tensor '%s'%s", req->session->name, req->name,
                 hint.advice);
    return NULL;
}

static bool send_held(struct request *req) {
    struct held *held = req->state;
    for (size_t i = 0; i < held->exported; i++) gate_await_writing(held->bindings[i].tensor);
    return bundle_reply(req, MHD_HTTP_OK, &held->bundle);
}

static bool show(struct request *req, struct held *held, bool with_data) {
    struct bundle *bundle = &held->bundle;
    if (!(bundle->items = request_array(req, bundle->count, sizeof *bundle->items))) return true;
    for (size_t i = 0; i < bundle->count; i++) {
        const struct binding *binding = &held->bindings[i];
        bundle->items[i] =
            (struct shown_tensor){binding->name, binding->tensor->type, with_data, .tensor = binding->tensor};
    }
    bool must_wait = false;
    for (; with_data && held->exported < bundle->count; held->exported++) {
        gate_begin_export(held->bindings[held->exported].tensor);
        must_wait |= gate_is_writing(held->bindings[held->exported].tensor);
    }
    return !bundle_check(req, bundle) ||
           request_then(req, send_held, must_wait || bundle_is_slow(req, bundle));
}

bool get_tensor(struct request *req) {
    struct held *held = hold_named(req);
    return !held || show(req, held, true);
}

static bool send_all(struct request *req) {
    struct held *held = request_keep_state(req, sizeof *held, release_held);
    if (!held) return true;
    held->bindings = session_read_all(req->session, &req->arena, &held->bundle.count);
    return held->bindings ? show(req, held, req->reply_format != FORMAT_JSON) : !error_no_memory(&req->err);
}

bool list_tensors(struct request *req) {
    return request_then(req, send_all, true);
}

static bool unbind(struct request *req) {
    struct binding gone = {req->name};
    const struct held *held = hold_named(req);
    if (held && held->one.inherited)
        return request_fail(req, ERR_NOT_FOUND, ONLY_INHERITED, req->session->name, "tensor", req->name);
    if (!held || (reply_no_content(req) && req->err.code)) return true;
    request_commit(req, &gone, 1);
    tensor_release(gone.tensor);
    request_release_state(req); /* so that the memory is back before the client hears of it */
    return true;
}

bool delete_tensor(struct request *req) {
    return request_then_with_turn(req, unbind);
}
