/* What a step needs to be put on a stream. Threads: the scheduler's, with the context current. */
#pragma once

#include "kernels/cuda/blas.h"
#include "kernels/cuda/dnn.h"
#include "kernels/cuda/fft.h"
#include "kernels/cuda/modules.h"
#include "kernels/cuda/solver.h"

#define PART_SECONDS 0.025

/* NVIDIA's libraries, as all streams share them. */
struct libraries {
    const struct target *target; /* the device that they serve */
    struct blas blas;
    struct dnn dnn;
    struct fft fft;
    struct solver solver;
};

/* Those of the back end whose target this is. It makes the context current. Threads: any. */
struct libraries *libraries_of(const struct target *target);

struct launch {
    const struct run *run;
    char *blocks[REGION_SCRATCH]; /* the block in which each of the first three regions is to be found */
    CUstream stream;
    struct libraries *libraries;
    void *library_workspace; /* the stream's own */
    uint32_t *tickets; /* its counters, by which blocks find the last to end; a kernel leaves them at 0 */
    /* The driver loads code only while the whole device is idle, and holds up every launch until then. So
     * that one request's new kernel does not stall all others behind a long step, such a step is launched in
     * parts. */
    int64_t part, parts;
    const struct bound_step *bound; /* of the step that is being launched */
    bool overlaps;                  /* its kernels may start early, as rows/overlap.cuh describes */
};

char *launch_address(const struct launch *launch, int buffer);
char *launch_argument(const struct launch *launch, const struct argument *argument);

/* Narrows `extent` to this part's share, which may be nothing, and returns where that starts. */
int64_t launch_share(const struct launch *launch, int64_t *extent, int64_t multiple);

bool launch_may_overlap(const struct launch *launch, const struct step *step);

bool launch_kernel(const struct launch *launch, const struct step *step, struct error *err);

struct grid {
    int64_t blocks; /* from 0 to INT32_MAX */
    int threads;
    size_t shared_bytes;
    bool takes_turn; /* the kernel calls take_turn, so it may overlap */
};

/* Launches the nth of the kernels that a routine generated, which has one parameter. */
bool launch_generated(const struct launch *launch, int nth, struct grid grid, void *parameter,
                      struct error *err);
