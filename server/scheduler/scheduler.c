#include "server/scheduler/scheduler.h"

#include "proto/machine.h"
#include "server/scheduler/stream.h"

#include <semaphore.h>
#include <utlist.h>

#define SWEEP_SECONDS 0.05
#define WATCH_SECONDS 100e-6

struct scheduler {
    struct backend *backend;
    struct scheduler_limits limits;
    struct histogram batch_sizes;
    _Atomic(struct job *) inbox; /* newest first */
    atomic_int admitted;
    atomic_bool asleep, signalled, refusing, stopping, loss_claimed, is_lost;
    struct error loss;
    sem_t alarm;
    pthread_t thread;
    bool started;

    /* The thread's own. */
    struct queue queue;
    struct stream streams[MAX_STREAMS];
    struct pending_batch *running[MAX_STREAMS];
    double next_sweep;
    bool is_watching; /* some job is not yet due */
};

static void wake(void *context) {
    struct scheduler *s = context;
    s->signalled = true;
    if (s->asleep && atomic_exchange(&s->asleep, false)) sem_post(&s->alarm);
}

static void complete(struct scheduler *s, struct job *job) {
    s->admitted--;
    job->key->tenant->jobs--;
    job->done(job);
}

void scheduler_submit(struct scheduler *s, struct job *job) {
    job->queued_at = job->started_at = job->ended_at = clock_now();
    s->admitted++;
    if (++job->key->tenant->jobs > s->limits.longest_queue && !job->is_promised) {
        error_format(job->err, ERR_OVERLOADED, "the queue is at its limit of %d requests; try again",
                     s->limits.longest_queue);
        complete(s, job);
        return;
    }
    struct job *newest = s->inbox;
    do job->next = newest;
    while (!atomic_compare_exchange_weak(&s->inbox, &newest, job));
    wake(s);
}

static bool admit_arrivals(struct scheduler *s) {
    struct job *arrivals = NULL, *job, *next;
    if (!s->inbox) return false;
    LL_FOREACH_SAFE (atomic_exchange(&s->inbox, NULL), job, next) LL_PREPEND(arrivals, job);
    LL_FOREACH_SAFE (arrivals, job, next) {
        bool queued = (job->is_promised || backlog_admits(queue_ahead_of(&s->queue, job),
                                                          s->limits.longest_wait, "the device", job->err)) &&
                      (queue_add(&s->queue, job) || error_no_memory(job->err));
        if (!queued) complete(s, job);
    }
    return true;
}

static void note_if_lost(struct scheduler *s, const struct error *failure) {
    if (failure->code != ERR_UNAVAILABLE || atomic_exchange(&s->loss_claimed, true)) return;
    s->loss = *failure;
    s->is_lost = true;
    scheduler_refuse(s);
}

static void complete_all(struct scheduler *s, struct job *jobs) {
    struct job *job, *next;
    LL_FOREACH_SAFE (jobs, job, next) complete(s, job);
}

static void finish_batch(struct scheduler *s, int index, const struct error *failure) {
    if (failure) note_if_lost(s, failure);
    struct job *jobs = stream_finish(&s->streams[index], failure);
    queue_note_end(&s->queue, s->running[index], jobs, !failure);
    queue_tidy(&s->queue, s->running[index], jobs->ended_at);
    s->queue.epoch++;
    complete_all(s, jobs);
}

static void start_batch(struct scheduler *s, int index, struct line *first, double now) {
    struct pending_batch *pending = first->pending;
    struct account *session = first->account;
    struct batch batch = batch_assemble(&s->queue, first);
    struct error err;
    for (const struct job *job = batch.refused; job; job = job->next) note_if_lost(s, job->err);
    if (batch.jobs) {
        queue_note_start(&s->queue, pending, session, batch.count);
        histogram_observe(&s->batch_sizes, 1, (unsigned long)batch.count);
        s->running[index] = pending;
        if (!stream_start(&s->streams[index], batch, &err)) finish_batch(s, index, &err);
    } else {
        queue_tidy(&s->queue, pending, now);
    }
    complete_all(s, batch.refused);
}

/* Returns whether the line's first job ended. */
static bool grant_to(struct scheduler *s, struct line *line) {
    struct job *job = line->jobs;
    struct error err;
    if (job->is_due && !job->is_due(job)) return s->is_watching = true, false;
    if (line->blocked_during == s->queue.epoch) return false;
    queue_lift_claim(&s->queue, line);
    enum reservation outcome = account_reserve(line->account, (struct charge){job->wanted}, &err);
    if (outcome == FITS_LATER) return queue_await_memory(&s->queue, line, job->wanted), false;
    if (outcome == NEVER_FITS) *job->err = err;
    queue_remove(&s->queue, line, job);
    complete(s, job);
    return true;
}

/* Jobs without a plan need no stream. Returns whether one ended. */
static bool grant_memory(struct scheduler *s, double now) {
    bool ended = false;
    s->is_watching = false;
    if (!s->queue.planless || s->refusing) return false;
    TABLE_FOREACH (entry, &s->queue.pending) {
        struct pending_batch *pending = pending_of(entry);
        struct line *line, *next;
        if (pending->key->ready) continue;
        DL_FOREACH_SAFE (pending->lines, line, next) ended |= grant_to(s, line);
        queue_tidy(&s->queue, pending, now);
    }
    return ended;
}

/* The first stream has the device's priority, so it is kept for short work. */
static enum stream_offer offer_of(const struct scheduler *s, int index) {
    int idle = 0;
    for (int i = 1; i < s->backend->streams; i++) idle += !s->streams[i].batch.jobs;
    if (!index && s->backend->streams > 1) return FOR_SHORT_WORK;
    return s->limits.among_tenants && idle == 1 ? FOR_TENANTS_WITHOUT_LONG_WORK : FOR_ANY_WORK;
}

static bool start_batches(struct scheduler *s, double now) {
    bool started = false;
    for (int i = 0; i < s->backend->streams && s->queue.count && !s->refusing; i++) {
        struct line *first = s->streams[i].batch.jobs ? NULL : queue_choose(&s->queue, offer_of(s, i), now);
        if (first) start_batch(s, i, first, now);
        started |= first != NULL;
    }
    return started;
}

/* Returns whether a stream ended or must be polled again. */
static bool advance_streams(struct scheduler *s) {
    bool active = false;
    for (int i = 0; i < s->backend->streams; i++) {
        struct error err;
        enum stream_state state = STREAM_DONE;
        if (!s->streams[i].batch.jobs) continue;
        bool ok = stream_advance(&s->streams[i], &state, &err);
        if (!ok || state == STREAM_DONE) finish_batch(s, i, ok ? NULL : &err);
        active |= !ok || state != STREAM_WILL_WAKE;
    }
    return active;
}

static bool should_drop(const struct scheduler *s, struct job *job, double now) {
    if (s->is_lost)
        *job->err = s->loss;
    else if (s->refusing)
        error_format(job->err, ERR_UNAVAILABLE, "the daemon is stopping");
    else if (now > job->deadline)
        error_format(job->err, ERR_TIMEOUT, "the request waited for the device past its timeout");
    else if (now - job->queued_at > SHORT_WAIT_SECONDS && job->abandoned && job->abandoned(job))
        error_format(job->err, ERR_UNAVAILABLE, CLIENT_LEFT);
    else
        return false;
    return true;
}

static void sweep_line(struct scheduler *s, struct line *line, double now) {
    struct job *job, *next;
    DL_FOREACH_SAFE (line->jobs, job, next) {
        if (!should_drop(s, job, now)) continue;
        queue_remove(&s->queue, line, job);
        complete(s, job);
    }
}

static void sweep(struct scheduler *s, double now) {
    s->next_sweep = now + SWEEP_SECONDS;
    s->queue.epoch++; /* deleted tensors free memory too */
    TABLE_FOREACH (entry, &s->queue.pending) {
        struct pending_batch *pending = pending_of(entry);
        struct line *line, *next;
        DL_FOREACH_SAFE (pending->lines, line, next) sweep_line(s, line, now);
        queue_tidy(&s->queue, pending, now);
    }
}

static void sleep_until_woken(struct scheduler *s, double now) {
    double seconds = s->queue.count ? LESSER(queue_next_due(&s->queue, now) - now, SWEEP_SECONDS) : 3600;
    if (s->is_watching) seconds = LESSER(seconds, WATCH_SECONDS);
    struct timespec until = clock_after(seconds);
    s->asleep = true;
    if (!s->signalled) sem_timedwait(&s->alarm, &until);
    s->asleep = false;
}

static void *schedule(void *context) {
    struct scheduler *s = context;
    double linger = machine_has_cores_to_spin() ? LINGER_SECONDS : 0, last_active = 0;
    for (;;) {
        if (s->signalled) s->signalled = false;
        if (s->stopping) return NULL;
        bool active = advance_streams(s);
        active |= admit_arrivals(s);
        double now = clock_now();
        if (s->queue.count && (now > s->next_sweep || s->refusing)) sweep(s, now);
        active |= grant_memory(s, now);
        active |= start_batches(s, now);
        if (active)
            last_active = now;
        else if (now - last_active >= linger)
            sleep_until_woken(s, now);
    }
}

struct scheduler *scheduler_create(struct backend *backend, struct scheduler_limits limits,
                                   struct error *err) {
    struct scheduler *s = host_zalloc(1, sizeof *s);
    if (!s) return (void)error_no_memory(err), NULL;
    s->backend = backend;
    s->limits = limits;
    s->queue = (struct queue){.largest_batch = limits.largest_batch, .epoch = 1};
    sem_init(&s->alarm, 0, 0);
    backend->wake = wake;
    backend->wake_context = s;
    bool ok = true;
    for (int i = 0; ok && i < backend->streams; i++)
        ok = stream_init(&s->streams[i], backend, i, limits.memory, err);
    s->started = ok && (!pthread_create(&s->thread, NULL, schedule, s) || error_no_memory(err));
    if (s->started) return s;
    scheduler_stop(s);
    scheduler_destroy(s);
    return NULL;
}

int scheduler_depth(const struct scheduler *s) {
    return s->admitted;
}

const struct histogram *scheduler_batch_sizes(const struct scheduler *s) {
    return &s->batch_sizes;
}

void scheduler_refuse(struct scheduler *s) {
    s->refusing = true;
    wake(s);
}

void scheduler_probe_device(struct scheduler *s) {
    struct error err;
    const struct backend_vtable *device = s->backend->vtable;
    void *address = NULL;
    if (!device->alloc(s->backend, 1, &address, &err) || !device->copy(s->backend, address, NULL, 0, 1, &err))
        note_if_lost(s, &err);
    if (address) device->free(s->backend, address);
}

const struct error *scheduler_lost(const struct scheduler *s) {
    return s->is_lost ? &s->loss : NULL;
}

void scheduler_stop(struct scheduler *s) {
    if (!s) return;
    s->stopping = true;
    wake(s);
    if (s->started) pthread_join(s->thread, NULL);
    for (int i = 0; i < MAX_STREAMS; i++) stream_clear(&s->streams[i]);
    queue_clear(&s->queue);
}

void scheduler_destroy(struct scheduler *s) {
    free(s);
}
