/* The CPU's device memory. Faulting fresh pages in takes longer than most kernels do, so a large block asks
 * for huge pages, and once freed waits a moment for another use of its size. Threads: any. */
#pragma once

#include "proto/base.h"

#include <pthread.h>

#define LARGEST_SPARE (64 * MIB)
#define MOST_SPARE_BYTES (256 * MIB) /* they count against no limit */
enum { SPARE_BLOCKS = 16 };

struct blocks {
    pthread_mutex_t lock;
    struct spare_block {
        void *address; /* or NULL */
        double freed_at;
    } spares[SPARE_BLOCKS];
};

void blocks_init(struct blocks *blocks);
void blocks_clear(struct blocks *blocks);

/* Aligned to a cache line; NULL if memory ran out. It also frees the spare blocks that have waited long
 * enough. */
void *blocks_take(struct blocks *blocks, size_t bytes);
void blocks_return(struct blocks *blocks, void *address);
