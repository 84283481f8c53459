/* Transforms through cuFFT, which is loaded on first use. All need the context current. */
#pragma once

#include "kernels/cache.h"
#include "kernels/cuda/driver.h"
#include "kernels/routines/fourier.h"

struct fft {
    pthread_mutex_t lock; /* for loading */
    bool was_tried;
    struct cufft_library *library; /* NULL if it did not load */
    struct cache plans;
    /* Those that a CUDA graph may replay, which stay for good. Threads: the scheduler's. */
    struct fft_plan *recorded;
    size_t recorded_bytes;
};

/* It is compared as bytes, so it has no padding. */
struct fft_problem {
    int64_t rank, lengths[MOST_FOURIER_AXES];
    int64_t count;
    int64_t kind, doubles;
};

void fft_init(struct fft *fft);
void fft_close(struct fft *fft);

/* Whether its plan would be small, since no session is charged for that. Only such may be planned. */
bool fft_is_modest(const struct fft_problem *problem);

/* These two may take long. Threads: any but the scheduler's. */
const char *fft_missing(struct fft *fft); /* what is lacking, or NULL */
/* Makes a plan and remembers it. Returns the bytes of its workspace, or -1 and the reason. */
int64_t fft_plan(struct fft *fft, const struct fft_problem *problem, struct error *err);

/* The same for a plan that is remembered, and otherwise -1. Threads: any. */
int64_t fft_planned(struct fft *fft, const struct fft_problem *problem);

struct fft_addresses {
    void *in, *out, *workspace;
    size_t room; /* in the workspace */
};

/* The problem has been planned. On a stream that is being recorded it may refuse, and the work must then be
 * launched without a graph. Threads: the scheduler's. */
bool fft_launch(struct fft *fft, const struct fft_problem *problem, struct fft_addresses at, CUstream stream,
                struct error *err);
