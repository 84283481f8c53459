/* One HTTP request, from its headers to the end of its reply.
 *
 * Its handling is a chain of stages. A stage runs on the connection's HTTP thread, or on a worker while the
 * connection is suspended. It returns true once the request has its reply or its error. It returns false if
 * it has handed the request on, and must not touch it after that.
 *
 * A request may be detached from its connection and go on. Workers then run what its HTTP thread would have.
 */
#pragma once

#include "proto/document.h"
#include "server/http/loop.h"
#include "server/service/service.h"

struct request;
typedef bool stage_fn(struct request *);

enum format {
    FORMAT_JSON,
    FORMAT_NPY,
    FORMAT_SAFETENSORS,
    FORMAT_NPZ,
    FORMAT_RAW,
    FORMAT_CSV,
    FORMAT_UNSTATED,
    FORMAT_UNKNOWN
};
extern const struct format_info { const char *name, *media_type; } format_table[FORMAT_UNSTATED];

/* How a stream's items are told apart. */
enum framing { FRAMING_LINES, FRAMING_EVENTS, FRAMING_NONE };
extern const char *const framing_types[FRAMING_NONE];

enum query_key {
    QUERY_FORMAT,
    QUERY_DTYPE,
    QUERY_SHAPE,
    QUERY_AS,
    QUERY_PROFILE,
    QUERY_WAIT,
    QUERY_SKIP,
    QUERY_KEYS
};

struct route {
    const char *method;
    /* In the path, {session} must exist and {new} need not; {tensor}, {program}, {job} and {op} become
     * `name`. */
    const char *path;
    stage_fn *handle; /* once the body has ended */
    unsigned query;   /* a bit for each key that it takes */
    /* Takes the body piece by piece, on the HTTP thread. Without it, the body gathers in `body`.
     * If it sets `next`, that stage runs, and may wait, before more of the body is taken. */
    bool (*receive)(struct request *, const char *bytes, size_t length);
    /* An upload's: what the head alone shows to be wrong, for a client that asks before it sends the body.
     * On such a route, ?format= is the body's and not the reply's. */
    bool (*check_upload)(struct request *);
    bool may_stream;
    bool is_public; /* it needs no key, and is served while the daemon starts and stops */
};

/* Stands in for the client of a detached request. */
struct patron {
    bool (*has_left)(struct patron *); /* Threads: any. It must be quick. */
    /* On a worker, once the request has let go of all that it held. Its error tells how it ended. */
    void (*end)(struct patron *, const struct request *);
};

#define QUICK_BYTES (32 * KIB) /* of text, beyond which reading or writing it belongs on a worker */

struct request {
    struct service *service;
    struct MHD_Connection *connection;
    struct connection *client;
    const char *method, *path; /* as they came */
    const char *host;          /* from the target if that is a whole URL, else from the header; or NULL */
    char id[MAX_LABEL + 1];
    const char *other_origin; /* of a page that --cors-origin lets in */
    struct tenant *tenant;
    const struct route *route;
    const char *name, *query[QUERY_KEYS];
    struct session *session; /* retained */
    enum format body_format, reply_format;
    enum framing framing; /* that the client would take, if the route may stream */
    bool takes_only_streams;
    int64_t declared_length; /* or -1 */
    struct text body;
    struct arena arena;
    size_t discarded; /* of the body, since it was refused */
    struct host_charge charged;
    size_t allowance; /* if set, the daemon made the request: it may take so much, and no tenant pays */
    struct meter meter;
    struct purse purse;
    double arrived_at, queued_at, deadline;
    double body_seconds_left; /* while it is paused */

    void *state; /* the handler's */
    void (*release_state)(void *);
    void (*amend_error)(struct request *); /* may add to the message, just before it is sent */
    stage_fn *next;
    struct suspension suspension;
    struct task task;
    struct turn turn;
    struct watch watch;
    bool (*wakes)(const struct request *); /* while it rests */
    struct patron *patron; /* once it is detached; it then has no connection, and nothing of its head */
    bool suspended, holds_turn, handling, body_paused;
    bool is_hurried;     /* its stage runs on a thread that is neither its own nor a worker */
    bool answered_early; /* its refusal is sent, and the rest of its body is being thrown away */
    bool admitted;       /* work has been spent on it, so a backlog for the workers no longer refuses it */

    struct error err; /* once it has a code, that is the reply */
    unsigned status;
    struct MHD_Response *response;
    bool has_last_headers;
    char allowed_methods[40]; /* for a 405 */
};

#define request_fail(req, ...) (error_format(&(req)->err, __VA_ARGS__), true)

const char *request_header(const struct request *req, const char *name);
bool request_has_media_type(const struct request *req, const char *type); /* formats.c */

/* Zeroed, from the request's arena. NULL with the error set. */
void *request_array(struct request *req, size_t count, size_t size);

/* Creates the handler's state, which is released when the reply has been sent or the client has gone. */
void *request_keep_state(struct request *req, size_t size, void (*release)(void *));
void request_release_state(struct request *req); /* sooner than that */

/* Lets go of all that it holds, as it ends. */
void request_clear(struct request *req);

/* Counts memory that the request holds against the daemon's limit, until it ends. */
bool request_charge(struct request *req, size_t bytes);
void request_refund(struct request *req, size_t bytes); /* sooner than that */

/* Adds to `body`, which may grow to `limit`. */
bool request_gather(struct request *req, const char *bytes, size_t length, size_t limit);

/* For parsers: what they take is charged to the request. */
struct meter *request_meter(struct request *req);

/* Whether a body of that declared length could be gathered. */
bool request_check_gathering(struct request *req, size_t limit);

/* False if `body` opens as a file that we know of but do not read. The error then says what it is. */
bool request_check_foreign(struct request *req);

/* The most bytes that reading `body` may go through, which is far more than its length if it is compressed.
 */
size_t request_body_weight(const struct request *req);

/* Parses text that the request owns, and charges for the tree. Clear the document whatever the result. */
bool request_parse(struct request *req, struct document *document, const char *text, size_t length);

/* Whether the client has hung up, or the patron has left or the session gone. Threads: any, while the request
 * is suspended. */
bool request_abandoned(const struct request *req);

/* The same, and true sets the error. A client is asked after only once it has waited more than a short time.
 */
bool request_give_up_if_left(struct request *req);

/* For long work to ask between its steps. False, with the error set, once the client has left, the request's
 * time is up, or the drain's is. */
bool request_goes_on(struct request *req);

/* A stage calls this before it publishes the request to another thread, which then calls request_continue. */
void request_suspend(struct request *req);
void request_continue(struct request *req, stage_fn *next, bool on_worker);

/* In place of that: runs the stage on the caller's thread, which must not block. */
void request_continue_here(struct request *req, stage_fn *next);

static inline bool request_may_block(const struct request *req) {
    return req->suspended && !req->is_hurried;
}

/* Ends a stage: `return request_then(req, next, slow)`. A slow stage goes to a worker. */
bool request_then(struct request *req, stage_fn *next, bool slow);

/* Ends a stage by dropping the handler's state and calling the handler again. It keeps the session's turn. */
bool request_start_over(struct request *req);

/* request_wait.c. Ends a stage. `next` runs once the request holds its session's turn. */
bool request_then_with_turn(struct request *req, stage_fn *next);

/* Passes the session's turn on, if the request holds it. */
void request_end_turn(struct request *req);

/* Ends a stage. `next` runs when `wakes` is true, at that time, or once the request would not go on: it must
 * find out which. `wakes` must be quick, and whoever makes it true should alert the service's lookout. */
bool request_rest(struct request *req, bool (*wakes)(const struct request *), double until, stage_fn *next);

/* detach.c. Parts the request from its connection and from the reply that it has made. Those go to a new
 * request, which is returned suspended: request_continue with no stage sends the reply. NULL with the error
 * set. */
struct request *request_detach(struct request *req, struct patron *patron);
void request_end_detached(struct request *req);

/* request_memory.c. Device memory is the session's, or without one the tenant's. */
struct account *request_account(const struct request *req);

/* Ends a stage. Reserves the bytes, first waiting for running work if that is in the way; after a wait,
 * `next` runs on a worker. What its tensors do not use goes back with the request's state. */
bool request_then_with_memory(struct request *req, size_t bytes, stage_fn *next);

/* Ends a stage. `next` runs once the condition holds, which the scheduler's thread tests, so it must be
 * quick. Waits with one context have one condition. */
bool request_then_when(struct request *req, bool (*holds)(void *), void *context, stage_fn *next, bool slow);

/* False if that many bytes would not fit even once running work has ended. Reserves nothing. */
bool request_check_memory(struct request *req, size_t bytes);

/* Out of what is reserved. Its elements are not set. NULL with the error set. */
struct tensor *request_create_tensor(struct request *req, const struct tensor_type *type);

/* tensor_extend, which blocks only on a worker. After NULL, end the stage with request_then_extend_again: it
 * reports the error, or runs `again` on a worker once there is memory. */
struct tensor *request_extend_tensor(struct request *req, struct tensor *old,
                                     const struct tensor_type *longer, size_t wanted_room);
bool request_then_extend_again(struct request *req, stage_fn *again);

/* The one point where a request that stores either does so or times out. Storing ends its turn. */
bool request_commit(struct request *req, struct binding *bindings, size_t count);

/* reply.c. Each returns true, to end a stage; if it fails, it sets the error instead. */
bool reply_take_text(struct request *req, unsigned status, const char *media_type, struct text *text);
bool reply_take_json_text(struct request *req, unsigned status, struct text *text);
bool reply_take_json(struct request *req, unsigned status, json_t *value);
bool reply_take_response(struct request *req, unsigned status, const char *media_type,
                         struct MHD_Response *response);
bool reply_no_content(struct request *req);
void reply_add_header(struct request *req, const char *name, const char *value);
void reply_add_last_headers(struct request *req); /* those of every reply, unless it has them */

/* An integer if the value is whole, so that 3600 does not read 3600.0. */
json_t *json_plain_number(double value);

/* Replaces any reply with the problem that `err` describes. */
void reply_with_error(struct request *req);

/* Its body and media type. It is written in place, since the error may be that there is no memory. */
struct error_body {
    const char *media_type;
    unsigned status;
    char text[2 * sizeof((struct error *)0)->message + 256];
};
void reply_describe_error(const struct request *req, struct error_body *body);
void reply_describe_problem(const struct error *err, struct error_body *body); /* as under /v1 */

/* early_reply.c. Sends the reply that reply_with_error has made while the body is still coming, and then
 * nothing more on that connection. */
void reply_send_early(struct request *req);
