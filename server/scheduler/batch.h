/* The jobs that are to run as one, taken from the lines of one key with the memory that they need. Threads:
 * the scheduler's. */
#pragma once

#include "server/scheduler/queue.h"

struct batch {
    struct job *jobs; /* NULL if none could start */
    int64_t count;
    struct job *refused; /* those that have left the queue with an error instead */
};

/* Begins with the line whose turn it is, and deals the other places out evenly. Each session pays for the
 * scratch that its jobs add and for the tensors that they keep, and one that cannot is left out. */
struct batch batch_assemble(struct queue *queue, struct line *first);

/* Gives back the working memory. */
void batch_refund(const struct batch *batch);
