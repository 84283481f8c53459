/* Device memory, and copies between it and pageable memory. Only what writes within the device may wait for a
 * kernel. Threads: any, with the context current. */
#pragma once

#include "kernels/cuda/ranges.h"

enum { COPY_SLOTS = 8 };

/* Two pinned pieces, so that the host copies one while the device copies the other. */
struct copy_slot {
    struct copy_slot *next_free;
    CUstream stream;
    CUevent copied[2];
    char *pieces[2];
};

struct memory {
    CUmemoryPool pool; /* NULL on virtual GPUs that have none, where freeing waits for the device */
    size_t device_bytes;
    CUstream housekeeping;           /* orders allocations, and never has a kernel */
    atomic_ulong allocated, settled; /* how many it has been given, and how many it is known to have done */
    struct ranges ranges;
    void *pinned;
    struct copy_slot slots[COPY_SLOTS], *free_slots;
    pthread_mutex_t lock;
    pthread_cond_t slot_freed;
};

/* Close it whatever the result. A zeroed one may be closed too. */
CUresult memory_open(struct memory *memory, int ordinal, bool has_pools);
void memory_close(struct memory *memory);

CUresult memory_alloc(struct memory *memory, size_t bytes, void **address);
void memory_free(struct memory *memory, void *address);

/* Any stream may use what was allocated before this. The copies below see to that themselves. */
CUresult memory_settle(struct memory *memory);

/* As the back end's slots. */
struct memory_range *memory_open_range(struct memory *memory, size_t span, size_t bytes);
CUresult memory_resize_range(struct memory *memory, struct memory_range *range, size_t bytes);
void memory_close_range(struct memory *memory, struct memory_range *range);

CUresult memory_write(struct memory *memory, void *address, const void *host, size_t bytes);
CUresult memory_read(struct memory *memory, void *host, const void *address, size_t bytes);
CUresult memory_copy(struct memory *memory, void *to, const void *from, size_t bytes, size_t zeros);
CUresult memory_change(struct memory *memory, const struct slice_change *change);
