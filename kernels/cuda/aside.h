/* Some libraries wait for the device in the middle of a call, for as long as it takes. Such a step is
 * launched *aside*, on a thread of its own, so that the scheduler goes on with the other streams. No graph
 * can hold it. Threads: the scheduler's. */
#pragma once

#include "kernels/cuda/launch.h"

struct aside {
    enum { ASIDE_IDLE, ASIDE_RUNNING, ASIDE_ENDED } state;
    pthread_t thread;
    atomic_bool has_returned;
    bool (*launch_step)(const struct launch *, const struct step *, struct error *);
    const struct launch *launch;
    const struct step *step;
    bool ok;
    struct error err;
};

/* The launch must stay as it is until the aside has ended, by when its work on the device has too. */
bool aside_begin(struct aside *aside,
                 bool (*launch_step)(const struct launch *, const struct step *, struct error *),
                 const struct launch *launch, const struct step *step, struct error *err);
bool aside_is_running(struct aside *aside);

/* Waits for it, gives its outcome, and makes it idle. That of an idle one means nothing. */
bool aside_collect(struct aside *aside, struct error *err);
