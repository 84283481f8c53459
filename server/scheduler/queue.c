#include "server/scheduler/queue.h"

#include <math.h>
#include <string.h>
#include <utlist.h>

#define SHORT_SECONDS 500e-6

/* About how long a batch's replies take to go out, and its clients' next requests to come in. */
#define TURNAROUND_SECONDS 400e-6
#define LONGEST_PATIENCE_SECONDS 0.005
#define SOON_ENOUGH 0.8 /* of the patience, since the turnaround is a mean */

/* With two, one batch is assembled while the other runs. More would only make them smaller. */
enum { MOST_BATCHES_IN_FLIGHT = 2 };

enum { MANY_STEPS = 16 };

static bool is_short(const struct job_key *key) {
    return cost_seconds(key->ready->plan.cost, 1) <= SHORT_SECONDS;
}

/* The work that each batch repeats whatever its size, such as reading weights. Launches are left out, since
 * those of two batches overlap. */
static double shared_seconds(const struct ready_plan *ready) {
    return ready->plan.cost.fixed - ready->plan.steps.count / ready->backend->speed.launches;
}

/* Whether so few jobs do better to wait for others than to pay for the shared work by themselves. */
static bool wants_company(const struct queue *queue, const struct job_key *key, int64_t count) {
    double shared = shared_seconds(key->ready);
    return shared > TURNAROUND_SECONDS && count < queue_batch_limit(queue, key) &&
           (double)count * key->ready->plan.cost.each < 2 * shared;
}

/* Where launches are many and the device replays them, batches keep to a few sizes. The latest jobs are left
 * for the next batch, so no row is padding. That would not pay where the next must repeat much work. */
int64_t queue_batch_size(const struct queue *queue, const struct pending_batch *pending) {
    const struct job_key *key = pending->key;
    int64_t count = pending->count, limit = queue_batch_limit(queue, key);
    if (count >= limit) return limit;
    bool rounds = key->ready->backend->replays && key->ready->plan.steps.count >= MANY_STEPS &&
                  !wants_company(queue, key, count);
    return rounds ? count - count % batch_grain(count) : count;
}

/* Brings its session's backlog up to date. Lines share their batches, so each counts its fraction of full
 * ones, and the first adds what the last batch lacks. */
static void recount(const struct queue *queue, struct line *line) {
    const struct pending_batch *pending = line->pending;
    const struct job_key *key = pending->key;
    if (!key->ready || is_short(key)) return;
    struct account *session = line->account;
    struct cost cost = key->ready->plan.cost;
    int64_t limit = queue_batch_limit(queue, key);
    int64_t unfilled = line == pending->lines ? ROUND_UP(pending->count, limit) - pending->count : 0;
    double requests = (double)line->count, batches = (double)(line->count + unfilled) / (double)limit;
    if (session->backlog.requests) DL_DELETE2(key->tenant->busy, session, previous_busy, next_busy);
    backlog_add(&session->backlog, line->backlog, -1);
    line->backlog = (struct backlog){requests, pending->pace * (batches * cost.fixed + requests * cost.each)};
    backlog_add(&session->backlog, line->backlog, 1);
    if (session->backlog.requests)
        DL_APPEND2(key->tenant->busy, session, previous_busy, next_busy);
    else
        session->backlog.seconds = 0; /* whatever rounding has left */
}

static void recount_all(const struct queue *queue, const struct pending_batch *pending) {
    for (struct line *line = pending->lines; line; line = line->next) recount(queue, line);
}

/* Sessions take turns, so another gets as much time as this one's backlog takes, and one request more. */
struct backlog queue_ahead_of(const struct queue *queue, const struct job *job) {
    struct backlog ahead = {0};
    if (queue->count < ALWAYS_ADMITTED || !job->key->ready || is_short(job->key)) return ahead;
    const struct account *own = job->account;
    for (const struct account *other = job->key->tenant->busy; other; other = other->next_busy)
        backlog_add(&ahead, other->backlog,
                    LESSER(own->backlog.seconds / other->backlog.seconds + 1 / other->backlog.requests, 1));
    return ahead;
}

static void renew_claim(const struct queue *queue) {
    if (queue->lacking) account_claim(queue->lacking->account, queue->lacking->lacking);
}

void queue_await_memory(struct queue *queue, struct line *line, size_t bytes) {
    if (!line->lacking) DL_APPEND2(queue->lacking, line, previous_lacking, next_lacking);
    line->lacking = bytes;
    line->blocked_during = queue->epoch;
    renew_claim(queue);
}

void queue_lift_claim(const struct queue *queue, const struct line *line) {
    if (line == queue->lacking) account_claim(line->account, 0);
}

static void stop_awaiting_memory(struct queue *queue, struct line *line) {
    queue_lift_claim(queue, line);
    DL_DELETE2(queue->lacking, line, previous_lacking, next_lacking);
    line->lacking = 0;
    renew_claim(queue);
    queue->epoch++;
}

static struct pending_batch *find_pending(struct queue *queue, const struct job *job) {
    struct table_entry *entry = table_find(&queue->pending, job->key, job->key_bytes);
    if (entry) return pending_of(entry);
    struct pending_batch *pending = host_zalloc(1, sizeof *pending + job->key_bytes);
    if (!pending) return NULL;
    pending->pace = 1;
    pending->key = memcpy(pending + 1, job->key, job->key_bytes);
    if (table_add(&queue->pending, &pending->entry, pending->key, job->key_bytes)) return pending;
    return free(pending), NULL;
}

static struct line *find_line(const struct queue *queue, struct pending_batch *pending,
                              struct account *session) {
    struct line *line;
    LL_SEARCH_SCALAR2(session->lines, line, pending, pending, next_own);
    if (line || !(line = host_alloc(sizeof *line))) return line;
    *line = (struct line){pending, session};
    DL_PREPEND2(session->lines, line, previous_own, next_own);
    DL_APPEND(pending->lines, line);
    pending->line_count++;
    /* Time spent idle earns no credit. */
    struct account *tenant = pending->key->tenant;
    tenant->served = GREATER(tenant->served, queue->tenant_clock);
    session->share = GREATER(session->share, queue->session_clock);
    return line;
}

static void count_job(struct queue *queue, struct line *line, int change) {
    struct pending_batch *pending = line->pending;
    line->count += change;
    pending->count += change;
    queue->count += change;
    if (!pending->key->ready) queue->planless += change;
    if (!line->count) {
        DL_DELETE(pending->lines, line);
        DL_DELETE2(line->account->lines, line, previous_own, next_own);
        pending->line_count--;
    }
    recount(queue, line);
    if (pending->lines && pending->lines != line) recount(queue, pending->lines);
    if (!line->count) free(line);
}

/* Takes the time by which the last batch's clients were back, or were given up on. All would take longer. */
static void learn_turnaround(struct pending_batch *pending, double now) {
    pending->turnaround =
        backlog_learn(pending->turnaround, (now - pending->answered_at) / pending->answered_share);
}

bool queue_add(struct queue *queue, struct job *job) {
    struct pending_batch *pending = find_pending(queue, job);
    if (!pending) return false;
    struct line *line = find_line(queue, pending, job->account);
    if (!line) return queue_tidy(queue, pending, job->queued_at), false;
    DL_APPEND(line->jobs, job);
    if (pending->absent && job->queued_at > pending->answered_at && !--pending->absent)
        learn_turnaround(pending, job->queued_at);
    count_job(queue, line, 1);
    return true;
}

void queue_remove(struct queue *queue, struct line *line, struct job *job) {
    if (job == line->jobs && line->lacking) stop_awaiting_memory(queue, line);
    DL_DELETE(line->jobs, job);
    count_job(queue, line, -1);
}

void queue_tidy(struct queue *queue, struct pending_batch *pending, double now) {
    if (pending->count || pending->in_flight || now < pending->expected_until) return;
    table_remove(&queue->pending, &pending->entry);
    free(pending);
}

void queue_clear(struct queue *queue) {
    TABLE_FOREACH (entry, &queue->pending) queue_tidy(queue, pending_of(entry), INFINITY);
}

static bool is_due(const struct queue *queue, const struct pending_batch *pending, double now) {
    if (pending->key->most_together == 1) return true;
    if (!wants_company(queue, pending->key, pending->count))
        return pending->in_flight < MOST_BATCHES_IN_FLIGHT;
    return !pending->in_flight && (pending->count >= pending->expected || now >= pending->expected_until);
}

static bool suits(const struct job_key *key, enum stream_offer offer) {
    return offer == FOR_ANY_WORK || is_short(key) ||
           (offer == FOR_TENANTS_WITHOUT_LONG_WORK && !key->tenant->long_batches);
}

static bool comes_before(const struct line *a, const struct line *b) {
    const struct account *first = a->pending->key->tenant, *second = b->pending->key->tenant;
    if (first != second) return first->served < second->served;
    if (a->account->share != b->account->share) return a->account->share < b->account->share;
    return a->jobs->queued_at < b->jobs->queued_at;
}

struct line *queue_choose(struct queue *queue, enum stream_offer offer, double now) {
    struct line *best = NULL;
    TABLE_FOREACH (entry, &queue->pending) {
        const struct pending_batch *pending = pending_of(entry);
        if (!pending->count || !pending->key->ready) continue;
        if (!suits(pending->key, offer) || !is_due(queue, pending, now)) continue;
        for (struct line *line = pending->lines; line; line = line->next)
            if (line->blocked_during != queue->epoch && (!best || comes_before(line, best))) best = line;
    }
    return best;
}

double queue_next_due(const struct queue *queue, double now) {
    double due = INFINITY;
    TABLE_FOREACH (entry, &queue->pending) {
        const struct pending_batch *pending = pending_of(entry);
        if (pending->count && pending->expected_until > now) due = LESSER(due, pending->expected_until);
    }
    return due;
}

void queue_note_start(struct queue *queue, struct pending_batch *pending, struct account *session,
                      int64_t batch) {
    struct account *tenant = pending->key->tenant;
    double seconds = cost_seconds(pending->key->ready->plan.cost, batch);
    queue->tenant_clock = tenant->served;
    queue->session_clock = session->share;
    tenant->served += seconds;
    session->share += seconds;
    tenant->long_batches += !is_short(pending->key);
    pending->in_flight++;
    recount_all(queue, pending); /* another line may be first now */
}

/* Batches overlap, so each answers only for the time since another ended. */
static void learn_pace(struct queue *queue, struct pending_batch *pending, const struct job *job) {
    double seconds = job->ended_at - GREATER(job->started_at, queue->long_work_ended_at);
    double estimate = cost_seconds(pending->key->ready->plan.cost, job->batch);
    pending->pace = backlog_learn(pending->pace, seconds / estimate);
    queue->long_work_ended_at = job->ended_at;
    recount_all(queue, pending);
}

/* Clients may ask again as soon as they are answered. If all would be back in less time than a second batch
 * costs, the next batch waits for them. Otherwise two even groups do better, each of which turns round while
 * the other runs. A lone client is all that is expected, so it never waits. */
static void expect_clients_back(struct pending_batch *pending, const struct job *job) {
    double patience = LESSER(pending->key->ready->plan.cost.fixed, LONGEST_PATIENCE_SECONDS);
    int64_t clients = pending->count + job->batch;
    if (pending->absent) learn_turnaround(pending, job->ended_at);
    pending->absent = job->batch;
    pending->answered_at = job->ended_at;
    pending->answered_share = (double)job->batch / (double)clients;
    pending->expected = pending->turnaround < patience * SOON_ENOUGH ? clients : clients / 2;
    pending->expected_until = job->ended_at + patience;
}

void queue_note_end(struct queue *queue, struct pending_batch *pending, const struct job *job, bool ran) {
    pending->in_flight--;
    if (!is_short(pending->key)) {
        pending->key->tenant->long_batches--;
        if (ran) learn_pace(queue, pending, job);
    }
    if (ran && wants_company(queue, pending->key, 1)) expect_clients_back(pending, job);
}
