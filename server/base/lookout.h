/* One thread that keeps watch for all who wait long, so that none of them needs a thread of its own. It asks
 * each whether its wait is over: ten times a second, when a wait is due, and when it is alerted. */
#pragma once

#include "proto/base.h"

struct watch {
    struct watch *prev, *next;
    double due_at;
    /* Called with the lookout's lock held. Costly questions should be kept for its regular rounds. */
    bool (*is_over)(struct watch *, bool on_round);
    void (*end)(struct watch *); /* once that was true */
};

struct lookout;

/* NULL if the thread cannot be started. No watch may be left when it is destroyed. */
struct lookout *lookout_create(void);
void lookout_destroy(struct lookout *lookout);

/* The watch stays in place until it ends, which may be before this returns. Threads: any, as for the rest. */
void lookout_add(struct lookout *lookout, struct watch *watch);

/* Only for a watch whose is_over has not been true, and no longer can be. */
void lookout_remove(struct lookout *lookout, struct watch *watch);

/* Some wait may have come to an end. */
void lookout_alert(struct lookout *lookout);
