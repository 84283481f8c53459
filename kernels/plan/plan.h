/* A plan: the steps that run a traced program, and where their buffers lie. It is immutable, and serves any
 * batch size B, since a lone request is only B = 1. */
#pragma once

#include "kernels/plan/kernel.h"
#include "kernels/trace/state.h"

#define MAX_WORK_SECONDS 60.0

enum region {
    /* These three follow one another in one block, so one copy in and one copy out serve a batch. */
    REGION_IN,
    REGION_FAULTS,
    REGION_OUT,
    REGION_SCRATCH,
    /* Each of these buffers is an allocation of its own. */
    REGION_OPERAND,
    REGION_KEPT,
};

struct buffer {
    enum region region;
    bool per_request; /* a batch has B of them, back to back */
    size_t bytes;
    size_t offset; /* among its region's shared or per-request bytes; an operand's or kept result's number */
    int first_step, last_step;
};

/* A batch needs fixed + B * each. */
struct footprint {
    size_t fixed, each;
};
struct cost {
    double fixed, each; /* seconds */
};

/* What a device can do in a second. Only estimates rest on it. */
struct speed {
    double bytes, operations, launches;
    double flops[DT_COUNT]; /* in matrix products */
};

/* An op of the program that a step does some of. */
struct source {
    const char *op;
    int line; /* or 0 */
};

/* A fused kernel, or a call of a routine. */
struct step {
    const struct implementation *implementation; /* of the routine; NULL for a kernel */
    union {
        struct kernel kernel;
        struct {
            struct routine_call call;
            int workspace; /* a buffer, or -1 */
        };
    };
    bool per_request;
    struct cost cost;
    const struct source *sources;
    int source_count;
};

struct result {
    const char *name;
    struct tensor_type type; /* with any padding */
    int lengths[MAX_RANK];   /* as in traced_result, like `kept`, `store` and `extends` */
    int data;                /* the buffer of REGION_OUT that the reply shows, or -1 */
    int count;               /* the buffer with the real extent of axis 0, or -1 */
    int kept, store, extends;
    size_t room; /* that steps may use from the kept tensor's address on, if that is more than its own */
};

struct literal {
    int buffer;
    const void *elements;
};

struct plan {
    struct arena arena;
    VECTOR(struct step) steps;
    VECTOR(struct buffer) buffers;
    VECTOR(struct result) results;
    VECTOR(struct patch) patches;
    VECTOR(struct cell) cells;
    VECTOR(int) guards; /* cells, in the order in which the trace came to depend on them */
    VECTOR(struct slot) slots;
    VECTOR(int) operands; /* that steps read where they lie */
    VECTOR(struct literal) literals;
    VECTOR(struct check) checks;
    VECTOR(struct remark) remarks;
    struct footprint footprint[REGION_OPERAND];
    int io_buffers; /* the first so many are those of the first three regions */
    int kept_count;
    struct cost cost;
    int64_t largest_batch;
    bool fills_device;   /* which is reason enough for that to be 1 */
    size_t shared_bytes; /* of the slots that the requests of a batch must agree in */
    bool is_padded;
    bool is_stored;       /* as its trace's request is */
    bool poisons_padding; /* of inputs, so that tests see what reads it */
    struct cut cut;
};

static inline void plan_clear(struct plan *plan) {
    arena_clear(&plan->arena);
}

static inline const char *step_kind(const struct step *step) {
    return step->implementation ? step->call.routine->name : "kernel";
}

static inline size_t plan_region_bytes(const struct plan *plan, enum region region, int64_t batch) {
    return ROUND_UP(plan->footprint[region].fixed + (size_t)batch * plan->footprint[region].each, 256);
}

/* Where a region starts in the block of the first three. For REGION_SCRATCH, that block's size. */
static inline size_t plan_region_start(const struct plan *plan, enum region region, int64_t batch) {
    size_t start = 0;
    for (enum region before = REGION_IN; before < region; before++)
        start += plan_region_bytes(plan, before, batch);
    return start;
}

/* Within its region. */
static inline size_t plan_buffer_start(const struct plan *plan, const struct buffer *buffer, int64_t batch) {
    return buffer->per_request ? plan->footprint[buffer->region].fixed + (size_t)batch * buffer->offset
                               : buffer->offset;
}

static inline double cost_seconds(struct cost cost, int64_t batch) {
    return cost.fixed + (double)batch * cost.each;
}
