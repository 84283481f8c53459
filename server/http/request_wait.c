/* Waits that can be long, and so are left to the lookout: for the session's turn, and for whatever a handler
 * names. */
#include "proto/machine.h"
#include "server/http/request.h"

static struct request *request_of(struct watch *watch) {
    return CONTAINER_OF(watch, struct request, watch);
}

static bool is_pointless(struct watch *watch, bool on_round) {
    const struct request *req = request_of(watch);
    return req->service->closing || clock_now() >= watch->due_at || (on_round && request_abandoned(req));
}

static bool has_rested(struct watch *watch, bool on_round) {
    const struct request *req = request_of(watch);
    return req->wakes(req) || is_pointless(watch, on_round);
}

static void wake(struct watch *watch) {
    request_continue(request_of(watch), request_of(watch)->next, false);
}

bool request_rest(struct request *req, bool (*wakes)(const struct request *), double until, stage_fn *next) {
    request_suspend(req);
    req->wakes = wakes;
    req->next = next;
    req->watch = (struct watch){.due_at = LESSER(until, req->deadline), has_rested, wake};
    lookout_add(req->service->lookout, &req->watch);
    return false;
}

static void take_turn(struct turn *turn) {
    struct request *req = CONTAINER_OF(turn, struct request, turn);
    lookout_remove(req->service->lookout, &req->watch);
    req->holds_turn = true;
    req->tenant->waiting_turns--;
    bool left = request_give_up_if_left(req); /* a long body may name a whole session's worth of tensors */
    request_continue(req, left ? NULL : req->next, !left && req->body.length > QUICK_BYTES);
}

static bool gives_up_turn(struct watch *watch, bool on_round) {
    struct request *req = request_of(watch);
    return is_pointless(watch, on_round) && session_withdraw_turn(req->session, &req->turn);
}

static void miss_turn(struct watch *watch) {
    struct request *req = request_of(watch);
    req->tenant->waiting_turns--;
    if (clock_now() >= req->deadline)
        error_format(&req->err, ERR_TIMEOUT,
                     "the request waited past its timeout for another to finish storing in the session");
    else
        error_format(&req->err, ERR_UNAVAILABLE,
                     req->service->closing ? "the daemon is stopping" : CLIENT_LEFT);
    request_continue(req, NULL, false);
}

/* A job has been accepted already. */
static bool may_wait_for_turn(struct request *req, struct backlog ahead) {
    const struct config *config = &req->service->config;
    if (!req->patron && !backlog_admits(ahead, config->max_queue_wait, "storing in this session", &req->err))
        return false;
    if (++req->tenant->waiting_turns <= config->max_queue || req->patron) return true;
    req->tenant->waiting_turns--;
    return error_set(&req->err, ERR_OVERLOADED,
                     "%d requests wait to store, which is the queue's limit; try again", config->max_queue);
}

bool request_then_with_turn(struct request *req, stage_fn *next) {
    struct backlog ahead;
    if (req->holds_turn || session_try_turn(req->session, &ahead)) return req->holds_turn = true, next(req);
    if (!may_wait_for_turn(req, ahead)) return true;
    req->queued_at = clock_now();
    request_suspend(req);
    req->next = next;
    req->turn.granted = take_turn;
    req->watch = (struct watch){.due_at = req->deadline, gives_up_turn, miss_turn};
    lookout_add(req->service->lookout, &req->watch);
    session_await_turn(req->session, &req->turn);
    return false;
}

void request_end_turn(struct request *req) {
    if (req->holds_turn) session_end_turn(req->session);
    req->holds_turn = false;
}
