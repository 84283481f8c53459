#include "server/scheduler/queue.h"

#include <string.h>
#include <utlist.h>

#define SHORT_SECONDS 500e-6

/* With two, one batch is assembled while the other runs. More would only make them smaller. */
enum { MOST_BATCHES_IN_FLIGHT = 2 };

static struct gathering *add_gathering(struct queue *queue, const struct job *job) {
    struct gathering *gathering = host_zalloc(1, sizeof *gathering + job->key_bytes);
    if (!gathering) return NULL;
    gathering->pace = 1;
    gathering->key = memcpy(gathering + 1, job->key, job->key_bytes);
    if (!table_add(&queue->gatherings, &gathering->entry, gathering->key, job->key_bytes))
        return free(gathering), NULL;
    /* Time spent idle earns no credit. */
    struct account *session = job->key->account, *tenant = account_tenant(session);
    tenant->served = GREATER(tenant->served, queue->tenant_clock);
    session->share = GREATER(session->share, queue->session_clock);
    return gathering;
}

bool queue_add(struct queue *queue, struct job *job) {
    struct table_entry *entry = table_find(&queue->gatherings, job->key, job->key_bytes);
    struct gathering *gathering = entry ? gathering_of(entry) : add_gathering(queue, job);
    if (!gathering) return false;
    DL_APPEND(gathering->jobs, job);
    gathering->count++;
    queue->count++;
    queue->planless += !job->key->ready;
    return true;
}

static bool is_short(const struct job_key *key) {
    return cost_seconds(key->ready->plan.cost, 1) <= SHORT_SECONDS;
}

/* What waits in a gathering, if that is long work of this tenant. */
static struct backlog backlog_of(const struct queue *queue, struct table_entry *entry,
                                 const struct account *tenant) {
    const struct gathering *gathering = gathering_of(entry);
    const struct job_key *key = gathering->key;
    if (!gathering->count || !key->ready || is_short(key) || account_tenant(key->account) != tenant)
        return (struct backlog){0};
    struct cost cost = key->ready->plan.cost;
    int64_t batches = CEIL_DIV(gathering->count, queue_batch_limit(queue, key));
    double requests = (double)gathering->count;
    return (struct backlog){requests,
                            gathering->pace * ((double)batches * cost.fixed + requests * cost.each)};
}

struct backlog queue_ahead_of(const struct queue *queue, const struct job *job) {
    struct backlog ahead = {0};
    if (queue->count < ALWAYS_ADMITTED || !job->key->ready || is_short(job->key)) return ahead;
    struct account *own = job->key->account, *tenant = account_tenant(own);
    own->backlog = ahead;
    TABLE_FOREACH (entry, &queue->gatherings)
        if (gathering_of(entry)->count) gathering_of(entry)->key->account->backlog = ahead;
    TABLE_FOREACH (entry, &queue->gatherings) {
        struct backlog part = backlog_of(queue, entry, tenant);
        if (part.requests) backlog_add(&gathering_of(entry)->key->account->backlog, part, 1);
    }
    /* Sessions take turns, so another gets as much time as this one's backlog takes, and one request more. */
    TABLE_FOREACH (entry, &queue->gatherings) {
        struct backlog part = backlog_of(queue, entry, tenant);
        if (!part.requests) continue;
        struct backlog session = gathering_of(entry)->key->account->backlog;
        backlog_add(&ahead, part, LESSER(own->backlog.seconds / session.seconds + 1 / session.requests, 1));
    }
    return ahead;
}

/* Batches overlap, so each answers only for the time since another ended. */
void queue_note_pace(struct queue *queue, struct gathering *gathering, const struct job *job) {
    if (is_short(gathering->key)) return;
    double seconds = job->ended_at - GREATER(job->started_at, queue->long_work_ended_at);
    double estimate = cost_seconds(gathering->key->ready->plan.cost, job->batch);
    gathering->pace = backlog_learn(gathering->pace, seconds / estimate);
    queue->long_work_ended_at = job->ended_at;
}

void queue_note_flight(struct gathering *gathering, int change) {
    gathering->in_flight += change;
    if (!is_short(gathering->key)) account_tenant(gathering->key->account)->long_batches += change;
}

static bool can_run(const struct queue *queue, const struct gathering *gathering, enum lane_offer offer) {
    const struct job_key *key = gathering->key;
    return key->ready && gathering->count && gathering->blocked_during != queue->epoch &&
           (key->most_together == 1 || gathering->in_flight < MOST_BATCHES_IN_FLIGHT) &&
           (offer == FOR_ANY_WORK || is_short(key) ||
            (offer == FOR_TENANTS_WITHOUT_LONG_WORK && !account_tenant(key->account)->long_batches));
}

static bool comes_before(const struct gathering *a, const struct gathering *b) {
    struct account *first = a->key->account, *second = b->key->account;
    if (account_tenant(first) != account_tenant(second))
        return account_tenant(first)->served < account_tenant(second)->served;
    return first != second ? first->share < second->share : a->jobs->queued_at < b->jobs->queued_at;
}

struct gathering *queue_choose(struct queue *queue, enum lane_offer offer) {
    struct gathering *best = NULL;
    TABLE_FOREACH (entry, &queue->gatherings) {
        struct gathering *gathering = gathering_of(entry);
        if (can_run(queue, gathering, offer) && (!best || comes_before(gathering, best))) best = gathering;
    }
    return best;
}

void queue_charge(struct queue *queue, const struct gathering *gathering, double seconds) {
    struct account *session = gathering->key->account, *tenant = account_tenant(session);
    queue->tenant_clock = tenant->served;
    queue->session_clock = session->share;
    tenant->served += seconds;
    session->share += seconds;
}

static void renew_claim(const struct queue *queue) {
    if (queue->memory_line) account_claim(queue->memory_line->key->account, queue->memory_line->lacking);
}

void queue_await_memory(struct queue *queue, struct gathering *gathering, size_t bytes) {
    if (!gathering->lacking) DL_APPEND(queue->memory_line, gathering);
    gathering->lacking = bytes;
    gathering->blocked_during = queue->epoch;
    renew_claim(queue);
}

void queue_lift_claim(const struct queue *queue, const struct gathering *gathering) {
    if (gathering == queue->memory_line) account_claim(gathering->key->account, 0);
}

static void leave_memory_line(struct queue *queue, struct gathering *gathering) {
    queue_lift_claim(queue, gathering);
    DL_DELETE(queue->memory_line, gathering);
    gathering->lacking = 0;
    renew_claim(queue);
    queue->epoch++;
}

void queue_remove(struct queue *queue, struct gathering *gathering, struct job *job) {
    if (job == gathering->jobs && gathering->lacking) leave_memory_line(queue, gathering);
    DL_DELETE(gathering->jobs, job);
    gathering->count--;
    queue->count--;
    queue->planless -= !job->key->ready;
}

void queue_tidy(struct queue *queue, struct gathering *gathering) {
    if (gathering->count || gathering->in_flight) return;
    table_remove(&queue->gatherings, &gathering->entry);
    free(gathering);
}
