/* One of the back end's streams, and the batch that is on it. Threads: the scheduler's. */
#pragma once

#include "server/scheduler/batch.h"

struct stream {
    struct backend *backend;
    int index;
    /* Small batches allocate nothing, and those that the device replays find the same addresses each time. */
    struct standing_scratch {
        size_t bytes;
        void *address; /* the larger is allocated when it is first needed */
    } standing[2];
    void *own_scratch;  /* of a batch that fits neither */
    struct batch batch; /* without jobs while it is idle */
    struct run run;
    char *payloads[MOST_GATHERED];
    int next_step;
};

bool stream_init(struct stream *stream, struct backend *backend, int index, size_t memory_limit,
                 struct error *err);
void stream_clear(struct stream *stream);

/* Whatever the result, stream_finish must follow. */
bool stream_start(struct stream *stream, struct batch batch, struct error *err);

/* Polls, and submits a long plan's next slice. STREAM_DONE is for the whole plan. */
bool stream_advance(struct stream *stream, enum stream_state *state, struct error *err);

/* Gives each job its result, or the failure if there is one, and returns them. The stream is idle again. */
struct job *stream_finish(struct stream *stream, const struct error *failure);
