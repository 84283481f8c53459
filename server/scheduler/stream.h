/* One of the back end's streams, and the batch that is on it. Threads: the scheduler's. */
#pragma once

#include "server/scheduler/batch.h"

struct stream {
    struct backend *backend;
    int index;
    void *standing_scratch; /* so that small batches allocate nothing */
    struct batch batch;     /* without jobs while it is idle */
    struct run run;
    int next_step;
};

bool stream_init(struct stream *stream, struct backend *backend, int index, struct error *err);
void stream_clear(struct stream *stream);

/* Whatever the result, stream_finish must follow. */
bool stream_start(struct stream *stream, struct batch batch, struct error *err);

/* Polls, and submits a long plan's next slice. STREAM_DONE is for the whole plan. */
bool stream_advance(struct stream *stream, enum stream_state *state, struct error *err);

/* Gives each job its result, or the failure if there is one, and returns them. The stream is idle again. */
struct job *stream_finish(struct stream *stream, const struct error *failure);
