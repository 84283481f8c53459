/* A stream with its staging, which runs one batch at a time. Threads: one at a time, with the context
 * current. */
#pragma once

#include "kernels/cuda/aside.h"
#include "kernels/cuda/replay.h"
#include "kernels/cuda/routines.h"

struct cuda_stream {
    CUstream handle;
    CUevent done;
    CUevent timers[2]; /* around what was last launched, in a run that is timed */
    char *staging;     /* pinned, and at the same address on the device */
    char *mirror;      /* on the device, and followed there by cuBLASLt's workspace */
    CUdeviceptr tickets;
    struct libraries *libraries;
    struct replays *replays;
    struct launch launch;
    struct aside aside;
    int first, step, end; /* the steps that were submitted, and the first that is not wholly launched yet */
    int timed_step;       /* that the timers stand around, or -1 */
};

struct prepared_plan {
    /* For IN and OUT: the elements of one request that kernels would move if they used the staging in place.
     */
    double traffic[REGION_SCRATCH];
    int count;
    struct bound_step steps[];
};

/* Close it whatever the result. A zeroed one may be closed too. */
CUresult cuda_stream_open(struct cuda_stream *stream, CUstream handle, struct libraries *libraries,
                          struct replays *replays);
void cuda_stream_close(struct cuda_stream *stream);

void cuda_stream_measure_traffic(struct prepared_plan *prepared, const struct plan *plan);

/* As the back end's slots of these names. */
bool cuda_stream_submit(struct cuda_stream *stream, const struct run *run, int first, int end,
                        struct error *err);
bool cuda_stream_poll(struct cuda_stream *stream, enum stream_state *state, struct error *err);
