/* Many short steps are bound by their launches. Once a stream has run the same steps a few times, for the
 * same batch size and on the same memory, they are recorded as a CUDA graph, and launched as one. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cache.h"
#include "kernels/cuda/driver.h"

enum { SIGHTING_SLOTS = 16384 };

struct replays {
    struct cache graphs;
    /* Of slices that have no graph, by their keys' hashes. Most are never seen again, so they own nothing. */
    struct sighting {
        uint16_t tag, count;
    } sightings[SIGHTING_SLOTS];
};

/* Some steps of a run, and how to launch them one by one. */
struct slice {
    const struct run *run;
    int first, end;
    CUstream stream;
    bool (*enqueue)(void *context, struct error *err);
    void *context; /* which stands for the memory that the launches use besides the run's */
};

void replays_init(struct replays *replays);
void replays_clear(struct replays *replays);

/* Puts the slice on its stream: through `enqueue`, or as the graph of what that did before. Threads: the
 * scheduler's. */
bool replay_or_enqueue(struct replays *replays, const struct slice *slice, struct error *err);

/* Drops the graphs of a plan that will not run again. Threads: any. */
void replays_forget(struct replays *replays, const void *prepared);
