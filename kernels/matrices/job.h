/* A call of one of the routines of factorisations.h, as a library takes it. */
#pragma once

#include "kernels/backend.h"
#include "kernels/routines/factorisations.h"

/* The first output, then the other inputs, then the other outputs. */
enum { MOST_JOB_ARRAYS = 4 };

struct matrix_job {
    enum factorisation kind;
    enum dtype dtype;
    int rows, columns, reflections;
    bool transposed, lower, unit_diagonal, wants_vectors;
    int64_t count;
    const char *source; /* the first input, which is to be copied to the first array */
    struct job_array {
        char *address;
        size_t bytes; /* for each matrix */
        bool is_input, is_shared;
    } arrays[MOST_JOB_ARRAYS];
    int *status;
};

/* For one request, and without addresses. */
struct matrix_job matrix_job_of(const struct routine_call *call);

/* For the whole batch. Right-hand sides that share a matrix become its columns. */
struct matrix_job matrix_job_of_run(const struct run *run, const struct step *step,
                                    char *(*address)(const void *, const struct argument *),
                                    const void *context);

struct matrix_job matrix_job_part(const struct matrix_job *job, int64_t first, int64_t count);

/* Of one matrix, at the rate of matrix products. */
static inline double matrix_product_seconds(const struct routine_call *call, const struct speed *speed) {
    return call->routine->cost(call).flops / (double)matrices_count(call) /
           speed->flops[dtype_part(call->inputs->type.dtype)];
}
