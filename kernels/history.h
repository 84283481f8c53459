/* What a program's requests have shown of their operands: which lengths and scalars vary. A program that has
 * one shape is planned for that shape, and pays nothing for the others. Threads: any. */
#pragma once

#include "kernels/trace/state.h"

#include <pthread.h>
#include <stdatomic.h>

struct operand_history {
    atomic_uchar varying;  /* as a treatment's */
    atomic_uchar appended; /* those of them that the program itself changes */
    atomic_bool pinned;    /* some plan depended on its value */
    unsigned char changed, changes;
    bool is_seen;
    struct shape shape; /* when it was last seen */
    double number;
};

struct history {
    pthread_mutex_t lock; /* for what is not atomic */
    struct operand_history *operands;
    int count;
    _Atomic uint64_t last_lengths; /* a hash */
    atomic_int repeats, times_settled;
};

bool history_init(struct history *history, int operands, struct arena *arena);

/* The axes of that operand which this request leaves to data. */
unsigned history_varying(const struct history *history, const struct trace_request *request, int index);

/* From a request that found no plan, and then from the trace that was made for it. */
void history_note_miss(struct history *history, const struct operand *operands);
void history_note_trace(struct history *history, const struct trace *t);

/* From one that found a padded plan. Lengths that have stopped varying are planned for exactly again, if the
 * padding or its copies cost much. */
void history_note_padded(struct history *history, const struct trace_request *request, bool copies_much);
