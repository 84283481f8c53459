/* A call of matmul, linear or int8_matmul as BLAS takes it, for both back ends. */
#pragma once

#include "kernels/backend.h"
#include "kernels/routines/routines.h"

/* Strides are in elements. */
struct gemm {
    enum dtype dtype;
    int64_t m, n, k, batch, repeats; /* repeats of a batch, where one stride does not reach them all */
    struct gemm_operand {
        char *address;
        int64_t leading, batch_stride, repeat_stride;
        bool transposed; /* column-major */
    } a, b, c;
    bool allow_tf32;
    const char *bias; /* for each column, or NULL */
    enum linear_activation activation;
    int64_t folded; /* the requests that share `batch` or, if that is 1, `m`; or 0 */
};

static inline enum dtype gemm_result_dtype(const struct gemm *g) {
    return g->dtype == DT_I8 ? DT_I32 : g->dtype;
}

/* Whether the extents fit a BLAS's 32 bits. */
bool gemm_fits(const struct routine_call *call);

/* As an implementation's `supports`, for floats and complex numbers. */
bool gemm_supports(const struct target *target, const struct routine_call *call);

static inline const struct argument *gemm_bias(const struct routine_call *call) {
    return call->input_count > 2 && argument_is_given(&call->inputs[2]) ? &call->inputs[2] : NULL;
}

/* For one request, with no addresses. */
struct gemm gemm_of_call(const struct routine_call *call);

/* With the batch's requests folded in. */
struct gemm gemm_of_run(const struct run *run, char *block, const struct step *step);

/* Moves to an element of one of the batch's matrices. */
static inline struct gemm_operand gemm_operand_at(struct gemm_operand matrix, enum dtype dtype,
                                                  int64_t product, int64_t row, int64_t column) {
    int64_t within = matrix.transposed ? column * matrix.leading + row : row * matrix.leading + column;
    matrix.address += (product * matrix.batch_stride + within) * (int64_t)dtype_size(dtype);
    return matrix;
}
