#include "server/scheduler/batch.h"

#include <utlist.h>

/* What some of a line's first jobs need in order to join a batch. */
struct entry {
    int64_t count;
    struct charge charge;
    enum reservation outcome;
    struct error refusal;
};

/* Reserves for at most that many, and for fewer until they fit. Jobs that keep results differ in what they
 * need, so they come one at a time. */
static void reserve(struct entry *entry, const struct batch *batch, const struct line *line, int64_t most) {
    const struct plan *plan = &line->pending->key->ready->plan;
    size_t held = job_working_bytes(line->jobs, batch->count);
    for (entry->count = plan->kept_count ? 1 : LESSER(most, line->count);;
         entry->count = entry->count * 3 / 4) {
        entry->charge =
            (struct charge){job_unmade_bytes(line->jobs),
                            job_working_bytes(line->jobs, batch->count + entry->count) - held, held};
        entry->outcome = account_reserve(line->account, entry->charge, &entry->refusal);
        if (entry->outcome == RESERVED || entry->count == 1) return;
    }
}

static void move_first(struct queue *queue, struct line *line, struct job **list) {
    struct job *job = line->jobs;
    queue_remove(queue, line, job);
    DL_APPEND(*list, job);
}

/* The line goes to the back, or is gone if it has no more jobs. */
static void admit(struct queue *queue, struct batch *batch, struct line *line, const struct entry *entry) {
    DL_DELETE(line->pending->lines, line);
    DL_APPEND(line->pending->lines, line);
    if (!job_make_kept(line->jobs)) {
        account_refund(line->account, (struct charge){.working = entry->charge.working});
        move_first(queue, line, &batch->refused);
        return;
    }
    line->jobs->working = entry->charge.working;
    batch->count += entry->count;
    for (int64_t i = 0; i < entry->count; i++) move_first(queue, line, &batch->jobs);
}

/* A line that lacks memory keeps its place, and waits or fails in its own turn. */
static void fill(struct queue *queue, struct batch *batch, struct pending_batch *pending, int64_t limit) {
    struct line *left_out = NULL;
    int64_t left_out_count = 0;
    for (struct line *line; batch->count < limit && (line = pending->lines);) {
        struct entry entry;
        if (!line->lacking)
            reserve(&entry, batch, line,
                    CEIL_DIV(limit - batch->count, pending->line_count - left_out_count));
        if (!line->lacking && entry.outcome == RESERVED) {
            admit(queue, batch, line, &entry);
            continue;
        }
        DL_DELETE(pending->lines, line);
        DL_APPEND(left_out, line);
        left_out_count++;
    }
    DL_CONCAT(left_out, pending->lines);
    pending->lines = left_out;
}

struct batch batch_assemble(struct queue *queue, struct line *first) {
    struct pending_batch *pending = first->pending;
    int64_t limit = queue_batch_size(queue, pending);
    struct batch batch = {0};
    struct entry entry;
    queue_lift_claim(queue, first);
    reserve(&entry, &batch, first, CEIL_DIV(limit, pending->line_count));
    switch (entry.outcome) {
    case RESERVED:
        admit(queue, &batch, first, &entry);
        fill(queue, &batch, pending, limit);
        break;
    case FITS_LATER: queue_await_memory(queue, first, entry.charge.lasting + entry.charge.working); break;
    case NEVER_FITS:
        *first->jobs->err = entry.refusal;
        move_first(queue, first, &batch.refused);
        break;
    }
    return batch;
}

void batch_refund(const struct batch *batch) {
    for (const struct job *job = batch->jobs; job; job = job->next)
        if (job->working) account_refund(job->account, (struct charge){.working = job->working});
}
