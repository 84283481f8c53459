#include "server/http/feed.h"

#include "proto/machine.h"

#include <stdio.h>
#include <string.h>
#include <utlist.h>

#define MOST_UNSENT (64 * KIB) /* as charged; beyond it the program pauses */
#define BLOCK_BYTES (16 * KIB)
#define HANG_UP_CHECK_SECONDS 0.02 /* a program asks at every round, and the answer takes a system call */

/* What stands before an item's kind, between that and its value, and after the value. */
static const struct frame {
    const char *opening, *middle, *closing;
} frames[] = {[FRAMING_LINES] = {"{\"", "\":", "}\n"}, [FRAMING_EVENTS] = {"event: ", "\ndata: ", "\n\n"}};
enum { MOST_FRAME_BYTES = 32 };

/* Between two requests: the run, which is detached, and the reader, which has its connection. */
struct feed {
    struct patron patron;
    atomic_int references;
    struct service *service;
    struct tenant *tenant;
    double deadline;        /* the run's */
    struct feed_item *last; /* the run's too, until it ends */
    atomic_size_t unsent;

    pthread_mutex_t lock;   /* for what follows */
    struct request *reader; /* NULL once the connection has ended */
    bool reader_sleeps, has_hung_up, has_ended;
    double next_check;
    struct feed_item *items;
    size_t sent; /* of the first */

    /* How the run failed. It is written in place, since it may have run out of memory. */
    struct error err;
    struct feed_item failure;
    char failure_text[sizeof(struct error_body) + MOST_FRAME_BYTES];
};

static struct feed *feed_of(struct patron *patron) {
    return CONTAINER_OF(patron, struct feed, patron);
}

static void destroy_item(struct service *service, struct tenant *tenant, struct feed_item *item) {
    if (!item) return;
    host_share_refund(&service->tenants, tenant, item->charge);
    text_clear(&item->text);
    free(item);
}

void feed_item_destroy(struct request *req, struct feed_item *item) {
    destroy_item(req->service, req->tenant, item);
}

struct feed_item *feed_item_begin(struct request *req, const char *kind, size_t bytes) {
    struct feed_item *item = host_zalloc(1, sizeof *item);
    if (!item) return (void)error_no_memory(&req->err), NULL;
    if (!host_share_take(&req->service->tenants, req->tenant, &item->charge,
                         sizeof *item + MOST_FRAME_BYTES + bytes, &req->err))
        return free(item), NULL;
    text_put(&item->text, frames[req->framing].opening);
    text_put(&item->text, kind);
    text_put(&item->text, frames[req->framing].middle);
    return item;
}

bool feed_item_finish(struct request *req, struct feed_item *item) {
    text_put(&item->text, frames[req->framing].closing);
    return !item->text.failed || error_no_memory(&req->err);
}

static void drop_first_item(struct feed *feed) {
    struct feed_item *item = feed->items;
    DL_DELETE(feed->items, item);
    feed->sent = 0;
    feed->unsent -= item->charge.bytes;
    if (item != &feed->failure) destroy_item(feed->service, feed->tenant, item);
}

static void release(struct feed *feed) {
    if (--feed->references) return;
    while (feed->items) drop_first_item(feed);
    free(feed);
}

static size_t take_bytes_locked(struct feed *feed, char *out, size_t room) {
    size_t taken = 0;
    while (feed->items && taken < room) {
        const struct text *text = &feed->items->text;
        size_t length = LESSER(text->length - feed->sent, room - taken);
        memcpy(out + taken, text->data + feed->sent, length);
        taken += length;
        if ((feed->sent += length) == text->length) drop_first_item(feed);
    }
    return taken;
}

/* For the log and the metrics, since the client has had its 200. */
static void note_failure_locked(struct feed *feed) {
    feed->reader->err = feed->err;
    feed->reader->status = feed->has_hung_up ? STATUS_HUNG_UP : error_table[feed->err.code].status;
}

static ssize_t read_feed(void *context, uint64_t position, char *out, size_t room) {
    struct feed *feed = context;
    (void)position;
    pthread_mutex_lock(&feed->lock);
    struct request *reader = feed->reader;
    bool was_behind = feed->unsent > MOST_UNSENT;
    ssize_t taken = (ssize_t)take_bytes_locked(feed, out, room);
    bool has_caught_up = was_behind && feed->unsent <= MOST_UNSENT;
    if (feed->err.code && !feed->items) note_failure_locked(feed);
    if (taken) {
        connection_send_until(reader->client, feed->deadline);
    } else if (feed->has_ended) {
        taken = MHD_CONTENT_READER_END_OF_STREAM;
    } else {
        connection_enter(reader->client, BEING_SERVED, clock_now());
        http_loop_suspend(&reader->suspension, reader->connection);
        feed->reader_sleeps = true;
    }
    pthread_mutex_unlock(&feed->lock);
    if (has_caught_up) lookout_alert(feed->service->lookout);
    return taken;
}

static void lose_reader(void *state) {
    struct feed *feed = state;
    pthread_mutex_lock(&feed->lock);
    feed->reader = NULL;
    feed->has_hung_up = true;
    pthread_mutex_unlock(&feed->lock);
    release(feed);
}

static bool has_hung_up(struct patron *patron) {
    struct feed *feed = feed_of(patron);
    double now = clock_now();
    pthread_mutex_lock(&feed->lock);
    if (!feed->has_hung_up && now >= feed->next_check) {
        feed->has_hung_up = request_abandoned(feed->reader);
        feed->next_check = now + HANG_UP_CHECK_SECONDS;
    }
    bool has = feed->has_hung_up;
    pthread_mutex_unlock(&feed->lock);
    return has;
}

/* With the run's error, or its lack, the item is the last. */
static void add_item(struct feed *feed, struct feed_item *item, const struct error *outcome) {
    pthread_mutex_lock(&feed->lock);
    DL_APPEND(feed->items, item);
    feed->unsent += item->charge.bytes;
    if (outcome) feed->err = *outcome, feed->has_ended = true;
    struct request *sleeper = feed->reader_sleeps ? feed->reader : NULL;
    feed->reader_sleeps = false;
    pthread_mutex_unlock(&feed->lock);
    if (sleeper) http_loop_resume(&sleeper->suspension);
}

static struct feed_item *describe_failure(struct feed *feed, const struct request *run) {
    const struct frame *frame = &frames[run->framing];
    struct error_body problem;
    reply_describe_problem(&run->err, &problem);
    int length = snprintf(feed->failure_text, sizeof feed->failure_text, "%serror%s%.*s%s", frame->opening,
                          frame->middle, (int)strcspn(problem.text, "\n"), problem.text, frame->closing);
    feed->failure.text = (struct text){feed->failure_text, (size_t)length};
    return &feed->failure;
}

static void end(struct patron *patron, const struct request *run) {
    struct feed *feed = feed_of(patron);
    if (run->err.code) destroy_item(feed->service, feed->tenant, feed->last);
    add_item(feed, run->err.code ? describe_failure(feed, run) : feed->last, &run->err);
    release(feed);
}

/* The reader sleeps until the first item. */
static bool open_feed(struct request *req) {
    struct feed *feed = host_alloc(sizeof *feed);
    if (!feed) return error_no_memory(&req->err);
    *feed = (struct feed){
        {has_hung_up, end},   2, req->service, req->tenant, req->deadline, .lock = PTHREAD_MUTEX_INITIALIZER,
        .reader_sleeps = true};
    reply_take_response(
        req, MHD_HTTP_OK, framing_types[req->framing],
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_feed, feed, NULL));
    reply_add_header(req, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    reply_add_header(req, "X-Accel-Buffering", "no"); /* or nginx would hold the items back */
    if (!(feed->reader = request_detach(req, &feed->patron))) return free(feed), false;
    feed->reader->state = feed;
    feed->reader->release_state = lose_reader;
    return true;
}

static bool reader_keeps_up(const struct request *req) {
    return feed_of(req->patron)->unsent <= MOST_UNSENT;
}

bool feed_send(struct request *req, struct feed_item *item, stage_fn *next) {
    bool is_first = !req->patron;
    if (is_first && !open_feed(req)) return feed_item_destroy(req, item), true;
    add_item(feed_of(req->patron), item, NULL);
    if (!reader_keeps_up(req)) return request_rest(req, reader_keeps_up, req->deadline, next);
    if (!is_first) return next(req);
    request_continue_here(req, next); /* whoever ran this stage takes the request for a connection's */
    return false;
}

void feed_conclude(struct request *req, struct feed_item *item) {
    if (req->patron) {
        feed_of(req->patron)->last = item;
        return;
    }
    if (request_charge(req, item->text.length)) { /* it is the only one */
        reply_take_text(req, MHD_HTTP_OK, framing_types[req->framing], &item->text);
        item->text = (struct text){0};
    }
    feed_item_destroy(req, item);
}
