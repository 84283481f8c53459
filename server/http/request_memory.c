/* Device memory for the tensors that a request is about to fill. It reserves for all of them at once, and
 * waits for that in the scheduler's queue, where it holds no thread. It can wait there for other requests
 * too. */
#include "server/http/request.h"

#include <assert.h>

struct wait {
    struct request *req;
    size_t bytes;
    bool (*holds)(void *);
    bool ends_on_worker;
    struct job job;
};

struct account *request_account(const struct request *req) {
    return req->session ? req->session->account : req->tenant->sessions.account;
}

static struct purse *purse_of(struct request *req) {
    req->purse.account = request_account(req);
    return &req->purse;
}

static struct wait *wait_of(struct job *job) {
    return CONTAINER_OF(job, struct wait, job);
}

static bool wait_abandoned(struct job *job) {
    return request_abandoned(wait_of(job)->req);
}

static bool wait_is_due(struct job *job) {
    return wait_of(job)->holds(job->key->operands[0]);
}

static void wait_done(struct job *job) {
    struct request *req = wait_of(job)->req;
    bool granted = !req->err.code;
    if (granted) purse_of(req)->reserved += job->wanted;
    request_continue(req, granted ? req->next : NULL, granted && wait_of(job)->ends_on_worker);
}

static bool await(struct wait wanted, void *context, stage_fn *next) {
    struct request *req = wanted.req;
    size_t key_bytes = sizeof(struct job_key) + sizeof context;
    struct wait *wait = request_array(req, 1, sizeof *wait);
    struct job_key *key = wait ? request_array(req, 1, key_bytes) : NULL;
    if (!key) return true;
    key->tenant = account_tenant(request_account(req));
    key->operands[0] = context;
    *wait = wanted;
    wait->job = (struct job){.key = key,
                             .key_bytes = key_bytes,
                             .account = request_account(req),
                             .wanted = wanted.bytes,
                             .is_due = wanted.holds ? wait_is_due : NULL,
                             .is_promised = req->patron,
                             .deadline = req->deadline,
                             .abandoned = wait_abandoned,
                             .done = wait_done,
                             .err = &req->err};
    req->next = next;
    request_suspend(req);
    scheduler_submit(req->service->scheduler, &wait->job);
    return false;
}

bool request_then_when(struct request *req, bool (*holds)(void *), void *context, stage_fn *next, bool slow) {
    return await((struct wait){req, .holds = holds, .ends_on_worker = slow}, context, next);
}

bool request_then_with_memory(struct request *req, size_t bytes, stage_fn *next) {
    struct error refusal;
    req->admitted = true;
    switch (account_reserve(request_account(req), (struct charge){bytes}, &refusal)) {
    case RESERVED: purse_of(req)->reserved += bytes; return next(req);
    case FITS_LATER: return await((struct wait){req, bytes, .ends_on_worker = true}, NULL, next);
    default: req->err = refusal; return true;
    }
}

bool request_check_memory(struct request *req, size_t bytes) {
    struct error refusal;
    enum reservation outcome = account_reserve(request_account(req), (struct charge){bytes}, &refusal);
    if (outcome == RESERVED) account_refund(request_account(req), (struct charge){bytes});
    if (outcome == NEVER_FITS) req->err = refusal;
    return outcome != NEVER_FITS;
}

struct tensor *request_create_tensor(struct request *req, const struct tensor_type *type) {
    assert(req->purse.reserved >= tensor_type_bytes(type));
    req->purse.reserved -= tensor_type_bytes(type);
    return tensor_create_reserved(request_account(req), type, &req->err);
}

struct tensor *request_extend_tensor(struct request *req, struct tensor *old,
                                     const struct tensor_type *longer, size_t wanted_room) {
    return tensor_extend(old, purse_of(req), longer, wanted_room, request_may_block(req), &req->err);
}

bool request_then_extend_again(struct request *req, stage_fn *again) {
    if (req->err.code) return true;
    return req->purse.lacking ? request_then_with_memory(req, req->purse.lacking, again)
                              : request_then(req, again, true);
}
