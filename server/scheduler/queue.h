/* Waiting jobs, gathered by key and then by session, and the choice of what runs next. Threads: the
 * scheduler's. */
#pragma once

#include "server/scheduler/job.h"

/* One session's jobs of one key. It exists while there are any. */
struct line {
    struct pending_batch *pending;
    struct account *account;
    struct job *jobs; /* oldest first */
    int64_t count;
    struct backlog backlog;       /* its part of its session's */
    unsigned long blocked_during; /* the epoch in which its memory was taken, or 0 */
    size_t lacking;               /* the memory that its first job waits for, or 0 */
    struct line *prev, *next;     /* among its key's */
    struct line *previous_own, *next_own, *previous_lacking, *next_lacking;
};

struct pending_batch {
    struct table_entry entry;
    struct line *lines; /* the one that has gone longest without a place in a batch is first */
    int64_t line_count, count;
    double pace;   /* the time that its batches have taken, over their estimates */
    int in_flight; /* batches */
    /* Of its last batch: when it ended, its part of all known clients, and how many have not asked again. */
    double answered_at, answered_share;
    int64_t absent;
    double turnaround; /* the time that all clients would take to ask again */
    int64_t expected;  /* the count that its next batch waits for */
    double expected_until;
    struct job_key
        *key; /* a copy, in the same allocation; what it points to lasts only as long as its jobs */
};

struct queue {
    struct table pending;
    struct line *lacking;    /* those that wait for memory, oldest first; the first has the claim */
    int64_t count, planless; /* jobs, and those among them that only want memory */
    int64_t largest_batch;
    unsigned long epoch;                /* goes up whenever memory may have come free */
    double tenant_clock, session_clock; /* how much those who were last chosen had been served */
    double long_work_ended_at;
};

/* No job may be left. */
void queue_clear(struct queue *queue);

/* The long work of its tenant that would start before this job. Short work has a stream of its own, and a
 * full queue of it passes in a moment, so it neither counts nor meets any. */
struct backlog queue_ahead_of(const struct queue *queue, const struct job *job);

/* False if memory ran out. */
bool queue_add(struct queue *queue, struct job *job);

/* The line goes with its last job. */
void queue_remove(struct queue *queue, struct line *line, struct job *job);

/* Frees the pending batch if nothing of it waits, runs or is expected. */
void queue_tidy(struct queue *queue, struct pending_batch *pending, double now);

enum stream_offer {
    FOR_ANY_WORK,
    FOR_TENANTS_WITHOUT_LONG_WORK,
    FOR_SHORT_WORK
}; /* short work may take any */

/* Of the lines that may start, the one whose tenant, and then whose session, has had least of the device; or
 * NULL. */
struct line *queue_choose(struct queue *queue, enum stream_offer offer, double now);

/* The first time after `now` at which jobs stop waiting for company, or INFINITY. */
double queue_next_due(const struct queue *queue, double now);

/* A batch starts in the turn of one session, which is charged all its time. Were those who ride along charged
 * instead, a light session's turns would carry a heavy one past all others. */
void queue_note_start(struct queue *queue, struct pending_batch *pending, struct account *session,
                      int64_t batch);

/* Takes the first job of a batch that has ended, before any of them is done. */
void queue_note_end(struct queue *queue, struct pending_batch *pending, const struct job *job, bool ran);

/* A line whose first job does not fit yet joins those that wait for memory, or keeps its place there, and is
 * passed over until the next epoch. Before it tries again, it lifts the claim if that is its own. */
void queue_await_memory(struct queue *queue, struct line *line, size_t bytes);
void queue_lift_claim(const struct queue *queue, const struct line *line);

/* How many of the waiting jobs the next batch is to take. */
int64_t queue_batch_size(const struct queue *queue, const struct pending_batch *pending);

static inline int64_t queue_batch_limit(const struct queue *queue, const struct job_key *key) {
    return LESSER(queue->largest_batch, (int64_t)key->most_together);
}

static inline struct pending_batch *pending_of(struct table_entry *entry) {
    return CONTAINER_OF(entry, struct pending_batch, entry);
}
