/* A plan: the steps that run a traced program, and where their buffers lie. It is immutable, and serves any
 * batch size B, since a lone request is only B = 1. */
#pragma once

#include "kernels/graph/kernel.h"
#include "kernels/graph/trace.h"

#define MAX_WORK_SECONDS 60.0

enum {
    LONGEST_RANKED_ROW = 256, /* a sort of longer rows has a workspace */
    SCAN_TILE = 2048,         /* a scan's workspace has 16 bytes for each of these */
};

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
struct room {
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

struct matrix {
    int buffer;
    int64_t offset, batch_stride, leading;
    bool transposed; /* column-major */
};

struct product {
    int64_t batch, m, n, k;
    struct matrix a, b, c;
    bool allow_tf32;
};

/* A sort, a scan or an expansion of a mask, on dense rows. */
struct row_job {
    int in, second, out, workspace; /* buffers, or -1 */
    int64_t rows, extent;           /* of `in`, for one request */
    int64_t room;                   /* the elements of `out` */
    int source;                     /* the buffer that a mask chooses from, or -1 for its positions */
};

struct step {
    enum { STEP_KERNEL, STEP_MATMUL, STEP_SORT, STEP_SCAN, STEP_NONZERO } kind;
    enum dtype dtype; /* of the result, or of a sort's keys */
    bool per_request;
    struct cost cost;
    union {
        struct kernel kernel;
        struct product product;
        struct row_job job;
    };
};

struct result {
    const char *name;
    struct tensor_type type;
    int data;  /* the buffer of REGION_OUT that the reply shows, or -1 */
    int count; /* the buffer with the real extent of axis 0, or -1 */
    int kept;  /* as in traced_result */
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
    VECTOR(struct cell) cells;
    VECTOR(struct slot) slots;
    VECTOR(struct literal) literals;
    VECTOR(struct check) checks;
    struct room room[REGION_OPERAND];
    int io_buffers; /* the first so many are those of the first three regions */
    int kept_count;
    size_t kept_bytes;
    struct cost cost;
    int64_t largest_batch;
    bool needs_counts; /* see trace_await_counts */
};

struct plan_options {
    const struct speed *speed;
    bool unfused; /* a kernel for each node, to test fusion against */
};

/* Unwinds the trace's attempt on failure. Clear the plan whatever the result. */
void plan_build(struct plan *plan, struct trace *t, const struct plan_options *options);
void plan_clear(struct plan *plan);

static inline size_t plan_region_bytes(const struct plan *plan, enum region region, int64_t batch) {
    return ROUND_UP(plan->room[region].fixed + (size_t)batch * plan->room[region].each, 256);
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
    return buffer->per_request ? plan->room[buffer->region].fixed + (size_t)batch * buffer->offset
                               : buffer->offset;
}

static inline double cost_seconds(struct cost cost, int64_t batch) {
    return cost.fixed + (double)batch * cost.each;
}
