/* Spans of device addresses, under which the driver maps memory. Mapping is slow, so a range that has been
 * closed is kept as a spare. Threads: any, with the context current, but one at a time for a range. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/driver.h"

#include <pthread.h>

struct cuda_range {
    struct memory_range is;
    size_t mapped; /* whole granules */
    struct cuda_range *prev, *next;
};

struct ranges {
    int ordinal;
    pthread_mutex_t lock;
    struct cuda_range *spares; /* the oldest first */
    atomic_int spare_count;
};

/* A spare or a new one, with no more mapped than `bytes` need. NULL if there is none to be had. */
struct cuda_range *ranges_take(struct ranges *ranges, size_t span, size_t bytes);
void ranges_keep_spare(struct ranges *ranges, struct cuda_range *range);

/* Gives the driver back that much of the spares' memory, or a little more. Returns what it fell short by. */
size_t ranges_shed(struct ranges *ranges, size_t bytes);

/* Maps up to `end`. After a failure, it may have got part of the way. */
CUresult range_map(const struct ranges *ranges, struct cuda_range *range, size_t end);

/* Back to where `mapped` has once been. */
void range_unmap(struct cuda_range *range, size_t end);
