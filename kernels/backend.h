/* What a device offers. Nothing above this interface knows which back end it has. */
#pragma once

#include "kernels/plan/plan.h"
#include "kernels/slice_change.h"

#include <stdatomic.h>

#define STAGING_BYTES (4 * MIB)
enum { MAX_STREAMS = 16 };
enum { MAX_NEW_KERNELS = 256, MAX_STORED_KERNELS = 4096 }; /* that preparing one plan may compile */

/* A plan with the memory to run it on a batch. */
struct run {
    const struct plan *plan;
    void *prepared;
    int64_t batch;
    /* The block of IN, FAULTS and OUT on the device, or NULL if it is in the stream's staging. The back end
     * moves a staged block in and out; of one on the device it only copies the faults, to the start of the
     * staging. */
    char *block;
    char *scratch;
    void *const *operands, *const *kept;
    double deadline; /* by clock_now, or 0. Estimates can be far off, so a long kernel gives up past it. */
    double *step_seconds; /* if it is not NULL, the steps run one by one, and each adds its time here */
    /* If it is not NULL, each request's payload on the device. The back end then packs them into the block
     * before the first step, and unpacks it after the last. */
    char *const *payloads;
};

enum stream_state {
    STREAM_DONE,
    STREAM_BUSY,      /* poll again */
    STREAM_WILL_WAKE, /* busy, and the back end calls wake when it is done */
};

/* Device memory that changes its size without moving: a span of addresses, with memory under the first. */
#define RANGE_GRANULE (2 * MIB) /* in which it takes that memory */
struct memory_range {
    char *address;
    size_t span, bytes;
};

struct backend;

/* Device addresses are pointers that only the back end may follow.
 * ERR_UNAVAILABLE from any slot means that the device is lost for good. */
struct backend_vtable {
    void (*destroy)(struct backend *);

    /* Threads: any. They block, but never behind a stream's work. Sizes are above 0.
     * Memory may be freed once no stream or copy uses it. */
    bool (*alloc)(struct backend *, size_t bytes, void **address, struct error *);
    void (*free)(struct backend *, void *address);
    bool (*write)(struct backend *, void *address, const void *host, size_t bytes, struct error *);
    bool (*read)(struct backend *, void *host, const void *address, size_t bytes, struct error *);
    /* Within the device, and then that many zeros. One of the two sizes may be 0. */
    bool (*copy)(struct backend *, void *to, const void *from, size_t bytes, size_t zeros, struct error *);
    /* It fails only if the device is lost, so it may follow a commit. */
    bool (*change)(struct backend *, const struct slice_change *, struct error *);

    /* Threads: one at a time for a range, while streams use the bytes that it keeps. A span is whole
     * granules. Opening gives NULL if it fails for any reason, and does not set the bytes. Those that growing
     * adds are zeros, or what the range held there before it shrank. Shrinking is to a size that it has had,
     * and cannot fail. */
    struct memory_range *(*open_range)(struct backend *, size_t span, size_t bytes);
    bool (*resize_range)(struct backend *, struct memory_range *, size_t bytes, struct error *);
    void (*close_range)(struct backend *, struct memory_range *);

    /* Threads: any. Preparing may compile, which takes long. */
    bool (*prepare)(struct backend *, const struct plan *, void **prepared, struct error *);
    void (*discard)(struct backend *, void *prepared);

    /* Threads: the scheduler's. Each stream has a staging buffer of STAGING_BYTES on the host. It runs the
     * steps from `first` to before `end`, and the run stays in place until a poll finds it done. After either
     * slot fails, the stream is idle. */
    bool (*submit)(struct backend *, int stream, const struct run *, int first, int end, struct error *);
    bool (*poll)(struct backend *, int stream, enum stream_state *, struct error *);
};

struct backend {
    const struct backend_vtable *vtable;
    const char *kind; /* "cpu" or "cuda" */
    char name[128];
    size_t free_memory;  /* when it was opened */
    size_t slow_to_move; /* the size from which every tensor had better begin in a range */
    struct speed speed;
    struct target target;
    int streams; /* the first has priority on the device */
    bool
        replays; /* a run starts faster if earlier ones on its stream had the same batch size and addresses */
    char *staging[MAX_STREAMS];
    void (*wake)(void *context); /* set by whoever polls, before the first submit */
    void *wake_context;
    atomic_ulong kernels_compiled, kernels_from_disk, kernels_from_memory;
};

struct backend_options {
    int streams;
    int threads;
    int device;               /* CUDA's ordinal */
    const char *kernel_cache; /* a folder, or NULL */
};

struct backend *cpu_backend_open(const struct backend_options *options, struct error *err);

/* Loads the CUDA module, which lies in ../lib/tensord from the executable. */
struct backend *cuda_backend_load(const struct backend_options *options, struct error *err);

/* The module's one entry point. */
struct backend *cuda_backend_open(const struct backend_options *options, struct error *err);

/* Where a buffer starts, given where the block really is. */
char *run_address(const struct run *run, char *block, int buffer);

bool run_is_overdue(const struct run *run);

/* Fails with ERR_TIMEOUT past the run's deadline. */
bool run_is_in_time(const struct run *run, struct error *err);

/* Where an argument's first element is, for the batch's first request; NULL if it has none. */
char *run_argument(const struct run *run, char *block, const struct argument *argument);

/* What is remembered for each batch size is shared among few: the multiples of this, of which there are
 * SIZES_PER_DOUBLING between a size and its double. */
enum { SIZES_PER_DOUBLING = 4 };
static inline int64_t batch_grain(int64_t batch) {
    int64_t grain = 1;
    while (batch >= 2 * grain * SIZES_PER_DOUBLING) grain *= 2;
    return grain;
}

static inline int64_t run_requests(const struct run *run, const struct step *step) {
    return step->per_request ? run->batch : 1;
}
