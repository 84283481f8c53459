/* A call of LAPACK cannot be stopped, and this process keeps OpenBLAS to one thread. So a large matrix goes
 * to a *helper*: a process that has all the threads, and that is killed at the deadline. Idle helpers are
 * kept. */
#pragma once

#include "kernels/matrices/job.h"

/* The executable lies in ../lib/tensord from this one. */
bool helpers_are_installed(struct error *err);

typedef bool job_copier(const void *context, void *to, const void *from, size_t bytes);
struct job_transport {
    job_copier *fetch, *deliver; /* from the job's arrays to the host, and back */
    const void *context;
};

/* The memory that a helper needs for one of the job's matrices. */
size_t helper_bytes(const struct matrix_job *job);

/* Does the job's matrices one by one. False past the run's deadline, or for want of memory or of a process.
 * Threads: any. */
bool helpers_run(const struct matrix_job *job, int threads, const struct run *run,
                 struct job_transport transport);

/* The rest is what the two sides agree on. A request is one message, and so is the status that answers it. */
enum { HELPER_SOCKET = 3, HELPER_MEMORY = 4 };

struct helper_request {
    struct matrix_job job; /* its addresses mean nothing to the helper */
    int threads;
    size_t memory_bytes;
};

/* Where an array lies in the shared memory. The scratch follows the last. */
static inline size_t helper_offset(const struct matrix_job *job, int array) {
    size_t offset = 0;
    for (int i = 0; i < array; i++) offset += ROUND_UP(job->arrays[i].bytes, 64);
    return offset;
}
