#include "server/http/dispatch.h"

#include "proto/machine.h"
#include "proto/npz.h"
#include "proto/safetensors.h"
#include "server/http/router.h"

/* Most clients read no reply until they have sent their body, so up to this much of a refused one is read
 * before the reply. A longer one is answered early, and its connection is not used again. */
#define MOST_UNANSWERED GIB

static void start_handling(struct dispatcher *dispatcher, struct request *req) {
    double now = clock_now();
    req->handling = true;
    dispatcher->handling++;
    if (req->service->closing) error_format(&req->err, ERR_UNAVAILABLE, "the daemon is stopping");
    req->deadline = now + req->service->config.request_timeout;
    req->body_seconds_left = req->client->deadline - now;
    connection_enter(req->client, BEING_SERVED, now);
}

static void stop_handling(struct dispatcher *dispatcher, struct request *req) {
    request_end_turn(req);
    dispatcher->handling -= req->handling;
    req->handling = false;
}

static void complete_reply(struct request *req) {
    if (req->err.code) {
        reply_with_error(req);
        request_release_state(req);
    }
    reply_add_last_headers(req);
}

static enum MHD_Result send_reply(struct dispatcher *dispatcher, struct request *req) {
    complete_reply(req); /* first, so that a failed append's room is free for the next in turn */
    stop_handling(dispatcher, req);
    connection_enter(req->client, SENDING_REPLY, clock_now());
    return req->response ? MHD_queue_response(req->connection, req->status, req->response) : MHD_NO;
}

/* Closing with bytes unread could cost the client its reply, so it has a request's timeout to stop sending.
 */
static enum MHD_Result discard_body(struct request *req, size_t length) {
    req->discarded += length;
    if (req->answered_early) return clock_now() < req->deadline && !req->service->draining ? MHD_YES : MHD_NO;
    if (GREATER((int64_t)req->discarded, req->declared_length) <= (int64_t)MOST_UNANSWERED) return MHD_YES;
    complete_reply(req);
    if (!req->response) return MHD_NO;
    reply_send_early(req);
    req->answered_early = true;
    req->deadline = clock_now() + req->service->config.request_timeout;
    return MHD_YES;
}

/* A connection counts for the first tenant whose key it shows. */
static bool take_seat(struct request *req) {
    struct connection *client = req->client;
    return client->seated || !req->tenant ||
           (client->seated = seats_take(&req->service->seats, &client->seat, req->tenant, &req->err));
}

static bool check_length(struct request *req) {
    size_t memory = req->service->config.memory_limit;
    size_t longest = GREATER(8 * memory, MAX_JSON_BODY); /* which would fit as the narrowest dtype */
    return req->declared_length <= (int64_t)longest ||
           error_set(&req->err, ERR_TOO_LARGE, "the body is past the memory limit of %zu bytes", memory);
}

static size_t longest_binary_call(const struct request *req) {
    return GREATER(req->service->config.memory_limit, MAX_JSON_BODY);
}

static bool check_unsent_body(struct request *req) {
    return req->route->check_upload ? req->route->check_upload(req)
                                    : request_check_gathering(req, longest_binary_call(req));
}

static enum MHD_Result begin_request(struct dispatcher *dispatcher, struct MHD_Connection *connection,
                                     const char *method, const char *path, void **slot) {
    struct connection *client = http_loop_connection(connection);
    struct request *req = client ? host_zalloc(1, sizeof *req) : NULL;
    if (!req) return MHD_NO;
    *slot = client; /* and not the request, whose place another may take */
    client->request = req;
    dispatcher->open_requests++;
    req->service = dispatcher->service;
    req->connection = connection;
    req->client = client;
    req->arrived_at = clock_now();
    connection_enter(client, READING_BODY, req->arrived_at);
    const char *length = request_header(req, MHD_HTTP_HEADER_CONTENT_LENGTH);
    req->declared_length = length ? strtoll(length, NULL, 10) : -1;
    journal_open(req, method, path);
    bool matched = router_match(req);
    bool client_asks = request_header(req, MHD_HTTP_HEADER_EXPECT);
    if (take_seat(req) && matched && check_length(req) && (!client_asks || check_unsent_body(req)))
        return MHD_YES;
    /* A reply now closes the connection, so it is only for a body that will then not be sent. */
    return client_asks ? send_reply(dispatcher, req) : discard_body(req, 0);
}

static bool gather_body(struct request *req, const char *bytes, size_t length) {
    const struct text *body = &req->body;
    bool binary = body->length < SAFETENSORS_PREFIX || safetensors_has_magic(body->data, body->length) ||
                  npz_has_magic(body->data, body->length);
    return request_gather(req, bytes, length, binary ? longest_binary_call(req) : MAX_JSON_BODY) ||
           (request_check_foreign(req), false); /* which is more to the point */
}

/* Runs the stage that `receive` asked for. The time that it takes is not the client's slowness. */
static void pause_body(struct dispatcher *dispatcher, struct request *req) {
    start_handling(dispatcher, req);
    req->body_paused = true;
    if (!req->err.code) req->next(req);
}

/* False if it is still suspended: libmicrohttpd goes on offering the chunks that it has already read. */
static bool resume_body(struct dispatcher *dispatcher, struct request *req) {
    if (MHD_get_connection_info(req->connection, MHD_CONNECTION_INFO_CONNECTION_SUSPENDED)->suspended)
        return false;
    double now = clock_now();
    connection_enter(req->client, READING_BODY, now);
    req->client->deadline = now + req->body_seconds_left;
    req->body_paused = req->suspended = false;
    req->next = NULL;
    stop_handling(dispatcher, req);
    if (req->err.code) request_release_state(req);
    return true;
}

static enum MHD_Result receive_body(struct dispatcher *dispatcher, struct request *req, const char *bytes,
                                    size_t length) {
    connection_credit(req->client, length);
    if (req->err.code) return discard_body(req, length);
    if (!length) return MHD_YES;
    if (!(req->route->receive ? req->route->receive : gather_body)(req, bytes, length)) {
        request_release_state(req); /* the rest of the body may be long in coming */
    } else if (req->next) {
        pause_body(dispatcher, req);
        if (!resume_body(dispatcher, req)) return MHD_YES;
    }
    return req->err.code ? discard_body(req, 0) : MHD_YES;
}

enum MHD_Result dispatch_request(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *bytes, size_t *length,
                                 void **slot) {
    struct dispatcher *dispatcher = context;
    (void)version;
    if (!*slot) return begin_request(dispatcher, connection, method, path, slot);
    struct request *req = ((struct connection *)*slot)->request;
    /* After a pause the library calls only if it has bytes to offer, so one that was taken is left with it.
     */
    size_t offered_again = req->body_paused;
    if (req->body_paused && !resume_body(dispatcher, req)) return MHD_YES;
    if (*length) {
        enum MHD_Result result =
            receive_body(dispatcher, req, bytes + offered_again, *length - offered_again);
        *length = req->body_paused;
        return result;
    }
    if (req->answered_early) return MHD_NO;
    if (!req->handling) {
        start_handling(dispatcher, req);
        req->next = req->err.code ? NULL : req->route->handle;
    }
    req->suspended = false;
    return req->next && !req->next(req) ? MHD_YES : send_reply(dispatcher, req);
}

void dispatch_completion(void *context, struct MHD_Connection *connection, void **slot,
                         enum MHD_RequestTerminationCode reason) {
    struct dispatcher *dispatcher = context;
    (void)connection;
    if (!*slot) return;
    struct request *req = ((struct connection *)*slot)->request;
    journal_close(req, reason == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    connection_enter(req->client, AWAITING_REQUEST, clock_now());
    stop_handling(dispatcher, req);
    request_clear(req);
    free(req);
    *slot = NULL;
    dispatcher->open_requests--;
}
