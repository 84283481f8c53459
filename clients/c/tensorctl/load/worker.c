#include "clients/c/tensorctl/load/worker.h"

#include "clients/c/tensorctl/base/exit.h"
#include "proto/machine.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define BATCH_HEADER "Tensord-Batch-Size:"
enum { EVENTS_AT_ONCE = 64, BACKLOG_GROUPS = 100000 };

struct slot {
    CURL *curl;
    struct slot *next_idle;
    bool is_busy;
    double due_at;
    uint64_t batch_size;
    struct text ending; /* a refusal's body, or a stream's last line */
};

struct worker {
    const struct load *load;
    int index;
    pthread_t thread;
    CURLM *multi;
    int epoll, timer;
    double curl_wakes_at, timer_set_for;
    struct slot *slots, *idle;
    int slot_count, busy_count;
    uint64_t sent;
    double ended_at;
    struct tally tally;
};

static size_t take_header(char *line, size_t size, size_t count, void *context) {
    struct slot *slot = context;
    size_t length = size * count, name = strlen(BATCH_HEADER);
    if (length > name && line[length - 1] == '\n' && !strncasecmp(line, BATCH_HEADER, name)) {
        slot->batch_size = 0;
        for (size_t i = name + strspn(line + name, " \t"); line[i] >= '0' && line[i] <= '9'; i++)
            slot->batch_size = LESSER(slot->batch_size * 10 + (uint64_t)(line[i] - '0'), INT32_MAX);
    }
    return length;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context) {
    struct slot *slot = context;
    struct failure failure;
    if (reply_status(slot->curl) / 100 != 2)
        text_append(&slot->ending, bytes, LESSER(size * count, MAX_PROBLEM_BYTES - slot->ending.length));
    else if (reply_is_stream(slot->curl) &&
             !stream_take(&slot->ending, bytes, size * count, (struct listener){0}, &failure))
        fail_memory();
    return size * count;
}

static void open_slot(struct worker *w, struct slot *slot) {
    const struct load *load = w->load;
    CURL *curl = slot->curl = needed(curl_easy_init());
    if (client_configure(load->client, curl) || curl_easy_setopt(curl, CURLOPT_URL, load->request->url.data))
        fail_memory();
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, load->request->headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)load->body.length);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, load->body.data);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, slot);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, slot);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, slot);
    slot->next_idle = w->idle;
    w->idle = slot;
}

static int watch(const struct worker *w, int descriptor, uint32_t events) {
    struct epoll_event event = {events, {.fd = descriptor}};
    return epoll_ctl(w->epoll, EPOLL_CTL_ADD, descriptor, &event) &&
           (errno != EEXIST || epoll_ctl(w->epoll, EPOLL_CTL_MOD, descriptor, &event));
}

static int watch_socket(CURL *curl, curl_socket_t socket, int what, void *context, void *socket_context) {
    (void)curl, (void)socket_context;
    struct worker *w = context;
    if (what == CURL_POLL_REMOVE) return epoll_ctl(w->epoll, EPOLL_CTL_DEL, socket, NULL), 0;
    return -watch(w, socket, (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0));
}

static int note_timeout(CURLM *multi, long milliseconds, void *context) {
    (void)multi;
    struct worker *w = context;
    w->curl_wakes_at = milliseconds < 0 ? INFINITY : clock_now() + (double)milliseconds / 1000;
    return 0;
}

struct worker *worker_create(const struct load *load, int index) {
    struct worker *w = needed(calloc(1, sizeof *w));
    w->load = load;
    w->index = index;
    w->curl_wakes_at = INFINITY;
    w->slot_count = (load->concurrency + index) / load->threads;
    w->slots = needed(calloc((size_t)w->slot_count, sizeof *w->slots));
    w->epoll = epoll_create1(EPOLL_CLOEXEC);
    w->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (watch(w, w->timer, EPOLLIN | EPOLLET) || watch(w, load->stop_descriptor, EPOLLIN))
        fail(STATUS_BROKEN, "cannot wait for events: %s", strerror(errno));
    w->multi = needed(curl_multi_init());
    curl_multi_setopt(w->multi, CURLMOPT_MAXCONNECTS, (long)w->slot_count);
    curl_multi_setopt(w->multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    curl_multi_setopt(w->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(w->multi, CURLMOPT_SOCKETDATA, w);
    curl_multi_setopt(w->multi, CURLMOPT_TIMERFUNCTION, note_timeout);
    curl_multi_setopt(w->multi, CURLMOPT_TIMERDATA, w);
    for (int i = 0; i < w->slot_count; i++) open_slot(w, &w->slots[i]);
    return w;
}

static double ends_at(const struct worker *w) {
    return w->load->starts_at + w->load->duration;
}

/* The threads take the evenly spaced arrivals in turn. A backlog is therefore only a count, and needs no
 * queue. */
static double arrival(const struct worker *w, uint64_t nth) {
    double offset = ((double)nth * w->load->threads + w->index) / w->load->rate;
    return offset < w->load->duration ? w->load->starts_at + offset : INFINITY;
}

/* INFINITY if none is to come. */
static double next_due(const struct worker *w, double now) {
    if (w->load->rate > 0) return arrival(w, w->sent);
    return now < ends_at(w) ? now : INFINITY;
}

static void check(CURLMcode result) {
    if (result) fail(STATUS_BROKEN, "libcurl failed: %s", curl_multi_strerror(result));
}

static void send_due(struct worker *w, double now) {
    for (double due_at; w->idle && (due_at = next_due(w, now)) <= now; w->sent++, w->busy_count++) {
        struct slot *slot = w->idle;
        w->idle = slot->next_idle;
        slot->is_busy = true;
        slot->due_at = due_at;
        slot->batch_size = slot->ending.length = 0;
        check(curl_multi_add_handle(w->multi, slot->curl));
    }
}

static bool has_succeeded(struct slot *slot, CURLcode result, struct failure *failure) {
    long status = reply_status(slot->curl);
    if (status >= 300) return failure_from_reply(failure, status, &slot->ending), false;
    if (result || status < 200) return failure_from_curl(failure, result, ""), false;
    return !reply_is_stream(slot->curl) || stream_conclude(&slot->ending, failure);
}

static void record(struct worker *w, struct slot *slot, CURLcode result) {
    struct failure failure;
    tally_add_latency(&w->tally, clock_now() - slot->due_at, 1);
    if (!has_succeeded(slot, result, &failure)) {
        tally_add_error(&w->tally, failure.code, 1);
        return;
    }
    w->tally.succeeded++;
    w->tally.batch_sum += slot->batch_size;
    w->tally.batch_count += slot->batch_size > 0;
}

/* Lets libcurl work on a socket, and takes back the slots whose requests ended. */
static void act(struct worker *w, curl_socket_t socket, int what) {
    int count;
    check(curl_multi_socket_action(w->multi, socket, what, &count));
    for (CURLMsg *message; (message = curl_multi_info_read(w->multi, &count)); w->busy_count--) {
        char *owner;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct slot *slot = (void *)owner;
        record(w, slot, message->data.result);
        check(curl_multi_remove_handle(w->multi, slot->curl));
        slot->is_busy = false;
        slot->next_idle = w->idle;
        w->idle = slot;
    }
}

/* epoll's own timeout is in milliseconds, which would be added to every latency of an open loop. */
static void set_timer(struct worker *w, double at) {
    if (at == w->timer_set_for) return;
    struct itimerspec when = {0};
    if (isfinite(at)) when.it_value = (struct timespec){(time_t)at, (long)((at - floor(at)) * 1e9)};
    timerfd_settime(w->timer, TFD_TIMER_ABSTIME, &when, NULL);
    w->timer_set_for = at;
}

/* Returns false on Ctrl-C. */
static bool serve_events(struct worker *w, double until) {
    struct epoll_event events[EVENTS_AT_ONCE];
    bool may_sleep = until > clock_now();
    if (may_sleep) set_timer(w, until);
    int count = epoll_wait(w->epoll, events, EVENTS_AT_ONCE, may_sleep ? -1 : 0);
    for (const struct epoll_event *event = events; event < events + GREATER(count, 0); event++) {
        if (event->data.fd == w->load->stop_descriptor) return false;
        if (event->data.fd == w->timer) {
            w->timer_set_for = NAN;
            continue;
        }
        act(w, event->data.fd,
            (event->events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                (event->events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
    }
    return true;
}

/* Leaving out the requests that were due but never sent would hide a stall, so each counts with its wait. */
static void abandon_backlog(struct worker *w, double now) {
    const struct load *load = w->load;
    double arrivals = ceil(fmin(now - load->starts_at, load->duration) * load->rate);
    uint64_t due = (uint64_t)fmax(ceil((arrivals - w->index) / load->threads), 0);
    while (due > w->sent && arrival(w, due - 1) > now) due--; /* rounding */
    if (due <= w->sent) return;
    w->tally.unfinished += due - w->sent;
    for (uint64_t group = CEIL_DIV(due - w->sent, BACKLOG_GROUPS); w->sent < due;) {
        uint64_t count = LESSER(group, due - w->sent);
        tally_add_latency(&w->tally, now - arrival(w, w->sent + count / 2), count);
        w->sent += count;
    }
}

static void abandon_busy(struct worker *w, double now) {
    for (struct slot *slot = w->slots; slot < w->slots + w->slot_count; slot++) {
        if (!slot->is_busy) continue;
        w->tally.unfinished++;
        tally_add_latency(&w->tally, now - slot->due_at, 1);
        check(curl_multi_remove_handle(w->multi, slot->curl));
    }
}

static void *work(void *context) {
    struct worker *w = context;
    bool is_sending = true;
    double until;
    do {
        double now = clock_now();
        if (is_sending) send_due(w, now);
        is_sending = now < ends_at(w);
        if (w->curl_wakes_at <= clock_now()) w->curl_wakes_at = INFINITY, act(w, CURL_SOCKET_TIMEOUT, 0);
        until = is_sending ? fmin(w->idle ? next_due(w, now) : INFINITY, ends_at(w)) : INFINITY;
    } while ((is_sending || w->busy_count) && serve_events(w, fmin(until, w->curl_wakes_at)));
    w->ended_at = clock_now();
    abandon_busy(w, w->ended_at);
    abandon_backlog(w, w->ended_at);
    return NULL;
}

void worker_start(struct worker *w) {
    int error = pthread_create(&w->thread, NULL, work, w);
    if (error) fail(STATUS_BROKEN, "cannot start a thread: %s", strerror(error));
}

double worker_finish(struct worker *w, struct tally *total) {
    pthread_join(w->thread, NULL);
    tally_merge(total, &w->tally);
    for (int i = 0; i < w->slot_count; i++) {
        curl_easy_cleanup(w->slots[i].curl);
        text_clear(&w->slots[i].ending);
    }
    curl_multi_cleanup(w->multi);
    close(w->timer);
    close(w->epoll);
    free(w->slots);
    double ended_at = w->ended_at;
    free(w);
    return ended_at;
}
