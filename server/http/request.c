#include "server/http/request.h"

#include "proto/foreign.h"
#include "proto/machine.h"
#include "proto/npz.h"

#include <poll.h>

const struct format_info format_table[] = {
    [FORMAT_JSON] = {"json", "application/json"},
    [FORMAT_NPY] = {"npy", "application/x-npy"},
    [FORMAT_SAFETENSORS] = {"safetensors", "application/x-safetensors"},
    [FORMAT_NPZ] = {"npz", "application/x-npz"},
    [FORMAT_RAW] = {"raw", "application/octet-stream"},
    [FORMAT_CSV] = {"csv", "text/csv"},
};

const char *const framing_types[] = {
    [FRAMING_LINES] = "application/x-ndjson", [FRAMING_EVENTS] = "text/event-stream"};

const char *request_header(const struct request *req, const char *name) {
    return req->connection ? MHD_lookup_connection_value(req->connection, MHD_HEADER_KIND, name) : NULL;
}

void *request_array(struct request *req, size_t count, size_t size) {
    void *items = arena_array(&req->arena, count, size);
    if (!items) (void)error_no_memory(&req->err);
    return items;
}

void *request_keep_state(struct request *req, size_t size, void (*release)(void *)) {
    req->state = request_array(req, 1, size);
    req->release_state = req->state ? release : NULL;
    return req->state;
}

void request_release_state(struct request *req) {
    if (req->release_state) req->release_state(req->state);
    req->release_state = NULL;
    req->amend_error = NULL;
    purse_empty(&req->purse);
}

void request_clear(struct request *req) {
    if (req->response) MHD_destroy_response(req->response);
    request_release_state(req);
    request_end_turn(req);
    if (req->session) req->session->last_used = clock_now();
    session_release(req->session);
    host_share_refund(&req->service->tenants, req->tenant, req->charged);
    text_clear(&req->body);
    arena_clear(&req->arena);
}

static bool take_host_memory(struct request *req, size_t bytes, struct error *err) {
    if (!req->allowance)
        return host_share_take(&req->service->tenants, req->tenant, &req->charged, bytes, err);
    if (bytes > req->allowance - req->charged.bytes) return error_no_memory(err);
    req->charged.bytes += bytes;
    return true;
}

bool request_charge(struct request *req, size_t bytes) {
    if (!req->tenant) return error_set(&req->err, ERR_INVALID_REQUEST, "this route takes no body");
    return take_host_memory(req, bytes, &req->err);
}

static bool charge_meter(struct meter *meter, size_t bytes, struct error *err) {
    return take_host_memory(CONTAINER_OF(meter, struct request, meter), bytes, err);
}

void request_refund(struct request *req, size_t bytes) {
    if (req->allowance)
        req->charged.bytes -= bytes;
    else
        host_share_reduce(&req->service->tenants, req->tenant, &req->charged, bytes);
}

static void refund_meter(struct meter *meter, size_t bytes) {
    request_refund(CONTAINER_OF(meter, struct request, meter), bytes);
}

struct meter *request_meter(struct request *req) {
    req->meter = (struct meter){charge_meter, refund_meter};
    return &req->meter;
}

static bool refuse_length(struct request *req, size_t limit) {
    return error_set(&req->err, ERR_TOO_LARGE,
                     "the body is past the limit of %zu MiB; upload large tensors as npy or safetensors",
                     limit / MIB);
}

bool request_check_gathering(struct request *req, size_t limit) {
    if (req->declared_length > (int64_t)limit) return refuse_length(req, limit);
    /* Such a charge always fails, and in the right words. */
    return req->declared_length <= (int64_t)req->service->config.host_memory_limit ||
           request_charge(req, (size_t)req->declared_length);
}

enum { LEAST_SHARE_SENT = 64 };
#define LARGEST_FORESEEN_BODY (4 * MIB) /* the allocator moves larger ones without copying */

bool request_gather(struct request *req, const char *bytes, size_t length, size_t limit) {
    if (req->body.length + length > limit || req->declared_length > (int64_t)limit)
        return refuse_length(req, limit);
    if (!request_charge(req, length)) return false;
    /* Room for all that is declared saves copies, but only a client that has sent a fair part gets it. */
    size_t come = req->body.length + length, declared = (size_t)GREATER(req->declared_length, 0);
    if (come < declared && declared <= LESSER(come * LEAST_SHARE_SENT, LARGEST_FORESEEN_BODY))
        text_reserve(&req->body, declared - req->body.length);
    text_append(&req->body, bytes, length);
    return !req->body.failed || error_no_memory(&req->err);
}

bool request_check_foreign(struct request *req) {
    if (foreign_check(req->body.data, req->body.length, &req->err)) return true;
    if (req->body_format == FORMAT_UNKNOWN) req->err.code = ERR_MEDIA_TYPE;
    return false;
}

size_t request_body_weight(const struct request *req) {
    enum { DEFLATE_RATIO = 1032 }; /* the most that it can reach */
    return req->body.length * (npz_has_magic(req->body.data, req->body.length) ? DEFLATE_RATIO : 1);
}

bool request_parse(struct request *req, struct document *document, const char *text, size_t length) {
    return document_parse_charged(document, text ? text : "", length, MAX_JSON_STRUCTURE, request_meter(req),
                                  &req->err) ||
           (foreign_check(text, length, &req->err), false);
}

bool request_abandoned(const struct request *req) {
    if (req->patron) return (req->session && req->session->deleted) || req->patron->has_left(req->patron);
    return poll(&(struct pollfd){req->client->seat.fd, POLLRDHUP}, 1, 0) > 0;
}

void request_suspend(struct request *req) {
    if (!req->suspended && !req->patron) http_loop_suspend(&req->suspension, req->connection);
    req->suspended = req->admitted = true;
}

bool request_give_up_if_left(struct request *req) {
    return (req->patron || clock_now() - req->queued_at > SHORT_WAIT_SECONDS) && request_abandoned(req) &&
           request_fail(req, ERR_UNAVAILABLE, CLIENT_LEFT);
}

bool request_goes_on(struct request *req) {
    if (req->service->closing) return error_set(&req->err, ERR_UNAVAILABLE, "the daemon is stopping");
    if (clock_now() > req->deadline)
        return error_set(&req->err, ERR_TIMEOUT, "the request ran past its timeout");
    return !request_give_up_if_left(req);
}

static void run_on_worker(struct task *task) {
    struct request *req = CONTAINER_OF(task, struct request, task);
    if (req->next && !request_give_up_if_left(req) && !req->next(req)) return;
    if (req->patron)
        request_end_detached(req);
    else
        request_continue(req, NULL, false);
}

void request_continue(struct request *req, stage_fn *next, bool on_worker) {
    req->next = next;
    req->is_hurried = false;
    req->task.run = run_on_worker;
    if (on_worker || req->patron) {
        req->suspended = true;
        req->queued_at = clock_now();
        workers_submit(req->service->workers, &req->tenant->tasks, &req->task);
    } else {
        http_loop_resume(&req->suspension);
    }
}

void request_continue_here(struct request *req, stage_fn *next) {
    req->is_hurried = true;
    if (next(req)) request_continue(req, NULL, false);
}

bool request_then(struct request *req, stage_fn *next, bool slow) {
    if (!slow || request_may_block(req)) return next(req);
    struct backlog ahead = workers_backlog(req->service->workers, &req->tenant->tasks);
    if (!req->admitted &&
        !backlog_admits(ahead, req->service->config.max_queue_wait, "parsing and planning", &req->err))
        return true;
    request_suspend(req);
    request_continue(req, next, true);
    return false;
}

bool request_start_over(struct request *req) {
    request_release_state(req);
    req->queued_at = clock_now();
    if (!request_goes_on(req)) return true;
    request_suspend(req);
    request_continue(req, req->route->handle, true);
    return false;
}

bool request_commit(struct request *req, struct binding *bindings, size_t count) {
    if (req->patron && request_give_up_if_left(req)) return false;
    bool ok = clock_now() <= req->deadline
                  ? session_commit(req->session, bindings, count, &req->err)
                  : error_set(&req->err, ERR_TIMEOUT, "the request ran past its timeout, and stored nothing");
    if (ok) request_end_turn(req);
    return ok;
}
